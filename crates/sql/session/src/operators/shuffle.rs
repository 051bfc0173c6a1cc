//! Both ends of a shuffle.

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::Int32Type;
use arrow::row::{RowConverter, SortField};
use datafusion_common::hash_utils::{RandomState, create_hashes};
use firesteel_engine::Scope;
use firesteel_functions::physical;
use firesteel_plan::SortKey;
use firesteel_store::OutputWriter;
use firesteel_types::{OrFail, Result};
use serde::{Deserialize, Serialize};

use super::Counters;
use super::batches::{
    self, BATCH_BYTES, BATCH_ROWS, Batches, Frames, coalesced, decode, encode_to_vec, flattened,
    listed, size,
};
use super::sort::options;

/// Not the seed of DataFusion's own tables, whose slots one bucket's keys would otherwise crowd.
const SEED: u64 = 0x51ee_1f12_e57e_e175;

/// Which bucket a row goes to.
#[derive(Serialize, Deserialize)]
pub(crate) enum Route {
    /// Neighbouring partitions go to the same one.
    InOrder,
    Turns,
    Hashed(Vec<usize>),
    Numbered(usize),
    /// Each bound is the last key of its bucket, in Arrow's row format.
    Ranges {
        positions: Vec<usize>,
        keys: Vec<SortKey>,
        bounds: Vec<Vec<u8>>,
    },
}

/// Every so many of a bucket's frames. They always come in the same order.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) part: usize,
    pub(crate) of: usize,
}

impl Share {
    pub(crate) const ALL: Self = Self { part: 0, of: 1 };
}

fn converter(keys: &[SortKey]) -> Result<RowConverter> {
    Ok(RowConverter::new(
        keys.iter()
            .map(|key| SortField::new_with_options(physical(&key.attr.ty), options(key.direction)))
            .collect(),
    )?)
}

pub(crate) fn range_bounds(
    sample: &[RecordBatch],
    keys: &[SortKey],
    ranges: usize,
) -> Result<Vec<Vec<u8>>> {
    let (converter, mut rows) = (converter(keys)?, Vec::new());
    for batch in sample {
        rows.extend(
            converter.convert_columns(batch.columns())?.iter().map(|row| row.data().to_vec()),
        );
    }
    rows.sort_unstable();
    let mut bounds =
        Vec::from_iter((1..ranges).filter_map(|at| {
            rows.get((at * rows.len()).div_ceil(ranges).saturating_sub(1)).cloned()
        }));
    bounds.dedup();
    Ok(bounds)
}

impl Route {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::InOrder => "inorder",
            Self::Turns => "roundrobin",
            Self::Hashed(_) | Self::Numbered(_) => "hashpartitioning",
            Self::Ranges { .. } => "rangepartitioning",
        }
    }

    /// `turn` counts the rows before this batch.
    fn buckets(&self, batch: &RecordBatch, count: usize, turn: usize) -> Result<Vec<u32>> {
        let columns = |positions: &[usize]| {
            Vec::<ArrayRef>::from_iter(positions.iter().map(|at| batch.column(*at).clone()))
        };
        Ok(match self {
            Self::InOrder => unreachable!("its rows are not dealt"),
            Self::Turns => (turn..turn + batch.num_rows()).map(|at| (at % count) as u32).collect(),
            Self::Numbered(at) => batch
                .column(*at)
                .as_primitive::<Int32Type>()
                .values()
                .iter()
                .map(|it| *it as u32)
                .collect(),
            Self::Hashed(positions) => {
                let mut hashes = vec![0; batch.num_rows()];
                create_hashes(columns(positions), &RandomState::with_seed(SEED), &mut hashes)
                    .or_fail()?;
                hashes
                    .iter()
                    .map(|hash| {
                        (((hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * count as u64) >> 32)
                            as u32
                    })
                    .collect()
            }
            Self::Ranges { positions, keys, bounds } => {
                let rows = converter(keys)?.convert_columns(&columns(positions))?;
                rows.iter()
                    .map(|row| bounds.partition_point(|bound| bound[..] < *row.data()) as u32)
                    .collect()
            }
        })
    }
}

/// Adds the number of rows, and then each bucket's bytes, to `tally`.
pub(super) fn write(
    scope: &Scope,
    input: Batches,
    route: &Route,
    tally: u64,
) -> Result<OutputWriter> {
    let (mut output, count) = scope.write_shuffle();
    let (own, mut counts) =
        (scope.partition() * count / scope.task().partitions(), vec![0; count + 1]);
    let most_bytes = BATCH_BYTES.min(scope.task().share_of_budget() / 16);
    let mut input = coalesced(input).fuse();
    loop {
        // Enough for each bucket's frame to be worth its header.
        let (mut held, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while held.is_empty()
            || (bytes < most_bytes && rows < BATCH_ROWS * count && !matches!(route, Route::InOrder))
        {
            let Some(batch) = input.next().transpose()? else { break };
            (rows, bytes) = (rows + batch.num_rows(), bytes + size(&batch));
            held.push(batch);
        }
        let Some(first) = held.first() else { break };
        let all = if held.len() == 1 {
            first.clone()
        } else {
            concat_batches(first.schema_ref(), &held)?
        };
        drop(held);
        let turn = own + counts[0] as usize;
        counts[0] += rows as u64;
        let mut push = |bucket: usize, batch: RecordBatch| {
            counts[bucket + 1] += size(&batch).max(batch.num_rows()) as u64;
            output.push(bucket, encode_to_vec(&[batch])?).or_fail()
        };
        if matches!(route, Route::InOrder) {
            push(own, all)?;
            continue;
        }
        let mut members = vec![Vec::new(); count];
        route
            .buckets(&all, count, turn)?
            .into_iter()
            .zip(0..)
            .for_each(|(bucket, row)| members[bucket as usize].push(row));
        for (bucket, rows) in members
            .iter()
            .enumerate()
            .flat_map(|(bucket, rows)| rows.chunks(BATCH_ROWS * 2).map(move |rows| (bucket, rows)))
        {
            push(
                bucket,
                if all.num_columns() == 0 {
                    all.slice(0, rows.len())
                } else {
                    take_record_batch(&all, &UInt32Array::from(rows.to_vec()))?
                },
            )?;
        }
    }
    Counters::add(tally, counts);
    Ok(output)
}

pub(super) fn read(scope: &Scope, share: Share) -> Batches {
    let (buckets, scope) = (Vec::from_iter(scope.parents(0)), scope.clone());
    let frames = flattened(
        buckets.into_iter().map(move |bucket| batches::open::<Frames>(&scope, 0, bucket)),
    );
    let own =
        frames.enumerate().filter(move |(at, frame)| at % share.of == share.part || frame.is_err());
    coalesced(flattened(own.map(|(_, frame)| Ok(listed(decode(frame?)?.1)))))
}
