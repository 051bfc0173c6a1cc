//! Finds input files and reads their bytes. No other module touches input on the file system.

mod listing;
mod pattern;
mod stream;

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub(crate) use listing::local_path;
pub use listing::{absolute_path, expand, inspect, list};
pub(crate) use stream::ListedFile;
pub use stream::decompress;

/// One version of a file, as [`list`] found it. Reading it fails if the file has changed since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputFile {
    /// Its absolute path.
    #[serde(with = "crate::path_serde")]
    pub path: PathBuf,
    /// Its length in bytes.
    pub len: u64,
    /// Seconds and nanoseconds.
    modified: (i64, i64),
}

impl InputFile {
    /// Whether its name starts with `_` or `.`. Such a file is listed only when asked for by name.
    pub fn is_hidden(&self) -> bool {
        self.path.file_name().is_some_and(is_hidden)
    }

    /// When it was last changed, in microseconds since 1970, to the millisecond.
    pub fn modified_micros(&self) -> i64 {
        self.modified.0 * 1_000_000 + self.modified.1 / 1_000_000 * 1000
    }

    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self { path, len: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }

    fn is_same_version(&self, metadata: &Metadata) -> bool {
        self.len == metadata.len() && self.modified == (metadata.mtime(), metadata.mtime_nsec())
    }
}

fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}
