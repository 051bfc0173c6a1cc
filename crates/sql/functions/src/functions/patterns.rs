//! Functions of regular expressions.

use std::ops::Range;

use arrow::array::ArrayRef;
use firesteel_types::{Error, Result, runtime};

use super::strings::{byte_position, count};
use crate::arrays::{all_bytes, byte_parts};
use crate::buffer::TextBuffer;
use crate::java_regex::{Groups, Regex, compile};
use crate::kernel::{Call, Items, Memo, Reader, Texts, flags_of};
use crate::properties::{Cost, Meaning};
use crate::registry::Registry;
use crate::sizes::{check_bytes, checked_elements};

/// What half of a character becomes in Spark.
const HALF: u8 = b'?';

pub(super) fn register(r: &mut Registry) {
    r.add("rlike regexp regexp_like", "string, string -> boolean", |c| {
        let mut regexes = Memo::new(compile);
        c.map(|text: &str, pattern: &str| regexes.get(pattern)?.is_match(text))
    })
    .strict()
    .costs(Cost::High)
    .means(Meaning::TextMatch);
    r.add("regexp_extract", "string, string, int=1 -> string", |c| {
        let (mut regexes, mut groups) = (Memo::new(compile), Groups::new());
        c.write(|out: &mut Vec<u8>, text: &str, pattern: &str, group: i64| {
            if Matches::new(regexes.get(pattern)?, text).next(&mut groups, group != 0)?.is_some() {
                out.push_str(group_text(text, &groups, group)?);
            }
            Ok(())
        })
    })
    .costs(Cost::High);
    r.add("regexp_extract_all", "string, string, int=1 -> array<string>", extract_all)
        .costs(Cost::High);
    r.define("regexp_count", "string, string", "array_size(regexp_extract_all(a, b, 0))");
    r.define("regexp_substr", "string, string", "nullif(regexp_extract(a, b, 0), '')");
    r.add("regexp_instr", "string, string, int=0 -> int", |c| {
        let mut regexes = Memo::new(compile);
        c.map(|text: &str, pattern: &str, _: i64| {
            let found = regexes.get(pattern)?.find(text, 0)?;
            Ok(found.map_or(0, |found| count(&text[..found.start]) + 1))
        })
    })
    .costs(Cost::High);
    r.add("regexp_replace", "string, string, string, int=1 -> string", replace).costs(Cost::High);
    r.add("split", "string, string, int=-1 -> array<string!>", split).costs(Cost::High);
}

/// The matches in one text, as Java finds them.
struct Matches<'a> {
    regex: &'a Regex,
    text: &'a str,
    /// Where the next search starts.
    from: usize,
}

impl<'a> Matches<'a> {
    fn new(regex: &'a Regex, text: &'a str) -> Self {
        Self { regex, text, from: 0 }
    }

    /// The next match. It is also put in `groups`, followed if `wants_all` by the other groups.
    #[inline]
    fn next(&mut self, groups: &mut Groups, wants_all: bool) -> Result<Option<Range<usize>>> {
        if !wants_all {
            let found = self.next_whole()?;
            groups.clear();
            groups.push(found.clone());
            return Ok(found);
        }
        self.advance(|regex, text, from| regex.find_groups(text, from, groups))
    }

    #[inline]
    fn next_whole(&mut self) -> Result<Option<Range<usize>>> {
        self.advance(Regex::find)
    }

    #[inline]
    fn advance(
        &mut self,
        search: impl FnOnce(&Regex, &str, usize) -> Result<Option<Range<usize>>>,
    ) -> Result<Option<Range<usize>>> {
        if self.from > self.text.len() {
            return Ok(None);
        }
        let Some(found) = search(self.regex, self.text, self.from)? else { return Ok(None) };
        // An empty match may follow another match at once, but not itself.
        self.from = found.end;
        if found.is_empty() {
            self.from += self.text[found.end..].chars().next().map_or(1, char::len_utf8);
        }
        Ok(Some(found))
    }

    /// After an empty match Java moves on by one UTF-16 unit, and so may match again in the middle
    /// of a character that has two. If it does, this is where that character ends.
    #[inline]
    fn cut_after(&self, found: &Range<usize>) -> Option<usize> {
        if !found.is_empty() {
            return None;
        }
        let next = self.text[found.end..].chars().next().filter(|it| it.len_utf16() == 2)?;
        let middle = char::REPLACEMENT_CHARACTER.len_utf8();
        let again = self.regex.find("\u{fffd}\u{fffd}", middle).ok()??;
        (again.end == middle).then_some(found.end + next.len_utf8())
    }
}

