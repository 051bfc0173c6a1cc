//! Converts the commands that write a DataFrame or make a view of it.

use firesteel_parser::ast::{Expr, Query, Rel};
use firesteel_parser::command::{
    Assignments, Command, CreateTable, CreateView, EditAction, EditClause, EditRows, Insert,
    Lifetime, Matching, Save, SaveMode,
};
use firesteel_parser::parse_name;
use firesteel_types::{Result, analysis, unsupported};

use super::{Converter, lowercase_options, missing_field, required};
use crate::proto::expression::ExprType;
use crate::proto::merge_action::ActionType;
use crate::proto::write_operation::save_table::TableSaveMethod;
use crate::proto::write_operation::{self, SaveType};
use crate::proto::write_operation_v2::Mode;
use crate::proto::{
    CreateDataFrameViewCommand, Expression, MergeAction, MergeIntoTableCommand, WriteOperation,
    WriteOperationV2,
};

impl Converter<'_> {
    /// `createTempView` and its kin.
    pub(crate) fn create_view(&mut self, view: &CreateDataFrameViewCommand) -> Result<Query> {
        let view = CreateView {
            name: parse_name(&view.name)?,
            lifetime: if view.is_global { Lifetime::Application } else { Lifetime::Session },
            mode: if view.replace { SaveMode::Overwrite } else { SaveMode::Error },
            columns: Vec::new(),
            query: self.relation(required(&view.input)?)?,
            text: String::new(),
        };
        Ok(Command::CreateView(Box::new(view)).query())
    }

    /// `df.write`, which ends in `save`, `saveAsTable` or `insertInto`.
    pub(crate) fn write(&mut self, write: &WriteOperation) -> Result<Query> {
        if write.bucket_by.is_some()
            || !write.sort_column_names.is_empty()
            || !write.clustering_columns.is_empty()
            || write.with_schema_evolution
        {
            return Err(unsupported!("bucketBy, sortBy, clusterBy or schema evolution"));
        }
        let query = self.relation(required(&write.input)?)?;
        let mode = save_mode(write.mode());
        let format = write.source.clone();
        let options = lowercase_options(&write.options);
        let partition_by = write.partitioning_columns.clone();
        let command = match &write.save_type {
            Some(SaveType::Table(table)) if table.save_method() == TableSaveMethod::InsertInto => {
                if !partition_by.is_empty() {
                    return Err(analysis!(
                        "",
                        "insertInto takes its partitions from the table. Leave partitionBy out."
                    ));
                }
                let overwrite = mode == SaveMode::Overwrite;
                let insert = Insert::new(parse_name(&table.table_name)?, query, overwrite);
                Command::Insert(Box::new(Insert { options, ..insert }))
            }
            Some(SaveType::Table(table)) => Command::CreateTable(Box::new(CreateTable {
                format,
                options,
                partition_by,
                query: Some(query),
                ..CreateTable::new(parse_name(&table.table_name)?, mode)
            })),
            path_or_nothing => {
                let path = match path_or_nothing {
                    Some(SaveType::Path(path)) => Some(path.clone()),
                    _ => None,
                };
                Command::Save(Box::new(Save { path, mode, format, options, partition_by, query }))
            }
        };
        Ok(command.query())
    }

    /// `df.writeTo(table)`.
    pub(crate) fn write_to(&mut self, write: &WriteOperationV2) -> Result<Query> {
        if !write.clustering_columns.is_empty() || write.with_schema_evolution {
            return Err(unsupported!("clusterBy or schema evolution"));
        }
        let name = parse_name(&write.table_name)?;
        let query = self.relation(required(&write.input)?)?;
        let mut options = lowercase_options(&write.options);
        let command = match write.mode() {
            mode @ (Mode::Create | Mode::CreateOrReplace | Mode::Replace) => {
                let is_replacement = mode != Mode::Create;
                let must_exist = mode == Mode::Replace;
                let mode = if is_replacement { SaveMode::Overwrite } else { SaveMode::Error };
                let partition_by = self.expressions(&write.partitioning_columns)?;
                Command::CreateTable(Box::new(CreateTable {
                    format: write.provider.clone(),
                    options,
                    partition_by: partition_by
                        .iter()
                        .map(partition_column)
                        .collect::<Result<_>>()?,
                    properties: write.table_properties.clone().into_iter().collect(),
                    is_replacement,
                    must_exist,
                    query: Some(query),
                    ..CreateTable::new(name, mode)
                }))
            }
            mode @ (Mode::Append | Mode::OverwritePartitions) => {
                options.insert("partitionoverwritemode".into(), "dynamic".into());
                let insert = Insert::new(name, query, mode == Mode::OverwritePartitions);
                Command::Insert(Box::new(Insert { options, by_name: true, ..insert }))
            }
            Mode::Overwrite => {
                let replace_where = Some(self.expression(required(&write.overwrite_condition)?)?);
                let insert = Insert::new(name, query, true);
                Command::Insert(Box::new(Insert {
                    options,
                    by_name: true,
                    replace_where,
                    ..insert
                }))
            }
            Mode::Unspecified => return Err(missing_field()),
        };
        Ok(command.query())
    }

    /// `df.mergeInto(table, condition)`.
    pub(crate) fn merge_into(&mut self, merge: &MergeIntoTableCommand) -> Result<Query> {
        let mut clauses = Vec::new();
        for (matching, actions) in [
            (Matching::Both, &merge.match_actions),
            (Matching::SourceOnly, &merge.not_matched_actions),
            (Matching::TargetOnly, &merge.not_matched_by_source_actions),
        ] {
            for action in actions {
                let Some(ExprType::MergeAction(action)) = &action.expr_type else {
                    return Err(missing_field());
                };
                clauses.push(self.merge_clause(matching, action)?);
            }
        }
        let source = self.relation(required(&merge.source_table_plan)?)?;
        let edit = EditRows {
            target: Rel::Table(parse_name(&merge.target_table_name)?).into(),
            source: Some((source, self.expression(required(&merge.merge_condition)?)?)),
            clauses,
            evolves_schema: merge.with_schema_evolution,
        };
        Ok(Command::Edit(Box::new(edit)).query())
    }

    fn merge_clause(&mut self, matching: Matching, sent: &MergeAction) -> Result<EditClause> {
        let pairs = sent.assignments.iter().map(|it| (it.key.as_ref(), it.value.as_ref()));
        let listed = self.assignments(pairs)?;
        let action = match sent.action_type() {
            ActionType::Delete => EditAction::Delete,
            ActionType::Insert => EditAction::Insert(listed),
            ActionType::InsertStar => EditAction::Insert(Assignments::All),
            ActionType::Update => EditAction::Update(listed),
            ActionType::UpdateStar => EditAction::Update(Assignments::All),
            ActionType::Invalid => return Err(missing_field()),
        };
        let condition = sent.condition.as_ref().map(|it| self.expression(it)).transpose()?;
        Ok(EditClause { matching, condition, action })
    }

    /// Converts pairs of a column and its new value.
    pub(super) fn assignments<'m>(
        &mut self,
        pairs: impl Iterator<Item = (Option<&'m Expression>, Option<&'m Expression>)>,
    ) -> Result<Assignments> {
        let mut listed = Vec::new();
        for (column, value) in pairs {
            let Expr::Column(name, _) = self.expression(required(&column)?)? else {
                return Err(analysis!(
                    "INVALID_ATTRIBUTE_NAME_SYNTAX",
                    "Only a column or a field can be given a value."
                ));
            };
            listed.push((name, self.expression(required(&value)?)?));
        }
        Ok(Assignments::Listed(listed))
    }
}

fn save_mode(mode: write_operation::SaveMode) -> SaveMode {
    use write_operation::SaveMode as Sent;
    match mode {
        Sent::Append => SaveMode::Append,
        Sent::Overwrite => SaveMode::Overwrite,
        Sent::Ignore => SaveMode::Ignore,
        Sent::Unspecified | Sent::ErrorIfExists => SaveMode::Error,
    }
}

fn partition_column(expr: &Expr) -> Result<String> {
    match expr {
        Expr::Column(name, _) => Ok(name.join(".")),
        _ => Err(unsupported!("partition transforms")),
    }
}
