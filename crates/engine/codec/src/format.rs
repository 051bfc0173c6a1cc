//! The bytes of both modes. Checkpoint files hold tagged bytes, so no value here may change.
//!
//! | Value | Plain | Tagged |
//! |---|---|---|
//! | number, `bool`, `char` | fixed width, little-endian | its tag, then the same |
//! | string, bytes | varint length, contents | its tag, then the same |
//! | unit | nothing | `UNIT` |
//! | option | `NONE`, or `SOME` and the value | the same |
//! | newtype struct | the value | the same |
//! | sequence, tuple struct | varint count, elements | `SEQ`, varint count or 0 if unknown, elements, `END` |
//! | tuple | elements | as a sequence |
//! | map | varint count, keys and values | `MAP`, varint count or 0 if unknown, keys and values, `END` |
//! | struct | fields | as a map from field names |
//! | unit variant | varint index | its name, as a string |
//! | other variant | varint index, contents | as a map from its name to its contents |
//!
//! Varints are LEB128. Every record, element and map entry takes at least one byte (the probe sends types where it
//! would not to tagged mode), so a reader can refuse any count above the number of bytes left.

use crate::Error;

/// How a value or a run of records is encoded. The discriminant is the byte that precedes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Mode {
    Plain = b'P',
    Tagged = b'T',
}

pub(crate) mod tag {
    pub const NONE: u8 = 0;
    pub const SOME: u8 = 1;
    pub const UNIT: u8 = 2;
    pub const BOOL: u8 = 3;
    pub const U8: u8 = 4;
    pub const U16: u8 = 5;
    pub const U32: u8 = 6;
    pub const U64: u8 = 7;
    pub const U128: u8 = 8;
    pub const I8: u8 = 9;
    pub const I16: u8 = 10;
    pub const I32: u8 = 11;
    pub const I64: u8 = 12;
    pub const I128: u8 = 13;
    pub const F32: u8 = 14;
    pub const F64: u8 = 15;
    pub const CHAR: u8 = 16;
    pub const STR: u8 = 17;
    pub const BYTES: u8 = 18;
    pub const SEQ: u8 = 19;
    pub const MAP: u8 = 20;
    pub const END: u8 = 21;
}

#[inline]
pub(crate) fn write_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(crate) fn read_varint(input: &mut &[u8]) -> Result<usize, Error> {
    let (value, rest) = match **input {
        [byte, ref rest @ ..] if byte < 0x80 => (usize::from(byte), rest),
        _ => split_long_varint(input)?,
    };
    *input = rest;
    Ok(value)
}

fn split_long_varint(input: &[u8]) -> Result<(usize, &[u8]), Error> {
    let mut value = 0u128;
    for (index, byte) in input.iter().take(10).enumerate() {
        value |= u128::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            let value = value.try_into().map_err(|_| Error::damaged("a length is too large"))?;
            return Ok((value, &input[index + 1..]));
        }
    }
    Err(Error::damaged("a length does not end"))
}

#[inline]
pub(crate) fn read_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Error> {
    let (bytes, rest) = input.split_first_chunk().ok_or_else(Error::truncated)?;
    *input = rest;
    Ok(*bytes)
}
