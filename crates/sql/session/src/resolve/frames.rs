//! DataFrames that were resolved when they were made, and their columns, as in classic Spark.
//!
//! Each column has an identity, which it keeps through any step that only passes it on. `df.c`
//! means the column with that identity, whichever DataFrame it is used on. When both sides of a
//! join come from one DataFrame, the right side's copies get new identities, and `df.c` is then
//! ambiguous wherever such a copy shows.
//!
//! A remote client names DataFrames by their place in its request instead; see [`Scope::of_frame`].

use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId};
use firesteel_parser::ast::{self, PlanId, Query, Rel};
use firesteel_types::{Error, Result, analysis, unsupported, with_stack};
use foldhash::HashSet;

use super::expressions::Context;
use super::{Column, Relation, Resolver, Scope};

/// How many steps a DataFrame may be from its furthest source.
const LONGEST_CHAIN: usize = 25_000;
/// A catalog, a database and a table.
const TABLE_NAME_PARTS: usize = 3;

pub(crate) struct Frame {
    id: PlanId,
    pub(crate) relation: Relation,
    /// The SQL that it came from, for the UI.
    statement: Option<String>,
    /// Its query if that is an aggregate, which a filter or a sort may add to.
    pub(super) aggregate: Option<Query>,
}

/// The DataFrames that a relation was made from.
pub(crate) struct Ancestry {
    /// None for a join that is not a DataFrame itself.
    frame: Option<PlanId>,
    parents: Vec<Arc<Self>>,
    depth: usize,
}

/// An identity that a column had before it was copied for the right side of a self-join.
#[derive(Clone)]
pub(crate) struct FormerIdentity {
    identity: ColumnId,
    /// The DataFrames of that right side.
    frames: Arc<HashSet<PlanId>>,
}

impl Ancestry {
    fn new(frame: Option<PlanId>, parents: Vec<Arc<Self>>) -> Arc<Self> {
        let depth = 1 + parents.iter().map(|parent| parent.depth).max().unwrap_or(0);
        Arc::new(Self { frame, parents, depth })
    }

    pub(super) fn of_join(left: &Scope, right: &Scope) -> Option<Arc<Self>> {
        let parents = Vec::from_iter(left.ancestry.iter().chain(&right.ancestry).cloned());
        (!parents.is_empty()).then(|| Self::new(None, parents))
    }
}

impl Drop for Ancestry {
    fn drop(&mut self) {
        with_stack(|| self.parents.clear());
    }
}

impl Scope {
    fn ancestors(&self) -> HashSet<PlanId> {
        let mut frames = HashSet::default();
        let mut pending = Vec::from_iter(&self.ancestry);
        while let Some(next) = pending.pop() {
            if next.frame.is_none_or(|id| frames.insert(id)) {
                pending.extend(&next.parents);
            }
        }
        frames
    }

    fn frame(&self) -> Option<PlanId> {
        self.ancestry.as_ref()?.frame
    }

    /// Gives a new identity to each of its columns that `left` has too, or once had.
    pub(super) fn separate_from(&mut self, left: &Self) {
        let left_columns = left.columns.iter().chain(&left.hidden);
        let taken = HashSet::from_iter(left_columns.map(|column| column.identity));
        let left_frames = left.ancestors();
        let frames = Arc::new(self.ancestors());
        let mut renewed = foldhash::HashMap::default();
        for column in self.columns.iter_mut().chain(&mut self.hidden) {
            let is_shared = column.origin.is_some_and(|frame| left_frames.contains(&frame));
            if is_shared || taken.contains(&column.identity) {
                let former = FormerIdentity { identity: column.identity, frames: frames.clone() };
                column.formerly.push(former);
                column.identity = *renewed.entry(column.identity).or_insert_with(Attribute::new_id);
                column.origin = None;
            }
        }
        self.frames.iter_mut().for_each(|tagged| tagged.renew(&renewed));

        // No DataFrame can name a hidden copy, so only its name finds it, and a second column of
        // that name is enough to make it ambiguous. Keeping more would double them at each step.
        let copies: HashSet<ColumnId> = renewed.into_values().collect();
        let mut counts = foldhash::HashMap::default();
        self.hidden.retain(|column| {
            let count = counts.entry((column.qualifier.clone(), column.name.clone())).or_insert(0);
            *count += 1;
            *count <= 2 || !copies.contains(&column.identity)
        });
    }

