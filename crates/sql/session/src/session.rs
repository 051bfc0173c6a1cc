//! A session: one user's settings, current database, temporary views, functions and DataFrames.

use std::collections::BTreeMap;
use std::hash::RandomState;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use firesteel_functions::Attribute;
use firesteel_parser::ast::PythonFunction;
use firesteel_tables::{DEFAULT_NAMESPACE, SESSION_CATALOG};
use firesteel_types::{Result, on_large_stack};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::frames::FrameMemory;
use crate::views::{TemporaryViews, WithinViews};
use crate::{Application, Relation, Request};

/// What PySpark calls a `SparkSession`. Several threads may make requests of one at once.
pub struct Session {
    /// What it shares with the driver's other sessions.
    pub application: Arc<Application>,
    pub(crate) user: String,
    /// Makes its DataFrames' random numbers differ from any other session's.
    pub(crate) salt: RandomState,
    pub(crate) state: Mutex<State>,
    pub(crate) frames: Mutex<FrameMemory>,
    /// The rows that clients refer to by an id.
    pub(crate) held: Mutex<HashMap<String, Arc<Relation>>>,
}

/// What gives the names in a statement their meanings.
#[derive(Clone)]
pub(crate) struct State {
    /// Those that have been chosen. The rest have their defaults.
    pub(crate) settings: BTreeMap<String, String>,
    pub(crate) catalog: String,
    pub(crate) namespace: Vec<String>,
    pub(crate) views: TemporaryViews,
    /// The keys are in lower case.
    pub(crate) functions: BTreeMap<String, Arc<PythonFunction>>,
    pub(crate) within_views: WithinViews,
}

impl Application {
    /// A new session, with the settings that the driver started with.
    pub fn session(self: &Arc<Self>, user: &str) -> Session {
        let state = State {
            settings: self.initial_settings(),
            catalog: SESSION_CATALOG.to_owned(),
            namespace: vec![DEFAULT_NAMESPACE.to_owned()],
            views: TemporaryViews::default(),
            functions: BTreeMap::new(),
            within_views: WithinViews::default(),
        };
        Session::new(self.clone(), user, state)
    }

    pub(crate) fn initial_settings(&self) -> BTreeMap<String, String> {
        self.driver
            .config()
            .entries()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect()
    }
}

impl Session {
    fn new(application: Arc<Application>, user: &str, state: State) -> Self {
        Self {
            application,
            user: user.to_owned(),
            salt: RandomState::new(),
            state: Mutex::new(state),
            frames: Mutex::default(),
            held: Mutex::default(),
        }
    }

    /// A session that starts with this one's settings, views and functions.
    pub fn copy(&self) -> Self {
        Self::new(self.application.clone(), &self.user, self.state.lock().clone())
    }

    /// Does the work of one request, on a stack that a deep plan cannot overflow. Once `is_cancelled`
    /// is set, it starts no more jobs.
    pub fn run<T>(
        &self,
        is_cancelled: &AtomicBool,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T> {
        on_large_stack(|| work(&Request::new(self, is_cancelled)?))
    }

    /// Lets SQL call a Python function by its name.
    pub fn register_function(&self, function: Arc<PythonFunction>) {
        self.state.lock().functions.insert(function.name.to_lowercase(), function);
    }

    /// Keeps `relation` until it is released, and gives the id by which a query can name it.
    pub fn hold(&self, relation: Arc<Relation>) -> String {
        let id = Attribute::new_id().to_string();
        self.held.lock().insert(id.clone(), relation);
        id
    }

    /// Lets go of what [`hold`](Self::hold) has kept.
    pub fn release(&self, id: &str) {
        let _dropped_outside_the_lock = self.held.lock().remove(id);
    }
}
