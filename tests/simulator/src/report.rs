//! What a run reports: a broken invariant, or a count of what it exercised.

use std::collections::BTreeMap;
use std::fmt;

/// A promise that holds after every event of every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// A successful job returns each partition once, and all from one version of every map output.
    Answer,
    /// An unfinished job is always waiting for something, and ends exactly once after faults stop.
    Progress,
    /// An attempt starts with all its input registered, only the latest one launches tasks, and a
    /// barrier stage launches all of them or none.
    Readiness,
    /// Tasks run only in free slots of live executors that are not excluded, two copies at most.
    Slots,
    /// Nothing registered is on a lost executor, and repeated or stale messages change nothing.
    Fencing,
    /// Finished work is thrown away only for a reason, and redone only for a job that needs it.
    LeastWork,
    /// One attempt at a partition is accepted, and one feeds the accumulators.
    Once,
    /// A job fails only by cancellation or at a limit, and no limit is passed.
    Budgets,
    /// Tasks wait for their data's place but no longer than allowed, and slots go in pool order.
    LocalityAndOrder,
    /// Memory stays within budget, and no block is evicted while read or for its own dataset.
    Memory,
    /// Shared stages survive a cancellation, nothing is left at the end, and a run repeats exactly.
    CleanEndAndReplay,
}

/// A broken invariant.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Which one.
    pub invariant: Invariant,
    /// What was seen.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.invariant, self.detail)
    }
}

impl std::error::Error for Violation {}

pub(crate) type Verdict = Result<(), Violation>;

/// Returns a [`Violation`] of the named invariant unless the condition holds.
macro_rules! ensure {
    ($invariant:ident, $condition:expr, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Violation {
                invariant: $crate::Invariant::$invariant,
                detail: format!($($detail)+),
            });
        }
    };
}
pub(crate) use ensure;

/// How often each kind of thing happened, which shows that the checks had something to check.
#[derive(Clone, Debug, Default)]
pub struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    /// The count under one of the names that `Display` prints.
    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// Adds another run's counts.
    pub fn merge(&mut self, other: &Self) {
        for (name, count) in &other.0 {
            *self.0.entry(name).or_default() += count;
        }
    }

    pub(crate) fn count(&mut self, name: &'static str) {
        *self.0.entry(name).or_default() += 1;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, count)| writeln!(formatter, "{count:>12}  {name}"))
    }
}
