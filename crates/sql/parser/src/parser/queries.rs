//! `SELECT` and what surrounds it.

use std::sync::Arc;

use firesteel_types::Result;

use super::Parser;
use crate::ast::{Expr, Grouping, Query, Rel, Select, SetOperator, Step};
use crate::lexer::Token;

type CommonTables = (Vec<(String, Query)>, bool);

impl Parser<'_> {
    pub(super) fn starts_a_query(&self, ahead: usize) -> bool {
        self.sees_one_of(ahead, "select with from")
            || (self.sees_one_of(ahead, "values table")
                && !self.sees_one_of(ahead + 1, ") , . = ["))
    }

    pub(super) fn bracketed_query(&mut self) -> Result<Query> {
        self.expect("(")?;
        let query = self.query()?;
        self.expect(")").map(|()| query)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let tables = parser.common_tables()?;
            let is_open = !parser.sees("(");
            let first = parser.query_term()?;
            Ok(with(tables, parser.rest_of_query(first, is_open)?))
        })
    }

    pub(super) fn common_tables(&mut self) -> Result<Option<CommonTables>> {
        self.after("with", |parser| {
            let is_recursive = !parser.sees_one_of(1, "as (") && parser.eat("recursive");
            let table = |parser: &mut Self| {
                let name = parser.identifier()?;
                let columns = if parser.starts_a_query(1) && parser.sees("(") {
                    Vec::new()
                } else {
                    parser.names()?
                };
                parser.eat("as");
                Ok((name, renamed(parser.bracketed_query()?, columns)))
            };
            Ok((parser.list(table)?, is_recursive))
        })
    }

    /// With `is_open`, an `ORDER BY` belongs to the `SELECT` that is `query`, and sees its input.
    pub(super) fn rest_of_query(&mut self, first: Query, is_open: bool) -> Result<Query> {
        let mut query = self.intersections(first)?;
        while let Some(word) = self.eat_one_of("union except minus") {
            self.link()?;
            let all = self.eat_one_of("all distinct") == Some("all");
            let operator = if word == "union" { SetOperator::Union } else { SetOperator::Except };
            let right = self.query_term()?;
            query = Arc::new(Rel::Set {
                operator,
                all,
                left: query,
                right: self.intersections(right)?,
            });
        }
        query = self.arrangement(query, is_open)?;
        while self.eat("|>") {
            self.link()?;
            query = self.pipe_step(query)?;
        }
        Ok(query)
    }

    fn intersections(&mut self, mut left: Query) -> Result<Query> {
        while self.eat("intersect") {
            self.link()?;
            let all = self.eat_one_of("all distinct") == Some("all");
            left = Arc::new(Rel::Set {
                operator: SetOperator::Intersect,
                all,
                left,
                right: self.query_term()?,
            });
        }
        Ok(left)
    }

    fn arrangement(&mut self, mut query: Query, is_open: bool) -> Result<Query> {
        if let Some(order) = self.after("order by", |parser| parser.list(Self::order))? {
            match Arc::make_mut(&mut query) {
                Rel::Select(select) if is_open => select.order = order,
                _ => query = Rel::then(query, Step::Sort { order, is_global: true }),
            }
        }
        let mut within = Vec::new();
        if self.sees_one_of(0, "cluster distribute") {
            let is_sorted = self.eat_one_of("cluster distribute") == Some("cluster");
            self.expect("by")?;
            let by = self.list(Self::expression)?;
            within.extend(by.iter().filter(|_| is_sorted).cloned().map(Expr::ascending));
            query = Rel::then(query, Step::Repartition { count: None, by });
        }
        within.extend(
            self.after("sort by", |parser| parser.list(Self::order))?.into_iter().flatten(),
        );
        if !within.is_empty() {
            query = Rel::then(query, Step::Sort { order: within, is_global: false });
        }
        if let Rel::Select(select) = Arc::make_mut(&mut query) {
            self.window_clause(select)?;
        }
        let limit =
            if self.eat("limit all") { None } else { self.after("limit", Self::expression)? };
        let offset = self.after("offset", Self::expression)?;
        Ok(offset
            .map(Step::Offset)
            .into_iter()
            .chain(limit.map(Step::Limit))
            .fold(query, Rel::then))
    }

    fn pipe_step(&mut self, input: Query) -> Result<Query> {
        let step = match self.eat_one_of("where select extend set drop as aggregate") {
            Some("where") => Step::Filter(self.expression()?),
            Some("select") => return Ok(Select::new(input, self.list(Self::item)?).query()),
            Some("extend") => {
                return Ok(Select::new(
                    input,
                    [vec![Expr::star()], self.list(Self::item)?].concat(),
                )
                .query());
            }
            Some("set") => Step::WithColumns(self.list(|parser| {
                let name = parser.identifier()?;
                parser.expect("=")?;
                Ok(parser.expression()?.alias(name))
            })?),
            Some("drop") => {
                let star =
                    Expr::Star { target: Vec::new(), plan: None, except: self.list(Self::name)? };
                return Ok(Select::new(input, vec![star]).query());
            }
            Some("as") => Step::Alias(self.identifier()?),
            Some(_) => {
                let aggregates =
                    if self.sees("group") { Vec::new() } else { self.list(Self::item)? };
                let keys =
                    self.after("group by", |parser| parser.list(Self::item))?.unwrap_or_default();
                let select = Select::new(input, [keys.clone(), aggregates].concat());
                return Ok(Select { grouping: Some(Grouping::Keys(keys)), ..select }.query());
            }
            None => {
                let joined = self.joins(input)?;
                return self.nested(|parser| parser.rest_of_query(joined, false));
            }
        };
        Ok(Rel::then(input, step))
    }

    fn query_term(&mut self) -> Result<Query> {
        if self.sees("(") {
            self.bracketed_query()
        } else if self.sees("values") {
            self.table()
        } else if self.eat("table") {
            Ok(Rel::Table(self.name()?).into())
        } else {
            let leading = self.after("from", Self::tables)?;
            match leading {
                Some(input) if !self.sees("select") => {
                    Ok(Select::new(input, vec![Expr::star()]).query())
                }
                _ => self.select(leading),
            }
        }
    }

    fn select(&mut self, leading: Option<Query>) -> Result<Query> {
        if !self.eat("select") {
            return Err(self.expected("a statement or a query"));
        }
        let hints = self.hints()?;
        let distinct = self.eat_one_of("distinct all") == Some("distinct");
        let items = self.list(Self::item)?;
        let mut input =
            self.after("from", Self::tables)?.or(leading).unwrap_or_else(|| Rel::OneRow.into());
        let names_a_table = |hint: &Step| matches!(hint, Step::Hint(name, _) if name.contains("broadcast") || name == "mapjoin");
        let (on_tables, on_result): (Vec<_>, Vec<_>) = hints.into_iter().partition(names_a_table);
        let filter = self.after("where", Self::expression)?.map(Step::Filter);
        input = on_tables.into_iter().chain(filter).fold(input, Rel::then);
        let mut select = Select { distinct, ..Select::new(input, items) };
        select.grouping = self.after("group by", Self::grouping)?;
        select.having = self.after("having", Self::expression)?;
        self.window_clause(&mut select)?;
        select.qualify = self.after("qualify", Self::expression)?;
        Ok(on_result.into_iter().fold(select.query(), Rel::then))
    }

    fn hints(&mut self) -> Result<Vec<Step>> {
        let mut hints = Vec::new();
        while self.eat("/*+") {
            while !self.eat("*/") {
                self.link()?;
                let name = self.identifier()?.to_lowercase();
                hints.push(Step::Hint(
                    name,
                    if self.sees("(") { self.bracketed(Self::expression)? } else { Vec::new() },
                ));
                self.eat(",");
            }
        }
        Ok(hints)
    }

    fn window_clause(&mut self, select: &mut Select) -> Result<()> {
        let definition = |parser: &mut Self| {
            let name = parser.identifier()?;
            parser.expect("as")?;
            Ok((name, parser.window()?))
        };
        select
            .windows
            .extend(self.after("window", |parser| parser.list(definition))?.into_iter().flatten());
        Ok(())
    }

    fn grouping(&mut self) -> Result<Grouping> {
        if !matches!(self.peek(1), Token::Symbol("(" | "," | ".")) && self.eat("all") {
            return Ok(Grouping::All);
        }
        let mut has_sets = false;
        let factors = self.list(|parser| match parser.grouping_sets()? {
            Some(sets) => {
                has_sets = true;
                Ok(sets)
            }
            None => Ok(vec![vec![parser.expression()?]]),
        })?;
        if has_sets {
            return Grouping::product(factors.into_iter()).map(Grouping::Sets);
        }
        let keys = factors.concat();
        Ok(if self.eat("with rollup") {
            Grouping::Sets(Grouping::rollup(&keys))
        } else if self.eat("with cube") {
            Grouping::Sets(Grouping::cube(&keys)?)
        } else {
            match self.grouping_sets()? {
                Some(sets) => Grouping::KeysAndSets(keys.concat(), sets),
                None => Grouping::Keys(keys.concat()),
            }
        })
    }

    fn grouping_sets(&mut self) -> Result<Option<Vec<Vec<Expr>>>> {
        if self.eat("grouping sets") {
            let sets = |parser: &mut Self| match parser.nested(Self::grouping_sets)? {
                Some(sets) => Ok(sets),
                None => Ok(vec![parser.grouping_set()?]),
            };
            return Ok(Some(self.bracketed(sets)?.concat()));
        }
        if !self.sees("rollup (") && !self.sees("cube (") {
            return Ok(None);
        }
        let is_cube = self.eat_one_of("rollup cube") == Some("cube");
        let groups = self.bracketed(Self::grouping_set)?;
        if is_cube {
            Grouping::cube(&groups).map(Some)
        } else {
            Ok(Some(Grouping::rollup(&groups)))
        }
    }

    fn grouping_set(&mut self) -> Result<Vec<Expr>> {
        if self.eat("( )") { Ok(Vec::new()) } else { self.row() }
    }

    /// Several expressions in parentheses, or one.
    pub(super) fn row(&mut self) -> Result<Vec<Expr>> {
        let is_bracketed = self.sees("(");
        Ok(match self.expression()? {
            Expr::Call(call) if is_bracketed && call.name == "struct" => call.args,
            single => vec![single],
        })
    }
}

pub(super) fn with(tables: Option<CommonTables>, body: Query) -> Query {
    match tables {
        Some((tables, is_recursive)) => Arc::new(Rel::With { tables, is_recursive, body }),
        None => body,
    }
}

pub(super) fn renamed(query: Query, names: Vec<String>) -> Query {
    if names.is_empty() { query } else { Rel::then(query, Step::Names(names)) }
}