/// The text of a group, which is empty if the group took no part in the match.
#[inline]
fn group_text<'a>(text: &'a str, groups: &Groups, group: i64) -> Result<&'a str> {
    let span = groups.get(group as usize).ok_or_else(|| {
        runtime!(
            "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
            "The pattern has {} groups, and no group {group}.",
            groups.len() - 1
        )
    })?;
    Ok(span.clone().map_or("", |span| &text[span]))
}

fn extract_all(c: &Call<'_>) -> Result<ArrayRef> {
    let (mut regexes, mut groups) = (Memo::new(compile), Groups::new());
    let parts = c.append(|out: &mut Texts, text: &str, pattern: &str, group: i64| {
        let mut matches = Matches::new(regexes.get(pattern)?, text);
        let first = out.count();
        while let Some(found) = matches.next(&mut groups, group != 0)? {
            let part = group_text(text, &groups, group)?.as_bytes();
            out.push(part);
            if matches.cut_after(&found).is_some() {
                out.push(part);
            }
            checked_elements("regexp_extract_all", (out.count() - first) as i64)?;
        }
        Ok(())
    })?;
    parts.into_lists(Texts::into_strings)
}

fn replace(c: &Call<'_>) -> Result<ArrayRef> {
    let (mut regexes, mut groups) = (Memo::new(compile), Groups::new());
    let mut replacements = Memo::new(|text| Ok(Replacement::new(text)));
    c.write(|out: &mut Vec<u8>, text: &str, pattern: &str, replacement: &str, start: i64| {
        let (skipped, text) = text.split_at(byte_position(text, (start - 1).max(0) as usize));
        let row_start = out.len();
        out.push_str(skipped);
        if start > 1 && text.is_empty() {
            return Ok(());
        }
        let (regex, replacement) = (regexes.get(pattern)?, replacements.get(replacement)?);
        let mut matches = Matches::new(regex, text);
        let mut copied = 0;
        while let Some(found) = matches.next(&mut groups, replacement.has_groups)? {
            out.push_part(text.as_bytes(), copied..found.start);
            let before = out.len();
            replacement.write(out, row_start, regex, text, &groups)?;
            copied = found.end;
            // With nothing put between them, the halves are whole again.
            if let Some(end) = matches.cut_after(&found).filter(|_| out.len() > before) {
                let written = before..out.len();
                out.push(HALF);
                out.extend_from_within(written);
                out.push(HALF);
                copied = end;
            }
        }
        out.push_str(&text[copied..]);
        Ok(())
    })
}

/// What `regexp_replace` puts in place of each match.
struct Replacement {
    source: String,
    parts: Vec<Part>,
    has_groups: bool,
}

enum Part {
    Text(String),
    /// The digits after a `$`. The group's number takes as many as the pattern has groups for.
    Numbered(String),
    /// What is in the braces of `${name}`.
    Named(String),
    /// It is an error only once something matches.
    Malformed,
}

impl Replacement {
    fn new(source: &str) -> Self {
        let mut parts = Vec::new();
        let mut rest = source.chars().peekable();
        while let Some(character) = rest.next() {
            let part = match character {
                '\\' => rest.next().map_or(Part::Malformed, |escaped| Part::Text(escaped.into())),
                '$' if rest.next_if_eq(&'{').is_some() => {
                    Part::Named(rest.by_ref().take_while(|next| *next != '}').collect())
                }
                '$' if rest.peek().is_some_and(char::is_ascii_digit) => Part::Numbered(
                    std::iter::from_fn(|| rest.next_if(char::is_ascii_digit)).collect(),
                ),
                '$' => Part::Malformed,
                other => Part::Text(other.into()),
            };
            match (parts.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => *text += &more,
                (_, part) => parts.push(part),
            }
        }
        let has_groups = parts.iter().any(|part| !matches!(part, Part::Text(_)));
        Self { source: source.to_owned(), parts, has_groups }
    }

