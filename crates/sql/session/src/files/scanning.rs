//! A scan, in a task.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use firesteel_functions::{Attribute, Expr, build, repeat};
use firesteel_tables::{ReadContext, ScanRequest, SplitReader};
use firesteel_types::{Field, OrFail, Result, Value};
use serde::{Deserialize, Serialize};

use super::scan::Piece;
use super::{Format, Part, Reading, parquet};
use firesteel_tables::batches::{Batches, flattened, new_batch};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scanning {
    pub(super) reading: Arc<Reading>,
    pub(super) columns: Vec<(Attribute, Part)>,
    pub(super) filters: Vec<Expr>,
}

impl Scanning {
    /// The columns that come from within a file.
    pub(super) fn stored(&self) -> Vec<(Attribute, Field)> {
        let field = |(attr, part): &(Attribute, Part)| {
            if let Part::Data(at) = part {
                Some((attr.clone(), self.reading.schema.fields()[*at].clone()))
            } else {
                None
            }
        };
        self.columns.iter().filter_map(field).collect()
    }

    fn completed(&self, stored: RecordBatch, (split, values): &Piece) -> Result<RecordBatch> {
        let mut arrays = stored.columns().iter();
        let column = |(attr, part): &(Attribute, Part)| {
            let value = match part {
                Part::Data(_) | Part::Record => {
                    return Ok(arrays.next().expect("it was read").clone());
                }
                Part::Partition(at) => values[*at].clone(),
                Part::Metadata => {
                    let (path, numbers) = (
                        &split.file.path,
                        [split.file.len, split.start, split.end - split.start]
                            .map(|it| Value::Int(it as i64)),
                    );
                    let uri = firesteel_files::escaped_uri(path);
                    let name = uri.rsplit('/').next().unwrap_or_default().to_owned();
                    let texts = [uri, name].map(Value::Text);
                    texts
                        .into_iter()
                        .chain(numbers)
                        .chain([split.file.modified_micros().into()])
                        .collect()
                }
            };
            repeat(&build(&attr.ty, vec![value])?, stored.num_rows())
        };
        Ok(new_batch(self.columns.iter().map(column).collect::<Result<_>>()?, stored.num_rows()))
    }
}

impl SplitReader for Scanning {
    fn read(
        self: Arc<Self>,
        split: Bytes,
        _: Arc<ScanRequest>,
        context: ReadContext,
    ) -> Result<Batches> {
        let pieces: Vec<Piece> = firesteel_codec::decode(&split).or_fail()?;
        let own = self;
        Ok(flattened(pieces.into_iter().map(move |piece| {
            let stored = match own.reading.format {
                Format::Parquet => parquet::read(&piece.0, &own, &context)?,
                _ if own.columns.iter().any(|(_, part)| *part == Part::Record) => {
                    own.reading.read_records(&piece.0, context.notes)?
                }
                _ => own.reading.read(
                    &piece.0,
                    own.stored().into_iter().map(|(_, field)| field).collect(),
                    context.notes,
                )?,
            };
            let own = own.clone();
            Ok(Box::new(stored.map(move |batch| own.completed(batch?, &piece))) as Batches)
        })))
    }
}
