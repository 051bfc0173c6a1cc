//! How a closure's parameters are read from arrays.
//!
//! | Parameter | Reads |
//! |---|---|
//! | `bool`, `f64`, `&str` | Booleans, floats and doubles, strings |
//! | `i64` | Any integer, date, timestamp or interval of one number |
//! | `i128` | A decimal's digits, without the point |
//! | `&[u8]` | Binary values or strings |
//! | `[i64; 3]` | An interval of any kind, as months, days and microseconds |
//! | `Elements` | Where an array's elements or a map's entries are among the column's values |
//! | `Value`, `Vec<Value>` | Anything, at the price of allocating for every row |
//! | `Option` of any of those | The same, and null as `None` |

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use firesteel_types::interval::DAY;
use firesteel_types::{Result, Value};

use super::{Call, Items, Outcome, Output, Ragged};
use crate::arrays::byte_parts;
use crate::buffer::TextBuffer;
use crate::value_at;

/// The positions of one row's elements among the values of a column of lists.
pub(crate) type Elements = Range<u32>;

/// A type that a closure's parameter may have.
pub(crate) trait Input<'a>: Sized {
    /// The array's buffers, which are found once for a batch.
    type View: Copy;
    fn view(array: &'a ArrayRef) -> Self::View;
    /// The value of a row that is not null.
    fn read(view: Self::View, row: usize) -> Self;
    /// What stands for null, if the closure should be called for it.
    fn null() -> Option<Self> {
        None
    }
}

/// The numbers of a column whose type has two layouts.
#[derive(Clone, Copy)]
pub(crate) enum Numbers<'a, Narrow, Wide> {
    Narrow(&'a [Narrow]),
    Wide(&'a [Wide]),
}

impl<Narrow: Copy + Into<Wide>, Wide: Copy> Numbers<'_, Narrow, Wide> {
    #[inline]
    fn get(self, row: usize) -> Wide {
        match self {
            Self::Narrow(numbers) => numbers[row].into(),
            Self::Wide(numbers) => numbers[row],
        }
    }
}

/// Each entry has a parameter's type, its view, how to make the view, and how to read a row.
macro_rules! inputs {
    ($($ty:ty: $view:ty = |$array:ident| $open:expr, |$seen:pat_param, $row:ident| $read:expr;)*) => {$(
        impl<'a> Input<'a> for $ty {
            type View = $view;
            fn view($array: &'a ArrayRef) -> $view {
                $open
            }
            #[inline]
            fn read($seen: $view, $row: usize) -> Self {
                $read
            }
        }
    )*};
}

inputs! {
    bool: &'a BooleanBuffer =
        |array| array.as_boolean().values(),
        |flags, row| flags.value(row);
    i64: Numbers<'a, i32, i64> =
        |array| match array.as_primitive_opt::<Int64Type>() {
            Some(longs) => Numbers::Wide(longs.values()),
            None => Numbers::Narrow(array.as_primitive::<Int32Type>().values()),
        },
        |numbers, row| numbers.get(row);
    i128: Numbers<'a, i64, i128> =
        |array| match array.as_primitive_opt::<Decimal128Type>() {
            Some(wide) => Numbers::Wide(wide.values()),
            None => Numbers::Narrow(array.as_primitive::<Decimal64Type>().values()),
        },
        |numbers, row| numbers.get(row);
    f64: &'a [f64] =
        |array| array.as_primitive::<Float64Type>().values(),
        |numbers, row| numbers[row];
    &'a str: &'a StringArray =
        |array| array.as_string(),
        |texts, row| texts.value(row);
    &'a [u8]: (&'a [i32], &'a [u8]) =
        |array| byte_parts(array),
        |(offsets, bytes), row| &bytes[offsets[row] as usize..offsets[row + 1] as usize];
    Elements: &'a [i32] =
        |array| array.as_list::<i32>().value_offsets(),
        |offsets, row| offsets[row] as u32..offsets[row + 1] as u32;
    Value: &'a ArrayRef =
        |array| array,
        |array, row| value_at(array, row);
    Vec<Value>: &'a ArrayRef =
        |array| array,
        |array, row| value_at(array, row).into_items();
}

