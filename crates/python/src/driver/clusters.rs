//! What `firesteel worker` and cluster mode run.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use firesteel_cluster::{WorkerOptions, resolve};
use firesteel_engine::{Config, Launch};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::OrRaise;

/// A running worker.
#[pyclass(frozen)]
pub struct Worker(Mutex<Option<firesteel_cluster::Worker>>);

/// The flags of `firesteel worker`.
#[derive(FromPyObject)]
struct Flags {
    host: Option<String>,
    port: u16,
    cores: Option<usize>,
    memory: Option<String>,
    secret_file: Option<PathBuf>,
    work_dir: Option<PathBuf>,
    python: String,
}

#[pymethods]
impl Worker {
    #[new]
    fn new(flags: Flags) -> PyResult<Self> {
        let address = |host: String| {
            host.parse::<IpAddr>().or_else(|_| resolve(&format!("{host}:0")).map(|it| it.ip()))
        };
        let options = WorkerOptions {
            host: flags.host.map(address).transpose()?,
            port: flags.port,
            cores: flags.cores,
            memory_mib: flags.memory.as_deref().map(Config::mebibytes).transpose().or_raise()?,
            secret_file: flags.secret_file,
            folder: flags.work_dir,
            python: Some(flags.python),
        };
        Ok(Self(Mutex::new(Some(firesteel_cluster::Worker::start(options)?))))
    }

    fn __str__(&self) -> String {
        self.0.lock().as_ref().map_or_else(String::new, |worker| {
            let (address, size, logs) = (worker.address(), worker.size(), worker.logs());
            format!("Listening on {address} with {size}; logs are in {}", logs.display())
        })
    }

    /// Ends its executors.
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.0.lock().take()));
    }
}

/// A driver that has been handed to a cluster.
#[pyclass(frozen)]
pub struct Submitted(Mutex<Box<dyn firesteel_cluster::Submitted>>);

#[pymethods]
impl Submitted {
    #[new]
    fn new(
        py: Python<'_>,
        settings: BTreeMap<String, String>,
        commands: (Vec<String>, Vec<String>),
        files: BTreeMap<String, PathBuf>,
        environment: BTreeMap<String, String>,
        is_python: bool,
    ) -> PyResult<Self> {
        let (command, role_command) = commands;
        let launch = Launch { command, role_command, files, environment, is_python };
        let submitted = py.detach(|| firesteel_engine::submit(&super::config(settings), launch));
        Ok(Self(Mutex::new(submitted.or_raise()?)))
    }

    /// Prints what is new, and says whether the driver has ended well.
    fn poll(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(py.detach(|| self.0.lock().poll(&mut |news| eprintln!("firesteel: {news}")))?)
    }
}
