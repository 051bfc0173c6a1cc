//! Steps that read files, or make a range of numbers. The one record of their input says which.

use std::collections::VecDeque;

use firesteel_codec::Value;
use firesteel_files::{FixedReader, InputFile, LineReader, SequenceReader, Split};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyRange, PyTuple};

use super::writables::Writable;
use crate::object::{Obj, new_line, object, own, py};
use crate::worker::counting::{count_records, read_description};
use crate::worker::fail;
use crate::worker::source::{Boxed, Returned, from_fn, from_pairs};

const LINES_AT_ONCE: usize = 128;

fn share<T: Value>(input: Boxed) -> PyResult<T> {
    let record = read_description(input)?;
    firesteel_codec::decode(record.cast::<PyBytes>()?.as_bytes()).map_err(fail)
}

fn bytes(bytes: &[u8]) -> Obj {
    own(&PyBytes::new(py(), bytes))
}

fn text_or_bytes(text: &str, as_text: bool) -> PyResult<Obj> {
    if as_text { new_line(text) } else { Ok(bytes(text.as_bytes())) }
}

/// A function over partitions gets the `range` itself, so its numbers are counted all at once.
pub(super) fn range(input: Boxed) -> PyResult<Boxed> {
    let arguments = read_description(input)?;
    let numbers = py().get_type::<PyRange>().call1(arguments.cast::<PyTuple>()?)?;
    count_records(numbers.len()?);
    Ok(Box::new(Returned::new(numbers)))
}

pub(super) fn lines(input: Boxed, as_text: bool) -> PyResult<Boxed> {
    let mut reader = LineReader::open(&share::<Split>(input)?).map_err(fail)?;
    let mut ready = VecDeque::new();
    Ok(from_fn(move || {
        if ready.is_empty() {
            reader
                .read_lines(LINES_AT_ONCE, |line| ready.push_back(text_or_bytes(line, as_text)))
                .map_err(fail)?;
            count_records(ready.len());
        }
        ready.pop_front().transpose()
    }))
}

/// Each file's URI and content: its bytes as they are, or else decoded.
pub(super) fn whole_files(input: Boxed, decode: bool, as_text: bool) -> PyResult<Boxed> {
    let mut files = share::<Vec<InputFile>>(input)?.into_iter();
    Ok(from_pairs(move || {
        let Some(file) = files.next() else { return Ok(None) };
        count_records(1);
        let content = match decode {
            true => text_or_bytes(&firesteel_files::read_text(&file).map_err(fail)?, as_text)?,
            false => bytes(&firesteel_files::read_bytes(&file).map_err(fail)?),
        };
        let name = firesteel_files::uri(&file.path);
        Ok(Some((if as_text { object(name)? } else { bytes(name.as_bytes()) }, content)))
    }))
}

pub(super) fn fixed_records(input: Boxed, length: u64) -> PyResult<Boxed> {
    let mut reader = FixedReader::open(&share(input)?, length).map_err(fail)?;
    Ok(from_fn(move || Ok(reader.read().map_err(fail)?.inspect(|_| count_records(1)).map(bytes))))
}

pub(super) fn sequence(input: Boxed) -> PyResult<Boxed> {
    let mut reader = SequenceReader::open(&share(input)?).map_err(fail)?;
    let [keys, values] =
        [Writable::of_class(&reader.classes[0])?, Writable::of_class(&reader.classes[1])?];
    Ok(from_pairs(move || {
        let Some((key, value)) = reader.read().map_err(fail)? else { return Ok(None) };
        count_records(1);
        Ok(Some((keys.read(&key)?, values.read(&value)?)))
    }))
}