    fn shows_a_copy_of(&self, column: &Column, frame: PlanId) -> bool {
        let mut former = self.columns.iter().flat_map(|it| &it.formerly);
        former.any(|it| it.identity == column.identity && it.frames.contains(&frame))
    }

    /// The copy that the join being resolved has just made, if the original does not show.
    fn only_copy_of(&self, column: &Column) -> Option<&Column> {
        if self.columns.iter().any(|it| it.identity == column.identity) {
            return None;
        }
        self.columns.iter().find(|copy| {
            let is_new = copy.origin.is_none();
            is_new && copy.formerly.last().is_some_and(|it| it.identity == column.identity)
        })
    }

    /// Every read of a table has the same columns, as in `table("t").where(table("t").a > 1)`.
    fn same_in_table(&self, wanted: &Column) -> Option<&Column> {
        let is_of_a_table = wanted.qualifier.len() == TABLE_NAME_PARTS;
        let is_the_same = |it: &&Column| it.qualifier == wanted.qualifier && it.name == wanted.name;
        self.columns.iter().filter(|_| is_of_a_table).find(is_the_same)
    }

    fn with_identity(&self, identity: ColumnId, sees_dropped: bool) -> Option<&Column> {
        let dropped = self.all_dropped().filter(|_| sees_dropped);
        self.columns.iter().chain(&self.hidden).chain(dropped).find(|it| it.identity == identity)
    }
}

