//! Converts data types, from messages and to them.

use firesteel_parser::parse_type_or_schema;
use firesteel_types::{Field, MAX_PRECISION, Result, Type, analysis, unsupported};

use super::{missing_field, required, unsupported_message};
use crate::proto::DataType;
use crate::proto::data_type::{self as message, Kind};

/// The numbers of the smallest fields of the two kinds of interval. Years and days are 0.
const MONTH: i32 = 1;
const SECOND: i32 = 3;

pub(crate) fn from_message(ty: &DataType) -> Result<Type> {
    Ok(match required(&ty.kind)? {
        Kind::Null(_) => Type::Null,
        Kind::Binary(_) => Type::Binary,
        Kind::Boolean(_) => Type::Boolean,
        Kind::Byte(_) => Type::Byte,
        Kind::Short(_) => Type::Short,
        Kind::Integer(_) => Type::Int,
        Kind::Long(_) => Type::Long,
        Kind::Float(_) => Type::Float,
        Kind::Double(_) => Type::Double,
        Kind::Decimal(decimal) => decimal_type(decimal)?,
        Kind::String(string) if !["", "UTF8_BINARY"].contains(&string.collation.as_str()) => {
            return Err(unsupported!("collations"));
        }
        Kind::String(_) | Kind::Char(_) | Kind::VarChar(_) => Type::String,
        Kind::Date(_) => Type::Date,
        Kind::Timestamp(_) => Type::Timestamp,
        Kind::TimestampNtz(_) => Type::TimestampNtz,
        Kind::CalendarInterval(_) => Type::Interval,
        Kind::YearMonthInterval(interval) => {
            let (start, end) = interval_fields(interval.start_field, interval.end_field, MONTH)?;
            Type::YearMonth(start, end)
        }
        Kind::DayTimeInterval(interval) => {
            let (start, end) = interval_fields(interval.start_field, interval.end_field, SECOND)?;
            Type::DayTime(start, end)
        }
        Kind::Array(array) => {
            Type::array(from_message(required(&array.element_type)?)?, array.contains_null)
        }
        Kind::Map(map) => {
            let key = from_message(required(&map.key_type)?)?;
            let value = from_message(required(&map.value_type)?)?;
            Type::map(key, value, map.value_contains_null)
        }
        Kind::Struct(record) => {
            Type::Struct(record.fields.iter().map(field_from_message).collect::<Result<_>>()?)
        }
        Kind::Variant(_) => Type::Variant,
        Kind::Unparsed(unparsed) => parse_type_or_schema(&unparsed.data_type_string)?,
        Kind::Udt(_) => return Err(unsupported!("user-defined types")),
        other => return Err(unsupported_message(other)),
    })
}

fn decimal_type(decimal: &message::Decimal) -> Result<Type> {
    let precision = decimal.precision.unwrap_or(10);
    let scale = decimal.scale.unwrap_or(0);
    if !(1..=MAX_PRECISION.into()).contains(&precision) || !(0..=precision).contains(&scale) {
        return Err(analysis!(
            "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
            "There is no type DECIMAL({precision},{scale})."
        ));
    }
    Ok(Type::Decimal(precision as u8, scale as u8))
}

/// The first and last field of an interval. With neither it has all of them, from 0 to `smallest`.
fn interval_fields(start: Option<i32>, end: Option<i32>, smallest: i32) -> Result<(u8, u8)> {
    let end = end.or(start).unwrap_or(smallest);
    let start = start.unwrap_or(0);
    if start < 0 || start > end || end > smallest {
        return Err(missing_field());
    }
    Ok((start as u8, end as u8))
}

fn field_from_message(field: &message::StructField) -> Result<Field> {
    let ty = from_message(required(&field.data_type)?)?;
    let metadata = field.metadata.as_deref().filter(|json| *json != "{}").map(Into::into);
    Ok(Field { metadata, ..Field::new(&field.name, ty, field.nullable) })
}

fn field_to_message(field: &Field) -> message::StructField {
    message::StructField {
        name: field.name.clone(),
        data_type: Some(to_message(&field.ty)),
        nullable: field.nullable,
        metadata: field.metadata.as_deref().map(Into::into),
    }
}

pub(crate) fn to_message(ty: &Type) -> DataType {
    let boxed = |ty: &Type| Some(Box::new(to_message(ty)));
    let number = |number: &u8| Some(i32::from(*number));
    // Every message of a type has this field, and nothing reads it.
    let type_variation_reference = 0;
    let kind = match ty {
        Type::Null => Kind::Null(Default::default()),
        Type::Boolean => Kind::Boolean(Default::default()),
        Type::Byte => Kind::Byte(Default::default()),
        Type::Short => Kind::Short(Default::default()),
        Type::Int => Kind::Integer(Default::default()),
        Type::Long => Kind::Long(Default::default()),
        Type::Float => Kind::Float(Default::default()),
        Type::Double => Kind::Double(Default::default()),
        Type::Decimal(precision, scale) => Kind::Decimal(message::Decimal {
            precision: number(precision),
            scale: number(scale),
            type_variation_reference,
        }),
        Type::String => Kind::String(Default::default()),
        Type::Binary => Kind::Binary(Default::default()),
        Type::Date => Kind::Date(Default::default()),
        Type::Timestamp => Kind::Timestamp(Default::default()),
        Type::TimestampNtz => Kind::TimestampNtz(Default::default()),
        Type::YearMonth(first, last) => Kind::YearMonthInterval(message::YearMonthInterval {
            start_field: number(first),
            end_field: number(last),
            type_variation_reference,
        }),
        Type::DayTime(first, last) => Kind::DayTimeInterval(message::DayTimeInterval {
            start_field: number(first),
            end_field: number(last),
            type_variation_reference,
        }),
        Type::Interval => Kind::CalendarInterval(Default::default()),
        Type::Variant => Kind::Variant(Default::default()),
        Type::Array(element, nulls) => Kind::Array(Box::new(message::Array {
            element_type: boxed(element),
            contains_null: *nulls,
            type_variation_reference,
        })),
        Type::Map(key, value, nulls) => Kind::Map(Box::new(message::Map {
            key_type: boxed(key),
            value_type: boxed(value),
            value_contains_null: *nulls,
            type_variation_reference,
        })),
        Type::Struct(fields) => Kind::Struct(message::Struct {
            fields: fields.iter().map(field_to_message).collect(),
            type_variation_reference,
        }),
    };
    DataType { kind: Some(kind) }
}
