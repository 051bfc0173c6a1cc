//! The predicates that are written with keywords: `IS`, `BETWEEN`, `IN`, `LIKE` and `RLIKE`.

use firesteel_types::Result;

use super::Parser;
use super::expressions::not;
use crate::ast::{Expr, Subquery};

/// The predicates that `NOT` may come straight before.
const NEGATABLE: &[&str] = &["between", "in", "like", "ilike", "rlike", "regexp"];
const QUANTIFIERS: &[&str] = &["any", "some", "all"];

fn negated_if(is_negated: bool, test: Expr) -> Expr {
    if is_negated { not(test) } else { test }
}

impl Parser<'_> {
    /// A value, and the predicate on it if one follows.
    pub(super) fn predicate(&mut self) -> Result<Expr> {
        let value = self.value_expression()?;
        if self.eat("is") {
            return self.is_predicate(value);
        }
        let is_negated = self.sees_any_at(1, NEGATABLE) && self.eat("not");
        let Some(keyword) = self.eat_any(NEGATABLE) else { return Ok(value) };
        let test = match keyword {
            "between" => {
                let low = self.value_expression()?;
                self.expect("and")?;
                let high = self.value_expression()?;
                Expr::call("between", [value, low, high])
            }
            "in" => self.in_predicate(value)?,
            "like" | "ilike" if self.sees_any_at(0, QUANTIFIERS) && self.sees_at(1, "(") => {
                return self.quantified_like(value, keyword, is_negated);
            }
            "like" | "ilike" => {
                let mut arguments = vec![value, self.value_expression()?];
                let escape = self.parse_after("escape", Self::string_literal)?;
                arguments.extend(escape.map(Expr::text));
                Expr::call(keyword, arguments)
            }
            _ => Expr::call("rlike", [value, self.value_expression()?]),
        };
        Ok(negated_if(is_negated, test))
    }

    /// What follows `IS`: `[NOT]`, and then `NULL`, `UNKNOWN`, `TRUE`, `FALSE` or `DISTINCT FROM`.
    fn is_predicate(&mut self, value: Expr) -> Result<Expr> {
        let is_negated = self.eat("not");
        if self.eat("null") || self.eat("unknown") {
            return Ok(Expr::call(if is_negated { "isnotnull" } else { "isnull" }, [value]));
        }
        if let Some(truth) = self.eat_choice(&[("true", true), ("false", false)]) {
            return Ok(negated_if(is_negated, Expr::call("<=>", [value, Expr::boolean(truth)])));
        }
        self.expect("distinct from")?;
        let is_the_same = Expr::call("<=>", [value, self.value_expression()?]);
        Ok(negated_if(!is_negated, is_the_same))
    }

    /// What follows `IN`: a subquery or a list of values.
    fn in_predicate(&mut self, value: Expr) -> Result<Expr> {
        let subquery = if self.sees("(") && self.sees_query_at(1) {
            self.parenthesized(Self::query)?
        } else {
            match self.parenthesized_list(Self::expression)?.as_slice() {
                [] => return Err(self.expected("at least one value after IN")),
                // A subquery in two pairs of parentheses is still a subquery.
                [Expr::Subquery(Subquery::Scalar, subquery)] => subquery.clone(),
                list => return Ok(Expr::call("in", [&[value], list].concat())),
            }
        };
        // `(a, b) IN (SELECT …)` compares a column of the subquery with each.
        let values = match value {
            Expr::Call(call) if call.name == "struct" => call.args,
            single => vec![single],
        };
        Ok(Expr::Subquery(Subquery::In(values), subquery))
    }

    /// `ANY (patterns)` or `ALL (patterns)`, after `LIKE` or `ILIKE`. A `NOT` applies to each
    /// pattern and not to the whole, so it is a part of the function's name.
    fn quantified_like(&mut self, value: Expr, keyword: &str, is_negated: bool) -> Result<Expr> {
        let needs_all = self.eat_any(QUANTIFIERS) == Some("all");
        let function = match (is_negated, needs_all) {
            (false, false) => "likeany",
            (false, true) => "likeall",
            (true, false) => "notlikeany",
            (true, true) => "notlikeall",
        };
        let mut arguments = vec![value];
        arguments.extend(self.parenthesized_list(Self::expression)?);
        if keyword == "ilike" {
            arguments = arguments.into_iter().map(|text| Expr::call("lower", [text])).collect();
        }
        Ok(Expr::call(function, arguments))
    }
}
