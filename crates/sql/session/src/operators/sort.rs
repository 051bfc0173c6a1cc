//! Sorts a partition, and spills if it must.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::compute::SortOptions;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use firesteel_engine::Scope;
use firesteel_functions::Attribute;
use firesteel_parser::ast::Direction;
use firesteel_plan::SortKey;
use firesteel_types::{Result, Type};

use super::batches::widths::MeasuredInput;
use super::batches::{BATCH_ROWS, Batches, lazily, listed, new_batch, picked};
use super::datafusion;
use super::runs::Sorter;

/// The most that the best rows could take, if all were as wide as the widest.
const MOST_TOP_BYTES: usize = 256 << 20;

pub(super) fn options(direction: Direction) -> SortOptions {
    SortOptions { descending: direction.descending, nulls_first: direction.nulls_first }
}

/// A stable sort breaks ties by each row's number, so that it gives the same whether it spills or not.
pub(super) fn run(
    scope: &Scope,
    mut input: Batches,
    columns: &[Attribute],
    keys: &[SortKey],
    limit: Option<usize>,
    is_stable: bool,
) -> Result<Batches> {
    let (mut all, mut keys) = (columns.to_vec(), keys.to_vec());
    if is_stable {
        all.push(Attribute { id: u64::MAX, name: "number".into(), ty: Type::Long });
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
    let sorter = Sorter { scope: scope.clone(), schema, order };
    let sorted = lazily(move || match limit {
        Some(limit) => first_rows(&sorter, input, limit),
        None => sorter.sort(input),
    });
    Ok(picked(sorted, (0..columns.len()).collect()))
}

/// Keeps only the best rows as they come. Those end up in one batch, so from the first row that is
/// too wide for that, it sorts them with the rest.
fn first_rows(sorter: &Sorter, input: Batches, limit: usize) -> Result<Batches> {
    let input = MeasuredInput::new(input);
    let narrow = input.take_while(move |width| width.saturating_mul(limit) <= MOST_TOP_BYTES);
    let top =
        SortExec::new(sorter.order.clone(), datafusion::input(narrow, sorter.schema.clone())?);
    let best = datafusion::run(&sorter.scope, top.with_fetch(Some(limit)), false, BATCH_ROWS)?;
    let best = listed(best.collect::<Result<_>>()?);
    if input.next_width().is_none() {
        return Ok(best);
    }
    let sorted = sorter.sort(Box::new(best.chain(input.rest())))?;
    Ok(super::rows::limit(sorted, 0, Some(limit)))
}
