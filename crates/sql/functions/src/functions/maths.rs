//! Functions of doubles, and of an integer's bits.

use std::f64::consts::{E, LN_2, PI};
use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Float64Type;
use firesteel_types::{Result, Type, Value, runtime};
use foldhash::fast::FixedState;
// Its last digits are those of Java's StrictMath, and the system library's are not.
use libm::log;

use super::arrays::values_of;
use super::bad_argument;
use crate::coercion::Text;
use crate::kernel::{Call, Elements, Native};
use crate::registry::Registry;
use crate::{Builder, Expr};

macro_rules! of_doubles {
    ($registry:ident: $($name:literal $body:expr),* $(,)?) => {$(
        $registry.add($name, "double -> double?", |c| of_double(c, $body));
    )*};
}

fn of_double(c: &Call<'_>, body: impl Fn(f64) -> f64) -> Result<ArrayRef> {
    c.vectorized(|x| Some(body(x))).expect("every row has a result")
}

fn cosh(x: f64) -> f64 {
    let power = libm::exp(x.abs());
    if x.abs() < LN_2 / 2.0 || power.is_infinite() { x.cosh() } else { 0.5 * power + 0.5 / power }
}

fn power(x: f64, y: f64) -> f64 {
    if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { libm::pow(x, y) }
}

/// A power takes many times as long as a look-up, and quantities, rates and ages repeat. So the last
/// result for each hash of the arguments is remembered.
fn powers(c: &Call<'_>) -> Result<ArrayRef> {
    const SLOTS: usize = 256;
    let hasher = FixedState::default();
    let mut remembered = [([0, 0], power(0.0, 0.0)); SLOTS];
    c.map(|x: f64, y: f64| {
        let arguments = [x.to_bits(), y.to_bits()];
        let slot = &mut remembered[hasher.hash_one((arguments[0], arguments[1])) as usize % SLOTS];
        if slot.0 != arguments {
            *slot = (arguments, power(x, y));
        }
        slot.1
    })
}

