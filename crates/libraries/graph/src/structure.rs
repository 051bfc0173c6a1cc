//! A graph without its vertices' values: how it is built, and how partitions trade along its edges.

use std::ops::Range;
use std::sync::Arc;

use firesteel::{Rdd, Record, Result};

use crate::batch::batches;
use crate::blocks::{EdgeBlock, VertexBlock};
use crate::ids::Ids;
use crate::placement::{Blocks, KEPT, deliver, only, paired};
use crate::{Edge, VertexId};

#[derive(Clone)]
pub(crate) struct Structure<E> {
    pub(crate) edges: Blocks<EdgeBlock<E>>,
    pub(crate) vertices: Blocks<VertexBlock>,
    pub(crate) num_edges: u64,
    pub(crate) num_vertices: u64,
}

/// Shuffles edges to the owners of their sources.
pub(crate) fn edge_blocks<E: Record>(
    edges: &Rdd<Edge<E>>,
    partitions: usize,
) -> Blocks<EdgeBlock<E>> {
    let addressed = edges.with(partitions).map_partitions(|count, edges| batches(*count, edges));
    let placed = deliver(&addressed, partitions).with(partitions);
    placed.map_partitions_with_index(|partitions, partition, batches| {
        [Arc::new(EdgeBlock::build(partition, *partitions, batches.collect()))]
    })
}

impl<E: Record> Structure<E> {
    /// Its vertices are the ends of the edges, and `others`, which are with their owners already.
    pub(crate) fn build(
        edges: &Blocks<EdgeBlock<E>>,
        others: Option<&Rdd<VertexId>>,
    ) -> Result<Self> {
        let (edges, partitions) = (edges.persist(KEPT), edges.num_partitions());
        let wanted = edges.flat_map_ref(|block, wanted| {
            let links = &block.links;
            let ids = |slots: Range<usize>| Ids::new(slots.map(|slot| links.targets.get(slot)));
            wanted.extend(
                links.owners().map(|(owner, slots)| (owner, (links.partition, ids(slots)))),
            );
        });
        let none = edges.context().parallelize([], partitions);
        let vertices = paired(&edges, &others.unwrap_or(&none).glom())
            .zip_partitions(&deliver(&wanted, partitions), |own, wanted| {
                let (edges, others) = only(own);
                [Arc::new(VertexBlock::build(&edges.links, &wanted.collect::<Vec<_>>(), &others))]
            })
            .persist(KEPT);
        let sizes = edges.zip_partitions(&vertices, |edges, vertices| {
            [(only(edges).values.len() as u64, only(vertices).ids.len() as u64)]
        });
        let (num_edges, num_vertices) = sizes.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))?;
        Ok(Self { edges, vertices, num_edges, num_vertices })
    }

    pub(crate) fn partitions(&self) -> usize {
        self.edges.num_partitions()
    }

    /// For one that an answer's lineage keeps alive, and needs only after a loss.
    pub(crate) fn free(&self) {
        self.edges.unpersist();
        self.vertices.unpersist();
    }

    pub(crate) fn blocks(&self) -> Rdd<(Arc<EdgeBlock<E>>, Arc<VertexBlock>)> {
        paired(&self.edges, &self.vertices)
    }

    pub(crate) fn ids(&self) -> Rdd<VertexId> {
        self.vertices.flat_map(|block| (0..block.ids.len()).map(move |place| block.ids[place]))
    }

    pub(crate) fn each_edge(&self) -> Rdd<Edge<E>> {
        self.edges.flat_map(|block| {
            let ends = block.links.clone().ends().enumerate();
            ends.map(move |(at, (source, target))| {
                (source, target, block.values[at].clone()).into()
            })
        })
    }

    /// The same vertices, in the same places, with other edges between them.
    pub(crate) fn rewired<F: Record>(&self, edges: &Blocks<EdgeBlock<F>>) -> Result<Structure<F>> {
        Structure::build(edges, Some(&self.ids()))
    }

    /// One edge each way between any two different vertices that an edge joins.
    pub(crate) fn simplified(&self) -> Result<Structure<()>> {
        let ends = self.edges.flat_map(|block| block.links.clone().ends());
        let both = ends.filter(|(a, b)| a != b).flat_map(|(a, b)| [(a, b), (b, a)].map(Edge::from));
        self.rewired(&edge_blocks(&both, self.partitions()).map(|block| {
            Arc::new(Arc::into_inner(block).expect("a new block is not shared").without_repeats())
        }))
    }

    pub(crate) fn out_degrees(&self) -> Blocks<Vec<u64>> {
        self.vertices.map(|block| {
            Arc::new((0..block.ids.len()).map(|place| block.edges_of(place).len() as u64).collect())
        })
    }

    /// Given a value for each place, gives one for each slot.
    pub(crate) fn at_targets<T: Record>(&self, values: &Blocks<Vec<T>>) -> Blocks<Vec<T>> {
        let shares = self.blocks().zip_partitions(values, |blocks, values| {
            let ((edges, vertices), values) = (only(blocks), only(values));
            let from = edges.links.partition;
            (0..vertices.routes.len()).filter_map(move |to| {
                let share = vertices.routes[to].iter().map(|place| values[*place as usize].clone());
                (share.len() > 0).then(|| (to, (from, share.collect::<Vec<_>>())))
            })
        });
        deliver(&shares, self.partitions()).map_partitions(|shares| {
            let mut shares: Vec<_> = shares.collect();
            shares.sort_unstable_by_key(|(from, _)| *from);
            [Arc::new(shares.into_iter().flat_map(|(_, share)| share).collect())]
        })
    }

    /// Given a value for each slot, gives owners the values for their route from each partition.
    pub(crate) fn to_owners<T: Record>(&self, values: &Blocks<Vec<T>>) -> Rdd<(usize, Vec<T>)> {
        let shares = self.edges.zip_partitions(values, |edges, values| {
            let (links, values) = (only(edges).links.clone(), only(values));
            let owners: Vec<_> = links.owners().collect();
            owners
                .into_iter()
                .map(move |(to, slots)| (to, (links.partition, values[slots].to_vec())))
        });
        deliver(&shares, self.partitions())
    }

    /// Adds the counts of all slots to those of their vertices.
    pub(crate) fn add_at_owners(
        &self,
        by_place: &Blocks<Vec<u64>>,
        by_slot: &Blocks<Vec<u64>>,
    ) -> Blocks<Vec<u64>> {
        paired(&self.vertices, by_place).zip_partitions(&self.to_owners(by_slot), |own, shares| {
            let (vertices, totals) = only(own);
            let mut totals = Arc::unwrap_or_clone(totals);
            for (from, counts) in shares {
                let places = vertices.routes[from].iter();
                places.zip(counts).for_each(|(place, count)| totals[*place as usize] += count);
            }
            [Arc::new(totals)]
        })
    }
}
