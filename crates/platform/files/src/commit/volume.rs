//! The operations that the commit protocol needs from a file system.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::parallel::map_in_parallel;
use crate::remote::Status;

/// A file or a folder. A link counts as a file.
pub(crate) struct Found {
    pub path: PathBuf,
    pub status: Status,
}

/// What is known of the process that made a claim.
pub(crate) enum Owner {
    Alive,
    /// Its lock is now ours, so nobody else recovers its commit meanwhile.
    Dead(File),
    Unknown,
}

/// Every path is resolved. The defaults suit a remote file system.
pub(crate) trait Volume: Send + Sync {
    /// False for an object store, which has no folders and no renames.
    fn has_folders(&self) -> bool;

    /// Describes what is at `path`, without following a link.
    fn look(&self, path: &Path) -> io::Result<Option<Status>>;

    /// What a folder holds. Nothing, if it is not there.
    fn children(&self, folder: &Path) -> io::Result<Vec<Found>>;

    /// Whatever is at `path`, and all that is under it.
    fn walk(&self, path: &Path) -> io::Result<Vec<Found>> {
        let top = self.look(path)?.map(|status| Found { path: path.to_owned(), status });
        let mut found = Vec::from_iter(top);
        let mut level_start = 0;
        while level_start < found.len() {
            let level = found[level_start..].iter().filter(|it| it.status.is_folder);
            let folders = Vec::from_iter(level.map(|it| it.path.clone()));
            let deeper = map_in_parallel(&folders, self.width(), |folder| self.children(folder))?;
            level_start = found.len();
            found.extend(deeper.into_iter().flatten());
        }
        Ok(found)
    }

    fn read_small(&self, file: &Path) -> io::Result<Option<Vec<u8>>>;

    /// Makes a file appear with all of its content, or fails with `AlreadyExists`.
    fn create_once(&self, file: &Path, content: &[u8]) -> io::Result<()>;

    /// Creates an empty file and its folder. Gives a lock on the file, where there are locks.
    fn create_claim(&self, file: &Path) -> io::Result<Option<File>>;

    fn owner_of(&self, _claim: &Path) -> io::Result<Owner> {
        Ok(Owner::Unknown)
    }

    /// Stages a marker that can be told from every earlier one, and gives its receipt.
    fn stage_marker(&self, staged: &Path, published: &Path) -> io::Result<Vec<String>>;

    /// Moves a file or a folder to a name that is free. An object store completes the upload that
    /// `receipt` describes. Either way, it can succeed only once for each `from`.
    fn transfer(&self, from: &Path, to: &Path, receipt: &[String]) -> io::Result<()>;

    /// Makes sure that an object store's upload can never be completed.
    fn abort_upload(&self, _published: &Path, _receipt: &[String]) -> io::Result<()> {
        Ok(())
    }

    /// Swaps a staged folder and a target in one step. Gives false if it cannot.
    fn exchange(&self, _staged: &Path, _target: &Path) -> bool {
        false
    }

    /// Files that are gone already are no error.
    fn delete_files(&self, files: &[PathBuf]) -> io::Result<()>;

    /// Makes a folder and its parents.
    fn ensure_folder(&self, folder: &Path) -> io::Result<()>;

    /// Fails if files could not be moved into and out of `folder`.
    fn check_writable(&self, _folder: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Removes a folder only if it is empty.
    fn prune(&self, folder: &Path);

    /// Removes a staging folder, and aborts its uploads.
    fn discard(&self, staging: &Path) -> io::Result<()>;

    /// Says whether a staging folder must outlive its process.
    fn set_kept(&self, _staging: &Path, _is_kept: bool) -> io::Result<()> {
        Ok(())
    }

    /// Makes the changes to a folder's entries survive a power cut.
    fn sync(&self, _folder: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Refuses to finish another process's plan if that could reach outside of `target`.
    fn vouch_for(&self, _claim: &Path, _target: &Path, _folders: &[&Path]) -> io::Result<()> {
        Ok(())
    }

    /// Sees to its end a commit in `folder` whose plan has format version 1.
    fn settle_version_1(&self, _folder: &Path) -> io::Result<()> {
        Ok(())
    }

    /// How many operations are worth having under way at once.
    fn width(&self) -> usize {
        crate::remote::AT_ONCE
    }

    /// How long to wait for a claim whose owner may or may not be alive.
    fn patience(&self) -> Duration {
        Duration::from_secs(5)
    }
}

/// Turns the error for a path that is not there into `None`.
pub(super) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
