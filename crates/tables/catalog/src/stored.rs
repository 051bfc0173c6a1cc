//! What the catalog keeps under a name.

use std::sync::Arc;

use firesteel_formats::{PartitionRegistry, TableFolder};
use firesteel_parser::ast::{Options, Read};
use firesteel_tables::{
    FileChange, Table, TableContext, TableDefinition, ViewDefinition, file_error,
};
use firesteel_types::{Result, Type};

#[derive(Clone)]
pub(crate) enum Stored {
    Table(StoredTable),
    /// A view and its properties.
    View(Arc<ViewDefinition>, Options),
}

#[derive(Clone)]
pub(crate) struct StoredTable {
    pub(crate) definition: TableDefinition,
    pub(crate) partitions: PartitionRegistry,
}

impl StoredTable {
    /// Its files, unless its source keeps the rows in some other way.
    pub(crate) fn folder(&self, context: &dyn TableContext) -> Result<Option<TableFolder>> {
        let definition = &self.definition;
        let format = context.data_source(&definition.source)?.file_format();
        Ok(format.zip(definition.location.clone()).map(|(format, location)| TableFolder {
            format,
            options: definition.options.clone(),
            location,
            data_fields: definition.data_fields().to_vec(),
            partition_fields: definition.partition_fields().to_vec(),
            partitions: self.partitions.clone(),
        }))
    }

    pub(crate) fn open(&self, context: &dyn TableContext) -> Result<Arc<dyn Table>> {
        if let Some(folder) = self.folder(context)? {
            return folder.open(context);
        }
        let schema = Type::record(self.definition.fields.clone());
        open_by_source(context, &self.definition, Some(schema))
    }

    /// Drops what was cached from its files, and removes them if they are the catalog's.
    pub(crate) fn release_files(&self, context: &dyn TableContext) -> Result<()> {
        let Some(location) = &self.definition.location else { return Ok(()) };
        context.files_changed(location, FileChange::Removed);
        if self.definition.is_managed {
            context.storage().remove_tree(location).map_err(file_error)?;
        }
        Ok(())
    }
}

/// Opens a table's location and options as `spark.read` would.
pub(crate) fn open_by_source(
    context: &dyn TableContext,
    definition: &TableDefinition,
    schema: Option<Type>,
) -> Result<Arc<dyn Table>> {
    let read = Read {
        format: Some(definition.source.clone()),
        paths: definition.location.iter().map(|location| firesteel_files::uri(location)).collect(),
        schema,
        options: definition.options.clone(),
    };
    context.data_source(&definition.source)?.open(context, &read)
}
