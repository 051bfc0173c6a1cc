//! Turns CSV records into rows, checks the header, and notes what suggests a wrong option.

use firesteel_functions::formats::csv::{Cells, Positions};
use firesteel_functions::formats::{OnMalformed, Parsed};
use firesteel_tables::SchemaOrigin;
use firesteel_types::{Result, Type, runtime};

use super::{CsvSyntax, advice};
use crate::text::records::Record;
use crate::text::rows::Reporter;
use crate::text::{DecodeRequest, RecordDecoder};

pub(crate) struct CsvDecoder {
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
        Self {
            wanted: request.wanted.clone(),
            positions: syntax.csv.positions(fields, request.wanted.fields()),
            schema_origin: request.schema.origin,
            expected_header: is_at_start.then(|| stored_names.collect()),
            quoting_remark: None,
            syntax,
        }
    }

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
        let remark = if self.schema_origin == SchemaOrigin::Given {
            let header_flaw = first.flaw.filter(|_| csv.has_header);
            advice::first_line(csv, first, names.len())
                .or_else(|| advice::quoting(&self.syntax, header_flaw?, text))
                .or_else(|| advice::other_header(csv, first, names, self.schema_origin))
        } else {
            advice::other_header(csv, first, names, self.schema_origin)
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
            let found = header.cells.get(position).and_then(|cell| cell.as_deref()).unwrap_or("");
            self.syntax.options.env.settings.same_name(found, &names[position])
        };
        let fits = if self.positions.checks_width {
            header.cells.len() == names.len() && (0..names.len()).all(is_named)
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

    fn check_record(
        &mut self,
        record: &Cells<'_>,
        text: &str,
        parsed: &Parsed,
        reporter: &mut Reporter,
    ) {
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
        let loses_cells = record.cells.len() != self.positions.width
            && csv.conventions.on_malformed == OnMalformed::Keep;
        if parsed.is_malformed || loses_cells {
            let cause =
                || advice::misfit(csv, &record.cells, self.wanted.fields(), &self.positions);
            reporter.note_malformed(cause, text);
        } else if !reporter.is_explained && advice::is_empty_sheet_row(csv, &record.cells) {
            reporter.note(advice::EMPTY_SHEET_ROWS, text);
        }
    }
}

impl RecordDecoder for CsvDecoder {
    fn decode(
        &mut self,
        record: &mut Record<'_>,
        reporter: &mut Reporter,
    ) -> Result<Option<Parsed>> {
        let Some(cells) = self.syntax.take_cells(record)? else { return Ok(None) };
        record.text = without_line_end(record.text);
        if let Some(names) = self.expected_header.take() {
            self.check_first_record(&cells, record.text, &names, reporter)?;
            if self.syntax.csv.has_header {
                return Ok(None);
            }
        }
        let parsed = self.syntax.csv.read(&cells.cells, self.wanted.fields(), &self.positions);
        self.check_record(&cells, record.text, &parsed, reporter);
        Ok(Some(parsed))
    }
}

fn without_line_end(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix(['\n', '\r'])).unwrap_or(text)
}
