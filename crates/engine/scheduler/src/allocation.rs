//! Dynamic allocation: more executors while tasks wait, and fewer once they hold nothing needed.

use std::time::Duration;

use crate::cluster::Executor;
use crate::{Dynamic, Map, Scheduler};

#[derive(Default)]
pub(crate) struct Allocation {
    /// When to look again.
    pub at: Option<Duration>,
    /// While tasks wait: when to ask for more, and how many.
    next_step: Option<(Duration, usize)>,
}

impl Scheduler {
    /// The hosts that waiting tasks would like, with how many would like each.
    pub fn hosts_in_demand(&self) -> Vec<(&str, usize)> {
        let mut demand = Map::default();
        for attempt in self.attempts.values().filter(|attempt| attempt.active) {
            for (host, tasks) in attempt.pending.by_host() {
                *demand.entry(self.cluster.topology.name_of(host)).or_default() += tasks;
            }
        }
        demand.into_iter().filter(|(_, tasks)| *tasks > 0).collect()
    }

    pub(crate) fn allocate(&mut self) {
        let Some(rules) = self.settings.dynamic else { return };
        let active = self.attempts.values().filter(|attempt| attempt.active);
        let waiting: usize = active.map(|attempt| attempt.pending.len()).sum();
        let running: usize = self.cluster.executors().map(|executor| executor.tasks.len()).sum();
        let needed = ((waiting + running) as f64 / rules.tasks_per_executor).ceil() as usize;
        // A gang starts only when all of it fits, whatever the ratio.
        let has_gang = self.attempts.values().any(|it| it.active && it.barrier && !it.launched);
        let is_too_small = has_gang && self.cluster.free_slots() < waiting;
        let needed = needed.max(if is_too_small { self.cluster.executors().len() + 1 } else { 0 });
        let needed = needed.clamp(rules.least, rules.most.max(rules.least));

        if waiting == 0 {
            self.allocation.next_step = None;
        } else {
            self.grow(&rules, needed);
        }
        self.withdraw_requests(needed);
        self.release_idle(&rules, needed);
        let period = rules.backlog_timeout.min(rules.idle_timeout) / 4;
        self.allocation.at =
            Some(self.after(period.clamp(Duration::from_millis(10), Duration::from_secs(1))));
    }

    /// One, then two, then four, so that a short burst costs little and a long one is soon met.
    fn grow(&mut self, rules: &Dynamic, needed: usize) {
        let first = (self.after(rules.backlog_timeout), 1);
        let (due, step) = *self.allocation.next_step.get_or_insert(first);
        if self.now >= due && self.supply.wanted < needed {
            self.supply.wanted = needed.min(self.supply.wanted + step);
            self.allocation.next_step =
                Some((self.after(rules.sustained_backlog_timeout), step.saturating_mul(2)));
            self.replace_within_budget();
        }
    }

    fn release_idle(&mut self, rules: &Dynamic, needed: usize) {
        let has_idled = |executor: &&Executor| {
            let is_caching = self.blocks.any_on(executor.site.executor);
            let holds = [
                (is_caching, rules.cached_idle_timeout),
                (!executor.shuffles.is_empty(), rules.shuffle_idle_timeout),
            ];
            let timeouts =
                holds.into_iter().filter_map(|(holds, timeout)| holds.then_some(timeout));
            let timeout = timeouts.fold(rules.idle_timeout, Duration::max);
            executor.tasks.is_empty() && self.now - executor.last_busy >= timeout
        };
        let mut idle =
            Vec::from_iter(self.cluster.executors().filter(has_idled).map(|it| it.site.executor));
        idle.sort_unstable();
        idle.truncate(self.cluster.executors().len().saturating_sub(needed));
        for executor in idle {
            self.supply.wanted = self.supply.wanted.saturating_sub(1).max(rules.least);
            self.dismiss(executor);
        }
    }
}
