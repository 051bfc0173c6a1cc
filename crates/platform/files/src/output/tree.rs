//! A save of a folder with folders in it: new, added to, or in place of old data.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::random_id;
use super::staged::{StagedFile, Staging};
use crate::commit::{
    Commit, NEW_SUFFIX, STAGING_PREFIX, Volume, can_be_exchanged, claims_on, enclosing, settle,
};
use crate::error::{Error, Kind, Problem};
use crate::identity::canonical;
use crate::parallel::map_in_parallel;
use crate::remote::{is_remote, split};
use crate::storage::Storage;
use crate::transient::TransientDir;

/// What becomes of the data that is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Publication {
    /// There must be none.
    New,
    /// It stays.
    Append,
    /// All that is under these folders of the target goes. An empty path is the whole target.
    Replace(Vec<PathBuf>),
    /// Each folder that gets a file loses its old ones.
    ReplaceWritten,
}

impl Publication {
    /// All of the old data goes.
    pub fn replace_whole() -> Self {
        Self::Replace(vec![PathBuf::new()])
    }

    pub(crate) fn replaces_whole(&self) -> bool {
        *self == Self::replace_whole()
    }
}

/// A save in progress. Dropping it removes what was staged.
pub struct TreeOutput {
    volume: Arc<dyn Volume>,
    staging: Staging,
    publication: Publication,
    /// Removes a local staging folder, even if this process is killed.
    local_folder: Option<TransientDir>,
    needs_recovery: bool,
}

impl TreeOutput {
    /// `target` is resolved. If it is a link, the save goes where that leads.
    pub fn begin(
        storage: &Storage,
        target: &Path,
        publication: Publication,
    ) -> Result<Self, Error> {
        let is_new = publication == Publication::New;
        if is_new && storage.exists(target)? {
            return Err(already_exists(target));
        }
        let name =
            format!("{STAGING_PREFIX}{}{}", random_id(), if is_new { NEW_SUFFIX } else { "" });
        let (volume, target) = (storage.volume(target)?, canonical(target));
        let cannot_save = |error| Error::io("save", &target, error);
        let (folder, access, local_folder) = if is_remote(&target) {
            let place = storage.place(&target)?;
            let key = place.system.begin(&place.key, &name).map_err(cannot_save)?;
            (Path::new(split(&target).0).join(key), Some(place.access), None)
        } else {
            let folder = stage_locally(&*volume, &target, &name, publication.replaces_whole());
            let folder = folder.map_err(cannot_save)?;
            (folder.path().to_owned(), None, Some(folder))
        };
        let staging = Staging { folder, target, access };
        Ok(Self { volume, staging, publication, local_folder, needs_recovery: false })
    }

    /// What a task needs in order to write its files.
    pub fn staging(&self) -> Staging {
        self.staging.clone()
    }

    /// Puts files in their places, one by one and with no marker. It is for a table whose log says
    /// which files count, so that the log's entry is the commit.
    pub fn place(&self, files: &[StagedFile]) -> Result<(), Error> {
        let (volume, target) = (&*self.volume, &self.staging.target);
        let folders: BTreeSet<&Path> =
            files.iter().flat_map(|file| file.name.ancestors().skip(1)).collect();
        let folders: Vec<PathBuf> = folders.into_iter().map(|it| target.join(it)).collect();
        let place_all = || -> io::Result<()> {
            folders.iter().try_for_each(|folder| volume.ensure_folder(folder))?;
            map_in_parallel(files, volume.width(), |file| {
                volume.transfer(&file.staged, &target.join(&file.name), &file.receipt)
            })?;
            folders.iter().try_for_each(|folder| volume.sync(folder))
        };
        place_all().map_err(|error| Error::io("save", target, error))
    }

    /// Publishes the files of one attempt at each partition.
    pub fn commit(mut self, files: &[StagedFile]) -> Result<(), Error> {
        let target = &self.staging.target;
        let mut commit = Commit {
            volume: &*self.volume,
            target,
            staging: &self.staging.folder,
            publication: &self.publication,
            files,
            needs_recovery: false,
        };
        let outcome = commit.run();
        self.needs_recovery = commit.needs_recovery;
        outcome.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if self.publication == Publication::New => {
                already_exists(target)
            }
            _ => Error::io("save", target, error),
        })
    }
}

impl Drop for TreeOutput {
    fn drop(&mut self) {
        if self.local_folder.is_none() && !self.needs_recovery {
            // What stays is hidden.
            let _ = self.volume.discard(&self.staging.folder);
        }
    }
}

/// Creates the staging folder `name` in the target, or as near to it as there is a folder. Missing
/// parents are made only at the commit, so that a failed save leaves none.
fn stage_locally(
    volume: &dyn Volume,
    target: &Path,
    name: &str,
    replaces_it: bool,
) -> io::Result<TransientDir> {
    loop {
        let nearest = target.ancestors().find(|folder| folder.is_dir()).unwrap_or(target);
        let beside = (replaces_it && nearest == target && can_be_exchanged(target))
            .then(|| TransientDir::create_unnamed(&target.with_file_name(name)).ok());
        let staging = match beside.flatten() {
            Some(staging) => Some(staging),
            None => match TransientDir::create_unnamed(&nearest.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound && nearest.is_dir() => None,
                outcome => Some(outcome?),
            },
        };
        let Some(staging) = staging else { continue };
        // An overwrite that began its commit too early to see this folder may yet take it away.
        let holder = staging.path().parent().unwrap_or(target);
        for folder in enclosing(holder).chain([holder]) {
            settle(volume, &claims_on(volume, folder)?)?;
        }
        if staging.path().is_dir() {
            return Ok(staging);
        }
    }
}

fn already_exists(target: &Path) -> Error {
    let problem =
        Problem::new("the output path already exists", "remove it, or save to a new path");
    Error::new(Kind::ExistingOutput, target, problem)
}
