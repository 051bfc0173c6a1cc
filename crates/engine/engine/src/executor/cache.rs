//! Reads a persisted partition: from this executor, else from a holder, else by computing it.

use std::iter;

use firesteel_store::{Block, BlockKey, Content, Written};
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use super::peers::{Exchange, Reply, Request};
use super::{POLL, Scope, Task};
use crate::plan::PlanCache;
use crate::protocol::{Answer, Peer, Question, ToDriver};
use crate::{Format, Part, Parts, Records, Result};

/// The blocks being computed here, so that a second task waits instead of computing one again.
#[derive(Default)]
pub(super) struct Claims {
    /// With the task that computes each.
    claimed: Mutex<HashMap<BlockKey, u64>>,
    released: Condvar,
}

struct Claim<'a>(&'a Claims, BlockKey);

impl Claims {
    /// `None` if the task itself has it, as when two of a Python task's threads read one block.
    fn claim(&self, key: BlockKey, task: &Task) -> Result<Option<Claim<'_>>> {
        let mut claimed = self.claimed.lock();
        while let Some(owner) = claimed.get(&key) {
            if *owner == task.id() {
                return Ok(None);
            }
            task.check()?;
            self.released.wait_for(&mut claimed, POLL);
        }
        claimed.insert(key, task.id());
        Ok(Some(Claim(self, key)))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.claimed.lock().remove(&self.1);
        self.0.released.notify_all();
    }
}

impl Scope {
    pub(super) fn through_cache(&self, cache: &PlanCache) -> Result<Records> {
        let format = cache.format.open()?;
        let executor = self.executor();
        let key =
            BlockKey { dataset: self.node().id.0, epoch: cache.epoch, partition: self.partition() };
        let local = || {
            let block = executor.store.get(key)?;
            let (memory, disk) = block.size();
            self.task().0.bytes.lock().input += memory + disk;
            Some(self.read_local(key, block))
        };
        if let Some(parts) = local().or_else(|| self.read_remote(key)) {
            return Ok(format.records(self, parts));
        }
        let Some(_claim) = executor.claims.claim(key, self.task())? else {
            return self.compute_records();
        };
        // Another task may have stored it while this one waited for the claim.
        if let Some(parts) = local() {
            return Ok(format.records(self, parts));
        }
        let parts = self.compute_and_store(key, cache, &*format)?;
        Ok(format.records(&self.rereading(), parts))
    }

    fn read_local(&self, key: BlockKey, block: Block) -> Parts {
        let scope = self.clone();
        Box::new((0..block.contents().len()).map(move |index| {
            part(block.contents()[index].clone()).map_err(|error| {
                scope.executor().store.discard(key);
                scope.task().block_lost(error)
            })
        }))
    }

    /// Keeps no copy. `None` if no holder answers.
    fn read_remote(&self, key: BlockKey) -> Option<Parts> {
        let Answer::Peers(holders) = self.executor().ask(Question::Holders(key)) else {
            return None;
        };
        let (exchange, first) = holders.into_iter().find_map(|holder| {
            let mut exchange =
                Exchange::start(self.task().requester(), holder, &Request::Block(key)).ok()?;
            let first = exchange.next().ok().filter(|reply| !matches!(reply, Reply::Failed(_)))?;
            Some((exchange, first))
        })?;
        let task = self.task().clone();
        let (mut exchange, mut first) = (Some(exchange), Some(first));
        Some(Box::new(iter::from_fn(move || {
            let mut open = exchange.take()?;
            let cause = match first.take().map_or_else(|| open.next(), Ok) {
                Ok(Reply::Data(bytes)) => {
                    exchange = Some(open);
                    task.0.bytes.lock().input += bytes.len() as u64;
                    return Some(Ok(Part::Encoded(bytes)));
                }
                Ok(Reply::End) => {
                    open.finish();
                    return None;
                }
                Ok(Reply::Failed(cause)) => cause,
                Err(error) => error.to_string(),
            };
            let BlockKey { dataset, partition, .. } = key;
            let message = format!("block rdd_{dataset}_{partition} could not be fetched: {cause}");
            Some(Err(task.block_lost(message)))
        })))
    }

    fn compute_and_store(
        &self,
        key: BlockKey,
        cache: &PlanCache,
        format: &dyn Format,
    ) -> Result<Parts> {
        let executor = self.executor();
        let mut pieces = format.pieces(self.compute_records()?);
        let mut writer = executor.store.writer(key, cache.level.level);
        for piece in &mut pieces {
            if !writer.push(piece?)? {
                break;
            }
        }
        // User code may have swallowed an error, which would leave the partition short.
        self.task().check_faults()?;
        match writer.finish()? {
            Written::Stored(block) => {
                (executor.uplink)(ToDriver::BlockStored(key, block.size()));
                self.replicate(key, cache, &block);
                Ok(self.read_local(key, block))
            }
            Written::Unstored(held) => {
                (executor.uplink)(ToDriver::BlockRefused(key));
                let task = self.task().clone();
                let held = held.map(move |content| part(content).map_err(|e| task.block_lost(e)));
                Ok(Box::new(held.chain(pieces.map(|piece| piece.map(Part::Objects)))))
            }
        }
    }

    /// A missing replica costs only a recomputation, so it fails no task.
    fn replicate(&self, key: BlockKey, cache: &PlanCache, block: &Block) {
        let count = cache.level.replicas - 1;
        if count == 0 {
            return;
        }
        let question = Question::ReplicaTargets { partition: key.partition, count };
        let Answer::Peers(targets) = self.executor().ask(question) else { return };
        for target @ Peer { executor, .. } in targets {
            let request = Request::Replicate(key, cache.level.level);
            let sent = Exchange::start(self.task().requester(), target, &request)
                .and_then(|exchange| exchange.upload(block));
            if let Err(error) = sent {
                tracing::warn!(?key, %executor, %error, "could not replicate a block");
            }
        }
    }
}

fn part(content: Content) -> Result<Part, firesteel_store::Error> {
    Ok(match content {
        Content::Objects(piece) => Part::Objects(piece),
        Content::Encoded(frame) => Part::Encoded(frame.read()?),
    })
}
