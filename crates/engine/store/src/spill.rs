//! Files that operators spill to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use crate::scratch::ScratchFile;
use crate::{Error, Extent, Store, checksum};

/// An append-only scratch file, deleted when its last clone goes.
///
/// Any thread may read or append at any time. Each call opens the file, so pass kilobytes rather than records.
#[derive(Clone, Debug)]
pub struct SpillFile(Arc<ScratchFile>, Arc<AtomicU64>);

impl Store {
    /// Creates an empty spill file.
    pub fn spill_file(&self) -> Result<SpillFile, Error> {
        self.shared.scratch.create("spill").map(|(file, _)| SpillFile(file, Arc::default()))
    }
}

impl SpillFile {
    /// The same file, which adds the size of each append to `total`.
    #[must_use]
    pub fn counting(self, total: Arc<AtomicU64>) -> Self {
        Self(self.0, total)
    }

    /// Writes `bytes` at the end of the file and says where they are.
    pub fn append(&self, bytes: &[u8]) -> Result<Extent, Error> {
        let extent = self.0.allot(bytes.len(), checksum(bytes));
        self.0.write(extent, bytes)?;
        self.1.fetch_add(extent.len, Ordering::Relaxed);
        Ok(extent)
    }

    /// Reads back what one [`append`](Self::append) wrote, once its checksum is verified.
    pub fn read(&self, extent: Extent) -> Result<Bytes, Error> {
        self.0.read(extent)
    }
}
