//! Deals waiting tasks to free slots.
//!
//! A round offers either one executor, whose task has just ended, or all that have room. They stand
//! in a ring, and each takes one task and goes to the back, which spreads a stage over the cluster.
//! The order of attempts is worked out again after every launch, so FAIR shares hold within a round.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use crate::admission::Admission;
use crate::cluster::Task;
use crate::delay::LEVELS;
use crate::pending::Taken;
use crate::{AttemptId, Command, ExecutorId, Launch, Locality, Scheduler, TaskId};

/// An attempt goes through the levels with its ordinary tasks, then with its speculative ones.
const PASSES: usize = 2 * LEVELS.len();

pub(crate) struct Offers {
    /// Whether to offer every free slot at the end of this event.
    pub everything: bool,
    /// The executor whose task ended in this event.
    pub freed: Option<ExecutorId>,
    /// When to offer every free slot again.
    pub at: Option<Duration>,
    random: u64,
    ring: VecDeque<ExecutorId>,
    /// The attempts that have had a turn in this round.
    visited: Vec<AttemptId>,
    next_task: u64,
}

/// An attempt's part in one round.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pass: usize,
    level_before: Locality,
    best_launched: Option<Locality>,
    refused: bool,
}

impl Turn {
    pub fn is_over(&self) -> bool {
        self.pass == PASSES
    }
}

struct Placement {
    task: Taken,
    executor: ExecutorId,
    level: Locality,
    speculative: bool,
}

/// A task with no preference is as well placed as it can be. That also keeps its launch from cutting
/// short the wait of tasks that have one.
fn reported(level: Locality) -> Locality {
    if level == Locality::NoPref { Locality::ProcessLocal } else { level }
}

impl Offers {
    pub fn new(seed: u64) -> Self {
        let (ring, visited) = (VecDeque::new(), Vec::new());
        Self { everything: false, freed: None, at: None, random: seed, ring, visited, next_task: 0 }
    }

    pub fn no_later_than(&mut self, time: Duration) {
        self.at = Some(self.at.map_or(time, |at| at.min(time)));
    }

    fn shuffle_ring(&mut self) {
        for last in (1..self.ring.len()).rev() {
            // SplitMix64.
            self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            self.ring.swap(last, (((mixed >> 32) * (last as u64 + 1)) >> 32) as usize);
        }
    }
}

impl Scheduler {
    pub(crate) fn make_offers(&mut self) {
        let freed = self.offers.freed.take();
        if self.pools.first().is_none() {
            (self.offers.everything, self.offers.at) = (false, None);
            return;
        }
        let freed = freed.filter(|&id| self.cluster.get(id).is_some_and(|it| it.free_slots() > 0));
        if freed.is_some() && !self.offers.everything {
            self.offers.ring.extend(freed);
            self.run_round(false);
        }
        if take(&mut self.offers.everything) {
            self.offers.ring.extend(self.cluster.free());
            self.offers.shuffle_ring();
            self.run_round(true);
        }
        // Exclusion can strand a task while no slot is free, and the same timer looks into that.
        let worth_a_look = self.cluster.free_slots() > 0 || self.settings.exclusion.is_some();
        if worth_a_look && self.pools.first().is_some() {
            self.offers.no_later_than(self.after(self.settings.revive_interval));
        } else {
            self.offers.at = None;
        }
    }

    fn run_round(&mut self, everything: bool) {
        while !self.offers.ring.is_empty()
            && let Some(id) = self.pools.first()
        {
            let free_slots = self.cluster.free_slots();
            let attempt = self.attempts.get_mut(&id).expect("a queued attempt is active");
            let turn = attempt.turn.get_or_insert_with(|| {
                self.offers.visited.push(id);
                let level_before = attempt.delay.level();
                Turn { pass: 0, level_before, best_launched: None, refused: false }
            });
            if !attempt.barrier {
                self.launch_next(id);
            } else if attempt.pending.len() > free_slots {
                turn.pass = PASSES;
                self.pools.requeue(id, attempt);
            } else if everything {
                while self.launch_next(id) {}
            } else {
                self.offers.everything = true;
                break;
            }
        }
        self.offers.ring.clear();
        while let Some(id) = self.offers.visited.pop() {
            self.end_turn(id, everything);
        }
    }

