//! One version of a table: its definition, and the files that hold its rows.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use delta_kernel::SnapshotRef;
use delta_kernel::history_manager::{HistoryCommitType, first_version_after, latest_version_as_of};
use firesteel_files::FileStatus;
use firesteel_tables::batches::check_cancelled;
use firesteel_types::{OrFail, Result, analysis};
use foldhash::HashSet;
use lru::LruCache;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::actions::DeletionVector;
use super::kernel::batch_of;
use super::{File, FileAction, Listing, Log, PartitionValues};
use crate::definition::{DEFAULT_RETENTION, Definition};

const MOST_TABLES_REMEMBERED: NonZeroUsize = NonZeroUsize::new(32).unwrap();
/// After more commits than this, a checkpoint is the quicker way to a version's files.
const MOST_ENTRIES_REPLAYED: i64 = 20;

/// The last version that was read of each table. It is used only if the log's files are the same.
static REMEMBERED: LazyLock<Mutex<LruCache<PathBuf, Arc<Snapshot>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MOST_TABLES_REMEMBERED)));

pub(crate) struct Snapshot {
    pub(crate) version: i64,
    pub(crate) definition: Arc<Definition>,
    /// A hash of the names, sizes and times of the log's entries up to this version.
    pub(crate) fingerprint: u64,
    /// The same for all the files that the log had.
    listing_hash: u64,
    kernel: SnapshotRef,
    /// They are read when they are first needed.
    files: Mutex<Option<Arc<[File]>>>,
}

impl Log {
    /// The latest version, unless there is no table.
    pub(crate) fn latest(&self) -> Result<Option<Arc<Snapshot>>> {
        let mut listing = self.list()?;
        loop {
            if listing.files.is_empty() {
                return Ok(None);
            }
            let known = REMEMBERED.lock().get(&self.location).cloned();
            let listing_hash = hash_of(&listing.files);
            if let Some(known) = known.as_ref().filter(|known| known.listing_hash == listing_hash) {
                return Ok(Some(known.clone()));
            }
            match self
                .load(&listing, listing.entries().last_key_value().map(|(version, _)| *version))
            {
                Ok(snapshot) => {
                    if let Some(known) = known {
                        snapshot.inherit_files(self, &known, &listing)?;
                    }
                    let snapshot = Arc::new(snapshot);
                    REMEMBERED.lock().put(self.location.clone(), snapshot.clone());
                    return Ok(Some(snapshot));
                }
                // A listing that is made while others commit may miss an entry and show the next.
                Err(error) => {
                    listing = self.list()?;
                    if hash_of(&listing.files) == listing_hash {
                        return Err(error);
                    }
                }
            }
        }
    }

    pub(crate) fn at_version(&self, version: i64, latest: &Arc<Snapshot>) -> Result<Arc<Snapshot>> {
        if version == latest.version {
            return Ok(latest.clone());
        }
        if !(0..latest.version).contains(&version) {
            return Err(analysis!(
                "DELTA_VERSION_NOT_FOUND",
                "{} has no version {version}. Its latest is {}.",
                self.location.display(),
                latest.version
            ));
        }
        self.load(&self.list()?, Some(version)).map(Arc::new)
    }

    /// The last version that was committed at or before a time.
    pub(crate) fn version_at(&self, millis: i64, latest: &Snapshot) -> Result<i64> {
        let found = latest_version_as_of(
            &latest.kernel,
            &self.kernel,
            millis,
            HistoryCommitType::Recreatable,
        );
        found.map(|commit| commit.version as i64).map_err(|error| {
            analysis!(
                "DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION",
                "The table has no version of that time: {error}"
            )
        })
    }

    /// The first version that was committed at or after a time.
    pub(crate) fn version_from(&self, millis: i64, latest: &Snapshot) -> Result<i64> {
        let found =
            first_version_after(&latest.kernel, &self.kernel, millis, HistoryCommitType::Published);
        found.map(|commit| commit.version as i64).map_err(|error| self.error(error))
    }

    /// Writes the whole state of a version, so that readers need not replay what came before.
    pub(super) fn checkpoint(&self, version: i64) -> Result<()> {
        let snapshot = self.load(&self.list()?, Some(version))?;
        // The kernel knows one spelling of a period. If its checkpoint forgot removed files too
        // soon, another engine's VACUUM would delete them too soon.
        let understood = snapshot.kernel.table_properties().deleted_file_retention_duration;
        let retention = snapshot.definition.retention()?;
        if understood.unwrap_or(DEFAULT_RETENTION) < retention {
            return Err(analysis!(
                "DELTA_INVALID_INTERVAL",
                "Set the table's property delta.deletedFileRetentionDuration to 'interval {} hours'.",
                retention.as_secs().div_ceil(3600)
            ));
        }
        snapshot.kernel.checkpoint(&self.kernel, None).map(drop).map_err(|error| self.error(error))
    }

