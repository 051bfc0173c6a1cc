//! Reads the bytes of a listed file. The `io::Error`s from here all carry an [`Error`].
//!
//! Invariant: every byte comes from the version that was listed, so a recomputed partition equals
//! the first. A file that has grown is refused too, since only reading all of it at listing time
//! could tell an append from a longer rewrite.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::FileExt;

use super::InputFile;
use crate::compression::{Compression, Decoder};
use crate::error::{Error, Kind, Position, Problem};

const ARCHIVE_BUFFER_BYTES: u64 = 64 * 1024;

/// An open file, which fails any read made after it has changed.
pub(crate) struct ListedFile {
    handle: File,
    listing: InputFile,
    offset: u64,
}

impl InputFile {
    /// Opens it, unless it has changed since it was listed.
    pub fn open(&self) -> Result<File, Error> {
        let file = ListedFile::open(self, 0)?;
        file.check_version().map(|()| file.handle)
    }
}

impl ListedFile {
    pub fn open(listing: &InputFile, offset: u64) -> Result<Self, Error> {
        let handle = File::open(&listing.path).map_err(|error| {
            if error.kind() != ErrorKind::NotFound {
                return Error::io("open", &listing.path, error);
            }
            let cause = "this input file was listed, but does not exist any more";
            let hint = "keep input files in place while a dataset may need to read them again";
            Error::new(Kind::MissingInput, &listing.path, Problem::new(cause, hint))
        })?;
        let file = Self { handle, listing: listing.clone(), offset };
        file.check_version()?;
        Ok(file)
    }

    pub fn seek(&mut self, offset: u64) {
        self.offset = offset;
    }

    fn check_version(&self) -> Result<(), Error> {
        let InputFile { path, len, .. } = &self.listing;
        let now = self.handle.metadata().map_err(|error| Error::io("read", path, error))?;
        if self.listing.is_same_version(&now) {
            return Ok(());
        }
        let cause =
            format!("the file has changed since it was listed ({len} bytes, now {})", now.len());
        let hint = "create the dataset again; if the file is still being written, read a copy";
        Err(Error::invalid(path, Problem::new(cause, hint)))
    }
}

impl Read for ListedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = loop {
            match self.handle.read_at(buffer, self.offset) {
                Ok(count) => break count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    let error = Error::io("read", &self.listing.path, error);
                    return Err(error.at(Position::Byte(self.offset)).into());
                }
            }
        };
        // A write changes the time before the content, so checking afterwards misses nothing.
        self.check_version()?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// Opens the whole of `file`, decompressed as its extension says.
pub fn decompress(file: &InputFile) -> Result<Box<dyn Read + Send>, Error> {
    let compression = Compression::of(&file.path)?;
    let raw = ListedFile::open(file, 0)?;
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
