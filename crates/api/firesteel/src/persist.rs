//! Keeping a dataset: the cache and checkpoints.

use std::any::Any;
use std::iter;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_codec::{Decoder, Encoder, heap_size};
use firesteel_engine::{Format, Part, Parts, Pieces, Scope, Shipped, Site, Task};
use firesteel_store::Piece;

use crate::rdd::invalid;
use crate::stream::{BATCH_RECORDS, Batch, Producer, Stream};
use crate::{Context, Rdd, Record, Result, StorageLevel};

/// Just short of a size that allocators deal in. One byte past it would cost a quarter more.
const PIECE_BYTES: usize = 252 << 10;

impl<T: Record> Rdd<T> {
    /// Keeps each partition in memory once it has been computed: [`StorageLevel::MEMORY_ONLY`].
    ///
    /// Operators that take records by reference, such as [`filter`](Self::filter),
    /// [`map_ref`](Self::map_ref) and [`aggregate`](Self::aggregate), read the cache in place.
    /// What does not fit, or is lost with an executor, is computed again.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let calls = cx.accumulator(0_u64);
    /// let numbers = cx.range(0..10, 2).with(calls.clone()).map(|calls, n| {
    ///     calls.add(1);
    ///     n
    /// });
    /// let numbers = numbers.cache();
    /// assert_eq!((numbers.count()?, numbers.sum()?), (10, 45));
    /// assert_eq!(calls.value(), 10);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn cache(&self) -> Self {
        self.persist(StorageLevel::MEMORY_ONLY)
    }

    /// Keeps each partition at `level` once it has been computed.
    ///
    /// A new level applies to the partitions that are stored from then on.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let numbers = cx.range(0..1000, 2).persist(firesteel::StorageLevel::DISK_ONLY);
    /// numbers.count()?;
    /// assert!(cx.executors()[0].disk_bytes >= 8000);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn persist(&self, level: StorageLevel) -> Self {
        self.cx.driver().persist(&self.node, level, format::<T>());
        self.clone()
    }

    /// Drops its stored partitions, and stores no more. It can still be computed.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let numbers = cx.range(0..10, 2).cache();
    /// numbers.count()?;
    /// numbers.unpersist();
    /// assert_eq!((numbers.storage_level(), cx.executors()[0].cached_blocks), (None, 0));
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    pub fn unpersist(&self) {
        self.cx.driver().unpersist(&self.node);
    }

    /// How its partitions are kept, if they are.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.node.storage_level()
    }

    /// Has it written to the checkpoint folder when a job first needs it, and its lineage cut.
    ///
    /// It is computed once, and every job then reads the files. They stay after the application;
    /// [`Context::checkpoint_file`] reads them.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// cx.set_checkpoint_dir(folder.path());
    /// let squares = cx.range(0..4, 2).map(|n| n * n).checkpoint()?;
    /// assert_eq!(squares.sum()?, 14);
    /// assert_eq!(squares.to_debug_string().lines().count(), 1);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn checkpoint(&self) -> Result<Self> {
        let site = Site::here("checkpoint");
        let unset = "there is no checkpoint folder\n\
                     hint: call `Context::set_checkpoint_dir`, or set spark.checkpoint.dir";
        let directory = self.cx.checkpoint_dir().ok_or_else(|| invalid(&site, unset))?;
        self.cx.driver().checkpoint(&self.node, site, format::<T>(), &directory);
        Ok(self.clone())
    }

    /// Has it kept in the executors' memory and disks when a job first needs it, and its lineage
    /// cut.
    ///
    /// This is quicker than [`checkpoint`](Self::checkpoint), but a partition that is lost with an
    /// executor cannot be rebuilt, and jobs that need it fail.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// let squares = cx.range(0..4, 2).map(|n| n * n).local_checkpoint();
    /// assert_eq!(squares.sum()?, 14);
    /// assert!(squares.is_checkpointed());
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn local_checkpoint(&self) -> Self {
        let site = Site::here("local_checkpoint");
        self.cx.driver().checkpoint_locally(&self.node, site, format::<T>());
        self.clone()
    }

    /// Whether a checkpoint has cut its lineage.
    pub fn is_checkpointed(&self) -> bool {
        self.node.is_checkpointed()
    }

    /// The folder of its reliable checkpoint, once that is written.
    pub fn checkpoint_path(&self) -> Option<PathBuf> {
        self.node.checkpoint_path()
    }
}

impl Context {
    /// Reads a checkpoint that this or an earlier application wrote.
    ///
    /// ```
    /// # let cx = firesteel::Context::local(2)?;
    /// # let folder = tempfile::tempdir()?;
    /// cx.set_checkpoint_dir(folder.path());
    /// let numbers = cx.range(0..3, 2).checkpoint()?;
    /// numbers.count()?;
    /// let path = numbers.checkpoint_path().unwrap();
    /// assert_eq!(cx.checkpoint_file::<i64>(path)?.collect()?, [0, 1, 2]);
    /// # Ok::<(), firesteel::Error>(())
    /// ```
    #[track_caller]
    pub fn checkpoint_file<T: Record>(&self, folder: impl AsRef<Path>) -> Result<Rdd<T>> {
        let site = Site::here("checkpoint_file");
        let source =
            firesteel_engine::open_checkpoint(self.driver(), folder.as_ref(), site, format::<T>())?;
        Ok(Rdd::define(self, source))
    }
}

