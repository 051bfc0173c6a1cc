//! Copies tasks that are much slower than their peers. The first success wins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use crate::attempt::Attempt;
use crate::cluster::Task;
use crate::topology::Site;
use crate::{Scheduler, Speculation};

/// A task that reads records at more than this share of the average rate is large, not slow.
const EFFICIENT_RATE: f64 = 0.75;
/// Such a task is copied all the same once it has run for this many times the threshold.
const EFFICIENT_GRACE: f64 = 2.0;

/// How the successful tasks of an attempt went.
#[derive(Default)]
pub(crate) struct Successes {
    /// The durations are split at the median, so that finding it costs nothing.
    shorter: BinaryHeap<Duration>,
    longer: BinaryHeap<Reverse<Duration>>,
    records: f64,
    seconds: f64,
}

impl Successes {
    pub fn add(&mut self, duration: Duration, records: u64) {
        self.records += records as f64;
        self.seconds += duration.as_secs_f64();
        self.shorter.push(duration);
        self.longer.extend(self.shorter.pop().map(Reverse));
        if self.longer.len() > self.shorter.len() + 1 {
            self.shorter.extend(self.longer.pop().map(|shortest| shortest.0));
        }
    }

    /// The seconds after which a task is slow, once enough of `tasks` have succeeded to tell.
    fn threshold(&self, tasks: usize, rules: &Speculation) -> Option<f64> {
        let enough =
            self.shorter.len() + self.longer.len() >= (rules.quantile * tasks as f64) as usize;
        let median = self.longer.peek().filter(|_| enough)?.0;
        Some((rules.multiplier * median.as_secs_f64()).max(rules.min_task_runtime.as_secs_f64()))
    }

    fn is_efficient(&self, records: u64, seconds: f64) -> bool {
        self.records > 0.0
            && records as f64 * self.seconds > EFFICIENT_RATE * self.records * seconds
    }
}

impl Scheduler {
    pub(crate) fn arm_speculation(&mut self) {
        let Some(rules) = &self.settings.speculation else { return };
        self.speculate_at = match self.attempts.is_empty() {
            true => None,
            false => self.speculate_at.or(Some(self.after(rules.interval))),
        };
    }

    pub(crate) fn speculate(&mut self) {
        let Some(rules) = self.settings.speculation else { return };
        for id in self.active_attempts() {
            for (index, original) in self.stragglers(&self.attempts[&id], &rules) {
                self.enqueue(id, index, Some(original));
            }
        }
    }

    /// The slow tasks of an attempt's stage that have no copy, running or waiting.
    fn stragglers(&self, attempt: &Attempt, rules: &Speculation) -> Vec<(usize, Site)> {
        let measured = attempt.successes.threshold(attempt.size, rules);
        let unable_to_tell = measured.is_none() && rules.duration_threshold.is_none();
        if attempt.barrier || attempt.stale.is_some() || unable_to_tell {
            return Vec::new();
        }
        let is_slow = |task: &Task, slots: usize| {
            let elapsed = self.now - task.started;
            let seconds = elapsed.as_secs_f64();
            let Some(threshold) = measured else {
                return attempt.size <= slots
                    && rules.duration_threshold.is_some_and(|limit| elapsed > limit);
            };
            let spared = rules.efficiency && attempt.successes.is_efficient(task.records, seconds);
            seconds > if spared { EFFICIENT_GRACE * threshold } else { threshold }
        };
        let running = self.stages[attempt.stage].run.running.iter();
        let mut stragglers: Vec<_> = running
            .filter(|&(&index, copies)| copies.second.is_none() && !attempt.pending.contains(index))
            .filter_map(|(&index, copies)| {
                let executor = self.cluster.get(copies.first.1)?;
                let task = executor.tasks.iter().find(|task| task.id == copies.first.0)?;
                is_slow(task, executor.slots).then_some((index, executor.site))
            })
            .collect();
        stragglers.sort_unstable();
        stragglers
    }
}
