//! Functions that make rows. Each gives an array of structs, whose fields name the new columns.

use firesteel_types::interval::Units;
use firesteel_types::{Field, Result, Type, Value, analysis};

use super::documents;
use crate::arrays::{child, record};
use crate::coercion::Text;
use crate::formats::tree::Tree;
use crate::formats::variant::{decode, encode};
use crate::kernel::{Call, Native};
use crate::registry::Registry;
use crate::{Builder, Expr, Flat};

const MOST_OVERLAPPING_WINDOWS: i64 = 1_000_000;

pub(super) fn register(r: &mut Registry) {
    for signature in ["array<any>", "map<any, any>"] {
        r.typed(
            "explode explode_outer",
            signature,
            |_, args| Ok(exploded(&args[0].ty, false)),
            |c| explode(c, false),
        );
        r.typed(
            "posexplode posexplode_outer",
            signature,
            |_, args| Ok(exploded(&args[0].ty, true)),
            |c| explode(c, true),
        );
    }
    r.define("inline inline_outer", "array<struct>", "a");
    r.rule("stack", "int, any, any...", stack);
    let texts = |_: &Builder, args: &mut Vec<Expr>| {
        Ok(rows(documents::text_fields(args.len() - 1).fields().iter().cloned()))
    };
    r.typed("json_tuple", "string, string, string...", texts, documents::json_tuple);
    r.add(
        "variant_explode variant_explode_outer",
        "variant -> array<struct<pos:int, key:string, value:variant>!>",
        |c| {
            c.map(|variant: Value| {
                let parts = match decode(&variant)? {
                    Tree::Array(items) => items.into_iter().map(|it| (None, it)).collect(),
                    Tree::Object(fields) => {
                        fields.into_iter().map(|(name, it)| (Some(name.into_owned()), it)).collect()
                    }
                    _ => Vec::new(),
                };
                parts
                    .into_iter()
                    .zip(0_i64..)
                    .map(|((name, it), at)| {
                        Ok(Value::List(vec![at.into(), name.into(), encode(&it)?]))
                    })
                    .collect::<Result<Value>>()
            })
        },
    );
    r.typed("window", "any, any, any~null, any~'0 seconds'", window_type, windows);
}

/// The sliding windows that each instant is in.
fn windows(c: &Call<'_>) -> Result<arrow::array::ArrayRef> {
    let starts =
        c.append(|out: &mut Vec<i64>, instant: i64, length: i64, slide: i64, offset: i64| {
            let last = instant - (instant - offset).rem_euclid(slide);
            let most = if length == slide { 1 } else { (length + slide - 1) / slide };
            let candidates = (0..most).rev().map(|back| last - back * slide);
            out.extend(candidates.filter(|start| instant < start + length));
        })?;
    let length = c.constant(1).int().unwrap_or(0);
    starts.into_lists(|starts| {
        let count = starts.len();
        let ends = Vec::from_iter(starts.iter().map(|start| start + length));
        let bounds = [starts, ends].map(|times| i64::into_array(times, None, c.types[0]));
        record(vec![record(bounds.into_iter().collect::<Result<_>>()?, None, count)?], None, count)
    })
}

fn rows(fields: impl IntoIterator<Item = Field>) -> Type {
    Type::array(Type::record(fields), false)
}

fn exploded(ty: &Type, is_numbered: bool) -> Type {
    let own = if matches!(ty, Type::Map(..)) {
        ty.element().fields().to_vec()
    } else {
        vec![Field::new("col", ty.element(), ty.has_nulls())]
    };
    rows(is_numbered.then(|| Field::new("pos", Type::Int, false)).into_iter().chain(own))
}

fn explode(c: &Call<'_>, is_numbered: bool) -> Result<arrow::array::ArrayRef> {
    let flat = Flat::new(&c.args[0])?;
    let own = if matches!(c.types[0], Type::Map(..)) {
        vec![child(&flat.values, 0)?, child(&flat.values, 1)?]
    } else {
        vec![flat.values.clone()]
    };
    let columns = is_numbered.then(|| flat.positions()).into_iter().chain(own).collect();
    Ok(flat.with(record(columns, None, flat.values.len())?))
}

fn stack(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    let count = b
        .constant("The number of rows", &args.remove(0))?
        .int()
        .filter(|it| (1..=100_000).contains(it));
    let count = count.ok_or_else(|| {
        analysis!("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "`stack` makes from 1 to 100,000 rows.")
    })? as usize;
    let width = args.len().div_ceil(count);
    args.resize(width * count, Expr::null(Type::Null));
    (0..width).try_for_each(|column| {
        b.unify("stack", args.iter_mut().skip(column).step_by(width), Text::Refused).map(drop)
    })?;
    let row = |values: &[Expr]| {
        b.record(
            values.iter().zip(0..).map(|(it, at)| (format!("col{at}"), it.clone().nullable(true))),
        )
    };
    b.call("array", args.chunks(width).map(row).collect::<Result<Vec<_>>>()?)
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn window_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    if matches!(args[0].ty, Type::Struct(_)) {
        args[0] = b.call("window_time", [args[0].clone()])?;
    } else if !args[0].ty.is_timestamp() {
        b.recast(&mut args[0], &Type::Timestamp)?;
    }
    let mut micros = [0; 3];
    for at in 0..3 {
        let duration = match b.constant("A window's duration", &args[at + 1])? {
            Value::Null => Some(micros[0]),
            Value::Text(text) => {
                Units::parse(&text).filter(|it| it.months == 0).and_then(|it| it.duration())
            }
            other => other.int().filter(|_| matches!(args[at + 1].ty, Type::DayTime(..))),
        };
        micros[at] = duration.ok_or_else(|| {
            analysis!(
                "CANNOT_PARSE_INTERVAL",
                "{} is not a duration such as '10 minutes'.",
                args[at + 1]
            )
        })?;
        args[at + 1] = Expr::literal(micros[at], Type::Long);
    }
    let [length, slide, offset] = micros;
    if !(1..=length).contains(&slide)
        || offset.abs() >= slide
        || length / slide > MOST_OVERLAPPING_WINDOWS
    {
        return Err(analysis!(
            "DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION",
            "A window's slide must be positive, at most its length, and more than its offset."
        ));
    }
    let ends = ["start", "end"].map(|name| Field::new(name, args[0].ty.clone(), true));
    Ok(rows([Field::new("window", Type::record(ends), false)]))
}
