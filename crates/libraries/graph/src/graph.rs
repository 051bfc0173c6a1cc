//! [`Graph`]: making one, reading it, and changing its values and edges.

use std::fmt;
use std::sync::Arc;

use firesteel::{Rdd, Record, Result};
use serde::{Deserialize, Serialize};

use crate::blocks::{EdgeBlock, VertexBlock};
use crate::placement::{Blocks, KEPT, by_owner, only, paired};
use crate::structure::{Structure, edge_blocks};
use crate::{VertexId, invalid};

/// A directed edge with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edge<E = ()> {
    /// Where it starts.
    pub source: VertexId,
    /// Where it leads.
    pub target: VertexId,
    /// Such as a weight.
    pub value: E,
}

impl From<(VertexId, VertexId)> for Edge {
    fn from((source, target): (VertexId, VertexId)) -> Self {
        Self { source, target, value: () }
    }
}

impl<E> From<(VertexId, VertexId, E)> for Edge<E> {
    fn from((source, target, value): (VertexId, VertexId, E)) -> Self {
        Self { source, target, value }
    }
}

/// An edge, with the values of its two ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Triplet<V, E> {
    /// The edge.
    pub edge: Edge<E>,
    /// The value of its source.
    pub source: V,
    /// The value of its target.
    pub target: V,
}

/// A directed graph with a `V` on each vertex and an `E` on each edge. Edges may repeat or loop.
///
/// It is kept in memory, or on disk if need be, until it is dropped. A graph that is made from
/// another by changing only values shares its edges. Closures capture nothing, as in [`Rdd`].
#[derive(Clone)]
pub struct Graph<V = (), E = ()> {
    pub(crate) structure: Structure<E>,
    pub(crate) values: Blocks<Vec<V>>,
}

impl<E: Record> Graph<(), E> {
    /// The graph whose vertices are the ends of `edges`. This runs the job that partitions it.
    ///
    /// Fewer partitions send fewer messages. Have one for each core, or more if a core's share of
    /// the edges would not fit in its memory at about 40 bytes each.
    pub fn from_edges(edges: &Rdd<Edge<E>>, partitions: usize) -> Result<Self> {
        let structure = Structure::build(&edge_blocks(edges, partitions), None)?;
        let values = structure.vertices.map(|block| Arc::new(vec![(); block.ids.len()]));
        Ok(Self { structure, values })
    }
}

impl<V: Record, E: Record> Graph<V, E> {
    /// [`from_edges`](Graph::from_edges), with a value for each vertex. Some may have no edges.
    ///
    /// A vertex that is listed twice is an error, and so is the end of an edge that is not listed.
    #[track_caller]
    pub fn new(
        vertices: &Rdd<(VertexId, V)>,
        edges: &Rdd<Edge<E>>,
        partitions: usize,
    ) -> Result<Self> {
        let vertices = vertices.partition_by(&by_owner(partitions));
        let edges = edge_blocks(edges, partitions);
        let structure = Structure::build(&edges, Some(&vertices.keys()))?;
        let values = structure.vertices.zip_partitions(&vertices, |block, given| {
            let block = only(block);
            [in_places(&block, given).and_then(|values| {
                let missing = |id| format!("an edge ends at vertex {id}, which is not listed");
                let each = values.into_iter().zip(&block.ids);
                each.map(|(value, id)| value.ok_or_else(|| missing(id))).collect()
            })]
        });
        Self { structure, values: values.try_map(|values| values.map(Arc::new)) }.computed()
    }

    /// How many vertices it has.
    pub fn num_vertices(&self) -> u64 {
        self.structure.num_vertices
    }

    /// How many edges it has.
    pub fn num_edges(&self) -> u64 {
        self.structure.num_edges
    }

    /// How many partitions it has.
    pub fn num_partitions(&self) -> usize {
        self.structure.partitions()
    }

    /// Each vertex with its value, in no set order.
    pub fn vertices(&self) -> Rdd<(VertexId, V)> {
        self.structure.vertices.zip_partitions(&self.values, |block, values| {
            let (block, values) = (only(block), only(values));
            (0..values.len()).map(move |place| (block.ids[place], values[place].clone()))
        })
    }

    /// Its edges, in no set order.
    pub fn edges(&self) -> Rdd<Edge<E>> {
        self.structure.each_edge()
    }

    /// Each edge with the values of its ends. A value moves once to each partition that needs it.
    pub fn triplets(&self) -> Rdd<Triplet<V, E>> {
        let ends = paired(&self.values, &self.structure.at_targets(&self.values));
        self.structure.blocks().zip_partitions(&ends, |blocks, ends| {
            let ((edges, vertices), (sources, targets)) = (only(blocks), only(ends));
            let mut place = 0;
            (0..edges.values.len()).map(move |at| {
                while vertices.edges_of(place).end <= at {
                    place += 1;
                }
                let slot = edges.links.slots[at] as usize;
                let edge =
                    (vertices.ids[place], edges.links.targets.get(slot), edges.values[at].clone());
                let (source, target) = (sources[place].clone(), targets[slot].clone());
                Triplet { edge: edge.into(), source, target }
            })
        })
    }

    /// Gives each vertex a new value.
    pub fn map_vertices<U, F>(&self, map: F) -> Graph<U, E>
    where
        U: Record,
        F: Fn(VertexId, &V) -> U + Copy + Sync,
    {
        let values = self.structure.vertices.zip_partitions(&self.values, move |block, values| {
            let (block, values) = (only(block), only(values));
            [Arc::new(block.ids.iter().zip(&*values).map(|(id, value)| map(*id, value)).collect())]
        });
        self.with_values(values.persist(KEPT))
    }

