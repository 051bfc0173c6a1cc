//! Functions whose lambda runs many times in sequence for one row.
//!
//! A lambda is only quick on many values at once. So all the rows of a batch advance together:
//! each round calls the lambda once, with the next step of every row that has not finished.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use firesteel_types::{Result, runtime};

use crate::Flat;
use crate::kernel::{Call, NULL_PICK, Picks, Reader, take_picks};

/// `aggregate`, which adds the first element of every row to its total, then the second, and so on.
pub(super) fn fold(c: &Call<'_>) -> Result<ArrayRef> {
    let lists = c.full(0)?;
    let flat = Flat::new(&lists)?;
    let length_of = |row: u32| flat.offsets[row as usize + 1] - flat.offsets[row as usize];
    // With the longest first, the rows that have not finished are always a prefix.
    let mut rows = Vec::from_iter((0..c.rows as u32).filter(|row| lists.is_valid(*row as usize)));
    rows.sort_by_key(|row| std::cmp::Reverse(length_of(*row)));
    let rows = UInt32Array::from(rows);

    let mut totals = take(&c.full(1)?, &rows, None)?;
    let mut finished = Vec::new();
    for step in 0.. {
        let unfinished = rows.values().partition_point(|row| length_of(*row) > step);
        if unfinished < totals.len() {
            finished.push(totals.slice(unfinished, totals.len() - unfinished));
        }
        if unfinished == 0 {
            break;
        }
        let rows = rows.slice(0, unfinished);
        let next = rows.values().iter().map(|row| (flat.offsets[*row as usize] + step) as u32);
        let elements = take(&flat.values, &UInt32Array::from_iter_values(next), None)?;
        totals = c.apply(2, &[totals.slice(0, unfinished), elements], &rows)?;
    }
    if finished.is_empty() {
        return Ok(crate::nulls(c.ty, c.rows));
    }

    finished.reverse();
    let mut results = crate::sizes::concat(&finished, c.rows)?;
    if c.args.len() > 3 {
        results = c.apply(3, &[results], &rows)?;
    }
    let mut picks = vec![NULL_PICK; c.rows];
    rows.values().iter().zip(0..).for_each(|(row, result)| picks[*row as usize] = result);
    take_picks(&results, picks, c.rows)
}

/// Two neighbouring sorted runs of one row's elements, as far as they have not been merged yet.
struct Merge {
    row: u32,
    left: Range<usize>,
    right: Range<usize>,
    /// Where the next element goes.
    output: usize,
}

/// `array_sort` with a comparator, by merging runs of 1, 2, 4, … elements.
///
/// That ends whatever the comparator does, even if it is not an order.
pub(super) fn sort(c: &Call<'_>) -> Result<ArrayRef> {
    let flat = Flat::new(&c.full(0)?)?;
    let mut order = Picks::from_iter(0..flat.values.len() as u32);
    for run_length in (0..).map(|doublings| 1_usize << doublings) {
        let mut merges = Vec::new();
        for (ends, row) in flat.offsets.windows(2).zip(0..) {
            let (start, end) = (ends[0] as usize, ends[1] as usize);
            for middle in (start + run_length..end).step_by(2 * run_length) {
                let left = middle - run_length..middle;
                let right = middle..end.min(middle + run_length);
                merges.push(Merge { row, output: left.start, left, right });
            }
        }
        if merges.is_empty() {
            break;
        }
        order = merge_all(c, &flat.values, &order, merges)?;
    }
    Ok(flat.with(take_picks(&flat.values, order, c.rows)?))
}

/// Carries out merges of runs of `order`, which has positions in `values`.
fn merge_all(
    c: &Call<'_>,
    values: &ArrayRef,
    order: &Picks,
    mut merges: Vec<Merge>,
) -> Result<Picks> {
    let mut merged = order.clone();
    while !merges.is_empty() {
        let column_of =
            |part: &dyn Fn(&Merge) -> u32| UInt32Array::from_iter_values(merges.iter().map(part));
        let lefts = take(values, &column_of(&|merge| order[merge.left.start]), None)?;
        let rights = take(values, &column_of(&|merge| order[merge.right.start]), None)?;
        let verdicts = c.apply(1, &[lefts, rights], &column_of(&|merge| merge.row))?;
        if verdicts.null_count() > 0 || !c.types[1].is_integral() {
            return Err(runtime!(
                "COMPARATOR_RETURNS_NULL",
                "The comparator must give a negative, zero or positive integer."
            ));
        }
        let verdicts = Reader::<i64>::new(&verdicts);
        for (at, merge) in merges.iter_mut().enumerate() {
            let run = if verdicts.get(at) > Some(0) { &mut merge.right } else { &mut merge.left };
            merged[merge.output] = order[run.start];
            run.start += 1;
            merge.output += 1;
        }
        merges.retain(|merge| {
            let goes_on = !merge.left.is_empty() && !merge.right.is_empty();
            if !goes_on {
                let rest = merge.left.clone().chain(merge.right.clone());
                rest.zip(merge.output..).for_each(|(from, to)| merged[to] = order[from]);
            }
            goes_on
        });
    }
    Ok(merged)
}
