//! Runs the job that infers a schema. Each task folds its records into findings, and the driver
//! merges those in order.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use bytes::Bytes;
use firesteel_files::{InputFile, Split};
use firesteel_functions::random::XorShift;
use firesteel_functions::{build, nulls};
use firesteel_tables::batches::{Batches, flattened, listed, new_batch};
use firesteel_tables::{
    FileSchema, FormatOptions, FoundFiles, Note, NotesId, Portable, ReadContext, RecordParser,
    ScanRequest, SchemaOrigin, SplitReader, Table, TableColumn, TableContext, TableScan, TextInput,
    counts,
};
use firesteel_types::{Field, OrFail, Result, Type, Value, analysis, unsupported};
use serde::{Deserialize, Serialize};

use super::Syntax;
use super::reader::TextReader;
use super::records::{self, Record};
use crate::table::{BadFilePolicy, FileRange, PartitionFile, plan_splits};

/// Spark reads every record if the option `samplingRatio` is above this.
const LARGEST_SAMPLE: f64 = 0.99;
const SAMPLING_SEED: i64 = 1;
const COLUMNS_IN_A_MESSAGE: usize = 3;
/// How many of a column's values are searched for its first records.
const FIRST_VALUES: usize = 1000;
/// What messages call a column of records.
const COLUMN_PLACE: &str = "the input";

/// A syntax whose schema is found by reading its records.
pub(crate) trait Inferable: Syntax {
    /// What some records have shown.
    type Findings: firesteel_codec::Value + Default;

    /// What a task keeps while it goes through its records.
    type Progress: Default;

    /// Looks at one record. `place` names where it is, for messages.
    fn examine(&self, progress: &mut Self::Progress, record: Record<'_>, place: &str)
    -> Result<()>;

    /// What a task has found, once it has no more records.
    fn findings(&self, progress: Self::Progress) -> Result<Self::Findings>;

    /// Adds the findings of the records that follow.
    fn merge(&self, findings: &mut Self::Findings, later: Self::Findings);
}

/// The first kind of record that was not as the options say, and how many were like it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FirstFault(Option<Note>);

impl FirstFault {
    pub(crate) fn add(&mut self, remark: String, place: &str, record: &str) {
        match &mut self.0 {
            Some(first) => first.count += u64::from(first.remark == remark),
            None => {
                let first_example = format!("{place}: {record:.200}");
                self.0 = Some(Note { remark, count: 1, first_example });
            }
        }
    }

    pub(crate) fn merge(&mut self, later: Self) {
        match (&mut self.0, later.0) {
            (Some(first), Some(later)) if first.remark == later.remark => {
                first.count += later.count
            }
            (Some(_), _) => {}
            (None, later) => self.0 = later,
        }
    }

    pub(crate) fn message(&self) -> Option<String> {
        self.0.as_ref().map(Note::to_string)
    }
}

/// Which records are names rather than data.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Header {
    None,
    /// Any record with this text.
    Line(String),
    /// The first record of each file.
    FirstRecord,
}

/// The records that a schema is inferred from, as the driver sees them.
pub(crate) struct Sample<'a> {
    pub(crate) context: &'a dyn TableContext,
    pub(crate) options: &'a FormatOptions,
    pub(crate) input: SampleInput<'a>,
}

pub(crate) enum SampleInput<'a> {
    Files(&'a FoundFiles),
    Column(TextColumn<'a>),
}

/// A column of records.
pub(crate) struct TextColumn<'a> {
    input: &'a dyn TextInput,
    first_records: OnceCell<Result<Vec<String>>>,
}

impl TextColumn<'_> {
    /// It runs a job the first time.
    pub(crate) fn first_records(&self) -> Result<&[String]> {
        let records = self.first_records.get_or_init(|| self.input.first_records(FIRST_VALUES));
        records.as_deref().map_err(Clone::clone)
    }
}

impl<'a> Sample<'a> {
    pub(super) fn of_files(
        context: &'a dyn TableContext,
        options: &'a FormatOptions,
        files: &'a FoundFiles,
    ) -> Self {
        Self { context, options, input: SampleInput::Files(files) }
    }

    pub(super) fn of_column(
        context: &'a dyn TableContext,
        options: &'a FormatOptions,
        input: &'a dyn TextInput,
    ) -> Self {
        let column = TextColumn { input, first_records: OnceCell::new() };
        Self { context, options, input: SampleInput::Column(column) }
    }

