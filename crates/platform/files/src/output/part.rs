//! A partition's one file, in a save of an RDD or a checkpoint.

use std::io::{self, BufWriter, IntoInnerError, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::staged::{StagedFile, StagedWriter, Staging};
use crate::compression::{Compression, Encoder};
use crate::error::Error;

const BUFFER_BYTES: usize = 128 * 1024;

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
        let file = self.open(&format!("{attempt}-{name}"), Path::new(&name))?;
        let published = file.published.clone();
        let encoder = Encoder::new(compression, file);
        let encoder =
            encoder.map_err(|error| Error::io("create the staged file", &published, error))?;
        Ok(PartWriter {
            output: BufWriter::with_capacity(BUFFER_BYTES, encoder),
            published,
            partition,
        })
    }
}

/// A finished file, which the driver may pass to [`Output::commit`](super::Output::commit).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedPart {
    pub(super) partition: usize,
    pub(super) file: StagedFile,
}

impl StagedPart {
    /// The file's length in bytes, after compression.
    pub fn bytes(&self) -> u64 {
        self.file.len
    }
}

/// A buffered writer of one part. Dropping it unfinished deletes its file.
///
/// Its `io::Error`s carry an [`Error`], which names the file as it would have been published.
pub struct PartWriter {
    output: BufWriter<Encoder<StagedWriter>>,
    published: PathBuf,
    partition: usize,
}

impl PartWriter {
    /// Completes the file. It fails if any earlier write did.
    pub fn finish(self) -> Result<StagedPart, Error> {
        let encoder = self.output.into_inner().map_err(IntoInnerError::into_error);
        let file = encoder.and_then(Encoder::finish);
        let file = file.map_err(|error| Error::io("write", &self.published, error))?;
        Ok(StagedPart { partition: self.partition, file: file.finish()? })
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
