//! Functions that cut text, or pad it.

use std::ops::Range;

use arrow::array::ArrayRef;
use firesteel_types::{Result, runtime};

use super::searches::{finders, starts_of};
use super::{byte_position, count, is_ascii, push_cycled};
use crate::arrays::byte_parts;
use crate::buffer::TextBuffer;
use crate::functions::arrays::index_of_zero;
use crate::kernel::{Call, Reader};
use crate::registry::Registry;
use crate::sizes::check_bytes;

/// An end of a text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Left,
    Right,
    Both,
}

pub(super) fn register(r: &mut Registry) {
    r.add("substring substr", "string, int, int=2147483647 -> string", |c| {
        if is_ascii(&c.args[0]) {
            return substring_of_bytes(c);
        }
        c.write(|out: &mut Vec<u8>, text: &str, start: i64, length: i64| {
            out.push_str(substring(text, start, length));
        })
    })
    .strict()
    .infallible();
    r.add("substring substr", "binary, int, int=2147483647 -> binary", substring_of_bytes)
        .strict()
        .infallible();
    r.define("left", "bytes, int", "substring(a, 1, b)");
    r.define(
        "right",
        "string, int -> ?",
        "substring(a, -greatest(b, 1), if(b > length(a), 2147483647, b))",
    );
    r.define(
        "overlay",
        "bytes, bytes, int, int=-1",
        "concat(substring(a, 1, c - 1), b, substring(a, c + if(d < 0, length(b), d)))",
    );

    r.add("trim btrim", "string -> string", |c| trim_spaces(c, Side::Both)).strict().infallible();
    r.add("ltrim", "string -> string", |c| trim_spaces(c, Side::Left)).strict().infallible();
    r.add("rtrim", "string -> string", |c| trim_spaces(c, Side::Right)).strict().infallible();
    r.add("trim", "string, string -> string", |c| trim_any(c, Side::Both)).strict().infallible();
    r.add("ltrim", "string, string -> string", |c| trim_any(c, Side::Left)).strict().infallible();
    r.add("rtrim", "string, string -> string", |c| trim_any(c, Side::Right)).strict().infallible();
    r.define("btrim", "string, string", "trim(b, a)");

    r.add("lpad", "string, int, string=' ' -> string", |c| pad_text(c, Side::Left));
    r.add("rpad", "string, int, string=' ' -> string", |c| pad_text(c, Side::Right));
    r.add("lpad", "binary, int, binary=X'00' -> binary", |c| pad_bytes(c, Side::Left));
    r.add("rpad", "binary, int, binary=X'00' -> binary", |c| pad_bytes(c, Side::Right));
    // What a column of CHAR or VARCHAR stores.
    r.add("__bounded", "string, int, boolean -> string", |c| {
        c.write(|out: &mut Vec<u8>, text: &str, length: i64, is_padded: bool| {
            match count(text.trim_end_matches(' ')) {
                found if found > length => Err(runtime!(
                    "EXCEED_LIMIT_LENGTH",
                    "Text of {found} characters does not fit a column of {length}."
                )),
                _ => write_padded(out, text, length, if is_padded { " " } else { "" }, Side::Right),
            }
        })
    });

    r.add("substring_index", "string, string, int -> string", substring_index);
    r.add("split_part", "string, string, int -> string?", split_part);
}

/// Which of `total` items a substring has. Its start counts from 1, or back from -1.
#[inline]
fn span(total: i64, start: i64, length: i64) -> Range<usize> {
    let first = if start < 0 { total + start } else { (start - 1).max(0) };
    let from = first.max(0).min(total);
    from as usize..(first + length).max(from).min(total) as usize
}

fn substring(text: &str, start: i64, length: i64) -> &str {
    // Only a start from the end needs the exact number of characters.
    let span = span(if start < 0 { count(text) } else { text.len() as i64 }, start, length);
    let rest = &text[byte_position(text, span.start)..];
    &rest[..byte_position(rest, span.len())]
}

/// Copies the part of each value of the first argument that `part_of` chooses, given its row.
#[inline]
fn copy_parts(
    c: &Call<'_>,
    part_of: impl Fn(usize, &[u8]) -> Option<Range<usize>>,
) -> Result<ArrayRef> {
    let (offsets, bytes) = byte_parts(&c.args[0]);
    let (values, last_row) = (Reader::<&[u8]>::new(&c.args[0]), offsets.len() - 2);
    c.write_rows(|row, out| {
        let part = part_of(row, values.get(row)?)?;
        let start = offsets[row.min(last_row)] as usize;
        out.push_part(bytes, start + part.start..start + part.end);
        Some(())
    })
}

fn substring_of_bytes(c: &Call<'_>) -> Result<ArrayRef> {
    let (starts, lengths) = (Reader::new(&c.args[1]), Reader::new(&c.args[2]));
    copy_parts(c, |row, bytes| Some(span(bytes.len() as i64, starts.get(row)?, lengths.get(row)?)))
}

