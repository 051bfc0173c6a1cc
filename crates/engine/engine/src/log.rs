//! What a user should hear of while an application goes on.
//!
//! It goes to the program's `tracing` subscriber or, if it has none, to standard error.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, ErrorKind, Result};

const LEVELS: [&str; 8] = ["ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"];
const INFO: usize = 3;
const WARN: usize = 4;
const UNSET: usize = usize::MAX;

static LEVEL: AtomicUsize = AtomicUsize::new(UNSET);

/// Chooses, by one of Spark's names, the least level that this process reports.
pub fn set_level(name: &str) -> Result<()> {
    let level = LEVELS.iter().position(|level| level.eq_ignore_ascii_case(name.trim()));
    let message = || format!("the log level {name} is not one of {}", LEVELS.join(", "));
    level
        .map(|level| LEVEL.store(level, Relaxed))
        .ok_or_else(|| Error::new(ErrorKind::Config, message()))
}

/// Tells the user of something that went wrong, as far as the log level allows.
pub fn warn(message: impl Display) {
    report(WARN, &message, || tracing::warn!("{message}"));
}

pub(crate) fn info(message: impl Display) {
    report(INFO, &message, || tracing::info!("{message}"));
}

fn report(level: usize, message: &dyn Display, trace: impl FnOnce()) {
    match (LEVEL.load(Relaxed), tracing::dispatcher::has_been_set()) {
        (UNSET, false) if level < WARN => {}
        (least, _) if least != UNSET && level < least => {}
        (_, true) => trace(),
        (_, false) => eprintln!("firesteel: {message}"),
    }
}
