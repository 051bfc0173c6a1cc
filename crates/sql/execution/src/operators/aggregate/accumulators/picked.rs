//! Aggregates that keep one row of each group: the first, the last, or the one with the best key.
//!
//! The rows that a batch has contributed are copied out of it as one *chunk*, so a row of any type
//! costs no allocation of its own. Rows that have since been beaten are dropped now and then.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{interleave, take};
use firesteel_engine::algorithms::{LOOKAHEAD, prefetch};
use firesteel_functions::layouts::to_standard;
use firesteel_functions::sizes::{bytes_in, widest_value};
use firesteel_functions::{Attribute, Preference, nulls};
use firesteel_tables::batches::BATCH_ROWS;
use firesteel_types::Result;

use super::{Accumulator, GroupedRows};
use crate::operators::columns::as_bytes;
use crate::operators::widths::rows_of_width;

/// About what an array takes apart from its values.
const ARRAY_BYTES: usize = 256;
/// Beaten rows are not worth dropping until the chunks have grown by this much.
const LEAST_GARBAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    First {
        skips_nulls: bool,
    },
    Last {
        skips_nulls: bool,
    },
    /// The key is the last argument, which is text or binary. Rows without one are skipped.
    Best(Preference),
}

/// Where a group's row is.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    chunk: u32,
    row: u32,
}

/// The first chunk is one row of nulls, which is the result of a group that has picked no row.
const NOWHERE: Place = Place { chunk: 0, row: 0 };

struct Chunk {
    columns: Vec<ArrayRef>,
    /// The last column, if the rule compares it.
    keys: Option<BinaryArray>,
}

/// The result is the row's first argument. A state is all of them, and whether there is a row.
pub(super) struct Picked {
    rule: Rule,
    chunks: Vec<Chunk>,
    places: Vec<Place>,
    /// If the rule compares keys, the start of each group's. Most rows lose to that, without a look
    /// at its chunk.
    key_prefixes: Vec<u128>,
    chunk_bytes: usize,
    /// Whether a row in a chunk has been beaten since they were last compacted.
    has_garbage: bool,
    compacted_bytes: usize,
    widest_row: usize,
}

impl Picked {
    pub(super) fn new(rule: Rule, arguments: &[Attribute]) -> Self {
        let mut picked = Self {
            rule,
            chunks: Vec::new(),
            places: Vec::new(),
            key_prefixes: Vec::new(),
            chunk_bytes: 0,
            has_garbage: false,
            compacted_bytes: 0,
            widest_row: 0,
        };
        picked.add_chunk(arguments.iter().map(|argument| nulls(&argument.ty, 1)).collect());
        picked
    }

    fn add_chunk(&mut self, columns: Vec<ArrayRef>) {
        let bytes = |column: &ArrayRef| ARRAY_BYTES + bytes_in(column, 0..column.len());
        self.chunk_bytes += columns.iter().map(bytes).sum::<usize>();
        let widest_row = columns.iter().map(|column| widest_value(column)).sum();
        self.widest_row = self.widest_row.max(widest_row);
        let is_compared = matches!(self.rule, Rule::Best(_));
        let keys = columns.last().filter(|_| is_compared).map(|keys| as_bytes(keys));
        self.chunks.push(Chunk { columns, keys });
    }

    /// Lets each row that counts compete for its group, and keeps the winners.
    fn offer(&mut self, columns: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let new_chunk = self.chunks.len() as u32;
        let mut changed_groups = Vec::with_capacity(rows.len);
        let Self { places, key_prefixes, chunks, has_garbage, .. } = self;
        let mut pick = |place: &mut Place, row: usize, group: usize| {
            if place.chunk != new_chunk {
                changed_groups.push(group);
                *has_garbage |= *place != NOWHERE;
            }
            *place = Place { chunk: new_chunk, row: row as u32 };
        };
        match self.rule {
            Rule::First { .. } => rows.for_each(|row, group| {
                if places[group] == NOWHERE {
                    pick(&mut places[group], row, group);
                }
            }),
            Rule::Last { .. } => rows.for_each(|row, group| pick(&mut places[group], row, group)),
            Rule::Best(preference) => {
                let keys = as_bytes(&to_standard(&columns[columns.len() - 1])?);
                rows.for_each(|row, group| {
                    if let Some(later) = rows.groups.and_then(|all| all.get(row + LOOKAHEAD)) {
                        prefetch(&raw const places[*later as usize]);
                        prefetch(&raw const key_prefixes[*later as usize]);
                    }
                    let place = &mut places[group];
                    let prefix = key_prefix(&keys, row);
                    let compare_whole_keys = || {
                        let chunk = chunks.get(place.chunk as usize);
                        let held = chunk.and_then(|chunk| chunk.keys.as_ref()).unwrap_or(&keys);
                        keys.value(row).cmp(held.value(place.row as usize))
                    };
                    let ordering =
                        || prefix.cmp(&key_prefixes[group]).then_with(compare_whole_keys);
                    if *place == NOWHERE || preference.prefers_later(ordering()) {
                        key_prefixes[group] = prefix;
                        pick(place, row, group);
                    }
                });
            }
        }
        self.keep_rows_of(&changed_groups, columns)
    }

