//! Reads JSON tokens into columns of a given type. What does not fit spoils as little as it does in
//! Spark.

use std::sync::LazyLock;

use data_encoding::{BASE64, Encoding};
use firesteel_types::interval::SECOND;
use firesteel_types::{Type, with_stack};

use super::Json;
use super::names::{FieldCursor, FieldNames};
use super::scanner::{Input, SyntaxError};
use super::standard::unwanted_from;
use super::tokens::{Token, Tokens};
use super::writer::copy_value;
use crate::cast::parse;
use crate::formats::column::{ColumnBuilder, Sink};
use crate::formats::tree::Tree;
use crate::formats::{Fit, julian, variant};
use crate::value_at;

/// Spark does not check the bits that are left over in the last group.
static LENIENT_BASE64: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = BASE64.specification();
    specification.check_trailing_bits = false;
    specification.encoding().expect("it is a valid variant of Base64")
});

#[derive(Clone, Copy, PartialEq, Eq)]
enum Misfit {
    /// The value was added, with null for the fields that could not be read.
    Partial,
    /// No value was added, though pieces of one may have been. The caller must truncate those.
    Total,
}

type Outcome = Result<(), Misfit>;

impl From<SyntaxError> for Misfit {
    fn from(_: SyntaxError) -> Self {
        Self::Total
    }
}

/// What is wanted at one place in a document.
struct Target {
    ty: Type,
    /// A struct's fields, or the one target of an array's elements or a map's values.
    parts: Vec<Target>,
    /// Those of a struct's fields.
    names: Option<FieldNames>,
}

impl Target {
    fn new(ty: &Type) -> Self {
        let parts = with_stack(|| match ty {
            Type::Array(inner, _) | Type::Map(_, inner, _) => vec![Self::new(inner)],
            _ => ty.fields().iter().map(|field| Self::new(&field.ty)).collect(),
        });
        let names = ty.fields().iter().map(|field| &*field.name);
        let names = matches!(ty, Type::Struct(_)).then(|| FieldNames::wanting(names));
        Self { ty: ty.clone(), parts, names }
    }
}

/// Reads documents as values of one type. It gets faster as it learns how they are spelled.
pub struct JsonReader {
    json: Json,
    target: Target,
}

impl JsonReader {
    /// Prepares to fill a [`ColumnBuilder`] of the type `ty`.
    pub fn new(json: Json, ty: &Type) -> Self {
        Self { json, target: Target::new(ty) }
    }

    /// Adds the rows of a record that is one object, or an array of them. The type is a struct.
    pub fn read_record(&mut self, text: &str, input: Input, rows: &mut ColumnBuilder) -> Fit {
        let first_row = rows.rows();
        let mut tokens = Tokens::new(text, self.json.allows, input);
        let outcome = match tokens.advance() {
            Ok(None) => return Fit::Whole,
            Ok(Some(Token::StartObject)) => self.json.object(&mut tokens, &mut self.target, rows),
            Ok(Some(Token::StartArray)) => {
                let outcome = self.json.elements(&mut tokens, &mut self.target, rows);
                if rows.has_null_from(first_row) { Err(Misfit::Total) } else { outcome }
            }
            _ => Err(Misfit::Total),
        };
        match outcome {
            Ok(()) if tokens.has_rest() => Fit::WithUnreadRest,
            Ok(()) => Fit::Whole,
            Err(Misfit::Partial) => Fit::Malformed,
            Err(Misfit::Total) => {
                rows.truncate(first_row);
                rows.end_row();
                Fit::Malformed
            }
        }
    }

    /// Adds one value, as `from_json` does.
    pub(crate) fn read_value(&mut self, text: &str, column: &mut ColumnBuilder) -> Fit {
        let row = column.rows();
        let Self { json, target } = self;
        let mut tokens = Tokens::new(text, json.allows, Input::Characters);
        let outcome = match (tokens.advance(), &target.ty) {
            (Ok(None), _) => {
                column.push_null();
                return Fit::Whole;
            }
            (Ok(Some(Token::StartObject)), Type::Struct(_)) => {
                json.object(&mut tokens, target, column)
            }
            // An object may stand for an array of one.
            (Ok(Some(Token::StartObject)), Type::Array(element, _))
                if matches!(**element, Type::Struct(_)) =>
            {
                let outcome = json.object(&mut tokens, &mut target.parts[0], column.items());
                column.end_row();
                outcome
            }
            (Ok(Some(token)), ty) if token != Token::Null || *ty == Type::Variant => {
                json.value(&mut tokens, target, column)
            }
            _ => Err(Misfit::Total),
        };
        if outcome == Err(Misfit::Total) {
            column.truncate(row);
            if let Type::Struct(_) = target.ty { column.end_row() } else { column.push_null() }
        }
        if outcome.is_ok() { Fit::Whole } else { Fit::Malformed }
    }
}

