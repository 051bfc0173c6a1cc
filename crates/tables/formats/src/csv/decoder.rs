//! Turns CSV records into rows, checks the header, and notes what suggests a wrong option.

use firesteel_functions::formats::csv::{CellBuffer, Cells, Positions};
use firesteel_functions::formats::{ColumnBuilder, Fit, OnMalformed};
use firesteel_tables::SchemaOrigin;
use firesteel_types::{Result, Type, runtime};

use super::{CsvSyntax, advice};
use crate::text::records::Record;
use crate::text::rows::Reporter;
use crate::text::{DecodeRequest, RecordDecoder};

pub(crate) struct CsvDecoder {
    buffer: CellBuffer,
    reader: RecordReader,
}

/// All of a decoder but the cells, which it borrows while it works.
struct RecordReader {
    syntax: CsvSyntax,
    wanted: Type,
    positions: Positions,
    schema_origin: SchemaOrigin,
    /// The names that a header should have. It is set only until a file's first record is read.
    expected_header: Option<Vec<String>>,
    /// The first kind of fault in quoting that was noted.
    quoting_remark: Option<String>,
}

impl CsvDecoder {
    pub(super) fn new(syntax: CsvSyntax, request: &DecodeRequest<'_>) -> Self {
        let fields = &request.schema.fields;
        let is_at_start = request.range.is_some_and(|range| range.start == 0);
        let stored_names = fields
            .iter()
            .map(|field| field.name.clone())
            .filter(|name| *name != syntax.csv.conventions.corrupt_column);
        let reader = RecordReader {
            wanted: request.wanted.clone(),
            positions: syntax.csv.positions(fields, request.wanted.fields()),
            schema_origin: request.schema.origin,
            expected_header: is_at_start.then(|| stored_names.collect()),
            quoting_remark: None,
            syntax,
        };
        Self { buffer: CellBuffer::default(), reader }
    }
}

impl RecordReader {
    /// Looks at a file's first record for a fault of the whole file.
    fn check_first_record(
        &self,
        first: &Cells<'_>,
        text: &str,
        names: &[String],
        reporter: &mut Reporter,
    ) -> Result<()> {
        let csv = &self.syntax.csv;
        if csv.has_header && !self.syntax.options.chosen().flag("enforceSchema", true)? {
            self.check_header(first, text, names)?;
        }
        if reporter.is_explained {
            return Ok(());
        }
        let cells = &first.to_vec();
        let remark = if self.schema_origin == SchemaOrigin::Given {
            let header_flaw = first.flaw.filter(|_| csv.has_header);
            advice::first_line(csv, cells, names.len())
                .or_else(|| advice::quoting(&self.syntax, header_flaw?, text))
                .or_else(|| advice::other_header(csv, cells, names, self.schema_origin))
        } else {
            advice::other_header(csv, cells, names, self.schema_origin)
        };
        if let Some(remark) = remark {
            reporter.note(&remark, text);
            reporter.is_explained = true;
        }
        Ok(())
    }

    /// Only the names of the columns that are read are compared.
    fn check_header(&self, header: &Cells<'_>, text: &str, names: &[String]) -> Result<()> {
        let is_named = |position: usize| {
            let found = header.get(position).unwrap_or("");
            self.syntax.options.env.settings.same_name(found, &names[position])
        };
        let fits = if self.positions.checks_width {
            header.width() == names.len() && (0..names.len()).all(is_named)
        } else {
            self.positions.cells.iter().flatten().copied().all(is_named)
        };
        if fits {
            return Ok(());
        }
        Err(runtime!(
            "MALFORMED_CSV_RECORD",
            "The header '{text:.200}' does not match the schema's {}. Correct one, or set the \
             option enforceSchema=true.",
            names.join(&self.syntax.csv.dialect.separator)
        ))
    }

    #[inline]
    fn check_record(&mut self, record: &Cells<'_>, text: &str, fit: Fit, reporter: &mut Reporter) {
        if let Some(remark) = record.flaw.and_then(|flaw| advice::quoting(&self.syntax, flaw, text))
        {
            // The other half of a record that a line break has split has a flaw of its own.
            if !reporter.is_explained || self.quoting_remark.as_ref() == Some(&remark) {
                reporter.note(self.quoting_remark.get_or_insert(remark), text);
            }
            reporter.is_explained = true;
            return;
        }
        let csv = &self.syntax.csv;
        let loses_cells = record.width() != self.positions.width
            && csv.conventions.on_malformed == OnMalformed::Keep;
        if fit == Fit::Malformed || loses_cells {
            let cause =
                || advice::misfit(csv, &record.to_vec(), self.wanted.fields(), &self.positions);
            reporter.note_malformed(cause, text);
        } else if !reporter.is_explained && advice::is_empty_sheet_row(csv, record) {
            reporter.note(advice::EMPTY_SHEET_ROWS, text);
        }
    }
}

impl RecordDecoder for CsvDecoder {
    #[inline]
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        rows: &mut ColumnBuilder,
        reporter: &mut Reporter,
    ) -> Result<Fit> {
        let Self { buffer, reader } = self;
        let Some(cells) = reader.syntax.cells(record, buffer)? else { return Ok(Fit::Whole) };
        record.text = without_line_end(record.text);
        if let Some(names) = reader.expected_header.take() {
            reader.check_first_record(&cells, record.text, &names, reporter)?;
            if reader.syntax.csv.has_header {
                return Ok(Fit::Whole);
            }
        }
        let fit = reader.syntax.csv.read(&cells, reader.wanted.fields(), &reader.positions, rows);
        reader.check_record(&cells, record.text, fit, reporter);
        Ok(fit)
    }
}

#[inline]
fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix(['\n', '\r'])).unwrap_or(text)
}
