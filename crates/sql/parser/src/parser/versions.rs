//! Time travel, upkeep, and the changes to columns and constraints that a versioned table allows.

use firesteel_types::{Result, unsupported};

use super::Parser;
use crate::ast::{Expr, Name};
use crate::command::{
    Alteration, Command, Maintenance, NewColumn, Placement, Revision, TIMESTAMP_AS_OF,
    VERSION_AS_OF, delta_table_at,
};

impl Parser<'_> {
    /// `[FOR] VERSION AS OF …` or `[FOR] TIMESTAMP AS OF …`, as a reader's option and its value.
    pub(super) fn as_of(&mut self) -> Result<Option<(&'static str, Expr)>> {
        if self.sees_at(2, "as") && self.sees_at(3, "of") {
            self.eat("for");
        }
        let option = self.eat_choice(&[
            ("version as of", VERSION_AS_OF),
            ("system_version as of", VERSION_AS_OF),
            ("timestamp as of", TIMESTAMP_AS_OF),
            ("system_time as of", TIMESTAMP_AS_OF),
        ]);
        option.map(|option| Ok((option, self.value_expression()?))).transpose()
    }

    /// A table's name, or the path of a Delta table in quotes.
    fn table_or_path(&mut self) -> Result<Name> {
        if !self.sees_string_at(0) {
            return self.qualified_name();
        }
        Ok(delta_table_at(&self.string_literal()?))
    }

    /// What follows `DESCRIBE`: `HISTORY table [LIMIT n]` or `DETAIL table`.
    pub(super) fn describe_versions(&mut self) -> Result<Command> {
        if self.eat("detail") {
            return Ok(Command::Maintain(self.table_or_path()?, Maintenance::Detail(None)));
        }
        self.expect("history")?;
        let table = self.table_or_path()?;
        let limit = self.parse_after("limit", Self::unsigned_number)?;
        Ok(Command::Maintain(table, Maintenance::History(limit)))
    }

    /// `table [LITE] [RETAIN n HOURS] [DRY RUN]`.
    pub(super) fn vacuum(&mut self) -> Result<Command> {
        let table = self.table_or_path()?;
        if let Some(kind) = self.eat_any(&["full", "using inventory"]) {
            return Err(unsupported!(
                "VACUUM {}; it deletes only what the log has released",
                kind.to_uppercase()
            ));
        }
        self.eat("lite");
        let retain_hours = self.parse_after("retain", |parser| {
            let hours = parser.unsigned_number()?;
            parser.expect("hours")?;
            Ok(hours)
        })?;
        let is_dry_run = self.eat("dry run");
        Ok(Command::Maintain(table, Maintenance::Vacuum { retain_hours, is_dry_run }))
    }

    /// `table [WHERE condition] [ZORDER BY columns]`.
    pub(super) fn optimize(&mut self) -> Result<Command> {
        let table = self.table_or_path()?;
        let conditions = Vec::from_iter(self.parse_after("where", Self::expression)?);
        let order_by = self.parse_after("zorder by", Self::column_names)?.unwrap_or_default();
        Ok(Command::Maintain(table, Maintenance::Optimize { conditions, order_by }))
    }

    /// `[TABLE] table [TO] VERSION AS OF …`, or the same with a timestamp.
    pub(super) fn restore(&mut self) -> Result<Command> {
        self.eat("table");
        let table = self.table_or_path()?;
        self.eat("to");
        match self.as_of()? {
            Some((option, value)) => {
                Ok(Command::Maintain(table, Maintenance::Restore(option, value)))
            }
            None => Err(self.expected("VERSION AS OF or TIMESTAMP AS OF")),
        }
    }

    /// What may follow `ALTER TABLE name`, if it changes a column or a constraint.
    pub(super) fn revision(&mut self) -> Result<Option<Revision>> {
        Ok(Some(if self.eat("add columns") || self.eat("add column") {
            Revision::AddColumns(if self.sees("(") {
                self.parenthesized_list(Self::new_column)?
            } else {
                self.comma_separated(Self::new_column)?
            })
        } else if self.eat("add constraint") {
            let name = self.identifier()?;
            self.expect("check (")?;
            let condition = self.expression_text()?;
            self.expect(")")?;
            Revision::AddConstraint(name, condition)
        } else if self.eat("drop constraint") {
            let if_exists = self.eat("if exists");
            Revision::DropConstraint { name: self.identifier()?, if_exists }
        } else if self.eat("rename column") {
            let column = self.qualified_name()?;
            self.expect("to")?;
            Revision::RenameColumn(column, self.identifier()?)
        } else if self.eat("drop column") || self.eat("drop columns") {
            Revision::DropColumns(self.column_names()?)
        } else if self.eat_any(&["alter", "change"]).is_some() {
            self.eat("column");
            let column = self.qualified_name()?;
            if self.eat("drop not null") {
                Revision::AllowNulls(column)
            } else if self.eat("set default") {
                Revision::SetDefault(column, Some(self.expression_text()?))
            } else if self.eat("drop default") {
                Revision::SetDefault(column, None)
            } else if self.eat("comment") {
                Revision::SetComment(column, self.string_literal()?)
            } else if let Some(placement) = self.placement()? {
                Revision::MoveColumn(column, placement)
            } else if self.sees_any_at(0, &["type", "set", "drop", "sync"]) {
                return Err(unsupported!("ALTER COLUMN … {}", self.remaining_text()));
            } else {
                Revision::RestateColumn(column, self.column_definition()?, self.placement()?)
            }
        } else {
            return Ok(None);
        }))
    }

    /// An expression as it was written, for a table to keep.
    pub(super) fn expression_text(&mut self) -> Result<String> {
        let start = self.offset_in_text();
        self.expression()?;
        Ok(self.sql[start..self.offset_in_text()].trim().to_owned())
    }

    fn new_column(&mut self) -> Result<NewColumn> {
        let mut within = self.qualified_name()?;
        let name = within.pop().expect("a name has a part");
        self.eat(":");
        let field = self.column_of_name(name)?;
        if self.sees("default") {
            return Err(unsupported!(
                "a default value for the rows that a table has already; add the column, and then \
                 use ALTER COLUMN … SET DEFAULT for new rows"
            ));
        }
        Ok(NewColumn { within, field, placement: self.placement()? })
    }

    fn placement(&mut self) -> Result<Option<Placement>> {
        if self.eat("first") {
            return Ok(Some(Placement::First));
        }
        Ok(self.parse_after("after", Self::identifier)?.map(Placement::After))
    }

    /// `ON TABLE name IS 'text'`, or `IS NULL`.
    pub(super) fn comment_on(&mut self) -> Result<Command> {
        if !self.eat("on table") {
            return Err(unsupported!("COMMENT {}", self.remaining_text()));
        }
        let table = self.qualified_name()?;
        self.expect("is")?;
        let comment = if self.eat("null") { None } else { Some(self.string_literal()?) };
        Ok(Command::Alter(table, Alteration::Revise(Revision::SetTableComment(comment))))
    }

    /// A list of columns or fields, with or without parentheses.
    fn column_names(&mut self) -> Result<Vec<Name>> {
        if self.sees("(") {
            self.parenthesized_list(Self::qualified_name)
        } else {
            self.comma_separated(Self::qualified_name)
        }
    }
}
