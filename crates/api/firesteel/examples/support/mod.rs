//! What the examples share.

use firesteel::{Context, Rdd, Result};

/// The lines of the files named by the first argument, or else those of `built_in`.
#[track_caller]
pub fn input(cx: &Context, built_in: &str) -> Result<Rdd<String>> {
    match std::env::args_os().nth(1) {
        Some(paths) => cx.text_file(paths),
        None => Ok(cx.parallelize(built_in.lines().map(String::from), 4)),
    }
}
