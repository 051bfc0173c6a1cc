//! A write of files, in the driver. Nothing shows, and nothing is removed, until every task is done.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use firesteel_files::{Publication, StagedFile, TreeOutput, is_same_place};
use firesteel_functions::Env;
use firesteel_tables::{
    FileChange, FileWriter, FormatOptions, PartitionWriter, Portable, Table, TableContext,
    TableWrite, Transaction, WriteLayout, file_error,
};
use firesteel_types::{OrFail, Result, Type, analysis};

use super::TableFolder;
use super::writer::FilesWriter;

/// A write to a [`TableFolder`] that has been checked.
pub struct FilesWrite {
    folder: TableFolder,
    publication: Publication,
    file_writer: Portable<dyn FileWriter>,
    env: Env,
    most_rows_in_a_file: usize,
    /// Whether its query must not read the folder.
    pub(super) refuses_own_input: bool,
    /// Whether it quietly does nothing if another write has created the folder meanwhile.
    pub(super) yields_to_rival: bool,
    /// The partition that the statement named. It exists afterwards, even with no rows.
    pub(super) named_partition: Option<PathBuf>,
}

impl FilesWrite {
    pub(super) fn new(
        context: &dyn TableContext,
        folder: TableFolder,
        publication: Publication,
    ) -> Result<Self> {
        let options = FormatOptions::new(context, folder.format, &folder.options)?;
        let most_rows_in_a_file = most_rows_in_a_file(context, &options)?;
        let fields = &folder.data_fields;
        let file_writer = folder.format.writer(context, &options, fields)?;
        options.env.settings.check_distinct(fields.iter().map(|field| &field.name))?;
        if fields.is_empty() {
            return Err(analysis!(
                "ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                "The files would have no column."
            ));
        }
        if fields.iter().any(|field| field.ty.holds(|ty| *ty == Type::Interval)) {
            return Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "A file cannot hold an INTERVAL of both months and days."
            ));
        }
        Ok(Self {
            folder,
            publication,
            file_writer,
            env: options.env,
            most_rows_in_a_file,
            refuses_own_input: false,
            yields_to_rival: false,
            named_partition: None,
        })
    }
}

/// The limit that the option or the setting `maxRecordsPerFile` gives.
pub fn most_rows_in_a_file(context: &dyn TableContext, options: &FormatOptions) -> Result<usize> {
    let most_rows = match options.chosen().parsed::<i64>("maxRecordsPerFile", "a number")? {
        Some(count) => count.max(0) as usize,
        None => context.settings().number("spark.sql.files.maxRecordsPerFile")?,
    };
    Ok(if most_rows == 0 { usize::MAX } else { most_rows })
}

impl TableWrite for FilesWrite {
    fn describe(&self) -> String {
        let mode = match self.publication {
            Publication::New => "create",
            Publication::Append => "append",
            Publication::Replace(_) => "overwrite",
            Publication::ReplaceWritten => "dynamic overwrite",
        };
        format!("{} {}, mode={mode}", self.folder.format.name(), self.folder.location.display())
    }

    /// Sorted by its partition columns, a task has only one file open at a time.
    fn layout(&self) -> WriteLayout {
        let first = self.folder.data_fields.len();
        let sorted_by = (first..first + self.folder.partition_fields.len()).collect();
        WriteLayout { sorted_by, ..WriteLayout::default() }
    }

    fn destroys(&self, input: &dyn Table) -> bool {
        self.refuses_own_input
            && input
                .locations()
                .iter()
                .any(|location| is_same_place(location, &self.folder.location))
    }

    fn begin(self: Arc<Self>, context: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        let output =
            TreeOutput::begin(context.storage(), &self.folder.location, self.publication.clone());
        match output {
            Ok(output) => Ok(Box::new(FilesTransaction { write: self, output })),
            Err(error) if error.is_existing_output() && self.yields_to_rival => {
                Ok(Box::new(crate::noop::Noop))
            }
            Err(error) => Err(file_error(error)),
        }
    }
}

/// Dropping the output removes what was staged.
struct FilesTransaction {
    write: Arc<FilesWrite>,
    output: TreeOutput,
}

impl Transaction for FilesTransaction {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        let random = || RandomState::new().hash_one(());
        let writer = FilesWriter {
            file_writer: self.write.file_writer.clone(),
            data_column_count: self.write.folder.data_fields.len(),
            partition_fields: self.write.folder.partition_fields.clone(),
            env: self.write.env.clone(),
            staging: self.output.staging(),
            write_id: format!("{:016x}{:016x}", random(), random()),
            most_rows_in_a_file: self.write.most_rows_in_a_file,
        };
        Portable::<dyn PartitionWriter>::new(writer, |writer| Arc::new(writer))
    }

    /// It also keeps the table's registry of partitions in step with its files.
    fn commit(self: Box<Self>, context: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        let Self { write, output } = *self;
        let mut files: Vec<StagedFile> = Vec::new();
        for encoded in &staged {
            files.extend(firesteel_codec::decode::<Vec<StagedFile>>(encoded).or_fail()?);
        }
        let mut written: BTreeSet<&Path> = BTreeSet::new();
        if !write.folder.partition_fields.is_empty() {
            written.extend(files.iter().filter_map(|file| file.name.parent()));
        }

        // New partitions are registered first, so that no query sees a part of the commit.
        let registry = &write.folder.partitions;
        let _changing = registry.lock_for_change();
        registry.add(written.iter().map(PathBuf::from))?;
        let outcome = output.commit(&files);
        let location = &write.folder.location;
        context.files_changed(location, FileChange::Rewritten);
        if outcome.is_ok() {
            if let Publication::Replace(replaced) = &write.publication {
                registry.forget_emptied(context.storage(), location, |folder| {
                    !written.contains(folder) && replaced.iter().any(|old| folder.starts_with(old))
                })?;
            }
            // Another process's overwrite may have forgotten them meanwhile.
            registry.add(written.iter().map(PathBuf::from).chain(write.named_partition.clone()))?;
        }
        match outcome {
            Err(error) if error.is_existing_output() && write.yields_to_rival => Ok(()),
            outcome => outcome.map_err(file_error),
        }
    }
}
