//! Private scratch files that delete themselves.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::is_descriptor_limit;
use crate::frame::verify;

/// Where some bytes are in a scratch file, and their checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub(crate) offset: u64,
    pub(crate) len: u64,
    pub(crate) checksum: u64,
}

impl Extent {
    /// The number of bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// Creates a store's files and counts their bytes.
pub(crate) struct Scratch {
    folder: Box<dyn Fn() -> io::Result<PathBuf> + Send + Sync>,
    disk_bytes: Arc<AtomicU64>,
}

impl Scratch {
    pub fn new(folder: Box<dyn Fn() -> io::Result<PathBuf> + Send + Sync>) -> Self {
        Self { folder, disk_bytes: Arc::default() }
    }

    pub fn disk_bytes(&self) -> u64 {
        self.disk_bytes.load(Relaxed)
    }

    /// Creates an empty file whose name starts with `kind`, and opens it for writing.
    pub fn create(&self, kind: &str) -> Result<(Arc<ScratchFile>, File), Error> {
        static FILES_CREATED: AtomicU64 = AtomicU64::new(0);
        let folder = (self.folder)().map_err(|cause| Error::Scratch { path: None, cause })?;
        loop {
            let path = folder.join(format!(
                "{kind}-{}-{}",
                std::process::id(),
                FILES_CREATED.fetch_add(1, Relaxed)
            ));
            match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
                Ok(handle) => {
                    let file = ScratchFile {
                        path,
                        len: AtomicU64::new(0),
                        disk_bytes: self.disk_bytes.clone(),
                    };
                    return Ok((Arc::new(file), handle));
                }
                // Containers that share a folder can have the same process id.
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(Error::Scratch { path: Some(path), cause }),
            }
        }
    }
}

/// A file that is deleted when this is dropped. It holds no descriptor, as there may be very many.
#[derive(Debug)]
pub(crate) struct ScratchFile {
    path: PathBuf,
    len: AtomicU64,
    disk_bytes: Arc<AtomicU64>,
}

impl ScratchFile {
    /// Sets aside the next `len` bytes of the file, for the caller to write.
    pub fn allot(&self, len: usize, checksum: u64) -> Extent {
        let len = len as u64;
        self.disk_bytes.fetch_add(len, Relaxed);
        Extent { offset: self.len.fetch_add(len, Relaxed), len, checksum }
    }

    pub fn write(&self, extent: Extent, bytes: &[u8]) -> Result<(), Error> {
        let handle = OpenOptions::new().write(true).open(&self.path);
        handle
            .and_then(|handle| handle.write_all_at(bytes, extent.offset))
            .map_err(|cause| self.unusable(cause))
    }

    pub fn read(&self, extent: Extent) -> Result<Bytes, Error> {
        let damaged = |reason: String| Error::Damaged { path: Some(self.path.clone()), reason };
        // An extent may have been deserialised, so it is checked before it sizes an allocation.
        if extent.offset.saturating_add(extent.len) > self.len.load(Relaxed) {
            return Err(damaged("the bytes asked for were never written to it".to_owned()));
        }
        let mut bytes = vec![0; extent.len as usize];
        match File::open(&self.path)
            .and_then(|handle| handle.read_exact_at(&mut bytes, extent.offset))
        {
            Ok(()) => verify(bytes.into(), extent.checksum, Some(&self.path)),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                Err(damaged("the file is too short".to_owned()))
            }
            Err(cause) if is_descriptor_limit(&cause) => Err(self.unusable(cause)),
            Err(cause) => Err(damaged(cause.to_string())),
        }
    }

    pub fn unusable(&self, cause: io::Error) -> Error {
        Error::Scratch { path: Some(self.path.clone()), cause }
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        self.disk_bytes.fetch_sub(*self.len.get_mut(), Relaxed);
        // At shutdown the whole folder may have gone first.
        if let Err(cause) = fs::remove_file(&self.path)
            && cause.kind() != ErrorKind::NotFound
        {
            tracing::warn!("cannot delete the scratch file {}: {cause}", self.path.display());
        }
    }
}
