//! `CREATE TABLE`, with or without a query.
//!
//! All is checked first. Then the files are written, then the table is recorded, and only then does
//! a table that it replaces lose its files. So a failure leaves the old table whole.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_files::{Publication, is_same_place, may_overlap};
use firesteel_formats::{PartitionRegistry, TableFolder};
use firesteel_parser::command::SaveMode;
use firesteel_tables::{
    ColumnRole, Identifier, NewTable, PartitionWriter, Portable, SaveRequest, Table, TableContext,
    TableDefinition, TableWrite, Transaction, WriteLayout, file_error,
};
use firesteel_types::{Field, Result, Type, analysis};

use crate::stored::{Stored, StoredTable, open_by_source};
use crate::{MemoryCatalog, check_folder_name};

pub(crate) fn create_table(
    catalog: &MemoryCatalog,
    context: &dyn TableContext,
    request: NewTable,
) -> Result<()> {
    let creation = Creation::check(catalog, context, &request, Content::Existing)?;
    if let Some((folder, site)) = creation.table.folder(context)?.zip(creation.site.as_ref()) {
        if site.is_replaced {
            folder.remove_files(context, Publication::replace_whole())?;
            folder.partitions.retain(|_| false);
        } else if !site.is_a_file {
            context.storage().make_folder(&site.location).map_err(file_error)?;
        }
    }
    creation.record(catalog, context)
}

pub(crate) fn create_table_as(
    catalog: Arc<MemoryCatalog>,
    context: &dyn TableContext,
    request: NewTable,
) -> Result<Option<Arc<dyn TableWrite>>> {
    let creation = Creation::check(&catalog, context, &request, Content::Query)?;
    // The files say which columns have no nulls, although the table does not.
    let mut fields = request.fields.unwrap_or_default();
    let mut adopted_folder = None;
    let rows: Arc<dyn TableWrite> =
        match creation.table.folder(context)?.zip(creation.site.as_ref()) {
            Some((mut folder, site)) => {
                let publication = creation.publication(context, &folder, site)?;
                let keeps_other_partitions = publication == Publication::ReplaceWritten
                    || (request.mode == SaveMode::Append && request.partition_count > 0);
                if keeps_other_partitions {
                    adopted_folder = Some(folder.clone());
                }
                fields.truncate(folder.data_fields.len());
                folder.data_fields = fields;
                Arc::new(folder.write(context, publication)?)
            }
            None => {
                let save = SaveRequest {
                    path: request.path,
                    mode: request.mode,
                    options: request.options,
                    fields,
                    partition_count: request.partition_count,
                };
                let source = context.data_source(&request.source)?;
                let Some(write) = source.save(context, save)? else { return Ok(None) };
                write
            }
        };
    Ok(Some(Arc::new(CreatingWrite { catalog, creation, rows, adopted_folder })))
}

/// Where a new table's rows come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// They are at its location already, if it has any.
    Existing,
    Query,
}

/// A `CREATE TABLE` that has been checked.
struct Creation {
    name: Identifier,
    mode: SaveMode,
    table: StoredTable,
    /// A table that is not a folder of files has none.
    site: Option<Site>,
    /// The table that has the name now.
    old: Option<StoredTable>,
}

/// Where a new table's files go, and what is there.
struct Site {
    location: PathBuf,
    is_managed: bool,
    is_a_file: bool,
    /// Whether what is there stays, as the table's rows.
    keeps_files: bool,
    /// Whether what is there gives way to the new table.
    is_replaced: bool,
    /// Whether it is the folder that the catalog manages for the old table.
    was_managed: bool,
}

impl Creation {
    fn check(
        catalog: &MemoryCatalog,
        context: &dyn TableContext,
        request: &NewTable,
        content: Content,
    ) -> Result<Self> {
        check_folder_name(&request.name.name)?;
        let database_folder =
            catalog.with_database(context, &request.name.namespace, |database| {
                Ok(database.location.clone())
            })?;
        let old = match catalog.find(context, &request.name)? {
            Some(Stored::Table(table)) if request.mode == SaveMode::Overwrite => Some(table),
            _ => None,
        };
        let chosen_location = match request.path.as_deref() {
            Some("") => {
                return Err(analysis!("INVALID_EMPTY_LOCATION", "The table's path is empty."));
            }
            Some(path) => Some(context.absolute_path(path)?),
            None => None,
        };
        let source = context.data_source(&request.source)?;
        let mut site = None;
        if source.file_format().is_some() {
            let location =
                chosen_location.clone().unwrap_or_else(|| database_folder.join(&request.name.name));
            site = Some(Site::check(context, request, content, location, old.as_ref())?);
        }

        let schema = request.fields.clone().map(|fields| Type::record(fields).relaxed());
        let mut definition = TableDefinition {
            fields: schema.as_ref().map(|schema| schema.fields().to_vec()).unwrap_or_default(),
            partition_count: request.partition_count,
            source: source.name().to_owned(),
            options: request.options.clone(),
            location: site.as_ref().map(|site| site.location.clone()).or(chosen_location),
            is_managed: site.as_ref().is_some_and(|site| site.is_managed),
            comment: request.comment.clone(),
            properties: request.properties.clone(),
        };
        let may_have_rows = schema.is_none() || site.as_ref().is_none_or(|site| site.keeps_files);
        if content == Content::Existing && request.partition_count == 0 && may_have_rows {
            let found = open_by_source(context, &definition, schema)?;
            let partition_fields = fields_in_role(&*found, ColumnRole::Partition);
            definition.partition_count = partition_fields.len();
            definition.fields =
                [fields_in_role(&*found, ColumnRole::Data), partition_fields].concat();
        }
        definition.check_has_data_column()?;

        // Queries of the old table go on to see the new one's partitions.
        let partitions = match &old {
            Some(old) if has_same_partitioning(&old.definition, &definition) => {
                old.partitions.clone()
            }
            _ => PartitionRegistry::default(),
        };
        let table = StoredTable { definition, partitions };
        if let Some(folder) = table.folder(context)? {
            // Opening checks the options and the types.
            folder.open(context)?;
        }
        Ok(Self { name: request.name.clone(), mode: request.mode, table, site, old })
    }

