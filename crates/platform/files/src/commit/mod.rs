//! The commit protocol, which makes a save all or nothing on every file system.
//!
//! A new folder appears in one rename where there are renames. Any other save takes these steps:
//!
//! 1. It **claims** the target with an empty file, and waits until no other claim stands.
//! 2. It lists what it replaces, and takes `_SUCCESS` away.
//! 3. It writes its plan as the claim's **verdict**. This is the commit point.
//! 4. It publishes the new files, removes the old ones, and publishes a new `_SUCCESS`.
//! 5. It removes its claim.
//!
//! Whoever meets a claim that has been abandoned tries to write the verdict "withdrawn". Only one
//! verdict can be written, so either the save has changed nothing, or its plan is there to finish.
//!
//! An object store can lose an upload, so there step 4 has a second verdict, between publishing and
//! removing, which can still roll the commit back.
//!
//! On this machine a file lock shows that a claim's owner is alive. Elsewhere nothing does, so
//! recovery has to be harmless when the owner is only slow. It is, because no name is used twice
//! and a staged file can be published only once: a step that comes late finds nothing to act on.
//!
//! Readers take no claim. `_SUCCESS` is absent during step 4 and differs afterwards, so a listing
//! is whole if the same marker stood before and after it. See [`Snapshot`](crate::Snapshot).

mod claim;
#[cfg(test)]
pub(crate) mod harness;
mod local;
mod partition;
mod plan;
mod save;
mod volume;

use std::ffi::OsStr;
use std::path::Path;

pub(crate) use self::claim::{Claim, ClaimName, claims_on, clear_abandoned, settle};
pub(crate) use self::local::{Local, can_be_exchanged};
pub(crate) use self::save::Commit;
#[cfg(any(feature = "cloud", feature = "hdfs"))]
pub(crate) use self::volume::Found;
pub(crate) use self::volume::Volume;

/// The file that tells every reader that a folder is complete.
pub(crate) const MARKER: &str = "_SUCCESS";
/// The folder, within a target, that holds the claims on it.
pub(crate) const CLAIMS: &str = ".firesteel-commit";
/// The folder, within a staging folder, in which the winning files are laid out.
const COMPLETE: &str = "complete";
/// Starts the name of every staging folder.
pub(crate) const STAGING_PREFIX: &str = ".firesteel-staging-";
/// Ends the name of a staging folder whose save needs its target to be absent.
pub(crate) const NEW_SUFFIX: &str = "-new";

/// Whether a folder of this name belongs to a save in progress, and not to the data.
pub(crate) fn is_bookkeeping(name: &OsStr) -> bool {
    name == CLAIMS || name.as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes())
}

/// The folders of which `folder` is a partition, innermost first. A save to one may change it.
pub(crate) fn enclosing(folder: &Path) -> impl Iterator<Item = &Path> {
    let is_partition =
        |path: &&Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    folder.ancestors().take_while(is_partition).filter_map(Path::parent)
}
