//! Creates and alters tables.

mod analysing;
mod bounded_text;
mod inserting;
mod partitions;

use std::path::PathBuf;

use firesteel_files::{Publication, is_same_place, may_overlap};
use firesteel_parser::ast::{Options, Read};
use firesteel_parser::command::{Alteration, CreateTable, Insert, SaveMode};
use firesteel_types::{Error, Field, Result, Type, analysis, nearest, quote_all};

use self::inserting::check_not_read;
use crate::files::{Format, Source, classed};
use crate::session::catalog::{Content, Files, Found, Table, check_name};
use crate::session::commands::Resolve;
use crate::{Relation, Request};

/// Where a new table's files go, and what is there.
struct Site {
    location: PathBuf,
    is_managed: bool,
    has_files: bool,
    is_a_file: bool,
    /// Whether what is there gives way to the new table.
    is_replaced: bool,
}

fn already_exists(name: &[String]) -> Error {
    analysis!(
        "TABLE_OR_VIEW_ALREADY_EXISTS",
        "{} exists. Drop it, or choose another mode.",
        quote_all(name)
    )
}

impl Request<'_> {
    pub(in crate::session) fn position(&self, fields: &[Field], name: &str) -> Result<usize> {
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
    pub(in crate::session) fn partitions_last(
        &self,
        fields: &[Field],
        partitions: &[String],
    ) -> Result<Vec<usize>> {
        self.builder.settings().check_distinct(partitions)?;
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

    pub(in crate::session) fn create_table(
        &self,
        create: &CreateTable,
        resolve: Resolve<'_>,
    ) -> Result<()> {
        let name @ [database, own] = &self.full_name(&create.name)?;
        check_name(own)?;
        let mut options = create.options.clone();
        let path = options.remove("path");
        if create.is_replacement && path.is_some() {
            return Err(analysis!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "{} cannot be replaced with a LOCATION, since other files may be there. Drop it \
                 and create it, or use saveAsTable in the mode overwrite.",
                quote_all(name)
            ));
        }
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
            (Some(Found::Lasting(table, _)), SaveMode::Overwrite, ..) => {
                let Content::Files(files) = &table.content else {
                    return Err(already_exists(name));
                };
                rows.iter().try_for_each(|rows| check_not_read(name, files, rows))?;
                Some((files.clone(), table.split().1.to_vec()))
            }
            (Some(_), ..) => return Err(already_exists(name)),
            (None, ..) => None,
        };
        let old_files = old.as_ref().map(|(files, _)| files);
        let site = self.site_for(create, name, path.as_deref(), old_files)?;
        let format = Format::named(
            &create.format.clone().unwrap_or(self.session.text("spark.sql.sources.default")),
        )?;
        let (fields, partitions) =
            self.columns_for(create, rows.as_ref(), &site, format, &options)?;
        let partition_columns = &fields[fields.len() - partitions.len()..];

        // Queries of the old table go on to see the new one's partitions.
        let continued = old.as_ref().filter(|(files, columns)| {
            columns == partition_columns && is_same_place(&files.location, &site.location)
        });
        let files = Files {
            format,
            options,
            location: site.location.clone(),
            partition_count: partitions.len(),
            is_managed: site.is_managed,
            partitions: continued.map(|(files, _)| files.partitions.clone()).unwrap_or_default(),
        };
        let table = Table {
            fields: fields.clone(),
            comment: create.comment.clone(),
            properties: create.properties.clone(),
            content: Content::Files(files.clone()),
        };
        // This checks the options and the types before anything is written.
        self.source(&table, &files)?;

        match rows {
            Some(rows) => {
                let was_managed = old_files.is_some_and(|old| {
                    old.is_managed && is_same_place(&old.location, &site.location)
                });
                // An external table's other partitions outlive it, and the new table has them too.
                let keeps_other_partitions = !site.is_managed
                    && !was_managed
                    && !partitions.is_empty()
                    && self.overwrites_dynamically(&files.options);
                let publication = match create.mode {
                    _ if site.is_replaced && keeps_other_partitions => Publication::ReplaceWritten,
                    _ if site.is_replaced => Publication::replace_whole(),
                    SaveMode::Append => Publication::Append,
                    // Of two that race to create the table, only one may leave its rows.
                    _ if !classed(self.storage().exists(&site.location))? => Publication::New,
                    _ => Publication::Append,
                };
                self.write(rows, &files, &partitions, publication)?;
                let is_an_append = create.mode == SaveMode::Append && !partitions.is_empty();
                if is_an_append || keeps_other_partitions {
                    files
                        .partitions
                        .add(self.partition_folders(&site.location, partition_columns)?);
                }
            }
            None if site.is_replaced => {
                self.remove_files(&files, Publication::replace_whole())?;
                files.partitions.retain(|_| false);
            }
            None if site.is_a_file => {}
            None => classed(self.storage().make_folder(&site.location))?,
        }

        self.with_database(database, |database| {
            match database.tables.get(own).map(|table| &table.content) {
                // Another append has created it meanwhile.
                Some(Content::Files(theirs))
                    if create.mode == SaveMode::Append
                        && theirs.location == files.location
                        && database.tables[own].split().1 == partition_columns =>
                {
                    theirs.partitions.add(files.partitions.folders());
                }
                _ => _ = database.tables.insert(own.clone(), table),
            }
            Ok(())
        })?;
        old_files.map_or(Ok(()), |old| self.remove_replaced(old, &files))
    }

    /// Removes the folder of a managed table that has been replaced, unless the new one needs it.
    fn remove_replaced(&self, old: &Files, new: &Files) -> Result<()> {
        // The new path may also lead through the old folder, by a link that is in it.
        if may_overlap(&old.location, &new.location) || new.location.starts_with(&old.location) {
            return Ok(());
        }
        self.session.application.files_changed(&old.location, false);
        if old.is_managed {
            classed(self.storage().remove_tree(&old.location))?;
        }
        Ok(())
    }

    fn site_for(
        &self,
        create: &CreateTable,
        [database, own]: &[String; 2],
        path: Option<&str>,
        old: Option<&Files>,
    ) -> Result<Site> {
        let default = self.with_database(database, |database| Ok(database.location.join(own)))?;
        let location = match path {
            Some("") => {
                return Err(analysis!("INVALID_EMPTY_LOCATION", "The table's path is empty."));
            }
            Some(path) => self.absolute(path)?,
            None => default,
        };
        let is_managed = path.is_none();
        // Without a path, only the old table's own files may go.
        let is_its_own =
            old.is_some_and(|old| old.is_managed && is_same_place(&old.location, &location));
        let is_replaced = create.mode == SaveMode::Overwrite && (!is_managed || is_its_own);
        let has_files = classed(self.storage().has_entries(&location))?;
        let is_a_file = matches!(self.storage().inspect(&location), Ok(Some(_)));

        let needs_it_empty =
            is_managed || (create.query.is_some() && create.mode != SaveMode::Append);
        if (has_files || is_a_file) && needs_it_empty && !is_replaced {
            return Err(analysis!(
                "LOCATION_ALREADY_EXISTS",
                "{} has files. Remove them, or create the table with LOCATION and no query.",
                location.display()
            ));
        }
        Ok(Site { location, is_managed, has_files, is_a_file, is_replaced })
    }

    /// A new table's columns, with those of partitions last, and the names of the latter.
    fn columns_for(
        &self,
        create: &CreateTable,
        rows: Option<&Relation>,
        site: &Site,
        format: Format,
        options: &Options,
    ) -> Result<(Vec<Field>, Vec<String>)> {
        let mut partitions = create.partition_by.clone();
        let schema = rows.map(Relation::schema).or(create.schema.clone());
        let mut fields = schema.map(|it| it.relaxed().fields().to_vec());
        let keeps_files = (site.has_files || site.is_a_file) && !site.is_replaced;
        if rows.is_none() && partitions.is_empty() && (keeps_files || fields.is_none()) {
            let read = Read {
                format: Some(format.name().into()),
                paths: vec![firesteel_files::uri(&site.location)],
                schema: create.schema.clone(),
                options: options.clone(),
            };
            let source = Source::open(self, &read)?;
            partitions = source.partitions.iter().map(|it| it.name.clone()).collect();
            let stored = source.reading.schema.fields().iter();
            let stored = stored.filter(|field| source.partition_named(field).is_none());
            fields = Some(stored.chain(&source.partitions).cloned().collect());
        }
        let fields = fields.ok_or_else(|| {
            analysis!(
                "UNABLE_TO_INFER_SCHEMA",
                "A table with PARTITIONED BY must list its columns."
            )
        })?;
        self.builder.settings().check_distinct(fields.iter().map(|it| &it.name))?;
        let order = self.partitions_last(&fields, &partitions)?;
        if !partitions.is_empty() && partitions.len() == fields.len() {
            return Err(analysis!(
                "ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                "A table needs a column that it is not partitioned by."
            ));
        }
        Ok((order.into_iter().map(|at| fields[at].clone()).collect(), partitions))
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

    pub(in crate::session) fn alter(&self, name: &[String], alteration: &Alteration) -> Result<()> {
        let (mut table, [database, mut own]) = match (self.get(name)?, alteration) {
            (Found::Lasting(table, name), _) => (table, name),
            (Found::Temporary(view), Alteration::Rename(new))
                if name.len() == 1 && new.len() == 1 && self.find(new)?.is_none() =>
            {
                let views = &mut self.session.state.lock().views;
                views.remove(&view.name.to_lowercase());
                views.insert(
                    new[0].to_lowercase(),
                    crate::session::catalog::View { name: new[0].clone(), ..view },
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
            Alteration::AddPartitions { specs, if_absent } => {
                return self.add_partitions(name, specs, *if_absent);
            }
            Alteration::DropPartitions { specs, if_exists } => {
                return self.drop_partitions(name, specs, *if_exists);
            }
        }
        self.with_database(&database, |database| {
            database.tables.remove(&old);
            database.tables.insert(own, table);
            Ok(())
        })
    }
}
