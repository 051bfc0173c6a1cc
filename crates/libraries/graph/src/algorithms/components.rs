//! Connected components, by contraction.
//!
//! Spreading labels along edges takes as many supersteps as the longest chain has vertices. Instead
//! each partition joins what its own edges connect into *pieces*. Pieces that share a vertex are the
//! edges of a smaller graph, whose components are found in the same way. A piece is named after the
//! first of its vertices in a scrambled order, so even a chain shrinks by a steady factor.

use std::sync::Arc;

use firesteel::{Rdd, Record, Result};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::blocks::{Links, VertexBlock};
use crate::placement::{Blocks, KEPT, deliver, only, paired, scramble};
use crate::structure::{Structure, edge_blocks};
use crate::{Edge, Graph, VertexId};

type Piece = u64;

impl<V: Record, E: Record> Graph<V, E> {
    /// The least id among the vertices that each is connected to, whichever way the edges point.
    ///
    /// ```
    /// use firesteel_graph::{Edge, Graph};
    ///
    /// let cx = firesteel::Context::local(2)?;
    /// let edges = cx.parallelize([(2, 1), (2, 3), (5, 4)].map(Edge::from), 2);
    /// let components = Graph::from_edges(&edges, 2)?.connected_components()?;
    /// assert_eq!(components.vertices().sort_by_key().values().collect()?, [1, 1, 1, 4, 4]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn connected_components(&self) -> Result<Graph<VertexId, E>> {
        self.refuse_if_empty("connected components")?;
        let edges_per_partition = self.num_edges().div_ceil(self.num_partitions() as u64);
        Ok(self.with_values(least_ids(&self.structure, edges_per_partition)?))
    }
}

fn least_ids<E: Record>(
    structure: &Structure<E>,
    edges_per_partition: u64,
) -> Result<Blocks<Vec<VertexId>>> {
    let local = structure.blocks().map(|(edges, vertices)| pieces(&edges.links, &vertices));
    let local = local.persist(KEPT);
    let by_slot = local.map_ref(|(_, by_slot)| by_slot.clone());
    let contracted = paired(&structure.vertices, &local)
        .zip_partitions(&structure.to_owners(&by_slot), |own, shares| {
            let (vertices, (by_place, _)) = only(own);
            [Arc::new(Contracted::new(&vertices, &by_place, &shares.collect::<Vec<_>>()))]
        })
        .persist(KEPT);
    let overlaps = contracted.map(|block| block.overlaps.len() as u64).sum()?;
    local.unpersist();

    let members = contracted.map_partitions_with_index(|partition, block| {
        let firsts = only(block).firsts.clone().into_iter();
        firsts.map(move |(piece, least)| (piece, (partition, piece, least)))
    });
    let smaller = (overlaps > 0).then(|| {
        let partitions = overlaps.div_ceil(edges_per_partition) as usize;
        let edges = contracted.flat_map_ref(|block, edges| {
            edges.extend(block.overlaps.iter().copied().map(Edge::from));
        });
        let edges = edge_blocks(&edges, partitions.min(structure.partitions()));
        let structure = Structure::build(&edges, None)?;
        least_ids(&structure, edges_per_partition).map(|values| Graph { structure, values })
    });
    let smaller = smaller.transpose()?;
    let by_component = smaller.as_ref().map_or(members.clone(), |smaller| {
        let joined = members.left_outer_join(&smaller.vertices());
        joined.map(|(piece, (member, component))| (component.unwrap_or(piece), member))
    });
    let answers: Rdd<(usize, (Piece, VertexId))> =
        by_component.group_by_key().flat_map(|(_, members)| {
            let least = members.iter().fold(VertexId::MAX, |least, member| least.min(member.2));
            members.into_iter().map(move |(partition, piece, _)| (partition, (piece, least)))
        });
    let labels = contracted
        .zip_partitions(&deliver(&answers, structure.partitions()), |block, answers| {
            let answers: HashMap<_, _> = answers.collect();
            [Arc::new(only(block).chosen.iter().map(|piece| answers[piece]).collect())]
        })
        .persist(KEPT);
    labels.count()?;
    contracted.unpersist();
    if let Some(smaller) = smaller {
        smaller.structure.free();
        smaller.values.unpersist();
    }
    Ok(labels)
}

