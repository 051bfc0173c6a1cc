//! Sorts a partition, and spills if it must.
//!
//! Rows that sort the same keep their order, so the result is the same whether or not it spills.

mod external;
mod merge;
mod order;
mod top;

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use firesteel_functions::Attribute;
use firesteel_parser::ast::Direction;
use firesteel_plan::SortKey;
use firesteel_tables::abbreviated_list;
use firesteel_tables::batches::{lazily, standardized};
use firesteel_types::Result;
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator, positions_of};

#[derive(Serialize, Deserialize)]
pub(crate) struct Sort {
    /// There is at least one.
    pub(crate) keys: Vec<SortKey>,
    pub(crate) input: Vec<Attribute>,
    /// How many of the first rows are wanted, if not all.
    pub(crate) limit: Option<usize>,
}

/// The position and the direction of each key.
#[derive(Clone)]
struct Order(Vec<(usize, SortOptions)>);

impl Order {
    fn keys_of<'a>(
        &'a self,
        columns: &'a [ArrayRef],
    ) -> impl Iterator<Item = (ArrayRef, SortOptions)> {
        self.0.iter().map(|(position, options)| (columns[*position].clone(), *options))
    }
}

impl PhysicalOperator for Sort {
    fn name(&self) -> &'static str {
        "Sort"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let positions = positions_of(self.keys.iter().map(|key| &key.attr), &self.input);
        let directions = self.keys.iter().map(|key| sort_options(key.direction));
        let order = Order(positions.into_iter().zip(directions).collect());
        let task = context.scope.task().clone();
        let input = context.input_in_any_layout(0)?;
        Ok(Output::Batches(lazily(move || match self.limit {
            Some(limit) => top::top_rows(&task, &order, input, limit),
            None => external::sort_spilling(&task, &order, standardized(input)),
        })))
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
