//! Calls, with the words that some functions have between their arguments, and windows.

use firesteel_types::{Result, unsupported};

use super::Parser;
use crate::ast::{Bound, Call, Expr, Frame, Mode, Name, Rel, Subquery, Window};

impl Parser<'_> {
    pub(super) fn call(&mut self, name: Name) -> Result<Expr> {
        let mut call = Call::new(&name.join("."), []);
        let lower = call.name.to_lowercase();
        self.calls.push(lower.clone());
        self.expect("(")?;
        match &*lower {
            "cast" | "try_cast" => {
                let value = Box::new(self.expression()?);
                self.expect("as")?;
                let cast = Expr::Cast(
                    value,
                    self.data_type()?,
                    (lower == "try_cast").then_some(Mode::Try),
                );
                return self.expect(")").map(|()| cast);
            }
            "identifier" => return Err(unsupported!("the IDENTIFIER clause")),
            _ if self.sees(")") => {}
            "extract" if self.is_at(1, "from") => {
                let unit = if self.sees_text() { self.text()? } else { self.identifier()? };
                self.expect("from")?;
                call.args = vec![Expr::text(unit), self.expression()?];
            }
            "timestampadd" | "dateadd" | "date_add" | "timestampdiff" | "datediff"
            | "date_diff" | "timediff"
                if self.has_a_unit_and_two_more() =>
            {
                call.name =
                    if lower.ends_with("add") { "timestampadd" } else { "timestampdiff" }.into();
                call.args = vec![Expr::text(self.identifier()?)];
                self.expect(",")?;
                call.args.extend(self.list(Self::expression)?);
            }
            "trim" => self.trim(&mut call)?,
            "position" => {
                call.args = vec![self.value()?];
                if self.sees("in") {
                    call.name = "locate".into();
                }
                if self.eat_one_of("in ,").is_some() {
                    call.args.extend(self.list(Self::expression)?);
                }
            }
            "struct" => call.args = self.list(Self::item)?,
            _ => {
                call.distinct = !self.sees_one_of(1, ", )")
                    && self.eat_one_of("distinct all") == Some("distinct");
                call.args = self.list(Self::argument)?;
                while matches!(&*lower, "substring" | "substr" | "overlay")
                    && self.eat_one_of("placing from for").is_some()
                {
                    call.args.push(self.expression()?);
                }
                call.ignore_nulls = self.eat("ignore nulls");
            }
        }
        self.expect(")")?;
        self.modifiers(&mut call)?;
        Ok(Expr::Call(Box::new(call)))
    }

    fn has_a_unit_and_two_more(&self) -> bool {
        let units =
            "year quarter month week day dayofyear hour minute second millisecond microsecond";
        if !self.sees_one_of(0, units) || !self.is_at(1, ",") {
            return false;
        }
        let mut depth = 0;
        for ahead in 2..self.lexemes.len() - self.at {
            depth += i32::from(self.is_at(ahead, "(")) - i32::from(self.is_at(ahead, ")"));
            if depth < 0 || (depth == 0 && self.is_at(ahead, ",")) {
                return depth == 0;
            }
        }
        false
    }

    fn argument(&mut self) -> Result<Expr> {
        if self.is_identifier(0) && self.is_at(1, "=>") {
            let name = self.identifier()?;
            self.at += 1;
            return Ok(Expr::Named(name, Box::new(self.nested(Self::argument)?)));
        }
        if self.sees("table (") {
            self.at += 1;
            let table = if self.starts_a_query(1) {
                self.bracketed_query()?
            } else {
                Rel::Table(self.bracketed(Self::name)?.concat()).into()
            };
            return Ok(Expr::Subquery(Subquery::Table, table));
        }
        self.expression()
    }

    /// The characters to remove come first, as they do in a DataFrame's call.
    fn trim(&mut self, call: &mut Call) -> Result<()> {
        let side = if self.sees_one_of(1, ", )") {
            None
        } else {
            self.eat_one_of("both leading trailing")
        };
        call.name = match side {
            Some("leading") => "ltrim",
            Some("trailing") => "rtrim",
            _ => "trim",
        }
        .into();
        self.eat("from");
        call.args = vec![self.expression()?];
        if self.eat_one_of("from ,").is_some() {
            call.args.push(self.expression()?);
        }
        Ok(())
    }

    fn modifiers(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("within group ( order by") {
            call.within_group = self.list(Self::order)?;
            self.expect(")")?;
        }
        if self.eat("filter ( where") {
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        let name = call.name.to_lowercase();
        let always_skips_nulls = matches!(&*name, "collect_list" | "collect_set" | "array_agg");
        if !self.eat("respect nulls") {
            call.ignore_nulls |= self.eat("ignore nulls") && !always_skips_nulls;
        } else if always_skips_nulls {
            return Err(firesteel_types::unsupported!(
                "RESPECT NULLS in `{name}`; collect a struct of the value instead"
            ));
        }
        call.over = self.after("over", Self::window)?;
        Ok(())
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        let mut window = Window::default();
        let is_bracketed = self.eat("(");
        if !is_bracketed || (self.is_identifier(0) && self.is_at(1, ")")) {
            window.name = Some(self.identifier()?);
        }
        if !is_bracketed {
            return Ok(window);
        }
        if self.eat("partition by") || self.eat("distribute by") || self.eat("cluster by") {
            window.partition = self.list(Self::expression)?;
        }
        if self.eat("order by") || self.eat("sort by") {
            window.order = self.list(Self::order)?;
        }
        if let Some(unit) = self.eat_one_of("rows range") {
            let has_end = self.eat("between");
            let start = self.bound("preceding")?;
            let end = if has_end {
                self.expect("and").and_then(|()| self.bound("following"))?
            } else {
                Bound::Current
            };
            window.frame = Some(Frame { by_rows: unit == "rows", start, end });
        }
        self.expect(")").map(|()| window)
    }

    fn bound(&mut self, open_side: &str) -> Result<Bound> {
        if self.eat("unbounded") {
            return self.expect(open_side).map(|()| Bound::Unbounded);
        }
        if self.eat("current row") {
            return Ok(Bound::Current);
        }
        let offset = self.value()?;
        if self.eat("preceding") {
            return Ok(Bound::Offset(Expr::call("-", [offset])));
        }
        self.expect("following").map(|()| Bound::Offset(offset))
    }
}
