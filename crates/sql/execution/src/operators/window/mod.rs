//! Window functions, over rows that are sorted by the window's partition and order.
//!
//! A *group* here is the rows of one `PARTITION BY` key, since "partition" already means a task's
//! share of the data. Each function computes one input batch's results at a time, and reads
//! whatever other rows it needs from a [`RowBuffer`].

mod buffer;
mod frames;
mod gathering;
mod nth;
mod rank_filter;
mod ranks;
mod sliding;

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::interleave;
use firesteel_functions::{Attribute, Primitive, Ranking, physical};
use firesteel_plan::{Bound, WindowCall, WindowFunction};
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::new_batch;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use self::buffer::{Block, RowBuffer};
use self::frames::Frames;
use self::gathering::Gathering;
use self::nth::{Nth, Place};
pub(crate) use self::rank_filter::RankFilter;
use self::ranks::Ranks;
use self::sliding::{Best, MakeSliding, Sliding};
use super::aggregate::folds::with_fold;
use super::columns::borrowed;
use super::widths::rows_of_width;
use super::{OperatorContext, Output, PhysicalOperator, positions_of};

/// Gives its input's columns, and then one for each of the window's calls.
#[derive(Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) spec: firesteel_plan::Window,
    pub(crate) input: Vec<Attribute>,
}

/// Computes one call. It is shown every block of the input, in order.
trait WindowEvaluator {
    fn evaluate(&mut self, buffer: &mut RowBuffer, block: &Block) -> Result<Results>;

    /// After [`Results::Deferred`], the results of one or more of the first of these rows of the block.
    fn first_results(&mut self, _: &mut RowBuffer, _offsets: Range<usize>) -> Result<ArrayRef> {
        unreachable!("it does not defer its results")
    }

    /// The first row that later blocks may need.
    fn first_row_needed(&self) -> usize;
}

/// One call's results for a block.
enum Results {
    Computed(ArrayRef),
    /// Many rows may share one wide value, so values are copied only as each batch goes out.
    Picked(Picks),
    /// They may be too large to hold at once, so they are computed as each batch goes out.
    Deferred,
}

/// For each row of a block, the row whose value it gets.
struct Picks {
    column: usize,
    /// The column that a row with no pick gets its own value from. Without one, it gets null.
    defaults: Option<usize>,
    rows: Vec<Option<usize>>,
}

impl Picks {
    fn values(
        &self,
        buffer: &mut RowBuffer,
        block: &Block,
        offsets: Range<usize>,
    ) -> Result<ArrayRef> {
        let mut sources = vec![match self.defaults {
            Some(defaults) => block.batch.column(defaults).clone(),
            None => new_null_array(block.batch.column(self.column).data_type(), 1),
        }];
        // A pick is seldom in an earlier block than the one before it.
        let mut source_rows = 0..0;
        let mut places = Vec::with_capacity(offsets.len());
        for offset in offsets {
            let Some(row) = self.rows[offset] else {
                places.push((0, if self.defaults.is_some() { offset } else { 0 }));
                continue;
            };
            if !source_rows.contains(&row) {
                let source = buffer.block(row)?;
                sources.push(source.batch.column(self.column).clone());
                source_rows = source.rows;
            }
            places.push((sources.len() - 1, row - source_rows.start));
        }
        Ok(interleave(&borrowed(&sources), &places)?)
    }
}

impl Window {
    fn position(&self, column: &Attribute) -> usize {
        self.input.iter().position(|known| known == column).expect("the input has it")
    }

    fn evaluator(&self, call: &WindowCall) -> Box<dyn WindowEvaluator> {
        let arguments: Vec<usize> = call.args.iter().map(|arg| self.position(arg)).collect();
        let frames = || Frames::new(self, &call.frame);
        let nth =
            |frames, place, skips_nulls| Box::new(Nth::new(frames, &arguments, place, skips_nulls));
        match call.function {
            WindowFunction::Ranking(Ranking::Shift { by, skips_nulls }) => {
                let (frame, place) = shifted_frame(by, skips_nulls);
                nth(Frames::new(self, &frame), place, skips_nulls && by != 0)
            }
            WindowFunction::Ranking(Ranking::Nth { at, skips_nulls }) => {
                nth(frames(), Place::FromStart(at as usize), skips_nulls)
            }
            WindowFunction::Ranking(ranking) => Box::new(Ranks::new(ranking)),
            WindowFunction::Aggregate(Primitive::First { skips_nulls }) => {
                nth(frames(), Place::FromStart(1), skips_nulls)
            }
            WindowFunction::Aggregate(Primitive::Last { skips_nulls }) => {
                nth(frames(), Place::FromEnd(1), skips_nulls)
            }
            WindowFunction::Aggregate(primitive) => {
                let layout = physical(&call.output.ty);
                let sliding =
                    MakeSliding { frames: frames(), arguments: arguments.clone(), layout };
                with_fold(primitive, &physical(&call.args[0].ty), sliding).unwrap_or_else(|| {
                    match primitive.preference() {
                        Some(preference) => {
                            Box::new(Sliding::new(Best { preference, arguments }, frames()))
                        }
                        None => Box::new(Gathering::new(call, primitive, arguments[0], frames())),
                    }
                })
            }
        }
    }
}

