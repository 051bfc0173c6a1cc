//! Boils each key's values down to one.

use std::mem;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::table::{Entries, Table};
use super::{Combiner, Totals};
use crate::object::{Obj, float, object, prefetch_object, py, small_int};
use crate::size::size_of_object;
use crate::worker::memory::Reservation;
use crate::worker::source::{Boxed, from_pairs};

/// The user's functions. Without `create`, a key's first value is its first total.
pub struct Combining {
    pub create: Option<Obj>,
    pub add: Merger,
    pub merge: Merger,
}

pub enum Merger {
    KeepFirst,
    /// `operator.add`, which needs no call for plain numbers.
    Sum,
    Function(Obj),
}

pub(super) enum Total {
    Int(i64),
    Float(f64),
    Object(Obj),
}

impl Merger {
    pub fn new(function: Option<Obj>) -> PyResult<Self> {
        static ADD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let add = ADD.import(py(), "operator", "add")?;
        Ok(function
            .map_or(Self::KeepFirst, |it| if it.is(add) { Self::Sum } else { Self::Function(it) }))
    }

    #[inline]
    fn start(&self, value: Obj) -> Total {
        let number =
            || small_int(&value).map(Total::Int).or_else(|| float(&value).map(Total::Float));
        matches!(self, Self::Sum).then(number).flatten().unwrap_or(Total::Object(value))
    }

    #[inline]
    fn apply(&self, total: &mut Total, value: Obj) -> PyResult<()> {
        match (self, &mut *total) {
            (Self::KeepFirst, _) => {}
            (Self::Sum, Total::Int(sum))
                if let Some(new) = small_int(&value).and_then(|it| sum.checked_add(it)) =>
            {
                *sum = new
            }
            (Self::Sum, Total::Float(sum)) if let Some(more) = float(&value) => *sum += more,
            (_, _) => {
                let so_far = Combining::pack(mem::replace(total, Total::Int(0)))?;
                *total = self.start(match self {
                    Self::Function(function) => function.call1((so_far, value))?,
                    _ => so_far.add(value)?,
                });
            }
        }
        Ok(())
    }
}

impl Totals for Combining {
    type Total = Total;

    fn size(total: &Total) -> usize {
        if let Total::Object(total) = total { size_of_object(total) } else { 0 }
    }

    #[inline]
    fn prefetch(total: &Total) {
        if let Total::Object(total) = total {
            prefetch_object(total);
        }
    }

    #[inline]
    fn pack(total: Total) -> PyResult<Obj> {
        match total {
            Total::Int(int) => object(int),
            Total::Float(float) => object(float),
            Total::Object(total) => Ok(total),
        }
    }

    fn unpack(&self, packed: Obj) -> PyResult<Total> {
        Ok(self.merge.start(packed))
    }

    fn merge(&self, total: &mut Total, later: Total) -> PyResult<()> {
        self.merge.apply(total, Self::pack(later)?)
    }
}

impl Combining {
    #[inline]
    fn first(&self, value: Obj) -> PyResult<Total> {
        Ok(self.add.start(match &self.create {
            Some(create) => create.call1((value,))?,
            None => value,
        }))
    }

    /// One total for each key.
    pub fn completely(self, mut input: Boxed) -> PyResult<Boxed> {
        let mut combiner = Combiner::new(self);
        combiner.absorb(
            &mut *input,
            |combining, value, _| combining.first(value),
            |combining, total, value, _| combining.add.apply(total, value),
        )?;
        Ok(from_pairs(move || {
            combiner.next()?.map(|(key, total)| Ok((key, Self::pack(total)?))).transpose()
        }))
    }

    /// For the map side of a shuffle: when memory runs out, the totals so far are passed on.
    pub fn partly(self, mut input: Boxed) -> Boxed {
        let (mut table, mut reservation) = (Table::<Self>::default(), Reservation::default());
        let mut ready = Entries::default();
        from_pairs(move || {
            let mut next = ready.next();
            if next.is_none() {
                drop((mem::take(&mut ready), mem::take(&mut reservation)));
                let add = |total: &mut Total, value, _| self.add.apply(total, value);
                while table.absorb_some(&mut *input, |value, _| self.first(value), add)?
                    && table.fits(&mut reservation)?
                {}
                ready = table.take();
                next = ready.next();
            }
            next.map(|(key, total)| Ok((key, Self::pack(total)?))).transpose()
        })
    }
}
