//! Filters batches by a list of conditions. Scans and the filter operator share this.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use firesteel_functions::{Attribute, Expr, ExprKind, Frame, Place};
use firesteel_types::{Result, Type};

use crate::batches::new_batch;

/// A runtime filter is given up once it has passed nearly all of this many rows.
const TRIAL_ROWS: usize = 50_000;

/// Applies the same conditions to batch after batch, and learns which optional ones are of no use.
pub struct Conditions {
    selectivities: Vec<Selectivity>,
}

/// How one condition has done so far.
#[derive(Clone, Copy, Default)]
struct Selectivity {
    rows_seen: usize,
    rows_passed: usize,
}

impl Conditions {
    /// Prepares for a list of `count` conditions.
    pub fn new(count: usize) -> Self {
        Self { selectivities: vec![Selectivity::default(); count] }
    }

    /// The rows of `batch` that pass. `input` names its columns, and `output` those to keep.
    pub fn apply(
        &mut self,
        conditions: &[Expr],
        input: &[Attribute],
        batch: &RecordBatch,
        output: &[Attribute],
        place: &Place,
    ) -> Result<RecordBatch> {
        let mut arrays = batch.columns().to_vec();
        let mut rows = batch.num_rows();
        // Rows that fail are only marked, since copying the rest costs more than a cheap condition.
        let mut passed: Option<BooleanBuffer> = None;
        for (condition, selectivity) in conditions.iter().zip(&mut self.selectivities) {
            if is_optional(condition) && selectivity.is_poor() {
                continue;
            }
            if let Some(mask) = passed.take_if(|mask| needs_compaction(condition, mask)) {
                (arrays, rows) = filter_arrays(&arrays, mask)?;
            }
            let mask = Frame::new(input, &arrays, rows, place).matches(condition)?;
            selectivity.rows_seen += rows;
            selectivity.rows_passed += mask.count_set_bits();
            passed = Some(match passed {
                Some(earlier) => &earlier & &mask,
                None => mask,
            });
        }

        let frame = Frame::new(input, &arrays, rows, place);
        let mut kept: Vec<ArrayRef> = output.iter().map(|attr| frame.get(attr).clone()).collect();
        if let Some(mask) = passed {
            (kept, rows) = filter_arrays(&kept, mask)?;
        }
        Ok(new_batch(kept, rows))
    }
}

impl Selectivity {
    fn is_poor(self) -> bool {
        self.rows_seen >= TRIAL_ROWS && self.rows_passed > self.rows_seen / 10 * 9
    }
}

/// Whether it is a filter from a join's keys, which the join itself will apply anyway.
fn is_optional(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::In(keys) if keys.is_optional)
}

/// Whether `condition` should see only the rows in `passed`: it could fail on the others, or it
/// reads strings and few rows are left.
fn needs_compaction(condition: &Expr, passed: &BooleanBuffer) -> bool {
    condition.may_fail()
        || condition.kind == ExprKind::Advisory
        || (passed.count_set_bits() < passed.len() / 4
            && condition.reads(|attr| attr.ty == Type::String))
}

/// The rows that `mask` selects, and how many there are.
fn filter_arrays(arrays: &[ArrayRef], mask: BooleanBuffer) -> Result<(Vec<ArrayRef>, usize)> {
    let mut builder = FilterBuilder::new(&BooleanArray::new(mask, None));
    if arrays.len() > 1 {
        builder = builder.optimize();
    }
    let filter = builder.build();
    let filtered = arrays.iter().map(|array| filter.filter(array)).collect::<Result<_, _>>()?;
    Ok((filtered, filter.count()))
}
