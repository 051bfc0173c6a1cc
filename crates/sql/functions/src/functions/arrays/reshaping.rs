//! Functions that reorder, add or drop an array's elements.

use std::cmp::Reverse;
use std::iter::repeat_n;

use arrow::array::{Array, ArrayRef};
use firesteel_types::{Field, Result, Type};

use super::{index_of_zero, pooled, values_of};
use crate::arrays::{lists_of_lengths, record};
use crate::functions::bad_argument;
use crate::kernel::{Call, Elements, NULL_PICK, Picks, Reader, take_picks};
use crate::keys::Keys;
use crate::registry::Registry;
use crate::sizes::{self, check_column, checked_elements};
use crate::{Builder, Expr, Flat};

pub(super) fn register(r: &mut Registry) {
    r.add("reverse", "array<T> -> $0", |c| {
        c.pick(values_of(&c.args[0]), |out: &mut Picks, all: Elements| out.extend(all.rev()))
    });
    r.add("sort_array", "array<orderable>, boolean=true -> $0", |c| {
        let (c, values) = pooled(c, 1)?;
        let keys = Keys::new(&values)?;
        c.pick(&values, |out: &mut Picks, all: Elements, ascends: bool| {
            if ascends {
                push_sorted(out, all, |at| keys.get(at));
            } else {
                push_sorted(out, all, |at| Reverse(keys.get(at)));
            }
        })
    });
    r.add("array_sort", "array<orderable> -> $0", |c| {
        let (c, values) = pooled(c, 1)?;
        let keys = Keys::new(&values)?;
        c.pick(&values, |out: &mut Picks, all: Elements| {
            // Unlike `sort_array`, it puts nulls last.
            push_sorted(out, all, |at| Reverse(keys.get(at).map(Reverse)));
        })
    });
    r.add("slice", "array<T>, int, int -> $0", |c| c.pick(values_of(&c.args[0]), push_slice));
    r.add("flatten", "array<array<T>> -> array<T>?", |c| {
        let inner_lists = values_of(&c.args[0]);
        let inner = Reader::<Elements>::new(inner_lists);
        c.pick(values_of(inner_lists), |out: &mut Picks, mut all: Elements| {
            all.try_for_each(|at| inner.get(at as usize).map(|elements| out.extend(elements)))
        })
    });
    r.add("array_compact", "array<T> -> array<T!>", |c| {
        let lists = Flat::new(&c.args[0])?;
        lists.values.nulls().map_or(Ok(c.args[0].clone()), |nulls| lists.retain(nulls.inner()))
    });
    r.add("array_remove", "array<T>, T -> $0", |c| {
        let (c, values) = pooled(c, 1)?;
        let (keys, unwanted) = (Keys::new(&values)?, Keys::new(&c.args[1])?);
        let lists = Reader::<Elements>::new(&c.args[0]);
        let picks = c.append_rows(|row, out: &mut Picks| {
            let unwanted = unwanted.of_row(row)?;
            out.extend(lists.get(row)?.filter(|at| keys.get(*at) != Some(unwanted)));
            Some(())
        })?;
        picks.into_lists(|picks| take_picks(&values, picks, c.rows))
    });
    r.define("array_append", "array<any>, any", "array_insert(a, -1, b)");
    r.define("array_prepend", "array<any>, any", "array_insert(a, 1, b)");
    r.typed("array_insert", "array<T>, int, T", |_, args| Ok(args[0].ty.relaxed()), insert);
    r.typed("arrays_zip", "array<any>...", zipped_type, |c| zipped(&c.args, c.rows));
}

/// Appends positions in the order of their keys. Equal ones keep their order.
#[inline]
fn push_sorted<K: Ord>(out: &mut Picks, positions: Elements, key_of: impl Fn(u32) -> K) {
    const MOST_RANKED: usize = 8;
    let start = out.len();
    out.extend(positions.clone());
    let sorted = &mut out[start..];
    if sorted.len() > MOST_RANKED {
        return sorted.sort_by_key(|at| key_of(*at));
    }
    // Counting the elements that go before each one has no branch that depends on the data.
    let mut ranks = [0; MOST_RANKED];
    for (later, at) in positions.clone().enumerate().skip(1) {
        let key = key_of(at);
        for (earlier, other) in (positions.start..at).enumerate() {
            let goes_before = key < key_of(other);
            ranks[earlier] += usize::from(goes_before);
            ranks[later] += usize::from(!goes_before);
        }
    }
    positions.zip(ranks).for_each(|(at, rank)| sorted[rank] = at);
}

