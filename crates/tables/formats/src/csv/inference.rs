//! Infers the schema of CSV: names from the first record, and on request types from all of them.

use std::cmp::Reverse;

use firesteel_files::InputFile;
use firesteel_functions::formats::csv::{Cell, CellBuffer, Csv};
use firesteel_functions::formats::settled;
use firesteel_tables::{FileSchema, FoundFiles};
use firesteel_types::{Field, Result, Type};
use serde::{Deserialize, Serialize};

use super::{CsvSyntax, advice};
use crate::table::BadFilePolicy;
use crate::text::evidence::Evidence;
use crate::text::inference::{FirstFault, Header, Inferable, Sample, SampleInput};
use crate::text::records::{self, Record};

/// Enough to see past a title to the header.
const HEAD_RECORDS: usize = 10;

pub(super) fn infer(syntax: &CsvSyntax, sample: &Sample<'_>) -> Result<FileSchema> {
    let csv = &syntax.csv;
    let head = Head::of(syntax, sample)?;
    let mut findings = CsvFindings::default();
    if !head.records.is_empty() && sample.options.chosen().flag("inferSchema", false)? {
        let header = match (csv.has_header, syntax.is_multiline) {
            (false, _) => Header::None,
            (true, false) => Header::Line(head.first_line.clone()),
            (true, true) => Header::FirstRecord,
        };
        findings = sample.findings(syntax, header)?;
    }

    let names = head.records.first().map(|first| csv.names(first)).unwrap_or_default();
    let mut fields = Vec::new();
    let mut doubts = Vec::new();
    for (position, name) in names.into_iter().enumerate() {
        let column = findings.columns.get(position);
        let ty = column.and_then(|column| settled(&column.ty, false)).unwrap_or(Type::String);
        doubts.extend(column.and_then(|column| column.evidence.doubt(&name, &ty, csv.has_header)));
        fields.push(Field::new(name, ty, true));
    }

    let place = &head.place;
    let fault = advice::layout(csv, &head.records, head.quoting_remark.is_some())
        .map(|remark| format!("{place} {remark}"))
        .or_else(|| findings.fault.message())
        .or_else(|| Some(format!("In {place}, a record {}.", head.quoting_remark.as_ref()?)));
    Ok(sample.conclude(fields, place, fault, &doubts))
}

/// The first few records, which the driver reads itself.
#[derive(Default)]
pub(super) struct Head {
    /// What messages call their file.
    place: String,
    pub(super) first_line: String,
    records: Vec<Vec<Cell<'static>>>,
    /// Advice on the first fault in their quoting.
    quoting_remark: Option<String>,
}

impl Head {
    pub(super) fn of(syntax: &CsvSyntax, sample: &Sample<'_>) -> Result<Self> {
        let place = sample.place::<CsvSyntax>()?;
        match &sample.input {
            SampleInput::Files(files) => Self::of_files(syntax, sample, files),
            SampleInput::Column(column) => {
                let mut head = Self { place, ..Self::default() };
                for line in column.first_records()? {
                    head.add(syntax, Record::new(line, true))?;
                }
                Ok(head)
            }
        }
    }

    /// Spark takes the columns' names from the largest file, unless records span lines.
    fn of_files(syntax: &CsvSyntax, sample: &Sample<'_>, files: &FoundFiles) -> Result<Self> {
        let mut files: Vec<&InputFile> = files.all().filter(|file| file.len > 0).collect();
        if !syntax.is_multiline {
            files.sort_by_key(|file| Reverse(file.len));
        }
        let bad_files = BadFilePolicy::new(sample.context.settings(), sample.options)?;
        for file in files {
            let mut head = Self { place: file.path.display().to_string(), ..Self::default() };
            let outcome = head.read(syntax, file);
            // A fault after the first record is left for a query to meet.
            if !head.records.is_empty() {
                return Ok(head);
            }
            if let Err(error) = outcome {
                bad_files.skip_or_fail(file, None, error)?;
            }
        }
        Ok(Self::default())
    }

