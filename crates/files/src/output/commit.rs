//! The driver's side of a save.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process;
use std::time::SystemTime;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::part::{StagedPart, Staging};
use crate::error::{Error, Kind, Problem};
use crate::input::local_path;
use crate::transient::TransientDir;

/// A save in progress. Dropping it without a commit leaves nothing behind.
#[derive(Debug)]
pub struct Output {
    target: PathBuf,
    staging: TransientDir,
}

impl Output {
    /// Begins a save to the folder `target`, which may be a `file:` URI and must not exist.
    pub fn begin(target: impl AsRef<Path>) -> Result<Self, Error> {
        let target = local_path(target.as_ref())?;
        let absolute = path::absolute(target).map_err(|error| Error::io("save", target, error))?;
        let target: PathBuf = absolute.components().collect();
        match target.symlink_metadata() {
            Ok(_) => return Err(already_exists(&target)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io("save", &target, error)),
        }
        // Missing parents are made only at the commit, so that a failed save leaves none.
        let beside = target.ancestors().find(|folder| folder.is_dir()).unwrap_or(&target);
        match staging_in(beside) {
            Ok(staging) => Ok(Self { target, staging }),
            Err(error) => Err(Error::io("save", &target, error)),
        }
    }

    /// What a task needs in order to write a part.
    pub fn staging(&self) -> Staging {
        Staging { folder: self.staging.path().to_owned(), target: self.target.clone() }
    }

    /// Publishes `parts` and `_SUCCESS` in one step, and gives the target's absolute path.
    ///
    /// Other attempts' files are discarded. Once this returns, the output survives a power cut.
    pub fn commit(self, mut parts: Vec<StagedPart>) -> Result<PathBuf, Error> {
        parts.sort_by_key(|part| part.partition);
        if let Some(pair) = parts.windows(2).find(|pair| pair[0].partition == pair[1].partition) {
            let cause = format!("partition {} was offered twice", pair[0].partition);
            let problem = Problem::new(cause, "commit one attempt of each partition");
            return Err(Error::invalid(&self.target, problem));
        }
        let cannot_save = |error| Error::io("save", &self.target, error);
        // Not the staging folder itself, which is private and may hold the files of losers.
        let complete = self.staging.path().join("complete");
        fs::create_dir(&complete).map_err(cannot_save)?;
        // Sync first and move afterwards: a move would give the next sync a journal to write.
        parts.iter().try_for_each(|part| self.check_and_sync(part))?;
        self.assemble(&parts, &complete).map_err(cannot_save)?;
        self.target.parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot_save)?;
        rename_unless_taken(&complete, &self.target).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => already_exists(&self.target),
            _ => cannot_save(error),
        })?;
        let existing = self.staging.path().parent().unwrap_or(&self.target);
        let parents = self.target.ancestors().skip(1);
        let mut changed = parents.take_while(|folder| folder.starts_with(existing));
        changed.try_for_each(sync_folder).map_err(cannot_save)?;
        Ok(self.target)
    }

    fn check_and_sync(&self, part: &StagedPart) -> Result<(), Error> {
        let published = self.target.join(&part.name);
        let cannot_publish = |error| Error::io("publish the staged file", &published, error);
        let file =
            File::open(self.staging.path().join(part.staged_name())).map_err(cannot_publish)?;
        let len = file.metadata().map_err(cannot_publish)?.len();
        if len != part.len {
            let message = format!("it has {len} bytes, but its task wrote {}", part.len);
            return Err(cannot_publish(io::Error::other(message)));
        }
        file.sync_all().map_err(cannot_publish)
    }

    fn assemble(&self, parts: &[StagedPart], complete: &Path) -> io::Result<()> {
        for part in parts {
            fs::rename(self.staging.path().join(part.staged_name()), complete.join(&part.name))?;
        }
        File::create(complete.join("_SUCCESS"))?;
        sync_folder(complete)
    }
}

pub(super) fn staging_in(folder: &Path) -> io::Result<TransientDir> {
    let unique = RandomState::new().hash_one((process::id(), SystemTime::now()));
    TransientDir::create_unnamed(&folder.join(format!(".firesteel-staging-{unique:016x}")))
}

pub(super) fn already_exists(target: &Path) -> Error {
    let problem =
        Problem::new("the output path already exists", "remove it, or save to a new path");
    Error::new(Kind::ExistingOutput, target, problem)
}

pub(super) fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and others lack the flag. Claim the name, then replace our own empty folder.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::create_dir(to)?;
            fs::rename(from, to).inspect_err(|_| drop(fs::remove_dir(to)))
        }
        outcome => Ok(outcome?),
    }
}

pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some file systems cannot sync a folder, and a drop box cannot be opened.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}
