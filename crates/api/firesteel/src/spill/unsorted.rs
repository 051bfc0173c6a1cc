//! The records that a sort holds in memory, in the form that is quickest to put in order.

use std::any::Any;
use std::mem;
use std::num::NonZeroU16;

use firesteel_codec::{ValueCodec, heap_size};
use firesteel_engine::algorithms::{LOOKAHEAD, prefetch_whole};

use crate::record::order;
use crate::stream::Batch;
use crate::text_key::{prefix, text};
use crate::{Error, Record, Result, SortKey};

pub(super) trait Unsorted<T>: Default {
    fn add(&mut self, batch: Batch<'_, T>) -> Result<()>;

    /// What it will take by the time that it is sorted.
    fn bytes(&self) -> usize;

    /// Equal keys keep their order.
    fn sorted(self, descending: bool) -> impl Iterator<Item = Result<T>> + 'static;
}

pub(super) struct Objects<T> {
    records: Vec<T>,
    heap: usize,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { records: Vec::new(), heap: 0 }
    }
}

impl<K: SortKey, V: Record> Unsorted<(K, V)> for Objects<(K, V)> {
    fn add(&mut self, batch: Batch<'_, (K, V)>) -> Result<()> {
        let mut records = batch.into_vec();
        self.heap += records.iter().map(heap_size).sum::<usize>();
        self.records.append(&mut records);
        Ok(())
    }

    fn bytes(&self) -> usize {
        // Sorting needs a copy of half the records.
        (self.records.capacity() + self.records.len() / 2) * size_of::<(K, V)>() + self.heap
    }

    fn sorted(mut self, descending: bool) -> impl Iterator<Item = Result<(K, V)>> + 'static {
        self.records.sort_by(|a, b| order(&a.0, &b.0, descending));
        self.records.into_iter().map(Ok)
    }
}

/// A page takes records until it is nearly this full, so that each starts at a 16-bit offset.
const PAGE_BYTES: usize = 56 << 10;
const FULL_PAGE_BYTES: usize = PAGE_BYTES - PAGE_BYTES / 32;

/// Records whose keys are text, encoded side by side. As objects they would be read and freed in
/// an order that misses the processor's cache several times for each.
pub(super) struct Packed<V> {
    /// For each record, the length of its key, the key and the value.
    pages: Vec<Vec<u8>>,
    page_bytes: usize,
    index: Vec<Entry>,
    codec: ValueCodec<V>,
}

#[derive(Clone, Copy)]
struct Entry {
    prefix: u64,
    page: u32,
    start: u16,
    /// None if the record runs to the end of its page, which may be any length.
    end: Option<NonZeroU16>,
}

impl<V: Record> Default for Packed<V> {
    fn default() -> Self {
        Self { pages: Vec::new(), page_bytes: 0, index: Vec::new(), codec: ValueCodec::default() }
    }
}

impl<V> Packed<V> {
    #[inline]
    fn record(&self, entry: &Entry) -> &[u8] {
        let page = &self.pages[entry.page as usize];
        &page[entry.start.into()..entry.end.map_or(page.len(), |end| end.get().into())]
    }

    #[inline]
    fn key_and_value(&self, entry: &Entry) -> (&[u8], &[u8]) {
        let (length, rest) = self.record(entry).split_first_chunk().expect("`add` wrote a length");
        rest.split_at(usize::from_ne_bytes(*length))
    }

    fn key(&self, entry: &Entry) -> &[u8] {
        self.key_and_value(entry).0
    }

    /// How many bytes all the keys start with.
    fn shared_bytes(&self, index: &[Entry]) -> usize {
        let first = index.first().map_or(&[][..], |entry| self.key(entry));
        let shared = |most: usize, entry| {
            let alike = first[..most].iter().zip(self.key(entry)).take_while(|(a, b)| a == b);
            Some(alike.count()).filter(|count| *count > 0)
        };
        index.iter().try_fold(first.len(), shared).unwrap_or(0)
    }
}

/// `K` must be `String`.
impl<K: SortKey, V: Record> Unsorted<(K, V)> for Packed<V> {
    fn add(&mut self, batch: Batch<'_, (K, V)>) -> Result<()> {
        for (key, value) in batch.iter() {
            if self.pages.last().is_none_or(|page| page.len() >= FULL_PAGE_BYTES) {
                self.page_bytes += self.pages.last().map_or(0, Vec::capacity);
                // A small sort should take little, so the first page grows.
                let room = if self.pages.is_empty() { 0 } else { PAGE_BYTES };
                self.pages.push(Vec::with_capacity(room));
            }
            let (key, page) = (text(key).expect("the keys are text"), self.pages.len() - 1);
            let bytes = &mut self.pages[page];
            let start = bytes.len() as u16;
            bytes.extend_from_slice(&key.len().to_ne_bytes());
            bytes.extend_from_slice(key);
            self.codec.append(value, bytes)?;
            let end = u16::try_from(bytes.len()).ok().and_then(NonZeroU16::new);
            self.index.push(Entry { prefix: prefix(key), page: page as u32, start, end });
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let open_page = self.pages.last().map_or(0, Vec::capacity);
        self.page_bytes + open_page + self.index.capacity() * size_of::<Entry>()
    }

    fn sorted(mut self, descending: bool) -> impl Iterator<Item = Result<(K, V)>> + 'static {
        let mut index = mem::take(&mut self.index);
        let shared = self.shared_bytes(&index);
        if shared > 0 {
            index.iter_mut().for_each(|entry| entry.prefix = prefix(&self.key(entry)[shared..]));
        }
        let flip = if descending { u64::MAX } else { 0 };
        index.sort_unstable_by_key(|entry| entry.prefix ^ flip);
        for tied in index.chunk_by_mut(|a, b| a.prefix == b.prefix).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| {
                let keys = self.key(a).cmp(self.key(b));
                let keys = if descending { keys.reverse() } else { keys };
                keys.then((a.page, a.start).cmp(&(b.page, b.start)))
            });
        }
        (0..index.len()).map(move |at| {
            if let Some(coming) = index.get(at + LOOKAHEAD) {
                prefetch_whole(self.record(coming));
            }
            let (key, value) = self.key_and_value(&index[at]);
            let mut key = Some(str::from_utf8(key).map_err(Error::other)?.to_owned());
            let key = (&mut key as &mut dyn Any).downcast_mut().and_then(Option::take);
            Ok((key.expect("the keys are text"), self.codec.decode(value)?))
        })
    }
}
