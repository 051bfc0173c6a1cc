//! Computes window functions over whole groups that are in memory.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Float64Array, Int32Array, RecordBatch, make_comparator, new_null_array,
};
use arrow::compute::{concat, interleave, partition};
use datafusion_common::ScalarValue;
use firesteel_functions::sizes::widest_value;
use firesteel_functions::{Attribute, Primitive, Ranking};
use firesteel_plan::{Bound, WindowCall, WindowFunction};
use firesteel_tables::batches::{Batches, check_cancelled, new_batch, schema_of};
use firesteel_types::Result;

use super::Window;
use crate::operators::aggregate::aggregate_function;
use crate::operators::datafusion::{self, unwrap_error};
use crate::operators::sort::sort_options;
use crate::operators::widths::{rows_of_width, slices};

/// Some whole groups. Their rows are numbered from 0 across the batches.
pub(super) struct WindowRows<'a> {
    window: &'a Window,
    batches: &'a [RecordBatch],
    places: Vec<RowPlace>,
}

/// Where a row stands among its neighbours.
struct RowPlace {
    group: Range<usize>,
    /// The rows of its group that sort the same as it does.
    peers: Range<usize>,
}

/// An end of a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    /// Its first row.
    Start,
    /// The row after its last.
    End,
}

impl<'a> WindowRows<'a> {
    pub(super) fn new(window: &'a Window, batches: &'a [RecordBatch]) -> Result<Self> {
        let mut rows = Self { window, batches, places: Vec::new() };
        let row_count = batches.iter().map(RecordBatch::num_rows).sum();
        let spec = &window.spec;
        let key_columns = spec.partition.iter().chain(spec.order.iter().map(|key| &key.attr));
        let keys = key_columns.map(|key| rows.column(key)).collect::<Result<Vec<_>>>()?;
        let groups = run_of_each_row(&keys[..spec.partition.len()], row_count)?;
        let peers = run_of_each_row(&keys, row_count)?;
        rows.places = groups.zip(peers).map(|(group, peers)| RowPlace { group, peers }).collect();
        Ok(rows)
    }

    /// The batches, each with a column for each of the window's calls.
    pub(super) fn with_results(&self) -> Result<Batches> {
        let calls = self.window.spec.calls.iter();
        let results = calls.map(|call| self.compute(call)).collect::<Result<Vec<_>>>()?;
        let batch_rows = rows_of_width(results.iter().map(Results::widest_copy).sum());
        let batches = self.batches.to_vec();
        let pieces = batches.into_iter().flat_map(move |batch| slices(batch, batch_rows));
        let mut first_row = 0;
        Ok(Box::new(pieces.map(move |batch| {
            let rows = first_row..first_row + batch.num_rows();
            first_row = rows.end;
            let mut columns = batch.columns().to_vec();
            for result in &results {
                columns.push(result.for_rows(rows.clone())?);
            }
            Ok(new_batch(columns, batch.num_rows()))
        })))
    }

    fn column(&self, column: &Attribute) -> Result<ArrayRef> {
        let mut input = self.window.input.iter();
        let position = input.position(|known| known == column).expect("the input has it");
        let pieces: Vec<&dyn Array> =
            self.batches.iter().map(|batch| &**batch.column(position)).collect();
        Ok(concat(&pieces)?)
    }

