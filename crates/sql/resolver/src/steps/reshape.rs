//! `UNPIVOT` and `transpose`, which turn columns into rows.

use firesteel_functions::cast::Printer;
use firesteel_functions::coercion::Text;
use firesteel_functions::{Attribute, Expr};
use firesteel_parser::ast::{self, Unpivot};
use firesteel_plan::{ColumnSet, Operator};
use firesteel_types::{Field, Result, Type, Value, analysis};

use crate::expressions::{ExprContext, Resolved};
use crate::{Column, Relation, Resolver};

const MOST_TRANSPOSED_ROWS: usize = 500;

/// The columns whose values make one row, and the label of that row if it was given one.
type ValueGroup = (Vec<ast::Expr>, Option<String>);

impl Resolver<'_> {
    /// The columns that none of `exprs` names, by their positions.
    pub(super) fn unmentioned_columns<'e>(
        &self,
        input: &Relation,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Vec<ast::Expr> {
        let mut mentioned = ColumnSet::default();
        for expr in exprs {
            expr.any(&mut |part| {
                if let ast::Expr::Column(name, _) = part
                    && let Ok(Some(found)) = input.scope.find(name, self.settings())
                {
                    mentioned.insert(found.column.identity);
                }
                false
            });
        }
        let columns = input.scope.columns.iter().enumerate();
        let unmentioned = columns.filter(|(_, column)| !mentioned.contains(&column.identity));
        unmentioned.map(|(position, _)| ast::Expr::Position(position)).collect()
    }

    /// Of the ids and the values, the list that is left out has every column not in the other.
    pub(super) fn unpivot(&mut self, input: Relation, unpivot: &Unpivot) -> Result<Relation> {
        let groups: Vec<ValueGroup> = unpivot.values.clone().unwrap_or_else(|| {
            let columns = self.unmentioned_columns(&input, unpivot.ids.iter().flatten());
            columns.into_iter().map(|column| (vec![column], None)).collect()
        });
        let ids = unpivot.ids.clone().unwrap_or_else(|| {
            self.unmentioned_columns(&input, groups.iter().flat_map(|(columns, _)| columns))
        });

        let Relation { plan, mut scope } = input;
        let mut context = ExprContext::new(&scope);
        let ids = self.items(&mut context, &ids)?;
        let mut columns: Vec<Column> = ids.into_iter().map(|id| context.column(id)).collect();
        let mut rows = self.unpivoted_rows(&mut context, &groups, unpivot.value_names.len())?;

        let mut output = Vec::new();
        for (position, name) in
            std::iter::once(&unpivot.label_name).chain(&unpivot.value_names).enumerate()
        {
            let values = rows.iter_mut().map(|row| &mut row[position]);
            let ty = self.builder.unify("UNPIVOT", values, Text::Refused).map_err(|error| {
                analysis!("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "{}", error.message())
            })?;
            let attr = Attribute::new(name, ty);
            columns.push(Column::new(
                name,
                attr.clone(),
                rows.iter().any(|row| row[position].nullable),
            ));
            output.push(attr);
        }
        let mut conditions = Vec::new();
        if !unpivot.keeps_nulls {
            let are_present =
                output[1..].iter().map(|value| self.builder.call("isnotnull", [value.expr()]));
            conditions.push(Expr::any(are_present.collect::<Result<Vec<_>>>()?));
        }
        let expanded = self.place(plan, context.hoisted)?.then(Operator::Expand { output, rows });
        scope.columns = columns;
        Ok(Relation { plan: expanded.then(Operator::Filter(conditions)), scope })
    }

    /// Each row has a label, and then `width` values.
    fn unpivoted_rows(
        &mut self,
        context: &mut ExprContext<'_>,
        groups: &[ValueGroup],
        width: usize,
    ) -> Result<Vec<Vec<Expr>>> {
        let mut rows = Vec::new();
        for (group, label) in groups {
            // A star can stand for the columns of several rows.
            for values in self.items(context, group)?.chunks(width) {
                let names = || values.iter().map(Resolved::name).collect::<Vec<_>>().join("_");
                let mut row = vec![Expr::text(&label.clone().unwrap_or_else(names))];
                row.extend(values.iter().map(|value| value.expr.clone()));
                rows.push(row);
            }
        }
        if rows.is_empty() || rows.iter().any(|row| row.len() != 1 + width) {
            return Err(analysis!(
                "UNPIVOT_REQUIRES_VALUE_COLUMNS",
                "UNPIVOT needs {width} columns for each of its rows."
            ));
        }
        Ok(rows)
    }

    /// The values of `index`, or of the first column, name the new columns. So this runs a query.
    pub(super) fn transpose(
        &mut self,
        input: Relation,
        index: Option<&ast::Expr>,
    ) -> Result<Relation> {
        let items = match index {
            Some(index) => {
                [vec![index.clone()], self.unmentioned_columns(&input, [index])].concat()
            }
            None => (0..input.scope.columns.len().max(1)).map(ast::Expr::Position).collect(),
        };
        let index_first = self.project(input, items)?;
        let indexed =
            self.filter(index_first, &ast::Expr::call("isnotnull", [ast::Expr::Position(0)]))?;
        let old_fields = indexed.fields();
        let mut values = indexed.exprs();
        let value_type = self
            .builder
            .unify("transpose", &mut values[1..], Text::Refused)
            .map_err(|error| analysis!("TRANSPOSE_NO_LEAST_COMMON_TYPE", "{}", error.message()))?;
        let mut old_rows = self.rows_now(
            indexed.with_values(values).then(Operator::limit(MOST_TRANSPOSED_ROWS + 1)),
        )?;
        if old_rows.len() > MOST_TRANSPOSED_ROWS {
            return Err(analysis!(
                "TRANSPOSE_EXCEED_ROW_LIMIT",
                "At most {MOST_TRANSPOSED_ROWS} rows can become columns."
            ));
        }
        old_rows.sort_by(|first, second| first[0].cmp(&second[0]));

        let printer = Printer::new(self.builder.env.zone()?);
        let mut fields = vec![Field::new("key", Type::String, false)];
        for old_row in &old_rows {
            fields.push(Field::new(
                printer.text(&old_row[0], &old_fields[0].ty),
                value_type.clone(),
                true,
            ));
        }
        let mut rows = Vec::new();
        for (position, old_field) in old_fields.iter().enumerate().skip(1) {
            let mut row = vec![Value::from(old_field.name.clone())];
            row.extend(old_rows.iter().map(|old_row| old_row[position].clone()));
            rows.push(row);
        }
        Relation::rows(&fields, rows)
    }
}
