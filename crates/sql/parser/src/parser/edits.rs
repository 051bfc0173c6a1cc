//! `MERGE`, `UPDATE` and `DELETE`.

use firesteel_types::Result;

use super::Parser;
use crate::ast::{Expr, Name, Query, Rel, Step};
use crate::command::{Assignments, Command, EditAction, EditClause, EditRows, Matching};

impl Parser<'_> {
    /// One of those three statements, if it comes next.
    pub(super) fn edit(&mut self) -> Result<Option<Command>> {
        let edit = match self.eat_any(&["merge", "update", "delete from"]) {
            None => return Ok(None),
            Some("merge") => self.merge()?,
            Some(keyword) => {
                let target = self.edit_target()?;
                let action = if keyword == "update" {
                    self.expect("set")?;
                    EditAction::Update(self.assignments()?)
                } else {
                    EditAction::Delete
                };
                EditRows::of_rows(target, self.parse_after("where", Self::expression)?, action)
            }
        };
        Ok(Some(Command::Edit(Box::new(edit))))
    }

    fn edit_target(&mut self) -> Result<Query> {
        let table: Query = Rel::Table(self.qualified_name()?).into();
        let alias = if self.sees("set") { None } else { self.alias()? };
        Ok(match alias {
            Some(alias) => Rel::then(table, Step::Alias(alias)),
            None => table,
        })
    }

    /// `[WITH SCHEMA EVOLUTION] INTO target USING source ON condition WHEN …`.
    fn merge(&mut self) -> Result<EditRows> {
        let evolves_schema = self.eat("with schema evolution");
        self.expect("into")?;
        let target = self.edit_target()?;
        self.expect("using")?;
        let source = self.table_reference()?;
        self.expect("on")?;
        let condition = self.expression()?;
        let mut clauses = Vec::new();
        while self.eat("when") {
            clauses.push(self.merge_clause()?);
        }
        if clauses.is_empty() {
            return Err(self.error("MERGE_WITHOUT_WHEN", "A MERGE needs a WHEN clause."));
        }
        Ok(EditRows { target, source: Some((source, condition)), clauses, evolves_schema })
    }

    fn merge_clause(&mut self) -> Result<EditClause> {
        let matching = self.eat_choice(&[
            ("matched", Matching::Both),
            ("not matched by source", Matching::TargetOnly),
            ("not matched by target", Matching::SourceOnly),
            ("not matched", Matching::SourceOnly),
        ]);
        let matching = matching.ok_or_else(|| self.expected("MATCHED or NOT MATCHED"))?;
        let condition = self.parse_after("and", Self::expression)?;
        self.expect("then")?;
        let action = if matching == Matching::SourceOnly {
            self.expect("insert")?;
            EditAction::Insert(if self.eat("*") {
                Assignments::All
            } else {
                self.inserted_values()?
            })
        } else if self.eat("delete") {
            EditAction::Delete
        } else {
            self.expect("update set")?;
            let takes_all = matching == Matching::Both && self.eat("*");
            EditAction::Update(if takes_all { Assignments::All } else { self.assignments()? })
        };
        Ok(EditClause { matching, condition, action })
    }

    /// `column = value, …`.
    fn assignments(&mut self) -> Result<Assignments> {
        let assignment = |parser: &mut Self| -> Result<(Name, Expr)> {
            let column = parser.qualified_name()?;
            parser.expect("=")?;
            Ok((column, parser.expression()?))
        };
        self.comma_separated(assignment).map(Assignments::Listed)
    }

    /// `(columns) VALUES (values)`.
    fn inserted_values(&mut self) -> Result<Assignments> {
        let columns = self.parenthesized_list(Self::qualified_name)?;
        self.expect("values")?;
        let values = self.parenthesized_list(Self::expression)?;
        if columns.len() != values.len() {
            return Err(self.expected("as many values as columns"));
        }
        Ok(Assignments::Listed(columns.into_iter().zip(values).collect()))
    }
}
