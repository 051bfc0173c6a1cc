//! Functions that find one element of an array.

use arrow::array::{Array, ArrayRef};
use firesteel_parser::ast::Mode;
use firesteel_types::{Error, Result, invalid, runtime};
use foldhash::HashMap;

use super::{pooled, values_of};
use crate::Flat;
use crate::kernel::{Call, Elements, NULL_PICK, Picks, Reader, take_picks};
use crate::keys::Keys;
use crate::registry::Registry;

pub(super) fn register(r: &mut Registry) {
    r.add("__element", "array<T>, int -> T?", |c| {
        element(c, "INVALID_ARRAY_INDEX", |index, _| Ok(index))
    });
    r.define("get", "array<any>, int", "__try_element(a, b)");
    r.rule("__try_element", "any, any", |b, args| b.with_mode(Mode::Try).call("__element", args));
    r.add("element_at", "array<T>, int -> T?", |c| {
        element(c, "INVALID_ARRAY_INDEX_IN_ELEMENT_AT", |index, length| match index {
            0 => Err(index_of_zero()),
            1.. => Ok(index - 1),
            _ => Ok(length + index),
        })
    });
    r.rule("try_element_at", "any, any", |b, args| {
        b.with_mode(Mode::Legacy).call("element_at", args)
    });
    r.add("array_contains", "array<T>, T -> boolean?", contains);
    r.add("array_position", "array<T>, T -> long", position);
    r.add("array_max", "array<T> -> T?", |c| {
        // Null is less than any value, so it is the greatest only if there is no other.
        choose_one(c, |elements, keys| elements.max_by_key(|at| keys.get(*at)))
    });
    r.add("array_min", "array<T> -> T?", |c| {
        choose_one(c, |elements, keys| {
            elements.filter(|at| keys.get(*at).is_some()).min_by_key(|at| keys.get(*at))
        })
    });
}

#[cold]
pub(crate) fn index_of_zero() -> Error {
    runtime!(
        "INVALID_INDEX_OF_ZERO",
        "This index counts from 1, or back from -1, so it cannot be 0."
    )
}

/// Takes one element of each array. `position_of` gets an index and the array's length, and gives
/// a position from 0. If that is outside the array, ANSI mode raises an error of `class`.
fn element(
    c: &Call<'_>,
    class: &str,
    position_of: impl Fn(i64, i64) -> Result<i64>,
) -> Result<ArrayRef> {
    let (lists, indices) = (Reader::<Elements>::new(&c.args[0]), Reader::<i64>::new(&c.args[1]));
    let mut picks = vec![NULL_PICK; c.rows];
    for (row, pick) in picks.iter_mut().enumerate() {
        let (Some(elements), Some(index)) = (lists.get(row), indices.get(row)) else { continue };
        let length = elements.len() as i64;
        let position = position_of(index, length)?;
        if (0..length).contains(&position) {
            *pick = elements.start + position as u32;
        } else if c.env.mode == Mode::Ansi {
            let error = invalid!(
                class,
                "The index {index} is outside an array of {length} elements. Use get or try_element_at to get null instead."
            );
            return Err(error.with("indexValue", index).with("arraySize", length));
        }
    }
    take_picks(values_of(&c.args[0]), picks, c.rows)
}

/// For each row, the position of the first of its list's `candidates` that equals the call's second
/// argument. It is [`NULL_PICK`] if there is none.
///
/// A constant list is indexed first, so its length does not matter.
pub(crate) fn first_matches(c: &Call<'_>, lists: &Flat, candidates: &ArrayRef) -> Result<Picks> {
    let (keys, wanted) = (Keys::new(candidates)?, Keys::new(&c.args[1])?);
    let rows = 0..c.rows;
    if c.args[0].len() < c.rows {
        // It is built from the end, so that the first of two equal keys stays.
        let positions = (0..candidates.len() as u32).rev();
        let index: HashMap<_, _> = positions.filter_map(|at| Some((keys.get(at)?, at))).collect();
        let find = |row: usize| index.get(&wanted.of_row(row)?).copied();
        return Ok(rows.map(|row| find(row).unwrap_or(NULL_PICK)).collect());
    }
    let offsets = &lists.offsets[..];
    let find = |row: usize| {
        let key = wanted.of_row(row)?;
        (offsets[row] as u32..offsets[row + 1] as u32).find(|at| keys.get(*at) == Some(key))
    };
    Ok(rows.map(|row| find(row).unwrap_or(NULL_PICK)).collect())
}

/// Whether a row's array and the value to look for in it are both there.
fn has_both(c: &Call<'_>) -> impl Fn(usize) -> bool {
    let nulls = [0, 1].map(|at| c.args[at].nulls().filter(|nulls| nulls.null_count() > 0));
    move |row| nulls.iter().flatten().all(|nulls| nulls.is_valid(row.min(nulls.len() - 1)))
}

fn contains(c: &Call<'_>) -> Result<ArrayRef> {
    let lists = Flat::new(&c.args[0])?;
    let (matches, has_both) = (first_matches(c, &lists, &lists.values)?, has_both(c));
    // Where nothing was found, a null might have been it.
    let mut has_null = vec![false; c.args[0].len()];
    if let Some(nulls) = lists.values.nulls().filter(|nulls| nulls.null_count() > 0) {
        let owners = lists.owners();
        (!nulls.inner()).set_indices().for_each(|at| has_null[owners.value(at) as usize] = true);
    }
    c.fill(|row| {
        let is_found = matches[row] != NULL_PICK;
        let is_known = is_found | !has_null[row.min(has_null.len() - 1)];
        (is_known && has_both(row)).then_some(is_found)
    })
}

fn position(c: &Call<'_>) -> Result<ArrayRef> {
    let lists = Flat::new(&c.args[0])?;
    let (matches, has_both) = (first_matches(c, &lists, &lists.values)?, has_both(c));
    let last_list = c.args[0].len() - 1;
    c.fill(|row| {
        has_both(row).then(|| match matches[row] {
            NULL_PICK => 0,
            at => i64::from(at) - i64::from(lists.offsets[row.min(last_list)]) + 1,
        })
    })
}

/// Takes the element of each array that `choose` gives the position of.
fn choose_one(c: &Call<'_>, choose: impl Fn(Elements, &Keys) -> Option<u32>) -> Result<ArrayRef> {
    let (c, values) = pooled(c, 1)?;
    let (lists, keys) = (Reader::<Elements>::new(&c.args[0]), Keys::new(&values)?);
    let picks = (0..c.rows).map(|row| choose(lists.get(row)?, &keys));
    take_picks(&values, picks.map(|pick| pick.unwrap_or(NULL_PICK)).collect(), c.rows)
}
