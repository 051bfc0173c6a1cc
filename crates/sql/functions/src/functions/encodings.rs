//! Bytes as text, and text as bytes.

use data_encoding::{BASE32, BASE64, BASE64_NOPAD, HEXUPPER, HEXUPPER_PERMISSIVE};
use firesteel_types::{Result, analysis, runtime};

use super::arithmetic::overflow;
use crate::registry::Registry;

const BASE64_LINE: usize = 76;

pub(super) fn register(r: &mut Registry) {
    r.add("hex", "long -> string", |c| c.map(|x: i64| format!("{x:X}")));
    r.add("hex", "bytes -> string", |c| c.map(|bytes: &[u8]| HEXUPPER.encode(bytes)));
    r.add("unhex", "string -> binary?", |c| c.map(|s: &str| unhex(s)));
    r.add("bin", "long -> string", |c| c.map(|x: i64| format!("{x:b}")));
    r.add("conv", "string, int, int -> string?", |c| {
        c.map(|s: &str, from: i64, to: i64| {
            convert_base(s.trim_matches(' '), from, to, c.is_legacy())
        })
    });
    r.add("base64", "bytes -> string", |c| {
        c.map(|bytes: &[u8]| {
            Vec::from_iter(bytes.chunks(BASE64_LINE / 4 * 3).map(|it| BASE64.encode(it)))
                .join("\r\n")
        })
    });
    r.add("unbase64", "string -> binary", |c| {
        c.map(|s: &str| unbase64(s).ok_or_else(|| unreadable(s, "base64")))
    });
    r.add("to_base32", "bytes -> string", |c| c.map(|bytes: &[u8]| BASE32.encode(bytes)));
    r.add("from_base32", "string -> binary", |c| {
        c.map(|s: &str| BASE32.decode(s.as_bytes()).map_err(|_| unreadable(s, "base32")))
    });
    r.add("to_binary", "string, string~'hex' -> binary?", |c| {
        c.map(|s: &str, format: &str| {
            let bytes = match &*format.to_lowercase() {
                "hex" => unhex(s),
                "base64" => unbase64(s).filter(|_| {
                    s.bytes().all(|it| is_base64(it) || it == b'=' || it.is_ascii_whitespace())
                }),
                "utf-8" | "utf8" => Some(s.into()),
                _ => {
                    return Err(analysis!(
                        "DATATYPE_MISMATCH.INVALID_ARG_VALUE",
                        "The format must be hex, base64 or utf-8, not {format}."
                    ));
                }
            };
            bytes.ok_or_else(|| unreadable(s, format))
        })
    });
    r.add("encode", "string, string -> binary?", |c| {
        c.map(|s: &str, charset: &str| encode(s, charset))
    });
    r.add("decode", "binary, string -> string?", |c| {
        c.map(|bytes: &[u8], charset: &str| decode(bytes, charset))
    });
    r.add("is_valid_utf8", "bytes -> boolean?", |c| {
        c.map(|bytes: &[u8]| str::from_utf8(bytes).is_ok())
    });
    r.add("make_valid_utf8", "bytes -> string?", |c| {
        c.map(|bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned())
    });
    r.add("validate_utf8", "bytes -> string?", |c| {
        c.map(|bytes: &[u8]| {
            String::from_utf8(bytes.to_vec()).map_err(|error| {
                runtime!("INVALID_UTF8_STRING", "A value is not valid UTF-8: {error}.")
            })
        })
    });
    r.tries("try_to_binary try_validate_utf8");
}

fn unreadable(text: &str, format: &str) -> firesteel_types::Error {
    runtime!(
        "CONVERSION_INVALID_INPUT",
        "'{text:.200}' is not valid {format}. Use try_to_binary to get null instead."
    )
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    HEXUPPER_PERMISSIVE.decode(format!("{}{text}", "0".repeat(text.len() % 2)).as_bytes()).ok()
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/".contains(&byte)
}

