//! Batches on their way to and from Python.

use firesteel_functions::interchange;
use firesteel_types::{Field, Result, Type, runtime};

use super::batches::{Batches, Frames, coalesced, decode, encode, flattened, listed, new_batch};

pub(super) fn export(input: Batches, types: &[Type]) -> Frames {
    let fields = Vec::from_iter(
        types.iter().zip(0..).map(|(ty, at)| Field::new(format!("_{at}"), ty.clone(), true)),
    );
    Box::new(
        coalesced(input).map(move |batch| encode(&[interchange::export_batch(&batch?, &fields)?])),
    )
}

pub(super) fn import(input: Frames, types: Vec<Type>) -> Batches {
    let convert = move |batch: arrow::array::RecordBatch| {
        if batch.num_columns() != types.len() {
            return Err(runtime!(
                "RESULT_COLUMN_SCHEMA_MISMATCH",
                "A function gave {} columns, and its schema has {}.",
                batch.num_columns(),
                types.len()
            ));
        }
        let columns =
            batch.columns().iter().zip(&types).map(|(column, ty)| interchange::import(column, ty));
        Ok(new_batch(columns.collect::<Result<_>>()?, batch.num_rows()))
    };
    coalesced(flattened(input.map(move |frame| {
        Ok(listed(decode(frame?)?.1.into_iter().map(&convert).collect::<Result<_>>()?))
    })))
}
