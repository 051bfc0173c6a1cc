//! Converts between our layouts and the Arrow types that clients and files use.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    self as arrow_types, DataType, IntervalMonthDayNano, IntervalUnit, Schema, TimeUnit,
};
use firesteel_types::{Field, MAX_PRECISION, Result, Type, Value, runtime, unsupported};

use crate::arrays::{child, record, relaid_decimals};
use crate::{Flat, build, nulls, physical, value_at};

const VARIANT_PARTS: [&str; 2] = ["value", "metadata"];

fn convert(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// The same bytes, under another type.
fn relabel(array: &dyn Array, to: DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(to).build()?))
}

fn arrow_type(ty: &Type) -> DataType {
    let field =
        |name: &str, ty: &Type, nullable| arrow_types::Field::new(name, arrow_type(ty), nullable);
    match ty {
        Type::Null => DataType::Null,
        Type::Byte => DataType::Int8,
        Type::Short => DataType::Int16,
        Type::Float => DataType::Float32,
        Type::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
        Type::Date => DataType::Date32,
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::YearMonth(..) => DataType::Interval(IntervalUnit::YearMonth),
        Type::DayTime(..) => DataType::Duration(TimeUnit::Microsecond),
        Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        Type::Variant => {
            let [value, metadata] = VARIANT_PARTS.map(|name| field(name, &Type::Binary, false));
            let mark = std::collections::HashMap::from([("variant".to_owned(), "true".to_owned())]);
            DataType::Struct(vec![value, metadata.with_metadata(mark)].into())
        }
        Type::Array(element, _) => DataType::List(field("element", element, true).into()),
        Type::Map(key, value, _) => {
            let entry = DataType::Struct(
                vec![field("key", key, false), field("value", value, true)].into(),
            );
            DataType::Map(arrow_types::Field::new("entries", entry, false).into(), false)
        }
        Type::Struct(fields) => {
            // PySpark expects repeated names to be numbered.
            let name = |at: usize| {
                let count =
                    |among: &[Field]| among.iter().filter(|it| it.name == fields[at].name).count();
                if count(fields) > 1 {
                    format!("{}_{}", fields[at].name, count(&fields[..at]))
                } else {
                    fields[at].name.clone()
                }
            };
            DataType::Struct(
                fields.iter().enumerate().map(|(at, it)| field(&name(at), &it.ty, true)).collect(),
            )
        }
        other => physical(other),
    }
}

/// The Spark type that holds the values of an Arrow type. It fails if there is none.
pub fn spark_type(ty: &DataType) -> Result<Type> {
    Ok(match ty {
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Int8 => Type::Byte,
        DataType::Int16 | DataType::UInt8 => Type::Short,
        DataType::Int32 | DataType::UInt16 => Type::Int,
        DataType::Int64 | DataType::UInt32 => Type::Long,
        DataType::UInt64 => Type::Decimal(20, 0),
        DataType::Float16 | DataType::Float32 => Type::Float,
        DataType::Float64 => Type::Double,
        DataType::Decimal32(precision, scale @ 0..)
        | DataType::Decimal64(precision, scale @ 0..)
        | DataType::Decimal128(precision, scale @ 0..) => Type::Decimal(*precision, *scale as u8),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Type::String,
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => Type::Binary,
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Timestamp(_, Some(_)) => Type::Timestamp,
        DataType::Timestamp(_, None) => Type::TimestampNtz,
        DataType::Duration(_) => Type::DayTime(0, 3),
        DataType::Interval(IntervalUnit::YearMonth) => Type::YearMonth(0, 1),
        DataType::Interval(IntervalUnit::MonthDayNano) => Type::Interval,
        DataType::Dictionary(_, values) => spark_type(values)?,
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Type::array(spark_type(item.data_type())?, item.is_nullable())
        }
        DataType::Map(entry, _) => match spark_type(entry.data_type())?.fields() {
            [key, value] => Type::map(key.ty.clone(), value.ty.clone(), value.nullable),
            _ => return Err(unsupported!("the Arrow type {ty}")),
        },
        DataType::Struct(fields)
            if fields.iter().any(|it| it.metadata().get("variant").is_some()) =>
        {
            Type::Variant
        }
        DataType::Struct(fields) => {
            let field = |it: &arrow_types::FieldRef| {
                Ok(Field::new(it.name(), spark_type(it.data_type())?, it.is_nullable()))
            };
            Type::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        other => return Err(unsupported!("the Arrow type {other}")),
    })
}

