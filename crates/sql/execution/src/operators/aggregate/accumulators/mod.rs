//! The state of one aggregate call, for all the groups of a hash aggregate at once.

mod collect;
mod folded;
mod picked;
mod sketched;

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use firesteel_functions::sketches::{Quantiles, Registers};
use firesteel_functions::{Attribute, Primitive, physical};
use firesteel_types::Result;

use self::collect::Collect;
use self::folded::MakeFolded;
use self::picked::{Picked, Rule};
use self::sketched::Sketched;
use super::folds::with_fold;

/// The rows of a batch that count, and the group of each.
#[derive(Clone, Copy)]
pub(in crate::operators) struct GroupedRows<'a> {
    pub(in crate::operators) len: usize,
    /// Without these, every row is in group 0.
    pub(in crate::operators) groups: Option<&'a [u32]>,
    /// Without this, every row counts.
    pub(in crate::operators) mask: Option<&'a BooleanBuffer>,
}

impl GroupedRows<'_> {
    /// Calls `visit` with the number and the group of each row that counts, in order.
    #[inline]
    fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        match (self.groups, self.mask) {
            (Some(groups), None) => {
                groups.iter().enumerate().for_each(|(row, group)| visit(row, *group as usize));
            }
            (Some(groups), Some(mask)) => {
                mask.set_indices().for_each(|row| visit(row, groups[row] as usize));
            }
            (None, None) => (0..self.len).for_each(|row| visit(row, 0)),
            (None, Some(mask)) => mask.set_indices().for_each(|row| visit(row, 0)),
        }
    }

    /// The mask of those rows that count and have a value in each of `columns`.
    fn mask_without_nulls(self, columns: &[ArrayRef]) -> Option<BooleanBuffer> {
        let own = self.mask.cloned().map(NullBuffer::new);
        let narrow = |mask: Option<NullBuffer>, column: &ArrayRef| {
            NullBuffer::union(mask.as_ref(), column.logical_nulls().as_ref())
        };
        let mask = columns.iter().fold(own, narrow)?;
        (mask.null_count() > 0).then(|| mask.into_inner())
    }
}

/// Gathers each group's rows, and gives either its result or a *state* that can be merged later.
pub(in crate::operators) trait Accumulator {
    /// Adds empty groups until there are this many.
    fn grow(&mut self, groups: usize);

    /// Takes in some rows. The arguments may have any layout.
    fn update(&mut self, arguments: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()>;

    /// Takes in the states of rows that came after all those so far.
    fn merge(&mut self, states: &[ArrayRef], rows: GroupedRows<'_>) -> Result<()>;

    /// How many columns a state has.
    fn state_width(&self) -> usize;

    /// Where a batch of the first of these groups should end, so that it is not too large. It is
    /// called before their states or results are asked for, and the batch has at least one group.
    fn batch_end(&mut self, groups: Range<usize>) -> usize {
        groups.end
    }

    fn states(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>>;

    fn results(&mut self, groups: Range<usize>) -> Result<ArrayRef>;

    fn bytes(&self) -> usize;
}

/// An accumulator of `primitive` with no groups. `output` is its column of results.
pub(in crate::operators) fn accumulator(
    primitive: Primitive,
    arguments: &[Attribute],
    output: &Attribute,
) -> Box<dyn Accumulator> {
    let layout = physical(&arguments[0].ty);
    let folded = MakeFolded { primitive, layout: physical(&output.ty) };
    if let Some(accumulator) = with_fold(primitive, &layout, folded) {
        return accumulator;
    }
    let picked = |rule| Box::new(Picked::new(rule, arguments));
    match primitive {
        Primitive::First { skips_nulls } => picked(Rule::First { skips_nulls }),
        Primitive::Last { skips_nulls } => picked(Rule::Last { skips_nulls }),
        Primitive::Collect => Box::new(Collect::new(&output.ty)),
        Primitive::Registers { precision } => Box::new(Sketched::new(Registers::new(precision))),
        Primitive::Quantiles { accuracy } => Box::new(Sketched::new(Quantiles::new(accuracy))),
        _ => picked(Rule::Best(primitive.preference().expect("every other primitive is a fold"))),
    }
}

/// Where a batch of the first of `groups` ends, if it is to have about `max_bytes`.
fn end_within(groups: Range<usize>, max_bytes: usize, bytes_of: impl Fn(usize) -> usize) -> usize {
    let mut bytes = 0;
    for group in groups.clone() {
        bytes += bytes_of(group);
        if bytes > max_bytes {
            return group.max(groups.start + 1);
        }
    }
    groups.end
}
