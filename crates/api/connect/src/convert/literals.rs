//! Literals, in both directions.

use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_parser::ast::Expr;
use firesteel_types::{Result, Type, Value, analysis, unsupported};

use super::{incomplete, refusal, types};
use crate::proto::expression::Literal;
use crate::proto::expression::literal::{self as message, LiteralType};

pub(super) fn literal(literal: &Literal) -> Result<Expr> {
    let (value, ty) = match literal.literal_type.as_ref().ok_or_else(incomplete)? {
        LiteralType::Null(ty) => (Value::Null, types::read(&Some(ty))?),
        LiteralType::Binary(bytes) => (bytes.to_vec().into(), Type::Binary),
        LiteralType::Boolean(flag) => ((*flag).into(), Type::Boolean),
        LiteralType::Byte(number) => (i32::from(*number as i8).into(), Type::Byte),
        LiteralType::Short(number) => (i32::from(*number as i16).into(), Type::Short),
        LiteralType::Integer(number) => ((*number).into(), Type::Int),
        LiteralType::Long(number) => ((*number).into(), Type::Long),
        LiteralType::Float(number) => (f64::from(*number).into(), Type::Float),
        LiteralType::Double(number) => ((*number).into(), Type::Double),
        LiteralType::Decimal(it) => {
            return Expr::decimal(&it.value).ok_or_else(|| {
                analysis!(
                    "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
                    "{:.60} does not fit a DECIMAL.",
                    it.value
                )
            });
        }
        LiteralType::String(text) => (text.clone().into(), Type::String),
        LiteralType::Date(days) => ((*days).into(), Type::Date),
        LiteralType::Timestamp(micros) => ((*micros).into(), Type::Timestamp),
        LiteralType::TimestampNtz(micros) => ((*micros).into(), Type::TimestampNtz),
        LiteralType::CalendarInterval(it) => {
            (Value::from_iter([it.months.into(), it.days.into(), it.microseconds]), Type::Interval)
        }
        LiteralType::YearMonthInterval(months) => ((*months).into(), Type::YearMonth(0, 1)),
        LiteralType::DayTimeInterval(micros) => ((*micros).into(), Type::DayTime(0, 3)),
        LiteralType::Array(array) => {
            return Ok(Expr::call(
                "array",
                array.elements.iter().map(self::literal).collect::<Result<Vec<_>>>()?,
            ));
        }
        other => return Err(refusal(other)),
    };
    Ok(Expr::Literal(value, ty))
}

#[expect(deprecated, reason = "Python clients still read the types from the deprecated fields")]
pub(crate) fn to_literal(value: &Value, ty: &Type) -> Result<Literal> {
    let literal_type = match (value, ty) {
        (Value::Null, _) => LiteralType::Null(types::write(ty)),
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
            element_type: Some(types::write(element)),
            elements: items.iter().map(|it| to_literal(it, element)).collect::<Result<_>>()?,
        }),
        (Value::List(items), Type::Struct(fields)) => {
            let elements = items.iter().zip(fields.iter()).map(|(it, of)| to_literal(it, &of.ty));
            LiteralType::Struct(message::Struct {
                struct_type: Some(types::write(ty)),
                elements: elements.collect::<Result<_>>()?,
            })
        }
        (Value::List(entries), Type::Map(key, value, _)) => {
            let parts = |at: usize, ty: &Type| {
                entries.iter().map(|it| to_literal(&it.items()[at], ty)).collect::<Result<_>>()
            };
            LiteralType::Map(message::Map {
                key_type: Some(types::write(key)),
                value_type: Some(types::write(value)),
                keys: parts(0, key)?,
                values: parts(1, value)?,
            })
        }
        _ => return Err(unsupported!("observed metrics of the type {}", ty.sql())),
    };
    Ok(Literal {
        data_type: ty.is_nested().then(|| types::write(ty)),
        literal_type: Some(literal_type),
    })
}
