//! Numbers the different ids among many, from the least up.

use foldhash::HashMap;

use crate::VertexId;

pub(crate) struct Numbering {
    /// Each id once, at its number.
    pub(crate) ids: Vec<VertexId>,
    lookup: Lookup,
}

enum Lookup {
    /// For ids that lie close together: a bit for each from `least` on, and with each word the
    /// count of the bits before it. It is small enough for the processor's cache, as a table is not.
    Bits {
        least: VertexId,
        words: Vec<(u64, u32)>,
    },
    Table(HashMap<VertexId, u32>),
}

impl Numbering {
    pub(crate) fn of(ids: impl Iterator<Item = VertexId> + Clone) -> Self {
        let all = || ids.clone();
        let (least, greatest, count) =
            all().fold((u64::MAX, 0, 0), |(a, b, count), id| (a.min(id), b.max(id), count + 1));
        let last_word = greatest.saturating_sub(least) / 64;
        if last_word > count {
            let mut table = HashMap::default();
            all().for_each(|id| _ = table.insert(id, 0));
            let mut ids: Vec<_> = table.keys().copied().collect();
            ids.sort_unstable();
            ids.iter().zip(0..).for_each(|(id, number)| _ = table.insert(*id, number));
            return Self { ids, lookup: Lookup::Table(table) };
        }
        let mut words = vec![(0_u64, 0); last_word as usize + 1];
        all().for_each(|id| words[((id - least) / 64) as usize].0 |= 1 << ((id - least) % 64));
        let mut ids = Vec::with_capacity(words.iter().map(|w| w.0.count_ones() as usize).sum());
        for (at, (bits, before)) in words.iter_mut().enumerate() {
            *before = ids.len() as u32;
            let mut rest = *bits;
            while rest != 0 {
                ids.push(least + at as u64 * 64 + u64::from(rest.trailing_zeros()));
                rest &= rest - 1;
            }
        }
        Self { ids, lookup: Lookup::Bits { least, words } }
    }

    /// `id` must be one of those that were numbered.
    #[inline]
    pub(crate) fn number(&self, id: VertexId) -> u32 {
        match &self.lookup {
            Lookup::Bits { least, words } => {
                let (bits, before) = words[((id - least) / 64) as usize];
                before + (bits & ((1 << ((id - least) % 64)) - 1)).count_ones()
            }
            Lookup::Table(table) => table[&id],
        }
    }
}
