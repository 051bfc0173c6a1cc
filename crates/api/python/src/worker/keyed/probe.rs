//! An inner or left join that holds only its right side, and streams the left past it.

use std::collections::VecDeque;

use pyo3::prelude::*;

use super::Combiner;
use super::join::{Gathering, RIGHT};
use super::table::Lookup;
use crate::object::{Obj, none, object};
use crate::size::size_of_object;
use crate::worker::group::Cursor;
use crate::worker::source::{Boxed, Pair, Source};

/// A left side of up to this size is grouped by key instead, which gives PySpark's order of records.
/// It is no more than an operator may hold without a reservation.
const SMALL_LEFT_BYTES: usize = 1 << 20;

/// An input whose first records have been read, to see whether it is small.
pub(super) struct Peeked {
    first: VecDeque<Pair>,
    rest: Boxed,
    pub(super) is_small: bool,
}

impl Peeked {
    pub(super) fn new(mut input: Boxed) -> PyResult<Self> {
        let mut first = VecDeque::new();
        let mut bytes = 0;
        while bytes <= SMALL_LEFT_BYTES
            && let Some((key, value)) = input.next_pair()?
        {
            bytes += size_of::<Pair>() + size_of_object(&key) + size_of_object(&value);
            first.push_back((key, value));
        }
        Ok(Self { first, rest: input, is_small: bytes <= SMALL_LEFT_BYTES })
    }
}

impl Source for Peeked {
    fn next(&mut self) -> PyResult<Option<Obj>> {
        self.next_pair()?.map(object).transpose()
    }

    #[inline]
    fn next_pair(&mut self) -> PyResult<Option<Pair>> {
        match self.first.pop_front() {
            Some(pair) => Ok(Some(pair)),
            None => self.rest.next_pair(),
        }
    }

    fn is_fresh(&self) -> bool {
        self.rest.is_fresh()
    }
}

/// Looks up each record of the left side in a table of the right.
pub(super) struct Probe {
    left: Peeked,
    /// It has not spilled. `None` once the left side has ended, so that its memory is free.
    right: Option<Combiner<Gathering>>,
    keeps_unmatched: bool,
    looked_up: VecDeque<Lookup>,
    /// The left record that is being paired, its key's place in the table, and its next match.
    current: Option<(Pair, usize, Cursor)>,
}

impl Probe {
    pub(super) fn new(left: Peeked, right: Combiner<Gathering>, keeps_unmatched: bool) -> Self {
        Self {
            left,
            right: Some(right),
            keeps_unmatched,
            looked_up: VecDeque::new(),
            current: None,
        }
    }

    #[inline]
    pub(super) fn next(&mut self) -> PyResult<Option<Pair>> {
        let Some(right) = &mut self.right else { return Ok(None) };
        let table = &mut right.spilling.table.table;
        loop {
            if let Some(((key, value), place, matches)) = &mut self.current
                && let Some(matched) = matches.next(&table.total(*place)[RIGHT])?
            {
                return Ok(Some((key.clone(), object((&*value, matched))?)));
            }
            self.current = None;
            if self.looked_up.is_empty() {
                table.look_up_some(&mut self.left, &mut self.looked_up)?;
            }
            let Some(Lookup { key, value, place }) = self.looked_up.pop_front() else {
                self.right = None;
                return Ok(None);
            };
            match place {
                Some(place) => {
                    let matches = Cursor::new(&table.total(place)[RIGHT]);
                    self.current = Some(((key, value), place, matches));
                }
                None if self.keeps_unmatched => return Ok(Some((key, object((value, none()))?))),
                None => {}
            }
        }
    }
}
