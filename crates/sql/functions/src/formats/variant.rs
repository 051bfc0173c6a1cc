//! Variants, in the binary encoding that Parquet specifies and PySpark reads.

use std::borrow::Cow;

use data_encoding::BASE64;
use firesteel_parser::ast::{self, Mode};
use firesteel_types::{Result, Type, Value, runtime, with_stack};
use foldhash::HashMap;

use super::inference::sorted_struct;
use super::tree::{Tree, quoted};
use crate::calendar::Zone;
use crate::cast::{self, Printer};
use crate::pattern::Pattern;
use crate::{Env, build, decimal, value_at};

const PRIMITIVE: u8 = 0;
const SHORT_TEXT: u8 = 1;
const OBJECT: u8 = 2;
const ARRAY: u8 = 3;
/// The number of each primitive that is stored as an integer, with its width.
const INTEGERS: [(u8, usize, Type); 7] = [
    (3, 1, Type::Long),
    (4, 2, Type::Long),
    (5, 4, Type::Long),
    (6, 8, Type::Long),
    (11, 4, Type::Date),
    (12, 8, Type::Timestamp),
    (13, 8, Type::TimestampNtz),
];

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

fn width_for(largest: usize) -> usize {
    (largest.max(1).ilog2() / 8 + 1) as usize
}

fn put(out: &mut Vec<u8>, width: usize, numbers: impl IntoIterator<Item = usize>) {
    numbers.into_iter().for_each(|number| out.extend(&number.to_le_bytes()[..width]));
}

