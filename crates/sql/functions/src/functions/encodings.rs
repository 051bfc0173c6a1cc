//! Bytes as text, and text as bytes.

use std::sync::LazyLock;

use data_encoding::{BASE32, BASE64, BASE64_NOPAD, Encoding};
use firesteel_types::{Error, Result, Type, analysis, runtime};

use super::arithmetic::overflow;
use crate::buffer::TextBuffer;
use crate::kernel::Memo;
use crate::registry::Registry;

/// How many bytes make one line of base64, which has 76 characters.
const BASE64_LINE_BYTES: usize = 57;

pub(super) fn register(r: &mut Registry) {
    r.add("hex", "long -> string", |c| {
        c.write(|out: &mut Vec<u8>, x: i64| push_in_base(out, x as u64, 16))
    });
    r.add("hex", "bytes -> string", |c| {
        c.write(|out: &mut Vec<u8>, bytes: &[u8]| push_hex(out, bytes, b'A'))
    });
    r.add("unhex", "string -> binary?", |c| c.write(push_unhex));
    r.add("bin", "long -> string", |c| {
        c.write(|out: &mut Vec<u8>, x: i64| push_in_base(out, x as u64, 2))
    });
    r.add("conv", "string, int, int -> string?", |c| {
        c.write(|out: &mut Vec<u8>, text: &str, from: i64, to: i64| {
            convert_base(out, text.trim_matches(' '), from, to, c.is_legacy())
        })
    });
    r.add("base64", "bytes -> string", |c| {
        c.write(|out: &mut Vec<u8>, bytes: &[u8]| {
            for (number, line) in bytes.chunks(BASE64_LINE_BYTES).enumerate() {
                out.push_short(if number > 0 { b"\r\n" } else { b"" });
                push_encoded(out, line, &BASE64);
            }
        })
    });
    r.add("unbase64", "string -> binary", |c| {
        let mut digits = Vec::new();
        c.write(|out: &mut Vec<u8>, text: &str| {
            push_unbase64(out, text, &mut digits).ok_or_else(|| unreadable(text, "base64"))
        })
    });
    r.add("to_base32", "bytes -> string", |c| {
        c.write(|out: &mut Vec<u8>, bytes: &[u8]| push_encoded(out, bytes, &BASE32))
    });
    r.add("from_base32", "string -> binary", |c| {
        c.write(|out: &mut Vec<u8>, text: &str| {
            push_decoded(out, text.as_bytes(), &BASE32).ok_or_else(|| unreadable(text, "base32"))
        })
    });
    r.add("to_binary", "string, string~'hex' -> binary?", |c| {
        let mut digits = Vec::new();
        c.write(|out: &mut Vec<u8>, text: &str, format: &str| {
            push_binary(out, text, format, &mut digits)
        })
    });
    r.add("encode", "string, string -> binary?", |c| {
        let mut charsets = Memo::new(Charset::named);
        c.write(|out: &mut Vec<u8>, text: &str, name: &str| {
            charsets.get(name)?.encode(out, text).ok_or_else(|| {
                runtime!(
                    "MALFORMED_CHARACTER_CODING",
                    "'{text:.200}' has a character that {name} lacks."
                )
            })
        })
    });
    r.add("decode", "binary, string -> string?", |c| {
        let mut charsets = Memo::new(Charset::named);
        c.write(|out: &mut Vec<u8>, bytes: &[u8], name: &str| {
            let malformed =
                || runtime!("MALFORMED_CHARACTER_CODING", "Some bytes are not valid {name}.");
            charsets.get(name)?.decode(out, bytes).ok_or_else(malformed)
        })
    });
    r.add("is_valid_utf8", "bytes -> boolean?", |c| {
        c.map(|bytes: &[u8]| str::from_utf8(bytes).is_ok())
    });
    r.add("make_valid_utf8", "bytes -> string?", |c| {
        c.write(|out: &mut Vec<u8>, bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) => out.push_str(text),
            Err(_) => out.push_str(&String::from_utf8_lossy(bytes)),
        })
    });
    r.add("validate_utf8", "bytes -> string?", |c| {
        c.write(|out: &mut Vec<u8>, bytes: &[u8]| {
            let malformed =
                |cause| runtime!("INVALID_UTF8_STRING", "A value is not valid UTF-8: {cause}.");
            str::from_utf8(bytes).map(|text| out.push_str(text)).map_err(malformed)
        })
    });
    r.tries("try_to_binary try_validate_utf8");
}

