//! One request: resolving queries, and running or explaining them.

use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use firesteel_engine::{Driver, Node, Site};
use firesteel_execution::{self as execution, Observed, Observer};
use firesteel_functions::{Attribute, Builder, Env, value_at};
use firesteel_optimizer::{Context, Estimator, Excluded, optimize};
use firesteel_parser::ast::Query;
use firesteel_parser::command::{ExplainMode, StorageLevel};
use firesteel_plan::{Cache, Operator, Plan, Semantics, Stored, draw_tree as tree};
use firesteel_tables::{Notes, abbreviated_list as listed};
use firesteel_types::{Field, Result, Value, analysis, runtime};
use parking_lot::Mutex;

use crate::resolve::Resolver;
use crate::{Relation, Session};

pub struct Request<'a> {
    pub session: &'a Session,
    pub(crate) builder: Builder,
    pub(crate) notes: Notes,
    /// The SQL that the request was about, if any.
    pub(crate) text: OnceLock<String>,
    is_cancelled: &'a AtomicBool,
    pub(crate) observers: Mutex<Vec<Observer>>,
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        for note in self.notes.take() {
            self.warn(&note.to_string());
        }
    }
}

impl<'a> Request<'a> {
    pub(super) fn new(session: &'a Session, is_cancelled: &'a AtomicBool) -> Result<Self> {
        let driver = &session.application.driver;
        let origin = execution::calling_origin(driver);
        let builder = Builder::new(Env { origin, ..Env::new(session.for_expressions()?) });
        let notes = Notes::new(driver);
        Ok(Self {
            session,
            builder,
            notes,
            text: OnceLock::new(),
            is_cancelled,
            observers: Mutex::default(),
        })
    }

    /// Does part of this request's work in another session, and stops when the request does.
    pub(super) fn in_session<T>(
        &self,
        session: &Session,
        work: impl FnOnce(&Request<'_>) -> Result<T>,
    ) -> Result<T> {
        work(&Request::new(session, self.is_cancelled)?)
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.session.application.driver
    }

    /// Has the UI show the request's first statement with its queries.
    pub fn note_statement(&self, text: &str, statement: &Query) {
        // Only a command sets credentials, and `SET` may name them in any way.
        let is_set = text.trim_start().get(..3).is_some_and(|it| it.eq_ignore_ascii_case("set"));
        let shown = match **statement {
            _ if is_set => text.split('=').next().unwrap_or_default(),
            firesteel_parser::ast::Rel::Command(_) => firesteel_engine::config::redacted("", text),
            _ => text,
        };
        self.text.get_or_init(|| shown.to_owned());
    }

    pub(crate) fn warn(&self, remark: &str) {
        firesteel_engine::log::warn(remark.replace(char::is_control, " "));
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(runtime!("OPERATION_CANCELED", "The query was cancelled."));
        }
        Ok(())
    }

    /// A command in it is carried out.
    pub fn resolve(&self, query: &Query) -> Result<Relation> {
        Resolver::new(self).query(query)
    }

    /// A cache's own plan must not read that cache.
    pub(crate) fn optimise(
        &self,
        plan: Plan,
        output: &[Attribute],
        filling: Option<&Cache>,
    ) -> Result<Plan> {
        let context = Context {
            caches: &self.session.application.readable_caches(filling),
            now: self.builder.call("now", [])?.evaluate_once()?,
            excluded: self.excluded_rewrites(),
        };
        Ok(optimize(plan, output, &context))
    }

    pub(crate) fn excluded_rewrites(&self) -> Excluded {
        Excluded::parse(self.session.chosen(Excluded::SETTING).as_deref())
    }

