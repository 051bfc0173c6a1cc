//! `CREATE TABLE`, with or without a query.
//!
//! All is checked first. Then the files are written, then the table is recorded, and only then does
//! a table that it replaces lose its files. So a failure leaves the old table whole.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use firesteel_files::{Publication, is_same_place, may_overlap};
use firesteel_formats::TableFolder;
use firesteel_parser::command::SaveMode;
use firesteel_tables::{
    ColumnRole, Identifier, NewTable, PartitionWriter, Portable, SaveRequest, Table, TableContext,
    TableDefinition, TableFormat, TableWrite, Transaction, WriteLayout, file_error,
};
use firesteel_types::{Field, Result, Type, analysis, unsupported};

use crate::state::Edit;
use crate::stored::{Stored, StoredTable, open_by_source};
use crate::{SessionCatalog, check_folder_name};

/// How long another process may take from its table's first files to its entry in the catalog.
const RIVALS_TIME: Duration = Duration::from_secs(3);

pub(crate) fn create_table(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    request: NewTable,
) -> Result<()> {
    let creation = Creation::check(catalog, context, &request, Content::Existing)?;
    if let Some((format, site)) = creation.format.zip(creation.site.as_ref()) {
        format.create(context, &site.location, &request)?;
    } else if let Some((folder, site)) = creation.table.folder(context)?.zip(creation.site.as_ref())
    {
        if site.is_replaced {
            folder.remove_files(context, Publication::replace_whole())?;
            folder.partitions.retain(|_| false)?;
        } else if site.is_adopted && !folder.partition_fields.is_empty() {
            folder.partitions.add(folder.find_partitions(context)?)?;
        } else if !site.is_a_file {
            context.storage().make_folder(&site.location).map_err(file_error)?;
        }
    }
    creation.record(catalog, context)
}

