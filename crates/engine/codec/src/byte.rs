//! Gets the byte out of a value that generic code knows only as `Serialize`.
//!
//! Serde presents `Vec<u8>` one element at a time. Mapping the elements through [`byte_of`] lets the compiler turn
//! that into a block copy.

use serde::ser::{self, Impossible, Serialize};

/// The byte that `value` serialises as, if it is one.
#[inline]
pub(crate) fn byte_of<T: Serialize>(value: T) -> Option<u8> {
    value.serialize(ByteSerializer).ok()
}

struct ByteSerializer;

/// Says only that the value was something else.
type NotAByte = std::fmt::Error;

macro_rules! refuse {
    ($($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method$(<$value: Serialize + ?Sized>)?(self, $(_: $argument),*) -> Result<$result, NotAByte> {
            Err(NotAByte::default())
        }
    )*};
}

type Name = &'static str;
type Never = Impossible<u8, NotAByte>;

impl ser::Serializer for ByteSerializer {
    type Ok = u8;
    type Error = NotAByte;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    #[inline]
    fn serialize_u8(self, byte: u8) -> Result<u8, NotAByte> {
        Ok(byte)
    }

    refuse! {
        serialize_u16(u16) -> u8; serialize_u32(u32) -> u8; serialize_u64(u64) -> u8; serialize_i8(i8) -> u8;
        serialize_i16(i16) -> u8; serialize_i32(i32) -> u8; serialize_i64(i64) -> u8; serialize_f32(f32) -> u8;
        serialize_f64(f64) -> u8; serialize_bool(bool) -> u8; serialize_char(char) -> u8;
        serialize_str(&str) -> u8; serialize_bytes(&[u8]) -> u8; serialize_none() -> u8; serialize_some<T>(&T) -> u8;
        serialize_unit() -> u8; serialize_unit_struct(Name) -> u8; serialize_unit_variant(Name, u32, Name) -> u8;
        serialize_newtype_struct<T>(Name, &T) -> u8; serialize_newtype_variant<T>(Name, u32, Name, &T) -> u8;
        serialize_seq(Option<usize>) -> Never; serialize_tuple(usize) -> Never; serialize_map(Option<usize>) -> Never;
        serialize_tuple_struct(Name, usize) -> Never; serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_struct(Name, usize) -> Never; serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}
