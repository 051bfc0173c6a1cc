//! Rules files out by what the log says of them: their partitions, and their columns' bounds.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use firesteel_formats::{Bounds, may_pass, prune_partitions};
use firesteel_functions::cast::cast;
use firesteel_functions::{Attribute, Env, Expr, value_at};
use firesteel_parser::ast::Mode;
use firesteel_tables::ScanRequest;
use firesteel_types::{Result, Type, Value, runtime};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::definition::Definition;
use crate::log::{File, FileAction};

/// Some writers pass a decimal's bounds through a double, which keeps this many digits.
const MOST_EXACT_DIGITS: u8 = 15;
/// A timestamp's bounds are cut to whole milliseconds.
const MICROS_CUT_OFF: i64 = 999;

/// What a scan's filters ask of files.
#[derive(Clone)]
pub(crate) struct Pruner {
    definition: Arc<Definition>,
    env: Env,
    /// The partition columns that the scan reads, with their positions in the table.
    partition_columns: Vec<(Attribute, usize)>,
    pub(crate) partition_filters: Vec<Expr>,
    /// The other columns that its filters read, and whose bounds can be trusted.
    bounded_columns: Vec<(Attribute, usize)>,
    filters: Vec<Expr>,
}

/// A file's statistics. Those of a struct are an object, which is not looked into.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Statistics<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    max_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    null_count: HashMap<String, &'a RawValue>,
}

impl<'a> Statistics<'a> {
    /// Statistics that cannot be understood say nothing.
    fn of(file: &'a FileAction) -> Self {
        file.stats.as_ref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

/// How many rows a file holds, deleted or not, if the log says.
pub(crate) fn stored_rows(file: &FileAction) -> Option<u64> {
    Statistics::of(file).num_records
}

/// Each file's value of the partition column at `position`.
pub(crate) fn partition_values(
    definition: &Definition,
    position: usize,
    files: &[File],
    env: &Env,
) -> Result<ArrayRef> {
    let field = &definition.fields[position];
    let name = definition.physical_name(position);
    let texts: ArrayRef =
        Arc::new(StringArray::from_iter(files.iter().map(|file| file.partition_value(&name))));
    cast(&texts, &Type::String, &field.ty, &env.with_mode(Mode::Ansi)).map_err(|error| {
        runtime!(
            "DELTA_PARTITION_COLUMN_CAST_FAILED",
            "In the log's values of `{}`: {}",
            field.name,
            error.message()
        )
    })
}

impl Pruner {
    /// The first positions of the request's table must be those of `definition`.
    pub(crate) fn new(definition: &Arc<Definition>, request: &ScanRequest, env: &Env) -> Self {
        let own_columns =
            request.columns.iter().filter(|column| column.position < definition.fields.len());
        let (partition_columns, mut bounded_columns): (Vec<_>, Vec<_>) = own_columns
            .map(|column| (column.attr.clone(), column.position))
            .partition(|(_, position)| definition.partition_by.contains(position));
        bounded_columns.retain(|(attr, _)| {
            has_reliable_bounds(&attr.ty)
                && request.filters.iter().any(|filter| filter.reads(|read| read == attr))
        });
        let partition_attrs: Vec<Attribute> =
            partition_columns.iter().map(|(attr, _)| attr.clone()).collect();
        Self {
            definition: definition.clone(),
            env: env.clone(),
            partition_filters: request.filters_on(&partition_attrs),
            partition_columns,
            bounded_columns,
            filters: request.filters.clone(),
        }
    }

    /// The positions of the files that may have a row that passes.
    pub(crate) fn select(&self, files: &[File]) -> Result<Vec<usize>> {
        let mut wanted = self.select_partitions(files)?;
        if self.bounded_columns.is_empty() {
            return Ok(wanted);
        }
        let statistics: Vec<Statistics<'_>> =
            wanted.iter().map(|at| Statistics::of(&files[*at])).collect();
        let mut bounds = HashMap::new();
        for (attr, position) in &self.bounded_columns {
            bounds.insert(attr, self.bounds_of(*position, &statistics)?);
        }
        let mut passes = (0..wanted.len()).map(|file| {
            let bounds_of = |attr: &Attribute| bounds.get(attr)?[file].as_ref();
            self.filters.iter().all(|filter| may_pass(filter, &bounds_of))
        });
        wanted.retain(|_| passes.next().unwrap_or(true));
        Ok(wanted)
    }

    /// The same, by their partitions alone.
    pub(crate) fn select_partitions(&self, files: &[File]) -> Result<Vec<usize>> {
        if self.partition_filters.is_empty() || files.is_empty() {
            return Ok((0..files.len()).collect());
        }
        let mut columns = Vec::new();
        for (attr, position) in &self.partition_columns {
            columns.push((attr, partition_values(&self.definition, *position, files, &self.env)?));
        }
        let columns = columns.iter().map(|(attr, values)| (*attr, values));
        Ok(prune_partitions(&self.partition_filters, columns, files.len()))
    }

    fn bounds_of(&self, position: usize, files: &[Statistics<'_>]) -> Result<Vec<Option<Bounds>>> {
        let ty = &self.definition.fields[position].ty;
        let name = self.definition.physical_name(position);
        let typed = |raw: &mut dyn Iterator<Item = Option<&&RawValue>>| {
            let texts: ArrayRef = Arc::new(StringArray::from_iter(raw.map(|raw| text_of(raw?))));
            cast(&texts, &Type::String, ty, &self.env.with_mode(Mode::Try))
        };
        let least = typed(&mut files.iter().map(|file| file.min_values.get(&name)))?;
        let greatest = typed(&mut files.iter().map(|file| file.max_values.get(&name)))?;
        let bounds = |(row, file): (usize, &Statistics<'_>)| {
            let (mut min, mut max) = (value_at(&least, row), value_at(&greatest, row));
            match (&mut min, &mut max) {
                (Value::Int(min), Value::Int(max)) if ty.is_timestamp() => {
                    *min = min.saturating_sub(MICROS_CUT_OFF);
                    *max = max.saturating_add(MICROS_CUT_OFF);
                }
                // A writer may keep only the start of the greatest string.
                (_, Value::Text(max)) => max.extend([char::MAX; 2]),
                _ => {}
            }
            let nulls = file.null_count.get(&name).and_then(|count| count.get().parse().ok());
            Some(Bounds { min, max, nulls, rows: file.num_records? })
        };
        Ok(files.iter().enumerate().map(bounds).collect())
    }
}

/// Writers disagree on whether a float's bounds count NaN, which SQL puts above every number.
fn has_reliable_bounds(ty: &Type) -> bool {
    ty.is_integral()
        || ty.is_datetime()
        || matches!(ty, Type::String | Type::Decimal(..=MOST_EXACT_DIGITS, _))
}

fn text_of(raw: &RawValue) -> Option<String> {
    match raw.get() {
        "null" => None,
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).ok(),
        number => Some(number.to_owned()),
    }
}
