//! What the server keeps for one client.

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

use crate::operation::Operation;
use crate::{convert, failure, proto};

const OPERATION_PROPERTY: &str = "firesteel.sql.operation";
const ERRORS_KEPT: usize = 20;

/// Those of the jobs that a request starts.
pub(crate) type Properties = BTreeMap<String, String>;

pub struct Client {
    pub session: Session,
    pub(crate) id: String,
    /// Differs if the server has forgotten the session and made another.
    pub(crate) server_side_id: String,
    pub(crate) operations: Mutex<HashMap<String, Arc<Operation>>>,
    pub(crate) last_heard: Mutex<Instant>,
    long_errors: Mutex<VecDeque<(String, Error)>>,
}

pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Client {
    pub(crate) fn new(id: &str, session: Session) -> Arc<Self> {
        let (operations, long_errors) = Default::default();
        Arc::new(Self {
            session,
            id: id.into(),
            server_side_id: new_id(),
            operations,
            last_heard: Instant::now().into(),
            long_errors,
        })
    }

    /// Gives `work` the query of an encoded `Relation` message.
    pub fn with_query<T>(
        &self,
        relation: Bytes,
        work: impl FnOnce(&Request<'_>, Query) -> Result<T>,
    ) -> Result<T> {
        self.session.run(&AtomicBool::new(false), |run| {
            work(run, convert::query(run, &proto::Relation::decode(relation).or_fail()?)?)
        })
    }

    pub fn release(&self, id: &str) {
        on_large_stack(|| self.session.release(id));
    }

    pub(crate) fn hold(
        &self,
        relation: firesteel_session::Relation,
    ) -> proto::CachedRemoteRelation {
        proto::CachedRemoteRelation { relation_id: self.session.hold(relation.into()) }
    }

    /// Blocks, on a thread that other requests have used before.
    pub(crate) fn work<T>(
        &self,
        mut properties: Properties,
        operation: Option<&Operation>,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T, Status> {
        let (driver, never) = (&self.session.application.driver, AtomicBool::new(false));
        properties.extend(operation.map(|it| (OPERATION_PROPERTY.into(), self.label(it))));
        driver.local_properties().keys().for_each(|key| driver.set_local_property(key, None));
        properties.iter().for_each(|(key, value)| driver.set_local_property(key, Some(value)));
        let is_cancelled = operation.map_or(&never, |it| &it.is_cancelled);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.session.run(is_cancelled, work)))
            .unwrap_or_else(|panic| {
                let cause = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(runtime!(
                    "INTERNAL_ERROR",
                    "{}. This is a fault in Firesteel; please report it with the query.",
                    cause.unwrap_or("A panic")
                ))
            });
        outcome.map_err(|error| {
            self.status(&if is_cancelled.load(Ordering::Relaxed) {
                crate::operation::cancelled()
            } else {
                error
            })
        })
    }

    fn label(&self, operation: &Operation) -> String {
        format!("{} {}", self.server_side_id, operation.id)
    }

    /// Gives the ids of those that were still running.
    pub(crate) fn interrupt(&self, select: impl Fn(&Operation) -> bool) -> Vec<String> {
        let mut chosen =
            Vec::from_iter(self.operations.lock().values().filter(|it| select(it)).cloned());
        chosen.retain(|operation| operation.cancel());
        for label in chosen.iter().map(|it| self.label(it)) {
            self.session
                .application
                .driver
                .cancel_jobs("its query was interrupted", |properties| {
                    properties.get(OPERATION_PROPERTY) == Some(&label)
                });
        }
        chosen.iter().map(|it| it.id.clone()).collect()
    }

    pub(crate) fn forget(&self, operation: &str) {
        self.interrupt(|it| it.id == operation);
        self.operations.lock().remove(operation);
    }

    pub(crate) fn status(&self, error: &Error) -> Status {
        failure::status(error, |error| {
            let (id, mut kept) = (new_id(), self.long_errors.lock());
            kept.push_front((id.clone(), error.clone()));
            kept.truncate(ERRORS_KEPT);
            id
        })
    }

    pub(crate) fn long_error(&self, id: &str) -> Option<Error> {
        self.long_errors
            .lock()
            .iter()
            .find(|(known, _)| known == id)
            .map(|(_, error)| error.clone())
    }
}
