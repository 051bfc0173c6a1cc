//! The tasks of one attempt that are waiting for a slot, indexed by where they would like to run.
//!
//! A task is queued under every place that it prefers. Taking it only voids its ticket, and the
//! entries left behind are dropped as they come to the front, so no step searches a queue. Tasks that
//! cannot run just anywhere have their own queues for each [`Restriction`], for the same reason.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use crate::Locality;
use crate::admission::Restriction;
use crate::cluster::Cluster;
use crate::delay::LEVELS;
use crate::topology::Place;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    index: u32,
    ticket: u32,
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// Odd while the task is waiting. Only entries that carry this ticket are valid.
    ticket: u32,
    launches: u32,
}

/// Lowest index first. Tasks nearly always arrive in order, which needs no heap.
#[derive(Default)]
struct Queue {
    in_order: VecDeque<Entry>,
    out_of_order: BinaryHeap<Reverse<Entry>>,
}

impl Queue {
    fn push(&mut self, entry: Entry) {
        if self.in_order.back().is_none_or(|last| *last <= entry) {
            self.in_order.push_back(entry);
        } else {
            self.out_of_order.push(Reverse(entry));
        }
    }

    fn first(&mut self, records: &[Record]) -> Option<usize> {
        let void = |entry: &Entry| records[entry.index as usize].ticket != entry.ticket;
        while self.in_order.front().is_some_and(void) {
            self.in_order.pop_front();
        }
        while self.out_of_order.peek().is_some_and(|entry| void(&entry.0)) {
            self.out_of_order.pop();
        }
        let heads = [self.in_order.front(), self.out_of_order.peek().map(|entry| &entry.0)];
        heads.into_iter().flatten().map(|entry| entry.index as usize).min()
    }
}

#[derive(Default)]
struct Queues {
    executors: BTreeMap<Place, Queue>,
    hosts: BTreeMap<Place, Queue>,
    racks: BTreeMap<Place, Queue>,
    /// Places with no live executor, which are not worth waiting for until one comes.
    dormant: BTreeMap<Place, Queue>,
    no_preference: Queue,
    with_preference: Queue,
}

impl Queues {
    fn live(&mut self, place: Place) -> &mut BTreeMap<Place, Queue> {
        match place {
            Place::Executor(_) => &mut self.executors,
            Place::Host(_) => &mut self.hosts,
            Place::Rack(_) => &mut self.racks,
        }
    }

    fn first(
        &mut self,
        level: Locality,
        place: Option<Place>,
        records: &[Record],
    ) -> Option<usize> {
        match (level, place) {
            (Locality::NoPref, _) => self.no_preference.first(records),
            (Locality::Any, _) => self.with_preference.first(records),
            (_, Some(place)) => self.live(place).get_mut(&place)?.first(records),
            (_, None) => None,
        }
    }

    fn has(&mut self, level: Locality, records: &[Record]) -> bool {
        let places = match level {
            Locality::ProcessLocal => &mut self.executors,
            Locality::NodeLocal => &mut self.hosts,
            Locality::RackLocal => &mut self.racks,
            Locality::NoPref | Locality::Any => return self.first(level, None, records).is_some(),
        };
        while let Some(mut queue) = places.first_entry() {
            if queue.get_mut().first(records).is_some() {
                return true;
            }
            queue.remove();
        }
        false
    }

    fn any(&mut self, records: &[Record]) -> Option<usize> {
        self.no_preference.first(records).or_else(|| self.with_preference.first(records))
    }
}

/// A task that has been taken for launch.
pub(crate) struct Taken {
    pub index: usize,
    /// How many times it was taken before.
    pub number: u32,
    pub suspect: bool,
}

pub(crate) struct Pending {
    records: Vec<Record>,
    len: usize,
    unrestricted: Queues,
    restricted: BTreeMap<Restriction, Queues>,
}

