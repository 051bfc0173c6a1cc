//! The statements that change a table in place, and the `PARTITION` clauses that they have.

use firesteel_functions::Expr;
use firesteel_functions::cast::Printer;
use firesteel_parser::ast::{self, Mode};
use firesteel_parser::command::{self, Alteration, Repair, Revision};
use firesteel_tables::{PartitionSpec, PartitionValue, TableChange, TableDefinition};
use firesteel_types::{Error, Field, Result, Type, analysis, quote_all};

use super::bounded_text::fit_to_bounds;
use crate::{CatalogChange, Found, Resolver, SessionChange, Statement};

/// A `PARTITION` clause that has been checked against its table.
pub struct PartitionClause {
    /// Its values, as a table takes them.
    pub spec: PartitionSpec,
    /// The same values, as constants of their columns' types.
    pub(super) constants: Vec<Option<Expr>>,
}

impl PartitionClause {
    /// Fails unless the clause names one branch of the tree of partitions.
    pub fn check_values_come_first(&self) -> Result<()> {
        if self.constants.iter().skip_while(|value| value.is_some()).any(Option::is_some) {
            return Err(analysis!(
                "INVALID_PARTITION_OPERATION",
                "The partition columns that have values must come before those that have none."
            ));
        }
        Ok(())
    }
}

fn not_partitioned(name: &[String], class: &str) -> Error {
    analysis!(class, "{} is not partitioned.", quote_all(name))
}

impl Resolver<'_> {
    pub(super) fn alter(&mut self, name: &[String], alteration: Alteration) -> Result<Statement> {
        let qualified = match self.session.get(name)? {
            Found::Entry(qualified, _) => qualified,
            Found::TemporaryView(_) => return self.alter_temporary_view(name, alteration),
        };
        let change = match alteration {
            Alteration::SetProperties(properties) => TableChange::SetProperties(properties),
            Alteration::UnsetProperties(keys) => TableChange::UnsetProperties(keys),
            Alteration::Revise(revision) => {
                if let Revision::SetDefault(column, Some(text)) = &revision {
                    let (_, table) = self.session.get_table(name)?;
                    let position = self.positions_of(&column[..1], &table.fields)?[0];
                    let mut field = table.fields[position].clone();
                    field.set_note(Field::DEFAULT, text);
                    self.default_value(&field)?;
                }
                TableChange::Revise(revision)
            }
            Alteration::Rename(new_name) => {
                let new = self.session.qualify(&new_name);
                let is_moved = new.catalog.name() != qualified.catalog.name()
                    || new.identifier.namespace != qualified.identifier.namespace;
                if new_name.len() > 1 && is_moved {
                    return Err(analysis!(
                        "TABLE_OR_VIEW_ALREADY_EXISTS",
                        "{} is in another database. A table can be renamed only within its own.",
                        quote_all(&new_name)
                    ));
                }
                TableChange::Rename(new.identifier.name)
            }
            Alteration::AddPartitions { specs, if_absent } => {
                TableChange::AddPartitions { specs: self.partition_specs(name, &specs)?, if_absent }
            }
            Alteration::DropPartitions { specs, if_exists } => TableChange::DropPartitions {
                specs: self.partition_specs(name, &specs)?,
                if_exists,
            },
        };
        Ok(Statement::ChangeCatalog(CatalogChange::Alter(qualified, change)))
    }

    fn alter_temporary_view(&self, name: &[String], alteration: Alteration) -> Result<Statement> {
        if let Alteration::Rename(new_name) = &alteration
            && let ([old], [new]) = (name, &new_name[..])
            && self.session.find(new_name)?.is_none()
        {
            return Ok(Statement::ChangeSession(SessionChange::RenameView(
                old.clone(),
                new.clone(),
            )));
        }
        Err(analysis!(
            "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
            "A temporary view can only be given a name that is free."
        ))
    }

    pub(super) fn truncate(
        &mut self,
        name: &[String],
        clause: &command::PartitionSpec,
    ) -> Result<Statement> {
        let (qualified, table) = self.session.get_table(name)?;
        if !table.is_partitioned() && !clause.is_empty() {
            return Err(not_partitioned(name, "INVALID_PARTITION_OPERATION"));
        }
        let change = TableChange::Truncate(self.partition_clause(&table, clause)?.spec);
        Ok(Statement::ChangeCatalog(CatalogChange::Alter(qualified, change)))
    }

    pub(super) fn repair(&self, name: &[String], repair: Repair) -> Result<Statement> {
        self.partitioned_table(name)?;
        let change = TableChange::RepairPartitions(repair);
        Ok(Statement::ChangeCatalog(CatalogChange::Alter(self.session.qualify(name), change)))
    }

    fn partitioned_table(&self, name: &[String]) -> Result<TableDefinition> {
        let (_, table) = self.session.get_table(name)?;
        if !table.is_partitioned() {
            return Err(not_partitioned(name, "NOT_A_PARTITIONED_TABLE"));
        }
        Ok(table)
    }

    fn partition_specs(
        &mut self,
        name: &[String],
        clauses: &[command::PartitionSpec],
    ) -> Result<Vec<PartitionSpec>> {
        let table = self.partitioned_table(name)?;
        clauses.iter().map(|clause| Ok(self.partition_clause(&table, clause)?.spec)).collect()
    }

    /// Checks the names and the values of a `PARTITION` clause.
    pub fn partition_clause(
        &mut self,
        table: &TableDefinition,
        clause: &command::PartitionSpec,
    ) -> Result<PartitionClause> {
        let fields = table.partition_fields();
        let mut values = vec![None; fields.len()];
        let mut constants = vec![None; fields.len()];
        for (name, value) in clause {
            let is_named = |field: &Field| self.settings().same_name(&field.name, name);
            let Some(position) = fields.iter().position(is_named) else {
                return Err(analysis!(
                    "PARTITIONS_NOT_FOUND",
                    "`{name}` is not a partition column of the table."
                ));
            };
            let resolved =
                value.as_ref().map(|value| self.partition_value(value, &fields[position]));
            (values[position], constants[position]) = resolved.transpose()?.unzip();
        }
        Ok(PartitionClause { spec: PartitionSpec(values), constants })
    }

    /// The value goes by way of text, so that 1.5 is refused for an integer and not rounded.
    fn partition_value(
        &mut self,
        written: &ast::Expr,
        field: &Field,
    ) -> Result<(PartitionValue, Expr)> {
        let cast =
            |value, ty: &Type| ast::Expr::Cast(Box::new(value), ty.clone(), Some(Mode::Ansi));
        let typed = self.constant(&cast(cast(written.clone(), &Type::String), &field.ty))?;
        let constant = fit_to_bounds(&self.builder, typed, field)?;
        let value = self.builder.constant("A partition's value", &constant)?;
        let printer = Printer::new(self.builder.env.zone()?);
        let text = (!value.is_null()).then(|| printer.text(&value, &field.ty));
        if text.as_deref() == Some("") {
            return Err(analysis!(
                "INVALID_PARTITION_SPEC",
                "The value for `{}` is empty. Write NULL for the partition of nulls.",
                field.name
            ));
        }
        Ok((PartitionValue { column: field.name.clone(), text }, constant))
    }
}
