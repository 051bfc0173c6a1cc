//! `LIKE`, regular expressions and URLs.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::ArrayRef;
use fancy_regex::{Captures, Regex};
use firesteel_types::{Result, Value, analysis, invalid, runtime};

use super::comparison::with_arrow;
use super::strings::{count, substring};
use crate::java_regex::{compile, gave_up};
use crate::kernel::{Call, Memo};
use crate::properties::{Cost, Failure, Meaning};
use crate::registry::Registry;
use crate::sizes::{check_bytes, checked_elements};
use crate::{Builder, Expr};

/// What half of a character becomes in Spark.
const HALF: &str = "?";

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
    r.add("rlike regexp regexp_like", "string, string -> boolean", |c| {
        let mut regex = Memo::new(compile);
        c.map(|s: &str, pattern: &str| regex.get(pattern)?.is_match(s).map_err(gave_up))
    })
    .strict()
    .costs(Cost::High)
    .means(Meaning::TextMatch);
    r.add("regexp_extract", "string, string, int=1 -> string", |c| {
        let mut regex = Memo::new(compile);
        c.map(|s: &str, pattern: &str, at: i64| {
            regex
                .get(pattern)?
                .captures(s)
                .map_err(gave_up)?
                .map_or(Ok(String::new()), |found| group(&found, at))
        })
    })
    .costs(Cost::High);
    r.add("regexp_extract_all", "string, string, int=1 -> array<string>", |c| {
        let mut regex = Memo::new(compile);
        c.map(|s: &str, pattern: &str, at: i64| {
            let regex = regex.get(pattern)?;
            let mut parts = Vec::new();
            for found in matches(regex, s) {
                let found = found?;
                let times = 1 + usize::from(cut_after(regex, s, span(&found)).is_some());
                parts.extend(std::iter::repeat_n(Value::from(group(&found, at)?), times));
                checked_elements("regexp_extract_all", parts.len() as i64)?;
            }
            Ok(Value::List(parts))
        })
    })
    .costs(Cost::High);
    r.define("regexp_count", "string, string", "array_size(regexp_extract_all(a, b, 0))");
    r.define("regexp_substr", "string, string", "nullif(regexp_extract(a, b, 0), '')");
    r.add("regexp_instr", "string, string, int=0 -> int", |c| {
        let mut regex = Memo::new(compile);
        c.map(|s: &str, pattern: &str, _: i64| {
            Ok(regex
                .get(pattern)?
                .find(s)
                .map_err(gave_up)?
                .map_or(0, |found| count(&s[..found.start()]) + 1))
        })
    })
    .costs(Cost::High);
    r.add("regexp_replace", "string, string, string, int=1 -> string", |c| {
        let mut regex = Memo::new(compile);
        c.map(|s: &str, pattern: &str, replacement: &str, start: i64| {
            if start > count(s).max(1) {
                return Ok(s.to_owned());
            }
            let (mut out, rest, mut done) =
                (substring(s, 1, start - 1).to_owned(), substring(s, start, i32::MAX.into()), 0);
            let regex = regex.get(pattern)?;
            for found in matches(regex, rest) {
                let found = found?;
                let whole = span(&found);
                out += &rest[done..whole.start];
                let before = out.len();
                expand(replacement, &found, &mut out)?;
                done = whole.end;
                // With nothing put between them, the halves are whole again.
                if let Some(end) = cut_after(regex, rest, whole).filter(|_| out.len() > before) {
                    out += &format!("{HALF}{}{HALF}", &out[before..]);
                    done = end;
                }
            }
            Ok(out + &rest[done..])
        })
    })
    .costs(Cost::High);
    r.add("split", "string, string, int=-1 -> array<string!>", |c| {
        let mut regex = Memo::new(compile);
        c.map(|s: &str, pattern: &str, limit: i64| {
            split(regex.get(pattern)?, s, limit)
                .map(|it| Value::from_iter(it.iter().map(|it| &**it)))
        })
    })
    .costs(Cost::High);

    r.add("url_encode", "string -> string?", |c| {
        c.map(|s: &str| String::from_iter(form_urlencoded::byte_serialize(s.as_bytes())))
    });
    r.add("url_decode", "string -> string?", |c| {
        c.map(|s: &str| {
            let is_sound = s
                .split('%')
                .skip(1)
                .all(|it| it.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2);
            let field = format!("={}", s.replace('&', "%26"));
            let decoded = form_urlencoded::parse(field.as_bytes()).next().filter(|_| is_sound);
            decoded.map(|(_, text)| text.into_owned()).ok_or_else(|| {
                runtime!("CANNOT_DECODE_URL", "'{s}' has a % without two hexadecimal digits.")
            })
        })
    });
    r.add("parse_url", "string, string -> string?", |c| {
        c.map(|url: &str, part: &str| url_part(url, part))
    })
    .costs(Cost::High);
    r.add("parse_url", "string, string, string -> string?", |c| {
        c.map(|url: &str, part: &str, key: &str| {
            let query = url_part(url, part)?.filter(|_| part == "QUERY");
            Ok(query.and_then(|query| {
                query
                    .split('&')
                    .find_map(|it| it.strip_prefix(key)?.strip_prefix('=').map(str::to_owned))
            }))
        })
    })
    .costs(Cost::High);
    r.tries("try_url_decode try_parse_url");
}

