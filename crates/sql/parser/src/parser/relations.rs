//! What follows `FROM`: tables, joins, lateral views, samples and pivots.

use firesteel_types::Result;

use super::Parser;
use super::queries::rename_columns;
use crate::ast::{Expr, Join, JoinKind, JoinOn, Name, Pivot, Query, Rel, Sample, Step, Unpivot};

impl Parser<'_> {
    /// A table, and all that is joined to it.
    pub(super) fn joined_tables(&mut self) -> Result<Query> {
        let first = self.table_reference()?;
        self.joins(first)
    }

    /// Applies to `left` each join, lateral view, `PIVOT` or `UNPIVOT` that follows.
    pub(super) fn joins(&mut self, mut left: Query) -> Result<Query> {
        loop {
            self.count_chained_operator()?;
            let is_natural = self.eat("natural");
            left = if self.eat("lateral view") {
                self.lateral_view(left)?
            } else if self.eat(",") {
                let is_lateral = self.eat("lateral");
                let right = self.table_reference()?;
                let on = JoinOn::Condition(None);
                Join { left, right, kind: JoinKind::Inner, on, is_lateral }.query()
            } else if let Some(kind) = self.join_kind()? {
                let is_lateral = self.eat("lateral");
                let right = self.table_reference()?;
                let on = if is_natural { JoinOn::Natural } else { self.join_criteria()? };
                Join { left, right, kind, on, is_lateral }.query()
            } else if self.eat("pivot") {
                let pivot = self.parenthesized(Self::pivot)?;
                self.table_alias(Rel::then(left, Step::Pivot(Box::new(pivot))))?
            } else if self.eat("unpivot") {
                let unpivot = self.unpivot()?;
                self.table_alias(Rel::then(left, Step::Unpivot(Box::new(unpivot))))?
            } else {
                return Ok(left);
            };
        }
    }

    /// The keywords up to and including `JOIN`, if a join comes next.
    fn join_kind(&mut self) -> Result<Option<JoinKind>> {
        let side = self.eat_choice(&[
            ("inner", JoinKind::Inner),
            ("cross", JoinKind::Inner),
            ("left", JoinKind::Left),
            ("right", JoinKind::Right),
            ("full", JoinKind::Full),
        ]);
        let filtering = self.eat_choice(&[("semi", JoinKind::Semi), ("anti", JoinKind::Anti)]);
        let kind = filtering.or(side);
        if kind.is_none() && !self.sees("join") {
            return Ok(None);
        }
        self.eat("outer");
        self.expect("join")?;
        Ok(Some(kind.unwrap_or(JoinKind::Inner)))
    }

    /// `USING (columns)`, `ON condition`, or neither.
    fn join_criteria(&mut self) -> Result<JoinOn> {
        if self.eat("using") {
            return Ok(JoinOn::Using(self.parenthesized_list(Self::identifier)?));
        }
        Ok(JoinOn::Condition(self.parse_after("on", Self::expression)?))
    }

    /// `[OUTER] generator(…) [table] [[AS] columns]`, which is a lateral join with the generator.
    fn lateral_view(&mut self, left: Query) -> Result<Query> {
        let kind = if self.eat("outer") { JoinKind::Left } else { JoinKind::Inner };
        let generator = self.qualified_name()?;
        let mut right = self.table_function(generator)?;
        let table_name = if self.sees("as") { None } else { self.alias()? };
        if let Some(first_column) = self.alias()? {
            let mut columns = vec![first_column];
            columns.extend(self.list_after(",", Self::identifier)?);
            right = rename_columns(right, columns);
        }
        if let Some(name) = table_name {
            right = Rel::then(right, Step::Alias(name));
        }
        Ok(Join { left, right, kind, on: JoinOn::Condition(None), is_lateral: true }.query())
    }

    fn table_function(&mut self, name: Name) -> Result<Query> {
        match self.function_call(name)? {
            Expr::Call(call) => Ok(Rel::Function(*call).into()),
            _ => Err(self.expected("a table function")),
        }
    }

    /// One operand of a join, with its `TABLESAMPLE` and its alias.
    pub(super) fn table_reference(&mut self) -> Result<Query> {
        let mut table = self.table_primary()?;
        if let Rel::Table(name) = &*table
            && let Some((option, value)) = self.as_of()?
        {
            table = Rel::Versioned(name.clone(), vec![(option.to_owned(), value)]).into();
        }
        if let Some(sample) = self.parse_after("tablesample", Self::table_sample)? {
            table = Rel::then(table, sample);
        }
        self.table_alias(table)
    }

    /// A subquery, joins in parentheses, a `VALUES` list, a table function or a table's name.
    fn table_primary(&mut self) -> Result<Query> {
        // `(VALUES …)` is read as a table in parentheses, since joins may follow it in there.
        if self.sees("(") && self.sees_query_at(1) && !self.sees_at(1, "values") {
            return self.parenthesized(Self::query);
        }
        if self.sees("(") {
            return self.parenthesized(|parser| parser.nested(Self::joins_or_query));
        }
        if self.sees_query_at(0) && self.eat("values") {
            return Ok(Rel::Values(self.comma_separated(Self::row_of_values)?).into());
        }
        let name = self.qualified_name()?;
        if self.sees("(") && !self.sees_query_at(1) {
            return self.table_function(name);
        }
        Ok(Rel::Table(name).into())
    }

    /// Joined tables, which may prove to begin a query, as in `((SELECT 1) UNION (SELECT 2))`.
    fn joins_or_query(&mut self) -> Result<Query> {
        let joined = self.joined_tables()?;
        self.continue_query(joined)
    }

    /// Several expressions in parentheses, or a single one.
    pub(super) fn row_of_values(&mut self) -> Result<Vec<Expr>> {
        let is_parenthesized = self.sees("(");
        Ok(match self.expression()? {
            Expr::Call(call) if is_parenthesized && call.name == "struct" => call.args,
            single => vec![single],
        })
    }

    /// Applies `[AS] alias [(columns)]` to `table`, if that follows.
    fn table_alias(&mut self, table: Query) -> Result<Query> {
        let Some(alias) = self.alias()? else { return Ok(table) };
        let renamed = rename_columns(table, self.optional_column_list()?);
        Ok(Rel::then(renamed, Step::Alias(alias)))
    }

    /// `(n PERCENT)` or `(BUCKET n OUT OF m)` with an optional seed, or `(n ROWS)`, which is a limit.
    fn table_sample(&mut self) -> Result<Step> {
        self.expect("(")?;
        let fraction = if self.eat("bucket") {
            let taken: f64 = self.unsigned_number()?;
            self.expect("out of")?;
            let buckets: f64 = self.unsigned_number()?;
            taken / buckets
        } else if self.sees_at(1, "percent") {
            let percent: f64 = self.unsigned_number()?;
            self.expect("percent")?;
            percent / 100.0
        } else {
            let rows = self.expression()?;
            self.expect("rows )")?;
            return Ok(Step::Limit(rows));
        };
        self.expect(")")?;
        let seed =
            self.parse_after("repeatable", |parser| parser.parenthesized(Self::unsigned_number))?;
        Ok(Step::Sample(Sample {
            low: 0.0,
            high: fraction,
            with_replacement: false,
            seed,
            sorts_first: false,
        }))
    }

    /// `aggregates FOR column IN (values)`.
    fn pivot(&mut self) -> Result<Pivot> {
        let aggregates = self.comma_separated(Self::select_item)?;
        self.expect("for")?;
        let column = self.value_expression()?;
        self.expect("in")?;
        let values = self.parenthesized_list(Self::select_item)?;
        Ok(Pivot { keys: None, column, values, aggregates })
    }

    /// `[INCLUDE NULLS | EXCLUDE NULLS] (value_names FOR label_name IN (columns [label], …))`.
    fn unpivot(&mut self) -> Result<Unpivot> {
        let keeps_nulls =
            self.eat_any(&["include nulls", "exclude nulls"]) == Some("include nulls");
        self.expect("(")?;
        let value_names = self.one_or_parenthesized_list(Self::identifier)?;
        self.expect("for")?;
        let label_name = self.identifier()?;
        self.expect("in")?;
        let values = self.parenthesized_list(Self::unpivoted_columns)?;
        self.expect(")")?;
        Ok(Unpivot { ids: None, values: Some(values), label_name, value_names, keeps_nulls })
    }

    /// The columns that make one row of an `UNPIVOT`, and its label, which may be a string.
    fn unpivoted_columns(&mut self) -> Result<(Vec<Expr>, Option<String>)> {
        let names = self.one_or_parenthesized_list(Self::qualified_name)?;
        let columns = names.into_iter().map(|name| Expr::Column(name, None)).collect();
        let label = if self.sees_string_at(1) && self.eat("as") {
            Some(self.string_literal()?)
        } else {
            self.alias()?
        };
        Ok((columns, label))
    }

    fn one_or_parenthesized_list<T>(&mut self, rule: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.sees("(") { self.parenthesized_list(rule) } else { Ok(vec![rule(self)?]) }
    }
}
