//! Pivots, unpivots and transposition.

use firesteel_functions::cast::Printer;
use firesteel_functions::coercion::Text;
use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{self, Pivot, Step, Unpivot};
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, Value, analysis, with_stack};

use super::expressions::Context;
use super::grouping::Aggregation;
use super::{Column, Relation, Resolver};

const MOST_TRANSPOSED: usize = 500;

/// What an expression over aggregates gives for no rows, unless that is null.
fn value_for_no_rows(aggregate: &Expr) -> Option<ast::Expr> {
    let mut constant = aggregate.clone();
    let inputs = aggregate.attrs();
    constant.replace(&mut |part| {
        part.attr().filter(|attr| inputs.contains(attr)).map(|_| Expr::null(part.ty.clone()))
    });
    let value = constant.evaluate_once().ok().filter(|value| !value.is_null())?;
    Some(ast::Expr::Literal(value, aggregate.ty.clone()))
}

/// Makes each `first` and `last` in an expression skip nulls.
fn skip_nulls_at_the_ends(expr: &mut ast::Expr) {
    with_stack(|| match expr {
        ast::Expr::Alias(inner, ..) | ast::Expr::Cast(inner, ..) => skip_nulls_at_the_ends(inner),
        ast::Expr::Call(call) => match &*call.name.to_lowercase() {
            "first" | "first_value" | "last" | "last_value" => {
                call.args.truncate(1);
                call.ignore_nulls = true;
            }
            _ => call.args.iter_mut().for_each(skip_nulls_at_the_ends),
        },
        _ => {}
    })
}

