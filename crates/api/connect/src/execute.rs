//! Runs a plan, and makes its responses.

use std::ops::ControlFlow;

use arrow::array::RecordBatch;
use firesteel_functions::interchange::{arrow_schema, export_batch};
use firesteel_parser::ast::Rel;
use firesteel_session::{Observed, Relation, Request, encode};
use firesteel_types::{Result, analysis};

use crate::convert::{self, incomplete, refusal, required, types};
use crate::operation::Operation;
use crate::proto::command::CommandType;
use crate::proto::execute_plan_response::{
    ArrowBatch, ObservedMetrics, ResponseType, ResultComplete, SqlCommandResult,
};
use crate::proto::plan::OpType;
use crate::proto::relation::RelType;
use crate::proto::{self, ExecutePlanResponse as Response};
use crate::{Client, failure};

/// A batch with more is halved, to stay well within what clients accept.
const LARGEST_BATCH: usize = 16 << 20;

pub(crate) struct Execution<'a> {
    pub(crate) client: &'a Client,
    pub(crate) operation: &'a Operation,
    pub(crate) run: &'a Request<'a>,
}

fn is_command(query: &Rel) -> bool {
    match query {
        Rel::Frame(_, inner)
        | Rel::Naming(_, inner)
        | Rel::Parameters(_, inner)
        | Rel::With { body: inner, .. } => is_command(inner),
        other => matches!(other, Rel::Command(_)),
    }
}

