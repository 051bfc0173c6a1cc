//! A shuffle's *frames*, each of which is one batch as an Arrow stream.
//!
//! Text travels as bytes, so that it is checked on arrival by [`checked_text`] and not by Arrow.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use bytes::Bytes;
use firesteel_functions::checked_text;
use firesteel_tables::batches::{decode, encode_to_vec, new_batch, with_schema};
use firesteel_types::Result;

use crate::operators::columns::as_bytes;

/// The name of each column whose bytes are text. The others are named by their positions.
const TEXT: &str = "text";

pub(super) fn encode_frame(batch: &RecordBatch) -> Result<Vec<u8>> {
    let to_send = |(field, column): (&FieldRef, &ArrayRef)| match column.data_type() {
        DataType::Utf8 => {
            let field = Field::new(TEXT, DataType::Binary, true);
            (Arc::new(field), Arc::new(as_bytes(column)) as ArrayRef)
        }
        _ => (field.clone(), column.clone()),
    };
    let (fields, columns): (Vec<_>, Vec<_>) =
        batch.schema_ref().fields().iter().zip(batch.columns()).map(to_send).unzip();
    encode_to_vec(&[with_schema(Schema::new(fields).into(), columns, batch.num_rows())?])
}

pub(super) fn decode_frame(frame: Bytes) -> Result<RecordBatch> {
    let (schema, mut batches) = decode(frame)?;
    let batch = batches.pop().expect("a frame has one batch");
    let received = |(field, column): (&FieldRef, &ArrayRef)| match field.name().as_str() {
        TEXT => checked_text(column.as_binary().clone()),
        _ => Ok(column.clone()),
    };
    let columns = schema.fields().iter().zip(batch.columns()).map(received);
    Ok(new_batch(columns.collect::<Result<_>>()?, batch.num_rows()))
}
