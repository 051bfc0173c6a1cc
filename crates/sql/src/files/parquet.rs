//! Reads Parquet files.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Date32Type, Field as ArrowField, FieldRef, Schema, TimeUnit};
use firesteel_files::{InputFile, Split};
use firesteel_scalar::interchange::{import, spark_type};
use firesteel_scalar::{Attr, Expr, Settings, nulls, value_at};
use firesteel_syntax::{Field, Result, Type, analysis, unsupported};
use foldhash::HashMap;
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
    RowSelector,
};
use parquet::basic::Type as Physical;
use parquet::file::metadata::PageIndexPolicy;

use super::ranges::Chunks;
use super::scan::Ranges;
use super::skipping::{Statistics, may_pass};
use super::{Scanning, unreadable};
use crate::operators::Tally;
use crate::operators::batches::{BATCH_BYTES, BATCH_ROWS, Batches, new_batch};
use crate::plan::Scan;

/// Where Spark keeps its own schema.
pub(super) const SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
const KEPT_FOOTER_BYTES: usize = 32 << 20;
/// 15 October 1582, before which Spark 2 wrote Julian dates.
const FIRST_GREGORIAN_DAY: i32 = -141_427;

type Footers = (HashMap<PathBuf, (InputFile, ArrowReaderMetadata)>, usize);

fn footer(file: &InputFile) -> Result<ArrowReaderMetadata> {
    static KEPT: LazyLock<Mutex<Footers>> = LazyLock::new(Mutex::default);
    if let Some((_, footer)) = KEPT.lock().0.get(&file.path).filter(|(known, _)| known == file) {
        return Ok(footer.clone());
    }
    let options = || {
        ArrowReaderOptions::new()
            .with_skip_arrow_metadata(true)
            .with_page_index_policy(PageIndexPolicy::Optional)
    };
    let mut footer = ArrowReaderMetadata::load(&Chunks::open(file, Vec::new())?, options())
        .map_err(|error| unreadable(&file.path, error))?;
    let leaves =
        Vec::from_iter(footer.parquet_schema().columns().iter().map(|it| it.physical_type()));
    if leaves.contains(&Physical::INT96) {
        let mut leaves = leaves.into_iter();
        let schema = Schema::new(Vec::from_iter(
            footer.schema().fields().iter().map(|it| with_instants(it, &mut leaves)),
        ));
        footer = ArrowReaderMetadata::try_new(
            footer.metadata().clone(),
            options().with_schema(schema.into()),
        )
        .map_err(|error| unreadable(&file.path, error))?;
    }
    let mut kept = KEPT.lock();
    if kept.1 > KEPT_FOOTER_BYTES {
        *kept = Footers::default();
    }
    kept.1 += footer.metadata().memory_size();
    kept.0.insert(file.path.clone(), (file.clone(), footer.clone()));
    Ok(footer)
}

/// An INT96 is an instant, and in nanoseconds it would overflow outside the years 1677 to 2262.
fn with_instants(field: &FieldRef, leaves: &mut impl Iterator<Item = Physical>) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|it| with_instants(it, leaves)).collect())
        }
        DataType::List(element) => DataType::List(with_instants(element, leaves)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_instants(entry, leaves), *is_sorted),
        _ if leaves.next() == Some(Physical::INT96) => {
            DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

fn note<'a>(footer: &'a ArrowReaderMetadata, key: &str) -> Option<&'a str> {
    let found =
        footer.metadata().file_metadata().key_value_metadata()?.iter().find(|it| it.key == key)?;
    Some(found.value.as_deref().unwrap_or(""))
}

pub(super) fn schema(file: &InputFile) -> Result<Type> {
    let footer = footer(file)?;
    let is_too_fine = |field: &&ArrowField| {
        matches!(field.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _))
    };
    if let Some(field) = footer.schema().flattened_fields().into_iter().find(is_too_fine) {
        return Err(analysis!(
            "PARQUET_TYPE_ILLEGAL",
            "`{}` in {} has nanoseconds, and a timestamp has microseconds. Give a schema to have them cut off.",
            field.name(),
            file.path.display()
        ));
    }
    let own = note(&footer, SCHEMA_KEY).and_then(|json| Type::from_json(json).ok());
    Ok(own
        .map_or_else(|| spark_type(&DataType::Struct(footer.schema().fields().clone())), Ok)?
        .relaxed())
}

pub(super) fn merge_schemas(a: &Type, b: &Type, settings: &Settings) -> Result<Type> {
    Ok(match (a, b) {
        _ if a == b => a.clone(),
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::Array(a, _), Type::Array(b, _)) => Type::array(merge_schemas(a, b, settings)?, true),
        (Type::Map(a, b, _), Type::Map(c, d, _)) => {
            Type::map(merge_schemas(a, c, settings)?, merge_schemas(b, d, settings)?, true)
        }
        (Type::Decimal(p, s), Type::Decimal(q, t)) if s == t => Type::Decimal(*p.max(q), *s),
        (Type::Struct(known), Type::Struct(more)) => {
            let mut fields = known.to_vec();
            for field in more.iter() {
                match fields.iter_mut().find(|it| settings.same_name(&it.name, &field.name)) {
                    Some(same) => same.ty = merge_schemas(&same.ty, &field.ty, settings)?,
                    None => fields.push(field.clone()),
                }
            }
            Type::record(fields)
        }
        _ => {
            return Err(analysis!(
                "CANNOT_MERGE_SCHEMAS",
                "A column is {} in one file, and {} in another.",
                a.sql(),
                b.sql()
            ));
        }
    })
}

