//! Estimates the heap memory that a value owns, by walking it with a serializer that only counts.

mod layout;

use std::any::type_name;
use std::fmt;

use serde::ser::{self, Serialize};

use layout::{Container, Footprint};

/// A newtype struct of this name is not looked into by [`heap_size`], which suits values that live on disk.
/// Everything else treats it as any other newtype.
pub const OPAQUE: &str = "$firesteel::Opaque";

/// Estimates the heap bytes that `value` owns, allocator overhead included and its own inline size not.
///
/// Every element is visited, but for flat types such as `Vec<u32>` the compiler removes the walk. What serde cannot
/// see is not counted: spare capacity, skipped fields, and enum variants larger than any present in a collection.
/// Whatever is behind an `Arc` is counted in full for each owner.
#[inline]
pub fn heap_size<T: Serialize>(value: &T) -> usize {
    if std::mem::needs_drop::<T>() { measure(value).heap } else { 0 }
}

/// Works out both sizes from the value's parts. Collections pass references to their elements, so `T`'s own size
/// says nothing there.
#[inline]
fn measure<T: Serialize + ?Sized>(value: &T) -> Footprint {
    value.serialize(Counter).unwrap_or(Footprint::NOTHING).as_type(type_name::<T>())
}

/// A field is passed as itself, so its inline size is exact. It is walked even if it has no drop glue, since it may
/// be a view that a hand-written `Serialize` made of owned data.
#[inline]
fn measure_field<T: Serialize + ?Sized>(value: &T) -> Footprint {
    Footprint { inline: size_of_val(value), align: align_of_val(value), heap: measure(value).heap }
}

struct Counter;

/// A value's `Serialize` failed. That part counts as nothing, and encoding it will report the reason.
#[derive(Debug)]
struct Unmeasurable;

impl fmt::Display for Unmeasurable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value cannot be serialised")
    }
}

impl std::error::Error for Unmeasurable {}

impl ser::Error for Unmeasurable {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

type Counted<T = Footprint> = Result<T, Unmeasurable>;

macro_rules! count_scalars {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, _: $type) -> Counted {
            Ok(Footprint::of::<$type>())
        }
    )*};
}

impl ser::Serializer for Counter {
    type Ok = Footprint;
    type Error = Unmeasurable;
    type SerializeSeq = Collection;
    type SerializeTuple = Fields;
    type SerializeTupleStruct = Fields;
    type SerializeTupleVariant = Fields;
    type SerializeMap = Collection;
    type SerializeStruct = Fields;
    type SerializeStructVariant = Fields;

    count_scalars! {
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool) serialize_char(char)
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Counted {
        Ok(Footprint::buffer(value.len()))
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Counted {
        Ok(Footprint::buffer(value.len()))
    }

    #[inline]
    fn serialize_none(self) -> Counted {
        Ok(Footprint::EMPTY_VARIANT)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Counted {
        let contents = measure_field(value);
        // Whatever owns memory holds a pointer, whose null value serves as the tag.
        Ok(if std::mem::needs_drop::<T>() { contents } else { contents.with_tag() })
    }

    #[inline]
    fn serialize_unit(self) -> Counted {
        Ok(Footprint::NOTHING)
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Counted {
        Ok(Footprint::NOTHING)
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, _: &'static str) -> Counted {
        Ok(Footprint::EMPTY_VARIANT)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Counted {
        if name == OPAQUE {
            return Ok(Footprint {
                inline: size_of_val(value),
                align: align_of_val(value),
                heap: 0,
            });
        }
        Ok(measure_field(value))
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Counted {
        Ok(measure_field(value).with_tag())
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Counted<Collection> {
        Ok(Collection::new(Container::Vector))
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Counted<Fields> {
        Ok(Fields(Footprint::NOTHING))
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Counted<Fields> {
        Ok(Fields(Footprint::NOTHING))
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Counted<Fields> {
        Ok(Fields(Footprint::NOTHING.with_tag()))
    }

    // A map of known length but unknown kind is taken for the costlier kind. One of unknown length is usually a
    // struct with a flattened field.
    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Counted<Collection> {
        Ok(Collection::new(if len.is_some() { Container::Tree } else { Container::HashTable }))
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Counted<Fields> {
        Ok(Fields(Footprint::NOTHING))
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Counted<Fields> {
        Ok(Fields(Footprint::NOTHING.with_tag()))
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, elements: I) -> Counted {
        let container = Container::named(type_name::<I>()).unwrap_or(Container::Vector);
        let mut collection = Collection::new(container);
        for element in elements {
            collection.add(measure(&element));
        }
        collection.total()
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Counted {
        let container = Container::named(type_name::<I>()).unwrap_or(Container::HashTable);
        let mut collection = Collection::new(container);
        for (key, value) in entries {
            collection.add(measure(&key).beside(measure(&value)));
        }
        collection.total()
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The fields of a tuple, struct or variant so far.
struct Fields(Footprint);

macro_rules! count_fields {
    ($($trait:ident::$method:ident($($name:ty)?))*) => {$(
        impl ser::$trait for Fields {
            type Ok = Footprint;
            type Error = Unmeasurable;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Counted<()> {
                self.0 = self.0.beside(measure_field(value));
                Ok(())
            }

            #[inline]
            fn end(self) -> Counted {
                Ok(self.0)
            }
        }
    )*};
}

count_fields! {
    SerializeTuple::serialize_element()
    SerializeTupleStruct::serialize_field()
    SerializeTupleVariant::serialize_field()
    SerializeStruct::serialize_field(&'static str)
    SerializeStructVariant::serialize_field(&'static str)
}

/// The elements of a sequence or map so far.
struct Collection {
    container: Container,
    count: usize,
    elements: Footprint,
    /// The key whose value comes next.
    key: Footprint,
}

impl Collection {
    #[inline]
    fn new(container: Container) -> Self {
        Self { container, count: 0, elements: Footprint::NOTHING, key: Footprint::NOTHING }
    }

    #[inline]
    fn add(&mut self, element: Footprint) {
        self.count += 1;
        self.elements = self.elements.among(element);
    }

    #[inline]
    fn total(self) -> Counted {
        Ok(self.container.holding(self.count, self.elements))
    }
}

impl ser::SerializeSeq for Collection {
    type Ok = Footprint;
    type Error = Unmeasurable;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Counted<()> {
        self.add(measure(value));
        Ok(())
    }

    #[inline]
    fn end(self) -> Counted {
        self.total()
    }
}

impl ser::SerializeMap for Collection {
    type Ok = Footprint;
    type Error = Unmeasurable;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Counted<()> {
        self.key = measure(key);
        Ok(())
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Counted<()> {
        self.add(self.key.beside(measure(value)));
        Ok(())
    }

    #[inline]
    fn end(self) -> Counted {
        self.total()
    }
}
