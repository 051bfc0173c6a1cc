//! `INSERT`: fits a query's rows to a table's columns, and writes them.

use firesteel_files::{Publication, is_same_place};
use firesteel_functions::Expr;
use firesteel_functions::cast::is_widening;
use firesteel_functions::coercion::is_assignable;
use firesteel_parser::ast::Mode;
use firesteel_parser::command::Insert;
use firesteel_plan::Operator;
use firesteel_types::{Field, Result, Type, analysis, quote_all};

use crate::resolve::Column;
use crate::session::catalog::Files;
use crate::{Relation, Request};

pub(super) fn check_not_read(name: &[String], files: &Files, rows: &Relation) -> Result<()> {
    let reads_it = |op: &Operator| matches!(op, Operator::Scan(scan) if scan.table.locations().iter().any(|it| is_same_place(it, &files.location)));
    if rows.plan.has(reads_it) {
        return Err(analysis!(
            "UNSUPPORTED_OVERWRITE.TABLE",
            "{} cannot be overwritten by a query that reads it. Checkpoint the rows first.",
            quote_all(name)
        ));
    }
    Ok(())
}

impl Request<'_> {
    pub(in crate::session) fn insert(&self, insert: &Insert, mut rows: Relation) -> Result<()> {
        let (table, mut files, _) = self.stored_table(&insert.table)?;
        let spec = self.check_spec(&table, &insert.partition)?;
        if !insert.partition.is_empty() && insert.partition.len() < files.partition_count {
            return Err(analysis!(
                "INVALID_PARTITION_OPERATION",
                "PARTITION must name all {} partition columns of {}, with or without a value.",
                files.partition_count,
                quote_all(&insert.table)
            ));
        }
        let folder = spec.folder()?;
        let stored_count = table.split().0.len();
        let fixed = Vec::from_iter(
            spec.values
                .iter()
                .flatten()
                .zip(stored_count..)
                .map(|(given, at)| (at, given.expr.clone())),
        );
        let names = if insert.by_name {
            rows.fields().into_iter().map(|it| it.name).collect()
        } else {
            insert.columns.clone()
        };
        self.builder.settings().check_distinct(&names)?;
        let mut targets = names
            .iter()
            .map(|name| self.position(&table.fields, name))
            .collect::<Result<Vec<_>>>()?;
        if let Some((at, _)) = fixed.iter().find(|(at, _)| targets.contains(at)) {
            return Err(analysis!(
                "STATIC_PARTITION_COLUMN_IN_INSERT_COLUMN_LIST",
                "`{}` has its value from PARTITION, so the rows cannot give it one.",
                table.fields[*at].name
            ));
        }
        if names.is_empty() {
            targets.extend(
                (0..table.fields.len()).filter(|at| !fixed.iter().any(|(own, _)| own == at)),
            );
        }
        let given = rows.scope.columns.len();
        if given != targets.len() {
            let class = format!(
                "INSERT_COLUMN_ARITY_MISMATCH.{}_DATA_COLUMNS",
                if given < targets.len() { "NOT_ENOUGH" } else { "TOO_MANY" }
            );
            return Err(analysis!(
                &class,
                "{} takes {} columns here, and the rows have {given}.",
                quote_all(&insert.table),
                targets.len()
            ));
        }
        let value = |(at, field): (usize, &Field)| {
            let own = targets
                .iter()
                .position(|target| *target == at)
                .map(|from| rows.scope.columns[from].expr());
            let own = match own {
                Some(own) if insert.by_name => {
                    Some(self.builder.rearranged(own, &field.ty, false)?)
                }
                own => own,
            };
            self.assigned(
                fixed
                    .iter()
                    .find(|(own, _)| *own == at)
                    .map(|(_, value)| value.clone())
                    .or(own)
                    .unwrap_or(Expr::null(Type::Null)),
                field,
            )
        };
        let values = table.fields.iter().enumerate().map(value).collect::<Result<_>>()?;
        rows.scope.columns = table.fields.iter().map(Column::of).collect();
        // Spark ignores the writer's own option here. It may still keep partitions, but not delete them.
        let is_dynamic = self.overwrites_dynamically(&files.options)
            || insert
                .options
                .get("partitionoverwritemode")
                .is_some_and(|it| it.eq_ignore_ascii_case("dynamic"));
        files.options.extend(insert.options.clone());
        let publication = match insert.overwrite {
            true if fixed.len() < files.partition_count && is_dynamic => {
                Publication::ReplaceWritten
            }
            true => {
                check_not_read(&insert.table, &files, &rows)?;
                // A folder that was found by a repair may spell its names in another way.
                let spelt_otherwise =
                    spec.matches(&files).into_iter().filter(|it| !it.starts_with(&folder));
                Publication::Replace(spelt_otherwise.chain([folder.clone()]).collect())
            }
            false => Publication::Append,
        };
        if insert.if_absent && !spec.matches(&files).is_empty() {
            return Ok(());
        }
        let partitions = Vec::from_iter(table.split().1.iter().map(|it| it.name.clone()));
        self.write(rows.with_values(values), &files, &partitions, publication)?;
        if !fixed.is_empty() && spec.is_complete() {
            // A partition that is named exists afterwards, even with no rows.
            files.partitions.add([folder]);
        }
        Ok(())
    }

    fn assigned(&self, value: Expr, field: &Field) -> Result<Expr> {
        if !is_assignable(&value.ty, &field.ty) {
            return Err(analysis!(
                "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
                "`{}` is {}, and cannot take {}. Cast the value.",
                field.name,
                field.ty.sql(),
                value.ty.sql()
            ));
        }
        if value.ty.is_numeric() && field.ty.is_numeric() && !is_widening(&value.ty, &field.ty) {
            let fitted = self.builder.with_mode(Mode::Try).cast(value.clone(), &field.ty)?;
            let message =
                format!("A value does not fit `{}`, which is {}.", field.name, field.ty.sql());
            let template =
                "if(a is null, null, coalesce(b, __fail('CAST_OVERFLOW_IN_TABLE_INSERT', c)))";
            return self.builder.expand(template, &[value, fitted, Expr::text(&message)]);
        }
        let value = self.builder.with_mode(Mode::Ansi).cast(value, &field.ty)?;
        self.fit_to_bounds(value, field)
    }
}
