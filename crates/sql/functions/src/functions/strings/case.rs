//! Functions that change text character by character.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use firesteel_types::Result;

use super::is_ascii;
use crate::arrays::{all_bytes, from_zero};
use crate::buffer::TextBuffer;
use crate::kernel::Call;
use crate::registry::Registry;

pub(super) fn register(r: &mut Registry) {
    r.add("upper ucase", "string -> string", |c| {
        if is_ascii(&c.args[0]) {
            return map_ascii(&c.args[0], |byte| byte.to_ascii_uppercase());
        }
        c.write(write_upper)
    })
    .strict()
    .infallible();
    r.add("lower lcase", "string -> string", |c| {
        if is_ascii(&c.args[0]) {
            return map_ascii(&c.args[0], |byte| byte.to_ascii_lowercase());
        }
        c.write(write_lower)
    })
    .strict()
    .infallible();
    r.add("initcap", "string -> string", |c| c.write(write_capitalised));
    r.add("translate", "string, string, string -> string", translate);
    r.add("mask", "string, string='X', string='x', string='n', string=null -> string?", mask);
}

/// Changes every byte of a column of ASCII strings, which keep their lengths.
#[inline]
fn map_ascii(column: &ArrayRef, change: impl Fn(u8) -> u8) -> Result<ArrayRef> {
    let bytes = Vec::from_iter(all_bytes(column).iter().map(|byte| change(*byte)));
    let offsets = from_zero(column.as_string::<i32>().offsets());
    Ok(Arc::new(StringArray::try_new(offsets, bytes.into(), column.nulls().cloned())?))
}

fn write_upper(out: &mut Vec<u8>, text: &str) {
    if text.is_ascii() {
        return out.extend(text.bytes().map(|byte| byte.to_ascii_uppercase()));
    }
    for character in text.chars() {
        if character.is_ascii() {
            out.push(character.to_ascii_uppercase() as u8);
        } else {
            character.to_uppercase().for_each(|capital| out.push_char(capital));
        }
    }
}

fn write_lower(out: &mut Vec<u8>, text: &str) {
    if text.is_ascii() {
        return out.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
    }
    let start = out.len();
    for character in text.chars() {
        match character {
            _ if character.is_ascii() => out.push(character.to_ascii_lowercase() as u8),
            // This is the one letter whose small form depends on its neighbours.
            'Σ' => {
                out.truncate(start);
                return out.push_str(&text.to_lowercase());
            }
            _ => character.to_lowercase().for_each(|small| out.push_char(small)),
        }
    }
}

/// Appends text with a capital at the start of each word, and no others. Only spaces end words.
fn write_capitalised(out: &mut Vec<u8>, text: &str) {
    if text.is_ascii() {
        let mut previous = b' ';
        return out.extend(text.bytes().map(|byte| {
            let starts_word = std::mem::replace(&mut previous, byte) == b' ';
            if starts_word { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() }
        }));
    }
    for (at, word) in text.split(' ').enumerate() {
        if at > 0 {
            out.push(b' ');
        }
        let Some(first) = word.chars().next() else { continue };
        // A capital may be several letters, as that of a ligature is.
        let mut capitals = first.to_uppercase();
        capitals.next().into_iter().for_each(|capital| out.push_char(capital));
        capitals.flat_map(char::to_lowercase).for_each(|small| out.push_char(small));
        let start = out.len();
        write_lower(out, word);
        out.drain(start..start + first.to_lowercase().map(char::len_utf8).sum::<usize>());
    }
}

fn translate(c: &Call<'_>) -> Result<ArrayRef> {
    // The result of a character is `None` if it is dropped.
    let translated = |character: char, from: &str, to: &str| {
        let position = from.chars().position(|own| own == character);
        position.map_or(Some(character), |position| to.chars().nth(position))
    };
    let (Some(from), Some(to)) = (c.constant_text(1), c.constant_text(2)) else {
        return c.write(|out: &mut Vec<u8>, text: &str, from: &str, to: &str| {
            text.chars().filter_map(|it| translated(it, from, to)).for_each(|it| out.push_char(it));
        });
    };
    map_characters(c, |character| translated(character, from, to))
}

fn mask(c: &Call<'_>) -> Result<ArrayRef> {
    let masked = |character: char, [upper, lower, digit, other]: [Option<&str>; 4]| {
        let mask = match character {
            _ if character.is_uppercase() => upper,
            _ if character.is_lowercase() => lower,
            _ if character.is_numeric() => digit,
            _ => other,
        };
        mask.and_then(|mask| mask.chars().next()).unwrap_or(character)
    };
    if c.args[1..].iter().all(|mask| mask.len() == 1) {
        let masks = [1, 2, 3, 4].map(|at| c.constant_text(at));
        return map_characters(c, |character| Some(masked(character, masks)));
    }
    type Mask<'a> = Option<&'a str>;
    c.write(|out: &mut Vec<u8>, text: &str, upper: Mask, lower: Mask, digit: Mask, other: Mask| {
        text.chars().for_each(|it| out.push_char(masked(it, [upper, lower, digit, other])));
    })
}

/// Replaces or drops each character of the first argument, with a table for the ASCII ones.
fn map_characters(c: &Call<'_>, change: impl Fn(char) -> Option<char>) -> Result<ArrayRef> {
    let of_ascii: [Option<char>; 128] = std::array::from_fn(|code| change(char::from(code as u8)));
    if is_ascii(&c.args[0]) && of_ascii.iter().all(|it| it.is_some_and(|it| it.is_ascii())) {
        let bytes = of_ascii.map(|result| result.unwrap_or_default() as u8);
        return map_ascii(&c.args[0], |byte| bytes[usize::from(byte & 0x7f)]);
    }
    c.write(|out: &mut Vec<u8>, text: &str| {
        let result_of = |it: char| of_ascii.get(it as usize).copied().unwrap_or_else(|| change(it));
        text.chars().filter_map(result_of).for_each(|result| out.push_char(result));
    })
}
