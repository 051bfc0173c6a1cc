//! Finds what `df.c` means when `df` belongs to a remote client.
//!
//! Such a client sends its whole plan with each request, and names a DataFrame by its id in that
//! plan. As each is resolved, its scope is tagged with the columns that the request takes from it.

use std::sync::Arc;

use firesteel_functions::{ColumnId, Settings};
use firesteel_parser::ast::PlanId;
use firesteel_plan::NewIds;
use firesteel_types::{Result, analysis};

use crate::{Column, Relation, Resolver, Scope};

/// Some of the columns that a DataFrame had.
#[derive(Clone)]
pub(crate) struct FrameTag {
    frame: PlanId,
    /// The name and the identity of each.
    columns: Vec<(Arc<str>, ColumnId)>,
    /// Whether nothing has been done to the DataFrame since.
    is_direct: bool,
}

impl Resolver<'_> {
    /// Notes that `relation` is the DataFrame `frame`.
    pub(crate) fn tag(&self, relation: &mut Relation, frame: PlanId) {
        let names = self.named_columns.get(&frame).map_or(&[][..], Vec::as_slice);
        relation.scope.tag(frame, names, self.settings());
    }
}

impl Scope {
    /// In `names`, `None` stands for all the DataFrame's columns.
    fn tag(&mut self, frame: PlanId, names: &[Option<String>], settings: &Settings) {
        self.tags.iter_mut().for_each(|tag| tag.is_direct = false);
        if names.is_empty() {
            return;
        }
        let is_named = |column: &&Column| {
            names
                .iter()
                .any(|name| name.as_ref().is_none_or(|name| settings.same_name(name, &column.name)))
        };
        let named = self.columns.iter().filter(is_named);
        let columns = named.map(|column| (column.name.clone(), column.identity)).collect();
        self.tags.push(FrameTag { frame, columns, is_direct: true });
    }

    pub(crate) fn has_tag(&self, frame: PlanId) -> bool {
        self.tags.iter().any(|tag| tag.frame == frame)
    }

    /// Has the tags follow the columns that have been given new identities.
    pub(crate) fn renew_tags(&mut self, identities: &NewIds) {
        for (_, identity) in self.tags.iter_mut().flat_map(|tag| &mut tag.columns) {
            *identity = identities.get(identity).copied().unwrap_or(*identity);
        }
    }

    /// What is left of a DataFrame's columns, or of those that have the given name.
    pub(crate) fn tagged_columns(
        &self,
        frame: PlanId,
        name: Option<&str>,
        sees_dropped: bool,
        settings: &Settings,
    ) -> Result<Vec<&Column>> {
        for includes_dropped in [false, sees_dropped] {
            let mut direct = Vec::new();
            let mut indirect = Vec::new();
            for tag in self.tags.iter().filter(|tag| tag.frame == frame) {
                let columns: Vec<&Column> = tag
                    .columns
                    .iter()
                    .filter(|(own, _)| name.is_none_or(|name| settings.same_name(own, name)))
                    .filter_map(|(_, identity)| self.with_identity(*identity, includes_dropped))
                    .collect();
                if !columns.is_empty() {
                    if tag.is_direct { &mut direct } else { &mut indirect }.push(columns);
                }
            }
            // In `df.join(df.filter(…))`, the side that is `df` itself is meant.
            let mut candidates = if direct.is_empty() { indirect } else { direct };
            if candidates.len() > 1 {
                return Err(analysis!(
                    "AMBIGUOUS_COLUMN_REFERENCE",
                    "`{}` comes from a DataFrame that is on both sides of a join. Give each side \
                     an alias.",
                    name.unwrap_or("*")
                ));
            }
            if let Some(columns) = candidates.pop() {
                return Ok(columns);
            }
        }
        Ok(Vec::new())
    }
}