    /// What messages call the records. It fails if there is no file.
    pub(crate) fn place<S: Syntax>(&self) -> Result<String> {
        match &self.input {
            SampleInput::Column(_) => Ok(COLUMN_PLACE.to_owned()),
            SampleInput::Files(files) => match files.all().next() {
                Some(first) => Ok(first.path.display().to_string()),
                None => Err(FoundFiles::none_to_infer_from(S::NAME)),
            },
        }
    }

    /// Examines all the records, in the executors.
    pub(crate) fn findings<S: Inferable>(&self, syntax: &S, header: Header) -> Result<S::Findings> {
        let mut task = InferenceTask::<S> {
            options: self.options.clone(),
            header,
            sampling_ratio: self.sampling_ratio(syntax)?,
            bad_files: BadFilePolicy::new(self.context.settings(), self.options)?,
            has_one_file: false,
            syntax: PhantomData,
        };
        let field = Field::new("findings", Type::Binary, true);
        let rows = match &self.input {
            SampleInput::Column(column) => {
                let parser = Portable::<dyn RecordParser>::new(task, |task| Arc::new(task))?;
                column.input.collect(parser, &[field])?
            }
            SampleInput::Files(found) => {
                task.has_one_file = found.all().count() == 1;
                // With a `basePath`, Spark leaves out the files beside the partitions.
                let files = match self.options.chosen().text("basePath") {
                    Some(_) => found.data.clone(),
                    None => found.all().cloned().collect(),
                };
                let columns = [TableColumn::data(field)];
                self.context.collect(Arc::new(FindingsTable { task, files, columns }))?
            }
        };
        let mut findings = S::Findings::default();
        for row in rows {
            if let Value::Bytes(encoded) = &row[0] {
                syntax.merge(&mut findings, firesteel_codec::decode(encoded).or_fail()?);
            }
        }
        Ok(findings)
    }

    /// Ends inference with at most one warning: the `fault` that has spoilt the records, or else
    /// the `doubts` about single columns.
    pub(crate) fn conclude(
        &self,
        fields: Vec<Field>,
        place: &str,
        fault: Option<String>,
        doubts: &[String],
    ) -> FileSchema {
        if let Some(fault) = fault {
            self.context.warn(&fault);
            return FileSchema { fields, origin: SchemaOrigin::InferredWithWarning };
        }
        if !doubts.is_empty() {
            let (shown, others) = doubts.split_at(doubts.len().min(COLUMNS_IN_A_MESSAGE));
            let mut message = format!("In {place}, {}", shown.join(" "));
            if !others.is_empty() {
                message += &format!(" Other columns are doubtful too: {}.", others.len());
            }
            self.context.warn(&message);
        }
        FileSchema { fields, origin: SchemaOrigin::Inferred }
    }

    /// `None` if every record is to be read.
    fn sampling_ratio(&self, syntax: &impl Syntax) -> Result<Option<f64>> {
        match self.options.chosen().parsed::<f64>("samplingRatio", "a number")? {
            None => Ok(None),
            Some(ratio) if ratio > LARGEST_SAMPLE => Ok(None),
            Some(ratio) if ratio > 0.0 && syntax.is_by_lines() => Ok(Some(ratio)),
            Some(ratio) if ratio > 0.0 => {
                Err(unsupported!("the option samplingRatio={ratio} with multiLine"))
            }
            Some(ratio) => Err(analysis!(
                "INVALID_OPTIONS",
                "The option samplingRatio must be above 0, not {ratio}."
            )),
        }
    }
}

/// A table with one row for each range of some files, which holds that range's findings.
struct FindingsTable<S> {
    task: InferenceTask<S>,
    files: Vec<InputFile>,
    columns: [TableColumn; 1],
}

impl<S: Inferable> Table for FindingsTable<S> {
    fn name(&self) -> String {
        format!("{} files, to infer their schema", S::NAME)
    }

    fn columns(&self) -> &[TableColumn] {
        &self.columns
    }

    fn scan(&self, context: &dyn TableContext, request: &ScanRequest) -> Result<TableScan> {
        let options = &self.task.options;
        let splitter =
            TextReader::new(&S::new(options)?, options.clone(), FileSchema::given(Vec::new()));
        let files: Vec<PartitionFile> = self
            .files
            .iter()
            .filter(|file| file.len > 0)
            .map(|file| PartitionFile { file: file.clone(), details: Arc::default() })
            .collect();
        Ok(TableScan {
            counts: vec![(counts::FILES_READ, files.len() as u64)],
            splits: plan_splits(context, files, &splitter)?,
            reader: Portable::<dyn SplitReader>::new(self.task.clone(), |task| Arc::new(task))?,
            residual_filters: request.filters.clone(),
        })
    }
}

