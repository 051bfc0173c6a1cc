//! What tasks report to the driver besides their results. A partition counts once.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Result, Task, Update};
use parking_lot::Mutex;

/// Numbers that are added up place by place.
pub(crate) struct Tally {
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
#[derive(Default)]
struct Remarks(Vec<(String, u64, String)>);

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
        match self.0.iter_mut().find(|(known, ..)| known == what) {
            Some((_, total, _)) => *total += count,
            None => self.0.push((what.to_owned(), count, first())),
        }
    }
}

impl Update for Counts {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(&self.0)?.into())
    }
}

impl Update for Remarks {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(&self.0)?.into())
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
        let remarks: Vec<(String, u64, String)> = firesteel_codec::decode(update)?;
        remarks
            .into_iter()
            .for_each(|(what, count, first)| self.0.lock().add(&what, count, || first));
        Ok(())
    }
}

impl Tally {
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

    /// The sentences that the user reads.
    pub(crate) fn remark(what: &str, count: u64, first: &str) -> String {
        match count {
            1 => format!("1 record {}. It is in {first}", what.replacen("were ", "was ", 1)),
            _ => format!("{count} records {what}. The first is in {first}"),
        }
    }

    pub(crate) fn take(&self) -> Vec<(String, u64, String)> {
        std::mem::take(&mut self.total.0.lock().0)
    }
}
