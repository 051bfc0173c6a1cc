//! Fetches files from a driver's depot into a cache, which several processes may share.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, mem};

use bytes::Bytes;

use crate::connection::Connection;
use crate::depot::Digest;
use crate::frames::{Receiver, Sender};
use crate::invitation::{CALLING_THE_DRIVER, Invitation};

/// Where a worker tells its executors to keep what they fetch.
pub(crate) const CACHE_VARIABLE: &str = "FIRESTEEL_CACHE";
/// Past this, the files that were used longest ago are removed.
const CACHE_BYTES: u64 = 10 << 30;

/// Fetches each file at most once for a cache. It calls the driver only if something is missing.
pub struct Courier {
    invitation: Invitation,
    cache: PathBuf,
    line: Option<(Sender, Receiver)>,
}

impl Courier {
    /// Uses the cache of this executor's worker, or else one in the working folder.
    pub fn new(invitation: &Invitation) -> io::Result<Self> {
        let cache = env::var_os(CACHE_VARIABLE).unwrap_or(".firesteel-cache".into());
        Self::with_cache(invitation, Path::new(&cache))
    }

    /// Uses the folder `cache`.
    pub fn with_cache(invitation: &Invitation, cache: &Path) -> io::Result<Self> {
        crate::make_private_folder(cache)?;
        let courier =
            Self { invitation: invitation.clone(), cache: std::path::absolute(cache)?, line: None };
        courier.make_room()?;
        Ok(courier)
    }

    /// The cached file, which can be read and run but not written.
    pub fn fetch(&mut self, digest: &Digest) -> io::Result<PathBuf> {
        let path = self.cache.join(digest.as_str());
        // Whoever else wants a file waits here, and then finds it.
        let turn = File::open(&self.cache)?;
        turn.lock()?;
        if let Ok(file) = File::open(&path) {
            return file.set_modified(SystemTime::now()).map(|()| path);
        }
        let partial = self.cache.join("partial");
        let _ = fs::remove_file(&partial);
        let file = File::options().write(true).create_new(true).mode(0o500).open(&partial)?;
        let (mut sender, mut receiver) = self.line.take().map_or_else(|| self.call(), Ok)?;
        sender.send(&[digest.as_str().as_bytes()], Some(CALLING_THE_DRIVER))?;
        sender.flush(Some(CALLING_THE_DRIVER))?;
        let content = Content { receiver: &mut receiver, unread: Bytes::new() };
        if Digest::copying(content, &file)? != *digest {
            return Err(io::Error::other("a file changed while the driver was sending it"));
        }
        file.sync_all()?;
        self.line = Some((sender, receiver));
        fs::rename(partial, &path).map(|()| path)
    }

    fn call(&self) -> io::Result<(Sender, Receiver)> {
        let credentials = self.invitation.credentials.for_any_build();
        Invitation { credentials, ..self.invitation.clone() }.call().map(Connection::split)
    }

    fn make_room(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files = Vec::from_iter(fs::read_dir(&self.cache)?.flatten().filter_map(describe));
        files.sort_unstable();
        let mut total = 0;
        for (_, len, path) in files.into_iter().rev() {
            if total > CACHE_BYTES {
                let _ = fs::remove_file(path);
            }
            total += len;
        }
        Ok(())
    }
}

struct Content<'a> {
    receiver: &'a mut Receiver,
    unread: Bytes,
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut bytes = mem::take(&mut self.unread);
        if bytes.is_empty() {
            bytes = self.receiver.receive(Some(CALLING_THE_DRIVER))?;
        }
        self.unread = bytes.split_off(bytes.len().min(buffer.len()));
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}
