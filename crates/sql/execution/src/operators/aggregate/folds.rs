//! The aggregates whose state is a few numbers. Hash aggregates and windows both compute these.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use bytemuck::Pod;
use firesteel_functions::Primitive;

use super::moments::{Comoments, Shape, Variance};

/// An aggregate that takes its rows one at a time, and whose states can be merged.
///
/// It is never shown a row with a null argument, and its result for no rows is null.
pub(in crate::operators) trait Fold: 'static {
    type Input: Copy;
    /// It is shuffled as 64-bit words, so its size is a multiple of theirs.
    type State: Pod;
    type Output: ArrowPrimitiveType;

    const EMPTY: Self::State;

    /// What gives each row's input from the argument columns.
    fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> Self::Input;
    fn add(state: &mut Self::State, input: Self::Input);
    /// `later` is the state of rows that came after those of `state`.
    fn merge(state: &mut Self::State, later: Self::State);
    fn finish(&self, state: Self::State) -> Option<<Self::Output as ArrowPrimitiveType>::Native>;

    /// The column of results, with this layout. A state of `None` has had no rows.
    fn results(
        &self,
        states: impl Iterator<Item = Option<Self::State>>,
        layout: &DataType,
    ) -> ArrayRef {
        let results: PrimitiveArray<Self::Output> =
            states.map(|state| self.finish(state?)).collect();
        Arc::new(results.with_data_type(layout.clone()))
    }
}

/// Makes something that is generic over a fold, once [`with_fold`] has chosen which.
pub(in crate::operators) trait FoldUser {
    type Made;

    fn make<F: Fold>(self, fold: F) -> Self::Made;
}

/// Gives `user` the fold that computes `primitive` over a first argument of this layout, if any does.
pub(in crate::operators) fn with_fold<U: FoldUser>(
    primitive: Primitive,
    layout: &DataType,
    user: U,
) -> Option<U::Made> {
    Some(match (primitive, layout) {
        (Primitive::Count, _) => user.make(Count),
        (Primitive::Sum, DataType::Float64) => user.make(DoubleSum),
        (Primitive::Min, DataType::Float64) => user.make(DoubleMin),
        (Primitive::Max, DataType::Float64) => user.make(DoubleMax),
        (Primitive::Product, _) => user.make(Product),
        (Primitive::Variance { of_sample }, _) => user.make(Variance { of_sample }),
        (Primitive::Skewness, _) => user.make(Shape::Skewness),
        (Primitive::Kurtosis, _) => user.make(Shape::Kurtosis),
        (Primitive::Covariance { of_sample }, _) => user.make(Comoments::Covariance { of_sample }),
        (Primitive::Correlation, _) => user.make(Comoments::Correlation),
        (_, DataType::Int32) => with_integer_fold::<Int32Type, U>(primitive, user)?,
        (_, DataType::Int64) => with_integer_fold::<Int64Type, U>(primitive, user)?,
        (_, DataType::Decimal64(..)) => with_integer_fold::<Decimal64Type, U>(primitive, user)?,
        (_, DataType::Decimal128(..)) => with_integer_fold::<Decimal128Type, U>(primitive, user)?,
        _ => return None,
    })
}

fn with_integer_fold<T: Integers, U: FoldUser>(primitive: Primitive, user: U) -> Option<U::Made> {
    Some(match primitive {
        Primitive::ExactSum => user.make(ExactSum::<T>(PhantomData)),
        Primitive::Sum => user.make(Reduce::<T, WrappingSum>(PhantomData)),
        Primitive::Min => user.make(Reduce::<T, Least>(PhantomData)),
        Primitive::Max => user.make(Reduce::<T, Greatest>(PhantomData)),
        Primitive::BitAnd => user.make(Reduce::<T, BitAnd>(PhantomData)),
        Primitive::BitOr => user.make(Reduce::<T, BitOr>(PhantomData)),
        Primitive::BitXor => user.make(Reduce::<T, BitXor>(PhantomData)),
        _ => return None,
    })
}

/// Reads the rows of a column of numbers.
pub(super) fn number_reader<T: ArrowPrimitiveType>(
    column: &ArrayRef,
) -> impl Fn(usize) -> T::Native {
    let values: &[T::Native] = column.as_primitive::<T>().values();
    move |row| values[row]
}

struct Count;

impl Fold for Count {
    type Input = ();
    type State = i64;
    type Output = Int64Type;

    const EMPTY: i64 = 0;

    fn reader(_: &[ArrayRef]) -> impl Fn(usize) {
        |_| ()
    }

    fn add(count: &mut i64, (): ()) {
        *count += 1;
    }

    fn merge(count: &mut i64, later: i64) {
        *count += later;
    }

    fn finish(&self, count: i64) -> Option<i64> {
        Some(count)
    }
}

