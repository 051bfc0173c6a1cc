//! An executor's copies of broadcast values, each fetched and decoded once.

use std::any::Any;
use std::sync::{Arc, Weak};

use firesteel_codec::Value;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Executor, Task};
use crate::protocol::{Answer, Question};
use crate::{Error, ErrorKind, Result};

/// Locked while its value is fetched.
type Entry = Arc<Mutex<Option<Arc<dyn Any + Send + Sync>>>>;

#[derive(Default)]
pub(super) struct Broadcasts(Mutex<HashMap<u64, Entry>>);

impl Broadcasts {
    pub(super) fn remove(&self, id: u64) {
        let _dropped_outside_the_lock = self.0.lock().remove(&id);
    }
}

/// Reads broadcasts on an executor, from any thread.
#[derive(Clone)]
pub struct BroadcastReader(Weak<Executor>);

impl BroadcastReader {
    /// The reader of this thread's task.
    pub fn current() -> Option<Self> {
        Task::current().map(|task| Self(Arc::downgrade(&task.0.executor)))
    }

    /// The value of broadcast `id`.
    pub fn get<T: Value + Send + Sync>(&self, id: u64) -> Result<Arc<T>> {
        let gone = || {
            let message = format!("broadcast {id} was dropped, or belongs to another context");
            Error::new(ErrorKind::InvalidArgument, message).permanent()
        };
        let executor = self.0.upgrade().ok_or_else(gone)?;
        let entry = executor.broadcasts.0.lock().entry(id).or_default().clone();
        let mut entry = entry.lock();
        if let Some(value) = &*entry {
            return value.clone().downcast().map_err(|_| gone());
        }
        let Answer::Bytes(bytes) = executor.ask(Question::Broadcast(id)) else {
            executor.broadcasts.remove(id);
            return Err(gone());
        };
        let value = Arc::new(firesteel_codec::decode::<T>(&bytes)?);
        *entry = Some(value.clone());
        Ok(value)
    }
}
