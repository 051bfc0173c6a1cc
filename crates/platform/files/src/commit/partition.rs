//! Renames a new partition's folder into its table, never in the middle of a save to that table.
//!
//! The rename is made under a claim on the table. Where the claim has no lock, its owner may stall
//! and be taken for dead, and must then be unable to rename. So the two sides take these steps:
//!
//! | The owner | Whoever recovers the claim |
//! |---|---|
//! | Moves the folder to a name that is the claim's own | Writes the verdict "withdrawn" |
//! | Checks that there is no verdict | Moves the folder back from that name |
//! | Renames the folder into the table | Removes the claim |
//!
//! Either the owner sees the verdict, or the folder has its new name when the other comes for it.
//! Only one of the two can then move it, and that is settled before the claim goes.

use std::io;
use std::path::{Path, PathBuf};

use super::claim::{Claim, ClaimName};
use super::plan::{retire, verdict_file};
use super::volume::Volume;
use super::{COMPLETE, enclosing};

/// Moves the files that are laid out in `staging` to `partition`, a new folder in `table`.
pub(super) fn install(
    volume: &dyn Volume,
    staging: &Path,
    partition: &Path,
    table: &Path,
) -> io::Result<()> {
    let complete = staging.join(COMPLETE);
    let outer_tables: Vec<PathBuf> = enclosing(table).map(Path::to_owned).collect();
    let mut template = ClaimName::new(volume, table, Some(staging));
    loop {
        let claim = Claim::take(volume, &template, &outer_tables)?;
        if claim.is_locked() {
            return volume.transfer(&complete, partition, &[]);
        }
        let is_withdrawn = || -> io::Result<bool> {
            Ok(volume.look(&verdict_file(staging, &claim.name))?.is_some())
        };
        let offered = offered_folder(staging, &claim.name);
        volume.transfer(&complete, &offered, &[])?;
        if !is_withdrawn()? {
            match volume.transfer(&offered, partition, &[]) {
                Ok(()) => return Ok(()),
                Err(error) if !is_withdrawn()? => {
                    take_back(volume, staging, &claim.name)?;
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        take_back(volume, staging, &claim.name)?;
        template.double_patience();
    }
}

/// Makes sure that the owner of `claim` can no longer install a partition under it.
pub(super) fn take_back(volume: &dyn Volume, staging: &Path, claim: &ClaimName) -> io::Result<()> {
    // An object store cannot rename, so no folder is ever offered there.
    if !volume.has_folders() {
        return Ok(());
    }
    retire(volume, &offered_folder(staging, claim), &staging.join(COMPLETE))
}

fn offered_folder(staging: &Path, claim: &ClaimName) -> PathBuf {
    staging.join(format!("offered-{}", claim.id()))
}
