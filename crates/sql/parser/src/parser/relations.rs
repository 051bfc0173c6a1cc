//! What follows `FROM`.

use std::sync::Arc;

use firesteel_types::{Result, unsupported};

use super::Parser;
use super::queries::renamed;
use crate::ast::{Expr, Join, JoinKind, JoinOn, Pivot, Query, Rel, Sample, Step, Unpivot};
use crate::lexer::Token;

fn join(left: Query, right: Query, kind: JoinKind, on: JoinOn, is_lateral: bool) -> Query {
    Arc::new(Rel::Join(Box::new(Join { left, right, kind, on, is_lateral })))
}

impl Parser<'_> {
    pub(super) fn tables(&mut self) -> Result<Query> {
        let first = self.table()?;
        self.joins(first)
    }

    pub(super) fn joins(&mut self, mut left: Query) -> Result<Query> {
        loop {
            self.link()?;
            let is_natural = self.eat("natural");
            left = if self.eat("lateral view") {
                self.lateral_view(left)?
            } else if self.eat(",") {
                let is_lateral = self.eat("lateral");
                join(left, self.table()?, JoinKind::Inner, JoinOn::Condition(None), is_lateral)
            } else if let Some(kind) = self.join_kind()? {
                let is_lateral = self.eat("lateral");
                let right = self.table()?;
                let on = match is_natural {
                    true => JoinOn::Natural,
                    false if self.eat("using") => JoinOn::Using(self.bracketed(Self::identifier)?),
                    false => JoinOn::Condition(self.after("on", Self::expression)?),
                };
                join(left, right, kind, on, is_lateral)
            } else if let Some(step) = self.after("pivot", Self::pivot)? {
                self.aliased(Rel::then(left, step))?
            } else if let Some(step) = self.after("unpivot", Self::unpivot)? {
                self.aliased(Rel::then(left, step))?
            } else {
                return Ok(left);
            };
        }
    }

    fn join_kind(&mut self) -> Result<Option<JoinKind>> {
        let side = self.eat_one_of("inner cross left right full");
        let kind = match self.eat_one_of("semi anti").or(side) {
            None if !self.sees("join") => return Ok(None),
            Some("semi") => JoinKind::Semi,
            Some("anti") => JoinKind::Anti,
            Some("left") => JoinKind::Left,
            Some("right") => JoinKind::Right,
            Some("full") => JoinKind::Full,
            _ => JoinKind::Inner,
        };
        self.eat("outer");
        self.expect("join").map(|()| Some(kind))
    }

    fn lateral_view(&mut self, left: Query) -> Result<Query> {
        let kind = if self.eat("outer") { JoinKind::Left } else { JoinKind::Inner };
        let name = self.name()?;
        let mut rows = self.table_function(name)?;
        let alias = if self.sees("as") { None } else { self.alias()? };
        if let Some(first) = self.alias()? {
            let others = self.after(",", |parser| parser.list(Self::identifier))?;
            rows = renamed(rows, [vec![first], others.unwrap_or_default()].concat());
        }
        let rows = alias.into_iter().map(Step::Alias).fold(rows, Rel::then);
        Ok(join(left, rows, kind, JoinOn::Condition(None), true))
    }

    fn table_function(&mut self, name: Vec<String>) -> Result<Query> {
        match self.call(name)? {
            Expr::Call(call) => Ok(Rel::Function(*call).into()),
            _ => Err(self.expected("a table function")),
        }
    }

    pub(super) fn table(&mut self) -> Result<Query> {
        let mut table = if self.sees("(") && self.starts_a_query(1) && !self.is_at(1, "values") {
            self.bracketed_query()?
        } else if self.eat("(") {
            let inside = self.nested(|parser| {
                let joined = parser.tables()?;
                parser.rest_of_query(joined, false)
            })?;
            self.expect(")").map(|()| inside)?
        } else if self.starts_a_query(0) && self.eat("values") {
            Rel::Values(self.list(Self::row)?).into()
        } else {
            let name = self.name()?;
            if self.sees("(") && !self.starts_a_query(1) {
                self.table_function(name)?
            } else {
                Rel::Table(name).into()
            }
        };
        if self.sees("version as of") || self.sees("timestamp as of") {
            return Err(unsupported!("time travel"));
        }
        if let Some(sample) = self.after("tablesample", Self::sample)? {
            table = Rel::then(table, sample);
        }
        self.aliased(table)
    }

    fn aliased(&mut self, table: Query) -> Result<Query> {
        let Some(alias) = self.alias()? else { return Ok(table) };
        Ok(Rel::then(renamed(table, self.names()?), Step::Alias(alias)))
    }

    fn sample(&mut self) -> Result<Step> {
        self.expect("(")?;
        let fraction = if self.eat("bucket") {
            let taken: f64 = self.integer()?;
            self.expect("out of")?;
            taken / self.integer::<f64>()?
        } else if self.is_at(1, "percent") {
            let percent: f64 = self.integer()?;
            self.expect("percent").map(|()| percent / 100.0)?
        } else {
            let rows = self.expression()?;
            return self.expect("rows )").map(|()| Step::Limit(rows));
        };
        self.expect(")")?;
        let seed = self.after("repeatable", |parser| parser.bracketed(Self::integer))?;
        let seed = seed.and_then(|seeds| seeds.first().copied());
        Ok(Step::Sample(Sample {
            low: 0.0,
            high: fraction,
            with_replacement: false,
            seed,
            sorts_first: false,
        }))
    }

    fn pivot(&mut self) -> Result<Step> {
        self.expect("(")?;
        let aggregates = self.list(Self::item)?;
        self.expect("for")?;
        let column = self.value()?;
        self.expect("in")?;
        let values = self.bracketed(Self::item)?;
        self.expect(")")
            .map(|()| Step::Pivot(Box::new(Pivot { keys: None, column, values, aggregates })))
    }

    fn unpivot(&mut self) -> Result<Step> {
        let keeps_nulls = !self.eat("exclude nulls") && self.eat("include nulls");
        self.expect("(")?;
        let value_names = if self.sees("(") { self.names()? } else { vec![self.identifier()?] };
        self.expect("for")?;
        let label_name = self.identifier()?;
        self.expect("in")?;
        let values = self.bracketed(|parser| {
            let names =
                if parser.sees("(") { parser.bracketed(Self::name)? } else { vec![parser.name()?] };
            let is_text = parser.sees("as") && matches!(parser.peek(1), Token::Text(_));
            let label = if is_text { parser.after("as", Self::text)? } else { parser.alias()? };
            Ok((names.into_iter().map(|name| Expr::Column(name, None)).collect(), label))
        })?;
        let unpivot =
            Unpivot { ids: None, values: Some(values), label_name, value_names, keeps_nulls };
        self.expect(")").map(|()| Step::Unpivot(Box::new(unpivot)))
    }
}
