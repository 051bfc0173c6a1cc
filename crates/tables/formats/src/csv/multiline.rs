//! Finds the records of CSV under the option `multiLine`.

use firesteel_files::InputFile;
use firesteel_functions::formats::csv::{CellBuffer, Csv, LineEnd};
use firesteel_types::Result;

use crate::text::Charset;
use crate::text::records::{Record, Records, Visit};
use crate::text::window::TextWindow;

/// CSV whose quoted cells may have line breaks, so that only splitting a record finds its end.
pub(super) struct MultilineRecords {
    csv: Csv,
    /// It starts with the next record.
    window: TextWindow,
    detected_line_end: Option<LineEnd<'static>>,
    buffer: CellBuffer,
}

impl MultilineRecords {
    pub(super) fn open(file: &InputFile, charset: Charset, csv: Csv) -> Result<Self> {
        let window = TextWindow::open(file, charset)?;
        Ok(Self { csv, window, detected_line_end: None, buffer: CellBuffer::default() })
    }
}

impl Records for MultilineRecords {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        self.window.extend()?;
        let has_more = self.window.has_more();
        let pending = self.window.text();
        let line_end = match &self.csv.line_end {
            Some(text) => LineEnd::chosen(text),
            None if has_more
                && self.detected_line_end.is_none()
                && !pending.contains(['\n', '\r']) =>
            {
                return Ok(true);
            }
            None => *self.detected_line_end.get_or_insert_with(|| LineEnd::detect(pending)),
        };
        let mut rest = pending;
        while !rest.is_empty() {
            if self.csv.is_comment(rest) {
                match rest.split_once(line_end.text) {
                    Some((_, after)) => rest = after,
                    None if has_more => break,
                    None => rest = "",
                }
                continue;
            }
            let record = self.csv.dialect.split(rest, line_end, &mut self.buffer)?;
            if record.needs_more && has_more {
                break;
            }
            let (text, after) = rest.split_at(record.length);
            rest = after;
            if record.width() > 0 {
                self.csv.check_limits(&record)?;
                visit(Record { text, is_valid: true, cells: Some(record) })?;
            }
        }
        let used = pending.len() - rest.len();
        self.window.consume(used);
        Ok(has_more)
    }
}
