//! The driver's side of a save with one file for each partition.

use std::path::{Path, PathBuf};

use super::part::StagedPart;
use super::staged::Staging;
use super::tree::{Publication, TreeOutput};
use crate::error::{Error, Problem};
use crate::storage::Storage;

/// A save in progress. Dropping it without a commit leaves nothing behind.
pub struct Output(TreeOutput);

impl std::fmt::Debug for Output {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.staging().fmt(out)
    }
}

impl Output {
    /// Begins a save to the folder that a user calls `target`, which must not exist.
    pub fn begin(storage: &Storage, target: impl AsRef<Path>) -> Result<Self, Error> {
        TreeOutput::begin(storage, &storage.resolve(target.as_ref())?, Publication::New).map(Self)
    }

    /// What a task needs in order to write a part.
    pub fn staging(&self) -> Staging {
        self.0.staging()
    }

    /// Publishes `parts` and `_SUCCESS` in one step, and gives the target's resolved path.
    ///
    /// Other attempts' files are discarded. Once this returns, the output survives a power cut.
    pub fn commit(self, mut parts: Vec<StagedPart>) -> Result<PathBuf, Error> {
        let target = self.staging().target;
        parts.sort_by_key(|part| part.partition);
        if let Some(pair) = parts.windows(2).find(|pair| pair[0].partition == pair[1].partition) {
            let cause = format!("partition {} was offered twice", pair[0].partition);
            return Err(Error::invalid(
                &target,
                Problem::new(cause, "commit one attempt of each partition"),
            ));
        }
        self.0.commit(&Vec::from_iter(parts.into_iter().map(|part| part.file))).map(|()| target)
    }
}
