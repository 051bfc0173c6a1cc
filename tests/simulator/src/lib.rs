//! Seeded fault simulation of Firesteel's scheduler.
//!
//! A seed picks a cluster, its settings, a program and a mix of faults. The real scheduler then runs
//! that program on simulated executors, which keep their memory in the store's real ledger. After
//! every event an audit, which keeps its own books, checks each [`Invariant`].
//!
//! This crate is internal: `scripts/simulate` and the tests run it.
//!
//! ```
//! let tally = firesteel_simulator::run(7)?;
//! assert!(tally.get("events") > 0);
//! # Ok::<(), firesteel_simulator::Violation>(())
//! ```
//!
//! | Part | Modules |
//! |---|---|
//! | What a seed means | `scenario`, `user`, `faults` |
//! | The simulated system | `world`, `driver`, `program`, `executor`, `compute`, `memory` |
//! | The judge | `audit` |
//! | Large clusters, without faults | [`scale`] |

mod audit;
mod compute;
mod driver;
mod executor;
mod faults;
mod memory;
mod program;
mod random;
mod report;
pub mod scale;
mod scenario;
mod user;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use report::{Invariant, Tally, Violation};
use world::World;

/// Runs one seed, and says what happened in it.
pub fn run(seed: u64) -> Result<Tally, Violation> {
    simulate(seed, None)
}

/// Runs one seed, passing `trace` a line for each event, command and fault.
pub fn replay(seed: u64, trace: &mut dyn FnMut(String)) -> Result<Tally, Violation> {
    simulate(seed, Some(trace))
}

fn simulate(seed: u64, trace: Option<&mut dyn FnMut(String)>) -> Result<Tally, Violation> {
    catch_unwind(AssertUnwindSafe(|| World::new(seed, trace).run())).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Violation { invariant: Invariant::Progress, detail: format!("panic: {text}") })
    })
}
