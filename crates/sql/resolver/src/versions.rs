//! Reads of a table's other versions, and the queries and conditions that a table needs for itself.

use std::sync::Arc;

use firesteel_functions::{Attribute, Expr, Meaning};
use firesteel_parser::ast::{self, Options, Query, Rel};
use firesteel_plan::{Operator, Write};
use firesteel_tables::{Table, TableWrite, VersionedTable};
use firesteel_types::{Result, Type, Value, analysis, quote_all, unsupported};

use crate::expressions::ExprContext;
use crate::{Column, Relation, Resolver, Scope};

/// The same table, or else the refusal of `what` for one that keeps no history.
pub fn as_versioned<'a>(table: &'a dyn Table, what: &str) -> Result<&'a dyn VersionedTable> {
    table
        .as_versioned()
        .ok_or_else(|| unsupported!("{what} for {}, which is not a Delta table", table.name()))
}

impl Resolver<'_> {
    /// Opens the table that a statement names. It fails for a view.
    pub(crate) fn open_named(&self, name: &[String]) -> Result<Arc<dyn Table>> {
        let (qualified, _) = self.session.get_table(name)?;
        qualified.catalog.open_table(self.session, &qualified.identifier)
    }

    pub(crate) fn versioned_table(
        &mut self,
        name: &[String],
        options: &[(String, ast::Expr)],
    ) -> Result<Relation> {
        let table = self.open_named(name)?;
        let Some(versioned) = table.as_versioned() else {
            return Err(match options {
                [] => analysis!(
                    "DELTA_MISSING_DELTA_TABLE",
                    "{} is not a Delta table.",
                    quote_all(name)
                ),
                _ => analysis!(
                    "UNSUPPORTED_FEATURE.TIME_TRAVEL",
                    "{} is not a Delta table, so it has no other versions and takes no options.",
                    quote_all(name)
                ),
            });
        };
        let mut texts = Options::new();
        for (option, value) in options {
            texts.insert(option.clone(), self.option_text(value)?);
        }
        let rows = Relation::scan(versioned.with_options(self.session, &texts)?);
        Ok(rows.with_padded_chars(&self.builder)?.qualified(&self.session.qualify(name).parts()))
    }

    /// A constant, as a reader's option would spell it.
    pub(crate) fn option_text(&mut self, value: &ast::Expr) -> Result<String> {
        match self.constant(&value.clone().cast(Type::String))?.value() {
            Some(Value::Text(text)) => Ok(text.clone()),
            _ => Err(analysis!(
                "INVALID_TIME_TRAVEL_TIMESTAMP_EXPR.INPUT",
                "A version or a time cannot be null."
            )),
        }
    }

    /// `table_changes(table, start [, end])`. Each bound is a version or a time.
    pub(crate) fn table_changes(
        &mut self,
        args: &[ast::Expr],
        name_of: fn(&str) -> Result<ast::Name>,
    ) -> Result<Relation> {
        let ([table, _] | [table, _, _]) = args else {
            return Err(analysis!(
                "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                "`table_changes` takes a table's name, a first version or time, and perhaps a last."
            ));
        };
        let name = name_of(&self.option_text(table)?)?;
        let mut options = vec![("readchangefeed".to_owned(), ast::Expr::boolean(true))];
        for (end, bound) in ["starting", "ending"].iter().zip(&args[1..]) {
            let unit = if self.constant(bound)?.ty.is_integral() { "version" } else { "timestamp" };
            options.push((format!("{end}{unit}"), bound.clone()));
        }
        self.versioned_table(&name, &options)
    }

    /// A write of the query that `shape` makes of all the rows of `table`.
    pub fn write_from(
        &mut self,
        table: Arc<dyn Table>,
        shape: &dyn Fn(Query) -> Query,
        target: Arc<dyn TableWrite>,
    ) -> Result<Relation> {
        const NAME: &str = "rows";
        self.ctes.push((NAME.to_owned(), Relation::scan(table)));
        let rows = self.query(&shape(Rel::Table(vec![NAME.to_owned()]).into()))?;
        let write = Operator::Write(Write { target, columns: rows.attrs() });
        Ok(Relation::new(rows.plan.then(write), Vec::new()))
    }

    /// A condition that can be tested on a batch of `columns`, with no plan around it.
    pub fn row_condition(&mut self, written: &ast::Expr, columns: &[Attribute]) -> Result<Expr> {
        let named = |attr: &Attribute| Column::new(&attr.name, attr.clone(), true);
        let scope = Scope::of(columns.iter().map(named).collect());
        let mut context = ExprContext::new(&scope);
        let mut condition = self.condition(&mut context, written)?;
        if !context.hoisted.is_empty() || condition.is_volatile() {
            return Err(analysis!(
                "DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT",
                "This condition must depend on one row alone. It cannot have a subquery, a window, \
                 a Python function or a random number."
            ));
        }
        let now = self.builder.call("now", [])?.evaluate_once()?;
        condition.replace(&mut |part| {
            let is_the_time = part.meaning() == Some(Meaning::CurrentTime);
            is_the_time.then(|| Expr::literal(now.clone(), part.ty.clone()))
        });
        Ok(condition)
    }
}
