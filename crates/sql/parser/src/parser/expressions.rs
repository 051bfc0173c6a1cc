//! Expressions, from the loosest operator down to the primaries that they join.
//!
//! The order of precedence is `OR`, `AND`, `NOT`, the predicates (in `predicates.rs`), the binary
//! operators, the signs, and then suffixes such as `[key]` and `::type`.

use firesteel_types::{Result, Type, unsupported};

use super::Parser;
use crate::ast::{Direction, Expr, Name, Order, Subquery};
use crate::lexer::Token;

/// The binary operators of each level of precedence, from the loosest to the tightest.
const BINARY_OPERATORS: [&[&str]; 7] = [
    &["=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>", ">>>"],
    &["+", "-", "||"],
    &["*", "/", "%", "div"],
];

pub(super) fn not(expr: Expr) -> Expr {
    Expr::call("not", [expr])
}

/// The call for a binary operator. Operators with the same meaning become the same call.
fn binary_call(operator: &str, left: Expr, right: Expr) -> Expr {
    match operator {
        "<>" | "!=" => not(Expr::call("=", [left, right])),
        "==" => Expr::call("=", [left, right]),
        "||" => Expr::call("concat", [left, right]),
        _ => Expr::call(operator, [left, right]),
    }
}

impl Parser<'_> {
    /// An expression with an optional alias. A generator may have several: `AS (key, value)`.
    pub(super) fn select_item(&mut self) -> Result<Expr> {
        let expr = self.expression()?;
        if self.sees_at(1, "(") && self.eat("as") {
            let names = self.parenthesized_list(Self::identifier)?;
            return Ok(Expr::Alias(Box::new(expr), names, None));
        }
        Ok(match self.alias()? {
            Some(name) => expr.alias(name),
            None => expr,
        })
    }

    /// `expression [ASC | DESC] [NULLS FIRST | NULLS LAST]`. By default a null is the least value.
    pub(super) fn sort_key(&mut self) -> Result<Order> {
        let expr = self.expression()?;
        let descending = self.eat_any(&["asc", "desc"]) == Some("desc");
        let nulls_first =
            self.eat_choice(&[("nulls first", true), ("nulls last", false)]).unwrap_or(!descending);
        Ok(Order { expr, direction: Direction { descending, nulls_first } })
    }

    pub(super) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.left_associative(&["or"], Self::conjunction))
    }

    fn conjunction(&mut self) -> Result<Expr> {
        self.left_associative(&["and"], Self::negation)
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.eat("not") || self.eat("!") {
            self.nested(Self::negation).map(not)
        } else {
            self.predicate()
        }
    }

    /// Operands with any of `operators` between them, which are grouped from the left.
    fn left_associative(
        &mut self,
        operators: &[&'static str],
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut left = operand(self)?;
        while let Some(operator) = self.eat_any(operators) {
            self.count_chained_operator()?;
            let right = operand(self)?;
            left = binary_call(operator, left, right);
        }
        Ok(left)
    }

    /// An expression that ends before `AND`, `OR`, or a predicate such as `IN`.
    pub(super) fn value_expression(&mut self) -> Result<Expr> {
        self.binary_expression(0)
    }

    /// An expression of the operators at this `level` of [`BINARY_OPERATORS`] and tighter ones.
    fn binary_expression(&mut self, level: usize) -> Result<Expr> {
        let Some(operators) = BINARY_OPERATORS.get(level) else { return self.unary_expression() };
        self.left_associative(operators, |parser| parser.binary_expression(level + 1))
    }

    fn unary_expression(&mut self) -> Result<Expr> {
        // A literal is tried first, because `-2147483648` is an INT only with its sign.
        let operand = if let Some(literal) = self.literal()? {
            literal
        } else if let Some(operator) = self.eat_any(&["-", "+", "~"]) {
            return Ok(Expr::call(operator, [self.nested(Self::unary_expression)?]));
        } else {
            self.primary_expression()?
        };
        self.suffixes(operand)
    }

    /// Applies to `expr` each `[key]`, `.field`, `::type` or `:path` that follows it.
    fn suffixes(&mut self, mut expr: Expr) -> Result<Expr> {
        while let Some(operator) = self.eat_any(&["[", ".", "::", ":", "collate"]) {
            self.count_chained_operator()?;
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

    /// The path after the colon of `variant:a.b[0]`. The column is named after its last field.
    fn variant_path(&mut self, variant: Expr) -> Result<Expr> {
        let mut last_field = self.identifier()?;
        let mut path = format!("$['{last_field}']");
        loop {
            if self.eat(".") {
                last_field = self.identifier()?;
                path += &format!("['{last_field}']");
            } else if self.eat("[") {
                if self.sees_string_at(0) {
                    last_field = self.string_literal()?;
                    path += &format!("['{last_field}']");
                } else {
                    path += &format!("[{}]", self.unsigned_number::<u32>()?);
                }
                self.expect("]")?;
            } else {
                let arguments = [variant, Expr::text(path), Expr::text(Type::Variant.sql())];
                return Ok(Expr::call("variant_get", arguments).alias(last_field));
            }
        }
    }

    fn primary_expression(&mut self) -> Result<Expr> {
        if let Some(parameters) = self.lambda_parameters()? {
            return Ok(Expr::Lambda(parameters, Box::new(self.expression()?)));
        }
        if self.sees("(") {
            return self.parenthesized_expression();
        }
        if self.sees("*") {
            return self.star(Vec::new());
        }
        if self.eat("?") {
            let number = self.positional_parameters;
            self.positional_parameters += 1;
            return Ok(Expr::Parameter(number.to_string()));
        }
        if let Some(name) = self.parse_after(":", Self::identifier)? {
            return Ok(Expr::Parameter(name));
        }
        if self.sees_case_expression() {
            return self.case_expression();
        }
        if self.sees("exists (") && self.sees_query_at(2) {
            self.advance();
            return Ok(Expr::Subquery(Subquery::Exists, self.parenthesized(Self::query)?));
        }
        if !self.sees_identifier_at(0) || self.sees_any_at(0, &["from", "where", "select", "then"])
        {
            return Err(self.expected("an expression"));
        }
        let name = self.qualified_name()?;
        if self.sees("(") {
            self.function_call(name)
        } else if self.eat(".") {
            self.star(name)
        } else {
            Ok(Expr::Column(name, None))
        }
    }

    /// Reads `x ->` or `(x, y) ->`, if a lambda starts here.
    fn lambda_parameters(&mut self) -> Result<Option<Vec<String>>> {
        let parameters = if self.sees_identifier_at(0) && self.sees_at(1, "->") {
            vec![self.identifier()?]
        } else if self.sees_parenthesized_lambda_parameters() {
            self.parenthesized_list(Self::identifier)?
        } else {
            return Ok(None);
        };
        self.expect("->")?;
        Ok(Some(parameters))
    }

    fn sees_parenthesized_lambda_parameters(&self) -> bool {
        if !self.sees("(") {
            return false;
        }
        let mut last_name = 1;
        while self.sees_identifier_at(last_name) && self.sees_at(last_name + 1, ",") {
            last_name += 2;
        }
        self.sees_at(last_name + 1, ")") && self.sees_at(last_name + 2, "->")
    }

    /// A scalar subquery, one expression in parentheses, or several, which make a struct.
    fn parenthesized_expression(&mut self) -> Result<Expr> {
        if self.sees_query_at(1) {
            return Ok(Expr::Subquery(Subquery::Scalar, self.parenthesized(Self::query)?));
        }
        self.parenthesized(|parser| {
            let mut items = parser.comma_separated(Self::select_item)?;
            Ok(match items.as_slice() {
                // In `((SELECT 1) UNION …)`, what looked like a scalar began a longer query.
                [Expr::Subquery(Subquery::Scalar, first)] if !parser.sees(")") => {
                    Expr::Subquery(Subquery::Scalar, parser.continue_query(first.clone())?)
                }
                [_] => items.remove(0),
                _ => Expr::call("struct", items),
            })
        })
    }

    /// `* [EXCEPT (columns)]`, after any `target.` that qualifies it.
    fn star(&mut self, target: Name) -> Result<Expr> {
        self.expect("*")?;
        let mut except = Vec::new();
        // In `SELECT * EXCEPT (SELECT …)` the word is the set operator.
        if self.sees("except (") && !self.sees_query_at(2) {
            self.advance();
            except = self.parenthesized_list(Self::qualified_name)?;
        }
        Ok(Expr::Star { target, plan: None, except })
    }

    /// Whether `CASE` comes next as a keyword, and not as the name of a column.
    fn sees_case_expression(&self) -> bool {
        self.sees("case")
            && !self.sees_any_at(1, &[",", ")", "from", ".", "as"])
            && *self.peek(1) != Token::End
    }

    /// `CASE [subject] WHEN … THEN … [ELSE …] END`, as a call whose arguments alternate between
    /// tests and results.
    fn case_expression(&mut self) -> Result<Expr> {
        self.expect("case")?;
        let subject = if self.sees("when") { None } else { Some(self.expression()?) };
        // A column or a literal is copied into each test. Copying a computed subject would double
        // the tree at each level of nesting, so that is passed once, to `case`.
        let (function, mut arguments, copied_subject) = match subject {
            None | Some(Expr::Column(..) | Expr::Literal(..)) => ("when", Vec::new(), subject),
            Some(computed) => ("case", vec![computed], None),
        };
        self.expect("when")?;
        loop {
            let test = self.expression()?;
            arguments.push(match &copied_subject {
                Some(subject) => Expr::call("=", [subject.clone(), test]),
                None => test,
            });
            self.expect("then")?;
            arguments.push(self.expression()?);
            if !self.eat("when") {
                break;
            }
        }
        arguments.extend(self.parse_after("else", Self::expression)?);
        self.expect("end")?;
        Ok(Expr::call(function, arguments))
    }
}
