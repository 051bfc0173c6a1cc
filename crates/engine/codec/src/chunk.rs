//! Chunks: self-contained bytes that hold any number of records.
//!
//! A chunk is a series of runs, each a mode byte, a little-endian `u64` count and that many records. So chunks can be
//! concatenated, and a record that needs tags starts a new run without the earlier ones being encoded again.

use std::marker::PhantomData;

use bytes::Bytes;
use serde::Deserializer;

use crate::format::{Mode, read_array};
use crate::probe::mode_of;
use crate::read::Reader;
use crate::value::read_mode;
use crate::write::append;
use crate::{Error, Value};

const COUNT_BYTES: usize = size_of::<u64>();

/// Builds a chunk, one record at a time. An empty encoder holds no allocation.
pub struct Encoder<T> {
    bytes: Vec<u8>,
    /// Where the open run's header starts. There is no open run while `run_records` is 0.
    run_start: usize,
    run_records: u64,
    mode: Mode,
    first_mode: Mode,
    record: PhantomData<fn(&T)>,
}

impl<T: Value> Encoder<T> {
    /// An encoder in the fastest mode that is right for `T`. Only the same build may decode its chunks.
    pub fn new() -> Self {
        Self::starting_in(mode_of::<T>())
    }

    /// An encoder that always uses the self-describing mode, whose bytes later versions can read.
    pub fn tagged() -> Self {
        Self::starting_in(Mode::Tagged)
    }

    fn starting_in(mode: Mode) -> Self {
        Self {
            bytes: Vec::new(),
            run_start: 0,
            run_records: 0,
            mode,
            first_mode: mode,
            record: PhantomData,
        }
    }

    /// Appends a record. After an error the chunk holds the earlier records and nothing of this one.
    #[inline]
    pub fn push(&mut self, record: &T) -> Result<(), Error> {
        if self.mode == Mode::Plain && self.push_in::<false>(record).is_ok() {
            return Ok(());
        }
        self.push_tagged(record)
    }

    /// Also takes every record that plain mode failed on: an error of the record's own simply happens again.
    #[inline(never)]
    fn push_tagged(&mut self, record: &T) -> Result<(), Error> {
        if self.mode == Mode::Plain {
            self.close_run();
            self.mode = Mode::Tagged;
        }
        self.push_in::<true>(record)
    }

    #[inline]
    fn push_in<const TAGGED: bool>(&mut self, record: &T) -> Result<(), Error> {
        let start = self.bytes.len();
        if self.run_records == 0 {
            self.open_run();
        }
        append::<TAGGED, T>(&mut self.bytes, record).inspect_err(|_| self.bytes.truncate(start))?;
        self.run_records += 1;
        Ok(())
    }

    #[cold]
    fn open_run(&mut self) {
        self.run_start = self.bytes.len();
        let mut header = [0; 1 + COUNT_BYTES];
        header[0] = self.mode as u8;
        self.bytes.extend_from_slice(&header);
    }

    fn close_run(&mut self) {
        let count = std::mem::take(&mut self.run_records);
        if count > 0 {
            self.bytes[self.run_start + 1..][..COUNT_BYTES].copy_from_slice(&count.to_le_bytes());
        }
    }

    /// The size of the chunk so far, in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// The bytes allocated for the chunk.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Makes room for at least `bytes` more bytes.
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// Whether the chunk holds no records.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Hands over the finished chunk without copying it, and leaves the encoder as new.
    pub fn take(&mut self) -> Vec<u8> {
        self.close_run();
        self.mode = self.first_mode;
        std::mem::take(&mut self.bytes)
    }
}

impl<T: Value> Default for Encoder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Encoder<T> {
    fn clone(&self) -> Self {
        Self { bytes: self.bytes.clone(), ..*self }
    }
}

/// Reads a chunk, or several concatenated, a few records at a time.
pub struct Decoder<T> {
    chunk: Bytes,
    position: Position,
    record: PhantomData<fn() -> T>,
}

impl<T: Value> Decoder<T> {
    /// A decoder at the start of `chunk`.
    pub fn new(chunk: Bytes) -> Self {
        Self { chunk, position: Position::START, record: PhantomData }
    }

    /// Appends up to `limit` records to `out` and returns how many, which is 0 at the end.
    ///
    /// After an error `out` may have gained some of the records that came before the damage.
    pub fn read(&mut self, limit: usize, out: &mut Vec<T>) -> Result<usize, Error> {
        self.position.read(&self.chunk, limit, out)
    }
}

/// Appends every record of a chunk, or of several concatenated, to `out`.
pub fn decode_chunk<T: Value>(chunk: &[u8], out: &mut Vec<T>) -> Result<(), Error> {
    let mut position = Position::START;
    position.read(chunk, usize::MAX, out).map(drop)
}

struct Position {
    offset: usize,
    mode: Mode,
    left_in_run: usize,
}

impl Position {
    const START: Self = Self { offset: 0, mode: Mode::Tagged, left_in_run: 0 };

    fn read<T: Value>(
        &mut self,
        chunk: &[u8],
        limit: usize,
        out: &mut Vec<T>,
    ) -> Result<usize, Error> {
        let mut total = 0;
        while total < limit && (self.left_in_run > 0 || self.offset < chunk.len()) {
            let mut input = &chunk[self.offset..];
            let (mode, in_run) = match self.left_in_run {
                0 => read_run_header::<T>(&mut input)?,
                left => (self.mode, left),
            };
            let count = in_run.min(limit - total);
            let rest = match mode {
                Mode::Plain => read_records::<false, T>(input, count, out)?,
                Mode::Tagged => read_records::<true, T>(input, count, out)?,
            };
            *self = Self { offset: chunk.len() - rest.len(), mode, left_in_run: in_run - count };
            total += count;
        }
        Ok(total)
    }
}

fn read_run_header<T: Value>(input: &mut &[u8]) -> Result<(Mode, usize), Error> {
    let mode = read_mode(input, mode_of::<T>)?;
    let count = u64::from_le_bytes(read_array(input)?);
    if count > input.len() as u64 {
        return Err(Error::truncated());
    }
    Ok((mode, count as usize))
}

fn read_records<'a, const TAGGED: bool, T: Value>(
    input: &'a [u8],
    count: usize,
    out: &mut Vec<T>,
) -> Result<&'a [u8], Error>
where
    for<'r> &'r mut Reader<'a, TAGGED>: Deserializer<'a, Error = Error>,
{
    // The count may be damaged, so it is trusted only for a modest allocation.
    out.reserve(count.min((4 << 20) / size_of::<T>().max(1)));
    let mut reader = Reader::<TAGGED>::new(input);
    for _ in 0..count {
        out.push(T::deserialize(&mut reader)?);
    }
    Ok(reader.rest())
}