    /// Gives each edge a new value.
    pub fn map_edges<U, F>(&self, map: F) -> Graph<V, U>
    where
        U: Record,
        F: Fn(Edge<&E>) -> U + Copy + Sync,
    {
        let Structure { edges, vertices, num_edges, num_vertices } = self.structure.clone();
        let edges = edges.map(move |block| {
            let each = block.links.clone().ends().zip(&block.values);
            let values = each.map(|((source, target), value)| map(Edge { source, target, value }));
            Arc::new(EdgeBlock { values: values.collect(), links: block.links.clone() })
        });
        let structure = Structure { edges: edges.persist(KEPT), vertices, num_edges, num_vertices };
        Graph { structure, values: self.values.clone() }
    }

    /// Pairs each vertex's value with the one that `others` has for it, if any.
    ///
    /// Ids that the graph lacks are left out, and a vertex that `others` lists twice is an error.
    #[track_caller]
    pub fn join_vertices<U: Record>(
        &self,
        others: &Rdd<(VertexId, U)>,
    ) -> Result<Graph<(V, Option<U>), E>> {
        let others = others.partition_by(&by_owner(self.num_partitions()));
        let own = paired(&self.structure.vertices, &self.values);
        let values = own.zip_partitions(&others, |own, others| {
            let (block, values) = only(own);
            [in_places(&block, others).map(|others| values.iter().cloned().zip(others).collect())]
        });
        self.with_values(values.try_map(|values| values.map(Arc::new))).computed()
    }

    /// With the number of edges that leave each vertex as its value.
    pub fn out_degrees(&self) -> Graph<u64, E> {
        self.with_values(self.structure.out_degrees().persist(KEPT))
    }

    /// With the number of edges that reach each vertex as its value.
    pub fn in_degrees(&self) -> Graph<u64, E> {
        let by_slot = self.structure.edges.map(|block| {
            let mut counts = vec![0; block.links.targets.len()];
            block.links.slots.iter().for_each(|slot| counts[*slot as usize] += 1);
            Arc::new(counts)
        });
        let zeros = self.structure.vertices.map(|block| Arc::new(vec![0; block.ids.len()]));
        self.with_values(self.structure.add_at_owners(&zeros, &by_slot).persist(KEPT))
    }

    /// With every edge turned round. This partitions the edges again.
    pub fn reversed(&self) -> Result<Self> {
        self.rewired(&self.edges().map(|edge| Edge::from((edge.target, edge.source, edge.value))))
    }

    /// With a copy of every edge but a loop, turned round. This partitions the edges again.
    ///
    /// Use it on an undirected graph whose file lists each edge once.
    pub fn undirected(&self) -> Result<Self> {
        self.rewired(&self.edges().flat_map(|edge| {
            let (source, target) = (edge.target, edge.source);
            let back =
                (source != target).then(|| Edge { source, target, value: edge.value.clone() });
            [edge].into_iter().chain(back)
        }))
    }

    pub(crate) fn with_values<U>(&self, values: Blocks<Vec<U>>) -> Graph<U, E> {
        Graph { structure: self.structure.clone(), values }
    }

    pub(crate) fn refuse_if_empty(&self, algorithm: &str) -> Result<()> {
        match self.num_vertices() {
            0 => Err(invalid(format_args!("{algorithm}: the graph is empty: it has no vertices"))),
            _ => Ok(()),
        }
    }

    /// Fails with the first of `ids` that is not a vertex.
    pub(crate) fn refuse_strangers(&self, algorithm: &str, ids: Vec<VertexId>) -> Result<()> {
        let lookups = self.structure.vertices.with(ids.clone());
        let found = lookups.flat_map_ref(|ids, block, found| {
            found.extend(ids.iter().filter(|id| block.place_of(**id).is_some()).copied());
        });
        let found: foldhash::HashSet<_> = found.collect()?.into_iter().collect();
        match ids.iter().find(|id| !found.contains(id)) {
            Some(id) => Err(invalid(format_args!("{algorithm}: the graph has no vertex {id}"))),
            None => Ok(()),
        }
    }

    pub(crate) fn computed(self) -> Result<Self> {
        self.values.persist(KEPT).count()?;
        Ok(self)
    }

    fn rewired(&self, edges: &Rdd<Edge<E>>) -> Result<Self> {
        let structure = self.structure.rewired(&edge_blocks(edges, self.num_partitions()))?;
        Ok(Self { structure, values: self.values.clone() })
    }
}

impl<V, E> fmt::Debug for Graph<V, E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Structure { num_vertices, num_edges, .. } = &self.structure;
        let mut debug = formatter.debug_struct("Graph");
        debug.field("vertices", num_vertices).field("edges", num_edges).finish()
    }
}

fn in_places<V>(
    block: &VertexBlock,
    given: impl Iterator<Item = (VertexId, V)>,
) -> Result<Vec<Option<V>>, String> {
    let mut values: Vec<_> = block.ids.iter().map(|_| None).collect();
    for (id, value) in given {
        if block.place_of(id).is_some_and(|place| values[place].replace(value).is_some()) {
            return Err(format!("vertex {id} is listed twice\nhint: use `reduce_by_key` first"));
        }
    }
    Ok(values)
}
