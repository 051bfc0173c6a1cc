//! Finds the whole lines that belong to a split. Every text format reads through this.
//!
//! A line ends in `\n`, `\r\n` or `\r`. Invariant: a split leaves the line that holds its `start`
//! byte to the split before, and finishes the line that holds its `end` byte, so each line is read
//! once. A file that must be decompressed or transcoded is read whole by its first split.

use std::io::{self, Cursor, Read};
use std::str;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memrchr2};

use crate::compression::Compression;
use crate::error::{Error, Position, Problem, excerpt};
use crate::input::{ListedFile, decompress_until};
use crate::splits::Split;

/// Small enough to stay in the L2 cache between the read and the parse.
const BUFFER_BYTES: u64 = 128 * 1024;
/// Room for the end of a split's last line.
const OVERHANG_BYTES: u64 = 1024;
const CACHE_LINE: usize = 64;
const MAX_BOM_BYTES: u64 = 3;
/// An error gives its line number if that takes reading no more than this.
const MAX_RECOUNT_BYTES: u64 = 256 * 1024 * 1024;

pub(crate) struct LineBuffer {
    split: Split,
    encoding: &'static Encoding,
    input: Box<dyn Read + Send>,
    read_size: usize,
    /// `start..whole` is lines that are ready, and `whole..filled` is the start of the next.
    buffer: Vec<u8>,
    start: usize,
    whole: usize,
    filled: usize,
    /// Where `buffer[start]` is in the decoded file.
    offset: u64,
    /// The line that holds this byte is the split's last.
    last_byte: u64,
    is_in_foreign_line: bool,
    is_finished: bool,
}

/// A line with its end, and where it starts in the decoded file.
pub(crate) struct Line<'a> {
    pub bytes: &'a [u8],
    pub offset: u64,
}

impl LineBuffer {
    /// Gives UTF-8. The file is in `encoding`, unless a byte-order mark says otherwise.
    pub fn open(split: &Split, encoding: &'static Encoding) -> Result<Self, Error> {
        let mut lines = Self {
            split: split.clone(),
            encoding,
            input: Box::new(io::empty()),
            read_size: BUFFER_BYTES as usize,
            buffer: Vec::new(),
            start: 0,
            whole: 0,
            filled: 0,
            offset: split.start,
            last_byte: split.end,
            is_in_foreign_line: split.start > 0,
            is_finished: false,
        };
        let is_plain = Compression::of(&split.file.path)? == Compression::None;
        let expected_bytes = match is_plain {
            true => split.end.saturating_sub(split.start),
            false => split.file.len.saturating_mul(8),
        };
        lines.read_size = expected_bytes.saturating_add(OVERHANG_BYTES).min(BUFFER_BYTES) as usize;
        if split.start == 0 {
            lines.open_at_start(is_plain)?;
        } else if is_plain {
            let mut file = ListedFile::open(&split.file, 0)?.until(split.end);
            lines.read_bom(&mut file)?;
            if lines.encoding == UTF_8 {
                file.seek(split.start);
                lines.input = Box::new(file);
            }
        }
        Ok(lines)
    }

    fn open_at_start(&mut self, is_plain: bool) -> Result<(), Error> {
        let mut input = decompress_until(&self.split.file, self.split.end)?;
        let (bom_bytes, after_bom) = self.read_bom(&mut input)?;
        self.offset = bom_bytes as u64;
        if self.encoding == UTF_8 {
            self.last_byte = if is_plain { self.last_byte.max(self.offset) } else { u64::MAX };
            self.filled = after_bom.len();
            self.buffer = after_bom;
            self.input = input;
        } else {
            let mut transcoder = DecodeReaderBytesBuilder::new();
            transcoder.encoding(Some(self.encoding));
            self.last_byte = u64::MAX;
            self.input = Box::new(transcoder.build(Cursor::new(after_bom).chain(input)));
        }
        Ok(())
    }

    /// Gives the length of the mark, if any, and what was read beyond it.
    fn read_bom(&mut self, input: &mut dyn Read) -> Result<(usize, Vec<u8>), Error> {
        let mut head = Vec::new();
        let outcome = input.take(MAX_BOM_BYTES).read_to_end(&mut head);
        outcome.map_err(|error| Error::io("read", &self.split.file.path, error))?;
        let (encoding, length) = Encoding::for_bom(&head).unwrap_or((self.encoding, 0));
        self.encoding = encoding;
        Ok((length, head.split_off(length)))
    }

