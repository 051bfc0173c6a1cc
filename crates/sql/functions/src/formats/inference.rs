//! Finds one schema for many records.

use std::collections::BTreeMap;

use firesteel_types::{Field, MAX_PRECISION, Type, with_stack};

/// A type for values of both. Where there is none it is `otherwise`, and fields are in name order.
pub fn merge_types(a: &Type, b: &Type, otherwise: &Type) -> Type {
    match (a, b, a.digits().zip(b.digits())) {
        _ if a == b => a.clone(),
        (Type::Null, other, _) | (other, Type::Null, _) => other.clone(),
        _ if a.is_integral() && b.is_integral() => Type::Long,
        (_, _, Some(((p, s), (q, t)))) if (p - s).max(q - t) + s.max(t) <= MAX_PRECISION => {
            Type::Decimal((p - s).max(q - t) + s.max(t), s.max(t))
        }
        _ if a.is_numeric() && b.is_numeric() => Type::Double,
        _ if a.is_datetime() && b.is_datetime() => Type::Timestamp,
        (Type::Array(a, _), Type::Array(b, _), _) => {
            Type::array(with_stack(|| merge_types(a, b, otherwise)), true)
        }
        (Type::Struct(a), Type::Struct(b), _) => {
            sorted_struct(a.iter().chain(b.iter()).map(|it| (&*it.name, it.ty.clone())), otherwise)
        }
        _ => otherwise.clone(),
    }
}

pub(crate) fn sorted_struct<'a>(
    fields: impl Iterator<Item = (&'a str, Type)>,
    otherwise: &Type,
) -> Type {
    let mut merged = BTreeMap::new();
    for (name, ty) in fields {
        let known = merged.entry(name).or_insert(Type::Null);
        *known = with_stack(|| merge_types(known, &ty, otherwise));
    }
    Type::record(merged.into_iter().map(|(name, ty)| Field::new(name, ty, true)))
}

/// Makes text of what was always null, or drops it. None if nothing is left.
pub fn settled(ty: &Type, drops_nulls: bool) -> Option<Type> {
    match ty {
        Type::Null => (!drops_nulls).then_some(Type::String),
        Type::Array(element, _) => Some(Type::array(settled(element, drops_nulls)?, true)),
        Type::Struct(fields) => {
            let kept = fields
                .iter()
                .filter(|it| !it.name.is_empty())
                .filter_map(|it| Some(Field::new(&it.name, settled(&it.ty, drops_nulls)?, true)));
            Some(Type::record(kept)).filter(|ty| !ty.fields().is_empty())
        }
        other => Some(other.clone()),
    }
}