    fn compute(&self, call: &WindowCall) -> Result<Results> {
        let args = call.args.iter().map(|arg| self.column(arg)).collect::<Result<Vec<_>>>()?;
        let ranking = match call.function {
            WindowFunction::Ranking(ranking) => ranking,
            WindowFunction::Aggregate(Primitive::First { skips_nulls }) => {
                Ranking::Nth { at: 1, skips_nulls }
            }
            WindowFunction::Aggregate(Primitive::Last { skips_nulls }) => {
                Ranking::Nth { at: -1, skips_nulls }
            }
            WindowFunction::Aggregate(primitive) => {
                return aggregate_frames(primitive, &args, self.frames(call)?);
            }
        };
        Ok(match ranking {
            Ranking::RowNumber => self.integers(|row, place| row - place.group.start + 1),
            Ranking::Rank => self.integers(|_, place| place.peers.start - place.group.start + 1),
            Ranking::DenseRank => {
                let mut rank = 0;
                self.integers(|row, place| {
                    let previous = if row == place.group.start { 0 } else { rank };
                    rank = previous + usize::from(row == place.peers.start);
                    rank
                })
            }
            Ranking::Ntile(tiles) => self.integers(|row, place| {
                tile(row - place.group.start, place.group.len(), tiles as usize)
            }),
            Ranking::PercentRank => self
                .fractions(|place| (place.peers.start - place.group.start, place.group.len() - 1)),
            Ranking::CumeDist => {
                self.fractions(|place| (place.peers.end - place.group.start, place.group.len()))
            }
            Ranking::Shift { by, skips_nulls } => self.shift(args, by, skips_nulls),
            Ranking::Nth { at, skips_nulls } => {
                let candidates = Candidates::new(&args[0], skips_nulls);
                let pick =
                    |frame| candidates.nth(frame, at).map_or((FALLBACK, 0), |row| (VALUES, row));
                let picks = self.frames(call)?.into_iter().map(pick).collect();
                let null = new_null_array(args[0].data_type(), 1);
                Results::Picked { arrays: vec![args[0].clone(), null], picks }
            }
        })
    }

    fn integers(&self, mut value: impl FnMut(usize, &RowPlace) -> usize) -> Results {
        let values = self.places.iter().enumerate().map(|(row, place)| value(row, place) as i32);
        Results::Computed(Arc::new(Int32Array::from_iter_values(values)))
    }

    /// `fraction` gives a numerator and a denominator.
    fn fractions(&self, fraction: impl Fn(&RowPlace) -> (usize, usize)) -> Results {
        let fractions = self.places.iter().map(fraction);
        let values = fractions.map(|(part, whole)| part as f64 / whole.max(1) as f64);
        Results::Computed(Arc::new(Float64Array::from_iter_values(values)))
    }

    /// `lead` for a positive offset, and `lag` for a negative one. `args` are the values and the
    /// defaults.
    fn shift(&self, args: Vec<ArrayRef>, offset: i64, skips_nulls: bool) -> Results {
        let candidates = Candidates::new(&args[0], skips_nulls);
        let pick = |(row, place): (usize, &RowPlace)| {
            let source = match offset {
                0 => Some(row),
                ..0 => candidates.nth(place.group.start..row, offset),
                1.. => candidates.nth(row + 1..place.group.end, offset),
            };
            source.map_or((FALLBACK, row), |source| (VALUES, source))
        };
        Results::Picked { picks: self.places.iter().enumerate().map(pick).collect(), arrays: args }
    }

    fn frames(&self, call: &WindowCall) -> Result<Vec<Range<usize>>> {
        let [lower, upper] = &call.frame;
        let starts = self.edges(lower, Edge::Start)?;
        let ends = self.edges(upper, Edge::End)?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    /// One end of each row's frame.
    fn edges(&self, bound: &Bound, edge: Edge) -> Result<Vec<usize>> {
        let edge_of = |rows: &Range<usize>| match edge {
            Edge::Start => rows.start,
            Edge::End => rows.end,
        };
        let places = self.places.iter().enumerate();
        Ok(match bound {
            Bound::Unbounded => places.map(|(_, place)| edge_of(&place.group)).collect(),
            Bound::Peers => places.map(|(_, place)| edge_of(&place.peers)).collect(),
            Bound::Rows(offset) => {
                let shifted = |(row, place): (usize, &RowPlace)| {
                    let unclamped =
                        edge_of(&(row..row + 1)).saturating_add_signed(*offset as isize);
                    unclamped.clamp(place.group.start, place.group.end)
                };
                places.map(shifted).collect()
            }
            Bound::Value(values, limits) => {
                let options = sort_options(self.window.spec.order[0].direction);
                let compare =
                    make_comparator(&self.column(values)?, &self.column(limits)?, options)?;
                let row_numbers: Vec<usize> = (0..self.places.len()).collect();
                let search = |(row, place): (usize, &RowPlace)| {
                    let is_before_edge = |other: &usize| match edge {
                        Edge::Start => compare(*other, row).is_lt(),
                        Edge::End => compare(*other, row).is_le(),
                    };
                    place.group.start
                        + row_numbers[place.group.clone()].partition_point(is_before_edge)
                };
                places.map(search).collect()
            }
        })
    }
}

/// For each row, the run of neighbours that agree with it in `keys`.
fn run_of_each_row(
    keys: &[ArrayRef],
    row_count: usize,
) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
    let runs = if keys.is_empty() {
        iter::once(0..row_count).collect()
    } else {
        partition(keys)?.ranges()
    };
    Ok(runs.into_iter().flat_map(|run| iter::repeat_n(run.clone(), run.len())))
}

