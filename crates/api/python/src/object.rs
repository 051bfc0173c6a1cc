//! Python objects without lifetimes, and the direct access to them that per-record code needs.
//!
//! Invariant: code that holds an [`Obj`] runs only while its thread is attached to the interpreter.
//! It is called by Python, or dropped by Python, and passes no `Obj` to a closure that detaches.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{io, ptr, slice};

pub use firesteel_engine::algorithms::{LOOKAHEAD, prefetch};
use memmap2::{MmapMut, MmapRaw};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyFloat, PyInt, PyList, PyString, PyStringData, PyTuple};
use pyo3::{BoundObject, IntoPyObjectExt, ffi};

pub type Obj = Bound<'static, PyAny>;

#[inline]
pub fn py() -> Python<'static> {
    // SAFETY: the module's invariant.
    unsafe { Python::assume_attached() }
}

#[inline]
pub fn own<T>(object: &Bound<'_, T>) -> Obj {
    object.as_any().clone().unbind().into_bound(py())
}

#[inline]
pub fn object(value: impl IntoPyObject<'static>) -> PyResult<Obj> {
    value.into_bound_py_any(py())
}

#[inline]
pub fn none() -> Obj {
    pyo3::types::PyNone::get(py()).into_bound().into_any()
}

/// Lets a Python class hold `Obj`s.
pub struct Attached<T>(pub T);

// SAFETY: only a thread that holds the interpreter's lock can reach a Python class's contents.
unsafe impl<T> Send for Attached<T> {}
// SAFETY: the same.
unsafe impl<T> Sync for Attached<T> {}

/// The value of an `int`, but not of a subclass, that fits.
#[inline]
pub fn small_int(object: &Obj) -> Option<i64> {
    let (int, mut overflow) = (object.cast_exact::<PyInt>().ok()?, 0);
    // SAFETY: it is an int, so the call cannot fail.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(int.as_ptr(), &raw mut overflow) };
    (overflow == 0).then_some(value)
}

#[inline]
pub fn float(object: &Obj) -> Option<f64> {
    object.cast_exact::<PyFloat>().ok().map(|float| float.value())
}

/// The characters of a `str`, but not of a subclass, as Python stores them.
#[inline]
pub fn text(object: &Obj) -> Option<PyStringData<'_>> {
    // SAFETY: PyO3 asks only that the platform be one that the callers are tested on.
    unsafe { object.cast_exact::<PyString>().ok()?.data().ok() }
}

/// The four ways in which Python stores a `str`, by its greatest possible character.
#[derive(Clone, Copy)]
pub enum Width {
    Ascii = 0x7F,
    Latin1 = 0xFF,
    Ucs2 = 0xFFFF,
    Ucs4 = 0x10_FFFF,
}

/// A `str` of the stored `bytes`, for which `width` must be the narrowest that will do.
#[inline]
pub fn new_text(width: Width, bytes: &[u8]) -> PyResult<Obj> {
    let shift = usize::from(width as u32 > 0xFF) + usize::from(width as u32 > 0xFFFF);
    let len = bytes.len() >> shift;
    // SAFETY: the new string has room for `len` characters, and nobody else has it yet.
    unsafe {
        let text =
            Bound::from_owned_ptr_or_err(py(), ffi::PyUnicode_New(len as isize, width as u32))?;
        ptr::copy_nonoverlapping(
            bytes.as_ptr(),
            ffi::PyUnicode_DATA(text.as_ptr()).cast(),
            len << shift,
        );
        Ok(text)
    }
}

#[inline]
pub fn new_line(line: &str) -> PyResult<Obj> {
    if line.is_ascii() { new_text(Width::Ascii, line.as_bytes()) } else { object(line) }
}

/// Passes `visit` the items of a tuple or a list. It must not run Python code, which could change
/// a list.
#[inline]
pub fn with_items<R>(object: &Obj, visit: impl FnOnce(&[Obj]) -> R) -> R {
    assert!(object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>());
    // SAFETY: both types keep that many pointers there, and an `Obj` is one pointer.
    visit(unsafe {
        match ffi::Py_SIZE(object.as_ptr()) as usize {
            0 => &[],
            len => slice::from_raw_parts(ffi::PySequence_Fast_ITEMS(object.as_ptr()).cast(), len),
        }
    })
}

