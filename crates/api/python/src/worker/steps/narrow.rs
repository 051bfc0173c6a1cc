//! Steps that hold no more than a record or two.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::object::{Obj, none, object, py};
use crate::size::size_of_object;
use crate::worker::group::{Cursor, Group};
use crate::worker::memory::{Reservation, SpillFile};
use crate::worker::source::{
    Boxed, Iterated, Records, Returned, Source, from_fn, from_pairs, item,
};

pub(super) fn map(mut input: Boxed, function: Obj) -> Boxed {
    from_fn(move || input.next()?.map(|record| function.call1((record,))).transpose())
}

pub(super) fn filter(mut input: Boxed, function: Option<Obj>) -> Boxed {
    from_fn(move || {
        while let Some(record) = input.next()? {
            let verdict = function.as_ref().map(|it| it.call1((&record,))).transpose()?;
            if verdict.as_ref().unwrap_or(&record).is_truthy()? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    })
}

pub(super) fn flat_map(mut input: Boxed, function: Obj) -> Boxed {
    let mut current = Iterated::default();
    from_fn(move || {
        loop {
            if let Some(record) = current.next()? {
                return Ok(Some(record));
            }
            let Some(record) = input.next()? else { return Ok(None) };
            current = Iterated::new(&function.call1((record,))?)?;
        }
    })
}

pub(super) fn pick_item(mut input: Boxed, at: usize) -> Boxed {
    from_fn(move || match input.gives_pairs() {
        true => Ok(input.next_pair()?.map(|(key, value)| if at == 0 { key } else { value })),
        false => input.next()?.map(|record| item(&record, at)).transpose(),
    })
}

pub(super) fn key_by(mut input: Boxed, function: Obj) -> Boxed {
    from_pairs(move || {
        input.next()?.map(|record| Ok((function.call1((&record,))?, record))).transpose()
    })
}

pub(super) fn as_keys(mut input: Boxed) -> Boxed {
    from_pairs(move || Ok(input.next()?.map(|record| (record, none()))))
}

/// As in PySpark, items after the second are dropped.
pub(super) fn map_values(mut input: Boxed, function: Obj) -> Boxed {
    from_pairs(move || {
        let Some((key, value)) = input.next_two_items()? else { return Ok(None) };
        Ok(Some((key, function.call1((value,))?)))
    })
}

pub(super) fn flat_map_values(mut input: Boxed, function: Obj) -> Boxed {
    let (mut key, mut current) = (none(), Iterated::default());
    from_pairs(move || {
        loop {
            if let Some(value) = current.next()? {
                return Ok(Some((key.clone(), value)));
            }
            let Some(record) = input.next()? else { return Ok(None) };
            (key, current) =
                (item(&record, 0)?, Iterated::new(&function.call1((item(&record, 1)?,))?)?);
        }
    })
}

/// Calls `function` with the index if there is one, the records, and then `more`.
pub(super) fn partitions(
    mut input: Boxed,
    function: &Obj,
    index: Option<usize>,
    more: Vec<Obj>,
) -> PyResult<Boxed> {
    let index = index.map(object).transpose()?;
    let records = input.returned().map_or_else(|| Records::wrap(input), Ok)?;
    let arguments: Vec<_> = index.into_iter().chain([records]).chain(more).collect();
    Ok(Box::new(Returned::new(function.call1(PyTuple::new(py(), arguments)?)?)))
}

pub(super) fn zip(mut left: Boxed, mut right: Boxed) -> Boxed {
    from_pairs(move || match (left.next()?, right.next()?) {
        (Some(left), Some(right)) => Ok(Some((left, right))),
        (None, None) => Ok(None),
        _ => Err(PyValueError::new_err(
            "zip needs the same number of records in each partition of both RDDs; \
             give both a key with zipWithIndex, and join them",
        )),
    })
}

pub(super) fn cartesian(mut lefts: Boxed, mut input: Boxed) -> PyResult<Boxed> {
    let (mut rights, mut reservation, file) =
        (Group::default(), Reservation::default(), SpillFile::default());
    while let Some(record) = input.next()? {
        let bytes = size_of_object(&record);
        rights.push(record, bytes);
        if !reservation.covers(rights.held_bytes)? {
            rights.offload(&file)?;
        }
    }
    let mut current = None::<(Obj, Cursor)>;
    Ok(from_pairs(move || {
        let _ = &reservation;
        loop {
            if let Some((left, cursor)) = &mut current
                && let Some(right) = cursor.next(&rights)?
            {
                return Ok(Some((left.clone(), right)));
            }
            let Some(left) = lefts.next()? else { return Ok(None) };
            current = Some((left, Cursor::new(&rights)));
        }
    }))
}
