//! Sorts a partition, and spills if it must.

use std::iter;
use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::compute::SortOptions;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use firesteel_engine::Scope;
use firesteel_scalar::Attr;
use firesteel_syntax::ast::Direction;
use firesteel_syntax::{Result, Type};

use super::batches::{Batches, flattened, new_batch, picked};
use super::datafusion;
use super::runs::Sorter;
use crate::plan::SortKey;

pub(super) fn options(direction: Direction) -> SortOptions {
    SortOptions { descending: direction.descending, nulls_first: direction.nulls_first }
}

/// A stable sort breaks ties by each row's number, so that it gives the same whether it spills or not.
pub(super) fn run(
    scope: &Scope,
    mut input: Batches,
    columns: &[Attr],
    keys: &[SortKey],
    limit: Option<usize>,
    is_stable: bool,
) -> Result<Batches> {
    let (mut all, mut keys) = (columns.to_vec(), keys.to_vec());
    if is_stable {
        all.push(Attr { id: u64::MAX, name: "number".into(), ty: Type::Long });
        keys.push(SortKey::ascending(all[columns.len()].clone()));
        let mut seen = 0;
        input = Box::new(input.map(move |batch| {
            let (batch, first) = (batch?, seen);
            seen += batch.num_rows() as i64;
            Ok(new_batch(
                [batch.columns(), &[Arc::new(Int64Array::from_iter_values(first..seen)) as _]]
                    .concat(),
                batch.num_rows(),
            ))
        }));
    }
    let order = LexOrdering::new(keys.iter().map(|key| {
        PhysicalSortExpr::new(datafusion::column(&all, &key.attr), options(key.direction))
    }));
    let (order, schema) = (order.expect("a sort has a key"), datafusion::schema(&all));
    let sorted = if limit.is_some() {
        let sort = SortExec::new(order, datafusion::input(input, schema)?);
        datafusion::run(scope, sort.with_fetch(limit), false)?
    } else {
        let sorter = Sorter { scope: scope.clone(), schema, order };
        flattened(iter::once_with(move || sorter.sort(input)))
    };
    Ok(picked(sorted, (0..columns.len()).collect()))
}