pub(crate) fn create_table_as(
    catalog: Arc<SessionCatalog>,
    context: &dyn TableContext,
    request: NewTable,
) -> Result<Option<Arc<dyn TableWrite>>> {
    let creation = Creation::check(&catalog, context, &request, Content::Query)?;
    if let Some((format, site)) = creation.format.zip(creation.site.as_ref()) {
        let Some(rows) = format.create_as(context, &site.location, &request)? else {
            return Ok(None);
        };
        return Ok(Some(Arc::new(CreatingWrite { catalog, creation, rows, adopted_folder: None })));
    }
    // The files say which columns have no nulls, although the table does not.
    let mut fields = request.fields.unwrap_or_default();
    let mut adopted_folder = None;
    let rows: Arc<dyn TableWrite> =
        match creation.table.folder(context)?.zip(creation.site.as_ref()) {
            Some((mut folder, site)) => {
                let publication = creation.publication(context, &folder, site)?;
                let keeps_other_partitions = publication == Publication::ReplaceWritten
                    || (request.mode == SaveMode::Append && !request.partition_by.is_empty());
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
                    partition_by: request.partition_by,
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
    /// Only a table that keeps its own definition has one.
    format: Option<&'static dyn TableFormat>,
    /// A table that has no folder has none.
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
    /// Whether it is a managed table's folder that an earlier application has left.
    is_adopted: bool,
    /// Whether what is there gives way to the new table.
    is_replaced: bool,
    /// Whether it is the folder that the catalog manages for the old table.
    was_managed: bool,
}

impl Creation {
    fn check(
        catalog: &SessionCatalog,
        context: &dyn TableContext,
        request: &NewTable,
        content: Content,
    ) -> Result<Self> {
        check_folder_name(&request.name.name)?;
        let database_folder = catalog.keeper.read(context, |databases| {
            Ok(databases.named(&request.name.namespace)?.location.clone())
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
        let format = source.table_format();
        let mut site = None;
        if source.file_format().is_some() || format.is_some() {
            // A versioned table that is replaced keeps its history, and so its place.
            let kept = old.as_ref().map(|old| &old.definition);
            let kept = kept.filter(|old| {
                format.is_some() && old.source == source.name() && request.path.is_none()
            });
            let location = (chosen_location.clone())
                .or_else(|| kept?.location.clone())
                .unwrap_or_else(|| database_folder.join(&request.name.name));
            let mut found = Site::inspect(context, request, content, location, old.as_ref())?;
            let lasts = catalog.keeper.lasts(context)?;
            let may_have_a_rival =
                lasts && request.mode == SaveMode::Append && found.is_managed && found.keeps_files;
            if let Some(kept) = kept {
                found.is_managed = kept.is_managed;
            } else if !(may_have_a_rival && await_rival(catalog, context, request, source.name())?)
            {
                found.check(request, content, format.is_some(), lasts)?;
            }
            site = Some(found);
        }

        let schema = request.fields.clone().map(|fields| Type::record(fields).relaxed());
        let mut definition = TableDefinition {
            fields: schema.as_ref().map(|schema| schema.fields().to_vec()).unwrap_or_default(),
            partition_by: request.partition_by.clone(),
            source: source.name().to_owned(),
            options: request.options.clone(),
            location: site.as_ref().map(|site| site.location.clone()).or(chosen_location),
            is_managed: site.as_ref().is_some_and(|site| site.is_managed),
            comment: request.comment.clone(),
            properties: request.properties.clone(),
        };
        let may_have_rows = schema.is_none() || site.as_ref().is_none_or(|site| site.keeps_files);
        let is_inferred =
            content == Content::Existing && request.partition_by.is_empty() && may_have_rows;
        if is_inferred && format.is_none() {
            let found = open_by_source(context, &definition, schema)?;
            definition.fields = fields_in_role(&*found, ColumnRole::Data);
            let data_count = definition.fields.len();
            definition.fields.extend(fields_in_role(&*found, ColumnRole::Partition));
            definition.partition_by = (data_count..definition.fields.len()).collect();
        }
        definition.check_has_data_column()?;

        // Queries of the old table go on to see the new one's partitions.
        let table = match &old {
            Some(old) if has_same_partitioning(&old.definition, &definition) => {
                StoredTable { definition, ..old.clone() }
            }
            _ => StoredTable::new(definition),
        };
        if let Some(folder) = table.folder(context)? {
            // Opening checks the options and the types.
            folder.open(context)?;
        }
        Ok(Self { name: request.name.clone(), mode: request.mode, table, format, site, old })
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
    fn record(&self, catalog: &SessionCatalog, context: &dyn TableContext) -> Result<()> {
        let mut rivals_partitions = None;
        catalog.keeper.update(context, |databases| {
            let database = databases.named(&self.name.namespace)?;
            // Another statement may have taken the name since this one was checked.
            match (database.entries.get(&self.name.name), self.mode) {
                (None, _) | (Some(Stored::Table(_)), SaveMode::Overwrite) => {
                    Ok(vec![Edit::put(&self.name, Stored::Table(self.table.clone()))])
                }
                (Some(Stored::Table(theirs)), SaveMode::Append)
                    if has_same_partitioning(&theirs.definition, &self.table.definition) =>
                {
                    rivals_partitions = Some(theirs.partitions.clone());
                    Ok(Vec::new())
                }
                (Some(_), SaveMode::Ignore) => Ok(Vec::new()),
                (Some(_), _) => Err(analysis!(
                    "TABLE_OR_VIEW_ALREADY_EXISTS",
                    "{} has just been created by another statement.",
                    self.name
                )),
            }
        })?;
        if let Some(partitions) = rivals_partitions {
            partitions.add(self.table.partitions.folders())?;
        }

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
    fn inspect(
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
        let is_adopted =
            is_managed && keeps_files && content == Content::Existing && request.fields.is_none();
        Ok(Self {
            location,
            is_managed,
            is_a_file,
            keeps_files,
            is_adopted,
            is_replaced,
            was_managed,
        })
    }

    /// Fails if files that are there would be lost, or would become the table's rows by surprise.
    fn check(
        &self,
        request: &NewTable,
        content: Content,
        is_versioned: bool,
        lasts: bool,
    ) -> Result<()> {
        if is_versioned && self.was_managed {
            return Err(unsupported!(
                "replacing a table with one of the format {}. Drop it first",
                request.source
            ));
        }
        if !is_versioned && request.is_replacement && request.path.is_some() {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "{} cannot be replaced with a LOCATION, since other files may be there. Drop it \
                 and create it, or use saveAsTable in the mode overwrite.",
                request.name
            ));
        }
        let must_be_empty =
            self.is_managed || (content == Content::Query && request.mode != SaveMode::Append);
        if !self.keeps_files || !must_be_empty || (self.is_adopted && lasts) {
            return Ok(());
        }
        let adoption = format!("CREATE TABLE {} USING {}", request.name, request.source);
        let next_step = match (self.is_managed, lasts) {
            (false, _) => {
                "Choose another path, or create the table with LOCATION and no query".to_owned()
            }
            (true, true) => format!("To make them the table's rows, run {adoption}"),
            (true, false) => format!(
                "Tables last only as long as their application, unless its session is built with \
                 enableHiveSupport(). Add that, and run {adoption} once to keep these rows"
            ),
        };
        let class = if is_versioned && !self.is_managed {
            "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION"
        } else {
            "LOCATION_ALREADY_EXISTS"
        };
        Err(analysis!(class, "{} has files. {next_step}.", self.location.display()))
    }
}

/// Whether another process's first append makes the very same table. Its files appear a moment
/// before its entry in the catalog does.
fn await_rival(
    catalog: &SessionCatalog,
    context: &dyn TableContext,
    request: &NewTable,
    source: &str,
) -> Result<bool> {
    let shape = |fields: &[Field]| Type::record(fields.to_vec()).sql();
    let deadline = Instant::now() + RIVALS_TIME;
    while Instant::now() < deadline {
        if let Some(Stored::Table(theirs)) = catalog.find(context, &request.name)? {
            let theirs = theirs.definition;
            return Ok(theirs.is_managed
                && theirs.source == source
                && theirs.partition_by == request.partition_by
                && request.fields.as_deref().map(shape) == Some(shape(&theirs.fields)));
        }
        context.check_cancelled()?;
        std::thread::sleep(RIVALS_TIME / 100);
    }
    Ok(false)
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
    catalog: Arc<SessionCatalog>,
    creation: Creation,
    rows: Arc<dyn TableWrite>,
    /// A folder whose other partitions become the table's too.
    adopted_folder: Option<TableFolder>,
}

impl TableWrite for CreatingWrite {
    fn describe(&self) -> String {
        format!("{}, creating {}", self.rows.describe(), self.creation.name)
    }

    fn fields(&self) -> Option<&[Field]> {
        self.rows.fields()
    }

    fn layout(&self) -> WriteLayout {
        self.rows.layout()
    }

    fn destroys(&self, input: &dyn Table) -> bool {
        let old_location =
            self.creation.old.as_ref().and_then(|old| old.definition.location.as_ref());
        // A versioned table keeps the files that its new version no longer has.
        old_location
            .filter(|_| self.creation.format.is_none())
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
            folder.partitions.add(folder.find_partitions(context)?)?;
        }
        self.write.creation.record(&self.write.catalog, context)
    }
}
