//! The statements that name a table's partitions. Each checks all that it is given before it
//! changes anything.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use firesteel_files::Publication;
use firesteel_functions::Expr;
use firesteel_functions::cast::Printer;
use firesteel_parser::ast::{self, Mode};
use firesteel_parser::command::{PartitionSpec, Repair};
use firesteel_types::{Error, Field, Result, Type, analysis, quote_all};

use crate::Request;
use crate::files::{Segment, classed, find_partition_folders, folder_name};
use crate::resolve::Resolver;
use crate::session::catalog::{Files, Table};

/// A `PARTITION` clause that has been checked against its table.
pub(super) struct Spec {
    /// For each partition column, the value that the clause gives it.
    pub(super) values: Vec<Option<Given>>,
}

pub(super) struct Given {
    /// A literal of the column's type.
    pub(super) expr: Expr,
    /// As a folder's name has it, before escaping. Nothing, for null.
    text: Option<String>,
    folder: String,
}

impl Spec {
    pub(super) fn given_count(&self) -> usize {
        self.values.iter().flatten().count()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.given_count() == self.values.len()
    }

    /// The folder of the columns that have values. Those must be the first ones.
    pub(super) fn folder(&self) -> Result<PathBuf> {
        let leading = Vec::from_iter(self.values.iter().map_while(Option::as_ref));
        if leading.len() < self.given_count() {
            return Err(analysis!(
                "INVALID_PARTITION_OPERATION",
                "The partition columns that have values must come before those that have none."
            ));
        }
        Ok(leading.iter().map(|given| &given.folder).collect())
    }

    /// The table's partitions that have the given values.
    pub(super) fn matches(&self, files: &Files) -> Vec<PathBuf> {
        let is_match = |folder: &PathBuf| {
            Segment::all_in(folder).iter().zip(&self.values).all(|(segment, given)| {
                given.as_ref().is_none_or(|given| given.text == segment.value())
            })
        };
        files.partitions.folders().into_iter().filter(is_match).collect()
    }

    pub(super) fn not_found(&self, table: &[String]) -> Error {
        let given = Vec::from_iter(self.values.iter().flatten().map(|given| &*given.folder));
        analysis!(
            "PARTITIONS_NOT_FOUND",
            "{} has no partition ({}). A partition has a value for each partition column; \
             SHOW PARTITIONS lists them.",
            quote_all(table),
            given.join(", ")
        )
    }
}

fn not_partitioned(name: &[String], class: &str) -> Error {
    analysis!(class, "{} is not partitioned.", quote_all(name))
}

