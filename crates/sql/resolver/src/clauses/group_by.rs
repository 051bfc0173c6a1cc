//! The keys of `GROUP BY`, grouping sets, and the functions that ask about those.

use firesteel_functions::{Attribute, Expr, ExprKind};
use firesteel_parser::ast::{self, Call, Grouping, Select};
use firesteel_plan::{ids, renumber};
use firesteel_types::{Result, Type, analysis, with_stack};

use super::Aggregation;
use crate::expressions::{ExprContext, Resolved, names, texts};
use crate::{Resolver, Scope};

/// `grouping_id` has a bit for each key.
const MOST_KEYS_IN_SETS: usize = 64;

pub(super) struct GroupingKey {
    /// What it is, in terms of the input's columns.
    pub(super) expr: Expr,
    /// The column that has it below the aggregate.
    pub(super) column: Attribute,
}

/// `GROUPING SETS`, `ROLLUP` or `CUBE`.
pub(super) struct GroupingSets {
    /// The positions of each set's keys among all the keys.
    pub(super) sets: Vec<Vec<usize>>,
    /// The column that has a bit for each key that a row's set lacks.
    pub(super) grouping_id: Attribute,
}

impl GroupingKey {
    pub(super) fn is_computed_by(&self, expr: &Expr) -> bool {
        is_same_key(&self.expr, expr)
    }
}

/// The type of `expr` may allow more nulls, if it reads another key, and its lambdas have
/// parameters of their own.
fn is_same_key(key: &Expr, expr: &Expr) -> bool {
    if let (ExprKind::Lambda(ours), ExprKind::Lambda(theirs)) = (&key.kind, &expr.kind) {
        let new_ids = theirs.iter().zip(ours).map(|(old, new)| (old.id, new.id)).collect();
        let mut body = expr.args[0].clone();
        body.rename(&mut |attr| renumber(attr, &new_ids));
        return ours.len() == theirs.len() && is_same_key(&key.args[0], &body);
    }
    key.kind == expr.kind
        && key.args.len() == expr.args.len()
        && (key.ty == expr.ty || key.ty.relaxed() == expr.ty.relaxed())
        && with_stack(|| {
            key.args.iter().zip(&expr.args).all(|(ours, theirs)| is_same_key(ours, theirs))
        })
}

impl ExprContext<'_> {
    /// A key is null in the rows of each grouping set that lacks it, whatever its input holds.
    pub(crate) fn nullable_if_rolled_up(&self, mut resolved: Resolved) -> Resolved {
        if let Some(Aggregation { keys, sets: Some(_), .. }) = &self.aggregation
            && !self.is_below_aggregate
            && keys.iter().any(|key| key.is_computed_by(&resolved.expr))
        {
            resolved.expr.nullable = true;
        }
        resolved
    }

    /// The same for the keys that are columns, so that it also holds for their fields.
    pub(super) fn scope_with_nullable_keys(&self) -> Scope {
        let keys = self.aggregation.iter().flat_map(|aggregation| &aggregation.keys);
        let keys = ids(keys.filter_map(|key| key.expr.attr()));
        let mut scope = self.scope.clone();
        scope.change_columns(
            |column| keys.contains(&column.attr.id),
            |column| column.nullable = true,
        );
        scope
    }
}

