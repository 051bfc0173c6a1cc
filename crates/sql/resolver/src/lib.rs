//! Looks a statement's names up by Spark's rules. SQL text and Spark Connect plans both come here.
//!
//! Resolving has no side effect. It gives a [`Statement`], and asks the session only what a
//! [`ResolveContext`] answers.
//!
//! [`Resolver::query`] works from a query's inputs up, and gives a [`Relation`] for each: a plan, and
//! a [`Scope`] of the names that its columns have.
//!
//! | Module | Resolves |
//! |---|---|
//! | `sources` | Tables, files, literal rows and table functions |
//! | `versions` | Time travel, change feeds, and what a versioned table asks for itself |
//! | `expressions` | Names, calls, windows and subqueries. `hoist` places the operators that they need. |
//! | `clauses` | `SELECT`, `WHERE`, `GROUP BY`, joins, set operators and `WITH` |
//! | `steps` | What else a DataFrame can do to one input |
//! | `frames` | A column that was taken from a DataFrame, as in `df.c` |
//! | `python` | Calls of Python functions |
//! | `statements` | Commands and writes |
//!
//! This crate is internal: programs use `firesteel`.

mod clauses;
mod context;
mod expressions;
mod frames;
mod hoist;
mod python;
mod scope;
mod sources;
mod statements;
mod steps;
mod versions;

use std::sync::Arc;

use firesteel_functions::{Builder, Settings};
use firesteel_parser::ast::{self, PlanId, Query, Rel};
use firesteel_plan::Reuse;
use firesteel_types::{Result, Value, unsupported, with_stack};
use foldhash::HashMap;

pub use self::context::{Found, QualifiedName, ResolveContext};
pub use self::expressions::missing_function;
use self::frames::Ancestry;
pub use self::frames::Frame;
pub use self::scope::{Column, Relation, Scope};
pub use self::statements::{CatalogChange, Inspection, SessionChange, Statement};
pub use self::versions::as_versioned;

/// How many steps may be above any part of a query.
const DEEPEST_PLAN: usize = 50_000;

/// Resolves one statement.
pub struct Resolver<'a> {
    session: &'a dyn ResolveContext,
    /// Types calls and casts, by the session's settings.
    builder: Builder,
    /// The tables of `WITH` clauses, with the innermost last.
    ctes: Vec<(String, Relation)>,
    /// The statement's arguments, by name or by number.
    parameters: Vec<(String, ast::Expr)>,
    /// The scopes of the queries around this one, with the innermost last.
    outer_scopes: Vec<Scope>,
    /// The columns that are named through their DataFrames.
    named_columns: HashMap<PlanId, Vec<Option<String>>>,
    /// The tables that a hint asks to broadcast.
    broadcast_tables: Vec<String>,
    /// The innermost DataFrame.
    current_frame: Option<PlanId>,
    /// One for each use of a DataFrame that was resolved earlier.
    frames_read: Vec<Arc<Ancestry>>,
    /// An aggregate that is being resolved again with a filter or a sort, whose columns go by name.
    reopened_aggregate: Option<PlanId>,
    /// How many queries are being resolved around this one.
    depth: usize,
}

impl<'a> Resolver<'a> {
    /// Starts outside any query.
    pub fn new(session: &'a dyn ResolveContext) -> Self {
        Self {
            session,
            builder: session.builder().clone(),
            ctes: Vec::new(),
            parameters: Vec::new(),
            outer_scopes: Vec::new(),
            named_columns: HashMap::default(),
            broadcast_tables: Vec::new(),
            current_frame: None,
            frames_read: Vec::new(),
            reopened_aggregate: None,
            depth: 0,
        }
    }

    fn settings(&self) -> &Settings {
        self.builder.settings()
    }

    /// Runs a query whose rows decide the plan, as a pivot's values do.
    fn rows_now(&self, query: Relation) -> Result<Vec<Vec<Value>>> {
        self.session.rows_for(self.current_frame, query)
    }

    /// Resolves a query. A command within it may only describe.
    pub fn query(&mut self, query: &Query) -> Result<Relation> {
        if self.depth == DEEPEST_PLAN {
            return Err(unsupported!(
                "a chain of more than {} steps; call checkpoint part of the way",
                DEEPEST_PLAN / 2
            ));
        }
        self.depth += 1;
        let relation = with_stack(|| self.relation(query));
        self.depth -= 1;
        relation
    }

    fn relation(&mut self, query: &Query) -> Result<Relation> {
        match &**query {
            Rel::OneRow => Ok(Relation::one_row()),
            Rel::Table(name) => self.table(name),
            Rel::Versioned(name, options) => self.versioned_table(name, options),
            Rel::Read(read) => self.open(read).map(Relation::scan),
            Rel::Local(data, schema) => self.local(data.as_ref(), schema.as_ref()),
            Rel::Values(rows) => self.values(rows),
            Rel::Function(call) => self.table_function(call),
            Rel::Stored(id) => Ok(self.session.held(id)?.read_again(Reuse::Recomputed)),
            Rel::Command(command) => self.nested_command(command),
            Rel::Frame(id, query) => self.data_frame(*id, query),
            Rel::Naming(columns, query) => {
                self.note_named_columns(columns);
                self.query(query)
            }
            Rel::Parameters(parameters, query) => {
                self.with_parameters(parameters, |resolver| resolver.query(query))
            }
            Rel::With { tables, is_recursive, body } => self.with(tables, *is_recursive, body),
            Rel::Select(select) => {
                let input = self.query(&select.input)?;
                self.select(input, select)
            }
            Rel::Join(join) => self.join(join),
            Rel::Set { operator, all, left, right } => {
                let left = self.query(left)?;
                let right = self.query(right)?;
                self.set_operation(*operator, *all, left, right)
            }
            Rel::CoGroup(sides, function) => self.cogroup(sides, function),
            Rel::Then(input, step) => self.then(input, step),
        }
    }

    fn data_frame(&mut self, id: PlanId, query: &Query) -> Result<Relation> {
        if let Some(frame) = self.session.frame(id) {
            return Ok(self.read_frame(&frame));
        }
        let mut relation = self.within_frame(id, |resolver| match &**query {
            Rel::Read(read) => {
                resolver.session.table_of_frame(id, &|| resolver.open(read)).map(Relation::scan)
            }
            _ => resolver.query(query),
        })?;
        self.tag(&mut relation, id);
        Ok(relation)
    }

    /// A DataFrame draws the same random numbers in every action, as it does in Spark.
    fn within_frame<T>(&mut self, id: PlanId, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer_frame = self.current_frame.replace(id);
        let outer_seed = self.builder.reseed(self.session.frame_seed(id));
        let outcome = work(self);
        self.current_frame = outer_frame;
        self.builder.reseed(outer_seed);
        outcome
    }

    fn with_parameters<T>(
        &mut self,
        parameters: &[(String, ast::Expr)],
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.parameters, parameters.to_vec());
        let outcome = work(self);
        self.parameters = outer;
        outcome
    }

    fn note_named_columns(&mut self, columns: &[(PlanId, Option<String>)]) {
        for (frame, name) in columns {
            self.named_columns.entry(*frame).or_default().push(name.clone());
        }
    }
}
