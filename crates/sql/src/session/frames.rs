//! What a DataFrame found out when it was made. Its plan is resolved again at each use, and must
//! come out the same without doing the work again.

use std::sync::Arc;

use firesteel_scalar::Settings;
use firesteel_syntax::ast::PlanId;
use firesteel_syntax::{Result, Value};
use foldhash::HashMap;

use crate::files::Source;
use crate::plan::Plan;
use crate::{Relation, Run, Session};

const MOST_KEPT: usize = 4096;

type Rows = Vec<Vec<Value>>;
/// A plan and its columns, with canonical ids.
type Question = (Plan, Vec<u64>);

#[derive(Clone, Default)]
pub(super) struct Findings {
    sources: HashMap<PlanId, Arc<Source>>,
    /// Such as a pivot's values, each with the query that gave them.
    answers: HashMap<PlanId, Vec<(Question, Rows)>>,
    /// The last DataFrame that was made under each run of settings. Ids only grow.
    eras: Vec<(PlanId, Arc<Settings>)>,
}

impl Session {
    pub(crate) fn source_for(
        &self,
        frame: Option<PlanId>,
        open: impl FnOnce() -> Result<Source>,
    ) -> Result<Arc<Source>> {
        if let Some(source) =
            frame.and_then(|id| self.state.lock().findings.sources.get(&id).cloned())
        {
            return Ok(source);
        }
        let source = Arc::new(open()?);
        self.application.watch(&source);
        let sources = &mut self.state.lock().findings.sources;
        if sources.len() == MOST_KEPT {
            sources.clear();
        }
        sources.extend(frame.map(|id| (id, source.clone())));
        Ok(source)
    }

    pub(crate) fn settings_of(&self, frame: PlanId) -> Option<Arc<Settings>> {
        let eras = &self.state.lock().findings.eras;
        eras.get(eras.partition_point(|(last, _)| *last < frame))
            .map(|(_, settings)| settings.clone())
    }
}

impl Run<'_> {
    /// Has this DataFrame keep the settings that there are now.
    pub fn note_new_frame(&self, frame: PlanId) {
        let (eras, now) =
            (&mut self.session.state.lock().findings.eras, &self.builder.env.settings);
        match eras.last_mut() {
            Some((last, settings)) if settings == now || *last >= frame => *last = frame.max(*last),
            _ => eras.push((frame, now.clone())),
        }
    }

    pub(crate) fn rows_for(&self, frame: Option<PlanId>, question: Relation) -> Result<Rows> {
        let Some(frame) = frame else { return self.rows(question) };
        let key = question.canonical();
        if let Some((_, rows)) = self
            .session
            .state
            .lock()
            .findings
            .answers
            .get(&frame)
            .into_iter()
            .flatten()
            .find(|(known, _)| *known == key)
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
