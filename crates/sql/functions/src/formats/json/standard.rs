//! Passes over values that are standard JSON, for a caller that needs only their ends.
//!
//! These functions keep no state, which makes them about twice as fast as [`Tokens`](super::tokens::Tokens).
//! Each takes the position where a value starts, and gives the one after it. `None` does not mean
//! that the text is malformed, only that it is unusual, and that the tokens must decide.

use super::scanner::{digits_end, find_special};

/// The stack of open objects and arrays is the bits of one integer.
pub(super) const DEEPEST_SKIPPED: usize = 60;

/// Which spellings of a value are passed over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Any,
    /// Only one that Spark would write again as it is: no white space, escape or fraction.
    Canonical,
}

#[inline(always)]
pub(super) fn string_end(bytes: &[u8], start: usize, spelling: Spelling) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at = find_special(bytes, at, b'"');
        match &bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            _ if spelling == Spelling::Canonical => return None,
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => at += 2,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => at += 6,
            _ => return None,
        }
    }
}

/// The end of a number's sign and whole part.
#[inline(always)]
pub(super) fn integer_end(bytes: &[u8], start: usize) -> Option<usize> {
    let first_digit = if bytes.get(start) == Some(&b'-') { start + 1 } else { start };
    let end = digits_end(bytes, first_digit);
    let has_leading_zero = *bytes.get(first_digit)? == b'0' && end > first_digit + 1;
    (end > first_digit && !has_leading_zero).then_some(end)
}

#[inline(always)]
pub(super) fn number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let some_digits = |start| Some(digits_end(bytes, start)).filter(|end| *end > start);
    let mut end = integer_end(bytes, start)?;
    if bytes.get(end) == Some(&b'.') {
        end = some_digits(end + 1)?;
    }
    match &bytes[end..] {
        [b'e' | b'E', b'+' | b'-', ..] => some_digits(end + 2),
        [b'e' | b'E', ..] => some_digits(end + 1),
        _ => Some(end),
    }
}

/// The end of `true`, `false` or `null`. The caller must check that the word does not go on.
#[inline(always)]
pub(super) fn word_end(bytes: &[u8], start: usize) -> Option<usize> {
    match &bytes[start..] {
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(start + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(start + 5),
        _ => None,
    }
}

#[inline(always)]
fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    match bytes.get(start)? {
        b'"' => string_end(bytes, start, Spelling::Any),
        b'-' | b'0'..=b'9' => number_end(bytes, start),
        b'{' | b'[' => container_end(bytes, start, Spelling::Any),
        _ => word_end(bytes, start),
    }
}

/// The end of an array, given how to find that of each element.
#[inline(always)]
pub(super) fn array_end(
    bytes: &[u8],
    start: usize,
    element_end: impl Fn(usize) -> Option<usize>,
) -> Option<usize> {
    let mut at = blanks_end(bytes, start + 1);
    if *bytes.get(at)? == b']' {
        return Some(at + 1);
    }
    loop {
        at = blanks_end(bytes, element_end(at)?);
        match bytes.get(at)? {
            b',' => at = blanks_end(bytes, at + 1),
            b']' => return Some(at + 1),
            _ => return None,
        }
    }
}

#[inline(always)]
fn blanks_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

/// The end of the object or the array that starts at `at`.
#[inline(never)]
pub(super) fn container_end(bytes: &[u8], mut at: usize, spelling: Spelling) -> Option<usize> {
    let is_canonical = spelling == Spelling::Canonical;
    let significant = |at| if is_canonical { at } else { blanks_end(bytes, at) };
    // Below a leading one, there is a one for each open object and a zero for each open array.
    let mut open = 1_u64;
    loop {
        let first = *bytes.get(at)?;
        let mut has_value_ended = true;
        at = match first {
            b'"' => string_end(bytes, at, spelling)?,
            b'-' if is_canonical && bytes.get(at + 1) == Some(&b'0') => return None,
            b'-' | b'0'..=b'9' if is_canonical => integer_end(bytes, at)?,
            b'-' | b'0'..=b'9' => number_end(bytes, at)?,
            b'{' | b'[' if open >> DEEPEST_SKIPPED == 0 => {
                open = open << 1 | u64::from(first == b'{');
                let inside = significant(at + 1);
                has_value_ended = matches!(bytes.get(inside), Some(b'}' | b']'));
                inside
            }
            _ => word_end(bytes, at)?,
        };
        while has_value_ended {
            at = significant(at);
            match (bytes.get(at)?, open & 1) {
                (b',', _) => {
                    at = significant(at + 1);
                    has_value_ended = false;
                }
                (b'}', 1) | (b']', 0) => {
                    at += 1;
                    open >>= 1;
                    if open == 1 {
                        return Some(at);
                    }
                }
                _ => return None,
            }
        }
        if open & 1 == 1 {
            bytes.get(at).filter(|quote| **quote == b'"')?;
            at = significant(string_end(bytes, at, spelling)?);
            bytes.get(at).filter(|colon| **colon == b':')?;
            at = significant(at + 1);
        }
    }
}

/// Passes over each field whose name's number is not below `wanted`.
#[inline(always)]
pub(super) fn unwanted_from(wanted: usize) -> impl Fn(usize, &[u8], usize) -> Option<usize> + Copy {
    move |number, bytes, start| if number < wanted { None } else { value_end(bytes, start) }
}
