//! Stands in for the engine's driver: feeds the scheduler, and carries out its commands.

use std::collections::BTreeMap;
use std::rc::Rc;

use firesteel_scheduler::{AttemptId, Command, Event, JobId, NodeId};

use crate::audit::Observation;
use crate::compute::{Plan, Value};
use crate::executor::Step;
use crate::report::Verdict;
use crate::world::{Happening, World};

pub(crate) struct Job {
    root: NodeId,
    /// The results so far, if they are to become a checkpoint of the root.
    checkpoint: Option<BTreeMap<usize, Rc<Value>>>,
}

#[derive(Default)]
pub(crate) struct Driver {
    pub jobs: BTreeMap<JobId, Job>,
    plans: BTreeMap<AttemptId, Rc<Plan>>,
}

impl Driver {
    pub fn begin_job(&mut self, job: JobId, root: NodeId, checkpoint: bool) {
        self.jobs.insert(job, Job { root, checkpoint: checkpoint.then(BTreeMap::new) });
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.plans.is_empty()
    }
}

impl World<'_> {
    pub(crate) fn handle(&mut self, event: Event) -> Verdict {
        self.receive(event, None)
    }

    pub(crate) fn receive(&mut self, event: Event, value: Option<Rc<Value>>) -> Verdict {
        self.note(|| format!("{event:?}"));
        self.tally.count("events");
        self.scheduler.handle(event.clone(), self.now);
        let commands: Vec<_> = std::iter::from_fn(|| self.scheduler.poll_command()).collect();
        for command in &commands {
            self.note(|| format!("    -> {command:?}"));
        }
        let observation = Observation {
            now: self.now,
            event: &event,
            value: value.as_ref(),
            commands: &commands,
            scheduler: &self.scheduler,
            program: &self.program,
            scenario: &self.scenario,
        };
        self.audit.observe(&observation, &mut self.tally)?;
        for command in commands {
            self.carry_out(command, value.as_ref());
        }
        Ok(())
    }

    fn carry_out(&mut self, command: Command, value: Option<&Rc<Value>>) {
        match command {
            Command::StartExecutor { executor } => self.start_process(executor),
            Command::RemoveExecutor { executor, .. } | Command::ReleaseExecutor { executor } => {
                self.tell(executor, Step::Exit)
            }
            Command::StartAttempt { attempt, root, wants_sizes, .. } => {
                let plan = Plan::new(root, wants_sizes, &self.program, &self.scheduler);
                plan.nodes().for_each(|node| self.program.retain(node));
                self.driver.plans.insert(attempt, Rc::new(plan));
            }
            Command::EndAttempt { attempt } => {
                if let Some(plan) = self.driver.plans.remove(&attempt) {
                    plan.nodes().for_each(|node| self.program.release(node));
                }
            }
            Command::Launch(launch) => {
                self.tell(
                    launch.executor,
                    Step::Launch(launch, self.driver.plans[&launch.attempt].clone()),
                );
            }
            Command::Kill { task, executor } => self.tell(executor, Step::Kill(task)),
            Command::AcceptResult { job, partition } => {
                if let Some(Job { checkpoint: Some(values), .. }) = self.driver.jobs.get_mut(&job) {
                    values.extend(value.map(|value| (partition, value.clone())));
                }
            }
            // A rolled back result is overwritten by the next, and the audit keeps the accumulators.
            Command::CountUpdates { .. } | Command::RollBack { .. } => {}
            Command::EndJob { job, outcome } => match self.driver.jobs.remove(&job) {
                Some(Job { root, checkpoint: Some(values) }) if outcome.is_ok() => {
                    let (generation, values) =
                        (self.scheduler.generation(root), values.into_values().collect());
                    let delay = self.random.millis(0..=300);
                    self.schedule(delay, Happening::Checkpoint(root, generation, values));
                }
                Some(job) => self.program.release(job.root),
                None => {}
            },
            Command::DropBlocks { node, before_epoch } => {
                self.tell_all(Step::DropBlocks(node, before_epoch))
            }
            Command::DropMapOutput { output, .. } => {
                self.tell(output.executor, Step::DropOutput(output.task))
            }
            Command::DropShuffle { writer } => self.tell_all(Step::DropShuffle(writer)),
        }
    }

    /// Cuts a node's lineage, unless a rollback has made its checkpoint out of date.
    pub(crate) fn cut(&mut self, node: NodeId, generation: u64, values: Vec<Rc<Value>>) -> Verdict {
        if self.scheduler.generation(node) == generation && self.program[node].checkpoint.is_none()
        {
            let parents: Vec<_> = self.program[node].parents().collect();
            self.program[node].checkpoint = Some(values);
            self.tally.count("checkpoints");
            self.handle(Event::Cut { node })?;
            parents.into_iter().for_each(|parent| self.program.release(parent));
        }
        self.program.release(node);
        Ok(())
    }

    fn tell_all(&mut self, step: Step) {
        for executor in self.processes.keys().copied().collect::<Vec<_>>() {
            self.tell(executor, step.clone());
        }
    }
}
