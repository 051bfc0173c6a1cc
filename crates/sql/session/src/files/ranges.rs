//! Gives Parquet's reader a file's bytes. It asks for a page at a time, which for a remote file
//! would be a request each, so those are fetched a window of each column at a time.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use firesteel_files::{InputFile, Opened, RemoteFile};
use firesteel_types::{OrFail, Result};
use parking_lot::Mutex;
use parquet::file::reader::{ChunkReader, Length};

/// Shared among the columns that are read.
const WINDOWS_BYTES: u64 = 32 << 20;
const LEAST_WINDOW_BYTES: u64 = 128 << 10;

pub(super) enum Chunks {
    Local(File),
    Remote(Arc<Windows>),
}

pub(super) struct Windows {
    file: RemoteFile,
    len: u64,
    /// For each row group that will be read, the bytes of each column that will be.
    groups: Vec<Vec<Range<u64>>>,
    /// With where each starts.
    held: Mutex<Vec<(u64, Bytes)>>,
}

impl Chunks {
    pub(super) fn open(file: &InputFile, groups: Vec<Vec<Range<u64>>>) -> Result<Self> {
        Ok(match file.open().or_fail()? {
            Opened::Local(file) => Self::Local(file),
            Opened::Remote(remote) => Self::Remote(Arc::new(Windows {
                file: remote,
                len: file.len,
                groups,
                held: Mutex::default(),
            })),
        })
    }
}

impl Windows {
    /// At least `len` bytes from `start`, if the file has that many.
    fn from(&self, start: u64, len: u64) -> io::Result<Bytes> {
        let mut held = self.held.lock();
        let end = start.saturating_add(len).min(self.len);
        let find = |held: &[(u64, Bytes)]| {
            let (at, bytes) =
                held.iter().find(|(at, it)| *at <= start && end <= at + it.len() as u64)?;
            bytes.get((start - at) as usize..).map(|rest| bytes.slice_ref(rest))
        };
        if let Some(bytes) = find(&held) {
            return Ok(bytes);
        }
        let group = self.groups.iter().find(|group| group.iter().any(|it| it.contains(&start)));
        let Some(group) = group else {
            // The footer and the page index, which are read from the end backwards.
            let first = start.min(self.len.saturating_sub(LEAST_WINDOW_BYTES));
            *held = vec![(first, self.file.fetch(first..end.max(first + LEAST_WINDOW_BYTES))()?)];
            return Ok(find(&held).unwrap_or_default());
        };
        let size = (WINDOWS_BYTES / group.len() as u64).max(LEAST_WINDOW_BYTES);
        let is_new = !held.iter().any(|(at, _)| group.iter().any(|column| column.contains(at)));
        let window = |column: &Range<u64>| match column.contains(&start) {
            true => Some(start..end.max(column.end.min(start + size))),
            false => is_new.then(|| column.start..column.end.min(column.start + size)),
        };
        held.retain(|(at, _)| group.iter().any(|it| it.contains(at) && !it.contains(&start)));
        let fetches = Vec::from_iter(
            group.iter().filter_map(window).map(|it| (it.start, self.file.fetch(it))),
        );
        for (at, fetch) in fetches {
            held.push((at, fetch()?));
        }
        Ok(find(&held).unwrap_or_default())
    }
}

struct Onward {
    windows: Arc<Windows>,
    offset: u64,
    ready: Bytes,
}

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            self.ready = self.windows.from(self.offset, 1)?;
            self.offset += self.ready.len() as u64;
        }
        (&mut self.ready).reader().read(buffer)
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        match self {
            Self::Local(file) => file.len(),
            Self::Remote(windows) => windows.len,
        }
    }
}

impl ChunkReader for Chunks {
    type T = Box<dyn Read + Send>;

    fn get_read(&self, offset: u64) -> parquet::errors::Result<Self::T> {
        Ok(match self {
            Self::Local(file) => Box::new(file.get_read(offset)?),
            Self::Remote(windows) => {
                Box::new(Onward { windows: windows.clone(), offset, ready: Bytes::new() })
            }
        })
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        match self {
            Self::Local(file) => file.get_bytes(start, len),
            Self::Remote(windows) => {
                let mut bytes = windows.from(start, len as u64)?;
                bytes.truncate(len);
                if bytes.len() == len {
                    Ok(bytes)
                } else {
                    Err(io::Error::from(io::ErrorKind::UnexpectedEof).into())
                }
            }
        }
    }
}
