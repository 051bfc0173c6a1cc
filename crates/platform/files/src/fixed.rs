//! Reads records of a fixed length.

use std::io::{BufReader, Read};

use crate::error::{Error, Problem};
use crate::input::ListedFile;
use crate::splits::Split;

/// Reads the records that start in a split.
pub struct FixedReader {
    split: Split,
    input: BufReader<ListedFile>,
    offset: u64,
    record: Vec<u8>,
}

impl FixedReader {
    /// Refuses a file that is not a whole number of records of `length` bytes.
    pub fn open(split: &Split, length: u64) -> Result<Self, Error> {
        let file = &split.file;
        if length == 0 || !file.len.is_multiple_of(length) {
            let cause =
                format!("its {} bytes are not a whole number of {length}-byte records", file.len);
            let problem =
                Problem::new(cause, "check the record length, and that the file is whole");
            return Err(Error::invalid(&file.path, problem));
        }
        let offset = split.start.next_multiple_of(length);
        let input = BufReader::new(ListedFile::open(file, offset)?.until(split.end));
        Ok(Self {
            split: split.clone(),
            input,
            offset,
            record: vec![0; length.min(file.len) as usize],
        })
    }

    /// The next record.
    pub fn read(&mut self) -> Result<Option<&[u8]>, Error> {
        if self.offset >= self.split.end {
            return Ok(None);
        }
        let outcome = self.input.read_exact(&mut self.record);
        outcome.map_err(|error| Error::io("read", &self.split.file.path, error))?;
        self.offset += self.record.len() as u64;
        Ok(Some(&self.record))
    }
}
