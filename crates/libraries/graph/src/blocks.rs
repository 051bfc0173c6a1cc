//! The arrays that make up one partition of a graph.
//!
//! A vertex that the partition owns has a *place*: its rank among them by id. A vertex that its
//! edges lead to has a *slot*. Slots are in order of owner and then of id, and each owner knows the
//! places that they stand for. So whatever is sent along edges is addressed without a look-up.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::VertexId;
use crate::batch::EdgeBatch;
use crate::ids::Ids;
use crate::numbering::Numbering;
use crate::placement::owner;

/// Leaves room to number a partition's sources and targets together in 32 bits.
const MOST_ITEMS: usize = 1 << 30;

/// The edges whose sources a partition owns, in order of source.
#[derive(Serialize, Deserialize)]
pub(crate) struct EdgeBlock<E> {
    pub(crate) links: Arc<Links>,
    pub(crate) values: Vec<E>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Links {
    pub(crate) partition: usize,
    /// The vertices that have edges, and where the edges of each start.
    sources: Ids,
    starts: Vec<u32>,
    /// The slot of each edge's target.
    pub(crate) slots: Vec<u32>,
    /// The vertex of each slot.
    pub(crate) targets: Ids,
    /// Where each owner's slots start.
    owner_starts: Vec<u32>,
}

/// The vertices that a partition owns.
#[derive(Serialize, Deserialize)]
pub(crate) struct VertexBlock {
    pub(crate) ids: Vec<VertexId>,
    /// Where each one's edges start.
    starts: Vec<u32>,
    /// For each partition, the places of the vertices that it has slots for.
    pub(crate) routes: Vec<Vec<u32>>,
}

impl<E: Clone> EdgeBlock<E> {
    pub(crate) fn build(partition: usize, partitions: usize, batches: Vec<EdgeBatch<E>>) -> Self {
        let edges = batches.iter().map(|batch| batch.targets.len()).sum();
        check_size(edges, "edges");
        let numbering = Numbering::of(batches.iter().flat_map(|batch| batch.targets.iter()));
        let owners: Vec<_> = numbering.ids.iter().map(|id| owner(*id, partitions) as u32).collect();
        let (owner_starts, slot_of) = sort_by_counting(owners, partitions, |_| 1);
        let mut numbers = vec![0; slot_of.len()];
        slot_of.iter().zip(0_u32..).for_each(|(slot, number)| numbers[*slot as usize] = number);
        let targets = Ids::new(numbers.iter().map(|number| numbering.ids[*number as usize]));
        drop(numbers);

        let most_runs = batches.iter().map(|batch| batch.run_lengths.len()).sum();
        let (mut runs, mut run_starts) =
            (Vec::with_capacity(most_runs), Vec::with_capacity(most_runs + 1));
        let (mut slots, mut values) = (Vec::with_capacity(edges), Vec::with_capacity(edges));
        for mut batch in batches {
            batch.move_values_to(&mut values);
            let mut start = slots.len() as u32;
            for (source, length) in batch.sources.iter().zip(batch.run_lengths) {
                if runs.last() != Some(&source) {
                    runs.push(source);
                    run_starts.push(start);
                }
                start += u32::from(length);
            }
            slots.extend(batch.targets.iter().map(|id| slot_of[numbering.number(id) as usize]));
        }
        run_starts.push(edges as u32);

        let (sources, starts) = if runs.is_sorted() {
            (runs, run_starts)
        } else {
            let numbering = Numbering::of(runs.iter().copied());
            let numbers: Vec<_> = runs.iter().map(|id| numbering.number(*id)).collect();
            let length = |run: usize| run_starts[run + 1] - run_starts[run];
            let (starts, firsts) = sort_by_counting(numbers, numbering.ids.len(), length);
            let spans = firsts.into_iter().enumerate().map(|(run, to)| to..to + length(run));
            let positions: Vec<u32> = spans.flatten().collect();
            (slots, values) = (moved(slots, &positions), moved(values, &positions));
            (numbering.ids, starts)
        };
        let sources = Ids::new(sources.iter().copied());
        let links = Links { partition, sources, starts, slots, targets, owner_starts };
        Self { links: Arc::new(links), values }
    }
}

impl EdgeBlock<()> {
    /// With one edge, at most, from any vertex to any other.
    pub(crate) fn without_repeats(mut self) -> Self {
        let links = Arc::get_mut(&mut self.links).expect("a new block shares nothing");
        let (mut slots, mut starts) = (Vec::new(), vec![0]);
        for source in 0..links.sources.len() {
            let own = &mut links.slots[span(&links.starts, source)];
            own.sort_unstable();
            slots.extend(own.chunk_by(|a, b| a == b).map(|equal| equal[0]));
            starts.push(slots.len() as u32);
        }
        slots.shrink_to_fit();
        self.values.truncate(slots.len());
        (links.slots, links.starts) = (slots, starts);
        self
    }
}

impl Links {
    /// Each partition, with the slots of the vertices that it owns, unless there are none.
    pub(crate) fn owners(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let each = (0..self.partitions()).map(|owner| (owner, self.slots_of(owner)));
        each.filter(|(_, slots)| !slots.is_empty())
    }

