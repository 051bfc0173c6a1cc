//! Estimates a scan from the names of its partitions and from a few of its files.
//!
//! Nothing is listed or opened in a partition that the scan's filters rule out.

use arrow::array::ArrayRef;
use firesteel_files::InputFile;
use firesteel_functions::value_at;
use firesteel_tables::{ColumnStatistics, ScanRequest, Statistics};
use firesteel_types::{Result, Value};

use super::FileTable;
use super::index::{Sampling, spread_sample};
use super::reader::ColumnSource;

const PARTITIONS_SAMPLED: usize = 3;
const FILES_SAMPLED: usize = 5;
/// About what one value takes in a file whose format cannot say.
const BYTES_IN_A_CELL: f64 = 6.0;

/// What one file says of itself.
struct Sample {
    bytes: f64,
    statistics: Statistics,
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
    let sample = |file: &InputFile| {
        Some(Sample { bytes: file.len as f64, statistics: reader.statistics(file, &fields)? })
    };
    let samples: Vec<Sample> =
        spread_sample(&files, FILES_SAMPLED).into_iter().filter_map(sample).collect();
    let sampled_bytes: f64 = samples.iter().map(|sample| sample.bytes).sum();
    let sampled_rows: f64 = samples.iter().filter_map(|sample| sample.statistics.rows).sum();
    let rows = if samples.is_empty() {
        bytes / BYTES_IN_A_CELL / table.schema.fields.len().max(1) as f64
    } else {
        sampled_rows * bytes / sampled_bytes
    };

    let mut columns = Vec::new();
    let mut stored_position = 0;
    for column in &request.columns {
        columns.push(match table.sources[column.position] {
            ColumnSource::File(_) => {
                stored_position += 1;
                stored_column(&samples, stored_position - 1, bytes / sampled_bytes)
            }
            // A table that has lost all its files has no values either.
            ColumnSource::Partition(position) => match selection.values.get(position) {
                Some(values) => partition_column(values, &selection.wanted, rows),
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
fn stored_column(samples: &[Sample], position: usize, scale: f64) -> ColumnStatistics {
    let known: Vec<&ColumnStatistics> =
        samples.iter().filter_map(|sample| sample.statistics.columns.get(position)).collect();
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

/// The bounds and the distinct values are exact, since the folders' names have them.
fn partition_column(all_values: &ArrayRef, wanted: &[usize], rows: f64) -> ColumnStatistics {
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
