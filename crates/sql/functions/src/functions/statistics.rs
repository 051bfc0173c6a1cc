//! Aggregates of spread, regression and rank. The exact ones of rank hold a group's values.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use firesteel_types::{Result, Type, Value, analysis, runtime};

use super::aggregates::primitive;
use super::maths::{check_dimensions, vector};
use crate::kernel::Call;
use crate::registry::{Registry, Role};
use crate::sketches::{Quantiles, Sketch};
use crate::{Builder, Expr, Primitive, physical, sortable_double};

type Items = Vec<Value>;

pub(super) fn register(r: &mut Registry) {
    r.rule("var_samp variance", "double", |_, args| {
        primitive(Primitive::Variance { of_sample: true }, args, Type::Double)
    });
    r.rule("var_pop", "double", |_, args| {
        primitive(Primitive::Variance { of_sample: false }, args, Type::Double)
    });
    r.rule("covar_samp", "double, double", |_, args| {
        primitive(Primitive::Covariance { of_sample: true }, args, Type::Double)
    });
    r.rule("covar_pop", "double, double", |_, args| {
        primitive(Primitive::Covariance { of_sample: false }, args, Type::Double)
    });
    r.define("stddev_samp stddev std", "double", "sqrt(var_samp(a))");
    r.define("stddev_pop", "double", "sqrt(var_pop(a))");
    r.rule("corr", "double, double", |_, args| {
        primitive(Primitive::Correlation, args, Type::Double)
    });
    r.define("regr_count", "double, double", "count(a + b)");
    r.define("regr_avgx", "double, double", "avg(if(a is null, null, b))");
    r.define("regr_avgy", "double, double", "regr_avgx(b, a)");
    r.define("regr_sxx", "double, double", "var_pop(if(a is null, null, b)) * regr_count(a, b)");
    r.define("regr_syy", "double, double", "var_pop(if(b is null, null, a)) * regr_count(a, b)");
    r.define("regr_sxy", "double, double", "covar_pop(a, b) * regr_count(a, b)");
    r.define("regr_slope", "double, double", "try_divide(regr_sxy(a, b), regr_sxx(a, b))");
    r.define(
        "regr_intercept",
        "double, double",
        "regr_avgy(a, b) - regr_slope(a, b) * regr_avgx(a, b)",
    );
    r.define(
        "regr_r2",
        "double, double",
        "case when regr_sxx(a, b) = 0 then null when regr_syy(a, b) = 0 then 1D else power(corr(a, b), 2) end",
    );
    r.rule("skewness", "double", |_, args| primitive(Primitive::Skewness, args, Type::Double));
    r.rule("kurtosis", "double", |_, args| primitive(Primitive::Kurtosis, args, Type::Double));
    r.rule("product", "double", |_, args| primitive(Primitive::Product, args, Type::Double));
    r.define("vector_sum", "array<float>", "__vector_sum(__collect(a), false)");
    r.define("vector_avg", "array<float>", "__vector_sum(__collect(a), true)");
    r.define("mode", "orderable, boolean~false", "__mode(__collect(a), false)");

    r.rule("percentile", "any, any, integral=1", |b, args| {
        percentile(
            b,
            args,
            "__percentile(__collect(if(a is null, null, struct(a, c))), b, false, false)",
        )
    });
    r.define("median", "any", "percentile(a, 0.5D)");
    r.rule("percentile_cont percentile_disc", "any...", |_, _| {
        Err(analysis!(
            "INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING",
            "This needs WITHIN GROUP (ORDER BY …)."
        ))
    });
    r.rule("__percentile_cont", "any, any, boolean", |b, args| {
        percentile(
            b,
            args,
            "__percentile(__collect(if(a is null, null, struct(a, 1))), b, c, false)",
        )
    });
    r.rule("__percentile_disc", "any, any, boolean", |b, args| {
        percentile(
            b,
            args,
            "__percentile(__collect(if(a is null, null, struct(a, 1))), b, c, true)",
        )
    });
    r.rule(
        "percentile_approx approx_percentile",
        "any, any, integral=10000",
        approximate_percentile,
    );
    r.role = Role::Scalar;
    register_finishes(r);
}

fn register_finishes(r: &mut Registry) {
    r.add("__mode", "array<T>, boolean -> T?", |c| {
        c.map(|all: Items, prefers_greatest: bool| {
            let counts = counted(all.into_iter().map(|it| (it, 1)));
            if prefers_greatest {
                counts.into_iter().max_by_key(|it| it.1)
            } else {
                counts.into_iter().rev().max_by_key(|it| it.1)
            }
            .map(|it| it.0)
        })
    });
    r.add("__vector_sum", "array<array<float>>, boolean -> array<float>?", |c| {
        c.map(|all: Items, averages: bool| {
            let vectors = Vec::from_iter(all.iter().filter_map(|it| vector(it.items())));
            let Some(first) = vectors.first() else { return Ok(Value::Null) };
            vectors.iter().try_for_each(|it| check_dimensions(first.len(), it.len()))?;
            let divisor = if averages { vectors.len() as f32 } else { 1.0 };
            Ok((0..first.len())
                .map(|at| f64::from(vectors.iter().map(|it| it[at]).sum::<f32>() / divisor))
                .collect())
        })
    });
    r.add("__unscaled", "decimal -> long", |c| c.map(|unscaled: i128| unscaled as i64))
        .strict()
        .infallible();
    r.typed(
        "__quantiles",
        "binary, int, any, any -> ?",
        |_, args| Ok(shaped(args[3].ty.clone(), &args[2])),
        read_quantiles,
    );
    r.typed(
        "__percentile",
        "any, any, boolean, boolean -> ?",
        |_, args| Ok(shaped(interpolated_type(&args[0].ty.element().fields()[0].ty), &args[1])),
        interpolate,
    );
}

