//! Writes a query's rows as files. Nothing shows, and nothing is removed, until every task is done.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_files::{Publication, StagedFile, TreeOutput};
use firesteel_functions::formats::Chosen;
use firesteel_parser::ast::Options;
use firesteel_parser::command::{Save, SaveMode};
use firesteel_plan::{Operator, Write};
use firesteel_tables::{
    FileChange, PartitionWriter, Portable, TableContext, TableWrite, Transaction, WriteLayout,
};
use firesteel_types::{OrFail, Result, Type, analysis};

use super::catalog::Files;
use crate::files::{Format, Reading, Writing, classed};
use crate::{Relation, Request};

impl Request<'_> {
    pub(super) fn overwrites_dynamically(&self, options: &Options) -> bool {
        let chosen = Chosen(options).text("partitionOverwriteMode").map(str::to_owned);
        chosen
            .unwrap_or(self.session.text("spark.sql.sources.partitionOverwriteMode"))
            .eq_ignore_ascii_case("dynamic")
    }

    pub(super) fn save(&self, save: &Save, rows: Relation) -> Result<()> {
        let format = save.format.clone().unwrap_or(self.session.text("spark.sql.sources.default"));
        // Spark's format for timing a query.
        if format.eq_ignore_ascii_case("noop") {
            let columns = rows.attrs();
            return firesteel_execution::discard(self, rows.plan, &columns);
        }
        let path = save
            .path
            .as_deref()
            .or(Chosen(&save.options).text("path"))
            .filter(|path| !path.is_empty());
        let location = self
            .absolute(path.ok_or_else(|| analysis!("INVALID_OPTIONS", "A save needs a path."))?)?;
        let publication = match save.mode {
            SaveMode::Ignore if classed(self.storage().exists(&location))? => return Ok(()),
            SaveMode::Error | SaveMode::Ignore => Publication::New,
            SaveMode::Append => Publication::Append,
            SaveMode::Overwrite
                if !save.partition_by.is_empty() && self.overwrites_dynamically(&save.options) =>
            {
                Publication::ReplaceWritten
            }
            SaveMode::Overwrite => Publication::replace_whole(),
        };
        let files = Files {
            format: Format::named(&format)?,
            options: save.options.clone(),
            location,
            partition_count: save.partition_by.len(),
            is_managed: false,
            partitions: Default::default(),
        };
        match self.write(rows, &files, &save.partition_by, publication) {
            // Another save has got there first.
            Err(error)
                if save.mode == SaveMode::Ignore && error.class() == "PATH_ALREADY_EXISTS" =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Removes a table's files as a save of no rows would: all of them or none.
    pub(super) fn remove_files(&self, files: &Files, publication: Publication) -> Result<()> {
        let output = TreeOutput::begin(self.storage(), &files.location, publication);
        let outcome = classed(output.and_then(|output| output.commit(&[])));
        self.session.application.files_changed(&files.location, true);
        outcome
    }

    /// It also keeps the table's registry of partitions in step with the files.
    pub(super) fn write(
        &self,
        mut rows: Relation,
        files: &Files,
        partitions: &[String],
        publication: Publication,
    ) -> Result<()> {
        let order = self.partitions_last(&rows.fields(), partitions)?;
        rows.scope.columns = order.into_iter().map(|at| rows.scope.columns[at].clone()).collect();
        let (mut fields, options) = (rows.fields(), Chosen(&files.options));
        let partition_types = fields[fields.len() - partitions.len()..]
            .iter()
            .map(|field| field.ty.clone())
            .collect();
        let partitions = fields
            .split_off(fields.len() - partitions.len())
            .into_iter()
            .map(|it| it.name)
            .collect();
        let default_codec = if files.format == Format::Parquet {
            self.session.text("spark.sql.parquet.compression.codec")
        } else {
            "none".into()
        };
        let most_rows = options
            .parsed::<i64>("maxRecordsPerFile", "a number")?
            .map_or(self.session.number("spark.sql.files.maxRecordsPerFile"), |it| {
                Ok(it.max(0) as usize)
            })?;
        let random = || RandomState::new().hash_one(());
        let writing = Writing {
            reading: Reading::new(
                self,
                files.format,
                &files.options,
                Type::record(fields.clone()),
            )?,
            fields,
            partition_types,
            partitions,
            staging: Default::default(),
            id: format!("{:016x}{:016x}", random(), random()),
            compression: options.text("compression codec").unwrap_or(&default_codec).to_lowercase(),
            most_rows: if most_rows == 0 { usize::MAX } else { most_rows },
        };
        writing.check()?;
        let target = Arc::new(FilesWrite { writing, files: files.clone(), publication });
        let write = Operator::Write(Write { target, columns: rows.attrs() });
        self.rows(Relation::new(rows.plan.then(write), Vec::new())).map(drop)
    }
}

struct FilesWrite {
    writing: Writing,
    files: Files,
    publication: Publication,
}

struct FilesTransaction {
    write: Arc<FilesWrite>,
    output: TreeOutput,
}

impl TableWrite for FilesWrite {
    fn describe(&self) -> String {
        format!("{} {}", self.files.format.name(), self.files.location.display())
    }

    fn layout(&self) -> WriteLayout {
        let sorted_by = (self.writing.fields.len()..).take(self.writing.partitions.len()).collect();
        WriteLayout { sorted_by, ..WriteLayout::default() }
    }

    fn begin(self: Arc<Self>, context: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        let output = TreeOutput::begin(
            context.storage(),
            &self.files.location,
            match &self.publication {
                Publication::New => Publication::New,
                Publication::Append => Publication::Append,
                Publication::ReplaceWritten => Publication::ReplaceWritten,
                Publication::Replace(folders) => Publication::Replace(folders.clone()),
            },
        );
        Ok(Box::new(FilesTransaction { output: classed(output)?, write: self }))
    }
}

impl Transaction for FilesTransaction {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        let writing = Writing { staging: self.output.staging(), ..self.write.writing.clone() };
        Portable::<dyn PartitionWriter>::new(writing, |writing| Arc::new(writing))
    }

    fn commit(self: Box<Self>, context: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        let Self { write, output } = *self;
        let files = &write.files;
        let replaced = match &write.publication {
            Publication::Replace(folders) => folders.clone(),
            _ => Vec::new(),
        };
        let lists =
            staged.iter().map(|list| firesteel_codec::decode::<Vec<StagedFile>>(list).or_fail());
        let staged = lists.collect::<Result<Vec<_>>>()?.concat();

        // New partitions are registered first, so that no query sees a part of the commit.
        let _changing = files.partitions.lock_for_change();
        let folders = staged.iter().filter_map(|file| file.name.parent());
        let written = BTreeSet::from_iter(folders.filter(|_| files.partition_count > 0));
        files.partitions.add(written.iter().copied().map(PathBuf::from));
        let outcome = classed(output.commit(&staged));
        if outcome.is_ok() {
            let is_replaced = |folder: &Path| replaced.iter().any(|it| folder.starts_with(it));
            files.partitions.retain(|folder| written.contains(folder) || !is_replaced(folder));
        }
        context.files_changed(&files.location, FileChange::Rewritten);
        outcome
    }
}
