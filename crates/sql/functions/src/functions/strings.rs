//! Text and bytes, without patterns.

use std::ops::Range;

use arrow::compute::kernels::comparison::{contains, ends_with, starts_with};
use firesteel_types::{Result, Type, Value, invalid, runtime};

use super::bad_argument;
use super::comparison::with_arrow;
use crate::coercion::Text;
use crate::kernel::{Call, Reader};
use crate::properties::Meaning;
use crate::registry::Registry;
use crate::sizes::check_bytes;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.add("upper ucase", "string -> string", |c| c.map(|s: &str| s.to_uppercase()))
        .strict()
        .infallible();
    r.add("lower lcase", "string -> string", |c| c.map(|s: &str| s.to_lowercase()))
        .strict()
        .infallible();
    r.add("initcap", "string -> string", |c| {
        c.map(|s: &str| Vec::from_iter(s.split(' ').map(capitalised)).join(" "))
    });
    r.add("length len char_length character_length", "string -> int", |c| {
        c.map(|s: &str| count(s))
    })
    .strict()
    .infallible();
    r.add("length len char_length character_length", "binary -> int", |c| {
        c.map(|s: &[u8]| s.len() as i64)
    })
    .strict()
    .infallible();
    r.add("octet_length", "bytes -> int", |c| c.map(|s: &[u8]| s.len() as i64));
    r.define("bit_length", "bytes", "octet_length(a) * 8");
    r.add("ascii", "string -> int", |c| {
        c.map(|s: &str| s.chars().next().map_or(0, |it| i64::from(u32::from(it))))
    });
    r.add("chr char", "long -> string", |c| {
        c.map(|code: i64| String::from_iter((code >= 0).then_some(char::from(code as u8))))
    });
    r.add("reverse", "string -> string", |c| c.map(|s: &str| String::from_iter(s.chars().rev())));
    r.add("reverse", "binary -> binary", |c| {
        c.map(|s: &[u8]| Vec::from_iter(s.iter().rev().copied()))
    });
    r.add("repeat", "string, int -> string", |c| {
        c.map(|s: &str, n: i64| {
            let times = n.max(0) as usize;
            check_bytes("repeat", s.len() * times).map(|()| s.repeat(times))
        })
    });
    r.define("space", "int", "repeat(' ', a)");
    r.add("quote", "string -> string?", |c| {
        c.map(|s: &str| format!("'{}'", s.replace('\'', "\\'")))
    });
    r.add("soundex", "string -> string", |c| c.map(|s: &str| soundex(s)));
    register_parts(r);
    register_joins(r);
    register_searches(r);
}

fn register_parts(r: &mut Registry) {
    r.add("substring substr", "string, int, int=2147483647 -> string", |c| {
        let (texts, starts, lengths) =
            (Reader::<&str>::new(&c.args[0]), Reader::new(&c.args[1]), Reader::new(&c.args[2]));
        c.fill(|row| Some(substring(texts.get(row)?, starts.get(row)?, lengths.get(row)?)))
    })
    .strict()
    .infallible();
    r.add("substring substr", "binary, int, int=2147483647 -> binary", |c| {
        c.map(|s: &[u8], start: i64, length: i64| s[span(s.len() as i64, start, length)].to_vec())
    })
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
    r.add("trim btrim", "string -> string", |c| trim(c, |s| s.trim_matches(' ')))
        .strict()
        .infallible();
    r.add("ltrim", "string -> string", |c| trim(c, |s| s.trim_start_matches(' ')))
        .strict()
        .infallible();
    r.add("rtrim", "string -> string", |c| trim(c, |s| s.trim_end_matches(' ')))
        .strict()
        .infallible();
    r.add("trim", "string, string -> string", |c| {
        c.map(|set: &str, s: &str| s.trim_matches(|it| set.contains(it)).to_owned())
    })
    .strict()
    .infallible();
    r.add("ltrim", "string, string -> string", |c| {
        c.map(|set: &str, s: &str| s.trim_start_matches(|it| set.contains(it)).to_owned())
    })
    .strict()
    .infallible();
    r.add("rtrim", "string, string -> string", |c| {
        c.map(|set: &str, s: &str| s.trim_end_matches(|it| set.contains(it)).to_owned())
    })
    .strict()
    .infallible();
    r.define("btrim", "string, string", "trim(b, a)");
    r.add("lpad", "string, int, string=' ' -> string", |c| {
        c.map(|s: &str, n: i64, pad: &str| padded_text(s, n, pad, true))
    });
    r.add("rpad", "string, int, string=' ' -> string", |c| {
        c.map(|s: &str, n: i64, pad: &str| padded_text(s, n, pad, false))
    });
    r.add("lpad", "binary, int, binary=X'00' -> binary", |c| {
        c.map(|s: &[u8], n: i64, pad: &[u8]| padded(s, n, pad, true))
    });
    r.add("rpad", "binary, int, binary=X'00' -> binary", |c| {
        c.map(|s: &[u8], n: i64, pad: &[u8]| padded(s, n, pad, false))
    });
    r.add("substring_index", "string, string, int -> string", |c| {
        c.map(|s: &str, mark: &str, n: i64| match n {
            _ if n == 0 || mark.is_empty() => String::new(),
            1.. => s[..occurrences(s, mark).nth(n as usize - 1).unwrap_or(s.len())].to_owned(),
            _ => s[occurrences(s, mark)
                .rev()
                .nth((-n) as usize - 1)
                .map_or(0, |at| at + mark.len())..]
                .to_owned(),
        })
    });
    r.add("split_part", "string, string, int -> string?", |c| {
        c.map(|s: &str, mark: &str, n: i64| {
            let parts = if mark.is_empty() { vec![s] } else { s.split(mark).collect() };
            let at = if n > 0 { n - 1 } else { parts.len() as i64 + n };
            if n == 0 {
                Err(super::arrays::index_of_zero())
            } else {
                Ok(parts.get(at as usize).map_or(String::new(), |it| (*it).to_owned()))
            }
        })
    });
    r.add("sentences", "string, string='', string='' -> array<array<string!>!>?", |c| {
        c.map(|s: &str| sentences(s))
    });
}