/// The numbers of a column of intervals.
#[derive(Clone, Copy)]
pub(crate) enum Intervals<'a> {
    YearMonth(&'a [i32]),
    DayTime(&'a [i64]),
    Calendar { months: &'a [i32], days: &'a [i32], micros: &'a [i64] },
}

impl<'a> Input<'a> for [i64; 3] {
    type View = Intervals<'a>;

    fn view(array: &'a ArrayRef) -> Intervals<'a> {
        let ints = |array: &'a ArrayRef| &array.as_primitive::<Int32Type>().values()[..];
        let longs = |array: &'a ArrayRef| &array.as_primitive::<Int64Type>().values()[..];
        match (array.data_type(), array.as_struct_opt().map(|parts| parts.columns())) {
            (_, Some([months, days, micros])) => Intervals::Calendar {
                months: ints(months),
                days: ints(days),
                micros: longs(micros),
            },
            (DataType::Int64, _) => Intervals::DayTime(longs(array)),
            (DataType::Int32, _) => Intervals::YearMonth(ints(array)),
            // A bare NULL has no row to read.
            _ => Intervals::YearMonth(&[]),
        }
    }

    #[inline]
    fn read(view: Intervals<'a>, row: usize) -> Self {
        match view {
            Intervals::YearMonth(months) => [months[row].into(), 0, 0],
            Intervals::DayTime(micros) => [0, micros[row] / DAY, micros[row] % DAY],
            Intervals::Calendar { months, days, micros } => {
                [months[row].into(), days[row].into(), micros[row]]
            }
        }
    }
}

impl<'a, T: Input<'a>> Input<'a> for Option<T> {
    type View = T::View;
    fn view(array: &'a ArrayRef) -> T::View {
        T::view(array)
    }
    #[inline]
    fn read(view: T::View, row: usize) -> Self {
        Some(T::read(view, row))
    }
    fn null() -> Option<Self> {
        Some(None)
    }
}

/// Reads one argument, row by row. A constant gives its one value for every row.
pub(crate) struct Reader<'a, T: Input<'a>> {
    view: T::View,
    nulls: Option<&'a NullBuffer>,
    /// Zero for a constant, and otherwise all ones, so that choosing a row needs no branch.
    row_mask: usize,
}

impl<'a, T: Input<'a>> Reader<'a, T> {
    pub(crate) fn new(array: &'a ArrayRef) -> Self {
        Self {
            view: T::view(array),
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0),
            row_mask: if array.len() == 1 { 0 } else { usize::MAX },
        }
    }

    /// The row's value, or `None` for null.
    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Option<T> {
        let row = row & self.row_mask;
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            T::null()
        } else {
            Some(T::read(self.view, row))
        }
    }
}

/// A closure from one row's arguments to its result.
pub(crate) trait Body<'a, Arguments> {
    fn run(self, call: &'a Call<'_>) -> Result<ArrayRef>;
}

/// A closure that takes a buffer and one row's arguments, and appends the row's result.
pub(crate) trait AppendingBody<'a, Buffer, Arguments> {
    fn run(self, call: &'a Call<'_>) -> Result<Ragged<Buffer>>;
}

/// Implements both traits for closures with each of these lists of parameters.
macro_rules! bodies {
    ($(($($ty:ident $at:tt),+))*) => {$(
        impl<'a, $($ty: Input<'a>,)+ R: Output, Function> Body<'a, ($($ty,)+)> for Function
        where
            Function: FnMut($($ty),+) -> R,
        {
            fn run(mut self, call: &'a Call<'_>) -> Result<ArrayRef> {
                let readers = ($(Reader::<$ty>::new(&call.args[$at]),)+);
                call.fill(move |row| Some(self($(readers.$at.get(row)?),+)))
            }
        }

        impl<'a, $($ty: Input<'a>,)+ Buffer: Items, R: Outcome, Function>
            AppendingBody<'a, Buffer, ($($ty,)+)> for Function
        where
            Function: FnMut(&mut Buffer, $($ty),+) -> R,
        {
            fn run(mut self, call: &'a Call<'_>) -> Result<Ragged<Buffer>> {
                let readers = ($(Reader::<$ty>::new(&call.args[$at]),)+);
                call.append_rows(move |row, out| Some(self(out, $(readers.$at.get(row)?),+)))
            }
        }
    )*};
}

bodies! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
}

/// Reads strings or binary values that will only be copied, which it does quicker than a slice can.
pub(crate) struct Pieces<'a> {
    offsets: &'a [i32],
    bytes: &'a [u8],
    nulls: Option<&'a NullBuffer>,
    row_mask: usize,
}

/// One value of [`Pieces`].
pub(crate) struct Piece<'a> {
    source: &'a [u8],
    part: Range<usize>,
}

impl<'a> Pieces<'a> {
    pub(crate) fn new(array: &'a ArrayRef) -> Self {
        let Reader { view: (offsets, bytes), nulls, row_mask } = Reader::<&[u8]>::new(array);
        Self { offsets, bytes, nulls, row_mask }
    }

    /// The row's value, or `None` for null.
    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Option<Piece<'a>> {
        let row = row & self.row_mask;
        let part = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        let is_present = self.nulls.is_none_or(|nulls| nulls.is_valid(row));
        is_present.then_some(Piece { source: self.bytes, part })
    }
}

impl Piece<'_> {
    /// Appends it to a buffer.
    #[inline(always)]
    pub(crate) fn push_to(self, out: &mut Vec<u8>) {
        out.push_part(self.source, self.part);
    }
}
