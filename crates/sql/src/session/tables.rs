//! Creates, fills and alters tables.

use std::path::PathBuf;

use firesteel_files::Publication;
use firesteel_scalar::Expr;
use firesteel_scalar::cast::{Printer, is_widening};
use firesteel_scalar::coercion::is_assignable;
use firesteel_syntax::ast::{Mode, Read};
use firesteel_syntax::command::{Alteration, CreateTable, Insert, PartitionSpec, SaveMode};
use firesteel_syntax::{Field, Result, Type, Value, analysis, nearest, quote_all};

use super::catalog::{Content, Files, Found, Table, check_name};
use super::commands::Resolve;
use crate::files::classed;
use crate::files::{Format, Source, folder_name};
use crate::plan::Op;
use crate::resolve::{Column, Resolver};
use crate::{Relation, Run};

fn check_not_read(name: &[String], files: &Files, rows: &Relation) -> Result<()> {
    if rows
        .plan
        .has(|op| matches!(op, Op::Scan(scan) if scan.source.roots.contains(&files.location)))
    {
        return Err(analysis!(
            "UNSUPPORTED_OVERWRITE.TABLE",
            "{} cannot be overwritten by a query that reads it. Checkpoint the rows first.",
            quote_all(name)
        ));
    }
    Ok(())
}

