//! Aggregates of rank: percentiles and the mode. The exact ones hold all of a group's values.
//!
//! A percentile is found among *keys*, which are longs in the order of the values.

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Int64Type};
use firesteel_types::{Result, Type, Value, analysis, runtime};

use super::aggregates::primitive;
use super::intervals::whole_span;
use crate::kernel::Call;
use crate::keys::Keys;
use crate::registry::{Registry, Role};
use crate::sketches::{Quantiles, Sketch};
use crate::{Builder, Expr, Flat, Primitive, physical, sortable_double};

pub(super) fn register(r: &mut Registry) {
    r.define("mode", "orderable, boolean~false", "__mode(__collect(a), false)");
    r.rule("percentile", "any, any, integral=1", |b, mut args| {
        let frequency = args.remove(2);
        let is_weighted = frequency.value().and_then(Value::int) != Some(1);
        args.push(Expr::boolean(false));
        exact(b, args, is_weighted.then_some(frequency), Interpolation::Linear)
    });
    r.define("median", "any", "percentile(a, 0.5D)");
    r.rule("percentile_cont percentile_disc", "any...", |_, _| {
        Err(analysis!(
            "INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING",
            "This needs WITHIN GROUP (ORDER BY …)."
        ))
    });
    r.rule("__percentile_cont", "any, any, boolean", |b, args| {
        exact(b, args, None, Interpolation::Linear)
    });
    r.rule("__percentile_disc", "any, any, boolean", |b, args| {
        exact(b, args, None, Interpolation::None)
    });
    r.rule("percentile_approx approx_percentile", "any, any, integral=10000", approximate);

    r.role = Role::Scalar;
    r.add("__mode", "array<T>, boolean -> T?", most_frequent);
    r.add("__unscaled", "decimal -> long", |c| c.map(|unscaled: i128| unscaled as i64))
        .strict()
        .infallible();
    // The last argument of each is a null of the type that the keys stand for.
    r.typed("__quantiles", "binary, int, any, any -> ?", result_type, read_sketch);
    r.typed("__percentile", "any, boolean, boolean, any, any -> ?", result_type, read_values);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interpolation {
    /// A percentile is one of the values.
    None,
    /// It may lie between two.
    Linear,
}

/// The last two arguments are the fractions and the typed null.
#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn result_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let [.., fractions, value] = &args[..] else { unreachable!("the signature has both") };
    Ok(shaped(value.ty.clone(), fractions))
}

/// One value of this type for one fraction, and an array for an array of them.
fn shaped(ty: Type, fractions: &Expr) -> Type {
    if fractions.ty.is_nested() { Type::array(ty, false) } else { ty }
}

fn check_fractions(b: &Builder, fractions: &mut Expr) -> Result<()> {
    b.recast(fractions, &shaped(Type::Double, fractions))?;
    let value = b.constant("A percentile", fractions)?;
    let is_fraction = |value: &Value| value.float().is_some_and(|it| (0.0..=1.0).contains(&it));
    if is_fraction(&value) || (fractions.ty.is_nested() && value.items().iter().all(is_fraction)) {
        return Ok(());
    }
    Err(analysis!(
        "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
        "A percentile must be from 0 to 1, but is {fractions}."
    ))
}

fn each_fraction(fractions: &Value, mut percentile: impl FnMut(f64) -> Value) -> Value {
    match fractions.float() {
        Some(fraction) => percentile(fraction),
        None => fractions.items().iter().filter_map(Value::float).map(percentile).collect(),
    }
}

/// A value's key, and the type that the key stands for. That is its stored integer if it fits a long.
fn key_of(b: &Builder, value: &Expr) -> Result<(Expr, Type)> {
    let (template, ty) = match physical(&value.ty) {
        DataType::Float64 | DataType::Decimal128(..) => ("__sortable(double(a))", Type::Double),
        DataType::Decimal64(..) => ("__unscaled(a)", value.ty.clone()),
        _ => ("__stored(a)", value.ty.clone()),
    };
    Ok((b.expand(template, std::slice::from_ref(value))?, ty))
}

fn value_of(key: i64, ty: &Type) -> Value {
    match ty {
        Type::Double => Value::Float(f64::from_bits(sortable_double(key) as u64)),
        Type::Decimal(..) => Value::Decimal(key.into()),
        _ => Value::Int(key),
    }
}

fn approximate(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    if !args[0].ty.is_datetime() && !args[0].ty.is_span() && !args[0].ty.is_numeric() {
        b.recast(&mut args[0], &Type::Double)?;
    }
    check_fractions(b, &mut args[1])?;
    let accuracy = b.constant("The accuracy", &args[2])?.int().unwrap_or(0);
    if !(1..=i32::MAX.into()).contains(&accuracy) {
        return Err(analysis!(
            "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
            "The accuracy must be from 1 to {}, but is {}.",
            i32::MAX,
            args[2]
        ));
    }
    let (key, key_type) = key_of(b, &args[0])?;
    let sketch = Primitive::Quantiles { accuracy: accuracy as u32 };
    let sketch = primitive(sketch, vec![key], Type::Binary)?;
    let parts = [sketch, Expr::int(accuracy), args[1].clone(), Expr::null(key_type)];
    b.cast(b.call("__quantiles", parts)?, &shaped(args[0].ty.clone(), &args[1]))
}

fn read_sketch(c: &Call<'_>) -> Result<ArrayRef> {
    c.map(|encoded: &[u8], accuracy: i64, fractions: Value| {
        let mut sketch = Quantiles::new(accuracy as u32);
        sketch.merge(encoded);
        let quantile = |fraction| sketch.quantile(fraction).map(|key| value_of(key, c.types[3]));
        each_fraction(&fractions, |fraction| quantile(fraction).into())
    })
}

