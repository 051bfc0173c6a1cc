//! What all of a driver's sessions share: sources, catalogs, global views and caches.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_catalog::SessionCatalog;
use firesteel_engine::{Driver, Node};
use firesteel_plan::PythonCall;
use firesteel_tables::{Catalog, DataSource};
use firesteel_types::{Result, Type, unsupported};
use parking_lot::Mutex;

use crate::cache::CacheEntry;
use crate::views::TemporaryViews;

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

/// SQL on one driver.
pub struct Application {
    /// Runs its jobs.
    pub driver: Driver,
    pub(crate) interpreter: Option<Box<dyn Interpreter>>,
    sources: Mutex<Vec<Arc<dyn DataSource>>>,
    catalogs: Mutex<Vec<Arc<dyn Catalog>>>,
    pub(crate) global_views: Mutex<TemporaryViews>,
    /// The oldest is first.
    pub(crate) caches: Mutex<Vec<CacheEntry>>,
}

/// The sources that every application has. A new one needs a line here.
pub(crate) fn built_in_sources() -> Vec<Arc<dyn DataSource>> {
    let mut sources = firesteel_formats::sources();
    sources.push(Arc::new(firesteel_delta::Delta));
    sources
}

/// The last of `sources` that has this name, in any case.
pub(crate) fn source_named(
    name: &str,
    sources: &[Arc<dyn DataSource>],
) -> Result<Arc<dyn DataSource>> {
    match sources.iter().rfind(|source| source.name().eq_ignore_ascii_case(name)) {
        Some(source) => Ok(source.clone()),
        None => {
            let known: Vec<&str> = sources.iter().map(|source| source.name()).collect();
            Err(unsupported!("the format {name}; it has {}", known.join(", ")))
        }
    }
}

impl Application {
    /// Starts with the built-in sources and an empty catalog. Python functions need `interpreter`.
    pub fn new(driver: Driver, interpreter: Option<Box<dyn Interpreter>>) -> Arc<Self> {
        Arc::new(Self {
            driver,
            interpreter,
            sources: Mutex::new(built_in_sources()),
            catalogs: Mutex::new(vec![Arc::new(SessionCatalog::default())]),
            global_views: Mutex::default(),
            caches: Mutex::default(),
        })
    }

    /// Lets `format(...)` and `USING` name `source`. It hides any other of the same name.
    pub fn register_source(&self, source: Arc<dyn DataSource>) {
        self.sources.lock().push(source);
    }

    /// Lets a table's name start with that of `catalog`. It replaces any other of the same name.
    pub fn register_catalog(&self, catalog: Arc<dyn Catalog>) {
        let mut catalogs = self.catalogs.lock();
        catalogs.retain(|known| !known.name().eq_ignore_ascii_case(catalog.name()));
        catalogs.push(catalog);
    }

    pub(crate) fn source(&self, name: &str) -> Result<Arc<dyn DataSource>> {
        source_named(name, &self.sources.lock())
    }

    pub(crate) fn catalog(&self, name: &str) -> Option<Arc<dyn Catalog>> {
        self.catalogs
            .lock()
            .iter()
            .find(|catalog| catalog.name().eq_ignore_ascii_case(name))
            .cloned()
    }

    pub(crate) fn catalog_names(&self) -> Vec<String> {
        self.catalogs.lock().iter().map(|catalog| catalog.name().to_owned()).collect()
    }
}
