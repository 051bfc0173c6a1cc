//! Infers the schema of CSV, JSON and XML records, and says what looked wrong on the way.
//!
//! Each task folds its records into [`Findings`], and the driver merges those.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::AsArray;
use firesteel_files::{InputFile, Split};
use firesteel_functions::formats::csv::{Cell, Cells, Csv};
use firesteel_functions::formats::{Chosen, settled};
use firesteel_functions::random::XorShift;
use firesteel_functions::{Attribute, nulls};
use firesteel_parser::ast::Options;
use firesteel_plan::{Operator, Plan, Scan};
use firesteel_tables::{Note, NotesId, ScanColumn};
use firesteel_types::{Field, OrFail, Result, Type, Value, analysis, unsupported};

use super::findings::{Fault, Findings, Inference};
use super::sources::{self, Record};
use super::{Parser, advice};
use crate::files::{Reading, Source};
use crate::resolve::Column;
use crate::{Relation, Request};
use firesteel_tables::batches::{Batches, listed, new_batch};

/// Enough to see past a title to the header.
const HEAD_RECORDS: usize = 10;
/// Spark reads every record if the option `samplingRatio` is above this.
const LARGEST_SAMPLE: f64 = 0.99;
const SAMPLING_SEED: i64 = 1;
const COLUMNS_IN_A_MESSAGE: usize = 3;

/// The first records of a CSV input.
#[derive(Default)]
struct Head {
    place: String,
    first_line: String,
    records: Vec<Vec<Cell<'static>>>,
    /// Advice on the first fault in their quoting.
    quoting: Option<String>,
}

impl Head {
    fn add(&mut self, csv: &Csv, reading: &Reading, mut record: Record<'_>) -> Result<()> {
        if self.records.len() == HEAD_RECORDS {
            return Ok(());
        }
        // For names, Spark takes even a line of tabs, which it skips when it reads the rows.
        let is_first = self.records.is_empty();
        if is_first
            && record.cells.is_none()
            && record.text.contains(|it| it != ' ')
            && !csv.is_comment(record.text)
        {
            record.cells = Some(csv.split(record.text)?);
        }
        let Some(Cells { cells, flaw, .. }) = record.take_cells(csv)? else { return Ok(()) };
        if is_first {
            self.first_line = record.text.to_owned();
        }
        let doubt = flaw.and_then(|it| advice::quoting(csv, reading, it, record.text));
        self.quoting = self.quoting.take().or(doubt);
        let owned = |cell: Cell<'_>| cell.map(|it| it.into_owned().into());
        self.records.push(cells.into_iter().map(owned).collect());
        Ok(())
    }
}

impl Reading {
    /// None if every record is to be read.
    fn sampling_ratio(&self) -> Result<Option<f64>> {
        match Chosen(&self.options).parsed::<f64>("samplingRatio", "a number")? {
            Some(ratio) if ratio > LARGEST_SAMPLE => Ok(None),
            Some(ratio) if ratio > 0.0 && self.is_by_lines()? => Ok(Some(ratio)),
            Some(ratio) if ratio > 0.0 => {
                Err(unsupported!("the option samplingRatio={ratio} with multiLine"))
            }
            Some(ratio) => Err(analysis!(
                "INVALID_OPTIONS",
                "The option samplingRatio must be above 0, not {ratio}."
            )),
            None => Ok(None),
        }
    }

    /// Says of each line in turn whether it is in the sample. Without `place`, these are the draws
    /// that Spark makes for its first partition.
    fn sampler(&self, place: Option<(PathBuf, u64)>) -> Result<impl FnMut() -> bool + use<>> {
        let ratio = self.sampling_ratio()?;
        let offset = place.map_or(0, |place| {
            let mut hasher = DefaultHasher::new();
            place.hash(&mut hasher);
            hasher.finish() as i64
        });
        let mut random = XorShift::new(SAMPLING_SEED.wrapping_add(offset));
        Ok(move || ratio.is_none_or(|ratio| random.double() < ratio))
    }

