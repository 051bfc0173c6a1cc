//! Variants: how they convert to and from typed values and JSON text.

mod encoding;

use data_encoding::BASE64;
use firesteel_parser::ast::Mode;
use firesteel_types::{Result, Type, Value, runtime, with_stack};

pub(crate) use self::encoding::{decode, decode_at, encode};
use super::inference::sorted_struct;
use super::tree::{Tree, quoted};
use crate::buffer::text_of;
use crate::calendar::Zone;
use crate::cast::{self, Printer};
use crate::pattern::Pattern;
use crate::{Env, build, value_at};

/// The tree of a value of any type that a variant can hold.
pub(crate) fn from_typed(value: Value, ty: &Type) -> Result<Tree<'static>> {
    Ok(match (value, ty) {
        (Value::Null, _) => Tree::Null,
        (value, Type::Variant) => decode(&value)?,
        (Value::Bool(flag), _) => Tree::Bool(flag),
        (Value::Text(text), _) => Tree::Text(text.into()),
        (Value::List(items), Type::Array(element, _)) => {
            Tree::Array(items.into_iter().map(|it| from_typed(it, element)).collect::<Result<_>>()?)
        }
        (Value::List(entries), Type::Map(_, values, _)) => {
            let entry = |it: &Value| {
                Ok((
                    it.items()[0].text().unwrap_or("").to_owned().into(),
                    from_typed(it.items()[1].clone(), values)?,
                ))
            };
            Tree::Object(entries.iter().map(entry).collect::<Result<_>>()?)
        }
        (Value::List(items), Type::Struct(fields)) => Tree::Object(
            items
                .into_iter()
                .zip(fields.iter())
                .map(|(it, field)| Ok((field.name.clone().into(), from_typed(it, &field.ty)?)))
                .collect::<Result<_>>()?,
        ),
        (_, ty) if ty.is_span() || *ty == Type::Interval => {
            return Err(runtime!("INVALID_VARIANT_CAST", "A variant cannot hold an interval."));
        }
        (value, ty) => Tree::Typed(value, if ty.is_integral() { Type::Long } else { ty.clone() }),
    })
}

/// As JSON.
pub(crate) fn text(tree: &Tree<'_>, zone: &Zone) -> String {
    let other = |value: &Value, ty: &Type| match (value, Printer::new(zone.clone()).text(value, ty))
    {
        (Value::Bytes(bytes), _) => quoted(&BASE64.encode(bytes)),
        (Value::Int(instant), local) if *ty == Type::Timestamp => quoted(
            &(local
                + &Pattern::new("xxx")
                    .map(|offset| offset.format(*instant, zone))
                    .unwrap_or_default()),
        ),
        (_, number) if ty.is_numeric() && value.float().is_none_or(f64::is_finite) => number,
        (_, other) => quoted(&other),
    };
    text_of(|out| tree.write(out, &other))
}

/// The type of a decoded variant.
pub(crate) fn type_of(tree: &Tree<'_>) -> Type {
    with_stack(|| match tree {
        Tree::Null => Type::Null,
        Tree::Bool(_) => Type::Boolean,
        Tree::Text(_) | Tree::Number(_) => Type::String,
        Tree::Typed(_, ty) => ty.clone(),
        Tree::Array(items) => Type::array(
            items.iter().fold(Type::Null, |known, it| {
                super::merge_types(&known, &type_of(it), &Type::Variant)
            }),
            true,
        ),
        Tree::Object(fields) => {
            sorted_struct(fields.iter().map(|(name, it)| (&**name, type_of(it))), &Type::Variant)
        }
    })
}

/// Casts a decoded variant. What does not fit is an error in ANSI mode, and otherwise null.
pub(crate) fn to_typed(tree: &Tree<'_>, ty: &Type, env: &Env, zone: &Zone) -> Result<Value> {
    let unfit = || match env.mode {
        Mode::Ansi => Err(runtime!(
            "INVALID_VARIANT_CAST",
            "The variant {:.200} cannot be cast to {}. Use try_variant_get to get null.",
            text(tree, zone),
            ty.sql()
        )),
        _ => Ok(Value::Null),
    };
    let (value, from) = match (tree, ty) {
        (_, Type::Variant) => return encode(tree),
        (Tree::Null, _) => return Ok(Value::Null),
        (Tree::Array(items), Type::Array(element, _)) => {
            return items.iter().map(|it| to_typed(it, element, env, zone)).collect();
        }
        (Tree::Object(fields), Type::Map(_, values, _)) => {
            return fields
                .iter()
                .map(|(name, it)| Ok(Value::pair(&**name, to_typed(it, values, env, zone)?)))
                .collect();
        }
        (Tree::Object(_), Type::Struct(fields)) => {
            return fields
                .iter()
                .map(|field| {
                    to_typed(tree.get(&field.name).unwrap_or(&Tree::Null), &field.ty, env, zone)
                })
                .collect();
        }
        (Tree::Array(_) | Tree::Object(_), Type::String) => return Ok(text(tree, zone).into()),
        (Tree::Array(_) | Tree::Object(_), _) => return unfit(),
        (Tree::Bool(flag), _) => ((*flag).into(), Type::Boolean),
        (Tree::Text(text) | Tree::Number(text), _) => ((**text).into(), Type::String),
        (Tree::Typed(value, from), _) => (value.clone(), from.clone()),
    };
    // A cast of one row is slow, and the usual ones change nothing.
    if from == *ty || (from == Type::Long && value.int().is_some_and(|number| ty.fits(number))) {
        return Ok(value);
    }
    if !cast::is_allowed(&from, ty, Mode::Ansi) {
        return unfit();
    }
    cast::cast(&build(&from, vec![value])?, &from, ty, &env.with_mode(Mode::Ansi))
        .map_or_else(|_| unfit(), |array| Ok(value_at(&array, 0)))
}
