//! An application's file systems: which one a path means, and operations that work on all of them.
//!
//! A path that has been resolved is absolute and local, or a URI such as `s3a://bucket/key`.
//! [`Storage::resolve`], `list` and `expand` take what users type; everything else takes those.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use parking_lot::Mutex;

use crate::commit::{Local, Volume, is_bookkeeping};
use crate::error::{Error, Problem};
use crate::identity::simplify;
use crate::input::{Entry, InputFile, local_path};
use crate::remote::{self, Access, Hadoop, Place, is_remote};

/// Hadoop's settings, and what has been worked out from them. Clones share it.
#[derive(Clone, Default)]
pub struct Storage(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    overrides: Hadoop,
    /// With those of Hadoop's files, which are read on first use.
    settings: Option<Arc<Hadoop>>,
    roots: BTreeMap<String, Arc<Access>>,
    racks: BTreeMap<String, String>,
    new_racks: Vec<(String, String)>,
}

impl fmt::Debug for Storage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Storage").finish_non_exhaustive()
    }
}

impl Storage {
    /// `overrides` are Hadoop's settings, such as `fs.s3a.endpoint`.
    pub fn new(overrides: impl IntoIterator<Item = (String, String)>) -> Self {
        let known = Known { overrides: overrides.into_iter().collect(), ..Known::default() };
        Self(Arc::new(Mutex::new(known)))
    }

    /// Changes one of those, for whatever is listed or saved from now on.
    pub fn set(&self, key: &str, value: &str) {
        let mut known = self.0.lock();
        known.overrides.insert(key.to_owned(), value.to_owned());
        (known.settings, known.roots) = Default::default();
    }

