//! File systems other than this machine's, behind one trait.
//!
//! The driver works out an [`Access`] for each root, and it travels with every file and save. So
//! executors need no settings or credentials of their own.

#![cfg_attr(not(all(feature = "cloud", feature = "hdfs")), allow(dead_code))]

#[cfg(feature = "hdfs")]
mod hdfs;
mod location;
#[cfg(feature = "cloud")]
mod objects;
mod reading;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::location::{escaped_uri, is_remote, uri};
pub(crate) use self::location::{normalise, split};
pub(crate) use self::reading::ReadAhead;
pub use self::reading::RemoteFile;
use crate::commit::Volume;
use crate::error::{Error, Problem};
use crate::input::{Entry, InputFile};

/// Hadoop's settings.
pub(crate) type Hadoop = BTreeMap<String, String>;

/// A read that has begun. Calling it waits for the bytes.
pub type Fetch = Box<dyn FnOnce() -> io::Result<Bytes> + Send>;

/// How many requests one listing or commit has under way.
pub(crate) const AT_ONCE: usize = 32;

/// A key has no slash at either end, and the root's is empty.
pub(crate) trait FileSystem: Volume {
    fn status(&self, key: &str) -> io::Result<Option<Status>>;

    /// Nothing, if it is not a folder.
    fn list(&self, key: &str) -> io::Result<Vec<(String, Status)>>;

    /// Gives no bytes of any other version; instead it fails with `InvalidData`.
    fn open(&self, key: &str, version: &Status) -> io::Result<Box<dyn Ranges>>;

    /// The blocks of each key, or none where that is not known.
    fn blocks(&self, _keys: &[&str]) -> Vec<Vec<Block>> {
        Vec::new()
    }

    /// Chooses a staging folder called `name`, which is kept out of listings.
    fn begin(&self, target: &str, name: &str) -> io::Result<String>;

    /// Starts a file that nobody sees until it is published.
    fn stage(&self, staged: &str, published: &str) -> io::Result<Box<dyn Upload>>;

    fn write(&self, key: &str, content: &mut dyn Read) -> io::Result<()>;
    fn remove_tree(&self, key: &str) -> io::Result<()>;
    fn make_folder(&self, key: &str, mode: u32) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
}

pub(crate) trait Ranges: Send + Sync {
    /// `range` is not empty, and is within the file.
    fn fetch(&self, range: Range<u64>) -> Fetch;
}

pub(crate) trait Upload: Send {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Gives what publishing it will take.
    fn finish(self: Box<Self>) -> io::Result<Vec<String>>;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    pub is_folder: bool,
    pub len: u64,
    pub modified_millis: i64,
    pub tag: Option<String>,
    pub block_size: Option<u64>,
}

impl Status {
    /// A tag is exact where there is one. An object's time differs between a listing and a look-up.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        match (&self.tag, &other.tag) {
            (Some(own), Some(other)) => own.trim_matches('"') == other.trim_matches('"'),
            _ => self.modified_millis == other.modified_millis,
        }
    }
}

/// A part of a file, and the machines that have it.
#[derive(Debug)]
pub(crate) struct Block {
    pub range: Range<u64>,
    /// Each with its rack.
    pub hosts: Vec<(String, String)>,
}

/// All that it takes to use one bucket or cluster. It may hold credentials.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Access {
    root: String,
    settings: BTreeMap<String, String>,
}

impl fmt::Debug for Access {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.root)
    }
}

impl Access {
    pub(crate) fn new(root: &str, hadoop: &Hadoop) -> Result<Self, Problem> {
        let settings: Result<_, Problem> = match root.starts_with("hdfs:") {
            #[cfg(feature = "hdfs")]
            true => Ok(hdfs::settings(hadoop)),
            #[cfg(feature = "cloud")]
            false => objects::settings(root, hadoop),
            #[cfg(not(all(feature = "cloud", feature = "hdfs")))]
            is_hdfs => {
                let (feature, _) = (if is_hdfs { "hdfs" } else { "cloud" }, hadoop);
                let hint = format!("turn on the `{feature}` feature of the firesteel crate");
                Err(Problem::new("this program was built without that file system", hint))
            }
        };
        Ok(Self { root: root.to_owned(), settings: settings? })
    }

