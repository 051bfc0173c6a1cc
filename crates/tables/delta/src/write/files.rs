//! Writes one task's rows into staged files, with a file for each partition that they come in.

use std::path::PathBuf;

use arrow::array::{ArrayRef, RecordBatch};
use firesteel_engine::Scope;
use firesteel_files::{StagedFile, Staging};
use firesteel_formats::{MEMORY_SHARES_OF_A_FILE, folder_name};
use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_functions::value_at;
use firesteel_tables::{FileWriter, OpenFile, Portable};
use firesteel_types::{Field, OrFail, Result, Type, Value, unsupported};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::statistics::Collector;
use crate::log::PartitionValues;

const CHANGES_FOLDER: &str = "_change_data";

/// How one kind of file is written.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileKind {
    pub(super) writer: Portable<dyn FileWriter>,
    pub(super) is_for_feed: bool,
    /// The positions, among the rows' columns, of those that are stored.
    pub(super) stored_positions: Vec<usize>,
    /// The first of those, which have statistics.
    pub(super) measured_fields: Vec<Field>,
    /// The position and the physical field of each partition column.
    pub(super) partition_columns: Vec<(usize, Field)>,
    pub(super) most_rows: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WrittenFile {
    pub(super) staged: StagedFile,
    pub(super) is_for_feed: bool,
    pub(super) partition_values: PartitionValues,
    pub(super) rows: u64,
    pub(super) statistics: String,
}

/// One task's files of one kind.
pub(super) struct TaskFiles<'a> {
    kind: &'a FileKind,
    staging: &'a Staging,
    scope: &'a Scope,
    current: Option<CurrentFile>,
    finished: Vec<WrittenFile>,
}

struct CurrentFile {
    file: Box<dyn OpenFile>,
    partition_values: PartitionValues,
    statistics: Collector,
}

impl<'a> TaskFiles<'a> {
    pub(super) fn new(kind: &'a FileKind, staging: &'a Staging, scope: &'a Scope) -> Self {
        Self { kind, staging, scope, current: None, finished: Vec::new() }
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let stored = batch.project(&self.kind.stored_positions)?;
        let keys: Vec<ArrayRef> =
            self.kind.partition_columns.iter().map(|(at, _)| batch.column(*at).clone()).collect();
        if keys.is_empty() {
            return self.write_to_partition(&PartitionValues::new(), &stored);
        }
        for run in arrow::compute::partition(&keys)?.ranges() {
            let mut values = PartitionValues::new();
            for ((_, field), column) in self.kind.partition_columns.iter().zip(&keys) {
                values.insert(
                    field.name.clone(),
                    partition_text(value_at(column, run.start), &field.ty)?,
                );
            }
            self.write_to_partition(&values, &stored.slice(run.start, run.len()))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Vec<WrittenFile>> {
        self.finish_file()?;
        Ok(self.finished)
    }

    /// Starts a new file when the partition changes, or when the current file is full.
    fn write_to_partition(&mut self, values: &PartitionValues, batch: &RecordBatch) -> Result<()> {
        let most_rows = self.kind.most_rows;
        let mut start = 0;
        while start < batch.num_rows() {
            let is_done = |file: &CurrentFile| {
                file.partition_values != *values || file.statistics.rows as usize == most_rows
            };
            if self.current.as_ref().is_some_and(is_done) {
                self.finish_file()?;
            }
            let mut current = match self.current.take() {
                Some(current) => current,
                None => self.create_file(values)?,
            };
            let rows = batch.slice(
                start,
                (batch.num_rows() - start).min(most_rows - current.statistics.rows as usize),
            );
            current.file.write(&rows)?;
            current.statistics.add(&rows);
            start += rows.num_rows();
            self.current = Some(current);
        }
        Ok(())
    }

    fn create_file(&self, values: &PartitionValues) -> Result<CurrentFile> {
        let writer = self.kind.writer.get()?;
        let (folder, prefix) =
            if self.kind.is_for_feed { (CHANGES_FOLDER, "cdc") } else { ("", "part") };
        let mut path = PathBuf::from(folder);
        for (_, field) in &self.kind.partition_columns {
            path.push(folder_name(&field.name, values[&field.name].as_deref()));
        }
        // Files that are added together are read in the order of their names.
        let id =
            format!("{:05}-{:05}-{}", self.scope.partition(), self.finished.len(), Uuid::new_v4());
        path.push(format!("{prefix}-{id}{}", writer.extension()));
        let output = self.staging.open(&id, &path).or_fail()?;
        Ok(CurrentFile {
            file: writer
                .create(output, self.scope.task().share_of_budget() / MEMORY_SHARES_OF_A_FILE)?,
            partition_values: values.clone(),
            statistics: Collector::new(&self.kind.measured_fields),
        })
    }

    fn finish_file(&mut self) -> Result<()> {
        if let Some(CurrentFile { file, partition_values, statistics }) = self.current.take() {
            self.finished.push(WrittenFile {
                staged: file.finish()?.finish().or_fail()?,
                is_for_feed: self.kind.is_for_feed,
                partition_values,
                rows: statistics.rows,
                statistics: statistics.to_json()?,
            });
        }
        Ok(())
    }
}

/// A partition's value as the log spells it. As in Spark, empty text becomes null.
fn partition_text(value: Value, ty: &Type) -> Result<Option<String>> {
    let text = match value {
        Value::Null => return Ok(None),
        Value::Bytes(bytes) => String::from_utf8(bytes)
            .map_err(|_| unsupported!("a partition's value whose bytes are not UTF-8"))?,
        value => Printer::new(Zone::UTC).text(&value, ty),
    };
    // Without its zone, an instant would be read in that of the reader's session.
    let text = if *ty == Type::Timestamp { format!("{}Z", text.replace(' ', "T")) } else { text };
    Ok(Some(text).filter(|text| !text.is_empty()))
}