/// The Arrow schema in which a client expects these columns.
pub fn arrow_schema(fields: &[Field]) -> Arc<Schema> {
    let field = |it: &Field| arrow_types::Field::new(&it.name, arrow_type(&it.ty), true);
    Arc::new(Schema::new(Vec::from_iter(fields.iter().map(field))))
}

/// Converts a batch from our layouts to those of [`arrow_schema`].
pub fn export_batch(batch: &RecordBatch, fields: &[Field]) -> Result<RecordBatch> {
    let columns =
        batch.columns().iter().zip(fields).map(|(column, field)| export(column, &field.ty));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        arrow_schema(fields),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

fn export(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    Ok(match arrow_type(ty) {
        same if same == *array.data_type() => array.clone(),
        decimal @ DataType::Decimal128(..) => {
            relabel(&relaid_decimals(array, &Type::Decimal(MAX_PRECISION, 0))?, decimal)?
        }
        DataType::Null => Arc::new(NullArray::new(array.len())),
        narrow @ (DataType::Int8 | DataType::Int16 | DataType::Float32) => convert(array, &narrow)?,
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let interval = |row| match value_at(array, row).items() {
                [Value::Int(months), Value::Int(days), Value::Int(micros)] => {
                    Some(IntervalMonthDayNano::new(
                        *months as i32,
                        *days as i32,
                        micros.saturating_mul(1000),
                    ))
                }
                _ => None,
            };
            Arc::new(IntervalMonthDayNanoArray::from_iter((0..array.len()).map(interval)))
        }
        DataType::List(field) => {
            let flat = Flat::new(array)?;
            Arc::new(ListArray::try_new(
                field,
                flat.offsets,
                export(&flat.values, &ty.element())?,
                flat.nulls,
            )?)
        }
        DataType::Map(field, _) => {
            let (flat, DataType::Struct(fields)) = (Flat::new(array)?, field.data_type()) else {
                unreachable!("an entry is a struct")
            };
            let entries = StructArray::try_new(
                fields.clone(),
                export(&flat.values, &ty.element())?.as_struct().columns().to_vec(),
                None,
            )?;
            Arc::new(MapArray::try_new(field, flat.offsets, entries, flat.nulls, false)?)
        }
        DataType::Struct(fields) => {
            let parts = crate::arrays::parts(ty);
            let children =
                array.as_struct().columns().iter().zip(&parts).map(|(child, ty)| export(child, ty));
            Arc::new(StructArray::try_new_with_length(
                fields,
                children.collect::<Result<_>>()?,
                array.nulls().cloned(),
                array.len(),
            )?)
        }
        other => relabel(array, other)?,
    })
}

