//! Writes a serde type as JSON Lines.

use std::marker::PhantomData;

use memchr::memmem::Finder;
use serde::Serialize;
use serde::ser::Error as _;

use super::finite::FiniteCheck;
use crate::error::{Error, Problem};
use crate::output::{PartWriter, StagedPart};

/// Writes each record as one line of JSON.
pub struct JsonLinesWriter<T> {
    part: PartWriter,
    line: Vec<u8>,
    null: Finder<'static>,
    count: u64,
    record: PhantomData<fn(&T)>,
}

impl<T: Serialize> JsonLinesWriter<T> {
    /// Writes to `part`.
    pub fn new(part: PartWriter) -> Self {
        Self { part, line: Vec::new(), null: Finder::new("null"), count: 0, record: PhantomData }
    }

    /// Writes one record. NaN and the infinities are refused, since JSON has no way to say them.
    pub fn write(&mut self, record: &T) -> Result<(), Error> {
        self.count += 1;
        self.encode(record).map_err(|problem| {
            Error::invalid(self.part.path(), problem.within(format_args!("record {}", self.count)))
        })?;
        self.part.append(&self.line)
    }

    /// Completes the file.
    pub fn finish(self) -> Result<StagedPart, Error> {
        self.part.finish()
    }

    fn encode(&mut self, record: &T) -> Result<(), Problem> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, record).map_err(Problem::custom)?;
        // serde_json writes such numbers as null, so only those lines need a second look.
        if self.null.find(&self.line).is_some() {
            record.serialize(FiniteCheck)?;
        }
        self.line.push(b'\n');
        Ok(())
    }
}
