//! Scans of a table's files.
//!
//! A query, the change feed, an edit and a rewrite all read data files, and differ in which files,
//! which of their rows, and which columns they add to the table's own. A [`Scanner`] has the columns,
//! and is given the rest for each scan.

mod feed;
mod pruning;
mod reader;

use std::sync::Arc;

use firesteel_files::{InputFile, map_in_parallel, whole};
use firesteel_formats::{
    ColumnMatching, FileRange, FileSample, PartitionFile, metadata_field, parquet_reader,
    partition_statistics, plan_splits, split_of,
};
use firesteel_functions::{Attribute, Env, value_at};
use firesteel_parser::ast::Options;
use firesteel_tables::{
    ColumnRole, ColumnStatistics, FileReader, FormatOptions, Portable, ScanRequest, SplitReader,
    Statistics, Table, TableColumn, TableContext, TableScan, counts, file_error,
};
use firesteel_types::{Field, Origin, Result, Type, Value};

pub(crate) use self::feed::change_feed;
pub(crate) use self::pruning::{Pruner, partition_values, stored_rows};
pub(crate) use self::reader::RowChoice;
use self::reader::{DeltaReader, FileDetails, Source};
use crate::definition::{Definition, FEED_COLUMNS, Mapping, physical_field};
use crate::log::{Basis, File, Log, PARALLEL_REQUESTS};

/// The column that has the number of each row's file, for an edit.
pub(crate) const FILE_COLUMN: &str = "file of the row";
/// The one that has its position there.
pub(crate) const POSITION_COLUMN: &str = "position of the row";

/// The columns that follow a table's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extras {
    None,
    /// The hidden `_metadata`.
    Metadata,
    /// [`FILE_COLUMN`], which is attached to each file, and [`POSITION_COLUMN`].
    Identifiers,
    /// The first of [`FEED_COLUMNS`], which is attached.
    ChangeType,
    /// All of those, which are attached.
    Feed,
}

/// A file that a scan reads.
#[derive(Clone)]
pub(crate) struct ScannedFile {
    pub(crate) file: File,
    /// `None` stands for the rows that its own deletion vector leaves.
    pub(crate) rows: Option<RowChoice>,
    /// The values of the [extra](Extras) columns.
    pub(crate) attached: Vec<Value>,
}

impl ScannedFile {
    pub(crate) fn live_rows(file: &File) -> Self {
        Self { file: file.clone(), rows: None, attached: Vec::new() }
    }
}

pub(crate) struct Scanner {
    pub(crate) log: Log,
    pub(crate) definition: Arc<Definition>,
    pub(crate) columns: Vec<TableColumn>,
    pub(crate) env: Env,
    sources: Vec<Source>,
    file_reader: Portable<dyn FileReader>,
}

impl Scanner {
    pub(crate) fn new(
        context: &dyn TableContext,
        log: &Log,
        definition: &Arc<Definition>,
        extras: Extras,
    ) -> Result<Self> {
        let mut columns = Vec::new();
        let mut sources = Vec::new();
        let mut add = |field: Field, role: ColumnRole, source: Source| {
            columns.push(TableColumn { field, role });
            sources.push(source);
        };
        for (position, field) in definition.shown_fields().into_iter().enumerate() {
            match definition.partition_by.iter().position(|it| *it == position) {
                Some(place) => add(field, ColumnRole::Partition, Source::Constant(place)),
                None => add(field, ColumnRole::Data, Source::Stored),
            }
        }
        let attached = definition.partition_by.len();
        let mut add_data = |name: &str, ty: Type, source| {
            add(Field::new(name, ty, true), ColumnRole::Data, source)
        };
        match extras {
            Extras::None => {}
            Extras::Identifiers => {
                add_data(FILE_COLUMN, Type::Long, Source::Constant(attached));
                add_data(POSITION_COLUMN, Type::Long, Source::Position);
            }
            Extras::ChangeType => {
                add_data(FEED_COLUMNS[0], Type::String, Source::Constant(attached))
            }
            Extras::Feed => {
                add_data(FEED_COLUMNS[0], Type::String, Source::ConstantOrStored(attached));
                add_data(FEED_COLUMNS[1], Type::Long, Source::Constant(attached + 1));
                add_data(FEED_COLUMNS[2], Type::Timestamp, Source::Constant(attached + 2));
            }
            Extras::Metadata => add(metadata_field(), ColumnRole::Metadata, Source::Metadata),
        }

        // Without the user's line, the same read from another line is the same table.
        let env = Env { origin: Origin::UNKNOWN, ..context.builder().env.clone() };
        let matching = if definition.mapping() == Mapping::Id {
            ColumnMatching::ById
        } else {
            ColumnMatching::ByName
        };
        let options = FormatOptions { values: Options::new(), env: env.clone() };
        let file_reader = parquet_reader(context, &options, Some(matching))?;
        Ok(Self {
            log: log.clone(),
            definition: definition.clone(),
            columns,
            env,
            sources,
            file_reader,
        })
    }