#[cold]
fn unreadable(text: &str, format: &str) -> Error {
    runtime!(
        "CONVERSION_INVALID_INPUT",
        "'{text:.200}' is not valid {format}. Use try_to_binary to get null instead."
    )
}

/// Appends two hexadecimal digits for each byte. `ten` is the digit for ten, in the wanted case.
#[inline]
pub(super) fn push_hex(out: &mut Vec<u8>, bytes: &[u8], ten: u8) {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { ten - 10 };
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    for (pair, byte) in out[start..].as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [digit(byte >> 4), digit(byte & 15)];
    }
}

/// An odd number of digits is read as if a zero came first.
fn push_unhex(out: &mut Vec<u8>, digits: &[u8]) -> Option<()> {
    /// The value of each digit. Any other byte has one above 15.
    static VALUES: LazyLock<[u8; 256]> = LazyLock::new(|| {
        std::array::from_fn(|byte| char::from(byte as u8).to_digit(16).unwrap_or(16) as u8)
    });
    let values = &*VALUES;
    let mut all_bits = 0;
    let mut value_of = |digit: &u8| {
        all_bits |= values[usize::from(*digit)];
        values[usize::from(*digit)]
    };
    let (odd_digit, pairs) = digits.as_rchunks();
    out.extend(odd_digit.iter().map(&mut value_of));
    out.extend(pairs.iter().map(|[high, low]| value_of(high) << 4 | value_of(low)));
    (all_bits < 16).then_some(())
}

fn push_encoded(out: &mut Vec<u8>, bytes: &[u8], encoding: &Encoding) {
    let start = out.len();
    out.resize(start + encoding.encode_len(bytes.len()), 0);
    encoding.encode_mut(bytes, &mut out[start..]);
}

fn push_decoded(out: &mut Vec<u8>, digits: &[u8], encoding: &Encoding) -> Option<()> {
    let start = out.len();
    out.resize(start + encoding.decode_len(digits.len()).ok()?, 0);
    let length = encoding.decode_mut(digits, &mut out[start..]).ok();
    out.truncate(start + length.unwrap_or(0));
    length.map(drop)
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'+') | (byte == b'/')
}

/// As in MIME, other characters are skipped. `digits` is room in which to do that.
fn push_unbase64(out: &mut Vec<u8>, text: &str, digits: &mut Vec<u8>) -> Option<()> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| {
        let mut specification = BASE64_NOPAD.specification();
        specification.check_trailing_bits = false;
        specification.encoding().expect("it is base64")
    });
    push_decoded(out, text.trim_end_matches('=').as_bytes(), &LENIENT).or_else(|| {
        digits.clear();
        digits.extend(text.bytes().filter(|byte| is_base64(*byte)));
        push_decoded(out, digits, &LENIENT)
    })
}

/// `to_binary`.
fn push_binary(out: &mut Vec<u8>, text: &str, format: &str, digits: &mut Vec<u8>) -> Result<()> {
    let is = |name: &str| format.eq_ignore_ascii_case(name);
    let outcome = if is("hex") {
        push_unhex(out, text.as_bytes())
    } else if is("base64") {
        let is_allowed = |byte: u8| is_base64(byte) | (byte == b'=') | byte.is_ascii_whitespace();
        let are_allowed = text.bytes().fold(true, |all, byte| all & is_allowed(byte));
        push_unbase64(out, text, digits).filter(|()| are_allowed)
    } else if is("utf-8") || is("utf8") {
        out.push_str(text);
        Some(())
    } else {
        return Err(analysis!(
            "DATATYPE_MISMATCH.INVALID_ARG_VALUE",
            "The format must be hex, base64 or utf-8, not {format}."
        ));
    };
    outcome.ok_or_else(|| unreadable(text, format))
}

/// Appends a number in a base of up to 36.
#[inline]
fn push_in_base(out: &mut Vec<u8>, mut number: u64, base: u64) {
    const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut text = [0; 64];
    let mut start = text.len();
    while start == text.len() || number > 0 {
        start -= 1;
        text[start] = DIGITS[(number % base) as usize];
        number /= base;
    }
    out.extend_from_slice(&text[start..]);
}

