//! Cuts large files and packs small ones, so that each task has about the same work.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use firesteel_files::{InputFile, preferred_hosts};
use firesteel_tables::{FileReader, Split, TableContext};
use firesteel_types::{OrFail, Result, Value};
use serde::{Deserialize, Serialize};

/// A file that a scan reads.
pub struct PartitionFile<Details = Arc<[Value]>> {
    /// The file.
    pub file: InputFile,
    /// What a task needs to know of it, such as its partition's values.
    pub details: Details,
}

/// Some bytes of one file. A split's description is a list of these.
#[derive(Serialize, Deserialize)]
pub struct FileRange<Details = Arc<[Value]>> {
    /// The bytes.
    pub range: firesteel_files::Split,
    /// Those of its file.
    pub details: Details,
}

/// With more files than this for each slot, uneven work evens out by itself.
const FEW_FILES_PER_SLOT: usize = 4;

/// Gives at least one split, and keeps the files in order.
pub fn plan_splits<Details: Clone + firesteel_codec::Value>(
    context: &dyn TableContext,
    files: Vec<PartitionFile<Details>>,
    reader: &dyn FileReader,
) -> Result<Vec<Split>> {
    plan_filtered_splits(context, files, reader, &|_| None)
}

/// The same, for a scan that will skip all but the `useful_bytes` of a file. Only those are shared
/// out evenly, though every byte is in some split.
pub(super) fn plan_filtered_splits<Details: Clone + firesteel_codec::Value>(
    context: &dyn TableContext,
    mut files: Vec<PartitionFile<Details>>,
    reader: &dyn FileReader,
    useful_bytes: &dyn Fn(&InputFile) -> Option<Range<u64>>,
) -> Result<Vec<Split>> {
    context.storage().locate(files.iter_mut().map(|listed| &mut listed.file));
    let settings = context.settings();
    let open_cost = settings.bytes("spark.sql.files.openCostInBytes")?.unwrap_or(0);
    let largest_size = settings.bytes("spark.sql.files.maxPartitionBytes")?.unwrap_or(0).max(1);

    let are_few = files.len() <= context.slots() * FEW_FILES_PER_SLOT;
    let work_in = |PartitionFile { file, .. }: &PartitionFile<Details>| {
        let is_worth_a_look = are_few && file.len > open_cost && file.block_size().is_none();
        is_worth_a_look.then(|| useful_bytes(file)).flatten().unwrap_or(0..file.len)
    };
    let work: Vec<Range<u64>> = files.iter().map(work_in).collect();

    // The splits are sized to fill whole waves of tasks, so that no slot idles at the end.
    let slots = context.slots() as u64;
    let total_cost: u64 = work.iter().map(|bytes| bytes.end - bytes.start + open_cost).sum();
    let waves = total_cost.div_ceil(largest_size.saturating_mul(slots)).max(1);
    let target_size = total_cost.div_ceil(waves * slots).max(open_cost).clamp(1, largest_size);

    let mut splits = Vec::new();
    let mut packed: Vec<FileRange<Details>> = Vec::new();
    let mut packed_cost = 0;
    for (PartitionFile { file, details }, work) in files.into_iter().zip(work) {
        let ranges = if reader.can_split(&file)? {
            cut(&file, &work, target_size)
        } else {
            vec![firesteel_files::whole(file)]
        };
        for range in ranges {
            let size = range.end.min(work.end).saturating_sub(range.start.max(work.start));
            if let Some(last) = packed.last()
                && (packed_cost + size > target_size || belongs_elsewhere(&range, &last.range))
            {
                splits.push(split_of(std::mem::take(&mut packed))?);
                packed_cost = 0;
            }
            packed_cost += size + open_cost;
            packed.push(FileRange { range, details: details.clone() });
        }
    }
    splits.push(split_of(packed)?);
    Ok(splits)
}

/// Cuts a file into ranges that have even parts of `work`, of at most `largest_size`. None crosses
/// the end of a block.
fn cut(file: &InputFile, work: &Range<u64>, largest_size: u64) -> Vec<firesteel_files::Split> {
    let block_size = file.block_size().unwrap_or(file.len).max(1);
    let mut starts = Vec::new();
    for block_start in work.clone().step_by(block_size as usize) {
        let block_len = block_size.min(work.end - block_start);
        let count = block_len.div_ceil(largest_size);
        starts.extend((0..count).map(|number| {
            block_start + (u128::from(block_len) * u128::from(number) / u128::from(count)) as u64
        }));
    }
    // The first range and the last reach the ends of the file.
    let inner = starts.into_iter().skip(1);
    let ranges = iter::once(0).chain(inner.clone()).zip(inner.chain([file.len]));
    let split = |(start, end)| firesteel_files::Split { file: file.clone(), start, end };
    ranges.filter(|(start, end)| start < end).map(split).collect()
}

/// Most of a block is worth a task of its own, if it is on other hosts than the range before it.
fn belongs_elsewhere(range: &firesteel_files::Split, previous: &firesteel_files::Split) -> bool {
    let size = range.end - range.start;
    range.file.block_size().is_some_and(|block_size| size * 2 >= block_size)
        && preferred_hosts([previous]) != preferred_hosts([range])
}

/// The work of one task, which reads these ranges in order.
pub fn split_of<Details: firesteel_codec::Value>(packed: Vec<FileRange<Details>>) -> Result<Split> {
    let ranges = || packed.iter().map(|packed| &packed.range);
    Ok(Split {
        description: firesteel_codec::encode(&packed).or_fail()?.into(),
        size_bytes: ranges().map(|range| range.end - range.start).sum(),
        preferred_hosts: preferred_hosts(ranges()),
    })
}
