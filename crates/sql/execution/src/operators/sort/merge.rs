//! Merges sorted streams of batches into one.

use std::cell::Cell;
use std::iter;
use std::rc::Rc;

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use arrow::row::{RowConverter, Rows, SortField};
use firesteel_engine::algorithms::{KWayMerge, SortedRun};
use firesteel_tables::batches::Batches;
use firesteel_types::{Error, Result};

use super::Order;

/// A batch of a run, with its keys in Arrow's row format, which sorts as bytes.
struct Piece {
    batch: RecordBatch,
    keys: Rows,
    /// Its place among the pieces that the output batch being made takes rows from.
    source: Cell<Option<usize>>,
}

struct RunReader {
    order: Order,
    batches: Batches,
    piece: Option<Rc<Piece>>,
    next_row: usize,
}

impl SortedRun for RunReader {
    type Record = (Rc<Piece>, usize);
    type Error = Error;

    fn next_record(&mut self) -> Result<Option<Self::Record>> {
        loop {
            if let Some(piece) = &self.piece
                && self.next_row < piece.batch.num_rows()
            {
                self.next_row += 1;
                return Ok(Some((piece.clone(), self.next_row - 1)));
            }
            let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
            let (columns, fields): (Vec<_>, Vec<_>) = (self.order.keys_of(batch.columns()))
                .map(|(column, options)| {
                    let field = SortField::new_with_options(column.data_type().clone(), options);
                    (column, field)
                })
                .unzip();
            let keys = RowConverter::new(fields)?.convert_columns(&columns)?;
            self.piece = Some(Rc::new(Piece { batch, keys, source: Cell::new(None) }));
            self.next_row = 0;
        }
    }

    fn is_before(&self, first: &Self::Record, second: &Self::Record) -> Result<bool> {
        Ok(first.0.keys.row(first.1).data() < second.0.keys.row(second.1).data())
    }
}

/// The rows of `runs` in order, in batches of `batch_rows`. Ties go to the earlier run.
pub(super) fn merge(order: &Order, runs: Vec<Batches>, batch_rows: usize) -> Result<Batches> {
    let reader = |batches| RunReader { order: order.clone(), batches, piece: None, next_row: 0 };
    let mut merge = KWayMerge::new(runs.into_iter().map(reader).collect())?;
    Ok(Box::new(iter::from_fn(move || next_batch(&mut merge, batch_rows).transpose())))
}

fn next_batch(merge: &mut KWayMerge<RunReader>, batch_rows: usize) -> Result<Option<RecordBatch>> {
    let mut sources: Vec<Rc<Piece>> = Vec::new();
    let mut picks = Vec::with_capacity(batch_rows);
    while picks.len() < batch_rows
        && let Some((piece, row)) = merge.next_record()?
    {
        let source = piece.source.get().unwrap_or(sources.len());
        if source == sources.len() {
            piece.source.set(Some(source));
            sources.push(piece);
        }
        picks.push((source, row));
    }
    if picks.is_empty() {
        return Ok(None);
    }
    sources.iter().for_each(|piece| piece.source.set(None));
    let batches: Vec<&RecordBatch> = sources.iter().map(|piece| &piece.batch).collect();
    Ok(Some(interleave_record_batch(&batches, &picks)?))
}
