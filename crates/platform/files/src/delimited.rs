//! Reads text whose records end in a separator of the user's choice, or that has no lines at all.

use std::io::{BufRead, BufReader};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::compression::Compression;
use crate::error::Error;
use crate::input::{InputFile, ListedFile, decompress};
use crate::splits::Split;

const BUFFER_BYTES: usize = 128 * 1024;

/// The whole of `file` as UTF-8, decompressed. A byte-order mark overrides `encoding`.
///
/// If the file is UTF-8 already, its bytes are passed on unchecked.
pub fn transcode(
    file: &InputFile,
    encoding: &'static Encoding,
    keeps_mark: bool,
) -> Result<Box<dyn BufRead>, Error> {
    let transcoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|it| *it != UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(!keeps_mark)
        .build(decompress(file)?);
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, transcoded)))
}

/// Reads the records that start in a split.
pub struct DelimitedReader {
    file: InputFile,
    input: Box<dyn BufRead>,
    separator: Vec<u8>,
    /// How many more bytes may be read before a record belongs to the next split.
    bytes_left: u64,
    record: Vec<u8>,
}

impl DelimitedReader {
    /// Whether a reader that starts in the middle of a file is sure to find the same separators.
    pub fn can_split(encoding: &'static Encoding, separator: &str) -> bool {
        encoding == UTF_8 && (separator.len() == 1 || separator == "\r\n")
    }

    /// `separator` must not be empty. Unless [`Self::can_split`], the split must be a whole file.
    pub fn open(
        split: &Split,
        encoding: &'static Encoding,
        separator: &str,
    ) -> Result<Self, Error> {
        let file = &split.file;
        let is_whole = split.start == 0 && split.end >= file.len;
        // A separator that ends just before the split makes its first record a whole one.
        let start = split.start.saturating_sub(separator.len() as u64);
        let input: Box<dyn BufRead> =
            if is_whole || Compression::of(&file.path)? != Compression::None {
                transcode(file, encoding, false)?
            } else {
                let part = ListedFile::open(file, start)?.until(split.end);
                Box::new(BufReader::with_capacity(BUFFER_BYTES, part))
            };
        let mut reader = Self {
            file: file.clone(),
            input,
            separator: separator.into(),
            bytes_left: if is_whole { u64::MAX } else { split.end - start },
            record: Vec::new(),
        };
        if split.start > 0 {
            reader.next_record()?;
        } else if !is_whole {
            reader.skip_byte_order_mark()?;
        }
        Ok(reader)
    }

    /// The next record, without its separator.
    pub fn next_record(&mut self) -> Result<Option<&[u8]>, Error> {
        self.record.clear();
        let last_byte = self.separator[self.separator.len() - 1];
        while self.bytes_left > 0 && !self.record.ends_with(&self.separator) {
            let count = self.input.read_until(last_byte, &mut self.record);
            if count.map_err(|error| Error::io("read", &self.file.path, error))? == 0 {
                break;
            }
        }
        self.bytes_left = self.bytes_left.saturating_sub(self.record.len() as u64);
        let content = self.record.strip_suffix(&*self.separator).unwrap_or(&self.record);
        Ok((!self.record.is_empty()).then_some(content))
    }

    fn skip_byte_order_mark(&mut self) -> Result<(), Error> {
        let start = self.input.fill_buf();
        let start = start.map_err(|error| Error::io("read", &self.file.path, error))?;
        if let Some((encoding, length)) = Encoding::for_bom(start)
            && encoding == UTF_8
        {
            self.input.consume(length);
            // The first record belongs to the first split, however short that is.
            self.bytes_left = self.bytes_left.saturating_sub(length as u64).max(1);
        }
        Ok(())
    }
}
