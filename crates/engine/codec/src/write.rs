//! The serializer of both modes. [`crate::format`] gives the bytes.

use std::any::type_name;

use serde::ser::{self, Serialize};

use crate::Error;
use crate::byte::byte_of;
use crate::format::{tag, write_varint};

/// Appends `value` to `out`. After an error `out` may hold part of it.
#[inline]
pub(crate) fn append<const TAGGED: bool, T: Serialize + ?Sized>(
    out: &mut Vec<u8>,
    value: &T,
) -> Result<(), Error> {
    value.serialize(Writer::<TAGGED> { out })
}

struct Writer<'a, const TAGGED: bool> {
    out: &'a mut Vec<u8>,
}

impl<'a, const TAGGED: bool> Writer<'a, TAGGED> {
    #[inline]
    fn tag(&mut self, tag: u8) {
        if TAGGED {
            self.out.push(tag);
        }
    }

    #[inline]
    fn fixed<const N: usize>(mut self, tag: u8, bytes: [u8; N]) -> Result<(), Error> {
        self.tag(tag);
        self.out.extend_from_slice(&bytes);
        Ok(())
    }

    #[inline]
    fn counted(&mut self, tag: u8, count: usize) {
        self.tag(tag);
        write_varint(self.out, count);
    }

    #[inline]
    fn contents(&mut self, tag: u8, bytes: &[u8]) {
        self.counted(tag, bytes.len());
        self.out.extend_from_slice(bytes);
    }

    /// Starts a variant that has contents. In tagged mode an `END` must follow them.
    #[inline]
    fn variant(&mut self, index: u32, name: &str) {
        if TAGGED {
            self.counted(tag::MAP, 1);
            self.contents(tag::STR, name.as_bytes());
        } else {
            write_varint(self.out, index as usize);
        }
    }

    /// Starts a compound whose length the reader learns from the bytes.
    #[inline]
    fn open_counted(mut self, tag: u8, len: Option<usize>) -> Result<Compound<'a, TAGGED>, Error> {
        if !TAGGED && len.is_none() {
            return Err(Error::needs_tags());
        }
        let owed = len.unwrap_or(0);
        self.counted(tag, owed);
        Ok(Compound { writer: self, owed })
    }

    /// Starts a compound whose length a plain reader knows from the type.
    #[inline]
    fn open_fixed(mut self, tag: u8, len: usize) -> Result<Compound<'a, TAGGED>, Error> {
        if TAGGED {
            self.counted(tag, len);
        }
        Ok(Compound { writer: self, owed: len })
    }
}

macro_rules! write_numbers {
    ($($method:ident($type:ty) $tag:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Error> {
            self.fixed(tag::$tag, value.to_le_bytes())
        }
    )*};
}

