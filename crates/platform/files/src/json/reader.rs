//! Reads JSON Lines into a serde type.

use std::marker::PhantomData;

use encoding_rs::UTF_8;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::BATCH_BYTES;
use crate::error::{Error, Problem, excerpt};
use crate::line_buffer::{Line, LineBuffer};
use crate::splits::Split;

/// How much of a long line to show before the place of an error.
const CONTEXT_BYTES: usize = 100;

/// Reads one record from each line of a split. Blank lines are skipped.
pub struct JsonLinesReader<T> {
    lines: LineBuffer,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> JsonLinesReader<T> {
    /// Opens `split`, decompressing it if its extension says so.
    pub fn open(split: &Split) -> Result<Self, Error> {
        Ok(Self { lines: LineBuffer::open(split, UTF_8)?, record: PhantomData })
    }

    /// Appends up to `limit` records, and fewer if they are large.
    ///
    /// Gives false once the split is finished and nothing was appended.
    pub fn read(&mut self, limit: usize, out: &mut Vec<T>) -> Result<bool, Error> {
        let (mut records, mut bytes) = (0, 0);
        while records < limit && bytes < BATCH_BYTES {
            let Some(line) = self.lines.next_line()? else { return Ok(records > 0) };
            let (offset, length) = (line.offset, line.bytes.len());
            if let Some(record) =
                parse(line).map_err(|problem| self.lines.error(offset, problem))?
            {
                out.push(record);
                records += 1;
                bytes += length;
            }
        }
        Ok(true)
    }
}

fn parse<T: DeserializeOwned>(line: Line) -> Result<Option<T>, Problem> {
    // Files that were joined end to end have byte-order marks in the middle.
    let text = line.text("save the file as UTF-8")?.trim_start_matches('\u{feff}').trim_ascii_end();
    if text.is_empty() {
        return Ok(None);
    }
    serde_json::from_str(text).map(Some).map_err(|error| explain(text, &error))
}

#[cold]
fn explain(line: &str, error: &serde_json::Error) -> Problem {
    let is_json = serde_json::from_str::<IgnoredAny>(line).is_ok();
    let hint = match (is_json, line.trim_start().starts_with('[')) {
        (true, false) => "correct the line, or change the record type to fit it",
        (true, true) => {
            "if the file is one JSON array, convert it to one record a line with `jq -c '.[]'`"
        }
        (false, _) => {
            "each line must be one complete JSON value; convert a pretty-printed file with \
             `jq -c .`, or a JSON array with `jq -c '.[]'`"
        }
    };
    let message = error.to_string();
    let message = excerpt(message.rsplit_once(" at line ").map_or(&message, |(start, _)| start));
    let start = line.floor_char_boundary(error.column().saturating_sub(CONTEXT_BYTES));
    let (dots, shown) = (if start > 0 { "..." } else { "" }, excerpt(&line[start..]));
    let column = line[..line.ceil_char_boundary(error.column())].chars().count().max(1);
    Problem::new(format!("column {column}: {message}\n  input: {dots}{shown}"), hint)
}
