//! How a cluster manager, which cannot pass a pipe, tells a program that it is not to run `main`.
//!
//! A variable holds the role, and a last argument confirms it. Neither is enough alone: children
//! inherit variables, and arguments may come from anyone.

use std::{env, fs};

/// Holds a role's name and its details, with spaces between.
pub const ROLE_VARIABLE: &str = "FIRESTEEL_ROLE";
/// The last argument of a process that has a role.
pub const ROLE_ARGUMENT: &str = "--firesteel-role";

/// The details of this process's role, if that is `name`. It may be called before `main`.
pub fn role(name: &str) -> Option<String> {
    let role = env::var(ROLE_VARIABLE).ok()?;
    let details = role.strip_prefix(name)?.strip_prefix(' ')?;
    // With musl, the standard library has no arguments before `main`.
    let is_confirmed = match fs::read("/proc/self/cmdline") {
        Ok(arguments) => arguments.ends_with(format!("\0{ROLE_ARGUMENT}\0").as_bytes()),
        Err(_) => env::args_os().next_back().is_some_and(|last| last == ROLE_ARGUMENT),
    };
    is_confirmed.then(|| details.to_owned())
}
