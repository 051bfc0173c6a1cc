//! Where an expression stands, and what resolving it gives.

use std::sync::Arc;

use firesteel_functions::Expr;
use firesteel_parser::ast;
use firesteel_types::{Error, Result, analysis, nearest, quote_all, unsupported};

use crate::clauses::Aggregation;
use crate::hoist::Hoisted;
use crate::{Column, Scope};

/// The names that an expression can see, and what it has asked for besides its value.
pub(crate) struct ExprContext<'a> {
    /// The columns of the clause's input.
    pub(crate) scope: &'a Scope,
    /// The items of the `SELECT` so far.
    pub(crate) aliases: Vec<Column>,
    /// Whether an alias comes before a column of its name, as it does after the items.
    pub(crate) prefers_aliases: bool,
    /// Whether it can read columns that earlier steps left out, as a filter or a sort can.
    pub(crate) sees_dropped: bool,
    pub(crate) is_join_condition: bool,
    /// Whether a column that is on both sides of a self-join means the left side's.
    pub(crate) takes_the_left_side: bool,
    /// Those of the lambdas around it, with the innermost last.
    pub(crate) lambda_parameters: Vec<(String, Expr)>,
    /// What the `WINDOW` clause names.
    pub(crate) windows: &'a [(String, ast::Window)],
    /// The operators that it needs. In a query that aggregates, these go above the aggregate.
    pub(crate) hoisted: Hoisted,
    /// This is `None` where there may be no aggregate.
    pub(crate) aggregation: Option<Aggregation>,
    /// Whether this is a key or an aggregate's argument, and so is computed from the input's rows.
    pub(crate) is_below_aggregate: bool,
}

/// A typed expression, with what a column of it would be called.
pub(crate) struct Resolved {
    pub(crate) expr: Expr,
    /// How it appears within the name of a larger expression.
    pub(crate) text: String,
    /// Its name when it stands alone, if that is another.
    pub(crate) name: Option<String>,
    /// The column that it only names.
    pub(crate) column: Option<Column>,
    pub(crate) metadata: Option<Arc<str>>,
}

impl Resolved {
    pub(crate) fn new(expr: Expr, text: String) -> Self {
        Self { expr, text, name: None, column: None, metadata: None }
    }

    /// A column under its own name.
    pub(crate) fn of(column: &Column) -> Self {
        Self::spelled(column, &column.name)
    }

    /// A column as the query spelled it, which may be in another case.
    pub(crate) fn spelled(column: &Column, spelling: &str) -> Self {
        Self {
            expr: column.expr(),
            text: spelling.into(),
            name: Some(spelling.into()),
            column: Some(column.clone()),
            metadata: column.metadata.clone(),
        }
    }

    pub(crate) fn named(self, name: Option<String>) -> Self {
        Self { name, ..self }
    }

    pub(crate) fn aliased(self, name: &str, metadata: Option<&str>) -> Self {
        Self {
            text: format!("{} AS {name}", self.text),
            name: Some(name.into()),
            column: None,
            metadata: metadata.map(Arc::from).or(self.metadata),
            ..self
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.text)
    }
}

/// How each appears within the name of a larger expression.
pub(crate) fn texts(resolved: &[Resolved]) -> Vec<String> {
    resolved.iter().map(|item| item.text.clone()).collect()
}

impl<'a> ExprContext<'a> {
    /// A context that sees the columns of `scope`, and allows no aggregate.
    pub(crate) fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            aliases: Vec::new(),
            prefers_aliases: false,
            sees_dropped: false,
            is_join_condition: false,
            takes_the_left_side: false,
            lambda_parameters: Vec::new(),
            windows: &[],
            hoisted: Hoisted::default(),
            aggregation: None,
            is_below_aggregate: false,
        }
    }

    /// The same, for a filter or a sort.
    pub(crate) fn seeing_dropped(scope: &'a Scope) -> Self {
        Self { sees_dropped: true, ..Self::new(scope) }
    }

    /// The same, for a clause that may have aggregates.
    pub(crate) fn allowing_aggregates(scope: &'a Scope) -> Self {
        Self { aggregation: Some(Aggregation::default()), ..Self::new(scope) }
    }

    /// Where an operator goes if the expression being resolved needs one: below the aggregate, or
    /// above it.
    pub(crate) fn hoisted_here(&mut self) -> &mut Hoisted {
        match &mut self.aggregation {
            Some(aggregation) if self.is_below_aggregate => &mut aggregation.below,
            _ => &mut self.hoisted,
        }
    }

    /// Makes a column of an item.
    pub(crate) fn column(&mut self, resolved: Resolved) -> Column {
        let name: Arc<str> = resolved.name().into();
        let nullable = resolved.expr.nullable;
        let column = resolved.column.unwrap_or_else(|| {
            Column::new(&name, self.hoisted_here().column(&name, resolved.expr), nullable)
        });
        Column { name, metadata: resolved.metadata, ..column }
    }

    /// An operator computes a value for each row, and so not one for each call of a lambda.
    pub(crate) fn check_outside_lambda(&self, what: &str) -> Result<()> {
        if !self.lambda_parameters.is_empty() {
            return Err(unsupported!("{what} inside a lambda"));
        }
        Ok(())
    }

    /// The error for a name that means nothing here.
    pub(crate) fn unknown_column(&self, parts: &[String]) -> Error {
        let known = self.scope.columns.iter().chain(&self.aliases).map(|column| &column.name);
        let suggestion = nearest(&parts[parts.len() - 1], known);
        let class = if suggestion.is_empty() {
            "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION"
        } else {
            "UNRESOLVED_COLUMN.WITH_SUGGESTION"
        };
        let proposal =
            suggestion.trim_start_matches(" The nearest names are ").trim_end_matches('.');
        analysis!(class, "There is no column called {}.{suggestion}", quote_all(parts))
            .with("objectName", quote_all(parts))
            .with("proposal", proposal)
    }
}
