//! Signals to, and readings from, the processes of a context.

use std::fs;

use anyhow::{Context as _, Result};
use rustix::process::{Pid, Signal, kill_process};

pub fn kill(process: u32) -> Result<()> {
    Ok(kill_process(Pid::from_raw(process.try_into()?).context("no such process")?, Signal::KILL)?)
}

/// A size in the process's status, such as `VmRSS`, or `VmHWM` for its peak.
pub fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find(|line| line.starts_with(field));
    let kibibytes =
        line.and_then(|line| line.split_whitespace().nth(1)).context("no such field")?;
    Ok(kibibytes.parse::<f64>()? / 1024.0)
}

pub fn descriptors(process: u32) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{process}/fd"))?.count())
}
