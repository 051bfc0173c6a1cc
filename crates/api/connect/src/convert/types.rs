//! Data types, in both directions.

use std::borrow::Borrow;

use firesteel_parser::parse_type_or_schema;
use firesteel_types::{Field, MAX_PRECISION, Result, Type, analysis, unsupported};

use super::{incomplete, refusal, required};
use crate::proto::DataType;
use crate::proto::data_type::{self as message, Kind};

pub(crate) fn read<B: Borrow<DataType>>(ty: &Option<B>) -> Result<Type> {
    let units = |start: Option<i32>, end: Option<i32>, last: i32| match (
        start.unwrap_or(0),
        end.or(start).unwrap_or(last),
    ) {
        (start, end) if 0 <= start && start <= end && end <= last => Ok((start as u8, end as u8)),
        _ => Err(incomplete()),
    };
    Ok(match required::<DataType, B>(ty)?.kind.as_ref().ok_or_else(incomplete)? {
        Kind::Null(_) => Type::Null,
        Kind::Binary(_) => Type::Binary,
        Kind::Boolean(_) => Type::Boolean,
        Kind::Byte(_) => Type::Byte,
        Kind::Short(_) => Type::Short,
        Kind::Integer(_) => Type::Int,
        Kind::Long(_) => Type::Long,
        Kind::Float(_) => Type::Float,
        Kind::Double(_) => Type::Double,
        Kind::Decimal(it) => match (it.precision.unwrap_or(10), it.scale.unwrap_or(0)) {
            (precision, scale)
                if (1..=MAX_PRECISION.into()).contains(&precision)
                    && (0..=precision).contains(&scale) =>
            {
                Type::Decimal(precision as u8, scale as u8)
            }
            (precision, scale) => {
                return Err(analysis!(
                    "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                    "There is no type DECIMAL({precision},{scale})."
                ));
            }
        },
        Kind::String(it) if !["", "UTF8_BINARY"].contains(&&*it.collation) => {
            return Err(unsupported!("collations"));
        }
        Kind::String(_) | Kind::Char(_) | Kind::VarChar(_) => Type::String,
        Kind::Date(_) => Type::Date,
        Kind::Timestamp(_) => Type::Timestamp,
        Kind::TimestampNtz(_) => Type::TimestampNtz,
        Kind::CalendarInterval(_) => Type::Interval,
        Kind::YearMonthInterval(it) => units(it.start_field, it.end_field, 1)
            .map(|(first, last)| Type::YearMonth(first, last))?,
        Kind::DayTimeInterval(it) => units(it.start_field, it.end_field, 3)
            .map(|(first, last)| Type::DayTime(first, last))?,
        Kind::Array(it) => Type::array(read(&it.element_type)?, it.contains_null),
        Kind::Map(it) => {
            Type::map(read(&it.key_type)?, read(&it.value_type)?, it.value_contains_null)
        }
        Kind::Struct(it) => Type::Struct(it.fields.iter().map(field).collect::<Result<_>>()?),
        Kind::Variant(_) => Type::Variant,
        Kind::Unparsed(it) => parse_type_or_schema(&it.data_type_string)?,
        Kind::Udt(_) => return Err(unsupported!("user-defined types")),
        other => return Err(refusal(other)),
    })
}

fn field(field: &message::StructField) -> Result<Field> {
    let metadata = field.metadata.as_deref().filter(|text| *text != "{}").map(Into::into);
    Ok(Field { metadata, ..Field::new(&field.name, read(&field.data_type)?, field.nullable) })
}

pub(crate) fn write(ty: &Type) -> DataType {
    let boxed = |ty: &Type| Some(Box::new(write(ty)));
    let number = |number: &u8| Some(i32::from(*number));
    let field = |it: &Field| message::StructField {
        name: it.name.clone(),
        data_type: Some(write(&it.ty)),
        nullable: it.nullable,
        metadata: it.metadata.as_deref().map(Into::into),
    };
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
            fields: fields.iter().map(field).collect(),
            type_variation_reference,
        }),
    };
    DataType { kind: Some(kind) }
}