impl Resolver<'_> {
    /// Makes a new DataFrame of `relation`, which this resolver has made of `query`.
    pub(crate) fn new_frame(
        mut self,
        id: PlanId,
        query: &Query,
        mut relation: Relation,
    ) -> Result<Frame> {
        let mut parents = std::mem::take(&mut self.frames_read);
        parents.extend(relation.scope.ancestry.take());
        let ancestry = Ancestry::new(Some(id), parents);
        if ancestry.depth > LONGEST_CHAIN {
            return Err(unsupported!(
                "a chain of more than {LONGEST_CHAIN} steps; call checkpoint part of the way"
            ));
        }
        let scope = &mut relation.scope;
        scope.ancestry = Some(ancestry);
        scope.frames.clear();
        for column in scope.columns.iter_mut().chain(&mut scope.hidden) {
            column.origin.get_or_insert(id);
        }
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

    pub(super) fn read_frame(&mut self, frame: &Frame) -> Relation {
        if let Some(statement) = &frame.statement {
            self.session.shown_statement().get_or_init(|| statement.clone());
        }
        // Two DataFrames may share part of their plans, whose columns must differ in one query.
        let is_first = self.frames_read.is_empty();
        self.frames_read.extend(frame.relation.scope.ancestry.clone());
        if is_first { frame.relation.clone() } else { frame.relation.with_new_attrs() }
    }

    /// The column that a dotted name of `frame` starts with, and how many parts that takes.
    pub(super) fn column_of_frame(
        &self,
        cx: &Context<'_>,
        frame: &Frame,
        parts: &[String],
    ) -> Result<(Column, usize)> {
        let own = &frame.relation.scope;
        let Some((wanted, used)) = own.find(parts, self.settings())? else {
            return Err(self.unknown_column(&Context::new(own), parts));
        };
        if cx.is_join_condition
            && let Some(copy) = cx.scope.only_copy_of(wanted)
        {
            return Ok((copy.clone(), used));
        }
        if !cx.takes_the_left_side
            && cx.scope.shows_a_copy_of(wanted, frame.id)
            && self.session.settings().flag("spark.sql.analyzer.failAmbiguousSelfJoin")?
        {
            return Err(analysis!(
                "AMBIGUOUS_COLUMN_REFERENCE",
                "`{}` comes from a DataFrame that is on both sides of a join. Give each side an \
                 alias, as in df.alias(\"a\"), and write col(\"a.{}\").",
                wanted.name,
                wanted.name
            ));
        }
        Ok((self.same_column(cx, wanted)?, used))
    }

    /// Spark does not look for ambiguous columns in an item with a window or a generator.
    pub(super) fn escapes_ambiguity_check(&self, scope: &Scope, item: &ast::Expr) -> bool {
        let is_special = |call: &ast::Call| call.over.is_some() || self.is_generator(call);
        scope.columns.iter().any(|column| !column.formerly.is_empty())
            && item.any(&mut |part| matches!(part, ast::Expr::Call(call) if is_special(call)))
    }

    /// `df["*"]`, which in a self-join means the left side's columns.
    pub(super) fn columns_of_frame(&self, cx: &Context<'_>, frame: &Frame) -> Result<Vec<Column>> {
        frame.relation.scope.columns.iter().map(|column| self.same_column(cx, column)).collect()
    }

    fn same_column(&self, cx: &Context<'_>, wanted: &Column) -> Result<Column> {
        let mut scopes = [cx.scope].into_iter().chain(self.outer.iter().rev());
        let found = scopes.find_map(|it| it.with_identity(wanted.identity, cx.sees_dropped));
        let found = found.or_else(|| cx.scope.same_in_table(wanted));
        found.cloned().ok_or_else(|| self.missing_column(cx.scope, wanted))
    }

    fn missing_column(&self, scope: &Scope, wanted: &Column) -> Error {
        let name = &wanted.name;
        if scope.columns.iter().any(|it| self.settings().same_name(&it.name, name)) {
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

    /// The column that `expr` took from a DataFrame, if that is all it does.
    pub(super) fn taken_column(&self, expr: &ast::Expr) -> Option<Column> {
        let ast::Expr::Column(parts, Some(id)) = expr else { return None };
        let frame = self.session.frame(*id)?;
        let (column, used) = frame.relation.scope.find(parts, self.settings()).ok()??;
        (used == parts.len()).then(|| column.clone())
    }

    /// Has `df.c == df.c` compare the two sides of a self-join, and not one column with itself.
    ///
    /// It must run before the right side's columns get their new identities.
    pub(super) fn settle_self_join(
        &self,
        condition: &mut ast::Expr,
        sides: &[Scope; 2],
    ) -> Result<()> {
        let parts = match condition {
            ast::Expr::Call(call) => {
                if let ("==" | "=" | "<=>", [a, b]) = (&*call.name, &mut call.args[..]) {
                    self.settle_equality([a, b], sides)?;
                }
                &mut call.args[..]
            }
            ast::Expr::Alias(inner, ..) | ast::Expr::Cast(inner, ..) => {
                std::slice::from_mut(&mut **inner)
            }
            _ => &mut [],
        };
        parts.iter_mut().try_for_each(|part| with_stack(|| self.settle_self_join(part, sides)))
    }

    fn settle_equality(&self, [a, b]: [&mut ast::Expr; 2], sides: &[Scope; 2]) -> Result<()> {
        let [left, right] = sides;
        let position = |side: &Scope, column: &Column| {
            let name = [column.name.to_string()];
            let Some((found, _)) = side.find(&name, self.settings())? else {
                return Err(self.unknown_column(&Context::new(side), &name));
            };
            Ok(side.columns.iter().position(|it| it.identity == found.identity))
        };
        let is_one_frame = left.frame().is_some() && left.frame() == right.frame();
        match (self.taken_column(a), self.taken_column(b)) {
            (Some(x), Some(y)) if x.identity == y.identity && shares_a_column(left, right) => {
                if let (Some(ours), Some(theirs)) = (position(left, &x)?, position(right, &y)?) {
                    *a = ast::Expr::Position(ours);
                    *b = ast::Expr::Position(left.columns.len() + theirs);
                }
            }
            // Spark takes the left side's column where a DataFrame's is compared with a constant.
            (Some(column), None) | (None, Some(column)) if is_one_frame => {
                let (taken, other) =
                    if matches!(a, ast::Expr::Literal(..)) { (b, a) } else { (a, b) };
                if let (ast::Expr::Literal(..), Some(at)) = (other, position(left, &column)?) {
                    *taken = ast::Expr::Position(at);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn shares_a_column(left: &Scope, right: &Scope) -> bool {
    let identities = HashSet::from_iter(left.columns.iter().map(|column| column.identity));
    right.columns.iter().any(|column| identities.contains(&column.identity))
}
