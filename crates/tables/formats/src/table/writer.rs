//! Writes one task's rows into staged files, in a folder for each partition of the table.

use std::path::{Path, PathBuf};

use arrow::array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_files::{StagedFile, Staging};
use firesteel_functions::cast::Printer;
use firesteel_functions::{Env, value_at};
use firesteel_tables::batches::Batches;
use firesteel_tables::{FileWriter, OpenFile, PartitionWriter, Portable};
use firesteel_types::{Field, OrFail, Result};
use serde::{Deserialize, Serialize};

use super::partitions::folder_name;

/// An open file may hold one part in this many of its task's memory.
pub const MEMORY_SHARES_OF_A_FILE: usize = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct FilesWriter {
    pub(super) file_writer: Portable<dyn FileWriter>,
    /// The rows have this many columns for the files, and then the partition columns.
    pub(super) data_column_count: usize,
    pub(super) partition_fields: Vec<Field>,
    pub(super) env: Env,
    pub(super) staging: Staging,
    /// Makes the files' names differ from those of any other write.
    pub(super) write_id: String,
    pub(super) most_rows_in_a_file: usize,
}

impl PartitionWriter for FilesWriter {
    /// Returns the encoded list of its files.
    fn write(&self, scope: &Scope, rows: Batches) -> Result<Bytes> {
        let printer = Printer::new(self.env.zone()?);
        let data_positions: Vec<usize> = (0..self.data_column_count).collect();
        let mut output = TaskOutput { writer: self, scope, current: None, finished: Vec::new() };
        for batch in rows {
            let batch = batch?;
            let keys = &batch.columns()[self.data_column_count..];
            if keys.is_empty() {
                output.write(Path::new(""), &batch)?;
                continue;
            }
            let data = batch.project(&data_positions)?;
            for run in arrow::compute::partition(keys)?.ranges() {
                let folder = self.folder_of(keys, run.start, &printer);
                output.write(&folder, &data.slice(run.start, run.len()))?;
            }
        }
        // As in Spark, a result with no rows still has one file, which carries the schema.
        if output.current.is_none() && scope.partition() == 0 && self.partition_fields.is_empty() {
            output.current = Some(output.create_file(Path::new(""))?);
        }
        output.finish_file()?;
        Ok(firesteel_codec::encode(&output.finished).or_fail()?.into())
    }
}

impl FilesWriter {
    /// The partition that a row belongs in, such as `year=2024/month=1`.
    fn folder_of(&self, keys: &[ArrayRef], row: usize, printer: &Printer) -> PathBuf {
        let segment = |(field, column): (&Field, &ArrayRef)| {
            let value = value_at(column, row);
            let text = (!value.is_null()).then(|| printer.text(&value, &field.ty));
            folder_name(&field.name, text.as_deref())
        };
        self.partition_fields.iter().zip(keys).map(segment).collect()
    }
}

/// The files of one task.
struct TaskOutput<'a> {
    writer: &'a FilesWriter,
    scope: &'a Scope,
    current: Option<CurrentFile>,
    finished: Vec<StagedFile>,
}

struct CurrentFile {
    file: Box<dyn OpenFile>,
    folder: PathBuf,
    rows: usize,
}

impl TaskOutput<'_> {
    /// Starts a new file when the folder changes, or when the current file is full.
    fn write(&mut self, folder: &Path, batch: &RecordBatch) -> Result<()> {
        let most_rows = self.writer.most_rows_in_a_file;
        let mut start = 0;
        while start < batch.num_rows() {
            if self
                .current
                .as_ref()
                .is_some_and(|file| file.folder != folder || file.rows == most_rows)
            {
                self.finish_file()?;
            }
            let mut current = match self.current.take() {
                Some(current) => current,
                None => self.create_file(folder)?,
            };
            let count = (batch.num_rows() - start).min(most_rows - current.rows);
            current.file.write(&batch.slice(start, count))?;
            current.rows += count;
            start += count;
            self.current = Some(current);
        }
        Ok(())
    }

    fn create_file(&self, folder: &Path) -> Result<CurrentFile> {
        let format = self.writer.file_writer.get()?;
        let number = self.finished.len();
        let name = format!(
            "part-{:05}-{}-c{number:03}{}",
            self.scope.partition(),
            self.writer.write_id,
            format.extension()
        );
        let task = self.scope.task();
        let staged_name = format!("{}-{number}", task.id());
        let output = self.writer.staging.open(&staged_name, &folder.join(name)).or_fail()?;
        let file = format.create(output, task.share_of_budget() / MEMORY_SHARES_OF_A_FILE)?;
        Ok(CurrentFile { file, folder: folder.to_owned(), rows: 0 })
    }

    fn finish_file(&mut self) -> Result<()> {
        if let Some(current) = self.current.take() {
            self.finished.push(current.file.finish()?.finish().or_fail()?);
        }
        Ok(())
    }
}
