//! Sessions, and what they share.

mod cache;
mod catalog;
mod commands;
mod context;
mod descriptions;
mod frames;
mod listings;
mod run;
mod saving;
mod settings;
mod tables;
mod views;

use std::collections::BTreeMap;
use std::hash::RandomState;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use firesteel_engine::{Driver, Node};
use firesteel_parser::ast::PythonFunction;
use firesteel_plan::{Cache, PythonCall};
use firesteel_types::{Result, Type, analysis};
use foldhash::HashMap;
use parking_lot::Mutex;

pub use self::run::Request;
pub(crate) use self::settings::check as check_setting;
use crate::Relation;

/// Runs Python functions in the workers of the RDD API.
pub trait Interpreter: Send + Sync {
    /// The records of both nodes are [`Frames`](crate::Frames). The first `kept` of the input's
    /// columns are passed on, and the rest are the call's arguments.
    fn call(
        &self,
        input: &Arc<Node>,
        call: &PythonCall,
        types: &[Type],
        kept: usize,
        settings: BTreeMap<String, String>,
    ) -> firesteel_engine::Result<Arc<Node>>;
}

/// What all of a driver's sessions share.
pub struct Application {
    pub driver: Driver,
    pub(crate) interpreter: Option<Box<dyn Interpreter>>,
    catalog: Mutex<catalog::Catalog>,
    caches: Mutex<Vec<Arc<Cache>>>,
}

pub struct Session {
    pub application: Arc<Application>,
    pub(crate) user: String,
    /// Makes its DataFrames' random numbers differ from any other session's.
    pub(crate) salt: RandomState,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    settings: BTreeMap<String, String>,
    database: String,
    views: BTreeMap<String, catalog::View>,
    functions: BTreeMap<String, Arc<PythonFunction>>,
    held: HashMap<String, Arc<Relation>>,
    within_views: views::WithinViews,
    findings: frames::Findings,
}

impl Application {
    pub fn new(driver: Driver, interpreter: Option<Box<dyn Interpreter>>) -> Arc<Self> {
        Arc::new(Self { driver, interpreter, catalog: Mutex::default(), caches: Mutex::default() })
    }

    pub fn session(self: &Arc<Self>, user: &str) -> Session {
        let settings = self
            .driver
            .config()
            .entries()
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let state = State { settings, database: catalog::DEFAULT.into(), ..State::default() };
        Session {
            application: self.clone(),
            user: user.to_owned(),
            salt: RandomState::new(),
            state: Mutex::new(state),
        }
    }
}

impl Session {
    /// A session that starts with this one's settings, views and functions.
    pub fn copy(&self) -> Self {
        let own = self.state.lock();
        let state = State {
            settings: own.settings.clone(),
            database: own.database.clone(),
            views: own.views.clone(),
            functions: own.functions.clone(),
            within_views: own.within_views.clone(),
            ..State::default()
        };
        Self { state: Mutex::new(state), ..self.application.session(&self.user) }
    }

    /// Does the work of one request, on a stack that a deep plan cannot overflow. Once `is_cancelled`
    /// is set, it starts no more jobs.
    pub fn run<T>(
        &self,
        is_cancelled: &AtomicBool,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T> {
        firesteel_types::on_large_stack(|| work(&Request::new(self, is_cancelled)?))
    }

    pub fn register_function(&self, function: Arc<PythonFunction>) {
        self.state.lock().functions.insert(function.name.to_lowercase(), function);
    }

    pub(crate) fn function(&self, name: &str) -> Option<Arc<PythonFunction>> {
        self.state.lock().functions.get(&name.to_lowercase()).cloned()
    }

    pub(crate) fn function_names(&self) -> Vec<String> {
        self.state.lock().functions.keys().cloned().collect()
    }

    /// The settings that Python workers read.
    pub(crate) fn settings_for_python(&self) -> BTreeMap<String, String> {
        let keys = [
            "spark.sql.execution.arrow.maxRecordsPerBatch",
            "spark.sql.execution.pandas.convertToArrowArraySafely",
            "spark.sql.execution.pyspark.binaryAsBytes",
            "spark.sql.execution.pythonUDF.pandas.intToDecimalCoercionEnabled",
            "spark.sql.execution.pythonUDF.pandas.preferIntExtensionDtype",
            "spark.sql.legacy.execution.pandas.groupedMap.assignColumnsByName",
            "spark.sql.session.timeZone",
        ];
        keys.into_iter().map(|key| (key.to_owned(), self.text(key))).collect()
    }

    pub(crate) fn database(&self) -> String {
        self.state.lock().database.clone()
    }

    /// Gives the id by which a query can name it.
    pub fn hold(&self, held: Arc<Relation>) -> String {
        let id = firesteel_functions::Attribute::new_id().to_string();
        self.state.lock().held.insert(id.clone(), held);
        id
    }

    pub fn release(&self, id: &str) {
        let _dropped_outside_the_lock = self.state.lock().held.remove(id);
    }

    pub(crate) fn held(&self, id: &str) -> Result<Arc<Relation>> {
        self.state.lock().held.get(id).cloned().ok_or_else(|| {
            analysis!(
                "INVALID_HANDLE.DATAFRAME_NOT_FOUND",
                "A DataFrame belongs to another session, or has been released."
            )
        })
    }
}
