//! `CHAR(n)` and `VARCHAR(n)` in tables. Both are text, with the declared type in a note on the column.

use firesteel_functions::{Builder, Expr};
use firesteel_parser::TextBound;
use firesteel_types::{Field, Result};

use crate::Relation;

/// Makes a value that is to be stored in `column` fail if it is too long, and pads its `CHAR`s.
pub(super) fn fit_to_bounds(builder: &Builder, value: Expr, column: &Field) -> Result<Expr> {
    map_bounded(builder, value, column, |text, bound| {
        let (length, is_padded) = match bound {
            TextBound::Char(length) => (length, true),
            TextBound::Varchar(length) => (length, false),
        };
        builder.call("__bounded", [text, Expr::int(length.into()), Expr::boolean(is_padded)])
    })
}

impl Relation {
    /// Pads the `CHAR`s of a table's rows, since something else may have written its files.
    pub fn with_padded_chars(self, builder: &Builder) -> Result<Self> {
        let pad = |text: Expr, bound| match bound {
            TextBound::Char(length) => builder
                .expand("if(length(a) < b, rpad(a, b), a)", &[text, Expr::int(length.into())]),
            TextBound::Varchar(_) => Ok(text),
        };
        let mut values = Vec::new();
        for column in &self.scope.columns {
            values.push(map_bounded(builder, column.expr(), &column.field(), pad)?);
        }
        Ok(self.with_values(values))
    }
}

/// Applies `change` to each text within `value` that `column` declares a bound for.
fn map_bounded(
    builder: &Builder,
    value: Expr,
    column: &Field,
    change: impl Fn(Expr, TextBound) -> Result<Expr>,
) -> Result<Expr> {
    let bounds = firesteel_parser::text_bounds(column);
    if bounds.is_empty() {
        return Ok(value);
    }
    let mut bounds = bounds.into_iter();
    builder.map_texts(value, &mut |text| match bounds.next().flatten() {
        Some(bound) => change(text, bound),
        None => Ok(text),
    })
}
