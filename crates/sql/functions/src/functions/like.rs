//! `LIKE`, in which `%` stands for any text and `_` for any one character.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use firesteel_types::{Result, analysis};
use memchr::memmem::Finder;

use crate::arrays::byte_parts;
use crate::buffer::TextBuffer;
use crate::kernel::{Call, Memo};
use crate::properties::{Failure, Meaning};
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.add("like", r"string, string, string~'\\' -> boolean", like)
        .strict()
        .fails(Failure::UnlessPatternIsConstant)
        .means(Meaning::TextMatch);
    r.define("ilike", r"string, string, string~'\\'", "like(lower(a), lower(b), c)");
    r.rule("likeany", "string, string, string...", |b, args| {
        each_like(b, &args, "a like b").map(Expr::any)
    });
    r.rule("likeall", "string, string, string...", |b, args| {
        each_like(b, &args, "a like b").map(Expr::all)
    });
    r.rule("notlikeany", "string, string, string...", |b, args| {
        each_like(b, &args, "a not like b").map(Expr::any)
    });
    r.rule("notlikeall", "string, string, string...", |b, args| {
        each_like(b, &args, "a not like b").map(Expr::all)
    });
}

fn each_like(b: &Builder, args: &[Expr], test: &'static str) -> Result<Vec<Expr>> {
    args[1..].iter().map(|pattern| b.expand(test, &[args[0].clone(), pattern.clone()])).collect()
}

fn like(c: &Call<'_>) -> Result<ArrayRef> {
    let about_patterns = Call {
        ty: c.types[1],
        rows: c.args[1].len().max(c.args[2].len()),
        ..c.with_args(c.args[1..].to_vec())
    };
    let c = c.with_args(vec![c.args[0].clone(), about_patterns.write(write_with_backslashes)?]);
    let Some(pattern) = c.constant_text(1).map(Pattern::new) else {
        let mut patterns = Memo::new(|text| Ok(Pattern::new(text)));
        return c.map(|text: &str, pattern: &str| patterns.get(pattern).map(|it| it.matches(text)));
    };
    match pattern.text_to_look_for() {
        Some(part) => Ok(rows_containing(&c.args[0], part, |text| pattern.matches(text))),
        None => c.map(|text: &str| pattern.matches(text)),
    }
}

/// Appends the same pattern with a backslash as its escape.
fn write_with_backslashes(out: &mut Vec<u8>, pattern: &str, escape: &str) -> Result<()> {
    let escape: char = escape.parse().map_err(|_| {
        analysis!("INVALID_ESCAPE_CHAR", "The escape must be one character, not '{escape}'.")
    })?;
    let misplaced = || {
        analysis!(
            "INVALID_FORMAT.ESC_IN_THE_MIDDLE",
            "In '{pattern}', {escape} must be followed by %, _ or itself."
        )
    };
    let mut rest = pattern.chars();
    while let Some(mut character) = rest.next() {
        if character == escape || character == '\\' {
            out.push(b'\\');
        }
        if character == escape {
            let escaped = rest.next().filter(|next| ['%', '_', escape].contains(next));
            character = escaped.ok_or_else(misplaced)?;
        }
        out.push_char(character);
    }
    Ok(())
}

/// Whether each row of strings contains `part` and passes `test`.
///
/// It searches all the column's bytes at once. Vector instructions pay on a long text, where
/// starting a search for each short row would cost more than the search.
pub(super) fn rows_containing(
    column: &ArrayRef,
    part: &Finder<'_>,
    test: impl Fn(&str) -> bool,
) -> ArrayRef {
    let (offsets, bytes) = byte_parts(column);
    let texts = column.as_string::<i32>();
    let (rows, end) = (column.len(), offsets[column.len()] as usize);
    let mut bits = vec![0_u8; rows.div_ceil(8)];
    let mut row = 0;
    while row < rows
        && let Some(distance) = part.find(&bytes[offsets[row] as usize..end])
    {
        let start = offsets[row] as usize + distance;
        while offsets[row + 1] as usize <= start {
            row += 1;
        }
        // If this occurrence runs into the next row, so would any later one.
        let is_within_row = start + part.needle().len() <= offsets[row + 1] as usize;
        bits[row / 8] |= u8::from(is_within_row && test(texts.value(row))) << (row % 8);
        row += 1;
    }
    Arc::new(BooleanArray::new(BooleanBuffer::new(bits.into(), 0, rows), column.nulls().cloned()))
}

