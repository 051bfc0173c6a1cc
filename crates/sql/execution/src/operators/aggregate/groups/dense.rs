//! Finds groups without hashing, when the keys can take few values.
//!
//! A dictionary's keys, and integers that lie close together, number a column's values already.
//! Together they give each row a slot in an array, which remembers that key's group. The hash table
//! then sees only the first row of each slot. This is only a cache, and may be emptied at any time.
//!
//! While it spans every integer key so far it is *complete*: a key that it lacks is new, and the hash
//! table is not needed at all.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use firesteel_functions::layouts::{as_dictionary, is_same_array};

use crate::operators::columns::fixed_values;

/// It may have this many slots, or else this many for each group, which a hash index would take too.
const MAX_SLOTS: usize = 1 << 21;
const SLOTS_PER_GROUP: usize = 8;
/// An array of this size costs less to clear than a batch does to hash.
const CHEAP_SLOTS: usize = 1 << 14;
/// A larger one is made only after this many slots for each row since the last, so that keys which
/// keep changing their range cannot spend more on clearing than they save.
const SLOTS_PER_ROW: usize = 16;

/// A slot holds its group plus one, so that fresh memory is an empty cache.
const EMPTY: u32 = 0;
const PENDING: u32 = u32::MAX;

pub(super) struct DenseCache {
    domains: Vec<Domain>,
    slots: Vec<u32>,
    rows_since_cleared: usize,
    /// Domains that cover all the keys so far, unless some key has not been an integer.
    seen: Option<Vec<Domain>>,
    is_complete: bool,
}

/// Whether the cache can serve a batch.
pub(super) enum Fit {
    Ready,
    /// It has been emptied to become complete. The caller must [`set`](DenseCache::set) every group.
    NeedsEveryGroup,
    TooManyValues,
}

/// The values that one key column may have. Their codes count up from 1, and null has 0.
#[derive(Clone)]
enum Domain {
    Integers {
        lowest: i64,
        highest: i64,
    },
    Dictionary(ArrayRef),
    /// A dictionary that has the same keys as the earlier column at this position, as two columns
    /// of one joined table do. That column's code settles its value, so it needs none.
    Dependent(ArrayRef, usize),
}