    pub(crate) fn slots_of(&self, owner: usize) -> Range<usize> {
        span(&self.owner_starts, owner)
    }

    pub(crate) fn partitions(&self) -> usize {
        self.owner_starts.len() - 1
    }

    /// The source and target of each edge.
    pub(crate) fn ends(self: Arc<Self>) -> impl Iterator<Item = (VertexId, VertexId)> {
        let mut source = 0;
        (0..self.slots.len()).map(move |edge| {
            source += usize::from(self.starts[source + 1] as usize == edge);
            (self.sources.get(source), self.targets.get(self.slots[edge] as usize))
        })
    }
}

impl VertexBlock {
    /// `wanted` has the targets that each partition's edges have here, and `others` any more ids.
    pub(crate) fn build(links: &Links, wanted: &[(usize, Ids)], others: &[VertexId]) -> Self {
        let own = links.sources.iter().chain(others.iter().copied());
        let numbering = Numbering::of(own.chain(wanted.iter().flat_map(|(_, ids)| ids.iter())));
        check_size(numbering.ids.len(), "vertices");
        let mut routes = vec![Vec::new(); links.partitions()];
        for (from, ids) in wanted {
            routes[*from] = ids.iter().map(|id| numbering.number(id)).collect();
        }
        let mut source = 0;
        let starts = numbering.ids.iter().map(|id| {
            let start = links.starts[source];
            source += usize::from(source < links.sources.len() && links.sources.get(source) == *id);
            start
        });
        let starts = starts.chain([links.slots.len() as u32]).collect();
        Self { ids: numbering.ids, starts, routes }
    }

    /// The positions of a vertex's edges in its partition's [`EdgeBlock`].
    #[inline]
    pub(crate) fn edges_of(&self, place: usize) -> Range<usize> {
        span(&self.starts, place)
    }

    pub(crate) fn place_of(&self, id: VertexId) -> Option<usize> {
        self.ids.binary_search(&id).ok()
    }
}

#[inline]
fn span(starts: &[u32], at: usize) -> Range<usize> {
    starts[at] as usize..starts[at + 1] as usize
}

fn check_size(items: usize, what: &str) {
    assert!(
        items < MOST_ITEMS,
        "a partition of a graph holds fewer than {MOST_ITEMS} {what}\nhint: use more partitions"
    );
}

/// Where each key starts, and where each item does, once the items are in a stable order of key.
fn sort_by_counting(
    keys: Vec<u32>,
    different: usize,
    length: impl Fn(usize) -> u32,
) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; different + 1];
    keys.iter().enumerate().for_each(|(item, key)| starts[*key as usize + 1] += length(item));
    (0..different).for_each(|key| starts[key + 1] += starts[key]);
    let mut next = starts.clone();
    let positions = keys.into_iter().enumerate().map(|(item, key)| {
        next[key as usize] += length(item);
        next[key as usize] - length(item)
    });
    (starts, positions.collect())
}

fn moved<T>(items: Vec<T>, positions: &[u32]) -> Vec<T> {
    let mut placed: Vec<_> = positions.iter().map(|_| None).collect();
    items.into_iter().zip(positions).for_each(|(item, to)| placed[*to as usize] = Some(item));
    placed.into_iter().map(|item| item.expect("each position is taken once")).collect()
}
