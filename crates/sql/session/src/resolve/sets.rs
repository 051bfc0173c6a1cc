//! Unions, intersections, differences and `WITH`.

use firesteel_functions::coercion::Text;
use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{JoinKind, Query, Rel, SetOperator, Step};
use firesteel_plan::{Operator, Plan, Reuse};
use firesteel_types::{Field, Result, Type, analysis, nearest};

use super::expressions::{Context, Resolved};
use super::scope::attrs;
use super::{Column, Relation, Resolver};

impl Resolver<'_> {
    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        all: bool,
        mut left: Relation,
        mut right: Relation,
    ) -> Result<Relation> {
        if let SetOperator::UnionByName(allows_missing) = operator {
            (left, right) = self.aligned_by_name(left, right, allows_missing)?;
        }
        let (left, right) = self.widened(left, right)?;
        if matches!(operator, SetOperator::Union | SetOperator::UnionByName(_)) {
            let union = union(left, right);
            return if all { Ok(union) } else { self.distinct(union) };
        }
        // With ALL, a row's nth copy matches only the other side's nth.
        let prepare = |relation: Relation| {
            let (mut keys, Relation { mut plan, scope }) = (relation.attrs(), relation);
            if all {
                let mut cx = Context::new(&scope);
                let partition = scope
                    .columns
                    .iter()
                    .map(|it| self.key(&mut cx, Resolved::of(it, &it.name)))
                    .collect::<Result<_>>()?;
                let number;
                (plan, number) = self.place(plan, cx.hoisted)?.numbered(partition, Vec::new());
                keys.push(number);
            }
            Ok::<_, firesteel_types::Error>((Relation { plan, scope }, keys))
        };
        let ((mut left, ours), (right, theirs)) = (prepare(left)?, prepare(right)?);
        let conditions = ours
            .iter()
            .zip(&theirs)
            .map(|(a, b)| self.b.call("<=>", [a.expr(), b.expr()]))
            .collect::<Result<_>>()?;
        left.plan = left.plan.join(
            right.plan,
            if operator == SetOperator::Intersect { JoinKind::Semi } else { JoinKind::Anti },
            conditions,
        );
        left.scope.seal();
        if all { Ok(left) } else { self.distinct(left) }
    }

    fn widened(&self, left: Relation, right: Relation) -> Result<(Relation, Relation)> {
        let [mut ours, mut theirs] =
            [&left, &right].map(|side| Vec::from_iter(side.scope.columns.iter().map(Column::expr)));
        if ours.len() != theirs.len() {
            return Err(analysis!(
                "NUM_COLUMNS_MISMATCH",
                "One side has {} columns, and the other {}.",
                ours.len(),
                theirs.len()
            ));
        }
        for (number, (a, b)) in ours.iter_mut().zip(&mut theirs).enumerate() {
            let ty = self.b.common_type([&a.ty, &b.ty].into_iter(), Text::Promoted);
            let ty = ty.ok_or_else(|| {
                analysis!(
                    "INCOMPATIBLE_COLUMN_TYPE",
                    "Column {} is {} on one side and {} on the other.",
                    number + 1,
                    a.ty.sql(),
                    b.ty.sql()
                )
            })?;
            self.b.recast(a, &ty)?;
            self.b.recast(b, &ty)?;
        }
        Ok((left.with_values(ours), right.with_values(theirs)))
    }

    fn aligned_by_name(
        &self,
        mut left: Relation,
        mut right: Relation,
        allows_missing: bool,
    ) -> Result<(Relation, Relation)> {
        let [ours, theirs] = [&left, &right].map(|side| {
            Vec::from_iter(side.scope.columns.iter().map(|it| (it.name.to_string(), it.expr())))
        });
        let (names, ours, theirs) = self.paired(ours, theirs, allows_missing)?;
        let blank = |name: &String| Column::new(name, Attribute::new(name, Type::Null), true);
        left.scope.columns.extend(names[left.scope.columns.len()..].iter().map(blank));
        right.scope.columns = names.iter().map(blank).collect();
        Ok((left.with_values(ours), right.with_values(theirs)))
    }

    /// Structs are matched by name too.
    fn paired(
        &self,
        ours: Vec<(String, Expr)>,
        mut theirs: Vec<(String, Expr)>,
        allows_missing: bool,
    ) -> Result<(Vec<String>, Vec<Expr>, Vec<Expr>)> {
        let (mut names, mut left, mut right) = (Vec::new(), Vec::new(), Vec::new());
        let missing = |name: &str, among: &[(String, Expr)]| {
            let suggestion = nearest(name, among.iter().map(|(name, _)| name));
            allows_missing.then_some(()).ok_or_else(|| {
                analysis!(
                    "UNRESOLVED_COLUMN_AMONG_FIELD_NAMES",
                    "Only one side has `{name}`. Pass allowMissingColumns.{suggestion}"
                )
            })
        };
        for (name, mut a) in ours {
            let mut b = match theirs
                .iter()
                .position(|(other, _)| self.settings().same_name(other, &name))
            {
                Some(at) => theirs.remove(at).1,
                None => missing(&name, &theirs).map(|()| Expr::null(a.ty.clone()))?,
            };
            if a.ty != b.ty && !a.ty.fields().is_empty() && !b.ty.fields().is_empty() {
                let fields = |whole: &Expr| {
                    whole
                        .ty
                        .fields()
                        .iter()
                        .enumerate()
                        .map(|(at, it)| Ok((it.name.clone(), self.b.field(whole.clone(), at)?)))
                        .collect::<Result<_>>()
                };
                let (inner, x, y) = self.paired(fields(&a)?, fields(&b)?, allows_missing)?;
                let rebuilt = |whole, values: Vec<Expr>| {
                    self.b.call(
                        "__null_like",
                        [whole, self.b.record(inner.iter().cloned().zip(values))?],
                    )
                };
                (a, b) = (rebuilt(a, x)?, rebuilt(b, y)?);
            } else if matches!(a.ty, Type::Array(..)) {
                let wanted =
                    if allows_missing { self.with_all_fields(&a.ty, &b.ty) } else { a.ty.clone() };
                a = self.b.rearranged(a, &wanted, false)?;
                b = self.b.rearranged(b, &wanted, false)?;
            }
            names.push(name);
            left.push(a);
            right.push(b);
        }
        for (name, b) in theirs {
            missing(&name, &[])?;
            names.push(name);
            left.push(Expr::null(b.ty.clone()));
            right.push(b);
        }
        Ok((names, left, right))
    }

    /// The left type, with the fields that only the right has added to the end of each struct.
    fn with_all_fields(&self, left: &Type, right: &Type) -> Type {
        match (left, right) {
            (Type::Array(ours, has_nulls), Type::Array(theirs, _)) => {
                Type::array(self.with_all_fields(ours, theirs), *has_nulls)
            }
            (Type::Struct(ours), Type::Struct(theirs)) => {
                let mut fields = ours.to_vec();
                for field in theirs.iter() {
                    let is_namesake =
                        |it: &&mut Field| self.settings().same_name(&it.name, &field.name);
                    match fields.iter_mut().find(is_namesake) {
                        Some(known) => known.ty = self.with_all_fields(&known.ty, &field.ty),
                        None => fields.push(field.clone()),
                    }
                }
                Type::record(fields)
            }
            _ => left.clone(),
        }
    }

    pub(super) fn with(
        &mut self,
        tables: &[(String, Query)],
        is_recursive: bool,
        body: &Query,
    ) -> Result<Relation> {
        let before = self.tables.len();
        for (name, query) in tables {
            let relation =
                if is_recursive { self.recursive(name, query, &[])? } else { self.query(query)? };
            self.tables.push((name.clone(), relation.read_again(Reuse::SameRows)));
        }
        let relation = self.query(body);
        self.tables.truncate(before);
        relation
    }

    fn recursive(&mut self, name: &str, query: &Query, names: &[String]) -> Result<Relation> {
        let named = |relation: Relation| {
            if names.is_empty() { Ok(relation) } else { relation.with_names(names) }
        };
        let (all, first, step) = match &**query {
            Rel::Then(inner, Step::Names(names)) => return self.recursive(name, inner, names),
            Rel::Set { operator: SetOperator::Union, all, left, right } => (*all, left, right),
            _ => return named(self.query(query)?),
        };
        let first = named(self.query(first)?)?;
        let copy = || {
            // A later level may have nulls, at any depth, where the first has none.
            let nullable = |it: &Column| {
                Column::new(&it.name, Attribute::new(&it.name, it.attr.ty.relaxed()), true)
            };
            Vec::from_iter(first.scope.columns.iter().map(nullable))
        };
        let (output, working) = (copy(), copy());
        let marker = output.first().map(|it| it.attr.clone()).ok_or_else(|| {
            analysis!("INVALID_RECURSIVE_CTE", "A recursive table needs a column.")
        })?;
        self.tables.push((
            name.to_owned(),
            Relation::new(
                Plan::leaf(Operator::WorkingTable {
                    recursion: marker.clone(),
                    columns: attrs(&working),
                }),
                working,
            ),
        ));
        let step = self.query(step);
        self.tables.pop();
        let step = step?;
        if !step.plan.has(
            |op| matches!(op, Operator::WorkingTable { recursion, .. } if *recursion == marker),
        ) {
            return self.set_operation(SetOperator::Union, all, first, step);
        }
        let types = first.schema().relaxed();
        let (first, step) = self.widened(first, step)?;
        if first.schema().relaxed() != types {
            return Err(analysis!(
                "CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE",
                "`{name}` starts as {types}, and its step gives {}. Cast the start.",
                step.schema()
            ));
        }
        let op = Operator::Recursive {
            output: attrs(&output),
            anchor_columns: first.attrs(),
            step_columns: step.attrs(),
            is_distinct: !all,
        };
        Ok(Relation::new(Plan::new(op, vec![first.plan, step.plan]), output))
    }
}

/// The columns have the same types.
pub(super) fn union(left: Relation, right: Relation) -> Relation {
    let sources = vec![left.attrs(), right.attrs()];
    let mut scope = left.scope;
    scope.seal();
    for (column, other) in scope.columns.iter_mut().zip(&right.scope.columns) {
        (column.attr, column.nullable) = (column.attr.twin(), column.nullable || other.nullable);
    }
    let output = attrs(&scope.columns);
    Relation {
        plan: Plan::new(Operator::Union { output, sources }, vec![left.plan, right.plan]),
        scope,
    }
}
