//! Finds the build rows that have a probe row's key.
//!
//! Rows with the same key, or with keys in the same slot, form a chain in the order in which they
//! came. A lookup first finds the head of each probe row's chain, for a whole batch in one loop, so
//! that the processor waits for many cache misses at once.

use arrow::array::{Array, ArrayRef, DynComparator, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use firesteel_types::Result;

use super::packing::Packing;
use crate::operators::hashing::{Purpose, hash_rows};

/// An index takes at most about this much for each build row.
pub(super) const INDEX_BYTES_PER_ROW: usize = 28;
/// Integer keys get a slot each if they span at most this many values for each row.
const DIRECT_SLOTS_PER_ROW: u64 = 6;
/// A table of this many slots stays in the processor's cache, however few of them are used.
const ALWAYS_DIRECT_SLOTS: u64 = 1 << 18;
/// Multiplying by this odd number mixes a key into the top bits, and gives no two keys one result.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A build row's number plus one. Zero ends a chain, so that fresh memory is an empty table.
type Link = u32;
const END: Link = 0;

pub(super) struct KeyIndex {
    keys: Vec<ArrayRef>,
    rows: usize,
    matches_nulls: bool,
    addressing: Addressing,
    /// It has no digits unless the keys are integers.
    packing: Packing,
    /// The first row of each slot's chain.
    heads: Vec<Link>,
    /// The row after each row in its chain. It is empty if no chain has two rows.
    next: Vec<Link>,
    /// Each row's code. It is empty unless the slots are hashed.
    codes: Vec<u64>,
}

/// How a key becomes a 64-bit code, and the code a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Addressing {
    /// There are no keys, and every row is a match.
    Unkeyed,
    /// The key is packed into its code, and that is its slot.
    Direct,
    /// The key is packed into its code, so equal codes mean equal keys.
    HashedInteger,
    /// The code is a hash of the key's columns, so the keys must still be compared.
    HashedColumns,
}

/// A pair of rows for each position.
#[derive(Default)]
pub(super) struct Pairs {
    pub(super) probe_rows: Vec<u32>,
    pub(super) build_rows: Vec<u32>,
}

/// How many of a probe row's matches a join needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    All,
    First,
}

/// The search for one probe batch's matches. It can stop and resume anywhere.
pub(super) struct Lookup {
    /// For each probe row, the next build row to look at.
    cursors: Vec<Link>,
    codes: Vec<u64>,
    /// Each compares a key column's build row with its probe row.
    comparators: Vec<DynComparator>,
    /// The probe rows before this one have no matches left.
    pub(super) next_row: usize,
}

impl KeyIndex {
    pub(super) fn new(keys: Vec<ArrayRef>, rows: usize, matches_nulls: bool) -> Result<Self> {
        let has_null_to_match = matches_nulls && keys.iter().any(|key| key.null_count() > 0);
        let packing = Packing::of(&keys).filter(|_| !has_null_to_match);
        let max_slots = ALWAYS_DIRECT_SLOTS.max(rows as u64 * DIRECT_SLOTS_PER_ROW);
        let addressing = match &packing {
            _ if keys.is_empty() => Addressing::Unkeyed,
            Some(packing) if packing.codes <= max_slots => Addressing::Direct,
            Some(_) => Addressing::HashedInteger,
            None => Addressing::HashedColumns,
        };
        let mut index = Self {
            keys,
            rows,
            matches_nulls,
            addressing,
            packing: packing.unwrap_or_default(),
            heads: Vec::new(),
            next: Vec::new(),
            codes: Vec::new(),
        };
        if addressing != Addressing::Unkeyed {
            index.link_rows()?;
        }
        Ok(index)
    }

