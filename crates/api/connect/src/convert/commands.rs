//! Converts the commands that write a DataFrame or make a view of it.

use firesteel_parser::ast::{Expr, Query};
use firesteel_parser::command::{
    Command, CreateTable, CreateView, Insert, Lifetime, Save, SaveMode,
};
use firesteel_parser::parse_name;
use firesteel_types::{Result, analysis, unsupported};

use super::{Converter, lowercase_options, missing_field, required};
use crate::proto::write_operation::save_table::TableSaveMethod;
use crate::proto::write_operation::{self, SaveType};
use crate::proto::write_operation_v2::Mode;
use crate::proto::{CreateDataFrameViewCommand, WriteOperation, WriteOperationV2};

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
            mode @ (Mode::Create | Mode::CreateOrReplace) => {
                let is_replacement = mode == Mode::CreateOrReplace;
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
                    query: Some(query),
                    ..CreateTable::new(name, mode)
                }))
            }
            mode @ (Mode::Append | Mode::OverwritePartitions) => {
                options.insert("partitionoverwritemode".into(), "dynamic".into());
                let insert = Insert::new(name, query, mode == Mode::OverwritePartitions);
                Command::Insert(Box::new(Insert { options, by_name: true, ..insert }))
            }
            Mode::Overwrite | Mode::Replace => {
                return Err(unsupported!(
                    "writeTo's overwrite and replace; use overwritePartitions or createOrReplace"
                ));
            }
            Mode::Unspecified => return Err(missing_field()),
        };
        Ok(command.query())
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