impl Request<'_> {
    pub(super) fn check_spec(&self, table: &Table, clause: &PartitionSpec) -> Result<Spec> {
        let (_, columns) = table.split();
        let mut values = Vec::from_iter(columns.iter().map(|_| None));
        for (name, value) in clause {
            let at = self.position(columns, name).map_err(|_| {
                analysis!(
                    "PARTITIONS_NOT_FOUND",
                    "`{name}` is not a partition column of the table."
                )
            })?;
            values[at] = value.as_ref().map(|value| self.given(value, &columns[at])).transpose()?;
        }
        Ok(Spec { values })
    }

    /// The value goes by way of text, so that 1.5 is refused for an integer and not rounded.
    fn given(&self, value: &ast::Expr, column: &Field) -> Result<Given> {
        let cast =
            |value, ty: &Type| ast::Expr::Cast(Box::new(value), ty.clone(), Some(Mode::Ansi));
        let typed = cast(cast(value.clone(), &Type::String), &column.ty);
        let expr = self.fit_to_bounds(Resolver::new(self).constant(&typed)?, column)?;
        let value = self.builder.constant("A partition's value", &expr)?;
        let printer = Printer::new(self.builder.env.zone()?);
        let text = (!value.is_null()).then(|| printer.text(&value, &column.ty));
        if text.as_deref() == Some("") {
            return Err(analysis!(
                "INVALID_PARTITION_SPEC",
                "The value for `{}` is empty. Write NULL for the partition of nulls.",
                column.name
            ));
        }
        let folder = folder_name(&column.name, text.as_deref());
        // Hive's name for the partition of nulls means that partition.
        let text = Segment::parse(&folder).and_then(|segment| segment.value());
        Ok(Given { expr, text, folder })
    }

    /// Empties partitions, or the whole table. They stay partitions.
    pub(in crate::session) fn truncate(
        &self,
        name: &[String],
        clause: &PartitionSpec,
    ) -> Result<()> {
        let (table, files, _) = self.stored_table(name)?;
        if !files.is_managed {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "{} is external, so its files are not ours to remove.",
                quote_all(name)
            ));
        }
        if files.partition_count == 0 {
            if !clause.is_empty() {
                return Err(not_partitioned(name, "INVALID_PARTITION_OPERATION"));
            }
            return self.remove_files(&files, Publication::replace_whole());
        }
        let spec = self.check_spec(&table, clause)?;
        let _changing = files.partitions.lock_for_change();
        let folders = spec.matches(&files);
        match folders.is_empty() {
            true if spec.is_complete() => Err(spec.not_found(name)),
            true => Ok(()),
            false => self.remove_files(&files, Publication::Replace(folders)),
        }
    }

    pub(super) fn add_partitions(
        &self,
        name: &[String],
        clauses: &[PartitionSpec],
        if_absent: bool,
    ) -> Result<()> {
        let (table, files) = self.partitioned_table(name)?;
        let _changing = files.partitions.lock_for_change();
        let mut added = BTreeSet::new();
        for clause in clauses {
            let spec = self.check_spec(&table, clause)?;
            if !spec.is_complete() {
                return Err(analysis!(
                    "INVALID_PARTITION_OPERATION",
                    "A new partition needs a value for each partition column."
                ));
            }
            let folder = spec.folder()?;
            if spec.matches(&files).is_empty() {
                added.insert(folder);
            } else if !if_absent {
                return Err(analysis!(
                    "PARTITIONS_ALREADY_EXIST",
                    "The partition {} exists. Add IF NOT EXISTS.",
                    folder.display()
                ));
            }
        }
        for folder in &added {
            classed(self.storage().make_folder(&files.location.join(folder)))?;
        }
        files.partitions.add(added);
        self.session.application.files_changed(&files.location, true);
        Ok(())
    }

    /// An external table's files stay.
    pub(super) fn drop_partitions(
        &self,
        name: &[String],
        clauses: &[PartitionSpec],
        if_exists: bool,
    ) -> Result<()> {
        let (table, files) = self.partitioned_table(name)?;
        let _changing = files.partitions.lock_for_change();
        let mut dropped = BTreeSet::new();
        for clause in clauses {
            let spec = self.check_spec(&table, clause)?;
            let folders = if spec.is_complete() { spec.matches(&files) } else { Vec::new() };
            if folders.is_empty() && !if_exists {
                return Err(spec.not_found(name));
            }
            dropped.extend(folders);
        }
        if files.is_managed && !dropped.is_empty() {
            self.remove_files(&files, Publication::Replace(dropped.iter().cloned().collect()))?;
        }
        files.partitions.retain(|folder| !dropped.contains(folder));
        self.session.application.files_changed(&files.location, true);
        Ok(())
    }

    pub(in crate::session) fn repair(&self, name: &[String], repair: Repair) -> Result<()> {
        let (table, files) = self.partitioned_table(name)?;
        let _changing = files.partitions.lock_for_change();
        let found = self.partition_folders(&files.location, table.split().1)?;
        if repair != Repair::Add {
            files.partitions.retain(|folder| found.contains(folder));
        }
        if repair != Repair::Drop {
            files.partitions.add(found);
        }
        self.session.application.files_changed(&files.location, true);
        Ok(())
    }

    pub(super) fn partition_folders(
        &self,
        location: &Path,
        columns: &[Field],
    ) -> Result<BTreeSet<PathBuf>> {
        find_partition_folders(self.storage(), location, columns, &self.builder.env)
    }

    fn partitioned_table(&self, name: &[String]) -> Result<(Table, Files)> {
        let (table, files, _) = self.stored_table(name)?;
        if files.partition_count == 0 {
            return Err(not_partitioned(name, "NOT_A_PARTITIONED_TABLE"));
        }
        Ok((table, files))
    }
}
