//! Structs as rows, and rows as structs. Fields and columns meet by name.

use std::ops::ControlFlow;

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef};
use firesteel_engine::{Computed, NodeBuilder, Scope, Site};
use firesteel_functions::interchange::{export_batch, spark_type};
use firesteel_session::{Frames, decode, encode, to_engine_error};
use firesteel_types::OrFail;
use serde_arrow::schema::{SchemaLike, TracingOptions};

use super::{DataFrame, Session, converted};
use crate::rdd::{Output, ship};
use crate::stream::{BATCH_RECORDS, Stream};
use crate::{Error, ErrorKind, Rdd, Record, Result};

impl Output for Frames {
    fn into_computed(self) -> Computed {
        Computed::Records(Box::new(self))
    }
}

fn mismatch<T>(error: impl std::fmt::Display) -> Error {
    let name = std::any::type_name::<T>();
    Error::new(ErrorKind::Encoding, format_args!("rows and {name} do not match: {error}"))
        .permanent()
}

fn fields_of<T: Record>() -> Result<Vec<FieldRef>> {
    let options =
        TracingOptions::default().strings_as_large_utf8(false).sequence_as_large_list(false);
    Vec::from_type::<T>(options.enums_without_data_as_strings(true).map_as_struct(false))
        .map_err(mismatch::<T>)
}

fn records<T: Record>(
    batch: &RecordBatch,
    names: &[String],
    fields: &[FieldRef],
) -> Result<Vec<T>> {
    let columns = names.iter().zip(batch.columns()).map(|(name, column)| {
        // A decimal is read as the number that the field is.
        let wanted = fields.iter().find(|it| it.name() == name).map(|it| it.data_type());
        let column = match (column.data_type(), wanted) {
            (DataType::Decimal128(_, scale), Some(wanted))
                if wanted.is_floating() || *scale == 0 =>
            {
                cast_with_options(
                    column,
                    wanted,
                    &CastOptions { safe: false, ..CastOptions::default() },
                )
            }
            _ => Ok(column.clone()),
        };
        column.map(|column| (name, column, true)).map_err(mismatch::<T>)
    });
    let named = RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?);
    serde_arrow::from_record_batch(&named.map_err(mismatch::<T>)?).map_err(mismatch::<T>)
}

fn to_frames<T: Record>(scope: &Scope) -> Result<Frames> {
    let (mut stream, fields) = (Stream::<T>::input(scope)?, fields_of::<T>()?);
    let mut next = move || {
        let Some(some) = stream.next(BATCH_RECORDS).or_fail()? else { return Ok(None) };
        let batch = serde_arrow::to_record_batch(&fields, &Vec::from_iter(some.iter()));
        encode(&[batch.map_err(mismatch::<T>).or_fail()?]).map(Some)
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

fn from_frames<T: Record>(names: Vec<String>, scope: &Scope) -> Result<Stream<T>> {
    let mut frames: Frames =
        *scope.open(0, scope.partition())?.downcast().expect("the query was exported");
    let (fields, mut waiting) = (fields_of::<T>()?, Vec::new().into_iter());
    Ok(Stream::from_fn(scope, move |limit| {
        while waiting.len() == 0 {
            let Some(frame) = frames.next() else { return Ok(None) };
            let (_, batches) = frame.and_then(decode).map_err(|error| to_engine_error(&error))?;
            let lists = batches
                .iter()
                .map(|batch| records::<T>(batch, &names, &fields))
                .collect::<Result<Vec<_>>>()?;
            waiting = Vec::from_iter(lists.into_iter().flatten()).into_iter();
        }
        Ok(Some(waiting.by_ref().take(limit).collect()))
    }))
}

impl Session {
    /// A table with a column for each of the struct's fields, and the dataset's partitions.
    #[track_caller]
    pub fn from_rdd<T: Record>(&self, rdd: &Rdd<T>) -> Result<DataFrame> {
        let schema = spark_type(&DataType::Struct(fields_of::<T>()?.into())).map_err(converted)?;
        let builder = NodeBuilder::after(
            &rdd.node,
            Site::here("from_rdd"),
            ship((), |_, scope| to_frames::<T>(scope)),
        );
        let frames = self.cx.driver().define(builder);
        self.run(|run| run.of_node(frames, schema.fields()))
            .map(|relation| DataFrame::new(self, relation))
    }
}

impl DataFrame {
    fn names(&self) -> Vec<String> {
        self.relation().fields().into_iter().map(|field| field.name).collect()
    }

    /// Its rows as structs, partition by partition. The query's shuffles run now.
    #[track_caller]
    pub fn to_rdd<T: Record>(&self) -> Result<Rdd<T>> {
        let (site, frames) =
            (Site::here("to_rdd"), self.session().run(|run| run.to_node(self.relation()))?);
        let operator = ship(self.names(), |names, scope| from_frames::<T>(names.to_vec(), scope));
        Ok(Rdd::define(&self.session().cx, NodeBuilder::after(&frames, site, operator)))
    }

    /// Its rows as structs, in the driver.
    #[track_caller]
    pub fn collect<T: Record>(&self) -> Result<Vec<T>> {
        let (columns, mut batches) = (self.relation().fields(), Vec::new());
        self.session().run(|run| {
            run.stream(self.relation(), |batch| {
                export_batch(&batch, &columns).map(|it| batches.push(it)).map(ControlFlow::Continue)
            })
        })?;
        let (names, fields) = (self.names(), fields_of::<T>()?);
        let lists = batches
            .into_iter()
            .map(|batch| records(&batch, &names, &fields))
            .collect::<Result<Vec<_>>>()?;
        Ok(lists.into_iter().flatten().collect())
    }
}
