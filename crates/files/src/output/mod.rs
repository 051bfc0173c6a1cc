//! Saves a dataset so that readers see all of it or none of it.
//!
//! Each attempt writes a file of its own in a hidden staging folder. The driver moves the winners
//! into a fresh folder in there, syncs it, and renames that folder to the target. A remote file
//! system does the like in its own way.

mod commit;
mod local;
mod part;
mod staged;
mod tree;

pub use commit::Output;
pub use part::{PartWriter, StagedPart};
pub use staged::{StagedFile, StagedWriter, Staging};
pub use tree::{Publication, TreeOutput};

/// Starts the name of every staging folder.
pub(crate) const STAGING_PREFIX: &str = ".firesteel-staging-";