/// Where each part starts, and where the last ends.
fn offsets(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let ends = lengths.scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

pub(crate) fn encode(tree: &Tree<'_>) -> Result<Value> {
    let mut ids = HashMap::default();
    let value = encode_value(tree, &mut ids)?;
    let mut names: Vec<_> = ids.into_iter().collect();
    names.sort_by_key(|(_, id)| *id);
    let starts = offsets(names.iter().map(|(name, _)| name.len()));
    let width = width_for(names.len().max(starts[names.len()]));
    let mut metadata = vec![1 | (width as u8 - 1) << 6];
    put(&mut metadata, width, [names.len()].into_iter().chain(starts));
    metadata.extend(names.iter().flat_map(|(name, _)| name.bytes()));
    Ok(Value::pair(value, metadata))
}

fn encode_value<'a>(tree: &'a Tree<'_>, ids: &mut HashMap<&'a str, usize>) -> Result<Vec<u8>> {
    let primitive = |number: u8, bytes: &[u8]| [&[number << 2 | PRIMITIVE], bytes].concat();
    let sized = |number, bytes: &[u8]| {
        primitive(number, &[&(bytes.len() as u32).to_le_bytes(), bytes].concat())
    };
    let (kind, mut parts) = match tree {
        Tree::Null => return Ok(primitive(0, &[])),
        Tree::Bool(flag) => return Ok(primitive(2 - u8::from(*flag), &[])),
        Tree::Text(text) if text.len() < 64 => {
            return Ok([&[(text.len() as u8) << 2 | SHORT_TEXT], text.as_bytes()].concat());
        }
        Tree::Text(text) => return Ok(sized(16, text.as_bytes())),
        Tree::Number(digits) => {
            let typed = match (digits.parse::<i64>(), ast::Expr::decimal(digits)) {
                (Ok(number), _) => Tree::Typed(number.into(), Type::Long),
                (_, Some(ast::Expr::Literal(value, ty))) if !digits.contains(['e', 'E']) => {
                    Tree::Typed(value, ty)
                }
                _ => Tree::Typed(digits.parse().unwrap_or(f64::NAN).into(), Type::Double),
            };
            return encode_value(&typed, &mut HashMap::default());
        }
        Tree::Typed(value, ty) => {
            return Ok(match value {
                Value::Int(number) => {
                    let fits = |(_, width, known): &&(u8, usize, Type)| {
                        known == ty && matches!(number >> (8 * width - 1), 0 | -1)
                    };
                    let (code, width, _) =
                        INTEGERS.iter().find(fits).expect("the widest form holds it");
                    primitive(*code, &number.to_le_bytes()[..*width])
                }
                Value::Float(number) if *ty == Type::Float => {
                    primitive(14, &(*number as f32).to_le_bytes())
                }
                Value::Float(number) => primitive(7, &number.to_le_bytes()),
                Value::Decimal(number) => {
                    let size = [9, 18]
                        .iter()
                        .filter(|digits| {
                            ty.scale() > **digits || decimal::within(*number, **digits).is_none()
                        })
                        .count();
                    primitive(
                        8 + size as u8,
                        &[&[ty.scale()], &number.to_le_bytes()[..4 << size]].concat(),
                    )
                }
                Value::Bytes(bytes) => sized(15, bytes),
                other => unreachable!("{other:?} has a form of its own"),
            });
        }
        Tree::Array(items) => (
            ARRAY,
            items
                .iter()
                .map(|it| Ok(("", with_stack(|| encode_value(it, ids))?)))
                .collect::<Result<Vec<_>>>()?,
        ),
        Tree::Object(fields) => {
            let field = |(name, value): &'a (Cow<'_, str>, Tree<'_>)| {
                let next = ids.len();
                ids.entry(name).or_insert(next);
                Ok((&**name, with_stack(|| encode_value(value, ids))?))
            };
            (OBJECT, fields.iter().map(field).collect::<Result<_>>()?)
        }
    };
    parts.sort_by_key(|(name, _)| *name);
    if let Some(pair) = parts.windows(2).find(|pair| kind == OBJECT && pair[0].0 == pair[1].0) {
        return Err(runtime!(
            "VARIANT_DUPLICATE_KEY",
            "An object has the key `{}` twice.",
            pair[0].0
        ));
    }
    let starts = offsets(parts.iter().map(|(_, bytes)| bytes.len()));
    let (is_large, width, id_width) =
        (usize::from(parts.len() > 255), width_for(starts[parts.len()]), width_for(ids.len()));
    let header = (width - 1)
        | if kind == OBJECT { (id_width - 1) << 2 | is_large << 4 } else { is_large << 2 };
    let mut out = vec![(header as u8) << 2 | kind];
    put(&mut out, 1 + 3 * is_large, [parts.len()]);
    put(&mut out, id_width, parts.iter().filter(|_| kind == OBJECT).map(|(name, _)| ids[name]));
    put(&mut out, width, starts);
    out.extend(parts.into_iter().flat_map(|(_, bytes)| bytes));
    Ok(out)
}

pub(crate) fn decode(variant: &Value) -> Result<Tree<'static>> {
    let tree = match variant.items() {
        [Value::Bytes(value), Value::Bytes(metadata)] => {
            decode_value(value, metadata, &mut value.len())
        }
        _ => None,
    };
    tree.ok_or_else(|| {
        runtime!(
            "MALFORMED_VARIANT",
            "A variant's bytes are damaged, or of a type that Spark does not have."
        )
    })
}

fn unsigned(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    Some(bytes.get(at..at + width)?.iter().rev().fold(0, |high, low| high << 8 | usize::from(*low)))
}

fn signed(bytes: &[u8], width: usize) -> Option<i128> {
    let (last, lower) = bytes.get(..width)?.split_last()?;
    Some(lower.iter().rev().fold((*last as i8).into(), |high, low| high << 8 | i128::from(*low)))
}

