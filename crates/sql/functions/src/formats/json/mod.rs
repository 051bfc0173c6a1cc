//! JSON records: their options, their types, and how they are read and written.

pub(super) mod tokens;
mod values;

use data_encoding::BASE64;
use firesteel_parser::ast::Options;
use firesteel_types::{Field, MAX_PRECISION, Result, Type, Value, analysis, with_stack};

pub use self::tokens::Input;
use self::tokens::{Leniency, Token, Tokens};
use self::values::Misfit;
use super::inference::sorted_struct;
use super::tree::{Tree, quoted};
use super::{Chosen, Conventions, Parsed, check_options, merge_types, numbers};
use crate::Env;

#[derive(Clone)]
pub struct Json {
    pub conventions: Conventions,
    allows: Leniency,
    infers_only_text: bool,
    prefers_decimals: bool,
    infers_timestamps: bool,
    pub drops_null_columns: bool,
    writes_nulls: bool,
}

impl Json {
    pub fn new(options: &Options, env: &Env) -> Result<Self> {
        check_options("json", options)?;
        let options = Chosen(options);
        Ok(Self {
            conventions: Conventions::new(options, env)?,
            allows: Leniency {
                single_quotes: options.flag("allowSingleQuotes", true)?,
                comments: options.flag("allowComments", false)?,
                bare_names: options.flag("allowUnquotedFieldNames", false)?,
                leading_zeros: options.flag("allowNumericLeadingZeros", false)?,
                non_numbers: options.flag("allowNonNumericNumbers", true)?,
                any_escape: options.flag("allowBackslashEscapingAnyCharacter", false)?,
                control_characters: options.flag("allowUnquotedControlChars", false)?,
            },
            infers_only_text: options.flag("primitivesAsString", false)?,
            prefers_decimals: options.flag("prefersDecimal", false)?,
            infers_timestamps: options.flag("inferTimestamp", false)?,
            drops_null_columns: options.flag("dropFieldIfAllNull", false)?,
            writes_nulls: !options.flag("ignoreNullFields", env.settings.ignores_null_fields)?,
        })
    }

    /// A struct, whose fields that were null have the type `Null`. None if the record is neither
    /// an object nor an array of them.
    ///
    /// `on_scalar` hears of each top-level number, Boolean or string: its name, and a string's text.
    pub fn record_type(
        &self,
        text: &str,
        input: Input,
        on_scalar: &mut dyn FnMut(&str, Option<&str>),
    ) -> Result<Option<Type>> {
        let mut tokens = Tokens::new(text, self.allows, input);
        let value = tokens.advance().and_then(|first| match first {
            Some(_) => Tree::read(&mut tokens),
            None => Ok(Tree::Null),
        });
        let Ok(value) = value else { return Ok(None) };
        let objects =
            if let Tree::Array(items) = &value { items } else { std::slice::from_ref(&value) };
        for object in objects {
            let Tree::Object(fields) = object else { continue };
            for (name, field) in fields {
                match field {
                    Tree::Text(text) if !text.is_empty() => on_scalar(name, Some(text)),
                    Tree::Number(_) | Tree::Bool(_) => on_scalar(name, None),
                    _ => {}
                }
            }
        }
        let mut ty = self.type_of(&value)?;
        while let Type::Array(..) = ty {
            ty = ty.element();
        }
        Ok(match ty {
            Type::Null => Some(Type::record([])),
            Type::Struct(_) => Some(ty),
            _ => None,
        })
    }

