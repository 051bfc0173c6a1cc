//! The partitions that a table has. As in Spark, a folder that something else has put in the
//! table's folder is not one until `REPAIR TABLE` finds it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_files::{Entry, Storage};
use firesteel_functions::Env;
use firesteel_tables::file_error;
use firesteel_types::{Field, Result};
use parking_lot::{Mutex, MutexGuard};

use super::listing::is_visible;
use super::partitions::{self, Segment};

/// The folders of a table's partitions. Clones share it, so a DataFrame of a table sees the partitions that are added later.
#[derive(Clone, Default)]
pub struct PartitionRegistry(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changing: Mutex<()>,
    store: Option<Box<dyn PartitionStore>>,
}

/// Keeps a table's partitions where other processes see and change them. It passes every change,
/// this process's too, to [`PartitionRegistry::apply`].
pub trait PartitionStore: Send + Sync {
    /// Applies the changes that others have made.
    fn catch_up(&self) -> Result<()>;

    /// Stores a change, and applies it.
    fn record(&self, added: Vec<PathBuf>, removed: Vec<PathBuf>) -> Result<()>;
}

#[derive(Default)]
struct State {
    /// Relative to the table's folder.
    folders: BTreeSet<PathBuf>,
    /// Saves each query from reading the names of all the partitions that it skips.
    typed: Option<(Env, Arc<TypedPartitions>)>,
}

pub(super) struct TypedPartitions {
    pub(super) folders: Vec<PathBuf>,
    /// For each partition column, its value in each folder.
    pub(super) values: Vec<ArrayRef>,
}

impl PartitionRegistry {
    /// A registry whose changes go through `store`.
    pub fn kept_in(store: Box<dyn PartitionStore>) -> Self {
        Self(Arc::new(Shared { store: Some(store), ..Shared::default() }))
    }

    /// Held while the files and the registry change together, so that two changes do not interleave.
    pub fn lock_for_change(&self) -> MutexGuard<'_, ()> {
        self.0.changing.lock()
    }

    /// The partitions' folders, relative to the table's.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        self.0.state.lock().folders.clone()
    }

    /// Makes these folders partitions.
    pub fn add(&self, folders: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        self.catch_up()?;
        let mut added: Vec<PathBuf> = folders.into_iter().collect();
        {
            let state = self.0.state.lock();
            added.retain(|folder| !state.folders.contains(folder));
        }
        self.change(added, Vec::new())
    }

    /// Forgets the partitions that `is_kept` refuses. Their files stay.
    pub fn retain(&self, is_kept: impl Fn(&Path) -> bool) -> Result<()> {
        self.catch_up()?;
        self.change(Vec::new(), self.folders().into_iter().filter(|it| !is_kept(it)).collect())
    }

    /// The same, for partitions whose files have just been removed from the table at `location`.
    ///
    /// Another process may be adding files to one. That process registers the partition again after
    /// its commit, and this looks again after forgetting it, so one of the two always keeps it.
    pub fn forget_emptied(
        &self,
        storage: &Storage,
        location: &Path,
        is_emptied: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        if self.0.store.is_none() {
            return self.retain(|folder| !is_emptied(folder));
        }
        let has_files =
            |folder: &PathBuf| storage.has_entries(&location.join(folder)).unwrap_or(true);
        self.catch_up()?;
        let mut emptied: Vec<PathBuf> = self.folders().into_iter().collect();
        emptied.retain(|folder| is_emptied(folder) && !has_files(folder));
        self.change(Vec::new(), emptied.clone())?;
        self.add(emptied.into_iter().filter(has_files))
    }

    /// Changes what this process knows, without telling any other.
    pub fn apply(&self, added: Vec<PathBuf>, removed: &[PathBuf]) {
        let mut state = self.0.state.lock();
        state.folders.extend(added);
        for folder in removed {
            state.folders.remove(folder);
        }
        state.typed = None;
    }

    fn change(&self, added: Vec<PathBuf>, removed: Vec<PathBuf>) -> Result<()> {
        match &self.0.store {
            _ if added.is_empty() && removed.is_empty() => {}
            Some(store) => store.record(added, removed)?,
            None => self.apply(added, &removed),
        }
        Ok(())
    }

    fn catch_up(&self) -> Result<()> {
        self.0.store.as_ref().map_or(Ok(()), |store| store.catch_up())
    }

    /// The partitions with their values as `columns`.
    pub(super) fn typed(&self, columns: &[Field], env: &Env) -> Result<Arc<TypedPartitions>> {
        self.catch_up()?;
        let mut state = self.0.state.lock();
        if let Some((_, typed)) = state.typed.as_ref().filter(|(known, _)| known == env) {
            return Ok(typed.clone());
        }
        let folders: Vec<PathBuf> = state.folders.iter().cloned().collect();
        let paths: Vec<Vec<Segment>> =
            folders.iter().map(|folder| Segment::all_in(folder)).collect();
        let values_of = |(position, column): (usize, &Field)| {
            partitions::values(
                paths.iter().map(|segments| segments[position].text.as_str()),
                column,
                env,
            )
        };
        let values = columns.iter().enumerate().map(values_of).collect::<Result<_>>()?;
        let typed = Arc::new(TypedPartitions { folders, values });
        state.typed = Some((env.clone(), typed.clone()));
        Ok(typed)
    }
}

/// The folders under `location` that are named for all of `columns`, relative to it.
pub(super) fn find_partition_folders(
    storage: &Storage,
    location: &Path,
    columns: &[Field],
    env: &Env,
) -> Result<BTreeSet<PathBuf>> {
    let found = storage.snapshot(|snapshot| {
        snapshot.watch(location)?;
        let mut level = vec![location.to_owned()];
        for column in columns {
            let listed = snapshot.list_each(&level, |name| {
                let segment = Segment::parse(&name.to_string_lossy()).filter(|_| is_visible(name));
                segment.is_some_and(|segment| {
                    !segment.text.is_empty()
                        && env.settings.same_name(&segment.column, &column.name)
                })
            })?;
            let folder = |entry| if let Entry::Folder(path) = entry { Some(path) } else { None };
            level = listed.into_iter().flatten().filter_map(folder).collect();
        }
        Ok(level)
    });
    let found = found.flatten().map_err(file_error)?;
    Ok(found
        .iter()
        .filter_map(|folder| folder.strip_prefix(location).ok())
        .map(Path::to_owned)
        .collect())
}