impl Resolver<'_> {
    /// The positions of the columns that none of `exprs` names.
    fn unmentioned<'e>(
        &self,
        input: &Relation,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Vec<ast::Expr> {
        let mut mentioned = Vec::new();
        for expr in exprs {
            expr.any(&mut |part| {
                if let ast::Expr::Column(name, _) = part {
                    mentioned.extend(
                        input
                            .scope
                            .find(name, self.settings())
                            .ok()
                            .flatten()
                            .map(|(column, _)| column.identity),
                    );
                }
                false
            });
        }
        (0..input.scope.columns.len())
            .filter(|at| !mentioned.contains(&input.scope.columns[*at].identity))
            .map(ast::Expr::Position)
            .collect()
    }

    /// In order. It runs a query.
    pub(super) fn distinct_values(
        &mut self,
        input: &Relation,
        column: &ast::Expr,
    ) -> Result<Vec<ast::Expr>> {
        let most = self.session.settings().number("spark.sql.pivotMaxValues")?;
        let distinct =
            self.group(input.clone(), vec![column.clone().alias("value")], Vec::new())?;
        let ty = distinct.attrs()[0].ty.clone();
        let mut values = self
            .session
            .rows_for(
                self.frame,
                distinct.then(Operator::Limit { skip: 0, count: Some(most + 1) }),
            )?
            .concat();
        if values.len() > most {
            return Err(analysis!(
                "TOO_MANY_PIVOT_VALUES",
                "The column has more than {most} values. List those that you want, or raise spark.sql.pivotMaxValues."
            ));
        }
        values.sort();
        Ok(values.into_iter().map(|value| ast::Expr::Literal(value, ty.clone())).collect())
    }

    pub(super) fn label(&mut self, value: &ast::Expr) -> Result<String> {
        if let ast::Expr::Alias(_, names, _) = value {
            return Ok(names[0].clone());
        }
        let value = self.constant(value)?;
        Ok(Printer::new(self.b.env.zone()?).text(value.value().unwrap_or(&Value::Null), &value.ty))
    }

    /// Spark has two plans for a pivot, and their answers differ. If all aggregates give numbers or
    /// booleans, a cell without rows is null, even for a count. Otherwise each cell aggregates the
    /// whole group with the other cells' values as nulls: an empty count is then 0, and `first` and
    /// `last` skip nulls.
    pub(super) fn pivot(&mut self, input: Relation, pivot: &Pivot) -> Result<Relation> {
        let keys = pivot.keys.clone().unwrap_or_else(|| {
            self.unmentioned(&input, pivot.aggregates.iter().chain([&pivot.column]))
        });
        let values = if pivot.values.is_empty() {
            self.distinct_values(&input, &pivot.column)?
        } else {
            pivot.values.clone()
        };
        let mut cx =
            Context { aggregation: Some(Aggregation::default()), ..Context::new(&input.scope) };
        let (ty, described) =
            (self.value(&mut cx, &pivot.column)?.ty, self.items(&mut cx, &pivot.aggregates)?);
        let is_simple = |ty: &Type| ty.is_numeric() || *ty == Type::Boolean;
        let mut aggregates = pivot.aggregates.clone();
        let mut empty_cells = vec![None; described.len()];
        if !described.iter().all(|aggregate| is_simple(&aggregate.expr.ty)) {
            aggregates.iter_mut().for_each(skip_nulls_at_the_ends);
            empty_cells = described.iter().map(|it| value_for_no_rows(&it.expr)).collect();
        }
        let mut cells = Vec::new();
        for value in &values {
            let (label, is_own) = (
                self.label(value)?,
                ast::Expr::call(
                    "<=>",
                    [
                        ast::Expr::Position(keys.len()),
                        value.without_alias().clone().cast(ty.clone()),
                    ],
                ),
            );
            for (at, aggregate) in described.iter().enumerate() {
                let first = ast::Call::new("first", [ast::Expr::Position(keys.len() + 1 + at)]);
                let cell =
                    ast::Expr::Call(Box::new(ast::Call { filter: Some(is_own.clone()), ..first }));
                let cell = match &empty_cells[at] {
                    Some(empty) => {
                        let count = ast::Call::new("count", [ast::Expr::int(1)]);
                        let count = ast::Call { filter: Some(is_own.clone()), ..count };
                        let count = ast::Expr::Call(Box::new(count));
                        let has_rows = ast::Expr::call(">", [count, ast::Expr::int(0)]);
                        ast::Expr::call("if", [has_rows, cell, empty.clone()])
                    }
                    None => cell,
                };
                cells.push(cell.alias(if described.len() == 1 {
                    label.clone()
                } else {
                    format!("{label}_{}", aggregate.name())
                }));
            }
        }
        let outer_keys = (0..keys.len()).map(ast::Expr::Position).collect();
        let by_value = self.group(
            input,
            [keys, vec![pivot.column.clone().alias("value")]].concat(),
            aggregates,
        )?;
        self.group(by_value, outer_keys, cells)
    }

    pub(super) fn unpivot(&mut self, mut input: Relation, unpivot: &Unpivot) -> Result<Relation> {
        let groups = unpivot.values.clone().unwrap_or_else(|| {
            self.unmentioned(&input, unpivot.ids.iter().flatten())
                .into_iter()
                .map(|it| (vec![it], None))
                .collect()
        });
        let ids = unpivot.ids.clone().unwrap_or_else(|| {
            self.unmentioned(&input, groups.iter().flat_map(|(columns, _)| columns))
        });
        let mut cx = Context::new(&input.scope);
        let mut columns =
            Vec::from_iter(self.items(&mut cx, &ids)?.into_iter().map(|it| cx.column(it)));
        let mut rows = Vec::new();
        for (group, label) in &groups {
            for values in self.items(&mut cx, group)?.chunks(unpivot.value_names.len()) {
                let label = label
                    .clone()
                    .unwrap_or_else(|| Vec::from_iter(values.iter().map(|it| it.name())).join("_"));
                rows.push(Vec::from_iter(
                    [Expr::text(&label)].into_iter().chain(values.iter().map(|it| it.expr.clone())),
                ));
            }
        }
        if rows.is_empty() || rows.iter().any(|row| row.len() != 1 + unpivot.value_names.len()) {
            return Err(analysis!(
                "UNPIVOT_REQUIRES_VALUE_COLUMNS",
                "UNPIVOT needs {} columns for each of its rows.",
                unpivot.value_names.len()
            ));
        }
        let mut added = Vec::new();
        for (at, name) in [&unpivot.label_name].into_iter().chain(&unpivot.value_names).enumerate()
        {
            let ty =
                self.b.unify("UNPIVOT", rows.iter_mut().map(|row| &mut row[at]), Text::Refused);
            added.push(Attribute::new(
                name,
                ty.map_err(|error| {
                    analysis!("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "{}", error.message())
                })?,
            ));
            columns.push(Column::new(
                name,
                added[at].clone(),
                rows.iter().any(|row| row[at].nullable),
            ));
        }
        let has_a_value = Expr::any(
            added[1..]
                .iter()
                .map(|it| self.b.call("isnotnull", [it.expr()]))
                .collect::<Result<Vec<_>>>()?,
        );
        input.plan =
            self.place(input.plan, cx.hoisted)?.then(Operator::Expand { output: added, rows });
        input.scope.columns = columns;
        Ok(if unpivot.keeps_nulls {
            input
        } else {
            input.then(Operator::Filter(vec![has_a_value]))
        })
    }

    /// It runs a query.
    pub(super) fn transpose(
        &mut self,
        input: Relation,
        index: Option<&ast::Expr>,
    ) -> Result<Relation> {
        let (index, others) = match index {
            Some(index) => (index.clone(), self.unmentioned(&input, [index])),
            None => (
                ast::Expr::Position(0),
                (1..input.scope.columns.len()).map(ast::Expr::Position).collect(),
            ),
        };
        let chosen = self.project(input, [vec![index], others].concat())?;
        let chosen = self
            .step(chosen, &Step::Filter(ast::Expr::call("isnotnull", [ast::Expr::Position(0)])))?;
        let (before, mut values) =
            (chosen.fields(), Vec::from_iter(chosen.scope.columns.iter().map(Column::expr)));
        let ty = self
            .b
            .unify("transpose", &mut values[1..], Text::Refused)
            .map_err(|error| analysis!("TRANSPOSE_NO_LEAST_COMMON_TYPE", "{}", error.message()))?;
        let mut rows = self.session.rows_for(
            self.frame,
            chosen
                .with_values(values)
                .then(Operator::Limit { skip: 0, count: Some(MOST_TRANSPOSED + 1) }),
        )?;
        if rows.len() > MOST_TRANSPOSED {
            return Err(analysis!(
                "TRANSPOSE_EXCEED_ROW_LIMIT",
                "At most {MOST_TRANSPOSED} rows can become columns."
            ));
        }
        rows.sort_by(|a, b| a[0].cmp(&b[0]));
        let printer = Printer::new(self.b.env.zone()?);
        let fields = rows
            .iter()
            .map(|row| Field::new(printer.text(&row[0], &before[0].ty), ty.clone(), true));
        let row = |at: usize| {
            [before[at].name.clone().into()]
                .into_iter()
                .chain(rows.iter().map(|row| row[at].clone()))
                .collect()
        };
        Relation::rows(
            &Vec::from_iter([Field::new("key", Type::String, false)].into_iter().chain(fields)),
            (1..before.len()).map(row).collect(),
        )
    }
}