/// Reads `array` as `ty`, which may be wider. Fields match by position, and are null if there is none.
pub fn import(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let lists = |offsets: &arrow::buffer::OffsetBuffer<i32>, values: ArrayRef| {
        crate::arrays::list(offsets.clone(), values, array.nulls().cloned())
    };
    Ok(match (array.data_type(), ty) {
        (DataType::Null, _) | (_, Type::Null) => nulls(ty, array.len()),
        (DataType::Dictionary(_, values), _) => import(&convert(array, values)?, ty)?,
        (DataType::LargeList(item) | DataType::FixedSizeList(item, _), _) => {
            import(&convert(array, &DataType::List(item.clone()))?, ty)?
        }
        (DataType::List(_), Type::Array(element, _)) => {
            let list = array.as_list::<i32>();
            lists(list.offsets(), import(list.values(), element)?)
        }
        (DataType::Map(..), Type::Map(key, value, _)) => {
            let map = array.as_map();
            let entry = vec![import(map.keys(), key)?, import(map.values(), value)?];
            lists(map.offsets(), record(entry, None, map.keys().len())?)
        }
        (DataType::Struct(found), Type::Struct(_) | Type::Variant) => {
            let variant = VARIANT_PARTS.map(|name| Field::new(name, Type::Binary, false));
            let wanted = if *ty == Type::Variant { &variant[..] } else { ty.fields() };
            let column = |(at, field): (usize, &Field)| {
                if at < found.len() {
                    import(&child(array, at)?, &field.ty)
                } else {
                    Ok(nulls(&field.ty, array.len()))
                }
            };
            record(
                wanted.iter().enumerate().map(column).collect::<Result<_>>()?,
                array.nulls().cloned(),
                array.len(),
            )?
        }
        (DataType::Interval(IntervalUnit::MonthDayNano), Type::Interval) => {
            let parts = |it: IntervalMonthDayNano| {
                Value::from_iter([it.months.into(), it.days.into(), it.nanoseconds / 1000])
            };
            let intervals = array.as_primitive::<arrow_types::IntervalMonthDayNanoType>();
            build(ty, intervals.iter().map(|it| it.map(parts).into()).collect())?
        }
        (
            DataType::Decimal64(precision, scale) | DataType::Decimal128(precision, scale),
            Type::Decimal(wanted, same),
        ) if *scale == *same as i8 && precision <= wanted => relaid_decimals(array, ty)?,
        (DataType::Timestamp(unit, _), Type::Timestamp | Type::TimestampNtz) => {
            micros(array, *unit)?
        }
        (DataType::Duration(unit), Type::DayTime(..)) => micros(array, *unit)?,
        (found, _) if !is_readable_as(&spark_type(found)?, ty) => {
            let found = spark_type(found)?.sql();
            return Err(runtime!(
                "PARQUET_COLUMN_DATA_TYPE_MISMATCH",
                "A column of {found} cannot be read as {}.",
                ty.sql()
            ));
        }
        (_, Type::Decimal(..)) => relaid_decimals(&convert(array, &arrow_type(ty))?, ty)?,
        (_, Type::Byte | Type::Short | Type::Float) => convert(array, &physical(ty))?,
        (DataType::Int32 | DataType::Int64, Type::YearMonth(..) | Type::DayTime(..)) => {
            convert(array, &physical(ty))?
        }
        _ => match convert(array, &arrow_type(ty))? {
            same if *same.data_type() == physical(ty) => same,
            other => relabel(&other, physical(ty))?,
        },
    })
}

fn micros(array: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
    let ticks = relabel(array, DataType::Int64)?;
    let each = |scale: &dyn Fn(i64) -> i64| -> ArrayRef {
        Arc::new(
            ticks
                .as_primitive::<arrow_types::Int64Type>()
                .unary::<_, arrow_types::Int64Type>(scale),
        )
    };
    Ok(match unit {
        TimeUnit::Second => each(&|ticks| ticks.saturating_mul(1_000_000)),
        TimeUnit::Millisecond => each(&|ticks| ticks.saturating_mul(1000)),
        TimeUnit::Microsecond => ticks.clone(),
        TimeUnit::Nanosecond => each(&|ticks| ticks.div_euclid(1000)),
    })
}

fn is_readable_as(found: &Type, wanted: &Type) -> bool {
    match (found, wanted) {
        (Type::Binary, Type::String)
        | (Type::String, Type::Binary)
        | (Type::Date, Type::TimestampNtz) => true,
        (Type::Int | Type::YearMonth(..), Type::YearMonth(..))
        | (Type::Long, Type::DayTime(..)) => true,
        (Type::Long, Type::Double) | (_, Type::Float) => found == wanted,
        _ => {
            found == wanted
                || (found.is_numeric()
                    && wanted.is_numeric()
                    && crate::cast::is_widening(found, wanted))
        }
    }
}
