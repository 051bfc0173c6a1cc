//! Operators and predicates.

use firesteel_types::{Result, Type, unsupported};

use super::Parser;
use crate::ast::{Direction, Expr, Order, Subquery};
use crate::lexer::Token;

/// From the loosest to the tightest.
const OPERATORS: [&str; 7] =
    ["= == <=> <> != < <= > >=", "|", "^", "&", "<< >> >>>", "+ - ||", "* / % div"];

fn not(expr: Expr) -> Expr {
    Expr::call("not", [expr])
}

impl Parser<'_> {
    /// An expression that may have an alias.
    pub(super) fn item(&mut self) -> Result<Expr> {
        let expr = self.expression()?;
        if self.sees("as (") {
            self.at += 1;
            return Ok(Expr::Alias(Box::new(expr), self.names()?, None));
        }
        Ok(match self.alias()? {
            Some(name) => expr.alias(name),
            None => expr,
        })
    }

    pub(super) fn order(&mut self) -> Result<Order> {
        let expr = self.expression()?;
        let descending = self.eat_one_of("asc desc") == Some("desc");
        let nulls_first = self.eat("nulls first") || (!self.eat("nulls last") && !descending);
        Ok(Order { expr, direction: Direction { descending, nulls_first } })
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.chain("or", |parser| parser.chain("and", Self::negation)))
    }

    fn chain(
        &mut self,
        operators: &'static str,
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut left = operand(self)?;
        while let Some(operator) = self.eat_one_of(operators) {
            self.link()?;
            let operands = [left, operand(self)?];
            left = match operator {
                "<>" | "!=" => not(Expr::call("=", operands)),
                "==" => Expr::call("=", operands),
                "||" => Expr::call("concat", operands),
                _ => Expr::call(operator, operands),
            };
        }
        Ok(left)
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.eat_one_of("not !").is_some() {
            self.nested(Self::negation).map(not)
        } else {
            self.predicate()
        }
    }

    fn predicate(&mut self) -> Result<Expr> {
        let value = self.value()?;
        if self.eat("is") {
            return self.is_test(value);
        }
        let is_negated =
            self.sees_one_of(1, "between in like ilike rlike regexp") && self.eat("not");
        let test = match self.eat_one_of("between in like ilike rlike regexp") {
            None => return Ok(value),
            Some("between") => {
                let low = self.value()?;
                self.expect("and")?;
                Expr::call("between", [value, low, self.value()?])
            }
            Some("in") => self.in_test(value)?,
            Some(like @ ("like" | "ilike"))
                if self.sees_one_of(0, "any some all") && self.is_at(1, "(") =>
            {
                let quantifier =
                    if self.eat_one_of("any some all") == Some("all") { "all" } else { "any" };
                let args = [value].into_iter().chain(self.bracketed(Self::expression)?);
                let folded =
                    args.map(|it| if like == "ilike" { Expr::call("lower", [it]) } else { it });
                return Ok(Expr::call(
                    &format!("{}like{quantifier}", if is_negated { "not" } else { "" }),
                    folded,
                ));
            }
            Some(like @ ("like" | "ilike")) => {
                let args = [value, self.value()?];
                Expr::call(
                    like,
                    args.into_iter().chain(self.after("escape", Self::text)?.map(Expr::text)),
                )
            }
            Some(_) => Expr::call("rlike", [value, self.value()?]),
        };
        Ok(if is_negated { not(test) } else { test })
    }

    fn is_test(&mut self, value: Expr) -> Result<Expr> {
        let mut is_negated = self.eat("not");
        let other = match self.eat_one_of("null unknown true false") {
            Some("null" | "unknown") => {
                return Ok(Expr::call(if is_negated { "isnotnull" } else { "isnull" }, [value]));
            }
            Some(truth) => Expr::boolean(truth == "true"),
            None => {
                self.expect("distinct from")?;
                is_negated = !is_negated;
                self.value()?
            }
        };
        let test = Expr::call("<=>", [value, other]);
        Ok(if is_negated { not(test) } else { test })
    }

    fn in_test(&mut self, value: Expr) -> Result<Expr> {
        let query = if self.sees("(") && self.starts_a_query(1) {
            self.bracketed_query()?
        } else {
            match &self.bracketed(Self::expression)?[..] {
                [] => return Err(self.expected("at least one value after IN")),
                [Expr::Subquery(Subquery::Scalar, query)] => query.clone(),
                list => return Ok(Expr::call("in", [&[value], list].concat())),
            }
        };
        let values = match value {
            Expr::Call(call) if call.name == "struct" => call.args,
            single => vec![single],
        };
        Ok(Expr::Subquery(Subquery::In(values), query))
    }

    /// An expression with no logic or predicate at its top.
    pub(super) fn value(&mut self) -> Result<Expr> {
        self.binary_operators(0)
    }

    fn binary_operators(&mut self, level: usize) -> Result<Expr> {
        match OPERATORS.get(level) {
            Some(operators) => self.chain(operators, |parser| parser.binary_operators(level + 1)),
            None => self.unary(),
        }
    }

    fn unary(&mut self) -> Result<Expr> {
        let mut expr = match self.literal()? {
            Some(literal) => literal,
            None => match self.eat_one_of("- + ~") {
                Some(operator) => return Ok(Expr::call(operator, [self.nested(Self::unary)?])),
                None => self.primary()?,
            },
        };
        while let Some(operator) = self.eat_one_of("[ . :: : collate") {
            self.link()?;
            expr = match operator {
                "[" => {
                    let key = self.expression()?;
                    self.expect("]")?;
                    Expr::Extract(Box::new(expr), Box::new(key))
                }
                "." => Expr::Extract(Box::new(expr), Box::new(Expr::text(self.identifier()?))),
                "::" => expr.cast(self.data_type()?),
                ":" => self.variant_path(expr)?,
                _ => return Err(unsupported!("collations")),
            };
        }
        Ok(expr)
    }

    fn variant_path(&mut self, variant: Expr) -> Result<Expr> {
        let mut last = self.identifier()?;
        let mut path = format!("$['{last}']");
        while let Some(step) = self.eat_one_of(". [") {
            if step == "." || self.sees_text() {
                last = if step == "." { self.identifier()? } else { self.text()? };
                path += &format!("['{last}']");
            } else {
                path += &format!("[{}]", self.integer::<u32>()?);
            }
            if step == "[" {
                self.expect("]")?;
            }
        }
        Ok(Expr::call("variant_get", [variant, Expr::text(path), Expr::text(Type::Variant.sql())])
            .alias(last))
    }

    fn primary(&mut self) -> Result<Expr> {
        if let Some(parameters) = self.lambda_parameters()? {
            return Ok(Expr::Lambda(parameters, Box::new(self.expression()?)));
        }
        if self.sees("(") {
            return self.parenthesised();
        }
        if self.sees("*") {
            return self.star(Vec::new());
        }
        if self.eat("?") {
            self.parameters += 1;
            return Ok(Expr::Parameter((self.parameters - 1).to_string()));
        }
        if let Some(name) = self.after(":", Self::identifier)? {
            return Ok(Expr::Parameter(name));
        }
        if self.sees("case") && !self.sees_one_of(1, ", ) from . as") && *self.peek(1) != Token::End
        {
            return self.case();
        }
        if self.sees("exists (") && self.starts_a_query(2) {
            self.at += 1;
            return Ok(Expr::Subquery(Subquery::Exists, self.bracketed_query()?));
        }
        if !self.is_identifier(0) || self.sees_one_of(0, "from where select then") {
            return Err(self.expected("an expression"));
        }
        let name = self.name()?;
        if self.sees("(") {
            self.call(name)
        } else if self.eat(".") {
            self.star(name)
        } else {
            Ok(Expr::Column(name, None))
        }
    }

    fn lambda_parameters(&mut self) -> Result<Option<Vec<String>>> {
        let mut last = 1;
        while self.sees("(") && self.is_identifier(last) && self.is_at(last + 1, ",") {
            last += 2;
        }
        let parameters = if self.is_identifier(0) && self.is_at(1, "->") {
            vec![self.identifier()?]
        } else if self.sees("(") && self.is_at(last + 1, ")") && self.is_at(last + 2, "->") {
            self.names()?
        } else {
            return Ok(None);
        };
        self.expect("->").map(|()| Some(parameters))
    }

    fn parenthesised(&mut self) -> Result<Expr> {
        if self.starts_a_query(1) {
            return Ok(Expr::Subquery(Subquery::Scalar, self.bracketed_query()?));
        }
        self.expect("(")?;
        let mut items = self.list(Self::item)?;
        let expr = match &items[..] {
            [Expr::Subquery(Subquery::Scalar, first)] if !self.sees(")") => {
                Expr::Subquery(Subquery::Scalar, self.rest_of_query(first.clone(), false)?)
            }
            [_] => items.remove(0),
            _ => Expr::call("struct", items),
        };
        self.expect(")").map(|()| expr)
    }

    fn star(&mut self, target: Vec<String>) -> Result<Expr> {
        self.expect("*")?;
        let excepts = self.sees("except (") && !self.starts_a_query(2) && self.eat("except");
        let except = if excepts { self.bracketed(Self::name)? } else { Vec::new() };
        Ok(Expr::Star { target, plan: None, except })
    }

    fn case(&mut self) -> Result<Expr> {
        self.expect("case")?;
        let mut subject = (!self.sees("when")).then(|| self.expression()).transpose()?;
        // Copying a computed subject into each test would double the text at each level of nesting.
        let is_computed =
            |subject: &mut Expr| !matches!(subject, Expr::Column(..) | Expr::Literal(..));
        let computed_subject = subject.take_if(is_computed);
        let mut args = Vec::new();
        while args.is_empty() || self.sees("when") {
            self.expect("when")?;
            let test = self.expression()?;
            args.push(match &subject {
                Some(subject) => Expr::call("=", [subject.clone(), test]),
                None => test,
            });
            self.expect("then")?;
            args.push(self.expression()?);
        }
        args.extend(self.after("else", Self::expression)?);
        self.expect("end")?;
        Ok(match computed_subject {
            Some(subject) => {
                args.insert(0, subject);
                Expr::call("case", args)
            }
            None => Expr::call("when", args),
        })
    }
}
