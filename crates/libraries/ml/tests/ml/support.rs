//! Contexts and data.

use firesteel::{Config, Context, Result};
use firesteel_ml::Dataset;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Row = (f64, Vec<f64>);

pub fn local() -> Context {
    Context::local(2).unwrap()
}

pub fn on_both_masters(test: impl Fn(&Context)) {
    for master in ["local[2]", "local-cluster[2,1,1024]"] {
        test(&Context::new(Config::new().master(master)).unwrap());
    }
}

pub fn dataset(cx: &Context, rows: &[Row], partitions: usize) -> Result<Dataset> {
    Dataset::labelled(&cx.parallelize(rows.to_vec(), partitions))
}

/// Eight features, most of them 0, and a label of 0 or 1 that they partly explain.
pub fn random_rows(seed: u64, count: usize) -> Vec<Row> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = |_| {
        let mut feature =
            |_| if random.random_bool(0.2) { random.random_range(-3.0..3.0) } else { 0.0 };
        let features: Vec<f64> = (0..8).map(&mut feature).collect();
        (f64::from(features[0] - features[5] + random.random_range(-1.0..1.0) > 0.0), features)
    };
    (0..count).map(row).collect()
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().expect("it should have failed").to_string();
    assert!(message.contains(cause), "{cause:?} is not in:\n{message}");
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], within: f64) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= within);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not near {expected:?}");
}
