//! Steps that write a partition's file. Their one record is what the driver needs to publish it.

use std::io::Write;

use firesteel_files::{
    Compression, SequenceCodec, SequenceWriter, StagedPart, Staging, decode_utf8,
};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::writables::Writable;
use crate::object::{Obj, own, py};
use crate::worker::source::{Boxed, once};
use crate::worker::{fail, with_state};

fn read_target(target: &Obj) -> PyResult<(Staging, SequenceCodec, u64)> {
    let (staging, codec) =
        firesteel_codec::decode(target.cast::<PyBytes>()?.as_bytes()).map_err(fail)?;
    Ok((staging, codec, with_state(|state| state.task)))
}

fn receipt(part: &StagedPart) -> PyResult<Boxed> {
    Ok(once(own(&PyBytes::new(py(), &firesteel_codec::encode(part).map_err(fail)?))))
}

pub(super) fn lines(mut input: Boxed, target: &Obj, partition: usize) -> PyResult<Boxed> {
    let (staging, SequenceCodec::Archive(compression), attempt) = read_target(target)? else {
        unreachable!("the driver refuses any other codec for text")
    };
    let mut part = staging.create(partition, attempt, "", compression).map_err(fail)?;
    let mut write = |line: &str| {
        part.write_all(line.as_bytes()).and_then(|()| part.write_all(b"\n")).map_err(fail)
    };
    while let Some(record) = input.next()? {
        if let Ok(text) = record.cast::<PyString>() {
            write(text.to_str()?)?;
        } else if let Ok(bytes) = record.cast::<PyBytes>() {
            write(&decode_utf8(bytes.as_bytes()))?;
        } else {
            write(record.str()?.to_str()?)?;
        }
    }
    receipt(&part.finish().map_err(fail)?)
}

/// `example` is a pair whose types the file's classes are chosen for.
pub(super) fn sequence(
    mut input: Boxed,
    target: &Obj,
    partition: usize,
    example: &(Obj, Obj),
) -> PyResult<Boxed> {
    let (staging, codec, attempt) = read_target(target)?;
    let (keys, values) = (Writable::of_value(&example.0)?, Writable::of_value(&example.1)?);
    let part = staging.create(partition, attempt, "", Compression::None).map_err(fail)?;
    let mut writer =
        SequenceWriter::new(part, [&keys.class(), &values.class()], Some(codec)).map_err(fail)?;
    while let Some((key, value)) = input.next_pair()? {
        writer.write(&keys.write(&key)?, &values.write(&value)?).map_err(fail)?;
    }
    receipt(&writer.finish().map_err(fail)?)
}
