//! The syntax of an input path, as Hadoop has it: comma lists, URIs, braces and wildcards.
//!
//! It works on bytes, since a path need not be UTF-8.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use glob::{Pattern, PatternError};

use crate::error::Problem;

/// A glob for the name of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(Vec<Pattern>);

impl Glob {
    /// Its error says what is wrong with `text`.
    pub fn new(text: &str) -> Result<Self, String> {
        let choices = expand_braces(text.as_bytes());
        let patterns = choices.iter().map(|choice| translate(OsStr::from_bytes(choice)));
        patterns.collect::<Result<_, _>>().map(Self).map_err(|error| error.msg.to_owned())
    }

    /// Whether it matches the whole of `name`.
    pub fn matches(&self, name: &OsStr) -> bool {
        self.0.iter().any(|pattern| pattern.matches(&name.to_string_lossy()))
    }
}

/// Cuts `text` at the commas that are outside braces.
pub(super) fn split_list(text: &[u8]) -> Vec<&[u8]> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (index, byte, depth) in punctuation(text) {
        if (byte, depth) == (b',', 0) {
            items.push(&text[start..index]);
            start = index + 1;
        }
    }
    items.push(&text[start..]);
    items
}

/// Turns `{a,b}c` into `ac` and `bc`.
pub(super) fn expand_braces(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut expanded, mut pending) = (Vec::new(), vec![text.to_vec()]);
    while let Some(text) = pending.pop() {
        let outermost =
            |brace| punctuation(&text).filter(move |mark| (mark.1, mark.2) == (brace, 1));
        match (outermost(b'{').next(), outermost(b'}').next()) {
            (Some((open, ..)), Some((close, ..))) => {
                let choices = split_list(&text[open + 1..close]).into_iter();
                pending.extend(choices.map(|it| [&text[..open], it, &text[close + 1..]].concat()));
            }
            _ => expanded.push(text.clone()),
        }
    }
    expanded
}

/// Each unescaped byte with its index and the number of braces around it. A brace counts itself.
fn punctuation(text: &[u8]) -> impl Iterator<Item = (usize, u8, usize)> {
    let (mut depth, mut is_escaped) = (0_usize, false);
    text.iter().enumerate().filter_map(move |(index, &byte)| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        if was_escaped {
            return None;
        }
        depth += usize::from(byte == b'{');
        let mark = (index, byte, depth);
        depth = depth.saturating_sub(usize::from(byte == b'}'));
        Some(mark)
    })
}

/// The local path in `item`, which may be a `file:` URI. As in Hadoop, `%` has no special meaning.
pub(super) fn local_path(item: &[u8]) -> Result<&[u8], Problem> {
    let is_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let (scheme, rest) = item.split_at(item.iter().take_while(is_scheme).count());
    if scheme.is_empty() || !rest.starts_with(b":/") {
        return Ok(item);
    }
    if !scheme.eq_ignore_ascii_case(b"file") {
        let cause = format!("{}:// paths are not supported", scheme.escape_ascii());
        return Err(Problem::new(
            cause,
            "use a local path, or a file:, hdfs:, s3a:, gs: or abfs: URI",
        ));
    }
    let path = [&b"://localhost"[..], b"://", b":"].iter().find_map(|it| rest.strip_prefix(*it));
    path.filter(|path| path.starts_with(b"/")).ok_or_else(|| {
        Problem::new(
            "a file: URI cannot name a host",
            "write three slashes, as in file:///data/logs",
        )
    })
}

pub(super) fn has_wildcards(text: &[u8]) -> bool {
    text.iter().any(|byte| b"*?[{\\".contains(byte))
}

/// Compiles one component of a path, whose braces have been expanded.
pub(super) fn compile(component: &OsStr) -> Result<Pattern, Problem> {
    translate(component).map_err(|error| {
        let cause = format!("nothing has this name, and it is not a valid glob: {}", error.msg);
        Problem::new(cause, "close each [ with ], or put a backslash before it")
    })
}

fn translate(component: &OsStr) -> Result<Pattern, PatternError> {
    let (component, mut translated) = (component.to_string_lossy(), String::new());
    let mut characters = component.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => translated += &Pattern::escape(&characters.next().unwrap_or('\\').to_string()),
            '[' if characters.next_if_eq(&'^').is_some() => translated += "[!",
            '*' if translated.ends_with('*') => {}
            _ => translated.push(character),
        }
    }
    Pattern::new(&translated)
}
