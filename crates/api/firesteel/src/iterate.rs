//! Loops of any length, in flat memory and at a steady cost for each round.
//!
//! Left alone, a loop's lineage keeps every round's shuffle and makes every plan longer. So it is
//! cut every few rounds, at a copy on two executors, which needs no shared folder. Should both be
//! lost, the loop starts again from its inputs, which still have their lineage.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use firesteel_engine::Node;

use crate::rdd::Step;
use crate::stream::Stream;
use crate::{Context, Error, ErrorKind, Rdd, Record, Result, StorageLevel};

/// A lost partition is rebuilt through at most this many rounds.
const ROUNDS_BETWEEN_CUTS: usize = 16;
const MOST_RESTARTS: usize = 3;

/// Keeps the datasets of a loop, for [`Context::iterate`].
pub struct Rounds {
    cx: Context,
    count: usize,
    /// The last two rounds, the older first.
    recent: VecDeque<Arc<Node>>,
    cuts: Vec<Cut>,
}

struct Cut {
    node: Weak<Node>,
    is_readable: fn(&Context, Arc<Node>) -> bool,
}

impl Context {
    /// Runs a loop in which each dataset is computed from the one before.
    ///
    /// `run` passes each round's dataset through [`Rounds::advance`], and its result through
    /// [`Rounds::finish`]. It is called again if executors are lost with both copies of a round, so
    /// it must start from its inputs each time.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let start = cx.range(0..4, 2);
    /// let end = cx.iterate(|rounds| {
    ///     let mut numbers = start.clone();
    ///     while numbers.min()? < Some(100) {
    ///         numbers = rounds.advance(&numbers.map(|n| n + 1));
    ///     }
    ///     rounds.finish(&numbers)
    /// })?;
    /// assert_eq!(end.collect()?, [100, 101, 102, 103]);
    /// assert_eq!(cx.executors()[0].cached_blocks, 2);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn iterate<R>(&self, mut run: impl FnMut(&mut Rounds) -> Result<R>) -> Result<R> {
        let mut restarts = 0;
        loop {
            let mut rounds =
                Rounds { cx: self.clone(), count: 0, recent: VecDeque::new(), cuts: Vec::new() };
            match run(&mut rounds) {
                Err(error) if error.kind() == ErrorKind::TaskFailed && rounds.has_lost_a_cut() => {
                    if restarts == MOST_RESTARTS {
                        let message = format!(
                            "a loop lost every copy of its state {} times; the last time: {error}",
                            restarts + 1,
                        );
                        return Err(Error::new(ErrorKind::Aborted, message));
                    }
                    crate::warn("a loop lost every copy of its state, and starts again");
                    restarts += 1;
                }
                outcome => return outcome,
            }
        }
    }
}

impl Rounds {
    /// The next round's dataset, which is kept from its first job until two more rounds have begun.
    ///
    /// Every sixteenth round has its lineage cut. Keeps the partitioner.
    #[track_caller]
    pub fn advance<T: Record>(&mut self, next: &Rdd<T>) -> Rdd<T> {
        self.count += 1;
        let is_due = self.count.is_multiple_of(ROUNDS_BETWEEN_CUTS);
        let next = if is_due { self.cut(next) } else { kept(next, StorageLevel::MEMORY_AND_DISK) };
        self.recent.push_back(next.node.clone());
        self.free_all_but(2);
        next
    }

    /// The dataset, kept on two executors and with its lineage cut by its first job.
    ///
    /// This is for a part of the loop's state that changes in few of its rounds.
    #[track_caller]
    pub fn cut<T: Record>(&mut self, dataset: &Rdd<T>) -> Rdd<T> {
        let cut = kept(dataset, StorageLevel::MEMORY_AND_DISK_2).local_checkpoint();
        self.cuts.retain(|cut| cut.node.strong_count() > 0);
        self.cuts.push(Cut {
            node: Arc::downgrade(&cut.node),
            is_readable: |cx, node| Rdd::<T>::from_node(cx, node).count().is_ok(),
        });
        cut
    }

    /// Computes and keeps a result of the loop.
    ///
    /// After a short loop it has its whole lineage. After one that was cut, it is a
    /// [`checkpoint`](Rdd::checkpoint) if there is a folder for those, and otherwise is kept on two
    /// executors.
    #[track_caller]
    pub fn finish<T: Record>(&mut self, result: &Rdd<T>) -> Result<Rdd<T>> {
        let result = if self.cuts.is_empty() {
            kept(result, StorageLevel::MEMORY_AND_DISK)
        } else if self.cx.checkpoint_dir().is_some() {
            kept(result, StorageLevel::MEMORY_AND_DISK).checkpoint()?
        } else {
            self.cut(result)
        };
        result.count()?;
        Ok(result)
    }

    fn has_lost_a_cut(&self) -> bool {
        self.cuts.iter().any(|cut| {
            let node = cut.node.upgrade().filter(|node| node.is_checkpointed());
            node.is_some_and(|node| !(cut.is_readable)(&self.cx, node))
        })
    }

    /// A cut cannot be rebuilt, so it stays until the lineage that ends in it is dropped.
    fn free_all_but(&mut self, rounds: usize) {
        let old = self.recent.drain(..self.recent.len().saturating_sub(rounds));
        for node in old.filter(|node| !node.is_locally_checkpointed()) {
            self.cx.driver().unpersist(&node);
        }
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        self.free_all_but(0);
    }
}

/// A dataset of the loop's own, so that freeing or cutting it leaves the caller's as it was.
#[track_caller]
fn kept<T: Record>(dataset: &Rdd<T>, level: StorageLevel) -> Rdd<T> {
    let step = Step::here("iterate").keeping_keys();
    dataset.derive(step, (), |_, scope| Stream::<T>::input(scope)).persist(level)
}
