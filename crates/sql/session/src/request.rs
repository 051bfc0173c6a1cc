//! One request of a session, and the ways in which it can run a resolved query.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use firesteel_engine::{Driver, Node, Site};
use firesteel_execution::{self as execution, Observed, Observer};
use firesteel_functions::{Builder, Env, value_at};
use firesteel_parser::ast::{Query, Rel};
use firesteel_parser::command::StorageLevel;
use firesteel_plan::{Operator, Stored};
use firesteel_tables::{Notes, Pinned, TableContext};
use firesteel_types::{Field, Result, Value};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::cache::tables_of;
use crate::{Relation, Session};

/// One call from a program or a client. When it ends, it warns of any bad input that it has met.
pub struct Request<'a> {
    /// The session that it works in.
    pub session: &'a Session,
    /// It has the settings that were in force when the request began.
    pub(crate) builder: Builder,
    pub(crate) notes: Notes,
    /// The SQL that the request was about, if any.
    pub(crate) text: OnceLock<String>,
    pub(crate) is_cancelled: &'a AtomicBool,
    pub(crate) observers: Mutex<Vec<Observer>>,
    /// The one state of each versioned table that it reads, by the table's location.
    pub(crate) pinned: Mutex<HashMap<PathBuf, Pinned>>,
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        for note in self.notes.take() {
            self.warn(&note.to_string());
        }
    }
}

impl<'a> Request<'a> {
    pub(crate) fn new(session: &'a Session, is_cancelled: &'a AtomicBool) -> Result<Self> {
        let origin = execution::calling_origin(&session.application.driver);
        Ok(Self {
            session,
            builder: Builder::new(Env { origin, ..Env::new(session.for_expressions()?) }),
            notes: Notes::new(&session.application.driver),
            text: OnceLock::new(),
            is_cancelled,
            observers: Mutex::default(),
            pinned: Mutex::default(),
        })
    }

    /// Does part of this request's work in another session, and stops when the request does.
    pub(crate) fn in_session<T>(
        &self,
        session: &Session,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T> {
        work(&Request::new(session, self.is_cancelled)?)
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.session.application.driver
    }

    /// The full form of a path or URI that the user wrote.
    pub fn absolute(&self, path: &str) -> Result<PathBuf> {
        self.absolute_path(path)
    }

    /// Whether a versioned table of the source `format` is at a path that the user wrote.
    pub fn is_table(&self, format: &str, path: &str) -> Result<bool> {
        match self.data_source(format)?.table_format() {
            Some(format) => format.is_table(self, &self.absolute_path(path)?),
            None => Ok(false),
        }
    }

    /// Has the UI show the request's first statement with its queries.
    pub fn note_statement(&self, text: &str, statement: &Query) {
        // Only a command sets credentials, and `SET` may name them in any way.
        let is_set =
            text.trim_start().get(..3).is_some_and(|word| word.eq_ignore_ascii_case("set"));
        let shown = match **statement {
            _ if is_set => text.split('=').next().unwrap_or_default(),
            Rel::Command(_) => firesteel_engine::config::redacted("", text),
            _ => text,
        };
        self.text.get_or_init(|| shown.to_owned());
    }

    /// Runs `relation`, and passes its batches to `sink` until that says to stop. They have the
    /// engine's own layouts. Only a few partitions at a time are in the driver.
    pub fn stream(
        &self,
        relation: Relation,
        sink: impl FnMut(RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let columns = relation.attrs();
        execution::stream(self, relation.plan, &columns, sink)
    }

    /// The rows that a command has given. They are nearly always in the driver already, and a query
    /// to fetch them would show in the UI as if the command had run twice.
    pub fn command_results(&self, relation: Relation) -> Result<Vec<RecordBatch>> {
        if let Operator::Stored { data, columns } = &relation.plan.op
            && let Stored::Local(batch) = &**data
            && columns.iter().map(|column| &column.attr).eq(&relation.attrs())
        {
            let positions: Vec<usize> = columns.iter().map(|column| column.position).collect();
            return Ok(Vec::from_iter(
                (batch.num_rows() > 0).then_some(batch.project(&positions)?),
            ));
        }
        let mut batches = Vec::new();
        self.stream(relation, |batch| {
            batches.push(batch);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(batches)
    }

    /// Runs `relation`, and brings all its rows to the driver.
    pub fn rows(&self, relation: Relation) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.stream(relation, |batch| {
            for row in 0..batch.num_rows() {
                rows.push(batch.columns().iter().map(|column| value_at(column, row)).collect());
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }

    /// A node whose records are [`Frames`](crate::Frames) of Arrow's own types, for an RDD to read.
    /// Its shuffles run now.
    pub fn to_node(&self, relation: Relation) -> Result<Arc<Node>> {
        let columns = relation.attrs();
        execution::export(self, relation.plan, &columns, self.notes.guard_later_jobs())
    }

    /// The rows of an RDD whose records are [`Frames`](crate::Frames) with these fields.
    pub fn of_node(&self, frames: Arc<Node>, fields: &[Field]) -> Result<Relation> {
        let types = fields.iter().map(|field| field.ty.clone()).collect();
        let node = execution::import(self, &frames, types);
        Ok(Relation::stored(Stored::Node(node), fields))
    }

    /// The same rows without their lineage. They are kept in `folder`, or else by the executors.
    pub fn checkpoint(
        &self,
        relation: Relation,
        folder: Option<&Path>,
        is_eager: bool,
        level: Option<StorageLevel>,
    ) -> Result<Relation> {
        let node = execution::to_node(self, relation.plan.clone(), &relation.attrs())?;
        if let Some(level) = level {
            execution::persist(self.driver(), &node, level);
        }
        let site = Site::here("checkpoint");
        let format = execution::columnar_format();
        match folder {
            Some(folder) => self.driver().checkpoint(&node, site, format, folder),
            None => self.driver().checkpoint_locally(&node, site, format),
        }
        let mut checkpointed =
            Relation::stored(Stored::Node(node), &relation.fields()).standing_for(&relation);
        // A checkpoint is there to cut the chain of steps.
        checkpointed = checkpointed.without_ancestry();
        if is_eager {
            // Any action has the engine write all of a checkpoint first.
            self.rows(checkpointed.clone().then(Operator::Limit { skip: 0, count: Some(1) }))?;
        }
        Ok(checkpointed)
    }

    /// The URI of each file that `relation` may read.
    pub fn input_files(&self, relation: &Relation) -> Result<Vec<String>> {
        let mut uris = Vec::new();
        for table in tables_of(&relation.plan) {
            for path in table.input_files()? {
                let uri = firesteel_files::escaped_uri(&path);
                // Here Spark spells a local file's URI with an empty host.
                uris.push(if path.is_absolute() {
                    uri.replacen("file:", "file://", 1)
                } else {
                    uri
                });
            }
        }
        Ok(uris)
    }

    /// The metrics of each `observe` in what this request has run.
    pub fn observations(&self) -> Vec<Observed> {
        let observers = std::mem::take(&mut *self.observers.lock());
        Observer::finish_all(self, observers)
    }
}
