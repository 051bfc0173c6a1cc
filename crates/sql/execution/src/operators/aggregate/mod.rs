//! Hash aggregation, which DataFusion does. It spills when its groups do not fit in memory.

mod exact_sum;
mod functions;

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::aggregates::{self, AggregateExec, PhysicalGroupBy};
use firesteel_engine::Scope;
use firesteel_functions::Attribute;
use firesteel_plan::AggregateCall;
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::{Batches, lazily, listed};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

pub(super) use self::functions::aggregate_function;
use super::datafusion::{self, unwrap_error};
use super::memory::OnRefusal;
use super::widths::{MeasuredInput, rows_of_width};
use super::{OperatorContext, Output, PhysicalOperator, positions_of};

/// Which part of an aggregation an operator does. A state is what a function has gathered so far,
/// such as a variance's count, mean and squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AggregateMode {
    /// From rows to results, when each key's rows are all in one partition.
    Single,
    /// From rows to states.
    Partial,
    /// From states to fewer states.
    Merge,
    /// From states to results.
    Final,
}

impl AggregateMode {
    fn reads_states(self) -> bool {
        matches!(self, Self::Merge | Self::Final)
    }
}

/// Gives the keys, and then each call's result or the columns of its state.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HashAggregate {
    pub(crate) mode: AggregateMode,
    /// The columns of the rows that are aggregated, even in a mode that reads their states.
    pub(crate) row_columns: Vec<Attribute>,
    pub(crate) keys: Vec<Attribute>,
    pub(crate) calls: Vec<AggregateCall>,
}

impl HashAggregate {
    /// Another part of the same aggregation.
    pub(crate) fn in_mode(&self, mode: AggregateMode) -> Self {
        Self { mode, ..self.clone() }
    }

    pub(super) fn aggregate(&self, scope: &Scope, input: Batches) -> Result<Batches> {
        let input = MeasuredInput::new(input);
        let input_schema = if self.mode.reads_states() {
            self.state_schema()?
        } else {
            datafusion::schema(&self.row_columns)
        };
        let plan =
            self.datafusion_plan(self.mode, datafusion::input(input.rest(), input_schema)?)?;

        // Without keys there is one group, and spilling it would free nothing.
        let on_refusal = if self.keys.is_empty() { OnRefusal::Continue } else { OnRefusal::Spill };
        let scope = scope.clone();
        Ok(lazily(move || {
            // Spilled groups are merged in batches of this length.
            let batch_rows = rows_of_width(input.next_width().unwrap_or(0));
            datafusion::run(&scope, plan, on_refusal, batch_rows)
        }))
    }

    /// The columns of the partial aggregate's output, which only DataFusion knows.
    fn state_schema(&self) -> Result<SchemaRef> {
        let no_rows = datafusion::input(listed(Vec::new()), datafusion::schema(&self.row_columns))?;
        Ok(self.datafusion_plan(AggregateMode::Partial, no_rows)?.schema())
    }

    fn datafusion_plan(
        &self,
        mode: AggregateMode,
        input: Arc<dyn ExecutionPlan>,
    ) -> Result<AggregateExec> {
        let row_schema = datafusion::schema(&self.row_columns);
        let positions: foldhash::HashMap<&Attribute, usize> =
            self.row_columns.iter().zip(0..).collect();
        let column = |attribute: &Attribute| datafusion::column(positions[attribute]);

        let mut functions = Vec::new();
        let mut filters = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            let arguments = call.args.iter().map(column).collect();
            let name = format!("call {index}");
            let function = aggregate_function(call.primitive, arguments, row_schema.clone(), name)?;
            functions.push(Arc::new(function));
            filters.push(call.filter.as_ref().filter(|_| !mode.reads_states()).map(column));
        }

        let key_positions = if mode.reads_states() {
            (0..self.keys.len()).collect()
        } else {
            positions_of(&self.keys, &self.row_columns)
        };
        let named_key =
            |(index, position): (usize, usize)| (datafusion::column(position), index.to_string());
        let keys = PhysicalGroupBy::new_single(
            key_positions.into_iter().enumerate().map(named_key).collect(),
        );

        let mode = match mode {
            AggregateMode::Single => aggregates::AggregateMode::Single,
            AggregateMode::Partial => aggregates::AggregateMode::Partial,
            AggregateMode::Merge => aggregates::AggregateMode::PartialReduce,
            AggregateMode::Final => aggregates::AggregateMode::Final,
        };
        AggregateExec::try_new(mode, keys, functions, filters, input, row_schema)
            .map_err(unwrap_error)
    }
}

impl PhysicalOperator for HashAggregate {
    fn name(&self) -> &'static str {
        "Aggregate"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        self.aggregate(&context.scope, context.input(0)?).map(Output::Batches)
    }
}

impl Display for HashAggregate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = abbreviated_list(&self.keys);
        let functions = abbreviated_list(&self.calls);
        write!(out, "HashAggregate {:?}, keys={keys}, functions={functions}", self.mode)
    }
}