    pub(crate) fn name(&self) -> String {
        format!("delta [{}]", self.log.location.display())
    }

    pub(crate) fn pruner(&self, request: &ScanRequest) -> Pruner {
        Pruner::new(&self.definition, request, &self.env)
    }

    /// The positions of the files that a request needs. A commit from `basis` then depends on those.
    pub(crate) fn select(
        &self,
        request: &ScanRequest,
        files: &[File],
        basis: Option<&Basis>,
    ) -> Result<Vec<usize>> {
        let pruner = self.pruner(request);
        let wanted = pruner.select(files)?;
        if let Some(basis) = basis {
            basis.depend_on(move |files| {
                !pruner.select(files).is_ok_and(|wanted| wanted.is_empty())
            });
        }
        Ok(wanted)
    }

    /// Shares the files out evenly among tasks.
    pub(crate) fn scan(
        &self,
        context: &dyn TableContext,
        request: &ScanRequest,
        files: &[ScannedFile],
    ) -> Result<TableScan> {
        let splits = plan_splits(context, self.described(files)?, &*self.file_reader.get()?)?;
        Ok(TableScan {
            splits,
            counts: vec![(counts::FILES_READ, files.len() as u64)],
            ..self.empty_scan(request)?
        })
    }

    /// Gives each group of files a task of its own.
    fn scan_groups(&self, request: &ScanRequest, groups: &[Vec<ScannedFile>]) -> Result<TableScan> {
        let mut scan = self.empty_scan(request)?;
        for group in groups {
            let range = |PartitionFile { file, details }| FileRange { range: whole(file), details };
            scan.splits.push(split_of(self.described(group)?.into_iter().map(range).collect())?);
        }
        Ok(scan)
    }

    pub(crate) fn statistics(&self, request: &ScanRequest, files: &[File]) -> Result<Statistics> {
        let pruner = self.pruner(request);
        let wanted: Vec<File> =
            pruner.select_partitions(files)?.into_iter().map(|at| files[at].clone()).collect();
        let bytes: f64 = wanted.iter().map(|file| file.bytes() as f64).sum();
        let (fields, _) = self.stored_columns(request);
        let find = |file: &File| self.input_file(file).ok()?.found().ok();
        let sample = FileSample::new(&*self.file_reader.get()?, &wanted, find, &fields, bytes);
        let rows = sample.rows(self.columns.len());

        let mut stored_positions = 0..;
        let mut columns = Vec::new();
        for column in &request.columns {
            columns.push(match self.sources[column.position] {
                Source::Stored | Source::ConstantOrStored(_) => {
                    sample.column(stored_positions.next().unwrap_or(0))
                }
                _ if self.columns[column.position].role == ColumnRole::Partition => {
                    let values =
                        partition_values(&self.definition, column.position, &wanted, &self.env)?;
                    partition_statistics(&values, &Vec::from_iter(0..wanted.len()), rows)
                }
                _ => ColumnStatistics::default(),
            });
        }
        Ok(Statistics {
            rows: Some(rows.max(1.0)),
            bytes: Some(bytes),
            columns,
            applied_filters: pruner.partition_filters,
        })
    }

    fn empty_scan(&self, request: &ScanRequest) -> Result<TableScan> {
        let (fields, attrs) = self.stored_columns(request);
        let sources = request.columns.iter().map(|column| self.sources[column.position]).collect();
        let reader = DeltaReader { file_reader: self.file_reader.clone(), sources, fields, attrs };
        Ok(TableScan {
            splits: Vec::new(),
            reader: Portable::<dyn SplitReader>::new(reader, |reader| Arc::new(reader))?,
            residual_filters: request.filters.clone(),
            counts: Vec::new(),
        })
    }

