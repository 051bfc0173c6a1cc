//! Aggregates of spread, shape and regression, and sums of vectors.

use firesteel_types::{Type, Value};

use super::aggregates::primitive;
use super::maths::{check_dimensions, vector};
use crate::Primitive;
use crate::registry::{Registry, Role};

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

    r.role = Role::Scalar;
    r.add("__vector_sum", "array<array<float>>, boolean -> array<float>?", |c| {
        c.map(|all: Vec<Value>, averages: bool| {
            let vectors = Vec::from_iter(all.iter().filter_map(|it| vector(it.items())));
            let Some(first) = vectors.first() else { return Ok(Value::Null) };
            vectors.iter().try_for_each(|it| check_dimensions(first.len(), it.len()))?;
            let divisor = if averages { vectors.len() as f32 } else { 1.0 };
            Ok((0..first.len())
                .map(|at| f64::from(vectors.iter().map(|it| it[at]).sum::<f32>() / divisor))
                .collect())
        })
    });
}