    /// A task's part in inference, for a split of a file. It gives one row, after empty batches that
    /// let the task be cancelled.
    pub(in crate::files) fn read_records(&self, split: &Split, notes: NotesId) -> Result<Batches> {
        let mut inference = Inference::new(self, split.file.path.display().to_string())?;
        let is_first = self.provenance.has_one_file && split.start == 0;
        let place = (!is_first).then(|| (split.file.path.clone(), split.start));
        let mut is_sampled = self.sampler(place)?;
        let has_header = matches!(&inference.parser, Parser::Csv(csv) if csv.has_header);
        let mut is_header = has_header && !self.is_by_lines()?;
        let file = split.file.clone();
        let mut records = match sources::open(self, &inference.parser, split) {
            Ok(records) => Some(records),
            Err(error) => self.skip_or_fail(&file, Some(notes), error).map(|()| None)?,
        };
        Ok(Box::new(iter::from_fn(move || {
            let outcome = records.as_mut()?.read(&mut |record| {
                let counts = is_sampled() && !std::mem::take(&mut is_header);
                if counts { inference.add(record) } else { Ok(()) }
            });
            if matches!(outcome, Ok(true)) {
                return Some(Ok(new_batch(vec![nulls(&Type::Binary, 0)], 0)));
            }
            records = None;
            let skip = |error| inference.reading.skip_or_fail(&file, Some(notes), error);
            Some(outcome.map(drop).or_else(skip).and_then(|()| inference.findings.to_batch()))
        })))
    }

    /// The same, for a column of text.
    pub(super) fn infer_column(&self, input: Batches, column: usize) -> Result<Batches> {
        let mut inference = Inference::new(self, "the input".into())?;
        let mut is_sampled = self.sampler(None)?;
        for batch in input {
            for text in batch?.column(column).as_string::<i32>().iter().flatten() {
                if is_sampled() {
                    inference.add(Record::of(text, true))?;
                }
            }
        }
        Ok(listed(vec![inference.findings.to_batch()?]))
    }

    /// This reading, with the schema of `files`, which are those of `source`.
    pub(in crate::files) fn infer_from_files(
        &self,
        run: &Request<'_>,
        source: &Source,
        files: &[InputFile],
    ) -> Result<Self> {
        let mut reading = self.clone();
        reading.provenance.has_one_file = files.len() == 1;
        let head = self.head_of_files(files)?;
        let mut inferred = reading.infer_with(run, head, |reading, findings| {
            let mut source = source.clone();
            source.reading = Arc::new(reading);
            let columns = vec![ScanColumn { attr: findings, position: 0 }];
            Ok(Plan::leaf(Operator::Scan(Scan {
                table: source.into_findings_table(),
                columns,
                filters: Vec::new(),
                limit: None,
            })))
        })?;
        // In files, only the first line is a header when the rows are read.
        inferred.header = None;
        Ok(inferred)
    }

    /// Spark takes the columns' names from the largest file, unless records span lines.
    fn head_of_files(&self, files: &[InputFile]) -> Result<Head> {
        let parser = Parser::new(self)?;
        let Parser::Csv(csv) = &parser else {
            let place = files.first().map(|it| it.path.display().to_string());
            return Ok(Head { place: place.unwrap_or_default(), ..Head::default() });
        };
        let mut files = Vec::from_iter(files.iter().filter(|it| it.len > 0));
        if self.is_by_lines()? {
            files.sort_by_key(|it| std::cmp::Reverse(it.len));
        }
        for file in files {
            let mut head = Head { place: file.path.display().to_string(), ..Head::default() };
            let split = firesteel_files::whole(file.clone());
            let outcome = sources::open(self, &parser, &split).and_then(|mut records| {
                while head.records.len() < HEAD_RECORDS
                    && records.read(&mut |it| head.add(csv, self, it))?
                {}
                Ok(())
            });
            // A fault after the first record is left for a query to meet.
            if !head.records.is_empty() {
                return Ok(head);
            }
            if let Err(error) = outcome {
                self.skip_or_fail(file, None, error)?;
            }
        }
        Ok(Head::default())
    }

    /// This reading, with the schema of records that are the one column of `input`.
    pub(in crate::files) fn infer_from_text(
        &self,
        run: &Request<'_>,
        input: &Relation,
        given: Option<&Type>,
    ) -> Result<Self> {
        let mut head = Head { place: "the input".into(), ..Head::default() };
        let mut has_header = false;
        if let Parser::Csv(csv) = Parser::new(self)? {
            has_header = csv.has_header;
            for row in
                run.rows(input.clone().then(Operator::Limit { skip: 0, count: Some(1000) }))?
            {
                row[0]
                    .text()
                    .map_or(Ok(()), |line| head.add(&csv, self, Record::of(line, true)))?;
            }
        }
        if let Some(schema) = given {
            let header = has_header.then_some(head.first_line);
            return Self { header, ..self.clone() }.with_schema(schema.relaxed());
        }
        self.clone().infer_with(run, head, |reading, findings| {
            let text = input.attrs().remove(0);
            Ok(input.plan.clone().then(reading.parse_operator(text, vec![findings], true)?))
        })
    }

