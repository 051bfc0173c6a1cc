//! A task's side of a save: one attempt at one partition's file.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IntoInnerError, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compression::{Compression, Encoder};
use crate::error::Error;

const BUFFER_BYTES: usize = 128 * 1024;
/// The disk is set to work each time this much is written, so the commit has little to wait for.
const WRITE_BACK_BYTES: u64 = 4 * 1024 * 1024;

/// Where the tasks of one save write their files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staging {
    #[serde(with = "crate::path_serde")]
    pub(super) folder: PathBuf,
    #[serde(with = "crate::path_serde")]
    pub(super) target: PathBuf,
}

impl Staging {
    /// Creates a file that is private to one attempt, to be published as `part-00007`, then
    /// `extension` (such as `".csv"`, or `""`), then the compression's suffix.
    ///
    /// No two attempts at a partition may have the same number.
    pub fn create(
        &self,
        partition: usize,
        attempt: u64,
        extension: &str,
        compression: Compression,
    ) -> Result<PartWriter, Error> {
        let name = format!("part-{partition:05}{extension}{}", compression.suffix());
        let published = self.target.join(&name);
        let part = StagedPart { partition, attempt, name, len: 0 };
        let staged = self.folder.join(part.staged_name());
        let cannot_create = |error| Error::io("create the staged file", &published, error);
        let file = PartFile {
            handle: File::create_new(&staged).map_err(cannot_create)?,
            staged,
            published: published.clone(),
            part,
            written_back: 0,
            has_failed: false,
            is_finished: false,
        };
        let encoder = Encoder::new(compression, file).map_err(cannot_create)?;
        Ok(PartWriter { output: BufWriter::with_capacity(BUFFER_BYTES, encoder), published })
    }
}

/// A finished file, which the driver may pass to [`Output::commit`](super::Output::commit).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedPart {
    pub(super) partition: usize,
    attempt: u64,
    pub(super) name: String,
    pub(super) len: u64,
}

impl StagedPart {
    /// The file's length in bytes, after compression.
    pub fn bytes(&self) -> u64 {
        self.len
    }

    pub(super) fn staged_name(&self) -> String {
        format!("attempt-{}-{}", self.attempt, self.name)
    }
}

/// A buffered writer of one part. Dropping it unfinished deletes its file.
///
/// Its `io::Error`s carry an [`Error`], which names the file as it would have been published.
pub struct PartWriter {
    output: BufWriter<Encoder<PartFile>>,
    published: PathBuf,
}

impl PartWriter {
    /// Completes the file. It fails if any earlier write did.
    pub fn finish(self) -> Result<StagedPart, Error> {
        let encoder = self.output.into_inner().map_err(IntoInnerError::into_error);
        let part = encoder.and_then(Encoder::finish).and_then(PartFile::finish);
        part.map_err(|error| Error::io("write", &self.published, error))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.published
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.write_all(bytes).map_err(|error| Error::io("write", &self.published, error))
    }
}

impl Write for PartWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.output.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

struct PartFile {
    handle: File,
    staged: PathBuf,
    published: PathBuf,
    part: StagedPart,
    written_back: u64,
    has_failed: bool,
    is_finished: bool,
}

impl PartFile {
    fn finish(mut self) -> io::Result<StagedPart> {
        if self.has_failed {
            return Err(io::Error::other("an earlier write failed, so the file is incomplete"));
        }
        self.start_write_back();
        self.is_finished = true;
        Ok(self.part.clone())
    }

    /// Linux answers this advice by starting to write dirty pages, which it keeps in the cache.
    fn start_write_back(&mut self) {
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(
            &self.handle,
            self.written_back,
            None,
            rustix::fs::Advice::DontNeed,
        );
        self.written_back = self.part.len;
    }
}

impl Write for PartFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.handle.write(bytes).map_err(|error| {
            self.has_failed |= error.kind() != ErrorKind::Interrupted;
            Error::io("write", &self.published, error)
        })?;
        self.part.len += count as u64;
        if self.part.len - self.written_back >= WRITE_BACK_BYTES {
            self.start_write_back();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for PartFile {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = fs::remove_file(&self.staged);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_named_and_the_part_cannot_be_finished() {
        let folder = tempfile::tempdir().unwrap();
        let staging = Staging { folder: folder.path().to_owned(), target: "/out".into() };
        let mut part = staging.create(7, 0, "", Compression::None).unwrap();
        let Encoder::None(file) = part.output.get_mut() else { unreachable!() };
        file.handle = File::options().write(true).open("/dev/full").unwrap();

        let error = part.write_all(&vec![0; 2 * BUFFER_BYTES]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        let message = error.to_string();
        assert!(
            message.contains("/out/part-00007") && message.contains("disk is full"),
            "{message}"
        );
        assert!(part.finish().unwrap_err().can_retry());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
