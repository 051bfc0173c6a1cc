//! Writing a DataFrame, or making a view of it.

use firesteel_parser::ast::{Expr, Query};
use firesteel_parser::command::{
    Command, CreateTable, CreateView, Insert, Lifetime, Save, SaveMode,
};
use firesteel_parser::parse_name;
use firesteel_types::{Result, analysis, unsupported};

use super::{Converter, command, incomplete, options};
use crate::proto::write_operation::save_table::TableSaveMethod;
use crate::proto::write_operation::{self, SaveType};
use crate::proto::write_operation_v2::Mode;
use crate::proto::{CreateDataFrameViewCommand, WriteOperation, WriteOperationV2};

impl Converter<'_> {
    pub(crate) fn view(&mut self, view: &CreateDataFrameViewCommand) -> Result<Query> {
        Ok(command(Command::CreateView(Box::new(CreateView {
            name: parse_name(&view.name)?,
            lifetime: if view.is_global { Lifetime::Application } else { Lifetime::Session },
            mode: if view.replace { SaveMode::Overwrite } else { SaveMode::Error },
            columns: Vec::new(),
            query: self.input(&view.input)?,
            text: String::new(),
        }))))
    }

    pub(crate) fn write(&mut self, write: &WriteOperation) -> Result<Query> {
        if write.bucket_by.is_some()
            || !write.sort_column_names.is_empty()
            || !write.clustering_columns.is_empty()
            || write.with_schema_evolution
        {
            return Err(unsupported!("bucketBy, sortBy, clusterBy or schema evolution"));
        }
        let mode = match write.mode() {
            write_operation::SaveMode::Append => SaveMode::Append,
            write_operation::SaveMode::Overwrite => SaveMode::Overwrite,
            write_operation::SaveMode::Ignore => SaveMode::Ignore,
            write_operation::SaveMode::Unspecified | write_operation::SaveMode::ErrorIfExists => {
                SaveMode::Error
            }
        };
        let (query, format, options, partition_by) = (
            self.input(&write.input)?,
            write.source.clone(),
            options(&write.options),
            write.partitioning_columns.clone(),
        );
        Ok(command(match &write.save_type {
            Some(SaveType::Table(table)) if table.save_method() == TableSaveMethod::InsertInto => {
                if !partition_by.is_empty() {
                    return Err(analysis!(
                        "",
                        "insertInto takes its partitions from the table. Leave partitionBy out."
                    ));
                }
                Command::Insert(Box::new(Insert {
                    options,
                    ..Insert::new(
                        parse_name(&table.table_name)?,
                        query,
                        mode == SaveMode::Overwrite,
                    )
                }))
            }
            Some(SaveType::Table(table)) => Command::CreateTable(Box::new(CreateTable {
                format,
                options,
                partition_by,
                query: Some(query),
                ..CreateTable::new(parse_name(&table.table_name)?, mode)
            })),
            other => {
                let path =
                    if let Some(SaveType::Path(path)) = other { Some(path.clone()) } else { None };
                Command::Save(Box::new(Save { path, mode, format, options, partition_by, query }))
            }
        }))
    }

    pub(crate) fn write_to(&mut self, write: &WriteOperationV2) -> Result<Query> {
        if !write.clustering_columns.is_empty() || write.with_schema_evolution {
            return Err(unsupported!("clusterBy or schema evolution"));
        }
        let (name, query, mut options) =
            (parse_name(&write.table_name)?, self.input(&write.input)?, options(&write.options));
        let mode = match write.mode() {
            Mode::Create => SaveMode::Error,
            Mode::CreateOrReplace => SaveMode::Overwrite,
            mode @ (Mode::Append | Mode::OverwritePartitions) => {
                options.insert("partitionoverwritemode".into(), "dynamic".into());
                return Ok(command(Command::Insert(Box::new(Insert {
                    options,
                    by_name: true,
                    ..Insert::new(name, query, mode != Mode::Append)
                }))));
            }
            Mode::Overwrite | Mode::Replace => {
                return Err(unsupported!(
                    "writeTo's overwrite and replace; use overwritePartitions or createOrReplace"
                ));
            }
            Mode::Unspecified => return Err(incomplete()),
        };
        let column = |it| {
            if let Expr::Column(name, _) = it {
                Ok(name.join("."))
            } else {
                Err(unsupported!("partition transforms"))
            }
        };
        let partition_by = self
            .exprs(&write.partitioning_columns)?
            .into_iter()
            .map(column)
            .collect::<Result<_>>()?;
        let (format, properties) =
            (write.provider.clone(), write.table_properties.clone().into_iter().collect());
        Ok(command(Command::CreateTable(Box::new(CreateTable {
            format,
            options,
            partition_by,
            properties,
            is_replacement: mode == SaveMode::Overwrite,
            query: Some(query),
            ..CreateTable::new(name, mode)
        }))))
    }
}