    /// `plan` makes the query whose tasks give their findings in a column.
    fn infer_with(
        mut self,
        run: &Request<'_>,
        head: Head,
        plan: impl FnOnce(Self, Attribute) -> Result<Plan>,
    ) -> Result<Self> {
        let parser = Parser::new(&self)?;
        let mut reads_all = true;
        if let Parser::Csv(csv) = &parser {
            reads_all =
                !head.records.is_empty() && Chosen(&self.options).flag("inferSchema", false)?;
            self.header = (csv.has_header && self.is_by_lines()?).then(|| head.first_line.clone());
        }
        let mut findings = Findings::default();
        if reads_all {
            let column = Column::of(&Field::new("findings", Type::Binary, true));
            let plan = plan(self.clone(), column.attr.clone())?;
            for row in run.rows(Relation::new(plan, vec![column]))? {
                if let Value::Bytes(encoded) = &row[0] {
                    findings.merge(&parser, firesteel_codec::decode(encoded).or_fail()?);
                }
            }
        }
        self.schema = schema_of(&parser, &head, &findings);
        self.provenance.is_inferred = true;

        let fault = findings.fault.as_ref().map(|Fault { what, count, example }| {
            Note { remark: what.clone(), count: *count, first_example: example.clone() }.to_string()
        });
        let layout = match &parser {
            Parser::Csv(csv) => advice::layout(csv, &head.records, head.quoting.is_some()),
            _ => None,
        };
        let layout = layout.map(|it| format!("{} {it}", head.place));
        let quoting = head.quoting.as_ref().map(|it| format!("In {}, a record {it}.", head.place));
        let cause = layout.or(fault).or(quoting);
        self.provenance.is_explained = cause.is_some();
        if let Some(message) = cause
            .or_else(|| column_doubts(&parser, &self.schema, &findings, &head.place, &self.options))
        {
            run.warn(&message);
        }
        Ok(self)
    }
}

fn schema_of(parser: &Parser, head: &Head, findings: &Findings) -> Type {
    let Parser::Csv(csv) = parser else {
        let drops_nulls = matches!(parser, Parser::Json(json) if json.drops_null_columns);
        let found = findings.schema.as_ref().and_then(|it| settled(it, drops_nulls));
        return found.unwrap_or(Type::record([]));
    };
    let names = head.records.first().map(|first| csv.names(first)).unwrap_or_default();
    let field = |(at, name): (usize, String)| {
        let found = findings.columns.get(at).and_then(|(ty, _)| settled(ty, false));
        Field::new(name, found.unwrap_or(Type::String), true)
    };
    Type::record(names.into_iter().enumerate().map(field))
}

/// One message for the columns whose types are probably not what the user meant.
fn column_doubts(
    parser: &Parser,
    schema: &Type,
    findings: &Findings,
    place: &str,
    options: &Options,
) -> Option<String> {
    let doubt = |(at, field): (usize, &Field)| match parser {
        Parser::Csv(csv) => {
            findings.columns.get(at)?.1.doubt(&field.name, &field.ty, csv.has_header)
        }
        _ if Chosen(options).flag("primitivesAsString", false).unwrap_or(false) => None,
        _ => {
            let example = findings.fields.get(&field.name)?.string_among_others()?;
            Some(format!(
                "`{}` became text because it has the string '{example}' among other values; to \
                 get null for strings, give a schema, or set mode=DROPMALFORMED with one.",
                field.name
            ))
        }
    };
    let doubts = Vec::from_iter(schema.fields().iter().enumerate().filter_map(doubt));
    let (shown, others) = doubts.split_at(doubts.len().min(COLUMNS_IN_A_MESSAGE));
    let rest = match others.len() {
        0 => String::new(),
        count => format!(" Other columns are doubtful too: {count}."),
    };
    (!shown.is_empty()).then(|| format!("In {place}, {}{rest}", shown.join(" ")))
}