/// One of a file's columns, as a query wants it.
struct Column<'a> {
    attr: &'a Attr,
    converter: StatisticsConverter<'a>,
}

fn position(footer: &ArrowReaderMetadata, name: &str, settings: &Settings) -> Option<usize> {
    let mut names = footer.schema().fields().iter().map(|it| it.name());
    names
        .clone()
        .position(|it| it == name)
        .or_else(|| names.position(|it| settings.same_name(it, name)))
}

/// Those whose statistics can be trusted. A float's leave NaN out, and INT96 has no order.
fn with_statistics<'a>(
    footer: &'a ArrowReaderMetadata,
    columns: &'a [(Attr, Field)],
    settings: &Settings,
) -> Vec<Column<'a>> {
    let column = |(attr, field): &'a (Attr, Field)| {
        let name = footer.schema().field(position(footer, &field.name, settings)?).name();
        let converter =
            StatisticsConverter::try_new(name, footer.schema(), footer.parquet_schema())
                .ok()?
                .with_missing_null_counts_as_zero(false);
        let is_ordered =
            footer.parquet_schema().column(converter.parquet_column_index()?).physical_type()
                != Physical::INT96;
        let converter = converter.with_column_orders(
            footer.metadata().file_metadata().column_orders().map(Vec::as_slice),
        );
        (is_ordered && !attr.ty.is_nested() && !attr.ty.is_floating())
            .then_some(Column { attr, converter })
    };
    columns.iter().filter_map(column).collect()
}

impl Column<'_> {
    fn statistics(
        &self,
        lows: ArrayRef,
        highs: ArrayRef,
        nulls: UInt64Array,
        rows: UInt64Array,
    ) -> Option<Vec<Statistics>> {
        let (lows, highs) =
            (import(&lows, &self.attr.ty, None).ok()?, import(&highs, &self.attr.ty, None).ok()?);
        [lows.len(), highs.len(), nulls.len()].iter().all(|len| *len == rows.len()).then_some(())?;
        nulls
            .iter()
            .zip(&rows)
            .enumerate()
            .map(|(at, (nulls, rows))| {
                Some(Statistics {
                    low: value_at(&lows, at),
                    high: value_at(&highs, at),
                    nulls,
                    rows: rows?,
                })
            })
            .collect()
    }

    fn of_groups(&self, footer: &ArrowReaderMetadata) -> Option<Vec<Statistics>> {
        let (it, groups) = (&self.converter, footer.metadata().row_groups());
        self.statistics(
            it.row_group_mins(groups).ok()?,
            it.row_group_maxes(groups).ok()?,
            it.row_group_null_counts(groups).ok()?,
            it.row_group_row_counts(groups).ok()??,
        )
    }

    fn of_pages(&self, footer: &ArrowReaderMetadata, groups: &[usize]) -> Option<Vec<Statistics>> {
        let (it, index) = (&self.converter, &**footer.metadata().page_index()?);
        let rows =
            it.data_page_row_counts(index, footer.metadata().row_groups(), groups).ok()??;
        self.statistics(
            it.data_page_mins(index, groups).ok()?,
            it.data_page_maxes(index, groups).ok()?,
            it.data_page_null_counts(index, groups).ok()?,
            rows,
        )
    }
}

/// Its rows, and the ranges of the scan's columns.
pub(super) fn measure(file: &InputFile, scan: &Scan) -> Result<(f64, Ranges)> {
    let (footer, stored) = (footer(file)?, scan.work(Vec::new(), 0).stored());
    let range = |column: &Column<'_>| {
        let groups = column.of_groups(&footer).filter(|_| column.attr.ty != Type::String)?;
        Some((
            column.attr.clone(),
            groups.iter().map(|it| it.low.clone()).min()?,
            groups.iter().map(|it| it.high.clone()).max()?,
        ))
    };
    let ranges = with_statistics(&footer, &stored, &scan.source.reading.env.settings)
        .iter()
        .filter_map(range)
        .collect();
    Ok((footer.metadata().file_metadata().num_rows() as f64, ranges))
}

