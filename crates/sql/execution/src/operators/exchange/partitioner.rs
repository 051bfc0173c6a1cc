//! Decides which of a shuffle's buckets each row goes to.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use arrow::row::{RowConverter, Rows, SortField};
use firesteel_engine::algorithms::range_bounds;
use firesteel_functions::physical;
use firesteel_plan::SortKey;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use crate::operators::columns_at;
use crate::operators::hashing::{Purpose, hash_rows, part_of};
use crate::operators::sort::sort_options;

/// Columns are named by their positions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Partitioner {
    /// Neighbouring partitions go whole to the same bucket, so the rows keep their order.
    InOrder,
    /// The rows take turns.
    RoundRobin,
    /// Rows that agree in these columns go to the same bucket.
    Hash(Vec<usize>),
    /// This column has the bucket's number.
    Numbered(usize),
    /// Each bucket has a range of these columns' values.
    Range(Vec<usize>, RangeBounds),
}

impl Partitioner {
    /// The bucket of each row. `first_turn` is where a round robin has got to.
    pub(super) fn assign(
        &self,
        batch: &RecordBatch,
        buckets: usize,
        first_turn: usize,
    ) -> Result<Vec<u32>> {
        Ok(match self {
            Self::InOrder => unreachable!("its partitions are not divided"),
            Self::RoundRobin => {
                (0..batch.num_rows()).map(|row| ((first_turn + row) % buckets) as u32).collect()
            }
            Self::Numbered(position) => {
                let numbers = batch.column(*position).as_primitive::<Int32Type>();
                numbers.values().iter().map(|number| *number as u32).collect()
            }
            Self::Hash(positions) => {
                let keys = columns_at(batch, positions);
                let hashes = hash_rows(&keys, batch.num_rows(), Purpose::Shuffle)?;
                hashes.into_iter().map(|hash| part_of(hash, buckets)).collect()
            }
            Self::Range(positions, bounds) => bounds.assign(&columns_at(batch, positions))?,
        })
    }
}

/// The keys that divide the buckets of a sort.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RangeBounds {
    keys: Vec<SortKey>,
    /// The last key of each bucket but the last, in Arrow's row format, which sorts as bytes.
    last_keys: Vec<Vec<u8>>,
}

impl RangeBounds {
    /// Bounds that divide `sample` evenly. Its columns are the keys.
    pub(crate) fn from_sample(
        sample: &[RecordBatch],
        keys: &[SortKey],
        buckets: usize,
    ) -> Result<Self> {
        let mut weighted_keys = Vec::new();
        for batch in sample {
            let rows = encode_keys(keys, batch.columns())?;
            weighted_keys.extend(rows.iter().map(|row| (row.data().to_vec(), 1.0)));
        }
        let last_keys = range_bounds(weighted_keys, buckets, Vec::cmp);
        Ok(Self { keys: keys.to_vec(), last_keys })
    }

    pub(crate) fn keys(&self) -> &[SortKey] {
        &self.keys
    }

    fn assign(&self, key_columns: &[ArrayRef]) -> Result<Vec<u32>> {
        let rows = encode_keys(&self.keys, key_columns)?;
        let bucket =
            |key: &[u8]| self.last_keys.partition_point(|last| last.as_slice() < key) as u32;
        Ok(rows.iter().map(|row| bucket(row.data())).collect())
    }
}

fn encode_keys(keys: &[SortKey], columns: &[ArrayRef]) -> Result<Rows> {
    let field = |key: &SortKey| {
        SortField::new_with_options(physical(&key.attr.ty), sort_options(key.direction))
    };
    Ok(RowConverter::new(keys.iter().map(field).collect())?.convert_columns(columns)?)
}
