//! What tasks report to the driver besides their results. A partition counts once.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Result, Task, Update};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Numbers that are added up place by place.
pub(crate) struct Counters {
    pub(crate) id: u64,
    total: Arc<Shared<Counts>>,
}

/// Remarks on the input: how many records each concerns, and the first of them.
pub(crate) struct Notes {
    pub(crate) id: u64,
    total: Arc<Shared<Remarks>>,
}

#[derive(Default)]
struct Shared<T>(Mutex<T>);
#[derive(Default)]
struct Counts(Vec<u64>);
#[derive(Default, Serialize, Deserialize)]
struct Remarks {
    counted: Vec<(String, u64, String)>,
    /// For each text in which invalid bytes became U+FFFD, its hash and that of its bytes.
    repaired: BTreeMap<u64, u64>,
    /// Whether two different values have become the same text.
    has_merged_values: bool,
}

impl Counts {
    fn add(&mut self, more: impl IntoIterator<Item = u64>) {
        for (at, number) in more.into_iter().enumerate() {
            self.0.resize(self.0.len().max(at + 1), 0);
            self.0[at] += number;
        }
    }
}

impl Remarks {
    fn add(&mut self, what: &str, count: u64, first: impl FnOnce() -> String) {
        match self.counted.iter_mut().find(|(known, ..)| known == what) {
            Some((_, total, _)) => *total += count,
            None => self.counted.push((what.to_owned(), count, first())),
        }
    }

    fn add_repair(&mut self, text: u64, bytes: u64) {
        self.has_merged_values |= *self.repaired.entry(text).or_insert(bytes) != bytes;
    }
}

impl Update for Counts {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(&self.0)?.into())
    }
}

impl Update for Remarks {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(self)?.into())
    }
}

impl AccumulatorCell for Shared<Counts> {
    fn merge(&self, update: &[u8]) -> Result<()> {
        self.0.lock().add(firesteel_codec::decode::<Vec<u64>>(update)?);
        Ok(())
    }
}

impl AccumulatorCell for Shared<Remarks> {
    fn merge(&self, update: &[u8]) -> Result<()> {
        let more: Remarks = firesteel_codec::decode(update)?;
        let mut remarks = self.0.lock();
        for (what, count, first) in more.counted {
            remarks.add(&what, count, || first);
        }
        for (text, bytes) in more.repaired {
            remarks.add_repair(text, bytes);
        }
        remarks.has_merged_values |= more.has_merged_values;
        Ok(())
    }
}

impl Counters {
    pub(crate) fn new(driver: &Driver) -> Self {
        let total = Arc::<Shared<Counts>>::default();
        Self { id: driver.register_accumulator(Arc::downgrade(&total) as _), total }
    }

    pub(crate) fn add(id: u64, numbers: impl IntoIterator<Item = u64>) {
        Task::update_accumulator(id, |counts: &mut Counts| counts.add(numbers));
    }

    pub(crate) fn counts(&self) -> Vec<u64> {
        self.total.0.lock().0.clone()
    }
}

impl Notes {
    pub(crate) fn new(driver: &Driver) -> Self {
        let total = Arc::<Shared<Remarks>>::default();
        Self { id: driver.register_accumulator(Arc::downgrade(&total) as _), total }
    }

    pub(crate) fn add(id: u64, what: &str, first: impl FnOnce() -> String) {
        Task::update_accumulator(id, |remarks: &mut Remarks| remarks.add(what, 1, first));
    }

    /// Records that these bytes are read as `text`, which has U+FFFD in it.
    pub(crate) fn add_repair(id: u64, text: &str, bytes: &[u8]) {
        let hash = |bytes: &[u8]| foldhash::quality::FixedState::default().hash_one(bytes);
        let (text, bytes) = (hash(text.as_bytes()), hash(bytes));
        Task::update_accumulator(id, |remarks: &mut Remarks| remarks.add_repair(text, bytes));
    }

    /// Fails if values that differ, perhaps in different files, have been read as the same text.
    pub(crate) fn check_repairs(&self) -> firesteel_types::Result<()> {
        if self.total.0.lock().has_merged_values {
            return Err(firesteel_types::unsupported!(
                "strings that are told apart only by bytes that are not UTF-8. Give a schema that \
                 reads their column as binary, and decode() it"
            ));
        }
        Ok(())
    }

    /// The sentences that the user reads.
    pub(crate) fn remark(what: &str, count: u64, first: &str) -> String {
        match count {
            1 => format!("1 record {}. It is in {first}", what.replacen("were ", "was ", 1)),
            _ => format!("{count} records {what}. The first is in {first}"),
        }
    }

    pub(crate) fn take(&self) -> Vec<(String, u64, String)> {
        std::mem::take(&mut self.total.0.lock().counted)
    }
}
