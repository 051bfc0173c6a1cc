//! `PARTITION (…)` clauses, and the commands that add, drop, empty and repair partitions.

use firesteel_types::{Result, unsupported};

use super::Parser;
use crate::ast::Expr;
use crate::command::{Alteration, Command, PartitionSpec, Repair};

impl Parser<'_> {
    /// `PARTITION (column [= value], …)`, or nothing if that does not come next.
    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        if !self.eat("partition") {
            return Ok(Vec::new());
        }
        let spec = self.parenthesized_list(|parser| {
            let column = parser.identifier()?;
            Ok((column, parser.parse_after("=", Self::partition_value)?))
        })?;
        for (index, (column, _)) in spec.iter().enumerate() {
            if spec[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(column)) {
                let message = format!("PARTITION names `{column}` twice.");
                return Err(self.error("DUPLICATE_KEY", &message));
            }
        }
        Ok(spec)
    }

    fn partition_value(&mut self) -> Result<Expr> {
        let start = self.cursor;
        let value = self.value_expression()?;
        if !matches!(value, Expr::Literal(..) | Expr::Typed(..) | Expr::Parameter(_)) {
            // The error points at the start of the value.
            self.cursor = start;
            return Err(self.expected("a constant"));
        }
        Ok(value)
    }

    /// An optional `PARTITION` clause in which each column has a value. A command that deletes
    /// must not take a column without one to mean all its values.
    fn static_partition_spec(&mut self) -> Result<PartitionSpec> {
        let spec = self.partition_spec()?;
        if let Some((column, _)) = spec.iter().find(|(_, value)| value.is_none()) {
            let message = format!("The partition column `{column}` needs a value here.");
            return Err(self.error("INVALID_SQL_SYNTAX.EMPTY_PARTITION_VALUE", &message));
        }
        Ok(spec)
    }

    fn required_partition_spec(&mut self) -> Result<PartitionSpec> {
        if !self.sees("partition") {
            return Err(self.expected("PARTITION"));
        }
        self.static_partition_spec()
    }

    /// What follows `ALTER TABLE name ADD`. There are no commas between the partitions.
    pub(super) fn add_partitions(&mut self) -> Result<Alteration> {
        let if_absent = self.eat("if not exists");
        let mut specs = vec![self.required_partition_spec()?];
        while self.sees("partition") {
            specs.push(self.required_partition_spec()?);
        }
        if self.sees("location") {
            return Err(unsupported!("partitions outside their table's folder"));
        }
        Ok(Alteration::AddPartitions { specs, if_absent })
    }

    /// What follows `ALTER TABLE name DROP`.
    pub(super) fn drop_partitions(&mut self) -> Result<Alteration> {
        let if_exists = self.eat("if exists");
        let specs = self.comma_separated(Self::required_partition_spec)?;
        self.eat("purge");
        Ok(Alteration::DropPartitions { specs, if_exists })
    }

    /// `TRUNCATE TABLE name [PARTITION (…)]`.
    pub(super) fn truncate(&mut self) -> Result<Command> {
        self.expect("table")?;
        let table = self.qualified_name()?;
        Ok(Command::Truncate(table, self.static_partition_spec()?))
    }

    /// `MSCK REPAIR TABLE` is Hive's spelling of `REPAIR TABLE`.
    pub(super) fn msck_repair(&mut self) -> Result<Command> {
        self.expect("repair")?;
        self.repair()
    }

    /// `REPAIR TABLE name [{ADD | DROP | SYNC} PARTITIONS]`.
    pub(super) fn repair(&mut self) -> Result<Command> {
        self.expect("table")?;
        let table = self.qualified_name()?;
        let repair = self.eat_choice(&[
            ("add", Repair::Add),
            ("drop", Repair::Drop),
            ("sync", Repair::Sync),
        ]);
        if repair.is_some() {
            self.expect("partitions")?;
        }
        Ok(Command::Repair(table, repair.unwrap_or(Repair::Add)))
    }
}
