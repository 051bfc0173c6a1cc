//! A total order for sort keys that are only `PartialOrd`.

use std::cmp::Ordering;

use serde::ser::{self, Serialize};

use crate::Error;

/// Compares by `partial_cmp`, and where that has no answer by the serialised leaves in order, with NaN equal to
/// itself and above every number.
///
/// This is a total order for floats and for tuples, options, sequences and types with a derived `PartialOrd` that
/// hold them.
///
/// ```
/// let mut keys = [(f64::NAN, "b"), (1.5, "c"), (f64::NAN, "a")];
/// keys.sort_by(firesteel_codec::total_cmp);
/// assert_eq!(keys.map(|(_, name)| name), ["c", "a", "b"]);
/// ```
#[inline]
pub fn total_cmp<T: PartialOrd + Serialize>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| compare_leaves(a, b))
}

#[cold]
fn compare_leaves<T: Serialize>(a: &T, b: &T) -> Ordering {
    let key = |value: &T| {
        let mut key = SortKey(Vec::with_capacity(64));
        // A value that fails to serialise sorts by its leaves up to the failure. Encoding it will report the error.
        let _ = value.serialize(&mut key);
        key.0
    };
    key(a).cmp(&key(b))
}

/// Bytes that compare as the leaves written to them do.
struct SortKey(Vec<u8>);

/// Ends a sequence. It is below `MORE`, which starts each element, so that a prefix sorts first.
const END: u8 = 0;
const MORE: u8 = 1;

impl SortKey {
    fn put<const N: usize>(&mut self, bytes: [u8; N]) -> Result<(), Error> {
        self.0.extend(bytes);
        Ok(())
    }

    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.0.push(MORE);
        value.serialize(self)
    }

    fn variant(&mut self, index: u32) -> Result<&mut Self, Error> {
        self.put(index.to_be_bytes())?;
        Ok(self)
    }
}

macro_rules! order_integers {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Result<(), Error> {
            self.put(value.abs_diff(<$type>::MIN).to_be_bytes())
        }
    )*};
}

impl ser::Serializer for &mut SortKey {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    order_integers! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
    }

    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.put([value.into()])
    }

    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        const SIGN: u64 = 1 << 63;
        // -0.0 is not below zero, so it takes the last branch and equals 0.0, as `partial_cmp` says.
        self.serialize_u64(if value.is_nan() {
            u64::MAX
        } else if value < 0.0 {
            !value.to_bits()
        } else {
            value.to_bits() | SIGN
        })
    }

    fn serialize_char(self, value: char) -> Result<(), Error> {
        self.serialize_u32(value.into())
    }

    fn serialize_str(self, value: &str) -> Result<(), Error> {
        self.serialize_bytes(value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        self.collect_seq(value)
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.put([END])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.element(value)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
        Ok(())
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
    ) -> Result<(), Error> {
        self.variant(index).map(drop)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.variant(index)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self, Error> {
        self.variant(index)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self, Error> {
        self.variant(index)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! order_compounds {
    ($($trait:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$trait for &mut SortKey {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<(), Error> {
                self.element(value)
            })*

            fn end(self) -> Result<(), Error> {
                self.put([END])
            }
        }
    )*};
}

order_compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
