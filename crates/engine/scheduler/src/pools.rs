//! The order in which attempts get slots. FIFO mode is one pool that is FIFO inside.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use crate::attempt::Attempt;
use crate::{AttemptId, JobId, Mode, Pool, Settings, StageId};

const DEFAULT_POOL: &str = "default";

#[derive(Clone, Copy)]
pub(crate) struct PoolId(usize);

/// An attempt's position within its pool: lowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// Zero in a pool that is FIFO inside.
    running: usize,
    job: JobId,
    stage: StageId,
    attempt: AttemptId,
}

struct Share {
    pool: Pool,
    attempts: usize,
    running: u64,
    /// The attempts that want a slot.
    queue: BTreeSet<Rank>,
}

impl Share {
    fn new(pool: Pool) -> Self {
        Self { pool, attempts: 0, running: 0, queue: BTreeSet::new() }
    }

    fn unconfigured(name: &str) -> Self {
        Self::new(Pool { name: name.to_owned(), mode: Mode::Fifo, weight: 1, min_share: 0 })
    }

    fn is_needy(&self) -> bool {
        self.running < u64::from(self.pool.min_share)
    }

    fn compare(&self, other: &Self) -> Ordering {
        let due = |share: &Self| {
            u64::from(if share.is_needy() {
                share.pool.min_share
            } else {
                share.pool.weight.max(1)
            })
        };
        (other.is_needy().cmp(&self.is_needy()))
            .then((self.running * due(other)).cmp(&(other.running * due(self))))
            .then_with(|| self.pool.name.cmp(&other.pool.name))
    }
}

pub(crate) struct Pools {
    mode: Mode,
    /// The configured pools come first. The entries after them are reused once they are idle.
    shares: Vec<Share>,
    configured: usize,
}

impl Pools {
    pub fn new(settings: &Settings) -> Self {
        let shares: Vec<_> = match settings.mode {
            Mode::Fifo => vec![Share::unconfigured(DEFAULT_POOL)],
            Mode::Fair => settings.pools.iter().cloned().map(Share::new).collect(),
        };
        Self { mode: settings.mode, configured: shares.len(), shares }
    }

    /// Adds an attempt to a pool, which is created if it is unknown.
    pub fn join(&mut self, name: Option<&str>) -> PoolId {
        let name = name.filter(|_| self.mode == Mode::Fair).unwrap_or(DEFAULT_POOL);
        let known = self.shares.iter().position(|share| share.pool.name == name);
        let position = known.unwrap_or_else(|| {
            let idle =
                (self.configured..self.shares.len()).find(|&at| self.shares[at].attempts == 0);
            match idle {
                Some(at) => self.shares[at] = Share::unconfigured(name),
                None => self.shares.push(Share::unconfigured(name)),
            }
            idle.unwrap_or(self.shares.len() - 1)
        });
        self.shares[position].attempts += 1;
        PoolId(position)
    }

    pub fn leave(&mut self, pool: PoolId) {
        self.shares[pool.0].attempts -= 1;
    }

    pub fn task_started(&mut self, pool: PoolId) {
        self.shares[pool.0].running += 1;
    }

    pub fn task_ended(&mut self, pool: PoolId) {
        self.shares[pool.0].running -= 1;
    }

    /// Brings an attempt's place in the queue up to date, after any change to its tasks.
    pub fn requeue(&mut self, id: AttemptId, attempt: &mut Attempt) {
        let share = &mut self.shares[attempt.pool.0];
        let wants_slot =
            !attempt.pending.is_empty() && attempt.turn.is_none_or(|turn| !turn.is_over());
        let running = if share.pool.mode == Mode::Fair { attempt.occupied } else { 0 };
        let rank = Rank { running, job: attempt.job, stage: attempt.stage, attempt: id };
        let rank = wants_slot.then_some(rank);
        if rank != attempt.rank {
            if let Some(former) = std::mem::replace(&mut attempt.rank, rank) {
                share.queue.remove(&former);
            }
            share.queue.extend(rank);
        }
    }

    /// The attempt that has first call on the next slot.
    pub fn first(&self) -> Option<AttemptId> {
        let waiting = self.shares.iter().filter(|share| !share.queue.is_empty());
        Some(waiting.min_by(|a, b| a.compare(b))?.queue.first()?.attempt)
    }

    pub fn in_use(&self) -> usize {
        self.shares.iter().filter(|share| share.attempts > 0).count()
    }
}
