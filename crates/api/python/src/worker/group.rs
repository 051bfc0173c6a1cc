//! One key's values, which may be more than memory holds.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyType};
use smallvec::SmallVec;

use super::memory::{Run, RunWriter, SpillFile, Unspilled};
use super::source::{Chunked, Records, Source, from_fn};
use crate::error::OrRaise;
use crate::object::{Attached, Obj, new_sequence, object, own, prefetch_object, py};
use crate::size::size_of_object;

/// Smaller groups are not worth a read of their own.
const LARGE_GROUP_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Group {
    /// The first of its values, and their number.
    offloaded: Option<Box<(Run, usize)>>,
    held: SmallVec<[Obj; 2]>,
    pub(super) held_bytes: usize,
}

impl Group {
    #[inline]
    pub(super) fn push(&mut self, value: Obj, bytes: usize) {
        self.held.push(value);
        self.held_bytes += bytes + 2 * size_of::<Obj>();
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.held.len() + self.offloaded.as_ref().map_or(0, |offloaded| offloaded.1)
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        self.held.first().into_iter().for_each(prefetch_object);
    }

    pub(super) fn append(&mut self, later: Self) {
        self.held.extend(later.held);
        self.held_bytes += later.held_bytes;
        later
            .offloaded
            .into_iter()
            .for_each(|offloaded| self.note_offloaded(offloaded.0, offloaded.1));
    }

    /// Moves its values to `file`, if there are enough of them.
    pub(super) fn offload(&mut self, file: &SpillFile) -> PyResult<()> {
        if self.held_bytes < LARGE_GROUP_BYTES {
            return Ok(());
        }
        let (mut writer, count) = (RunWriter::new(file), self.held.len());
        for value in std::mem::take(&mut self.held) {
            writer.write(|encoder| encoder.push(&value))?;
        }
        self.held_bytes = 0;
        self.note_offloaded(writer.finish()?, count);
        Ok(())
    }

    fn note_offloaded(&mut self, mut run: Run, count: usize) {
        match &mut self.offloaded {
            Some(offloaded) => {
                offloaded.0.extents.append(&mut run.extents);
                offloaded.1 += count;
            }
            None => self.offloaded = Some(Box::new((run, count))),
        }
    }

    /// A record for a spill file: the list of its values, with the places of any offloaded ones.
    pub(super) fn pack(mut self) -> PyResult<Obj> {
        let Some(offloaded) = self.offloaded.take() else { return self.into_list() };
        let places = firesteel_codec::encode(&(offloaded.0.extents, offloaded.1)).or_raise()?;
        object((self.into_list()?, PyBytes::new(py(), &places)))
    }

    pub(super) fn unpack(packed: &Obj, file: &SpillFile) -> PyResult<Self> {
        let mut group = Self::default();
        let mut held = packed.clone();
        if !packed.is_exact_instance_of::<PyList>() {
            let places = packed.get_item(1)?;
            let (extents, count) =
                firesteel_codec::decode(places.cast::<PyBytes>()?.as_bytes()).or_raise()?;
            group.note_offloaded(Run { file: file.clone(), extents }, count);
            held = packed.get_item(0)?;
        }
        for value in held.cast::<PyList>()? {
            let bytes = size_of_object(&value);
            group.push(value, bytes);
        }
        Ok(group)
    }

    fn into_list(self) -> PyResult<Obj> {
        let mut held = self.held.into_iter();
        new_sequence::<true>(held.len(), || Ok(held.next().expect("it has that many")))
    }

    pub(super) fn into_iterable(self) -> PyResult<Obj> {
        let data = match self.offloaded {
            Some(_) => object(SpilledValues(Attached(Rc::new(self))))?,
            None => self.into_list()?,
        };
        object(ResultIterable { data: data.unbind() })
    }
}

/// A place in a group.
pub(super) struct Cursor {
    offloaded: Option<Box<Chunked<Unspilled>>>,
    next_held: usize,
}

impl Cursor {
    #[inline]
    pub(super) fn new(group: &Group) -> Self {
        Self {
            offloaded: group.offloaded.as_ref().map(|it| Box::new(it.0.clone().read())),
            next_held: 0,
        }
    }

    #[inline]
    pub(super) fn next(&mut self, group: &Group) -> PyResult<Option<Obj>> {
        if let Some(offloaded) = &mut self.offloaded
            && let Some(value) = offloaded.next()?
        {
            return Ok(Some(value));
        }
        self.next_held += 1;
        Ok(group.held.get(self.next_held - 1).cloned())
    }
}

/// Values that are read from disk as they are needed, for as long as their task runs.
#[pyclass(frozen, module = "firesteel._native")]
struct SpilledValues(Attached<Rc<Group>>);

#[pymethods]
impl SpilledValues {
    fn __iter__(&self) -> PyResult<Obj> {
        let (group, mut cursor) = (self.0.0.clone(), Cursor::new(&self.0.0));
        Records::wrap(from_fn(move || cursor.next(&group)))
    }

    fn __len__(&self) -> usize {
        self.0.0.len()
    }

    fn __reduce__(&self) -> PyResult<(Bound<'static, PyType>, (), Option<()>, Obj)> {
        Ok((py().get_type::<PyList>(), (), None, self.__iter__()?))
    }
}

/// The values of one key. It has a length, and can be iterated over any number of times.
#[pyclass(generic, subclass, module = "firesteel._native")]
pub struct ResultIterable {
    #[pyo3(get, set)]
    data: Py<PyAny>,
}

#[pymethods]
impl ResultIterable {
    #[new]
    fn new(data: Py<PyAny>) -> Self {
        Self { data }
    }

    fn __iter__(&self) -> PyResult<Obj> {
        Ok(own(&self.data.bind(py()).try_iter()?))
    }

    fn __len__(&self) -> PyResult<usize> {
        self.data.bind(py()).len()
    }

    #[getter]
    fn maxindex(&self) -> PyResult<usize> {
        self.__len__()
    }

    fn __reduce__(&self) -> (Bound<'static, PyType>, (Obj,)) {
        (py().get_type::<Self>(), (self.data.bind(py()).clone(),))
    }

    fn __traverse__(&self, visit: pyo3::PyVisit<'_>) -> Result<(), pyo3::PyTraverseError> {
        visit.call(&self.data)
    }
}