impl Run<'_> {
    pub(super) fn position(&self, fields: &[Field], name: &str) -> Result<usize> {
        let at =
            fields.iter().position(|field| self.builder.settings().same_name(&field.name, name));
        at.ok_or_else(|| {
            analysis!(
                "UNRESOLVED_COLUMN.WITH_SUGGESTION",
                "There is no column called `{name}`.{}",
                nearest(name, fields.iter().map(|it| &it.name))
            )
        })
    }

    /// The positions of all the fields, with those of `partitions` last.
    pub(super) fn partitions_last(
        &self,
        fields: &[Field],
        partitions: &[String],
    ) -> Result<Vec<usize>> {
        let last = partitions
            .iter()
            .map(|name| self.position(fields, name))
            .collect::<Result<Vec<_>>>()?;
        if let Some(field) = last
            .iter()
            .map(|at| &fields[*at])
            .find(|it| it.ty.is_nested() || it.ty == Type::Variant)
        {
            return Err(analysis!(
                "INVALID_PARTITION_COLUMN_DATA_TYPE",
                "`{}` is {}, which cannot name a folder.",
                field.name,
                field.ty.sql()
            ));
        }
        Ok((0..fields.len()).filter(|at| !last.contains(at)).chain(last.clone()).collect())
    }

    pub(super) fn create_table(&self, create: &CreateTable, resolve: Resolve<'_>) -> Result<()> {
        let name @ [database, own] = &self.full_name(&create.name)?;
        check_name(own)?;
        let rows = create.query.as_ref().map(resolve).transpose()?;
        let old = match (self.find(name)?, create.mode, &create.query, rows.clone()) {
            (Some(_), SaveMode::Ignore, ..) => return Ok(()),
            (Some(_), SaveMode::Append, Some(query), Some(rows)) => {
                self.check_appending(create, &rows)?;
                return self.insert(
                    &Insert { by_name: true, ..Insert::new(name.to_vec(), query.clone(), false) },
                    rows,
                );
            }
            (
                Some(Found::Lasting(Table { content: Content::Files(old), .. }, _)),
                SaveMode::Overwrite,
                ..,
            ) => {
                rows.iter().try_for_each(|rows| check_not_read(name, &old, rows))?;
                Some(old)
            }
            (Some(_), ..) => {
                return Err(analysis!(
                    "TABLE_OR_VIEW_ALREADY_EXISTS",
                    "{} exists. Drop it, or choose another mode.",
                    quote_all(name)
                ));
            }
            (None, ..) => None,
        };
        let mut options = create.options.clone();
        let given = options.remove("path").map(|path| self.absolute(&path)).transpose()?;
        let location = self.with_database(database, |database| {
            Ok(given.clone().unwrap_or(database.location.join(own)))
        })?;
        let storage = self.storage();
        let has_files = classed(storage.has_entries(&location))?;
        let is_file = matches!(storage.inspect(&location), Ok(Some(_)));
        let replaces_them =
            create.mode == SaveMode::Overwrite && (given.is_some() || old.is_some());
        if has_files
            && !replaces_them
            && (given.is_none() || (rows.is_some() && create.mode != SaveMode::Append))
        {
            return Err(analysis!(
                "LOCATION_ALREADY_EXISTS",
                "{} has files. Remove them, or create the table with LOCATION and no query.",
                location.display()
            ));
        }
        let format = Format::named(
            &create.format.clone().unwrap_or(self.session.text("spark.sql.sources.default")),
        )?;
        let mut partitions = create.partition_by.clone();
        let mut fields = rows
            .as_ref()
            .map(Relation::schema)
            .or(create.schema.clone())
            .map(|it| it.relaxed().fields().to_vec());
        if rows.is_none() && partitions.is_empty() && (has_files || is_file || fields.is_none()) {
            let read = Read {
                format: Some(format.name().into()),
                paths: vec![firesteel_files::uri(&location)],
                schema: create.schema.clone(),
                options: options.clone(),
            };
            let source = Source::open(self, &read)?;
            partitions = source.partitions.iter().map(|it| it.name.clone()).collect();
            fields = Some([source.reading.schema.fields(), &source.partitions].concat());
        }
        let fields = fields.ok_or_else(|| {
            analysis!(
                "UNABLE_TO_INFER_SCHEMA",
                "A table with PARTITIONED BY must list its columns."
            )
        })?;
        self.builder.settings().check_distinct(fields.iter().map(|it| &it.name))?;
        let fields = Vec::from_iter(
            self.partitions_last(&fields, &partitions)?.into_iter().map(|at| fields[at].clone()),
        );
        let files = Files {
            format,
            options,
            location,
            partition_count: partitions.len(),
            is_managed: given.is_none(),
            unregistered: Default::default(),
        };
        let mut table = Table {
            fields,
            comment: create.comment.clone(),
            properties: create.properties.clone(),
            content: Content::Files(files.clone()),
        };
        let source = self.source(&table, &files)?;
        if rows.is_none() && has_files && !partitions.is_empty() {
            table.content = Content::Files(Files {
                unregistered: source.folders()?.into_iter().map(|(path, _)| path).collect(),
                ..files.clone()
            });
        }
        let publication =
            if replaces_them { Publication::Replace(PathBuf::new()) } else { Publication::Append };
        match rows {
            Some(rows) => drop(self.write(rows, &files, &partitions, publication)?),
            None if is_file => {}
            None => {
                (replaces_them && files.is_managed)
                    .then(|| classed(self.storage().remove_tree(&files.location)))
                    .transpose()?;
                classed(storage.make_folder(&files.location))?;
            }
        }
        old.filter(|old| old.is_managed && !files.location.starts_with(&old.location))
            .map(|old| classed(self.storage().remove_tree(&old.location)))
            .transpose()?;
        self.with_database(database, |database| {
            database.tables.insert(own.clone(), table);
            Ok(())
        })
    }

    /// What a writer says of a table that exists must be true of it.
    fn check_appending(&self, create: &CreateTable, rows: &Relation) -> Result<()> {
        let (table, files, name) = self.stored_table(&create.name)?;
        let partitions = Vec::from_iter(table.split().1.iter().map(|it| it.name.to_lowercase()));
        let given = Vec::from_iter(create.partition_by.iter().map(|it| it.to_lowercase()));
        let format = create.format.as_deref().map(Format::named).transpose()?;
        let difference = if rows.fields().len() < table.fields.len() {
            format!("has {} columns, and the rows have {}", table.fields.len(), rows.fields().len())
        } else if !given.is_empty() && given != partitions {
            format!("is partitioned by {partitions:?}, not {given:?}")
        } else if let Some(format) = format.filter(|it| *it != files.format) {
            format!("is {}, not {}", files.format.name(), format.name())
        } else {
            return Ok(());
        };
        Err(analysis!("", "Cannot append: {} {difference}.", quote_all(&name)))
    }

    /// The values that `spec` fixes, and the folder of as many leading partition columns as have one.
    fn fixed(&self, table: &Table, spec: &PartitionSpec) -> Result<(Vec<(usize, Expr)>, PathBuf)> {
        let ((stored, partitions), mut values) = (table.split(), Vec::new());
        for (name, value) in spec {
            let at = self.position(partitions, name)?;
            let typed = |value: &firesteel_syntax::ast::Expr| {
                Resolver::new(self).constant(&firesteel_syntax::ast::Expr::Cast(
                    Box::new(value.clone()),
                    partitions[at].ty.clone(),
                    Some(Mode::Ansi),
                ))
            };
            values.extend(
                value.as_ref().map(typed).transpose()?.map(|value| (stored.len() + at, value)),
            );
        }
        let printer = Printer::new(self.builder.env.zone()?);
        let folder = |(field, at): (&Field, usize)| {
            let value = values.iter().find(|(own, _)| *own == at)?.1.value()?;
            Some(folder_name(
                &field.name,
                Some(printer.text(value, &field.ty)).filter(|_| *value != Value::Null).as_deref(),
            ))
        };
        let folders = Vec::from_iter(partitions.iter().zip(stored.len()..).map_while(folder));
        if folders.len() < values.len() {
            return Err(analysis!(
                "INVALID_PARTITION_OPERATION",
                "The partition columns that have values must come before those that have none."
            ));
        }
        Ok((values, folders.iter().collect()))
    }

    pub(super) fn insert(&self, insert: &Insert, mut rows: Relation) -> Result<()> {
        let (table, mut files, name) = self.stored_table(&insert.table)?;
        let (fixed, folder) = self.fixed(&table, &insert.partition)?;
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
        files.options.extend(insert.options.clone());
        let publication = match insert.overwrite {
            true if fixed.len() < files.partition_count
                && self.overwrites_dynamically(&files.options) =>
            {
                Publication::ReplaceWritten
            }
            true => check_not_read(&insert.table, &files, &rows)
                .map(|()| Publication::Replace(folder))?,
            false => Publication::Append,
        };
        let written = self.write(
            rows.with_values(values),
            &files,
            &Vec::from_iter(table.split().1.iter().map(|it| it.name.clone())),
            publication,
        )?;
        self.register(&name, |folder| written.contains(folder))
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
        match field
            .note(Field::BOUNDED_TEXT)
            .as_deref()
            .and_then(|it| it.strip_suffix(')')?.split_once('('))
        {
            Some((kind, length)) => self.builder.call(
                "__bounded",
                [
                    value,
                    Expr::int(length.parse().unwrap_or(i32::MAX.into())),
                    Expr::boolean(kind == "char"),
                ],
            ),
            None => Ok(value),
        }
    }

    pub(super) fn truncate(&self, name: &[String], partition: &PartitionSpec) -> Result<()> {
        let (table, files, _) = self.stored_table(name)?;
        if !files.is_managed {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "{} is external, so its files are not ours to remove.",
                quote_all(name)
            ));
        }
        let folder = files.location.join(self.fixed(&table, partition)?.1);
        self.session.application.files_changed(&folder, true);
        classed(
            self.storage().remove_tree(&folder).and_then(|()| self.storage().make_folder(&folder)),
        )
    }

    pub(super) fn alter(&self, name: &[String], alteration: &Alteration) -> Result<()> {
        let (mut table, [database, mut own]) = match (self.get(name)?, alteration) {
            (Found::Lasting(table, name), _) => (table, name),
            (Found::Temporary(view), Alteration::Rename(new))
                if name.len() == 1 && new.len() == 1 && self.find(new)?.is_none() =>
            {
                let views = &mut self.session.state.lock().views;
                views.remove(&view.name.to_lowercase());
                views.insert(
                    new[0].to_lowercase(),
                    super::catalog::View { name: new[0].clone(), ..view },
                );
                return Ok(());
            }
            (Found::Temporary(_), _) => {
                return Err(analysis!(
                    "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE",
                    "A temporary view can only be given a name that is free."
                ));
            }
        };
        let old = own.clone();
        match alteration {
            Alteration::SetProperties(properties) => table.properties.extend(properties.clone()),
            Alteration::UnsetProperties(keys) => {
                table.properties.retain(|key, _| !keys.contains(key))
            }
            Alteration::AddColumns(added) => {
                self.stored_table(name)?;
                if let Some(field) =
                    added.iter().find(|it| self.position(&table.fields, &it.name).is_ok())
                {
                    return Err(analysis!(
                        "COLUMN_ALREADY_EXISTS",
                        "The table has a column `{}`.",
                        field.name
                    ));
                }
                table.fields = [
                    table.split().0,
                    Type::record(added.clone()).relaxed().fields(),
                    table.split().1,
                ]
                .concat();
            }
            Alteration::Rename(new) => {
                own = new[new.len() - 1].to_lowercase();
                check_name(&own)?;
                if self.find(&[database.clone(), own.clone()])?.is_some()
                    || (new.len() > 1 && self.full_name(new)?[0] != database)
                {
                    return Err(analysis!(
                        "TABLE_OR_VIEW_ALREADY_EXISTS",
                        "{} exists, or is in another database.",
                        quote_all(new)
                    ));
                }
                if let Content::Files(Files { location, is_managed: true, .. }) = &mut table.content
                {
                    self.session.application.files_changed(location, false);
                    classed(self.storage().rename(location, &location.with_file_name(&own)))?;
                    location.set_file_name(&own);
                }
            }
            Alteration::AddPartitions(specs) | Alteration::DropPartitions { specs, .. } => {
                return specs
                    .iter()
                    .try_for_each(|spec| self.alter_partition(name, spec, alteration));
            }
        }
        self.with_database(&database, |database| {
            database.tables.remove(&old);
            database.tables.insert(own, table);
            Ok(())
        })
    }

    fn alter_partition(
        &self,
        name: &[String],
        spec: &PartitionSpec,
        alteration: &Alteration,
    ) -> Result<()> {
        let (table, files, name) = self.stored_table(name)?;
        let (fixed, folder) = self.fixed(&table, spec)?;
        let folder = files.location.join(folder);
        self.session.application.files_changed(&folder, true);
        match alteration {
            _ if fixed.is_empty() => {
                Err(analysis!("INVALID_PARTITION_OPERATION", "The partition needs a value."))
            }
            Alteration::DropPartitions { .. } if !files.is_managed => {
                Err(firesteel_syntax::unsupported!(
                    "dropping a partition of an external table; move its folder instead"
                ))
            }
            Alteration::DropPartitions { if_exists: false, .. }
                if !classed(self.storage().exists(&folder))? =>
            {
                Err(analysis!(
                    "PARTITIONS_NOT_FOUND",
                    "There is no partition {}.",
                    folder.display()
                ))
            }
            Alteration::DropPartitions { .. } => classed(self.storage().remove_tree(&folder)),
            _ => self
                .register(&name, |it| it == folder)
                .and_then(|()| classed(self.storage().make_folder(&folder))),
        }
    }
}
