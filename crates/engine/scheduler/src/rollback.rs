//! Undoes whatever read a map output that has been replaced by a different one.
//!
//! A lost map keeps its fingerprint. Until it is rerun its readers' work is as good as ever, and
//! after an identical rerun too. Otherwise everything downstream goes, whether or not a job needs it
//! now and whether or not the steps in between still have their outputs.

use crate::recovery::Setback;
use crate::stage::Work;
use crate::{Command, JobFailure, NodeId, Scheduler, StageId};

impl Scheduler {
    pub(crate) fn roll_back_readers(&mut self, writer: NodeId, map: usize) {
        let Some(origin) = self.graph.stage_of(writer) else { return };
        self.stages.shuffle_mut(origin).consumed = false;
        let tainted = self.graph.descendants(writer);

        let last_stages = self.jobs.iter().map(|(&job, state)| (job, state.last_stage));
        let reached: Vec<_> =
            last_stages.filter(|&(_, stage)| tainted.contains(&self.stages[stage].root)).collect();
        for (job, stage) in reached {
            if self.stages[stage].has_visible_effects() {
                let message = format!(
                    "partition {map} of stage {origin} gave different output when it was run again, \
                     and job {job} has already had side effects based on the old output; make that \
                     stage deterministic or checkpoint it, or run the action again if repeating \
                     them is safe"
                );
                self.end_job(job, Err(JobFailure::Aborted { message }));
            } else {
                self.restart(stage);
            }
        }

        for id in tainted {
            self.invalidate_blocks(id);
            let Some(node) = self.graph.get_mut(id) else { continue };
            node.generation += 1;
            if let Some(stage) = node.stage {
                self.restart(stage);
                let shuffle = self.stages.shuffle_mut(stage);
                for job in shuffle.start_afresh(|job| self.jobs.contains_key(&job)) {
                    self.commands.push_back(Command::RollBack { job, stage, results: false });
                }
            }
        }
        self.replan_all_jobs();
    }

    fn restart(&mut self, stage: StageId) {
        self.kill_running(stage);
        self.interrupt(stage, Setback::Blameless);
        self.discard_finished(stage);
    }

    /// Throws away a stage's map outputs or accepted results.
    pub(crate) fn discard_finished(&mut self, stage: StageId) {
        match &mut self.stages[stage].work {
            Work::Map(shuffle) => {
                let mut holders: Vec<_> = shuffle.holders().collect();
                holders.sort_unstable();
                for holder in holders {
                    self.unregister_outputs(stage, holder, &mut Vec::new());
                }
            }
            Work::Result(results) if results.any_accepted() => {
                results.accepted.fill(false);
                results.missing = results.accepted.len();
                self.commands.push_back(Command::RollBack {
                    job: results.job,
                    stage,
                    results: true,
                });
            }
            Work::Result(_) => {}
        }
    }
}
