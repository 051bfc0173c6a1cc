//! Java's regular expressions, where they differ from Rust's.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use fancy_regex::{Regex, RegexBuilder};
use firesteel_types::{Error, Result, runtime};
use foldhash::fast::RandomState;
use lru::LruCache;

const MOST_KEPT: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const MOST_BACKTRACKING: usize = 50_000_000;
/// Since Java 19 a word's edges go by ASCII, as `\w` does.
const WORD_START: &str = "(?<![0-9A-Za-z_])(?=[0-9A-Za-z_])";
const WORD_END: &str = "(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])";
/// In Java these are ASCII only.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
    "Cntrl", "XDigit", "Space",
];

pub fn compile(pattern: &str) -> Result<Rc<Regex>> {
    thread_local!(static COMPILED: RefCell<LruCache<String, Rc<Regex>, RandomState>> = RefCell::new(LruCache::with_hasher(MOST_KEPT, RandomState::default())));
    COMPILED.with_borrow_mut(|compiled| {
        if let Some(regex) = compiled.get(pattern) {
            return Ok(regex.clone());
        }
        let regex =
            RegexBuilder::new(&translate(pattern)).backtrack_limit(MOST_BACKTRACKING).build();
        let regex = Rc::new(regex.map_err(|error| {
            runtime!(
                "INVALID_PARAMETER_VALUE.PATTERN",
                "'{pattern}' is not a valid regular expression: {error}."
            )
        })?);
        compiled.put(pattern.to_owned(), regex.clone());
        Ok(regex)
    })
}

pub(crate) fn gave_up(error: fancy_regex::Error) -> Error {
    runtime!(
        "",
        "A regular expression gave up on a value: {error}. Make its repetitions less ambiguous."
    )
}

fn translate(pattern: &str) -> String {
    let (mut out, mut rest, mut depth) = (String::new(), pattern, 0);
    let has_flag = |flag: char| {
        pattern
            .split("(?")
            .skip(1)
            .any(|it| it.chars().take_while(char::is_ascii_alphabetic).any(|it| it == flag))
    };
    let (is_unicode, is_multiline, is_dotall) = (has_flag('U'), has_flag('m'), has_flag('s'));
    let next = |rest: &mut &str| rest.chars().next().inspect(|it| *rest = &rest[it.len_utf8()..]);
    while let Some(character) = next(&mut rest) {
        match character {
            '\\' => match next(&mut rest) {
                Some('Q') => {
                    let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
                    out += &fancy_regex::escape(quoted);
                    rest = after;
                }
                Some(class @ ('d' | 'w' | 's' | 'D' | 'W' | 'S')) if !is_unicode => {
                    let members = match class.to_ascii_lowercase() {
                        'd' => "0-9",
                        'w' => "0-9A-Za-z_",
                        _ => r"\t-\r\x20",
                    };
                    out += &format!("[{}{members}]", if class.is_uppercase() { "^" } else { "" });
                }
                Some('b') if !is_unicode => out += &format!("(?:{WORD_START}|{WORD_END})"),
                Some('B') if !is_unicode => out += &format!("(?!{WORD_START}|{WORD_END})"),
                Some('h') => out += r"[\t\p{Zs}]",
                Some('H') => out += r"[^\t\p{Zs}]",
                Some('R') => out += r"(?:\r\n|[\n-\r\x85\x{2028}\x{2029}])",
                Some('Z') => out += r"(?=\r?\n?\z)",
                Some(sign @ ('p' | 'P')) if rest.starts_with('{') => {
                    let (name, after) = rest[1..].split_once('}').unwrap_or((rest, ""));
                    out += &match POSIX_CLASSES.contains(&name) {
                        true => format!(
                            "[{}[:{}:]]",
                            if sign == 'P' { "^" } else { "" },
                            name.to_lowercase()
                        ),
                        false => format!("\\{sign}{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
                    };
                    rest = after;
                }
                Some(other) if !other.is_ascii_alphanumeric() => {
                    out += &format!("\\x{{{:x}}}", u32::from(other))
                }
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            '[' => {
                depth += 1;
                out.push('[');
            }
            ']' if depth > 0 && !out.ends_with('[') && !out.ends_with("[^") => {
                depth -= 1;
                out.push(']');
            }
            '~' | ']' | ':' if depth > 0 => out += &format!("\\x{{{:x}}}", u32::from(character)),
            '-' if depth > 0 && (out.ends_with([']', '-']) || rest.starts_with('-')) => {
                out += r"\x2d"
            }
            '$' if depth == 0 && !is_multiline => out += r"(?=(?:\r\n|\n|\r)?\z)",
            '.' if depth == 0 && !is_dotall => out += r"[^\n\r\x85\x{2028}\x{2029}]",
            'U' if is_unicode && out.ends_with("(?") => out.push('u'),
            other => out.push(other),
        }
    }
    out
}