    pub(crate) fn parse<'a>(&self, text: &'a str) -> Option<Tree<'a>> {
        Tree::parse(text, self.allows)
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

    pub(crate) fn type_of(&self, tree: &Tree<'_>) -> Result<Type> {
        with_stack(|| {
            Ok(match tree {
                Tree::Null => Type::Null,
                Tree::Array(items) => {
                    let mut element = Type::Null;
                    for item in items {
                        element = self.merge(&element, &self.type_of(item)?);
                    }
                    Type::array(element, true)
                }
                Tree::Object(fields) => {
                    let typed = fields.iter().map(|(name, it)| Ok((&**name, self.type_of(it)?)));
                    sorted_struct(typed.collect::<Result<Vec<_>>>()?.into_iter(), &Type::String)
                }
                Tree::Text(text) => self.type_of_text(text),
                _ if self.infers_only_text => Type::String,
                Tree::Bool(_) => Type::Boolean,
                Tree::Number(digits) => self.type_of_number(digits)?,
                Tree::Typed(..) => Type::String,
            })
        })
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

    /// Reads a record that is one object, or an array of them.
    pub fn read(&self, text: &str, input: Input, schema: &Type) -> Parsed {
        let mut tokens = Tokens::new(text, self.allows, input);
        let (rows, is_array) = match tokens.advance() {
            Ok(None) => return Parsed::new(Vec::new(), false),
            Ok(Some(Token::StartObject)) => (self.value(&mut tokens, schema), false),
            Ok(Some(Token::StartArray)) => (self.array(&mut tokens, schema), true),
            _ => return Parsed::unreadable(schema),
        };
        let (rows, is_malformed) = match rows {
            Ok(rows) => (rows, false),
            Err(Misfit::Partial(rows)) => (rows, true),
            Err(Misfit::Total) => return Parsed::unreadable(schema),
        };
        let rows = if is_array { rows.into_items() } else { vec![rows] };
        if rows.iter().any(Value::is_null) {
            return Parsed::unreadable(schema);
        }
        let has_unread_rest = !is_malformed && !matches!(tokens.rest().trim_end(), "" | ",");
        Parsed {
            rows: rows.into_iter().map(Value::into_items).collect(),
            is_malformed,
            has_unread_rest,
        }
    }

    /// Reads a document as `from_json` does, and says whether it was malformed. None if it is blank.
    pub(crate) fn read_value(&self, text: &str, ty: &Type) -> Option<(Value, bool)> {
        let mut tokens = Tokens::new(text, self.allows, Input::Characters);
        let Ok(first) = tokens.advance() else { return Some((Value::Null, true)) };
        // An object may stand for an array of one.
        let element = match (first?, ty) {
            (Token::StartObject, Type::Array(element, _)) => {
                Some(&**element).filter(|it| matches!(it, Type::Struct(_)))
            }
            _ => None,
        };
        let (value, is_malformed) = match self.value(&mut tokens, element.unwrap_or(ty)) {
            Ok(Value::Null) | Err(Misfit::Total) => return Some((Value::Null, true)),
            Ok(value) => (value, false),
            Err(Misfit::Partial(value)) => (value, true),
        };
        Some((if element.is_some() { vec![value].into() } else { value }, is_malformed))
    }

    pub fn write(&self, value: &Value, ty: &Type) -> String {
        let mut out = String::new();
        self.tree(value, ty).write(&mut out, &|value, ty| match value {
            Value::Bytes(bytes) => quoted(&BASE64.encode(bytes)),
            Value::List(_) if *ty == Type::Variant => self.conventions.write(value, ty),
            _ if ty.is_numeric() && value.float().is_none_or(f64::is_finite) => {
                self.conventions.write(value, ty)
            }
            _ => quoted(&self.conventions.write(value, ty)),
        });
        out
    }

    fn tree<'a>(&self, value: &'a Value, ty: &'a Type) -> Tree<'a> {
        match (value, ty) {
            (Value::Null, _) => Tree::Null,
            (Value::Bool(flag), _) => Tree::Bool(*flag),
            (Value::Text(text), _) => Tree::Text(text.into()),
            (Value::List(items), Type::Array(element, _)) => {
                Tree::Array(items.iter().map(|it| self.tree(it, element)).collect())
            }
            (Value::List(entries), Type::Map(key, value, _)) => {
                let entry = |it: &'a Value| {
                    (
                        self.conventions.write(&it.items()[0], key).into(),
                        self.tree(&it.items()[1], value),
                    )
                };
                Tree::Object(entries.iter().map(entry).collect())
            }
            (Value::List(items), Type::Struct(fields)) => {
                let present = items
                    .iter()
                    .zip(fields.iter())
                    .filter(|(it, _)| self.writes_nulls || !it.is_null());
                Tree::Object(
                    present
                        .map(|(it, field)| ((&field.name).into(), self.tree(it, &field.ty)))
                        .collect(),
                )
            }
            _ => Tree::Typed(value.clone(), ty.clone()),
        }
    }
}
