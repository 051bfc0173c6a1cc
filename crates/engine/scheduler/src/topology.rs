//! Hosts and racks, by number, and which of them have a live executor.

use crate::{ExecutorId, Locality, Map};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HostId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RackId(u32);

/// Somewhere that a task may prefer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Executor(ExecutorId),
    Host(HostId),
    Rack(RackId),
}

/// An executor and its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Site {
    pub executor: ExecutorId,
    pub host: HostId,
}

#[derive(Default)]
struct Host {
    name: String,
    rack: Option<RackId>,
    executors: Vec<ExecutorId>,
}

#[derive(Default)]
pub(crate) struct Topology {
    host_ids: Map<String, HostId>,
    hosts: Vec<Host>,
    rack_ids: Map<String, RackId>,
    executors_in_rack: Vec<usize>,
}

impl Topology {
    pub fn host_id(&mut self, name: &str) -> HostId {
        if let Some(&host) = self.host_ids.get(name) {
            return host;
        }
        let host = HostId(self.hosts.len() as u32);
        self.hosts.push(Host { name: name.to_owned(), ..Host::default() });
        self.host_ids.insert(name.to_owned(), host);
        host
    }

    pub fn set_rack(&mut self, host: &str, rack: String) {
        let unused = RackId(self.rack_ids.len() as u32);
        let rack = *self.rack_ids.entry(rack).or_insert(unused);
        self.executors_in_rack.resize(self.rack_ids.len(), 0);
        let host = self.host_id(host);
        let host = &mut self.hosts[host.0 as usize];
        if let Some(former) = host.rack.replace(rack) {
            self.executors_in_rack[former.0 as usize] -= host.executors.len();
        }
        self.executors_in_rack[rack.0 as usize] += host.executors.len();
    }

    pub fn add(&mut self, site: Site) {
        let host = &mut self.hosts[site.host.0 as usize];
        host.executors.push(site.executor);
        if let Some(rack) = host.rack {
            self.executors_in_rack[rack.0 as usize] += 1;
        }
    }

    pub fn remove(&mut self, site: Site) {
        let host = &mut self.hosts[site.host.0 as usize];
        host.executors.retain(|&executor| executor != site.executor);
        if let Some(rack) = host.rack {
            self.executors_in_rack[rack.0 as usize] -= 1;
        }
    }

    pub fn name_of(&self, host: HostId) -> &str {
        &self.hosts[host.0 as usize].name
    }

    pub fn rack_of(&self, host: HostId) -> Option<RackId> {
        self.hosts[host.0 as usize].rack
    }

    pub fn executors_on(&self, host: HostId) -> &[ExecutorId] {
        &self.hosts[host.0 as usize].executors
    }

    pub fn has_executors_in(&self, rack: RackId) -> bool {
        self.executors_in_rack[rack.0 as usize] > 0
    }

    /// What a task must prefer in order to run on `site` at `level`.
    pub fn place(&self, site: Site, level: Locality) -> Option<Place> {
        match level {
            Locality::ProcessLocal => Some(Place::Executor(site.executor)),
            Locality::NodeLocal => Some(Place::Host(site.host)),
            Locality::RackLocal => self.rack_of(site.host).map(Place::Rack),
            Locality::NoPref | Locality::Any => None,
        }
    }

    /// The executor, its host and, if it has one, its rack.
    pub fn places(&self, site: Site) -> impl Iterator<Item = Place> + use<> {
        let rack = self.rack_of(site.host).map(Place::Rack);
        [Place::Executor(site.executor), Place::Host(site.host)].into_iter().chain(rack)
    }
}