fn register_joins(r: &mut Registry) {
    r.typed("concat", "any...", concatenated_type, |c| match c.ty {
        Type::String => {
            let parts = Vec::from_iter(c.args.iter().map(Reader::<&str>::new));
            c.fill(|row| parts.iter().map(|part| part.get(row)).collect::<Option<String>>())
        }
        Type::Binary => {
            let parts = Vec::from_iter(c.args.iter().map(Reader::<&[u8]>::new));
            c.fill(|row| {
                Some(parts.iter().map(|part| part.get(row)).collect::<Option<Vec<_>>>()?.concat())
            })
        }
        _ => c.map_present(|arrays| Ok(arrays.into_iter().flat_map(Value::into_items).collect())),
    })
    .infallible();
    let texts = |b: &Builder, args: &mut Vec<Expr>| {
        let wanted = |arg: &Expr| {
            if arg.ty.is_nested() { Type::array(Type::String, true) } else { Type::String }
        };
        args.iter_mut().try_for_each(|arg| b.recast(arg, &wanted(arg))).map(|()| Type::String)
    };
    r.rule("concat_ws", "string, any...", |b, args| {
        Ok(Expr { nullable: args[0].nullable, ..b.call("__concat_ws", args)? })
    });
    r.typed("__concat_ws", "any...", texts, |c| {
        c.map_all(|all| {
            let parts = all[1..].iter().flat_map(|it| {
                it.text().into_iter().chain(it.items().iter().filter_map(Value::text))
            });
            let text = all[0].text().map(|mark| joined("concat_ws", &Vec::from_iter(parts), mark));
            text.transpose().map(Value::from)
        })
    });
    r.add("elt", "int, string, string... -> string?", |c| {
        c.map_all(|all| {
            let Some(n) = all[0].int() else { return Ok(Value::Null) };
            all.get(n as usize)
                .filter(|_| n > 0)
                .cloned()
                .ok_or_else(|| invalid!("INVALID_ARRAY_INDEX", "`elt` has no choice number {n}."))
        })
    });
    r.add("replace", "string, string, string='' -> string", |c| {
        c.map(|s: &str, old: &str, new: &str| replace(s, old, new))
    });
    r.add("translate", "string, string, string -> string", |c| {
        c.map(|s: &str, from: &str, to: &str| {
            String::from_iter(s.chars().filter_map(|it| {
                from.chars().position(|found| found == it).map_or(Some(it), |at| to.chars().nth(at))
            }))
        })
    });
    r.add("mask", "string, string='X', string='x', string='n', string=null -> string?", |c| {
        c.map(
            |s: &str,
             upper: Option<&str>,
             lower: Option<&str>,
             digit: Option<&str>,
             other: Option<&str>| {
                let mask = |it: char| {
                    if it.is_uppercase() {
                        upper
                    } else if it.is_lowercase() {
                        lower
                    } else if it.is_numeric() {
                        digit
                    } else {
                        other
                    }
                };
                String::from_iter(
                    s.chars().map(|it| mask(it).and_then(|mask| mask.chars().next()).unwrap_or(it)),
                )
            },
        )
    });
    r.add("__bounded", "string, int, boolean -> string", |c| {
        c.map(|s: &str, length: i64, is_padded: bool| match count(s.trim_end_matches(' ')) {
            found if found > length => Err(runtime!(
                "EXCEED_LIMIT_LENGTH",
                "Text of {found} characters does not fit a column of {length}."
            )),
            _ => padded_text(s, length, if is_padded { " " } else { "" }, false),
        })
    });
}