/// As in MIME, other characters are skipped.
fn unbase64(text: &str) -> Option<Vec<u8>> {
    static LENIENT: std::sync::LazyLock<data_encoding::Encoding> = std::sync::LazyLock::new(|| {
        let mut specification = BASE64_NOPAD.specification();
        specification.check_trailing_bits = false;
        specification.encoding().expect("it is base64")
    });
    LENIENT.decode(&Vec::from_iter(text.bytes().filter(|it| is_base64(*it)))).ok()
}

/// Reads digits up to the first that is none, as an unsigned 64-bit number.
fn convert_base(text: &str, from: i64, to: i64, saturates: bool) -> Result<Option<String>> {
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
        return Ok(None);
    }
    let is_negative = text.starts_with('-');
    let mut digits =
        text[usize::from(is_negative)..].chars().map_while(|it| it.to_digit(from as u32));
    let number = digits.try_fold(0_u64, |number, digit| {
        number.checked_mul(from as u64)?.checked_add(digit.into())
    });
    let number = number
        .or(saturates.then_some(u64::MAX))
        .ok_or_else(|| overflow(&firesteel_types::Type::Long))?;
    let (mut rest, has_sign) = match (to > 0, (number as i64) < 0) {
        (true, is_large) if is_negative => {
            (if is_large { u64::MAX } else { number.wrapping_neg() }, false)
        }
        (true, _) => (number, false),
        (false, is_large) => ((number as i64).unsigned_abs(), is_negative || is_large),
    };
    let mut written = Vec::new();
    while written.is_empty() || rest > 0 {
        written.extend(char::from_digit((rest % to.unsigned_abs()) as u32, 36));
        rest /= to.unsigned_abs();
    }
    Ok(Some(
        String::from_iter(written.into_iter().chain(has_sign.then_some('-')).rev()).to_uppercase(),
    ))
}

fn unknown_charset(charset: &str) -> firesteel_types::Error {
    runtime!(
        "INVALID_PARAMETER_VALUE.CHARSET",
        "The charset must be US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE, UTF-16 or UTF-32, not {charset}."
    )
}

fn encode(text: &str, charset: &str) -> Result<Vec<u8>> {
    let bytes = match &*charset.to_uppercase() {
        "UTF-8" => Some(text.into()),
        "US-ASCII" => text.is_ascii().then(|| text.into()),
        "ISO-8859-1" => text.chars().map(|it| u8::try_from(it).ok()).collect(),
        "UTF-16BE" => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        "UTF-16LE" => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        "UTF-16" => Some(
            (!text.is_empty())
                .then_some(0xfeff)
                .into_iter()
                .chain(text.encode_utf16())
                .flat_map(u16::to_be_bytes)
                .collect(),
        ),
        "UTF-32" => Some(text.chars().flat_map(|it| u32::from(it).to_be_bytes()).collect()),
        _ => return Err(unknown_charset(charset)),
    };
    bytes.ok_or_else(|| {
        runtime!(
            "MALFORMED_CHARACTER_CODING",
            "'{text:.200}' has a character that {charset} lacks."
        )
    })
}

fn decode(bytes: &[u8], charset: &str) -> Result<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok(),
        _ => None,
    };
    let text = match (&*charset.to_uppercase(), bytes) {
        ("UTF-8", _) => String::from_utf8(bytes.to_vec()).ok(),
        ("US-ASCII", _) if !bytes.is_ascii() => None,
        ("US-ASCII" | "ISO-8859-1", _) => Some(bytes.iter().copied().map(char::from).collect()),
        ("UTF-16", [0xff, 0xfe, rest @ ..]) | ("UTF-16LE", rest) => utf16(rest, u16::from_le_bytes),
        ("UTF-16", [0xfe, 0xff, rest @ ..]) | ("UTF-16" | "UTF-16BE", rest) => {
            utf16(rest, u16::from_be_bytes)
        }
        ("UTF-32", _) => bytes
            .chunks(4)
            .map(|it| char::from_u32(u32::from_be_bytes(it.try_into().ok()?)))
            .collect(),
        _ => return Err(unknown_charset(charset)),
    };
    text.ok_or_else(|| {
        runtime!("MALFORMED_CHARACTER_CODING", "Some bytes are not valid {charset}.")
    })
}
