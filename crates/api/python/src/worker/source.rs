//! How records flow through a program's steps: pulled, one at a time, as in PySpark.

use pyo3::exceptions::{PyRuntimeError, PyStopIteration};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};

use super::{hooks, link};
use crate::chunk::{Decoder, Encoder};
use crate::object::{Attached, Buffer, Obj, object, py};
use crate::wire::{Answer, Id, Question};

pub(super) type Boxed = Box<dyn Source>;
pub(super) type Pair = (Obj, Obj);

/// After its end, a source goes on giving nothing.
pub(super) trait Source {
    fn next(&mut self) -> PyResult<Option<Obj>>;

    /// The next record, unpacked. A source of pairs need not make their tuples.
    #[inline]
    fn next_pair(&mut self) -> PyResult<Option<Pair>> {
        self.next()?.map(unpack).transpose()
    }

    /// The first two items of the next record, which may have more.
    #[inline]
    fn next_two_items(&mut self) -> PyResult<Option<Pair>> {
        if self.gives_pairs() { self.next_pair() } else { self.next()?.map(two_items).transpose() }
    }

    fn gives_pairs(&self) -> bool {
        false
    }

    /// False at the end.
    #[inline]
    fn encode_next(&mut self, encoder: &mut Encoder) -> PyResult<bool> {
        Ok(self.next()?.map(|record| encoder.push(&record)).is_some())
    }

    /// Whether nothing else has its records, so that none changes after it is given.
    fn is_fresh(&self) -> bool {
        false
    }

    /// What a function returned, if these are its records and none has been read.
    fn returned(&mut self) -> Option<Obj> {
        None
    }
}

#[inline]
pub(super) fn unpack(record: Obj) -> PyResult<Pair> {
    if let Ok(tuple) = record.cast_exact::<PyTuple>()
        && let [key, value] = tuple.as_slice()
    {
        return Ok((key.clone(), value.clone()));
    }
    hooks()?.call_method1("unpack", (record,))?.extract()
}

/// `record[at]`.
#[inline]
pub(super) fn item(record: &Obj, at: usize) -> PyResult<Obj> {
    let known = record.cast_exact::<PyTuple>().ok().and_then(|tuple| tuple.as_slice().get(at));
    known.map_or_else(|| record.get_item(at), |item| Ok(item.clone()))
}

#[inline]
fn two_items(record: Obj) -> PyResult<Pair> {
    Ok((item(&record, 0)?, item(&record, 1)?))
}

struct FromFn<F>(F);

impl<F: FnMut() -> PyResult<Option<Obj>>> Source for FromFn<F> {
    #[inline]
    fn next(&mut self) -> PyResult<Option<Obj>> {
        self.0()
    }
}

pub(super) fn from_fn(next: impl FnMut() -> PyResult<Option<Obj>> + 'static) -> Boxed {
    Box::new(FromFn(next))
}

pub(super) fn once(record: Obj) -> Boxed {
    let mut record = Some(record);
    from_fn(move || Ok(record.take()))
}

struct FromPairs<F>(F);

impl<F: FnMut() -> PyResult<Option<Pair>>> Source for FromPairs<F> {
    fn next(&mut self) -> PyResult<Option<Obj>> {
        self.0()?.map(object).transpose()
    }

    #[inline]
    fn next_pair(&mut self) -> PyResult<Option<Pair>> {
        self.0()
    }

    fn gives_pairs(&self) -> bool {
        true
    }

    fn encode_next(&mut self, encoder: &mut Encoder) -> PyResult<bool> {
        Ok(self.0()?.map(|(key, value)| encoder.push_pair(&key, &value)).is_some())
    }
}

pub(super) fn from_pairs(next: impl FnMut() -> PyResult<Option<Pair>> + 'static) -> Boxed {
    Box::new(FromPairs(next))
}

/// Drops any items after a record's second.
pub(super) struct FirstTwo(pub(super) Boxed);

impl Source for FirstTwo {
    fn next(&mut self) -> PyResult<Option<Obj>> {
        self.next_pair()?.map(object).transpose()
    }

    fn next_pair(&mut self) -> PyResult<Option<Pair>> {
        self.0.next_two_items()
    }

    fn is_fresh(&self) -> bool {
        self.0.is_fresh()
    }
}