/// Which of `tiles` tiles has row `index` of `rows`, from 1. The first tiles take the extra rows.
fn tile(index: usize, rows: usize, tiles: usize) -> usize {
    let small_size = rows / tiles;
    let large_tiles = rows % tiles;
    if index < large_tiles * (small_size + 1) {
        1 + index / (small_size + 1)
    } else {
        1 + (index - large_tiles) / small_size
    }
}

// The arrays that results are picked from.
const VALUES: usize = 0;
const FALLBACK: usize = 1;

/// One function's value for each row.
enum Results {
    Computed(ArrayRef),
    /// Each pick is an array's number and a position in it. Many rows may share one wide value, so
    /// it is copied only as each batch goes out.
    Picked {
        arrays: Vec<ArrayRef>,
        picks: Vec<(usize, usize)>,
    },
}

impl Results {
    fn widest_copy(&self) -> usize {
        match self {
            Self::Computed(_) => 0,
            Self::Picked { arrays, .. } => {
                arrays.iter().map(|array| widest_value(array)).max().unwrap_or(0)
            }
        }
    }

    fn for_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        match self {
            Self::Computed(values) => Ok(values.slice(rows.start, rows.len())),
            Self::Picked { arrays, picks } => {
                let arrays: Vec<&dyn Array> = arrays.iter().map(|array| &**array).collect();
                Ok(interleave(&arrays, &picks[rows])?)
            }
        }
    }
}

/// The rows that a function may pick: all of them, or with `IGNORE NULLS` those that have a value.
struct Candidates(Vec<usize>);

impl Candidates {
    fn new(values: &ArrayRef, skips_nulls: bool) -> Self {
        Self((0..values.len()).filter(|row| !skips_nulls || values.is_valid(*row)).collect())
    }

    /// The nth among `rows`, counted from 1, or back from -1.
    fn nth(&self, rows: Range<usize>, n: i64) -> Option<usize> {
        let start = self.0.partition_point(|row| *row < rows.start);
        let end = self.0.partition_point(|row| *row < rows.end);
        let candidates = &self.0[start..end];
        let index = if n > 0 {
            n as usize - 1
        } else {
            candidates.len().checked_sub(n.unsigned_abs() as usize)?
        };
        candidates.get(index).copied()
    }
}

/// A frame that only grows adds its new rows. Any other is computed afresh, as in Spark.
fn aggregate_frames(
    primitive: Primitive,
    args: &[ArrayRef],
    frames: Vec<Range<usize>>,
) -> Result<Results> {
    let schema = schema_of(args.iter().map(|arg| arg.data_type().clone()));
    let arguments = (0..args.len()).map(datafusion::column).collect();
    let function = aggregate_function(primitive, arguments, schema, "window".into())?;
    let is_extreme = matches!(primitive, Primitive::Min | Primitive::Max);

    let mut accumulator = function.create_accumulator().map_err(unwrap_error)?;
    let mut accumulated = 0..0;
    let mut results = Vec::new();
    let mut picks = Vec::with_capacity(frames.len());
    for frame in frames {
        if frame != accumulated || results.is_empty() {
            check_cancelled()?;
            if frame.start != accumulated.start || frame.end < accumulated.end {
                accumulator = function.create_accumulator().map_err(unwrap_error)?;
                accumulated = frame.start..frame.start;
            }
            let new_rows = |arg: &ArrayRef| arg.slice(accumulated.end, frame.end - accumulated.end);
            let new_rows: Vec<ArrayRef> = args.iter().map(new_rows).collect();
            accumulator.update_batch(&new_rows).map_err(unwrap_error)?;
            let result = accumulator.evaluate().map_err(unwrap_error)?;
            // One wide extreme may serve many frames, and is then kept once.
            if !is_extreme || results.last() != Some(&result) {
                results.push(result);
            }
            accumulated = frame;
        }
        picks.push((VALUES, results.len() - 1));
    }
    let values = ScalarValue::iter_to_array(results).map_err(unwrap_error)?;
    Ok(Results::Picked { arrays: vec![values], picks })
}
