//! One superstep of one partition.

use std::borrow::Cow;
use std::iter;
use std::sync::Arc;

use firesteel::{Accumulate, Record};
use serde::{Deserialize, Serialize};

use super::mailbox::{Mailbox, Parcel};
use super::positions::{END, Positions};
use super::program::{Outbox, Vertex, VertexProgram};
use crate::VertexId;
use crate::blocks::{EdgeBlock, VertexBlock};

/// What the driver tells every task of a superstep.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Facts<A> {
    pub(super) superstep: u64,
    pub(super) num_vertices: u64,
    pub(super) aggregated: A,
    /// Whether the base has the last superstep's changes in it already.
    pub(super) base_is_new: bool,
}

/// What tasks tell the driver.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally<A> {
    pub(super) active: u64,
    pub(super) awake: u64,
    pub(super) messages: u64,
    /// How many changes of earlier supersteps were copied.
    pub(super) carried: u64,
    pub(super) aggregate: A,
    /// An id that was sent a message, and is no vertex's.
    pub(super) stranger: Option<VertexId>,
}

impl<A: Accumulate> Accumulate for Tally<A> {
    fn merge(&mut self, other: Self) {
        self.active += other.active;
        self.awake += other.awake;
        self.messages += other.messages;
        self.carried += other.carried;
        self.aggregate.merge(other.aggregate);
        self.stranger = self.stranger.or(other.stranger);
    }
}

/// What a superstep leaves in a partition.
#[derive(Serialize, Deserialize)]
pub(super) struct Superstep<V, M, A> {
    /// The places, in order, whose values are no longer the base's, and those values.
    changed: Positions,
    values: Vec<V>,
    /// The places, in order, of the vertices that have not halted.
    awake: Positions,
    /// The messages for the partition's own vertices, and those for other partitions.
    kept: Vec<Parcel<M>>,
    pub(super) posted: Vec<(usize, Arc<Parcel<M>>)>,
    pub(super) tally: Tally<A>,
}

impl<V, M, A: Default> Default for Superstep<V, M, A> {
    fn default() -> Self {
        let (changed, values, awake, kept, posted) = Default::default();
        Self { changed, values, awake, kept, posted, tally: Tally::default() }
    }
}

impl<V: Record, M: Accumulate, A: Accumulate> Superstep<V, M, A> {
    pub(super) fn laid_over(&self, base: &[V]) -> Vec<V> {
        let mut values = base.to_vec();
        let changes = self.changed.iter().zip(&self.values);
        changes.for_each(|(place, value)| values[place].clone_from(value));
        values
    }

    pub(super) fn next<P, E: Record>(
        &self,
        program: &P,
        facts: &Facts<A>,
        edges: &EdgeBlock<E>,
        vertices: &VertexBlock,
        base: &[V],
        received: impl Iterator<Item = Arc<Parcel<M>>>,
    ) -> Self
    where
        P: VertexProgram<E, Value = V, Message = M, Aggregate = A>,
    {
        let (mut next, links) = (Self::default(), &*edges.links);
        let mut inbox = Mailbox::new(base.len());
        let mut unpack = |parcel: &Parcel<M>| {
            next.tally.stranger = next.tally.stranger.or(parcel.unpack(vertices, &mut inbox).err());
        };
        self.kept.iter().for_each(&mut unpack);
        received.for_each(|parcel| unpack(&parcel));
        let (addressees, messages) = inbox.into_sorted();
        let (everyone, nobody) = (Positions::all(base.len()), Positions::all(0));
        let awake = if facts.superstep == 0 { &everyone } else { &self.awake };

        let (old, mut unread) = (if facts.base_is_new { &nobody } else { &self.changed }, 0);
        next.values.reserve_exact(old.len().max(awake.len()).max(addressees.len()));
        let by_slot = Mailbox::new(links.targets.len());
        let mut outbox = Outbox { by_slot, by_id: Vec::new(), aggregate: A::default() };
        for (place, message) in active(awake, &addressees, messages) {
            while old.get(unread) < place {
                next.carry(old.get(unread), &self.values[unread]);
                unread += 1;
            }
            let earlier = (old.get(unread) == place).then(|| &self.values[unread]);
            let own_edges = vertices.edges_of(place as usize);
            let mut vertex = Vertex {
                id: vertices.ids[place as usize],
                value: Cow::Borrowed(earlier.unwrap_or(&base[place as usize])),
                slots: &links.slots[own_edges.clone()],
                edge_values: &edges.values[own_edges],
                targets: &links.targets,
                facts,
                outbox: &mut outbox,
                has_halted: false,
            };
            program.compute(&mut vertex, message);
            next.tally.active += 1;
            if !vertex.has_halted {
                next.awake.push(place);
            }
            if let Cow::Owned(value) = vertex.value {
                next.changed.push(place);
                next.values.push(value);
                unread += usize::from(earlier.is_some());
            }
        }
        (unread..old.len()).for_each(|at| next.carry(old.get(at), &self.values[at]));
        next.values.shrink_to_fit();

        (next.tally.awake, next.tally.aggregate) = (next.awake.len() as u64, outbox.aggregate);
        Parcel::pack(links, outbox.by_slot, outbox.by_id, |to, parcel| {
            next.tally.messages += parcel.len() as u64;
            if to == links.partition {
                next.kept.push(parcel);
            } else {
                next.posted.push((to, Arc::new(parcel)));
            }
        });
        next
    }

    fn carry(&mut self, place: u32, value: &V) {
        self.changed.push(place);
        self.values.push(value.clone());
        self.tally.carried += 1;
    }
}

/// The places in either list, in order, each with its message if it has one.
#[inline]
fn active<M>(
    awake: &Positions,
    addressees: &Positions,
    messages: Vec<M>,
) -> impl Iterator<Item = (u32, Option<M>)> {
    let (mut messages, mut next_awake, mut next_addressee) = (messages.into_iter(), 0, 0);
    iter::from_fn(move || {
        let (awake, addressee) = (awake.get(next_awake), addressees.get(next_addressee));
        let place = Some(awake.min(addressee)).filter(|place| *place != END)?;
        next_awake += usize::from(awake == place);
        next_addressee += usize::from(addressee == place);
        Some((place, if addressee == place { messages.next() } else { None }))
    })
}
