//! Queries: `WITH`, set operators, `SELECT`, the clauses that order and limit a result, and pipes.

use std::sync::Arc;

use firesteel_types::Result;

use super::Parser;
use crate::ast::{Expr, Grouping, Query, Rel, Select, SetOperator, Step, Window};

/// The common table expressions (CTEs) that come before a query or an `INSERT`.
#[derive(Default)]
pub(super) struct WithClause {
    tables: Vec<(String, Query)>,
    is_recursive: bool,
}

impl WithClause {
    pub(super) fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Puts the CTEs in scope for `body`.
    pub(super) fn around(self, body: Query) -> Query {
        if self.is_empty() {
            return body;
        }
        Arc::new(Rel::With { tables: self.tables, is_recursive: self.is_recursive, body })
    }
}

/// Which columns an `ORDER BY` after a `SELECT` can read.
#[derive(Clone, Copy, PartialEq)]
enum SortScope {
    /// It is a clause of that `SELECT`, and can read the input's columns too.
    InsideSelect,
    /// The query was in parentheses, so only its result's columns are left.
    ResultOnly,
}

/// Gives the columns of `query` these names, if there are any.
pub(super) fn rename_columns(query: Query, names: Vec<String>) -> Query {
    if names.is_empty() { query } else { Rel::then(query, Step::Names(names)) }
}

/// Whether a hint names tables of the `FROM` clause, and so goes beneath the `SELECT`.
fn is_join_hint(hint: &Step) -> bool {
    matches!(hint, Step::Hint(name, _) if name.contains("broadcast") || name == "mapjoin")
}

