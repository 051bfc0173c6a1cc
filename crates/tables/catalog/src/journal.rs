//! The files of a catalog that lasts, in the folder `_firesteel-catalog` of its warehouse.
//!
//! Each change is a file with the next number, which appears whole or not at all. Of processes that
//! want the same number one gets it, and the others read its change and try again. So there is no
//! lock for a killed process to leave behind.
//!
//! Changes are never deleted, since a slow process could then take a number that has been used.
//! Now and then a summary is written, and a new process starts from the latest.

use std::path::{Path, PathBuf};

use firesteel_files::Storage;
use firesteel_tables::file_error;
use firesteel_types::{Error, OrFail, Result, runtime, unsupported};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::records::Record;

/// No table can have this name, because of its hyphen.
const FOLDER: &str = "_firesteel-catalog";
const FORMAT_VERSION: u32 = 1;
const CHANGE_SUFFIX: &str = ".json";
const SUMMARY_SUFFIX: &str = ".summary.json";
const CHANGES_BETWEEN_SUMMARIES: u64 = 100;

pub(crate) struct Journal {
    storage: Storage,
    folder: PathBuf,
    /// The number of the last change that has been read. The first is 1.
    last: u64,
}

/// The content of a change or a summary.
#[derive(Serialize, Deserialize)]
struct Entry<Records> {
    version: u32,
    /// Tells it from another process's change that does the same.
    id: String,
    records: Records,
}

impl Journal {
    /// Opens the journal of a warehouse, and gives the records that rebuild its catalog.
    pub(crate) fn open(storage: &Storage, warehouse: &Path) -> Result<(Self, Vec<Record>)> {
        let mut journal =
            Self { storage: storage.clone(), folder: warehouse.join(FOLDER), last: 0 };
        let files = storage.files_in(&journal.folder).map_err(file_error)?;
        let latest = |suffix: &str| {
            let numbers = files.iter().filter_map(|file| {
                file.path.file_name()?.to_str()?.strip_suffix(suffix)?.parse::<u64>().ok()
            });
            numbers.max()
        };
        let mut records = Vec::new();
        // A summary that a later one has just replaced is gone, and the changes serve instead.
        if let Some(number) = latest(SUMMARY_SUFFIX)
            && let Some(summary) = journal.read(&journal.path(number, SUMMARY_SUFFIX))?
        {
            records = summary;
            journal.last = number;
        }
        records.extend(journal.read_new()?);
        if latest(CHANGE_SUFFIX).is_some_and(|number| number > journal.last) {
            return Err(damaged(&journal.path(journal.last + 1, CHANGE_SUFFIX), "it is missing"));
        }
        Ok((journal, records))
    }

    /// The records of the changes that have been made since the last call.
    pub(crate) fn read_new(&mut self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut last = self.last;
        while let Some(change) = self.read(&self.path(last + 1, CHANGE_SUFFIX))? {
            records.extend(change);
            last += 1;
        }
        self.last = last;
        Ok(records)
    }

    /// Stores the next change, unless another process has. It says whether it did.
    pub(crate) fn append(&mut self, records: &[Record]) -> Result<bool> {
        // A change that followed nothing would leave a journal that no process could open.
        let previous = self.path(self.last, CHANGE_SUFFIX);
        if self.last > 0 && !self.storage.exists(&previous).map_err(file_error)? {
            return Err(damaged(&previous, "it has been removed while this program ran"));
        }
        let is_ours = self.write(&self.path(self.last + 1, CHANGE_SUFFIX), records)?;
        self.last += u64::from(is_ours);
        Ok(is_ours)
    }

    pub(crate) fn needs_summary(&self) -> bool {
        self.last.is_multiple_of(CHANGES_BETWEEN_SUMMARIES)
    }

    /// Stores the whole catalog as it is after the last change, in place of the summary before.
    pub(crate) fn summarize(&self, records: &[Record]) -> Result<()> {
        self.write(&self.path(self.last, SUMMARY_SUFFIX), records)?;
        let previous = self.path(self.last - CHANGES_BETWEEN_SUMMARIES, SUMMARY_SUFFIX);
        self.storage.remove_files(&[previous]).map_err(file_error)
    }

    fn path(&self, number: u64, suffix: &str) -> PathBuf {
        self.folder.join(format!("{number:020}{suffix}"))
    }

    fn write(&self, path: &Path, records: &[Record]) -> Result<bool> {
        let entry = Entry { version: FORMAT_VERSION, id: Uuid::new_v4().to_string(), records };
        let bytes = serde_json::to_vec(&entry).or_fail()?;
        // One entry that could not be read back would close the whole catalog.
        serde_json::from_slice::<serde_json::Value>(&bytes).map_err(|error| {
            unsupported!("keeping a table whose types nest so deeply ({error})")
        })?;
        self.storage.create_once(path, &bytes).map_err(file_error)
    }

    fn read(&self, path: &Path) -> Result<Option<Vec<Record>>> {
        let Some(bytes) = self.storage.read_whole(path).map_err(file_error)? else {
            return Ok(None);
        };
        let entry: Entry<serde_json::Value> =
            serde_json::from_slice(&bytes).map_err(|error| damaged(path, error))?;
        if entry.version != FORMAT_VERSION {
            return Err(runtime!(
                "CATALOG_TOO_NEW",
                "{} has version {} of the catalog's format, and this release reads version \
                 {FORMAT_VERSION}. Upgrade Firesteel.",
                path.display(),
                entry.version
            ));
        }
        serde_json::from_value(entry.records).map(Some).map_err(|error| damaged(path, error))
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    runtime!(
        "CATALOG_DAMAGED",
        "The catalog cannot use {}: {cause}. Restore that file, or move its folder away and create \
         the tables again, which keeps their rows.",
        path.display()
    )
}
