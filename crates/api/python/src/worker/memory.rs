//! A worker's claims on its executor's memory budget, and the files that it spills to.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::vec;

use firesteel_store::Extent;
use pyo3::prelude::*;

use super::link;
use super::source::{Chunked, Deliveries};
use crate::chunk::Encoder;
use crate::object::Buffer;
use crate::wire::{Answer, Id, Question};

/// This much is not worth asking for.
const UNCOUNTED_BYTES: usize = 1 << 20;
/// Small, because a merge holds one chunk of each run, and a spill one of each bucket.
const SPILL_CHUNK_BYTES: usize = 64 << 10;

/// Something that the executor keeps for the worker, from its first use until this is dropped.
#[derive(Default)]
struct Lease(std::cell::OnceCell<Id>);

impl Lease {
    fn id(&self) -> Id {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        *self.0.get_or_init(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.get().copied().into_iter().for_each(link::release);
    }
}

#[derive(Default)]
pub(super) struct Reservation {
    lease: Lease,
    granted: usize,
}

impl Reservation {
    /// False means that the operator should spill.
    #[inline]
    pub(super) fn covers(&mut self, bytes: usize) -> PyResult<bool> {
        if bytes <= self.granted.max(UNCOUNTED_BYTES) {
            return Ok(true);
        }
        let wanted = bytes + bytes / 8;
        let (answer, _) = link::ask(Question::Reserve(self.lease.id(), wanted), &[])?;
        let granted = matches!(answer, Answer::Flag(true));
        self.granted = if granted { wanted } else { self.granted };
        Ok(granted)
    }
}

#[derive(Clone, Default)]
pub(super) struct SpillFile(Rc<Lease>);

/// Records in a spill file, in the order in which they were written.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) file: SpillFile,
    pub(super) extents: Vec<Extent>,
}

impl Run {
    pub(super) fn read(self) -> Chunked<Unspilled> {
        Chunked::from(Unspilled(self.file, self.extents.into_iter()))
    }
}

pub(super) struct Unspilled(SpillFile, vec::IntoIter<Extent>);

impl Deliveries for Unspilled {
    fn next(&mut self) -> PyResult<Option<Buffer>> {
        let read = |extent| Ok(link::ask(Question::Unspill(self.0.0.id(), extent), &[])?.1);
        self.1.next().map(read).transpose()
    }
}

pub(super) struct RunWriter {
    run: Run,
    encoder: Encoder,
}

impl RunWriter {
    pub(super) fn new(file: &SpillFile) -> Self {
        Self { run: Run { file: file.clone(), extents: Vec::new() }, encoder: Encoder::default() }
    }

    pub(super) fn write(&mut self, push: impl FnOnce(&mut Encoder)) -> PyResult<()> {
        push(&mut self.encoder);
        if self.encoder.len() >= SPILL_CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> PyResult<Run> {
        self.flush()?;
        Ok(self.run)
    }

    fn flush(&mut self) -> PyResult<()> {
        if !self.encoder.is_empty()
            && let (Answer::Extent(extent), _) =
                link::ask(Question::Spill(self.run.file.0.id()), &self.encoder.finish()?)?
        {
            self.run.extents.push(extent);
        }
        Ok(())
    }
}