impl<'a, const TAGGED: bool> ser::Serializer for Writer<'a, TAGGED> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Compound<'a, TAGGED>;
    type SerializeTuple = Compound<'a, TAGGED>;
    type SerializeTupleStruct = Compound<'a, TAGGED>;
    type SerializeTupleVariant = Compound<'a, TAGGED>;
    type SerializeMap = Compound<'a, TAGGED>;
    type SerializeStruct = Compound<'a, TAGGED>;
    type SerializeStructVariant = Compound<'a, TAGGED>;

    write_numbers! {
        serialize_u8(u8) U8, serialize_u16(u16) U16, serialize_u32(u32) U32, serialize_u64(u64) U64,
        serialize_i8(i8) I8, serialize_i16(i16) I16, serialize_i32(i32) I32, serialize_i64(i64) I64,
        serialize_u128(u128) U128, serialize_i128(i128) I128, serialize_f32(f32) F32, serialize_f64(f64) F64,
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.fixed(tag::BOOL, [u8::from(value)])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Result<(), Error> {
        self.fixed(tag::CHAR, u32::from(value).to_le_bytes())
    }

    #[inline]
    fn serialize_str(mut self, value: &str) -> Result<(), Error> {
        self.contents(tag::STR, value.as_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_bytes(mut self, value: &[u8]) -> Result<(), Error> {
        self.contents(tag::BYTES, value);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Error> {
        self.out.push(tag::NONE);
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.out.push(tag::SOME);
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(self) -> Result<(), Error> {
        self.fixed(tag::UNIT, [])
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
    ) -> Result<(), Error> {
        if TAGGED {
            return self.serialize_str(name);
        }
        write_varint(self.out, index as usize);
        Ok(())
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        mut self,
        _: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        self.variant(index, name);
        append::<TAGGED, T>(self.out, value)?;
        self.tag(tag::END);
        Ok(())
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Self::SerializeSeq, Error> {
        self.open_counted(tag::SEQ, len)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Self::SerializeTuple, Error> {
        self.open_fixed(tag::SEQ, len)
    }

    // Counted, because serde leaves out a tuple struct's skipped field without saying so.
    #[inline]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        len: usize,
    ) -> Result<Self::SerializeTupleStruct, Error> {
        self.open_counted(tag::SEQ, Some(len))
    }

    #[inline]
    fn serialize_tuple_variant(
        mut self,
        _: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Self::SerializeTupleVariant, Error> {
        self.variant(index, name);
        self.open_counted(tag::SEQ, Some(len))
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, Error> {
        self.open_counted(tag::MAP, len)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Self::SerializeStruct, Error> {
        self.open_fixed(tag::MAP, len)
    }

    #[inline]
    fn serialize_struct_variant(
        mut self,
        _: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Self::SerializeStructVariant, Error> {
        self.variant(index, name);
        self.open_fixed(tag::MAP, len)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, elements: I) -> Result<(), Error> {
        let mut elements = elements.into_iter();
        let (least, most) = elements.size_hint();
        let mut sequence = self.open_counted(tag::SEQ, most.filter(|most| *most == least))?;
        if !TAGGED && type_name::<I::Item>() == type_name::<&u8>() {
            let out = &mut *sequence.writer.out;
            let start = out.len();
            out.extend(elements.map(|element| byte_of(element).unwrap_or_default()));
            sequence.owed = sequence.owed.wrapping_sub(out.len() - start);
        } else {
            elements.try_for_each(|element| sequence.element(&element))?;
        }
        sequence.close(1)
    }

    // Serde's buffering for untagged and flattened types always claims to be human-readable, so the writer must agree.
    #[inline]
    fn is_human_readable(&self) -> bool {
        TAGGED
    }
}

struct Compound<'a, const TAGGED: bool> {
    writer: Writer<'a, TAGGED>,
    /// Elements announced and not yet written. Plain mode has no end marker, so it needs the announcement to be true.
    owed: usize,
}

impl<const TAGGED: bool> Compound<'_, TAGGED> {
    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.owed = self.owed.wrapping_sub(1);
        append::<TAGGED, T>(self.writer.out, value)
    }

    #[inline]
    fn close(mut self, ends: usize) -> Result<(), Error> {
        if !TAGGED && self.owed != 0 {
            return Err(Error::needs_tags());
        }
        for _ in 0..ends {
            self.writer.tag(tag::END);
        }
        Ok(())
    }
}

macro_rules! write_elements {
    ($($trait:ident::$method:ident, ends: $ends:literal;)*) => {$(
        impl<const TAGGED: bool> ser::$trait for Compound<'_, TAGGED> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
                self.element(value)
            }

            #[inline]
            fn end(self) -> Result<(), Error> {
                self.close($ends)
            }
        }
    )*};
}

write_elements! {
    SerializeSeq::serialize_element, ends: 1;
    SerializeTuple::serialize_element, ends: 1;
    SerializeTupleStruct::serialize_field, ends: 1;
    SerializeTupleVariant::serialize_field, ends: 2;
}

macro_rules! write_fields {
    ($($trait:ident, ends: $ends:literal;)*) => {$(
        impl<const TAGGED: bool> ser::$trait for Compound<'_, TAGGED> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
                if TAGGED {
                    self.writer.contents(tag::STR, name.as_bytes());
                }
                self.element(value)
            }

            #[inline]
            fn skip_field(&mut self, _: &'static str) -> Result<(), Error> {
                if TAGGED { Ok(()) } else { Err(Error::needs_tags()) }
            }

            #[inline]
            fn end(self) -> Result<(), Error> {
                self.close($ends)
            }
        }
    )*};
}

write_fields! {
    SerializeStruct, ends: 1;
    SerializeStructVariant, ends: 2;
}

impl<const TAGGED: bool> ser::SerializeMap for Compound<'_, TAGGED> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.element(key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        append::<TAGGED, T>(self.writer.out, value)
    }

    #[inline]
    fn end(self) -> Result<(), Error> {
        self.close(1)
    }
}
