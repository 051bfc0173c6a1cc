//! Counts the records that a task reads from its inputs. Each reply tells the executor of the latest.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;

use super::source::{Boxed, Pair, Source};
use crate::object::Obj;

/// Only a thread that holds the interpreter's lock touches it, so it needs no locked instruction.
static UNREPORTED: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(super) fn count_records(records: usize) {
    UNREPORTED.store(UNREPORTED.load(Relaxed).saturating_add(records), Relaxed);
}

/// How many records have been read since the last call.
pub(super) fn take_count() -> usize {
    UNREPORTED.swap(0, Relaxed)
}

/// Reads the one record that says what a source is to read, such as a file's split. It is not data.
pub(super) fn read_description(mut input: Boxed) -> PyResult<Obj> {
    let record = input.next()?.expect("the driver describes each partition");
    UNREPORTED.store(UNREPORTED.load(Relaxed).saturating_sub(1), Relaxed);
    Ok(record)
}

/// Counts each record of a source.
pub(super) struct Counted<S>(pub(super) S);

#[inline]
fn counted<T>(record: PyResult<Option<T>>) -> PyResult<Option<T>> {
    count_records(usize::from(matches!(record, Ok(Some(_)))));
    record
}

impl<S: Source> Source for Counted<S> {
    #[inline]
    fn next(&mut self) -> PyResult<Option<Obj>> {
        counted(self.0.next())
    }

    #[inline]
    fn next_pair(&mut self) -> PyResult<Option<Pair>> {
        counted(self.0.next_pair())
    }

    #[inline]
    fn next_two_items(&mut self) -> PyResult<Option<Pair>> {
        counted(self.0.next_two_items())
    }

    fn is_fresh(&self) -> bool {
        self.0.is_fresh()
    }
}
