//! Lost map outputs: who must stop reading them, and what that costs the reader.
//!
//! A fetch failure names the output that it could not read, and is believed only while that output
//! is registered. So however many tasks trip over one loss, it ends one attempt.

use std::time::Duration;

use crate::cluster::Task;
use crate::{Command, ExecutorId, JobFailure, MapOutput, NodeId, Scheduler, StageId};

/// How long to collect further fetch failures before rerunning the maps.
const BATCH_DELAY: Duration = Duration::from_millis(200);

/// Why an attempt had to give way to another.
#[derive(Clone)]
pub(crate) enum Setback {
    /// A rollback, an eviction, a deliberate kill, or a failure that is counted elsewhere.
    Blameless,
    ExecutorLost {
        reason: String,
    },
    FetchFailed {
        message: String,
    },
    BarrierTaskFailed {
        partition: usize,
        message: String,
    },
}

/// A stage that is waiting for more fetch failures, or for word that their source is dead.
pub(crate) struct Hold {
    pub stage: StageId,
    pub source: ExecutorId,
    pub until: Duration,
}

pub(crate) struct FetchFailure {
    pub writer: NodeId,
    pub map: usize,
    pub output: Option<MapOutput>,
    pub unreachable: bool,
    pub message: String,
}

/// A stage and the index of one of its maps.
pub(crate) type LostMap = (StageId, usize);

impl Scheduler {
    pub(crate) fn fail_fetch(&mut self, task: &Task, failure: FetchFailure) {
        let FetchFailure { writer, map, output, unreachable, message } = failure;
        let parent = self.graph.stage_of(writer);
        let registered = output.filter(|_| self.map_outputs(writer).get(map) == Some(&output));
        let root = self.stages[task.stage].root;
        let is_cut_off = registered.is_none()
            && parent.is_none_or(|it| !self.graph.inputs(root, None).shuffles.contains(&it));
        let run = &mut self.stages[task.stage].run;
        let active = run.active == Some(task.attempt);
        // A second bad output in a row suggests a bad disk, which must not be found out one output
        // and one attempt at a time.
        let whole_executor = unreachable || active && run.strikes > 0;

        if active {
            // An output that was already known to be gone was hidden by a cache, which let the task
            // down. That costs nothing the first time, since the next attempt will not rely on it.
            // Nor will it read a shuffle that a checkpoint has cut off meanwhile.
            let uncovered = parent.is_some_and(|parent| run.required.insert(parent));
            let setback = match (self.attempt_mut(task.attempt).stale.take(), registered) {
                (Some(earlier), _) => earlier,
                (None, None) if uncovered || is_cut_off => Setback::Blameless,
                (None, None) => Setback::FetchFailed { message },
                (None, Some(output)) => {
                    let until = self.after(BATCH_DELAY);
                    self.holds.push_back(Hold {
                        stage: task.stage,
                        source: output.executor,
                        until,
                    });
                    Setback::FetchFailed { message }
                }
            };
            self.interrupt(task.stage, setback);
        }
        if let (Some(parent), Some(output)) = (parent, registered) {
            let lost = if whole_executor {
                self.give_up_outputs_near(output.executor, unreachable)
            } else {
                self.give_up_output(parent, map, output);
                vec![(parent, map)]
            };
            self.recover(&lost, &Setback::Blameless);
        }
        self.rerun(task.stage, task.index);
    }

    fn give_up_output(&mut self, stage: StageId, map: usize, output: MapOutput) {
        let shuffle = self.stages.shuffle_mut(stage);
        shuffle.unregister(map);
        self.cluster.set_holds_output(output.executor, stage, shuffle.is_held_by(output.executor));
        self.commands.push_back(Command::DropMapOutput { writer: self.stages[stage].root, output });
    }

    /// Unregisters all that an executor holds and, if so configured, all on its host.
    fn give_up_outputs_near(&mut self, source: ExecutorId, unreachable: bool) -> Vec<LostMap> {
        let holders = match self.cluster.get(source) {
            Some(executor) if unreachable && self.settings.unregister_output_on_host => {
                self.cluster.topology.executors_on(executor.site.host).to_vec()
            }
            _ => vec![source],
        };
        let mut lost = Vec::new();
        for holder in holders {
            for stage in self.cluster.get(holder).map(|it| it.shuffles.clone()).unwrap_or_default()
            {
                self.unregister_outputs(stage, holder, &mut lost);
            }
        }
        lost
    }

