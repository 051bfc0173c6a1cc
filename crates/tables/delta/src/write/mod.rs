//! Writes new files, and turns them into a commit.
//!
//! Tasks stage their files, and the driver moves those of one attempt at each task into the table's
//! folder. They mean nothing there until the log names them.

mod checks;
mod edit;
mod files;
mod save;
mod statistics;
mod writer;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_files::{Publication, TreeOutput};
use firesteel_formats::{most_rows_in_a_file, parquet_writer};
use firesteel_parser::ast::{Options, Query};
use firesteel_tables::{
    FormatOptions, PartitionWriter, Portable, Table, TableContext, WriteLayout, file_error,
};
use firesteel_types::{Field, Result, Type};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) use self::checks::{Checks, VIOLATION};
pub(crate) use self::edit::edit;
use self::files::{FileKind, WrittenFile};
pub(crate) use self::save::Saving;
use self::writer::{DeltaWriter, Input, Outcome};
use crate::definition::{Definition, FEED_COLUMNS, physical_field};
use crate::log::{Commit, FileAction, Log, now_millis};
use crate::read::{Choice, ChosenFiles, Extras, Scanner};

/// What a path in the log escapes.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'=');

/// The new files of one commit. Dropping it removes those that are still staged.
pub(crate) struct NewFiles {
    log: Log,
    definition: Arc<Definition>,
    output: TreeOutput,
    data_files: FileKind,
    feed_files: FileKind,
    written: Vec<WrittenFile>,
}

impl NewFiles {
    pub(crate) fn begin(
        context: &dyn TableContext,
        log: &Log,
        definition: &Arc<Definition>,
        options: &Options,
    ) -> Result<Self> {
        let options = FormatOptions { values: options.clone(), env: context.builder().env.clone() };
        let physical = |position: &usize| {
            let field = &definition.fields[*position];
            physical_field(field, &field.ty, definition.mapping())
        };
        let stored_positions = definition.data_positions();
        let mut fields: Vec<Field> = stored_positions.iter().map(physical).collect();
        let data_files = FileKind {
            writer: parquet_writer(context, &options, &fields)?,
            is_for_feed: false,
            stored_positions,
            measured_fields: fields
                .iter()
                .take(definition.columns_with_statistics())
                .cloned()
                .collect(),
            partition_columns: definition
                .partition_by
                .iter()
                .map(|at| (*at, physical(at)))
                .collect(),
            most_rows: most_rows_in_a_file(context, &options)?,
        };
        fields.push(Field::new(FEED_COLUMNS[0], Type::String, true));
        let feed_files = FileKind {
            writer: parquet_writer(context, &options, &fields)?,
            is_for_feed: true,
            stored_positions: [&data_files.stored_positions[..], &[definition.fields.len()]]
                .concat(),
            measured_fields: Vec::new(),
            ..data_files.clone()
        };
        let output = TreeOutput::begin(context.storage(), &log.location, Publication::Append)
            .map_err(file_error)?;
        Ok(Self {
            log: log.clone(),
            definition: definition.clone(),
            output,
            data_files,
            feed_files,
            written: Vec::new(),
        })
    }

    /// Copies the chosen rows of old files into new ones, which are sorted by the columns at `order`.
    pub(crate) fn copy(
        &mut self,
        context: &dyn TableContext,
        choice: Choice,
        order: Vec<usize>,
    ) -> Result<()> {
        let rows = ChosenFiles::table(
            Scanner::new(context, &self.log, &self.definition, Extras::None)?,
            choice,
        );
        let writer = self.writer(Input::Rows, Checks::default(), false)?;
        let layout = WriteLayout { sorted_by: order, ..WriteLayout::default() };
        self.take(&context.stage(rows, &|all| all, writer, layout)?).map(drop)
    }

    /// Fails unless all of a table's rows pass `checks`.
    pub(crate) fn check(
        &self,
        context: &dyn TableContext,
        rows: Arc<dyn Table>,
        checks: Checks,
    ) -> Result<()> {
        let staging = self.output.staging();
        let writer =
            DeltaWriter { input: Input::Rows, staging, checks, data_files: None, feed_files: None };
        context.stage(rows, &|all| all, portable(writer)?, WriteLayout::default()).map(drop)
    }

    /// Moves the files into the table's folder, and adds them to `commit`.
    pub(crate) fn place(self, commit: &mut Commit, data_change: bool) -> Result<()> {
        let staged: Vec<_> = self.written.iter().map(|file| file.staged.clone()).collect();
        self.output.place(&staged).map_err(file_error)?;
        let now = now_millis();
        for file in self.written {
            commit.new_paths.push(self.log.location.join(&file.staged.name));
            let action = FileAction {
                path: uri_of(&file.staged.name),
                partition_values: Some(file.partition_values),
                size: Some(file.staged.len as i64),
                ..FileAction::default()
            };
            if file.is_for_feed {
                commit.changes.push(Arc::new(action));
            } else {
                let stats = Some(file.statistics);
                commit.added.push(Arc::new(FileAction {
                    modification_time: Some(now),
                    data_change,
                    stats,
                    ..action
                }));
            }
        }
        Ok(())
    }

    /// With `records_changes`, the rows also go to files of the change feed.
    fn writer(
        &self,
        input: Input,
        checks: Checks,
        records_changes: bool,
    ) -> Result<Portable<dyn PartitionWriter>> {
        portable(DeltaWriter {
            input,
            staging: self.output.staging(),
            checks,
            data_files: (input != Input::Feed).then(|| self.data_files.clone()),
            feed_files: records_changes.then(|| self.feed_files.clone()),
        })
    }

    /// Runs a query of old rows through a writer, in the order in which it gives them.
    fn stage(
        &mut self,
        context: &dyn TableContext,
        rows: Arc<dyn Table>,
        shape: &dyn Fn(Query) -> Query,
        input: Input,
    ) -> Result<Outcome> {
        let writer = self.writer(input, Checks::default(), input == Input::Feed)?;
        self.take(&context.stage(rows, shape, writer, WriteLayout::default())?)
    }

    /// Keeps the files that tasks have written, and gives the rest of what they say.
    fn take(&mut self, staged: &[Bytes]) -> Result<Outcome> {
        let mut outcome = Outcome::of_tasks(staged)?;
        self.written.append(&mut outcome.files);
        Ok(outcome)
    }

    /// How many rows its data files have so far.
    fn rows(&self) -> u64 {
        self.written.iter().filter(|file| !file.is_for_feed).map(|file| file.rows).sum()
    }
}

fn portable(writer: DeltaWriter) -> Result<Portable<dyn PartitionWriter>> {
    Portable::<dyn PartitionWriter>::new(writer, |writer| Arc::new(writer))
}

fn uri_of(relative: &Path) -> String {
    utf8_percent_encode(&relative.to_string_lossy(), ESCAPED).to_string()
}

/// Sorted by its partition columns, a task has only one file open at a time.
fn by_partition(definition: &Definition) -> WriteLayout {
    WriteLayout { sorted_by: definition.partition_by.clone(), ..WriteLayout::default() }
}