fn push_slice(out: &mut Picks, all: Elements, start: i64, length: i64) -> Result<()> {
    if start == 0 || length < 0 {
        let rule = "the start counts from 1, and the length must not be negative";
        return Err(bad_argument("slice", rule));
    }
    let skipped = if start > 0 { start - 1 } else { all.len() as i64 + start };
    if let Ok(skipped) = usize::try_from(skipped) {
        out.extend(all.skip(skipped).take(length as usize));
    }
    Ok(())
}

/// `array_insert`. An index beyond an end of the array is reached by adding nulls at that end.
fn insert(c: &Call<'_>) -> Result<ArrayRef> {
    let (c, old_values) = pooled(c, 1)?;
    let items = &c.args[2];
    let values = sizes::concat(&[old_values.clone(), items.clone()], c.rows)?;
    let push_row = |out: &mut Picks, all: Elements, index: i64, item: u32| {
        let distance = checked_elements("array_insert", index.abs())?
            .checked_sub(1)
            .ok_or_else(index_of_zero)?;
        let padding = repeat_n(NULL_PICK, distance.saturating_sub(all.len()));
        let passed = distance.min(all.len()) as u32;
        if index > 0 {
            out.extend((all.start..all.start + passed).chain(padding));
            out.push(item);
            out.extend(all.start + passed..all.end);
        } else {
            out.extend(all.start..all.end - passed);
            out.push(item);
            out.extend(padding.chain(all.end - passed..all.end));
        }
        Ok(())
    };
    let (lists, indices) = (Reader::<Elements>::new(&c.args[0]), Reader::<i64>::new(&c.args[1]));
    let (first_item, last_item) = (old_values.len(), values.len() - 1);
    let picks = c.append_rows(|row, out: &mut Picks| {
        let item = (first_item + row).min(last_item) as u32;
        Some(push_row(out, lists.get(row)?, indices.get(row)?, item))
    })?;
    picks.into_lists(|picks| take_picks(&values, picks, c.rows))
}

/// Joins each row's arrays or maps, which are all the call's arguments, end to end.
pub(crate) fn concat_lists(c: &Call<'_>) -> Result<ArrayRef> {
    let (c, values) = pooled(c, c.args.len())?;
    let lists = Vec::from_iter(c.args.iter().map(Reader::<Elements>::new));
    let picks = c.append_rows(|row, out: &mut Picks| {
        lists.iter().try_for_each(|list| list.get(row).map(|elements| out.extend(elements)))
    })?;
    picks.into_lists(|picks| take_picks(&values, picks, c.rows))
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn zipped_type(_: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let field = |(at, arg): (usize, &Expr)| {
        let name = arg.attr().map_or(at.to_string(), |column| column.name.to_string());
        Field::new(name, arg.ty.element(), true)
    };
    Ok(Type::array(Type::record(args.iter().enumerate().map(field)), false))
}

/// Arrays of structs, with a field from each of `columns`. Shorter arrays are padded with nulls.
pub(crate) fn zipped(columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    let readers = Vec::from_iter(columns.iter().map(Reader::<Elements>::new));
    let longest_of = |row: usize| {
        readers.iter().try_fold(0, |longest, lists| Some(lists.get(row)?.len().max(longest)))
    };
    let lengths = Vec::from_iter((0..rows).map(longest_of));
    let count: usize = lengths.iter().flatten().sum();
    check_column(count * size_of::<u32>(), rows)?;
    let field = |(column, lists): (&ArrayRef, &Reader<'_, Elements>)| {
        let mut picks = Picks::with_capacity(count);
        for (row, length) in lengths.iter().enumerate() {
            if let Some((length, elements)) = length.zip(lists.get(row)) {
                let end = picks.len() + length;
                picks.extend(elements);
                picks.resize(end, NULL_PICK);
            }
        }
        take_picks(values_of(column), picks, rows)
    };
    let fields = columns.iter().zip(&readers).map(field).collect::<Result<_>>()?;
    Ok(lists_of_lengths(&lengths, record(fields, None, count)?))
}
