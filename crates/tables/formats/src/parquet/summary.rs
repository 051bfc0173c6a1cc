//! Answers `count(*)`, `min` and `max` from a footer, for a scan that wants only those.
//!
//! Each row group is replaced by as many rows as it has. The first holds its least values, the
//! second its greatest, and the rest are null.

use std::iter;

use arrow::array::RecordBatch;
use firesteel_functions::{build, nulls};
use firesteel_tables::batches::{BATCH_ROWS, Batches, new_batch};
use firesteel_types::{Result, Type};

use super::decoding::Decoder;
use super::footer::Footer;
use super::projection::WantedColumn;
use super::skipping::Bounds;
use super::statistics::ColumnBounds;

/// The rows that stand for `row_groups`, or `None` if some bound is missing or in doubt.
pub(super) fn summary(
    footer: &Footer,
    decoder: &Decoder,
    columns: &[WantedColumn],
    row_groups: &[usize],
) -> Option<Batches> {
    let exact_bounds = |column: &WantedColumn| {
        // A writer may shorten a string's bounds, which then are not values of the column.
        if matches!(column.ty, Type::String | Type::Binary) {
            return None;
        }
        let all = ColumnBounds::new(footer, decoder, &column.ty, column.position?)?.of_groups()?;
        row_groups.iter().map(|group| all.get(*group).filter(|it| it.is_known()).cloned()).collect()
    };
    let bounds: Vec<Vec<Bounds>> = columns.iter().map(exact_bounds).collect::<Option<_>>()?;

    let types: Vec<&Type> = columns.iter().map(|column| &column.ty).collect();
    let blank = new_batch(types.iter().map(|ty| nulls(ty, BATCH_ROWS)).collect(), BATCH_ROWS);
    let mut first_rows = Vec::new();
    let mut blank_rows = 0;
    for (position, group) in row_groups.iter().enumerate() {
        let rows = footer.metadata().row_group(*group).num_rows() as usize;
        let of_group = bounds.iter().map(|column| &column[position]);
        let batch = least_and_greatest(&types, of_group).map(|both| both.slice(0, rows.min(2)));
        first_rows.push(batch);
        blank_rows += rows.saturating_sub(2);
    }
    let blanks = (0..blank_rows).step_by(BATCH_ROWS);
    let blanks = blanks.map(move |start| Ok(blank.slice(0, BATCH_ROWS.min(blank_rows - start))));
    Some(Box::new(first_rows.into_iter().chain(blanks)))
}

fn least_and_greatest<'a>(
    types: &[&Type],
    bounds: impl Iterator<Item = &'a Bounds>,
) -> Result<RecordBatch> {
    let column =
        |(ty, known): (&&Type, &Bounds)| build(ty, vec![known.min.clone(), known.max.clone()]);
    Ok(new_batch(iter::zip(types, bounds).map(column).collect::<Result<_>>()?, 2))
}
