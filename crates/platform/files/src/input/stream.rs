//! Reads the bytes of a listed file. The `io::Error`s from here all carry an [`Error`].
//!
//! Invariant: every byte comes from the version that was listed, so a recomputed partition equals
//! the first. A file that has grown is refused too, since only reading all of it at listing time
//! could tell an append from a longer rewrite.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};

use super::InputFile;
use crate::compression::{Compression, Decoder};
use crate::error::{Error, Kind, Position, Problem};
use crate::remote::{Place, ReadAhead, RemoteFile};

const ARCHIVE_BUFFER_BYTES: u64 = 64 * 1024;

/// A file that can be read at any offset.
pub enum Opened {
    /// On this machine.
    Local(File),
    /// Elsewhere, where each read is a request.
    Remote(RemoteFile),
}

/// An open file, which fails any read made after it has changed.
pub(crate) struct ListedFile {
    handle: Handle,
    listing: InputFile,
    offset: u64,
}

enum Handle {
    Local(File),
    Remote(Box<ReadAhead>),
}

impl InputFile {
    /// Opens it, unless it has changed since it was listed.
    pub fn open(&self) -> Result<Opened, Error> {
        if let Some(access) = self.access() {
            let place = Place::new(access.clone(), &self.path)?;
            return RemoteFile::open(self, &place).map(Opened::Remote);
        }
        let handle = File::open(&self.path).map_err(|error| self.cannot_open(error))?;
        self.check_version(&handle).map(|()| Opened::Local(handle))
    }

    /// Its bytes as they are stored, in order.
    pub fn reader(&self) -> Result<impl Read + Send + use<>, Error> {
        ListedFile::open(self, 0)
    }

    pub(crate) fn cannot_open(&self, error: io::Error) -> Error {
        if error.kind() != ErrorKind::NotFound {
            return Error::io("open", &self.path, error);
        }
        let cause = "this input file was listed, but does not exist any more";
        let hint = match self.access() {
            Some(_) => "keep input files in place while a dataset may need to read them again",
            None => {
                "keep input files in place while a dataset may need to read them again; on a \
                 cluster, every machine needs a local path, or else use HDFS or an object store"
            }
        };
        Error::new(Kind::MissingInput, &self.path, Problem::new(cause, hint))
    }

    pub(crate) fn has_changed(&self, len_now: Option<u64>) -> Error {
        let lengths = len_now.map(|now| format!(" ({} bytes, now {now})", self.len));
        let cause =
            format!("the file has changed since it was listed{}", lengths.unwrap_or_default());
        let hint = "create the dataset again; if the file is still being written, read a copy";
        Error::invalid(&self.path, Problem::new(cause, hint))
    }

    fn check_version(&self, handle: &File) -> Result<(), Error> {
        let now = handle.metadata().map_err(|error| Error::io("read", &self.path, error))?;
        if self.is_same_version(&now) { Ok(()) } else { Err(self.has_changed(Some(now.len()))) }
    }
}

impl ListedFile {
    pub fn open(listing: &InputFile, offset: u64) -> Result<Self, Error> {
        let handle = match listing.open()? {
            Opened::Local(file) => Handle::Local(file),
            Opened::Remote(file) => Handle::Remote(Box::new(ReadAhead::new(file))),
        };
        Ok(Self { handle, listing: listing.clone(), offset })
    }

    /// Says where reading will probably stop, so that little is fetched in vain.
    pub fn until(mut self, end: u64) -> Self {
        if let Handle::Remote(file) = &mut self.handle {
            file.expect_end(end);
        }
        self
    }

    pub fn seek(&mut self, offset: u64) {
        self.offset = offset;
    }
}

impl Read for ListedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.handle {
            Handle::Remote(file) => file.read_at(buffer, self.offset)?,
            Handle::Local(file) => {
                let count = rustix::io::retry_on_intr(|| {
                    rustix::io::pread(&*file, &mut *buffer, self.offset)
                });
                let count = count.map_err(|error| {
                    Error::io("read", &self.listing.path, error.into())
                        .at(Position::Byte(self.offset))
                })?;
                // A write changes the time before the content, so checking afterwards misses nothing.
                self.listing.check_version(file).map(|()| count)?
            }
        };
        self.offset += count as u64;
        Ok(count)
    }
}

/// Opens the whole of `file`, decompressed as its extension says.
pub fn decompress(file: &InputFile) -> Result<Box<dyn Read + Send>, Error> {
    decompress_until(file, file.len)
}

pub(crate) fn decompress_until(file: &InputFile, end: u64) -> Result<Box<dyn Read + Send>, Error> {
    let compression = Compression::of(&file.path)?;
    let raw = ListedFile::open(file, 0)?.until(end);
    // Spark reads an archive of no bytes as an empty file.
    if compression == Compression::None || file.len == 0 {
        return Ok(Box::new(raw));
    }
    let raw = BufReader::with_capacity(file.len.min(ARCHIVE_BUFFER_BYTES) as usize, raw);
    let decoder = Decoder::new(compression, raw);
    Ok(Box::new(Archive(decoder.map_err(|error| Error::io("decompress", &file.path, error))?)))
}

struct Archive(Decoder<BufReader<ListedFile>>);

impl Archive {
    fn damaged(&self, error: io::Error) -> Error {
        let cause = match error.kind() {
            ErrorKind::UnexpectedEof => format!("the archive is truncated ({error})"),
            _ => format!("the archive is corrupt ({error})"),
        };
        let hint = "fetch the file again, and check that its extension matches its format";
        let input = self.0.input();
        let offset = input.get_ref().offset - input.buffer().len() as u64;
        let error = Error::invalid(&input.get_ref().listing.path, Problem::new(cause, hint));
        error.at(Position::Byte(offset))
    }
}

impl Read for Archive {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = self.0.read(buffer);
        Ok(outcome.map_err(|error| error.downcast().unwrap_or_else(|error| self.damaged(error)))?)
    }
}
