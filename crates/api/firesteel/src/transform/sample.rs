//! Operators that pick records at random. A seed and a partition fix the draws, so a partition that
//! is computed again picks the same positions.

use std::iter;

use firesteel_engine::Scope;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;

use crate::rdd::Step;
use crate::stream::Stream;
use crate::{Error, Rdd, Record};

impl<T: Record> Rdd<T> {
    /// Keeps each record with probability `fraction`. Keeps the partitioner.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let tenth = cx.range(0..10_000, 2).sample(0.1, 7);
    /// assert!((900..1100).contains(&tenth.count()?));
    /// assert_eq!(tenth.collect()?, tenth.collect()?);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sample(&self, fraction: f64, seed: u64) -> Self {
        let step = Step::here("sample");
        if !(0.0..=1.0).contains(&fraction) {
            let why = format!("the fraction must be from 0 to 1, not {fraction}");
            return Self::refused(&self.cx, step.site, why);
        }
        self.drawn_between(step, 0.0, fraction, seed)
    }

    /// Repeats each record a random number of times, `fraction` on average.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let twice = cx.range(0..10_000, 2).sample_with_replacement(2.0, 7);
    /// assert!((19_000..21_000).contains(&twice.count()?));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn sample_with_replacement(&self, fraction: f64, seed: u64) -> Self {
        let step = Step::here("sample_with_replacement");
        if fraction == 0.0 {
            return self.drawn_between(step, 0.0, 0.0, seed);
        }
        if Poisson::new(fraction).is_err() {
            let why = format!("the fraction must be a number of 0 or more, not {fraction}");
            return Self::refused(&self.cx, step.site, why);
        }
        self.derive(step.keeping_keys(), (fraction, seed), |shipped, scope| {
            let copies = Poisson::new(shipped.0).map_err(Error::other)?;
            let mut random = generator(shipped.1, scope);
            let records = Stream::<T>::input(scope)?.into_records();
            let copy =
                move |record| iter::repeat_n(record, random.sample::<f64, _>(copies) as usize);
            Ok(Stream::from_iter(scope, records.flat_map(copy)))
        })
    }

    /// Deals each record to one of several datasets, with chances in proportion to `weights`.
    ///
    /// Each is computed on its own, so the input's order must not change between runs.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let [train, test] = cx.range(0..1000, 2).random_split([0.8, 0.2], 7);
    /// assert_eq!(train.count()? + test.count()?, 1000);
    /// assert_eq!(train.intersection(&test).count()?, 0);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn random_split<const N: usize>(&self, weights: [f64; N], seed: u64) -> [Self; N] {
        let step = Step::here("random_split");
        let total: f64 = weights.iter().sum();
        if !(total.is_normal() && weights.iter().all(|weight| *weight >= 0.0)) {
            let why = format!("the weights must be 0 or more, and not all 0: {weights:?}");
            return weights.map(|_| Self::refused(&self.cx, step.site.clone(), &why));
        }
        let mut below = 0.0;
        weights.map(|weight| {
            let start = below / total;
            below += weight;
            self.drawn_between(step.clone(), start, below / total, seed)
        })
    }

    fn drawn_between(&self, step: Step, start: f64, end: f64, seed: u64) -> Self {
        self.derive(step.keeping_keys(), (start..end, seed), |shipped, scope| {
            let (range, mut random) = (shipped.0.clone(), generator(shipped.1, scope));
            Stream::<T>::filtered(scope, move |batch, picks| {
                picks.extend((0..batch.len() as u32).filter(|_| range.contains(&random.random())));
            })
        })
    }
}

/// Neighbouring seeds must not give one partition the draws of the next.
fn generator(seed: u64, scope: &Scope) -> Xoshiro256PlusPlus {
    let scrambled: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
    Xoshiro256PlusPlus::seed_from_u64(scrambled ^ scope.partition() as u64)
}