    /// A process keeps its connections from one task to the next.
    fn system(self: &Arc<Self>) -> io::Result<Arc<dyn FileSystem>> {
        const MOST_KEPT: usize = 64;
        static KEPT: Mutex<BTreeMap<Arc<Access>, Arc<dyn FileSystem>>> =
            Mutex::new(BTreeMap::new());
        let mut kept = KEPT.lock();
        if let Some(system) = kept.get(self) {
            return Ok(system.clone());
        }
        let system = self.connect()?;
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        Ok(kept.entry(self.clone()).or_insert(system).clone())
    }

    fn connect(&self) -> io::Result<Arc<dyn FileSystem>> {
        match self.root.starts_with("hdfs:") {
            #[cfg(feature = "hdfs")]
            true => Ok(Arc::new(hdfs::Hdfs::new(self)?)),
            #[cfg(feature = "cloud")]
            false => Ok(Arc::new(objects::Objects::new(self)?)),
            #[cfg(not(all(feature = "cloud", feature = "hdfs")))]
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

/// A remote path, ready for use.
pub(crate) struct Place {
    pub access: Arc<Access>,
    pub system: Arc<dyn FileSystem>,
    pub key: String,
}

impl Place {
    pub(crate) fn new(access: Arc<Access>, path: &Path) -> Result<Self, Error> {
        let system = access.system().map_err(|error| Error::io("connect", path, error))?;
        Ok(Self { access, system, key: split(path).1.to_owned() })
    }

    /// `path` is under the same root.
    pub(crate) fn entry(&self, path: PathBuf, status: Status) -> Entry {
        match status.is_folder {
            true => Entry::Folder(path),
            false => Entry::File(InputFile::remote(path, self.access.clone(), status)),
        }
    }
}

pub(crate) fn with_site_files(overrides: &Hadoop) -> io::Result<Hadoop> {
    #[cfg(feature = "hdfs")]
    return firesteel_hadoop::Site::load(overrides.clone()).map(|site| site.0);
    #[cfg(not(feature = "hdfs"))]
    Ok(overrides.clone())
}

/// Gives the hosts that it has met, with their racks. Where a file is, is only ever a preference,
/// so one that cannot be located goes without.
pub(crate) fn locate(files: Vec<&mut InputFile>) -> BTreeMap<String, String> {
    let mut by_access = BTreeMap::<_, Vec<_>>::new();
    for file in files.into_iter().filter(|file| file.block_size().is_some() && file.len > 0) {
        by_access.entry(file.access().cloned()).or_default().push(file);
    }
    let mut racks = BTreeMap::new();
    for (access, files) in by_access {
        let Some(Ok(system)) = access.map(|access| access.system()) else { continue };
        let found = system.blocks(&Vec::from_iter(files.iter().map(|file| split(&file.path).1)));
        for (file, blocks) in files.into_iter().zip(found) {
            racks.extend(blocks.iter().flat_map(|block| block.hosts.iter().cloned()));
            file.blocks = Some(blocks.into());
        }
    }
    racks
}

fn key_of(path: &Path) -> &str {
    split(path).1
}

/// `name` within the folder `key`. Either may be empty.
fn join(key: &str, name: impl AsRef<Path>) -> String {
    format!("{key}/{}", name.as_ref().display()).trim_matches('/').to_owned()
}

/// Starts `work` in the background.
#[cfg(any(feature = "cloud", feature = "hdfs"))]
fn begin<T: Send + 'static>(
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> Box<dyn FnOnce() -> io::Result<T> + Send> {
    let task = firesteel_cluster::blocking::runtime().spawn(work);
    Box::new(move || firesteel_cluster::blocking::wait(task).map_err(io::Error::other)?)
}

/// Does `work` for every item, several at a time, and stops at the first error.
#[cfg(any(feature = "cloud", feature = "hdfs"))]
fn for_all<I: IntoIterator, T, F: Future<Output = io::Result<T>>>(
    items: I,
    work: impl FnMut(I::Item) -> F,
) -> io::Result<Vec<T>> {
    use futures::{StreamExt, TryStreamExt};
    firesteel_cluster::blocking::wait(
        futures::stream::iter(items).map(work).buffered(AT_ONCE).try_collect(),
    )
}

fn send_all(content: &mut dyn Read, mut upload: Box<dyn Upload>) -> io::Result<Vec<String>> {
    let mut buffer = vec![0; 1 << 20];
    loop {
        match content.read(&mut buffer)? {
            0 => return upload.finish(),
            count => upload.append(&buffer[..count])?,
        }
    }
}