fn each_like(b: &Builder, args: &[Expr], test: &'static str) -> Result<Vec<Expr>> {
    args[1..].iter().map(|pattern| b.expand(test, &[args[0].clone(), pattern.clone()])).collect()
}

/// The pattern with a backslash as its escape.
fn with_backslashes(pattern: &str, escape: &str) -> Result<String> {
    let escape: char = escape.parse().map_err(|_| {
        analysis!("INVALID_ESCAPE_CHAR", "The escape must be one character, not '{escape}'.")
    })?;
    let (mut out, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match if character == escape {
            (true, rest.next().filter(|it| ['%', '_', escape].contains(it)))
        } else {
            (character == '\\', Some(character))
        } {
            (is_escaped, Some(character)) => {
                out.extend(is_escaped.then_some('\\').into_iter().chain([character]))
            }
            _ => {
                return Err(analysis!(
                    "INVALID_FORMAT.ESC_IN_THE_MIDDLE",
                    "In '{pattern}', {escape} must be followed by %, _ or itself."
                ));
            }
        }
    }
    Ok(out)
}

fn like(c: &Call<'_>) -> Result<ArrayRef> {
    let about_patterns = Call {
        args: c.args[1..].to_vec(),
        types: Vec::new(),
        ty: c.types[1],
        rows: c.args[1].len().max(c.args[2].len()),
        ..*c
    };
    let patterns =
        about_patterns.map(|pattern: &str, escape: &str| with_backslashes(pattern, escape))?;
    if let Some(parts) =
        crate::value_at(&patterns, 0).text().filter(|_| patterns.len() == 1).and_then(inner_parts)
    {
        let finders = Vec::from_iter(parts.map(memchr::memmem::Finder::new));
        return c.map(|s: &[u8]| {
            finders
                .iter()
                .try_fold(s, |rest, it| Some(&rest[it.find(rest)? + it.needle().len()..]))
                .is_some()
        });
    }
    with_arrow(
        &Call { args: vec![c.args[0].clone(), patterns], types: Vec::new(), ..*c },
        arrow::compute::like,
    )
}

/// The parts of a pattern such as `%a%b%`, for which searching is quicker than an automaton.
fn inner_parts(pattern: &str) -> Option<impl Iterator<Item = &str>> {
    pattern
        .strip_prefix('%')?
        .strip_suffix('%')
        .filter(|it| !it.contains(['_', '\\']))
        .map(|inner| inner.split('%'))
}

fn span(found: &Captures<'_, str>) -> Range<usize> {
    found.get(0).expect("it matched").range()
}

/// After an empty match Java moves on by one UTF-16 unit, and so may match again in the middle of
/// a character that has two. If it does, this is where that character ends.
fn cut_after(regex: &Regex, text: &str, found: Range<usize>) -> Option<usize> {
    let next =
        text[found.end..].chars().next().filter(|it| found.is_empty() && it.len_utf16() == 2)?;
    let middle = char::REPLACEMENT_CHARACTER.len_utf8();
    let again = regex.find_from_pos("\u{fffd}\u{fffd}", middle).ok()??;
    (again.end() == middle).then_some(found.end + next.len_utf8())
}

/// Where the next search starts. As in Java, an empty match may follow another match at once.
fn after(text: &str, found: Range<usize>) -> usize {
    let next = text[found.end..].chars().next().map_or(1, char::len_utf8);
    found.end + if found.is_empty() { next } else { 0 }
}

