//! Chunks into records.

use std::vec;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict};

use super::{ALIGNMENT, LONG, VERSION, tag};
use crate::object::{Buffer, Obj, Width, new_sequence, new_text, none, object, own, py};

/// Reads the records of some joined chunks.
pub struct Decoder {
    buffer: Buffer,
    place: Place,
    end_of_records: usize,
    end_of_chunk: usize,
}

#[derive(Default)]
struct Place {
    at: usize,
    unpickled: vec::IntoIter<Obj>,
}

impl Decoder {
    pub fn new(buffer: Buffer) -> Self {
        Self { buffer, place: Place::default(), end_of_records: 0, end_of_chunk: 0 }
    }

    #[inline]
    pub fn has_next(&mut self) -> PyResult<bool> {
        if self.place.at < self.end_of_records { Ok(true) } else { self.open_chunk() }
    }

    /// Only after `has_next`.
    #[inline]
    pub fn record(&mut self) -> PyResult<Obj> {
        self.place.read(self.buffer.bytes())
    }

    /// The two items of the next record, if it is a tuple of two. Only after `has_next`.
    #[inline]
    pub fn pair(&mut self) -> PyResult<Option<(Obj, Obj)>> {
        let (bytes, place) = (self.buffer.bytes(), &mut self.place);
        if !bytes[place.at..].starts_with(&[tag::TUPLE, 2]) {
            return Ok(None);
        }
        place.at += 2;
        Ok(Some((place.read(bytes)?, place.read(bytes)?)))
    }

    fn open_chunk(&mut self) -> PyResult<bool> {
        static LOAD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (bytes, place) = (self.buffer.bytes(), &mut self.place);
        if self.end_of_chunk == bytes.len() {
            return Ok(false);
        }
        place.at = self.end_of_chunk;
        let records = u64::from_le_bytes(place.fixed(bytes)) as usize;
        let [parts, version] = [(); 2].map(|()| u32::from_le_bytes(place.fixed(bytes)));
        if version != VERSION {
            let message =
                format!("these records have format version {version}; use a newer Firesteel");
            return Err(PyValueError::new_err(message));
        }
        let start = place.at;
        place.at += records;
        let mut spans = Vec::new();
        for _ in 0..parts {
            let len = u64::from_le_bytes(place.fixed(bytes)) as usize;
            place.at = place.at.next_multiple_of(ALIGNMENT) + len;
            spans.push((place.at - len, place.at));
        }
        (self.end_of_records, self.end_of_chunk) =
            (start + records, place.at.next_multiple_of(ALIGNMENT));
        // If unpickling fails, the chunk counts as read.
        place.at = self.end_of_records;
        if !spans.is_empty() {
            let load = LOAD.import(py(), "firesteel._pickling", "load_records")?;
            let objects: Vec<Obj> = load.call1((self.buffer.object(), spans))?.extract()?;
            place.unpickled = objects.into_iter();
        }
        place.at = start;
        Ok(true)
    }
}

impl Place {
    #[inline]
    fn read(&mut self, bytes: &[u8]) -> PyResult<Obj> {
        match self.fixed(bytes) {
            [tag::INT32] => object(i32::from_le_bytes(self.fixed(bytes))),
            [tag::ASCII] => new_text(Width::Ascii, self.counted(bytes)),
            [tag::FLOAT] => object(f64::from_le_bytes(self.fixed(bytes))),
            [tag] => self.read_other(tag, bytes),
        }
    }

    fn read_other(&mut self, tag: u8, bytes: &[u8]) -> PyResult<Obj> {
        match tag {
            tag::NONE => Ok(none()),
            tag::FALSE | tag::TRUE => object(tag == tag::TRUE),
            tag::INT64 => object(i64::from_le_bytes(self.fixed(bytes))),
            tag::LATIN1 => new_text(Width::Latin1, self.counted(bytes)),
            tag::UCS2 => new_text(Width::Ucs2, self.counted(bytes)),
            tag::UCS4 => new_text(Width::Ucs4, self.counted(bytes)),
            tag::BYTES => Ok(own(&PyBytes::new(py(), self.counted(bytes)))),
            tag::TUPLE => new_sequence::<false>(self.length(bytes), || self.read(bytes)),
            tag::LIST => new_sequence::<true>(self.length(bytes), || self.read(bytes)),
            tag::DICT => {
                let dict = PyDict::new(py());
                for _ in 0..self.length(bytes) {
                    dict.set_item(self.read(bytes)?, self.read(bytes)?)?;
                }
                Ok(dict.into_any())
            }
            _ => {
                let next = self.unpickled.next().filter(|_| tag == tag::PICKLED);
                next.ok_or_else(|| PyValueError::new_err("these bytes are not Python records"))
            }
        }
    }

    #[inline]
    fn fixed<const N: usize>(&mut self, bytes: &[u8]) -> [u8; N] {
        self.at += N;
        bytes[self.at - N..self.at].try_into().expect("the range has that length")
    }

    #[inline]
    fn length(&mut self, bytes: &[u8]) -> usize {
        match self.fixed(bytes) {
            [LONG] => u64::from_le_bytes(self.fixed(bytes)) as usize,
            [short] => short.into(),
        }
    }

    #[inline]
    fn counted<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let len = self.length(bytes);
        self.at += len;
        &bytes[self.at - len..self.at]
    }
}
