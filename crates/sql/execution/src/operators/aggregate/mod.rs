//! Hash aggregation.
//!
//! Each batch's keys become group numbers, and each call then updates its groups' states in one
//! loop. When memory is refused, a partial aggregate passes on the states that it has and starts
//! again. A final one spills them, split by the hash of their keys, and then merges each part.

pub(super) mod accumulators;
pub(super) mod folds;
pub(super) mod groups;
mod moments;
mod table;

use std::fmt::{self, Display};
use std::iter::{self, Fuse};
use std::sync::Arc;

use firesteel_engine::{Scope, Task};
use firesteel_functions::Attribute;
use firesteel_plan::AggregateCall;
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::{Batches, coalesced, flattened, lazily};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use self::table::AggregateTable;
use super::memory::{OnRefusal, OperatorMemory};
use super::spill::SpilledPartitions;
use super::{OperatorContext, Output, PhysicalOperator, positions_of};

/// A partial aggregate judges whether it is worth its time after this many rows.
const TRIAL_ROWS: usize = 1 << 17;
/// It is not if more than this share of them had new keys. Keys that are drawn at random then have
/// over a million values, and the final aggregate would have to do nearly all the work again.
const MAX_NEW_KEY_SHARE: f64 = 0.95;

/// Which part of an aggregation an operator does. A state is what a function has gathered so far,
/// such as a variance's count, mean and squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AggregateMode {
    /// From rows to results, when each key's rows are all in one partition.
    Single,
    /// From rows to states.
    Partial,
    /// From states to fewer states.
    Merge,
    /// From states to results.
    Final,
}

/// What a batch has besides its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// The calls' arguments on the way in, and their results on the way out.
    Values,
    /// The columns of each call's state.
    States,
}

/// Gives the keys, and then each call's result or the columns of its state.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HashAggregate {
    pub(crate) mode: AggregateMode,
    /// The columns of the rows that are aggregated, even in a mode that reads their states.
    pub(crate) row_columns: Vec<Attribute>,
    pub(crate) keys: Vec<Attribute>,
    pub(crate) calls: Vec<AggregateCall>,
}

impl HashAggregate {
    /// Another part of the same aggregation.
    pub(crate) fn in_mode(&self, mode: AggregateMode) -> Self {
        Self { mode, ..self.clone() }
    }

    /// `input` may have any layouts if it has rows, but must have the standard ones if it has states.
    pub(super) fn aggregate(&self, scope: &Scope, input: Batches) -> Batches {
        let form = match self.mode {
            AggregateMode::Single | AggregateMode::Partial => Form::Values,
            AggregateMode::Merge | AggregateMode::Final => Form::States,
        };
        let mut pass = Pass {
            positions: Arc::new(Positions::new(self)),
            task: scope.task().clone(),
            input: input.fuse(),
            form,
            has_ended: false,
            is_pointless: false,
        };
        match self.mode {
            AggregateMode::Single | AggregateMode::Final => lazily(move || pass.finish(0)),
            AggregateMode::Partial | AggregateMode::Merge => {
                flattened(iter::from_fn(move || (!pass.has_ended).then(|| pass.next_states())))
            }
        }
    }
}

/// Where a batch of rows has each column that an aggregate reads.
struct Positions {
    aggregate: HashAggregate,
    keys: Vec<usize>,
    calls: Vec<CallPositions>,
}

struct CallPositions {
    arguments: Vec<usize>,
    filter: Option<usize>,
}

impl Positions {
    fn new(aggregate: &HashAggregate) -> Self {
        let read_by_calls =
            aggregate.calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
        let mut positions = positions_of(read_by_calls, &aggregate.row_columns).into_iter();
        let locate = |call: &AggregateCall| CallPositions {
            arguments: positions.by_ref().take(call.args.len()).collect(),
            filter: call.filter.as_ref().and_then(|_| positions.next()),
        };
        Self {
            aggregate: aggregate.clone(),
            keys: positions_of(&aggregate.keys, &aggregate.row_columns),
            calls: aggregate.calls.iter().map(locate).collect(),
        }
    }
}

/// One reading of an aggregate's input, or of a part that it has spilled.
struct Pass {
    positions: Arc<Positions>,
    task: Task,
    input: Fuse<Batches>,
    form: Form,
    has_ended: bool,
    /// Whether this is a partial aggregate that has found too few keys repeated.
    is_pointless: bool,
}

impl Pass {
    /// Reads until the input ends or memory is refused.
    fn fill_table(&mut self) -> Result<(AggregateTable, OperatorMemory)> {
        let mut table = AggregateTable::new(&self.positions)?;
        let mut memory = OperatorMemory::new(&self.task, OnRefusal::Spill);
        let is_partial = self.positions.aggregate.mode == AggregateMode::Partial;
        while let Some(batch) = self.input.next().transpose()? {
            if batch.num_rows() == 0 {
                continue;
            }
            table.add(&batch, self.form)?;
            self.is_pointless = is_partial
                && table.rows >= TRIAL_ROWS
                && table.groups() as f64 > table.rows as f64 * MAX_NEW_KEY_SHARE;
            if !memory.try_resize(table.bytes()) {
                memory.resize(table.bytes());
                // Spilling one group would free nothing, since it must come back whole.
                if is_partial || table.groups() > 1 {
                    return Ok((table, memory));
                }
            }
            if self.is_pointless {
                return Ok((table, memory));
            }
        }
        self.has_ended = true;
        Ok((table, memory))
    }

    /// The states of some more of the input. A key may come again among later ones.
    fn next_states(&mut self) -> Result<Batches> {
        if !self.is_pointless {
            let (table, memory) = self.fill_table()?;
            return Ok(table.drain(Form::States, Some(memory)));
        }
        let mut table = AggregateTable::unmerged(&self.positions);
        match self.input.next().transpose()? {
            Some(batch) => table.add(&batch, self.form)?,
            None => self.has_ended = true,
        }
        Ok(table.drain(Form::States, None))
    }

    /// The results of all the input, which has been spilled `depth` times already.
    fn finish(mut self, depth: u32) -> Result<Batches> {
        let (table, memory) = self.fill_table()?;
        if self.has_ended {
            return Ok(table.drain(Form::Values, Some(memory)));
        }
        let key_positions = (0..self.positions.keys.len()).collect();
        let mut spilled = SpilledPartitions::new(&self.task, key_positions, depth)?;
        spilled.push_all(table.drain(Form::States, Some(memory)))?;
        while !self.has_ended {
            spilled.push_all(self.next_states()?)?;
        }

        let Self { positions, task, .. } = self;
        let parts = spilled.into_partitions().into_iter().filter(|part| part.rows() > 0);
        Ok(flattened(parts.map(move |part| {
            let pass = Self {
                positions: positions.clone(),
                task: task.clone(),
                input: coalesced(part.read()).fuse(),
                form: Form::States,
                has_ended: false,
                is_pointless: false,
            };
            pass.finish(depth + 1)
        })))
    }
}

impl PhysicalOperator for HashAggregate {
    fn name(&self) -> &'static str {
        "Aggregate"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        Ok(Output::Batches(self.aggregate(&context.scope, context.input_in_any_layout(0)?)))
    }
}

impl Display for HashAggregate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = abbreviated_list(&self.keys);
        let functions = abbreviated_list(&self.calls);
        write!(out, "HashAggregate {:?}, keys={keys}, functions={functions}", self.mode)
    }
}