    /// The encoding that the file turned out to have.
    pub fn encoding(&self) -> &'static Encoding {
        self.encoding
    }

    /// Some whole lines, with their ends, which stay until they are consumed. Empty at the end.
    #[inline]
    pub fn peek(&mut self) -> Result<&[u8], Error> {
        if self.start == self.whole && !self.is_finished {
            self.refill()?;
        }
        Ok(&self.buffer[self.start..self.whole])
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.offset += bytes as u64;
    }

    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, Error> {
        let length = line_end(self.peek()?, 0);
        let (start, offset) = (self.start, self.offset);
        self.consume(length);
        Ok((length > 0).then(|| Line { bytes: &self.buffer[start..start + length], offset }))
    }

    /// Reports bad data in the line at `offset`.
    #[cold]
    pub fn error(&self, offset: u64, problem: Problem) -> Error {
        let position = self.line_number(offset).map_or(Position::Byte(offset), Position::Line);
        Error::invalid(&self.split.file.path, problem).at(position)
    }

    /// Reads the file again, since a split does not know how many lines come before it.
    fn line_number(&self, offset: u64) -> Option<u64> {
        if self.split.start > MAX_RECOUNT_BYTES {
            return None;
        }
        let from_start = Split { start: 0, ..self.split.clone() };
        let mut lines = Self::open(&from_start, self.encoding).ok()?;
        let mut number = 1;
        while lines.next_line().ok()??.offset < offset {
            number += 1;
        }
        Some(number)
    }

    /// Reads until there is a whole line or the split is finished.
    fn refill(&mut self) -> Result<(), Error> {
        // No line ends within this many bytes of `start`. It keeps a long line's cost linear.
        let mut searched = 0;
        while self.start == self.whole && !self.is_finished {
            if self.offset > self.last_byte {
                self.is_finished = true;
                break;
            }
            if self.read()? == 0 {
                self.whole = self.filled;
                self.is_finished = true;
            } else {
                // A final `\r` may yet be followed by `\n`.
                let settled = self.filled - usize::from(self.buffer[self.filled - 1] == b'\r');
                let from = self.start + searched;
                let last_end = memrchr2(b'\n', b'\r', &self.buffer[from..settled]);
                self.whole = last_end.map_or(self.start, |index| from + index + 1);
                searched = settled - self.start;
            }
            if self.is_in_foreign_line {
                self.is_in_foreign_line = self.whole == self.start;
                if self.is_in_foreign_line {
                    self.whole += searched;
                }
                self.consume(line_end(&self.buffer[self.start..self.whole], 0));
                searched = 0;
            }
            self.drop_lines_of_next_split();
        }
        Ok(())
    }

    fn drop_lines_of_next_split(&mut self) {
        let lines = &self.buffer[self.start..self.whole];
        let owned = match self.last_byte.checked_sub(self.offset) {
            None => 0,
            Some(last) if last < lines.len() as u64 => line_end(lines, last as usize),
            Some(_) => return,
        };
        self.whole = self.start + owned;
        self.is_finished = true;
    }

    /// Moves the unfinished line to the front, and appends to it. Bytes keep their place within a
    /// cache line, because some processors copy several times more slowly otherwise.
    fn read(&mut self) -> Result<usize, Error> {
        let (front, unfinished) = (self.offset as usize % CACHE_LINE, self.start..self.filled);
        let end = front + unfinished.len() + self.read_size;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        if self.start != front {
            self.buffer.copy_within(unfinished.clone(), front);
            (self.start, self.whole, self.filled) = (front, front, front + unfinished.len());
        }
        if self.buffer.len() / 4 > end {
            self.buffer.truncate(end);
            self.buffer.shrink_to_fit();
        }
        let count = self.input.read(&mut self.buffer[self.filled..end]);
        let count = count.map_err(|error| Error::io("read", &self.split.file.path, error))?;
        self.filled += count;
        Ok(count)
    }
}

impl<'a> Line<'a> {
    /// Its text. If that is not UTF-8, the problem ends with `hint`.
    pub fn text(&self, hint: &str) -> Result<&'a str, Problem> {
        str::from_utf8(self.bytes).map_err(|error| {
            let (column, byte) = (error.valid_up_to() + 1, self.bytes[error.valid_up_to()]);
            let line = excerpt(String::from_utf8_lossy(self.bytes).trim_end());
            let cause = format!("byte {column} of the line, {byte:#04X}, is not UTF-8: {line}");
            Problem::new(cause, hint)
        })
    }
}

/// The index just past the end of the line that holds `lines[index]`.
#[inline]
fn line_end(lines: &[u8], index: usize) -> usize {
    memchr2(b'\n', b'\r', &lines[index..]).map_or(lines.len(), |found| {
        let end = index + found;
        end + if lines[end..].starts_with(b"\r\n") { 2 } else { 1 }
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const PIECES: [&str; 9] = ["\n", "\r", "\r\n", "a", "bc", "é", "€", "😀", "\u{feff}"];

    #[test]
    fn any_split_of_any_text_yields_each_line_once() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String = (0..random.usize(..[40, 200][seed as usize % 2]))
                .map(|_| PIECES[random.usize(..9)])
                .collect();
            let path = folder.path().join(seed.to_string());
            fs::write(&path, &text).unwrap();
            let file = crate::Storage::default().list(&path).unwrap().remove(0);

            let rarity = random.u8(1..[20, 200][seed as usize % 2]);
            let mut cuts = vec![0];
            cuts.extend((1..file.len).filter(|_| random.u8(..rarity) == 0));
            cuts.push(file.len);
            let mut found = Vec::new();
            for cut in cuts.windows(2) {
                let split = Split { file: file.clone(), start: cut[0], end: cut[1] };
                let mut lines = LineBuffer::open(&split, UTF_8).unwrap();
                lines.read_size = random.usize(1..[12, 300][seed as usize % 2]);
                let mut reader = crate::LineReader::new(lines);
                let mut visit = |line: &str| found.push(line.to_owned());
                while reader
                    .read_lines(random.usize(1..[5, 50][seed as usize % 2]), &mut visit)
                    .unwrap()
                {}
            }

            let clean = text.strip_prefix('\u{feff}').unwrap_or(&text);
            let clean = clean.replace("\r\n", "\n").replace('\r', "\n");
            assert_eq!(found, Vec::from_iter(clean.lines()), "seed {seed}: {text:?} at {cuts:?}");
        }
    }
}
