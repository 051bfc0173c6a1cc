//! Saves a dataset so that readers see all of it or none of it.
//!
//! Each attempt writes a file of its own in a hidden staging folder. The driver then publishes the
//! winners by the protocol in [`commit`](crate::commit).

mod commit;
mod part;
mod staged;
mod tree;

use std::hash::{BuildHasher, RandomState};
use std::process;
use std::time::SystemTime;

pub use commit::Output;
pub use part::{PartWriter, StagedPart};
pub use staged::{StagedFile, StagedWriter, Staging};
pub use tree::{Publication, TreeOutput};

/// Sixteen hexadecimal digits that no other thread or process is likely to draw.
pub(crate) fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one((process::id(), SystemTime::now())))
}