/// One at a time, since a match takes far more memory than its text.
fn matches<'a>(regex: &Regex, text: &'a str) -> impl Iterator<Item = Result<Captures<'a, str>>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        if from > text.len() {
            return None;
        }
        let found = regex.captures_from_pos(text, from).map_err(gave_up).transpose()?;
        from = found.as_ref().map_or(usize::MAX, |found| after(text, span(found)));
        Some(found)
    })
}

fn group(found: &Captures<'_, str>, at: i64) -> Result<String> {
    if !(0..found.len() as i64).contains(&at) {
        return Err(runtime!(
            "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
            "The pattern has {} groups, and no group {at}.",
            found.len() - 1
        ));
    }
    Ok(found.get(at as usize).map_or("", |it| it.as_str()).to_owned())
}

fn expand(replacement: &str, found: &Captures<'_, str>, out: &mut String) -> Result<()> {
    let malformed = || {
        runtime!(
            "INVALID_REGEXP_REPLACE",
            "In '{replacement}', a $ must name a group and a backslash must precede something."
        )
    };
    let mut rest = replacement.chars().peekable();
    while let Some(character) = rest.next() {
        check_bytes("regexp_replace", out.len())?;
        match character {
            '\\' => out.push(rest.next().ok_or_else(malformed)?),
            '$' if rest.next_if_eq(&'{').is_some() => {
                *out += found
                    .name(&String::from_iter(rest.by_ref().take_while(|it| *it != '}')))
                    .map_or("", |it| it.as_str());
            }
            '$' => {
                let mut at = rest.next().and_then(|it| it.to_digit(10)).ok_or_else(malformed)?;
                while let Some(longer) = rest
                    .peek()
                    .and_then(|it| it.to_digit(10))
                    .map(|digit| at * 10 + digit)
                    .filter(|it| (*it as usize) < found.len())
                {
                    at = longer;
                    rest.next();
                }
                *out += &group(found, at.into()).map_err(|_| malformed())?;
            }
            other => out.push(other),
        }
    }
    Ok(())
}

pub(super) fn split<'a>(regex: &Regex, text: &'a str, limit: i64) -> Result<Vec<Cow<'a, str>>> {
    let (mut parts, mut from, mut done, mut lead) = (Vec::new(), 0, 0, "");
    let (is_last, is_blank) =
        (|parts: &[_]| parts.len() as i64 + 1 == limit, regex.as_str().is_empty());
    while from <= text.len() && !is_last(&parts) {
        checked_elements("split", parts.len() as i64)?;
        let Some(found) = regex.find_from_pos(text, from).map_err(gave_up)? else { break };
        from = after(text, found.range());
        if found.end() > 0 && !(is_blank && found.start() == text.len()) {
            parts.push(Cow::from(std::mem::take(&mut lead)) + &text[done..found.start()]);
            done = found.end();
        }
        // Spark splits by whole characters when there is no pattern at all.
        if !is_blank
            && !is_last(&parts)
            && let Some(end) = cut_after(regex, text, found.range())
        {
            parts.push(HALF.into());
            (done, lead) = (end, HALF);
        }
    }
    parts.push(Cow::from(lead) + &text[done..]);
    Ok(parts)
}

fn url_part(url: &str, part: &str) -> Result<Option<String>> {
    const URL: &str = concat!(
        r"^(?:(?<PROTOCOL>[A-Za-z][A-Za-z0-9+.-]*):)?",
        r"(?://(?<AUTHORITY>(?:(?<USERINFO>[^/?#@]*)@)?(?:(?<HOST>\[[^\]]*\]|[A-Za-z0-9.-]+)(?::\d*)?|[^/?#]+))?(?![^/?#]))?",
        r"(?<FILE>(?<PATH>[^?#]*)(?:\?(?<QUERY>[^#]*))?)(?:#(?<REF>.*))?",
    );
    let is_sound =
        !url.contains(|it: char| it <= ' ' || "\"<>\\^`{|}".contains(it)) && !url.starts_with(':');
    let found = compile(URL)?.captures(url).map_err(gave_up)?.filter(|_| is_sound);
    let found = found.ok_or_else(|| {
        invalid!(
            "INVALID_URL",
            "'{url}' is not a valid URL. Use try_parse_url to get null instead."
        )
    })?;
    Ok(found.name(part).map(|it| it.as_str().to_owned()))
}