    /// The batches have our own layouts. A few partitions at a time are in the driver.
    pub fn stream(
        &self,
        relation: Relation,
        sink: impl FnMut(RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let columns = relation.attrs();
        execution::stream(self, relation.plan, &columns, sink)
    }

    pub fn rows(&self, relation: Relation) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.stream(relation, |batch| {
            rows.extend(
                (0..batch.num_rows()).map(|row| {
                    batch.columns().iter().map(|column| value_at(column, row)).collect()
                }),
            );
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }

    /// A node whose records are [`Frames`](crate::Frames) of Arrow's own types. Its shuffles run now.
    pub fn to_node(&self, relation: Relation) -> Result<Arc<Node>> {
        let columns = relation.attrs();
        execution::export(self, relation.plan, &columns, self.notes.guard_later_jobs())
    }

    /// The reverse.
    pub fn of_node(&self, frames: Arc<Node>, fields: &[Field]) -> Result<Relation> {
        let types = fields.iter().map(|field| field.ty.clone()).collect();
        let node = execution::import(self, &frames, types);
        Ok(Relation::stored(Stored::Node(node), fields))
    }

    /// Into `folder`, or else into the cache.
    pub fn checkpoint(
        &self,
        relation: Relation,
        folder: Option<&std::path::Path>,
        is_eager: bool,
        level: Option<StorageLevel>,
    ) -> Result<Relation> {
        let node = execution::to_node(self, relation.plan.clone(), &relation.attrs())?;
        let site = Site::here("checkpoint");
        if let Some(level) = level {
            execution::persist(self.driver(), &node, level);
        }
        match folder {
            Some(folder) => {
                self.driver().checkpoint(&node, site, execution::columnar_format(), folder)
            }
            None => self.driver().checkpoint_locally(&node, site, execution::columnar_format()),
        }
        let mut relation =
            Relation::stored(Stored::Node(node), &relation.fields()).standing_for(&relation);
        // A checkpoint is there to cut the chain of steps.
        relation.scope.ancestry = None;
        if is_eager {
            self.rows(relation.clone().then(Operator::Limit { skip: 0, count: Some(1) }))?;
        }
        Ok(relation)
    }

    pub fn input_files(&self, relation: &Relation) -> Result<Vec<String>> {
        let mut sources = Vec::new();
        relation.plan.walk(&mut |op| {
            sources.extend(if let Operator::Scan(scan) = op {
                Some(scan.table.clone())
            } else {
                None
            })
        });
        Ok(sources
            .iter()
            .map(|it| it.input_files())
            .collect::<Result<Vec<_>>>()?
            .concat()
            .iter()
            .map(|file| {
                firesteel_files::escaped_uri(file).replacen(
                    "file:",
                    "file://",
                    usize::from(file.is_absolute()),
                )
            })
            .collect())
    }

    pub fn explain(&self, query: &Query, mode: ExplainMode) -> Result<String> {
        if matches!(**query, firesteel_parser::ast::Rel::Command(_)) {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE",
                "Firesteel explains queries, not commands. Explain the command's query."
            ));
        }
        let relation = self.resolve(query)?;
        let has_costs = mode == ExplainMode::Cost;
        let drawn = |plan: &Plan| {
            if has_costs { Estimator::default().draw(plan) } else { plan.to_string() }
        };
        let mut text = String::new();
        if mode == ExplainMode::Extended {
            let schema = Vec::from_iter(
                relation.fields().iter().map(|it| format!("{}: {}", it.name, it.ty)),
            )
            .join(", ");
            let parsed = tree(&**query, |query| query.outline());
            text += &format!(
                "== Parsed Logical Plan ==\n{parsed}\n== Analyzed Logical Plan ==\n{schema}\n{}\n",
                drawn(&relation.plan)
            );
        }
        if has_costs || mode == ExplainMode::Extended {
            text += &format!(
                "== Optimized Logical Plan ==\n{}\n",
                drawn(&self.optimise(relation.plan.clone(), &relation.attrs(), None)?)
            );
        }
        let columns = relation.attrs();
        let is_measured = mode == ExplainMode::Analyze;
        let explain = if is_measured { execution::explain_analyze } else { execution::explain };
        let physical = explain(self, relation.plan, &columns)?;
        let output = listed(columns);
        let note = if is_measured {
            ""
        } else {
            "Sizes are estimates. Joins, partitions and dynamic filters are settled as it runs.\n"
        };
        Ok(format!("{text}== Physical Plan ==\n{physical}Output: {output}\n{note}"))
    }

    /// The metrics of each `observe` in what this request has run.
    pub fn observations(&self) -> Vec<Observed> {
        let observers = std::mem::take(&mut *self.observers.lock());
        Observer::finish_all(self, observers)
    }
}

impl Relation {
    /// Whether both compute the same, whatever their columns are called.
    pub fn same_semantics(&self, other: &Self) -> bool {
        self.semantics() == other.semantics()
    }

    pub fn semantic_hash(&self) -> i32 {
        foldhash::fast::FixedState::default().hash_one(self.semantics()) as i32
    }

    pub(super) fn semantics(&self) -> Semantics {
        self.plan.semantics(&self.attrs())
    }
}