/// The frame that `lead` looks in, or `lag` for a negative offset, and the place of its row there.
fn shifted_frame(offset: i64, skips_nulls: bool) -> ([Bound; 2], Place) {
    let distance = offset.unsigned_abs() as usize;
    match offset {
        ..=-1 if skips_nulls => ([Bound::Unbounded, Bound::Rows(-1)], Place::FromEnd(distance)),
        1.. if skips_nulls => ([Bound::Rows(1), Bound::Unbounded], Place::FromStart(distance)),
        _ => ([Bound::Rows(offset), Bound::Rows(offset)], Place::FromStart(1)),
    }
}

/// A window over one partition.
struct WindowStream {
    buffer: RowBuffer,
    evaluators: Vec<Box<dyn WindowEvaluator>>,
    /// The first row that has not gone out.
    next_row: usize,
    /// The block that has it, and each call's results, unless it is the first of its block.
    current: Option<(Block, Vec<Results>)>,
}

impl WindowStream {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (block, results) = match self.current.take() {
            Some(current) => current,
            None if self.buffer.has_row(self.next_row)? => self.evaluate_next_block()?,
            None => return Ok(None),
        };
        let start = self.next_row - block.rows.start;
        let copies = results.iter().filter(|results| matches!(results, Results::Picked(_))).count();
        let mut end =
            block.rows.len().min(start + rows_of_width(copies * self.buffer.widest_row()));
        let mut columns = Vec::new();
        for (results, evaluator) in results.iter().zip(&mut self.evaluators) {
            let column = match results {
                Results::Computed(values) => values.slice(start, end - start),
                Results::Picked(picks) => picks.values(&mut self.buffer, &block, start..end)?,
                Results::Deferred => evaluator.first_results(&mut self.buffer, start..end)?,
            };
            end = start + column.len();
            columns.push(column);
        }

        let rows = end - start;
        let passed_on = block.batch.columns().iter().map(|column| column.slice(start, rows));
        let computed = columns.iter().map(|column| column.slice(0, rows));
        let batch = new_batch(passed_on.chain(computed).collect(), rows);
        self.next_row += rows;
        if self.next_row < block.rows.end {
            self.current = Some((block, results));
        }
        Ok(Some(batch))
    }

    fn evaluate_next_block(&mut self) -> Result<(Block, Vec<Results>)> {
        let needed = self.evaluators.iter().map(|evaluator| evaluator.first_row_needed());
        self.buffer.release_before(needed.fold(self.next_row, usize::min));
        let block = self.buffer.block(self.next_row)?;
        let evaluate =
            |evaluator: &mut Box<dyn WindowEvaluator>| evaluator.evaluate(&mut self.buffer, &block);
        let results = self.evaluators.iter_mut().map(evaluate).collect::<Result<_>>()?;
        Ok((block, results))
    }
}

impl PhysicalOperator for Window {
    fn name(&self) -> &'static str {
        "Window"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let group_keys = positions_of(&self.spec.partition, &self.input);
        let order_keys = positions_of(self.spec.order.iter().map(|key| &key.attr), &self.input);
        let mut stream = Some(WindowStream {
            buffer: RowBuffer::new(context.scope.task(), context.input(0)?, group_keys, order_keys),
            evaluators: self.spec.calls.iter().map(|call| self.evaluator(call)).collect(),
            next_row: 0,
            current: None,
        });
        Ok(Output::Batches(Box::new(std::iter::from_fn(move || {
            let batch = stream.as_mut()?.next_batch().transpose();
            // Its memory is freed as soon as it has ended.
            stream.take_if(|_| batch.is_none());
            batch
        }))))
    }
}

impl Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let partition = abbreviated_list(&self.spec.partition);
        let order = abbreviated_list(&self.spec.order);
        write!(out, "Window {}, {partition}, {order}", abbreviated_list(&self.spec.calls))
    }
}
