//! A table's folder `_delta_log`, which has an entry for each version and a checkpoint for some.

mod actions;
mod commit;
mod deletion_vectors;
mod kernel;
mod snapshot;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use delta_kernel::KernelError;
use firesteel_files::{FileStatus, Storage};
use firesteel_tables::{TableContext, file_error};
use firesteel_types::{Error, Result, analysis, runtime, unsupported};
use percent_encoding::percent_decode_str;
use url::Url;

pub(crate) use self::actions::{Action, AppVersion, File, FileAction, PartitionValues, now_millis};
pub(crate) use self::commit::{Basis, Commit};
use self::kernel::Kernel;
pub(crate) use self::snapshot::Snapshot;

const FOLDER: &str = "_delta_log";
/// How many requests to a file system are under way at once.
pub(crate) const PARALLEL_REQUESTS: usize = 16;

#[derive(Clone)]
pub(crate) struct Log {
    /// The table's folder.
    pub(crate) location: PathBuf,
    /// The same, as the kernel takes it.
    root: Url,
    kernel: Kernel,
}

/// The files of a log, at one moment.
pub(crate) struct Listing {
    files: Vec<FileStatus>,
}

impl Log {
    pub(crate) fn new(storage: &Storage, location: &Path) -> Result<Self> {
        let root = kernel::url_of(&location.join(FOLDER)).and_then(|url| Ok(url.join("./")?));
        let root = root.map_err(|error| analysis!("PATH_NOT_FOUND", "{error}"))?;
        Ok(Self {
            location: location.to_owned(),
            root,
            kernel: Kernel { storage: storage.clone() },
        })
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.kernel.storage
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        Ok(!self.list()?.files.is_empty())
    }

    /// The latest version, as the rest of this request will see it.
    pub(crate) fn basis(&self, context: &dyn TableContext) -> Result<Arc<Basis>> {
        let pinned =
            context.pinned(&self.location, &|| Ok(Arc::new(Basis::new(self.latest()?))))?;
        Ok(pinned.downcast().expect("one format has the table at a location"))
    }

    /// A new table would hide the rows of any files that are in its folder already.
    pub(crate) fn check_has_no_data(&self) -> Result<()> {
        let is_data = |name: &str| !name.starts_with(['_', '.']);
        let has_data = self.storage().has_entry_named(&self.location, &is_data);
        // The log is looked for last, since a rival may create and fill the table at any moment.
        if has_data.map_err(file_error)? && !self.exists()? {
            return Err(analysis!(
                "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
                "{} has files, and is not a Delta table. Choose another folder, or empty this one.",
                self.location.display()
            ));
        }
        Ok(())
    }

    /// Its entries and checkpoints. Their names start with a version.
    pub(crate) fn list(&self) -> Result<Listing> {
        let mut files = self.storage().files_in(&self.location.join(FOLDER)).map_err(file_error)?;
        files.retain(|file| {
            let name = name_of(file);
            name.starts_with(|first: char| first.is_ascii_digit()) && !name.ends_with(".crc")
        });
        Ok(Listing { files })
    }

    /// The lines of the entry for a version.
    pub(crate) fn actions(&self, version: i64) -> Result<Vec<Action>> {
        let path = self.entry_path(version);
        let bytes = self.storage().read_whole(&path).map_err(file_error)?.unwrap_or_default();
        if bytes.is_empty() {
            return Err(self.damaged(format!("{} is missing or empty", path.display())));
        }
        let actions = serde_json::Deserializer::from_slice(&bytes).into_iter();
        actions
            .collect::<Result<_, _>>()
            .map_err(|error| self.damaged(format!("{}: {error}", path.display())))
    }

    /// Where the file is that an action names.
    pub(crate) fn path_of(&self, uri: &str) -> Result<PathBuf> {
        let text = percent_decode_str(uri).decode_utf8_lossy();
        if uri.split('/').next().is_some_and(|scheme| scheme.ends_with(':')) {
            return self.storage().resolve(Path::new(&*text)).map_err(file_error);
        }
        Ok(self.location.join(&*text))
    }

    /// The error for a folder that has no log.
    pub(crate) fn missing(&self) -> Error {
        let location = self.location.display();
        match self.storage().exists(&self.location) {
            Ok(false) => analysis!("PATH_NOT_FOUND", "{location} does not exist."),
            _ => analysis!(
                "DELTA_MISSING_DELTA_TABLE",
                "{location} is not a Delta table, since it has no {FOLDER}. Check the path and the format."
            ),
        }
    }

    fn entry_path(&self, version: i64) -> PathBuf {
        self.location.join(FOLDER).join(format!("{version:020}.json"))
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        runtime!(
            "DELTA_STATE_RECOVER_ERROR",
            "The log of the Delta table {} cannot be read: {cause}",
            self.location.display()
        )
    }

    fn error(&self, error: KernelError) -> Error {
        match error.without_backtrace() {
            KernelError::Unsupported(what) => {
                unsupported!("what the Delta table {} needs: {what}", self.location.display())
            }
            other => self.damaged(other),
        }
    }
}

impl Listing {
    /// The entry for each version that still has one.
    pub(crate) fn entries(&self) -> BTreeMap<i64, &FileStatus> {
        let versioned = |file| Some((name_of(file).strip_suffix(".json")?.parse().ok()?, file));
        self.files.iter().filter_map(versioned).collect()
    }

    /// When each of those was written. As in Spark, a later version has a later time.
    pub(crate) fn times_millis(&self) -> BTreeMap<i64, i64> {
        let mut previous = i64::MIN;
        let time = |(version, file): (i64, &FileStatus)| {
            previous = file.modified_millis.max(previous + 1);
            (version, previous)
        };
        self.entries().into_iter().map(time).collect()
    }
}

fn name_of(file: &FileStatus) -> &str {
    file.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