    /// The requested columns that are in the files, as the files and as the filters call them.
    fn stored_columns(&self, request: &ScanRequest) -> (Vec<Field>, Vec<Attribute>) {
        let stored =
            request.columns.iter().filter_map(|column| match self.sources[column.position] {
                Source::Stored => {
                    let field = &self.definition.fields[column.position];
                    let field = physical_field(field, &column.attr.ty, self.definition.mapping());
                    let attr = Attribute { ty: field.ty.clone(), ..column.attr.clone() };
                    Some((field, attr))
                }
                // Under another id no filter is applied to it, which a file that lacks it would fail.
                Source::ConstantOrStored(_) => {
                    Some((self.columns[column.position].field.clone(), column.attr.twin()))
                }
                _ => None,
            });
        stored.unzip()
    }

    fn input_file(&self, file: &File) -> Result<InputFile> {
        self.log
            .storage()
            .named_file(self.log.path_of(&file.path)?, file.bytes())
            .map_err(file_error)
    }

    fn described(&self, files: &[ScannedFile]) -> Result<Vec<PartitionFile<Arc<FileDetails>>>> {
        let actions: Vec<File> = files.iter().map(|scanned| scanned.file.clone()).collect();
        let values_of =
            |position: &usize| partition_values(&self.definition, *position, &actions, &self.env);
        let partition_columns: Vec<_> =
            self.definition.partition_by.iter().map(values_of).collect::<Result<_>>()?;
        let needs_vector = |scanned: &&ScannedFile| {
            scanned.rows.is_none() && scanned.file.deletion_vector.is_some()
        };
        let with_vectors: Vec<&ScannedFile> = files.iter().filter(needs_vector).collect();
        let log = &self.log;
        let mut vectors =
            map_in_parallel(&with_vectors, PARALLEL_REQUESTS, |it| log.deleted_rows(&it.file))?
                .into_iter();

        let mut described = Vec::with_capacity(files.len());
        for (row, scanned) in files.iter().enumerate() {
            let rows = match needs_vector(&scanned) {
                true => vectors.next().map(RowChoice::AllBut),
                false => scanned.rows.clone(),
            };
            let mut constants: Vec<Value> =
                partition_columns.iter().map(|column| value_at(column, row)).collect();
            constants.extend(scanned.attached.iter().cloned());
            let details = Arc::new(FileDetails { constants, rows: rows.unwrap_or_default() });
            described.push(PartitionFile { file: self.input_file(&scanned.file)?, details });
        }
        Ok(described)
    }
}

/// Some rows of some files, which have been chosen once and for all.
pub(crate) struct ChosenFiles {
    scanner: Scanner,
    choice: Choice,
}

pub(crate) enum Choice {
    /// These, less any that the filters rule out.
    Listed(Vec<ScannedFile>),
    /// All of these, with a task for each group.
    Grouped(Vec<Vec<ScannedFile>>),
    /// Those of a version, numbered in order. A commit from it depends on those that are read.
    Numbered(Arc<Basis>),
}

impl ChosenFiles {
    pub(crate) fn table(scanner: Scanner, choice: Choice) -> Arc<dyn Table> {
        Arc::new(Self { scanner, choice })
    }

    fn files(&self) -> Result<Arc<[File]>> {
        Ok(match &self.choice {
            Choice::Listed(files) => files.iter().map(|it| it.file.clone()).collect(),
            Choice::Grouped(groups) => groups.iter().flatten().map(|it| it.file.clone()).collect(),
            Choice::Numbered(basis) => basis.files(&self.scanner.log)?,
        })
    }
}

impl Table for ChosenFiles {
    fn name(&self) -> String {
        self.scanner.name()
    }

    fn columns(&self) -> &[TableColumn] {
        &self.scanner.columns
    }

    fn scan(&self, context: &dyn TableContext, request: &ScanRequest) -> Result<TableScan> {
        let files = self.files()?;
        let scanned: Vec<ScannedFile> = match &self.choice {
            Choice::Grouped(groups) => return self.scanner.scan_groups(request, groups),
            Choice::Listed(listed) => self
                .scanner
                .select(request, &files, None)?
                .into_iter()
                .map(|at| listed[at].clone())
                .collect(),
            Choice::Numbered(basis) => {
                let numbered = |at: usize| ScannedFile {
                    attached: vec![Value::Int(at as i64)],
                    ..ScannedFile::live_rows(&files[at])
                };
                self.scanner
                    .select(request, &files, Some(basis))?
                    .into_iter()
                    .map(numbered)
                    .collect()
            }
        };
        self.scanner.scan(context, request, &scanned)
    }

    fn statistics(&self, request: &ScanRequest) -> Statistics {
        self.files().and_then(|files| self.scanner.statistics(request, &files)).unwrap_or_default()
    }

    fn is_columnar(&self) -> bool {
        true
    }
}
