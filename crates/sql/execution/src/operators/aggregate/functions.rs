//! DataFusion's implementation of each primitive that Spark's aggregates are made of.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::{
    array_agg, bit_and_or_xor, count, covariance, first_last, min_max, sum, variance,
};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use firesteel_functions::Primitive;
use firesteel_types::Result;

use super::exact_sum::ExactSum;
use crate::operators::datafusion::unwrap_error;

/// A call of `primitive` over rows of `schema`. The columns of its state are named after `name`.
pub(in crate::operators) fn aggregate_function(
    primitive: Primitive,
    arguments: Vec<Arc<dyn PhysicalExpr>>,
    schema: SchemaRef,
    name: String,
) -> Result<AggregateFunctionExpr> {
    let function = match primitive {
        Primitive::Count => count::count_udaf(),
        Primitive::Sum => sum::sum_udaf(),
        Primitive::ExactSum => Arc::new(AggregateUDF::from(ExactSum::new())),
        Primitive::Min => min_max::min_udaf(),
        Primitive::Max => min_max::max_udaf(),
        Primitive::First { .. } => first_last::first_value_udaf(),
        Primitive::Last { .. } => first_last::last_value_udaf(),
        Primitive::Collect => array_agg::array_agg_udaf(),
        Primitive::BitAnd => bit_and_or_xor::bit_and_udaf(),
        Primitive::BitOr => bit_and_or_xor::bit_or_udaf(),
        Primitive::BitXor => bit_and_or_xor::bit_xor_udaf(),
        Primitive::Variance { of_sample: true } => variance::var_samp_udaf(),
        Primitive::Variance { of_sample: false } => variance::var_pop_udaf(),
        Primitive::Covariance { of_sample: true } => covariance::covar_samp_udaf(),
        Primitive::Covariance { of_sample: false } => covariance::covar_pop_udaf(),
    };
    // The other functions skip nulls without being asked.
    let ignores_nulls = match primitive {
        Primitive::First { skips_nulls } | Primitive::Last { skips_nulls } => skips_nulls,
        other => other == Primitive::Collect,
    };
    AggregateExprBuilder::new(function, arguments)
        .schema(schema)
        .alias(name)
        .with_ignore_nulls(ignores_nulls)
        .build()
        .map_err(unwrap_error)
}
