//! `OPTIMIZE` joins each partition's small files, and drops the rows that deletion vectors have marked.

use std::collections::BTreeMap;

use firesteel_functions::{Attribute, Expr, Frame, Place};
use firesteel_parser::ast::{self, Name, Options};
use firesteel_tables::{Report, TableContext};
use firesteel_types::{Result, Value, analysis, quote_all, unsupported};

use crate::definition::{Definition, position_among};
use crate::log::{Commit, File, Log};
use crate::read::{Choice, ScannedFile, partition_values};
use crate::write::NewFiles;

const SIZE_SETTING: &str = "spark.databricks.delta.optimize.maxFileSize";
const DEFAULT_FILE_BYTES: u64 = 1 << 30;
const COLUMNS: &str = "path string, metrics struct<numFilesAdded: bigint, numFilesRemoved: bigint, totalConsideredFiles: bigint, totalFilesSkipped: bigint>";

pub(super) fn optimize(
    context: &dyn TableContext,
    log: &Log,
    conditions: &[ast::Expr],
    order_by: &[Name],
) -> Result<Report> {
    let basis = log.basis(context)?;
    let definition = basis.existing(log)?.definition.clone();
    definition.check_writable()?;
    let order = order_by
        .iter()
        .map(|name| sorted_position(&definition, name))
        .collect::<Result<Vec<_>>>()?;
    let files = in_partitions(context, &definition, &basis.files(log)?, conditions)?;
    let has_size = context.settings().chosen(SIZE_SETTING).is_some();
    let most_bytes = if has_size { context.settings().bytes(SIZE_SETTING)? } else { None };
    let mut groups = grouped(&files, most_bytes.unwrap_or(DEFAULT_FILE_BYTES));
    groups
        .retain(|group| group.len() > 1 || group[0].deletion_vector.is_some() || !order.is_empty());

    let mut commit = Commit::new(basis, definition.clone(), "OPTIMIZE");
    if !groups.is_empty() {
        commit.removed.extend(groups.iter().flatten().map(|file| file.removal(false)));
        let groups =
            groups.iter().map(|group| group.iter().map(ScannedFile::live_rows).collect()).collect();
        let mut new_files = NewFiles::begin(context, log, &definition, &Options::new())?;
        new_files.copy(context, Choice::Grouped(groups), order)?;
        new_files.place(&mut commit, false)?;
    }
    let (added, removed) = (commit.added.len(), commit.removed.len());
    commit.metrics.extend([("numAddedFiles", added as u64), ("numRemovedFiles", removed as u64)]);
    commit.run(context, log)?;
    let metrics: Value = [added, removed, files.len(), files.len() - removed]
        .into_iter()
        .map(|count| count as i64)
        .collect();
    Report::new(COLUMNS, vec![vec![firesteel_files::uri(&log.location).into(), metrics]])
}

fn sorted_position(definition: &Definition, name: &Name) -> Result<usize> {
    let [only] = &name[..] else { return Err(unsupported!("ZORDER BY a field of a struct")) };
    let position = position_among(&definition.fields, only);
    let is_usable = |position: &usize| {
        !definition.partition_by.contains(position)
            && definition.fields[*position].ty.is_orderable()
    };
    position.filter(is_usable).ok_or_else(|| {
        analysis!(
            "DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST",
            "{} must be a column that can be sorted, and that does not partition the table.",
            quote_all(name)
        )
    })
}

/// The files whose partitions meet all the conditions, which can name only partition columns.
fn in_partitions(
    context: &dyn TableContext,
    definition: &Definition,
    files: &[File],
    conditions: &[ast::Expr],
) -> Result<Vec<File>> {
    let mut attrs = Vec::new();
    let mut columns = Vec::new();
    for position in &definition.partition_by {
        let field = &definition.fields[*position];
        attrs.push(Attribute::new(&field.name, field.ty.clone()));
        columns.push(partition_values(definition, *position, files, &context.builder().env)?);
    }
    let conditions = conditions.iter().map(|written| context.condition(written, &attrs));
    let condition = Expr::all(conditions.collect::<Result<Vec<_>>>().map_err(|error| {
        analysis!(
            "DELTA_NON_PARTITION_COLUMN_REFERENCE",
            "OPTIMIZE chooses whole partitions. {}",
            error.message()
        )
    })?);
    let place = Place::default();
    let is_chosen = Frame::new(&attrs, &columns, files.len(), &place).matches(&condition)?;
    Ok(is_chosen.set_indices().map(|position| files[position].clone()).collect())
}

/// Groups of one partition's files. Each has at most `most_bytes`, unless it is a single file.
fn grouped(files: &[File], most_bytes: u64) -> Vec<Vec<File>> {
    let mut partitions: BTreeMap<_, Vec<&File>> = BTreeMap::new();
    for file in files {
        partitions.entry(&file.partition_values).or_default().push(file);
    }
    let mut groups: Vec<Vec<File>> = Vec::new();
    for mut files in partitions.into_values() {
        files.sort_by_key(|file| file.bytes());
        let mut bytes = u64::MAX;
        for file in files {
            bytes = bytes.saturating_add(file.bytes());
            match groups.last_mut() {
                Some(group) if bytes <= most_bytes => group.push(file.clone()),
                _ => {
                    groups.push(vec![file.clone()]);
                    bytes = file.bytes();
                }
            }
        }
    }
    groups
}
