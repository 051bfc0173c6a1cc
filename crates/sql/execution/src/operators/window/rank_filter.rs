//! Drops rows that cannot be among the first of their window's group, before they are shuffled.
//!
//! It remembers the best keys of each group so far, and drops a row that comes after all of those.
//! Other rows pass, even if better ones follow, since the filter above the window decides in the end.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::row::{RowConverter, SortField};
use firesteel_engine::Task;
use firesteel_functions::layouts::to_standard;
use firesteel_functions::{Attribute, physical};
use firesteel_plan::{RankLimit, SortKey};
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::coalesced;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use crate::operators::aggregate::groups::GroupTable;
use crate::operators::memory::{OnRefusal, OperatorMemory};
use crate::operators::sort::sort_options;
use crate::operators::{OperatorContext, Output, PhysicalOperator, columns_at, positions_of};

/// After this many rows, it gives up if it has passed most of them.
const TRIAL_ROWS: usize = 1 << 17;

/// The first bytes of a row's sort keys, in Arrow's row format. If one row's is less than another's,
/// that row comes first. If they are equal, either may.
type Prefix = u128;

#[derive(Serialize, Deserialize)]
pub(crate) struct RankFilter {
    pub(crate) partition: Vec<Attribute>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) limit: RankLimit,
    pub(crate) input: Vec<Attribute>,
}

impl PhysicalOperator for RankFilter {
    fn name(&self) -> &'static str {
        "Filter"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let mut leaders = Some(Leaders::new(&self, context.scope.task())?);
        let filtered = context.input_in_any_layout(0)?.map(move |batch| {
            let Some(known) = &mut leaders else { return batch };
            let passed = known.filter(&batch?)?;
            if !known.reserve_memory() || !known.is_paying() {
                leaders = None;
            }
            Ok(passed)
        });
        Ok(Output::Batches(coalesced(Box::new(filtered))))
    }
}

impl Display for RankFilter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (partition, order) = (abbreviated_list(&self.partition), abbreviated_list(&self.order));
        write!(out, "WindowGroupLimit {partition}, {order}, limit={}", self.limit.rank)
    }
}

/// The best keys that each group has had.
struct Leaders {
    limit: RankLimit,
    partition_positions: Vec<usize>,
    order_positions: Vec<usize>,
    converter: RowConverter,
    groups: GroupTable,
    /// For each group, its least prefixes in order. There are no more than the limit's rank.
    prefixes: Vec<Vec<Prefix>>,
    memory: OperatorMemory,
    rows_seen: usize,
    rows_passed: usize,
}

impl Leaders {
    fn new(filter: &RankFilter, task: &Task) -> Result<Self> {
        let field = |key: &SortKey| {
            SortField::new_with_options(physical(&key.attr.ty), sort_options(key.direction))
        };
        Ok(Self {
            limit: filter.limit,
            partition_positions: positions_of(&filter.partition, &filter.input),
            order_positions: positions_of(filter.order.iter().map(|key| &key.attr), &filter.input),
            converter: RowConverter::new(filter.order.iter().map(field).collect())?,
            groups: GroupTable::new(filter.partition.iter().map(|key| physical(&key.ty)))?,
            prefixes: Vec::new(),
            memory: OperatorMemory::new(task, OnRefusal::Spill),
            rows_seen: 0,
            rows_passed: 0,
        })
    }

    fn filter(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let groups = if self.partition_positions.is_empty() || rows == 0 {
            vec![0; rows]
        } else {
            self.groups.assign(&columns_at(batch, &self.partition_positions))?
        };
        self.prefixes.resize_with(self.groups.len().max(1), Vec::new);
        let keys = columns_at(batch, &self.order_positions);
        let keys: Vec<ArrayRef> = keys.iter().map(to_standard).collect::<Result<_>>()?;
        let keys = self.converter.convert_columns(&keys)?;

        let passes = BooleanBuffer::collect_bool(rows, |row| {
            self.admit(groups[row] as usize, prefix_of(keys.row(row).data()))
        });
        self.rows_seen += rows;
        self.rows_passed += passes.count_set_bits();
        Ok(filter_record_batch(batch, &BooleanArray::new(passes, None))?)
    }

    /// Notes a row, and says whether it may be within the limit.
    fn admit(&mut self, group: usize, prefix: Prefix) -> bool {
        let best = &mut self.prefixes[group];
        if best.get(self.limit.rank - 1).is_some_and(|last| prefix > *last) {
            return false;
        }
        let position = best.partition_point(|known| *known < prefix);
        if !(self.limit.is_dense && best.get(position) == Some(&prefix)) {
            best.insert(position, prefix);
            best.truncate(self.limit.rank);
        }
        true
    }

    /// False if the budget has no room for what it now holds.
    fn reserve_memory(&mut self) -> bool {
        // A list that grows may have room for twice its prefixes.
        let held = 2 * self.rows_passed.min(self.prefixes.len() * (self.limit.rank + 1));
        let list_bytes = size_of_val(&self.prefixes[..]) + held * size_of::<Prefix>();
        self.memory.try_resize(self.groups.bytes() + list_bytes)
    }

    fn is_paying(&self) -> bool {
        self.rows_seen < TRIAL_ROWS || self.rows_passed * 2 < self.rows_seen
    }
}

fn prefix_of(key: &[u8]) -> Prefix {
    let mut bytes = [0; size_of::<Prefix>()];
    let length = key.len().min(bytes.len());
    bytes[..length].copy_from_slice(&key[..length]);
    Prefix::from_be_bytes(bytes)
}
