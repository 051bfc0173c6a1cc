//! The deserializer of both modes. [`crate::format`] gives the bytes.
//!
//! Invariant: whatever the input, reading ends in a value or an error, with bounded stack and with allocations in
//! proportion to the input.

mod plain;
mod tagged;

use crate::Error;
use crate::format::{read_array, read_varint};

/// How much stack one record may use: half of what a Rust thread has by default. Stack is measured, rather than
/// levels counted, because the size of a level varies tenfold with the type and the build profile.
const STACK_BYTES: usize = 1 << 20;

pub(crate) struct Reader<'de, const TAGGED: bool> {
    input: &'de [u8],
    stack_start: usize,
    /// How many `deserialize_any` calls are in progress.
    untyped_depth: usize,
}

impl<'de, const TAGGED: bool> Reader<'de, TAGGED> {
    #[inline]
    pub(crate) fn new(input: &'de [u8]) -> Self {
        Self { input, stack_start: stack_position(), untyped_depth: 0 }
    }

    /// The bytes not yet read.
    #[inline]
    pub(crate) fn rest(&self) -> &'de [u8] {
        self.input
    }

    #[inline]
    fn check_stack(&self) -> Result<(), Error> {
        if stack_position().abs_diff(self.stack_start) > STACK_BYTES {
            return Err(Error::too_deep());
        }
        Ok(())
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        read_array(&mut self.input)
    }

    #[inline]
    fn byte(&mut self) -> Result<u8, Error> {
        self.array().map(|[byte]| byte)
    }

    /// Reads a number of things that each take at least a byte.
    #[inline]
    fn count(&mut self) -> Result<usize, Error> {
        let count = read_varint(&mut self.input)?;
        if count > self.input.len() {
            return Err(Error::truncated());
        }
        Ok(count)
    }

    #[inline]
    fn bool(&mut self) -> Result<bool, Error> {
        match self.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Error::damaged("a bool is neither true nor false")),
        }
    }

    #[inline]
    fn char(&mut self) -> Result<char, Error> {
        char::from_u32(u32::from_le_bytes(self.array()?))
            .ok_or_else(|| Error::damaged("a char is not Unicode"))
    }

    #[inline]
    fn bytes(&mut self) -> Result<&'de [u8], Error> {
        let len = self.count()?;
        let (bytes, rest) = self.input.split_at(len);
        self.input = rest;
        Ok(bytes)
    }

    #[inline]
    fn str(&mut self) -> Result<&'de str, Error> {
        str::from_utf8(self.bytes()?).map_err(|_| Error::damaged("a string is not UTF-8"))
    }
}

#[inline]
fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}
