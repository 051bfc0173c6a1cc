//! What DataFrames and SQL do to one input.

use firesteel_functions::coercion::is_assignable;
use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{self, Query, Rel, Sample, Select, Step};
use firesteel_parser::parse_name;
use firesteel_plan::{Distribution, Operator, SortKey, ids};
use firesteel_types::{Field, Result, Type, analysis, nearest};

use super::expressions::{Context, Resolved};
use super::{Column, Relation, Resolver};

const MOST_PARTITIONS: usize = 1 << 20;

impl Resolver<'_> {
    pub(super) fn then(&mut self, input: &Query, step: &Step) -> Result<Relation> {
        let has_aggregate = match step {
            Step::Filter(condition) => self.has_aggregate(condition),
            Step::Sort { order, .. } => order.iter().any(|it| self.has_aggregate(&it.expr)),
            _ => return self.after(input, step),
        };
        if has_aggregate && let Some(merged) = self.within_aggregate(input, step, true) {
            return merged;
        }
        // The step may repeat a key's expression, whose columns are below the aggregate.
        self.after(input, step).or_else(|error| match self.within_aggregate(input, step, false) {
            Some(Ok(merged)) => Ok(merged),
            _ => Err(error),
        })
    }

    /// If `input` is an aggregate, resolves it again with `step` as a clause.
    fn within_aggregate(
        &mut self,
        input: &Query,
        step: &Step,
        allows_sets: bool,
    ) -> Option<Result<Relation>> {
        let Rel::Frame(id, inner) = &**input else { return None };
        let frame = self.session.frame(*id);
        let mut query = match &frame {
            Some(frame) => frame.aggregate.as_ref()?,
            None => inner,
        };
        if let Rel::Naming(_, inner) = &**query {
            query = inner;
        }
        let Rel::Select(select) = &**query else { return None };
        let is_plain = matches!(select.grouping.as_ref()?, ast::Grouping::Keys(_));
        if !(is_plain || allows_sets) || select.having.is_some() || !select.order.is_empty() {
            return None;
        }
        let select = match step {
            Step::Filter(condition) => {
                Select { having: Some(condition.clone()), ..*select.clone() }
            }
            Step::Sort { order, .. } => Select { order: order.clone(), ..*select.clone() },
            _ => return None,
        };
        let outer = self.reopened.replace(*id);
        let merged = match &frame {
            Some(frame) => self.query(&select.query()).map(|it| it.standing_for(&frame.relation)),
            None => self.query(&Rel::Frame(*id, select.query()).into()),
        };
        self.reopened = outer;
        Some(merged)
    }

    fn after(&mut self, input: &Query, step: &Step) -> Result<Relation> {
        let before = self.broadcasts.len();
        if let Step::Hint(name, tables) = step {
            let table = |it: &ast::Expr| {
                if let ast::Expr::Column(name, _) = it { name.last().cloned() } else { None }
            };
            self.broadcasts.extend(tables.iter().filter(|_| is_broadcast(name)).filter_map(table));
        }
        let input = self.query(input);
        self.broadcasts.truncate(before);
        self.step(input?, step)
    }

    pub(super) fn step(&mut self, mut input: Relation, step: &Step) -> Result<Relation> {
        match step {
            Step::Filter(condition) => self.filter(input, condition),
            Step::Sort { order, is_global } => {
                let mut cx = Context { sees_dropped: true, ..Context::new(&input.scope) };
                let keys = self.order_by(&mut cx, order, &input.scope.columns)?;
                input.plan = self.place(input.plan, cx.hoisted)?;
                Ok(input.then(Operator::Sort { keys, is_global: *is_global }))
            }
            Step::Limit(count) => {
                let count = Some(self.count("A limit", count)?);
                match &mut input.plan.op {
                    Operator::Limit { count: open @ None, .. } => *open = count,
                    _ => input = input.then(Operator::Limit { skip: 0, count }),
                }
                Ok(input)
            }
            Step::Offset(skip) => {
                Ok(input
                    .then(Operator::Limit { skip: self.count("An offset", skip)?, count: None }))
            }
            Step::Tail(count) => {
                let place = Attribute::new("place", Type::Long);
                let sort = |descending| Operator::Sort {
                    keys: vec![SortKey {
                        attr: place.clone(),
                        direction: ast::Direction { descending, nulls_first: true },
                    }],
                    is_global: true,
                };
                let numbered = input.then(Operator::Project(vec![(
                    place.clone(),
                    self.b.call("monotonically_increasing_id", [])?,
                )]));
                Ok(numbered
                    .then(sort(true))
                    .then(Operator::Limit { skip: 0, count: Some(*count) })
                    .then(sort(false)))
            }
            Step::Alias(name) => Ok(self.hinted(input.qualified(std::slice::from_ref(name)), name)),
            Step::Names(names) => input.with_names(names),
            Step::Rename(changes) => {
                let mut columns = input.scope.columns.clone();
                for (old, new) in changes {
                    for column in &mut columns {
                        if self.settings().same_name(&column.name, old) {
                            *column = column.renamed(new);
                        }
                    }
                }
                input.scope.show(columns);
                Ok(input)
            }
            Step::WithColumns(items) => self.with_columns(input, items),
            Step::Drop(columns) => self.drop_columns(input, columns),
            Step::ToSchema(schema) => self.conform(input, schema),
            Step::Distinct(None) => self.distinct(input),
            Step::Distinct(Some(names)) => {
                let mut cx = Context::new(&input.scope);
                let mut keys = Vec::new();
                for name in names {
                    // A name stands for every column that has it.
                    let before = keys.len();
                    for column in &input.scope.columns {
                        if self.settings().same_name(&column.name, name) {
                            keys.push(self.key(&mut cx, Resolved::of(column, name))?);
                        }
                    }
                    if keys.len() == before {
                        return Err(analysis!(
                            "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES",
                            "There is no column called `{name}`.{}",
                            nearest(name, input.scope.columns.iter().map(|it| &it.name))
                        ));
                    }
                }
                let mut seen = ids([]);
                keys.retain(|key| seen.insert(key.id));
                let (plan, number) = self.place(input.plan, cx.hoisted)?.numbered(keys, Vec::new());
                input.plan =
                    plan.then(Operator::Filter(vec![self.b.expand("a = 1", &[number.expr()])?]));
                Ok(input)
            }
            Step::Repartition { count, by } => self.repartition(input, *count, by),
            Step::Coalesce(count) => Ok(input.then(Operator::Coalesce(checked_count(*count)?))),
            Step::Hint(name, arguments) => self.hint(input, name, arguments),
            Step::Sample(sample) => self.sample(input, *sample),
            Step::Pivot(pivot) => self.pivot(input, pivot),
            Step::Unpivot(unpivot) => self.unpivot(input, unpivot),
            Step::Transpose(index) => self.transpose(input, index.as_ref()),
            Step::FillNulls(names, values) => self.fill_nulls(input, names, values),
            Step::DropNulls(names, least) => self.drop_nulls(input, names, *least),
            Step::Replace(names, changes) => self.replace(input, names, changes),
            Step::Statistic(statistic) => self.statistic(input, statistic),
            Step::Show { rows, width, layout } => self.show(input, *rows, *width, *layout),
            Step::Parse(read) => self.parse(input, read),
            Step::Observe(name, metrics) => self.observe(input, name, metrics),
            Step::Python { keys, function, is_barrier } => {
                self.python_map(input, keys.as_deref(), function, *is_barrier)
            }
        }
    }

    fn with_columns(&mut self, mut input: Relation, items: &[ast::Expr]) -> Result<Relation> {
        if items.iter().any(|item| self.has_aggregate(item)) {
            return Err(analysis!(
                "MISSING_GROUP_BY",
                "A new column cannot be an aggregate. Give it a window with `over`."
            ));
        }
        let mut cx = Context::new(&input.scope);
        for item in items {
            cx.takes_the_left_side = self.escapes_ambiguity_check(cx.scope, item);
            let resolved = self.expr(&mut cx, item)?;
            let column = cx.column(resolved);
            cx.aliases.push(column);
        }
        let Context { aliases: added, hoisted, .. } = cx;
        input.plan = self.place(input.plan, hoisted)?;
        let mut replaced = Vec::new();
        for column in added {
            let before = replaced.len();
            for old in &mut input.scope.columns {
                if self.settings().same_name(&old.name, &column.name) {
                    replaced.push(std::mem::replace(old, column.clone()));
                }
            }
            if replaced.len() == before {
                input.scope.columns.push(column);
            }
        }
        input.scope.leave_out(replaced);
        Ok(input)
    }

    /// A name drops every column that has it, and an unknown one drops nothing.
    fn drop_columns(&mut self, mut input: Relation, unwanted: &[ast::Expr]) -> Result<Relation> {
        let mut kept = input.scope.columns.clone();
        for item in unwanted {
            if let ast::Expr::Literal(name, _) = item {
                let name = name.text().unwrap_or_default();
                kept.retain(|it| {
                    !self.settings().same_name(&it.name, name) && format!("`{}`", it.name) != name
                });
                continue;
            }
            // In a self-join this is the left side's column, whichever DataFrame it was taken from.
            if let Some(gone) = self.taken_column(item) {
                kept.retain(|it| it.identity != gone.identity);
                continue;
            }
            match self.expr(&mut Context::new(&input.scope), item) {
                Ok(Resolved { column, .. }) => kept
                    .retain(|it| column.as_ref().is_none_or(|gone| gone.identity != it.identity)),
                Err(error) if error.class().starts_with("AMBIGUOUS") => return Err(error),
                Err(_) => {}
            }
        }
        input.scope.show(kept);
        Ok(input)
    }

    fn conform(&mut self, mut input: Relation, schema: &Type) -> Result<Relation> {
        let cx = Context::new(&input.scope);
        let value = |field: &Field| match input
            .scope
            .find(std::slice::from_ref(&field.name), self.settings())?
        {
            Some((column, _)) if column.nullable && !field.nullable => Err(analysis!(
                "NULLABLE_COLUMN_OR_FIELD",
                "`{}` may be null, but must not be.",
                field.name
            )),
            Some((column, _)) => self.conformed(column.expr(), field),
            None if field.nullable => Ok(Expr::null(field.ty.clone())),
            None => Err(self.unknown_column(&cx, std::slice::from_ref(&field.name))),
        };
        let values = schema.fields().iter().map(value).collect::<Result<Vec<_>>>()?;
        let column = |(field, value): (&Field, &Expr)| {
            let new = Column::of(field);
            let is_unchanged = |old: &&Column| old.name == new.name && old.expr() == *value;
            match input.scope.columns.iter().find(is_unchanged) {
                Some(old) => Column { identity: old.identity, origin: old.origin, ..new },
                None => new,
            }
        };
        let columns = schema.fields().iter().zip(&values).map(column).collect();
        input.scope.show(columns);
        Ok(input.with_values(values))
    }

    fn conformed(&self, value: Expr, field: &Field) -> Result<Expr> {
        let value = self.b.rearranged(value, &field.ty, true)?;
        if !is_assignable(&value.ty, &field.ty) {
            return Err(analysis!(
                "INVALID_COLUMN_OR_FIELD_DATA_TYPE",
                "`{}` is {}, and cannot become {}.",
                field.name,
                value.ty.sql(),
                field.ty.sql()
            ));
        }
        self.b.with_mode(ast::Mode::Ansi).cast(value, &field.ty)
    }

    /// With a count, keys go where Spark's hash sends them.
    fn repartition(
        &mut self,
        mut input: Relation,
        count: Option<usize>,
        by: &[ast::Expr],
    ) -> Result<Relation> {
        let count = count.map(checked_count).transpose()?;
        let mut cx = Context { sees_dropped: true, ..Context::new(&input.scope) };
        let spread = match (by, count) {
            ([], _) => Distribution::RoundRobin,
            ([ast::Expr::Ordered(_), ..], _) => Distribution::Range(
                by.iter()
                    .map(|it| self.sort_key(&mut cx, &it.clone().ascending()))
                    .collect::<Result<_>>()?,
            ),
            (_, None) => Distribution::Hash(self.keys(&mut cx, by)?),
            (_, Some(count)) => {
                let number = match by {
                    [ast::Expr::Named(_, direct)] => self.value(&mut cx, direct)?,
                    _ => self.value(&mut cx, &ast::Expr::call("hash", by.to_vec()))?,
                };
                Distribution::Numbered(cx.hoisted.column(
                    "partition",
                    self.b.expand(
                        "int(pmod(coalesce(a, 0), b))",
                        &[number, Expr::int(count as i64)],
                    )?,
                ))
            }
        };
        input.plan = self.place(input.plan, cx.hoisted)?;
        Ok(input.then(Operator::Repartition { count, distribution: spread }))
    }

    /// Other hints choose among join algorithms, which measured sizes do here.
    fn hint(&mut self, input: Relation, name: &str, arguments: &[ast::Expr]) -> Result<Relation> {
        let count = match arguments.first() {
            Some(number @ ast::Expr::Literal(_, ty)) if ty.is_integral() => {
                Some(self.count("A number of partitions", number)?)
            }
            _ => None,
        };
        let column = |it: &ast::Expr| match it {
            ast::Expr::Literal(name, Type::String) => {
                Ok(ast::Expr::Column(parse_name(name.text().unwrap_or_default())?, None))
            }
            other => Ok(other.clone()),
        };
        let by = arguments[usize::from(count.is_some())..]
            .iter()
            .map(column)
            .collect::<Result<Vec<_>>>()?;
        match (&*name.to_lowercase(), count) {
            (name, _) if is_broadcast(name) && arguments.is_empty() => {
                Ok(input.then(Operator::BroadcastHint))
            }
            ("coalesce", Some(count)) => self.step(input, &Step::Coalesce(count)),
            ("repartition" | "rebalance", _) => self.repartition(input, count, &by),
            ("repartition_by_range", _) => self.repartition(
                input,
                count,
                &Vec::from_iter(
                    by.into_iter().map(|it| ast::Expr::Ordered(Box::new(it.ascending()))),
                ),
            ),
            _ => Ok(input),
        }
    }

    fn sample(&mut self, mut input: Relation, mut sample: Sample) -> Result<Relation> {
        let fraction = sample.high - sample.low;
        if !(0.0..=if sample.with_replacement { 1e6 } else { 1.000_001 }).contains(&fraction) {
            return Err(analysis!(
                "INVALID_FRACTION_OF_SAMPLE",
                "A sample cannot have the fraction {fraction}."
            ));
        }
        sample.seed.get_or_insert_with(|| self.b.seed());
        if sample.sorts_first {
            let keys = input
                .attrs()
                .into_iter()
                .filter(|it| it.ty.is_orderable())
                .map(SortKey::ascending)
                .collect();
            input = input.then(Operator::Sort { keys, is_global: false });
        }
        Ok(input.then(Operator::Sample(sample)))
    }
}

fn is_broadcast(hint: &str) -> bool {
    ["broadcast", "broadcastjoin", "mapjoin"].iter().any(|name| hint.eq_ignore_ascii_case(name))
}

fn checked_count(partitions: usize) -> Result<usize> {
    let is_allowed = (1..=MOST_PARTITIONS).contains(&partitions);
    is_allowed.then_some(partitions).ok_or_else(|| {
        analysis!(
            "INVALID_PARAMETER_VALUE",
            "The number of partitions must be from 1 to {MOST_PARTITIONS}."
        )
    })
}
