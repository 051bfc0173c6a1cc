//! What the driver does with each message from an executor.

use std::mem;

use firesteel_scheduler::{Block, Event, ExecutorId, NodeId, Outcome};
use firesteel_store::BlockKey;

use super::Core;
use super::commands::State;
use crate::events::EventKind;
use crate::protocol::{Answer, Peer, Question, TaskReport, ToDriver, ToExecutor};

impl Core {
    pub(super) fn receive(&self, executor: ExecutorId, message: ToDriver) {
        let mut state = self.state.lock();
        // An executor that was declared lost may still be talking.
        if state.links.contains_key(&executor) {
            state.receive(self, executor, message);
        }
    }
}

impl State {
    fn receive(&mut self, core: &Core, executor: ExecutorId, message: ToDriver) {
        match message {
            ToDriver::Heartbeat(progress) => {
                self.handle(core, Event::Heartbeat { executor, progress });
            }
            ToDriver::Progress(measurements) => self.note_progress(core, measurements),
            ToDriver::TaskEnded(report) => self.task_ended(core, executor, report),
            ToDriver::BlockRefused(BlockKey { dataset, partition, .. }) => {
                self.announce(
                    core,
                    EventKind::BlockRefused { dataset, partition, executor: executor.0 },
                );
            }
            ToDriver::Log { request, text } => {
                if let Some(caller) = self.log_requests.remove(&request) {
                    let _ = caller.send(text);
                }
            }
            ToDriver::BlockStored(key @ BlockKey { dataset, partition, epoch }, (memory, disk)) => {
                let holder = executor.0;
                self.announce(
                    core,
                    EventKind::BlockStored {
                        dataset,
                        partition,
                        executor: holder,
                        epoch,
                        memory,
                        disk,
                    },
                );
                self.handle(core, Event::BlockStored { executor, block: block(key) });
            }
            ToDriver::BlockDropped(key @ BlockKey { dataset, partition, .. }) => {
                let holder = executor.0;
                self.announce(
                    core,
                    EventKind::BlockDropped { dataset, partition, executor: holder },
                );
                self.handle(core, Event::BlockDropped { executor, block: block(key) });
            }
            ToDriver::Ask { id, question } => {
                let answer = self.answer(core, executor, &question).unwrap_or(Answer::No);
                self.tell(executor, ToExecutor::Answer { question: id, answer });
            }
            ToDriver::Arrive { id, arrival } => self.arrive(executor, id, arrival),
            ToDriver::Usage { request, usage } => self.note_usage(request, executor, usage),
            ToDriver::Stuck(task) => {
                let reason = format!("was replaced because killed task {task} would not stop");
                self.handle(core, Event::ExecutorLost { executor, reason, crashed: false });
            }
        }
    }

    fn task_ended(&mut self, core: &Core, executor: ExecutorId, mut report: TaskReport) {
        let TaskReport { task, records, bytes, .. } = report;
        let outcome = mem::replace(&mut report.outcome, Outcome::Killed);
        let error = match &outcome {
            Outcome::Result | Outcome::MapOutput { .. } => None,
            Outcome::Failed { message, .. }
            | Outcome::FetchFailed { message, .. }
            | Outcome::BlockLost { message } => Some(core.secrets.removed_from(message)),
            Outcome::Killed => Some("killed".to_owned()),
        };
        if error.is_some() {
            self.note_progress(core, report.measurement.take().into_iter().collect());
        } else if let Some(measurement) = &report.measurement {
            self.note_success(measurement);
        }
        self.announce(core, EventKind::TaskEnded { task: task.0, records, error, bytes });
        self.report = Some(report);
        self.handle(core, Event::TaskEnded { task, executor, records, outcome });
    }

    fn answer(&mut self, core: &Core, asker: ExecutorId, question: &Question) -> Option<Answer> {
        let peer = |executor| Some(Peer { executor, address: self.links.get(&executor)?.address? });
        let others = |executor: &ExecutorId| *executor != asker;
        Some(match *question {
            Question::Slice { attempt, node, partition } => {
                Answer::Bytes(self.attempts.get(&attempt)?.bodies[node].slices[partition].clone())
            }
            Question::Broadcast { id, failed_source } => {
                self.broadcasts.get(&id)?.upgrade()?.answer(asker, failed_source, peer)
            }
            Question::BroadcastPiece { id, piece } => {
                self.broadcasts.get(&id)?.upgrade()?.send_piece(piece)?
            }
            Question::Holders(key) => {
                let holders = self.scheduler.block_holders(block(key)).into_iter();
                Answer::Peers(holders.filter(others).filter_map(peer).collect())
            }
            Question::ReplicaTargets { partition, count } => {
                let executors = self.links.keys().copied();
                let mut peers: Vec<_> = executors.filter(others).filter_map(peer).collect();
                let first = partition.checked_rem(peers.len())?;
                peers.rotate_left(first);
                peers.truncate(count);
                Answer::Peers(peers)
            }
            Question::Deliver { attempt, partition, bytes } => {
                let job = self.attempts.get(&attempt)?.plan.header.job;
                if let Err(cancel) = self.make_room(core, job, partition, bytes) {
                    self.handle(core, cancel);
                }
                self.jobs.contains_key(&job).then_some(Answer::Yes)?
            }
        })
    }
}

fn block(BlockKey { dataset, epoch, partition }: BlockKey) -> Block {
    Block { node: NodeId(dataset), epoch, partition }
}
