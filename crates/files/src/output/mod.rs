//! Saves a dataset so that readers see all of it or none of it.
//!
//! Each attempt writes a file of its own in a hidden staging folder. The driver moves the winners
//! into a fresh folder in there, syncs it, and renames that folder to the target.

mod commit;
mod part;
mod tree;

pub use commit::Output;
pub use part::{PartWriter, StagedPart, Staging};
pub use tree::{Publication, StagedFile, TreeOutput};
