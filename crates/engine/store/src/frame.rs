//! Frames: checksummed bytes that may be in memory or in a scratch file.

use std::fmt;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::scratch::{Scratch, ScratchFile};
use crate::{Error, Extent};

/// The checksum that frames carry: 64-bit XXH3.
pub fn checksum(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}

pub(crate) fn verify(bytes: Bytes, expected: u64, path: Option<&Path>) -> Result<Bytes, Error> {
    if checksum(&bytes) == expected {
        return Ok(bytes);
    }
    Err(Error::Damaged {
        path: path.map(Path::to_owned),
        reason: "its checksum does not match".to_owned(),
    })
}

/// Checksummed bytes, in memory or in a scratch file. It is cheap to clone, and keeps its bytes or file alive.
#[derive(Clone)]
pub struct Frame(Place);

#[derive(Clone)]
enum Place {
    Memory { bytes: Bytes, checksum: u64 },
    Disk { file: Arc<ScratchFile>, extent: Extent },
}

impl Frame {
    pub(crate) fn in_memory(bytes: Bytes) -> Self {
        Self(Place::Memory { checksum: checksum(&bytes), bytes })
    }

    /// The bytes, once their checksum is verified. Those in memory are not copied.
    pub fn read(&self) -> Result<Bytes, Error> {
        match &self.0 {
            Place::Memory { bytes, checksum } => verify(bytes.clone(), *checksum, None),
            Place::Disk { file, extent } => file.read(*extent),
        }
    }

    /// The number of bytes.
    pub fn len(&self) -> u64 {
        match &self.0 {
            Place::Memory { bytes, .. } => bytes.len() as u64,
            Place::Disk { extent, .. } => extent.len,
        }
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(self.0, Place::Disk { .. })
    }

    /// The [`checksum`] of the bytes when they were stored.
    pub fn checksum(&self) -> u64 {
        match &self.0 {
            Place::Memory { checksum, .. } => *checksum,
            Place::Disk { extent, .. } => extent.checksum,
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let on_disk = matches!(self.0, Place::Disk { .. });
        f.debug_struct("Frame").field("len", &self.len()).field("on_disk", &on_disk).finish()
    }
}

/// Writes frames to one new file. They can be read once [`FrameWriter::finish`] has succeeded.
pub(crate) struct FrameWriter {
    handle: BufWriter<File>,
    file: Arc<ScratchFile>,
}

impl FrameWriter {
    pub fn create(scratch: &Scratch, kind: &str) -> Result<Self, Error> {
        let (file, handle) = scratch.create(kind)?;
        Ok(Self { handle: BufWriter::with_capacity(64 << 10, handle), file })
    }

    /// Copies a frame to the file with the checksum it already has, so that earlier damage still shows.
    pub fn append(&mut self, frame: &Frame) -> Result<Frame, Error> {
        let Place::Memory { bytes, checksum } = &frame.0 else { return Ok(frame.clone()) };
        self.handle.write_all(bytes).map_err(|cause| self.file.unusable(cause))?;
        Ok(Frame(Place::Disk {
            file: self.file.clone(),
            extent: self.file.allot(bytes.len(), *checksum),
        }))
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.handle.flush().map_err(|cause| self.file.unusable(cause))
    }
}
