//! Numbers that tasks report to the driver besides their results.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::{AccumulatorCell, Driver, Result, Task, Update};
use parking_lot::Mutex;

/// A list of numbers that is summed over tasks, place by place. Each partition counts once.
pub struct Counters {
    /// What tasks pass to [`Counters::add`].
    pub id: u64,
    total: Arc<Total>,
}

#[derive(Default)]
struct Counts(Vec<u64>);

#[derive(Default)]
struct Total(Mutex<Counts>);

impl Counters {
    /// Starts an empty list in the driver.
    pub fn new(driver: &Driver) -> Self {
        let total = Arc::<Total>::default();
        let id = driver.register_accumulator(Arc::downgrade(&total) as _);
        Self { id, total }
    }

    /// Adds each number to the one in its place. It is called in a task.
    pub fn add(id: u64, numbers: impl IntoIterator<Item = u64>) {
        Task::update_accumulator(id, |counts: &mut Counts| counts.add(numbers));
    }

    /// The sums over the jobs that have ended.
    pub fn counts(&self) -> Vec<u64> {
        self.total.0.lock().0.clone()
    }
}

impl Counts {
    fn add(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for (place, number) in numbers.into_iter().enumerate() {
            match self.0.get_mut(place) {
                Some(sum) => *sum += number,
                None => self.0.push(number),
            }
        }
    }
}

impl Update for Counts {
    fn encode(&self) -> Result<Bytes> {
        Ok(firesteel_codec::encode(&self.0)?.into())
    }
}

impl AccumulatorCell for Total {
    fn merge(&self, update: &[u8]) -> Result<()> {
        let numbers: Vec<u64> = firesteel_codec::decode(update)?;
        self.0.lock().add(numbers);
        Ok(())
    }
}