pub(super) fn register(r: &mut Registry) {
    of_doubles! { r:
        "sin" f64::sin, "cos" f64::cos, "tan" f64::tan, "asin" f64::asin, "acos" f64::acos, "atan" f64::atan,
        "sinh" f64::sinh, "cosh" cosh, "tanh" f64::tanh, "sqrt" f64::sqrt, "cbrt" libm::cbrt, "exp" libm::exp,
        "expm1" f64::exp_m1, "degrees" f64::to_degrees, "radians" f64::to_radians, "rint" f64::round_ties_even,
        "cot" |x| 1.0 / x.tan(), "sec" |x| 1.0 / x.cos(), "csc" |x| 1.0 / x.sin(),
        "acosh" |x| if x > 1e150 { log(x) + LN_2 } else { log(x + (x * x - 1.0).sqrt()) },
        "asinh" |x| if x.abs() > 1e150 { log(x.abs()) + LN_2 } else { log(x.abs() + (x * x + 1.0).sqrt()) }.copysign(x),
        "atanh" |x| 0.5 * (x.ln_1p() - (-x).ln_1p()),
        "signum sign" |x| if x == 0.0 { x } else { x.signum() },
    }
    r.add("ln log", "double -> double?", |c| c.map(|x: f64| above(x, 0.0).map(log)));
    r.add("log", "double, double -> double?", |c| {
        c.map(|base: f64, x: f64| Some(log(above(x, 0.0)?) / log(above(base, 0.0)?)))
    });
    r.add("log10", "double -> double?", |c| c.map(|x: f64| above(x, 0.0).map(f64::log10)));
    r.add("log2", "double -> double?", |c| c.map(|x: f64| above(x, 0.0).map(|x| log(x) / LN_2)));
    r.add("log1p", "double -> double?", |c| c.map(|x: f64| above(x, -1.0).map(f64::ln_1p)));
    r.add("power pow", "double, double -> double", powers);
    r.add("atan2", "double, double -> double", |c| {
        c.map(|y: f64, x: f64| (y + 0.0).atan2(x + 0.0))
    });
    r.add("hypot", "double, double -> double", |c| c.map(f64::hypot));
    r.rule("e", "", |_, _| Ok(Expr::literal(E, Type::Double)));
    r.rule("pi", "", |_, _| Ok(Expr::literal(PI, Type::Double)));
    r.add("factorial", "int -> long?", |c| {
        c.map(|n: i64| (0..=20).contains(&n).then(|| (1..=n).product::<i64>()))
    });
    r.add("width_bucket", "double, double, double, long -> long?", |c| c.map(bucket));
    r.define(
        "width_bucket",
        "months, months, months, long",
        "width_bucket(__stored(a), __stored(b), __stored(c), d)",
    );
    r.define(
        "width_bucket",
        "duration, duration, duration, long",
        "width_bucket(__stored(a), __stored(b), __stored(c), d)",
    );
    r.add("__stored", "any -> long", |c| c.map(|stored: i64| stored));

    r.typed("&", "integral, integral", same_width, |c| c.map(|x: i64, y: i64| x & y));
    r.typed("|", "integral, integral", same_width, |c| c.map(|x: i64, y: i64| x | y));
    r.typed("^", "integral, integral", same_width, |c| c.map(|x: i64, y: i64| x ^ y));
    r.add("~", "integral -> $0", |c| c.map(|x: i64| !x));
    for signature in ["int, int -> int", "long, int -> long"] {
        r.add("shiftleft <<", signature, |c| c.map(|x: i64, by: i64| x << (by & (width(c) - 1))));
        r.add("shiftright >>", signature, |c| c.map(|x: i64, by: i64| x >> (by & (width(c) - 1))));
        r.add("shiftrightunsigned >>>", signature, |c| {
            c.map(|x: i64, by: i64| (unsigned(c, x) >> (by & (width(c) - 1))) as i64)
        });
    }
    r.add("bit_count", "integral -> int", |c| c.map(|x: i64| i64::from(x.count_ones())));
    r.define("bit_count", "boolean", "cast(a as int)");
    r.add("bit_get getbit", "integral, int -> tinyint", |c| {
        c.map(|x: i64, at: i64| {
            (0..width(c))
                .contains(&at)
                .then(|| x >> at & 1)
                .ok_or_else(|| bad_argument("bit_get", format_args!("there is no bit {at}")))
        })
    });
    r.add("bitmap_bit_position", "long -> long", |c| {
        c.map(|x: i64| if x > 0 { (x - 1) % 32768 } else { x.wrapping_neg() % 32768 })
    });
    r.add("bitmap_bucket_number", "long -> long", |c| {
        c.map(|x: i64| if x > 0 { 1 + (x - 1) / 32768 } else { x / 32768 })
    });
    r.add("bitmap_count", "binary -> long", |c| {
        c.map(|bytes: &[u8]| bytes.iter().map(|it| i64::from(it.count_ones())).sum::<i64>())
    });

    r.add("vector_inner_product", "array<float>, array<float> -> float?", |c| {
        of_vectors(c, |x, y| Some(dot(x, y)))
    });
    r.add("vector_l2_distance", "array<float>, array<float> -> float?", |c| {
        of_vectors(c, |x, y| {
            Some(singles(x).zip(singles(y)).map(|(x, y)| (x - y) * (x - y)).sum::<f32>().sqrt())
        })
    });
    r.add("vector_cosine_similarity", "array<float>, array<float> -> float?", |c| {
        of_vectors(c, |x, y| {
            Some((dot(x, x) * dot(y, y)).sqrt())
                .filter(|it| *it != 0.0)
                .map(|lengths| dot(x, y) / lengths)
        })
    });
    r.add("vector_norm", "array<float>, float=2F -> float?", |c| {
        let vectors = vectors(&c.args[0]);
        c.map(|x: Elements, degree: f64| vectors(x).map(|x| norm(x, degree).map(f64::from)))
    });
    r.add("vector_normalize", "array<float>, float=2F -> array<float>?", |c| {
        let vectors = vectors(&c.args[0]);
        let scaled = c.append(|out: &mut Vec<f64>, x: Elements, degree: f64| {
            let Some(x) = vectors(x) else { return Ok(None) };
            let norm = norm(x, degree)?;
            out.extend(singles(x).map(|element| f64::from(element / norm)));
            Ok((norm != 0.0 || x.is_empty()).then_some(()))
        })?;
        scaled.into_lists(|elements| f64::into_array(elements, None, &Type::Float))
    });
}