/// Ends a struct or a list.
#[inline(always)]
fn finished(column: &mut ColumnBuilder, is_partial: bool) -> Outcome {
    column.end_row();
    if is_partial { Err(Misfit::Partial) } else { Ok(()) }
}

fn non_number(word: &str) -> Option<f64> {
    match word {
        "NaN" => Some(f64::NAN),
        "Infinity" | "+Infinity" | "+INF" => Some(f64::INFINITY),
        "-Infinity" | "-INF" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

impl Json {
    /// Adds the value that starts at the current token.
    #[inline(always)]
    fn value(
        &self,
        tokens: &mut Tokens<'_>,
        target: &mut Target,
        column: &mut ColumnBuilder,
    ) -> Outcome {
        match (tokens.current(), &target.ty) {
            (Some(Token::Text), Type::String) => {
                tokens.append_text(column.bytes())?;
                column.end_row();
            }
            (Some(Token::Integer), ty @ (Type::Long | Type::Int)) => {
                column.push_integer(parse::integer(tokens.digits(), ty).ok_or(Misfit::Total)?);
            }
            _ => return self.any_value(tokens, target, column),
        }
        Ok(())
    }

    /// The same, for all but the commonest values, which are worth inlining.
    fn any_value(
        &self,
        tokens: &mut Tokens<'_>,
        target: &mut Target,
        column: &mut ColumnBuilder,
    ) -> Outcome {
        match (tokens.current(), &target.ty) {
            (_, Type::Variant) => {
                column.push_value(variant::encode(&Tree::read(tokens)?).or(Err(Misfit::Total))?);
            }
            (None | Some(Token::Null), _) | (_, Type::Null) => column.push_null(),
            (Some(Token::Text), Type::Binary) => {
                let bytes = LENIENT_BASE64.decode(tokens.base64_text()?.as_bytes());
                column.push_bytes(&bytes.or(Err(Misfit::Total))?);
            }
            (Some(Token::Text), ty) => {
                self.convert_text(&tokens.text()?, ty, column).ok_or(Misfit::Total)?;
            }
            (_, Type::String) => {
                match tokens.spelling()? {
                    Some(spelling) => column.bytes().extend(spelling.as_bytes()),
                    None => copy_value(tokens, column.bytes())?,
                }
                column.end_row();
            }
            (Some(Token::Integer | Token::Float), ty) => {
                self.convert_number(tokens.digits(), ty, column).ok_or(Misfit::Total)?;
            }
            (Some(Token::True), Type::Boolean) => column.push_flag(true),
            (Some(Token::False), Type::Boolean) => column.push_flag(false),
            (Some(Token::StartObject), Type::Struct(_)) => {
                return tokens.descend(|tokens| self.object(tokens, target, column));
            }
            (Some(Token::StartObject), Type::Map(key, ..)) if **key == Type::String => {
                return tokens.descend(|tokens| self.map(tokens, &mut target.parts[0], column));
            }
            (Some(Token::StartArray), Type::Array(..)) => {
                let element = &mut target.parts[0];
                return match tokens.descend(|tokens| self.elements(tokens, element, column.items()))
                {
                    Err(Misfit::Total) => Err(Misfit::Total),
                    outcome => finished(column, outcome.is_err()),
                };
            }
            _ => return Err(Misfit::Total),
        }
        Ok(())
    }

    /// After a field has failed in the middle, the rest of its tokens have no name and are skipped.
    fn object(
        &self,
        tokens: &mut Tokens<'_>,
        target: &mut Target,
        column: &mut ColumnBuilder,
    ) -> Outcome {
        let names = target.names.as_mut().expect("the target is a struct");
        let row = column.rows();
        let fields = column.fields();
        let mut is_partial = false;
        let mut cursor = FieldCursor::START;
        let unwanted = unwanted_from(fields.len());
        while let Some(number) = tokens.next_field(names, &mut cursor, unwanted)? {
            let (Some(part), Some(field)) = (target.parts.get_mut(number), fields.get_mut(number))
            else {
                tokens.skip_children()?;
                continue;
            };
            let outcome = if field.rows() > row {
                self.repeated_field(tokens, part, field)
            } else {
                if field.rows() < row {
                    field.pad(row);
                }
                self.value(tokens, part, field).inspect_err(|misfit| {
                    if *misfit == Misfit::Total {
                        field.truncate(row);
                    }
                })
            };
            if let Err(misfit) = outcome {
                is_partial = true;
                if misfit == Misfit::Total {
                    tokens.skip_children()?;
                }
            }
        }
        finished(column, is_partial)
    }

    /// The second value of one field replaces the first, if it can be read.
    #[cold]
    fn repeated_field(
        &self,
        tokens: &mut Tokens<'_>,
        target: &mut Target,
        field: &mut ColumnBuilder,
    ) -> Outcome {
        let mut replacement = ColumnBuilder::new(&target.ty);
        let outcome = self.value(tokens, target, &mut replacement);
        if outcome != Err(Misfit::Total) {
            let replacement = replacement.finish(&target.ty).or(Err(Misfit::Total))?;
            field.truncate(field.rows() - 1);
            field.push_value(value_at(&replacement, 0));
        }
        outcome
    }

    /// A value that cannot be read at all spoils the map.
    fn map(
        &self,
        tokens: &mut Tokens<'_>,
        target: &mut Target,
        column: &mut ColumnBuilder,
    ) -> Outcome {
        let entries = column.items();
        let mut is_partial = false;
        let mut is_spoiled = false;
        while tokens.advance_until(Token::EndObject)? {
            let [keys, values] = entries.fields() else { unreachable!("an entry is a pair") };
            match tokens.name() {
                Some(key) => keys.push_text(&key),
                None => is_spoiled = true,
            }
            match self.value(tokens, target, values) {
                Ok(()) => {}
                Err(Misfit::Partial) => is_partial = true,
                Err(Misfit::Total) => {
                    is_spoiled = true;
                    values.truncate(values.rows());
                    tokens.skip_children()?;
                }
            }
            entries.end_row();
        }
        if is_spoiled { Err(Misfit::Total) } else { finished(column, is_partial) }
    }

    /// Adds the elements of an array. One that cannot be read at all spoils the array.
    fn elements(
        &self,
        tokens: &mut Tokens<'_>,
        target: &mut Target,
        items: &mut ColumnBuilder,
    ) -> Outcome {
        let mut outcome = Ok(());
        while tokens.advance_until(Token::EndArray)? {
            match self.value(tokens, target, items) {
                Ok(()) => {}
                Err(Misfit::Partial) => outcome = Err(Misfit::Partial),
                Err(Misfit::Total) => return Err(Misfit::Total),
            }
        }
        outcome
    }

    #[inline]
    fn convert_number(&self, digits: &str, ty: &Type, column: &mut ColumnBuilder) -> Option<()> {
        match ty {
            Type::Timestamp => {
                column.push_integer(digits.parse::<i64>().ok()?.checked_mul(SECOND)?)
            }
            // Spark's JSON parser takes unsigned bytes too, and wraps them.
            Type::Byte => {
                let number = digits.parse::<i16>().ok().filter(|it| (-128..=255).contains(it))?;
                column.push_integer((number as i8).into());
            }
            // An integer has no negative zero.
            Type::Float | Type::Double if digits == "-0" => column.push_float(0.0),
            Type::Float | Type::Double if !digits.ends_with(|it: char| it.is_ascii_digit()) => {
                column.push_float(non_number(digits)?);
            }
            _ if ty.is_numeric() => self.conventions.convert(digits, ty, column)?,
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn convert_text(&self, text: &str, ty: &Type, column: &mut ColumnBuilder) -> Option<()> {
        match ty {
            Type::Float | Type::Double => {
                let number = non_number(text).filter(|_| self.allows.non_numbers)?;
                column.push_float(number);
                Some(())
            }
            Type::Date => self.conventions.convert(text, ty, column).or_else(|| {
                // Spark 1.5 wrote a date as its number of days.
                let days = text.parse::<i32>().ok().filter(|_| self.conventions.falls_back(ty))?;
                column.push_integer(julian::days_from_hybrid(days.into()));
                Some(())
            }),
            _ if ty.is_integral() || *ty == Type::Boolean => None,
            _ => self.conventions.convert(text, ty, column),
        }
    }
}