impl Resolver<'_> {
    /// Resolves the keys of `select` into the context's aggregation.
    pub(super) fn group_by(
        &mut self,
        context: &mut ExprContext<'_>,
        select: &Select,
    ) -> Result<()> {
        let Some(grouping) = &select.grouping else { return Ok(()) };
        let sets = match grouping {
            Grouping::All => {
                let plain =
                    select.items.iter().zip(1..).filter(|(item, _)| !self.has_aggregate(item));
                let numbers: Vec<ast::Expr> =
                    plain.map(|(_, number)| ast::Expr::int(number)).collect();
                vec![self.grouping_set(context, &numbers, select)?]
            }
            Grouping::Keys(keys) => vec![self.grouping_set(context, keys, select)?],
            Grouping::Sets(sets) | Grouping::KeysAndSets(_, sets) => {
                // The list of keys is resolved first, since its order is that of `grouping_id`.
                if let Grouping::KeysAndSets(keys, _) = grouping {
                    self.grouping_set(context, keys, select)?;
                }
                sets.iter()
                    .map(|set| self.grouping_set(context, set, select))
                    .collect::<Result<_>>()?
            }
        };
        if grouping.has_sets() {
            let aggregation = context.aggregation.get_or_insert_default();
            if aggregation.keys.len() > MOST_KEYS_IN_SETS {
                return Err(analysis!(
                    "GROUPING_SIZE_LIMIT_EXCEEDED",
                    "Grouping sets may have at most {MOST_KEYS_IN_SETS} keys."
                ));
            }
            aggregation.sets =
                Some(GroupingSets { sets, grouping_id: Attribute::new("grouping_id", Type::Long) });
        }
        Ok(())
    }

    /// Adds the keys that are new, and gives the position of each of the set's among all the keys.
    fn grouping_set(
        &mut self,
        context: &mut ExprContext<'_>,
        set: &[ast::Expr],
        select: &Select,
    ) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for written in set {
            let written = self.item_meant_by(context, written, &select.items)?;
            context
                .aggregation
                .get_or_insert_default()
                .written_keys
                .push(written.without_alias().clone());
            context.is_below_aggregate = true;
            for resolved in self.item(context, written)? {
                positions.push(self.add_key(context, written, resolved)?);
            }
            context.is_below_aggregate = false;
        }
        Ok(positions)
    }

    fn add_key(
        &self,
        context: &mut ExprContext<'_>,
        written: &ast::Expr,
        key: Resolved,
    ) -> Result<usize> {
        let known = &context.aggregation.get_or_insert_default().keys;
        if let Some(position) = known.iter().position(|known| known.is_computed_by(&key.expr)) {
            return Ok(position);
        }
        if let ast::Expr::Call(_) = written {
            // The likes of `window(…)` make a column that the items may name.
            context.aliases.extend(key.column.clone());
        }
        let expr = key.expr.clone();
        // Maps cannot be sorted, but they can be grouped, whatever the order of their entries.
        let column = if expr.ty.holds(|ty| matches!(ty, Type::Variant | Type::Interval)) {
            self.key(context, key)?
        } else {
            context.hoisted_here().column(key.name(), self.builder.key(expr.clone())?)
        };
        let keys = &mut context.aggregation.get_or_insert_default().keys;
        keys.push(GroupingKey { expr, column });
        Ok(keys.len() - 1)
    }

    /// A key may be an item's number or alias.
    fn item_meant_by<'e>(
        &self,
        context: &ExprContext<'_>,
        key: &'e ast::Expr,
        items: &'e [ast::Expr],
    ) -> Result<&'e ast::Expr> {
        let item = match key {
            ast::Expr::Literal(number, Type::Int) => {
                let position = number.int().and_then(|number| usize::try_from(number - 1).ok());
                position.and_then(|position| items.get(position)).ok_or_else(|| {
                    analysis!(
                        "GROUP_BY_POS_OUT_OF_RANGE",
                        "GROUP BY names a position outside the {} items.",
                        items.len()
                    )
                })?
            }
            ast::Expr::Column(parts, None)
                if context.scope.find(parts, self.settings())?.is_none() =>
            {
                let has_that_alias = |item: &&ast::Expr| match (item, &parts[..]) {
                    (ast::Expr::Alias(_, aliases, _), [name]) => {
                        self.settings().same_name(&aliases[0], name)
                    }
                    _ => false,
                };
                items.iter().find(has_that_alias).unwrap_or(key)
            }
            _ => key,
        };
        if self.has_aggregate(item) {
            return Err(analysis!(
                "GROUP_BY_AGGREGATE",
                "An aggregate cannot be a key of GROUP BY."
            ));
        }
        Ok(item)
    }

    /// `grouping(key)` or `grouping_id(keys)`.
    pub(crate) fn grouping_function(
        &mut self,
        context: &mut ExprContext<'_>,
        name: &str,
        call: &Call,
    ) -> Result<Resolved> {
        let was_below = std::mem::replace(&mut context.is_below_aggregate, true);
        let args = self.items(context, &call.args)?;
        context.is_below_aggregate = was_below;
        let Some(Aggregation { keys, sets: Some(sets), .. }) = &context.aggregation else {
            return Err(analysis!(
                "UNSUPPORTED_GROUPING_EXPRESSION",
                "`{name}` needs GROUPING SETS, ROLLUP or CUBE."
            ));
        };
        let position_of =
            |arg: &Resolved| keys.iter().position(|key| key.is_computed_by(&arg.expr));
        let positions: Vec<usize> = args.iter().filter_map(position_of).collect();
        let grouping_id = sets.grouping_id.expr();
        let expr = match (name, &positions[..]) {
            ("grouping", [position]) => {
                let bit = Expr::int((keys.len() - 1 - position) as i64);
                self.builder.expand("bit_get(a, b)", &[grouping_id, bit])?
            }
            ("grouping_id", _)
                if args.is_empty() || positions.iter().copied().eq(0..keys.len()) =>
            {
                grouping_id
            }
            _ => {
                return Err(analysis!(
                    "GROUPING_COLUMN_MISMATCH",
                    "The arguments of `{name}` must be the keys of GROUP BY."
                ));
            }
        };
        Ok(Resolved::new(expr.nullable(false), names::call(name, &texts(&args), false)))
    }
}
