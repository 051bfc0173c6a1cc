//! Sorts a partition, and spills if it must.

mod external;

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use firesteel_engine::Scope;
use firesteel_functions::{Attribute, physical};
use firesteel_parser::ast::Direction;
use firesteel_plan::SortKey;
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::{
    BATCH_ROWS, Batches, lazily, listed, new_batch, picked, schema_of,
};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use self::external::ExternalSorter;
use super::limit::Limit;
use super::memory::OnRefusal;
use super::widths::MeasuredInput;
use super::{OperatorContext, Output, PhysicalOperator, datafusion, positions_of};

/// The most that the best rows of a top-N sort could take, if all were as wide as the widest.
const MAX_TOP_ROWS_BYTES: usize = 256 << 20;

/// What becomes of rows that sort the same.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ties {
    /// They keep their order, so the result is the same whether or not the sort spills.
    Stable,
    /// They come in any order, which saves a column.
    Unordered,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sort {
    /// There is at least one.
    pub(crate) keys: Vec<SortKey>,
    pub(crate) input: Vec<Attribute>,
    pub(crate) ties: Ties,
    /// How many of the first rows are wanted, if not all.
    pub(crate) limit: Option<usize>,
}

impl Sort {
    /// Brings the rows that agree in `keys` together, as a merge join needs.
    pub(crate) fn by_join_keys(keys: &[Attribute], input: &[Attribute]) -> Self {
        let keys = keys.iter().cloned().map(SortKey::ascending).collect();
        Self { keys, input: input.to_vec(), ties: Ties::Unordered, limit: None }
    }

    pub(super) fn sort(&self, scope: &Scope, mut input: Batches) -> Batches {
        let mut layouts: Vec<DataType> =
            self.input.iter().map(|column| physical(&column.ty)).collect();
        let positions = positions_of(self.keys.iter().map(|key| &key.attr), &self.input);
        let sort_expression = |position, direction| {
            PhysicalSortExpr::new(datafusion::column(position), sort_options(direction))
        };
        let mut order: Vec<PhysicalSortExpr> = (positions.into_iter().zip(&self.keys))
            .map(|(position, key)| sort_expression(position, key.direction))
            .collect();
        if self.ties == Ties::Stable {
            input = with_row_numbers(input);
            order.push(sort_expression(layouts.len(), Direction::ASCENDING));
            layouts.push(DataType::Int64);
        }

        let sorter = ExternalSorter {
            scope: scope.clone(),
            schema: schema_of(layouts.into_iter()),
            order: LexOrdering::new(order).expect("a sort has a key"),
        };
        let limit = self.limit;
        let sorted = lazily(move || match limit {
            Some(limit) => top_rows(&sorter, input, limit),
            None => sorter.sort(input),
        });
        picked(sorted, (0..self.input.len()).collect())
    }
}

impl PhysicalOperator for Sort {
    fn name(&self) -> &'static str {
        "Sort"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        Ok(Output::Batches(self.sort(&context.scope, context.input(0)?)))
    }
}

impl Display for Sort {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = abbreviated_list(&self.keys);
        match self.limit {
            Some(limit) => write!(out, "TakeOrdered {keys}, limit={limit}"),
            None => write!(out, "Sort {keys}"),
        }
    }
}

/// A direction in Arrow's terms.
pub(super) fn sort_options(direction: Direction) -> SortOptions {
    SortOptions { descending: direction.descending, nulls_first: direction.nulls_first }
}

/// Adds a last column that numbers the rows.
fn with_row_numbers(input: Batches) -> Batches {
    let mut rows_seen = 0;
    Box::new(input.map(move |batch| {
        let batch = batch?;
        let numbers = rows_seen..rows_seen + batch.num_rows() as i64;
        rows_seen = numbers.end;
        let mut columns = batch.columns().to_vec();
        columns.push(Arc::new(Int64Array::from_iter_values(numbers)));
        Ok(new_batch(columns, batch.num_rows()))
    }))
}

/// Keeps only the best rows as they come. Those end up in one batch, so from the first row that is
/// too wide for that, it sorts them with all the rest.
fn top_rows(sorter: &ExternalSorter, input: Batches, limit: usize) -> Result<Batches> {
    let input = MeasuredInput::new(input);
    let narrow_rows =
        input.take_while(move |width| width.saturating_mul(limit) <= MAX_TOP_ROWS_BYTES);
    let plan =
        SortExec::new(sorter.order.clone(), datafusion::input(narrow_rows, sorter.schema.clone())?)
            .with_fetch(Some(limit));
    let best = datafusion::run(&sorter.scope, plan, OnRefusal::Continue, BATCH_ROWS)?;
    let best = listed(best.collect::<Result<_>>()?);
    if input.next_width().is_none() {
        return Ok(best);
    }
    let sorted = sorter.sort(Box::new(best.chain(input.rest())))?;
    Ok(Limit::first(limit).apply(sorted))
}
