//! Joins whose sides come from one DataFrame.
//!
//! The right side's copies of its columns get new identities. `df.c` is then ambiguous wherever
//! such a copy shows, with the few exceptions that Spark makes.

use std::cell::LazyCell;
use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId};
use firesteel_parser::ast::{self, PlanId};
use firesteel_plan::NewIds;
use firesteel_types::{Result, with_stack};
use foldhash::{HashMap, HashSet};

use crate::expressions::ExprContext;
use crate::{Column, Resolver, Scope};

/// An identity that a column had before it was copied for the right side of a self-join.
#[derive(Clone)]
pub(crate) struct FormerIdentity {
    identity: ColumnId,
    /// The DataFrames of that right side.
    frames: Arc<HashSet<PlanId>>,
}

impl Scope {
    /// Gives a new identity to each of its columns that `left` has too, or once had.
    pub(crate) fn separate_from(&mut self, left: &Self) {
        let own: HashSet<ColumnId> =
            self.shown_and_hidden().map(|column| column.identity).collect();
        let left_identities = left.shown_and_hidden().map(|column| column.identity);
        let taken: HashSet<ColumnId> =
            left_identities.filter(|identity| own.contains(identity)).collect();
        let oldest = self.shown_and_hidden().filter_map(|column| column.first_frame).min();
        let left_frames = oldest.map(|oldest| left.ancestors_since(oldest)).unwrap_or_default();
        let is_copy = |column: &Column| {
            taken.contains(&column.identity)
                || column.first_frame.is_some_and(|frame| left_frames.contains(&frame))
        };

        let ancestry = Self { ancestry: self.ancestry.clone(), ..Self::default() };
        let frames = LazyCell::new(|| Arc::new(ancestry.ancestors_since(PlanId::MIN)));
        let mut renewed = NewIds::default();
        self.change_columns(is_copy, |column| {
            let identity = column.identity;
            column.former_identities.push(FormerIdentity { identity, frames: Arc::clone(&frames) });
            column.identity = *renewed.entry(identity).or_insert_with(Attribute::new_id);
            column.first_frame = None;
        });
        self.renew_tags(&renewed);
        self.forget_surplus_copies(&renewed.into_values().collect());
    }

    /// No DataFrame can name a hidden copy, so only its name finds it, and a second column of that
    /// name is enough to make it ambiguous. Keeping more would double them at each step of a loop.
    fn forget_surplus_copies(&mut self, copies: &HashSet<ColumnId>) {
        let mut counts = HashMap::default();
        self.hidden.retain(|column| {
            let count = counts.entry((column.qualifier.clone(), column.name.clone())).or_insert(0);
            *count += 1;
            *count <= 2 || !copies.contains(&column.identity)
        });
    }

    pub(super) fn shows_a_copy_of(&self, original: &Column, frame: PlanId) -> bool {
        let mut identities = self.columns.iter().flat_map(|column| &column.former_identities);
        identities
            .any(|former| former.identity == original.identity && former.frames.contains(&frame))
    }

    /// The copy that the join being resolved has just made, if the original does not show.
    pub(super) fn only_copy_of(&self, original: &Column) -> Option<&Column> {
        if self.columns.iter().any(|column| column.identity == original.identity) {
            return None;
        }
        self.columns.iter().find(|copy| {
            let is_new = copy.first_frame.is_none();
            is_new
                && copy
                    .former_identities
                    .last()
                    .is_some_and(|former| former.identity == original.identity)
        })
    }
}

impl Resolver<'_> {
    /// Spark does not look for ambiguous columns in an item with a window or a generator.
    pub(crate) fn escapes_ambiguity_check(&self, scope: &Scope, item: &ast::Expr) -> bool {
        let is_special = |call: &ast::Call| call.over.is_some() || self.is_generator(call);
        scope.columns.iter().any(|column| !column.former_identities.is_empty())
            && item.any(&mut |part| matches!(part, ast::Expr::Call(call) if is_special(call)))
    }

    /// Has `df.c == df.c` compare the two sides of a self-join, and not one column with itself.
    ///
    /// It must run before the right side's columns get their new identities.
    pub(crate) fn settle_self_join(
        &self,
        condition: &mut ast::Expr,
        left: &Scope,
        right: &Scope,
    ) -> Result<()> {
        let parts = match condition {
            ast::Expr::Call(call) => {
                if let ("==" | "=" | "<=>", [first, second]) = (&*call.name, &mut call.args[..]) {
                    self.settle_equality(first, second, left, right)?;
                }
                &mut call.args[..]
            }
            ast::Expr::Alias(inner, ..) | ast::Expr::Cast(inner, ..) => {
                std::slice::from_mut(&mut **inner)
            }
            _ => &mut [],
        };
        parts
            .iter_mut()
            .try_for_each(|part| with_stack(|| self.settle_self_join(part, left, right)))
    }

    fn settle_equality(
        &self,
        first: &mut ast::Expr,
        second: &mut ast::Expr,
        left: &Scope,
        right: &Scope,
    ) -> Result<()> {
        let is_one_frame = left.frame().is_some() && left.frame() == right.frame();
        match (self.taken_column(first), self.taken_column(second)) {
            (Some(column), Some(other))
                if column.identity == other.identity && share_a_column(left, right) =>
            {
                let in_left = self.position_of_namesake(left, &column)?;
                let in_right = self.position_of_namesake(right, &other)?;
                if let (Some(in_left), Some(in_right)) = (in_left, in_right) {
                    *first = ast::Expr::Position(in_left);
                    *second = ast::Expr::Position(left.columns.len() + in_right);
                }
            }
            // Spark takes the left side's column where a DataFrame's is compared with a constant.
            (Some(column), None) | (None, Some(column)) if is_one_frame => {
                let position = self.position_of_namesake(left, &column)?;
                if let Some(position) = position {
                    match (first, second) {
                        (ast::Expr::Literal(..), taken) | (taken, ast::Expr::Literal(..)) => {
                            *taken = ast::Expr::Position(position);
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Where `side` shows the column that has the name of `column`. It is `None` if that is hidden.
    fn position_of_namesake(&self, side: &Scope, column: &Column) -> Result<Option<usize>> {
        let name = [column.name.to_string()];
        let Some(found) = side.find(&name, self.settings())? else {
            return Err(ExprContext::new(side).unknown_column(&name));
        };
        Ok(side.columns.iter().position(|shown| shown.identity == found.column.identity))
    }
}

fn share_a_column(left: &Scope, right: &Scope) -> bool {
    let identities: HashSet<ColumnId> = left.columns.iter().map(|column| column.identity).collect();
    right.columns.iter().any(|column| identities.contains(&column.identity))
}
