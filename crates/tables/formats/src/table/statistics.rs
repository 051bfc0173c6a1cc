//! Estimates a scan from the names of its partitions and from a few of its files.
//!
//! Nothing is listed or opened in a partition that the scan's filters rule out.

use arrow::array::ArrayRef;
use firesteel_files::InputFile;
use firesteel_functions::value_at;
use firesteel_tables::{ColumnStatistics, FileReader, ScanRequest, Statistics};
use firesteel_types::{Field, Result, Value};

use super::FileTable;
use super::index::{Sampling, spread_sample};
use super::reader::ColumnSource;

const PARTITIONS_SAMPLED: usize = 3;
const FILES_SAMPLED: usize = 5;
/// About what one value takes in a file whose format cannot say.
const BYTES_IN_A_CELL: f64 = 6.0;

/// What a few of a scan's files say of themselves.
pub struct FileSample {
    statistics: Vec<Statistics>,
    /// The size of all the scan's files.
    total_bytes: f64,
    /// The size of those in the sample.
    sampled_bytes: f64,
}

impl FileSample {
    /// Asks a few of `files` about `fields`. `find` gives the file that one of them stands for.
    pub fn new<File: Clone>(
        reader: &dyn FileReader,
        files: &[File],
        find: impl Fn(&File) -> Option<InputFile>,
        fields: &[Field],
        total_bytes: f64,
    ) -> Self {
        let mut sample = Self { statistics: Vec::new(), total_bytes, sampled_bytes: 0.0 };
        for file in spread_sample(files, FILES_SAMPLED).iter().filter_map(find) {
            if let Some(statistics) = reader.statistics(&file, fields) {
                sample.statistics.push(statistics);
                sample.sampled_bytes += file.len as f64;
            }
        }
        sample
    }

    /// The rows of all the files, which have `column_count` columns.
    pub fn rows(&self, column_count: usize) -> f64 {
        if self.statistics.is_empty() {
            return self.total_bytes / BYTES_IN_A_CELL / column_count.max(1) as f64;
        }
        let sampled_rows: f64 = self.statistics.iter().filter_map(|file| file.rows).sum();
        sampled_rows * self.total_bytes / self.sampled_bytes
    }

    /// The column at this position of the fields that were asked about.
    pub fn column(&self, position: usize) -> ColumnStatistics {
        stored_column(&self.statistics, position, self.total_bytes / self.sampled_bytes)
    }
}

pub(super) fn estimate(table: &FileTable, request: &ScanRequest) -> Result<Statistics> {
    let selection = table.select(request, Sampling::AtMost(PARTITIONS_SAMPLED))?;
    let files: Vec<&InputFile> = selection
        .listed
        .iter()
        .flat_map(|(_, files)| files.iter())
        .filter(|file| file.len > 0)
        .collect();
    let listed_bytes: f64 = files.iter().map(|file| file.len as f64).sum();
    let bytes = listed_bytes * selection.wanted.len() as f64 / selection.listed.len().max(1) as f64;

    let (fields, _) = table.stored_columns(request);
    let reader = table.estimator.get()?;
    let sample = FileSample::new(&*reader, &files, |file| Some((*file).clone()), &fields, bytes);
    let rows = sample.rows(table.schema.fields.len());

    let mut columns = Vec::new();
    let mut stored_position = 0;
    for column in &request.columns {
        columns.push(match table.sources[column.position] {
            ColumnSource::File(_) => {
                stored_position += 1;
                sample.column(stored_position - 1)
            }
            // A table that has lost all its files has no values either.
            ColumnSource::Partition(position) => match selection.values.get(position) {
                Some(values) => partition_statistics(values, &selection.wanted, rows),
                None => ColumnStatistics::default(),
            },
            ColumnSource::Metadata => ColumnStatistics::default(),
        });
    }
    Ok(Statistics {
        rows: Some(rows.max(1.0)),
        bytes: Some(bytes),
        columns,
        applied_filters: request.filters_on(&request.partition_columns(table)),
    })
}

/// Merges what the samples say of one column. The table is `scale` times as large as they are.
fn stored_column(samples: &[Statistics], position: usize, scale: f64) -> ColumnStatistics {
    let known: Vec<&ColumnStatistics> =
        samples.iter().filter_map(|sample| sample.columns.get(position)).collect();
    if known.is_empty() {
        return ColumnStatistics::default();
    }
    let null_count: Option<f64> = known.iter().map(|column| column.null_count).sum();
    // A file counts a column's values only if they repeat, so the other files will have the same.
    let distinct_counts: Option<Vec<f64>> =
        known.iter().map(|column| column.distinct_count).collect();
    ColumnStatistics {
        min: known.iter().filter_map(|column| column.min.as_ref()).min().cloned(),
        max: known.iter().filter_map(|column| column.max.as_ref()).max().cloned(),
        null_count: null_count.map(|count| count * scale),
        distinct_count: distinct_counts.and_then(|counts| counts.into_iter().reduce(f64::max)),
    }
}

/// The bounds and the distinct values are exact, since `wanted` picks them from all there are.
pub fn partition_statistics(
    all_values: &ArrayRef,
    wanted: &[usize],
    rows: f64,
) -> ColumnStatistics {
    let mut values: Vec<Value> =
        wanted.iter().map(|&position| value_at(all_values, position)).collect();
    values.retain(|value| !value.is_null());
    let null_partitions = wanted.len() - values.len();
    values.sort_unstable();
    values.dedup();
    ColumnStatistics {
        min: values.first().cloned(),
        max: values.last().cloned(),
        null_count: Some(rows * null_partitions as f64 / wanted.len().max(1) as f64),
        distinct_count: Some(values.len() as f64),
    }
}
