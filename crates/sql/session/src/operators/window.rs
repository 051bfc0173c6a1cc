//! Window functions, over rows that are sorted by their keys. One key's rows must fit in memory.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Float64Array, Int32Array, RecordBatch, make_comparator, new_null_array,
};
use arrow::compute::{concat, interleave, partition};
use datafusion_common::ScalarValue;
use firesteel_functions::sizes::widest_value;
use firesteel_functions::{Attribute, Primitive, Ranking, value_at};
use firesteel_plan::{Bound, Window, WindowCall, WindowFunction};
use firesteel_types::Result;

use super::batches::widths::{rows_of_width, slices};
use super::batches::{Batches, check_cancelled, flattened, new_batch, schema_of};
use super::datafusion::{column_at, ours};

/// Some whole keys' rows.
struct Rows<'a> {
    batches: &'a [RecordBatch],
    columns: &'a [Attribute],
    window: &'a Window,
    /// For each row, its key's rows and those of them that sort the same.
    places: Vec<(Range<usize>, Range<usize>)>,
}

pub(super) fn run(input: Batches, columns: Vec<Attribute>, window: Window) -> Batches {
    let (mut input, mut held) = (input.fuse(), Vec::<RecordBatch>::new());
    let positions = Vec::from_iter(
        window.partition.iter().filter_map(|key| columns.iter().position(|it| it == key)),
    );
    let mut next = move || {
        let mut ready = Vec::new();
        while ready.is_empty() {
            let Some(batch) = input.next().transpose()? else {
                ready = std::mem::take(&mut held);
                break;
            };
            let keys = Vec::from_iter(positions.iter().map(|at| batch.column(*at).clone()));
            let last_start = if keys.is_empty() {
                0
            } else {
                partition(&keys)?.ranges().last().map_or(0, |range| range.start)
            };
            let is_new = |before: &RecordBatch| {
                positions.iter().any(|at| {
                    value_at(before.column(*at), before.num_rows() - 1)
                        != value_at(batch.column(*at), 0)
                })
            };
            if last_start > 0 || held.last().is_some_and(is_new) {
                ready = std::mem::take(&mut held);
                ready.extend((last_start > 0).then(|| batch.slice(0, last_start)));
            }
            held.push(batch.slice(last_start, batch.num_rows() - last_start));
        }
        (!ready.is_empty()).then(|| Rows::new(&ready, &columns, &window)?.extended()).transpose()
    };
    flattened(iter::from_fn(move || next().transpose()))
}

impl<'a> Rows<'a> {
    fn new(
        batches: &'a [RecordBatch],
        columns: &'a [Attribute],
        window: &'a Window,
    ) -> Result<Self> {
        let (mut rows, count) = (
            Self { batches, columns, window, places: Vec::new() },
            batches.iter().map(RecordBatch::num_rows).sum(),
        );
        let keys = window
            .partition
            .iter()
            .chain(window.order.iter().map(|key| &key.attr))
            .map(|it| rows.column(it))
            .collect::<Result<Vec<_>>>()?;
        let runs = |keys: &[ArrayRef]| -> Result<Vec<Range<usize>>> {
            let ranges = if keys.is_empty() {
                Vec::from_iter(iter::once(0..count))
            } else {
                partition(keys)?.ranges()
            };
            Ok(ranges
                .into_iter()
                .flat_map(|range| iter::repeat_n(range.clone(), range.len()))
                .collect())
        };
        rows.places =
            runs(&keys[..window.partition.len()])?.into_iter().zip(runs(&keys)?).collect();
        Ok(rows)
    }

    fn column(&self, attr: &Attribute) -> Result<ArrayRef> {
        let at = self.columns.iter().position(|it| it == attr).expect("the input has it");
        Ok(concat(&Vec::from_iter(self.batches.iter().map(|batch| &**batch.column(at))))?)
    }

    fn extended(&self) -> Result<Batches> {
        let calls = self.window.calls.iter();
        let results = calls.map(|call| self.compute(call)).collect::<Result<Vec<_>>>()?;
        let most_rows = rows_of_width(results.iter().map(Results::widest_copy).sum());
        let batches = self.batches.to_vec();
        let pieces = batches.into_iter().flat_map(move |it| slices(it, most_rows));
        let mut start = 0;
        Ok(Box::new(pieces.map(move |batch| {
            let mut columns = batch.columns().to_vec();
            for result in &results {
                columns.push(result.slice(start, batch.num_rows())?);
            }
            start += batch.num_rows();
            Ok(new_batch(columns, batch.num_rows()))
        })))
    }

