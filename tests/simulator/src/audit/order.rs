//! Checks that each slot goes to the first attempt, in FIFO or FAIR order, that would accept it.

use firesteel_scheduler::{AttemptId, JobId, Launch, Locality, Mode, StageId};

use super::Observation;
use super::books::Books;
use crate::report::{Verdict, ensure};

/// Lowest first.
#[derive(Debug, PartialEq, PartialOrd)]
struct Claim<'a> {
    has_min_share: bool,
    load: f64,
    pool: &'a str,
    running: usize,
    job: JobId,
    stage: StageId,
}

impl Books {
    pub(super) fn check_order(&self, launch: &Launch, seen: &Observation) -> Verdict {
        // A gang is placed in one go, though its pool's share changes on the way.
        if self.may_exclude(seen) || self.attempts[&launch.attempt].barrier {
            return Ok(());
        }
        let waits = &seen.scenario.settings.locality;
        let never_waits = (waits.process + waits.node + waits.rack).is_zero();
        let winner = self.claim(launch.attempt, seen);
        for (&id, rival) in
            self.attempts.iter().filter(|(id, it)| !it.barrier && self.is_surely_active(**id))
        {
            let troubled = &self.stages[&rival.stage].faults.troubled;
            let accepts = rival.untried.iter().any(|(partition, preference)| {
                !troubled.contains(partition)
                    && (never_waits
                        || self.level(preference, launch.executor, seen) == Locality::ProcessLocal)
            });
            let claim = self.claim(id, seen);
            ensure!(
                LocalityAndOrder,
                !accepts || winner <= claim,
                "{winner:?} got a slot before {claim:?}"
            );
        }
        Ok(())
    }

    fn claim(&self, id: AttemptId, seen: &Observation) -> Claim<'_> {
        let (attempt, settings) = (&self.attempts[&id], &seen.scenario.settings);
        let (job, stage) = (attempt.job, attempt.stage);
        if settings.mode == Mode::Fifo {
            return Claim { has_min_share: true, load: 0.0, pool: "", running: 0, job, stage };
        }
        let pool = settings.pools.iter().find(|pool| pool.name == attempt.pool);
        let (mode, weight, min_share) =
            pool.map_or((Mode::Fifo, 1, 0), |it| (it.mode, it.weight, it.min_share));
        let in_pool = self
            .tasks
            .values()
            .filter(|task| self.attempts[&task.launch.attempt].pool == attempt.pool);
        let in_pool = in_pool.count() as u32;
        let has_min_share = in_pool >= min_share;
        Claim {
            has_min_share,
            load: f64::from(in_pool) / f64::from(if has_min_share { weight } else { min_share }),
            pool: &attempt.pool,
            running: if mode == Mode::Fair { self.tasks_of(id).count() } else { 0 },
            job,
            stage,
        }
    }
}