/// `conv`. It reads digits up to the first that is none, as an unsigned 64-bit number.
///
/// The result is unsigned too, unless the base `to` is negative.
fn convert_base(
    out: &mut Vec<u8>,
    text: &str,
    from: i64,
    to: i64,
    saturates: bool,
) -> Result<Option<()>> {
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
        return Ok(None);
    }
    let is_negative = text.starts_with('-');
    let mut digits =
        text[usize::from(is_negative)..].chars().map_while(|it| it.to_digit(from as u32));
    let number = digits.try_fold(0_u64, |number, digit| {
        number.checked_mul(from as u64)?.checked_add(digit.into())
    });
    let number = number.or(saturates.then_some(u64::MAX)).ok_or_else(|| overflow(&Type::Long))?;
    let has_top_bit = (number as i64) < 0;
    let magnitude = match (to > 0, is_negative) {
        (true, true) if has_top_bit => u64::MAX,
        (true, true) => number.wrapping_neg(),
        (true, false) => number,
        (false, _) => (number as i64).unsigned_abs(),
    };
    if to < 0 && (is_negative || has_top_bit) {
        out.push(b'-');
    }
    push_in_base(out, magnitude, to.unsigned_abs());
    Ok(Some(()))
}

/// The character sets that Spark allows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Charset {
    Ascii,
    Latin1,
    Utf8,
    /// It starts with a mark that gives its byte order.
    Utf16,
    Utf16BigEndian,
    Utf16LittleEndian,
    Utf32,
}

impl Charset {
    fn named(name: &str) -> Result<Self> {
        match &*name.to_uppercase() {
            "US-ASCII" => Ok(Self::Ascii),
            "ISO-8859-1" => Ok(Self::Latin1),
            "UTF-8" => Ok(Self::Utf8),
            "UTF-16" => Ok(Self::Utf16),
            "UTF-16BE" => Ok(Self::Utf16BigEndian),
            "UTF-16LE" => Ok(Self::Utf16LittleEndian),
            "UTF-32" => Ok(Self::Utf32),
            _ => Err(runtime!(
                "INVALID_PARAMETER_VALUE.CHARSET",
                "The charset must be US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE, UTF-16 or UTF-32, not {name}."
            )),
        }
    }

    /// Appends the bytes of a text. None if it lacks one of the characters.
    fn encode(self, out: &mut Vec<u8>, text: &str) -> Option<()> {
        match self {
            Self::Utf8 => out.push_str(text),
            Self::Ascii | Self::Latin1 if text.is_ascii() => out.push_str(text),
            Self::Ascii => return None,
            Self::Latin1 => {
                for character in text.chars() {
                    out.push(u8::try_from(character).ok()?);
                }
            }
            Self::Utf16 | Self::Utf16BigEndian => {
                let mark = (self == Self::Utf16 && !text.is_empty()).then_some(0xfeff);
                out.extend(mark.into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes));
            }
            Self::Utf16LittleEndian => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf32 => out.extend(text.chars().flat_map(|it| u32::from(it).to_be_bytes())),
        }
        Some(())
    }

    /// Appends the text of some bytes. None if they are malformed.
    fn decode(self, out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
        let mut push_utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let (pairs, []) = bytes.as_chunks() else { return None };
            let mut characters = char::decode_utf16(pairs.iter().copied().map(unit));
            characters.try_for_each(|character| character.ok().map(|it| out.push_char(it)))
        };
        match (self, bytes) {
            (Self::Utf16, [0xff, 0xfe, rest @ ..]) | (Self::Utf16LittleEndian, rest) => {
                push_utf16(rest, u16::from_le_bytes)?;
            }
            (Self::Utf16, [0xfe, 0xff, rest @ ..]) | (Self::Utf16 | Self::Utf16BigEndian, rest) => {
                push_utf16(rest, u16::from_be_bytes)?;
            }
            (Self::Utf8, _) => out.push_str(str::from_utf8(bytes).ok()?),
            (Self::Ascii | Self::Latin1, _) if bytes.is_ascii() => out.extend_from_slice(bytes),
            (Self::Ascii, _) => return None,
            (Self::Latin1, _) => bytes.iter().for_each(|byte| out.push_char(char::from(*byte))),
            (Self::Utf32, _) => {
                for unit in bytes.chunks(4) {
                    out.push_char(char::from_u32(u32::from_be_bytes(unit.try_into().ok()?))?);
                }
            }
        }
        Some(())
    }
}