    fn load(&self, listing: &Listing, version: Option<i64>) -> Result<Snapshot> {
        let mut builder = delta_kernel::Snapshot::builder_for(&self.root);
        if let Some(version) = version {
            builder = builder.at_version(version as u64);
        }
        let kernel = builder.build(&self.kernel).map_err(|error| self.error(error))?;
        let stored = kernel.table_configuration();
        let definition =
            Definition::new(converted(stored.protocol())?, converted(stored.metadata())?)?;
        let version = kernel.version() as i64;
        Ok(Snapshot {
            version,
            definition: Arc::new(definition),
            fingerprint: fingerprint(listing, version),
            listing_hash: hash_of(&listing.files),
            kernel,
            files: Mutex::default(),
        })
    }
}

impl Snapshot {
    /// Its files, from the oldest.
    pub(crate) fn files(&self, log: &Log) -> Result<Arc<[File]>> {
        let mut known = self.files.lock();
        if let Some(files) = &*known {
            return Ok(files.clone());
        }
        let failed = |error| log.error(error);
        let scan =
            self.kernel.clone().scan_builder().without_row_transforms().build().map_err(failed)?;
        let mut files = Vec::new();
        for part in scan.scan_metadata(&log.kernel).map_err(failed)? {
            check_cancelled()?;
            let batch = part.and_then(|part| batch_of(part.scan_files.apply_selection_vector()?));
            let rows: Vec<ScanRow> =
                serde_arrow::from_record_batch(&batch.map_err(failed)?).or_fail()?;
            files.extend(rows.into_iter().map(ScanRow::into_file));
        }
        Ok(known.insert(in_order(files)).clone())
    }

    /// When it was committed.
    pub(crate) fn time_millis(&self, log: &Log) -> Result<i64> {
        if self.definition.has_commit_times() {
            return self.kernel.get_timestamp(&log.kernel).map_err(|error| log.error(error));
        }
        Ok(log.list()?.times_millis().get(&self.version).copied().unwrap_or_default())
    }

    /// The last batch that an application has written.
    pub(crate) fn app_version(&self, log: &Log, app_id: &str) -> Result<Option<i64>> {
        self.kernel.get_app_id_version(app_id, &log.kernel).map_err(|error| log.error(error))
    }

    /// Works its files out from those of a slightly earlier version, if those have been read.
    fn inherit_files(&self, log: &Log, earlier: &Self, listing: &Listing) -> Result<()> {
        let is_ancestor = (0..=MOST_ENTRIES_REPLAYED).contains(&(self.version - earlier.version))
            && listing.entries().contains_key(&earlier.version)
            && fingerprint(listing, earlier.version) == earlier.fingerprint;
        let Some(files) = earlier.files.lock().clone().filter(|_| is_ancestor) else {
            return Ok(());
        };
        let mut files = files.to_vec();
        for version in earlier.version + 1..=self.version {
            let actions = log.actions(version)?;
            let named = actions.iter().flat_map(|action| action.add.iter().chain(&action.remove));
            let named: HashSet<_> = named.map(|file| file.identity()).collect();
            files.retain(|file| !named.contains(&file.identity()));
            let mut added = HashSet::default();
            let additions = actions.iter().filter_map(|action| action.add.as_ref());
            files.extend(additions.filter(|file| added.insert(file.identity())).cloned());
        }
        *self.files.lock() = Some(in_order(files));
        Ok(())
    }
}

/// A file, as the kernel describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScanRow {
    path: String,
    size: i64,
    modification_time: i64,
    stats: Option<String>,
    deletion_vector: Option<DeletionVector>,
    file_constant_values: Constants,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Constants {
    partition_values: Option<PartitionValues>,
    tags: Option<BTreeMap<String, Option<String>>>,
}

impl ScanRow {
    fn into_file(self) -> File {
        Arc::new(FileAction {
            path: self.path,
            partition_values: Some(self.file_constant_values.partition_values.unwrap_or_default()),
            size: Some(self.size),
            modification_time: Some(self.modification_time),
            data_change: true,
            stats: self.stats,
            tags: self.file_constant_values.tags,
            deletion_vector: self.deletion_vector,
            ..FileAction::default()
        })
    }
}

/// A version's rows come in the same order, however its log was read.
fn in_order(mut files: Vec<File>) -> Arc<[File]> {
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
    files.into()
}

/// The kernel's form of an action and ours have the same JSON.
fn converted<T: DeserializeOwned>(action: &impl serde::Serialize) -> Result<T> {
    serde_json::to_value(action).and_then(serde_json::from_value).or_fail()
}

fn fingerprint(listing: &Listing, version: i64) -> u64 {
    hash_of(listing.entries().range(..=version).map(|(_, file)| *file))
}

fn hash_of<'a>(files: impl IntoIterator<Item = &'a FileStatus>) -> u64 {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    for file in files {
        (file.path.as_os_str(), file.len, file.modified_millis, &file.tag).hash(&mut hasher);
    }
    hasher.finish()
}
