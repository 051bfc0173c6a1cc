//! The registers of HyperLogLog.
//!
//! A hash's first bits choose a register, and its *rank* is the place of the first set bit among the
//! rest. Each register keeps the highest rank that it has seen.

use super::Sketch;

const RANK_BITS: u32 = 8;

/// Most groups have few values, so it lists their marks until an array of all registers is smaller.
#[derive(Clone)]
pub struct Registers {
    precision: u8,
    /// Each is a register's number and then a rank. It is empty once there are `ranks`.
    marks: Vec<u32>,
    ranks: Vec<u8>,
}

impl Registers {
    /// Empty registers, of which there are two to the power of `precision`.
    pub fn new(precision: u8) -> Self {
        Self { precision, marks: Vec::new(), ranks: Vec::new() }
    }

    /// The rank in each register that has one.
    pub fn into_ranks(mut self) -> Vec<u8> {
        // The highest rank of each register comes first, and is the one that stays.
        self.marks.sort_unstable_by(|first, second| second.cmp(first));
        self.marks.dedup_by_key(|mark| *mark >> RANK_BITS);
        self.ranks.retain(|rank| *rank > 0);
        self.ranks.extend(self.marks.iter().map(|mark| *mark as u8));
        self.ranks
    }

    fn registers(&self) -> usize {
        1 << self.precision
    }

    #[inline]
    fn mark(&mut self, mark: u32) {
        match self.ranks.get_mut((mark >> RANK_BITS) as usize) {
            Some(rank) => *rank = (*rank).max(mark as u8),
            None => self.list(mark),
        }
    }

    /// Kept apart, so that the usual case is small enough to go into its caller's loop.
    #[inline(never)]
    fn list(&mut self, mark: u32) {
        self.marks.push(mark);
        if size_of_val(&self.marks[..]) >= self.registers() {
            self.make_dense();
        }
    }

    fn make_dense(&mut self) {
        self.ranks.resize(self.registers(), 0);
        std::mem::take(&mut self.marks).into_iter().for_each(|mark| self.mark(mark));
    }
}

impl Sketch for Registers {
    #[inline]
    fn add(&mut self, hash: i64) {
        let (hash, precision) = (hash as u64, u32::from(self.precision));
        let register = (hash >> (u64::BITS - precision)) as u32;
        // The bit that is set after the hash's own ends the count of zeros.
        let rank = (hash << precision | 1 << (precision - 1)).leading_zeros() + 1;
        self.mark(register << RANK_BITS | rank);
    }

    /// The length tells the two forms apart, since a list is always the shorter.
    fn merge(&mut self, encoded: &[u8]) {
        if encoded.len() < self.registers() {
            encoded.as_chunks().0.iter().for_each(|mark| self.mark(u32::from_le_bytes(*mark)));
            return;
        }
        self.make_dense();
        for (rank, other) in self.ranks.iter_mut().zip(encoded) {
            *rank = (*rank).max(*other);
        }
    }

    fn encode(self, output: &mut Vec<u8>) {
        output.extend(self.marks.iter().flat_map(|mark| mark.to_le_bytes()));
        output.extend(self.ranks);
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.marks.capacity() * size_of::<u32>() + self.ranks.capacity()
    }
}
