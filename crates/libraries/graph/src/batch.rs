//! Edges on their way to their owners, in a fraction of the bytes that records would take.
//!
//! A shuffle's output is kept as long as the graph is, to rebuild a partition that is lost.

use std::iter;

use serde::{Deserialize, Serialize};

use crate::ids::Ids;
use crate::placement::owner;
use crate::{Edge, VertexId};

/// Few, since a task fills a batch for every partition at once.
const FULL_BATCH: usize = 255;

/// Most edge lists are in order of source, so a source is given once for a run of edges.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EdgeBatch<E> {
    pub(crate) sources: Ids,
    pub(crate) run_lengths: Vec<u8>,
    pub(crate) targets: Ids,
    /// Just the first, if values have no bytes.
    values: Vec<E>,
}

impl<E: Clone> EdgeBatch<E> {
    pub(crate) fn move_values_to(&mut self, all: &mut Vec<E>) {
        let repeats = self.targets.len() - self.values.len();
        all.extend(iter::repeat_n(&self.values[0], repeats).cloned());
        all.append(&mut self.values);
    }
}

struct OpenBatch<E> {
    sources: Vec<VertexId>,
    run_lengths: Vec<u8>,
    targets: Vec<VertexId>,
    values: Vec<E>,
}

impl<E> OpenBatch<E> {
    #[inline]
    fn push(&mut self, Edge { source, target, value }: Edge<E>) {
        match self.run_lengths.last_mut() {
            Some(length) if self.sources.last() == Some(&source) => *length += 1,
            _ => {
                self.sources.push(source);
                self.run_lengths.push(1);
            }
        }
        self.targets.push(target);
        if size_of::<E>() > 0 || self.values.is_empty() {
            self.values.push(value);
        }
    }

    fn seal(&mut self) -> EdgeBatch<E> {
        let [sources, targets] = [&mut self.sources, &mut self.targets].map(|ids| {
            let packed = Ids::new(ids.iter().copied());
            ids.clear();
            packed
        });
        let (run_lengths, values) = (self.run_lengths.split_off(0), self.values.split_off(0));
        EdgeBatch { sources, run_lengths, targets, values }
    }
}

/// Each batch with the partition that owns its sources.
pub(crate) fn batches<E>(
    partitions: usize,
    edges: impl Iterator<Item = Edge<E>>,
) -> impl Iterator<Item = (usize, EdgeBatch<E>)> {
    let empty =
        |_| OpenBatch { sources: vec![], run_lengths: vec![], targets: vec![], values: vec![] };
    let mut open: Vec<_> = (0..partitions).map(empty).collect();
    let (mut edges, mut unsealed) = (edges.fuse(), 0..partitions);
    iter::from_fn(move || {
        let full = edges.find_map(|edge| {
            let to = owner(edge.source, partitions);
            open[to].push(edge);
            (open[to].targets.len() == FULL_BATCH).then_some(to)
        });
        let to = full.or_else(|| unsealed.find(|to| !open[*to].targets.is_empty()))?;
        Some((to, open[to].seal()))
    })
}
