//! A set of files as a [`Table`], whatever their format.
//!
//! A scan prunes partitions by its filters (`index`), packs the files that are left into splits
//! (`splits`), and has each task read its split (`reader`). A write stages files in the tasks
//! (`writer`) and publishes them all at once (`write`).

mod bad_files;
mod folder;
mod index;
mod listing;
mod partitions;
mod reader;
mod registry;
mod source;
mod splits;
mod statistics;
mod write;
mod writer;

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_functions::{Attribute, Expr, Frame, Place};
use firesteel_tables::{
    ColumnRole, FileFormat, FileReader, FileSchema, FormatOptions, Portable, ScanRequest,
    SplitReader, Statistics, Table, TableColumn, TableContext, TableScan, TableWrite, WriteRequest,
    abbreviated_list, counts,
};
use firesteel_types::{Field, Result, unsupported};

pub(crate) use self::bad_files::BadFilePolicy;
pub use self::folder::{TableFolder, partition_folder};
use self::index::{FileIndex, Sampling, Selection};
pub use self::partitions::folder_name;
use self::reader::{ColumnSource, FilesReader};
pub use self::reader::{constant_column, metadata_field, metadata_value};
pub use self::registry::{PartitionRegistry, PartitionStore};
pub use self::source::FileSource;
pub use self::splits::{FileRange, PartitionFile, plan_splits, split_of};
pub use self::statistics::{FileSample, partition_statistics};
pub use self::write::{FilesWrite, most_rows_in_a_file};
pub use self::writer::MEMORY_SHARES_OF_A_FILE;

/// Files of one format and schema, perhaps in folders that are named for partitions.
struct FileTable {
    format: &'static dyn FileFormat,
    options: FormatOptions,
    /// It has a partition column too, if that was found in the files.
    schema: FileSchema,
    index: FileIndex,
    columns: Vec<TableColumn>,
    /// Where each of the columns comes from.
    sources: Vec<ColumnSource>,
    /// A reader under the settings that the table was opened with. It serves only for estimates.
    estimator: Portable<dyn FileReader>,
    /// Where an `INSERT` goes. Only a catalog's table has one.
    folder: Option<TableFolder>,
}

impl FileTable {
    fn new(
        context: &dyn TableContext,
        format: &'static dyn FileFormat,
        options: FormatOptions,
        schema: FileSchema,
        index: FileIndex,
    ) -> Result<Self> {
        let estimator = format.reader(context, &options, &schema)?;
        let sources = column_sources(&schema.fields, &index);
        let column = |source: &ColumnSource| match *source {
            ColumnSource::File(position) => TableColumn::data(schema.fields[position].clone()),
            ColumnSource::Partition(position) => TableColumn {
                field: index.partition_fields[position].clone(),
                role: ColumnRole::Partition,
            },
            ColumnSource::Metadata => {
                TableColumn { field: metadata_field(), role: ColumnRole::Metadata }
            }
        };
        let columns = sources.iter().map(column).collect();
        Ok(Self { format, options, schema, index, columns, sources, estimator, folder: None })
    }

    /// The partitions that the request's filters allow, with the files of those in the sample.
    fn select(&self, request: &ScanRequest, sampling: Sampling) -> Result<Selection> {
        let conditions = request.filters_on(&request.partition_columns(self));
        let prune = |values: &[ArrayRef], partition_count: usize| {
            if partition_count == 0 {
                return Vec::new();
            }
            let columns =
                request.columns.iter().filter_map(|column| match self.sources[column.position] {
                    ColumnSource::Partition(position) => Some((&column.attr, &values[position])),
                    _ => None,
                });
            prune_partitions(&conditions, columns, partition_count)
        };
        self.index.select(&prune, sampling)
    }

    /// The requested columns that are stored in the files, and what the request calls them.
    fn stored_columns(&self, request: &ScanRequest) -> (Vec<Field>, Vec<Attribute>) {
        let mut fields = Vec::new();
        let mut attrs = Vec::new();
        for column in &request.columns {
            if let ColumnSource::File(position) = self.sources[column.position] {
                let stored = &self.schema.fields[position];
                // A struct's type may have been pruned.
                let ty = if stored.ty.is_nested() { &column.attr.ty } else { &stored.ty };
                fields.push(Field { ty: ty.clone(), ..stored.clone() });
                attrs.push(column.attr.clone());
            }
        }
        (fields, attrs)
    }

    fn describe_locations(&self) -> String {
        abbreviated_list(self.locations().iter().map(|location| location.display()))
    }
}

