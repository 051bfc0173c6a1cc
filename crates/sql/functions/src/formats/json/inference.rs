//! Finds the type of JSON documents.
//!
//! A [`Shape`] is the type so far, in a form that can be widened in place. Nearly every record fits
//! it already, and is then only walked. A malformed record must leave no trace, so before its first
//! change a record is checked to its end.

use firesteel_types::{Error, Field, MAX_PRECISION, Result, Type, analysis, with_stack};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Json;
use super::names::{FieldCursor, FieldNames};
use super::scanner::{Input, Lexed, SyntaxError};
use super::standard::{self, Spelling};
use super::tokens::{Token, Tokens};
use crate::formats::{merge_types, numbers};

/// Any integer that is spelled with this many characters fits in 64 bits.
const SURELY_LONG: usize = 18;
const EXAMPLE_BYTES: usize = 60;

/// What the records so far have shown.
#[derive(Default)]
pub struct JsonInference {
    record: ObjectShape,
}

/// Which kinds of scalar a column has had. A mixture makes it text, which is worth a warning.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ScalarsSeen {
    /// The start of its first string that was not empty.
    pub first_string: Option<String>,
    /// Whether it had a number or a Boolean.
    pub has_others: bool,
}

#[derive(Default)]
enum Shape {
    /// The name has a number, but no valid record has had it.
    #[default]
    Unseen,
    Null,
    Scalar(Type),
    Array(Box<Shape>),
    Object(Box<ObjectShape>),
}

struct ObjectShape {
    names: FieldNames,
    /// By the number of their names. Scalars are noted only for the record's own fields.
    fields: Vec<(Shape, ScalarsSeen)>,
    /// The names of the fields, without regard to case.
    folded_names: HashSet<String>,
}

impl Default for ObjectShape {
    fn default() -> Self {
        Self { names: FieldNames::any(), fields: Vec::new(), folded_names: HashSet::default() }
    }
}

impl Shape {
    fn to_type(&self) -> Type {
        with_stack(|| match self {
            Self::Unseen | Self::Null => Type::Null,
            Self::Scalar(ty) => ty.clone(),
            Self::Array(element) => Type::array(element.to_type(), true),
            Self::Object(object) => object.to_type(),
        })
    }
}

impl ObjectShape {
    fn seen_fields(&self) -> impl Iterator<Item = (&str, &Shape, &ScalarsSeen)> {
        self.names.iter().filter_map(|(name, number)| match self.fields.get(number)? {
            (Shape::Unseen, _) => None,
            (shape, scalars) => Some((name, shape, scalars)),
        })
    }

    fn to_type(&self) -> Type {
        let mut fields: Vec<Field> = self
            .seen_fields()
            .map(|(name, shape, _)| Field::new(name, shape.to_type(), true))
            .collect();
        fields.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Type::record(fields)
    }
}

impl JsonInference {
    /// A struct with its fields in name order. Those that were always null have the type `Null`.
    pub fn record_type(&self) -> Type {
        self.record.to_type()
    }

    /// Each column's name, and the scalars that it had.
    pub fn scalars(&self) -> impl Iterator<Item = (&str, &ScalarsSeen)> {
        self.record.seen_fields().map(|(name, _, scalars)| (name, scalars))
    }
}

enum Failure {
    Malformed,
    Refused(Error),
}

impl From<SyntaxError> for Failure {
    fn from(_: SyntaxError) -> Self {
        Self::Malformed
    }
}

type Walked = Result<(), Failure>;

/// False if the text was malformed.
fn verdict(walked: Walked) -> Result<bool> {
    match walked {
        Ok(()) => Ok(true),
        Err(Failure::Malformed) => Ok(false),
        Err(Failure::Refused(error)) => Err(error),
    }
}

