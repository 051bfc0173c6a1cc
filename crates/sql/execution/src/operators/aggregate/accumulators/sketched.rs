//! Holds a [`Sketch`] for each group. States and results are both encoded sketches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryBuilder};
use arrow::datatypes::Int64Type;
use firesteel_functions::layouts::to_standard;
use firesteel_functions::sketches::Sketch;
use firesteel_tables::batches::BATCH_BYTES;
use firesteel_types::Result;

use super::{Accumulator, GroupedRows, end_within};

pub(super) struct Sketched<S> {
    empty: S,
    sketches: Vec<S>,
    heap_bytes: usize,
}

impl<S: Sketch> Sketched<S> {
    pub(super) fn new(empty: S) -> Self {
        Self { empty, sketches: Vec::new(), heap_bytes: 0 }
    }

    #[inline]
    fn apply(&mut self, column: &ArrayRef, rows: GroupedRows<'_>, change: impl Fn(&mut S, usize)) {
        let mask = rows.mask_without_nulls(std::slice::from_ref(column));
        // Local variables stay in registers.
        let (sketches, mut heap_bytes) = (&mut self.sketches[..], self.heap_bytes);
        GroupedRows { mask: mask.as_ref(), ..rows }.for_each(|row, group| {
            let sketch = &mut sketches[group];
            heap_bytes -= sketch.heap_bytes();
            change(sketch, row);
            heap_bytes += sketch.heap_bytes();
        });
        self.heap_bytes = heap_bytes;
    }
}

impl<S: Sketch> Accumulator for Sketched<S> {
    fn grow(&mut self, groups: usize) {
        self.sketches.resize(groups, self.empty.clone());
    }

    fn update(&mut self, arguments: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let column = to_standard(&arguments[0])?;
        let values = column.as_primitive::<Int64Type>().values();
        self.apply(&column, rows, |sketch, row| sketch.add(values[row]));
        Ok(())
    }

    fn merge(&mut self, states: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()> {
        let encoded = states[0].as_binary::<i32>();
        self.apply(&states[0], rows, |sketch, row| sketch.merge(encoded.value(row)));
        Ok(())
    }

    fn state_width(&self) -> usize {
        1
    }

    fn batch_end(&mut self, groups: Range<usize>) -> usize {
        end_within(groups, BATCH_BYTES, |group| self.sketches[group].heap_bytes())
    }

    fn states(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.results(groups)?])
    }

    fn results(&mut self, groups: Range<usize>) -> Result<ArrayRef> {
        let mut column = BinaryBuilder::new();
        let mut encoded = Vec::new();
        for sketch in &mut self.sketches[groups] {
            encoded.clear();
            std::mem::replace(sketch, self.empty.clone()).encode(&mut encoded);
            column.append_option(Some(&encoded).filter(|encoded| !encoded.is_empty()));
        }
        Ok(Arc::new(column.finish()))
    }

    fn bytes(&self) -> usize {
        self.heap_bytes + self.sketches.capacity() * size_of::<S>()
    }
}
