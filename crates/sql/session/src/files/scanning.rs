//! A scan, in a task.

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_engine::Scope;
use firesteel_functions::{Attribute, Expr, Place, build, repeat};
use firesteel_types::{Field, OrFail, Result, Value};
use serde::{Deserialize, Serialize};

use super::scan::Piece;
use super::{Format, Part, Reading, parquet};
use crate::operators::Conditions;
use crate::operators::batches::{Batches, coalesced, flattened, new_batch};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scanning {
    pub(super) reading: Arc<Reading>,
    pub(super) columns: Vec<(Attribute, Part)>,
    pub(super) filters: Vec<Expr>,
    pub(super) kept: Vec<Attribute>,
    pub(super) notes: u64,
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

    pub(crate) fn run(&self, scope: &Scope, meter: Option<u64>) -> Result<Batches> {
        let pieces: Vec<Piece> = firesteel_codec::decode(&scope.slice().or_fail()?).or_fail()?;
        let (scanning, scope) = (Rc::new(self.clone()), scope.clone());
        let (attrs, own) =
            (Vec::from_iter(self.columns.iter().map(|(attr, _)| attr.clone())), scanning.clone());
        let batches = flattened(pieces.into_iter().map(move |piece| {
            let stored = match own.reading.format {
                Format::Parquet => parquet::read(&piece.0, &own, meter)?,
                _ if own.columns.iter().any(|(_, part)| *part == Part::Record) => {
                    own.reading.read_records(&piece.0, own.notes)?
                }
                _ => own.reading.read(
                    &piece.0,
                    own.stored().into_iter().map(|(_, field)| field).collect(),
                    own.notes,
                )?,
            };
            let own = own.clone();
            Ok(Box::new(stored.map(move |batch| own.completed(batch?, &piece))) as Batches)
        }));
        let mut conditions = Conditions::new(self.filters.len());
        let place = Place::new(scope.partition(), crate::operators::batches::check_cancelled);
        Ok(coalesced(Box::new(batches.map(move |batch| {
            let batch = scope.task().check().or_fail().and(batch)?;
            scope.task().count_records(batch.num_rows());
            conditions.apply(&scanning.filters, &attrs, &batch, &scanning.kept, &place)
        }))))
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