    /// Launches one of an attempt's tasks, or ends its turn if it will take no slot in the ring.
    fn launch_next(&mut self, id: AttemptId) -> bool {
        let placement = self.place_next(id);
        let attempt = self.attempts.get_mut(&id).expect("a queued attempt is active");
        let Some(Placement {
            task: Taken { index, number, suspect },
            executor,
            level,
            speculative,
        }) = placement
        else {
            self.pools.requeue(id, attempt);
            return false;
        };
        let task = TaskId(self.offers.next_task);
        self.offers.next_task += 1;
        attempt.launched = true;
        attempt.occupied += 1;
        if self.settings.locality.legacy_reset && level != Locality::NoPref {
            attempt.delay.restart(level, self.now);
        }
        self.pools.task_started(attempt.pool);
        self.pools.requeue(id, attempt);

        let (stage, started) = (attempt.stage, self.now);
        let running = Task { id: task, attempt: id, stage, index, started, records: 0, suspect };
        self.cluster.occupy(executor, running);
        let stage = &mut self.stages[stage];
        stage.run.add_running(index, task, executor);
        self.commands.push_back(Command::Launch(Launch {
            task,
            executor,
            attempt: id,
            partition: stage.partition(index),
            number,
            locality: reported(level),
            speculative,
        }));
        true
    }

    fn place_next(&mut self, id: AttemptId) -> Option<Placement> {
        let attempt = &mut **self.attempts.get_mut(&id)?;
        let (turn, pending, ring) =
            (attempt.turn.as_mut()?, &mut attempt.pending, &mut self.offers.ring);
        let allowed = match attempt.barrier {
            true => Locality::Any,
            false => attempt.delay.allowed(pending, &self.settings.locality, self.now),
        };
        let admission = Admission::new(&self.cluster, &self.settings, &attempt.exclusions);
        while !turn.is_over() {
            let (level, speculative) =
                (LEVELS[turn.pass % LEVELS.len()], turn.pass >= LEVELS.len());
            if (level <= allowed || level == Locality::NoPref) && pending.has(level, speculative) {
                for _ in 0..ring.len() {
                    let executor = self.cluster.get(ring.pop_front()?)?;
                    let place = self.cluster.topology.place(executor.site, level);
                    let task = pending
                        .take((level, place), speculative, |it| admission.admits(it, executor));
                    if task.is_none() || executor.free_slots() > 1 {
                        ring.push_back(executor.site.executor);
                    }
                    if let Some(task) = task {
                        let best = turn.best_launched.unwrap_or(Locality::Any);
                        turn.best_launched = Some(best.min(reported(level)));
                        return Some(Placement {
                            task,
                            executor: executor.site.executor,
                            level,
                            speculative,
                        });
                    }
                }
            }
            turn.pass += 1;
        }
        turn.refused = allowed != Locality::Any && !pending.is_empty();
        None
    }

    /// Restarts an attempt's locality wait if it is getting all the slots that it can use.
    fn end_turn(&mut self, id: AttemptId, everything: bool) {
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        let Some(turn) = attempt.turn.take() else { return };
        self.pools.requeue(id, attempt);
        let (delay, waits) = (&mut attempt.delay, &self.settings.locality);
        if turn.refused {
            delay.refused = true;
            self.offers.no_later_than(delay.end(waits));
        } else if let Some(level) = turn.best_launched
            && !waits.legacy_reset
            && (everything || !delay.refused)
        {
            delay.restart(level, self.now);
        }
        // Slots that it turned down earlier may now be good enough, and need not wait for the timer.
        if !everything && delay.refused && !attempt.pending.is_empty() {
            self.offers.everything |=
                delay.allowed(&mut attempt.pending, waits, self.now) > turn.level_before;
        }
    }
}
