//! What a source knows of its files. A remote listing also says what each entry is, which saves a
//! request for every one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use firesteel_files::{Entry, InputFile, Storage, is_remote};
use firesteel_syntax::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::classed;
use super::folders::{self, Folder};

const LISTED_AT_ONCE: usize = 16;

#[derive(Clone)]
pub(super) struct Listings {
    pub(super) storage: Storage,
    /// False for a table, which is listed anew for each query.
    keeps_folders: bool,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    folders: HashMap<PathBuf, Arc<Folder>>,
    /// As of the latest listing of each one's folder.
    remote: HashMap<PathBuf, Option<InputFile>>,
}

/// Two reads of the same paths are the same query.
impl PartialEq for Listings {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Listings {
    pub(super) fn new(storage: &Storage, keeps_folders: bool) -> Self {
        Self { storage: storage.clone(), keeps_folders, known: Arc::default() }
    }

    pub(super) fn list(&self, path: &Path) -> Result<Arc<Folder>> {
        if let Some(folder) = self.known.lock().folders.get(path) {
            return Ok(folder.clone());
        }
        let folder = if is_remote(path) {
            let entries = classed(self.storage.remote_entries(path))?;
            self.note(&entries);
            let kinds =
                entries.iter().map(|it| (it.path().clone(), matches!(it, Entry::Folder(_))));
            Arc::new(Folder::of(kinds))
        } else {
            folders::list(path)?
        };
        self.known
            .lock()
            .folders
            .extend(self.keeps_folders.then(|| (path.to_owned(), folder.clone())));
        Ok(folder)
    }

    /// Gives nothing for a folder.
    pub(super) fn inspect(&self, path: &Path) -> Result<Option<InputFile>> {
        let known = self.known.lock().remote.get(path).cloned();
        known.map_or_else(|| classed(self.storage.inspect(path)), Ok)
    }

    /// False also if nothing is there.
    pub(super) fn is_folder(&self, path: &Path) -> Result<bool> {
        if !is_remote(path) {
            return Ok(path.is_dir());
        }
        match self.inspect(path) {
            Err(_) if !self.exists(path)? => Ok(false),
            found => Ok(found?.is_none()),
        }
    }

    pub(super) fn exists(&self, path: &Path) -> Result<bool> {
        if is_remote(path) {
            classed(self.storage.exists(path))
        } else {
            Ok(!matches!(path.try_exists(), Ok(false)))
        }
    }

    pub(super) fn note(&self, entries: &[Entry]) {
        let remote = entries.iter().filter(|entry| is_remote(entry.path()));
        self.known.lock().remote.extend(remote.map(|it| (it.path().clone(), it.clone().file())));
    }

    pub(super) fn forget(&self) {
        *self.known.lock() = Known::default();
    }
}

/// `work` for each of `paths`, in order. Remote ones are done several at a time.
pub(super) fn for_each<T: Send>(
    paths: &[&Path],
    work: impl Fn(&Path) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let in_turn = |paths: &[&Path]| paths.iter().map(|path| work(path)).collect::<Result<Vec<_>>>();
    if paths.len() < 2 || !is_remote(paths[0]) {
        return in_turn(paths);
    }
    thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(LISTED_AT_ONCE));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| in_turn(share))));
        let done = threads.into_iter().map(|thread| thread.join().expect("listing does not panic"));
        Ok(done.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