impl Execution<'_> {
    pub(crate) fn plan(&self, plan: &Option<proto::Plan>) -> Result<()> {
        match required::<proto::Plan, _>(plan)?.op_type.as_ref().ok_or_else(incomplete)? {
            OpType::Root(relation) => {
                self.rows(self.run.resolve(&convert::query(self.run, relation)?)?)?
            }
            OpType::Command(command) => {
                self.command(command.command_type.as_ref().ok_or_else(incomplete)?)?
            }
            other => return Err(refusal(other)),
        }
        if self.operation.is_reattachable {
            self.reply(ResponseType::ResultComplete(ResultComplete {}))
        } else {
            Ok(())
        }
    }

    fn send(&self, response: Response) -> Result<()> {
        self.operation.push(Response {
            session_id: self.client.id.clone(),
            server_side_session_id: self.client.server_side_id.clone(),
            ..response
        })
    }

    fn reply(&self, reply: ResponseType) -> Result<()> {
        self.send(Response { response_type: Some(reply), ..Response::default() })
    }

    fn rows(&self, relation: Relation) -> Result<()> {
        let (fields, mut is_empty) = (relation.fields(), true);
        self.send(Response {
            schema: Some(types::write(&relation.schema())),
            ..Response::default()
        })?;
        self.run.stream(relation, |batch| {
            is_empty = false;
            self.batch(&export_batch(&batch, &fields)?).map(ControlFlow::Continue)
        })?;
        if is_empty {
            self.batch(&RecordBatch::new_empty(arrow_schema(&fields)))?;
        }
        self.metrics()
    }

    fn batch(&self, batch: &RecordBatch) -> Result<()> {
        let (data, rows) = (encode(std::slice::from_ref(batch))?, batch.num_rows());
        if data.len() > LARGEST_BATCH && rows > 1 {
            drop(data);
            return [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)]
                .iter()
                .try_for_each(|half| self.batch(half));
        }
        self.reply(ResponseType::ArrowBatch(ArrowBatch {
            row_count: rows as i64,
            data,
            ..ArrowBatch::default()
        }))
    }

    fn metrics(&self) -> Result<()> {
        for Observed { name, frame, fields, values } in self.run.observations() {
            let literals = values.and_then(|values| {
                let typed = values.iter().zip(&fields);
                typed.map(|(value, field)| convert::to_literal(value, &field.ty)).collect()
            });
            let mut metrics =
                ObservedMetrics { name, plan_id: frame.unwrap_or(0), ..Default::default() };
            match literals {
                Ok(literals) => {
                    metrics.values = literals;
                    metrics.keys = fields.into_iter().map(|field| field.name).collect();
                }
                Err(error) => {
                    metrics.errors = vec![failure::details(&error)];
                    metrics.root_error_idx = Some(0);
                }
            }
            self.send(Response { observed_metrics: vec![metrics], ..Response::default() })?;
        }
        Ok(())
    }

    fn command(&self, command: &CommandType) -> Result<()> {
        let session = &self.client.session;
        match command {
            CommandType::SqlCommand(it) => return self.sql(&convert::statement(it)),
            CommandType::CreateDataframeView(it) => {
                drop(self.run.resolve(&convert::whole(self.run, |converter| converter.view(it))?)?)
            }
            CommandType::WriteOperation(it) => {
                return self
                    .run
                    .resolve(&convert::whole(self.run, |converter| converter.write(it))?)
                    .and_then(|_| self.metrics());
            }
            CommandType::WriteOperationV2(it) => {
                return self
                    .run
                    .resolve(&convert::whole(self.run, |converter| converter.write_to(it))?)
                    .and_then(|_| self.metrics());
            }
            CommandType::RegisterFunction(it) => session.register_function(convert::function(it)?),
            CommandType::RegisterTableFunction(it) => {
                session.register_function(convert::table_function(it)?)
            }
            CommandType::CheckpointCommand(it) => return self.checkpoint(it),
            // The client makes this one call as if it had exactly one response.
            CommandType::RemoveCachedRemoteRelationCommand(it) => {
                session.release(
                    &required::<proto::CachedRemoteRelation, _>(&it.relation)?.relation_id,
                );
                return self.send(Response::default());
            }
            CommandType::GetResourcesCommand(_) => {
                return self.reply(ResponseType::GetResourcesCommandResult(Default::default()));
            }
            other => return Err(refusal(other)),
        }
        Ok(())
    }

    /// A command is carried out now, and its answer goes back as rows. A query is only checked.
    fn sql(&self, statement: &proto::Relation) -> Result<()> {
        let query = convert::query(self.run, statement)?;
        let relation = self.run.resolve(&query)?;
        if !is_command(&query) {
            return Ok(());
        }
        let (fields, schema, mut batches) =
            (relation.fields(), relation.schema().to_json(), Vec::new());
        self.run.stream(relation, |batch| {
            export_batch(&batch, &fields)
                .map(|batch| batches.push(batch))
                .map(ControlFlow::Continue)
        })?;
        self.metrics()?;
        let rows = proto::LocalRelation { data: Some(encode(&batches)?), schema: Some(schema) };
        self.reply(ResponseType::SqlCommandResult(SqlCommandResult {
            relation: Some(proto::Relation {
                common: None,
                rel_type: Some(RelType::LocalRelation(rows)),
            }),
        }))
    }

    fn checkpoint(&self, checkpoint: &proto::CheckpointCommand) -> Result<()> {
        let relation =
            self.run.resolve(&convert::query(self.run, required(&checkpoint.relation)?)?)?;
        let folder =
            self.client.session.chosen("spark.checkpoint.dir").filter(|_| !checkpoint.local);
        if folder.is_none() && !checkpoint.local {
            return Err(analysis!(
                "",
                "Checkpoint directory has not been set: call setCheckpointDir, or set spark.checkpoint.dir."
            ));
        }
        let folder = folder.map(|it| self.run.absolute(&it)).transpose()?;
        let kept = self.run.checkpoint(
            relation,
            folder.as_deref(),
            checkpoint.eager,
            checkpoint.storage_level.as_ref().map(convert::storage_level),
        )?;
        self.metrics()?;
        self.reply(ResponseType::CheckpointCommandResult(proto::CheckpointCommandResult {
            relation: Some(self.client.hold(kept)),
        }))
    }
}
