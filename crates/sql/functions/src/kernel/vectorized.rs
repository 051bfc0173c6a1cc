//! Loops over numbers that have no branch for nulls or errors, and so take a cycle or two a row.
//!
//! An operation here runs on every slot, including the meaningless ones under nulls, so it must
//! not panic. It gives `None` for a value that is out of the ordinary, such as an overflow. The
//! whole batch then gives `None`, and the kernel goes row by row, which knows how to report that.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use firesteel_types::Result;

use super::Call;
use super::outputs::Native;
use crate::nulls;

/// A number that fits a register.
pub(crate) trait Lane: Copy {
    /// A column's numbers, unless one of them does not fit.
    fn all_of(column: &ArrayRef) -> Option<Cow<'_, [Self]>>;
}

impl Lane for f64 {
    fn all_of(column: &ArrayRef) -> Option<Cow<'_, [Self]>> {
        Some(Cow::Borrowed(column.as_primitive::<Float64Type>().values()))
    }
}

/// An integer of any width, or a decimal's digits. Those of most wide decimals fit too.
impl Lane for i64 {
    fn all_of(column: &ArrayRef) -> Option<Cow<'_, [Self]>> {
        Some(match column.data_type() {
            DataType::Int64 => Cow::Borrowed(column.as_primitive::<Int64Type>().values()),
            DataType::Decimal64(..) => {
                Cow::Borrowed(column.as_primitive::<Decimal64Type>().values())
            }
            DataType::Int32 => {
                let ints = column.as_primitive::<Int32Type>().values();
                ints.iter().map(|number| Self::from(*number)).collect()
            }
            _ => {
                let wide = column.as_primitive::<Decimal128Type>().values();
                let (narrow, all_fit) = apply(wide.iter(), |number| Self::try_from(*number).ok());
                return all_fit.then_some(Cow::Owned(narrow));
            }
        })
    }
}

impl Call<'_> {
    /// Applies `operation` to the first argument. It gives `None` if that does for any row.
    #[inline]
    pub(crate) fn vectorized<A: Lane, R: Native>(
        &self,
        operation: impl Fn(A) -> Option<R>,
    ) -> Option<Result<ArrayRef>> {
        let numbers = A::all_of(&self.args[0]).filter(|numbers| numbers.len() == self.rows)?;
        let nulls = self.args[0].nulls().cloned();
        let (results, all_succeeded) = apply(numbers.iter().copied(), &operation);
        let succeeds = |row: usize| operation(numbers[row]).is_some();
        let is_sound = all_succeeded || only_nulls_failed(nulls.as_ref(), succeeds);
        is_sound.then(|| R::into_array(results, nulls, self.ty))
    }

    /// Applies `operation` to the first two arguments. It gives `None` if that does for any row.
    #[inline]
    pub(crate) fn vectorized_pairs<A: Lane, R: Native>(
        &self,
        operation: impl Fn(A, A) -> Option<R>,
    ) -> Option<Result<ArrayRef>> {
        let operands = [&self.args[0], &self.args[1]];
        if operands.iter().any(|operand| operand.null_count() == operand.len()) {
            return Some(Ok(nulls(self.ty, self.rows)));
        }
        let [left_nulls, right_nulls] =
            operands.map(|operand| operand.nulls().filter(|nulls| nulls.null_count() > 0));
        let nulls = NullBuffer::union(left_nulls, right_nulls);
        let (left, right) = (A::all_of(operands[0])?, A::all_of(operands[1])?);
        let (results, all_succeeded) = match (&*left, &*right) {
            (&[x], all) => apply(all.iter(), |y| operation(x, *y)),
            (all, &[y]) => apply(all.iter(), |x| operation(*x, y)),
            (left, right) => apply(left.iter().zip(right), |(x, y)| operation(*x, *y)),
        };
        let at = |numbers: &[A], row: usize| numbers[row.min(numbers.len() - 1)];
        let succeeds = |row: usize| operation(at(&left, row), at(&right, row)).is_some();
        let is_sound = all_succeeded || only_nulls_failed(nulls.as_ref(), succeeds);
        is_sound.then(|| R::into_array(results, nulls, self.ty))
    }

    /// Applies an operation that cannot fail to two floating-point arguments.
    #[inline]
    pub(crate) fn map_doubles<R: Native>(
        &self,
        operation: impl Fn(f64, f64) -> R,
    ) -> Result<ArrayRef> {
        self.vectorized_pairs(|x, y| Some(operation(x, y))).expect("every row has a result")
    }
}

/// The results, and whether every input had one. It never stops early, which would need a branch.
#[inline(always)]
fn apply<A, R: Copy + Default>(
    inputs: impl ExactSizeIterator<Item = A>,
    operation: impl Fn(A) -> Option<R>,
) -> (Vec<R>, bool) {
    let mut results = vec![R::default(); inputs.len()];
    let mut all_succeeded = true;
    for (slot, input) in results.iter_mut().zip(inputs) {
        let result = operation(input);
        all_succeeded &= result.is_some();
        *slot = result.unwrap_or_default();
    }
    (results, all_succeeded)
}

fn only_nulls_failed(nulls: Option<&NullBuffer>, succeeds: impl FnMut(usize) -> bool) -> bool {
    nulls.is_some_and(|nulls| nulls.valid_indices().all(succeeds))
}
