//! The folder of a table whose columns are known, as a catalog keeps one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_files::{Publication, TreeOutput};
use firesteel_parser::ast::Options;
use firesteel_tables::{
    FileChange, FileFormat, FileSchema, FormatOptions, PartitionSpec, Table, TableContext,
    TableWrite, WriteMode, WriteRequest, file_error,
};
use firesteel_types::{Field, Result, unsupported};

use super::index::FileIndex;
use super::partitions::{Segment, folder_name};
use super::registry::find_partition_folders;
use super::{FileTable, FilesWrite, PartitionRegistry};

const OVERWRITE_MODE_OPTION: &str = "partitionoverwritemode";
const OVERWRITE_MODE_SETTING: &str = "spark.sql.sources.partitionOverwriteMode";

/// Where a table's files are, and what is in them.
#[derive(Clone)]
pub struct TableFolder {
    /// The format of the files.
    pub format: &'static dyn FileFormat,
    /// The format's options.
    pub options: Options,
    /// The folder, or the table's only file.
    pub location: PathBuf,
    /// The columns in the files.
    pub data_fields: Vec<Field>,
    /// The columns that name the folders within it.
    pub partition_fields: Vec<Field>,
    /// The partitions that it has.
    pub partitions: PartitionRegistry,
}

/// The path of the partitions that `spec` names, relative to their table's folder.
pub fn partition_folder(spec: &PartitionSpec) -> PathBuf {
    spec.values().map(|value| folder_name(&value.column, value.text.as_deref())).collect()
}

impl TableFolder {
    /// Checks its options and types, and opens it. Each scan lists the files that it needs.
    pub fn open(&self, context: &dyn TableContext) -> Result<Arc<dyn Table>> {
        let options = FormatOptions::new(context, self.format, &self.options)?;
        let index = FileIndex::of_table(context, self, &options)?;
        let schema = FileSchema::given(self.data_fields.clone());
        let table = FileTable::new(context, self.format, options, schema, index)?;
        Ok(Arc::new(FileTable { folder: Some(self.clone()), ..table }))
    }

    /// Checks a write of rows that have its data columns and then its partition columns.
    pub fn write(
        &self,
        context: &dyn TableContext,
        publication: Publication,
    ) -> Result<FilesWrite> {
        FilesWrite::new(context, self.clone(), publication)
    }

    /// Whether an overwrite replaces only the partitions that it has rows for.
    pub fn overwrites_dynamically(&self, context: &dyn TableContext) -> bool {
        let mode = match self.options.get(OVERWRITE_MODE_OPTION) {
            Some(mode) => mode.clone(),
            None => context.settings().text(OVERWRITE_MODE_SETTING),
        };
        !self.partition_fields.is_empty() && mode.eq_ignore_ascii_case("dynamic")
    }

    /// The folders of its partitions that have the values of `spec`.
    pub fn matching_partitions(&self, spec: &PartitionSpec) -> Vec<PathBuf> {
        // By way of a folder's name, Hive's word for the partition of nulls comes to mean null.
        let wanted: Vec<Option<Segment>> = spec
            .0
            .iter()
            .map(|value| {
                value.as_ref().map(|value| Segment::new(&value.column, value.text.as_deref()))
            })
            .collect();
        let is_match = |folder: &PathBuf| {
            Segment::all_in(folder).iter().zip(&wanted).all(|(found, wanted)| {
                wanted.as_ref().is_none_or(|wanted| wanted.value() == found.value())
            })
        };
        self.partitions.folders().into_iter().filter(is_match).collect()
    }

    /// The folders in storage that are named for its partition columns, registered or not.
    pub fn find_partitions(&self, context: &dyn TableContext) -> Result<BTreeSet<PathBuf>> {
        let env = &context.builder().env;
        find_partition_folders(context.storage(), &self.location, &self.partition_fields, env)
    }

    /// Removes the files that a write of no rows would replace: all of them or none.
    pub fn remove_files(&self, context: &dyn TableContext, publication: Publication) -> Result<()> {
        let outcome = TreeOutput::begin(context.storage(), &self.location, publication)
            .and_then(|output| output.commit(&[]));
        context.files_changed(&self.location, FileChange::Rewritten);
        outcome.map_err(file_error)
    }

    /// Checks an `INSERT`.
    pub(super) fn insert(
        &self,
        context: &dyn TableContext,
        request: WriteRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        if request.replace_where.is_some() {
            return Err(unsupported!(
                "overwriting the rows of a {} table that meet a condition; a Delta table allows it",
                self.format.name()
            ));
        }
        let spec = &request.partition;
        if request.mode == WriteMode::OverwriteIfAbsent
            && !self.matching_partitions(spec).is_empty()
        {
            return Ok(None);
        }
        // Spark ignores the writer's own option here. We let it keep partitions, but not delete them.
        let writer_mode = request.options.get(OVERWRITE_MODE_OPTION);
        let is_dynamic = self.overwrites_dynamically(context)
            || writer_mode.is_some_and(|mode| mode.eq_ignore_ascii_case("dynamic"));
        let named_folder = partition_folder(spec);
        let publication = match request.mode {
            WriteMode::Append => Publication::Append,
            _ if is_dynamic && !spec.is_complete() => Publication::ReplaceWritten,
            _ => {
                // A folder that a repair found may spell its names in another way.
                let mut replaced = self.matching_partitions(spec);
                replaced.retain(|folder| !folder.starts_with(&named_folder));
                replaced.push(named_folder.clone());
                Publication::Replace(replaced)
            }
        };

        let replaces_all_it_reads = matches!(publication, Publication::Replace(_));
        let mut folder = self.clone();
        folder.options.extend(request.options);
        let mut write = folder.write(context, publication)?;
        write.refuses_own_input = replaces_all_it_reads;
        if !spec.is_empty() && spec.is_complete() {
            write.named_partition = Some(named_folder);
        }
        Ok(Some(Arc::new(write)))
    }
}
