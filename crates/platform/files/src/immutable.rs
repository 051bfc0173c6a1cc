//! Files that are written once and never changed, such as a log's entries and the data that they name.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::input::InputFile;
use crate::remote::{Place, Status, is_remote};
use crate::storage::Storage;

/// A file's name, length and time.
#[derive(Clone, Debug)]
pub struct FileStatus {
    /// Its resolved path.
    pub path: PathBuf,
    /// Its length in bytes.
    pub len: u64,
    /// When it was last changed, in milliseconds since 1970.
    pub modified_millis: i64,
    /// Tells it from another file that has had its name, where the file system can.
    pub tag: Option<String>,
}

impl Storage {
    /// All of a file's bytes, if it is there.
    pub fn read_whole(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        self.volume(path)?.read_small(path).map_err(|error| Error::io("read", path, error))
    }

    /// Makes a file appear whole, unless the name is taken. It says whether it did.
    ///
    /// Of writers that race with different contents, exactly one is told that it did.
    pub fn create_once(&self, path: &Path, content: &[u8]) -> Result<bool, Error> {
        let volume = self.volume(path)?;
        let create = || -> io::Result<bool> {
            path.parent().map_or(Ok(()), |folder| volume.ensure_folder(folder))?;
            match volume.create_once(path, content) {
                // A request whose reply was lost is sent again, and then meets its own file.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    Ok(volume.read_small(path)?.is_some_and(|found| found == content))
                }
                outcome => outcome.map(|()| true),
            }
        };
        create().map_err(|error| Error::io("create", path, error))
    }

    /// The files that are directly in a folder, by name. There are none if it is not there.
    pub fn files_in(&self, folder: &Path) -> Result<Vec<FileStatus>, Error> {
        let children = self.volume(folder)?.children(folder);
        let mut files: Vec<FileStatus> = children
            .map_err(|error| Error::io("list", folder, error))?
            .into_iter()
            .filter(|found| !found.status.is_folder)
            .map(|found| FileStatus {
                path: found.path,
                len: found.status.len,
                modified_millis: found.status.modified_millis,
                tag: found.status.tag,
            })
            .collect();
        files.sort_unstable_by(|first, second| first.path.as_os_str().cmp(second.path.as_os_str()));
        Ok(files)
    }

    /// Removes files that are all on one file system. Those that are gone already are no error.
    pub fn remove_files(&self, files: &[PathBuf]) -> Result<(), Error> {
        let Some(first) = files.first() else { return Ok(()) };
        self.volume(first)?.delete_files(files).map_err(|error| Error::io("remove", first, error))
    }

    /// A file that a log names, without a look at it. A task calls [`InputFile::found`] to read it.
    pub fn named_file(&self, path: PathBuf, len: u64) -> Result<InputFile, Error> {
        if is_remote(&path) {
            let access = self.place(&path)?.access;
            return Ok(InputFile::remote(path, access, Status { len, ..Status::default() }));
        }
        Ok(InputFile::unseen(path, len))
    }
}

impl InputFile {
    /// The version of a [named file](Storage::named_file) that is there now. It must have the length
    /// that it was named with.
    pub fn found(&self) -> Result<Self, Error> {
        let look = || -> io::Result<Self> {
            let Some(access) = self.access() else {
                return Ok(Self::new(self.path.clone(), &self.path.metadata()?));
            };
            let place = Place::new(access.clone(), &self.path)?;
            let status = place.system.status(&place.key)?.ok_or(ErrorKind::NotFound)?;
            Ok(Self::remote(self.path.clone(), access.clone(), status))
        };
        let found = look().map_err(|error| self.cannot_open(error))?;
        if found.len == self.len { Ok(found) } else { Err(self.has_changed(Some(found.len))) }
    }
}
