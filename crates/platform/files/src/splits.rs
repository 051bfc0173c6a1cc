//! Divides files among partitions, by Hadoop's rules so that partition counts equal Spark's.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;

use serde::{Deserialize, Serialize};

use crate::compression::Compression;
use crate::input::InputFile;

/// Hadoop's block size for local files and for S3.
const MAX_SPLIT_BYTES: u64 = 32 * 1024 * 1024;
const MAX_GROUP_BYTES: u64 = 64 * 1024 * 1024;

/// One partition's share of a file: the lines that start after `start` and no later than `end`.
/// The file's first line belongs to the split that starts at 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// The file.
    pub file: InputFile,
    /// The offset of its first byte.
    pub start: u64,
    /// The offset just past its last byte.
    pub end: u64,
}

impl Split {
    /// Whether it is the split of an empty file. Spark makes no partition for one.
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }
}

/// Cuts `files` into splits of `total / min_partitions` bytes, or of a block if that is less.
///
/// A file's last split may be 10% larger. A compressed or empty file is one split.
pub fn split(files: Vec<InputFile>, min_partitions: usize) -> Vec<Split> {
    let goal = total_bytes(&files) / min_partitions.max(1) as u64;
    let mut splits = Vec::with_capacity(files.len());
    for file in files {
        let (mut start, size) = (0, goal.clamp(1, file.block_size().unwrap_or(MAX_SPLIT_BYTES)));
        if matches!(Compression::of(&file.path), Ok(Compression::None)) {
            while file.len - start > size + size / 10 {
                splits.push(Split { file: file.clone(), start, end: start + size });
                start += size;
            }
        }
        splits.push(Split { start, ..whole(file) });
    }
    splits
}

/// The split that is all of `file`.
pub fn whole(file: InputFile) -> Split {
    Split { start: 0, end: file.len, file }
}

/// Packs `files`, in order, into groups of about `total / min_partitions` bytes.
///
/// As in Spark there may be fewer groups than that. A group of several files has 64 MiB at most.
pub fn group(files: Vec<InputFile>, min_partitions: usize) -> Vec<Vec<InputFile>> {
    let goal = total_bytes(&files).div_ceil(min_partitions.max(1) as u64).max(1);
    let (mut groups, mut current, mut bytes) = (Vec::new(), Vec::new(), 0);
    for file in files {
        if !current.is_empty() && (bytes >= goal || bytes + file.len > MAX_GROUP_BYTES) {
            groups.push(mem::take(&mut current));
            bytes = 0;
        }
        bytes += file.len;
        current.push(file);
    }
    groups.extend((!current.is_empty()).then_some(current));
    groups
}

/// The hosts that have the most of a partition's bytes: up to three, with at least half as many as
/// the best. None, unless its files have been [located](crate::Storage::locate).
pub fn preferred_hosts<'a>(splits: impl IntoIterator<Item = &'a Split>) -> Vec<String> {
    let mut held = BTreeMap::<&str, u64>::new();
    for Split { file, start, end } in splits {
        let blocks = file.blocks.as_deref().unwrap_or_default();
        let first = blocks.partition_point(|block| block.range.end <= *start);
        for block in blocks[first..].iter().take_while(|block| block.range.start < *end) {
            let bytes = block.range.end.min(*end) - block.range.start.max(*start);
            block.hosts.iter().for_each(|(host, _)| *held.entry(host).or_default() += bytes);
        }
    }
    let mut hosts = Vec::from_iter(held);
    hosts.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let good = hosts.iter().take(3).filter(|(_, bytes)| bytes * 2 >= hosts[0].1);
    good.map(|(host, _)| (*host).to_owned()).collect()
}

fn total_bytes(files: &[InputFile]) -> u64 {
    files.iter().map(|file| file.len).sum()
}