/// Declares a fold of doubles that one function combines.
macro_rules! double_fold {
    ($name:ident, $empty:expr, $combine:expr) => {
        struct $name;

        impl Fold for $name {
            type Input = f64;
            type State = f64;
            type Output = Float64Type;

            const EMPTY: f64 = $empty;

            fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> f64 {
                number_reader::<Float64Type>(&arguments[0])
            }

            fn add(total: &mut f64, number: f64) {
                Self::merge(total, number);
            }

            fn merge(total: &mut f64, later: f64) {
                *total = $combine(*total, later);
            }

            fn finish(&self, total: f64) -> Option<f64> {
                Some(total)
            }
        }
    };
}

double_fold!(DoubleSum, 0.0, std::ops::Add::add);
double_fold!(Product, 1.0, std::ops::Mul::mul);
double_fold!(DoubleMin, f64::NAN, lesser_double);
double_fold!(DoubleMax, f64::NEG_INFINITY, greater_double);

/// As in Spark, NaN is above every number, and the earlier of 0.0 and -0.0 is kept.
fn lesser_double(earlier: f64, later: f64) -> f64 {
    if later < earlier || earlier.is_nan() { later } else { earlier }
}

fn greater_double(earlier: f64, later: f64) -> f64 {
    if later > earlier || later.is_nan() { later } else { earlier }
}

/// A layout that stores integers.
trait Integers: ArrowPrimitiveType<Native: Into<i128>> {
    /// Its native type, or one of 64 bits if that is narrower.
    type Wide: Word + From<Self::Native>;

    fn narrowed(wide: Self::Wide) -> Self::Native;
}

macro_rules! integers {
    ($($layout:ty: $wide:ty),*) => {$(
        impl Integers for $layout {
            type Wide = $wide;

            fn narrowed(wide: $wide) -> Self::Native {
                wide as Self::Native
            }
        }
    )*};
}

integers!(Int32Type: i64, Int64Type: i64, Decimal64Type: i64, Decimal128Type: i128);

/// A sum of integers in 128 bits, which remembers an overflow.
struct ExactSum<T>(PhantomData<T>);

/// Stands for a sum that has overflowed. No decimal of 38 digits has this value.
const OVERFLOWED: i128 = i128::MAX;

impl<T: Integers> Fold for ExactSum<T> {
    type Input = T::Native;
    type State = i128;
    type Output = Decimal128Type;

    const EMPTY: i128 = 0;

    fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> T::Native {
        number_reader::<T>(&arguments[0])
    }

    fn add(total: &mut i128, number: T::Native) {
        // It would take 2^64 rows of narrower numbers to overflow.
        if size_of::<T::Native>() < size_of::<i128>() {
            *total += number.into();
        } else {
            Self::merge(total, number.into());
        }
    }

    fn merge(total: &mut i128, later: i128) {
        let has_overflowed = *total == OVERFLOWED || later == OVERFLOWED;
        *total = total.checked_add(later).filter(|_| !has_overflowed).unwrap_or(OVERFLOWED);
    }

    fn finish(&self, total: i128) -> Option<i128> {
        Some(total)
    }
}

/// An integer that is a state.
trait Word:
    Pod
    + Ord
    + std::ops::BitAnd<Output = Self>
    + std::ops::BitOr<Output = Self>
    + std::ops::BitXor<Output = Self>
{
    const LOWEST: Self;
    const HIGHEST: Self;
    const NO_BITS: Self;
    const ALL_BITS: Self;

    fn wrapping_sum(self, other: Self) -> Self;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            const NO_BITS: Self = 0;
            const ALL_BITS: Self = -1;

            fn wrapping_sum(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
        }
    )*};
}

words!(i64, i128);

/// An associative operation on integers, and the value that it leaves any other unchanged by.
trait Operation<W>: 'static {
    const IDENTITY: W;

    fn apply(left: W, right: W) -> W;
}

macro_rules! operations {
    ($($name:ident: $identity:ident, $apply:path;)*) => {$(
        struct $name;

        impl<W: Word> Operation<W> for $name {
            const IDENTITY: W = W::$identity;

            fn apply(left: W, right: W) -> W {
                $apply(left, right)
            }
        }
    )*};
}

operations! {
    WrappingSum: NO_BITS, Word::wrapping_sum;
    Least: HIGHEST, Ord::min;
    Greatest: LOWEST, Ord::max;
    BitAnd: ALL_BITS, std::ops::BitAnd::bitand;
    BitOr: NO_BITS, std::ops::BitOr::bitor;
    BitXor: NO_BITS, std::ops::BitXor::bitxor;
}

/// Combines integers with one operation. The result has their layout.
struct Reduce<T, O>(PhantomData<(T, O)>);

impl<T: Integers, O: Operation<T::Wide>> Fold for Reduce<T, O> {
    type Input = T::Native;
    type State = T::Wide;
    type Output = T;

    const EMPTY: T::Wide = O::IDENTITY;

    fn reader(arguments: &[ArrayRef]) -> impl Fn(usize) -> T::Native {
        number_reader::<T>(&arguments[0])
    }

    fn add(state: &mut T::Wide, number: T::Native) {
        Self::merge(state, T::Wide::from(number));
    }

    fn merge(state: &mut T::Wide, later: T::Wide) {
        *state = O::apply(*state, later);
    }

    fn finish(&self, state: T::Wide) -> Option<T::Native> {
        Some(T::narrowed(state))
    }
}
