//! Keeps the columns that a scalar UDF does not read in the executor, while its arguments go to
//! Python.
//!
//! Such a function gives one result for each row, in order. So the other columns wait in a queue, and
//! are put beside the results as those come back. A function may read far ahead of its results, so
//! the queue is inside the memory budget, and spills.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use firesteel_engine::Task;
use firesteel_store::{Extent, Reservation, SpillFile};
use firesteel_tables::batches::{Frames, decode, encode, new_batch};
use firesteel_types::{OrFail, Result, runtime};

/// The rows that have gone to Python, and whose results have not come back.
pub(super) struct Bypass {
    /// How many of the first columns go round Python. The rest are the arguments.
    columns: usize,
    task: Task,
    queue: VecDeque<QueuedFrame>,
    /// The rows of the oldest frame that are still waiting.
    front: VecDeque<RecordBatch>,
    queued_bytes: usize,
    reservation: Reservation,
    spill_file: Option<SpillFile>,
}

enum QueuedFrame {
    InMemory(Bytes),
    Spilled(SpillFile, Extent),
}

impl Bypass {
    /// Gives `call` the columns of `input` after the first `columns`, and puts those first columns
    /// before the columns that it gives.
    pub(super) fn around<E>(
        task: &Task,
        input: Frames,
        columns: usize,
        call: impl FnOnce(Frames) -> Result<Frames, E>,
    ) -> Result<Frames, E> {
        let bypass = Rc::new(RefCell::new(Self {
            columns,
            task: task.clone(),
            queue: VecDeque::new(),
            front: VecDeque::new(),
            queued_bytes: 0,
            reservation: task.reservation(),
            spill_file: None,
        }));
        let entrance = bypass.clone();
        let results = call(Box::new(input.map(move |frame| entrance.borrow_mut().split(frame?))))?;
        Ok(Box::new(results.map(move |frame| bypass.borrow_mut().rejoin(frame?))))
    }

    /// Queues a frame, and gives its arguments.
    fn split(&mut self, frame: Bytes) -> Result<Bytes> {
        let (_, batches) = decode(frame.clone())?;
        let arguments = |batch: &RecordBatch| {
            new_batch(batch.columns()[self.columns..].to_vec(), batch.num_rows())
        };
        let arguments = encode(&batches.iter().map(arguments).collect::<Vec<_>>())?;
        let fits = self.reservation.try_resize(self.queued_bytes + frame.len());
        // One frame is no more than any operator holds.
        let queued = if fits || self.queue.is_empty() {
            self.queued_bytes += frame.len();
            QueuedFrame::InMemory(frame)
        } else {
            self.spill(&frame)?
        };
        self.queue.push_back(queued);
        Ok(arguments)
    }

    fn spill(&mut self, frame: &[u8]) -> Result<QueuedFrame> {
        let file = match &self.spill_file {
            Some(file) => file.clone(),
            None => self.spill_file.insert(self.task.spill_file().or_fail()?).clone(),
        };
        let extent = file.append(frame).map_err(firesteel_engine::Error::from).or_fail()?;
        Ok(QueuedFrame::Spilled(file, extent))
    }

    /// Puts the oldest waiting rows beside a frame of results.
    fn rejoin(&mut self, results: Bytes) -> Result<Bytes> {
        let mut joined = Vec::new();
        for batch in decode(results)?.1 {
            let mut start = 0;
            while start < batch.num_rows() {
                let waiting = self.take_rows(batch.num_rows() - start)?;
                let rows = waiting.num_rows();
                let mut columns = waiting.columns()[..self.columns].to_vec();
                columns.extend_from_slice(batch.slice(start, rows).columns());
                joined.push(new_batch(columns, rows));
                start += rows;
            }
        }
        encode(&joined)
    }

    /// Takes up to `most` of the oldest rows.
    fn take_rows(&mut self, most: usize) -> Result<RecordBatch> {
        loop {
            match self.front.pop_front() {
                Some(batch) if batch.num_rows() > most => {
                    self.front.push_front(batch.slice(most, batch.num_rows() - most));
                    return Ok(batch.slice(0, most));
                }
                Some(batch) => return Ok(batch),
                None => self.front = decode(self.take_frame()?)?.1.into(),
            }
        }
    }

    fn take_frame(&mut self) -> Result<Bytes> {
        match self.queue.pop_front() {
            Some(QueuedFrame::InMemory(frame)) => {
                self.queued_bytes -= frame.len();
                // This is refused only if the queue is still over the budget.
                let _ = self.reservation.try_resize(self.queued_bytes);
                Ok(frame)
            }
            Some(QueuedFrame::Spilled(file, extent)) => {
                file.read(extent).map_err(|error| self.task.block_lost(error)).or_fail()
            }
            None => Err(runtime!(
                "RESULT_ROWS_MISMATCH",
                "The function must give a row for each that it gets, and it gave more."
            )),
        }
    }
}