impl Json {
    /// Widens the inferred type to hold a record. It gives false, and changes nothing, unless
    /// [`Self::is_record`].
    pub fn examine(&self, inference: &mut JsonInference, text: &str) -> Result<bool> {
        let mut tokens = Tokens::new(text, self.allows, Input::Bytes);
        let mut walk = Walk { json: self, text, is_checked: false };
        let first = tokens.advance().map_err(Failure::from);
        verdict(first.and_then(|_| walk.records(&mut tokens, &mut inference.record)))
    }

    /// Whether the text is an object, an array of objects, or nothing.
    pub fn is_record(&self, text: &str) -> bool {
        holds_only_objects(&mut Tokens::new(text, self.allows, Input::Bytes)).unwrap_or(false)
    }

    /// The type of any one document. None if it is not JSON.
    pub(crate) fn type_of(&self, text: &str) -> Result<Option<Type>> {
        let mut tokens = Tokens::new(text, self.allows, Input::Characters);
        let mut shape = Shape::Null;
        let is_json = matches!(tokens.advance(), Ok(Some(_)))
            && verdict(Walk { json: self, text, is_checked: true }.value(&mut tokens, &mut shape))?;
        Ok(is_json.then(|| shape.to_type()))
    }

    /// As in Spark, structs whose names differ only in case are one type.
    pub fn merge(&self, a: &Type, b: &Type) -> Type {
        if self.is_same_type(a, b) { a.clone() } else { merge_types(a, b, &Type::String) }
    }

    fn is_same_type(&self, a: &Type, b: &Type) -> bool {
        match (a, b) {
            (Type::Array(a, _), Type::Array(b, _)) => self.is_same_type(a, b),
            (Type::Struct(a), Type::Struct(b)) => {
                let is_same = |(a, b): (&Field, &Field)| {
                    self.conventions.env.settings.same_name(&a.name, &b.name)
                        && with_stack(|| self.is_same_type(&a.ty, &b.ty))
                };
                a.len() == b.len() && a.iter().zip(b.iter()).all(is_same)
            }
            _ => a == b,
        }
    }

    /// The end of the scalar at `start`, if it plainly leaves `shape` as it is.
    #[inline(always)]
    fn held_end(&self, shape: &Shape, bytes: &[u8], start: usize) -> Option<usize> {
        match (shape, bytes.get(start)?) {
            (Shape::Scalar(Type::String), b'"') => {
                standard::string_end(bytes, start, Spelling::Any)
            }
            (Shape::Unseen, _) => None,
            (_, b'n') | (Shape::Scalar(Type::Boolean), _) => standard::word_end(bytes, start),
            (Shape::Scalar(Type::Long), _) => {
                standard::integer_end(bytes, start).filter(|end| end - start <= SURELY_LONG)
            }
            (Shape::Scalar(Type::Double), _) if !self.prefers_decimals => {
                standard::number_end(bytes, start)
            }
            _ => None,
        }
    }

    fn type_of_text(&self, text: &str) -> Type {
        let decimal = self.prefers_decimals.then(|| numbers::decimal_type(&text.replace(',', "")));
        match decimal.flatten() {
            _ if text.is_empty() => Type::Null,
            Some(decimal) => decimal,
            None if self.infers_timestamps && self.conventions.is_timestamp(text) => {
                Type::Timestamp
            }
            None => Type::String,
        }
    }

    fn type_of_number(&self, digits: &str) -> Result<Type> {
        if digits.parse::<i64>().is_ok() {
            return Ok(Type::Long);
        }
        let is_exact = self.prefers_decimals || !digits.contains(['.', 'e', 'E']);
        match is_exact.then(|| numbers::precision_and_scale(digits)).flatten() {
            Some((precision, scale)) if precision.max(scale) > MAX_PRECISION.into() => {
                Ok(Type::Double)
            }
            Some((_, ..0)) => Err(analysis!(
                "NEGATIVE_SCALE_DISALLOWED",
                "No decimal type has the scale of {digits:.100}. Give a schema, or leave out the option prefersDecimal."
            )),
            Some((precision, scale)) => Ok(Type::Decimal(precision.max(scale) as u8, scale as u8)),
            None => Ok(Type::Double),
        }
    }
}

