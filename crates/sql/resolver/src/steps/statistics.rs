//! `describe`, `summary`, `crosstab` and `freqItems`.

use firesteel_functions::Expr;
use firesteel_parser::ast::{self, Call, Mode, Pivot, Statistic};
use firesteel_parser::parse_name;
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, Value, analysis};

use crate::scope::attrs;
use crate::{Column, Relation, Resolver};

fn column(name: &str) -> Result<ast::Expr> {
    Ok(ast::Expr::Column(parse_name(name)?, None))
}

fn count_rows() -> ast::Expr {
    ast::Expr::call("count", [ast::Expr::star()])
}

impl Resolver<'_> {
    pub(super) fn statistic(
        &mut self,
        mut input: Relation,
        statistic: &Statistic,
    ) -> Result<Relation> {
        match statistic {
            Statistic::Summary { columns, statistics } => {
                if !columns.is_empty() {
                    let items = columns.iter().map(|name| column(name)).collect::<Result<_>>()?;
                    input = self.project(input, items)?;
                }
                self.summary(input, statistics)
            }
            Statistic::Crosstab(down, across) => self.crosstab(input, down, across),
            Statistic::FrequentItems(names, support) => self.frequent_items(input, names, *support),
        }
    }

    /// One aggregate computes every cell, and its single row is then dealt into a row for each
    /// statistic.
    fn summary(&mut self, input: Relation, statistics: &[String]) -> Result<Relation> {
        let mut described: Vec<(usize, Field)> = input.fields().into_iter().enumerate().collect();
        described.retain(|(_, field)| field.ty.is_numeric() || field.ty == Type::String);
        // The count is there so that the query aggregates even if there is nothing to describe.
        let mut cells = vec![count_rows()];
        for statistic in statistics {
            for (position, field) in &described {
                cells.push(
                    summary_cell(statistic, ast::Expr::Position(*position), &field.ty)?
                        .cast(Type::String),
                );
            }
        }
        let totals = self.group(input, Vec::new(), cells)?;

        let mut values = totals.exprs().into_iter().skip(1);
        let mut rows = Vec::new();
        for statistic in statistics {
            let mut row = vec![Expr::text(statistic)];
            row.extend(values.by_ref().take(described.len()));
            rows.push(row);
        }
        let names = std::iter::once("summary")
            .chain(described.iter().map(|(_, field)| field.name.as_str()));
        let columns: Vec<Column> =
            names.map(|name| Column::of(&Field::new(name, Type::String, true))).collect();
        Ok(Relation::new(
            totals.plan.then(Operator::Expand { output: attrs(&columns), rows }),
            columns,
        ))
    }

    /// Counts the rows for each pair of values of two columns.
    fn crosstab(&mut self, input: Relation, down: &str, across: &str) -> Result<Relation> {
        let as_text = |name: &str| -> Result<ast::Expr> {
            Ok(ast::Expr::call(
                "coalesce",
                [column(name)?.cast(Type::String), ast::Expr::text("null")],
            ))
        };
        let pivot = Pivot {
            keys: Some(vec![as_text(down)?.alias(format!("{down}_{across}"))]),
            column: as_text(across)?,
            values: Vec::new(),
            aggregates: vec![count_rows()],
        };
        let counts = self.pivot(input, &pivot)?;
        self.fill_nulls(counts, &[], &[ast::Expr::long(0)])
    }

    /// Runs queries for the values that are in at least the share `support` of the rows.
    fn frequent_items(
        &mut self,
        input: Relation,
        names: &[String],
        support: f64,
    ) -> Result<Relation> {
        let total = self.group(input.clone(), Vec::new(), vec![count_rows()])?;
        let least_count = self.rows_now(total)?[0][0].int().unwrap_or(0) as f64 * support;
        let is_frequent =
            ast::Expr::call(">=", [ast::Expr::Position(1), ast::Expr::double(least_count)]);
        let mut fields = Vec::new();
        let mut row = Vec::new();
        for name in names {
            let counts = self.group(input.clone(), vec![column(name)?], vec![count_rows()])?;
            let frequent = self.filter(counts, &is_frequent)?;
            let list_type = Type::array(frequent.attrs()[0].ty.clone(), true);
            fields.push(Field::new(format!("{name}_freqItems"), list_type, false));
            let values =
                self.rows_now(frequent)?.into_iter().map(|mut counted| counted.swap_remove(0));
            row.push(values.collect::<Value>());
        }
        Relation::rows(&fields, vec![row])
    }
}

/// The aggregate that computes one statistic of one column.
fn summary_cell(statistic: &str, value: ast::Expr, ty: &Type) -> Result<ast::Expr> {
    let number = match ty {
        Type::String => ast::Expr::Cast(Box::new(value.clone()), Type::Double, Some(Mode::Try)),
        _ => value.clone(),
    };
    if let Some(percent) = statistic.strip_suffix('%').and_then(|digits| digits.parse::<f64>().ok())
    {
        return Ok(ast::Expr::call(
            "percentile_approx",
            [number, ast::Expr::double(percent / 100.0)],
        ));
    }
    match statistic.to_lowercase().as_str() {
        name @ ("count" | "min" | "max" | "approx_count_distinct") => {
            Ok(ast::Expr::call(name, [value]))
        }
        name @ ("mean" | "stddev") => Ok(ast::Expr::call(name, [number])),
        "count_distinct" => {
            Ok(ast::Expr::Call(Box::new(Call { distinct: true, ..Call::new("count", [value]) })))
        }
        _ => Err(analysis!(
            "UNRECOGNIZED_STATISTIC",
            "{statistic} is not count, mean, stddev, min, max, count_distinct or a percentage."
        )),
    }
}