/// A Python iterator, until it first ends.
#[derive(Default)]
pub(super) struct Iterated(Option<Bound<'static, PyIterator>>);

impl Iterated {
    #[inline]
    pub(super) fn new(iterable: &Obj) -> PyResult<Self> {
        Ok(Self(Some(iterable.try_iter()?)))
    }
}

impl Source for Iterated {
    #[inline]
    fn next(&mut self) -> PyResult<Option<Obj>> {
        let next = self.0.as_mut().and_then(Iterator::next).transpose()?;
        if next.is_none() {
            self.0 = None;
        }
        Ok(next)
    }
}

/// What a function over partitions returned. As in PySpark, the next such function gets the object
/// itself, and may read a list twice.
pub(super) struct Returned(Option<Obj>, Iterated);

impl Returned {
    pub(super) fn new(iterable: Obj) -> Self {
        Self(Some(iterable), Iterated::default())
    }
}

impl Source for Returned {
    #[inline]
    fn next(&mut self) -> PyResult<Option<Obj>> {
        if let Some(iterable) = self.0.take() {
            self.1 = Iterated::new(&iterable)?;
        }
        self.1.next()
    }

    fn returned(&mut self) -> Option<Obj> {
        self.0.take()
    }
}

/// An iterator over one partition's records.
#[pyclass(module = "firesteel._native")]
pub(super) struct Records(Attached<Boxed>);

impl Records {
    pub(super) fn wrap(source: Boxed) -> PyResult<Obj> {
        object(Self(Attached(source)))
    }
}

#[pymethods]
impl Records {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&mut self) -> PyResult<Option<Obj>> {
        self.0.0.next().map_err(|raised| {
            // The task has failed whatever the caller does, and one that skips errors must end.
            if super::has_failed() {
                self.0.0 = Box::new(Iterated::default());
            }
            if !raised.is_instance_of::<PyStopIteration>(py()) {
                return raised;
            }
            // The caller would take it for the end of the partition.
            let error = PyRuntimeError::new_err("a function in this task raised StopIteration");
            error.set_cause(py(), Some(raised));
            error
        })
    }
}

/// Where chunks come from.
pub(super) trait Deliveries {
    fn next(&mut self) -> PyResult<Option<Buffer>>;
}

pub(super) struct Chunked<D> {
    deliveries: D,
    decoder: Option<Decoder>,
}

impl<D> From<D> for Chunked<D> {
    fn from(deliveries: D) -> Self {
        Self { deliveries, decoder: None }
    }
}

impl<D: Deliveries> Chunked<D> {
    #[inline]
    fn ready(&mut self) -> PyResult<Option<&mut Decoder>> {
        while !self.decoder.as_mut().map_or(Ok(false), Decoder::has_next)? {
            self.decoder = None;
            let Some(buffer) = self.deliveries.next()? else { break };
            self.decoder = Some(Decoder::new(buffer));
        }
        Ok(self.decoder.as_mut())
    }
}

impl<D: Deliveries> Source for Chunked<D> {
    #[inline]
    fn next(&mut self) -> PyResult<Option<Obj>> {
        self.ready()?.map(Decoder::record).transpose()
    }

    #[inline]
    fn next_pair(&mut self) -> PyResult<Option<Pair>> {
        let Some(decoder) = self.ready()? else { return Ok(None) };
        decoder.pair()?.map_or_else(|| unpack(decoder.record()?), Ok).map(Some)
    }

    #[inline]
    fn next_two_items(&mut self) -> PyResult<Option<Pair>> {
        let Some(decoder) = self.ready()? else { return Ok(None) };
        decoder.pair()?.map_or_else(|| two_items(decoder.record()?), Ok).map(Some)
    }

    fn is_fresh(&self) -> bool {
        true
    }
}

/// One of the executor's streams, until it has ended.
pub(super) struct Inlet(Option<Id>);

pub(super) type Delivered = Chunked<Inlet>;

impl Delivered {
    pub(super) fn new(id: Id) -> Self {
        Inlet(Some(id)).into()
    }
}

impl Deliveries for Inlet {
    fn next(&mut self) -> PyResult<Option<Buffer>> {
        let Some(id) = self.0 else { return Ok(None) };
        let (more, chunks) = link::ask(Question::Pull(id), &[])?;
        self.0 = matches!(more, Answer::Flag(true)).then_some(id);
        Ok(Some(chunks))
    }
}
