//! Remote files, for the package's own needs: programs, `addFile` and the checkpoint folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use firesteel_engine::Result;
use firesteel_files::{Entry, uri};
use pyo3::prelude::*;

use crate::error::OrRaise;

/// Every method takes paths and URIs as a user would type them.
#[pyclass(frozen)]
pub struct Storage(pub(super) firesteel_files::Storage);

#[pymethods]
impl Storage {
    #[new]
    fn new(settings: BTreeMap<String, String>) -> Self {
        let hadoops =
            |(key, value): (String, _)| Some((key.strip_prefix("spark.hadoop.")?.into(), value));
        Self(firesteel_files::Storage::new(settings.into_iter().filter_map(hadoops)))
    }

    fn uri(&self, path: PathBuf) -> PyResult<String> {
        self.0.resolve(&path).map(|path| uri(&path)).or_raise()
    }

    fn make_folder(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.make_folder(&self.0.resolve(&path)?)).or_raise()
    }

    fn remove(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.remove_tree(&self.0.resolve(&path)?)).or_raise()
    }

    fn upload(&self, py: Python<'_>, local: PathBuf, path: PathBuf) -> PyResult<()> {
        let file = File::open(local)?;
        py.detach(|| self.0.write(&self.0.resolve(&path)?, file)).or_raise()
    }

    /// Copies a remote file or folder to the absolute path `local`.
    fn download(&self, py: Python<'_>, path: PathBuf, local: PathBuf) -> PyResult<()> {
        let copy = || -> Result<()> {
            let path = self.0.resolve(&path)?;
            self.copy(self.0.inspect(&path)?.map_or(Entry::Folder(path), Entry::File), &local)
        };
        py.detach(copy).or_raise()
    }
}

impl Storage {
    fn copy(&self, entry: Entry, local: &Path) -> Result<()> {
        match entry {
            Entry::File(file) => Ok(self.0.write(local, file.reader()?)?),
            Entry::Folder(folder) => {
                self.0.remote_entries(&folder)?.into_iter().try_for_each(|inner| {
                    let local = local.join(inner.path().file_name().unwrap_or_default());
                    self.copy(inner, &local)
                })
            }
        }
    }
}