/// What each task of the job does.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct InferenceTask<S> {
    options: FormatOptions,
    header: Header,
    sampling_ratio: Option<f64>,
    bad_files: BadFilePolicy,
    has_one_file: bool,
    #[serde(skip)]
    syntax: PhantomData<fn() -> S>,
}

impl<S> Clone for InferenceTask<S> {
    fn clone(&self) -> Self {
        Self { options: self.options.clone(), header: self.header.clone(), ..*self }
    }
}

/// Folds the records of one range, or of one partition of a column.
struct Examiner<S: Inferable> {
    syntax: S,
    progress: S::Progress,
    place: String,
    header: Header,
    sampling_ratio: Option<f64>,
    random: XorShift,
}

impl<S: Inferable> Examiner<S> {
    fn add(&mut self, record: Record<'_>) -> Result<()> {
        if self.sampling_ratio.is_some_and(|ratio| self.random.double() >= ratio) {
            return Ok(());
        }
        match &self.header {
            Header::Line(line) if line == record.text => Ok(()),
            Header::FirstRecord => {
                self.header = Header::None;
                Ok(())
            }
            _ => self.syntax.examine(&mut self.progress, record, &self.place),
        }
    }

    /// One row with one binary column.
    fn finish(&mut self) -> Result<RecordBatch> {
        let findings = self.syntax.findings(std::mem::take(&mut self.progress))?;
        let encoded = firesteel_codec::encode(&findings).or_fail()?;
        Ok(new_batch(vec![build(&Type::Binary, vec![encoded.into()])?], 1))
    }
}

impl<S: Inferable> InferenceTask<S> {
    /// With a `seed_offset` of 0, it draws the sample that Spark does for its first partition.
    fn examiner(&self, place: String, seed_offset: i64) -> Result<Examiner<S>> {
        Ok(Examiner {
            syntax: S::new(&self.options)?,
            progress: S::Progress::default(),
            place,
            header: self.header.clone(),
            sampling_ratio: self.sampling_ratio,
            random: XorShift::new(SAMPLING_SEED.wrapping_add(seed_offset)),
        })
    }

    /// Gives one row, after empty batches that let the task be cancelled.
    fn examine_range(&self, range: Split, notes: NotesId) -> Result<Batches> {
        let seed_offset = if self.has_one_file && range.start == 0 {
            0
        } else {
            let mut hasher = DefaultHasher::new();
            (&range.file.path, range.start).hash(&mut hasher);
            hasher.finish() as i64
        };
        let mut examiner = self.examiner(range.file.path.display().to_string(), seed_offset)?;
        let bad_files = self.bad_files;
        let mut unread = match records::open(&examiner.syntax, &self.options, &range, &[]) {
            Ok(records) => Some(records),
            Err(error) => {
                bad_files.skip_or_fail(&range.file, Some(notes), error)?;
                None
            }
        };
        Ok(Box::new(iter::from_fn(move || {
            let outcome = match unread.as_mut()?.read(&mut |record| examiner.add(record)) {
                Ok(true) => return Some(Ok(new_batch(vec![nulls(&Type::Binary, 0)], 0))),
                Ok(false) => Ok(()),
                Err(error) => bad_files.skip_or_fail(&range.file, Some(notes), error),
            };
            unread = None;
            Some(outcome.and_then(|()| examiner.finish()))
        })))
    }
}

impl<S: Inferable> SplitReader for InferenceTask<S> {
    fn read(
        self: Arc<Self>,
        split: Bytes,
        _: Arc<ScanRequest>,
        context: ReadContext,
    ) -> Result<Batches> {
        let ranges: Vec<FileRange> = firesteel_codec::decode(&split).or_fail()?;
        Ok(flattened(
            ranges.into_iter().map(move |file| self.examine_range(file.range, context.notes)),
        ))
    }
}

impl<S: Inferable> RecordParser for InferenceTask<S> {
    fn parse(&self, input: Batches, position: usize) -> Result<Batches> {
        let mut examiner = self.examiner(COLUMN_PLACE.to_owned(), 0)?;
        for batch in input {
            for text in batch?.column(position).as_string::<i32>().iter().flatten() {
                examiner.add(Record::new(text, true))?;
            }
        }
        Ok(listed(vec![examiner.finish()?]))
    }
}