fn register_searches(r: &mut Registry) {
    for signature in ["string, string -> boolean", "binary, binary -> boolean"] {
        r.add("contains", signature, |c| with_arrow(c, contains))
            .strict()
            .infallible()
            .means(Meaning::TextMatch);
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
        c.map(|s: &str, part: &str| s.find(part).map_or(0, |at| count(&s[..at]) + 1))
    });
    r.add("instr", "string, string, int, int=1 -> int", |c| {
        c.map(|s: &str, part: &str, start: i64, n: i64| {
            let skipped = usize::try_from(n - 1)
                .map_err(|_| bad_argument("instr", "the occurrence must be positive"))?;
            let (mut found, last) =
                (occurrences(s, part).map(|at| count(&s[..at]) + 1), count(s) + start + 1);
            Ok(if start < 0 {
                found.rev().filter(|at| *at <= last).nth(skipped)
            } else {
                found.by_ref().filter(|at| start > 0 && *at >= start).nth(skipped)
            }
            .unwrap_or(0))
        })
    });
    r.add("locate position", "string, string, int=1 -> int", |c| {
        c.map(|part: Option<&str>, s: Option<&str>, start: Option<i64>| {
            let Some(start) = start else { return Some(0) };
            let (part, rest) = (part?, substring(s?, start, i64::from(i32::MAX)));
            Some(if start < 1 {
                0
            } else if part.is_empty() {
                1
            } else {
                rest.find(part).map_or(0, |at| count(&rest[..at]) + start)
            })
        })
    });
    r.add("find_in_set", "string, string -> int", |c| {
        c.map(|s: &str, set: &str| {
            set.split(',').position(|it| it == s).map_or(0, |at| at as i64 + 1)
        })
    });
    r.add("levenshtein", "string, string -> int", |c| {
        c.map(|x: &str, y: &str| strsim::levenshtein(x, y) as i64)
    });
    r.define(
        "levenshtein",
        "string, string, int",
        "if(levenshtein(a, b) > c, -1, levenshtein(a, b) + 0 * c)",
    );
    r.add("jaro_winkler_similarity", "string, string -> double?", |c| {
        c.map(|x: &str, y: &str| strsim::jaro_winkler(x, y))
    });
    r.add("luhn_check", "string -> boolean?", |c| {
        let weight = |(at, digit): (usize, char)| {
            digit.to_digit(10).map(|it| if at % 2 == 1 { it * 2 % 10 + it / 5 } else { it })
        };
        c.map(|s: &str| {
            !s.is_empty()
                && s.chars()
                    .rev()
                    .enumerate()
                    .map(weight)
                    .sum::<Option<u32>>()
                    .is_some_and(|sum| sum % 10 == 0)
        })
    });
}

fn concatenated_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    if args.iter().any(|arg| matches!(arg.ty, Type::Array(..))) {
        return b.unify("concat", args, Text::Promoted);
    }
    let ty = if !args.is_empty() && args.iter().all(|arg| arg.ty == Type::Binary) {
        Type::Binary
    } else {
        Type::String
    };
    args.iter_mut().try_for_each(|arg| b.recast(arg, &ty)).map(|()| ty)
}

pub(super) fn count(text: &str) -> i64 {
    text.chars().count() as i64
}

/// Where `part` starts, overlaps included.
fn occurrences<'a>(text: &'a str, part: &'a str) -> impl DoubleEndedIterator<Item = usize> + 'a {
    text.char_indices().map(|(at, _)| at).filter(move |at| text[*at..].starts_with(part))
}

fn trim(c: &Call<'_>, trim: fn(&str) -> &str) -> Result<arrow::array::ArrayRef> {
    let texts = Reader::<&str>::new(&c.args[0]);
    c.fill(|row| texts.get(row).map(trim))
}

/// Positions count from 1, or back from -1.
fn span(total: i64, start: i64, length: i64) -> Range<usize> {
    let first = if start < 0 { total + start } else { (start - 1).max(0) };
    let from = first.clamp(0, total);
    from as usize..(first + length).clamp(from, total) as usize
}

