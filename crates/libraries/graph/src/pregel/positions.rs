//! Rising positions, which take no memory while none has been left out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Comes after every position.
pub(super) const END: u32 = u32::MAX;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Positions {
    /// It starts with all those below this.
    unbroken: u32,
    rest: Vec<u32>,
}

impl Positions {
    pub(super) const fn all(count: usize) -> Self {
        Self { unbroken: count as u32, rest: Vec::new() }
    }

    #[inline]
    pub(super) fn push(&mut self, position: u32) {
        if position == self.unbroken {
            self.unbroken += 1;
        } else {
            self.rest.push(position);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.unbroken as usize + self.rest.len()
    }

    /// [`END`], if there are not so many.
    #[inline]
    pub(super) fn get(&self, index: usize) -> u32 {
        match index.checked_sub(self.unbroken as usize) {
            None => index as u32,
            Some(index) => self.rest.get(index).copied().unwrap_or(END),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|index| self.get(index) as usize)
    }

    /// Those in `range`, counted from its start.
    pub(super) fn within(&self, range: Range<usize>) -> Self {
        let mut part = Self::all(range.end.min(self.unbroken as usize).saturating_sub(range.start));
        let below = |limit: usize| self.rest.partition_point(|at| (*at as usize) < limit);
        let rest = &self.rest[below(range.start)..below(range.end)];
        rest.iter().for_each(|position| part.push(position - range.start as u32));
        part
    }
}

impl FromIterator<u32> for Positions {
    fn from_iter<I: IntoIterator<Item = u32>>(positions: I) -> Self {
        let mut all = Self::default();
        positions.into_iter().for_each(|position| all.push(position));
        all
    }
}
