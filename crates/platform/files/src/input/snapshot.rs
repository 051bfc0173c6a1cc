//! Lists folders so that the result is a state that they were really in, whatever is being saved.
//!
//! A commit takes its target's `_SUCCESS` away before it changes anything, and ends by publishing
//! another. So a listing notes the marker of each folder that a save could be committing to, and
//! starts again if one has changed by the time it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use parking_lot::Mutex;

use super::Entry;
use super::listing::local_entry;
use crate::commit::{
    CLAIMS, Claim, ClaimName, MARKER, Volume, claims_on, clear_abandoned, enclosing,
    is_bookkeeping, settle,
};
use crate::error::{Error, Problem};
use crate::identity::canonical;
use crate::parallel::map_in_parallel;
use crate::remote::{AT_ONCE, Status, is_remote};
use crate::storage::Storage;

/// After this many listings have been disturbed, the reader claims the folders like a writer.
const TRIES_WITHOUT_A_CLAIM: usize = 3;
const MOST_TRIES: usize = 100;
/// A folder with fewer entries than this is listed in one call, and so at one moment.
const ENTRIES_IN_ONE_CALL: usize = 200;
/// Fewer local folders than this are not worth a thread.
const LOCAL_FOLDERS_FOR_A_THREAD: usize = 64;

/// One attempt at a consistent listing. [`Storage::snapshot`] makes it.
pub struct Snapshot<'a> {
    pub(super) storage: &'a Storage,
    /// A random number.
    pub(super) id: u64,
    /// Each folder's marker, from before the folder was listed.
    markers: Mutex<BTreeMap<PathBuf, Option<Status>>>,
    /// Set when a folder with no marker turns out to have claims.
    has_met_claims: AtomicBool,
}

/// A folder's entries, and what they show of commits to it.
#[derive(Default)]
struct Contents {
    wanted: Vec<Entry>,
    count: usize,
    has_marker: bool,
    /// A remote listing describes the marker too.
    marker: Option<Status>,
    has_claims: bool,
}

impl Storage {
    /// Runs `list` until no commit has disturbed it, and gives what it then gave.
    pub fn snapshot<T>(&self, mut list: impl FnMut(&Snapshot<'_>) -> T) -> Result<T, Error> {
        let mut contested = BTreeSet::<PathBuf>::new();
        for tries in 0..MOST_TRIES {
            // Steady writers would otherwise keep a long listing from ever ending. One claim at a
            // time cannot deadlock. A reader that may not write goes without.
            let busiest = contested.first().filter(|_| tries >= TRIES_WITHOUT_A_CLAIM).cloned();
            let volume = busiest.as_ref().map(|folder| self.volume(folder)).transpose()?;
            let _claim = volume.as_deref().zip(busiest).and_then(|(volume, folder)| {
                Claim::take(volume, &ClaimName::new(volume, &folder, None), &[]).ok()
            });

            let snapshot = Snapshot {
                storage: self,
                id: RandomState::new().hash_one(tries),
                markers: Mutex::default(),
                has_met_claims: AtomicBool::new(false),
            };
            let listed = list(&snapshot);
            let changed = snapshot.changed_folders()?;
            // Those claims may have come and gone. They may also be litter, so this is not for ever.
            let is_in_doubt = snapshot.has_met_claims.into_inner() && tries < TRIES_WITHOUT_A_CLAIM;
            if changed.is_empty() && !is_in_doubt {
                return Ok(listed);
            }
            contested = changed;
        }
        let problem = Problem::new(
            format!("saves changed this folder while it was listed, {MOST_TRIES} times over"),
            "read it when fewer saves are running, or with the right to write to it",
        );
        Err(Error::invalid(&contested.pop_first().unwrap_or_default(), problem))
    }
}

impl Snapshot<'_> {
    /// Has the listing cover commits to `folder`, and to any table of which it is a partition. Call
    /// this before listing a folder that was not found in another.
    pub fn watch(&self, folder: &Path) -> Result<(), Error> {
        let real = canonical(folder);
        for folder in enclosing(&real).chain([real.as_path()]) {
            self.watch_one(folder)?;
        }
        Ok(())
    }

    /// What each folder holds, sorted by name, of the names that `is_wanted` accepts. A folder that
    /// is not there holds nothing.
    pub fn list_each(
        &self,
        folders: &[PathBuf],
        is_wanted: impl Fn(&OsStr) -> bool + Sync,
    ) -> Result<Vec<Vec<Entry>>, Error> {
        map_in_parallel(folders, width_for(folders), |folder| self.entries(folder, &is_wanted))
    }