/// Every value takes a byte, so `budget` ends one whose parts overlap.
fn decode_value(bytes: &[u8], metadata: &[u8], budget: &mut usize) -> Option<Tree<'static>> {
    *budget = budget.checked_sub(1)?;
    let (header, body) = (usize::from(bytes.first()? >> 2), &bytes[1..]);
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).ok().map(Cow::Owned);
    let sized = || body.get(4..4 + unsigned(body, 0, 4)?);
    Some(match (bytes[0] & 3, header as u8) {
        (SHORT_TEXT, _) => Tree::Text(text(body.get(..header)?)?),
        (PRIMITIVE, 0) => Tree::Null,
        (PRIMITIVE, 1 | 2) => Tree::Bool(header == 1),
        (PRIMITIVE, 7) => {
            Tree::Typed(f64::from_le_bytes(*body.first_chunk()?).into(), Type::Double)
        }
        (PRIMITIVE, 14) => {
            Tree::Typed(f64::from(f32::from_le_bytes(*body.first_chunk()?)).into(), Type::Float)
        }
        (PRIMITIVE, 8..=10) => {
            let (mut scale, mut number) = (
                *body.first().filter(|scale| **scale <= 38)?,
                decimal::within(signed(&body[1..], 4 << (header - 8))?, 38)?,
            );
            while scale > 0 && number % 10 == 0 {
                (number, scale) = (number / 10, scale - 1);
            }
            Tree::Typed(
                number.into(),
                Type::Decimal(scale.max(number.unsigned_abs().to_string().len() as u8), scale),
            )
        }
        (PRIMITIVE, 15) => Tree::Typed(sized()?.to_vec().into(), Type::Binary),
        (PRIMITIVE, 16) => Tree::Text(text(sized()?)?),
        (PRIMITIVE, code) => {
            let (_, width, ty) = INTEGERS.iter().find(|(known, ..)| *known == code)?;
            Tree::Typed((signed(body, *width)? as i64).into(), ty.clone())
        }
        (kind, _) => {
            let (id_width, is_large) = if kind == OBJECT {
                ((header >> 2 & 3) + 1, header >> 4 & 1)
            } else {
                (0, header >> 2 & 1)
            };
            let (width, ids) = ((header & 3) + 1, 1 + 3 * is_large);
            let count = unsigned(body, 0, ids)?;
            let starts = ids + count * id_width;
            let mut part = |at: usize| {
                let bytes = body.get(
                    starts + (count + 1) * width + unsigned(body, starts + at * width, width)?..,
                )?;
                with_stack(|| decode_value(bytes, metadata, budget))
            };
            if kind == ARRAY {
                return (0..count).map(part).collect::<Option<_>>().map(Tree::Array);
            }
            let size = usize::from(metadata.first()? >> 6) + 1;
            let names = metadata.get(1 + (unsigned(metadata, 1, size)? + 2) * size..)?;
            let name = |id: usize| {
                text(names.get(
                    unsigned(metadata, 1 + (id + 1) * size, size)?
                        ..unsigned(metadata, 1 + (id + 2) * size, size)?,
                )?)
            };
            Tree::Object(
                (0..count)
                    .map(|at| {
                        Some((name(unsigned(body, ids + at * id_width, id_width)?)?, part(at)?))
                    })
                    .collect::<Option<_>>()?,
            )
        }
    })
}

/// As JSON.
pub(crate) fn text(tree: &Tree<'_>, zone: &Zone) -> String {
    let mut out = String::new();
    tree.write(&mut out, &|value, ty| match (value, Printer::new(zone.clone()).text(value, ty)) {
        (Value::Bytes(bytes), _) => quoted(&BASE64.encode(bytes)),
        (Value::Int(instant), local) if *ty == Type::Timestamp => quoted(
            &(local
                + &Pattern::new("xxx")
                    .map(|offset| offset.format(*instant, zone))
                    .unwrap_or_default()),
        ),
        (_, number) if ty.is_numeric() && value.float().is_none_or(f64::is_finite) => number,
        (_, other) => quoted(&other),
    });
    out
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
    if !cast::is_allowed(&from, ty, Mode::Ansi) {
        return unfit();
    }
    cast::cast(&build(&from, vec![value])?, &from, ty, &env.with_mode(Mode::Ansi))
        .map_or_else(|_| unfit(), |array| Ok(value_at(&array, 0)))
}
