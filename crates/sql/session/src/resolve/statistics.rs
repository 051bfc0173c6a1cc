//! `describe`, `summary`, `crosstab` and `freqItems`.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Mode, Pivot, Statistic, Step};
use firesteel_parser::parse_name;
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, Value, analysis};

use super::scope::attrs;
use super::{Column, Relation, Resolver};

fn column(name: &str) -> Result<ast::Expr> {
    Ok(ast::Expr::Column(parse_name(name)?, None))
}

fn count_rows() -> ast::Expr {
    ast::Expr::call("count", [ast::Expr::star()])
}

impl Resolver<'_> {
    pub(super) fn statistic(&mut self, input: Relation, statistic: &Statistic) -> Result<Relation> {
        match statistic {
            Statistic::Summary { columns, statistics } if columns.is_empty() => {
                self.summary(input, statistics)
            }
            Statistic::Summary { columns, statistics } => {
                let chosen = self.project(
                    input,
                    columns.iter().map(|name| column(name)).collect::<Result<_>>()?,
                )?;
                self.summary(chosen, statistics)
            }
            Statistic::Crosstab(rows, columns) => {
                let text = |name| {
                    Ok::<_, firesteel_types::Error>(ast::Expr::call(
                        "coalesce",
                        [column(name)?.cast(Type::String), ast::Expr::text("null")],
                    ))
                };
                let (keys, aggregates) = (
                    Some(vec![text(rows)?.alias(format!("{rows}_{columns}"))]),
                    vec![count_rows()],
                );
                let counts = self.pivot(
                    input,
                    &Pivot { keys, column: text(columns)?, values: Vec::new(), aggregates },
                )?;
                self.step(counts, &Step::FillNulls(Vec::new(), vec![ast::Expr::long(0)]))
            }
            Statistic::FrequentItems(names, support) => {
                let total = self.group(input.clone(), Vec::new(), vec![count_rows()])?;
                let least = self.session.rows_for(self.frame, total)?[0][0].int().unwrap_or(0)
                    as f64
                    * support;
                let (mut fields, mut row) = (Vec::new(), Vec::new());
                for name in names {
                    let counts =
                        self.group(input.clone(), vec![column(name)?], vec![count_rows()])?;
                    let frequent = self.filter(
                        counts,
                        &ast::Expr::call(">=", [ast::Expr::Position(1), ast::Expr::double(least)]),
                    )?;
                    fields.push(Field::new(
                        format!("{name}_freqItems"),
                        Type::array(frequent.attrs()[0].ty.clone(), true),
                        false,
                    ));
                    row.push(Value::from_iter(
                        self.session
                            .rows_for(self.frame, frequent)?
                            .into_iter()
                            .map(|mut it| it.swap_remove(0)),
                    ));
                }
                Relation::rows(&fields, vec![row])
            }
        }
    }

    fn summary(&mut self, input: Relation, statistics: &[String]) -> Result<Relation> {
        let described = Vec::from_iter(
            input
                .fields()
                .into_iter()
                .enumerate()
                .filter(|(_, it)| it.ty.is_numeric() || it.ty == Type::String),
        );
        let mut cells = vec![count_rows()];
        for name in statistics {
            for (at, field) in &described {
                let value = ast::Expr::Position(*at);
                let number = if field.ty == Type::String {
                    ast::Expr::Cast(Box::new(value.clone()), Type::Double, Some(Mode::Try))
                } else {
                    value.clone()
                };
                let cell = match (
                    &*name.to_lowercase(),
                    name.strip_suffix('%').and_then(|it| it.parse::<f64>().ok()),
                ) {
                    (_, Some(percent)) => ast::Expr::call(
                        "percentile_approx",
                        [number, ast::Expr::double(percent / 100.0)],
                    ),
                    (name @ ("count" | "min" | "max"), _) => ast::Expr::call(name, [value]),
                    (name @ ("mean" | "stddev"), _) => ast::Expr::call(name, [number]),
                    ("approx_count_distinct", _) => {
                        ast::Expr::call("approx_count_distinct", [value])
                    }
                    ("count_distinct", _) => ast::Expr::Call(Box::new(ast::Call {
                        distinct: true,
                        ..ast::Call::new("count", [value])
                    })),
                    _ => {
                        return Err(analysis!(
                            "UNRECOGNIZED_STATISTIC",
                            "{name} is not count, mean, stddev, min, max, count_distinct or a percentage."
                        ));
                    }
                };
                cells.push(cell.cast(Type::String));
            }
        }
        let totals = self.group(input, Vec::new(), cells)?;
        let mut values = totals.scope.columns.iter().skip(1).map(Column::expr);
        let rows = statistics
            .iter()
            .map(|name| {
                [Expr::text(name)]
                    .into_iter()
                    .chain(values.by_ref().take(described.len()))
                    .collect()
            })
            .collect();
        let names = ["summary"].into_iter().chain(described.iter().map(|(_, field)| &*field.name));
        let columns =
            Vec::from_iter(names.map(|name| Column::of(&Field::new(name, Type::String, true))));
        Ok(Relation::new(
            totals.plan.then(Operator::Expand { output: attrs(&columns), rows }),
            columns,
        ))
    }
}
