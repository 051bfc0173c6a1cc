//! The shape of the lineage graph, which is all that the scheduler knows of a program.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::NodeId;

/// A node of the lineage graph: a dataset, the map side of a shuffle, or an action.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    /// Its name.
    pub id: NodeId,
    /// How many partitions it has. May be zero.
    pub partitions: usize,
    /// What it reads. Every parent is already defined.
    pub dependencies: Vec<Dependency>,
    /// The hosts that each partition prefers. Empty if none has a preference.
    pub preferred_hosts: Vec<Vec<String>>,
    /// For the map side of a shuffle, the number of reducers that it writes for.
    pub reducers: Option<usize>,
    /// Whether its tasks must all run at the same time, which then holds for its whole stage.
    pub barrier: bool,
}

/// How a node reads a parent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dependency {
    /// In the same task.
    Narrow {
        /// The node that is read.
        parent: NodeId,
        /// Which of its partitions are read.
        mapping: Mapping,
    },
    /// Partition `p` reads what every map task of `writer` wrote for reducer `p`.
    Shuffle {
        /// The map side of the shuffle.
        writer: NodeId,
    },
}

/// Which partitions of a parent a child's partition `p` reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mapping {
    /// `p`.
    OneToOne,
    /// `p - start` for the `len` partitions from `start`, and nothing for the others: a union.
    Range {
        /// The first partition of the child that reads this parent.
        start: usize,
        /// The parent's number of partitions.
        len: usize,
    },
    /// Those listed at index `p`.
    Groups(Arc<[Vec<usize>]>),
    /// `p / n`: the left side of a product.
    Divide(usize),
    /// `p % n`: the right side of a product.
    Remainder(usize),
}

impl Mapping {
    /// Joins neighbours among `before` partitions into at most `after`, and says how many that is.
    pub fn neighbours(before: usize, after: usize) -> (Self, usize) {
        let after = after.min(before);
        let group = |at| (at * before / after..(at + 1) * before / after).collect();
        (Self::Groups((0..after).map(group).collect()), after)
    }

    /// The parent's partitions that `partition` reads, in order.
    pub fn parents(&self, partition: usize) -> impl Iterator<Item = usize> + '_ {
        let (one, many): (_, &[usize]) = match self {
            Self::OneToOne => (Some(partition), &[]),
            Self::Range { start, len } => (partition.checked_sub(*start).filter(|p| p < len), &[]),
            Self::Groups(groups) => (None, &groups[partition]),
            Self::Divide(n) => (Some(partition / n), &[]),
            Self::Remainder(n) => (Some(partition % n), &[]),
        };
        one.into_iter().chain(many.iter().copied())
    }
}
