//! What a session keeps for DataFrames, so that each is a value.
//!
//! A local program's DataFrame is resolved once, when it is made. A remote client sends its whole
//! plan with each request, so what resolving found out the first time is kept: it must come out the
//! same without doing the work again.

use std::sync::Arc;

use firesteel_parser::ast::{PlanId, Query};
use firesteel_plan::{Plan, Semantics};
use firesteel_tables::Table;
use firesteel_types::{Result, Value};
use foldhash::HashMap;
use lru::LruCache;

use crate::{Relation, Request, Session};
use firesteel_resolver::{Frame, Resolver};

/// A remote client never says that it is done with a DataFrame, so the longest unused are forgotten.
const MOST_REMOTE_FRAMES: usize = 4096;

type Rows = Vec<Vec<Value>>;

pub(crate) struct FrameMemory {
    /// A local program's DataFrames.
    resolved: HashMap<PlanId, Arc<Frame>>,
    /// The table that each read has opened.
    tables: LruCache<PlanId, Arc<dyn Table>>,
    answers: LruCache<PlanId, Vec<Answer>>,
}

/// The result of a query that resolving has needed, such as a pivot's values.
struct Answer {
    semantics: Semantics,
    /// The semantics are valid only while the plan is alive.
    _plan: Plan,
    rows: Rows,
}

impl Default for FrameMemory {
    fn default() -> Self {
        Self {
            resolved: HashMap::default(),
            tables: LruCache::unbounded(),
            answers: LruCache::unbounded(),
        }
    }
}

/// A bounded cache would allocate all its room at once, and a view makes a session for each use.
fn evict_oldest<T>(cache: &mut LruCache<PlanId, T>) {
    if cache.len() > MOST_REMOTE_FRAMES {
        cache.pop_lru();
    }
}

impl Session {
    pub(crate) fn frame(&self, id: PlanId) -> Option<Arc<Frame>> {
        self.frames.lock().resolved.get(&id).cloned()
    }

    /// Whether a DataFrame that has been resolved has a column with exactly this name.
    pub fn frame_has_column(&self, id: PlanId, name: &str) -> bool {
        self.frame(id).is_some_and(|frame| {
            frame.relation.scope.columns.iter().any(|column| &*column.name == name)
        })
    }

    /// Lets go of a DataFrame that the program no longer has.
    pub fn forget_frame(&self, id: PlanId) {
        let _dropped_outside_the_lock = self.frames.lock().resolved.remove(&id);
    }

    pub(crate) fn table_of_frame(
        &self,
        id: PlanId,
        open: &dyn Fn() -> Result<Arc<dyn Table>>,
    ) -> Result<Arc<dyn Table>> {
        if let Some(table) = self.frames.lock().tables.get(&id) {
            return Ok(table.clone());
        }
        let table = open()?;
        let tables = &mut self.frames.lock().tables;
        tables.put(id, table.clone());
        evict_oldest(tables);
        Ok(table)
    }
}

impl Request<'_> {
    /// Resolves a DataFrame with the files, views, functions and settings that there are now. If it
    /// is a command, that is carried out, and the DataFrame is its answer.
    pub fn resolve_frame(&self, id: PlanId, query: &Query) -> Result<()> {
        let mut resolver = Resolver::new(self);
        let relation = self.carry_out(resolver.statement(query)?)?;
        let mut frame = resolver.new_frame(id, query, relation)?;
        frame.relation.plan.adopt_origin(&firesteel_execution::calling_origin(self.driver()));
        self.session.frames.lock().resolved.insert(id, Arc::new(frame));
        Ok(())
    }

    /// The rows of `query`, as they were when the DataFrame `id` first asked for them.
    pub(crate) fn remembered_rows(&self, id: PlanId, query: Relation) -> Result<Rows> {
        let semantics = query.semantics();
        if let Some(answers) = self.session.frames.lock().answers.get(&id)
            && let Some(answer) = answers.iter().find(|answer| answer.semantics == semantics)
        {
            return Ok(answer.rows.clone());
        }
        let plan = query.plan.clone();
        let rows = self.rows(query)?;
        let answers = &mut self.session.frames.lock().answers;
        answers.get_or_insert_mut(id, Vec::new).push(Answer {
            semantics,
            _plan: plan,
            rows: rows.clone(),
        });
        evict_oldest(answers);
        Ok(rows)
    }
}
