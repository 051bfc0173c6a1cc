//! Filters batches by a list of conditions. Scans and the filter operator share this.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use firesteel_functions::{Attribute, Expr, ExprKind, Frame, Place};
use firesteel_types::{Result, Type};

use crate::batches::new_batch;

/// A runtime filter is given up once it has passed nearly all of this many rows.
const TRIAL_ROWS: usize = 50_000;
/// The conditions are put in order after the first batch, and again after each so many.
const BATCHES_BETWEEN_SORTS: usize = 32;

/// Applies the same conditions to batch after batch, and learns which are best applied first
/// and which optional ones are of no use.
pub struct Conditions {
    selectivities: Vec<Selectivity>,
    /// The conditions' positions, in the order in which they are applied.
    order: Vec<usize>,
    batches: usize,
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
        let selectivities = vec![Selectivity::default(); count];
        Self { selectivities, order: (0..count).collect(), batches: 0 }
    }

    /// Puts first those that drop the most rows, unless one could tell which rows reach it.
    fn sort(&mut self, conditions: &[Expr]) {
        if conditions.iter().any(minds_other_rows) {
            return;
        }
        self.order.sort_by_cached_key(|position| {
            (reads_text(&conditions[*position]), self.selectivities[*position].percent_passed())
        });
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
        if self.batches % BATCHES_BETWEEN_SORTS == 1 {
            self.sort(conditions);
        }
        self.batches += 1;
        for position in &self.order {
            let (condition, selectivity) =
                (&conditions[*position], &mut self.selectivities[*position]);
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
    fn percent_passed(self) -> usize {
        (self.rows_passed * 100).checked_div(self.rows_seen).unwrap_or(100)
    }

    fn is_poor(self) -> bool {
        self.rows_seen >= TRIAL_ROWS && self.rows_passed > self.rows_seen / 10 * 9
    }
}

/// Whether it is a filter from a join's keys, which the join itself will apply anyway.
fn is_optional(condition: &Expr) -> bool {
    matches!(&condition.kind, ExprKind::In(keys) if keys.is_optional)
}

/// Whether `condition` should see only the rows in `passed`: it minds the others, or few
/// rows are left. Text costs more to test, so it is worth sparing sooner.
fn needs_compaction(condition: &Expr, passed: &BooleanBuffer) -> bool {
    let few_rows = passed.len() / if reads_text(condition) { 4 } else { 16 };
    minds_other_rows(condition) || passed.count_set_bits() < few_rows
}

/// Whether it matters which rows reach a condition, beyond the time that it takes.
fn minds_other_rows(condition: &Expr) -> bool {
    condition.may_fail() || condition.is_volatile() || condition.kind == ExprKind::Advisory
}

fn reads_text(condition: &Expr) -> bool {
    condition.reads(|attr| attr.ty == Type::String)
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