/// Objects may be inside any number of arrays, as long as it is the same number for all.
fn holds_only_objects(tokens: &mut Tokens<'_>) -> Lexed<bool> {
    let mut deepest_array = 0;
    let mut shallowest_object = usize::MAX;
    loop {
        match tokens.advance()? {
            Some(Token::StartArray) => deepest_array = deepest_array.max(tokens.depth()),
            Some(Token::StartObject) => {
                tokens.skip_children()?;
                shallowest_object = shallowest_object.min(tokens.depth());
            }
            Some(Token::Text) if tokens.text()?.is_empty() => {}
            None | Some(Token::Null | Token::EndArray) => {}
            Some(_) => return Ok(false),
        }
        if tokens.depth() == 0 {
            return Ok(shallowest_object >= deepest_array);
        }
    }
}

/// Widens shapes to hold the values of one document.
struct Walk<'a> {
    json: &'a Json,
    text: &'a str,
    /// Whether the document is known to be well formed.
    is_checked: bool,
}

impl Walk<'_> {
    /// It must be called before any shape is changed.
    #[cold]
    fn check_document(&mut self) -> Walked {
        self.is_checked = self.is_checked || self.json.is_record(self.text);
        if self.is_checked { Ok(()) } else { Err(Failure::Malformed) }
    }

    /// Walks the current object, or the objects in the current array.
    #[inline]
    fn records(&mut self, tokens: &mut Tokens<'_>, record: &mut ObjectShape) -> Walked {
        loop {
            match tokens.current() {
                Some(Token::StartObject) => self.object::<true>(tokens, record)?,
                Some(Token::StartArray) if tokens.depth() == 1 => {}
                None | Some(Token::Null | Token::EndArray) => {}
                Some(_) => self.check_document()?,
            }
            if tokens.depth() == 0 {
                return Ok(());
            }
            tokens.advance()?;
        }
    }

    fn object<const IS_RECORD: bool>(
        &mut self,
        tokens: &mut Tokens<'_>,
        object: &mut ObjectShape,
    ) -> Walked {
        let start = tokens.value_start();
        let mut has_grown = false;
        let mut cursor = FieldCursor::START;
        let json = self.json;
        loop {
            let held = |number: usize, bytes: &[u8], start: usize| {
                let (shape, scalars) = object.fields.get(number)?;
                let awaits_string = IS_RECORD && scalars.first_string.is_none();
                match shape {
                    Shape::Scalar(Type::String) if awaits_string => None,
                    Shape::Array(element) if bytes.get(start) == Some(&b'[') => {
                        standard::array_end(bytes, start, |at| json.held_end(element, bytes, at))
                    }
                    _ => json.held_end(shape, bytes, start),
                }
            };
            let Some(number) = tokens.next_field(&mut object.names, &mut cursor, held)? else {
                return Ok(());
            };
            if object.fields.get(number).is_none_or(|(shape, _)| matches!(shape, Shape::Unseen)) {
                self.check_document()?;
                let name = tokens.name().unwrap_or_default();
                let is_new =
                    object.folded_names.insert(self.json.conventions.env.settings.folded(&name));
                if !is_new && !has_grown && self.differs_only_in_case(start, object)? {
                    return Ok(tokens.skip_rest_of_object()?);
                }
                object.fields.resize_with(object.fields.len().max(number + 1), Default::default);
                object.fields[number].0 = Shape::Null;
                has_grown = true;
            }
            let (shape, scalars) = &mut object.fields[number];
            if IS_RECORD {
                self.note_scalar(tokens, scalars)?;
            }
            self.value(tokens, shape)?;
        }
    }

    /// Whether the object at `start` has the known type, but for the case of its names.
    #[cold]
    fn differs_only_in_case(&self, start: usize, known: &ObjectShape) -> Result<bool, Failure> {
        let own = self.json.type_of(&self.text[start..]).map_err(Failure::Refused)?;
        Ok(own.is_some_and(|own| self.json.is_same_type(&known.to_type(), &own)))
    }

    #[inline(always)]
    fn note_scalar(&mut self, tokens: &mut Tokens<'_>, seen: &mut ScalarsSeen) -> Walked {
        match tokens.current() {
            Some(Token::Text) if seen.first_string.is_none() => {
                let text = tokens.text()?;
                if !text.is_empty() {
                    self.check_document()?;
                    seen.first_string =
                        Some(text[..text.floor_char_boundary(EXAMPLE_BYTES)].into());
                }
            }
            Some(Token::Integer | Token::Float | Token::True | Token::False)
                if !seen.has_others =>
            {
                self.check_document()?;
                seen.has_others = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// Walks the value that starts at the current token.
    #[inline(always)]
    fn value(&mut self, tokens: &mut Tokens<'_>, shape: &mut Shape) -> Walked {
        let is_held = match (tokens.current(), &*shape) {
            (Some(Token::Text), Shape::Scalar(Type::String)) => {
                tokens.skip_text()?;
                true
            }
            (Some(Token::Integer), Shape::Scalar(Type::Long)) => {
                tokens.position() - tokens.value_start() <= SURELY_LONG
            }
            (Some(Token::Integer | Token::Float), Shape::Scalar(Type::Double | Type::String)) => {
                !self.json.prefers_decimals
            }
            (Some(Token::True | Token::False), Shape::Scalar(Type::Boolean)) => true,
            (token, _) => token == Some(Token::Null),
        };
        if is_held { Ok(()) } else { self.any_value(tokens, shape) }
    }

    fn any_value(&mut self, tokens: &mut Tokens<'_>, shape: &mut Shape) -> Walked {
        let token = tokens.current().ok_or(SyntaxError)?;
        let widened = match (token, &mut *shape) {
            (Token::StartObject, Shape::Object(object)) => {
                return tokens.descend(|tokens| self.object::<false>(tokens, object));
            }
            (Token::StartArray, Shape::Array(element)) => {
                return tokens.descend(|tokens| {
                    while tokens.advance_until(Token::EndArray)? {
                        self.value(tokens, element)?;
                    }
                    Ok(())
                });
            }
            (Token::StartObject | Token::StartArray, Shape::Scalar(Type::String)) => {
                return Ok(tokens.skip_children()?);
            }
            (Token::StartObject, Shape::Null) => Shape::Object(Box::default()),
            (Token::StartArray, Shape::Null) => Shape::Array(Box::new(Shape::Null)),
            (Token::StartObject | Token::StartArray, _) => Shape::Scalar(Type::String),
            (_, known) => match (self.scalar_type(tokens, token)?, known) {
                (Type::Null, _) => return Ok(()),
                (found, Shape::Null) => Shape::Scalar(found),
                (found, Shape::Scalar(known)) => match merge_types(known, &found, &Type::String) {
                    merged if merged == *known => return Ok(()),
                    merged => Shape::Scalar(merged),
                },
                _ => Shape::Scalar(Type::String),
            },
        };
        self.check_document()?;
        *shape = widened;
        if token.is_start() { self.any_value(tokens, shape) } else { Ok(()) }
    }

    fn scalar_type(&mut self, tokens: &mut Tokens<'_>, token: Token) -> Result<Type, Failure> {
        match token {
            Token::Text => Ok(self.json.type_of_text(&tokens.text()?)),
            _ if self.json.infers_only_text => Ok(Type::String),
            Token::True | Token::False => Ok(Type::Boolean),
            _ => self.json.type_of_number(tokens.digits()).or_else(|error| {
                self.check_document()?;
                Err(Failure::Refused(error))
            }),
        }
    }
}
