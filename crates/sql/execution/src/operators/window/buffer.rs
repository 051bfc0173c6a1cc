//! The rows that a window's functions may still look at.
//!
//! Rows are numbered from 0 across the whole input. The input is read only as far as some function
//! has asked, and rows are dropped once no function can want them. So a window streams where its
//! frames allow. Where they do not, the rows that the memory budget refuses go to disk.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp::distinct;
use firesteel_engine::Task;
use firesteel_tables::batches::{Batches, check_cancelled, size};
use firesteel_types::Result;

use crate::operators::memory::{OnRefusal, OperatorMemory};
use crate::operators::spill::SpilledBatches;
use crate::operators::widths::widest_row;

/// How many batches that have come back from disk are kept. A frame is read at its two ends, and
/// the current row is a third place.
const RELOADED_BATCHES: usize = 4;

/// A kind of run of neighbouring rows.
#[derive(Clone, Copy)]
pub(super) enum RunKind {
    /// The rows of one `PARTITION BY` key.
    Group,
    /// The rows of a group that sort the same.
    Peers,
}

/// One batch of the input.
#[derive(Clone)]
pub(super) struct Block {
    /// The numbers of its rows.
    pub(super) rows: Range<usize>,
    pub(super) batch: RecordBatch,
}

struct Slot {
    rows: Range<usize>,
    starts_group: BooleanBuffer,
    starts_peers: BooleanBuffer,
    storage: Storage,
}

enum Storage {
    Memory {
        batch: RecordBatch,
        bytes: usize,
    },
    /// The batch's number in the spill file.
    Disk(usize),
}

pub(super) struct RowBuffer {
    task: Task,
    input: Fuse<Batches>,
    group_keys: Vec<usize>,
    order_keys: Vec<usize>,
    slots: VecDeque<Slot>,
    /// The last row that has been read, to compare the next one with.
    last_row: Option<RecordBatch>,
    rows_read: usize,
    widest_row: usize,
    memory: OperatorMemory,
    spilled: Option<SpilledBatches>,
    reloaded: VecDeque<Block>,
}

impl RowBuffer {
    pub(super) fn new(
        task: &Task,
        input: Batches,
        group_keys: Vec<usize>,
        order_keys: Vec<usize>,
    ) -> Self {
        Self {
            task: task.clone(),
            input: input.fuse(),
            group_keys,
            order_keys,
            slots: VecDeque::new(),
            last_row: None,
            rows_read: 0,
            widest_row: 0,
            memory: OperatorMemory::new(task, OnRefusal::Spill),
            spilled: None,
            reloaded: VecDeque::new(),
        }
    }

    /// No row that has been read is wider than this.
    pub(super) fn widest_row(&self) -> usize {
        self.widest_row
    }

    /// Whether the input has this row. It reads as far as it must to know.
    pub(super) fn has_row(&mut self, row: usize) -> Result<bool> {
        while row >= self.rows_read {
            match self.input.next().transpose()? {
                Some(batch) if batch.num_rows() > 0 => self.push(batch)?,
                Some(_) => {}
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// The block that has a row which has been read, and has not been released.
    pub(super) fn block(&mut self, row: usize) -> Result<Block> {
        check_cancelled()?;
        let slot = self.slot(row);
        let rows = slot.rows.clone();
        let number = match &slot.storage {
            Storage::Memory { batch, .. } => return Ok(Block { rows, batch: batch.clone() }),
            Storage::Disk(number) => *number,
        };
        let block = match self.reloaded.iter().position(|block| block.rows == rows) {
            Some(position) => self.reloaded.remove(position).expect("it was just found"),
            None => {
                Block { rows, batch: self.spilled.as_ref().expect("it has spilled").get(number)? }
            }
        };
        self.reloaded.push_front(block.clone());
        self.reloaded.truncate(RELOADED_BATCHES);
        Ok(block)
    }

    /// The rows of the block that has `row`, and which of them start a run.
    pub(super) fn run_starts(&self, row: usize, kind: RunKind) -> (Range<usize>, &BooleanBuffer) {
        let slot = self.slot(row);
        let starts = match kind {
            RunKind::Group => &slot.starts_group,
            RunKind::Peers => &slot.starts_peers,
        };
        (slot.rows.clone(), starts)
    }

    /// Drops the blocks that end before `row`.
    pub(super) fn release_before(&mut self, row: usize) {
        while let Some(slot) = self.slots.pop_front_if(|slot| slot.rows.end <= row) {
            if let Storage::Memory { bytes, .. } = slot.storage {
                self.memory.resize(self.memory.bytes() - bytes);
            }
        }
        // A file only grows, so it is deleted whenever it has nothing that is wanted.
        if self.spilled.is_some()
            && self.slots.iter().all(|slot| matches!(slot.storage, Storage::Memory { .. }))
        {
            self.spilled = None;
            self.reloaded.clear();
        }
    }

    fn slot(&self, row: usize) -> &Slot {
        let slot = &self.slots[self.slots.partition_point(|slot| slot.rows.end <= row)];
        assert!(slot.rows.contains(&row), "a window has released row {row} too soon");
        slot
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = self.rows_read..self.rows_read + batch.num_rows();
        let starts_group = self.changes(&batch, &self.group_keys)?;
        let starts_peers = &starts_group | &self.changes(&batch, &self.order_keys)?;
        self.rows_read = rows.end;
        self.widest_row = self.widest_row.max(widest_row(&batch));
        self.last_row = Some(batch.slice(rows.len() - 1, 1));

        let bytes = size(&batch);
        let storage = if self.memory.try_grow(bytes) {
            Storage::Memory { batch, bytes }
        } else {
            let spilled = match &mut self.spilled {
                Some(spilled) => spilled,
                None => self.spilled.insert(SpilledBatches::new(&self.task)?),
            };
            Storage::Disk(spilled.push(&batch)?)
        };
        self.slots.push_back(Slot { rows, starts_group, starts_peers, storage });
        Ok(())
    }

    /// For each row of the next batch, whether it differs from the row before in these columns.
    fn changes(&self, batch: &RecordBatch, positions: &[usize]) -> Result<BooleanBuffer> {
        let later_rows = batch.num_rows() - 1;
        let mut first_differs = self.last_row.is_none();
        let mut later_differ = BooleanBuffer::new_unset(later_rows);
        for position in positions {
            let column = batch.column(*position);
            if let Some(last_row) = &self.last_row {
                first_differs |= differs(last_row.column(*position), &column.slice(0, 1))?.value(0);
            }
            later_differ = &later_differ
                | &differs(&column.slice(0, later_rows), &column.slice(1, later_rows))?;
        }
        let mut changes = arrow::array::BooleanBufferBuilder::new(batch.num_rows());
        changes.append(first_differs);
        changes.append_buffer(&later_differ);
        Ok(changes.finish())
    }
}

/// Whether each value of `first` is distinct from the one beside it in `second`.
fn differs(first: &ArrayRef, second: &ArrayRef) -> Result<BooleanBuffer> {
    if !first.data_type().is_nested() {
        return Ok(distinct(first, second)?.values().clone());
    }
    let compare = make_comparator(first, second, SortOptions::default())?;
    Ok(BooleanBuffer::collect_bool(first.len(), |row| compare(row, row).is_ne()))
}
