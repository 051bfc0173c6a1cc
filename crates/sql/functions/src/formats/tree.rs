//! A document whose shape is not known, as a variant holds it, and the paths into one.

use std::borrow::Cow;

use firesteel_types::{Result, Type, Value, runtime, with_stack};

pub(crate) use super::json::scanner::Leniency;
use super::json::scanner::{Input, Lexed, SyntaxError};
use super::json::tokens::{DEEPEST, Token, Tokens};
use super::json::writer::{write_number, write_string};
use crate::buffer::{TextBuffer, text_of};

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
            Some(Token::True) => Self::Bool(true),
            Some(Token::False) => Self::Bool(false),
            Some(Token::Integer | Token::Float) => Self::Number(tokens.digits().into()),
            Some(Token::Text) => Self::Text(tokens.text()?),
            Some(Token::StartArray) => {
                let mut items = Vec::new();
                while tokens.advance_until(Token::EndArray)? {
                    items.push(tokens.descend(Self::read)?);
                }
                Self::Array(items)
            }
            Some(Token::StartObject) => {
                let mut fields = Vec::new();
                while tokens.advance_until(Token::EndObject)? {
                    let name = tokens.name().unwrap_or_default();
                    fields.push((name, tokens.descend(Self::read)?));
                }
                Self::Object(fields)
            }
            None | Some(Token::LoneName | Token::EndArray | Token::EndObject) => {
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
    pub(crate) fn write(&self, out: &mut Vec<u8>, other: &dyn Fn(&Value, &Type) -> String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_display(flag),
            Self::Number(digits) => write_number(out, digits),
            Self::Text(text) => write_string(out, text.as_bytes()),
            Self::Typed(value, ty) => out.push_str(&other(value, ty)),
            Self::Array(items) => {
                enclose(out, *b"[]", items, |out, item| with_stack(|| item.write(out, other)));
            }
            Self::Object(fields) => enclose(out, *b"{}", fields, |out, (name, value)| {
                write_string(out, name.as_bytes());
                out.push(b':');
                with_stack(|| value.write(out, other));
            }),
        }
    }
}

/// A JSON string.
pub(crate) fn quoted(text: &str) -> String {
    text_of(|out| write_string(out, text.as_bytes()))
}

fn enclose<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: &[T],
    mut write: impl FnMut(&mut Vec<u8>, &T),
) {
    out.push(open);
    for (at, item) in items.iter().enumerate() {
        out.extend((at > 0).then_some(b','));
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