fn format<T: Record>() -> Shipped<dyn Format> {
    Shipped::<dyn Format>::new((), |()| Arc::new(FormatOf::<T>(PhantomData)))
        .expect("there is no state that could fail to encode")
}

struct FormatOf<T>(PhantomData<T>);

struct PieceOf<T> {
    records: Vec<T>,
    heap: usize,
}

impl<T: Record> PieceOf<T> {
    fn encode_with(&self, mut encoder: Encoder<T>) -> Result<Vec<u8>> {
        self.records.iter().try_for_each(|record| encoder.push(record))?;
        Ok(encoder.take())
    }

    /// `expected` is about how many records a piece takes, which saves growing it.
    fn gather(stream: &mut Stream<T>, expected: usize) -> Result<Option<Self>> {
        let (mut records, mut heap) = (Vec::with_capacity(expected), 0);
        let most = (PIECE_BYTES / size_of::<T>().max(1)).max(1);
        while records.len() < most && records.len() * size_of::<T>() + heap < PIECE_BYTES {
            let Some(batch) = stream.next(BATCH_RECORDS.min(most - records.len()))? else { break };
            let start = records.len();
            records.append(&mut batch.into_vec());
            heap += records[start..].iter().map(heap_size).sum::<usize>();
        }
        records.shrink_to_fit();
        Ok((!records.is_empty()).then_some(Self { records, heap }))
    }
}

impl<T: Record> Piece for PieceOf<T> {
    fn memory_size(&self) -> usize {
        self.records.capacity() * size_of::<T>() + self.heap
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        self.encode_with(Encoder::new()).map_err(|error| error.to_string())
    }
}

impl<T: Record> Format for FormatOf<T> {
    fn pieces(&self, records: firesteel_engine::Records) -> Pieces {
        let (mut stream, mut expected) = (Stream::<T>::from_engine(records), 0);
        Box::new(iter::from_fn(move || {
            let piece = PieceOf::gather(&mut stream, expected).transpose()?;
            Some(piece.map(|piece| {
                expected = piece.records.len();
                Arc::new(piece) as Arc<dyn Piece>
            }))
        }))
    }

    fn encode_durably(&self, piece: &dyn Piece) -> Result<Vec<u8>> {
        let piece: &dyn Any = piece;
        let piece: &PieceOf<T> = piece.downcast_ref().expect("the piece is this format's");
        piece.encode_with(Encoder::tagged())
    }

    fn records(&self, scope: &Scope, parts: Parts) -> firesteel_engine::Records {
        let counting_task = (!scope.is_rereading()).then(|| scope.task().clone());
        let stored = Stored::<T> { parts, part: Open::None, counting_task };
        Box::new(Stream::new(scope, stored))
    }
}

struct Stored<T> {
    parts: Parts,
    part: Open<T>,
    /// The task, if these records count as its input.
    counting_task: Option<Task>,
}

enum Open<T> {
    None,
    /// With the index of the next record.
    Objects(Arc<PieceOf<T>>, usize),
    Encoded(Decoder<T>),
}

impl<T: Record> Producer<T> for Stored<T> {
    fn next(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let finished = match &self.part {
            Open::None => true,
            Open::Objects(piece, next) => *next == piece.records.len(),
            Open::Encoded(_) => false,
        };
        if finished {
            self.part = match self.parts.next().transpose()? {
                None => return Ok(None),
                Some(Part::Encoded(bytes)) => Open::Encoded(Decoder::new(bytes)),
                Some(Part::Objects(piece)) => {
                    let piece: Arc<dyn Any + Send + Sync> = piece;
                    Open::Objects(piece.downcast().expect("the piece is this format's"), 0)
                }
            };
        }
        let mut decoded = Vec::new();
        if let Open::Encoded(decoder) = &mut self.part
            && decoder.read(limit, &mut decoded)? == 0
        {
            self.part = Open::None;
        }
        let batch = match &mut self.part {
            Open::Objects(piece, next) => {
                let start = *next;
                *next = piece.records.len().min(start + limit);
                Batch::Lent(&piece.records[start..*next])
            }
            _ => Batch::Owned(decoded),
        };
        if let Some(task) = &self.counting_task {
            task.count_records(batch.len());
        }
        Ok(Some(batch))
    }

    fn skip(&mut self, limit: usize) -> Result<usize> {
        let Open::Objects(piece, next) = &mut self.part else { return Ok(0) };
        let skipped = limit.min(piece.records.len() - *next);
        *next += skipped;
        if let Some(task) = &self.counting_task {
            task.count_records(skipped);
        }
        Ok(skipped)
    }
}
