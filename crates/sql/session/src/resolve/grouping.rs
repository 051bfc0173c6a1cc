//! `GROUP BY`, grouping sets and distinct aggregates.

use firesteel_functions::{Attribute, Expr, ExprKind, Primitive};
use firesteel_parser::ast::{self, Call, Grouping, Select};
use firesteel_plan::{AggregateCall, ColumnSet, Operator, Plan, ids, renumber};
use firesteel_types::{Result, Type, analysis, with_stack};

use super::expressions::{Context, Resolved};
use super::hoist::Hoisted;
use super::{Column, Relation, Resolver, Scope, names};

#[derive(Default)]
pub(super) struct Aggregation {
    /// What keys and arguments need.
    pub(super) below: Hoisted,
    /// Each key, and the column that has it.
    keys: Vec<(Expr, Attribute)>,
    /// The keys as they were written, with numbers and aliases replaced by the items they mean.
    written_keys: Vec<ast::Expr>,
    /// Each grouping set's keys, and the column that has a bit for each key that a row's set lacks.
    sets: Option<(Vec<Vec<usize>>, Attribute)>,
    /// With whether each is distinct.
    calls: Vec<(AggregateCall, bool)>,
}

impl Aggregation {
    pub(super) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(super) fn written_keys(&self) -> &[ast::Expr] {
        &self.written_keys
    }
}

impl Context<'_> {
    /// A key is null in the rows of each grouping set that lacks it, whatever its input holds.
    pub(super) fn nullable_if_rolled_up(&self, mut resolved: Resolved) -> Resolved {
        if let Some(Aggregation { keys, sets: Some(_), .. }) = &self.aggregation
            && !self.is_below
            && keys.iter().any(|(key, _)| is_same_key(key, &resolved.expr))
        {
            resolved.expr.nullable = true;
        }
        resolved
    }

    /// The same for the keys that are columns, so that it also holds for their fields.
    pub(super) fn scope_with_nullable_keys(&self) -> Scope {
        let keys = self.aggregation.iter().flat_map(|aggregation| &aggregation.keys);
        let keys = ids(keys.filter_map(|(key, _)| key.attr()));
        let mut scope = self.scope.clone();
        for column in scope.columns.iter_mut().chain(&mut scope.hidden) {
            column.nullable |= keys.contains(&column.attr.id);
        }
        scope
    }
}

/// Whether `expr` computes `key`. Its type may allow more nulls, if it reads another key, and its
/// lambdas have parameters of their own.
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
        && with_stack(|| key.args.iter().zip(&expr.args).all(|(a, b)| is_same_key(a, b)))
}