fn above(x: f64, limit: f64) -> Option<f64> {
    (x > limit || x.is_nan()).then_some(x)
}

fn same_width(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    b.unify("a bitwise operator", args, Text::Refused)
}

fn width(c: &Call<'_>) -> i64 {
    c.types[0].bits().unwrap_or(64).into()
}

fn unsigned(c: &Call<'_>, x: i64) -> u64 {
    x as u64 & u64::MAX >> (64 - width(c))
}

fn bucket(x: f64, from: f64, to: f64, count: i64) -> Option<i64> {
    (count > 0
        && count < i64::MAX
        && !x.is_nan()
        && from.is_finite()
        && to.is_finite()
        && from != to)
        .then_some(())?;
    let (x, from, to) = if from < to { (x, from, to) } else { (-x, -from, -to) };
    Some(if x < from {
        0
    } else if x >= to {
        count + 1
    } else {
        (count as f64 * (x - from) / (to - from)) as i64 + 1
    })
}

pub(super) fn vector(items: &[Value]) -> Option<Vec<f32>> {
    items.iter().map(|it| it.float().map(|it| it as f32)).collect()
}

pub(super) fn check_dimensions(x: usize, y: usize) -> Result<()> {
    (x == y).then_some(()).ok_or_else(|| {
        runtime!("VECTOR_DIMENSION_MISMATCH", "Two vectors have {x} and {y} elements.")
    })
}

/// Reads the vectors of a column. One with a null element is null.
fn vectors<'a>(column: &'a ArrayRef) -> impl Fn(Elements) -> Option<&'a [f64]> {
    let values = values_of(column).as_primitive::<Float64Type>();
    move |elements| {
        let range = elements.start as usize..elements.end as usize;
        let is_whole = values.null_count() == 0 || range.clone().all(|at| values.is_valid(at));
        is_whole.then(|| &values.values()[range])
    }
}

/// Floats are stored as doubles, but Spark computes with them in single precision.
fn singles(vector: &[f64]) -> impl Iterator<Item = f32> {
    vector.iter().map(|element| *element as f32)
}

fn dot(x: &[f64], y: &[f64]) -> f32 {
    singles(x).zip(singles(y)).fold(0.0, |total, (x, y)| total + x * y)
}

fn of_vectors(c: &Call<'_>, body: fn(&[f64], &[f64]) -> Option<f32>) -> Result<ArrayRef> {
    let (left, right) = (vectors(&c.args[0]), vectors(&c.args[1]));
    c.map(|x: Elements, y: Elements| {
        check_dimensions(x.len(), y.len()).map(|()| body(left(x)?, right(y)?).map(f64::from))
    })
}

fn norm(x: &[f64], degree: f64) -> Result<f32> {
    match degree {
        1.0 => Ok(singles(x).fold(0.0, |total, it| total + it.abs())),
        2.0 => Ok(dot(x, x).sqrt()),
        f64::INFINITY => Ok(singles(x).fold(0.0, |most, it| it.abs().max(most))),
        _ => Err(runtime!(
            "INVALID_VECTOR_NORM_DEGREE",
            "A norm's degree must be 1, 2 or infinity, not {degree}."
        )),
    }
}