    /// What a path or URI means. As in Spark, one with no scheme is on `fs.defaultFS`.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Error> {
        if let Some(uri) = self.remote_uri(path)? {
            return Ok(uri);
        }
        let absolute = path::absolute(local_path(path)?);
        let absolute =
            absolute.map_err(|error| Error::io("find the working folder", path, error))?;
        Ok(simplify(&absolute))
    }

    /// Whether a file or a folder is there.
    pub fn exists(&self, path: &Path) -> Result<bool, Error> {
        let local = || match path.symlink_metadata() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(false)
            }
            outcome => outcome.map(|_| true),
        };
        self.either("look for", path, local, |place| Ok(place.system.status(&place.key)?.is_some()))
    }

    /// Whether it is a folder with something in it.
    pub fn has_entries(&self, path: &Path) -> Result<bool, Error> {
        self.has_entry_named(path, &|_| true)
    }

    /// Whether it is a folder with something in it whose name passes a test.
    pub fn has_entry_named(&self, path: &Path, test: &dyn Fn(&str) -> bool) -> Result<bool, Error> {
        let has_entries = self.snapshot(|snapshot| match snapshot.entry(path) {
            Ok(Entry::Folder(_)) => {
                snapshot.watch(path)?;
                let has_entries = Cell::new(false);
                snapshot.entries(path, &|name| {
                    has_entries.set(has_entries.get() || test(&name.to_string_lossy()));
                    false
                })?;
                Ok(has_entries.get())
            }
            Err(error) if !error.is_missing_input() => Err(error),
            _ => Ok(false),
        });
        has_entries.flatten()
    }

    /// What a remote folder holds, by name. Nothing, if it is not a folder.
    pub fn remote_entries(&self, folder: &Path) -> Result<Vec<Entry>, Error> {
        let place = self.place(folder)?;
        let mut names =
            place.system.list(&place.key).map_err(|it| Error::io("list", folder, it))?;
        names.retain(|(name, _)| !is_bookkeeping(name.as_ref()));
        names.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(names.into_iter().map(|(name, status)| place.entry(folder.join(name), status)).collect())
    }

    /// Removes a folder and all that is in it, if it is there.
    pub fn remove_tree(&self, path: &Path) -> Result<(), Error> {
        let local = || match fs::remove_dir_all(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        };
        self.either("remove", path, local, |place| place.system.remove_tree(&place.key))
    }

    /// Makes a folder and its parents. An object store has none to make.
    pub fn make_folder(&self, path: &Path) -> Result<(), Error> {
        self.make_folder_with(path, 0o777)
    }

    /// The same, for its owner alone.
    pub fn make_private_folder(&self, path: &Path) -> Result<(), Error> {
        self.make_folder_with(path, 0o700)
    }

    /// Renames a folder, which an object store cannot.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<(), Error> {
        let remote = |place: &Place| place.system.rename(&place.key, &self.place(to)?.key);
        self.either("rename", from, || fs::rename(from, to), remote)
    }

    /// Writes one file in place of any that is there, and makes its folder.
    pub fn write(&self, path: &Path, mut content: impl Read) -> Result<(), Error> {
        let mut write = || -> io::Result<()> {
            if is_remote(path) {
                let place = self.place(path)?;
                return place.system.write(&place.key, &mut content);
            }
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            io::copy(&mut content, &mut File::create(path)?).map(drop)
        };
        write().map_err(|error| Error::io("write", path, error))
    }

    /// Finds the hosts of the blocks of those files that have any, for [`preferred_hosts`].
    ///
    /// [`preferred_hosts`]: crate::preferred_hosts
    pub fn locate<'a>(&self, files: impl IntoIterator<Item = &'a mut InputFile>) {
        let found = remote::locate(files.into_iter().collect());
        let mut known = self.0.lock();
        for (host, rack) in found {
            if known.racks.insert(host.clone(), rack.clone()).is_none() {
                known.new_racks.push((host, rack));
            }
        }
    }

    /// The hosts that [`locate`](Self::locate) has met since the last call, with their racks.
    pub fn take_new_racks(&self) -> Vec<(String, String)> {
        mem::take(&mut self.0.lock().new_racks)
    }

    pub(crate) fn remote_uri(&self, path: &Path) -> Result<Option<PathBuf>, Error> {
        remote::normalise(path, &*self.settings(path)?).map_err(|it| Error::invalid(path, it))
    }

    pub(crate) fn place(&self, path: &Path) -> Result<Place, Error> {
        let (root, _) = remote::split(path);
        let known = self.0.lock().roots.get(root).cloned();
        let access = match known {
            Some(access) => access,
            None => {
                let access = Access::new(root, &*self.settings(path)?);
                let access = Arc::new(access.map_err(|it| Error::invalid(path, it))?);
                self.0.lock().roots.insert(root.to_owned(), access.clone());
                access
            }
        };
        Place::new(access, path)
    }

    /// The file system of a resolved path, for the commit protocol.
    pub(crate) fn volume(&self, path: &Path) -> Result<Arc<dyn Volume>, Error> {
        let volume: Arc<dyn Volume> =
            if is_remote(path) { self.place(path)?.system } else { Arc::new(Local) };
        #[cfg(test)]
        let volume = crate::commit::harness::with_faults(volume);
        Ok(volume)
    }

    fn settings(&self, path: &Path) -> Result<Arc<Hadoop>, Error> {
        let mut known = self.0.lock();
        if known.settings.is_none() {
            let hint = "correct the file, or unset HADOOP_CONF_DIR";
            let settings = remote::with_site_files(&known.overrides)
                .map_err(|error| Error::invalid(path, Problem::new(error.to_string(), hint)))?;
            known.settings = Some(Arc::new(settings));
        }
        Ok(known.settings.clone().expect("they have just been read"))
    }

    fn make_folder_with(&self, path: &Path, mode: u32) -> Result<(), Error> {
        let local = || DirBuilder::new().recursive(true).mode(mode).create(path);
        self.either("create", path, local, |place| place.system.make_folder(&place.key, mode))
    }

    fn either<T>(
        &self,
        action: &str,
        path: &Path,
        local: impl FnOnce() -> io::Result<T>,
        remote: impl FnOnce(&Place) -> io::Result<T>,
    ) -> Result<T, Error> {
        let outcome = if is_remote(path) { remote(&self.place(path)?) } else { local() };
        outcome.map_err(|error| Error::io(action, path, error))
    }
}
