//! Functions that look for one text in another, or compare two.

use arrow::array::ArrayRef;
use arrow::compute::kernels::comparison::{contains, ends_with, starts_with};
use firesteel_types::{Result, Type};
use memchr::memmem::Finder;

use super::{byte_position, count};
use crate::functions::bad_argument;
use crate::functions::comparison::with_arrow;
use crate::functions::like::rows_containing;
use crate::kernel::{Call, Memo};
use crate::properties::Meaning;
use crate::registry::Registry;

pub(super) fn register(r: &mut Registry) {
    for signature in ["string, string -> boolean", "binary, binary -> boolean"] {
        r.add("contains", signature, contains_part).strict().infallible().means(Meaning::TextMatch);
        r.add("startswith", signature, |c| with_arrow(c, starts_with))
            .strict()
            .infallible()
            .means(Meaning::TextMatch);
        r.add("endswith", signature, |c| with_arrow(c, ends_with))
            .strict()
            .infallible()
            .means(Meaning::TextMatch);
    }
    r.add("instr", "string, string -> int", |c| {
        let mut finders = finders();
        c.map(|text: &str, part: &str| Ok(position_of(finders.get(part)?, text).unwrap_or(0)))
    });
    r.add("instr", "string, string, int, int=1 -> int", nth_position);
    r.add("locate position", "string, string, int=1 -> int", locate);
    r.add("find_in_set", "string, string -> int", |c| {
        c.map(|text: &[u8], set: &[u8]| {
            let position = set.split(|byte| *byte == b',').position(|member| member == text);
            position.map_or(0, |at| at as i64 + 1)
        })
    });
    r.add("levenshtein", "string, string -> int", |c| {
        use rapidfuzz::distance::levenshtein::distance;
        c.map(|x: &str, y: &str| {
            let are_ascii = x.is_ascii() && y.is_ascii();
            (if are_ascii {
                distance(x.bytes(), y.bytes())
            } else {
                distance(x.chars(), y.chars())
            }) as i64
        })
    });
    r.define(
        "levenshtein",
        "string, string, int",
        "if(levenshtein(a, b) > c, -1, levenshtein(a, b) + 0 * c)",
    );
    r.add("jaro_winkler_similarity", "string, string -> double?", |c| {
        c.map(|x: &str, y: &str| strsim::jaro_winkler(x, y))
    });
    r.add("luhn_check", "string -> boolean?", |c| c.map(passes_luhn_check));
}

/// Prepares the search for a text once, however many rows look for it.
pub(super) fn finders() -> Memo<Finder<'static>> {
    Memo::new(|part| Ok(Finder::new(part).into_owned()))
}

/// The bytes at which a part that is not empty starts, overlaps included.
pub(super) fn starts_of(part: &Finder<'_>, text: &[u8]) -> impl Iterator<Item = usize> {
    let mut from = 0;
    std::iter::from_fn(move || {
        from += part.find(&text[from..])? + 1;
        Some(from - 1)
    })
}

/// The character at which a part first starts, from 1.
#[inline]
fn position_of(part: &Finder<'_>, text: &str) -> Option<i64> {
    part.find(text.as_bytes()).map(|at| count(&text[..at]) + 1)
}

fn contains_part(c: &Call<'_>) -> Result<ArrayRef> {
    if *c.types[0] == Type::String
        && let Some(part) = c.constant_text(1).filter(|part| !part.is_empty())
    {
        return Ok(rows_containing(&c.args[0], &Finder::new(part), |_| true));
    }
    with_arrow(c, contains)
}

fn locate(c: &Call<'_>) -> Result<ArrayRef> {
    let mut finders = finders();
    c.map(|part: Option<&str>, text: Option<&str>, start: Option<i64>| {
        let Some(start) = start else { return Ok(Some(0)) };
        let (Some(part), Some(text)) = (part, text) else { return Ok(None) };
        if start < 1 || part.is_empty() {
            return Ok(Some(i64::from(start >= 1)));
        }
        let rest = &text[byte_position(text, start as usize - 1)..];
        Ok(Some(position_of(finders.get(part)?, rest).map_or(0, |position| position + start - 1)))
    })
}

/// `instr` with a start, which searches backwards if that is negative.
fn nth_position(c: &Call<'_>) -> Result<ArrayRef> {
    c.map(|text: &str, part: &str, start: i64, nth: i64| {
        let skipped = usize::try_from(nth - 1)
            .map_err(|_| bad_argument("instr", "the occurrence must be positive"))?;
        let starts_part = |at: &usize| text[*at..].starts_with(part);
        let characters = text.char_indices().map(|(at, _)| at);
        let found = match start {
            0 => None,
            1.. => characters.skip(start as usize - 1).filter(starts_part).nth(skipped),
            _ => characters.rev().skip((-start) as usize - 1).filter(starts_part).nth(skipped),
        };
        Ok(found.map_or(0, |at| count(&text[..at]) + 1))
    })
}

fn passes_luhn_check(digits: &[u8]) -> bool {
    let weight = |(at, digit): (usize, &u8)| {
        let digit = u64::from(char::from(*digit).to_digit(10)?);
        Some(if at % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit })
    };
    let sum: Option<u64> = digits.iter().rev().enumerate().map(weight).sum();
    !digits.is_empty() && sum.is_some_and(|sum| sum % 10 == 0)
}
