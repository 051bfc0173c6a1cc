//! Names such as ``delta.`/data/events` ``, which any statement may use for a versioned table.

use std::path::PathBuf;
use std::sync::Arc;

use firesteel_tables::{
    Catalog, CatalogEntry, Identifier, Namespace, NewTable, PartitionSpec, Table, TableChange,
    TableContext, TableFormat, TableWrite, VersionedTable,
};
use firesteel_types::{Result, analysis};

/// The tables of one format, each of which is named by its path.
pub struct PathCatalog {
    /// The name of the format's source.
    pub source: String,
    /// The format.
    pub format: &'static dyn TableFormat,
}

impl PathCatalog {
    fn open(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
    ) -> Result<Arc<dyn VersionedTable>> {
        self.format.open_at(context, &context.absolute_path(&name.name)?)
    }

    fn location_of(&self, context: &dyn TableContext, table: &NewTable) -> Result<PathBuf> {
        let location = context.absolute_path(&table.name.name)?;
        let given = table.path.as_ref().map(|path| context.absolute_path(path)).transpose()?;
        if table.source != self.source || given.is_some_and(|given| given != location) {
            return Err(analysis!(
                "DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE",
                "A table that is named by its path needs USING {}, and no other LOCATION.",
                self.source
            ));
        }
        Ok(location)
    }
}

impl Catalog for PathCatalog {
    fn name(&self) -> &str {
        &self.source
    }

    fn namespaces(&self, _: &dyn TableContext) -> Result<Vec<Vec<String>>> {
        Ok(Vec::new())
    }

    fn namespace(&self, _: &dyn TableContext, _: &[String]) -> Result<Namespace> {
        Ok(Namespace::default())
    }

    fn list(&self, _: &dyn TableContext, _: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn entry(&self, context: &dyn TableContext, name: &Identifier) -> Result<Option<CatalogEntry>> {
        // A rival may create the table at any moment, so a failure to open it cannot be explained later.
        if !self.format.is_table(context, &context.absolute_path(&name.name)?)? {
            return Ok(None);
        }
        Ok(Some(CatalogEntry::Table(self.open(context, name)?.definition())))
    }

    fn open_table(&self, context: &dyn TableContext, name: &Identifier) -> Result<Arc<dyn Table>> {
        Ok(self.open(context, name)?)
    }

    fn create_table(&self, context: &dyn TableContext, table: NewTable) -> Result<()> {
        self.format.create(context, &self.location_of(context, &table)?, &table)
    }

    fn create_table_as(
        self: Arc<Self>,
        context: &dyn TableContext,
        table: NewTable,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        self.format.create_as(context, &self.location_of(context, &table)?, &table)
    }

    fn alter(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
        change: TableChange,
    ) -> Result<()> {
        self.open(context, name)?.alter(context, change)
    }

    fn partitions(
        &self,
        context: &dyn TableContext,
        name: &Identifier,
        _: &PartitionSpec,
    ) -> Result<Vec<String>> {
        self.open(context, name)?.partition_names(context)
    }
}
