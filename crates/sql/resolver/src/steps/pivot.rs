//! `PIVOT`, as two aggregates. The first groups by the keys and the pivot column. The second groups
//! by the keys alone, and picks each value's results into columns of their own.
//!
//! Spark has two plans for a pivot, and their answers differ. If all aggregates give numbers or
//! booleans, a cell without rows is null, even for a count. Otherwise each cell aggregates the whole
//! group with the other cells' values as nulls: an empty count is then 0, and `first` and `last`
//! skip nulls.

use firesteel_functions::Expr;
use firesteel_functions::cast::Printer;
use firesteel_parser::ast::{self, Call, Pivot};
use firesteel_plan::Operator;
use firesteel_types::{Result, Type, Value, analysis, with_stack};

use crate::expressions::ExprContext;
use crate::{Relation, Resolver};

impl Resolver<'_> {
    pub(super) fn pivot(&mut self, input: Relation, pivot: &Pivot) -> Result<Relation> {
        let keys = match &pivot.keys {
            Some(keys) => keys.clone(),
            None => {
                self.unmentioned_columns(&input, pivot.aggregates.iter().chain([&pivot.column]))
            }
        };
        let values = if pivot.values.is_empty() {
            self.distinct_values(&input, &pivot.column)?
        } else {
            pivot.values.clone()
        };

        // These are resolved only for their types and names.
        let mut context = ExprContext::allowing_aggregates(&input.scope);
        let value_type = self.value(&mut context, &pivot.column)?.ty;
        let results = self.items(&mut context, &pivot.aggregates)?;
        let empty_cells_are_null = results
            .iter()
            .all(|result| result.expr.ty.is_numeric() || result.expr.ty == Type::Boolean);
        let mut aggregates = pivot.aggregates.clone();
        let mut empty_cells = vec![None; results.len()];
        if !empty_cells_are_null {
            aggregates.iter_mut().for_each(make_first_and_last_skip_nulls);
            empty_cells = results.iter().map(|result| value_for_no_rows(&result.expr)).collect();
        }

        // The first aggregate's columns are the keys, the pivot column and then the results.
        let pivot_position = keys.len();
        let mut cells = Vec::new();
        for value in &values {
            let label = self.label(value)?;
            let typed_value = value.without_alias().clone().cast(value_type.clone());
            let has_this_value =
                ast::Expr::call("<=>", [ast::Expr::Position(pivot_position), typed_value]);
            for (index, result) in results.iter().enumerate() {
                let name = if results.len() == 1 {
                    label.clone()
                } else {
                    format!("{label}_{}", result.name())
                };
                let column = ast::Expr::Position(pivot_position + 1 + index);
                cells.push(cell(column, &has_this_value, empty_cells[index].as_ref()).alias(name));
            }
        }
        let second_keys = (0..keys.len()).map(ast::Expr::Position).collect();
        let first_keys = [keys, vec![pivot.column.clone().alias("value")]].concat();
        let by_value = self.group(input, first_keys, aggregates)?;
        self.group(by_value, second_keys, cells)
    }

    /// Runs a query for the column's values, and gives them in order.
    fn distinct_values(&mut self, input: &Relation, column: &ast::Expr) -> Result<Vec<ast::Expr>> {
        let most = self.session.settings().number("spark.sql.pivotMaxValues")?;
        let distinct =
            self.group(input.clone(), vec![column.clone().alias("value")], Vec::new())?;
        let ty = distinct.attrs()[0].ty.clone();
        let mut values = self.rows_now(distinct.then(Operator::limit(most + 1)))?.concat();
        if values.len() > most {
            return Err(analysis!(
                "TOO_MANY_PIVOT_VALUES",
                "The column has more than {most} values. List those that you want, or raise \
                 spark.sql.pivotMaxValues."
            ));
        }
        values.sort();
        Ok(values.into_iter().map(|value| ast::Expr::Literal(value, ty.clone())).collect())
    }

    /// What a value's columns are named after.
    fn label(&mut self, value: &ast::Expr) -> Result<String> {
        if let ast::Expr::Alias(_, names, _) = value {
            return Ok(names[0].clone());
        }
        let value = self.constant(value)?;
        Ok(Printer::new(self.builder.env.zone()?)
            .text(value.value().unwrap_or(&Value::Null), &value.ty))
    }
}

/// Picks `result` from the group's row that meets `condition`. Without one, it is `if_empty` or null.
fn cell(result: ast::Expr, condition: &ast::Expr, if_empty: Option<&ast::Expr>) -> ast::Expr {
    let filtered = |function: &str, arg: ast::Expr| {
        ast::Expr::Call(Box::new(Call {
            filter: Some(condition.clone()),
            ..Call::new(function, [arg])
        }))
    };
    let value = filtered("first", result);
    let Some(if_empty) = if_empty else { return value };
    let has_rows = ast::Expr::call(">", [filtered("count", ast::Expr::int(1)), ast::Expr::int(0)]);
    ast::Expr::call("if", [has_rows, value, if_empty.clone()])
}

/// What an expression over aggregates gives for no rows, unless that is null.
fn value_for_no_rows(result: &Expr) -> Option<ast::Expr> {
    let aggregates = result.attrs();
    let mut constant = result.clone();
    constant.replace(&mut |part| {
        aggregates.contains(part.attr()?).then(|| Expr::null(part.ty.clone()))
    });
    let value = constant.evaluate_once().ok().filter(|value| !value.is_null())?;
    Some(ast::Expr::Literal(value, result.ty.clone()))
}

fn make_first_and_last_skip_nulls(expr: &mut ast::Expr) {
    with_stack(|| match expr {
        ast::Expr::Alias(inner, ..) | ast::Expr::Cast(inner, ..) => {
            make_first_and_last_skip_nulls(inner)
        }
        ast::Expr::Call(call) => match call.name.to_lowercase().as_str() {
            "first" | "first_value" | "last" | "last_value" => {
                call.args.truncate(1);
                call.ignore_nulls = true;
            }
            _ => call.args.iter_mut().for_each(make_first_and_last_skip_nulls),
        },
        _ => {}
    })
}