/// A pattern, cut at each `%`. It has at least one segment, which may be empty.
struct Pattern(Vec<Segment>);

/// A part of a pattern that matches a fixed number of characters.
struct Segment {
    /// The text before its first `_`.
    start: Finder<'static>,
    /// The text after each `_`.
    after_gaps: Vec<String>,
    characters: usize,
}

impl Pattern {
    /// From a pattern whose escape is a backslash.
    fn new(pattern: &str) -> Self {
        let mut segments = Vec::new();
        let (mut texts, mut text) = (Vec::new(), String::new());
        let mut rest = pattern.chars().chain(['%']);
        while let Some(character) = rest.next() {
            match character {
                '_' | '%' => texts.push(std::mem::take(&mut text)),
                '\\' => text.extend(rest.next()),
                other => text.push(other),
            }
            if character == '%' {
                segments.push(Segment::new(std::mem::take(&mut texts)));
            }
        }
        Self(segments)
    }

    /// Some text that every match contains, unless a test of its start or end would be quicker.
    fn text_to_look_for(&self) -> Option<&Finder<'static>> {
        let [first, inner @ .., last] = &self.0[..] else { return None };
        let longest = inner.iter().map(|it| &it.start).max_by_key(|it| it.needle().len())?;
        let is_unanchored = first.characters == 0 && last.characters == 0;
        (is_unanchored && !longest.needle().is_empty()).then_some(longest)
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        let [first, inner @ .., last] = &self.0[..] else {
            return self.0[0].strip_from_start(text) == Some("");
        };
        let middle = first.strip_from_start(text).and_then(|rest| last.strip_from_end(rest));
        // Taking each segment as early as possible leaves the most room for those after it.
        middle
            .and_then(|middle| inner.iter().try_fold(middle, |rest, it| it.skip_past(rest)))
            .is_some()
    }
}

impl Segment {
    /// From the texts around its gaps.
    fn new(mut texts: Vec<String>) -> Self {
        let characters = texts.iter().map(|text| text.chars().count() + 1).sum::<usize>() - 1;
        Self { start: Finder::new(&texts.remove(0)).into_owned(), after_gaps: texts, characters }
    }

    /// The rest of a text that starts with it.
    #[inline]
    fn strip_from_start<'a>(&self, text: &'a str) -> Option<&'a str> {
        let start = self.start.needle();
        let has_start = start.is_empty() || text.as_bytes().starts_with(start);
        self.strip_gaps(text.get(start.len()..).filter(|_| has_start)?)
    }

    #[inline]
    fn strip_gaps<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.after_gaps.iter().try_fold(text, |rest, after_gap| {
            let mut characters = rest.chars();
            characters.next()?;
            characters.as_str().strip_prefix(after_gap.as_str())
        })
    }

    /// The rest of a text that ends with it.
    #[inline]
    fn strip_from_end<'a>(&self, text: &'a str) -> Option<&'a str> {
        let start = if self.after_gaps.is_empty() {
            text.len().checked_sub(self.start.needle().len())?
        } else {
            text.char_indices().nth_back(self.characters - 1)?.0
        };
        let (rest, end) = text.split_at_checked(start)?;
        self.strip_from_start(end).map(|_| rest)
    }

    /// What follows its first match in a text.
    #[inline]
    fn skip_past<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = &text[self.start.find(text.as_bytes())?..];
            if let Some(rest) = self.strip_gaps(&text[self.start.needle().len()..]) {
                return Some(rest);
            }
            text = &text[text.chars().next()?.len_utf8()..];
        }
    }
}
