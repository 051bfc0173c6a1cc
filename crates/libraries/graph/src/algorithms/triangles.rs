//! Triangle counts.
//!
//! Vertices are ordered by degree, and each looks only at its *later* neighbours. So a triangle is
//! found once, from its first vertex, and no list is longer than the square root of twice the edges.

use std::sync::Arc;

use firesteel::{Record, Result};

use crate::blocks::{Links, VertexBlock};
use crate::numbering::Numbering;
use crate::placement::{KEPT, only, paired};
use crate::{Graph, VertexId};

impl<V: Record, E: Record> Graph<V, E> {
    /// How many triangles each vertex is in. Directions, repeated edges and loops do not count.
    ///
    /// The graph has a third of their sum.
    ///
    /// ```
    /// use firesteel_graph::{Edge, Graph};
    ///
    /// let cx = firesteel::Context::local(2)?;
    /// let edges = cx.parallelize([(1, 2), (2, 3), (1, 3), (3, 4)].map(Edge::from), 2);
    /// let counts = Graph::from_edges(&edges, 2)?.triangle_counts()?;
    /// assert_eq!(counts.vertices().sort_by_key().values().collect()?, [1, 1, 1, 0]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn triangle_counts(&self) -> Result<Graph<u64, E>> {
        self.refuse_if_empty("triangle count")?;
        let simple = self.structure.simplified()?;
        let degrees = simple.at_targets(&simple.out_degrees());
        let with_degrees = paired(&simple.blocks(), &degrees);
        let later = with_degrees.map(|((edges, vertices), degrees)| {
            let ids = |place| {
                let slots = later_slots(&edges.links, &vertices, &degrees, place);
                slots.map(|slot| edges.links.targets.get(slot)).collect()
            };
            Arc::new((0..vertices.ids.len()).map(ids).collect::<Vec<Vec<VertexId>>>())
        });
        let counts = with_degrees.zip_partitions(&simple.at_targets(&later), |own, later| {
            let ((edges, vertices), degrees) = only(own);
            let (by_place, by_slot) = count(&edges.links, &vertices, &degrees, &only(later));
            [(Arc::new(by_place), Arc::new(by_slot))]
        });
        let counts = counts.persist(KEPT);
        let totals = simple.add_at_owners(&counts.keys(), &counts.values());
        let graph = self.with_values(totals).computed()?;
        counts.unpersist();
        simple.free();
        Ok(graph)
    }
}

/// `degrees` has one for each slot.
fn later_slots<'a>(
    links: &'a Links,
    vertices: &VertexBlock,
    degrees: &'a [u64],
    place: usize,
) -> impl Iterator<Item = usize> + use<'a> {
    let slots = &links.slots[vertices.edges_of(place)];
    let own = (slots.len() as u64, vertices.ids[place]);
    let slots = slots.iter().map(|slot| *slot as usize);
    slots.filter(move |slot| (degrees[*slot], links.targets.get(*slot)) > own)
}

/// The triangles that start here, by the place of their first vertex and the slots of the others.
fn count(
    links: &Links,
    vertices: &VertexBlock,
    degrees: &[u64],
    later: &[Vec<VertexId>],
) -> (Vec<u64>, Vec<u64>) {
    let numbering = Numbering::of(later.iter().flatten().copied().chain(links.targets.iter()));
    let mut slot_of = vec![None; numbering.ids.len()];
    for (id, slot) in links.targets.iter().zip(0_u32..) {
        slot_of[numbering.number(id) as usize] = Some(slot);
    }
    // A vertex that has no slot here closes no triangle that starts here.
    let slots = |ids: &Vec<VertexId>| -> Vec<u32> {
        ids.iter().filter_map(|id| slot_of[numbering.number(*id) as usize]).collect()
    };
    let later: Vec<_> = later.iter().map(slots).collect();

    let (mut by_place, mut by_slot) = (vec![0; vertices.ids.len()], vec![0; later.len()]);
    let (mut is_second, mut seconds) = (vec![false; later.len()], Vec::new());
    for (place, total) in by_place.iter_mut().enumerate() {
        seconds.extend(later_slots(links, vertices, degrees, place));
        seconds.iter().for_each(|second| is_second[*second] = true);
        for &second in &seconds {
            for &third in later[second].iter().filter(|third| is_second[**third as usize]) {
                *total += 1;
                by_slot[second] += 1;
                by_slot[third as usize] += 1;
            }
        }
        seconds.drain(..).for_each(|second| is_second[second] = false);
    }
    (by_place, by_slot)
}
