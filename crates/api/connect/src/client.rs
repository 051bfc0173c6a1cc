//! What the server keeps for one client: its session, its running operations and its last errors.

use std::any::Any;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use bytes::Bytes;
use firesteel_parser::ast::Query;
use firesteel_session::{Request, Session};
use firesteel_types::{Error, OrFail, Result, on_large_stack, runtime};
use parking_lot::Mutex;
use prost::Message;
use tonic::Status;

use crate::operation::{Operation, cancellation_error};
use crate::{convert, errors, proto};

/// The job property that names the operation that started the job, so that it can be cancelled.
const OPERATION_PROPERTY: &str = "firesteel.sql.operation";
/// How many errors that were too long for a gRPC status wait for the client to fetch them.
const LONG_ERRORS_KEPT: usize = 20;

/// The local properties, such as the job group, of the jobs that a request starts.
pub(crate) type JobProperties = BTreeMap<String, String>;

/// One Spark Connect session, as the server knows it.
pub struct Client {
    /// Its settings, views and functions.
    pub session: Session,
    /// The id that the client chose for the session.
    pub(crate) id: String,
    /// The server's own id for it, which changes if the session is forgotten and made again.
    pub(crate) server_side_id: String,
    /// The operations that have not been released, by id.
    pub(crate) operations: Mutex<HashMap<String, Arc<Operation>>>,
    /// When its last request came.
    pub(crate) last_heard: Mutex<Instant>,
    /// The latest errors that were cut short, with their ids.
    long_errors: Mutex<VecDeque<(String, Error)>>,
}

pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Client {
    pub(crate) fn new(id: &str, session: Session) -> Arc<Self> {
        Arc::new(Self {
            session,
            id: id.into(),
            server_side_id: new_id(),
            operations: Mutex::default(),
            last_heard: Mutex::new(Instant::now()),
            long_errors: Mutex::default(),
        })
    }

    /// Converts an encoded `Relation` message to a query, and gives it to `work` on this thread.
    ///
    /// It lets a program in the server's own process do what the protocol has no call for.
    pub fn with_query<T>(
        &self,
        relation: Bytes,
        work: impl FnOnce(&Request<'_>, Query) -> Result<T>,
    ) -> Result<T> {
        let never_cancelled = AtomicBool::new(false);
        self.session.run(&never_cancelled, |request| {
            let relation = proto::Relation::decode(relation).or_fail()?;
            work(request, convert::query(request, &relation)?)
        })
    }

    /// Drops the relation that the session holds under `id`.
    pub fn release(&self, id: &str) {
        // Dropping a plan recurses along it.
        on_large_stack(|| self.session.release(id));
    }

    /// Runs a request on this thread, and turns its error or its panic into a gRPC status.
    pub(crate) fn run_request<T>(
        &self,
        mut properties: JobProperties,
        operation: Option<&Operation>,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T, Status> {
        if let Some(operation) = operation {
            properties.insert(OPERATION_PROPERTY.into(), self.job_label(operation));
        }
        self.replace_job_properties(&properties);

        let never_cancelled = AtomicBool::new(false);
        let is_cancelled = operation.map_or(&never_cancelled, |operation| &operation.is_cancelled);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.session.run(is_cancelled, work)))
            .unwrap_or_else(|panic| Err(internal_error(panic.as_ref())));
        match outcome {
            Ok(value) => Ok(value),
            // Whatever failed after a cancellation is a consequence of it.
            Err(_) if is_cancelled.load(Ordering::Relaxed) => {
                Err(self.status(&cancellation_error()))
            }
            Err(error) => Err(self.status(&error)),
        }
    }

    /// The properties belong to the thread, which other requests have used before.
    fn replace_job_properties(&self, properties: &JobProperties) {
        let driver = &self.session.application.driver;
        for key in driver.local_properties().keys() {
            driver.set_local_property(key, None);
        }
        for (key, value) in properties {
            driver.set_local_property(key, Some(value));
        }
    }

    /// The value of [`OPERATION_PROPERTY`] on the jobs of `operation`.
    fn job_label(&self, operation: &Operation) -> String {
        format!("{} {}", self.server_side_id, operation.id)
    }

    /// Records a new operation. It fails if the id is taken, as it is when a request is sent twice.
    pub(crate) fn add_operation(&self, operation: Operation) -> Result<Arc<Operation>> {
        match self.operations.lock().entry(operation.id.clone()) {
            Entry::Vacant(entry) => Ok(entry.insert(Arc::new(operation)).clone()),
            Entry::Occupied(_) => Err(runtime!(
                "INVALID_HANDLE.OPERATION_ALREADY_EXISTS",
                "The operation {} has started already.",
                operation.id
            )),
        }
    }

    pub(crate) fn operation(&self, id: &str) -> Option<Arc<Operation>> {
        self.operations.lock().get(id).cloned()
    }

    /// Cancels the operations that `is_chosen` picks, with their jobs, and gives the ids of those
    /// that were still running.
    pub(crate) fn interrupt(&self, is_chosen: impl Fn(&Operation) -> bool) -> Vec<String> {
        let mut chosen: Vec<Arc<Operation>> = self.operations.lock().values().cloned().collect();
        chosen.retain(|operation| is_chosen(operation) && operation.cancel());
        let driver = &self.session.application.driver;
        for operation in &chosen {
            let label = self.job_label(operation);
            driver.cancel_jobs("its query was interrupted", |properties| {
                properties.get(OPERATION_PROPERTY) == Some(&label)
            });
        }
        chosen.iter().map(|operation| operation.id.clone()).collect()
    }

    /// Cancels an operation if it is still running, and forgets it.
    pub(crate) fn release_operation(&self, id: &str) {
        self.interrupt(|operation| operation.id == id);
        self.operations.lock().remove(id);
    }

    /// The gRPC status for `error`. If that must be cut short, the whole is kept to be fetched.
    pub(crate) fn status(&self, error: &Error) -> Status {
        errors::status(error, |error| {
            let id = new_id();
            let mut long_errors = self.long_errors.lock();
            long_errors.push_front((id.clone(), error.clone()));
            long_errors.truncate(LONG_ERRORS_KEPT);
            id
        })
    }

    pub(crate) fn long_error(&self, id: &str) -> Option<Error> {
        let long_errors = self.long_errors.lock();
        let (_, error) = long_errors.iter().find(|(known_id, _)| known_id == id)?;
        Some(error.clone())
    }
}

fn internal_error(panic: &(dyn Any + Send)) -> Error {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("A panic");
    runtime!(
        "INTERNAL_ERROR",
        "{cause}. This is a fault in Firesteel; please report it with the query."
    )
}
