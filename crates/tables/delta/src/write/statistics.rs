//! Gathers the statistics by which readers skip a file: its rows, and its columns' bounds and nulls.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{max, max_string, min, min_string};
use arrow::datatypes::{
    ArrowNumericType, DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use chrono::{DateTime, Datelike};
use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_types::interval::DAY;
use firesteel_types::{Field, OrFail, Result, Type, Value};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// A longer string's bounds are cut to this many characters.
const MOST_CHARACTERS: usize = 32;

pub(super) struct Collector {
    pub(super) rows: u64,
    columns: Vec<ColumnBounds>,
}

struct ColumnBounds {
    field: Field,
    nulls: u64,
    /// The least and the greatest value so far.
    bounds: Option<(Value, Value)>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Statistics<'a> {
    num_records: u64,
    min_values: BTreeMap<&'a str, Box<RawValue>>,
    max_values: BTreeMap<&'a str, Box<RawValue>>,
    null_count: BTreeMap<&'a str, u64>,
}

impl Collector {
    /// `fields` are the first columns of each batch.
    pub(super) fn new(fields: &[Field]) -> Self {
        let column = |field: &Field| ColumnBounds { field: field.clone(), nulls: 0, bounds: None };
        Self { rows: 0, columns: fields.iter().map(column).collect() }
    }

    pub(super) fn add(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows() as u64;
        for (column, array) in self.columns.iter_mut().zip(batch.columns()) {
            column.nulls += array.null_count() as u64;
            column.bounds = [column.bounds.take(), bounds_of(array)].into_iter().flatten().reduce(
                |(least, greatest), (other_least, other_greatest)| {
                    (least.min(other_least), greatest.max(other_greatest))
                },
            );
        }
    }

    pub(super) fn to_json(&self) -> Result<String> {
        let mut statistics = Statistics { num_records: self.rows, ..Statistics::default() };
        // A struct's statistics would be those of its fields.
        for column in self.columns.iter().filter(|it| !matches!(it.field.ty, Type::Struct(_))) {
            let Field { name, ty, .. } = &column.field;
            statistics.null_count.insert(name, column.nulls);
            let Some((least, greatest)) = &column.bounds else { continue };
            if let Some((least, greatest)) =
                to_json(least, ty, End::Least).zip(to_json(greatest, ty, End::Greatest))
            {
                statistics.min_values.insert(name, least);
                statistics.max_values.insert(name, greatest);
            }
        }
        serde_json::to_string(&statistics).or_fail()
    }
}

fn bounds_of(array: &ArrayRef) -> Option<(Value, Value)> {
    fn numbers<T: ArrowNumericType>(
        array: &ArrayRef,
        value: fn(T::Native) -> Value,
    ) -> Option<(Value, Value)> {
        let array = array.as_primitive::<T>();
        Some((value(min(array)?), value(max(array)?)))
    }
    match array.data_type() {
        DataType::Int32 => numbers::<Int32Type>(array, Value::from),
        DataType::Int64 => numbers::<Int64Type>(array, Value::from),
        DataType::Float64 => numbers::<Float64Type>(array, Value::from).map(|(least, greatest)| {
            // Arrow puts a NaN that has its sign set below every number, where SQL puts it above.
            let greatest = greatest.max(least.clone());
            (least, greatest)
        }),
        DataType::Decimal64(..) => {
            numbers::<Decimal64Type>(array, |digits| Value::Decimal(digits.into()))
        }
        DataType::Decimal128(..) => numbers::<Decimal128Type>(array, Value::from),
        DataType::Utf8 => Some((
            min_string(array.as_string::<i32>())?.into(),
            max_string(array.as_string::<i32>())?.into(),
        )),
        _ => None,
    }
}

#[derive(PartialEq)]
enum End {
    Least,
    Greatest,
}

/// A bound as the protocol spells it. There is none that other readers might misread.
fn to_json(value: &Value, ty: &Type, end: End) -> Option<Box<RawValue>> {
    let time = |micros: i64, pattern: &str| {
        let time =
            DateTime::from_timestamp_micros(micros).filter(|it| (1..=9999).contains(&it.year()))?;
        to_raw_value(&time.format(pattern).to_string()).ok()
    };
    match (value, ty) {
        (Value::Int(days), Type::Date) => time(days.checked_mul(DAY)?, "%Y-%m-%d"),
        (Value::Int(micros), Type::Timestamp) => time(*micros, "%Y-%m-%dT%H:%M:%S%.3fZ"),
        (Value::Int(micros), Type::TimestampNtz) => time(*micros, "%Y-%m-%dT%H:%M:%S%.3f"),
        (Value::Int(number), _) => to_raw_value(number).ok(),
        (Value::Float(number), _) if number.is_finite() => to_raw_value(number).ok(),
        (Value::Decimal(_), _) => {
            RawValue::from_string(Printer::new(Zone::UTC).text(value, ty)).ok()
        }
        (Value::Text(text), _) => {
            let mut start: String = text.chars().take(MOST_CHARACTERS).collect();
            if end == End::Greatest && start.len() < text.len() {
                start.push(char::MAX);
            }
            to_raw_value(&start).ok().filter(|_| end == End::Least || start >= *text)
        }
        _ => None,
    }
}

/// The same statistics, marked as bounds that the remaining rows may no longer reach.
pub(super) fn widened(statistics: &str) -> Result<String> {
    let mut parts: BTreeMap<String, Box<RawValue>> = serde_json::from_str(statistics).or_fail()?;
    parts.insert("tightBounds".to_owned(), to_raw_value(&false).or_fail()?);
    serde_json::to_string(&parts).or_fail()
}