    pub(crate) fn discard_shuffle(&mut self, writer: NodeId) {
        let Some(stage) = self.graph.stage_of(writer) else { return };
        let mut lost = Vec::new();
        for holder in Vec::from_iter(self.stages.shuffle(stage).holders()) {
            self.unregister_outputs(stage, holder, &mut lost);
        }
        self.recover(&lost, &Setback::Blameless);
    }

    /// Unregisters one executor's outputs of one stage. If it is alive, it is told to drop them.
    pub(crate) fn unregister_outputs(
        &mut self,
        stage: StageId,
        holder: ExecutorId,
        lost: &mut Vec<LostMap>,
    ) {
        let (writer, alive) = (self.stages[stage].root, self.cluster.get(holder).is_some());
        self.cluster.set_holds_output(holder, stage, false);
        for (map, output) in self.stages.shuffle_mut(stage).unregister_executor(holder) {
            lost.push((stage, map));
            if alive {
                self.commands.push_back(Command::DropMapOutput { writer, output });
            }
        }
    }

    /// Follows up on a loss of outputs or blocks. Attempts that it outdates are charged `setback`.
    pub(crate) fn recover(&mut self, lost: &[LostMap], setback: &Setback) {
        for id in self.active_attempts() {
            let (stage, already_stale) =
                (self.attempts[&id].stage, self.attempts[&id].stale.is_some());
            let outdated = self.inputs_of(stage).shuffles.into_iter().any(|parent| {
                let shuffle = self.stages.shuffle(parent);
                shuffle.missing() > 0 || shuffle.current_from > id
            });
            if already_stale || !outdated {
                continue;
            }
            if self.attempts[&id].pending.is_empty() {
                self.attempt_mut(id).stale = Some(setback.clone());
            } else {
                self.interrupt(stage, setback.clone());
            }
        }
        for &(stage, map) in lost {
            self.rerun(stage, map);
        }
        self.replan_all_jobs();
    }

    pub(crate) fn is_held(&self, stage: StageId) -> bool {
        self.holds.iter().any(|hold| hold.stage == stage)
    }

    /// Ends the holds that an executor's loss explains, as if the loss had been declared first.
    pub(crate) fn end_holds_on(&mut self, executor: ExecutorId, setback: &Setback) {
        self.holds.retain(|hold| {
            if hold.source == executor {
                self.stages[hold.stage].run.setback = Some(setback.clone());
            }
            hold.source != executor
        });
    }

    /// Counts what ended a stage's last attempt, and says whether it may have another.
    pub(crate) fn count_setback(&mut self, id: StageId) -> Result<(), JobFailure> {
        let stage = &mut self.stages[id];
        let irreversible = self.graph.is_barrier(stage.root) && stage.has_visible_effects();
        let run = &mut stage.run;
        if run.progressed {
            run.fruitless = 0;
        }
        let setback = run.setback.take().unwrap_or(Setback::Blameless);
        match setback {
            Setback::Blameless => {}
            Setback::ExecutorLost { .. } => run.fruitless += u32::from(!run.progressed),
            Setback::FetchFailed { .. } | Setback::BarrierTaskFailed { .. } => run.strikes += 1,
        }
        let failures = run.strikes + run.fruitless;
        let exhausted = failures >= self.settings.stage_max_consecutive_attempts.max(1);
        let message = match setback {
            Setback::BarrierTaskFailed { partition, message } if exhausted || irreversible => {
                return Err(JobFailure::Task { stage: id, partition, failures, message });
            }
            Setback::ExecutorLost { reason: cause } | Setback::FetchFailed { message: cause }
                if exhausted =>
            {
                format!(
                    "stage {id} lost its input in {failures} attempts in a row, the limit set by \
                     spark.stage.maxConsecutiveAttempts; the last time: {cause}"
                )
            }
            _ if irreversible => format!(
                "barrier stage {id} was interrupted and can only run again as a whole, but some of \
                 its tasks have already had side effects; run the action again if repeating them is safe"
            ),
            _ => return Ok(()),
        };
        Err(JobFailure::Aborted { message })
    }
}