    fn link_rows(&mut self) -> Result<()> {
        let codes = self.codes_of(&self.keys)?;
        let skipped = self.unmatchable_rows(&self.keys);
        let is_kept = |row: &usize| skipped.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        let slots = match self.addressing {
            Addressing::Direct => self.packing.codes as usize,
            _ => (self.rows * 2).next_power_of_two().max(2),
        };
        self.heads = vec![END; slots];
        self.next = vec![END; self.rows];

        // Each row goes to the front of its chain, so going backwards leaves them in order.
        let mut has_chains = false;
        for row in (0..self.rows).rev().filter(is_kept) {
            let slot = self.slot(codes[row]);
            self.next[row] = self.heads[slot];
            has_chains |= self.heads[slot] != END;
            self.heads[slot] = row as Link + 1;
        }
        if !has_chains {
            self.next = Vec::new();
        }
        if self.addressing != Addressing::Direct {
            self.codes = codes;
        }
        Ok(())
    }

    /// Starts to look up a batch of `rows` probe rows, which have these key columns.
    pub(super) fn lookup(&self, probe_keys: &[ArrayRef], rows: usize) -> Result<Lookup> {
        let mut lookup =
            Lookup { cursors: Vec::new(), codes: Vec::new(), comparators: Vec::new(), next_row: 0 };
        if self.addressing == Addressing::Unkeyed {
            lookup.cursors = vec![if self.rows == 0 { END } else { 1 }; rows];
            return Ok(lookup);
        }
        lookup.codes = self.codes_of(probe_keys)?;
        let head = |code: &u64| self.heads.get(self.slot(*code)).copied().unwrap_or(END);
        lookup.cursors = lookup.codes.iter().map(head).collect();
        if let Some(nulls) = self.unmatchable_rows(probe_keys) {
            for row in (!nulls.inner()).set_indices() {
                lookup.cursors[row] = END;
            }
        }
        if self.addressing == Addressing::HashedColumns {
            for (build, probe) in self.keys.iter().zip(probe_keys) {
                lookup.comparators.push(make_comparator(build, probe, SortOptions::default())?);
            }
        }
        Ok(lookup)
    }

    /// The next matches of a lookup, in the order of the probe rows. There are at most `limit`.
    pub(super) fn next_matches(&self, lookup: &mut Lookup, wanted: Wanted, limit: usize) -> Pairs {
        let Lookup { cursors, codes, comparators, next_row } = lookup;
        let mut walk = ChainWalk { cursors, next_row, wanted, limit };
        let next_in_chain = |row: usize| self.next.get(row).copied().unwrap_or(END);
        let has_same_code = |build: usize, probe: usize| self.codes[build] == codes[probe];
        match self.addressing {
            Addressing::Unkeyed => {
                let next_row = |row: usize| if row + 1 < self.rows { row as Link + 2 } else { END };
                walk.run(next_row, |_, _| true)
            }
            Addressing::Direct if self.next.is_empty() => walk.run_without_chains(),
            Addressing::Direct => walk.run(next_in_chain, |_, _| true),
            Addressing::HashedInteger => walk.run(next_in_chain, has_same_code),
            Addressing::HashedColumns => walk.run(next_in_chain, |build, probe| {
                has_same_code(build, probe)
                    && comparators.iter().all(|compare| compare(build, probe).is_eq())
            }),
        }
    }

    /// The first row of each chain.
    pub(super) fn chains(&self) -> impl Iterator<Item = usize> {
        let only_chain = (self.addressing == Addressing::Unkeyed && self.rows > 0).then_some(0);
        self.heads.iter().filter_map(|head| row_of(*head)).chain(only_chain)
    }

