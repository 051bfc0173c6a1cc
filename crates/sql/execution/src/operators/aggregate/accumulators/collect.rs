//! Gathers each group's values into an array, in the order in which they came.
//!
//! Values stay in arrays as they arrived, beside their groups' numbers. They are put in the order of
//! their groups once, when the first result is asked for.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array, new_empty_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::{DataType, FieldRef};
use firesteel_functions::layouts::to_standard;
use firesteel_functions::physical;
use firesteel_functions::sizes::{bytes_in, too_large};
use firesteel_tables::batches::BATCH_BYTES;
use firesteel_types::{Result, Type};

use super::{Accumulator, GroupedRows, end_within};
use crate::operators::columns::borrowed;

/// What a value costs beside itself: its group's number, and later its place in their order.
const BYTES_PER_VALUE: usize = size_of::<u32>() + size_of::<(u32, u32)>();

/// A state is the array so far, which is null for no values, as a result is.
pub(super) struct Collect {
    element: FieldRef,
    chunks: Vec<ArrayRef>,
    /// The group of each value in each chunk.
    chunk_groups: Vec<Vec<u32>>,
    groups: usize,
    bytes: usize,
    arranged: Option<Arrangement>,
}

/// Every value's chunk and position there, in the order of the groups.
struct Arrangement {
    places: Vec<(u32, u32)>,
    /// Where each group's places start, and where the last one's end.
    starts: Vec<usize>,
}

impl Collect {
    pub(super) fn new(result: &Type) -> Self {
        let DataType::List(element) = physical(result) else { unreachable!("it gives an array") };
        let (chunks, chunk_groups) = (Vec::new(), Vec::new());
        Self { element, chunks, chunk_groups, groups: 0, bytes: 0, arranged: None }
    }

    fn add(&mut self, values: &ArrayRef, positions: Vec<u32>, groups: Vec<u32>) -> Result<()> {
        if !positions.is_empty() {
            // The copy also frees whatever larger buffer the values were a part of.
            let chunk = to_standard(&take(values, &UInt32Array::from(positions), None)?)?;
            self.bytes += bytes_in(&chunk, 0..chunk.len()) + chunk.len() * BYTES_PER_VALUE;
            self.chunks.push(chunk);
            self.chunk_groups.push(groups);
        }
        Ok(())
    }

    /// A counting sort of the values by their groups.
    fn arrange(chunk_groups: &[Vec<u32>], groups: usize) -> Arrangement {
        let mut starts = vec![0; groups + 1];
        chunk_groups.iter().flatten().for_each(|group| starts[*group as usize + 1] += 1);
        for group in 0..groups {
            starts[group + 1] += starts[group];
        }
        let mut places = vec![(0, 0); starts[groups]];
        let mut next_free = starts.clone();
        for (groups, chunk) in chunk_groups.iter().zip(0..) {
            for (group, position) in groups.iter().zip(0..) {
                places[next_free[*group as usize]] = (chunk, position);
                next_free[*group as usize] += 1;
            }
        }
        Arrangement { places, starts }
    }
}

impl Accumulator for Collect {
    fn grow(&mut self, groups: usize) {
        self.groups = groups;
    }

    fn update(&mut self, arguments: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let mask = rows.mask_without_nulls(arguments);
        let (mut positions, mut groups) = (Vec::new(), Vec::new());
        GroupedRows { mask: mask.as_ref(), ..rows }.for_each(|row, group| {
            positions.push(row as u32);
            groups.push(group as u32);
        });
        self.add(&arguments[0], positions, groups)
    }

    fn merge(&mut self, states: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let lists = states[0].as_list::<i32>();
        let offsets = lists.value_offsets();
        let mask = rows.mask_without_nulls(states);
        let (mut positions, mut groups) = (Vec::new(), Vec::new());
        GroupedRows { mask: mask.as_ref(), ..rows }.for_each(|row, group| {
            positions.extend(offsets[row] as u32..offsets[row + 1] as u32);
            groups.resize(positions.len(), group as u32);
        });
        self.add(lists.values(), positions, groups)
    }

    fn state_width(&self) -> usize {
        1
    }

    fn batch_end(&mut self, groups: Range<usize>) -> usize {
        let arranged =
            self.arranged.get_or_insert_with(|| Self::arrange(&self.chunk_groups, self.groups));
        let mean_bytes = self.bytes.div_ceil(arranged.places.len().max(1));
        let starts = &arranged.starts;
        end_within(groups, BATCH_BYTES, |group| (starts[group + 1] - starts[group]) * mean_bytes)
    }

    fn states(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.results(groups)?])
    }

    fn results(&mut self, groups: Range<usize>) -> Result<ArrayRef> {
        let arranged = self.arranged.as_ref().expect("the batch's end has been asked for");
        let starts = &arranged.starts[groups.start..=groups.end];
        let places = &arranged.places[starts[0]..starts[groups.len()]];
        i32::try_from(places.len()).map_err(|_| too_large())?;
        let picks: Vec<(usize, usize)> =
            places.iter().map(|(chunk, position)| (*chunk as usize, *position as usize)).collect();
        let values = match picks.is_empty() {
            true => new_empty_array(self.element.data_type()),
            false => interleave(&borrowed(&self.chunks), &picks)?,
        };
        let lengths = starts.windows(2).map(|ends| ends[1] - ends[0]);
        let nulls: NullBuffer = lengths.clone().map(|length| length > 0).collect();
        let offsets = OffsetBuffer::from_lengths(lengths);
        Ok(Arc::new(ListArray::try_new(self.element.clone(), offsets, values, Some(nulls))?))
    }

    fn bytes(&self) -> usize {
        self.bytes + self.groups * 2 * size_of::<usize>()
    }
}