    fn publication(
        &self,
        context: &dyn TableContext,
        folder: &TableFolder,
        site: &Site,
    ) -> Result<Publication> {
        if site.is_replaced {
            // An external table's other partitions outlive it, and the new table has them too.
            let is_external = !site.is_managed && !site.was_managed;
            return Ok(if is_external && folder.overwrites_dynamically(context) {
                Publication::ReplaceWritten
            } else {
                Publication::replace_whole()
            });
        }
        // Of two that race to create the table, only one may leave its rows.
        let is_first = self.mode != SaveMode::Append
            && !context.storage().exists(&site.location).map_err(file_error)?;
        Ok(if is_first { Publication::New } else { Publication::Append })
    }

    /// Puts the table in the catalog, and lets go of the one that it replaces.
    fn record(&self, catalog: &MemoryCatalog, context: &dyn TableContext) -> Result<()> {
        catalog.with_database(context, &self.name.namespace, |database| {
            match database.entries.get(&self.name.name) {
                // Another append has created it meanwhile.
                Some(Stored::Table(theirs))
                    if self.mode == SaveMode::Append
                        && has_same_partitioning(&theirs.definition, &self.table.definition) =>
                {
                    theirs.partitions.add(self.table.partitions.folders());
                }
                _ => {
                    database
                        .entries
                        .insert(self.name.name.clone(), Stored::Table(self.table.clone()));
                }
            }
            Ok(())
        })?;

        let Some(old) = &self.old else { return Ok(()) };
        let is_still_needed = match (&old.definition.location, &self.table.definition.location) {
            // The new path may also lead through the old folder, by a link that is in it.
            (Some(old), Some(new)) => may_overlap(old, new) || new.starts_with(old),
            _ => false,
        };
        if is_still_needed { Ok(()) } else { old.release_files(context) }
    }
}

impl Site {
    fn check(
        context: &dyn TableContext,
        request: &NewTable,
        content: Content,
        location: PathBuf,
        old: Option<&StoredTable>,
    ) -> Result<Self> {
        let is_managed = request.path.is_none();
        let was_managed = old.is_some_and(|old| {
            let old = &old.definition;
            old.is_managed && old.location.as_ref().is_some_and(|old| is_same_place(old, &location))
        });
        // Without a path, only the old table's own files may go.
        let is_replaced = request.mode == SaveMode::Overwrite && (!is_managed || was_managed);
        let has_files = context.storage().has_entries(&location).map_err(file_error)?;
        let is_a_file = matches!(context.storage().inspect(&location), Ok(Some(_)));
        let keeps_files = (has_files || is_a_file) && !is_replaced;

        let must_be_empty =
            is_managed || (content == Content::Query && request.mode != SaveMode::Append);
        if keeps_files && must_be_empty {
            return Err(analysis!(
                "LOCATION_ALREADY_EXISTS",
                "{} has files. Remove them, or create the table with LOCATION and no query.",
                location.display()
            ));
        }
        Ok(Self { location, is_managed, is_a_file, keeps_files, is_replaced, was_managed })
    }
}

fn fields_in_role(table: &dyn Table, role: ColumnRole) -> Vec<Field> {
    let columns = table.columns().iter().filter(|column| column.role == role);
    columns.map(|column| column.field.clone()).collect()
}

/// Whether both are in the same folder, and divide it by the same columns.
fn has_same_partitioning(first: &TableDefinition, second: &TableDefinition) -> bool {
    let locations = first.location.as_ref().zip(second.location.as_ref());
    first.partition_fields() == second.partition_fields()
        && locations.is_some_and(|(first, second)| is_same_place(first, second))
}

/// A write whose commit also creates its table.
struct CreatingWrite {
    catalog: Arc<MemoryCatalog>,
    creation: Creation,
    rows: Arc<dyn TableWrite>,
    /// A folder whose other partitions become the table's too.
    adopted_folder: Option<TableFolder>,
}

impl TableWrite for CreatingWrite {
    fn describe(&self) -> String {
        format!("{}, creating {}", self.rows.describe(), self.creation.name)
    }

    fn layout(&self) -> WriteLayout {
        self.rows.layout()
    }

    fn destroys(&self, input: &dyn Table) -> bool {
        let old_location =
            self.creation.old.as_ref().and_then(|old| old.definition.location.as_ref());
        old_location
            .is_some_and(|old| input.locations().iter().any(|read| is_same_place(read, old)))
            || self.rows.destroys(input)
    }

    fn begin(self: Arc<Self>, context: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        let rows = self.rows.clone().begin(context)?;
        Ok(Box::new(CreatingTransaction { write: self, rows }))
    }
}

struct CreatingTransaction {
    write: Arc<CreatingWrite>,
    rows: Box<dyn Transaction>,
}

impl Transaction for CreatingTransaction {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        self.rows.writer()
    }

    fn commit(self: Box<Self>, context: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        self.rows.commit(context, staged)?;
        if let Some(folder) = &self.write.adopted_folder {
            folder.partitions.add(folder.find_partitions(context)?);
        }
        self.write.creation.record(&self.write.catalog, context)
    }
}
