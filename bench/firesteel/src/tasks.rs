//! Scheduling overhead: one job of many trivial tasks, then many jobs of two.

use std::fs;
use std::path::Path;

use anyhow::Result;
use firesteel::Context;

/// Gives the large job's sum and the total of the small ones'.
pub fn run(cx: &Context, input: &Path, jobs: usize, mut lap: impl FnMut()) -> Result<[i64; 2]> {
    let text = fs::read_to_string(input.join("part-00000"))?;
    let wide = sum_of_squares(cx, text.lines().map(str::parse).collect::<Result<_, _>>()?)?;
    lap();
    let mut tiny = 0;
    for job in 0..jobs as i64 {
        tiny += sum_of_squares(cx, vec![job, job + 1])?;
        lap();
    }
    Ok([wide, tiny])
}

/// Runs one task per number.
fn sum_of_squares(cx: &Context, numbers: Vec<i64>) -> firesteel::Result<i64> {
    let tasks = numbers.len();
    cx.parallelize(numbers, tasks).map(|n| n * n).sum()
}