fn trim_spaces(c: &Call<'_>, side: Side) -> Result<ArrayRef> {
    let kept_part = |text: &[u8]| {
        let mut part = 0..text.len();
        while side != Side::Left && !part.is_empty() && text[part.end - 1] == b' ' {
            part.end -= 1;
        }
        while side != Side::Right && !part.is_empty() && text[part.start] == b' ' {
            part.start += 1;
        }
        part
    };
    // Most columns that are trimmed turn out to need nothing.
    let (offsets, bytes) = byte_parts(&c.args[0]);
    let mut texts = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]);
    if texts.all(|text| kept_part(text).len() == text.len()) {
        return Ok(c.args[0].clone());
    }
    copy_parts(c, |_, text| Some(kept_part(text)))
}

/// Trims the second argument of any of the characters in the first.
fn trim_any(c: &Call<'_>, side: Side) -> Result<ArrayRef> {
    c.write(|out: &mut Vec<u8>, unwanted: &str, text: &str| {
        let is_unwanted = |character: char| unwanted.chars().any(|own| own == character);
        out.push_str(match side {
            Side::Left => text.trim_start_matches(is_unwanted),
            Side::Right => text.trim_end_matches(is_unwanted),
            Side::Both => text.trim_matches(is_unwanted),
        });
    })
}

fn pad_text(c: &Call<'_>, side: Side) -> Result<ArrayRef> {
    if is_ascii(&c.args[0]) && is_ascii(&c.args[2]) {
        return pad_bytes(c, side);
    }
    c.write(|out: &mut Vec<u8>, text: &str, length: i64, pad: &str| {
        write_padded(out, text, length, pad, side)
    })
}

fn pad_bytes(c: &Call<'_>, side: Side) -> Result<ArrayRef> {
    c.write(|out: &mut Vec<u8>, bytes: &[u8], length: i64, pad: &[u8]| {
        let length = length.max(0) as usize;
        let kept = &bytes[..length.min(bytes.len())];
        push_with_padding(
            out,
            kept,
            pad,
            if pad.is_empty() { 0 } else { length - kept.len() },
            side,
        )
    })
}

/// Appends text that has been cut or padded to `length` characters.
fn write_padded(out: &mut Vec<u8>, text: &str, length: i64, pad: &str, side: Side) -> Result<()> {
    let missing = length - count(text);
    if missing <= 0 || pad.is_empty() {
        out.push_str(substring(text, 1, length));
        return Ok(());
    }
    let (whole_pads, more_characters) = (missing / count(pad), missing % count(pad));
    let padding_bytes =
        whole_pads as usize * pad.len() + byte_position(pad, more_characters as usize);
    push_with_padding(out, text.as_bytes(), pad.as_bytes(), padding_bytes, side)
}

#[inline]
fn push_with_padding(
    out: &mut Vec<u8>,
    value: &[u8],
    pad: &[u8],
    padding_bytes: usize,
    side: Side,
) -> Result<()> {
    if side == Side::Left {
        check_bytes("lpad", padding_bytes)?;
        push_cycled(out, pad, padding_bytes);
        out.extend_from_slice(value);
    } else {
        check_bytes("rpad", padding_bytes)?;
        out.extend_from_slice(value);
        push_cycled(out, pad, padding_bytes);
    }
    Ok(())
}

/// What comes before a delimiter's nth occurrence, or after its nth from the end.
fn substring_index(c: &Call<'_>) -> Result<ArrayRef> {
    let mut finders = finders();
    c.write(|out: &mut Vec<u8>, text: &[u8], delimiter: &str, nth: i64| {
        if nth == 0 || delimiter.is_empty() {
            return Ok(());
        }
        let skipped = nth.unsigned_abs() as usize - 1;
        let part = if nth > 0 {
            0..starts_of(finders.get(delimiter)?, text).nth(skipped).unwrap_or(text.len())
        } else {
            let delimiter = delimiter.as_bytes();
            let candidates = memchr::memrchr_iter(delimiter[0], text);
            let found = candidates.filter(|at| text[*at..].starts_with(delimiter)).nth(skipped);
            found.map_or(0, |at| at + delimiter.len())..text.len()
        };
        out.push_part(text, part);
        Ok(())
    })
}

/// The nth of the parts between delimiters, or the nth from the end.
fn split_part(c: &Call<'_>) -> Result<ArrayRef> {
    let mut finders = finders();
    let mut ends = Vec::new();
    c.write(|out: &mut Vec<u8>, text: &[u8], delimiter: &str, nth: i64| {
        if nth == 0 {
            return Err(index_of_zero());
        }
        ends.clear();
        if !delimiter.is_empty() {
            let needed = usize::try_from(nth).unwrap_or(usize::MAX);
            let finder = finders.get(delimiter)?;
            let mut from = 0;
            while ends.len() < needed
                && let Some(distance) = finder.find(&text[from..])
            {
                ends.push(from + distance);
                from += distance + delimiter.len();
            }
        }
        ends.push(text.len());
        let part = if nth > 0 { nth - 1 } else { ends.len() as i64 + nth } as usize;
        if let Some(end) = ends.get(part) {
            let start = part.checked_sub(1).map_or(0, |before| ends[before] + delimiter.len());
            out.push_part(text, start..*end);
        }
        Ok(())
    })
}