impl Resolver<'_> {
    pub(super) fn group_by(&mut self, cx: &mut Context<'_>, select: &Select) -> Result<()> {
        let sets = match &select.grouping {
            None => return Ok(()),
            Some(Grouping::All) => {
                let numbered = select.items.iter().zip(1..);
                let plain = numbered.filter(|(item, _)| !self.has_aggregate(item));
                vec![plain.map(|(_, number)| ast::Expr::int(number)).collect()]
            }
            Some(Grouping::Keys(keys)) => vec![keys.clone()],
            Some(Grouping::Sets(sets)) => sets.clone(),
            // The keys are resolved first, as a set of their own, so that they keep their order.
            Some(Grouping::KeysAndSets(keys, sets)) => [std::slice::from_ref(keys), sets].concat(),
        };
        let (mut keys, mut positions) = (Vec::<(Expr, Attribute)>::new(), Vec::new());
        let mut written_keys = Vec::new();
        for set in &sets {
            let mut own = Vec::new();
            for key in set {
                let key = self.item_meant_by(cx, key, &select.items)?;
                written_keys.push(key.without_alias().clone());
                cx.is_below = true;
                for resolved in self.item(cx, key)? {
                    let known = keys.iter().position(|(key, _)| is_same_key(key, &resolved.expr));
                    own.push(known.unwrap_or(keys.len()));
                    if known.is_none() {
                        // The likes of `window(…)` make a column that the items may name.
                        cx.aliases.extend(
                            resolved.column.clone().filter(|_| matches!(key, ast::Expr::Call(_))),
                        );
                        keys.push((resolved.expr.clone(), self.grouping_key(cx, resolved)?));
                    }
                }
                cx.is_below = false;
            }
            positions.push(own);
        }
        let aggregation = cx.aggregation.get_or_insert_default();
        if matches!(select.grouping, Some(Grouping::KeysAndSets(..))) {
            positions.remove(0);
        }
        if select.grouping.as_ref().is_some_and(Grouping::has_sets) {
            (keys.len() <= 64).then_some(()).ok_or_else(|| {
                analysis!("GROUPING_SIZE_LIMIT_EXCEEDED", "Grouping sets may have at most 64 keys.")
            })?;
            aggregation.sets = Some((positions, Attribute::new("grouping_id", Type::Long)));
        }
        aggregation.keys = keys;
        aggregation.written_keys = written_keys;
        Ok(())
    }

    /// Maps cannot be sorted, but they can be grouped, whatever the order of their entries.
    fn grouping_key(&self, cx: &mut Context<'_>, key: Resolved) -> Result<Attribute> {
        if key.expr.ty.holds(|ty| matches!(ty, Type::Variant | Type::Interval)) {
            return self.key(cx, key);
        }
        let name = key.name().to_owned();
        Ok(cx.steps().column(&name, self.b.key(key.expr)?))
    }

    /// A key may be an item's number or alias.
    fn item_meant_by<'e>(
        &self,
        cx: &Context<'_>,
        key: &'e ast::Expr,
        items: &'e [ast::Expr],
    ) -> Result<&'e ast::Expr> {
        let item = match key {
            ast::Expr::Literal(number, Type::Int) => {
                let item =
                    number.int().and_then(|number| items.get(usize::try_from(number - 1).ok()?));
                item.ok_or_else(|| {
                    analysis!(
                        "GROUP_BY_POS_OUT_OF_RANGE",
                        "GROUP BY names a position outside the {} items.",
                        items.len()
                    )
                })?
            }
            ast::Expr::Column(name, None) if cx.scope.find(name, self.settings())?.is_none() => {
                let has_the_name = |item: &&ast::Expr| matches!((item, &name[..]), (ast::Expr::Alias(_, own, _), [name]) if self.settings().same_name(&own[0], name));
                items.iter().find(has_the_name).unwrap_or(key)
            }
            _ => key,
        };
        if self.has_aggregate(item) {
            Err(analysis!("GROUP_BY_AGGREGATE", "An aggregate cannot be a key of GROUP BY."))
        } else {
            Ok(item)
        }
    }

    pub(super) fn grouping_function(
        &mut self,
        cx: &mut Context<'_>,
        name: &str,
        call: &Call,
    ) -> Result<Resolved> {
        let was_below = std::mem::replace(&mut cx.is_below, true);
        let args = self.items(cx, &call.args)?;
        cx.is_below = was_below;
        let Some(Aggregation { keys, sets: Some((_, id)), .. }) = &cx.aggregation else {
            return Err(analysis!(
                "UNSUPPORTED_GROUPING_EXPRESSION",
                "`{name}` needs GROUPING SETS, ROLLUP or CUBE."
            ));
        };
        let positions = Vec::from_iter(
            args.iter()
                .filter_map(|arg| keys.iter().position(|(key, _)| is_same_key(key, &arg.expr))),
        );
        let expr = match (name, &positions[..]) {
            ("grouping", [at]) => self
                .b
                .expand("bit_get(a, b)", &[id.expr(), Expr::int((keys.len() - 1 - at) as i64)])?,
            ("grouping_id", _)
                if args.is_empty() || positions.iter().copied().eq(0..keys.len()) =>
            {
                id.expr()
            }
            _ => {
                return Err(analysis!(
                    "GROUPING_COLUMN_MISMATCH",
                    "The arguments of `{name}` must be the keys of GROUP BY."
                ));
            }
        };
        Ok(Resolved::new(
            expr.nullable(false),
            names::call(name, &Vec::from_iter(args.into_iter().map(|it| it.text)), false),
        ))
    }

    /// Makes a column of each primitive in `expr`. It ends the aggregate that the context was in.
    pub(super) fn aggregated(
        &self,
        cx: &mut Context<'_>,
        mut expr: Expr,
        all_distinct: bool,
        filter: Option<Expr>,
    ) -> Result<Expr> {
        cx.is_below = false;
        let aggregation = cx.aggregation.get_or_insert_default();
        let filter = filter.map(|it| aggregation.below.argument(it));
        let mut outcome = Ok(());
        expr.replace(&mut |part| {
            let ExprKind::Aggregate { primitive, is_distinct } = part.kind else { return None };
            let is_distinct = (is_distinct || all_distinct)
                && !matches!(primitive, Primitive::Min | Primitive::Max);
            let mut argument = |arg: &Expr| {
                let value = if is_distinct { self.b.key(arg.clone()) } else { Ok(arg.clone()) };
                // The rows that FILTER drops must not make the argument fail.
                let value = value.and_then(|value| match &filter {
                    Some(filter) if value.may_fail() => {
                        self.b.expand("if(a, b, null)", &[filter.expr(), value])
                    }
                    _ => Ok(value),
                });
                aggregation.below.argument(
                    value.map_err(|error| outcome = Err(error)).unwrap_or_else(|()| arg.clone()),
                )
            };
            let args = part.args.iter().map(&mut argument).collect();
            let call = AggregateCall {
                output: Attribute::new("aggregate", part.ty.clone()),
                primitive,
                args,
                filter: filter.clone(),
            };
            let is_the_same = |(known, distinct): &&(AggregateCall, bool)| {
                (known.primitive, &known.args, &known.filter, &known.output.ty, *distinct)
                    == (primitive, &call.args, &call.filter, &part.ty, is_distinct)
            };
            let known =
                aggregation.calls.iter().find(is_the_same).map(|(known, _)| known.output.expr());
            known.or_else(|| {
                aggregation.calls.push((call.clone(), is_distinct));
                Some(call.output.expr())
            })
        });
        outcome.map(|()| expr)
    }

    /// Puts the aggregate in, and makes `above` and `exprs` read its keys.
    pub(super) fn aggregate(
        &self,
        plan: Plan,
        aggregation: Aggregation,
        above: &mut Hoisted,
        exprs: Vec<&mut Expr>,
        input: &[&Column],
    ) -> Result<Plan> {
        let Aggregation { below, keys, mut sets, calls, .. } = aggregation;
        let mut ungrouped: ColumnSet =
            below.defined().into_iter().chain(input.iter().map(|it| it.attr.id)).collect();
        let (mut plan, mut grouped) =
            (self.place(plan, below)?, Vec::from_iter(keys.iter().map(|(_, attr)| attr.clone())));
        // One set without keys is a plain aggregate, which has a row even if its input has none.
        let only_set = sets.take_if(|(sets, _)| keys.is_empty() && sets.len() == 1);
        let constant_id = only_set.map(|(_, id)| (id, Expr::literal(0, Type::Long)));
        if let Some((sets, id)) = sets {
            let row = |(number, set): (usize, &Vec<usize>)| {
                let values = grouped.iter().enumerate().map(|(at, key)| {
                    if set.contains(&at) { key.expr() } else { Expr::null(key.ty.clone()) }
                });
                let absent = (0..grouped.len())
                    .fold(0, |bits, at| bits << 1 | i64::from(!set.contains(&at)));
                values
                    .chain([Expr::literal(absent, Type::Long), Expr::int(number as i64)])
                    .collect()
            };
            let rows = sets.iter().enumerate().map(row).collect();
            grouped = grouped
                .iter()
                .map(Attribute::twin)
                .chain([id, Attribute::new("set", Type::Int)])
                .collect();
            plan = plan.then(Operator::Expand { output: grouped.clone(), rows });
        }
        let redefined = keys.iter().zip(&grouped).filter_map(|((key, _), now)| {
            Some((key.attr().filter(|it| *it != now)?.clone(), now.expr()))
        });
        let redefined = Vec::from_iter(redefined.chain(constant_id));
        ungrouped
            .retain(|id| !keys.iter().any(|(key, _)| key.attr().is_some_and(|it| it.id == *id)));
        let mut rewrite = |expr: &mut Expr| {
            expr.replace(&mut |part| {
                keys.iter()
                    .zip(&grouped)
                    .find(|((key, _), _)| key.attr().is_none() && is_same_key(key, part))
                    .map(|(_, now)| Expr { ty: part.ty.clone(), ..now.expr() })
            });
            expr.attrs()
        };
        let mut read = Vec::from_iter(exprs.into_iter().flat_map(&mut rewrite));
        for pending in above.pending_mut() {
            pending.op.exprs_mut().into_iter().for_each(|expr| _ = rewrite(expr));
            read.extend(pending.reads());
        }
        if let Some(stray) =
            read.iter().find(|attr| ungrouped.contains(&attr.id) && !grouped.contains(attr))
        {
            let class = if keys.is_empty() { "MISSING_GROUP_BY" } else { "MISSING_AGGREGATION" };
            return Err(analysis!(
                class,
                "`{}` is neither grouped nor aggregated. Add it to GROUP BY, or use any_value.",
                stray.name
            ));
        }
        Ok(self.with_distinct_calls(plan, grouped, calls)?.then(Operator::Project(redefined)))
    }

    /// A first aggregate makes each set of distinct arguments unique, in rows of its own.
    fn with_distinct_calls(
        &self,
        plan: Plan,
        keys: Vec<Attribute>,
        calls: Vec<(AggregateCall, bool)>,
    ) -> Result<Plan> {
        let (distinct, plain): (Vec<_>, Vec<_>) =
            calls.into_iter().partition(|(_, is_distinct)| *is_distinct);
        let [mut distinct, mut plain] =
            [distinct, plain].map(|calls| Vec::from_iter(calls.into_iter().map(|(call, _)| call)));
        let mut groups = Vec::<Vec<Attribute>>::new();
        let read =
            |call: &AggregateCall| Vec::from_iter(call.args.iter().chain(&call.filter).cloned());
        distinct
            .iter()
            .map(read)
            .for_each(|group| groups.extend((!groups.contains(&group)).then_some(group)));
        match (&groups[..], plain.is_empty()) {
            ([], _) => return Ok(plan.then(Operator::Aggregate { keys, calls: plain })),
            ([only], true) => {
                return Ok(plan
                    .distinct_on([&keys[..], only].concat())
                    .then(Operator::Aggregate { keys, calls: distinct }));
            }
            _ => {}
        }
        let (number, copies) = (
            Attribute::new("group", Type::Int),
            Vec::from_iter(
                groups.iter().map(|group| Vec::from_iter(group.iter().map(Attribute::twin))),
            ),
        );
        let row = |own: usize| {
            let values = groups.iter().zip(1..).flat_map(|(group, at)| {
                group
                    .iter()
                    .map(move |it| if at == own { it.expr() } else { Expr::null(it.ty.clone()) })
            });
            [Expr::int(own as i64)].into_iter().chain(values).collect()
        };
        let added = Vec::from_iter([&number].into_iter().chain(copies.iter().flatten()).cloned());
        let expanded = plan.then(Operator::Expand {
            output: added.clone(),
            rows: (usize::from(plain.is_empty())..=groups.len()).map(row).collect(),
        });
        let (mut below, mut between) = (Hoisted::default(), Hoisted::default());
        let filter = |steps: &mut Hoisted, own: usize, more: Option<&Attribute>| {
            let is_own = self.b.call("=", [number.expr(), Expr::int(own as i64)])?;
            Ok::<_, firesteel_types::Error>(Some(
                steps.argument(Expr::all([is_own].into_iter().chain(more.map(Attribute::expr)))),
            ))
        };
        for call in &mut distinct {
            let at =
                groups.iter().position(|group| *group == read(call)).expect("its group was listed");
            call.filter = filter(&mut between, at + 1, copies[at].get(call.args.len()))?;
            call.args = copies[at][..call.args.len()].to_vec();
        }
        for call in &mut plain {
            call.filter = filter(&mut below, 0, call.filter.as_ref())?;
            let (early, primitive) = (call.output.twin(), Primitive::First { skips_nulls: true });
            let output = std::mem::replace(&mut call.output, early.clone());
            distinct.push(AggregateCall {
                output,
                primitive,
                args: vec![early],
                filter: filter(&mut between, 0, None)?,
            });
        }
        let first = self
            .place(expanded, below)?
            .then(Operator::Aggregate { keys: [&keys[..], &added].concat(), calls: plain });
        Ok(self.place(first, between)?.then(Operator::Aggregate { keys, calls: distinct }))
    }

    pub(super) fn distinct(&self, mut relation: Relation) -> Result<Relation> {
        let mut cx = Context::new(&relation.scope);
        let (mut keys, mut redefined) = (Vec::new(), Vec::new());
        for column in &relation.scope.columns {
            let key = self.key(&mut cx, Resolved::of(column, &column.name))?;
            redefined.extend((key != column.attr).then(|| (column.attr.clone(), key.expr())));
            keys.push(key);
        }
        let plan = self.place(relation.plan, cx.hoisted)?;
        relation.plan = if keys.is_empty() {
            plan.then(Operator::Limit { skip: 0, count: Some(1) })
        } else {
            plan.distinct_on(keys).then(Operator::Project(redefined))
        };
        relation.scope.seal();
        Ok(relation)
    }
}
