//! The engine, as the Python package's `SparkContext` sees it.

mod clusters;
mod files;
mod node;
pub(crate) mod ranges;
mod status;
mod storage;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use firesteel_engine::{
    AccumulatorCell, BroadcastData, Config, Driver, Executors, Job, Properties,
};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

pub use self::clusters::Submitted;
pub use self::files::{Save, ScratchFolder};
use self::node::Definition;
pub use self::node::Node;
pub use self::storage::Storage;
use crate::chunk::Decoder;
use crate::error::OrRaise;
use crate::executor::{Interpreter, Work};
use crate::object::Buffer;

/// The local property that tells a task where its accumulators' updates go.
pub const ACCUMULATOR_PROPERTY: &str = "firesteel.python.accumulator";

thread_local! {
    /// What a signal handler raised while this thread was waiting for a job.
    static INTERRUPTION: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

type Environment = Vec<(OsString, OsString)>;

/// A running application.
#[pyclass(frozen)]
pub struct Engine {
    pub(crate) driver: Driver,
    pub(crate) interpreter: Arc<Interpreter>,
    updates: Arc<Updates>,
    updates_id: String,
    offered: Mutex<crate::shipment::Offered>,
}

/// Pickled accumulator updates, for the package to merge.
#[derive(Default)]
struct Updates(Mutex<Vec<Bytes>>);

impl AccumulatorCell for Updates {
    fn merge(&self, update: &[u8]) -> firesteel_engine::Result<()> {
        self.0.lock().extend(firesteel_codec::decode::<Vec<Bytes>>(update)?);
        Ok(())
    }
}

/// Keeps a broadcast's bytes available to executors.
#[pyclass(frozen)]
pub struct BroadcastHandle(Arc<BroadcastData>);

#[pymethods]
impl BroadcastHandle {
    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    fn pickle<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.0.value::<Bytes>().or_raise()?))
    }
}

fn config(settings: BTreeMap<String, String>) -> Config {
    settings.into_iter().fold(Config::new(), |config, (key, value)| config.set(key, value))
}

#[pymethods]
impl Engine {
    #[new]
    fn new(
        py: Python<'_>,
        settings: BTreeMap<String, String>,
        mut executor: Vec<OsString>,
        worker: Vec<OsString>,
        environment: Environment,
        remote: (Option<String>, Vec<String>),
    ) -> PyResult<Self> {
        crate::freed::keep();
        let config = config(settings);
        let reuse = config.flag("spark.python.worker.reuse").or_raise()?;
        let program = firesteel_cluster::Program {
            path: executor.remove(0).into(),
            arguments: executor,
            environment: [
                &environment[..],
                &[(firesteel_engine::STARTS_ITSELF.into(), "1".into())],
            ]
            .concat(),
        };
        let driver = py
            .detach(|| Driver::start(config, Some(Executors { program, python: Some(remote) })))
            .or_raise()?;
        let updates = Arc::<Updates>::default();
        driver.poll_for_interrupts(|| {
            let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
            raised.map(|error| INTERRUPTION.set(Some(error))).is_some()
        });
        let cell: Weak<Updates> = Arc::downgrade(&updates);
        let updates_id = driver.register_accumulator(cell).to_string();
        let interpreter = Arc::new(Interpreter {
            command: (!driver.is_remote()).then_some(worker),
            environment,
            reuse,
            is_for_query: false,
        });
        Ok(Self { offered: Mutex::default(), driver, interpreter, updates, updates_id })
    }

    /// The keys that look like Spark's, but have no effect.
    #[staticmethod]
    fn unknown_keys(settings: BTreeMap<String, String>) -> Vec<String> {
        config(settings).unknown_keys().map(str::to_owned).collect()
    }

    fn stop(&self, py: Python<'_>, failure: Option<String>) {
        py.detach(|| self.driver.stop_with(failure));
    }

    /// `value`, unless it or its key looks secret.
    #[staticmethod]
    fn redacted(key: &str, value: &str) -> String {
        firesteel_engine::config::redacted(key, value).to_owned()
    }

    #[getter]
    fn is_remote(&self) -> bool {
        self.driver.is_remote()
    }

    #[getter]
    fn storage(&self) -> Storage {
        Storage(self.driver.storage().clone())
    }

