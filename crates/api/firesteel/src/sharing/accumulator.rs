//! A total that tasks add to and the driver reads.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Task, Update};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Context, Record, Result};

/// A value that an [`Accumulator`] can total. `Default` is its zero.
///
/// Numbers add, vectors append, sets unite, maps merge the values of equal keys, and pairs merge
/// each half.
pub trait Accumulate: Record + Default {
    /// Adds `other`. Tasks finish in any order, so the order should not matter.
    fn merge(&mut self, other: Self);
}

macro_rules! accumulate_by_adding {
    ($($number:ty)*) => {$(
        impl Accumulate for $number {
            #[inline]
            fn merge(&mut self, other: Self) {
                *self += other;
            }
        }
    )*};
}

accumulate_by_adding!(i32 i64 i128 u32 u64 u128 usize f32 f64);

impl Accumulate for () {
    fn merge(&mut self, (): Self) {}
}

impl<A: Accumulate, B: Accumulate> Accumulate for (A, B) {
    #[inline]
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

impl<T: Record> Accumulate for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Record + Hash + Eq> Accumulate for HashSet<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Record + Ord> Accumulate for BTreeSet<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<K: Record + Hash + Eq, V: Accumulate> Accumulate for HashMap<K, V> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, value)| self.entry(key).or_default().merge(value));
    }
}

impl<K: Record + Ord, V: Accumulate> Accumulate for BTreeMap<K, V> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, value)| self.entry(key).or_default().merge(value));
    }
}

/// A total that tasks add to and the driver reads, from [`Context::accumulator`].
///
/// Each partition of a stage counts once in a job, whatever fails or runs again. A second action
/// that computes an uncached dataset again counts it again.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Accumulator<T> {
    id: u64,
    /// Only the driver's handles have it.
    #[serde(skip)]
    total: Option<Arc<Total<T>>>,
}

struct Total<T>(Mutex<T>);

#[derive(Default)]
struct Added<T>(T);

impl Context {
    /// A total that starts at `initial`. Pass it to a closure through [`with`](crate::Rdd::with).
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let odd = cx.accumulator(0);
    /// cx.range(0..10, 2).with(odd.clone()).for_each(|odd, n| odd.add(n % 2))?;
    /// assert_eq!(odd.value(), 5);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn accumulator<T: Accumulate>(&self, initial: T) -> Accumulator<T> {
        let total = Arc::new(Total(Mutex::new(initial)));
        let cell: Weak<Total<T>> = Arc::downgrade(&total);
        Accumulator { id: self.driver().register_accumulator(cell), total: Some(total) }
    }
}

impl<T: Accumulate> Accumulator<T> {
    /// Adds to the total. What a task adds shows when its job has ended.
    ///
    /// # Panics
    /// On a thread that a task has started: add on the task's own thread.
    #[inline]
    #[track_caller]
    pub fn add(&self, value: T) {
        match &self.total {
            Some(total) => total.0.lock().merge(value),
            None => {
                let added =
                    Task::update_accumulator(self.id, |sum: &mut Added<T>| sum.0.merge(value));
                assert!(added, "an accumulator can be added to only on its task's own thread");
            }
        }
    }

    /// The total of the jobs that have ended.
    ///
    /// # Panics
    /// In a task, which can only add.
    #[track_caller]
    pub fn value(&self) -> T {
        self.total.as_ref().expect("only the driver can read an accumulator").0.lock().clone()
    }
}

impl<T> Clone for Accumulator<T> {
    fn clone(&self) -> Self {
        Self { id: self.id, total: self.total.clone() }
    }
}

impl<T> fmt::Debug for Accumulator<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Accumulator").field(&self.id).finish()
    }
}

impl<T: Accumulate> Update for Added<T> {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(&self.0)?.into())
    }
}

impl<T: Accumulate> AccumulatorCell for Total<T> {
    fn merge(&self, update: &[u8]) -> Result<()> {
        let update = firesteel_codec::decode(update)?;
        crate::action::guarded("an accumulator's `merge`", || self.0.lock().merge(update))
    }
}
