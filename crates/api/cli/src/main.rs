//! The `firesteel` command for machines with no Python.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    firesteel_cli::run(env::args_os().skip(1), firesteel_cli::Defaults::default()).into()
}
