//! Turns one cell into a value.

use std::any::type_name;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::StrDeserializer;
use serde::de::{self, Deserializer, Visitor};

use super::row::Cell;
use crate::error::{Problem, excerpt};

pub(super) const DUPLICATE_FIELD: &str = "two columns give the field";

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        let hint = "correct the cell, or change the record type to fit it";
        Self::new(excerpt(&message.to_string()), hint)
    }

    fn missing_field(field: &'static str) -> Self {
        let hint =
            "rename the column, or give the field `#[serde(rename = \"...\")]` or an `Option`";
        Self::new(format!("the header has no column for the field `{field}`"), hint)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(format!("{DUPLICATE_FIELD} `{field}`"), "rename one of them")
    }
}

/// How the cells of a row are to be understood.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    pub decimal_comma: bool,
    /// Quotes mark text, so `""` is not `None` and `"1"` is no number unless one is asked for.
    pub quotes_mean_text: bool,
}

pub(super) struct Value<'a> {
    pub cell: Cell<'a>,
    pub style: Style,
}

/// What an unquoted cell is taken for when the type does not say.
pub(super) enum Inferred {
    Nothing,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text,
}

pub(super) fn infer(text: &str, decimal_comma: bool) -> Inferred {
    match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        _ if text.is_empty() => Inferred::Nothing,
        // Leading zeros, as in a postcode, would be lost.
        [b'0', b'0'..=b'9', ..] => Inferred::Text,
        digits @ [b'0'..=b'9', ..] if digits.iter().all(u8::is_ascii_digit) => {
            let number = text.parse().map(Inferred::Unsigned);
            number.or_else(|_| text.parse().map(Inferred::Signed)).unwrap_or(Inferred::Text)
        }
        [b'0'..=b'9', ..] | b"inf" | b"NaN" => {
            parse_float(text, decimal_comma).map_or(Inferred::Text, Inferred::Float)
        }
        _ => parse_bool(text).map_or(Inferred::Text, Inferred::Bool),
    }
}

fn parse_bool(text: &str) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case("true");
    (is_true || text.eq_ignore_ascii_case("false")).then_some(is_true)
}

#[inline]
fn parse_float<F: FromStr>(text: &str, decimal_comma: bool) -> Option<F> {
    match decimal_comma {
        false => text.parse().ok(),
        true if text.contains('.') => None,
        true => text.replace(',', ".").parse().ok(),
    }
}

pub(super) fn not_a_single_value() -> Problem {
    let hint = "use JSON Lines for nested data, or give each value a field of its own";
    Problem::new("a CSV cell can hold only a single value, not a list, map or struct", hint)
}

impl Value<'_> {
    #[inline]
    fn is_marked_as_text(&self) -> bool {
        self.cell.is_quoted && self.style.quotes_mean_text
    }

    #[inline]
    fn integer<N: FromStr>(&self) -> Result<N, Problem> {
        self.cell.text.trim_ascii().parse().map_err(|_| self.mismatch(type_name::<N>()))
    }

    #[inline]
    fn float<F: FromStr>(&self) -> Result<F, Problem> {
        parse_float(self.cell.text.trim_ascii(), self.style.decimal_comma)
            .ok_or_else(|| self.mismatch(type_name::<F>()))
    }

    #[cold]
    fn mismatch(&self, expected: &str) -> Problem {
        let (text, is_float) = (self.cell.text.trim_ascii(), expected.starts_with('f'));
        let hint = if text.is_empty() {
            "make the field an `Option` to allow empty cells"
        } else if is_float && self.style.decimal_comma && text.contains('.') {
            "`decimal_comma` is set, so a number cannot have a point; remove thousands separators"
        } else if is_float && !self.style.decimal_comma && text.contains(',') {
            "set `decimal_comma(true)` if the comma marks decimals; remove thousands separators"
        } else {
            "correct the cell, or change the field's type; a `String` takes any text"
        };
        Problem::new(format!("{:?} is not a valid {expected}", excerpt(text)), hint)
    }
}

macro_rules! numbers {
    ($parse:ident: $($method:ident $visit:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(self.$parse()?)
        }
    )*};
}

macro_rules! answer {
    ($visitor:ident, $this:ident: $($($method:ident($($kind:ty),*))|+ => $result:expr;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>($this, $(_: $kind,)* $visitor: V) -> Result<V::Value, Problem> {
            $result
        }
    )+)*};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Problem;

    numbers! {
        integer: deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32,
        deserialize_i64 visit_i64, deserialize_i128 visit_i128, deserialize_u8 visit_u8,
        deserialize_u16 visit_u16, deserialize_u32 visit_u32, deserialize_u64 visit_u64,
        deserialize_u128 visit_u128
    }

    numbers! { float: deserialize_f32 visit_f32, deserialize_f64 visit_f64 }

    answer! {
        visitor, self:
        deserialize_str() | deserialize_string() | deserialize_char() | deserialize_identifier()
            => visitor.visit_str(self.cell.text);
        deserialize_bytes() | deserialize_byte_buf()
            => visitor.visit_bytes(self.cell.text.as_bytes());
        deserialize_unit() | deserialize_unit_struct(&'static str) | deserialize_ignored_any()
            => visitor.visit_unit();
        deserialize_newtype_struct(&'static str) => visitor.visit_newtype_struct(self);
        deserialize_enum(&'static str, &'static [&'static str])
            => visitor.visit_enum(StrDeserializer::new(self.cell.text));
    }

    answer! {
        _visitor, self:
        deserialize_seq() | deserialize_map() | deserialize_tuple(usize)
            | deserialize_tuple_struct(&'static str, usize)
            | deserialize_struct(&'static str, &'static [&'static str])
            => Err(not_a_single_value());
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let value = match self.cell.text.trim_ascii() {
            "0" => Some(false),
            "1" => Some(true),
            text => parse_bool(text),
        };
        visitor.visit_bool(value.ok_or_else(|| self.mismatch("bool (true or false)"))?)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.cell.text.is_empty() && !self.is_marked_as_text() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let inferred = match self.is_marked_as_text() {
            true => Inferred::Text,
            false => infer(self.cell.text, self.style.decimal_comma),
        };
        match inferred {
            Inferred::Nothing => visitor.visit_unit(),
            Inferred::Bool(value) => visitor.visit_bool(value),
            Inferred::Unsigned(number) => visitor.visit_u64(number),
            Inferred::Signed(number) => visitor.visit_i64(number),
            Inferred::Float(number) => visitor.visit_f64(number),
            Inferred::Text => visitor.visit_str(self.cell.text),
        }
    }
}