pub(super) fn substring(text: &str, start: i64, length: i64) -> &str {
    if text.is_ascii() {
        return &text[span(text.len() as i64, start, length)];
    }
    let (span, byte) = (span(count(text), start, length), |at| {
        text.char_indices().nth(at).map_or(text.len(), |(byte, _)| byte)
    });
    &text[byte(span.start)..byte(span.end)]
}

pub(super) fn joined(function: &str, parts: &[&str], separator: &str) -> Result<String> {
    let own_bytes: usize = parts.iter().map(|part| part.len()).sum();
    check_bytes(function, own_bytes + separator.len() * parts.len().saturating_sub(1))?;
    Ok(parts.join(separator))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    if old.is_empty() {
        return Ok(text.to_owned());
    }
    let bytes_after = |matches: usize| text.len() + matches * new.len().saturating_sub(old.len());
    // Counting the matches costs a second search, so only a result that may be too long pays it.
    check_bytes("replace", bytes_after(text.len() / old.len()))
        .or_else(|_| check_bytes("replace", bytes_after(text.matches(old).count())))?;
    Ok(text.replace(old, new))
}

fn pad_function(is_left: bool) -> &'static str {
    if is_left { "lpad" } else { "rpad" }
}

fn padded(bytes: &[u8], length: i64, pad: &[u8], is_left: bool) -> Result<Vec<u8>> {
    let length = length.max(0) as usize;
    let missing = if pad.is_empty() { 0 } else { length.saturating_sub(bytes.len()) };
    check_bytes(pad_function(is_left), missing)?;
    let (kept, padding) = (bytes.iter().take(length), pad.iter().cycle().take(missing));
    Ok(if is_left {
        padding.chain(kept).copied().collect()
    } else {
        kept.chain(padding).copied().collect()
    })
}

fn padded_text(text: &str, length: i64, pad: &str, is_left: bool) -> Result<String> {
    let missing = length - count(text);
    if missing <= 0 || pad.is_empty() {
        return Ok(substring(text, 1, length).to_owned());
    }
    let whole_pads = (missing / count(pad)) as usize;
    check_bytes(pad_function(is_left), text.len() + whole_pads * pad.len())?;
    let padding = pad.repeat(whole_pads) + substring(pad, 1, missing % count(pad));
    Ok(if is_left { padding + text } else { text.to_owned() + &padding })
}

fn capitalised(word: &str) -> String {
    let Some(first) = word.chars().next() else { return String::new() };
    let (mut capitals, lower) = (first.to_uppercase(), word.to_lowercase());
    let rest = &lower[first.to_lowercase().map(char::len_utf8).sum::<usize>()..];
    String::from_iter(capitals.next().into_iter().chain(capitals.flat_map(char::to_lowercase)))
        + rest
}

fn soundex(text: &str) -> String {
    let code = |letter: u8| {
        if letter.is_ascii_alphabetic() {
            b"01230127022455012623017202"[usize::from(letter.to_ascii_uppercase() - b'A')]
        } else {
            b'0'
        }
    };
    let Some(first) = text.bytes().next().filter(u8::is_ascii_alphabetic) else {
        return text.to_owned();
    };
    let (mut sounds, mut last) =
        (String::from(char::from(first.to_ascii_uppercase())), code(first));
    for sound in text.bytes().skip(1).map(code).filter(|sound| *sound != b'7') {
        sounds.extend((sound != last && sound != b'0').then_some(char::from(sound)));
        last = sound;
    }
    format!("{sounds:0<4.4}")
}

/// A full stop ends a sentence unless a small letter comes next.
fn sentences(text: &str) -> Value {
    let (mut all, mut words) = (Vec::new(), Vec::new());
    let mut chunks = text.split_whitespace().peekable();
    while let Some(chunk) = chunks.next() {
        let parts = chunk.split(|it: char| !it.is_alphanumeric() && !"'-._".contains(it));
        words.extend(
            parts
                .map(|word| word.trim_matches(|it: char| !it.is_alphanumeric()))
                .filter(|it| !it.is_empty())
                .map(Value::from),
        );
        let end = chunk.trim_end_matches(['"', '\'', ')']);
        if chunks.peek().is_none_or(|next| {
            end.ends_with(['!', '?'])
                || (end.ends_with('.') && !next.starts_with(char::is_lowercase))
        }) {
            all.push(std::mem::take(&mut words));
        }
    }
    all.into_iter().collect()
}
