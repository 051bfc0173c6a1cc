//! A document whose shape is not known, from JSON, XML or a variant.

use std::borrow::Cow;

use firesteel_types::{Result, Type, Value, runtime, with_stack};

pub(crate) use super::json::tokens::Leniency;
use super::json::tokens::{DEEPEST, Input, Lexed, SyntaxError, Token, Tokens};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Tree<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    /// What a variant can hold, and JSON cannot.
    Typed(Value, Type),
    Array(Vec<Tree<'a>>),
    Object(Vec<(Cow<'a, str>, Tree<'a>)>),
}

impl<'a> Tree<'a> {
    /// What follows the first value is ignored, as it is in Spark.
    pub(crate) fn parse(text: &'a str, allows: Leniency) -> Option<Self> {
        let mut tokens = Tokens::new(text, allows, Input::Characters);
        tokens.advance().and_then(|_| Self::read(&mut tokens)).ok()
    }

    /// Reads the value that starts at the current token.
    pub(super) fn read(tokens: &mut Tokens<'a>) -> Lexed<Self> {
        Ok(match tokens.current() {
            Some(Token::Null) => Self::Null,
            Some(Token::Bool(flag)) => Self::Bool(flag),
            Some(Token::Number(digits)) => Self::Number(digits.into()),
            Some(Token::Text) => Self::Text(tokens.text()?),
            Some(Token::StartArray) => {
                let mut items = Vec::new();
                while tokens.advance_until(Token::EndArray)? {
                    items.push(with_stack(|| Self::read(tokens))?);
                }
                Self::Array(items)
            }
            Some(Token::StartObject) => {
                let mut fields = Vec::new();
                while tokens.advance_until(Token::EndObject)? {
                    let name = tokens.name().cloned().unwrap_or_default();
                    tokens.advance()?;
                    fields.push((name, with_stack(|| Self::read(tokens))?));
                }
                Self::Object(fields)
            }
            None | Some(Token::Name | Token::EndArray | Token::EndObject) => {
                return Err(SyntaxError);
            }
        })
    }

    /// The last field of that name.
    pub(crate) fn get(&self, name: &str) -> Option<&Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter().rev().find(|(found, _)| found == name).map(|(_, value)| value)
    }

    /// Compact JSON. `other` writes what JSON has no form for.
    pub(crate) fn write(&self, out: &mut String, other: &dyn Fn(&Value, &Type) -> String) {
        match self {
            Self::Null => *out += "null",
            Self::Bool(flag) => *out += &flag.to_string(),
            Self::Number(digits) if digits.contains(['.', 'e', 'E']) => {
                *out += &digits
                    .parse()
                    .map_or(digits.to_string(), |number| crate::cast::double_text(number, false));
            }
            Self::Number(word) if word.ends_with(char::is_alphabetic) => {
                *out += &quoted(&word.trim_start_matches('+').replace("INF", "Infinity"));
            }
            Self::Number(digits) => match digits.parse::<i64>() {
                Ok(number) => *out += &number.to_string(),
                Err(_) => *out += digits,
            },
            Self::Text(text) => *out += &quoted(text),
            Self::Typed(value, ty) => *out += &other(value, ty),
            Self::Array(items) => {
                enclose(out, '[', ']', items, |out, item| with_stack(|| item.write(out, other)))
            }
            Self::Object(fields) => enclose(out, '{', '}', fields, |out, (name, value)| {
                *out += &(quoted(name) + ":");
                with_stack(|| value.write(out, other));
            }),
        }
    }

    /// Text as it is, and anything else as JSON.
    pub(crate) fn to_text(&self) -> String {
        let mut out = String::new();
        match self {
            Self::Text(text) => out += text,
            other => other.write(&mut out, &|_, _| String::new()),
        }
        out
    }
}

/// A JSON string. Spark writes the hexadecimal digits of an escape in upper case.
pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    out.push('"');
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|it| it < b' ' || it == b'"' || it == b'\\') {
        out += &rest[..at];
        match rest.as_bytes()[at] {
            b'\x08' => out += "\\b",
            b'\x0c' => out += "\\f",
            b'\n' => out += "\\n",
            b'\r' => out += "\\r",
            b'\t' => out += "\\t",
            control @ ..b' ' => out += &format!("\\u{control:04X}"),
            other => out.extend(['\\', other.into()]),
        }
        rest = &rest[at + 1..];
    }
    out + rest + "\""
}

fn enclose<T>(
    out: &mut String,
    open: char,
    close: char,
    items: &[T],
    mut write: impl FnMut(&mut String, &T),
) {
    out.push(open);
    for (at, item) in items.iter().enumerate() {
        out.extend((at > 0).then_some(','));
        write(out, item);
    }
    out.push(close);
}

pub(crate) enum PathStep {
    Field(String),
    Index(usize),
    Each,
}

/// Reads the likes of `$.a['b'][0][*]`.
pub(crate) fn parse_path(path: &str) -> Result<Vec<PathStep>> {
    let steps = || {
        let (mut steps, mut rest) = (Vec::new(), path.trim_start().strip_prefix('$')?);
        while !rest.is_empty() {
            let (step, after) = if let Some(named) = rest.strip_prefix('.') {
                let (name, after) = named.split_at(named.find(['.', '[']).unwrap_or(named.len()));
                ((!name.is_empty()).then(|| PathStep::Field(name.into()))?, after)
            } else if let Some(quote @ ("['" | "[\"")) = rest.get(..2) {
                rest[2..]
                    .split_once(&format!("{}]", &quote[1..]))
                    .map(|(name, after)| (PathStep::Field(name.into()), after))?
            } else {
                let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
                (
                    if index == "*" {
                        PathStep::Each
                    } else {
                        PathStep::Index(index.parse().ok()?)
                    },
                    after,
                )
            };
            steps.push(step);
            rest = after;
        }
        (steps.len() < DEEPEST).then_some(steps)
    };
    steps().ok_or_else(|| {
        runtime!("INVALID_VARIANT_GET_PATH", "'{path}' is not a path. Write one like $.name[0].")
    })
}
