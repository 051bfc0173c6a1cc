//! Function calls, the keywords that some functions take among their arguments, and windows.

use firesteel_types::{Result, unsupported};

use super::Parser;
use crate::ast::{Bound, Call, Expr, Frame, Mode, Name, Rel, Subquery, Window};
use crate::lexer::Token;

/// The units that `timestampadd` and `timestampdiff` take as a bare word.
const TIME_UNITS: &[&str] = &[
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "dayofyear",
    "hour",
    "minute",
    "second",
    "millisecond",
    "microsecond",
];

impl Parser<'_> {
    /// The rest of a call of `name`, from its opening parenthesis.
    pub(super) fn function_call(&mut self, name: Name) -> Result<Expr> {
        let name = name.join(".");
        let lowercase_name = name.to_lowercase();
        self.called_functions.push(lowercase_name.clone());
        self.expect("(")?;
        let mut call = match lowercase_name.as_str() {
            "cast" => return self.cast(None),
            "try_cast" => return self.cast(Some(Mode::Try)),
            "identifier" => return Err(unsupported!("the IDENTIFIER clause")),
            _ if self.sees(")") => Call::new(&name, []),
            "extract" if self.sees_at(1, "from") => {
                let field = Expr::text(self.string_or_identifier()?);
                self.expect("from")?;
                Call::new(&name, [field, self.expression()?])
            }
            "timestampadd" | "dateadd" | "date_add" if self.sees_unit_and_two_arguments() => {
                self.call_with_unit("timestampadd")?
            }
            "timestampdiff" | "datediff" | "date_diff" | "timediff"
                if self.sees_unit_and_two_arguments() =>
            {
                self.call_with_unit("timestampdiff")?
            }
            "trim" => self.trim_call()?,
            "position" => self.position_call(&name)?,
            "struct" => Call::new(&name, self.comma_separated(Self::select_item)?),
            "substring" | "substr" | "overlay" => {
                self.ordinary_call(&name, &["placing", "from", "for"])?
            }
            _ => self.ordinary_call(&name, &[])?,
        };
        self.expect(")")?;
        self.clauses_after_arguments(&mut call)?;
        Ok(Expr::Call(Box::new(call)))
    }

    /// `[DISTINCT] arguments [IGNORE NULLS]`. Any of `separators` may bring a further argument, as
    /// in `substring(text FROM 2 FOR 3)`.
    fn ordinary_call(&mut self, name: &str, separators: &[&'static str]) -> Result<Call> {
        let distinct = self.eat_unless_a_column(&["distinct", "all"]) == Some("distinct");
        let mut arguments = self.comma_separated(Self::argument)?;
        while self.eat_any(separators).is_some() {
            arguments.push(self.expression()?);
        }
        let ignore_nulls = self.eat("ignore nulls");
        Ok(Call { distinct, ignore_nulls, ..Call::new(name, arguments) })
    }

    /// Eats one of these keywords, unless it is a whole argument and so names a column.
    fn eat_unless_a_column(&mut self, keywords: &[&'static str]) -> Option<&'static str> {
        if self.sees_any_at(1, &[",", ")"]) { None } else { self.eat_any(keywords) }
    }

    /// An expression, `name => argument`, or `TABLE (…)`.
    fn argument(&mut self) -> Result<Expr> {
        if self.sees_identifier_at(0) && self.sees_at(1, "=>") {
            let name = self.identifier()?;
            self.expect("=>")?;
            return Ok(Expr::Named(name, Box::new(self.nested(Self::argument)?)));
        }
        if self.sees_at(1, "(") && self.eat("table") {
            let table = if self.sees_query_at(1) {
                self.parenthesized(Self::query)?
            } else {
                Rel::Table(self.parenthesized(Self::qualified_name)?).into()
            };
            return Ok(Expr::Subquery(Subquery::Table, table));
        }
        self.expression()
    }

    /// `value AS type)`.
    fn cast(&mut self, mode: Option<Mode>) -> Result<Expr> {
        let value = self.expression()?;
        self.expect("as")?;
        let ty = self.data_type()?;
        self.expect(")")?;
        Ok(Expr::Cast(Box::new(value), ty, mode))
    }

    /// Tells `datediff(day, a, b)`, which has a unit, from `datediff(day, b)`, where `day` is a
    /// column.
    fn sees_unit_and_two_arguments(&self) -> bool {
        if !self.sees_any_at(0, TIME_UNITS) || !self.sees_at(1, ",") {
            return false;
        }
        let mut open_parentheses = 0;
        for spanned in &self.tokens[self.cursor + 2..] {
            match spanned.token {
                Token::Symbol(",") if open_parentheses == 0 => return true,
                Token::Symbol(")") if open_parentheses == 0 => return false,
                Token::Symbol(")") => open_parentheses -= 1,
                Token::Symbol("(") => open_parentheses += 1,
                _ => {}
            }
        }
        false
    }

    /// `unit, arguments`, with the unit passed as a string.
    fn call_with_unit(&mut self, name: &str) -> Result<Call> {
        let mut arguments = vec![Expr::text(self.identifier()?)];
        self.expect(",")?;
        arguments.extend(self.comma_separated(Self::expression)?);
        Ok(Call::new(name, arguments))
    }

    /// `[BOTH | LEADING | TRAILING] [characters] [FROM] text`. The characters to remove are the
    /// first argument, as they are in a DataFrame's call.
    fn trim_call(&mut self) -> Result<Call> {
        let name = match self.eat_unless_a_column(&["both", "leading", "trailing"]) {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "trim",
        };
        self.eat("from");
        let mut arguments = vec![self.expression()?];
        if self.eat("from") || self.eat(",") {
            arguments.push(self.expression()?);
        }
        Ok(Call::new(name, arguments))
    }

    /// `part IN text`, which Spark shows as `locate`, or an ordinary list of arguments.
    fn position_call(&mut self, name: &str) -> Result<Call> {
        let mut arguments = vec![self.value_expression()?];
        let separator = self.eat_any(&["in", ","]);
        if separator.is_some() {
            arguments.extend(self.comma_separated(Self::expression)?);
        }
        Ok(Call::new(if separator == Some("in") { "locate" } else { name }, arguments))
    }

    /// `[WITHIN GROUP (…)] [FILTER (…)] [IGNORE NULLS | RESPECT NULLS] [OVER window]`.
    fn clauses_after_arguments(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("within group ( order by") {
            call.within_group = self.comma_separated(Self::sort_key)?;
            self.expect(")")?;
        }
        if self.eat("filter ( where") {
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        let name = call.name.to_lowercase();
        let always_skips_nulls = ["collect_list", "collect_set", "array_agg"].contains(&&*name);
        match self.eat_any(&["respect nulls", "ignore nulls"]) {
            Some("respect nulls") if always_skips_nulls => {
                return Err(unsupported!(
                    "RESPECT NULLS in `{name}`; collect a struct of the value instead"
                ));
            }
            Some("ignore nulls") if !always_skips_nulls => call.ignore_nulls = true,
            _ => {}
        }
        call.over = self.parse_after("over", Self::window_specification)?;
        Ok(())
    }

    /// The name of a window, or `([PARTITION BY …] [ORDER BY …] [frame])`.
    pub(super) fn window_specification(&mut self) -> Result<Window> {
        let named = |name| Window { name: Some(name), ..Window::default() };
        if !self.sees("(") {
            return self.identifier().map(named);
        }
        if self.sees_identifier_at(1) && self.sees_at(2, ")") {
            return self.parenthesized(Self::identifier).map(named);
        }
        self.parenthesized(|parser| {
            let mut window = Window::default();
            if parser.eat_any(&["partition by", "distribute by", "cluster by"]).is_some() {
                window.partition = parser.comma_separated(Self::expression)?;
            }
            if parser.eat_any(&["order by", "sort by"]).is_some() {
                window.order = parser.comma_separated(Self::sort_key)?;
            }
            window.frame = parser.window_frame()?;
            Ok(window)
        })
    }

    /// `ROWS` or `RANGE`, and then `BETWEEN start AND end`, or only a start.
    fn window_frame(&mut self) -> Result<Option<Frame>> {
        let Some(unit) = self.eat_any(&["rows", "range"]) else { return Ok(None) };
        let has_end = self.eat("between");
        let start = self.frame_bound("preceding")?;
        let mut end = Bound::Current;
        if has_end {
            self.expect("and")?;
            end = self.frame_bound("following")?;
        }
        Ok(Some(Frame { by_rows: unit == "rows", start, end }))
    }

    /// One end of a frame, at which only `unbounded_direction` may follow `UNBOUNDED`.
    fn frame_bound(&mut self, unbounded_direction: &str) -> Result<Bound> {
        if self.eat("unbounded") {
            self.expect(unbounded_direction)?;
            return Ok(Bound::Unbounded);
        }
        if self.eat("current row") {
            return Ok(Bound::Current);
        }
        let offset = self.value_expression()?;
        if self.eat("preceding") {
            return Ok(Bound::Offset(Expr::call("-", [offset])));
        }
        self.expect("following")?;
        Ok(Bound::Offset(offset))
    }
}