    /// Copies these groups' rows out of the batch that they are in.
    fn keep_rows_of(&mut self, groups: &[usize], columns: &[ArrayRef]) -> Result<()> {
        if groups.is_empty() {
            return Ok(());
        }
        let mut rows = Vec::with_capacity(groups.len());
        for (group, new_row) in groups.iter().zip(0..) {
            rows.push(std::mem::replace(&mut self.places[*group].row, new_row));
        }
        let rows = UInt32Array::from(rows);
        let copied = columns.iter().map(|column| to_standard(&take(column, &rows, None)?));
        self.add_chunk(copied.collect::<Result<_>>()?);
        if self.has_garbage && self.chunk_bytes > 2 * self.compacted_bytes + LEAST_GARBAGE_BYTES {
            self.compact()?;
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        let chunk_rows = rows_of_width(self.widest_row).min(BATCH_ROWS);
        let mut compacted = vec![self.chunks[0].columns.clone()];
        for start in (0..self.places.len()).step_by(chunk_rows) {
            let groups = start..self.places.len().min(start + chunk_rows);
            let chunk = compacted.len() as u32;
            compacted.push(self.rows_of(groups.clone(), self.chunks[0].columns.len())?);
            for (place, row) in self.places[groups].iter_mut().zip(0..) {
                if *place != NOWHERE {
                    *place = Place { chunk, row };
                }
            }
        }
        self.chunks.clear();
        self.chunk_bytes = 0;
        compacted.into_iter().for_each(|columns| self.add_chunk(columns));
        self.compacted_bytes = self.chunk_bytes;
        self.has_garbage = false;
        Ok(())
    }

    /// The first `width` columns of some groups' rows.
    fn rows_of(&self, groups: Range<usize>, width: usize) -> Result<Vec<ArrayRef>> {
        // Arrow looks at each array that it is given, so it gets only the chunks that are used.
        let mut used_chunks = Vec::new();
        let mut numbers = vec![None; self.chunks.len()];
        let mut picks = Vec::with_capacity(groups.len());
        for place in &self.places[groups] {
            let number = *numbers[place.chunk as usize].get_or_insert_with(|| {
                used_chunks.push(&self.chunks[place.chunk as usize]);
                used_chunks.len() - 1
            });
            picks.push((number, place.row as usize));
        }
        let column = |position: usize| {
            let arrays: Vec<&dyn Array> =
                used_chunks.iter().map(|chunk| &*chunk.columns[position]).collect();
            Ok(interleave(&arrays, &picks)?)
        };
        (0..width).map(column).collect()
    }
}

impl Accumulator for Picked {
    fn grow(&mut self, groups: usize) {
        self.places.resize(groups, NOWHERE);
        if matches!(self.rule, Rule::Best(_)) {
            self.key_prefixes.resize(groups, 0);
        }
    }

    fn update(&mut self, arguments: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let must_have_values = match self.rule {
            Rule::First { skips_nulls: false } | Rule::Last { skips_nulls: false } => &[],
            _ => &arguments[arguments.len() - 1..],
        };
        let mask = rows.mask_without_nulls(must_have_values);
        self.offer(arguments, GroupedRows { mask: mask.as_ref(), ..rows })
    }

    fn merge(&mut self, states: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let (has_row, arguments) = states.split_last().expect("a state has columns");
        self.offer(arguments, GroupedRows { mask: Some(has_row.as_boolean().values()), ..rows })
    }

    fn state_width(&self) -> usize {
        self.chunks[0].columns.len() + 1
    }

    fn batch_end(&mut self, groups: Range<usize>) -> usize {
        groups.end.min(groups.start + rows_of_width(self.widest_row))
    }

    fn states(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let places = &self.places[groups.clone()];
        let has_row = BooleanBuffer::collect_bool(places.len(), |group| places[group] != NOWHERE);
        let mut columns = self.rows_of(groups, self.state_width() - 1)?;
        columns.push(Arc::new(BooleanArray::new(has_row, None)));
        Ok(columns)
    }

    fn results(&mut self, groups: Range<usize>) -> Result<ArrayRef> {
        Ok(self.rows_of(groups, 1)?.remove(0))
    }

    fn bytes(&self) -> usize {
        self.chunk_bytes
            + self.places.capacity() * size_of::<Place>()
            + self.key_prefixes.capacity() * size_of::<u128>()
    }
}

/// A number that sorts as the first 16 bytes of a key do.
#[inline]
fn key_prefix(keys: &BinaryArray, row: usize) -> u128 {
    let key = keys.value(row);
    // Reading on into the next keys and masking them off is quicker than a copy of varying length.
    let onward = &keys.value_data()[keys.value_offsets()[row] as usize..];
    let bytes = onward.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..key.len()].copy_from_slice(key);
        padded
    });
    let unused = u128::MAX.checked_shr(8 * key.len().min(16) as u32).unwrap_or(0);
    u128::from_be_bytes(bytes) & !unused
}
