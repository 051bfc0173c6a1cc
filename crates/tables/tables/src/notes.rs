//! Remarks on bad input, which tasks send to the driver and the user sees as warnings.
//!
//! The same channel guards against one wrong answer. Strings hold U+FFFD for bytes that are not
//! UTF-8, so two different keys in different files could become equal. Only the driver sees both.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Task, Update};
use firesteel_types::{Result, unsupported};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Collects one request's remarks, in the driver. Each partition counts once.
pub struct Notes {
    id: NotesId,
    total: Arc<Total>,
}

/// How a task reaches the [`Notes`] of its request.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct NotesId(u64);

/// One remark, and the records that it is true of.
#[derive(Serialize, Deserialize)]
pub struct Note {
    /// The end of a sentence that starts with "3 records".
    pub remark: String,
    /// How many records it is true of.
    pub count: u64,
    /// Where the first of them is, and its text.
    pub first_example: String,
}

#[derive(Default)]
struct Total {
    remarks: Mutex<Remarks>,
    fails_jobs: AtomicBool,
}

#[derive(Default, Serialize, Deserialize)]
struct Remarks {
    notes: Vec<Note>,
    /// From the hash of each text that has U+FFFD to the hash of the bytes behind it.
    repaired: BTreeMap<u64, u64>,
    /// Whether two different values have become the same text.
    has_merged_values: bool,
}

impl Notes {
    /// Starts with no remarks.
    pub fn new(driver: &Driver) -> Self {
        let total = Arc::<Total>::default();
        let id = NotesId(driver.register_accumulator(Arc::downgrade(&total) as _));
        Self { id, total }
    }

    /// What tasks report to.
    pub fn id(&self) -> NotesId {
        self.id
    }

    /// Fails if different values have been read as the same text. Call it after each job, before
    /// the job's results are used.
    pub fn check_repairs(&self) -> Result<()> {
        self.total.remarks.lock().check_repairs()
    }

    /// Makes any later job fail where [`check_repairs`](Self::check_repairs) would, for as long as
    /// the returned guard lives. It is for an RDD, whose jobs run after the request has ended.
    pub fn guard_later_jobs(&self) -> Arc<dyn std::any::Any + Send + Sync> {
        self.total.fails_jobs.store(true, Ordering::Relaxed);
        self.total.clone()
    }

    /// The remarks that have arrived since the last call.
    pub fn take(&self) -> Vec<Note> {
        std::mem::take(&mut self.total.remarks.lock().notes)
    }
}

impl NotesId {
    /// Counts one record that `remark` is true of. Only the first one's example is made.
    pub fn add(self, remark: &str, example: impl FnOnce() -> String) {
        Task::update_accumulator(self.0, |remarks: &mut Remarks| remarks.add(remark, 1, example));
    }

    /// Records that `bytes` are read as `text`, which has U+FFFD in it.
    pub fn add_repair(self, text: &str, bytes: &[u8]) {
        let hasher = foldhash::quality::FixedState::default();
        let text_hash = hasher.hash_one(text.as_bytes());
        let bytes_hash = hasher.hash_one(bytes);
        Task::update_accumulator(self.0, |remarks: &mut Remarks| {
            remarks.add_repair(text_hash, bytes_hash);
        });
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { remark, count, first_example } = self;
        if *count == 1 {
            let remark = remark.replacen("were ", "was ", 1);
            write!(formatter, "1 record {remark}. It is in {first_example}")
        } else {
            write!(formatter, "{count} records {remark}. The first is in {first_example}")
        }
    }
}

impl Remarks {
    fn add(&mut self, remark: &str, count: u64, example: impl FnOnce() -> String) {
        match self.notes.iter_mut().find(|note| note.remark == remark) {
            Some(note) => note.count += count,
            None => {
                self.notes.push(Note { remark: remark.to_owned(), count, first_example: example() })
            }
        }
    }

    fn add_repair(&mut self, text_hash: u64, bytes_hash: u64) {
        let first_bytes_hash = *self.repaired.entry(text_hash).or_insert(bytes_hash);
        self.has_merged_values |= first_bytes_hash != bytes_hash;
    }

    fn check_repairs(&self) -> Result<()> {
        if self.has_merged_values {
            return Err(unsupported!(
                "strings that are told apart only by bytes that are not UTF-8. Give a schema that \
                 reads their column as binary, and decode() it"
            ));
        }
        Ok(())
    }
}

impl Update for Remarks {
    fn encode(&self) -> firesteel_engine::Result<Bytes> {
        Ok(firesteel_codec::encode(self)?.into())
    }
}

impl AccumulatorCell for Total {
    fn merge(&self, update: &[u8]) -> firesteel_engine::Result<()> {
        let update: Remarks = firesteel_codec::decode(update)?;
        let mut remarks = self.remarks.lock();
        for note in update.notes {
            remarks.add(&note.remark, note.count, || note.first_example);
        }
        for (text_hash, bytes_hash) in update.repaired {
            remarks.add_repair(text_hash, bytes_hash);
        }
        remarks.has_merged_values |= update.has_merged_values;
        if self.fails_jobs.load(Ordering::Relaxed) {
            remarks.check_repairs().map_err(firesteel_engine::Error::other)?;
        }
        Ok(())
    }
}
