//! Asks a record type what it expects of a row.

use serde::de::{Deserialize, Deserializer, Error as _, Visitor};
use serde::forward_to_deserialize_any;

use crate::error::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Its fields' names, and their aliases.
    Struct(&'static [&'static str]),
    /// A map, or a struct with a flattened field.
    Map,
    /// It takes at least this many cells; more if it has tuples inside.
    Tuple(usize),
    Sequence,
    /// A single value.
    Scalar,
    /// It takes whatever is there, as `serde_json::Value` does.
    Any,
}

impl Shape {
    pub fn of<'de, T: Deserialize<'de>>() -> Self {
        let mut shape = Self::Scalar;
        let _ = T::deserialize(Probe(&mut shape));
        shape
    }
}

/// Notes which method a type calls, and then fails.
struct Probe<'a>(&'a mut Shape);

impl Probe<'_> {
    fn found<T>(self, shape: Shape) -> Result<T, Problem> {
        *self.0 = shape;
        Err(Problem::custom("there is no data"))
    }
}

macro_rules! answer {
    ($($method:ident($($argument:tt: $kind:ty),*) => $shape:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* _: V) -> Result<V::Value, Problem> {
            self.found($shape)
        }
    )*};
}

macro_rules! answer_scalar {
    ($($method:ident)*) => { answer! { $($method() => Shape::Scalar;)* } };
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Problem;

    answer! {
        deserialize_any() => Shape::Any;
        deserialize_map() => Shape::Map;
        deserialize_seq() => Shape::Sequence;
        deserialize_tuple(len: usize) => Shape::Tuple(len);
        deserialize_tuple_struct(_: &'static str, len: usize) => Shape::Tuple(len);
        deserialize_struct(_: &'static str, names: &'static [&'static str]) => Shape::Struct(names);
        deserialize_enum(_: &'static str, _: &'static [&'static str]) => Shape::Scalar;
        deserialize_unit_struct(_: &'static str) => Shape::Scalar;
    }

    answer_scalar! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_option
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_f32 deserialize_f64 deserialize_bytes deserialize_byte_buf deserialize_unit
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! { identifier ignored_any }
}