impl Parser<'_> {
    /// Whether a query starts at this token. `values` and `table` may also be names of columns.
    pub(super) fn sees_query_at(&self, ahead: usize) -> bool {
        let is_used_as_a_name = self.sees_any_at(ahead + 1, &[")", ",", ".", "=", "["]);
        self.sees_any_at(ahead, &["select", "with", "from"])
            || (self.sees_any_at(ahead, &["values", "table"]) && !is_used_as_a_name)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let with = parser.with_clause()?;
            let scope =
                if parser.sees("(") { SortScope::ResultOnly } else { SortScope::InsideSelect };
            let first = parser.query_term()?;
            Ok(with.around(parser.query_after_first_term(first, scope)?))
        })
    }

    /// Whether a query follows, as at the end of `CREATE TABLE`. Any `AS` before it is eaten.
    pub(super) fn eat_start_of_as_query(&mut self) -> bool {
        self.eat("as") || self.sees_query_at(0) || self.sees("(")
    }

    /// `WITH [RECURSIVE] tables`, or an empty clause if none comes next.
    pub(super) fn with_clause(&mut self) -> Result<WithClause> {
        if !self.eat("with") {
            return Ok(WithClause::default());
        }
        // In `WITH recursive AS (…)` the word names the table.
        let is_recursive = !self.sees_any_at(1, &["as", "("]) && self.eat("recursive");
        let tables = self.comma_separated(Self::common_table_expression)?;
        Ok(WithClause { tables, is_recursive })
    }

    /// `name [(columns)] [AS] (query)`.
    fn common_table_expression(&mut self) -> Result<(String, Query)> {
        let name = self.identifier()?;
        let columns = if self.sees_query_at(1) { Vec::new() } else { self.optional_column_list()? };
        self.eat("as");
        let query = self.parenthesized(Self::query)?;
        Ok((name, rename_columns(query, columns)))
    }

    /// Reads the rest of a query whose first term, a table or a query in parentheses, has been read.
    pub(super) fn continue_query(&mut self, first: Query) -> Result<Query> {
        self.query_after_first_term(first, SortScope::ResultOnly)
    }

    fn query_after_first_term(&mut self, first: Query, scope: SortScope) -> Result<Query> {
        let mut query = self.unions(first)?;
        query = self.order_by(query, scope)?;
        query = self.distribute_and_sort_by(query)?;
        if let Rel::Select(select) = Arc::make_mut(&mut query) {
            select.windows.extend(self.window_clause()?);
        }
        query = self.limit_and_offset(query)?;
        while self.eat("|>") {
            self.count_chained_operator()?;
            query = self.pipe_operator(query)?;
        }
        Ok(query)
    }

    /// A chain of `UNION` and `EXCEPT`, which bind more loosely than `INTERSECT`.
    fn unions(&mut self, first: Query) -> Result<Query> {
        let operators = [
            ("union", SetOperator::Union),
            ("except", SetOperator::Except),
            ("minus", SetOperator::Except),
        ];
        let mut left = self.intersections(first)?;
        while let Some(operator) = self.eat_choice(&operators) {
            self.count_chained_operator()?;
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let term = self.query_term()?;
            let right = self.intersections(term)?;
            left = Arc::new(Rel::Set { operator, all, left, right });
        }
        Ok(left)
    }

    fn intersections(&mut self, mut left: Query) -> Result<Query> {
        while self.eat("intersect") {
            self.count_chained_operator()?;
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let right = self.query_term()?;
            left = Arc::new(Rel::Set { operator: SetOperator::Intersect, all, left, right });
        }
        Ok(left)
    }

    fn order_by(&mut self, mut query: Query, scope: SortScope) -> Result<Query> {
        let order = self.list_after("order by", Self::sort_key)?;
        if order.is_empty() {
            return Ok(query);
        }
        match Arc::make_mut(&mut query) {
            Rel::Select(select) if scope == SortScope::InsideSelect => select.order = order,
            _ => query = Rel::then(query, Step::Sort { order, is_global: true }),
        }
        Ok(query)
    }

    /// `DISTRIBUTE BY` repartitions, `SORT BY` sorts each partition, and `CLUSTER BY` does both.
    fn distribute_and_sort_by(&mut self, mut query: Query) -> Result<Query> {
        let mut order = Vec::new();
        if let Some(keyword) = self.eat_any(&["cluster", "distribute"]) {
            self.expect("by")?;
            let keys = self.comma_separated(Self::expression)?;
            if keyword == "cluster" {
                order.extend(keys.iter().cloned().map(Expr::ascending));
            }
            query = Rel::then(query, Step::Repartition { count: None, by: keys });
        }
        order.extend(self.list_after("sort by", Self::sort_key)?);
        if !order.is_empty() {
            query = Rel::then(query, Step::Sort { order, is_global: false });
        }
        Ok(query)
    }

    /// `LIMIT` is written first, but it counts the rows that `OFFSET` leaves.
    fn limit_and_offset(&mut self, mut query: Query) -> Result<Query> {
        let limit =
            if self.eat("limit all") { None } else { self.parse_after("limit", Self::expression)? };
        if let Some(offset) = self.parse_after("offset", Self::expression)? {
            query = Rel::then(query, Step::Offset(offset));
        }
        if let Some(limit) = limit {
            query = Rel::then(query, Step::Limit(limit));
        }
        Ok(query)
    }

    /// An operand of a set operator.
    fn query_term(&mut self) -> Result<Query> {
        if self.sees("(") {
            return self.parenthesized(Self::query);
        }
        if self.sees("values") {
            return self.table_reference();
        }
        if self.eat("table") {
            return Ok(Rel::Table(self.qualified_name()?).into());
        }
        // `FROM` may come first, and then `SELECT *` may be left out.
        match self.parse_after("from", Self::joined_tables)? {
            Some(input) if !self.sees("select") => {
                Ok(Select::new(input, vec![Expr::star()]).query())
            }
            leading_from => self.select(leading_from),
        }
    }

    /// A `SELECT` and its clauses as far as `QUALIFY`.
    fn select(&mut self, leading_from: Option<Query>) -> Result<Query> {
        if !self.eat("select") {
            return Err(self.expected("a statement or a query"));
        }
        let (join_hints, result_hints): (Vec<Step>, Vec<Step>) =
            self.hints()?.into_iter().partition(is_join_hint);
        let distinct = self.eat_any(&["distinct", "all"]) == Some("distinct");
        let items = self.comma_separated(Self::select_item)?;

        let from = self.parse_after("from", Self::joined_tables)?.or(leading_from);
        let mut input = from.unwrap_or_else(|| Rel::OneRow.into());
        input = join_hints.into_iter().fold(input, Rel::then);
        if let Some(condition) = self.parse_after("where", Self::expression)? {
            input = Rel::then(input, Step::Filter(condition));
        }

        let mut select = Select { distinct, ..Select::new(input, items) };
        select.grouping = self.parse_after("group by", Self::grouping)?;
        select.having = self.parse_after("having", Self::expression)?;
        select.windows = self.window_clause()?;
        select.qualify = self.parse_after("qualify", Self::expression)?;
        Ok(result_hints.into_iter().fold(select.query(), Rel::then))
    }

    /// Any number of `/*+ name(arguments), … */`.
    fn hints(&mut self) -> Result<Vec<Step>> {
        let mut hints = Vec::new();
        while self.eat("/*+") {
            while !self.eat("*/") {
                self.count_chained_operator()?;
                let name = self.identifier()?.to_lowercase();
                let arguments = self.optional_parenthesized_list(Self::expression)?;
                hints.push(Step::Hint(name, arguments));
                self.eat(",");
            }
        }
        Ok(hints)
    }

    /// `WINDOW name AS specification, …`, if it comes next.
    fn window_clause(&mut self) -> Result<Vec<(String, Window)>> {
        self.list_after("window", |parser| {
            let name = parser.identifier()?;
            parser.expect("as")?;
            Ok((name, parser.window_specification()?))
        })
    }

    /// The operator that follows a `|>`, applied to `input`.
    fn pipe_operator(&mut self, input: Query) -> Result<Query> {
        let keywords = ["where", "select", "extend", "set", "drop", "as", "aggregate"];
        let Some(keyword) = self.eat_any(&keywords) else {
            // Joins, set operators, ORDER BY and LIMIT are written as they are without a pipe.
            let joined = self.joins(input)?;
            return self.nested(|parser| parser.continue_query(joined));
        };
        Ok(match keyword {
            "where" => Rel::then(input, Step::Filter(self.expression()?)),
            "select" => Select::new(input, self.comma_separated(Self::select_item)?).query(),
            "extend" => {
                let mut items = vec![Expr::star()];
                items.extend(self.comma_separated(Self::select_item)?);
                Select::new(input, items).query()
            }
            "set" => Rel::then(input, Step::WithColumns(self.comma_separated(Self::assignment)?)),
            "drop" => {
                let except = self.comma_separated(Self::qualified_name)?;
                let others = Expr::Star { target: Vec::new(), plan: None, except };
                Select::new(input, vec![others]).query()
            }
            "as" => Rel::then(input, Step::Alias(self.identifier()?)),
            _ => self.pipe_aggregate(input)?,
        })
    }

    /// `column = value`, as the value with that alias.
    fn assignment(&mut self) -> Result<Expr> {
        let column = self.identifier()?;
        self.expect("=")?;
        Ok(self.expression()?.alias(column))
    }

    /// What follows `|> AGGREGATE`. The result has the keys first, and then the aggregates.
    fn pipe_aggregate(&mut self, input: Query) -> Result<Query> {
        let aggregates =
            if self.sees("group") { Vec::new() } else { self.comma_separated(Self::select_item)? };
        let keys = self.list_after("group by", Self::select_item)?;
        let mut select = Select::new(input, [keys.clone(), aggregates].concat());
        select.grouping = Some(Grouping::Keys(keys));
        Ok(select.query())
    }
}
