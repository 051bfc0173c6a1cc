//! Joins small batches, since every later operator pays for each batch.

use std::iter;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat;
use firesteel_functions::layouts::{as_dictionary, dictionary, is_same_array, to_standard};
use firesteel_types::Result;

use crate::batches::{BATCH_BYTES, BATCH_ROWS, Batches, new_batch, size};

const ENOUGH_ROWS: usize = BATCH_ROWS / 2;

/// Joins small batches and drops empty ones. A column stays a dictionary while its pieces share one.
pub fn coalesced(input: Batches) -> Batches {
    let mut input = input.fuse();
    Box::new(iter::from_fn(move || next_coalesced(&mut input).transpose()))
}

fn next_coalesced(
    input: &mut impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Option<RecordBatch>> {
    let mut columns: Vec<Pieces> = Vec::new();
    let mut rows = 0;
    let mut bytes = 0;
    while rows < ENOUGH_ROWS && bytes < BATCH_BYTES {
        let Some(batch) = input.next().transpose()? else { break };
        if batch.num_rows() == 0 {
            continue;
        }
        if rows == 0 && batch.num_rows() >= ENOUGH_ROWS {
            return Ok(Some(batch));
        }
        rows += batch.num_rows();
        // Measuring takes time, and the batch that ends the loop does not need it.
        if rows < ENOUGH_ROWS {
            bytes += size(&batch);
        }
        columns.resize_with(batch.num_columns(), Pieces::default);
        for (pieces, piece) in columns.iter_mut().zip(batch.columns()) {
            pieces.push(piece)?;
        }
    }
    if rows == 0 {
        return Ok(None);
    }
    Ok(Some(new_batch(columns.into_iter().map(Pieces::join).collect::<Result<_>>()?, rows)))
}

/// One column of several batches. Either all its pieces are standard, or all share one dictionary.
#[derive(Default)]
struct Pieces(Vec<ArrayRef>);

impl Pieces {
    /// Any other layout is decoded at once, so that a few rows do not keep a file's pages alive.
    fn push(&mut self, piece: &ArrayRef) -> Result<()> {
        let first = self.0.first().unwrap_or(piece);
        let dictionaries = as_dictionary(first).zip(as_dictionary(piece));
        if dictionaries.is_some_and(|(first, next)| is_same_array(first.values(), next.values())) {
            self.0.push(piece.clone());
            return Ok(());
        }
        if as_dictionary(first).is_some() {
            self.0 = self.0.iter().map(to_standard).collect::<Result<_>>()?;
        }
        self.0.push(to_standard(piece)?);
        Ok(())
    }

    fn join(self) -> Result<ArrayRef> {
        let Some(first) = as_dictionary(&self.0[0]) else {
            return Ok(concat(&Vec::from_iter(self.0.iter().map(|piece| &**piece)))?);
        };
        let dictionaries = self.0.iter().filter_map(|piece| as_dictionary(piece));
        let keys: Vec<&dyn Array> = dictionaries.map(|piece| piece.keys() as _).collect();
        dictionary(concat(&keys)?.as_primitive().clone(), first.values().clone())
    }
}
