//! Looks a column's name up.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, PlanId};
use firesteel_types::{Result, analysis, quote_all};

use super::{ExprContext, Resolved};
use crate::scope::{Match, find_among};
use crate::{Resolver, Scope};

/// Words that are calls where no column has their name.
const BARE_FUNCTIONS: [&str; 6] =
    ["current_date", "current_timestamp", "current_user", "session_user", "user", "grouping__id"];

/// What the start of a dotted name means, and how many of its parts that takes.
type Start = (Resolved, usize);

fn as_spelled(found: Match<'_>, parts: &[String]) -> Start {
    (Resolved::spelled(found.column, &parts[found.parts_used - 1]), found.parts_used)
}

impl Resolver<'_> {
    /// Resolves a dotted name: a column, and then any fields of it. `frame` is the DataFrame that
    /// it was taken from, as in `df.c`.
    pub(super) fn column(
        &mut self,
        context: &mut ExprContext<'_>,
        parts: &[String],
        frame: Option<PlanId>,
    ) -> Result<Resolved> {
        let start = match frame.filter(|id| Some(*id) != self.reopened_aggregate) {
            Some(frame) => self.look_up_in_frame(context, parts, frame)?,
            None => self.look_up(context, parts)?,
        };
        let Some((mut resolved, parts_used)) = start else {
            return match parts {
                [word] if BARE_FUNCTIONS.contains(&word.to_lowercase().as_str()) => {
                    self.call(context, &ast::Call::new(&word.replace("__", "_"), []))
                }
                _ => Err(context.unknown_column(parts)),
            };
        };
        for field in &parts[parts_used..] {
            let key = Resolved::new(Expr::text(field), field.clone());
            resolved = self.extract(resolved, key)?.named(Some(field.clone()));
        }
        Ok(resolved)
    }

    /// The context's scope, and then those of the queries around it, from the innermost out.
    pub(crate) fn scopes<'s>(
        &'s self,
        context: &ExprContext<'s>,
    ) -> impl Iterator<Item = &'s Scope> + use<'s> {
        std::iter::once(context.scope).chain(self.outer_scopes.iter().rev())
    }

    fn look_up_in_frame(
        &self,
        context: &ExprContext<'_>,
        parts: &[String],
        id: PlanId,
    ) -> Result<Option<Start>> {
        if let Some(frame) = self.session.frame(id) {
            let (column, parts_used) = self.column_of_frame(context, &frame, parts)?;
            return Ok(Some(as_spelled(Match { column: &column, parts_used }, parts)));
        }
        let settings = self.settings();
        for scope in self.scopes(context) {
            let columns =
                scope.tagged_columns(id, Some(&parts[0]), context.sees_dropped, settings)?;
            if let Some(found) = find_among(columns.into_iter(), parts, settings)? {
                return Ok(Some(as_spelled(found, parts)));
            }
        }
        // The name may go through an alias of the DataFrame, as in df["a.id"].
        if parts.len() > 1 && self.scopes(context).any(|scope| scope.has_tag(id)) {
            return self.look_up(context, parts);
        }
        Err(analysis!(
            "CANNOT_RESOLVE_DATAFRAME_COLUMN",
            "{} was taken from another DataFrame, and this one does not have that column.",
            quote_all(parts)
        ))
    }

    fn look_up(&self, context: &ExprContext<'_>, parts: &[String]) -> Result<Option<Start>> {
        let mut parameters = context.lambda_parameters.iter().rev();
        if let Some((_, parameter)) =
            parameters.find(|(name, _)| self.settings().same_name(name, &parts[0]))
        {
            return Ok(Some((Resolved::new(parameter.clone(), "namedlambdavariable()".into()), 1)));
        }
        Ok(self.find_column(context, parts)?.map(|found| as_spelled(found, parts)))
    }

    /// Tries each place that a column can be in, in Spark's order.
    fn find_column<'s>(
        &'s self,
        context: &'s ExprContext<'_>,
        parts: &[String],
    ) -> Result<Option<Match<'s>>> {
        let settings = self.settings();
        // An item is computed after the aggregate, so a key or an argument cannot read it.
        let aliases = if context.is_below_aggregate { &[] } else { &context.aliases[..] };
        if context.prefers_aliases
            && let Some(found) = find_among(aliases.iter(), parts, settings)?
        {
            return Ok(Some(found));
        }
        if let Some(found) = context.scope.find(parts, settings)? {
            return Ok(Some(found));
        }
        if let Some(found) = find_among(aliases.iter(), parts, settings)? {
            return Ok(Some(found));
        }
        if context.sees_dropped
            && let Some(found) = context.scope.find_dropped(parts, settings)
        {
            return Ok(Some(found));
        }
        let mut outer_scopes = self.outer_scopes.iter().rev();
        outer_scopes.find_map(|scope| scope.find(parts, settings).transpose()).transpose()
    }
}