    fn compute(&self, call: &WindowCall) -> Result<Results> {
        let args = call.args.iter().map(|arg| self.column(arg)).collect::<Result<Vec<_>>>()?;
        let places = self.places.iter().enumerate().map(|(row, (all, peers))| (row, all, peers));
        let ints = |numbers: &mut dyn Iterator<Item = usize>| {
            let numbers = Vec::from_iter(numbers.map(|it| it as i32));
            Results::Each(Arc::new(Int32Array::from(numbers)))
        };
        let shares = |parts: &mut dyn Iterator<Item = (usize, usize)>| {
            let shares = parts.map(|(part, whole)| part as f64 / whole.max(1) as f64);
            Results::Each(Arc::new(Float64Array::from(Vec::from_iter(shares))))
        };
        Ok(match call.function {
            WindowFunction::Ranking(Ranking::RowNumber) => {
                ints(&mut places.map(|(row, all, _)| row - all.start + 1))
            }
            WindowFunction::Ranking(Ranking::Rank) => {
                ints(&mut places.map(|(_, all, peers)| peers.start - all.start + 1))
            }
            WindowFunction::Ranking(Ranking::DenseRank) => {
                ints(&mut places.scan(0, |rank, (row, all, peers)| {
                    *rank =
                        if row == all.start { 1 } else { *rank + usize::from(row == peers.start) };
                    Some(*rank)
                }))
            }
            WindowFunction::Ranking(Ranking::Ntile(tiles)) => {
                ints(&mut places.map(|(row, all, _)| {
                    let (at, size, larger) =
                        (row - all.start, all.len() / tiles as usize, all.len() % tiles as usize);
                    1 + if at < larger * (size + 1) {
                        at / (size + 1)
                    } else {
                        (at - larger) / size
                    }
                }))
            }
            WindowFunction::Ranking(Ranking::PercentRank) => {
                shares(&mut places.map(|(_, all, peers)| (peers.start - all.start, all.len() - 1)))
            }
            WindowFunction::Ranking(Ranking::CumeDist) => {
                shares(&mut places.map(|(_, all, peers)| (peers.end - all.start, all.len())))
            }
            WindowFunction::Ranking(Ranking::Shift { by, skips_nulls }) => {
                let present = Present::new(&args[0], skips_nulls && by != 0);
                let source = |(row, all, _): (usize, &Range<usize>, _)| {
                    present
                        .nth(
                            if by < 0 {
                                all.start..row
                            } else {
                                row + usize::from(by > 0)..all.end
                            },
                            if by == 0 { 1 } else { by },
                        )
                        .map_or((1, row), |at| (0, at))
                };
                Results::Picked(args.clone(), places.map(source).collect())
            }
            WindowFunction::Ranking(Ranking::Nth { at, skips_nulls }) => {
                self.nth(call, &args[0], at, skips_nulls)?
            }
            WindowFunction::Aggregate(Primitive::First { skips_nulls }) => {
                self.nth(call, &args[0], 1, skips_nulls)?
            }
            WindowFunction::Aggregate(Primitive::Last { skips_nulls }) => {
                self.nth(call, &args[0], -1, skips_nulls)?
            }
            WindowFunction::Aggregate(primitive) => {
                aggregate(primitive, &args, self.frames(call)?)?
            }
        })
    }

    fn nth(
        &self,
        call: &WindowCall,
        values: &ArrayRef,
        at: i64,
        skips_nulls: bool,
    ) -> Result<Results> {
        let present = Present::new(values, skips_nulls);
        let source = |frame| present.nth(frame, at).map_or((1, 0), |row| (0, row));
        let sources = self.frames(call)?.into_iter().map(source).collect();
        Ok(Results::Picked(vec![values.clone(), new_null_array(values.data_type(), 1)], sources))
    }

