//! A task's side of a save: a file that is private to one attempt until the driver publishes it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::remote::{Access, Place, Upload, split};

/// The disk is set to work each time this much is written, so finishing has little to wait for.
const WRITE_BACK_BYTES: u64 = 4 * 1024 * 1024;

/// Where the tasks of one save write their files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Staging {
    #[serde(with = "crate::path_serde")]
    pub(super) folder: PathBuf,
    #[serde(with = "crate::path_serde")]
    pub(super) target: PathBuf,
    pub(super) access: Option<Arc<Access>>,
}

/// A file that a task has finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedFile {
    #[serde(with = "crate::path_serde")]
    pub(crate) staged: PathBuf,
    /// Where it goes, within the target.
    #[serde(with = "crate::path_serde")]
    pub name: PathBuf,
    /// Its length in bytes.
    pub len: u64,
    /// What an object store needs in order to publish it.
    pub(crate) receipt: Vec<String>,
}

/// An unbuffered writer of a staged file. Dropping it unfinished deletes the file.
///
/// Its `io::Error`s carry an [`Error`], which names the file as it would have been published.
pub struct StagedWriter {
    /// `None` once it is finished.
    sink: Option<Sink>,
    file: StagedFile,
    pub(super) published: PathBuf,
    written_back: u64,
    has_failed: bool,
}

enum Sink {
    Local(File),
    Remote(Box<dyn Upload>),
}

impl Staging {
    /// Starts the file that is to be `name`. No two files of a save may have the same `unique`.
    pub fn open(&self, unique: &str, name: &Path) -> Result<StagedWriter, Error> {
        let (staged, published) =
            (self.folder.join(format!("attempt-{unique}")), self.target.join(name));
        let sink = match &self.access {
            Some(access) => {
                let place = Place::new(access.clone(), &staged)?;
                place.system.stage(&place.key, split(&published).1).map(Sink::Remote)
            }
            None => File::create_new(&staged).map(Sink::Local).map_err(not_shared),
        };
        let sink =
            Some(sink.map_err(|error| Error::io("create the staged file", &published, error))?);
        let file = StagedFile { staged, name: name.to_owned(), len: 0, receipt: Vec::new() };
        Ok(StagedWriter { sink, file, published, written_back: 0, has_failed: false })
    }
}

fn not_shared(error: io::Error) -> io::Error {
    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) {
        return error;
    }
    let hint = "on a cluster, a local path must be one folder and one user on every machine; \
                otherwise save to HDFS or an object store";
    io::Error::new(error.kind(), format!("{error}\nhint: {hint}"))
}

impl StagedWriter {
    /// Completes the file, which then survives the loss of this machine's power. It fails if any
    /// earlier write did.
    pub fn finish(mut self) -> Result<StagedFile, Error> {
        let finished = match &self.sink {
            _ if self.has_failed => {
                Err(io::Error::other("an earlier write failed, so the file is incomplete"))
            }
            Some(Sink::Local(file)) => file.sync_all().map(|()| self.sink = None),
            _ => {
                let Some(Sink::Remote(upload)) = self.sink.take() else { unreachable!() };
                upload.finish().map(|receipt| self.file.receipt = receipt)
            }
        };
        finished
            .map(|()| self.file.clone())
            .map_err(|error| Error::io("write", &self.published, error))
    }

    /// Linux answers this advice by starting to write dirty pages, which it keeps in the cache.
    fn start_write_back(&mut self) {
        #[cfg(target_os = "linux")]
        if let Some(Sink::Local(file)) = &self.sink {
            let _ =
                rustix::fs::fadvise(file, self.written_back, None, rustix::fs::Advice::DontNeed);
        }
        self.written_back = self.file.len;
    }
}

impl Write for StagedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match self.sink.as_mut().expect("finishing consumes it") {
            Sink::Local(file) => file.write(bytes),
            Sink::Remote(upload) => upload.append(bytes).map(|()| bytes.len()),
        };
        let count = written.map_err(|error| {
            self.has_failed |= error.kind() != ErrorKind::Interrupted;
            Error::io("write", &self.published, error)
        })?;
        self.file.len += count as u64;
        if self.file.len - self.written_back >= WRITE_BACK_BYTES {
            self.start_write_back();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for StagedWriter {
    fn drop(&mut self) {
        if let Some(Sink::Local(_)) = self.sink {
            let _ = fs::remove_file(&self.file.staged);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_named_and_the_file_cannot_be_finished() {
        let folder = tempfile::tempdir().unwrap();
        let staging =
            Staging { folder: folder.path().to_owned(), target: "/out".into(), access: None };
        let mut file = staging.open("0", Path::new("part-00007")).unwrap();
        file.sink = Some(Sink::Local(File::options().write(true).open("/dev/full").unwrap()));

        let error = file.write_all(&[0; 100]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        let message = error.to_string();
        assert!(
            message.contains("/out/part-00007") && message.contains("disk is full"),
            "{message}"
        );
        assert!(file.finish().unwrap_err().can_retry());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
