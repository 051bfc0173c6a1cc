//! Lets the tasks of a barrier stage wait for each other and swap messages.

use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;
use firesteel_scheduler::ExecutorId;

use super::commands::State;
use crate::protocol::{Answer, Arrival, ToExecutor};

/// The tasks of one attempt that are waiting, by partition, with the question that each asked.
#[derive(Default)]
pub(super) struct Gang {
    waiting: BTreeMap<usize, (ExecutorId, u64, Bytes)>,
    /// Whether a task has finished, so that the others can never all meet again.
    broken: bool,
}

impl State {
    pub(super) fn arrive(&mut self, executor: ExecutorId, question: u64, arrival: Arrival) {
        let Some(attempt) = self.attempts.get_mut(&arrival.attempt) else { return };
        let (gang, size) = (&mut attempt.gang, attempt.plan.nodes[0].partitions);
        gang.broken |= arrival.message.is_none();
        let message = arrival.message.unwrap_or_default();
        gang.waiting.insert(arrival.partition, (executor, question, message));
        if gang.waiting.len() < size && !gang.broken {
            return;
        }
        let (waiting, broken) = (mem::take(&mut gang.waiting), gang.broken);
        let messages: Vec<_> = waiting.values().map(|(.., message)| message.clone()).collect();
        for (executor, question, _) in waiting.into_values() {
            let answer = if broken { Answer::No } else { Answer::Messages(messages.clone()) };
            self.tell(executor, ToExecutor::Answer { question, answer });
        }
    }
}
