//! Publishes a save on this machine's file system.
//!
//! Old data is swapped for new in one step, after all the new is on disk. A commit that fails part
//! of the way undoes its earlier steps.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::staged::StagedFile;
use super::tree::Publication;
use crate::transient::TransientDir;

pub(super) struct Commit<'a> {
    pub target: &'a Path,
    pub publication: &'a Publication,
    pub staging: &'a TransientDir,
}

impl Commit<'_> {
    pub(super) fn publish(&self, files: &[StagedFile]) -> io::Result<()> {
        // Not the staging folder itself, which is private and may hold the files of losers.
        let complete = self.staging.path().join("complete");
        let folders = self.publication.folders(files);
        folders.iter().try_for_each(|folder| fs::create_dir_all(complete.join(folder)))?;
        for file in files {
            let published = self.target.join(&file.name);
            let moved = fs::metadata(&file.staged).and_then(|found| match found.len() {
                len if len == file.len => fs::rename(&file.staged, complete.join(&file.name)),
                len => Err(io::Error::other(format!(
                    "it has {len} bytes, but its task wrote {}",
                    file.len
                ))),
            });
            moved
                .map_err(|error| crate::Error::io("publish the staged file", &published, error))?;
        }
        File::create(complete.join("_SUCCESS"))?;
        let changed = BTreeSet::from_iter(folders.iter().flat_map(|folder| folder.ancestors()));
        changed.iter().try_for_each(|folder| sync_folder(&complete.join(folder)))?;
        let moves = self.publication.moves(files, self.target.exists());
        let ends = |name: &Path| -> [PathBuf; 2] {
            [&*complete, self.target].map(|root| root.join(name).components().collect())
        };
        for (done, name) in moves.iter().enumerate() {
            if let Err(error) = self.swap(&ends(name)) {
                moves[..done].iter().for_each(|name| drop(self.swap(&ends(name))));
                return Err(error);
            }
        }
        File::create(self.target.join("_SUCCESS"))?;
        let outer = self.target.ancestors().take_while(|folder| {
            self.staging.path().parent().is_some_and(|existing| folder.starts_with(existing))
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
        if *self.publication == Publication::New || !published.exists() {
            published.parent().map_or(Ok(()), fs::create_dir_all)?;
            return rename_unless_taken(staged, published);
        }
        match renameat_with(CWD, staged, CWD, published, RenameFlags::EXCHANGE) {
            // The old data waits outside the staging folder, which would not outlive a crash.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                let aside = self.staging.path().with_extension("old");
                fs::rename(published, &aside)?;
                fs::rename(staged, published)
                    .inspect_err(|_| drop(fs::rename(&aside, published)))?;
                fs::rename(aside, staged)
            }
            outcome => Ok(outcome?),
        }
    }
}

fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and others lack the flag. Claim the name, then replace our own empty folder.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::create_dir(to)?;
            fs::rename(from, to).inspect_err(|_| drop(fs::remove_dir(to)))
        }
        outcome => Ok(outcome?),
    }
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some file systems cannot sync a folder, and a drop box cannot be opened.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}
