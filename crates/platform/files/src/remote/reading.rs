//! Reads a remote file in ranges.

use std::io::{self, ErrorKind};
use std::ops::Range;

use bytes::{Buf, Bytes};

use super::{Fetch, Place, Ranges};
use crate::error::Error;
use crate::input::InputFile;

/// Many readers want only a header.
const FIRST_WINDOW_BYTES: u64 = 64 * 1024;
const LARGEST_WINDOW_BYTES: u64 = 8 * 1024 * 1024;
/// Room for the end of a split's last record.
const OVERHANG_BYTES: u64 = 4096;

/// The listed version of a remote file. Its `io::Error`s carry an [`Error`].
pub struct RemoteFile {
    listing: InputFile,
    ranges: Box<dyn Ranges>,
}

impl RemoteFile {
    pub(crate) fn open(listing: &InputFile, place: &Place) -> Result<Self, Error> {
        let ranges = place.system.open(&place.key, &listing.status());
        Ok(Self { ranges: ranges.map_err(|it| explain(listing, it))?, listing: listing.clone() })
    }

    /// Begins to read as much of `range` as the file has.
    pub fn fetch(&self, range: Range<u64>) -> Fetch {
        let (range, listing) = (range.start..range.end.min(self.listing.len), self.listing.clone());
        if range.is_empty() {
            return Box::new(|| Ok(Bytes::new()));
        }
        let (wanted, fetch) = (range.end - range.start, self.ranges.fetch(range));
        Box::new(move || match fetch() {
            Ok(bytes) if bytes.len() as u64 == wanted => Ok(bytes),
            Ok(_) => Err(listing.has_changed(None).into()),
            Err(error) => Err(explain(&listing, error).into()),
        })
    }
}

fn explain(listing: &InputFile, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidData => listing.has_changed(None),
        _ => listing.cannot_open(error),
    }
}

/// Reads in order, in growing windows, with the next on its way while one is being used.
pub(crate) struct ReadAhead {
    file: RemoteFile,
    /// What has arrived and not been read, and where that starts.
    ready: (u64, Bytes),
    next: Option<Fetch>,
    window: u64,
    /// Where the reader expects to stop.
    end: u64,
}

impl ReadAhead {
    pub(crate) fn new(file: RemoteFile) -> Self {
        Self {
            file,
            ready: (0, Bytes::new()),
            next: None,
            window: FIRST_WINDOW_BYTES,
            end: u64::MAX,
        }
    }

    pub(crate) fn expect_end(&mut self, end: u64) {
        self.end = end.saturating_add(OVERHANG_BYTES);
    }

    pub(crate) fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset != self.ready.0 {
            (self.ready, self.next) = ((offset, Bytes::new()), None);
        }
        if self.ready.1.is_empty() {
            let is_in_flow = self.window > FIRST_WINDOW_BYTES;
            let fetch = self.next.take().unwrap_or_else(|| self.fetch_window(offset));
            self.ready.1 = fetch()?;
            let following = offset + self.ready.1.len() as u64;
            self.next = (is_in_flow && following < self.end).then(|| self.fetch_window(following));
        }
        let count = buffer.len().min(self.ready.1.len());
        self.ready.1.copy_to_slice(&mut buffer[..count]);
        self.ready.0 += count as u64;
        Ok(count)
    }

    fn fetch_window(&mut self, start: u64) -> Fetch {
        if start >= self.end {
            (self.end, self.window) = (u64::MAX, FIRST_WINDOW_BYTES);
        }
        let end = (start + self.window).min(self.end);
        self.window = (self.window * 8).min(LARGEST_WINDOW_BYTES);
        self.file.fetch(start..end)
    }
}