    fn read(&mut self, syntax: &CsvSyntax, file: &InputFile) -> Result<()> {
        let mut records =
            records::open(syntax, &syntax.options, &firesteel_files::whole(file.clone()), &[])?;
        let mut has_more = true;
        while has_more && self.records.len() < HEAD_RECORDS {
            has_more = records.read(&mut |record| self.add(syntax, record))?;
        }
        Ok(())
    }

    fn add(&mut self, syntax: &CsvSyntax, record: Record<'_>) -> Result<()> {
        if self.records.len() == HEAD_RECORDS {
            return Ok(());
        }
        let is_first = self.records.is_empty();
        let mut buffer = CellBuffer::default();
        // For names, Spark takes even a line of tabs, which it skips when it reads the rows.
        let has_names = is_first
            && record.cells.is_none()
            && record.text.contains(|character| character != ' ')
            && !syntax.csv.is_comment(record.text);
        let cells = match has_names {
            true => Some(syntax.csv.split(record.text, &mut buffer)?),
            false => syntax.cells(&record, &mut buffer)?,
        };
        let Some(cells) = cells else { return Ok(()) };
        if is_first {
            self.first_line = record.text.to_owned();
        }
        if self.quoting_remark.is_none() {
            self.quoting_remark =
                cells.flaw.and_then(|flaw| advice::quoting(syntax, flaw, record.text));
        }
        self.records
            .push(cells.iter().map(|cell| cell.map(|text| text.to_owned().into())).collect());
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CsvFindings {
    columns: Vec<ColumnFindings>,
    fault: FirstFault,
}

#[derive(Serialize, Deserialize)]
struct ColumnFindings {
    /// The narrowest type that holds its values so far.
    ty: Type,
    evidence: Evidence,
}

impl CsvFindings {
    fn widen_to(&mut self, width: usize) {
        while self.columns.len() < width {
            self.columns.push(ColumnFindings { ty: Type::Null, evidence: Evidence::default() });
        }
    }
}

impl ColumnFindings {
    #[inline]
    fn add(&mut self, csv: &Csv, cell: Option<&str>) {
        let Some(text) = csv.present(cell).filter(|text| !text.is_empty()) else { return };
        if !csv.surely_holds(&self.ty, text) {
            self.ty = csv.widen(&self.ty, cell);
        }
        if !matches!(self.ty, Type::String) {
            self.evidence.add_typed(text);
        } else if !self.evidence.has_stopped() && !self.evidence.add_if_repeated(text) {
            match csv.widen(&Type::Null, cell) {
                Type::String => self.evidence.add_string(text),
                _ => self.evidence.add_typed(text),
            }
        }
    }
}

impl Inferable for CsvSyntax {
    type Findings = CsvFindings;
    type Progress = (CsvFindings, CellBuffer);

    #[inline]
    fn examine(
        &self,
        progress: &mut Self::Progress,
        record: Record<'_>,
        place: &str,
    ) -> Result<()> {
        let (findings, buffer) = progress;
        let Some(cells) = self.cells(&record, buffer)? else { return Ok(()) };
        if let Some(remark) = cells.flaw.and_then(|flaw| advice::quoting(self, flaw, record.text)) {
            findings.fault.add(remark, place, record.text);
        }
        findings.widen_to(cells.width());
        for (column, cell) in findings.columns.iter_mut().zip(cells.iter()) {
            column.add(&self.csv, cell);
        }
        Ok(())
    }

    fn findings(&self, (findings, _): Self::Progress) -> Result<CsvFindings> {
        Ok(findings)
    }

    fn merge(&self, findings: &mut CsvFindings, later: CsvFindings) {
        findings.widen_to(later.columns.len());
        for (column, later) in findings.columns.iter_mut().zip(later.columns) {
            column.ty = self.csv.merge(&column.ty, &later.ty);
            column.evidence.merge(later.evidence);
        }
        findings.fault.merge(later.fault);
    }
}
