//! Which type two values meet in, and which casts happen unasked.

use firesteel_types::{Field, MAX_PRECISION, Type};

use crate::Settings;

/// What becomes of text that meets another type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Text {
    /// It has no common type with anything else.
    Refused,
    /// The rule of branches, unions and lists. Without ANSI mode the other value becomes text.
    Promoted,
    /// The rule of comparisons, where the text takes the other value's type.
    Compared,
}

/// A type that holds the values of both.
pub fn common(a: &Type, b: &Type, text: Text, settings: &Settings) -> Option<Type> {
    let inner = |a: &Type, b: &Type| common(a, b, text, settings);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Type::Null, other) | (other, Type::Null) => other.clone(),
        (Type::String, other) | (other, Type::String) => {
            return with_text(other, text, settings.ansi);
        }
        _ if a.is_numeric() && b.is_numeric() => common_number(a, b, settings.ansi),
        (Type::Date, other) | (other, Type::Date) if other.is_timestamp() => other.clone(),
        _ if a.is_timestamp() && b.is_timestamp() => Type::Timestamp,
        (Type::YearMonth(a, b), Type::YearMonth(c, d)) => Type::YearMonth(*a.min(c), *b.max(d)),
        (Type::DayTime(a, b), Type::DayTime(c, d)) => Type::DayTime(*a.min(c), *b.max(d)),
        (Type::Array(a, x), Type::Array(b, y)) => Type::array(inner(a, b)?, *x || *y),
        (Type::Map(a, b, x), Type::Map(c, d, y)) => Type::map(inner(a, c)?, inner(b, d)?, *x || *y),
        (Type::Struct(a), Type::Struct(b)) if a.len() == b.len() => {
            let field = |(a, b): (&Field, &Field)| {
                let ty = inner(&a.ty, &b.ty)?;
                let names_agree =
                    a.ty == b.ty || text == Text::Compared || settings.same_name(&a.name, &b.name);
                names_agree.then(|| Field::new(&a.name, ty, a.nullable || b.nullable))
            };
            Type::Struct(a.iter().zip(b.iter()).map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn with_text(other: &Type, text: Text, ansi: bool) -> Option<Type> {
    let is_plain =
        !other.is_nested() && !other.is_span() && !matches!(other, Type::Variant | Type::Interval);
    Some(match other {
        _ if text == Text::Refused || !is_plain => return None,
        _ if ansi && other.is_integral() => Type::Long,
        _ if ansi && other.is_numeric() => Type::Double,
        Type::Decimal(..) if text == Text::Compared => Type::Double,
        _ if ansi || text == Text::Compared => other.clone(),
        Type::Boolean | Type::Binary => return None,
        _ => Type::String,
    })
}

fn common_number(a: &Type, b: &Type, ansi: bool) -> Type {
    match (a.digits(), b.digits()) {
        _ if a.is_integral() && b.is_integral() => if a.bits() > b.bits() { a } else { b }.clone(),
        (Some((p, s)), Some((q, t))) => {
            let whole = (p - s).max(q - t);
            let scale = s.max(t).min(MAX_PRECISION - whole);
            Type::Decimal(whole + scale, scale)
        }
        _ if !ansi && [a, b].iter().all(|ty| **ty == Type::Float || ty.is_integral()) => {
            Type::Float
        }
        _ => Type::Double,
    }
}

/// Whether a function that wants `to` takes `from`.
pub(crate) fn is_implicit(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Array(from, _), Type::Array(to, _)) => is_implicit(from, to),
        (Type::String, _) => !to.is_nested() && *to != Type::Variant,
        _ => is_assignable(from, to),
    }
}

/// Whether a table's column of `to` takes `from`.
pub fn is_assignable(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Null, _)
        | (Type::YearMonth(..), Type::YearMonth(..))
        | (Type::DayTime(..), Type::DayTime(..)) => true,
        (Type::Array(from, _), Type::Array(to, _)) => is_assignable(from, to),
        (Type::Map(a, b, _), Type::Map(c, d, _)) => is_assignable(a, c) && is_assignable(b, d),
        (Type::Struct(from), Type::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(from, to)| is_assignable(&from.ty, &to.ty))
        }
        (_, Type::String) => !from.is_nested(),
        _ => {
            from == to
                || (from.is_numeric() && to.is_numeric())
                || (from.is_datetime() && to.is_datetime())
        }
    }
}
