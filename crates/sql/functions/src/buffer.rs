//! Appends text to the bytes of a column that is being built.
//!
//! Kernels write each value straight into their column, so that no row allocates. The buffer holds
//! bytes, and is checked for UTF-8 once, when the column is finished.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

/// Bytes that are being filled with UTF-8.
pub(crate) trait TextBuffer {
    /// Appends text.
    fn push_str(&mut self, text: &str);
    /// Appends bytes that are often just one or none, such as a separator.
    fn push_short(&mut self, bytes: &[u8]);
    /// Appends a part of `source`. For a short part this is quicker than slicing it first.
    fn push_part(&mut self, source: &[u8], part: Range<usize>);
    /// Appends one character.
    fn push_char(&mut self, character: char);
    /// Appends an ASCII character `count` times.
    fn push_repeated(&mut self, character: u8, count: usize);
    /// Appends a number in decimal.
    fn push_integer(&mut self, number: i64);
    /// Appends a number that is not negative, after enough zeros to make `width` digits.
    fn push_padded(&mut self, number: i64, width: usize);
    /// Appends whatever `format!` would give. This is several times slower than the others.
    fn push_display(&mut self, value: impl Display);
}

impl TextBuffer for Vec<u8> {
    #[inline]
    fn push_str(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn push_short(&mut self, bytes: &[u8]) {
        match bytes {
            [] => {}
            [byte] => self.push(*byte),
            _ => self.extend_from_slice(bytes),
        }
    }

    #[inline(always)]
    fn push_part(&mut self, source: &[u8], part: Range<usize>) {
        // A copy of a known length is two instructions, where any other is a call that branches on
        // the length. So this copies too much, and takes the excess back.
        match source[part.start..].first_chunk::<32>() {
            Some(block) if part.len() <= block.len() => {
                let end = self.len() + part.len();
                self.extend_from_slice(block);
                self.truncate(end);
            }
            _ => self.push_short(&source[part]),
        }
    }

    #[inline]
    fn push_char(&mut self, character: char) {
        if character.is_ascii() {
            self.push(character as u8);
        } else {
            self.push_str(character.encode_utf8(&mut [0; 4]));
        }
    }

    #[inline]
    fn push_repeated(&mut self, character: u8, count: usize) {
        self.resize(self.len() + count, character);
    }

    #[inline]
    fn push_integer(&mut self, number: i64) {
        self.push_str(itoa::Buffer::new().format(number));
    }

    #[inline(always)]
    fn push_padded(&mut self, number: i64, width: usize) {
        let digit = |place: u32| b'0' + (number as u32 / place % 10) as u8;
        // The fields of dates have these widths, and a copy of a known length needs no call.
        match (width, number) {
            (2, 0..100) => self.extend_from_slice(&[digit(10), digit(1)]),
            (4, 0..10_000) => {
                self.extend_from_slice(&[digit(1000), digit(100), digit(10), digit(1)]);
            }
            _ => push_any_width(self, number, width),
        }
    }

    fn push_display(&mut self, value: impl Display) {
        write!(self, "{value}").expect("writing to memory cannot fail");
    }
}

fn push_any_width(out: &mut Vec<u8>, number: i64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.push_repeated(b'0', width.saturating_sub(digits.len()));
    out.push_str(digits);
}

/// What `write` appends, as a string of its own. It is for single values, and not for columns.
pub(crate) fn text_of(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes);
    String::from_utf8(bytes).expect("only text was written")
}