    /// Lets executors fetch all that is in `folder`, and gives the name of this version of it.
    fn offer(&self, py: Python<'_>, folder: std::path::PathBuf) -> PyResult<String> {
        Ok(py.detach(|| self.offered.lock().offer(self.driver.depot(), &folder))?)
    }

    #[getter]
    fn application_id(&self) -> &str {
        self.driver.application_id()
    }

    #[getter]
    fn default_parallelism(&self) -> usize {
        self.driver.default_parallelism()
    }

    /// Gives the records of the chosen partitions, and the generation of the shuffles they read.
    fn run<'py>(
        &self,
        py: Python<'py>,
        action: Definition,
        partitions: Option<Vec<usize>>,
        side_effects: bool,
    ) -> PyResult<(Bound<'py, PyList>, u64)> {
        let (builder, program) = action.into_parts(self);
        let root = self.define(builder, Work::Collect(program));
        let partitions = partitions.unwrap_or_else(|| (0..root.0.partitions()).collect());

        let results = py.detach(|| self.driver.run(Job { root: root.0, partitions, side_effects }));
        INTERRUPTION.take().map_or(Ok(()), Err)?;
        let (results, records) = (results.or_raise()?, PyList::empty(py));
        for chunks in results.partitions {
            let mut decoder = Decoder::new(Buffer::copy_of(&chunks)?);
            drop(chunks);
            while decoder.has_next()? {
                records.append(decoder.record()?)?;
            }
        }
        Ok((records, results.generation))
    }

    /// Has this thread's jobs send their accumulators' updates here.
    fn route_accumulators(&self) {
        self.driver.set_local_property(ACCUMULATOR_PROPERTY, Some(&self.updates_id));
    }

    fn take_accumulator_updates<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyBytes>> {
        let updates = mem::take(&mut *self.updates.0.lock());
        updates.iter().map(|update| PyBytes::new(py, update)).collect()
    }

    fn broadcast(&self, pickle: &[u8]) -> PyResult<BroadcastHandle> {
        self.driver.broadcast(&Bytes::copy_from_slice(pickle)).map(BroadcastHandle).or_raise()
    }

    fn unpersist_broadcast(&self, broadcast: &BroadcastHandle) {
        self.driver.unpersist_broadcast(&broadcast.0);
    }

    fn properties(&self) -> Properties {
        Properties::clone(&self.driver.local_properties())
    }

    fn set_property(&self, key: &str, value: Option<&str>) {
        self.driver.set_local_property(key, value);
    }

    /// Cancels the jobs whose property `key` is `value` or, with `listed`, has it in its comma list.
    fn cancel_matching(&self, reason: &str, key: &str, value: &str, listed: bool) {
        let matches =
            |found: &String| found == value || listed && found.split(',').any(|it| it == value);
        self.driver.cancel_jobs(reason, |properties| properties.get(key).is_some_and(matches));
    }

    fn cancel_all(&self, reason: &str) {
        self.driver.cancel_jobs(reason, |_| true);
    }

    fn jobs(&self) -> BTreeMap<u64, status::JobRow> {
        self.driver.monitor().look(status::jobs)
    }

    fn stages(&self) -> BTreeMap<u64, status::StageRow> {
        self.driver.monitor().look(status::stages)
    }

    #[getter]
    fn ui_url(&self) -> Option<String> {
        self.driver.monitor().url()
    }

    /// The share that is done of a long job's stage, and words for it.
    fn progress(&self) -> Option<(f64, String)> {
        self.driver.monitor().look(firesteel_engine::Model::progress)
    }

    fn dag_page(&self, node: &Node) -> String {
        self.driver.monitor().dag_page(node.0.id())
    }

    #[staticmethod]
    fn set_log_level(level: &str) -> PyResult<()> {
        firesteel_engine::log::set_level(level).or_raise()
    }

    /// Each executor's host, cached bytes, running tasks and budget, once it has freed what it should.
    fn executors(&self, py: Python<'_>) -> Vec<(String, u64, usize, u64)> {
        let executors = py.detach(|| self.driver.executors());
        let running = |executor| self.driver.monitor().look(|model| model.running_on(executor));
        executors
            .iter()
            .map(|it| (it.host.clone(), it.cached_bytes, running(it.id), it.budget))
            .collect()
    }
}
