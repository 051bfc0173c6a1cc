//! The `ExecutePlan` call: runs a query or a command, and makes its responses.

use std::ops::ControlFlow;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use firesteel_functions::interchange::{arrow_schema, export_batch};
use firesteel_parser::ast::{Query, Rel};
use firesteel_session::{Observed, Relation, Request, encode, most_bytes};
use firesteel_types::{Result, analysis};

use crate::convert::{self, Converter, required, types, unsupported_message};
use crate::operation::Operation;
use crate::proto::command::CommandType;
use crate::proto::execute_plan_response::{
    ArrowBatch, ObservedMetrics, ResponseType, ResultComplete, SqlCommandResult,
};
use crate::proto::plan::OpType;
use crate::proto::relation::RelType;
use crate::proto::{self, ExecutePlanResponse as Response};
use crate::{Client, errors};

/// A batch of more bytes is sent in parts, since both ends hold several responses at once.
const MAX_BATCH_BYTES: usize = 2 << 20;

/// One run of a plan, whose responses go to `operation`.
pub(crate) struct Execution<'a> {
    pub(crate) client: &'a Client,
    pub(crate) operation: &'a Operation,
    pub(crate) request: &'a Request<'a>,
}

impl Execution<'_> {
    pub(crate) fn run(&self, plan: &Option<proto::Plan>) -> Result<()> {
        match required(&required(plan)?.op_type)? {
            OpType::Root(relation) => self.send_rows(convert::resolve(self.request, relation)?)?,
            OpType::Command(command) => self.run_command(required(&command.command_type)?)?,
            other => return Err(unsupported_message(other)),
        }
        // Such a client takes a stream that ends without this for a broken one.
        if self.operation.is_reattachable {
            self.reply(ResponseType::ResultComplete(ResultComplete {}))?;
        }
        Ok(())
    }

    /// Queues a response, and waits if the client is far behind.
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

    /// Sends the schema, the rows as they are computed, and then any observed metrics.
    fn send_rows(&self, relation: Relation) -> Result<()> {
        let schema = Some(types::to_message(&relation.schema()));
        self.send(Response { schema, ..Response::default() })?;

        let fields = relation.fields();
        let mut has_sent_a_batch = false;
        self.request.stream(relation, |batch| {
            has_sent_a_batch = true;
            self.send_batch(&export_batch(&batch, &fields)?)?;
            Ok(ControlFlow::Continue(()))
        })?;
        // Clients build their table from the batches, so they need at least one.
        if !has_sent_a_batch {
            self.send_batch(&RecordBatch::new_empty(arrow_schema(&fields)))?;
        }
        self.send_observed_metrics()
    }

    fn send_batch(&self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let data = encode(std::slice::from_ref(batch))?;
        let max_bytes = most_bytes(MAX_BATCH_BYTES, batch.num_columns());
        if data.len() > max_bytes && rows > 1 {
            let part_rows = rows.div_ceil(data.len() / max_bytes + 1);
            drop(data);
            let part = |start: usize| batch.slice(start, part_rows.min(rows - start));
            return (0..rows).step_by(part_rows).try_for_each(|at| self.send_batch(&part(at)));
        }
        let message = ArrowBatch { row_count: rows as i64, data, ..ArrowBatch::default() };
        self.reply(ResponseType::ArrowBatch(message))
    }

    fn send_observed_metrics(&self) -> Result<()> {
        for observed in self.request.observations() {
            let observed_metrics = vec![observed_metrics(observed)];
            self.send(Response { observed_metrics, ..Response::default() })?;
        }
        Ok(())
    }

    fn run_command(&self, command: &CommandType) -> Result<()> {
        let session = &self.client.session;
        match command {
            CommandType::SqlCommand(sql) => self.run_sql(&convert::sql_statement(sql)),
            CommandType::CreateDataframeView(view) => {
                self.carry_out(|converter| converter.create_view(view))
            }
            CommandType::WriteOperation(write) => {
                self.carry_out(|converter| converter.write(write))?;
                self.send_observed_metrics()
            }
            CommandType::WriteOperationV2(write) => {
                self.carry_out(|converter| converter.write_to(write))?;
                self.send_observed_metrics()
            }
            CommandType::MergeIntoTableCommand(merge) => {
                self.carry_out(|converter| converter.merge_into(merge))?;
                self.send_observed_metrics()
            }
            CommandType::Extension(packed) => {
                self.carry_out(|converter| converter.delta_command(packed))
            }
            CommandType::RegisterFunction(function) => {
                session.register_function(convert::python_function(function)?);
                Ok(())
            }
            CommandType::RegisterTableFunction(function) => {
                session.register_function(convert::python_table_function(function)?);
                Ok(())
            }
            CommandType::CheckpointCommand(checkpoint) => self.checkpoint(checkpoint),
            CommandType::RemoveCachedRemoteRelationCommand(removal) => {
                session.release(&required(&removal.relation)?.relation_id);
                // The client makes this one call as if it had exactly one response.
                self.send(Response::default())
            }
            CommandType::GetResourcesCommand(_) => {
                self.reply(ResponseType::GetResourcesCommandResult(Default::default()))
            }
            other => Err(unsupported_message(other)),
        }
    }

    /// Converts a command and carries it out, which the session does when it resolves one.
    fn carry_out(&self, convert: impl FnOnce(&mut Converter<'_>) -> Result<Query>) -> Result<()> {
        self.request.resolve(&Converter::convert(self.request, convert)?)?;
        Ok(())
    }

    /// `spark.sql` carries a command out at once, and gets its rows back as a local relation. A
    /// query is only checked here, and is sent again with each action.
    fn run_sql(&self, statement: &proto::Relation) -> Result<()> {
        let query = convert::query(self.request, statement)?;
        let relation = self.request.resolve(&query)?;
        if !is_command(&query) {
            return Ok(());
        }
        let fields = relation.fields();
        let schema = relation.schema().to_json();
        let mut batches = Vec::new();
        for batch in self.request.command_results(relation)? {
            batches.push(export_batch(&batch, &fields)?);
        }
        self.send_observed_metrics()?;

        let rows = proto::LocalRelation { data: Some(encode(&batches)?), schema: Some(schema) };
        let relation =
            proto::Relation { common: None, rel_type: Some(RelType::LocalRelation(rows)) };
        self.reply(ResponseType::SqlCommandResult(SqlCommandResult { relation: Some(relation) }))
    }

    /// `checkpoint` or `localCheckpoint`. The session holds the result, and the client gets its id.
    fn checkpoint(&self, checkpoint: &proto::CheckpointCommand) -> Result<()> {
        let relation = convert::resolve(self.request, required(&checkpoint.relation)?)?;
        let folder = if checkpoint.local { None } else { Some(self.checkpoint_folder()?) };
        let level = checkpoint.storage_level.as_ref().map(convert::storage_level);
        let stored =
            self.request.checkpoint(relation, folder.as_deref(), checkpoint.eager, level)?;
        self.send_observed_metrics()?;

        let relation_id = self.client.session.hold(stored.into());
        let relation = Some(proto::CachedRemoteRelation { relation_id });
        self.reply(ResponseType::CheckpointCommandResult(proto::CheckpointCommandResult {
            relation,
        }))
    }

    fn checkpoint_folder(&self) -> Result<PathBuf> {
        let Some(folder) = self.client.session.chosen("spark.checkpoint.dir") else {
            return Err(analysis!(
                "",
                "Checkpoint directory has not been set: call setCheckpointDir, or set spark.checkpoint.dir."
            ));
        };
        self.request.absolute(&folder)
    }
}

/// Whether there is a command beneath the nodes that only add names to a statement.
fn is_command(query: &Rel) -> bool {
    match query {
        Rel::Frame(_, inner)
        | Rel::Naming(_, inner)
        | Rel::Parameters(_, inner)
        | Rel::With { body: inner, .. } => is_command(inner),
        other => matches!(other, Rel::Command(_)),
    }
}

/// The message for one `observe`. A metric that fails is reported there, and the query succeeds.
fn observed_metrics(observed: Observed) -> ObservedMetrics {
    let Observed { name, frame, fields, values } = observed;
    let literals = values.and_then(|values| {
        let typed_values = values.iter().zip(&fields);
        typed_values.map(|(value, field)| convert::literal_message(value, &field.ty)).collect()
    });
    let mut metrics = ObservedMetrics { name, plan_id: frame.unwrap_or(0), ..Default::default() };
    match literals {
        Ok(literals) => {
            metrics.keys = fields.into_iter().map(|field| field.name).collect();
            metrics.values = literals;
        }
        Err(error) => {
            metrics.errors = vec![errors::details(&error)];
            metrics.root_error_idx = Some(0);
        }
    }
    metrics
}
