//! The names of stored things. Their order keeps a dataset's blocks, and a shuffle's outputs, together.

use serde::{Deserialize, Serialize};

/// Names one cached partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlockKey {
    /// The dataset that the partition belongs to.
    pub dataset: u64,
    /// Tells this version of the dataset's contents from earlier ones.
    pub epoch: u64,
    /// The partition's index.
    pub partition: usize,
}

/// Names the output of one map task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OutputKey {
    /// The shuffle that the output belongs to.
    pub shuffle: u64,
    /// The task attempt that wrote it.
    pub task: u64,
}