/// The row groups that may have a row that passes, and within those the pages.
fn choose(
    footer: &ArrowReaderMetadata,
    mut groups: Vec<usize>,
    columns: &[Column<'_>],
    filters: &[Expr],
) -> (Vec<usize>, Option<RowSelection>) {
    let columns = Vec::from_iter(
        columns
            .iter()
            .filter(|column| filters.iter().any(|it| it.reads(|attr| attr == column.attr))),
    );
    let known = HashMap::from_iter(
        columns.iter().filter_map(|column| Some((column.attr, column.of_groups(footer)?))),
    );
    groups.retain(|group| {
        filters.iter().all(|it| may_pass(it, &|attr| known.get(attr)?.get(*group)))
    });
    let rows: i64 = groups.iter().map(|at| footer.metadata().row_group(*at).num_rows()).sum();
    let selection = |column: &&Column<'_>| {
        let pages = column
            .of_pages(footer, &groups)
            .filter(|pages| pages.iter().map(|it| it.rows as i64).sum::<i64>() == rows)?;
        let selector = |page: &Statistics| RowSelector {
            row_count: page.rows as usize,
            skip: !filters
                .iter()
                .all(|it| may_pass(it, &|attr| (attr == column.attr).then_some(page))),
        };
        Some(RowSelection::from_iter(pages.iter().map(selector)))
            .filter(|it| it.skipped_row_count() > 0)
    };
    let selection = columns.iter().filter_map(selection).reduce(|a, b| a.intersection(&b));
    (groups, selection)
}

/// A split has the row groups whose middles are in it.
pub(super) fn read(split: &Split, scanning: &Scanning, meter: Option<u64>) -> Result<Batches> {
    let (footer, stored, settings) =
        (footer(&split.file)?, scanning.stored(), scanning.reading.env.settings.clone());
    let all = footer.metadata().row_groups();
    let middle = |at: usize| {
        all[at]
            .columns()
            .first()
            .map_or(0, |first| first.byte_range().0 + all[at].compressed_size() as u64 / 2)
            .min(split.file.len - 1)
    };
    let own =
        Vec::from_iter((0..all.len()).filter(|at| (split.start..split.end).contains(&middle(*at))));
    let (count, (groups, selection)) = (
        own.len(),
        choose(&footer, own, &with_statistics(&footer, &stored, &settings), &scanning.filters),
    );
    if let Some(meter) = meter {
        Tally::add(
            meter,
            [
                0,
                0,
                count,
                count - groups.len(),
                selection.as_ref().map_or(0, RowSelection::skipped_row_count),
            ]
            .map(|it| it as u64),
        );
    }
    let positions =
        Vec::from_iter(stored.iter().map(|(_, field)| position(&footer, &field.name, &settings)));
    let mut roots = Vec::from_iter(positions.iter().flatten().copied());
    roots.sort_unstable();
    roots.dedup();
    let row_bytes = groups
        .iter()
        .map(|at| all[*at].total_byte_size() / all[*at].num_rows().max(1))
        .max()
        .unwrap_or(0);
    let projection = ProjectionMask::roots(footer.parquet_schema(), roots.clone());
    let bytes_of = |group: &usize| {
        let columns = all[*group].columns().iter().enumerate();
        let read = columns.filter(|(at, _)| projection.leaf_included(*at)).map(|(_, it)| it);
        let range = |column: &parquet::file::metadata::ColumnChunkMetaData| {
            let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64;
            start..start.saturating_add(column.compressed_size() as u64)
        };
        read.map(range).collect()
    };
    let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
        Chunks::open(&split.file, groups.iter().map(bytes_of).collect())?,
        footer.clone(),
    )
    .with_projection(projection)
    .with_batch_size((BATCH_BYTES / row_bytes.max(1) as usize).clamp(1, BATCH_ROWS))
    .with_row_groups(groups);
    if let Some(selection) = selection {
        reader = reader.with_row_selection(selection);
    }
    let is_julian = note(&footer, "org.apache.spark.legacyDateTime").is_some()
        || note(&footer, "org.apache.spark.version").is_some_and(|it| it < "3");
    let convert = move |batch: RecordBatch| {
        let is_ancient = |column: &ArrayRef| {
            column
                .as_primitive_opt::<Date32Type>()
                .and_then(arrow::compute::min)
                .is_some_and(|day| day < FIRST_GREGORIAN_DAY)
        };
        if is_julian && batch.columns().iter().any(is_ancient) {
            return Err(unsupported!("dates before 1582 in the Julian calendar of Spark 2"));
        }
        let column = |((attr, _), root): (&(Attr, Field), &Option<usize>)| match root
            .and_then(|root| roots.binary_search(&root).ok())
        {
            Some(at) => import(batch.column(at), &attr.ty, Some(&|a, b| settings.same_name(a, b))),
            None => Ok(nulls(&attr.ty, batch.num_rows())),
        };
        Ok(new_batch(
            stored.iter().zip(&positions).map(column).collect::<Result<_>>()?,
            batch.num_rows(),
        ))
    };
    let path = split.file.path.clone();
    let batches = reader.build().map_err(|error| unreadable(&path, error))?;
    Ok(Box::new(batches.map(move |batch| {
        batch.map_err(Into::into).and_then(&convert).map_err(|error| unreadable(&path, error))
    })))
}
