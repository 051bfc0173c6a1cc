//! The lineage graph. A forgotten dataset stays for as long as a retained job may show it.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::Micros;
use crate::events::{Dataset, Site};
use crate::units::short_site;

/// Fused datasets have numbers of their own, which this keeps apart from the others.
const FUSED: u64 = 1 << 52;
const MOST_FORGOTTEN: usize = 100_000;

pub(crate) struct Node {
    pub site: Site,
    pub name: Option<String>,
    pub partitions: usize,
    pub parents: Vec<u64>,
    pub shuffles: bool,
    pub hidden: bool,
    pub is_cached: bool,
    pub was_cached: bool,
    pub cut_at: Option<Micros>,
    /// For the map side of a shuffle, once it has run.
    pub stage: Option<u64>,
    pub shuffled_bytes: u64,
    /// How many stages have computed all of it, and their tasks' time.
    pub computed: (u32, Micros),
    /// Itself, or for a fused dataset those that it is a part of.
    owners: u32,
    fused: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Lineage {
    nodes: HashMap<u64, Node>,
    forgotten: VecDeque<(Micros, u64)>,
}

impl Node {
    fn new(site: Site, partitions: usize) -> Self {
        let (name, parents, shuffles, hidden, is_cached, was_cached, cut_at, stage) =
            Default::default();
        let (shuffled_bytes, computed, owners, fused) = Default::default();
        Self {
            site,
            name,
            partitions,
            parents,
            shuffles,
            hidden,
            is_cached,
            was_cached,
            cut_at,
            stage,
            shuffled_bytes,
            computed,
            owners,
            fused,
        }
    }

    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| short_site(&self.site.to_string()))
    }

    /// What a job that started at `time` could have needed for it.
    pub(crate) fn parents_at(&self, time: Micros) -> &[u64] {
        if self.cut_at.is_some_and(|cut| cut <= time) { &[] } else { &self.parents }
    }
}

impl Lineage {
    pub(crate) fn get(&self, id: u64) -> Option<&Node> {
        self.nodes.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: u64) -> Option<&mut Node> {
        self.nodes.get_mut(&id)
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = (u64, &Node)> {
        self.nodes.iter().map(|(id, node)| (*id, node))
    }

    /// `root` and what it depended on at `time`, nearest first, and `most` at most.
    pub(crate) fn behind(&self, root: u64, time: Micros, most: usize) -> Vec<(u64, &Node)> {
        let mut found = Vec::from_iter(self.get(root).map(|node| (root, node)));
        let (mut seen, mut next) = (HashSet::from_iter([root]), 0);
        while let Some(&(_, node)) = found.get(next).filter(|_| found.len() < most) {
            let parents = node.parents_at(time).iter().filter(|parent| seen.insert(**parent));
            found.extend(parents.filter_map(|parent| Some((*parent, self.get(*parent)?))));
            next += 1;
        }
        found
    }

    pub(super) fn define(&mut self, dataset: Dataset) {
        let Dataset { id, site, partitions, mut parents, shuffles, hidden, fused } = dataset;
        let ids = Vec::from_iter(fused.iter().map(|(id, _)| FUSED | id));
        for (id, (_, site)) in ids.iter().zip(fused) {
            let node = self.nodes.entry(*id).or_insert_with(|| Node::new(site, partitions));
            node.parents = std::mem::replace(&mut parents, vec![*id]);
            node.owners += 1;
        }
        self.nodes.insert(
            id,
            Node {
                parents,
                shuffles,
                hidden,
                owners: 1,
                fused: ids,
                ..Node::new(site, partitions)
            },
        );
    }

    pub(super) fn forget(&mut self, id: u64, now: Micros) {
        self.forgotten.push_back((now, id));
        if self.forgotten.len() > MOST_FORGOTTEN {
            self.clear_one();
        }
    }

    pub(super) fn clear_forgotten_before(&mut self, time: Micros) {
        while self.forgotten.front().is_some_and(|(at, _)| *at < time) {
            self.clear_one();
        }
    }

    /// Notes that a stage has computed `root`, and whatever it reads short of a cache or a shuffle.
    pub(super) fn count_computation(&mut self, root: u64, time: Micros) {
        let (mut pending, mut seen) = (vec![root], HashSet::default());
        while let Some(id) = pending.pop() {
            let is_computed = |node: &&mut Node| {
                id == root || !(node.shuffles || node.is_cached || node.cut_at.is_some())
            };
            if let Some(node) = self.nodes.get_mut(&id).filter(is_computed) {
                node.computed = (node.computed.0 + 1, node.computed.1 + time);
                pending.extend(node.parents.iter().filter(|parent| seen.insert(**parent)));
            }
        }
    }

    fn clear_one(&mut self) {
        let node = self.forgotten.pop_front().and_then(|(_, id)| self.nodes.remove(&id));
        for id in node.into_iter().flat_map(|node| node.fused) {
            let has_owners = self.nodes.get_mut(&id).is_some_and(|node| {
                node.owners = node.owners.saturating_sub(1);
                node.owners > 0
            });
            if !has_owners {
                self.nodes.remove(&id);
            }
        }
    }
}