/// `args` are the value, the fractions, and whether the order descends.
fn exact(
    b: &Builder,
    mut args: Vec<Expr>,
    frequency: Option<Expr>,
    interpolation: Interpolation,
) -> Result<Expr> {
    let ty = if args[0].ty.is_span() { whole_span(&args[0].ty) } else { Type::Double };
    b.recast(&mut args[0], &ty)?;
    check_fractions(b, &mut args[1])?;
    let (key, _) = key_of(b, &args[0])?;
    let keys = match frequency {
        None => b.call("__collect", [key])?,
        Some(frequency) => b.expand(
            "__collect(if(a is null, null, struct(a, coalesce(long(b), 0L))))",
            &[key, frequency],
        )?,
    };
    let interpolates = Expr::boolean(interpolation == Interpolation::Linear);
    b.call("__percentile", [keys, args[2].clone(), interpolates, args[1].clone(), Expr::null(ty)])
}

/// One group's keys, from which that of any rank can be taken.
enum Ranked {
    Unweighted(Vec<i64>),
    /// In order, each with the total frequency of itself and those before it.
    Weighted(Vec<(i64, i64)>),
}

impl Ranked {
    fn weighted(keys: &[i64], frequencies: &[i64]) -> Result<Self> {
        if frequencies.iter().any(|frequency| *frequency < 0) {
            return Err(runtime!(
                "NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION",
                "A frequency must not be negative."
            ));
        }
        let mut steps: Vec<(i64, i64)> =
            keys.iter().copied().zip(frequencies.iter().copied()).collect();
        steps.sort_unstable();
        let mut total = 0_i64;
        for (_, frequency) in &mut steps {
            total = total.saturating_add(*frequency);
            *frequency = total;
        }
        Ok(Self::Weighted(steps))
    }

    fn count(&self) -> i64 {
        match self {
            Self::Unweighted(keys) => keys.len() as i64,
            Self::Weighted(steps) => steps.last().map_or(0, |(_, total)| *total),
        }
    }

    /// The key that has `rank` others before it.
    fn key_at(&mut self, rank: i64) -> i64 {
        match self {
            Self::Unweighted(keys) => *keys.select_nth_unstable(rank as usize).1,
            Self::Weighted(steps) => steps[steps.partition_point(|(_, total)| *total <= rank)].0,
        }
    }
}

fn read_values(c: &Call<'_>) -> Result<ArrayRef> {
    let Flat { offsets, values, .. } = Flat::new(&c.full(0)?)?;
    let (descends, interpolates) = (c.constant(1).is_true(), c.constant(2).is_true());
    let (fractions, ty) = (c.constant(3), c.types[4]);
    let longs = |column: &ArrayRef| column.as_primitive::<Int64Type>().values().clone();
    let (keys, frequencies) = match values.as_struct_opt() {
        Some(pairs) => (longs(pairs.column(0)), Some(longs(pairs.column(1)))),
        None => (longs(&values), None),
    };
    let percentiles = |row: usize| -> Result<Value> {
        let group = offsets[row] as usize..offsets[row + 1] as usize;
        let mut ranked = match &frequencies {
            Some(frequencies) => Ranked::weighted(&keys[group.clone()], &frequencies[group])?,
            None => Ranked::Unweighted(keys[group].to_vec()),
        };
        let count = ranked.count();
        if count == 0 {
            return Ok(Value::Null);
        }
        let mut value_at = |rank: f64| {
            let rank = (rank as i64).clamp(0, count - 1);
            value_of(ranked.key_at(if descends { count - 1 - rank } else { rank }), ty)
        };
        Ok(each_fraction(&fractions, |fraction| {
            if !interpolates {
                return value_at((count as f64 * fraction).ceil() - 1.0);
            }
            let rank = (count - 1) as f64 * fraction;
            between(value_at(rank.floor()), value_at(rank.ceil()), rank)
        }))
    };
    c.fill(|row| Some(percentiles(row)))
}

/// The value at a fractional rank, from those at the whole ranks on either side of it.
fn between(lower: Value, upper: Value, rank: f64) -> Value {
    let mix = |lower: f64, upper: f64| lower + rank.fract() * (upper - lower);
    match (&lower, &upper) {
        _ if lower == upper => lower,
        (Value::Float(lower), Value::Float(upper)) => Value::Float(mix(*lower, *upper)),
        _ => {
            let number = |value: &Value| value.int().unwrap_or(0) as f64;
            Value::Int(mix(number(&lower), number(&upper)) as i64)
        }
    }
}

/// Of values that are equally frequent it gives the least, or with the second argument the greatest.
fn most_frequent(c: &Call<'_>) -> Result<ArrayRef> {
    let Flat { offsets, values, .. } = Flat::new(&c.full(0)?)?;
    let prefers_greatest = c.constant(1).is_true();
    let keys = Keys::new(&values)?;
    let mut picks = Vec::with_capacity(c.rows);
    let mut sorted = Vec::new();
    for ends in offsets.windows(2) {
        c.check_cancelled()?;
        sorted.clear();
        sorted.extend(
            (ends[0] as u32..ends[1] as u32).map(|position| (keys.get(position), position)),
        );
        sorted.sort_unstable_by_key(|(key, _)| *key);
        if !prefers_greatest {
            sorted.reverse();
        }
        let runs = sorted.chunk_by(|(first, _), (second, _)| first == second);
        picks.push(runs.max_by_key(|run| run.len()).map(|run| run[0].1));
    }
    Ok(take(&values, &UInt32Array::from(picks), None)?)
}
