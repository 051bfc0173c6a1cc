//! DataFrames that were resolved when they were made, and their columns, as in classic Spark.
//!
//! Each column has an identity, which it keeps through any step that only passes it on. `df.c`
//! means the column with that identity, whichever DataFrame it is used on. [`self_joins`] deals
//! with an identity that is on both sides of a join.
//!
//! A remote client names DataFrames by their place in its request instead; see `scope::tags`.

mod ancestry;
mod self_joins;

use firesteel_parser::ast::{self, PlanId, Query, Rel};
use firesteel_plan::Reuse;
use firesteel_types::{Error, Result, analysis, unsupported};

pub(crate) use self::ancestry::Ancestry;
pub(crate) use self::self_joins::FormerIdentity;
use crate::expressions::ExprContext;
use crate::{Column, Relation, Resolver, Scope};

/// How many steps a DataFrame may be from its furthest source.
const LONGEST_CHAIN: usize = 25_000;
/// A catalog, a database and a table.
const TABLE_NAME_PARTS: usize = 3;

/// A DataFrame that has been resolved.
pub struct Frame {
    id: PlanId,
    /// Its plan and its columns.
    pub relation: Relation,
    /// The SQL that it came from, for the UI.
    statement: Option<String>,
    /// Its query if that is an aggregate, which a filter or a sort may add to.
    pub(crate) aggregate: Option<Query>,
}

impl Resolver<'_> {
    /// Makes a new DataFrame of `relation`, which this resolver has made of `query`.
    pub fn new_frame(mut self, id: PlanId, query: &Query, mut relation: Relation) -> Result<Frame> {
        let mut parents = std::mem::take(&mut self.frames_read);
        parents.extend(relation.scope.ancestry.take());
        let ancestry = Ancestry::of_frame(id, parents);
        if ancestry.depth() > LONGEST_CHAIN {
            return Err(unsupported!(
                "a chain of more than {LONGEST_CHAIN} steps; call checkpoint part of the way"
            ));
        }
        let scope = &mut relation.scope;
        scope.ancestry = Some(ancestry);
        scope.tags.clear();
        scope.change_columns(
            |column| column.first_frame.is_none(),
            |column| column.first_frame = Some(id),
        );

        let own = if let Rel::Naming(_, inner) = &**query { inner } else { query };
        // SQL text is not resolved again, since its views may have changed by then.
        let is_aggregate = matches!(
            &**own,
            Rel::Select(select) if select.grouping.is_some() && matches!(*select.input, Rel::Frame(..))
        );
        let aggregate = is_aggregate.then(|| query.clone());
        Ok(Frame {
            id,
            relation,
            statement: self.session.shown_statement().get().cloned(),
            aggregate,
        })
    }

    pub(crate) fn read_frame(&mut self, frame: &Frame) -> Relation {
        if let Some(statement) = &frame.statement {
            self.session.shown_statement().get_or_init(|| statement.clone());
        }
        // Two DataFrames may share part of their plans, whose columns must differ in one query.
        let is_first = self.frames_read.is_empty();
        self.frames_read.extend(frame.relation.scope.ancestry.clone());
        if is_first { frame.relation.clone() } else { frame.relation.read_again(Reuse::Recomputed) }
    }

    /// The column that a dotted name of `frame` starts with, and how many parts that takes.
    pub(crate) fn column_of_frame(
        &self,
        context: &ExprContext<'_>,
        frame: &Frame,
        parts: &[String],
    ) -> Result<(Column, usize)> {
        let frame_scope = &frame.relation.scope;
        let Some(found) = frame_scope.find(parts, self.settings())? else {
            return Err(ExprContext::new(frame_scope).unknown_column(parts));
        };
        let wanted = found.column;
        if context.is_join_condition
            && let Some(copy) = context.scope.only_copy_of(wanted)
        {
            return Ok((copy.clone(), found.parts_used));
        }
        if !context.takes_the_left_side
            && context.scope.shows_a_copy_of(wanted, frame.id)
            && self.session.settings().flag("spark.sql.analyzer.failAmbiguousSelfJoin")?
        {
            let name = &wanted.name;
            return Err(analysis!(
                "AMBIGUOUS_COLUMN_REFERENCE",
                "`{name}` comes from a DataFrame that is on both sides of a join. Give each side \
                 an alias, as in df.alias(\"a\"), and write col(\"a.{name}\")."
            ));
        }
        Ok((self.same_column(context, wanted)?, found.parts_used))
    }

    /// `df["*"]`, which in a self-join means the left side's columns.
    pub(crate) fn columns_of_frame(
        &self,
        context: &ExprContext<'_>,
        frame: &Frame,
    ) -> Result<Vec<Column>> {
        frame
            .relation
            .scope
            .columns
            .iter()
            .map(|column| self.same_column(context, column))
            .collect()
    }

    /// The column that `expr` takes from a DataFrame, if that is all it does.
    pub(crate) fn taken_column(&self, expr: &ast::Expr) -> Option<Column> {
        let ast::Expr::Column(parts, Some(id)) = expr else { return None };
        let frame = self.session.frame(*id)?;
        let found = frame.relation.scope.find(parts, self.settings()).ok()??;
        (found.parts_used == parts.len()).then(|| found.column.clone())
    }

    /// What has become of a DataFrame's column, here or in a query around this one.
    fn same_column(&self, context: &ExprContext<'_>, wanted: &Column) -> Result<Column> {
        self.scopes(context)
            .find_map(|scope| scope.with_identity(wanted.identity, context.sees_dropped))
            .or_else(|| same_in_table(context.scope, wanted))
            .cloned()
            .ok_or_else(|| self.missing_column(context.scope, wanted))
    }

    fn missing_column(&self, scope: &Scope, wanted: &Column) -> Error {
        let name = &wanted.name;
        if scope.columns.iter().any(|column| self.settings().same_name(&column.name, name)) {
            analysis!(
                "MISSING_ATTRIBUTES.RESOLVED_ATTRIBUTE_APPEAR_IN_OPERATION",
                "`{name}` was taken from another DataFrame, and this one has a different column \
                 of that name. Write col(\"{name}\") for this one's."
            )
        } else {
            analysis!(
                "MISSING_ATTRIBUTES.RESOLVED_ATTRIBUTE_MISSING_FROM_INPUT",
                "`{name}` was taken from another DataFrame, and this one does not have it."
            )
        }
    }
}

/// Every read of a table has the same columns, as in `table("t").where(table("t").a > 1)`.
fn same_in_table<'a>(scope: &'a Scope, wanted: &Column) -> Option<&'a Column> {
    if wanted.qualifier.len() != TABLE_NAME_PARTS {
        return None;
    }
    scope
        .columns
        .iter()
        .find(|column| column.qualifier == wanted.qualifier && column.name == wanted.name)
}
