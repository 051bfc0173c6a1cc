//! Reads JSON tokens as values of a given type. What does not fit spoils as little as it does in Spark.

use std::sync::LazyLock;

use data_encoding::{BASE64, Encoding};
use firesteel_types::interval::SECOND;
use firesteel_types::{Field, Type, Value, with_stack};
use foldhash::HashMap;

use super::Json;
use super::tokens::{SyntaxError, Token, Tokens};
use crate::formats::tree::Tree;
use crate::formats::{julian, variant};

/// Spark does not check the bits that are left over in the last group.
static LENIENT_BASE64: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = BASE64.specification();
    specification.check_trailing_bits = false;
    specification.encoding().expect("it is a valid variant of Base64")
});

pub(super) enum Misfit {
    /// A value with null for the fields that could not be read.
    Partial(Value),
    Total,
}

pub(super) type Converted = Result<Value, Misfit>;

impl From<SyntaxError> for Misfit {
    fn from(_: SyntaxError) -> Self {
        Self::Total
    }
}

fn finished(items: Vec<Value>, is_partial: bool) -> Converted {
    if is_partial { Err(Misfit::Partial(items.into())) } else { Ok(items.into()) }
}

fn non_number(word: &str) -> Option<f64> {
    match word {
        "NaN" => Some(f64::NAN),
        "Infinity" | "+Infinity" | "+INF" => Some(f64::INFINITY),
        "-Infinity" | "-INF" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Finds the fields that one object names, in time that is linear in the object and the schema.
struct FieldFinder<'a> {
    fields: &'a [Field],
    /// Fields usually come in the schema's order, so a search starts after the last one found.
    expected: usize,
    /// How many searches have not found the expected field.
    misses: usize,
    /// It is built once searching has cost more than building it does.
    by_name: Option<HashMap<&'a str, usize>>,
}

impl<'a> FieldFinder<'a> {
    /// Searching a schema this narrow is always faster than hashing.
    const NARROW_SCHEMA: usize = 16;
    const MISSES_BEFORE_INDEXING: usize = 8;

    fn new(fields: &'a [Field]) -> Self {
        Self { fields, expected: 0, misses: 0, by_name: None }
    }

    #[inline]
    fn find(&mut self, name: &str) -> Option<usize> {
        let is_expected = self.fields.get(self.expected).is_some_and(|field| field.name == name);
        let position = if is_expected { self.expected } else { self.search(name)? };
        self.expected = position + 1;
        Some(position)
    }

    fn search(&mut self, name: &str) -> Option<usize> {
        let fields = self.fields;
        self.misses += 1;
        if self.misses == Self::MISSES_BEFORE_INDEXING && fields.len() > Self::NARROW_SCHEMA {
            let by_name: HashMap<&str, usize> =
                fields.iter().map(|field| field.name.as_str()).zip(0..).collect();
            // Only a search tells apart two fields of one name.
            self.by_name = (by_name.len() == fields.len()).then_some(by_name);
        }
        match &self.by_name {
            Some(by_name) => by_name.get(name).copied(),
            None => (self.expected..fields.len())
                .chain(0..self.expected)
                .find(|position| fields[*position].name == name),
        }
    }
}

impl Json {
    /// Reads the value that starts at the current token, or that follows the current name.
    pub(super) fn value(&self, tokens: &mut Tokens<'_>, ty: &Type) -> Converted {
        if tokens.current() == Some(Token::Name) {
            tokens.advance()?;
        }
        let value = match (tokens.current(), ty) {
            (_, Type::Variant) => variant::encode(&Tree::read(tokens)?).ok(),
            (None | Some(Token::Null), _) => Some(Value::Null),
            (_, Type::Null) => Some(Value::Null),
            (Some(Token::Text), Type::Binary) => {
                LENIENT_BASE64.decode(tokens.base64_text()?.as_bytes()).ok().map(Value::Bytes)
            }
            (Some(Token::Text), Type::String) => Some(tokens.text()?.into_owned().into()),
            (Some(Token::Text), _) => self.convert_text(&tokens.text()?, ty),
            (_, Type::String) => match tokens.spelling()? {
                Some(spelling) => Some(spelling.into()),
                None => Some(Tree::read(tokens)?.to_text().into()),
            },
            (Some(Token::Number(digits)), _) => self.convert_number(digits, ty),
            (Some(Token::Bool(flag)), Type::Boolean) => Some(flag.into()),
            (Some(Token::StartObject), Type::Struct(fields)) => {
                return with_stack(|| self.object(tokens, fields));
            }
            (Some(Token::StartObject), Type::Map(key, value, _)) if **key == Type::String => {
                return with_stack(|| self.map(tokens, value));
            }
            (Some(Token::StartArray), Type::Array(element, _)) => {
                return with_stack(|| self.array(tokens, element));
            }
            _ => None,
        };
        value.ok_or(Misfit::Total)
    }

    /// After a field has failed in the middle, the rest of its tokens have no name and are skipped.
    fn object(&self, tokens: &mut Tokens<'_>, fields: &[Field]) -> Converted {
        let mut row = vec![Value::Null; fields.len()];
        let mut is_partial = false;
        let mut finder = FieldFinder::new(fields);
        while tokens.advance_until(Token::EndObject)? {
            let Some(at) = tokens.name().and_then(|name| finder.find(name)) else {
                tokens.skip_children()?;
                continue;
            };
            match self.value(tokens, &fields[at].ty) {
                Ok(value) => row[at] = value,
                Err(Misfit::Partial(value)) => {
                    row[at] = value;
                    is_partial = true;
                }
                Err(Misfit::Total) => {
                    is_partial = true;
                    tokens.skip_children()?;
                }
            }
        }
        finished(row, is_partial)
    }

    /// A value that cannot be read at all spoils the map.
    fn map(&self, tokens: &mut Tokens<'_>, ty: &Type) -> Converted {
        let mut entries = Vec::new();
        let mut is_partial = false;
        let mut is_spoiled = false;
        while tokens.advance_until(Token::EndObject)? {
            let key = Value::from(tokens.name().map(|it| &**it));
            is_spoiled |= key.is_null();
            match self.value(tokens, ty) {
                Ok(value) => entries.push(Value::pair(key, value)),
                Err(Misfit::Partial(value)) => {
                    entries.push(Value::pair(key, value));
                    is_partial = true;
                }
                Err(Misfit::Total) => {
                    is_spoiled = true;
                    tokens.skip_children()?;
                }
            }
        }
        if is_spoiled { Err(Misfit::Total) } else { finished(entries, is_partial) }
    }

    /// An element that cannot be read at all spoils the array.
    pub(super) fn array(&self, tokens: &mut Tokens<'_>, ty: &Type) -> Converted {
        let mut items = Vec::new();
        let mut is_partial = false;
        while tokens.advance_until(Token::EndArray)? {
            match self.value(tokens, ty) {
                Ok(item) => items.push(item),
                Err(Misfit::Partial(item)) => {
                    items.push(item);
                    is_partial = true;
                }
                Err(Misfit::Total) => return Err(Misfit::Total),
            }
        }
        finished(items, is_partial)
    }

    fn convert_number(&self, digits: &str, ty: &Type) -> Option<Value> {
        match ty {
            Type::Timestamp => digits.parse::<i64>().ok()?.checked_mul(SECOND).map(Value::Int),
            // Spark's JSON parser takes unsigned bytes too, and wraps them.
            Type::Byte => {
                let number = digits.parse::<i16>().ok().filter(|it| (-128..=255).contains(it))?;
                Some(i64::from(number as i8).into())
            }
            // An integer has no negative zero.
            Type::Float | Type::Double if digits == "-0" => Some(0.0.into()),
            Type::Float | Type::Double => {
                non_number(digits).map(Value::Float).or_else(|| self.conventions.read(digits, ty))
            }
            _ if ty.is_numeric() => self.conventions.read(digits, ty),
            _ => None,
        }
    }

    fn convert_text(&self, text: &str, ty: &Type) -> Option<Value> {
        match ty {
            Type::Float | Type::Double => {
                non_number(text).filter(|_| self.allows.non_numbers).map(Value::Float)
            }
            Type::Date => self.conventions.read(text, ty).or_else(|| {
                // Spark 1.5 wrote a date as its number of days.
                let days = text.parse::<i32>().ok().filter(|_| self.conventions.falls_back(ty))?;
                Some(julian::days_from_hybrid(days.into()).into())
            }),
            _ if ty.is_integral() || *ty == Type::Boolean => None,
            _ => self.conventions.read(text, ty),
        }
    }
}
