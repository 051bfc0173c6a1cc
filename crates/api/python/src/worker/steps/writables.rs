//! Hadoop's simple `Writable` classes, as Python values.

use firesteel_files::{decode_utf8, read_vlong, write_vlong};
use pyo3::exceptions::{PyNotImplementedError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBool, PyByteArray, PyFloat, PyInt, PyString};

use crate::object::{Obj, new_line, none, object, own, py};

const PACKAGE: &str = "org.apache.hadoop.io.";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writable {
    Null,
    Boolean,
    /// Big-endian, in this many bytes.
    Int(usize),
    VariableInt,
    Float,
    Double,
    Text,
    Bytes,
}

const CLASSES: [(&str, Writable); 12] = [
    ("NullWritable", Writable::Null),
    ("BooleanWritable", Writable::Boolean),
    ("ByteWritable", Writable::Int(1)),
    ("ShortWritable", Writable::Int(2)),
    ("IntWritable", Writable::Int(4)),
    ("LongWritable", Writable::Int(8)),
    ("VIntWritable", Writable::VariableInt),
    ("VLongWritable", Writable::VariableInt),
    ("FloatWritable", Writable::Float),
    ("DoubleWritable", Writable::Double),
    ("Text", Writable::Text),
    ("BytesWritable", Writable::Bytes),
];

impl Writable {
    pub(super) fn of_class(class: &str) -> PyResult<Self> {
        let known = CLASSES.iter().find(|(name, _)| class.strip_prefix(PACKAGE) == Some(name));
        known.map(|(_, writable)| *writable).ok_or_else(|| {
            PyNotImplementedError::new_err(format!(
                "reading {class} needs Java, which Firesteel does not run; a SequenceFile may hold {}",
                CLASSES.map(|(name, _)| name).join(", "),
            ))
        })
    }

    pub(super) fn of_value(value: &Obj) -> PyResult<Self> {
        Ok(match value {
            _ if value.is_none() => Self::Null,
            _ if value.is_instance_of::<PyBool>() => Self::Boolean,
            _ if value.is_instance_of::<PyInt>() => {
                Self::Int(if value.extract::<i32>().is_ok() { 4 } else { 8 })
            }
            _ if value.is_instance_of::<PyFloat>() => Self::Double,
            _ if value.is_instance_of::<PyString>() => Self::Text,
            _ if value.extract::<PyBackedBytes>().is_ok() => Self::Bytes,
            _ => {
                return Err(PyTypeError::new_err(format!(
                    "a SequenceFile holds None, bool, int, float, str or bytes, not {}; \
                     use saveAsPickleFile",
                    value.get_type().name()?,
                )));
            }
        })
    }

    pub(super) fn class(self) -> String {
        let known = CLASSES.iter().find(|(_, writable)| *writable == self);
        format!("{PACKAGE}{}", known.expect("every kind has a class").0)
    }

    pub(super) fn read(self, mut bytes: &[u8]) -> PyResult<Obj> {
        let damaged = || PyValueError::new_err(format!("a record is not a {}", self.class()));
        match self {
            Self::Null => Ok(none()),
            Self::Boolean => object(bytes != [0]),
            Self::Int(len) if len == bytes.len() => {
                let sign = i64::from(bytes[0] as i8) >> 8;
                object(bytes.iter().fold(sign, |int, byte| int << 8 | i64::from(*byte)))
            }
            Self::Int(_) => Err(damaged()),
            Self::VariableInt => object(read_vlong(&mut bytes)?),
            Self::Float => object(f32::from_be_bytes(bytes.try_into().map_err(|_| damaged())?)),
            Self::Double => object(f64::from_be_bytes(bytes.try_into().map_err(|_| damaged())?)),
            Self::Text => read_vlong(&mut bytes)
                .map_err(Into::into)
                .and_then(|_| new_line(&decode_utf8(bytes))),
            Self::Bytes => Ok(own(&PyByteArray::new(py(), bytes.get(4..).ok_or_else(damaged)?))),
        }
    }

    pub(super) fn write(self, value: &Obj) -> PyResult<Vec<u8>> {
        let kind = Self::of_value(value)?;
        if kind != self && (kind, self) != (Self::Int(4), Self::Int(8)) {
            return Err(PyTypeError::new_err(format!(
                "the first record made this a SequenceFile of {}, which cannot hold {}; \
                 give all keys one type and all values one, or use saveAsPickleFile",
                self.class(),
                value.repr()?,
            )));
        }
        let mut bytes = Vec::new();
        match self {
            Self::Boolean => bytes.push(value.is_truthy()?.into()),
            Self::Int(len) => bytes.extend(&value.extract::<i64>()?.to_be_bytes()[8 - len..]),
            Self::Double => bytes.extend(value.extract::<f64>()?.to_be_bytes()),
            Self::Text => {
                let text = value.cast::<PyString>()?.to_str()?;
                write_vlong(&mut bytes, text.len() as i64);
                bytes.extend(text.as_bytes());
            }
            Self::Bytes => {
                let value: PyBackedBytes = value.extract()?;
                bytes.extend((value.len() as u32).to_be_bytes());
                bytes.extend(&*value);
            }
            Self::Null | Self::VariableInt | Self::Float => {}
        }
        Ok(bytes)
    }
}
