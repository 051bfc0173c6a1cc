//! Converts batches between the engine's layouts and Arrow's own types, for Python and for RDDs.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_functions::interchange;
use firesteel_tables::batches::{Frames, coalesced, decode, encode, flattened, listed, new_batch};
use firesteel_types::{Field, Result, Type, runtime};
use serde::{Deserialize, Serialize};

use super::{OperatorContext, Output, PhysicalOperator};

/// Encodes batches whose columns have these types.
#[derive(Serialize, Deserialize)]
pub(crate) struct Export(pub(crate) Vec<Type>);

impl PhysicalOperator for Export {
    fn name(&self) -> &'static str {
        "ToArrow"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let field =
            |(position, ty): (usize, &Type)| Field::new(format!("_{position}"), ty.clone(), true);
        let fields: Vec<Field> = self.0.iter().enumerate().map(field).collect();
        let frames = coalesced(context.input(0)?)
            .map(move |batch| encode(&[interchange::export_batch(&batch?, &fields)?]));
        Ok(Output::Frames(Box::new(frames)))
    }
}

impl Display for Export {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ArrowToPython")
    }
}

/// Decodes frames, and converts their columns to these types.
#[derive(Serialize, Deserialize)]
pub(crate) struct Import(pub(crate) Vec<Type>);

impl Import {
    fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        if batch.num_columns() != self.0.len() {
            return Err(runtime!(
                "RESULT_COLUMN_SCHEMA_MISMATCH",
                "A function gave {} columns, and its schema has {}.",
                batch.num_columns(),
                self.0.len()
            ));
        }
        let typed_columns = batch.columns().iter().zip(&self.0);
        let columns = typed_columns.map(|(column, ty)| interchange::import(column, ty));
        Ok(new_batch(columns.collect::<Result<_>>()?, batch.num_rows()))
    }
}

impl PhysicalOperator for Import {
    fn name(&self) -> &'static str {
        "FromArrow"
    }

    fn execute(self: Arc<Self>, context: &OperatorContext) -> Result<Output> {
        let frames: Frames = context.open(0, context.partition())?;
        let converted = frames.map(move |frame| {
            let (_, batches) = decode(frame?)?;
            Ok(listed(batches.iter().map(|batch| self.convert(batch)).collect::<Result<_>>()?))
        });
        Ok(Output::Batches(coalesced(flattened(converted))))
    }
}

impl Display for Import {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ArrowFromPython")
    }
}
