//! Moves records between partitions: one encoder per reducer on the map side, and a decoder on the
//! other. Combining, grouping and sorting are narrow operators on either side of this.

use std::sync::Arc;

use firesteel_codec::Encoder;
use firesteel_engine::{Input, Node, NodeBuilder, Operator, Scope, Shipped};
use firesteel_store::OutputWriter;

use crate::partitioner::{Partitioner, Router, ShippedRouter};
use crate::rdd::{Step, not_yet_made, ship};
use crate::stream::{Decoded, Stream};
use crate::{Rdd, Record, Result};

/// A chunk is sealed a little short of this, so that its buffer seldom has to grow. mimalloc wastes
/// 2% on blocks of this size, and 14% on those of 64 KiB.
const CHUNK_BYTES: usize = 56 << 10;
const FULL_CHUNK_BYTES: usize = CHUNK_BYTES - CHUNK_BYTES / 32;

impl<K: Record, V: Record> Rdd<(K, V)> {
    /// Itself, if `partitioner` has placed it already.
    pub(crate) fn placed_by(&self, step: Step, partitioner: &Partitioner<K>) -> Self {
        let layout = &partitioner.layout;
        if self.layout.as_ref() == Some(layout) {
            return self.wishing(None);
        }
        let operator = |router: ShippedRouter| {
            ship(router, |router, scope| {
                let router = Router::<K>::open(router)?;
                write(scope, |(key, _): &(K, V), _| router.route(key))
            })
        };
        let driver = self.cx.driver();
        let builder = |operator| self.map_side(&step, layout.partitions, operator);
        let writer = if layout.is_known() {
            driver.define(builder(layout.router().and_then(operator)))
        } else {
            let layout = layout.clone();
            driver.define_lazily(builder(not_yet_made()), move || operator(layout.router()?))
        };
        self.reduce_side(step, layout.partitions, writer).laid_out(Some(layout))
    }
}

impl<T: Record> Rdd<T> {
    /// Deals records to `partitions` in turn, each map task starting at a different one.
    pub(crate) fn dealt(&self, step: Step, partitions: usize) -> Self {
        let operator = ship(self.num_partitions(), |maps, scope| {
            let (map, mut turn) = (scope.partition(), 0);
            write(scope, |_: &T, reducers| {
                turn += 1;
                (map * reducers / **maps + turn - 1) % reducers
            })
        });
        let writer = self.cx.driver().define(self.map_side(&step, partitions, operator));
        self.reduce_side(step, partitions, writer)
    }

    fn map_side(
        &self,
        step: &Step,
        reducers: usize,
        operator: Result<Shipped<dyn Operator>>,
    ) -> NodeBuilder {
        let builder = NodeBuilder::after(&self.node, step.site.clone(), operator);
        NodeBuilder { reducers: Some(reducers), hidden: true, ..builder }
    }

    fn reduce_side(&self, step: Step, reducers: usize, writer: Arc<Node>) -> Self {
        let operator = ship((), |_, scope| {
            let mut records = Decoded::<T, _>::new(scope.read_shuffle(0));
            Ok(Stream::counted(scope, move |limit| records.read(limit)))
        });
        let builder = NodeBuilder::source(step.site, reducers, operator);
        let inputs = vec![Input::Shuffle(writer)];
        Self::define(&self.cx, NodeBuilder { inputs, hidden: step.hidden, ..builder })
    }
}

/// `route` is given a record and the number of reducers.
fn write<T: Record>(
    scope: &Scope,
    mut route: impl FnMut(&T, usize) -> usize,
) -> Result<OutputWriter> {
    let (mut output, reducers) = scope.write_shuffle();
    let mut encoders = vec![Encoder::<T>::new(); reducers];
    let mut reservation = scope.task().reservation();
    let mut buffered = 0;
    Stream::<T>::input(scope)?.for_each_batch(|batch| {
        for record in batch.iter() {
            let reducer = route(record, reducers);
            let encoder = &mut encoders[reducer];
            buffered -= encoder.capacity();
            encoder.push(record)?;
            if encoder.len() >= FULL_CHUNK_BYTES {
                output.push(reducer, snug(encoder.take()))?;
                encoder.reserve(CHUNK_BYTES);
            }
            buffered += encoder.capacity();
        }
        if !reservation.try_resize(buffered) {
            flush(&mut encoders, &mut output)?;
            buffered = 0;
            reservation.clear();
        }
        Ok(())
    })?;
    drop(reservation);
    flush(&mut encoders, &mut output)?;
    Ok(output)
}

fn flush<T: Record>(encoders: &mut [Encoder<T>], output: &mut OutputWriter) -> Result<()> {
    for (reducer, encoder) in encoders.iter_mut().enumerate() {
        let mut encoder = std::mem::take(encoder);
        if !encoder.is_empty() {
            output.push(reducer, snug(encoder.take()))?;
        }
    }
    Ok(())
}

/// A chunk stays as long as its shuffle, and shrinking it in place may give nothing back.
fn snug(chunk: Vec<u8>) -> Vec<u8> {
    if chunk.len() < chunk.capacity() / 8 * 7 { chunk.as_slice().into() } else { chunk }
}
