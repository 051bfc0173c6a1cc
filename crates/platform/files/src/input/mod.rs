//! Finds input files and reads their bytes. No other module touches input on the file system.

mod listing;
mod pattern;
mod remote_glob;
mod snapshot;
mod stream;

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use listing::local_path;
pub use pattern::Glob;
pub use snapshot::Snapshot;
pub(crate) use stream::{ListedFile, decompress_until};
pub use stream::{Opened, decompress};

use crate::remote::{Access, Block, Status};

/// One version of a file, as it was listed. Reading it fails if the file has changed since.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    /// Its resolved path.
    #[serde(with = "crate::path_serde")]
    pub path: PathBuf,
    /// Its length in bytes.
    pub len: u64,
    /// Seconds and nanoseconds.
    modified: (i64, i64),
    /// A local file's inode, and the seconds and nanoseconds of its last change. Unlike the time
    /// above, `tar` and `rsync` cannot preserve these, so equality includes them and a cache can
    /// rely on it. A read does not check them, since they differ between the machines' copies.
    identity: (u64, i64, i64),
    remote: Option<Arc<Remote>>,
    /// Only the driver needs these.
    #[serde(skip)]
    pub(crate) blocks: Option<Arc<[Block]>>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Remote {
    access: Arc<Access>,
    tag: Option<String>,
    block_size: Option<u64>,
}

/// Something that a path names.
#[derive(Clone, Debug)]
pub enum Entry {
    /// A file.
    File(InputFile),
    /// A folder.
    Folder(PathBuf),
}

impl Entry {
    /// Its resolved path.
    pub fn path(&self) -> &PathBuf {
        let (Self::File(InputFile { path, .. }) | Self::Folder(path)) = self;
        path
    }

    /// HDFS shows only a length and a time, and a copy can preserve both. So a file there is taken
    /// to be the same only within one listing, which has the number `listing`.
    fn listed_in(mut self, listing: u64) -> Self {
        if let Self::File(file) = &mut self
            && file.remote.as_ref().is_some_and(|remote| remote.tag.is_none())
        {
            file.identity.0 = listing;
        }
        self
    }

    /// The file, if it is one.
    pub fn file(self) -> Option<InputFile> {
        if let Self::File(file) = self { Some(file) } else { None }
    }
}

impl PartialEq for InputFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, self.len, self.modified, self.identity, &self.remote)
            == (&other.path, other.len, other.modified, other.identity, &other.remote)
    }
}

impl Eq for InputFile {}

impl InputFile {
    /// Whether its name starts with `_` or `.`. Such a file is listed only when asked for by name.
    pub fn is_hidden(&self) -> bool {
        self.path.file_name().is_some_and(is_hidden)
    }

    /// When it was last changed, in microseconds since 1970, to the millisecond.
    pub fn modified_micros(&self) -> i64 {
        self.modified.0 * 1_000_000 + self.modified.1 / 1_000_000 * 1000
    }

    /// Whether both have the same length and time of modification.
    pub fn looks_like(&self, other: &Self) -> bool {
        (self.len, self.modified) == (other.len, other.modified)
    }

    /// The size of its blocks, on a file system that spreads them over machines.
    pub fn block_size(&self) -> Option<u64> {
        self.remote.as_ref()?.block_size
    }

    pub(crate) fn remote(path: PathBuf, access: Arc<Access>, status: Status) -> Self {
        let Status { len, modified_millis: millis, tag, block_size, .. } = status;
        let remote = Some(Arc::new(Remote { access, tag, block_size }));
        Self {
            path,
            len,
            modified: (millis / 1000, millis % 1000 * 1_000_000),
            identity: Default::default(),
            remote,
            blocks: None,
        }
    }

    pub(crate) fn access(&self) -> Option<&Arc<Access>> {
        self.remote.as_ref().map(|remote| &remote.access)
    }

    pub(crate) fn status(&self) -> Status {
        let (len, modified_millis) = (self.len, self.modified_micros() / 1000);
        let tag = self.remote.as_ref().and_then(|remote| remote.tag.clone());
        Status { len, modified_millis, tag, ..Status::default() }
    }

    pub(crate) fn unseen(path: PathBuf, len: u64) -> Self {
        Self {
            path,
            len,
            modified: (0, 0),
            identity: Default::default(),
            remote: None,
            blocks: None,
        }
    }

    pub(crate) fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let modified = (metadata.mtime(), metadata.mtime_nsec());
        let identity = (metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
        Self { path, len: metadata.len(), modified, identity, remote: None, blocks: None }
    }

    fn is_same_version(&self, metadata: &Metadata) -> bool {
        self.len == metadata.len() && self.modified == (metadata.mtime(), metadata.mtime_nsec())
    }
}

fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}
