//! Arrays.
//!
//! A column of arrays is one column of elements, and the offsets at which the rows start. These
//! functions never take an element out. They compare elements by their [`Keys`](crate::keys::Keys),
//! choose positions, and copy the chosen elements of the whole batch at once. So one kernel serves
//! every type of element.

mod lookups;
mod reshaping;
mod sets;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::interleave;
use firesteel_types::{Result, Type};

pub(super) use self::lookups::{first_matches, index_of_zero};
pub(super) use self::reshaping::{concat_lists, zipped};
use super::strings::Joiner;
use crate::arrays::list;
use crate::buffer::TextBuffer;
use crate::coercion::Text;
use crate::kernel::{Call, Elements, Pieces};
use crate::properties::Cost;
use crate::registry::Registry;
use crate::{Builder, Expr, Flat, nulls, sizes};

pub(super) fn register(r: &mut Registry) {
    r.typed("array", "any... -> !", array_type, |c| {
        let values = row_by_row(&c.args, c.rows, &c.ty.element())?;
        Ok(list(OffsetBuffer::from_repeated_length(c.args.len(), c.rows), values, None))
    });
    for signature in ["array<any> -> int", "map<any, any> -> int"] {
        r.add("__size", signature, |c| {
            Ok(Arc::new(arrow::compute::kernels::length::length(&c.args[0])?))
        })
        .infallible()
        .costs(Cost::Low);
    }
    r.define("array_size", "array<any>", "__size(a)");
    r.rule("size cardinality", "any", |b, args| {
        let has_a_size = b.settings().null_has_a_size;
        b.expand(if has_a_size { "coalesce(__size(a), -1)" } else { "__size(a)" }, &args)
    });
    r.add("array_join", "array<string>, string -> string", |c| {
        let texts = Pieces::new(values_of(&c.args[0]));
        c.write(|out: &mut Vec<u8>, elements: Elements, separator: &[u8]| {
            write_joined(out, &texts, elements, separator, None)
        })
    });
    r.add("array_join", "array<string>, string, string -> string", |c| {
        let texts = Pieces::new(values_of(&c.args[0]));
        c.write(|out: &mut Vec<u8>, elements: Elements, separator: &[u8], for_null: &[u8]| {
            write_joined(out, &texts, elements, separator, Some(for_null))
        })
    });
    lookups::register(r);
    reshaping::register(r);
    sets::register(r);
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn array_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    let element = b.unify("array", args.iter_mut(), Text::Promoted)?;
    Ok(Type::array(element, args.iter().any(|arg| arg.nullable)))
}

/// The first row of each of `columns`, then the second of each, and so on.
pub(super) fn row_by_row(columns: &[ArrayRef], rows: usize, ty: &Type) -> Result<ArrayRef> {
    if columns.is_empty() {
        return Ok(nulls(ty, 0));
    }
    let last_rows = Vec::from_iter(columns.iter().map(|column| column.len() - 1));
    let mut sources = Vec::with_capacity(rows * columns.len());
    for row in 0..rows {
        sources.extend(last_rows.iter().map(|last| row.min(*last)).enumerate());
    }
    Ok(interleave(&Vec::from_iter(columns.iter().map(|column| &**column)), &sources)?)
}

/// The column that the [`Elements`] of a column of lists are positions in.
pub(super) fn values_of(lists: &ArrayRef) -> &ArrayRef {
    lists.as_list::<i32>().values()
}

/// Puts the elements of the call's first `count` arguments into one column, with nothing else.
///
/// It gives that column, and the same call with arguments whose [`Elements`] are positions in it.
fn pooled<'a>(c: &Call<'a>, count: usize) -> Result<(Call<'a>, ArrayRef)> {
    let lists = c.args[..count].iter().map(Flat::new).collect::<Result<Vec<_>>>()?;
    let pool = match &lists[..] {
        [only] => only.values.clone(),
        _ => sizes::concat(&Vec::from_iter(lists.iter().map(|it| it.values.clone())), c.rows)?,
    };
    let mut args = c.args.clone();
    let mut start = 0;
    for (arg, flat) in args.iter_mut().zip(lists) {
        let offsets = OffsetBuffer::new(flat.offsets.iter().map(|offset| offset + start).collect());
        *arg = list(offsets, pool.clone(), flat.nulls);
        start += flat.values.len() as i32;
    }
    Ok((c.with_args(args), pool))
}

/// Null elements are left out, unless there is text to write for them.
#[inline]
fn write_joined(
    out: &mut Vec<u8>,
    texts: &Pieces<'_>,
    elements: Elements,
    separator: &[u8],
    for_null: Option<&[u8]>,
) -> Result<()> {
    let mut joiner = Joiner::new("array_join", separator);
    joiner.check_room(elements.len())?;
    for text in elements.map(|at| texts.get(at as usize)) {
        if text.is_some() || for_null.is_some() {
            joiner.start_part(out)?;
        }
        match text {
            Some(text) => text.push_to(out),
            None => out.push_short(for_null.unwrap_or_default()),
        }
    }
    Ok(())
}
