//! Reads plain text, by the line or by the file. As in Spark, invalid UTF-8 becomes U+FFFD.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use wide::u8x64;

use crate::error::Error;
use crate::input::{InputFile, ListedFile, decompress};
use crate::line_buffer::LineBuffer;
use crate::splits::Split;

const BLOCK_BYTES: usize = 64;

/// Reads the lines of a split, lending each from its buffer.
///
/// Lines end in `\n`, `\r\n` or `\r`. A byte-order mark is dropped, and may announce UTF-16.
pub struct LineReader {
    buffer: LineBuffer,
    /// Where the current batch's lines are, without their ends.
    lines: Vec<Range<usize>>,
}

impl LineReader {
    /// Opens `split`, decompressing it if its extension says so.
    pub fn open(split: &Split) -> Result<Self, Error> {
        Self::open_as(split, UTF_8)
    }

    /// The same, for text in `encoding`. Unless that is UTF-8, a file's first split has all its lines.
    pub fn open_as(split: &Split, encoding: &'static Encoding) -> Result<Self, Error> {
        LineBuffer::open(split, encoding).map(Self::new)
    }

    pub(crate) fn new(buffer: LineBuffer) -> Self {
        Self { buffer, lines: Vec::new() }
    }

    /// Visits the next few lines without their ends: one buffer's worth, and `limit` at most.
    ///
    /// Gives false once the split is finished and nothing was visited.
    #[inline]
    pub fn read_lines(&mut self, limit: usize, mut visit: impl FnMut(&str)) -> Result<bool, Error> {
        let bytes = self.buffer.peek()?;
        if bytes.is_empty() {
            return Ok(false);
        }
        let (text, length) = decode_lines(bytes, limit, &mut self.lines);
        let text = &*text;
        for line in &self.lines {
            visit(&text[line.clone()]);
        }
        self.buffer.consume(length);
        Ok(true)
    }

    /// The same, but it also says of each line whether all its bytes were valid.
    pub fn read_checked_lines(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&str, bool),
    ) -> Result<bool, Error> {
        let bytes = self.buffer.peek()?;
        let length = find_lines(bytes, limit, &mut self.lines);
        match UTF_8.decode_without_bom_handling_and_without_replacement(&bytes[..length]) {
            Some(text) => self.lines.iter().for_each(|line| visit(&text[line.clone()], true)),
            None => {
                for line in &self.lines {
                    let text = decode_utf8(&bytes[line.clone()]);
                    visit(&text, matches!(text, Cow::Borrowed(_)));
                }
            }
        }
        self.buffer.consume(length);
        Ok(length > 0)
    }

    /// Passes over the next few lines without decoding them, and says how many: 0 only at the end,
    /// or if `limit` is.
    pub fn skip_lines(&mut self, limit: usize) -> Result<usize, Error> {
        let length = find_lines(self.buffer.peek()?, limit, &mut self.lines);
        self.buffer.consume(length);
        Ok(self.lines.len())
    }
}

/// Decodes up to `limit` lines in one go, and says how many bytes they took.
fn decode_lines<'a>(
    bytes: &'a [u8],
    limit: usize,
    lines: &mut Vec<Range<usize>>,
) -> (Cow<'a, str>, usize) {
    let length = find_lines(bytes, limit, lines);
    let text = decode_utf8(&bytes[..length]);
    if let Cow::Owned(text) = &text {
        find_lines(text.as_bytes(), limit, lines);
    }
    (text, length)
}

/// Text in which each invalid sequence is one U+FFFD, as it is in Java.
pub fn decode_utf8(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_without_bom_handling_and_without_replacement(bytes).unwrap_or_else(|| {
        // Java takes an encoded surrogate for one sequence, where the web's rule sees three.
        let mut bytes = bytes.to_vec();
        for at in 0..bytes.len() {
            match &mut bytes[at..] {
                [a @ 0xED, b @ 0xA0..=0xBF, c @ 0x80..=0xBF, ..] => {
                    [*a, *b, *c] = [0xEF, 0xBF, 0xBD]
                }
                [0xED, b @ 0xA0..=0xBF, ..] => *b = 0x80,
                _ => {}
            }
        }
        String::from_utf8_lossy(&bytes).into_owned().into()
    })
}

/// Lines are short, so one pass over the bytes is quicker than a search for each line's end.
fn find_lines(bytes: &[u8], limit: usize, lines: &mut Vec<Range<usize>>) -> usize {
    lines.clear();
    let (blocks, rest) = bytes.as_chunks();
    let mut last = [0; BLOCK_BYTES];
    last[..rest.len()].copy_from_slice(rest);
    let mut start = 0;
    for index in 0..=blocks.len() {
        let block = u8x64::from_array(*blocks.get(index).unwrap_or(&last));
        let mut ends = (block.simd_eq(b'\n') | block.simd_eq(b'\r')).to_bitmask();
        while ends != 0 {
            let end = index * BLOCK_BYTES + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            if lines.len() == limit {
                return start;
            }
            // Otherwise this is the second half of `\r\n`.
            if end >= start {
                lines.push(start..end);
                start = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
            }
        }
    }
    if start < bytes.len() && lines.len() < limit {
        lines.push(start..bytes.len());
        start = bytes.len();
    }
    start
}

/// The bytes of `file` as they are stored. Like Spark's `binaryFiles`, it does not decompress.
pub fn read_bytes(file: &InputFile) -> Result<Vec<u8>, Error> {
    read_all(file, ListedFile::open(file, 0)?)
}

/// The text of `file`, decompressed if its extension says so.
///
/// Like Spark's `wholeTextFiles`, it keeps line ends and a UTF-8 byte-order mark.
pub fn read_text(file: &InputFile) -> Result<String, Error> {
    let bytes = read_all(file, decompress(file)?)?;
    let announced = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding != UTF_8);
    let text = match announced {
        Some((encoding, start)) => encoding.decode_without_bom_handling(&bytes[start..]).0,
        None => decode_utf8(&bytes),
    };
    Ok(text.into_owned())
}

fn read_all(file: &InputFile, mut input: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(usize::try_from(file.len).unwrap_or(usize::MAX));
    let outcome = reserved.map_err(Into::into).and_then(|()| input.read_to_end(&mut bytes));
    outcome.map(|_| bytes).map_err(|error| Error::io("read", &file.path, error))
}