/// The sketch holds longs: a value's stored integer if that fits, or else one in its double's order.
fn approximate_percentile(b: &Builder, mut args: Vec<Expr>) -> Result<Expr> {
    if !args[0].ty.is_datetime() && !args[0].ty.is_span() && !args[0].ty.is_numeric() {
        b.recast(&mut args[0], &Type::Double)?;
    }
    fractions(b, &mut args[1])?;
    let accuracy = b.constant("The accuracy", &args[2])?.int().unwrap_or(0);
    if !(1..=i32::MAX.into()).contains(&accuracy) {
        return Err(analysis!(
            "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
            "The accuracy must be from 1 to {}, but is {}.",
            i32::MAX,
            args[2]
        ));
    }
    let ty = args[0].ty.clone();
    let (key, key_type) = match physical(&ty) {
        DataType::Float64 | DataType::Decimal128(..) => ("__sortable(double(a))", Type::Double),
        DataType::Decimal64(..) => ("__unscaled(a)", ty.clone()),
        _ => ("__stored(a)", ty.clone()),
    };
    let sketch = Primitive::Quantiles { accuracy: accuracy as u32 };
    let sketch = primitive(sketch, vec![b.expand(key, &args[..1])?], Type::Binary)?;
    let parts = [sketch, Expr::int(accuracy), args[1].clone(), Expr::null(key_type)];
    b.cast(b.call("__quantiles", parts)?, &shaped(ty, &args[1]))
}

fn read_quantiles(c: &Call<'_>) -> Result<ArrayRef> {
    let value_of = |key: i64| match c.types[3] {
        Type::Double => Value::Float(f64::from_bits(sortable_double(key) as u64)),
        Type::Decimal(..) => Value::Decimal(key.into()),
        _ => Value::Int(key),
    };
    c.map(|encoded: &[u8], accuracy: i64, wanted: Value| {
        let mut sketch = Quantiles::new(accuracy as u32);
        sketch.merge(encoded);
        each_fraction(&wanted, |fraction| sketch.quantile(fraction).map(value_of).into())
    })
}

fn counted(weighted: impl Iterator<Item = (Value, i64)>) -> BTreeMap<Value, i64> {
    let mut counts = BTreeMap::new();
    weighted.for_each(|(value, weight)| *counts.entry(value).or_default() += weight);
    counts
}

fn interpolated_type(ty: &Type) -> Type {
    if ty.is_span() { super::intervals::whole_span(ty) } else { Type::Double }
}

fn shaped(ty: Type, fractions: &Expr) -> Type {
    if fractions.ty.is_nested() { Type::array(ty, false) } else { ty }
}

fn each_fraction(wanted: &Value, at: impl Fn(f64) -> Value) -> Value {
    wanted
        .float()
        .map_or_else(|| wanted.items().iter().filter_map(Value::float).map(&at).collect(), &at)
}

fn fractions(b: &Builder, wanted: &mut Expr) -> Result<()> {
    b.recast(wanted, &shaped(Type::Double, wanted))?;
    let value = b.constant("A percentile", wanted)?;
    let is_a_fraction = |it: &Value| it.float().is_some_and(|it| (0.0..=1.0).contains(&it));
    (is_a_fraction(&value) || (wanted.ty.is_nested() && value.items().iter().all(is_a_fraction)))
        .then_some(())
        .ok_or_else(|| {
            analysis!(
                "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                "A percentile must be from 0 to 1, but is {wanted}."
            )
        })
}

fn percentile(b: &Builder, mut args: Vec<Expr>, template: &'static str) -> Result<Expr> {
    let ty = interpolated_type(&args[0].ty);
    b.recast(&mut args[0], &ty)?;
    fractions(b, &mut args[1])?;
    b.expand(template, &args)
}

fn interpolate(c: &Call<'_>) -> Result<ArrayRef> {
    c.map(|all: Items, wanted: Value, descends: bool, is_discrete: bool| {
        let weighted =
            || all.iter().map(|it| (it.items()[0].clone(), it.items()[1].int().unwrap_or(0)));
        if weighted().any(|(_, weight)| weight < 0) {
            return Err(runtime!(
                "NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION",
                "A frequency must not be negative."
            ));
        }
        let (mut steps, mut total) =
            (Vec::from_iter(counted(weighted().filter(|(_, weight)| *weight > 0))), 0);
        if descends {
            steps.reverse();
        }
        steps.iter_mut().for_each(|(_, count)| (total, *count) = (total + *count, total + *count));
        let nth = |rank: f64| &steps[steps.partition_point(|(_, below)| *below <= rank as i64)].0;
        let number =
            |value: &Value| value.float().or(value.int().map(|it| it as f64)).unwrap_or(0.0);
        let at = |fraction: f64| match (total - 1) as f64 * fraction {
            _ if is_discrete => nth(((total as f64 * fraction).ceil() - 1.0).max(0.0)).clone(),
            rank if nth(rank.floor()) == nth(rank.ceil()) => nth(rank.floor()).clone(),
            rank => {
                let between = (rank.ceil() - rank) * number(nth(rank.floor()))
                    + (rank - rank.floor()) * number(nth(rank.ceil()));
                if steps[0].0.int().is_some() { Value::Int(between as i64) } else { between.into() }
            }
        };
        Ok(if total == 0 { Value::Null } else { each_fraction(&wanted, at) })
    })
}
