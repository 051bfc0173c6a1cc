//! The driver's side of reading and saving files.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use firesteel_codec::Value;
use firesteel_engine::{Error, ErrorKind};
use firesteel_files::{Compression, Output, SequenceCodec, Staging, TransientDir, preferred_hosts};
use parking_lot::Mutex;
use pyo3::exceptions::PyNotImplementedError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::Engine;
use crate::chunk::Encoder;
use crate::error::OrRaise;
use crate::object::{own, py};

/// The hosts that a slice would like, and the bytes behind it.
type Placing = (Vec<String>, u64);

pub(super) fn slices(
    engine: &Engine,
    paths: &Path,
    least: usize,
    whole: bool,
) -> PyResult<Vec<(Bytes, Placing)>> {
    fn slice(share: &impl Value) -> PyResult<Bytes> {
        let mut encoder = Encoder::default();
        encoder.push(&own(&PyBytes::new(py(), &firesteel_codec::encode(share).or_raise()?)));
        encoder.finish().map(Bytes::from)
    }
    let files = py().detach(|| engine.driver.storage().list(paths)).or_raise()?;
    if let Some(hidden) = files.iter().find(|file| file.is_hidden()) {
        let message = format!(
            "{}: as in Spark, an input path whose name starts with _ or . does not exist\nhint: rename it",
            hidden.path.display(),
        );
        return Err(Error::new(ErrorKind::MissingInput, message)).or_raise();
    }
    if whole {
        let hosts = |files: &[_]| {
            preferred_hosts(&Vec::from_iter(files.iter().cloned().map(firesteel_files::whole)))
        };
        return firesteel_files::group(files, least)
            .iter()
            .map(|it| Ok((slice(it)?, (hosts(it), it.iter().map(|file| file.len).sum()))))
            .collect();
    }
    firesteel_files::split(files, least)
        .iter()
        .filter(|split| !split.is_empty())
        .map(|split| Ok((slice(split)?, (preferred_hosts([split]), split.end - split.start))))
        .collect()
}

/// A save in progress. Nothing of it shows until it is committed.
#[pyclass(frozen)]
pub struct Save {
    output: Mutex<Option<Output>>,
    /// What a task needs in order to write its part.
    #[pyo3(get)]
    target: Vec<u8>,
}

#[pymethods]
impl Save {
    #[new]
    fn new(engine: &Engine, folder: PathBuf, codec: Option<&str>, is_text: bool) -> PyResult<Self> {
        let codec = codec
            .map(SequenceCodec::of_class)
            .transpose()
            .map_err(PyNotImplementedError::new_err)?;
        if is_text && codec == Some(SequenceCodec::Zlib) {
            let message =
                "text cannot be saved as .deflate files; use GzipCodec, which compresses alike";
            return Err(PyNotImplementedError::new_err(message));
        }
        let output = py().detach(|| Output::begin(engine.driver.storage(), folder)).or_raise()?;
        let target: (Staging, _) =
            (output.staging(), codec.unwrap_or(SequenceCodec::Archive(Compression::None)));
        Ok(Self {
            target: firesteel_codec::encode(&target).or_raise()?,
            output: Mutex::new(Some(output)),
        })
    }

    fn commit(&self, py: Python<'_>, parts: Vec<PyBackedBytes>) -> PyResult<()> {
        let parts = parts
            .iter()
            .map(|part| firesteel_codec::decode(part))
            .collect::<Result<_, _>>()
            .or_raise()?;
        let output = self.output.lock().take().expect("a save is committed once");
        py.detach(|| output.commit(parts)).map(drop).or_raise()
    }

    /// Removes whatever has not been committed.
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.output.lock().take()));
    }
}

/// A private folder that goes when it is closed, or when this process ends in any way.
#[pyclass(frozen)]
pub struct ScratchFolder(Mutex<Option<TransientDir>>);

#[pymethods]
impl ScratchFolder {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        Ok(Self(Mutex::new(Some(TransientDir::create(path)?))))
    }

    fn close(&self) {
        self.0.lock().take();
    }
}
