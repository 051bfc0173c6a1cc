//! Finds the records of CSV under the option `multiLine`.

use std::io::{BufRead, Read};

use firesteel_files::{InputFile, decode_utf8, transcode};
use firesteel_functions::formats::csv::{Csv, LineEnd};
use firesteel_types::{OrFail, Result};

use crate::text::Charset;
use crate::text::records::{CHUNK_BYTES, Record, Records, Visit};

/// CSV whose quoted cells may have line breaks, so that only splitting a record finds its end.
pub(super) struct MultilineRecords {
    csv: Csv,
    /// None once all of it has been read.
    input: Option<Box<dyn BufRead>>,
    charset: Charset,
    detected_line_end: Option<LineEnd<'static>>,
    /// Text that starts with the next record.
    pending: String,
}

impl MultilineRecords {
    pub(super) fn open(file: &InputFile, charset: Charset, csv: Csv) -> Result<Self> {
        let input = Some(transcode(file, charset.encoding, false).or_fail()?);
        Ok(Self { csv, input, charset, detected_line_end: None, pending: String::new() })
    }

    /// What is pending at least doubles, so that a long record is not split over and over.
    fn fill(&mut self) -> Result<()> {
        let Some(input) = &mut self.input else { return Ok(()) };
        let mut bytes = Vec::new();
        let wanted = CHUNK_BYTES.max(self.pending.len());
        input.take(wanted as u64).read_to_end(&mut bytes)?;
        // A chunk must end neither inside a character nor inside `\r\n`.
        loop {
            match input.fill_buf()?.first().copied() {
                None => {
                    self.input = None;
                    break;
                }
                Some(next @ 0x80..0xC0) => bytes.push(next),
                Some(b'\n') if bytes.ends_with(b"\r") => bytes.push(b'\n'),
                Some(_) => break,
            }
            input.consume(1);
        }
        self.pending += &self.charset.corrected(&decode_utf8(&bytes));
        Ok(())
    }
}

impl Records for MultilineRecords {
    fn read(&mut self, visit: Visit<'_>) -> Result<bool> {
        self.fill()?;
        let has_more = self.input.is_some();
        let line_end = match &self.csv.line_end {
            Some(text) => LineEnd::chosen(text),
            None if has_more
                && self.detected_line_end.is_none()
                && !self.pending.contains(['\n', '\r']) =>
            {
                return Ok(true);
            }
            None => *self.detected_line_end.get_or_insert_with(|| LineEnd::detect(&self.pending)),
        };
        let mut rest = &*self.pending;
        while !rest.is_empty() {
            if self.csv.is_comment(rest) {
                match rest.split_once(line_end.text) {
                    Some((_, after)) => rest = after,
                    None if has_more => break,
                    None => rest = "",
                }
                continue;
            }
            let record = self.csv.dialect.split(rest, line_end)?;
            if record.needs_more && has_more {
                break;
            }
            let (text, after) = rest.split_at(record.length);
            rest = after;
            if !record.cells.is_empty() {
                self.csv.check_limits(&record.cells)?;
                visit(Record { text, is_valid: true, cells: Some(record) })?;
            }
        }
        let used = self.pending.len() - rest.len();
        self.pending.drain(..used);
        Ok(has_more)
    }
}
