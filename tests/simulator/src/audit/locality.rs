//! Checks that a task waits for its data's place, and that no slot waits longer than that.

use std::collections::BTreeMap;
use std::time::Duration;

use firesteel_scheduler::{AttemptId, Dependency, ExecutorId, Launch, Locality, Mapping, NodeId};

use super::Observation;
use super::books::Books;
use crate::report::{Tally, Verdict, ensure};

/// Where a partition's data is. The executors' hosts are among the hosts.
#[derive(Default)]
pub(super) struct Preference {
    executors: Vec<ExecutorId>,
    hosts: Vec<usize>,
}

impl Books {
    pub(super) fn preference(
        &self,
        id: NodeId,
        partition: usize,
        seen: &Observation,
    ) -> Preference {
        let node = &seen.program[id];
        let executors: Vec<_> = self.holders(id, partition).collect();
        let mut hosts: Vec<_> =
            executors.iter().map(|executor| self.executors[executor].host).collect();
        if hosts.is_empty() && node.checkpoint.is_none() {
            hosts.extend(node.hosts.get(partition).into_iter().flatten());
        }
        if hosts.is_empty() {
            hosts = self.reducer_hosts(node.dependencies(), partition);
        }
        if !hosts.is_empty() {
            return Preference { executors, hosts };
        }
        let parents = node.dependencies().iter().filter_map(|dependency| match dependency {
            // A partition that every task reads attracts none of them.
            Dependency::Narrow { mapping: Mapping::Remainder(1), .. }
                if node.spec.partitions > 1 =>
            {
                None
            }
            Dependency::Narrow { parent, mapping } => {
                Some(mapping.parents(partition).map(|it| (*parent, it)))
            }
            Dependency::Shuffle { .. } => None,
        });
        let mut found =
            parents.flatten().map(|(parent, partition)| self.preference(parent, partition, seen));
        found.find(|preference| !preference.hosts.is_empty()).unwrap_or_default()
    }

    fn reducer_hosts(&self, dependencies: &[Dependency], reducer: usize) -> Vec<usize> {
        let mut bytes: BTreeMap<ExecutorId, u64> = BTreeMap::new();
        for dependency in dependencies {
            let Dependency::Shuffle { writer } = *dependency else { continue };
            for (_, map) in self.outputs.range((writer, 0)..=(writer, usize::MAX)) {
                *bytes.entry(map.output.executor).or_default() +=
                    map.sizes.get(reducer).unwrap_or(&0);
            }
        }
        let total: u64 = bytes.values().sum();
        let large = bytes.iter().filter(|(_, held)| **held > 0 && **held * 100 >= total * 20);
        large.map(|(executor, _)| self.executors[executor].host).collect()
    }

    /// How near a task would be on an executor. One with no preference is always as near as can be.
    pub(super) fn level(
        &self,
        preference: &Preference,
        executor: ExecutorId,
        seen: &Observation,
    ) -> Locality {
        let host = self.executors[&executor].host;
        let rack = seen.scenario.rack_of(host);
        if preference.hosts.is_empty() || preference.executors.contains(&executor) {
            Locality::ProcessLocal
        } else if preference.hosts.contains(&host) {
            Locality::NodeLocal
        } else if rack.is_some()
            && preference.hosts.iter().any(|&it| seen.scenario.rack_of(it) == rack)
        {
            Locality::RackLocal
        } else {
            Locality::Any
        }
    }

    pub(super) fn check_locality(
        &self,
        launch: &Launch,
        seen: &Observation,
        tally: &mut Tally,
    ) -> Verdict {
        let attempt = &self.attempts[&launch.attempt];
        let troubled = self.stages[&attempt.stage].faults.troubled.contains(&launch.partition);
        let Some(preference) = attempt.untried.get(&launch.partition).filter(|_| !troubled) else {
            return Ok(());
        };
        let (task, level) = (launch.task, self.level(preference, launch.executor, seen));
        ensure!(
            LocalityAndOrder,
            launch.locality == level,
            "task {task} is {level:?}, not {:?}",
            launch.locality
        );
        if attempt.barrier || !attempt.same_cluster {
            return Ok(());
        }

        // It has been waiting all along, so every level from the best on offer has had a task.
        let best =
            self.executors.keys().map(|&executor| self.level(preference, executor, seen)).min();
        let waits = &seen.scenario.settings.locality;
        let rack_wait = if seen.scenario.racks { waits.rack } else { Duration::ZERO };
        let levels = [
            (Locality::ProcessLocal, waits.process),
            (Locality::NodeLocal, waits.node),
            (Locality::RackLocal, rack_wait),
        ];
        let passed =
            levels.into_iter().filter(|&(passed, _)| Some(passed) >= best && passed < level);
        let (due, waited): (Duration, _) =
            (passed.map(|(_, wait)| wait).sum(), seen.now - attempt.started);
        if !due.is_zero() {
            tally.count("tasks that waited for locality in vain");
        }
        ensure!(
            LocalityAndOrder,
            waited >= due,
            "task {task} went {level:?} after {waited:?}, not {due:?}"
        );
        Ok(())
    }

    /// Whether an attempt has a task that would take any slot, once its wait is over.
    fn wants_any_slot(&self, id: AttemptId, seen: &Observation) -> bool {
        let attempt = &self.attempts[&id];
        let troubled = &self.stages[&attempt.stage].faults.troubled;
        !attempt.barrier
            && self.is_surely_active(id)
            && self
                .waiting_partitions(attempt.stage, seen)
                .iter()
                .any(|partition| !troubled.contains(partition))
    }

    pub(super) fn watch_for_idle_slots(&mut self, seen: &Observation) {
        let since =
            |before: Option<Duration>, holds: bool| holds.then(|| before.unwrap_or(seen.now));
        for (&id, executor) in &mut self.executors {
            let taken = self.tasks.values().filter(|task| task.launch.executor == id).count();
            executor.free_since = since(executor.free_since, taken < executor.slots);
        }
        let wanting: Vec<_> =
            self.attempts.keys().map(|&id| self.wants_any_slot(id, seen)).collect();
        for (attempt, wants) in self.attempts.values_mut().zip(wanting) {
            attempt.wanting_since = since(attempt.wanting_since, wants);
        }
    }

    pub(super) fn check_no_slot_idled(&self, seen: &Observation) -> Verdict {
        let settings = &seen.scenario.settings;
        let waits = &settings.locality;
        let free = self.executors.values().filter_map(|executor| executor.free_since).min();
        let wanting = self.attempts.values().filter_map(|attempt| attempt.wanting_since).min();
        // The legacy rule is known to leave slots idle, which is why it is not the default.
        if let Some((free, wanting)) = free.zip(wanting)
            && !waits.legacy_reset
            && !self.may_exclude(seen)
        {
            let idle = seen.now - free.max(wanting);
            let limit = waits.process + waits.node + waits.rack + settings.revive_interval;
            ensure!(
                LocalityAndOrder,
                idle <= limit,
                "a slot has been idle beside a task for {idle:?}"
            );
        }
        Ok(())
    }
}
