//! Converts the messages of `delta.tables.DeltaTable`, which come packed as extensions.

use firesteel_parser::ast::{Expr, Name, Query, Rel, Select};
use firesteel_parser::command::{
    Assignments, Command, CreateTable, EditAction, EditClause, EditRows, Maintenance, Matching,
    SaveMode, TIMESTAMP_AS_OF, VERSION_AS_OF, delta_table_at,
};
use firesteel_parser::{parse_expression, parse_name};
use firesteel_types::{Field, Result, Type, analysis, unsupported};
use prost::Message;
use prost_types::Any;

use super::{Converter, missing_field, required, types};
use crate::generated::delta::connect::create_delta_table::Mode;
use crate::generated::delta::connect::delta_command::CommandType;
use crate::generated::delta::connect::delta_relation::RelationType;
use crate::generated::delta::connect::delta_table::AccessType;
use crate::generated::delta::connect::merge_into_table::action::ActionType;
use crate::generated::delta::connect::restore_table::VersionOrTimestamp;
use crate::generated::delta::connect::{self as delta, DeltaTable};
use crate::proto::Expression;

const FORMAT: &str = "delta";

impl Converter<'_> {
    /// A statement that has an answer is sent as a relation, even if it changes the table.
    pub(super) fn delta_relation(&mut self, packed: &Any) -> Result<Query> {
        let relation: delta::DeltaRelation = unpack(packed, "delta.connect.DeltaRelation")?;
        let command = match required(&relation.relation_type)? {
            RelationType::Scan(scan) => {
                return Ok(Rel::Versioned(self.delta_name(&scan.table)?, Vec::new()).into());
            }
            RelationType::IsDeltaTable(asked) => {
                let answer = Expr::boolean(self.request.is_table(FORMAT, &asked.path)?);
                return Ok(Select::new(Rel::OneRow.into(), vec![answer.alias("value")]).query());
            }
            RelationType::DescribeHistory(asked) => {
                self.maintenance(&asked.table, Maintenance::History(None))?
            }
            RelationType::DescribeDetail(asked) => {
                self.maintenance(&asked.table, Maintenance::Detail(None))?
            }
            RelationType::RestoreTable(restore) => {
                let request = match required(&restore.version_or_timestamp)? {
                    VersionOrTimestamp::Version(version) => {
                        Maintenance::Restore(VERSION_AS_OF, Expr::long(*version))
                    }
                    VersionOrTimestamp::Timestamp(time) => {
                        Maintenance::Restore(TIMESTAMP_AS_OF, Expr::text(time))
                    }
                };
                self.maintenance(&restore.table, request)?
            }
            RelationType::OptimizeTable(optimize) => {
                let request = Maintenance::Optimize {
                    conditions: optimize
                        .partition_filters
                        .iter()
                        .map(|it| parse_expression(it))
                        .collect::<Result<_>>()?,
                    order_by: optimize
                        .zorder_columns
                        .iter()
                        .map(|it| parse_name(it))
                        .collect::<Result<_>>()?,
                };
                self.maintenance(&optimize.table, request)?
            }
            RelationType::DeleteFromTable(delete) => {
                let target = self.relation(required(&delete.target)?)?;
                let condition = self.optional(&delete.condition)?;
                Command::Edit(EditRows::of_rows(target, condition, EditAction::Delete).into())
            }
            RelationType::UpdateTable(update) => {
                let target = self.relation(required(&update.target)?)?;
                let action = EditAction::Update(self.delta_assignments(&update.assignments)?);
                Command::Edit(
                    EditRows::of_rows(target, self.optional(&update.condition)?, action).into(),
                )
            }
            RelationType::MergeIntoTable(merge) => Command::Edit(self.delta_merge(merge)?.into()),
            RelationType::ConvertToDelta(_) => {
                return Err(unsupported!(
                    "convertToDelta; read the files, and save them in the format delta"
                ));
            }
        };
        Ok(command.query())
    }

    pub(crate) fn delta_command(&mut self, packed: &Any) -> Result<Query> {
        let command: delta::DeltaCommand = unpack(packed, "delta.connect.DeltaCommand")?;
        let refused = match required(&command.command_type)? {
            CommandType::VacuumTable(vacuum) => {
                let request =
                    Maintenance::Vacuum { retain_hours: vacuum.retention_hours, is_dry_run: false };
                return Ok(self.maintenance(&vacuum.table, request)?.query());
            }
            CommandType::CreateDeltaTable(create) => {
                return Ok(Command::CreateTable(self.delta_creation(create)?.into()).query());
            }
            CommandType::CloneTable(_) => "clone",
            CommandType::UpgradeTableProtocol(_) => "upgradeTableProtocol",
            CommandType::Generate(_) => "generate",
            CommandType::AddFeatureSupport(_) => "addFeatureSupport",
            CommandType::DropFeatureSupport(_) => "dropFeatureSupport",
        };
        Err(unsupported!("DeltaTable.{refused}"))
    }

    fn maintenance(&self, table: &Option<DeltaTable>, request: Maintenance) -> Result<Command> {
        Ok(Command::Maintain(self.delta_name(table)?, request))
    }

    fn delta_name(&self, table: &Option<DeltaTable>) -> Result<Name> {
        match required(&required(table)?.access_type)? {
            AccessType::TableOrViewName(name) => parse_name(name),
            AccessType::Path(table) if !table.hadoop_conf.is_empty() => {
                Err(unsupported!("hadoopConf for one table; set those keys in the session"))
            }
            AccessType::Path(table) if !self.request.is_table(FORMAT, &table.path)? => Err(
                analysis!("DELTA_MISSING_DELTA_TABLE", "`{}` is not a Delta table.", table.path),
            ),
            AccessType::Path(table) => Ok(delta_table_at(&table.path)),
        }
    }

    fn optional(&mut self, sent: &Option<Expression>) -> Result<Option<Expr>> {
        sent.as_ref().map(|expression| self.expression(expression)).transpose()
    }

    fn delta_assignments(&mut self, sent: &[delta::Assignment]) -> Result<Assignments> {
        self.assignments(sent.iter().map(|it| (it.field.as_ref(), it.value.as_ref())))
    }

    fn delta_merge(&mut self, merge: &delta::MergeIntoTable) -> Result<EditRows> {
        let mut clauses = Vec::new();
        for (matching, actions) in [
            (Matching::Both, &merge.matched_actions),
            (Matching::SourceOnly, &merge.not_matched_actions),
            (Matching::TargetOnly, &merge.not_matched_by_source_actions),
        ] {
            for sent in actions {
                let action = match required(&sent.action_type)? {
                    ActionType::DeleteAction(_) => EditAction::Delete,
                    ActionType::UpdateAction(it) => {
                        EditAction::Update(self.delta_assignments(&it.assignments)?)
                    }
                    ActionType::UpdateStarAction(_) => EditAction::Update(Assignments::All),
                    ActionType::InsertAction(it) => {
                        EditAction::Insert(self.delta_assignments(&it.assignments)?)
                    }
                    ActionType::InsertStarAction(_) => EditAction::Insert(Assignments::All),
                };
                clauses.push(EditClause {
                    matching,
                    condition: self.optional(&sent.condition)?,
                    action,
                });
            }
        }
        let source = self.relation(required(&merge.source)?)?;
        Ok(EditRows {
            target: self.relation(required(&merge.target)?)?,
            source: Some((source, self.expression(required(&merge.condition)?)?)),
            clauses,
            evolves_schema: merge.with_schema_evolution(),
        })
    }

    fn delta_creation(&self, create: &delta::CreateDeltaTable) -> Result<CreateTable> {
        if !create.clustering_columns.is_empty() {
            return Err(unsupported!("bucketed and clustered tables"));
        }
        let mut fields = Vec::new();
        for column in &create.columns {
            if column.generated_always_as.is_some() || column.identity_info.is_some() {
                return Err(unsupported!("default values and generated columns"));
            }
            let ty = types::from_message(required(&column.data_type)?)?;
            let mut field = Field::new(&column.name, ty, column.nullable);
            if let Some(comment) = &column.comment {
                field.set_note("comment", comment);
            }
            fields.push(field);
        }
        let name = match (&create.table_name, &create.location) {
            (Some(name), _) => parse_name(name)?,
            (None, Some(path)) => delta_table_at(path),
            (None, None) => {
                return Err(analysis!(
                    "DELTA_CREATE_TABLE_MISSING_TABLE_NAME_OR_LOCATION",
                    "Give the table a name or a location."
                ));
            }
        };
        let mode = match create.mode() {
            Mode::Create => SaveMode::Error,
            Mode::CreateIfNotExists => SaveMode::Ignore,
            Mode::Replace | Mode::CreateOrReplace => SaveMode::Overwrite,
            Mode::Unspecified => return Err(missing_field()),
        };
        Ok(CreateTable {
            is_replacement: mode == SaveMode::Overwrite,
            must_exist: create.mode() == Mode::Replace,
            schema: (!fields.is_empty()).then(|| Type::record(fields)),
            format: Some(FORMAT.to_owned()),
            options: create.location.iter().map(|path| ("path".to_owned(), path.clone())).collect(),
            partition_by: create.partitioning_columns.clone(),
            comment: create.comment.clone(),
            properties: create.properties.clone().into_iter().collect(),
            ..CreateTable::new(name, mode)
        })
    }
}

fn unpack<M: Message + Default>(packed: &Any, type_name: &str) -> Result<M> {
    let sent_name = packed.type_url.rsplit('/').next().unwrap_or_default();
    if sent_name != type_name {
        return Err(unsupported!("the Spark Connect extension {sent_name}"));
    }
    M::decode(&*packed.value).map_err(|_| missing_field())
}
