//! Log mining: cache the error lines, then query them repeatedly.

use firesteel::{Rdd, Result};

/// Gives each query's count and sum of times.
pub fn run(lines: &Rdd<String>, iterations: usize, mut lap: impl FnMut()) -> Result<Vec<u64>> {
    let errors = lines.filter(|line| line.starts_with("ERROR")).cache();
    let mut answers = Vec::new();
    for iteration in 0..iterations {
        let (count, times) = errors
            .with(format!("node-{}", iteration % 10))
            .filter(|term, line| line.contains(term.as_str()))
            .try_map_ref(|line| time(line).map(|time| (1, time)))
            .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))?;
        answers.extend([count, times]);
        lap();
    }
    Ok(answers)
}

fn time(line: &str) -> Result<u64, std::num::ParseIntError> {
    line.split('\t').nth(1).unwrap_or_default().parse()
}
