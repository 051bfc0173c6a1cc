//! Hash aggregation.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate as functions;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::aggregates::{
    AggregateExec, AggregateMode as Theirs, PhysicalGroupBy,
};
use firesteel_engine::Scope;
use firesteel_functions::{Attribute, Primitive};
use firesteel_plan::AggregateCall;
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::batches::widths::{MeasuredInput, rows_of_width};
use super::batches::{Batches, lazily, listed};
use super::datafusion::{self, column, column_at, ours};
use super::exact_sum::ExactSum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AggregateMode {
    /// Each key's rows are all in one partition.
    Single,
    Partial,
    /// From partial states to fewer of them.
    Merge,
    Final,
}

pub(super) fn function(
    primitive: Primitive,
    args: Vec<Arc<dyn PhysicalExpr>>,
    schema: SchemaRef,
    name: String,
) -> Result<AggregateFunctionExpr> {
    let (function, skips_nulls) = match primitive {
        Primitive::Count => (functions::count::count_udaf(), false),
        Primitive::Sum => (functions::sum::sum_udaf(), false),
        Primitive::ExactSum => (Arc::new(AggregateUDF::from(ExactSum::new())), false),
        Primitive::Min => (functions::min_max::min_udaf(), false),
        Primitive::Max => (functions::min_max::max_udaf(), false),
        Primitive::First { skips_nulls } => {
            (functions::first_last::first_value_udaf(), skips_nulls)
        }
        Primitive::Last { skips_nulls } => (functions::first_last::last_value_udaf(), skips_nulls),
        Primitive::Collect => (functions::array_agg::array_agg_udaf(), true),
        Primitive::BitAnd => (functions::bit_and_or_xor::bit_and_udaf(), false),
        Primitive::BitOr => (functions::bit_and_or_xor::bit_or_udaf(), false),
        Primitive::BitXor => (functions::bit_and_or_xor::bit_xor_udaf(), false),
        Primitive::Variance { of_sample: true } => (functions::variance::var_samp_udaf(), false),
        Primitive::Variance { of_sample: false } => (functions::variance::var_pop_udaf(), false),
        Primitive::Covariance { of_sample: true } => {
            (functions::covariance::covar_samp_udaf(), false)
        }
        Primitive::Covariance { of_sample: false } => {
            (functions::covariance::covar_pop_udaf(), false)
        }
    };
    AggregateExprBuilder::new(function, args)
        .schema(schema)
        .alias(name)
        .with_ignore_nulls(skips_nulls)
        .build()
        .map_err(ours)
}

pub(super) fn run(
    scope: &Scope,
    input: Batches,
    mode: AggregateMode,
    raw: &[Attribute],
    keys: &[Attribute],
    calls: &[AggregateCall],
) -> Result<Batches> {
    let measured = MeasuredInput::new(input);
    let input = measured.rest();
    let schema = datafusion::schema(raw);
    let built = |(call, at): (&AggregateCall, usize)| {
        function(
            call.primitive,
            call.args.iter().map(|arg| column(raw, arg)).collect(),
            schema.clone(),
            format!("call {at}"),
        )
        .map(Arc::new)
    };
    let functions = calls.iter().zip(0..).map(built).collect::<Result<Vec<_>>>()?;
    let exec = |mode: Theirs, input: Arc<dyn ExecutionPlan>| {
        let reads_states = matches!(mode, Theirs::PartialReduce | Theirs::Final);
        let key = |(key, at)| {
            (if reads_states { column_at(at) } else { column(raw, key) }, format!("{at}"))
        };
        let filters = calls
            .iter()
            .map(|call| call.filter.as_ref().filter(|_| !reads_states).map(|it| column(raw, it)))
            .collect();
        AggregateExec::try_new(
            mode,
            PhysicalGroupBy::new_single(keys.iter().zip(0..).map(key).collect()),
            functions.clone(),
            filters,
            input,
            schema.clone(),
        )
        .map_err(ours)
    };
    let plan = match mode {
        AggregateMode::Single => exec(Theirs::Single, datafusion::input(input, schema.clone())?)?,
        AggregateMode::Partial => exec(Theirs::Partial, datafusion::input(input, schema.clone())?)?,
        AggregateMode::Merge | AggregateMode::Final => {
            let states =
                exec(Theirs::Partial, datafusion::input(listed(Vec::new()), schema.clone())?)?
                    .schema();
            let is_final = mode == AggregateMode::Final;
            let theirs = if is_final { Theirs::Final } else { Theirs::PartialReduce };
            exec(theirs, datafusion::input(input, states)?)?
        }
    };
    let (scope, can_spill) = (scope.clone(), !keys.is_empty());
    Ok(lazily(move || {
        // Spilled groups are merged in batches of this length.
        let batch_rows = rows_of_width(measured.next_width().unwrap_or(0));
        datafusion::run(&scope, plan, can_spill, batch_rows)
    }))
}
