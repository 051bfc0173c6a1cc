//! Means and variances that lose no digits, and are exact for a constant column.

use serde::{Deserialize, Serialize};

use crate::block::sum_of;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    count: f64,
    pub(crate) mean: f64,
    /// Of the distances from the mean.
    squares: f64,
}

impl Moments {
    pub(crate) fn of(values: &[f64]) -> Self {
        let Some(first) = values.first() else { return Self::default() };
        let count = values.len() as f64;
        let mean = first + sum_of(values, |value| value - first) / count;
        Self { count, mean, squares: sum_of(values, |value| (value - mean) * (value - mean)) }
    }

    #[inline]
    pub(crate) fn add(&mut self, value: f64) {
        self.merge(Self { count: 1.0, mean: value, squares: 0.0 });
    }

    /// Counts the values that a sparse column left out.
    pub(crate) fn fill_with_zeros(&mut self, count: u64) {
        self.merge(Self { count: count as f64 - self.count, ..Self::default() });
    }

    #[inline]
    pub(crate) fn merge(&mut self, other: Self) {
        if other.count > 0.0 {
            let (gap, share) = (other.mean - self.mean, other.count / (self.count + other.count));
            self.squares += other.squares + gap * gap * self.count * share;
            self.mean += gap * share;
            self.count += other.count;
        }
    }

    /// As a whole population's.
    pub(crate) fn variance(&self) -> f64 {
        self.squares / self.count
    }
}
