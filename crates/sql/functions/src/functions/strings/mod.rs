//! Text and bytes, without patterns.
//!
//! Positions and lengths count characters. Most columns are all ASCII, where a character is a byte,
//! and one quick pass over the whole column finds that out.

mod case;
mod joins;
mod parts;
mod searches;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array};
use firesteel_types::Result;

use crate::arrays::{all_bytes, byte_parts};
use crate::buffer::TextBuffer;
use crate::kernel::{Call, Ragged, Texts};
use crate::registry::Registry;
use crate::sizes::check_bytes;

pub(super) use self::joins::Joiner;

pub(super) fn register(r: &mut Registry) {
    const LENGTH: &str = "length len char_length character_length";
    r.add(LENGTH, "string -> int", |c| {
        if is_ascii(&c.args[0]) { byte_lengths(c) } else { c.map(|text: &str| count(text)) }
    })
    .strict()
    .infallible();
    r.add(LENGTH, "binary -> int", byte_lengths).strict().infallible();
    r.add("octet_length", "bytes -> int", byte_lengths);
    r.define("bit_length", "bytes", "octet_length(a) * 8");
    r.add("ascii", "string -> int", |c| {
        c.map(|text: &str| text.chars().next().map_or(0, |first| i64::from(u32::from(first))))
    });
    r.add("chr char", "long -> string", |c| {
        c.write(|out: &mut Vec<u8>, code: i64| {
            if code >= 0 {
                out.push_char(char::from(code as u8));
            }
        })
    });
    r.add("reverse", "string -> string", |c| {
        if is_ascii(&c.args[0]) {
            return reverse_bytes(c);
        }
        c.write(|out: &mut Vec<u8>, text: &str| text.chars().rev().for_each(|it| out.push_char(it)))
    });
    r.add("reverse", "binary -> binary", reverse_bytes);
    r.add("repeat", "string, int -> string", |c| {
        c.write(|out: &mut Vec<u8>, text: &[u8], times: i64| {
            let length = text.len() * times.max(0) as usize;
            check_bytes("repeat", length).map(|()| push_cycled(out, text, length))
        })
    });
    r.define("space", "int", "repeat(' ', a)");
    r.add("quote", "string -> string?", |c| c.write(write_quoted));
    r.add("soundex", "string -> string", |c| c.write(write_soundex));
    r.add("sentences", "string, string='', string='' -> array<array<string!>!>?", |c| {
        c.append(push_sentences)?.into_lists(|sentences| sentences.into_lists(Texts::into_strings))
    });
    case::register(r);
    parts::register(r);
    joins::register(r);
    searches::register(r);
}

/// Whether every value of a column of strings is ASCII.
fn is_ascii(column: &ArrayRef) -> bool {
    all_bytes(column).is_ascii()
}

/// How many characters it has.
#[inline]
pub(super) fn count(text: &str) -> i64 {
    if text.is_ascii() { text.len() as i64 } else { text.chars().count() as i64 }
}

/// The byte at which a text's first `characters` end, or its length if it has fewer.
#[inline]
pub(super) fn byte_position(text: &str, characters: usize) -> usize {
    let start = &text.as_bytes()[..characters.min(text.len())];
    if start.is_ascii() {
        return start.len();
    }
    text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
}

fn byte_lengths(c: &Call<'_>) -> Result<ArrayRef> {
    let (offsets, _) = byte_parts(&c.args[0]);
    let lengths = Vec::from_iter(offsets.windows(2).map(|ends| ends[1] - ends[0]));
    Ok(Arc::new(Int32Array::new(lengths.into(), c.args[0].nulls().cloned())))
}

fn reverse_bytes(c: &Call<'_>) -> Result<ArrayRef> {
    c.write(|out: &mut Vec<u8>, bytes: &[u8]| out.extend(bytes.iter().rev()))
}

/// Appends `pattern` over and over, up to `length` bytes.
#[inline]
fn push_cycled(out: &mut Vec<u8>, pattern: &[u8], length: usize) {
    if let [byte] = pattern {
        return out.push_repeated(*byte, length);
    }
    let start = out.len();
    out.reserve(length);
    out.extend_from_slice(&pattern[..length.min(pattern.len())]);
    while !pattern.is_empty() && out.len() - start < length {
        let written = out.len() - start;
        out.extend_from_within(start..start + written.min(length - written));
    }
}

fn write_quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'\'');
    let mut copied = 0;
    for quote in memchr::memchr_iter(b'\'', text) {
        out.extend_from_slice(&text[copied..quote]);
        out.push(b'\\');
        copied = quote;
    }
    out.extend_from_slice(&text[copied..]);
    out.push(b'\'');
}

fn write_soundex(out: &mut Vec<u8>, text: &[u8]) {
    /// The sound of each letter. A 0 separates equal sounds, and a 7 does not.
    const SOUNDS: &[u8; 26] = b"01230127022455012623017202";
    let sound_of = |letter: &u8| match letter.to_ascii_uppercase() {
        capital @ b'A'..=b'Z' => SOUNDS[usize::from(capital - b'A')],
        _ => b'0',
    };
    let Some(first) = text.first().filter(|first| first.is_ascii_alphabetic()) else {
        return out.extend_from_slice(text);
    };
    let end = out.len() + 4;
    out.push(first.to_ascii_uppercase());
    let mut last = sound_of(first);
    for sound in text[1..].iter().map(sound_of).filter(|sound| *sound != b'7') {
        if out.len() == end {
            break;
        }
        if sound != last && sound != b'0' {
            out.push(sound);
        }
        last = sound;
    }
    out.resize(end, b'0');
}

/// Adds the words of each sentence. A full stop ends one unless a small letter comes next.
fn push_sentences(sentences: &mut Ragged<Texts>, text: &str) {
    let mut chunks = text.split_whitespace().peekable();
    while let Some(chunk) = chunks.next() {
        for word in chunk.split(|it: char| !it.is_alphanumeric() && !"'-._".contains(it)) {
            let word = word.trim_matches(|it: char| !it.is_alphanumeric());
            if !word.is_empty() {
                sentences.items.push(word.as_bytes());
            }
        }
        let end = chunk.trim_end_matches(['"', '\'', ')']);
        let ends_sentence = chunks.peek().is_none_or(|next| {
            end.ends_with(['!', '?'])
                || (end.ends_with('.') && !next.starts_with(char::is_lowercase))
        });
        if ends_sentence {
            sentences.end_row();
        }
    }
}
