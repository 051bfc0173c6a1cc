//! What the catalog keeps under a name.

use std::path::PathBuf;
use std::sync::Arc;

use firesteel_formats::{PartitionRegistry, TableFolder};
use firesteel_parser::ast::{Options, Read};
use firesteel_tables::{
    FileChange, Identifier, Table, TableContext, TableDefinition, VersionedTable, ViewDefinition,
    file_error,
};
use firesteel_types::{Field, Result, Type, analysis};
use uuid::Uuid;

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
    /// What a journal calls `partitions`.
    pub(crate) registry_id: String,
    /// The folder that it had before a rename, until that has been moved.
    pub(crate) moving_from: Option<PathBuf>,
}

impl Stored {
    pub(crate) fn into_table(self, name: &Identifier) -> Result<StoredTable> {
        match self {
            Self::Table(table) => Ok(table),
            Self::View(..) => Err(analysis!(
                "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
                "{name} is a view, and this needs a table."
            )),
        }
    }
}

impl StoredTable {
    /// A table with no partitions yet.
    pub(crate) fn new(definition: TableDefinition) -> Self {
        let registry_id = Uuid::new_v4().to_string();
        Self {
            definition,
            partitions: PartitionRegistry::default(),
            registry_id,
            moving_from: None,
        }
    }

    /// The table itself, if it keeps its own definition.
    pub(crate) fn versioned(
        &self,
        context: &dyn TableContext,
    ) -> Result<Option<Arc<dyn VersionedTable>>> {
        let format = context.data_source(&self.definition.source)?.table_format();
        let place = format.zip(self.definition.location.as_ref());
        place.map(|(format, location)| format.open_at(context, location)).transpose()
    }

    /// A versioned table that cannot be opened must still be found, so that it can be dropped.
    pub(crate) fn current_definition(self, context: &dyn TableContext) -> TableDefinition {
        match self.versioned(context) {
            Ok(Some(table)) => {
                TableDefinition { is_managed: self.definition.is_managed, ..table.definition() }
            }
            _ => self.definition,
        }
    }

    /// Its files, unless its source keeps the rows in some other way.
    pub(crate) fn folder(&self, context: &dyn TableContext) -> Result<Option<TableFolder>> {
        let definition = &self.definition;
        let format = context.data_source(&definition.source)?.file_format();
        Ok(format.zip(definition.location.clone()).map(|(format, location)| TableFolder {
            format,
            options: definition.options.clone(),
            location,
            data_fields: without_defaults(definition.data_fields()),
            partition_fields: without_defaults(definition.partition_fields()),
            partitions: self.partitions.clone(),
        }))
    }

    pub(crate) fn open(&self, context: &dyn TableContext) -> Result<Arc<dyn Table>> {
        if let Some(folder) = self.folder(context)? {
            return folder.open(context);
        }
        if let Some(table) = self.versioned(context)? {
            return Ok(table);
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

/// A default value belongs to its table, and must not follow the rows into another.
fn without_defaults(mut fields: Vec<Field>) -> Vec<Field> {
    for field in &mut fields {
        field.remove_note(Field::DEFAULT);
    }
    fields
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
