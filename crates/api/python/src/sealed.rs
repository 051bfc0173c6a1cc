//! Large chunks in sealed memory files, which an executor and its workers map instead of copying.
//!
//! Invariant: a [`Sealed`] file can no longer be written or resized, by any process.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::{Mmap, MmapMut, MmapOptions};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

/// Less than this is quicker to copy through the socket.
pub const LEAST_BYTES: usize = 1 << 20;
/// Well under the number of mappings that Linux allows a process.
const MOST_FILES: u64 = 16_384;

/// The files that this process has mapped, by the address and length of their bytes.
static MAPPED: Mutex<BTreeMap<(usize, usize), Arc<Sealed>>> = Mutex::new(BTreeMap::new());

pub struct Sealed(File);

impl Sealed {
    #[cfg(target_os = "linux")]
    pub fn of(parts: &[&[u8]]) -> io::Result<Self> {
        use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let mut file = File::from(memfd_create("firesteel-chunk", flags)?);
        parts.iter().try_for_each(|part| io::Write::write_all(&mut file, part))?;
        fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW)?;
        Ok(Self(file))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_parts: &[&[u8]]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// One that the other end of the worker's socket made.
    pub fn received(descriptor: OwnedFd) -> Self {
        Self(descriptor.into())
    }

    /// The file, if `bytes` is the whole of one.
    pub fn behind(bytes: &[u8]) -> Option<Arc<Self>> {
        (bytes.len() >= LEAST_BYTES).then(|| MAPPED.lock().get(&place(bytes)).cloned())?
    }

    /// They are a copy once a quarter of the process's descriptors are such files.
    pub fn into_bytes(self) -> io::Result<Bytes> {
        // SAFETY: the module's invariant. Populating has the pages count as this process's memory.
        let map = unsafe { MmapOptions::new().populate().map_copy_read_only(&self.0)? };
        let most = (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4).min(MOST_FILES);
        if MAPPED.lock().len() as u64 >= most {
            return Ok(Bytes::copy_from_slice(&map));
        }
        MAPPED.lock().insert(place(&map), Arc::new(self));
        Ok(Bytes::from_owner(Listed(map)))
    }

    /// Its bytes, of which only the pages that get written are copied.
    pub fn private_copy(&self) -> io::Result<MmapMut> {
        // SAFETY: the module's invariant.
        unsafe { MmapOptions::new().map_copy(&self.0) }
    }
}

impl AsFd for Sealed {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn place(bytes: &[u8]) -> (usize, usize) {
    (bytes.as_ptr().addr(), bytes.len())
}

struct Listed(Mmap);

impl AsRef<[u8]> for Listed {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        MAPPED.lock().remove(&place(&self.0));
    }
}
