//! Reads tagged mode, where the bytes say what comes next.

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::Reader;
use crate::Error;
use crate::format::{read_varint, tag};

/// Serde buffers what an untagged or flattened type reads and walks it again, where this reader cannot watch the
/// stack. So values read without a type are also limited by their depth.
const MAX_UNTYPED_DEPTH: usize = 512;

impl<'de> Reader<'de, true> {
    #[inline]
    fn take_tag(&mut self, tag: u8) -> bool {
        match self.input {
            [first, rest @ ..] if *first == tag => {
                self.input = rest;
                true
            }
            _ => false,
        }
    }

    #[inline]
    fn end(&mut self) -> Result<(), Error> {
        if self.take_tag(tag::END) {
            return Ok(());
        }
        Err(Error::damaged("there are more elements than the type takes"))
    }

    /// Reads what follows `SEQ` or `MAP`.
    #[inline]
    fn compound<T>(
        &mut self,
        visit: impl FnOnce(Elements<'_, 'de>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check_stack()?;
        let expected = read_varint(&mut self.input)?.min(self.input.len());
        let value = visit(Elements { reader: self, expected })?;
        self.end()?;
        Ok(value)
    }

    // Scalars are read in a function of their own to keep this frame, which recursion multiplies, small.
    fn any<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        match self.byte()? {
            tag::SOME => {
                self.check_stack()?;
                visitor.visit_some(self)
            }
            tag::SEQ => self.compound(|elements| visitor.visit_seq(elements)),
            tag::MAP => self.compound(|entries| visitor.visit_map(entries)),
            tag => self.scalar(tag, visitor),
        }
    }

    fn scalar<V: Visitor<'de>>(&mut self, tag: u8, visitor: V) -> Result<V::Value, Error> {
        match tag {
            tag::NONE => visitor.visit_none(),
            tag::UNIT => visitor.visit_unit(),
            tag::BOOL => visitor.visit_bool(self.bool()?),
            tag::U8 => visitor.visit_u8(self.byte()?),
            tag::U16 => visitor.visit_u16(u16::from_le_bytes(self.array()?)),
            tag::U32 => visitor.visit_u32(u32::from_le_bytes(self.array()?)),
            tag::U64 => visitor.visit_u64(u64::from_le_bytes(self.array()?)),
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(self.array()?)),
            tag::I8 => visitor.visit_i8(i8::from_le_bytes(self.array()?)),
            tag::I16 => visitor.visit_i16(i16::from_le_bytes(self.array()?)),
            tag::I32 => visitor.visit_i32(i32::from_le_bytes(self.array()?)),
            tag::I64 => visitor.visit_i64(i64::from_le_bytes(self.array()?)),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(self.array()?)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            tag::CHAR => visitor.visit_char(self.char()?),
            tag::STR => visitor.visit_borrowed_str(self.str()?),
            tag::BYTES => visitor.visit_borrowed_bytes(self.bytes()?),
            _ => Err(Error::damaged("a tag is unknown")),
        }
    }
}

/// The expected tag is tested inline. Any other goes to the visitor as it is, to convert or to refuse.
macro_rules! read_numbers {
    ($($method:ident $visit:ident($type:ty) $tag:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            if self.take_tag(tag::$tag) {
                return visitor.$visit(<$type>::from_le_bytes(self.array()?));
            }
            self.any(visitor)
        }
    )*};
}

macro_rules! read_strings {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            if self.take_tag(tag::STR) {
                return visitor.visit_borrowed_str(self.str()?);
            }
            self.any(visitor)
        }
    )*};
}

macro_rules! read_by_tag {
    ($($method:ident($($unused:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Error> {
            self.any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de, true> {
    type Error = Error;

    read_numbers! {
        deserialize_u8 visit_u8(u8) U8, deserialize_u16 visit_u16(u16) U16, deserialize_u32 visit_u32(u32) U32,
        deserialize_i8 visit_i8(i8) I8, deserialize_i16 visit_i16(i16) I16, deserialize_i32 visit_i32(i32) I32,
        deserialize_u64 visit_u64(u64) U64, deserialize_u128 visit_u128(u128) U128,
        deserialize_i64 visit_i64(i64) I64, deserialize_i128 visit_i128(i128) I128,
        deserialize_f32 visit_f32(f32) F32, deserialize_f64 visit_f64(f64) F64,
    }

    read_strings!(deserialize_str deserialize_string deserialize_identifier);

    read_by_tag! {
        deserialize_bool() deserialize_char() deserialize_bytes() deserialize_byte_buf() deserialize_ignored_any()
        deserialize_unit() deserialize_unit_struct(&'static str) deserialize_option()
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize)
        deserialize_map() deserialize_struct(&'static str, &'static [&'static str])
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.untyped_depth == MAX_UNTYPED_DEPTH {
            return Err(Error::too_deep());
        }
        self.untyped_depth += 1;
        let value = self.any(visitor);
        self.untyped_depth -= 1;
        value
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.check_stack()?;
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.byte()? {
            tag::STR => visitor.visit_enum(self.str()?.into_deserializer()),
            tag::MAP => self.compound(|entry| visitor.visit_enum(entry.reader)),
            _ => Err(Error::damaged("an enum was expected")),
        }
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        true
    }
}

/// The elements or entries up to, and not including, an `END`.
struct Elements<'a, 'de> {
    reader: &'a mut Reader<'de, true>,
    /// How many the writer announced, less those read. Only a hint.
    expected: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.reader.input.first() == Some(&tag::END) {
            return Ok(None);
        }
        self.expected = self.expected.saturating_sub(1);
        seed.deserialize(&mut *self.reader).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (self.expected > 0).then_some(self.expected)
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.reader)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        de::SeqAccess::size_hint(self)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Reader<'de, true> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(&mut *self)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Reader<'de, true> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        <()>::deserialize(self)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.any(visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.any(visitor)
    }
}
