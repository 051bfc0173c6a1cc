//! `CHAR(n)` and `VARCHAR(n)` in tables. Both are text, with the declared type in a note on the column.

use firesteel_functions::Expr;
use firesteel_parser::TextBound;
use firesteel_types::{Field, Result};

use crate::{Relation, Request};

impl Request<'_> {
    /// Makes a value that is to be stored in `column` fail if it is too long, and pads its `CHAR`s.
    pub(super) fn fit_to_bounds(&self, value: Expr, column: &Field) -> Result<Expr> {
        self.map_bounded(value, column, |text, bound| {
            let (length, is_padded) = match bound {
                TextBound::Char(length) => (length, true),
                TextBound::Varchar(length) => (length, false),
            };
            self.builder
                .call("__bounded", [text, Expr::int(length.into()), Expr::boolean(is_padded)])
        })
    }

    /// Pads the `CHAR`s of a table's rows, since something else may have written its files.
    pub(in crate::session) fn pad_on_read(&self, rows: Relation) -> Result<Relation> {
        let padded = |text: Expr, bound| match bound {
            TextBound::Char(length) => {
                let template = "if(length(a) < b, rpad(a, b), a)";
                self.builder.expand(template, &[text, Expr::int(length.into())])
            }
            TextBound::Varchar(_) => Ok(text),
        };
        let columns = &rows.scope.columns;
        let values = columns.iter().map(|it| self.map_bounded(it.expr(), &it.field(), padded));
        let values = values.collect::<Result<Vec<_>>>()?;
        if columns.iter().zip(&values).all(|(column, value)| column.expr() == *value) {
            return Ok(rows);
        }
        Ok(rows.with_values(values))
    }

    fn map_bounded(
        &self,
        value: Expr,
        column: &Field,
        change: impl Fn(Expr, TextBound) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut bounds = firesteel_parser::text_bounds(column).into_iter();
        if bounds.len() == 0 {
            return Ok(value);
        }
        self.builder.map_texts(value, &mut |text| match bounds.next().flatten() {
            Some(bound) => change(text, bound),
            None => Ok(text),
        })
    }
}
