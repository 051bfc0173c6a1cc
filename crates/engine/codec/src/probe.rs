//! Finds out, once per type, whether plain mode is safe for it.
//!
//! A [`Sampler`] deserialises an invented value and notes the plain bytes that it stands for. If serialising that
//! value gives the same bytes, for every variant of every enum within reach, then the type reads what it writes.
//! Any doubt, including an error, a panic or recursion, means tagged mode.

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::sync::{PoisonError, RwLock};

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use crate::format::{Mode, tag, write_varint};
use crate::write::append;
use crate::{Error, Value};

/// Deeper than this, a type is taken to be recursive.
const MAX_DEPTH: usize = 48;
/// A type that needs more samples than this is not worth the wait.
const MAX_SAMPLES: usize = 4096;

pub(crate) fn mode_of<T: Value>() -> Mode {
    cached_mode(TypeId::of::<T>(), sample_is_symmetric::<T>)
}

fn cached_mode(id: TypeId, check: fn(&mut Sampler) -> bool) -> Mode {
    static MODES: RwLock<BTreeMap<TypeId, Mode>> = RwLock::new(BTreeMap::new());
    if let Some(mode) = MODES.read().unwrap_or_else(PoisonError::into_inner).get(&id) {
        return *mode;
    }
    // No lock is held here: the type's own code runs, and may encode other values.
    let symmetric = catch_unwind(|| every_sample_passes(check)).unwrap_or(false);
    let mode = if symmetric { Mode::Plain } else { Mode::Tagged };
    *MODES.write().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert(mode)
}

fn sample_is_symmetric<T: Value>(sampler: &mut Sampler) -> bool {
    let Ok(sample) = T::deserialize(&mut *sampler) else { return false };
    let mut written = Vec::new();
    append::<false, T>(&mut written, &sample).is_ok() && written == sampler.bytes
}

/// Takes one sample, then one more for each further variant of each enum, reached the way it was first found.
fn every_sample_passes(check: fn(&mut Sampler) -> bool) -> bool {
    let mut known = BTreeSet::new();
    let mut worklist = vec![BTreeMap::new()];
    for _ in 0..MAX_SAMPLES {
        let Some(choices) = worklist.pop() else { return true };
        let mut sampler = Sampler { choices, ..Sampler::default() };
        if !check(&mut sampler) || sampler.refused || sampler.bytes.is_empty() {
            return false;
        }
        for site in sampler.enums.into_iter().filter(|site| known.insert(*site)) {
            for variant in 1..site.variants.len() {
                let mut choices = sampler.choices.clone();
                choices.insert(site, variant);
                worklist.push(choices);
            }
        }
    }
    false
}

/// Identifies an enum within a type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EnumSite {
    visitor: &'static str,
    /// The visitor of an adjacent tag does not name its enum's type parameters, but the one around it does.
    enclosing_visitor: &'static str,
    variants: &'static [&'static str],
}

#[derive(Default)]
struct Sampler {
    /// The variant to give each enum. Those not listed get their first.
    choices: BTreeMap<EnumSite, usize>,
    enums: Vec<EnumSite>,
    /// The plain encoding of what has been handed out.
    bytes: Vec<u8>,
    visitors: Vec<&'static str>,
    last_number: u8,
    /// Kept apart from the error, which the type may swallow.
    refused: bool,
}

impl Sampler {
    /// Never zero and different from its neighbours, so that a defaulted or swapped field shows.
    fn number(&mut self) -> u8 {
        self.last_number = self.last_number % 100 + 1;
        self.last_number
    }

    fn letter(&mut self) -> u8 {
        b'a' + self.number() % 26
    }

    fn require(&mut self, condition: bool) -> Result<(), Error> {
        self.refused |= !condition;
        if self.refused { Err(Error::needs_tags()) } else { Ok(()) }
    }

    fn inside<V, T>(
        &mut self,
        visitor: V,
        visit: impl FnOnce(V, &mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.require(self.visitors.len() < MAX_DEPTH)?;
        self.visitors.push(type_name::<V>());
        let value = visit(visitor, self);
        self.visitors.pop();
        value
    }

    /// Offers `count` elements after their count. The visitor must take them all, in at least `least_bytes`.
    fn counted<V, T>(
        &mut self,
        count: usize,
        least_bytes: usize,
        visitor: V,
        visit: impl FnOnce(V, &mut Elements<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        write_varint(&mut self.bytes, count);
        let start = self.bytes.len();
        self.inside(visitor, |visitor, sampler| {
            let mut elements = Elements { sampler, left: count };
            let value = visit(visitor, &mut elements)?;
            let all_taken = elements.left == 0;
            sampler.require(all_taken && sampler.bytes.len() >= start + least_bytes)?;
            Ok(value)
        })
    }
}

macro_rules! sample_numbers {
    ($($method:ident $visit:ident($type:ty),)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let number = self.number() as $type;
            self.bytes.extend(number.to_le_bytes());
            visitor.$visit(number)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Sampler {
    type Error = Error;

    sample_numbers! {
        deserialize_u8 visit_u8(u8), deserialize_u16 visit_u16(u16), deserialize_u32 visit_u32(u32),
        deserialize_i8 visit_i8(i8), deserialize_i16 visit_i16(i16), deserialize_i32 visit_i32(i32),
        deserialize_u64 visit_u64(u64), deserialize_u128 visit_u128(u128), deserialize_f32 visit_f32(f32),
        deserialize_i64 visit_i64(i64), deserialize_i128 visit_i128(i128), deserialize_f64 visit_f64(f64),
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.refused = true;
        Err(Error::needs_tags())
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.bytes.push(1);
        visitor.visit_bool(true)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let letter = self.letter();
        self.bytes.extend(u32::from(letter).to_le_bytes());
        visitor.visit_char(letter.into())
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let letter = self.letter();
        self.bytes.extend([1, letter]);
        visitor.visit_str(char::from(letter).encode_utf8(&mut [0]))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let byte = self.number();
        self.bytes.extend([1, byte]);
        visitor.visit_bytes(&[byte])
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.bytes.push(tag::SOME);
        self.inside(visitor, |visitor, sampler| visitor.visit_some(sampler))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.inside(visitor, |visitor, sampler| visitor.visit_newtype_struct(sampler))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.counted(1, 1, visitor, |visitor, elements| visitor.visit_seq(elements))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.inside(visitor, |visitor, sampler| visitor.visit_seq(Elements { sampler, left: len }))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.counted(len, 0, visitor, |visitor, fields| visitor.visit_seq(fields))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.counted(1, 1, visitor, |visitor, entries| visitor.visit_map(entries))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let enclosing_visitor = self.visitors.last().copied().unwrap_or_default();
        let site = EnumSite { visitor: type_name::<V>(), enclosing_visitor, variants };
        self.enums.push(site);
        let index = self.choices.get(&site).copied().unwrap_or(0);
        write_varint(&mut self.bytes, index);
        self.inside(visitor, |visitor, sampler| visitor.visit_enum(Variant { sampler, index }))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Elements<'a> {
    sampler: &'a mut Sampler,
    left: usize,
}

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(&mut *self.sampler).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.sampler)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

struct Variant<'a> {
    sampler: &'a mut Sampler,
    index: usize,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        let index = IntoDeserializer::<Error>::into_deserializer(self.index as u64);
        Ok((seed.deserialize(index)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.sampler)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.sampler.deserialize_tuple_struct("", len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.sampler.deserialize_tuple(fields.len(), visitor)
    }
}