/// The positions of the partitions that may meet `conditions`, given their columns' values.
pub fn prune_partitions<'a>(
    conditions: &[Expr],
    columns: impl Iterator<Item = (&'a Attribute, &'a ArrayRef)>,
    partition_count: usize,
) -> Vec<usize> {
    let place = Place::default();
    let mut frame = Frame::new(&[], &[], partition_count, &place);
    for (attr, values) in columns {
        frame.insert(attr, values.clone());
    }
    // A condition that fails here is left for the rows to meet.
    let masks = conditions.iter().filter_map(|condition| frame.matches(condition).ok());
    match masks.reduce(|left, right| &left & &right) {
        Some(mask) => mask.set_indices().collect(),
        None => (0..partition_count).collect(),
    }
}

/// The files' columns, then those of the partitions, then `_metadata`. A partition column that is
/// in the files too keeps its place, but has its folder's value.
fn column_sources(stored: &[Field], index: &FileIndex) -> Vec<ColumnSource> {
    let mut sources = Vec::new();
    for (position, field) in stored.iter().enumerate() {
        sources.push(match index.partition_named(&field.name) {
            Some(partition) => ColumnSource::Partition(partition),
            None => ColumnSource::File(position),
        });
    }
    for partition in (0..index.partition_fields.len()).map(ColumnSource::Partition) {
        if !sources.contains(&partition) {
            sources.push(partition);
        }
    }
    sources.push(ColumnSource::Metadata);
    sources
}

impl Table for FileTable {
    fn name(&self) -> String {
        format!("{} {}", self.format.name(), self.describe_locations())
    }

    fn columns(&self) -> &[TableColumn] {
        &self.columns
    }

    fn scan(&self, context: &dyn TableContext, request: &ScanRequest) -> Result<TableScan> {
        // As in Spark, files are read under the settings that are in force when the query runs.
        let file_reader = self.format.reader(context, &self.options, &self.schema)?;
        let bad_files = BadFilePolicy::new(context.settings(), &self.options)?;
        let (fields, attrs) = self.stored_columns(request);
        file_reader.get()?.check_columns(&fields)?;

        let selection = self.select(request, Sampling::All)?;
        let files = self.index.current_files(&selection, bad_files)?;
        let counts = vec![
            (counts::FILES_READ, files.len() as u64),
            (counts::PARTITIONS_PRUNED, selection.pruned_count as u64),
        ];
        let format_reader = file_reader.get()?;
        let columns: Vec<_> = attrs.iter().zip(&fields).collect();
        let splits = splits::plan_filtered_splits(context, files, &*format_reader, &|file| {
            format_reader.useful_bytes(file, &columns, &request.filters)
        })?;

        let sources = request.columns.iter().map(|column| self.sources[column.position]).collect();
        let reader = FilesReader { file_reader, bad_files, sources, fields, attrs };
        Ok(TableScan {
            splits,
            reader: Portable::<dyn SplitReader>::new(reader, |reader| Arc::new(reader))?,
            residual_filters: request.filters.clone(),
            counts,
        })
    }

    fn statistics(&self, request: &ScanRequest) -> Statistics {
        // A table that cannot be listed is left for its scan to report.
        statistics::estimate(self, request).unwrap_or_default()
    }

    fn write(
        &self,
        context: &dyn TableContext,
        request: WriteRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        match &self.folder {
            Some(folder) => folder.insert(context, request),
            None => Err(unsupported!("inserting into files that are not a catalog's table")),
        }
    }

    /// Two reads of the same paths are the same table, whenever each was listed.
    fn identify(&self, mut hasher: &mut dyn Hasher) {
        self.format.name().hash(&mut hasher);
        self.options.values.hash(&mut hasher);
        self.options.env.hash(&mut hasher);
        self.schema.fields.hash(&mut hasher);
        self.index.partition_fields.hash(&mut hasher);
        self.index.roots.hash(&mut hasher);
        self.folder.is_some().hash(&mut hasher);
    }

    fn locations(&self) -> &[PathBuf] {
        &self.index.roots
    }

    fn input_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.index.all_files()?.all().map(|file| file.path.clone()).collect())
    }

    fn refresh(&self) {
        self.index.forget_listing();
    }

    fn is_columnar(&self) -> bool {
        self.format.is_columnar()
    }

    fn describe_scan(&self, request: &ScanRequest) -> String {
        let partition_columns = request.partition_columns(self);
        let data_filters = request
            .filters
            .iter()
            .filter(|filter| filter.reads(|attr| !partition_columns.contains(attr)));
        format!(
            "FileScan {} {} Location: {}, PartitionFilters: {}, PushedFilters: {}{}",
            self.format.name(),
            abbreviated_list(request.columns.iter().map(|column| &column.attr)),
            self.describe_locations(),
            abbreviated_list(request.filters_on(&partition_columns)),
            abbreviated_list(data_filters),
            if request.wants_only_bounds { ", OnlyBounds" } else { "" },
        )
    }
}
