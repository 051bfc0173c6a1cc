//! Publishes staged files as a folder with folders in it: new, added to, or in place of old data.
//!
//! Old data is swapped for new in one step, after all the new is on disk. A commit that fails part
//! of the way undoes its earlier steps.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::commit::{already_exists, rename_unless_taken, staging_in, sync_folder};
use crate::error::Error;
use crate::transient::TransientDir;

/// What becomes of the data that is there.
#[derive(Debug, PartialEq, Eq)]
pub enum Publication {
    /// There must be none.
    New,
    /// It stays.
    Append,
    /// All that is under this folder of the target goes, or with an empty path the whole target.
    Replace(PathBuf),
    /// Each folder that gets a file loses its old ones.
    ReplaceWritten,
}

/// A file that a task has written and synced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    /// Where it is.
    #[serde(with = "crate::path_serde")]
    pub staged: PathBuf,
    /// Where it goes, within the target.
    #[serde(with = "crate::path_serde")]
    pub name: PathBuf,
    /// How long the task left it.
    pub len: u64,
}

/// A save in progress. Dropping it removes what was staged.
#[derive(Debug)]
pub struct TreeOutput {
    target: PathBuf,
    publication: Publication,
    staging: TransientDir,
}

impl TreeOutput {
    /// `target` is absolute. If it is a link, the save goes where that leads.
    pub fn begin(target: &Path, publication: Publication) -> Result<Self, Error> {
        if publication == Publication::New && target.symlink_metadata().is_ok() {
            return Err(already_exists(target));
        }
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.to_owned());
        let is_replaced_whole = publication == Publication::Replace(PathBuf::new());
        let beside =
            target.ancestors().skip(is_replaced_whole.into()).find(|folder| folder.is_dir());
        let staging = staging_in(beside.unwrap_or(&target))
            .map_err(|error| Error::io("save", &target, error))?;
        Ok(Self { target, publication, staging })
    }

    /// The folder that tasks write in.
    pub fn staging(&self) -> &Path {
        self.staging.path()
    }

    /// Publishes the files of one attempt at each partition.
    pub fn commit(self, files: &[StagedFile]) -> Result<(), Error> {
        self.publish(files).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => already_exists(&self.target),
            _ => Error::io("save", &self.target, error),
        })
    }

    fn publish(&self, files: &[StagedFile]) -> io::Result<()> {
        let complete = self.staging().join("complete");
        let mut folders = BTreeSet::from_iter(files.iter().filter_map(|file| file.name.parent()));
        let (written, whole) = (folders.clone(), Path::new(""));
        folders.insert(if let Publication::Replace(folder) = &self.publication {
            folder
        } else {
            whole
        });
        folders.iter().try_for_each(|folder| fs::create_dir_all(complete.join(folder)))?;
        for file in files {
            if fs::metadata(&file.staged)?.len() != file.len {
                return Err(io::Error::other(format!(
                    "{} is not as its task left it",
                    file.name.display()
                )));
            }
            fs::rename(&file.staged, complete.join(&file.name))?;
        }
        File::create(complete.join("_SUCCESS"))?;
        let changed = BTreeSet::from_iter(folders.iter().flat_map(|folder| folder.ancestors()));
        changed.iter().try_for_each(|folder| sync_folder(&complete.join(folder)))?;
        let moves = match &self.publication {
            _ if self.publication == Publication::New || !self.target.exists() => vec![whole],
            Publication::Replace(folder) => vec![&**folder],
            Publication::ReplaceWritten => written.into_iter().collect(),
            _ => files.iter().map(|file| &*file.name).collect(),
        };
        let ends = |name: &Path| -> [PathBuf; 2] {
            [&complete, &self.target].map(|root| root.join(name).components().collect())
        };
        for (done, name) in moves.iter().enumerate() {
            if let Err(error) = self.swap(&ends(name)) {
                moves[..done].iter().for_each(|name| drop(self.swap(&ends(name))));
                return Err(error);
            }
        }
        File::create(self.target.join("_SUCCESS"))?;
        let outer = self.target.ancestors().take_while(|folder| {
            self.staging().parent().is_some_and(|existing| folder.starts_with(existing))
        });
        changed
            .iter()
            .map(|folder| self.target.join(folder))
            .chain(outer.map(Path::to_owned))
            .try_for_each(|folder| sync_folder(&folder))
    }

    /// Exchanges two paths, either of which may be absent. Doing it again undoes it.
    fn swap(&self, [staged, published]: &[PathBuf; 2]) -> io::Result<()> {
        if !staged.exists() {
            return fs::rename(published, staged);
        }
        if self.publication == Publication::New || !published.exists() {
            published.parent().map_or(Ok(()), fs::create_dir_all)?;
            return rename_unless_taken(staged, published);
        }
        match renameat_with(CWD, staged, CWD, published, RenameFlags::EXCHANGE) {
            // The old data waits outside the staging folder, which would not outlive a crash.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                let aside = self.staging().with_extension("old");
                fs::rename(published, &aside)?;
                fs::rename(staged, published)
                    .inspect_err(|_| drop(fs::rename(&aside, published)))?;
                fs::rename(aside, staged)
            }
            outcome => Ok(outcome?),
        }
    }
}