    pub(super) fn rows_of_chain(&self, first_row: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(first_row), |row| match self.addressing {
            Addressing::Unkeyed => Some(row + 1).filter(|next| *next < self.rows),
            _ => row_of(*self.next.get(*row)?),
        })
    }

    /// Whether a row of a probe row's chain has its key, and does not only share its slot.
    pub(super) fn has_same_key(&self, lookup: &Lookup, build_row: usize, probe_row: usize) -> bool {
        self.codes.get(build_row).is_none_or(|code| *code == lookup.codes[probe_row])
            && lookup.comparators.iter().all(|compare| compare(build_row, probe_row).is_eq())
    }

    fn codes_of(&self, keys: &[ArrayRef]) -> Result<Vec<u64>> {
        Ok(match self.addressing {
            Addressing::Unkeyed => Vec::new(),
            Addressing::Direct | Addressing::HashedInteger => self.packing.codes_of(keys),
            Addressing::HashedColumns => hash_rows(keys, keys[0].len(), Purpose::Table)?,
        })
    }

    #[inline]
    fn slot(&self, code: u64) -> usize {
        if self.addressing == Addressing::Direct {
            return code as usize;
        }
        // Folding the top half in first keeps keys that differ only there from sharing a slot.
        let mixed = (code ^ (code >> 32)).wrapping_mul(GOLDEN_RATIO);
        (mixed >> (u64::BITS - self.heads.len().trailing_zeros())) as usize
    }

    /// Marks as null the rows that can match nothing, because they have a null key.
    fn unmatchable_rows(&self, keys: &[ArrayRef]) -> Option<NullBuffer> {
        if self.matches_nulls && self.addressing == Addressing::HashedColumns {
            return None;
        }
        keys.iter().fold(None, |nulls, key| NullBuffer::union(nulls.as_ref(), key.nulls()))
    }
}

impl Lookup {
    pub(super) fn is_finished(&self) -> bool {
        self.next_row == self.cursors.len()
    }

    /// The first row of the chain that a probe row has yet to look at.
    pub(super) fn chain(&self, probe_row: usize) -> Option<usize> {
        row_of(self.cursors[probe_row])
    }

    /// Gives up the matches that a probe row has left.
    pub(super) fn skip_row(&mut self, probe_row: usize) {
        self.cursors[probe_row] = END;
    }
}

fn row_of(link: Link) -> Option<usize> {
    (link as usize).checked_sub(1)
}

/// Follows the probe rows' chains until it has `limit` pairs.
struct ChainWalk<'a> {
    cursors: &'a mut [Link],
    next_row: &'a mut usize,
    wanted: Wanted,
    limit: usize,
}

impl ChainWalk<'_> {
    fn run(
        &mut self,
        next: impl Fn(usize) -> Link,
        is_match: impl Fn(usize, usize) -> bool,
    ) -> Pairs {
        let capacity = self.limit.min(self.cursors.len());
        let mut probe_rows = Vec::with_capacity(capacity);
        let mut build_rows = Vec::with_capacity(capacity);
        let mut probe_row = *self.next_row;
        'rows: while probe_row < self.cursors.len() {
            let mut link = self.cursors[probe_row];
            while link != END {
                if probe_rows.len() == self.limit {
                    self.cursors[probe_row] = link;
                    break 'rows;
                }
                let build_row = link as usize - 1;
                link = next(build_row);
                if is_match(build_row, probe_row) {
                    probe_rows.push(probe_row as u32);
                    build_rows.push(build_row as u32);
                    if self.wanted == Wanted::First {
                        break;
                    }
                }
            }
            probe_row += 1;
        }
        *self.next_row = probe_row;
        Pairs { probe_rows, build_rows }
    }

    /// The usual join of a foreign key, where a cursor is the match itself. Every row is written,
    /// and only a match is kept, so the loop has no branch to mispredict.
    fn run_without_chains(&mut self) -> Pairs {
        let rows = *self.next_row..self.cursors.len().min(*self.next_row + self.limit);
        *self.next_row = rows.end;
        let mut probe_rows = vec![0; rows.len()];
        let mut build_rows = vec![0; rows.len()];
        let mut matches = 0;
        for probe_row in rows {
            let link = self.cursors[probe_row];
            probe_rows[matches] = probe_row as u32;
            build_rows[matches] = link.wrapping_sub(1);
            matches += usize::from(link != END);
        }
        probe_rows.truncate(matches);
        build_rows.truncate(matches);
        Pairs { probe_rows, build_rows }
    }
}
