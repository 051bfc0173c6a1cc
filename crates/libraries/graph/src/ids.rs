//! A list of ids, each in as few bytes as the greatest needs.

use serde::{Deserialize, Serialize};

use crate::VertexId;

const WORD: usize = size_of::<VertexId>();

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ids {
    len: usize,
    width: usize,
    /// Padded, so that any id can be read as a whole word.
    bytes: Vec<u8>,
}

impl Ids {
    pub(crate) fn new(ids: impl ExactSizeIterator<Item = VertexId> + Clone) -> Self {
        let (len, bits) = (ids.len(), ids.clone().fold(1, |bits, id| bits | id));
        let width = bits.ilog2() as usize / 8 + 1;
        let mut bytes = vec![0; len * width + WORD];
        for (at, id) in ids.enumerate() {
            bytes[at * width..][..WORD].copy_from_slice(&id.to_le_bytes());
        }
        Self { len, width, bytes }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> VertexId {
        let word = self.bytes[at * self.width..].first_chunk().expect("the list is padded");
        VertexId::from_le_bytes(*word) & (VertexId::MAX >> (8 * (WORD - self.width)))
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = VertexId> + Clone {
        (0..self.len).map(|at| self.get(at))
    }
}
