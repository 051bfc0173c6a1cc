//! Records into a chunk.

use std::mem;

use foldhash::HashSet;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyList, PyStringData, PyTuple};

use super::{ALIGNMENT, HEADER_BYTES, LONG, VERSION, tag};
use crate::object::{Obj, float, is_shared, py, small_int, text, with_items};
use crate::size::size_of_object;

const DEEPEST: usize = 100;
/// Shorter text is simply written again wherever it recurs.
const WORTH_SHARING: usize = 1024;

#[derive(Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    to_pickle: Vec<Obj>,
    /// An estimate for the first `measured` of those.
    to_pickle_bytes: usize,
    measured: usize,
    /// The addresses of the current record's parts that something else refers to as well.
    seen: HashSet<usize>,
}

/// The record holds something twice or holds itself, which only pickle can express.
struct Tangled;

impl Encoder {
    /// About how much has been pushed.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + self.to_pickle_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    pub fn push(&mut self, record: &Obj) {
        self.start();
        self.push_part(record);
    }

    /// The same as pushing their tuple.
    #[inline]
    pub fn push_pair(&mut self, key: &Obj, value: &Obj) {
        self.start();
        self.bytes.extend([tag::TUPLE, 2]);
        self.push_part(key);
        self.push_part(value);
    }

    /// The chunk, which is empty if nothing was pushed. The encoder starts over.
    pub fn finish(&mut self) -> PyResult<Vec<u8>> {
        static DUMP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let Self { mut bytes, to_pickle, .. } = mem::take(self);
        let Some(records) = bytes.len().checked_sub(HEADER_BYTES) else { return Ok(bytes) };
        let mut parts: Vec<PyBuffer<u8>> = Vec::new();
        if !to_pickle.is_empty() {
            let dump = DUMP.import(py(), "firesteel._pickling", "dump_records")?;
            parts = dump.call1((to_pickle,))?.extract()?;
        }
        bytes[..8].copy_from_slice(&(records as u64).to_le_bytes());
        bytes[8..HEADER_BYTES]
            .copy_from_slice([parts.len() as u32, VERSION].map(u32::to_le_bytes).as_flattened());
        bytes.reserve(parts.iter().map(|part| part.len_bytes() + 2 * ALIGNMENT).sum());
        for part in parts {
            bytes.extend((part.len_bytes() as u64).to_le_bytes());
            let start = bytes.len().next_multiple_of(ALIGNMENT);
            bytes.resize(start + part.len_bytes(), 0);
            part.copy_to_slice(py(), &mut bytes[start..])?;
        }
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        Ok(bytes)
    }

    #[inline]
    fn start(&mut self) {
        if self.bytes.is_empty() {
            self.bytes.resize(HEADER_BYTES, 0);
        }
    }

    #[inline]
    fn push_part(&mut self, object: &Obj) {
        let before = (self.bytes.len(), self.to_pickle.len());
        if self.write(object, 0).is_err() {
            self.bytes.truncate(before.0);
            self.to_pickle.truncate(before.1);
            self.leave_to_pickle(object);
        }
        if !self.seen.is_empty() {
            self.seen.clear();
            self.seen.shrink_to(32);
        }
        while let Some(object) = self.to_pickle.get(self.measured) {
            self.to_pickle_bytes += size_of_object(object);
            self.measured += 1;
        }
    }

    /// Runs no Python code.
    #[inline]
    fn write(&mut self, object: &Obj, depth: usize) -> Result<(), Tangled> {
        if let Some(int) = small_int(object) {
            match i32::try_from(int) {
                Ok(int) => self.write_fixed(tag::INT32, int.to_le_bytes()),
                Err(_) => self.write_fixed(tag::INT64, int.to_le_bytes()),
            }
        } else if let Some(text) = text(object) {
            let tag = match text {
                PyStringData::Ucs1(bytes) if bytes.is_ascii() => tag::ASCII,
                PyStringData::Ucs1(_) => tag::LATIN1,
                PyStringData::Ucs2(_) => tag::UCS2,
                PyStringData::Ucs4(_) => tag::UCS4,
            };
            self.write_bytes(tag, text.as_bytes(), object, depth)?;
        } else if let Some(float) = float(object) {
            self.write_fixed(tag::FLOAT, float.to_le_bytes());
        } else {
            self.write_other(object, depth)?;
        }
        Ok(())
    }

    fn write_other(&mut self, object: &Obj, depth: usize) -> Result<(), Tangled> {
        let is_list = object.is_exact_instance_of::<PyList>();
        if is_list || object.is_exact_instance_of::<PyTuple>() {
            return with_items(object, |items| {
                if is_list || !items.is_empty() {
                    self.enter(object, depth)?;
                }
                self.write_length(if is_list { tag::LIST } else { tag::TUPLE }, items.len());
                items.iter().try_for_each(|item| self.write(item, depth + 1))
            });
        }
        if object.is_none() {
            self.bytes.push(tag::NONE);
        } else if let Ok(flag) = object.cast_exact::<PyBool>() {
            self.bytes.push(if flag.is_true() { tag::TRUE } else { tag::FALSE });
        } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            self.write_bytes(tag::BYTES, bytes.as_bytes(), object, depth)?;
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.enter(object, depth)?;
            self.write_length(tag::DICT, dict.len());
            for (key, value) in dict {
                self.write(&key, depth + 1)?;
                self.write(&value, depth + 1)?;
            }
        } else {
            self.leave_to_pickle(object);
        }
        Ok(())
    }

    /// A record that holds itself is caught the second time round.
    #[inline]
    fn enter(&mut self, object: &Obj, depth: usize) -> Result<(), Tangled> {
        let recurs = depth > 0 && is_shared(object) && !self.seen.insert(object.as_ptr().addr());
        if recurs || depth > DEEPEST { Err(Tangled) } else { Ok(()) }
    }

    fn leave_to_pickle(&mut self, object: &Obj) {
        self.bytes.push(tag::PICKLED);
        self.to_pickle.push(object.clone());
    }

    #[inline]
    fn write_fixed<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&bytes);
    }

    #[inline]
    fn write_length(&mut self, tag: u8, len: usize) {
        self.write_fixed(tag, [len.min(LONG.into()) as u8]);
        if len >= LONG.into() {
            self.bytes.extend((len as u64).to_le_bytes());
        }
    }

    #[inline]
    fn write_bytes(
        &mut self,
        tag: u8,
        bytes: &[u8],
        object: &Obj,
        depth: usize,
    ) -> Result<(), Tangled> {
        if bytes.len() >= WORTH_SHARING {
            self.enter(object, depth)?;
        }
        self.write_length(tag, bytes.len());
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}
