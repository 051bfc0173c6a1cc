//! Publishes staged files as a folder with folders in it: new, added to, or in place of old data.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, process};

use super::staged::{StagedFile, Staging};
use super::{STAGING_PREFIX, local};
use crate::error::{Error, Kind, Problem};
use crate::remote::{Place, Save, is_remote, split};
use crate::storage::Storage;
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

impl Publication {
    pub(crate) fn replaces_whole(&self) -> bool {
        *self == Self::Replace(PathBuf::new())
    }

    /// The folders that the new data has, within the target.
    pub(crate) fn folders<'a>(&'a self, files: &'a [StagedFile]) -> BTreeSet<&'a Path> {
        let replaced = if let Self::Replace(folder) = self { folder } else { Path::new("") };
        files.iter().filter_map(|file| file.name.parent()).chain([replaced]).collect()
    }

    /// The files or folders that take the place of what the target has under their names.
    pub(crate) fn moves<'a>(&'a self, files: &'a [StagedFile], has_target: bool) -> Vec<&'a Path> {
        let names = files.iter().map(|file| &*file.name);
        match self {
            Self::Replace(folder) if has_target => vec![folder],
            Self::ReplaceWritten if has_target => {
                Vec::from_iter(BTreeSet::from_iter(names.filter_map(Path::parent)))
            }
            Self::Append if has_target => names.collect(),
            _ => vec![Path::new("")],
        }
    }
}

/// A save in progress. Dropping it removes what was staged.
pub struct TreeOutput {
    target: PathBuf,
    publication: Publication,
    site: Site,
}

enum Site {
    Local(TransientDir),
    /// The target, and the key of the staging folder.
    Remote(Place, String),
}

impl TreeOutput {
    /// `target` is resolved. If it is a link, the save goes where that leads.
    pub fn begin(
        storage: &Storage,
        target: &Path,
        publication: Publication,
    ) -> Result<Self, Error> {
        if publication == Publication::New && storage.exists(target)? {
            return Err(already_exists(target));
        }
        let unique = RandomState::new().hash_one((process::id(), SystemTime::now()));
        let (name, replaces_it) =
            (format!("{STAGING_PREFIX}{unique:016x}"), publication.replaces_whole());
        let (target, site) = if is_remote(target) {
            let place = storage.place(target)?;
            let staging = place.system.begin(&place.key, &name, replaces_it);
            (target.to_owned(), staging.map(|staging| Site::Remote(place, staging)))
        } else {
            let target = fs::canonicalize(target).unwrap_or_else(|_| target.to_owned());
            // Missing parents are made only at the commit, so that a failed save leaves none.
            let beside = target.ancestors().skip(replaces_it.into()).find(|folder| folder.exists());
            let beside = beside
                .and_then(|it| if it == target && !it.is_dir() { it.parent() } else { Some(it) });
            let staging = TransientDir::create_unnamed(&beside.unwrap_or(&target).join(name));
            (target, staging.map(Site::Local))
        };
        let site = site.map_err(|error| Error::io("save", &target, error))?;
        Ok(Self { target, publication, site })
    }

    /// What a task needs in order to write its files.
    pub fn staging(&self) -> Staging {
        let (folder, access) = match &self.site {
            Site::Local(folder) => (folder.path().to_owned(), None),
            Site::Remote(place, key) => {
                (Path::new(split(&self.target).0).join(key), Some(place.access.clone()))
            }
        };
        Staging { folder, target: self.target.clone(), access }
    }

    /// Publishes the files of one attempt at each partition.
    pub fn commit(self, files: &[StagedFile]) -> Result<(), Error> {
        self.publish(files).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => already_exists(&self.target),
            _ => Error::io("save", &self.target, error),
        })
    }

    fn publish(&self, files: &[StagedFile]) -> io::Result<()> {
        let (target, publication) = (&self.target, &self.publication);
        match &self.site {
            Site::Local(staging) => local::Commit { target, publication, staging }.publish(files),
            Site::Remote(Place { system, key, .. }, staging) => {
                system.publish(&Save { target: key, staging, publication, files })
            }
        }
    }
}

impl Drop for TreeOutput {
    fn drop(&mut self) {
        if let Site::Remote(place, staging) = &self.site {
            // What stays is hidden.
            let _ = place.system.discard(staging);
        }
    }
}

fn already_exists(target: &Path) -> Error {
    let problem =
        Problem::new("the output path already exists", "remove it, or save to a new path");
    Error::new(Kind::ExistingOutput, target, problem)
}
