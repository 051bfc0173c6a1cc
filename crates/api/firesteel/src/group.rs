//! [`Group`]: the values of one key, which may be more than memory holds.

use std::fmt;

use firesteel_codec::OPAQUE;

use serde::ser::{Error as _, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::spill::{Run, RunReader};
use crate::stream::unwind;
use crate::{Record, Result};

/// The values of one key, from [`Rdd::group_by_key`](crate::Rdd::group_by_key) or a cogroup.
///
/// A group that does not fit in memory lives in a scratch file and streams from it, so iterate over
/// it instead of collecting it. Sending one through a shuffle or to the driver loads it whole.
#[derive(Clone)]
pub struct Group<V> {
    /// The first values, and how many they are.
    pub(crate) spilled: Option<Box<(Run, usize)>>,
    /// Most keys of a join have one value.
    pub(crate) held: SmallVec<[V; 1]>,
}

impl<V: Record> Group<V> {
    /// How many values it has.
    pub fn len(&self) -> usize {
        self.held.len() + self.spilled.as_ref().map_or(0, |spilled| spilled.1)
    }

    /// Whether it has none, as one side of a cogroup may.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A copy of each value.
    pub fn iter(&self) -> GroupIter<'_, V> {
        GroupIter { group: self, cursor: Cursor::new(self) }
    }

    /// Loads all its values.
    pub fn into_vec(self) -> Vec<V> {
        match self.spilled {
            None => self.held.into_vec(),
            Some(_) => self.into_iter().collect(),
        }
    }
}

/// A position in a group, apart from the group, so that a struct can hold both.
pub(crate) struct Cursor<V> {
    spilled: Option<Box<RunReader<V>>>,
    next_held: usize,
    pub(crate) remaining: usize,
}

impl<V: Record> Cursor<V> {
    #[inline]
    pub(crate) fn new(group: &Group<V>) -> Self {
        let spilled = group.spilled.as_ref().map(|spilled| Box::new(spilled.0.records()));
        Self { spilled, next_held: 0, remaining: group.len() }
    }

    #[inline]
    pub(crate) fn next(&mut self, group: &Group<V>) -> Option<V> {
        self.try_next(group).unwrap_or_else(|error| unwind(error))
    }

    #[inline]
    fn try_next(&mut self, group: &Group<V>) -> Result<Option<V>> {
        let value = self.next_spilled()?.or_else(|| {
            self.next_held += 1;
            group.held.get(self.next_held - 1).cloned()
        });
        self.remaining = self.remaining.saturating_sub(1);
        Ok(value)
    }

    #[inline]
    fn next_spilled(&mut self) -> Result<Option<V>> {
        let Some(reader) = &mut self.spilled else { return Ok(None) };
        let value = reader.next()?;
        if value.is_none() {
            self.spilled = None;
        }
        Ok(value)
    }
}

/// Copies of a [`Group`]'s values.
pub struct GroupIter<'a, V> {
    group: &'a Group<V>,
    cursor: Cursor<V>,
}

impl<V: Record> Iterator for GroupIter<'_, V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.cursor.next(self.group)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.cursor.remaining, Some(self.cursor.remaining))
    }
}

impl<V: Record> ExactSizeIterator for GroupIter<'_, V> {}

/// The values of a [`Group`].
pub struct GroupIntoIter<V> {
    cursor: Cursor<V>,
    held: smallvec::IntoIter<[V; 1]>,
}

impl<V: Record> Iterator for GroupIntoIter<V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.cursor.remaining = self.cursor.remaining.saturating_sub(1);
        self.cursor
            .next_spilled()
            .unwrap_or_else(|error| unwind(error))
            .or_else(|| self.held.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.cursor.remaining, Some(self.cursor.remaining))
    }
}

impl<V: Record> ExactSizeIterator for GroupIntoIter<V> {}

impl<V: Record> IntoIterator for Group<V> {
    type Item = V;
    type IntoIter = GroupIntoIter<V>;

    #[inline]
    fn into_iter(self) -> GroupIntoIter<V> {
        GroupIntoIter { cursor: Cursor::new(&self), held: self.held.into_iter() }
    }
}

impl<'a, V: Record> IntoIterator for &'a Group<V> {
    type Item = V;
    type IntoIter = GroupIter<'a, V>;

    fn into_iter(self) -> GroupIter<'a, V> {
        self.iter()
    }
}

impl<V> FromIterator<V> for Group<V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        Self { spilled: None, held: values.into_iter().collect() }
    }
}

impl<V: Record + PartialEq> PartialEq for Group<V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other)
    }
}

impl<V: Record + fmt::Debug> fmt::Debug for Group<V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self).finish()
    }
}

/// A sequence of its values.
impl<V: Record> Serialize for Group<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.spilled {
            None => self.held.serialize(serializer),
            // Measuring its size must not read the file.
            Some(_) => serializer.serialize_newtype_struct(OPAQUE, &Streamed(self)),
        }
    }
}

struct Streamed<'a, V>(&'a Group<V>);

impl<V: Record> Serialize for Streamed<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.0.len()))?;
        let mut cursor = Cursor::new(self.0);
        while let Some(value) = cursor.try_next(self.0).map_err(S::Error::custom)? {
            sequence.serialize_element(&value)?;
        }
        sequence.end()
    }
}

impl<'de, V: Record> Deserialize<'de> for Group<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { spilled: None, held: SmallVec::deserialize(deserializer)? })
    }
}
