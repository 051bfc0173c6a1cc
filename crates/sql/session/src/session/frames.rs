//! What a session keeps for DataFrames.
//!
//! A local program's DataFrame is resolved once, when it is made. A remote client sends its whole
//! plan with each request, so what that found out the first time is kept: it must come out the
//! same without doing the work again.

use std::sync::Arc;

use firesteel_execution as execution;
use firesteel_parser::ast::{PlanId, Query};
use firesteel_plan::{Plan, Semantics};
use firesteel_tables::Table;
use firesteel_types::{Result, Value};
use foldhash::HashMap;

use crate::resolve::{Frame, Resolver};
use crate::{Relation, Request, Session};

const MOST_KEPT: usize = 4096;

type Rows = Vec<Vec<Value>>;
/// A query. Its plan is kept, since its semantics are valid only while that is alive.
type Question = (Semantics, Plan);

#[derive(Clone, Default)]
pub(super) struct Findings {
    sources: HashMap<PlanId, Arc<dyn Table>>,
    /// Such as a pivot's values, each with the query that gave them.
    answers: HashMap<PlanId, Vec<(Question, Rows)>>,
    resolved: HashMap<PlanId, Arc<Frame>>,
}

impl Session {
    pub(crate) fn source_for(
        &self,
        frame: Option<PlanId>,
        open: impl FnOnce() -> Result<Arc<dyn Table>>,
    ) -> Result<Arc<dyn Table>> {
        if let Some(source) =
            frame.and_then(|id| self.state.lock().findings.sources.get(&id).cloned())
        {
            return Ok(source);
        }
        let source = open()?;
        let sources = &mut self.state.lock().findings.sources;
        if sources.len() == MOST_KEPT {
            sources.clear();
        }
        sources.extend(frame.map(|id| (id, source.clone())));
        Ok(source)
    }

    pub(crate) fn frame(&self, id: PlanId) -> Option<Arc<Frame>> {
        self.state.lock().findings.resolved.get(&id).cloned()
    }

    /// Whether a DataFrame that has been resolved has a column with exactly this name.
    pub fn frame_has_column(&self, id: PlanId, name: &str) -> bool {
        let has_it = |frame: Arc<Frame>| {
            frame.relation.scope.columns.iter().any(|column| &*column.name == name)
        };
        self.frame(id).is_some_and(has_it)
    }

    pub fn forget_frame(&self, id: PlanId) {
        let _dropped_outside_the_lock = self.state.lock().findings.resolved.remove(&id);
    }
}

impl Request<'_> {
    /// Resolves a DataFrame with the files, views, functions and settings that there are now.
    pub fn resolve_frame(&self, id: PlanId, query: &Query) -> Result<()> {
        let mut frame = Resolver::new(self).new_frame(id, query)?;
        frame.relation.plan.adopt_origin(&execution::calling_origin(self.driver()));
        self.session.state.lock().findings.resolved.insert(id, Arc::new(frame));
        Ok(())
    }

    pub(crate) fn rows_for(&self, frame: Option<PlanId>, question: Relation) -> Result<Rows> {
        let Some(frame) = frame else { return self.rows(question) };
        let key = (question.semantics(), question.plan.clone());
        if let Some((_, rows)) = self
            .session
            .state
            .lock()
            .findings
            .answers
            .get(&frame)
            .into_iter()
            .flatten()
            .find(|(known, _)| known.0 == key.0)
        {
            return Ok(rows.clone());
        }
        let (rows, answers) =
            (self.rows(question)?, &mut self.session.state.lock().findings.answers);
        if answers.len() == MOST_KEPT {
            answers.clear();
        }
        answers.entry(frame).or_default().push((key, rows.clone()));
        Ok(rows)
    }
}
