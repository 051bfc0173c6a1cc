//! Combines messages by address, at a cost that follows their number and not the graph's size.

use std::{iter, mem};

use firesteel::Accumulate;
use serde::{Deserialize, Serialize};

use super::positions::Positions;
use crate::VertexId;
use crate::blocks::{Links, VertexBlock};
use crate::placement::owner;

/// Sorting a message costs about as much as clearing and scanning this many addresses.
const ADDRESSES_PER_MESSAGE: usize = 16;

/// Small parcels fit a shuffle's chunks, and are unpacked while they are in the processor's cache.
const FULL_PARCEL: usize = 240;

/// Adding many messages in one loop overlaps their cache misses, as a loop for each vertex cannot.
const MESSAGES_AT_ONCE: usize = 1024;

/// Combines the messages for each address below `size`, in the order in which they came.
pub(super) struct Mailbox<M> {
    size: usize,
    /// Those not yet added to the totals, which they are once there are more than `most_listed`.
    listed: Vec<(u32, M)>,
    most_listed: usize,
    /// Empty while messages are few. Then a total for every address, and whether it has had any.
    totals: Vec<M>,
    used: Vec<bool>,
}

impl<M: Accumulate> Mailbox<M> {
    pub(super) fn new(size: usize) -> Self {
        let most_listed = size / ADDRESSES_PER_MESSAGE;
        Self { size, listed: Vec::new(), most_listed, totals: Vec::new(), used: Vec::new() }
    }

    #[inline]
    pub(super) fn put(&mut self, messages: impl Iterator<Item = (u32, M)>) {
        self.listed.extend(messages);
        if self.listed.len() > self.most_listed {
            self.add_listed();
        }
    }

    #[inline(never)]
    fn add_listed(&mut self) {
        self.totals.resize_with(self.size, M::default);
        self.used.resize(self.size, false);
        let (totals, used) = (&mut self.totals[..self.size], &mut self.used[..self.size]);
        for (address, message) in self.listed.drain(..) {
            totals[address as usize].merge(message);
            used[address as usize] = true;
        }
        self.most_listed = MESSAGES_AT_ONCE;
    }

    /// The addresses that have messages, in order, and the total of each.
    pub(super) fn into_sorted(mut self) -> (Positions, Vec<M>) {
        if self.totals.is_empty() {
            let listed = combined(self.listed);
            let addresses = listed.iter().map(|(address, _)| *address).collect();
            return (addresses, listed.into_iter().map(|(_, total)| total).collect());
        }
        self.add_listed();
        let Self { mut totals, used, size, .. } = self;
        if !used.contains(&false) {
            return (Positions::all(size), totals);
        }
        let addresses: Positions = (0..size as u32).filter(|at| used[*at as usize]).collect();
        addresses.iter().enumerate().for_each(|(to, from)| totals.swap(to, from));
        totals.truncate(addresses.len());
        (addresses, totals)
    }
}

fn combined<K: Ord + Copy, M: Accumulate>(mut messages: Vec<(K, M)>) -> Vec<(K, M)> {
    messages.sort_by_key(|(address, _)| *address);
    messages.dedup_by(|later, first| {
        let is_same = later.0 == first.0;
        if is_same {
            first.1.merge(mem::take(&mut later.1));
        }
        is_same
    });
    messages
}

/// Some of what one partition sends to one other in a superstep.
#[derive(Serialize, Deserialize)]
pub(super) struct Parcel<M> {
    from: usize,
    /// For each of `along_edges`, how far past `start` it is on the route from the sender.
    start: usize,
    positions: Positions,
    along_edges: Vec<M>,
    by_id: Vec<(VertexId, M)>,
}

impl<M: Accumulate> Parcel<M> {
    /// Gives `post` each parcel with its partition, given the messages for slots and those for ids.
    pub(super) fn pack(
        links: &Links,
        by_slot: Mailbox<M>,
        by_id: Vec<(VertexId, M)>,
        mut post: impl FnMut(usize, Self),
    ) {
        let (from, (slots, messages)) = (links.partition, by_slot.into_sorted());
        let (mut messages, mut packed) = (messages.into_iter(), 0);
        for (to, route) in links.owners() {
            while (slots.get(packed) as usize) < route.end {
                let first = slots.get(packed) as usize;
                let end = route.end.min(slots.get(packed + FULL_PARCEL) as usize);
                let (start, positions) = (first - route.start, slots.within(first..end));
                let along_edges = messages.by_ref().take(positions.len()).collect();
                packed += positions.len();
                post(to, Self { from, start, positions, along_edges, by_id: Vec::new() });
            }
        }
        let by_id = by_id.into_iter().map(|(id, it)| ((owner(id, links.partitions()), id), it));
        let mut by_id = combined(by_id.collect()).into_iter().peekable();
        while let Some(&((to, _), _)) = by_id.peek() {
            let own = iter::from_fn(|| by_id.next_if(|((owner, _), _)| *owner == to));
            let by_id = own.take(FULL_PARCEL).map(|((_, id), message)| (id, message)).collect();
            let (positions, along_edges) = Default::default();
            post(to, Self { from, start: 0, positions, along_edges, by_id });
        }
    }

    pub(super) fn len(&self) -> usize {
        self.along_edges.len() + self.by_id.len()
    }

    /// Puts its messages at the places of their vertices. Fails with an id that has none.
    pub(super) fn unpack(
        &self,
        vertices: &VertexBlock,
        inbox: &mut Mailbox<M>,
    ) -> Result<(), VertexId> {
        let route = &vertices.routes[self.from][self.start..];
        inbox.put(self.positions.iter().map(|at| route[at]).zip(self.along_edges.iter().cloned()));
        for (id, message) in &self.by_id {
            let place = vertices.place_of(*id).ok_or(*id)?;
            inbox.put([(place as u32, message.clone())].into_iter());
        }
        Ok(())
    }
}