    pub(crate) fn entries(
        &self,
        folder: &Path,
        is_wanted: &dyn Fn(&OsStr) -> bool,
    ) -> Result<Vec<Entry>, Error> {
        let mut contents = self.read(folder, is_wanted)?;
        let may_be_a_target = contents.has_marker || contents.has_claims;
        let takes_many_calls = contents.count >= ENTRIES_IN_ONE_CALL
            || contents.wanted.iter().any(|entry| matches!(entry, Entry::Folder(_)));
        if !may_be_a_target && !takes_many_calls {
            return Ok(contents.wanted);
        }

        let real = canonical(folder);
        if !self.markers.lock().contains_key(&real) {
            if contents.marker.is_some() || !may_be_a_target {
                self.markers.lock().insert(real.clone(), contents.marker.take());
            } else {
                self.watch_one(&real)?;
                contents = self.read(folder, is_wanted)?;
            }
        }
        if contents.has_claims {
            if !is_remote(folder) {
                // This only tidies up, so a reader that may not write loses nothing.
                let _ = clear_abandoned(&*self.storage.volume(folder)?, &real);
            }
            if self.markers.lock()[&real].is_none() {
                self.has_met_claims.store(true, Ordering::Relaxed);
            }
        }
        Ok(contents.wanted)
    }

    fn read(&self, folder: &Path, is_wanted: &dyn Fn(&OsStr) -> bool) -> Result<Contents, Error> {
        let cannot_list = |error| Error::io("list", folder, error);
        let mut contents = Contents::default();
        let note = |contents: &mut Contents, name: &OsStr| {
            contents.count += 1;
            contents.has_marker |= name == MARKER;
            contents.has_claims |= name == CLAIMS;
            !is_bookkeeping(name) && is_wanted(name)
        };
        if is_remote(folder) {
            let place = self.storage.place(folder)?;
            for (name, status) in place.system.list(&place.key).map_err(cannot_list)? {
                if name == MARKER {
                    contents.marker = Some(status.clone());
                }
                if note(&mut contents, name.as_ref()) {
                    contents.wanted.push(place.entry(folder.join(name), status).listed_in(self.id));
                }
            }
        } else {
            let entries = match fs::read_dir(folder) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(contents),
                outcome => outcome.map_err(cannot_list)?,
            };
            for entry in entries {
                let entry = entry.map_err(cannot_list)?;
                if note(&mut contents, &entry.file_name()) {
                    contents.wanted.extend(local_entry(&entry)?);
                }
            }
        }
        contents.wanted.sort_unstable_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
        Ok(contents)
    }

    /// Waits for a moment when no commit to `folder` is half done, and notes its marker.
    fn watch_one(&self, folder: &Path) -> Result<(), Error> {
        if self.markers.lock().contains_key(folder) {
            return Ok(());
        }
        let volume = self.storage.volume(folder)?;
        let settled_marker = || loop {
            let marker = marker_of(&*volume, folder)?;
            if marker.is_some() {
                return Ok(marker);
            }
            volume.settle_version_1(folder)?;
            let writers = writers_of(&*volume, folder)?;
            if writers.is_empty() {
                return marker_of(&*volume, folder);
            }
            // One at a time, since the marker is back as soon as the commit under way has ended.
            settle(&*volume, &writers[..1])?;
        };
        let marker = settled_marker().map_err(|error| Error::io("list", folder, error))?;
        self.markers.lock().entry(folder.to_owned()).or_insert(marker);
        Ok(())
    }

    fn changed_folders(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let markers = self.markers.lock();
        let folders = Vec::from_iter(markers.keys().cloned());
        let changed = map_in_parallel(&folders, width_for(&folders), |folder| {
            let volume = self.storage.volume(folder)?;
            let has_changed = has_changed(&*volume, folder, markers[folder].as_ref());
            let has_changed = has_changed.map_err(|error| Error::io("list", folder, error))?;
            Ok::<_, Error>(has_changed.then(|| folder.clone()))
        })?;
        Ok(changed.into_iter().flatten().collect())
    }
}

fn has_changed(volume: &dyn Volume, folder: &Path, before: Option<&Status>) -> io::Result<bool> {
    Ok(match (before, marker_of(volume, folder)?) {
        (Some(before), Some(now)) => !before.is_same_version(&now),
        // A commit publishes its marker before it gives up its claim, so one of the two shows.
        (None, None) => {
            !writers_of(volume, folder)?.is_empty() || marker_of(volume, folder)?.is_some()
        }
        _ => true,
    })
}

fn marker_of(volume: &dyn Volume, folder: &Path) -> io::Result<Option<Status>> {
    match volume.look(&folder.join(MARKER)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        outcome => outcome,
    }
}

/// The claims of the saves to `folder`, oldest first.
fn writers_of(volume: &dyn Volume, folder: &Path) -> io::Result<Vec<ClaimName>> {
    let mut claims = claims_on(volume, folder)?;
    claims.retain(ClaimName::has_staging);
    claims.sort();
    Ok(claims)
}

fn width_for(folders: &[PathBuf]) -> usize {
    match folders.first() {
        Some(first) if is_remote(first) => AT_ONCE,
        _ if folders.len() < 2 * LOCAL_FOLDERS_FOR_A_THREAD => 1,
        _ => {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            cores.min(folders.len() / LOCAL_FOLDERS_FOR_A_THREAD)
        }
    }
}