impl DenseCache {
    pub(super) fn new() -> Self {
        Self {
            domains: Vec::new(),
            slots: Vec::new(),
            rows_since_cleared: 0,
            seen: Some(Vec::new()),
            is_complete: false,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Makes a slot for each of a batch's keys, if that is worth it. The table has `groups` so far.
    pub(super) fn prepare_for(&mut self, keys: &[ArrayRef], groups: usize) -> Fit {
        self.rows_since_cleared += keys[0].len();
        let needed: Option<Vec<Domain>> =
            (0..keys.len()).map(|key| Domain::of(&keys[key], &keys[..key])).collect();
        self.seen = self.seen.take().zip(needed.as_ref()).and_then(|(seen, needed)| {
            needed.iter().enumerate().map(|(key, needed)| needed.union(seen.get(key))).collect()
        });
        let is_covered = |needed: &Vec<Domain>| {
            !self.domains.is_empty()
                && self.domains.iter().zip(needed).all(|(known, needed)| known.contains(needed))
        };
        if needed.as_ref().is_some_and(is_covered) {
            return Fit::Ready;
        }
        self.is_complete = self.seen.clone().is_some_and(|seen| self.make_room_for(seen, groups));
        if self.is_complete {
            Fit::NeedsEveryGroup
        } else if needed.is_some_and(|needed| self.make_room_for(needed, groups)) {
            Fit::Ready
        } else {
            Fit::TooManyValues
        }
    }

    /// Empties it and gives it these domains, or says that it cannot afford to.
    fn make_room_for(&mut self, needed: Vec<Domain>, groups: usize) -> bool {
        let widened = needed.iter().enumerate();
        let widened = widened.map(|(key, needed)| needed.widened(self.domains.get(key))).collect();
        let most_slots = (groups * SLOTS_PER_GROUP).clamp(MAX_SLOTS, i32::MAX as usize);
        let affordable = (self.rows_since_cleared * SLOTS_PER_ROW).clamp(CHEAP_SLOTS, most_slots);
        let chosen = [widened, needed].into_iter().find_map(|domains: Vec<Domain>| {
            let slots = domains.iter().map(Domain::codes).fold(1, usize::saturating_mul);
            (slots <= affordable).then_some((domains, slots))
        });
        let Some((domains, slots)) = chosen else { return false };
        self.domains = domains;
        self.slots = vec![EMPTY; slots];
        self.rows_since_cleared = 0;
        true
    }

    /// The slot of each row, whose keys it must have been prepared for.
    pub(super) fn slots_of(&self, keys: &[ArrayRef]) -> Vec<u32> {
        let mut slots = vec![0; keys[0].len()];
        for (domain, key) in self.domains.iter().zip(keys) {
            domain.add_codes(key, &mut slots);
        }
        slots
    }

    /// The first row in each slot that has no group. The caller must [`set`](Self::set) those slots.
    pub(super) fn first_misses(&mut self, slots: &[u32]) -> Vec<u32> {
        let mut rows = Vec::new();
        for (slot, row) in slots.iter().zip(0..) {
            let entry = &mut self.slots[*slot as usize];
            if *entry == EMPTY {
                *entry = PENDING;
                rows.push(row);
            }
        }
        rows
    }

    pub(super) fn set(&mut self, slot: u32, group: u32) {
        self.slots[slot as usize] = group + 1;
    }

    pub(super) fn replace_with_groups(&self, slots: &mut [u32]) {
        for slot in slots {
            *slot = self.slots[*slot as usize] - 1;
        }
    }
}

impl Domain {
    fn of(column: &ArrayRef, earlier: &[ArrayRef]) -> Option<Self> {
        if let Some(dictionary) = as_dictionary(column) {
            let values = dictionary.values().clone();
            let has_same_keys = |other: &ArrayRef| {
                as_dictionary(other).is_some_and(|other| {
                    other.values().len() == values.len() && other.keys() == dictionary.keys()
                })
            };
            return Some(match earlier.iter().position(has_same_keys) {
                Some(position) => Self::Dependent(values, position),
                None => Self::Dictionary(values),
            });
        }
        // What is stored under a null can only widen the bounds, and skipping it would be slower.
        let (lowest, highest) = match column.data_type() {
            DataType::Boolean => (0, 1),
            DataType::Int32 => bounds(&fixed_values::<i32>(column))?,
            DataType::Int64 | DataType::Decimal64(..) => bounds(&fixed_values::<i64>(column))?,
            _ => return None,
        };
        Some(Self::Integers { lowest, highest })
    }

    fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integers { lowest, highest }, Self::Integers { lowest: from, highest: to }) => {
                lowest <= from && to <= highest
            }
            (Self::Dictionary(own), Self::Dictionary(other) | Self::Dependent(other, _)) => {
                is_same_array(own, other)
            }
            (Self::Dependent(own, position), Self::Dependent(other, other_position)) => {
                position == other_position && is_same_array(own, other)
            }
            _ => false,
        }
    }

    /// The least range that covers the earlier one too, if this is a range of integers.
    fn union(&self, earlier: Option<&Self>) -> Option<Self> {
        match (self, earlier.unwrap_or(self)) {
            (Self::Integers { lowest, highest }, Self::Integers { lowest: from, highest: to }) => {
                Some(Self::Integers { lowest: *lowest.min(from), highest: *highest.max(to) })
            }
            _ => None,
        }
    }

    /// A domain that covers the earlier one too, and leaves room to grow where it has just grown.
    fn widened(&self, earlier: Option<&Self>) -> Self {
        let (
            &Self::Integers { lowest, highest },
            Some(&Self::Integers { lowest: from, highest: to }),
        ) = (self, earlier)
        else {
            return self.clone();
        };
        let room = (highest.max(to).abs_diff(lowest.min(from)) / 2) as i64;
        Self::Integers {
            lowest: if lowest < from { lowest.saturating_sub(room) } else { from },
            highest: if highest > to { highest.saturating_add(room) } else { to },
        }
    }

    /// How many codes it has, with the one for null.
    fn codes(&self) -> usize {
        match self {
            Self::Integers { lowest, highest } => {
                (highest.abs_diff(*lowest) as usize).saturating_add(2)
            }
            Self::Dictionary(values) => values.len() + 1,
            Self::Dependent(..) => 1,
        }
    }

    /// Makes each row's code the last digit of its slot.
    fn add_codes(&self, column: &ArrayRef, slots: &mut [u32]) {
        if matches!(self, Self::Dependent(..)) {
            return;
        }
        let digits = Digits { radix: self.codes() as u32, nulls: column.nulls() };
        let Self::Integers { lowest, .. } = self else {
            let keys = as_dictionary(column).expect("its domain is a dictionary").keys();
            return digits.add(slots, keys.values().iter().copied());
        };
        let lowest = *lowest as u32;
        match column.data_type() {
            DataType::Boolean => {
                digits.add(slots, column.as_boolean().values().iter().map(u32::from));
            }
            DataType::Int32 => {
                let values = fixed_values::<u32>(column);
                digits.add(slots, values.iter().map(|value| value.wrapping_sub(lowest)));
            }
            _ => {
                let values = fixed_values::<u64>(column);
                digits.add(slots, values.iter().map(|value| (*value as u32).wrapping_sub(lowest)));
            }
        }
    }
}

/// How one column's codes join the slots.
struct Digits<'a> {
    radix: u32,
    nulls: Option<&'a NullBuffer>,
}

impl Digits<'_> {
    /// `positions` are the values' places in their domain, from 0.
    fn add(&self, slots: &mut [u32], positions: impl Iterator<Item = u32>) {
        let pairs = slots.iter_mut().zip(positions);
        match self.nulls.filter(|nulls| nulls.null_count() > 0) {
            None => pairs.for_each(|(slot, position)| *slot = *slot * self.radix + position + 1),
            Some(nulls) => {
                for ((slot, position), is_valid) in pairs.zip(nulls) {
                    *slot = *slot * self.radix + if is_valid { position + 1 } else { 0 };
                }
            }
        }
    }
}

fn bounds<T: ArrowNativeType + Ord + Into<i64>>(values: &[T]) -> Option<(i64, i64)> {
    let first = *values.first()?;
    let widen = |(lowest, highest): (T, T), value: &T| (lowest.min(*value), highest.max(*value));
    let (lowest, highest) = values.iter().fold((first, first), widen);
    Some((lowest.into(), highest.into()))
}
