//! Delay scheduling: how long an attempt holds out for slots near its data.

use std::time::Duration;

use crate::pending::Pending;
use crate::{Locality, LocalityWaits};

/// Best first.
pub(crate) const LEVELS: [Locality; 5] = [
    Locality::ProcessLocal,
    Locality::NodeLocal,
    Locality::NoPref,
    Locality::RackLocal,
    Locality::Any,
];

pub(crate) struct Delay {
    level: Locality,
    since: Duration,
    /// Whether a slot has been refused for locality since the last restart.
    pub refused: bool,
}

impl Default for Delay {
    fn default() -> Self {
        Self { level: Locality::Any, since: Duration::ZERO, refused: false }
    }
}

impl Delay {
    pub fn level(&self) -> Locality {
        self.level
    }

    pub fn restart(&mut self, level: Locality, now: Duration) {
        *self = Self { level, since: now, refused: false };
    }

    /// Steps down past the levels that are empty or waited out, and gives the worst one allowed.
    pub fn allowed(
        &mut self,
        pending: &mut Pending,
        waits: &LocalityWaits,
        now: Duration,
    ) -> Locality {
        let mut waited = false;
        while self.level != Locality::Any {
            if pending.has(self.level, false) {
                let end = self.end(waits);
                if now < end {
                    break;
                }
                (self.since, waited) = (end, true);
            } else if !waited {
                // An unused level between two others must not stop their waits from adding up.
                self.since = now;
            }
            self.level = LEVELS[self.level as usize + 1];
        }
        self.level
    }

    /// When the wait at the present level is over.
    pub fn end(&self, waits: &LocalityWaits) -> Duration {
        self.since.saturating_add(match self.level {
            Locality::ProcessLocal => waits.process,
            Locality::NodeLocal => waits.node,
            Locality::RackLocal => waits.rack,
            Locality::NoPref | Locality::Any => Duration::ZERO,
        })
    }
}
