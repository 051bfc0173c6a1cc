//! What a Parquet file's footer tells the optimizer. Unlike `statistics`, it never skips a row.

use firesteel_files::InputFile;
use firesteel_tables::{ColumnStatistics, Statistics};
use firesteel_types::{Field, Type};
use parquet::file::metadata::ColumnChunkMetaData;

use super::batch_size::Dictionary;
use super::decoding::Decoder;
use super::footer::Footer;
use super::layout::Layout;
use super::ranges::Chunks;
use super::statistics::ColumnBounds;

/// Writers give a dictionary up at about 1 MiB, so one near that size may lack values.
const LARGEST_WHOLE_DICTIONARY_BYTES: i64 = 512 << 10;
/// A row group's distinct values stand for the table's only if each comes this often.
const LEAST_REPEATS: i64 = 10;
/// Counting a column's strings may take a read, which a scan of very many columns does not repay.
const MOST_COLUMNS_COUNTED: usize = 64;

pub(super) fn of_file(
    file: &InputFile,
    footer: &Footer,
    decoder: &Decoder,
    fields: &[Field],
) -> Statistics {
    let estimate = |field: &Field| {
        let position = decoder.position(&footer.columns, field).ok()??;
        if field.ty != Type::String {
            return bounds_and_nulls(&ColumnBounds::new(footer, decoder, &field.ty, position)?);
        }
        if fields.len() > MOST_COLUMNS_COUNTED {
            return None;
        }
        let distinct_count = Some(distinct_strings(file, footer, position)? as f64);
        Some(ColumnStatistics { distinct_count, ..ColumnStatistics::default() })
    };
    Statistics {
        rows: Some(footer.metadata().file_metadata().num_rows() as f64),
        columns: fields.iter().map(|field| estimate(field).unwrap_or_default()).collect(),
        ..Statistics::default()
    }
}

fn bounds_and_nulls(column: &ColumnBounds<'_>) -> Option<ColumnStatistics> {
    let groups = column.of_groups()?;
    let bounded = || groups.iter().filter(|group| !group.min.is_null() && !group.max.is_null());
    let null_count: Option<u64> = groups.iter().map(|group| group.nulls).sum();
    Some(ColumnStatistics {
        min: bounded().map(|group| &group.min).min().cloned(),
        max: bounded().map(|group| &group.max).max().cloned(),
        null_count: null_count.map(|count| count as f64),
        distinct_count: None,
    })
}

/// How many different strings the first row group has, if they repeat.
fn distinct_strings(file: &InputFile, footer: &Footer, position: usize) -> Option<i64> {
    let Layout::Leaf(leaf) = &footer.columns.members[position].layout else { return None };
    let chunk = footer.metadata().row_groups().first()?.column(leaf.index);
    let count = (*leaf.distinct_count.get_or_init(|| count_distinct(file, chunk)))?;
    (count.saturating_mul(LEAST_REPEATS) <= chunk.num_values()).then_some(count)
}

fn count_distinct(file: &InputFile, chunk: &ColumnChunkMetaData) -> Option<i64> {
    if let Some(count) = chunk.statistics().and_then(|stored| stored.distinct_count_opt()) {
        return count.try_into().ok();
    }
    if firesteel_files::is_remote(&file.path) {
        return None;
    }
    let dictionary = Dictionary::of(chunk, &Chunks::open(file, Vec::new()).ok()?)?;
    (dictionary.bytes <= LARGEST_WHOLE_DICTIONARY_BYTES).then_some(dictionary.entries)
}
