//! Arrays as sets. A result keeps the order in which its elements first come.

use arrow::array::ArrayRef;
use firesteel_types::Result;

use super::pooled;
use crate::kernel::{Call, Elements, Picks};
use crate::keys::{Distinct, Keys};
use crate::registry::Registry;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.rule("array_distinct", "array<T>", |b, args| of_sets(b, "__distinct", args));
    r.rule("array_union", "array<T>, array<T>", |b, args| of_sets(b, "__union", args));
    r.rule("array_intersect", "array<T>, array<T>", |b, args| of_sets(b, "__intersect", args));
    r.rule("array_except", "array<T>, array<T>", |b, args| of_sets(b, "__except", args));
    r.add("__distinct", "array<T> -> $0", |c| {
        let (c, values) = pooled(c, 1)?;
        let (keys, mut seen) = (Keys::new(&values)?, Distinct::default());
        c.pick(&values, |out: &mut Picks, all: Elements| push_distinct(out, all, &keys, &mut seen))
    });
    r.add("__union", "array<T>, array<T> -> array<T>", |c| {
        let (c, values) = pooled(c, 2)?;
        let (keys, mut seen) = (Keys::new(&values)?, Distinct::default());
        c.pick(&values, |out: &mut Picks, left: Elements, right: Elements| {
            push_distinct(out, left.chain(right), &keys, &mut seen);
        })
    });
    r.add("__intersect", "array<T>, array<T> -> array<T>", |c| keep_by_membership(c, true));
    r.add("__except", "array<T>, array<T> -> $0", |c| keep_by_membership(c, false));
    r.add("arrays_overlap", "array<T>, array<T> -> boolean?", overlap);
}

/// A set holds each element in its normal form, so -0.0 comes out as 0.0.
fn of_sets(b: &Builder, operation: &str, args: Vec<Expr>) -> Result<Expr> {
    b.call(operation, args.into_iter().map(|arg| b.key(arg)).collect::<Result<Vec<_>>>()?)
}

/// Appends the position of the first of each distinct element.
#[inline]
fn push_distinct<'a>(
    out: &mut Picks,
    positions: impl Iterator<Item = u32>,
    keys: &'a Keys,
    seen: &mut Distinct<'a>,
) {
    seen.clear();
    out.extend(positions.filter(|at| seen.add(keys.get(*at)).is_none()));
}

/// The elements of one array as a set. That of a constant array is made only once.
#[derive(Default)]
struct Members<'a> {
    positions: Elements,
    set: Distinct<'a>,
}

impl<'a> Members<'a> {
    #[inline]
    fn of(&mut self, positions: Elements, keys: &'a Keys) -> &Distinct<'a> {
        if positions != self.positions {
            self.set.clear();
            positions.clone().for_each(|at| _ = self.set.add(keys.get(at)));
            self.positions = positions;
        }
        &self.set
    }
}

/// The distinct elements of the first array that are in the second, or those that are not.
fn keep_by_membership(c: &Call<'_>, keeps_members: bool) -> Result<ArrayRef> {
    let (c, values) = pooled(c, 2)?;
    let keys = Keys::new(&values)?;
    let (mut seen, mut members) = (Distinct::default(), Members::default());
    c.pick(&values, |out: &mut Picks, left: Elements, right: Elements| {
        let right = members.of(right, &keys);
        let kept = left.filter(|at| right.find(keys.get(*at)).is_some() == keeps_members);
        push_distinct(out, kept, &keys, &mut seen);
    })
}

fn overlap(c: &Call<'_>) -> Result<ArrayRef> {
    let (mut c, values) = pooled(c, 2)?;
    // The second is the one that becomes a set, so it should be the constant.
    if c.args[0].len() < c.args[1].len() {
        c.args.swap(0, 1);
    }
    let (keys, mut members) = (Keys::new(&values)?, Members::default());
    c.map(|left: Elements, right: Elements| {
        if left.is_empty() || right.is_empty() {
            return Some(false);
        }
        let right = members.of(right, &keys);
        let mut left = left.map(|at| keys.get(at));
        if left.clone().any(|key| key.is_some() && right.find(key).is_some()) {
            return Some(true);
        }
        // Where nothing was found, a null might have been it.
        (right.find(None).is_none() && left.all(|key| key.is_some())).then_some(false)
    })
}
