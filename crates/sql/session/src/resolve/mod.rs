//! Looks a query's names up by Spark's rules. SQL text and Spark Connect plans both come here.

mod calls;
mod decorrelate;
mod expressions;
mod frames;
mod grouping;
mod hoist;
mod joins;
mod missing;
mod names;
mod observe;
mod python;
mod reshape;
mod scope;
mod select;
mod sets;
mod show;
mod sources;
mod statistics;
mod steps;
mod subqueries;
mod windows;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use firesteel_functions::{Builder, Settings};
use firesteel_parser::ast::{self, PlanId, Query, Rel};
use firesteel_parser::command::{Command, Lifetime};
use firesteel_types::{Result, unsupported, with_stack};
use foldhash::HashMap;

pub(crate) use self::calls::missing_function;
use self::frames::Ancestry;
pub(crate) use self::frames::Frame;
pub use self::scope::Relation;
pub(crate) use self::scope::{Column, Scope};
use crate::Request;

/// How many steps may be above any part of a query.
const DEEPEST_PLAN: usize = 50_000;

pub(crate) struct Resolver<'a> {
    run: &'a Request<'a>,
    b: Builder,
    /// Those of `WITH` clauses, with the innermost last.
    tables: Vec<(String, Relation)>,
    parameters: Vec<(String, ast::Expr)>,
    /// Of the queries around this one, with the innermost last.
    outer: Vec<Scope>,
    /// The columns that are named through their DataFrames.
    named: HashMap<PlanId, Vec<Option<String>>>,
    /// The tables that a hint asks to broadcast.
    broadcasts: Vec<String>,
    /// The innermost DataFrame.
    frame: Option<PlanId>,
    /// One for each use of a DataFrame that was resolved earlier.
    frames_read: Vec<Arc<Ancestry>>,
    /// An aggregate that is being resolved again with a filter or a sort, whose columns go by name.
    reopened: Option<PlanId>,
    depth: usize,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(run: &'a Request<'a>) -> Self {
        let (tables, parameters, outer, named, broadcasts) = Default::default();
        Self {
            run,
            b: run.builder.clone(),
            tables,
            parameters,
            outer,
            named,
            broadcasts,
            frame: None,
            frames_read: Vec::new(),
            reopened: None,
            depth: 0,
        }
    }

    fn settings(&self) -> &Settings {
        self.b.settings()
    }

    pub(crate) fn query(&mut self, query: &Query) -> Result<Relation> {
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
            Rel::Read(read) => self.read(read, None),
            Rel::Local(data, schema) => self.local(data.as_ref(), schema.as_ref()),
            Rel::Values(rows) => self.values(rows),
            Rel::Function(call) => self.table_function(call),
            Rel::Stored(id) => Ok(self.run.session.held(id)?.with_new_attrs()),
            Rel::Command(command) => self.command(command),
            Rel::Frame(id, query) => self.data_frame(*id, query),
            Rel::Naming(columns, query) => {
                columns
                    .iter()
                    .for_each(|(id, name)| self.named.entry(*id).or_default().push(name.clone()));
                self.query(query)
            }
            Rel::Parameters(parameters, query) => {
                let outer = std::mem::replace(&mut self.parameters, parameters.clone());
                let relation = self.query(query);
                self.parameters = outer;
                relation
            }
            Rel::With { tables, is_recursive, body } => self.with(tables, *is_recursive, body),
            Rel::Select(select) => {
                let input = self.query(&select.input)?;
                self.select(input, select)
            }
            Rel::Join(join) => self.join(join),
            Rel::Set { operator, all, left, right } => {
                let (left, right) = (self.query(left)?, self.query(right)?);
                self.set_operation(*operator, *all, left, right)
            }
            Rel::CoGroup(sides, function) => self.cogroup(sides, function),
            Rel::Then(input, step) => self.then(input, step),
        }
    }

    fn command(&mut self, command: &Command) -> Result<Relation> {
        let mut command = Cow::Borrowed(command);
        // A view's query must mean the same when this statement's arguments have gone.
        if let Command::CreateView(view) = &*command {
            let mut view = view.clone();
            if !self.parameters.is_empty() {
                view.query = Rel::Parameters(self.parameters.clone(), view.query).into();
            }
            if !self.tables.is_empty() && view.lifetime != Lifetime::Lasting {
                // It reads DataFrames that have no name in the session, so it is resolved now.
                view.text.clear();
            }
            command = Cow::Owned(Command::CreateView(view));
        }
        self.run.command(&command, &mut |query| self.query(query))
    }

    /// A DataFrame draws the same random numbers in every action, as it does in Spark.
    fn data_frame(&mut self, id: PlanId, query: &Query) -> Result<Relation> {
        if let Some(frame) = self.run.session.frame(id) {
            return Ok(self.read_frame(&frame));
        }
        let outer_frame = self.frame.replace(id);
        let outer_seed = self.b.reseed(self.run.session.salt.hash_one(id) as i64);
        let relation = if let Rel::Read(read) = &**query {
            self.read(read, Some(id))
        } else {
            self.query(query)
        };
        self.frame = outer_frame;
        self.b.reseed(outer_seed);
        let mut relation = relation?;
        relation.scope.tag(id, self.named.get(&id).map_or(&[], Vec::as_slice), self.b.settings());
        Ok(relation)
    }
}
