//! What the UI is told about a query.

use std::sync::Arc;

use firesteel_engine::events::EventKind;
use firesteel_engine::{Driver, QUERY_PROPERTY, SITE_PROPERTY};
use parking_lot::Mutex;

use super::{Picture, Planner};
use crate::Request;

const MOST_ADAPTATIONS: usize = 100;
const LONGEST_TEXT: usize = 20_000;
const LONGEST_LABEL: usize = 1000;

/// While it lives, this thread's jobs belong to its query.
pub(crate) struct Report<'a> {
    driver: &'a Driver,
    query: u64,
    /// The query that this one runs for.
    outer: Option<String>,
    pub(crate) plan: Option<Arc<Picture>>,
    adaptations: Mutex<Vec<String>>,
}

impl<'a> Report<'a> {
    pub(crate) fn start(run: &'a Request<'_>) -> Self {
        let (driver, query) = (run.driver(), run.driver().new_query_id());
        let property = |key: &str| driver.local_properties().get(key).cloned();
        let site = property(SITE_PROPERTY).unwrap_or_else(|| "A client's query".into());
        let text = run.text.get().map(|text| shown(driver, text, LONGEST_TEXT));
        driver.announce(EventKind::QueryStarted { query, site, text });
        let outer = property(QUERY_PROPERTY);
        driver.set_local_property(QUERY_PROPERTY, Some(&query.to_string()));
        Self { driver, query, outer, plan: None, adaptations: Mutex::default() }
    }
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        let mut plan = self.plan.as_ref().map_or_else(Vec::new, |plan| plan.operators());
        plan.iter_mut().for_each(|it| it.label = shown(self.driver, &it.label, LONGEST_LABEL));
        let adaptations = std::mem::take(self.adaptations.get_mut());
        self.driver.announce(EventKind::QueryEnded {
            query: self.query,
            plan,
            adaptations,
            status: None,
            error: None,
        });
        self.driver.set_local_property(QUERY_PROPERTY, self.outer.as_deref());
    }
}

impl Planner<'_> {
    /// Notes a choice that was made from measured sizes.
    pub(super) fn adapted(&self, how: std::fmt::Arguments<'_>) {
        let known = self.report.as_ref().map(|report| report.adaptations.lock());
        if let Some(mut known) = known.filter(|known| known.len() < MOST_ADAPTATIONS) {
            known.push(how.to_string());
        }
    }
}

fn shown(driver: &Driver, text: &str, most: usize) -> String {
    let text = driver.without_secrets(text);
    if text.len() <= most {
        text
    } else {
        format!("{}…", &text[..text.floor_char_boundary(most)])
    }
}
