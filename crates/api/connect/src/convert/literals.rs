//! Converts literals: from a plan's messages, and to those that report observed metrics.

use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_parser::ast::Expr;
use firesteel_types::{Result, Type, Value, analysis, unsupported};

use super::{required, types, unsupported_message};
use crate::proto::expression::Literal;
use crate::proto::expression::literal::{self as message, LiteralType};

pub(super) fn literal(literal: &Literal) -> Result<Expr> {
    let (value, ty) = match required(&literal.literal_type)? {
        LiteralType::Null(ty) => (Value::Null, types::from_message(ty)?),
        LiteralType::Binary(bytes) => (bytes.to_vec().into(), Type::Binary),
        LiteralType::Boolean(flag) => ((*flag).into(), Type::Boolean),
        LiteralType::Byte(number) => (i32::from(*number as i8).into(), Type::Byte),
        LiteralType::Short(number) => (i32::from(*number as i16).into(), Type::Short),
        LiteralType::Integer(number) => ((*number).into(), Type::Int),
        LiteralType::Long(number) => ((*number).into(), Type::Long),
        LiteralType::Float(number) => (f64::from(*number).into(), Type::Float),
        LiteralType::Double(number) => ((*number).into(), Type::Double),
        LiteralType::Decimal(decimal) => {
            return Expr::decimal(&decimal.value).ok_or_else(|| {
                analysis!(
                    "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                    "{:.60} does not fit a DECIMAL.",
                    decimal.value
                )
            });
        }
        LiteralType::String(text) => (text.clone().into(), Type::String),
        LiteralType::Date(days) => ((*days).into(), Type::Date),
        LiteralType::Timestamp(micros) => ((*micros).into(), Type::Timestamp),
        LiteralType::TimestampNtz(micros) => ((*micros).into(), Type::TimestampNtz),
        LiteralType::CalendarInterval(interval) => (
            Value::from_iter([interval.months.into(), interval.days.into(), interval.microseconds]),
            Type::Interval,
        ),
        LiteralType::YearMonthInterval(months) => ((*months).into(), Type::YearMonth(0, 1)),
        LiteralType::DayTimeInterval(micros) => ((*micros).into(), Type::DayTime(0, 3)),
        LiteralType::Array(array) => {
            return Ok(Expr::call("array", literals(&array.elements)?));
        }
        other => return Err(unsupported_message(other)),
    };
    Ok(Expr::Literal(value, ty))
}

pub(super) fn literals(messages: &[Literal]) -> Result<Vec<Expr>> {
    messages.iter().map(literal).collect()
}

#[expect(deprecated, reason = "Python clients still read the types from the deprecated fields")]
pub(crate) fn literal_message(value: &Value, ty: &Type) -> Result<Literal> {
    let literal_type = match (value, ty) {
        (Value::Null, _) => LiteralType::Null(types::to_message(ty)),
        (Value::Bool(flag), _) => LiteralType::Boolean(*flag),
        (Value::Text(text), _) => LiteralType::String(text.clone()),
        (Value::Bytes(bytes), _) => LiteralType::Binary(bytes.clone().into()),
        (Value::Float(number), Type::Float) => LiteralType::Float(*number as f32),
        (Value::Float(number), _) => LiteralType::Double(*number),
        (Value::Decimal(_), _) => LiteralType::Decimal(message::Decimal {
            value: Printer::new(Zone::UTC).shown(value, ty),
            ..Default::default()
        }),
        (Value::Int(days), Type::Date) => LiteralType::Date(*days as i32),
        (Value::Int(micros), Type::Timestamp) => LiteralType::Timestamp(*micros),
        (Value::Int(micros), Type::TimestampNtz) => LiteralType::TimestampNtz(*micros),
        (Value::Int(micros), Type::DayTime(..)) => LiteralType::DayTimeInterval(*micros),
        (Value::Int(number), Type::Byte) => LiteralType::Byte(*number as i32),
        (Value::Int(number), Type::Short) => LiteralType::Short(*number as i32),
        (Value::Int(number), Type::Int) => LiteralType::Integer(*number as i32),
        (Value::Int(number), Type::Long) => LiteralType::Long(*number),
        (Value::List(items), Type::Array(element, _)) => LiteralType::Array(message::Array {
            element_type: Some(types::to_message(element)),
            elements: items
                .iter()
                .map(|item| literal_message(item, element))
                .collect::<Result<_>>()?,
        }),
        (Value::List(items), Type::Struct(fields)) => {
            let typed_items = items.iter().zip(fields.iter());
            let elements = typed_items.map(|(item, field)| literal_message(item, &field.ty));
            LiteralType::Struct(message::Struct {
                struct_type: Some(types::to_message(ty)),
                elements: elements.collect::<Result<_>>()?,
            })
        }
        (Value::List(entries), Type::Map(key, value, _)) => {
            // Each entry is a list of its key and its value.
            let keys = entries.iter().map(|entry| literal_message(&entry.items()[0], key));
            let values = entries.iter().map(|entry| literal_message(&entry.items()[1], value));
            LiteralType::Map(message::Map {
                key_type: Some(types::to_message(key)),
                value_type: Some(types::to_message(value)),
                keys: keys.collect::<Result<_>>()?,
                values: values.collect::<Result<_>>()?,
            })
        }
        _ => return Err(unsupported!("observed metrics of the type {}", ty.sql())),
    };
    Ok(Literal {
        data_type: ty.is_nested().then(|| types::to_message(ty)),
        literal_type: Some(literal_type),
    })
}
