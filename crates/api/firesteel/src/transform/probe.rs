//! The usual join: the right side's partition goes into a table, and the left's streams past it.

use std::iter::Zip;
use std::vec;

use firesteel_engine::Scope;
use firesteel_store::Reservation;

use super::group::{Groups, gather, groups};
use crate::spill::{Combiner, Gather, Table, Values};
use crate::stream::{BATCH_RECORDS, Pace, Stream};
use crate::{Key, Record, Result};

/// How the two inputs of a task's node will meet.
pub(super) enum Meeting<K, V, W> {
    Streaming(Box<Probe<K, V, W>>),
    /// The right side is more than memory holds.
    Cogrouped(Stream<(K, Groups<V, W>)>),
}

impl<K: Key, V: Record, W: Record> Meeting<K, V, W> {
    /// Reads the right side.
    pub(super) fn open(scope: &Scope) -> Result<Self> {
        let (mut table, mut reservation) = (Table::new(), scope.task().reservation());
        let mut right = Stream::open(scope, 1, scope.partition())?;
        let add = |mut values: Values<W>, value| {
            values.held.push(value);
            values
        };
        while let Some(batch) = right.next(BATCH_RECORDS)? {
            table.update(batch.into_vec(), |value| add(Values::default(), value), add);
            if !table.fits(&mut reservation) {
                return cogroup(scope, table, reservation, right).map(Self::Cogrouped);
            }
        }
        drop(right);
        Ok(Self::Streaming(Box::new(Probe {
            left: Stream::input(scope)?,
            table,
            reservation,
            batch: Vec::new().into_iter().zip(Vec::new()),
            unfinished: None,
            pace: Pace::default(),
        })))
    }
}

/// Carries on from the part of `right` that is in `table`.
fn cogroup<K: Key, V: Record, W: Record>(
    scope: &Scope,
    mut table: Table<K, Values<W>>,
    reservation: Reservation,
    right: Stream<(K, W)>,
) -> Result<Stream<(K, Groups<V, W>)>> {
    let task = scope.task();
    let mut combiner = Combiner::<K, (Values<V>, Values<W>), _>::new(task, Gather::new(task));
    let mut entries = table.take();
    while let Some(batch) = entries.read(BATCH_RECORDS) {
        let widened = batch.into_iter().map(|(key, values)| (key, (Values::default(), values)));
        combiner.merge_all(widened.collect())?;
    }
    drop(reservation);
    gather(&mut combiner, right, |both| &mut both.1)?;
    gather(&mut combiner, Stream::input(scope)?, |both| &mut both.0)?;
    Ok(groups(scope, combiner))
}

/// A left record, and its key's place in the table.
type Found<K, V> = ((K, V), Option<u32>);

pub(super) struct Probe<K, V, W> {
    left: Stream<(K, V)>,
    table: Table<K, Values<W>>,
    reservation: Reservation,
    batch: Zip<vec::IntoIter<(K, V)>, vec::IntoIter<Option<u32>>>,
    /// A record whose matches did not all fit in the last output, and how many did.
    unfinished: Option<(Found<K, V>, usize)>,
    pace: Pace,
}

impl<K: Key, V: Record, W: Record> Probe<K, V, W> {
    /// `pair` says what becomes of a match, or of a left value without one.
    pub(super) fn read<J: Record>(
        &mut self,
        limit: usize,
        pair: impl Fn(V, Option<W>) -> Option<J>,
    ) -> Result<Option<Vec<(K, J)>>> {
        if self.batch.len() == 0 && self.unfinished.is_none() {
            let Some(batch) = self.left.next(limit)? else {
                self.table.take();
                self.reservation.clear();
                return Ok(None);
            };
            let batch = batch.into_vec();
            let places = self.table.places(&batch);
            self.batch = batch.into_iter().zip(places);
        }
        let limit = self.pace.cap(limit);
        let mut output = Vec::with_capacity(limit);
        let records = self.unfinished.take().into_iter().chain(self.batch.by_ref().map(|r| (r, 0)));
        for (((key, value), place), done) in records {
            let matches = place.map_or(&[][..], |place| &self.table.total(place).held[done..]);
            let room = limit - output.len();
            // The left value is moved into its last pairing.
            for right in &matches[..room.min(matches.len().saturating_sub(1))] {
                output.extend(pair(value.clone(), Some(right.clone())).map(|j| (key.clone(), j)));
            }
            if matches.len() > room {
                self.unfinished = Some((((key, value), place), done + room));
                break;
            }
            if let Some(joined) = pair(value, matches.last().cloned()) {
                output.push((key, joined));
            }
            if output.len() == limit {
                break;
            }
        }
        self.pace.observe(output.len(), &output);
        Ok(Some(output))
    }
}
