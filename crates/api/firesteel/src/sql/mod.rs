//! DataFrames and SQL, with the `sql` feature. Expressions are Spark SQL text.
//!
//! ```
//! #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
//! struct Sale {
//!     town: String,
//!     pence: i64,
//! }
//!
//! let cx = firesteel::Context::local(2)?;
//! let sale = |town: &str, pence| Sale { town: town.into(), pence };
//! let sales = cx.parallelize([sale("Hull", 250), sale("Ely", 100), sale("Hull", 50)], 2);
//!
//! let session = firesteel::sql::Session::new(&cx);
//! session.from_rdd(&sales)?.create_view("sales")?;
//! let totals = session.sql("SELECT town, sum(pence) AS pence FROM sales GROUP BY town")?;
//! assert_eq!(totals.filter("pence > 100")?.to_rdd::<Sale>()?.collect()?, [sale("Hull", 300)]);
//! # Ok::<(), firesteel::Error>(())
//! ```

mod files;
mod frame;
mod typed;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use firesteel_engine::{SITE_PROPERTY, Site};
use firesteel_parser::ast::{Query, Rel};
use firesteel_parser::{parse_name, parse_statement};
use firesteel_session::{Application, Request};

pub use self::files::{Reader, Writer};
pub use self::frame::DataFrame;
use crate::{Context, Error, ErrorKind, Result};

/// Settings, views and tables. Clones share them.
#[derive(Clone)]
pub struct Session {
    cx: Context,
    inner: Arc<firesteel_session::Session>,
}

impl Session {
    /// A session with no tables, whose jobs run on `cx`.
    pub fn new(cx: &Context) -> Self {
        let user = std::env::var("USER").unwrap_or_default();
        Self {
            cx: cx.clone(),
            inner: Application::new(cx.driver().clone(), None).session(&user).into(),
        }
    }

    /// Sets one of the `spark.sql.*` keys.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        self.inner.set(key, value).map_err(converted)
    }

    /// A command is carried out at once, and a query when its rows are needed.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> Result<DataFrame> {
        self.frame(|| parse_statement(statement))
    }

    /// A table or a view.
    pub fn table(&self, name: &str) -> Result<DataFrame> {
        self.frame(|| Ok(Rel::Table(parse_name(name)?).into()))
    }

    #[track_caller]
    fn frame(&self, query: impl FnOnce() -> firesteel_types::Result<Query>) -> Result<DataFrame> {
        self.run(|run| run.resolve(&query()?)).map(|relation| DataFrame::new(self, relation))
    }

    #[track_caller]
    fn run<T>(&self, work: impl FnOnce(&Request<'_>) -> firesteel_types::Result<T>) -> Result<T> {
        self.cx.set_local_property(SITE_PROPERTY, Some(&Site::here("query").to_string()));
        self.inner.run(&AtomicBool::new(false), work).map_err(converted)
    }
}

/// The message starts with Spark's error class.
fn converted(error: firesteel_types::Error) -> Error {
    use firesteel_types::ErrorKind::{Analysis, Parse, Unsupported};
    let is_the_querys = matches!(error.kind(), Parse | Analysis | Unsupported);
    Error::new(
        if is_the_querys { ErrorKind::InvalidArgument } else { ErrorKind::TaskFailed },
        error,
    )
}