    fn frames(&self, call: &WindowCall) -> Result<Vec<Range<usize>>> {
        let (starts, ends) =
            (self.edges(&call.frame[0], false)?, self.edges(&call.frame[1], true)?);
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    /// Each frame's first row, or the row after its last.
    fn edges(&self, bound: &Bound, is_end: bool) -> Result<Vec<usize>> {
        let (places, side) =
            (
                self.places.iter().enumerate(),
                |range: &Range<usize>| if is_end { range.end } else { range.start },
            );
        Ok(match bound {
            Bound::Unbounded => places.map(|(_, (all, _))| side(all)).collect(),
            Bound::Peers => places.map(|(_, (_, peers))| side(peers)).collect(),
            Bound::Rows(offset) => places
                .map(|(row, (all, _))| {
                    (row + usize::from(is_end))
                        .saturating_add_signed(*offset as isize)
                        .clamp(all.start, all.end)
                })
                .collect(),
            Bound::Value(values, limits) => {
                let compare = make_comparator(
                    &self.column(values)?,
                    &self.column(limits)?,
                    super::sort::options(self.window.order[0].direction),
                )?;
                let rows = Vec::from_iter(0..self.places.len());
                let is_before = |other: usize, row: usize| {
                    if is_end { compare(other, row).is_le() } else { compare(other, row).is_lt() }
                };
                places
                    .map(|(row, (all, _))| {
                        all.start
                            + rows[all.clone()].partition_point(|other| is_before(*other, row))
                    })
                    .collect()
            }
        })
    }
}

/// One function's value for each row.
enum Results {
    Each(ArrayRef),
    /// Arrays, and for each row an array's number and a position in it. Many rows may share one wide
    /// value, so it is copied only as each batch goes out.
    Picked(Vec<ArrayRef>, Vec<(usize, usize)>),
}

impl Results {
    fn widest_copy(&self) -> usize {
        match self {
            Self::Each(_) => 0,
            Self::Picked(arrays, _) => arrays.iter().map(|it| widest_value(it)).max().unwrap_or(0),
        }
    }

    fn slice(&self, start: usize, rows: usize) -> Result<ArrayRef> {
        Ok(match self {
            Self::Each(values) => values.slice(start, rows),
            Self::Picked(arrays, sources) => {
                let arrays = Vec::from_iter(arrays.iter().map(|array| &**array));
                interleave(&arrays, &sources[start..start + rows])?
            }
        })
    }
}

/// The rows that count.
struct Present(Vec<usize>);

impl Present {
    fn new(values: &ArrayRef, skips_nulls: bool) -> Self {
        Self((0..values.len()).filter(|row| !skips_nulls || values.is_valid(*row)).collect())
    }

    /// From 1, or back from -1.
    fn nth(&self, among: Range<usize>, at: i64) -> Option<usize> {
        let rows = &self.0[self.0.partition_point(|row| *row < among.start)
            ..self.0.partition_point(|row| *row < among.end)];
        rows.get(if at > 0 {
            at as usize - 1
        } else {
            rows.len().checked_sub(at.unsigned_abs() as usize)?
        })
        .copied()
    }
}

/// A frame that only grows adds its new rows. Any other is computed afresh, as in Spark.
fn aggregate(
    primitive: Primitive,
    args: &[ArrayRef],
    frames: Vec<Range<usize>>,
) -> Result<Results> {
    let schema = schema_of(args.iter().map(|it| it.data_type().clone()));
    let function = super::aggregate::function(
        primitive,
        (0..args.len()).map(column_at).collect(),
        schema,
        "window".into(),
    )?;
    let (mut total, mut covered) = (function.create_accumulator().map_err(ours)?, 0..0);
    let (mut results, mut indices) = (Vec::new(), Vec::new());
    let is_extreme = matches!(primitive, Primitive::Min | Primitive::Max);
    for frame in frames {
        if frame != covered || results.is_empty() {
            check_cancelled()?;
            if frame.start != covered.start || frame.end < covered.end {
                (total, covered) =
                    (function.create_accumulator().map_err(ours)?, frame.start..frame.start);
            }
            total
                .update_batch(&Vec::from_iter(
                    args.iter().map(|it| it.slice(covered.end, frame.end - covered.end)),
                ))
                .map_err(ours)?;
            let result = total.evaluate().map_err(ours)?;
            // One wide extreme may serve many frames, and is then kept once.
            if !is_extreme || results.last() != Some(&result) {
                results.push(result);
            }
            covered = frame;
        }
        indices.push((0, results.len() - 1));
    }
    Ok(Results::Picked(vec![ScalarValue::iter_to_array(results).map_err(ours)?], indices))
}
