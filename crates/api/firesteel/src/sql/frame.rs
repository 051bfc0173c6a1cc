//! [`DataFrame`].

use std::sync::Arc;

use firesteel_parser::ast::{Expr, Grouping, Layout, Query, Rel, Select, Step};
use firesteel_parser::command::{
    Command, CreateView, ExplainMode, Lifetime, SaveMode, StorageLevel,
};
use firesteel_parser::{parse_expression, parse_statement};
use firesteel_session::Relation;
use firesteel_types::Value;

use super::Session;
use crate::Result;

/// A lazy table. Each method checks its names and types at once.
#[derive(Clone)]
#[must_use = "nothing runs until an action such as `collect` is called"]
pub struct DataFrame(Arc<Handle>);

struct Handle {
    session: Session,
    relation: Arc<Relation>,
    id: String,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.session.inner.release(&self.id);
    }
}

fn parsed(expressions: &[&str]) -> firesteel_types::Result<Vec<Expr>> {
    expressions.iter().map(|text| parse_expression(text)).collect()
}

impl DataFrame {
    pub(super) fn new(session: &Session, relation: Relation) -> Self {
        let relation = Arc::new(relation);
        Self(Arc::new(Handle {
            session: session.clone(),
            id: session.inner.hold(relation.clone()),
            relation,
        }))
    }

    pub(super) fn session(&self) -> &Session {
        &self.0.session
    }

    pub(super) fn query(&self) -> Query {
        Rel::Stored(self.0.id.clone()).into()
    }

    pub(super) fn relation(&self) -> Relation {
        Relation::clone(&self.0.relation)
    }

    fn then(&self, step: impl FnOnce() -> firesteel_types::Result<Step>) -> Result<Self> {
        self.session().frame(|| Ok(Rel::then(self.query(), step()?)))
    }

    /// A column for each expression, such as `"price * 2 AS double"`.
    pub fn select(&self, expressions: &[&str]) -> Result<Self> {
        self.session().frame(|| Ok(Select::new(self.query(), parsed(expressions)?).query()))
    }

    /// Adds a column, or replaces the one with this name.
    pub fn with_column(&self, name: &str, expression: &str) -> Result<Self> {
        self.then(|| Ok(Step::WithColumns(vec![parse_expression(expression)?.alias(name)])))
    }

    /// The rows for which `condition` is true.
    pub fn filter(&self, condition: &str) -> Result<Self> {
        self.then(|| parse_expression(condition).map(Step::Filter))
    }

    /// A row for each key, with the keys and then the aggregates.
    pub fn aggregate(&self, keys: &[&str], aggregates: &[&str]) -> Result<Self> {
        let items = [keys, aggregates].concat();
        self.session().frame(|| {
            Ok(Select {
                grouping: Some(Grouping::Keys(parsed(keys)?)),
                ..Select::new(self.query(), parsed(&items)?)
            }
            .query())
        })
    }

    /// Runs a query in which this is the table `this`, and each of `others` has the name beside it.
    /// Joins, set operations and orders are written so.
    pub fn sql(&self, query: &str, others: &[(&str, &Self)]) -> Result<Self> {
        let tables = [("this", self)]
            .iter()
            .chain(others)
            .map(|(name, frame)| (name.to_string(), frame.query()))
            .collect();
        self.session().frame(|| {
            Ok(Rel::With { tables, is_recursive: false, body: parse_statement(query)? }.into())
        })
    }

    /// Lets the session's later statements name it.
    pub fn create_view(&self, name: &str) -> Result<()> {
        let (name, lifetime, mode) = (vec![name.into()], Lifetime::Session, SaveMode::Overwrite);
        let view = CreateView {
            name,
            lifetime,
            mode,
            columns: Vec::new(),
            query: self.query(),
            text: String::new(),
        };
        self.session()
            .frame(|| Ok(Rel::Command(Command::CreateView(view.into()).into()).into()))
            .map(drop)
    }

    /// Keeps its columns once they have been computed, for any query that contains it.
    pub fn cache(&self) -> Self {
        self.session().inner.application.cache(&self.0.relation, StorageLevel::DEFAULT);
        self.clone()
    }

    /// Drops what `cache` kept.
    pub fn unpersist(&self) {
        self.session().inner.application.uncache(&self.0.relation);
    }

    /// Its columns, as `CREATE TABLE` lists them.
    pub fn schema(&self) -> String {
        self.0.relation.schema().ddl()
    }

    /// How many rows it has.
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        Ok(self.select(&["count(*)"])?.only_value()?.int().unwrap_or(0) as u64)
    }

    /// Its first rows, drawn as a table.
    #[track_caller]
    pub fn show(&self, rows: usize) -> Result<String> {
        let table =
            self.then(|| Ok(Step::Show { rows, width: 0, layout: Layout::Table }))?.only_value()?;
        Ok(table.text().unwrap_or_default().into())
    }

    /// Its physical plan.
    pub fn explain(&self) -> Result<String> {
        self.session().run(|run| run.explain(&self.query(), ExplainMode::Simple))
    }

    #[track_caller]
    fn only_value(&self) -> Result<Value> {
        Ok(self.session().run(|run| run.rows(self.relation()))?.concat().remove(0))
    }
}