/// The piece of each place, unless it has no edges here, and of each slot.
fn pieces(links: &Links, vertices: &VertexBlock) -> (Arc<Vec<Option<Piece>>>, Arc<Vec<Piece>>) {
    let (places, slots) = (vertices.ids.len(), links.targets.len());
    let mut sets = DisjointSets { parents: (0..(places + slots) as u32).collect() };
    let route = &vertices.routes[links.partition];
    for (slot, place) in links.slots_of(links.partition).zip(route) {
        sets.join(*place, (places + slot) as u32);
    }
    for place in 0..places {
        let mut root = sets.root(place as u32);
        for slot in &links.slots[vertices.edges_of(place)] {
            root = sets.join(root, places as u32 + slot);
        }
    }
    let mut names = vec![Piece::MAX; places + slots];
    for (member, id) in vertices.ids.iter().copied().chain(links.targets.iter()).enumerate() {
        let name = &mut names[sets.root(member as u32) as usize];
        *name = scramble(id).min(*name);
    }
    let mut name_of = |member: usize| names[sets.root(member as u32) as usize];
    let has_edges = |place: usize| !vertices.edges_of(place).is_empty();
    let by_place = (0..places).map(|place| has_edges(place).then(|| name_of(place))).collect();
    (Arc::new(by_place), Arc::new((places..places + slots).map(name_of).collect()))
}

/// What an owner makes of the pieces that its vertices are in.
#[derive(Serialize, Deserialize)]
struct Contracted {
    /// The least piece that each place is in.
    chosen: Vec<Piece>,
    /// Each of those once, with the least id that chose it.
    firsts: Vec<(Piece, VertexId)>,
    /// Pairs of pieces that share a vertex.
    overlaps: Vec<(Piece, Piece)>,
}

impl Contracted {
    fn new(vertices: &VertexBlock, own: &[Option<Piece>], shares: &[(usize, Vec<Piece>)]) -> Self {
        let memberships = || {
            let own = own.iter().enumerate().filter_map(|(place, piece)| Some((place, (*piece)?)));
            own.chain(shares.iter().flat_map(|(from, pieces)| {
                vertices.routes[*from].iter().map(|at| *at as usize).zip(pieces.iter().copied())
            }))
        };
        // No piece's name is greater than that of a member alone.
        let mut chosen: Vec<Piece> = vertices.ids.iter().map(|id| scramble(*id)).collect();
        memberships().for_each(|(place, piece)| chosen[place] = chosen[place].min(piece));
        let (mut overlaps, mut seen) = (Vec::new(), HashSet::default());
        memberships().for_each(|(place, piece)| {
            if piece != chosen[place] && seen.insert((piece, chosen[place])) {
                overlaps.push((piece, chosen[place]));
            }
        });
        let mut seen = HashSet::default();
        let firsts = chosen.iter().copied().zip(vertices.ids.iter().copied());
        Self { firsts: firsts.filter(|(piece, _)| seen.insert(*piece)).collect(), chosen, overlaps }
    }
}

struct DisjointSets {
    parents: Vec<u32>,
}

impl DisjointSets {
    #[inline]
    fn root(&mut self, mut member: u32) -> u32 {
        loop {
            let parent = self.parents[member as usize];
            let grandparent = self.parents[parent as usize];
            if parent == grandparent {
                return parent;
            }
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
    }

    /// Joins the set whose root is `root` with that of `member`, and gives the root of both.
    #[inline]
    fn join(&mut self, root: u32, member: u32) -> u32 {
        let other = self.root(member);
        self.parents[root.max(other) as usize] = root.min(other);
        root.min(other)
    }
}
