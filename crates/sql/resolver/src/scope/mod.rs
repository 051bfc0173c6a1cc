//! The columns that a name can mean.

mod column;
mod relation;
mod tags;

use std::sync::Arc;

use firesteel_functions::{ColumnId, Settings};
use firesteel_types::Result;
use foldhash::HashSet;

pub use self::column::Column;
pub(crate) use self::column::{Match, attrs, find_among};
pub use self::relation::Relation;
use self::tags::FrameTag;
use crate::frames::Ancestry;

/// The columns of a relation, with those that can still be named although they do not show.
#[derive(Clone, Default)]
pub struct Scope {
    /// The columns that show, in order.
    pub columns: Vec<Column>,
    /// What `*` leaves out: a file's `_metadata`, and each side's key after `USING`. A chain of
    /// joins gathers many, which its steps share.
    pub(crate) hidden: Vec<Arc<Column>>,
    /// What each earlier step left out, which a filter or a sort may still read. The latest is last.
    pub(crate) dropped: Vec<Arc<[Column]>>,
    pub(crate) tags: Vec<FrameTag>,
    pub(crate) ancestry: Option<Arc<Ancestry>>,
}

impl Scope {
    pub(crate) fn of(columns: Vec<Column>) -> Self {
        Self { columns, ..Self::default() }
    }

    pub(crate) fn hidden(&self) -> impl Iterator<Item = &Column> + Clone {
        self.hidden.iter().map(Arc::as_ref)
    }

    pub(crate) fn shown_and_hidden(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().chain(self.hidden())
    }

    /// The dropped columns, from the latest step back.
    pub(crate) fn dropped(&self) -> impl Iterator<Item = &Column> {
        self.dropped.iter().rev().flat_map(|step| step.iter())
    }

    /// Changes those of its shown and hidden columns that `needs_change` picks.
    pub(crate) fn change_columns(
        &mut self,
        needs_change: impl Fn(&Column) -> bool,
        mut change: impl FnMut(&mut Column),
    ) {
        self.columns.iter_mut().filter(|column| needs_change(column)).for_each(&mut change);
        let hidden = self.hidden.iter_mut().filter(|column| needs_change(column));
        hidden.for_each(|column| change(Arc::make_mut(column)));
    }

    /// Finds the column that a dotted name starts with. A hidden one counts only if none shows.
    pub(crate) fn find(&self, parts: &[String], settings: &Settings) -> Result<Option<Match<'_>>> {
        if let Some(found) = find_among(self.columns.iter(), parts, settings)? {
            return Ok(Some(found));
        }
        // The keys that `USING` hides go only by qualified names.
        let is_reachable = |column: &&Column| parts.len() > 1 || column.is_file_metadata();
        find_among(self.hidden().filter(is_reachable), parts, settings)
    }

    /// The latest step that left out a column of this name decides, and may find it ambiguous.
    pub(crate) fn find_dropped(&self, parts: &[String], settings: &Settings) -> Option<Match<'_>> {
        let mut steps = self.dropped.iter().rev();
        steps.find_map(|step| find_among(step.iter(), parts, settings).transpose())?.ok()
    }

    pub(crate) fn with_identity(&self, identity: ColumnId, sees_dropped: bool) -> Option<&Column> {
        let dropped = self.dropped().filter(|_| sees_dropped);
        self.shown_and_hidden().chain(dropped).find(|column| column.identity == identity)
    }

    /// Shows other columns, and remembers those that go.
    pub(crate) fn show(&mut self, columns: Vec<Column>) {
        let kept: HashSet<ColumnId> = columns.iter().map(|column| column.identity).collect();
        let mut gone = std::mem::replace(&mut self.columns, columns);
        gone.retain(|column| !kept.contains(&column.identity));
        self.remember_dropped(gone);
    }

    /// Remembers the columns that one step has taken away.
    pub(crate) fn remember_dropped(&mut self, columns: Vec<Column>) {
        if !columns.is_empty() {
            self.dropped.push(columns.into());
        }
    }

    /// Forgets what does not show, after an operator that passes on only the columns that do.
    pub(crate) fn seal(&mut self) {
        self.hidden.clear();
        self.dropped.clear();
    }
}
