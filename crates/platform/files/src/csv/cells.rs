//! Turns a record into cells, and refuses whatever would not read back the same.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::row::{Row, needs_quotes};
use super::value::{Inferred, infer, not_a_single_value};
use crate::error::Problem;

type Outcome = Result<(), Problem>;

/// The cells of one record. A cell counts as quoted if it is text that needs quotes to stay as it
/// is.
#[derive(Default)]
pub(super) struct Cells {
    pub row: Row,
    /// The name of each cell, if the record is a struct or a map.
    pub names: Vec<Cow<'static, str>>,
    pub is_map: bool,
    decimal_comma: bool,
    /// How many tuples, structs and the like are open.
    depth: usize,
    wants_single_value: bool,
    /// A list has ended. It is read back as the rest of the row, so nothing may follow it.
    is_closed: bool,
    has_some_empty_text: bool,
    scratch: String,
}

impl Cells {
    pub fn fill(&mut self, record: &impl Serialize, decimal_comma: bool) -> Outcome {
        self.row.clear();
        self.names.clear();
        (self.decimal_comma, self.depth) = (decimal_comma, 0);
        (self.is_map, self.wants_single_value) = (false, false);
        (self.is_closed, self.has_some_empty_text) = (false, false);
        record.serialize(&mut *self)?;
        if self.row.len() == 0 {
            return Err(Problem::new("a CSV row needs at least one cell", "use JSON Lines"));
        }
        if self.has_some_empty_text && !self.row.has_text() {
            return Err(looks_like_none("`Some(\"\")` in a row with no other text"));
        }
        Ok(())
    }

    fn push(&mut self, text: &str, is_quoted: bool) -> Outcome {
        if self.is_closed {
            return Err(Problem::new("a list must come last in a CSV row", "use JSON Lines"));
        }
        self.row.push(text, is_quoted);
        Ok(())
    }

    fn push_number(&mut self, number: impl Display) -> Outcome {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        write!(text, "{number}").map_err(<Problem as ser::Error>::custom)?;
        if let Some(point) = self.decimal_comma.then(|| text.find('.')).flatten() {
            text.replace_range(point..=point, ",");
        }
        let outcome = self.push(&text, false);
        self.scratch = text;
        outcome
    }

    fn push_single<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        let outer = std::mem::replace(&mut self.wants_single_value, true);
        let outcome = value.serialize(&mut *self);
        self.wants_single_value = outer;
        outcome
    }

    fn open(&mut self) -> Result<&mut Self, Problem> {
        if self.wants_single_value {
            return Err(not_a_single_value());
        }
        self.depth += 1;
        Ok(self)
    }
}

fn looks_like_none(value: &str) -> Problem {
    Problem::new(format!("in CSV, {value} would read back as `None`"), "map it to another value")
}

fn variant_with_data(name: &str, variant: &str) -> Problem {
    Problem::new(
        format!("a CSV cell cannot hold the data in `{name}::{variant}`"),
        "use JSON Lines",
    )
}

macro_rules! displayed {
    ($($method:ident($kind:ty))*) => {$(
        fn $method(self, value: $kind) -> Outcome {
            self.push_number(value)
        }
    )*};
}

impl Serializer for &mut Cells {
    type Ok = ();
    type Error = Problem;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeTupleVariant = Impossible<(), Problem>;
    type SerializeStructVariant = Impossible<(), Problem>;

    displayed! {
        serialize_bool(bool)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128)
    }

    // `Debug` gives the shortest text that reads back exactly, and an exponent when that helps.
    fn serialize_f32(self, value: f32) -> Outcome {
        self.push_number(format_args!("{value:?}"))
    }

    fn serialize_f64(self, value: f64) -> Outcome {
        self.push_number(format_args!("{value:?}"))
    }

    fn serialize_char(self, value: char) -> Outcome {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Outcome {
        let is_plain_text = matches!(infer(text, self.decimal_comma), Inferred::Text);
        self.push(text, !is_plain_text || needs_quotes(text))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Outcome {
        let not_text = |_| Problem::new("a CSV cell cannot hold binary data", "encode it as text");
        self.serialize_str(str::from_utf8(bytes).map_err(not_text)?)
    }

    fn serialize_none(self) -> Outcome {
        self.push("", false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        self.push_single(value)?;
        let cell = self.row.cell(self.row.len() - 1);
        if cell.text.is_empty() && !cell.is_quoted {
            return Err(looks_like_none("`Some(None)` or `Some(())`"));
        }
        self.has_some_empty_text |= cell.text.is_empty();
        Ok(())
    }

    fn serialize_unit(self) -> Outcome {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Outcome {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Outcome {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Outcome {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: &T,
    ) -> Outcome {
        Err(variant_with_data(name, variant))
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant, Problem> {
        Err(variant_with_data(name, variant))
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant, Problem> {
        Err(variant_with_data(name, variant))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Problem> {
        self.open()
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Problem> {
        self.open()
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Problem> {
        self.open()
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Problem> {
        self.open()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Problem> {
        if self.depth > 0 {
            return Err(not_a_single_value());
        }
        self.is_map = true;
        self.open()
    }
}

macro_rules! in_order {
    ($($compound:ident::$method:ident, closes_row: $closes_row:literal;)*) => {$(
        impl ser::$compound for &mut Cells {
            type Ok = ();
            type Error = Problem;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
                value.serialize(&mut **self)
            }

            fn end(self) -> Outcome {
                self.depth -= 1;
                self.is_closed |= $closes_row;
                Ok(())
            }
        }
    )*};
}

in_order! {
    SerializeSeq::serialize_element, closes_row: true;
    SerializeTuple::serialize_element, closes_row: false;
    SerializeTupleStruct::serialize_field, closes_row: false;
}

impl ser::SerializeStruct for &mut Cells {
    type Ok = ();
    type Error = Problem;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        if self.depth == 1 {
            self.names.push(name.into());
        }
        self.push_single(value).map_err(|problem| problem.within(format_args!("field `{name}`")))
    }

    fn skip_field(&mut self, name: &'static str) -> Outcome {
        self.serialize_field(name, &())
    }

    fn end(self) -> Outcome {
        self.depth -= 1;
        Ok(())
    }
}

impl ser::SerializeMap for &mut Cells {
    type Ok = ();
    type Error = Problem;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Outcome {
        let mut name = Cells::default();
        name.push_single(key)?;
        self.names.push(name.row.cell(0).text.to_owned().into());
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        self.push_single(value)
    }

    fn end(self) -> Outcome {
        Ok(())
    }
}
