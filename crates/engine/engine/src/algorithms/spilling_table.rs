//! A hash table with one total for each key, for more keys than fit in memory.
//!
//! Keys need not be ordered, so a full table is partitioned by hash into buckets on disk. Each bucket
//! is then merged on its own, and partitioned again with another hash if it is still too large.

const BUCKETS: usize = 32;
/// Keys that are still together after this many rounds of partitioning have equal hashes, and never part.
const MAX_DEPTH: u64 = 8;

/// A front end's table in memory, with its reservation and its way to write entries to disk.
pub trait SpillableTable {
    /// Keys with their totals, taken out of the table.
    type Entries;
    /// A bucket that is being written.
    type Writer;
    /// A bucket that is being read. It should hold no buffer before its first read.
    type Reader;
    /// The front end's error.
    type Error;

    /// How many keys it has.
    fn key_count(&self) -> usize;

    /// The memory that it takes.
    fn bytes(&self) -> usize;

    /// Grows the reservation to cover it. Returns false if that is refused.
    fn try_reserve(&mut self) -> Result<bool, Self::Error>;

    /// Gives the reservation back.
    fn release_memory(&mut self);

    /// Moves to disk what it can of the totals that are large in themselves, such as a hot key's values.
    fn offload_large_totals(&mut self) -> Result<(), Self::Error>;

    /// Empties it, and keeps the reservation for the entries.
    fn take_entries(&mut self) -> Self::Entries;

    /// Starts `count` buckets in a new scratch file.
    fn create_buckets(&mut self, count: usize) -> Result<Vec<Self::Writer>, Self::Error>;

    /// Empties it into `buckets`, by a hash of the key that differs for each `seed`.
    fn write_entries(&mut self, buckets: &mut [Self::Writer], seed: u64)
    -> Result<(), Self::Error>;

    /// Ends the writing of a bucket.
    fn finish_bucket(bucket: Self::Writer) -> Result<Self::Reader, Self::Error>;

    /// Merges a batch of a bucket's entries into it. Returns false if the bucket had none left.
    fn merge_batch(&mut self, bucket: &mut Self::Reader) -> Result<bool, Self::Error>;
}

/// Update [`table`](Self::table) and call [`make_room`](Self::make_room) after each batch. Then call
/// [`next_entries`](Self::next_entries) until it returns `None`.
pub struct SpillingTable<T: SpillableTable> {
    /// The part that is in memory.
    pub table: T,
    /// Empty until the table first spills.
    buckets: Vec<T::Writer>,
    /// How many times the table's keys have been partitioned.
    depth: u64,
    /// The buckets that have yet to be merged, each with its depth.
    pending: Vec<(T::Reader, u64)>,
    has_input_ended: bool,
}

impl<T: SpillableTable> SpillingTable<T> {
    /// Starts from a table that has not spilled.
    pub fn new(table: T) -> Self {
        Self { table, buckets: Vec::new(), depth: 0, pending: Vec::new(), has_input_ended: false }
    }

    /// Whether some of the keys that were added are on disk, and so cannot be looked up.
    pub fn has_spilled(&self) -> bool {
        !self.buckets.is_empty()
    }

    /// Reserves memory for the table as it is now, or else spills it.
    pub fn make_room(&mut self) -> Result<(), T::Error> {
        if self.table.try_reserve()? {
            return Ok(());
        }
        let bytes_before = self.table.bytes();
        self.table.offload_large_totals()?;
        let is_still_large = self.table.bytes() > bytes_before / 2;
        // One key cannot be partitioned, so a total that outgrows memory has to be borne.
        let can_partition = self.table.key_count() > 1 && self.depth < MAX_DEPTH;
        if is_still_large && can_partition {
            self.spill()?;
        }
        Ok(())
    }

    /// The final totals of some keys, which may be none. Drop the last entries before this call,
    /// since it takes their memory.
    pub fn next_entries(&mut self) -> Result<Option<T::Entries>, T::Error> {
        if self.has_input_ended {
            self.table.release_memory();
            let Some((mut bucket, depth)) = self.pending.pop() else { return Ok(None) };
            self.depth = depth;
            while self.table.merge_batch(&mut bucket)? {
                self.make_room()?;
            }
        }
        self.has_input_ended = true;
        if self.has_spilled() {
            // What is in memory may be only a part of each total, so it joins the rest.
            self.table.offload_large_totals()?;
            self.spill()?;
            for bucket in self.buckets.drain(..) {
                self.pending.push((T::finish_bucket(bucket)?, self.depth + 1));
            }
        }
        Ok(Some(self.table.take_entries()))
    }

    fn spill(&mut self) -> Result<(), T::Error> {
        if self.buckets.is_empty() {
            self.buckets = self.table.create_buckets(BUCKETS)?;
        }
        self.table.write_entries(&mut self.buckets, self.depth + 1)?;
        self.table.release_memory();
        Ok(())
    }
}