/// Starts loading an object's header and the start of its contents.
#[inline]
pub fn prefetch_object(object: &Obj) {
    prefetch(object.as_ptr());
    prefetch(object.as_ptr().wrapping_byte_add(56));
}

/// Whether more than one reference to it exists.
#[inline]
pub fn is_shared(object: &Obj) -> bool {
    // SAFETY: it is a live object.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) > 1 }
}

/// A tuple, or a list, of `len` items that `next` makes.
#[inline]
pub fn new_sequence<const LIST: bool>(
    len: usize,
    mut next: impl FnMut() -> PyResult<Obj>,
) -> PyResult<Obj> {
    // SAFETY: each place is filled once, and both types free an unfilled one harmlessly.
    unsafe {
        let new = if LIST { ffi::PyList_New } else { ffi::PyTuple_New };
        let sequence = Bound::from_owned_ptr_or_err(py(), new(len as isize))?;
        let set = if LIST { ffi::PyList_SET_ITEM } else { ffi::PyTuple_SET_ITEM };
        for at in 0..len as isize {
            set(sequence.as_ptr(), at, next()?.into_ptr());
        }
        Ok(sequence)
    }
}

/// Bytes that a Python object owns, so that an array can be a view of them instead of a copy.
pub struct Buffer {
    owner: Obj,
    bytes: *const [u8],
}

impl Buffer {
    /// `fill` must write all the bytes or fail, and must not read them.
    pub fn new(len: usize, fill: impl FnOnce(&mut [u8]) -> io::Result<()>) -> PyResult<Self> {
        // SAFETY: it is a bytearray that nobody else has yet.
        unsafe {
            let array = ffi::PyByteArray_FromStringAndSize(ptr::null(), len as isize);
            let array =
                Bound::from_owned_ptr_or_err(py(), array)?.cast_into_unchecked::<PyByteArray>();
            fill(array.as_bytes_mut())?;
            Ok(Self { bytes: array.as_bytes(), owner: array.into_any() })
        }
    }

    pub fn mapped(map: MmapMut) -> PyResult<Self> {
        let map = MmapRaw::from(map);
        let bytes = ptr::slice_from_raw_parts(map.as_ptr(), map.len());
        Ok(Self { bytes, owner: object(Mapped(map))? })
    }

    pub fn copy_of(bytes: &[u8]) -> PyResult<Self> {
        Self::new(bytes.len(), |buffer| io::Read::read_exact(&mut &*bytes, buffer))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: Python sees it only through views, which keep it from being resized, and only
        // those of parts that are not read from here again.
        unsafe { &*self.bytes }
    }

    pub fn object(&self) -> &Obj {
        &self.owner
    }
}

/// Writable bytes. Unlike Python's `mmap`, it keeps no descriptor open.
#[pyclass(frozen, module = "firesteel._native")]
struct Mapped(MmapRaw);

#[pymethods]
impl Mapped {
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let (start, len) = (this.get().0.as_mut_ptr().cast(), this.get().0.len() as isize);
        // SAFETY: Python passes a view to be filled, which then keeps `this` and its bytes alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// Gives `None` the constant hash that it has from Python 3.12 on, instead of its address, so that
/// keys that hold it hash alike in every process. Must be called before any set or dict holds it.
#[pyfunction]
pub fn steady_the_hash_of_none() {
    extern "C" fn hash(_: *mut ffi::PyObject) -> ffi::Py_hash_t {
        0xfca8_6420
    }
    // SAFETY: the slot is read only by threads that are attached, as this one is.
    unsafe { (*ffi::Py_TYPE(ffi::Py_None())).tp_hash = Some(hash) };
}

/// Takes over a descriptor that Python has detached from its socket object.
pub fn adopt_socket(descriptor: i32) -> std::os::unix::net::UnixStream {
    // SAFETY: the caller has given up the descriptor.
    unsafe { std::os::fd::FromRawFd::from_raw_fd(descriptor) }
}
