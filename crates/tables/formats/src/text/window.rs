//! A moving window on the text of a file whose records are not lines.

use std::borrow::Cow;
use std::io::{BufRead, Read};

use firesteel_files::{InputFile, decode_utf8, transcode};
use firesteel_types::{OrFail, Result};

use super::Charset;
use super::records::CHUNK_BYTES;

/// The decoded text that has been read and not yet consumed. A byte-order mark is left out.
pub(crate) struct TextWindow {
    /// None once all of it has been read.
    input: Option<Box<dyn BufRead>>,
    charset: Charset,
    text: String,
    /// The bytes of the last chunk, kept for their capacity.
    chunk: Vec<u8>,
    was_valid: bool,
}

impl TextWindow {
    /// The window is empty until it is extended.
    pub(crate) fn open(file: &InputFile, charset: Charset) -> Result<Self> {
        let input = Some(transcode(file, charset.encoding, false).or_fail()?);
        Ok(Self { input, charset, text: String::new(), chunk: Vec::new(), was_valid: true })
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether the file goes on after the window.
    pub(crate) fn has_more(&self) -> bool {
        self.input.is_some()
    }

    /// False once bytes that were not valid have become U+FFFD.
    pub(crate) fn was_valid(&self) -> bool {
        self.was_valid
    }

    /// Drops that many bytes from the start.
    pub(crate) fn consume(&mut self, bytes: usize) {
        self.text.drain(..bytes);
    }

    /// The window at least doubles, so that a long record is not parsed over and over.
    pub(crate) fn extend(&mut self) -> Result<()> {
        let Some(input) = &mut self.input else { return Ok(()) };
        let chunk = &mut self.chunk;
        chunk.clear();
        input.take(CHUNK_BYTES.max(self.text.len()) as u64).read_to_end(chunk)?;
        // A chunk must end neither inside a character nor inside `\r\n`.
        loop {
            match input.fill_buf()?.first().copied() {
                None => {
                    self.input = None;
                    break;
                }
                Some(next @ 0x80..0xC0) => chunk.push(next),
                Some(b'\n') if chunk.ends_with(b"\r") => chunk.push(b'\n'),
                Some(_) => break,
            }
            input.consume(1);
        }
        let decoded = decode_utf8(chunk);
        self.was_valid &= matches!(decoded, Cow::Borrowed(_));
        self.text += &self.charset.corrected(&decoded);
        Ok(())
    }
}
