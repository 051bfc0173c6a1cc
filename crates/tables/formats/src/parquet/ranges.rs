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

/// This much is shared among the columns that are read.
const WINDOWS_BYTES: u64 = 32 << 20;
const LEAST_WINDOW_BYTES: u64 = 128 << 10;

/// An open file.
#[derive(Clone)]
pub(super) enum Chunks {
    Local(Arc<File>),
    Remote(Arc<Windows>),
}

/// The parts of a remote file that have been fetched.
pub(super) struct Windows {
    file: RemoteFile,
    len: u64,
    /// For each row group that will be read, the bytes of each column that will be.
    groups: Vec<Vec<Range<u64>>>,
    held: Mutex<Vec<Window>>,
}

struct Window {
    start: u64,
    bytes: Bytes,
}

impl Chunks {
    pub(super) fn open(file: &InputFile, groups: Vec<Vec<Range<u64>>>) -> Result<Self> {
        Ok(match file.open().or_fail()? {
            Opened::Local(file) => Self::Local(Arc::new(file)),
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
        let wanted = start..start.saturating_add(len).min(self.len);
        let mut held = self.held.lock();
        if let Some(bytes) = find(&held, &wanted) {
            return Ok(bytes);
        }
        let has_start =
            |columns: &&Vec<Range<u64>>| columns.iter().any(|column| column.contains(&start));
        match self.groups.iter().find(has_start) {
            Some(columns) => self.fetch_in_row_group(&mut held, columns, &wanted)?,
            None => {
                // The footer and the page index are read from the end backwards.
                let start = start.min(self.len.saturating_sub(LEAST_WINDOW_BYTES));
                let bytes = self.file.fetch(start..wanted.end.max(start + LEAST_WINDOW_BYTES))()?;
                *held = vec![Window { start, bytes }];
            }
        }
        Ok(find(&held, &wanted).unwrap_or_default())
    }

    /// Moves one column's window on. On entering a row group, it fetches every column's first
    /// window at once.
    fn fetch_in_row_group(
        &self,
        held: &mut Vec<Window>,
        columns: &[Range<u64>],
        wanted: &Range<u64>,
    ) -> io::Result<()> {
        let size = (WINDOWS_BYTES / columns.len() as u64).max(LEAST_WINDOW_BYTES);
        let column_of =
            |window: &Window| columns.iter().find(|column| column.contains(&window.start));
        let is_entering = held.iter().all(|window| column_of(window).is_none());
        held.retain(|window| {
            column_of(window).is_some_and(|column| !column.contains(&wanted.start))
        });

        let mut fetches = Vec::new();
        for column in columns {
            let range = if column.contains(&wanted.start) {
                wanted.start..wanted.end.max(column.end.min(wanted.start + size))
            } else if is_entering {
                column.start..column.end.min(column.start + size)
            } else {
                continue;
            };
            fetches.push((range.start, self.file.fetch(range)));
        }
        for (start, wait) in fetches {
            held.push(Window { start, bytes: wait()? });
        }
        Ok(())
    }
}

/// The rest of the window that has all of `wanted`, from the start of that.
fn find(held: &[Window], wanted: &Range<u64>) -> Option<Bytes> {
    let covers = |window: &&Window| {
        window.start <= wanted.start && wanted.end <= window.start + window.bytes.len() as u64
    };
    let window = held.iter().find(covers)?;
    let rest = window.bytes.get((wanted.start - window.start) as usize..)?;
    Some(window.bytes.slice_ref(rest))
}

/// Reads a remote file onward from an offset.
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
