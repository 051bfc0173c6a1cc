//! The map side of a shuffle: one encoder for each reducer.
//!
//! Where chunks end depends on the records alone, so a rerun gives the same bytes.

use pyo3::prelude::*;

use super::order::{SortKey, count_before};
use super::sort::Order;
use super::source::Boxed;
use crate::chunk::Encoder;
use crate::hash::portable_hash;
use crate::object::Obj;
use crate::wire::Pulled;

const SHARE_BYTES: usize = 128 << 10;
const MOST_BUFFERED_BYTES: usize = 8 << 20;

pub(super) enum Route {
    Hash,
    Function(Obj),
    /// Between ascending bounds.
    Range(Vec<SortKey>, Order),
    /// Whole records go to each reducer in turn, starting with this one.
    Turns(usize),
}

pub(super) struct Dealer {
    input: Boxed,
    route: Route,
    encoders: Vec<Encoder>,
    buffered: usize,
}

impl Dealer {
    pub(super) fn new(input: Boxed, route: Route, reducers: usize) -> Self {
        Self {
            input,
            route,
            encoders: (0..reducers).map(|_| Encoder::default()).collect(),
            buffered: 0,
        }
    }

    pub(super) fn pull(&mut self) -> PyResult<(Pulled, Vec<Vec<u8>>)> {
        let mut pulled = Pulled { more: true, ..Pulled::default() };
        let ready = loop {
            let Some(reducer) = self.deal_one()? else {
                pulled.more = false;
                break 0..self.encoders.len();
            };
            if self.encoders[reducer].len() >= SHARE_BYTES {
                break reducer..reducer + 1;
            } else if self.buffered >= MOST_BUFFERED_BYTES {
                break 0..self.encoders.len();
            }
        };
        let mut chunks = Vec::new();
        for reducer in ready {
            let encoder = &mut self.encoders[reducer];
            if !encoder.is_empty() {
                self.buffered -= encoder.len();
                pulled.shares.push((reducer, chunks.push_mut(encoder.finish()?).len()));
            }
        }
        Ok((pulled, chunks))
    }

    /// Gives the reducer that the next record went to.
    #[inline]
    fn deal_one(&mut self) -> PyResult<Option<usize>> {
        let reducers = self.encoders.len();
        if let Route::Turns(turn) = &mut self.route {
            let reducer = *turn % reducers;
            let (encoder, before) = (&mut self.encoders[reducer], self.buffered);
            let before = before - encoder.len();
            let more = self.input.encode_next(encoder)?;
            (self.buffered, *turn) = (before + encoder.len(), reducer + 1);
            return Ok(more.then_some(reducer));
        }
        let Some((key, value)) = self.input.next_pair()? else { return Ok(None) };
        let reducer = match &self.route {
            Route::Function(function) => function.call1((&key,))?.rem(reducers)?.extract()?,
            Route::Range(bounds, order) => {
                let key = SortKey::new(key.clone(), order.function.as_ref())?;
                let range = count_before(bounds, |bound| bound.is_before(&key))?;
                if order.ascending { range } else { reducers - 1 - range }
            }
            Route::Hash | Route::Turns(_) => {
                portable_hash(&key)?.rem_euclid(reducers as isize) as usize
            }
        };
        let encoder = &mut self.encoders[reducer];
        self.buffered -= encoder.len();
        encoder.push_pair(&key, &value);
        self.buffered += encoder.len();
        Ok(Some(reducer))
    }
}