    /// Appends it for one match, to a value that started at `row_start`.
    #[inline]
    fn write(
        &self,
        out: &mut Vec<u8>,
        row_start: usize,
        regex: &Regex,
        text: &str,
        groups: &Groups,
    ) -> Result<()> {
        for part in &self.parts {
            check_bytes("regexp_replace", out.len() - row_start)?;
            match part {
                Part::Text(literal) => out.push_short(literal.as_bytes()),
                Part::Numbered(digits) => {
                    let group_of = |length: usize| digits[..length].parse::<usize>().ok();
                    let names_a_group =
                        |length: &usize| group_of(*length).is_some_and(|it| it < groups.len());
                    let length = (1..=digits.len()).take_while(names_a_group).count();
                    let group = group_of(length).ok_or_else(|| self.malformed())?;
                    out.push_str(group_text(text, groups, group as i64)?);
                    out.push_str(&digits[length..]);
                }
                Part::Named(name) => {
                    if let Some(group) = regex.group_named(name) {
                        out.push_str(group_text(text, groups, group as i64)?);
                    }
                }
                Part::Malformed => return Err(self.malformed()),
            }
        }
        Ok(())
    }

    #[cold]
    fn malformed(&self) -> Error {
        runtime!(
            "INVALID_REGEXP_REPLACE",
            "In '{}', a $ must name a group and a backslash must precede something.",
            self.source
        )
    }
}

fn split(c: &Call<'_>) -> Result<ArrayRef> {
    let has_no_limit = c.args[2].len() == 1 && c.constant(2).int().is_some_and(|limit| limit <= 0);
    let delimiter = c.constant_text(1).and_then(|pattern| compile(pattern).ok()?.only_byte());
    if let Some(delimiter) = delimiter.filter(|_| has_no_limit) {
        return split_at_byte(c, delimiter);
    }
    let mut regexes = Memo::new(compile);
    let parts = c.append(|out: &mut Texts, text: &str, pattern: &str, limit: i64| {
        push_split(out, regexes.get(pattern)?, text, limit)
    })?;
    parts.into_lists(Texts::into_strings)
}

/// Finds every delimiter of the column in one pass, which saves starting a search for each part.
fn split_at_byte(c: &Call<'_>, delimiter: u8) -> Result<ArrayRef> {
    let column = &c.args[0];
    let (offsets, bytes) = (byte_parts(column).0, all_bytes(column));
    let is_delimiter = flags_of(bytes, |byte| byte == delimiter);
    let mut delimiters = is_delimiter.set_indices();
    let mut next = delimiters.next().unwrap_or(usize::MAX);
    let texts = Reader::<&[u8]>::new(column);
    let parts = c.append_rows(|row, out: &mut Texts| {
        let [mut start, end] = [row, row + 1].map(|at| (offsets[at] - offsets[0]) as usize);
        let first = out.count();
        while next < end {
            out.items.push_part(bytes, start..next);
            out.end_row();
            start = next + 1;
            next = delimiters.next().unwrap_or(usize::MAX);
        }
        out.items.push_part(bytes, start..end);
        out.end_row();
        texts.get(row).map(|_| checked_elements("split", (out.count() - first) as i64).map(drop))
    })?;
    parts.into_lists(Texts::into_strings)
}

/// Adds the parts of `text` between the matches. A positive `limit` is the most that it adds.
pub(super) fn push_split(out: &mut Texts, regex: &Regex, text: &str, limit: i64) -> Result<()> {
    let first = out.count();
    let is_at_last_part = |out: &Texts| (out.count() - first) as i64 + 1 == limit;
    let mut matches = Matches::new(regex, text);
    let mut copied = 0;
    while !is_at_last_part(out)
        && let Some(found) = matches.next_whole()?
    {
        checked_elements("split", (out.count() - first) as i64)?;
        if found.end > 0 && !(regex.is_blank() && found.start == text.len()) {
            out.items.push_part(text.as_bytes(), copied..found.start);
            out.end_row();
            copied = found.end;
        }
        // Spark splits by whole characters when there is no pattern at all.
        if !regex.is_blank()
            && !is_at_last_part(out)
            && let Some(end) = matches.cut_after(&found)
        {
            out.push(&[HALF]);
            out.items.push(HALF);
            copied = end;
        }
    }
    out.push(&text.as_bytes()[copied..]);
    Ok(())
}