impl Pending {
    pub fn new(width: usize) -> Self {
        let records = vec![Record::default(); width];
        Self { records, len: 0, unrestricted: Queues::default(), restricted: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many tasks wait for each host. It looks at every one.
    pub fn by_host(&self) -> impl Iterator<Item = (crate::topology::HostId, usize)> {
        let is_valid = |entry: &&Entry| self.records[entry.index as usize].ticket == entry.ticket;
        self.unrestricted.hosts.iter().chain(&self.unrestricted.dormant).filter_map(
            move |(place, queue)| {
                let Place::Host(host) = place else { return None };
                let entries =
                    queue.in_order.iter().chain(queue.out_of_order.iter().map(|it| &it.0));
                Some((*host, entries.filter(is_valid).count()))
            },
        )
    }

    pub fn contains(&self, index: usize) -> bool {
        self.records[index].ticket % 2 == 1
    }

    /// Queues a task, in place of any earlier entry. `places` is `None` if it has no preference.
    pub fn push(
        &mut self,
        index: usize,
        restriction: Option<Restriction>,
        places: Option<&[Place]>,
        cluster: &Cluster,
    ) {
        self.remove(index);
        self.len += 1;
        self.records[index].ticket += 1;
        let entry = Entry { index: index as u32, ticket: self.records[index].ticket };
        let queues = match restriction {
            Some(restriction) => self.restricted.entry(restriction).or_default(),
            None => &mut self.unrestricted,
        };
        let Some(places) = places else { return queues.no_preference.push(entry) };
        queues.with_preference.push(entry);
        for &place in places {
            let by_place =
                if cluster.is_live(place) { queues.live(place) } else { &mut queues.dormant };
            by_place.entry(place).or_default().push(entry);
        }
    }

    pub fn remove(&mut self, index: usize) {
        if self.contains(index) {
            self.len -= 1;
            self.records[index].ticket += 1;
            if !self.restricted.is_empty() {
                self.restricted.retain(|_, queues| queues.any(&self.records).is_some());
            }
        }
    }

    /// Whether an ordinary task, or else a speculative one, has a live place to run at `level`.
    pub fn has(&mut self, level: Locality, speculative: bool) -> bool {
        (!speculative && self.unrestricted.has(level, &self.records))
            || self.restricted.iter_mut().any(|(restriction, queues)| {
                restriction.is_speculative() == speculative && queues.has(level, &self.records)
            })
    }

    pub fn best_level(&mut self) -> Locality {
        LEVELS.into_iter().find(|&level| self.has(level, false)).unwrap_or(Locality::Any)
    }

    /// Takes the lowest task that is queued at `level` under `place` and that the slot `admits`.
    pub fn take(
        &mut self,
        (level, place): (Locality, Option<Place>),
        speculative: bool,
        admits: impl Fn(&Restriction) -> bool,
    ) -> Option<Taken> {
        let mut best = None;
        if !speculative {
            let first = self.unrestricted.first(level, place, &self.records);
            best = first.filter(|_| admits(&Restriction::NONE)).map(|index| (index, false));
        }
        for (restriction, queues) in &mut self.restricted {
            if restriction.is_speculative() == speculative
                && let Some(index) = queues.first(level, place, &self.records)
                && best.is_none_or(|(best, _)| index < best)
                && admits(restriction)
            {
                best = Some((index, restriction.suspect));
            }
        }
        let (index, suspect) = best?;
        self.remove(index);
        let number = self.records[index].launches;
        self.records[index].launches += 1;
        Some(Taken { index, number, suspect })
    }

    /// An ordinary task whose restriction passes `test`.
    pub fn find(&mut self, test: impl Fn(&Restriction) -> bool) -> Option<usize> {
        let unrestricted = (&Restriction::NONE, &mut self.unrestricted);
        self.restricted
            .iter_mut()
            .chain([unrestricted])
            .filter(|(restriction, _)| !restriction.is_speculative())
            .find_map(|(restriction, queues)| {
                queues.any(&self.records).filter(|_| test(restriction))
            })
    }

    /// Follows a place getting its first executor, or losing its last.
    pub fn set_live(&mut self, place: Place, live: bool) {
        for queues in self.restricted.values_mut().chain([&mut self.unrestricted]) {
            if live && let Some(queue) = queues.dormant.remove(&place) {
                queues.live(place).insert(place, queue);
            } else if !live
                && let Some(queue) = queues.live(place).remove(&place)
                && !matches!(place, Place::Executor(_))
            {
                queues.dormant.insert(place, queue);
            }
        }
    }
}
