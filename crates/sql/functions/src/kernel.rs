//! Lets a function be written for one row, and compiles it into a loop over arrays.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use firesteel_parser::ast::Mode;
use firesteel_types::{Error, ErrorKind, Result, Type, Value};

use crate::arrays::wide_decimals;
use crate::calendar::Zone;
use crate::sizes::{self, is_too_large, too_large};
use crate::{Env, Expr, ExprKind, Frame, build, physical, repeat, value_at};

/// A row of text or arrays can take long, so a loop over such rows is cancelled this finely.
const ROWS_BETWEEN_CHECKS: usize = 64;

pub(crate) type Kernel = fn(&Call<'_>) -> Result<ArrayRef>;

/// A function's arguments. Each has `rows` rows, or one if it is constant.
pub(crate) struct Call<'a> {
    pub(crate) args: Vec<ArrayRef>,
    pub(crate) types: Vec<&'a Type>,
    pub(crate) ty: &'a Type,
    pub(crate) rows: usize,
    pub(crate) env: &'a Env,
    pub(crate) site: Option<(&'a Expr, &'a Frame<'a>)>,
}

impl Call<'_> {
    /// Calls `body` for each row. A null argument gives null, unless `body` takes it as an `Option`.
    #[inline]
    pub(crate) fn map<'s, A>(&'s self, body: impl Body<'s, A>) -> Result<ArrayRef> {
        body.run(self)
    }

    /// For any number of arguments of any type, nulls included.
    pub(crate) fn map_all(
        &self,
        mut body: impl FnMut(Vec<Value>) -> Result<Value>,
    ) -> Result<ArrayRef> {
        self.fill(|row| {
            Some(body(self.args.iter().map(|arg| value_at(arg, row.min(arg.len() - 1))).collect()))
        })
    }

    /// The same, but a null argument gives null.
    pub(crate) fn map_present(
        &self,
        mut body: impl FnMut(Vec<Value>) -> Result<Value>,
    ) -> Result<ArrayRef> {
        self.map_all(
            |values| if values.iter().any(Value::is_null) { Ok(Value::Null) } else { body(values) },
        )
    }

    #[inline]
    pub(crate) fn fill<R: Output>(
        &self,
        mut row: impl FnMut(usize) -> Option<R>,
    ) -> Result<ArrayRef> {
        let mut column = R::Column::new(self.rows);
        // Only an expression's caller knows to try again with fewer rows.
        let most_bytes = self.site.map_or(usize::MAX, |_| sizes::most_bytes_for(self.rows));
        let stride = self.rows_between_checks();
        for start in (0..self.rows).step_by(stride) {
            self.check_cancelled()?;
            for at in start..self.rows.min(start + stride) {
                if column.bytes() > most_bytes {
                    return Err(too_large());
                }
                if let Err(error) = row(at).push(&mut column) {
                    self.forgive(error)?;
                    column.push_null();
                }
            }
        }
        column.finish(self.ty)
    }

    fn rows_between_checks(&self) -> usize {
        let may_be_slow =
            self.ty.is_nested() || self.args.iter().any(|arg| sizes::is_variable(arg.data_type()));
        if may_be_slow { ROWS_BETWEEN_CHECKS } else { self.rows.max(1) }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        self.site.map_or(Ok(()), |(_, frame)| frame.place.check_cancelled())
    }

    #[cold]
    fn forgive(&self, error: Error) -> Result<()> {
        match (self.env.mode, error.kind()) {
            // A null must come from the data, and not from a limit of ours.
            _ if is_too_large(&error) => Err(error),
            (Mode::Try, ErrorKind::Runtime | ErrorKind::Invalid)
            | (Mode::Legacy, ErrorKind::Invalid) => Ok(()),
            _ => Err(with_ansi_setting(error)),
        }
    }

    pub(crate) fn is_legacy(&self) -> bool {
        self.env.mode == Mode::Legacy
    }

    pub(crate) fn full(&self, at: usize) -> Result<ArrayRef> {
        if self.args[at].len() != self.rows {
            sizes::check_merged(&self.args[at..=at], self.rows)?;
        }
        repeat(&self.args[at], self.rows)
    }

    /// The value of an argument that the function demands be constant.
    pub(crate) fn constant(&self, at: usize) -> Value {
        value_at(&self.args[at], 0)
    }

    /// The zone in which a value of `ty` has its fields.
    pub(crate) fn zone_for(&self, ty: &Type) -> Result<Zone> {
        if *ty == Type::TimestampNtz { Ok(Zone::UTC) } else { self.env.zone() }
    }

    pub(crate) fn site(&self) -> (&Expr, &Frame<'_>) {
        self.site.expect("only casts are called outside an expression")
    }

    /// Evaluates the lambda that is argument `at`. Each set of parameters belongs to one of `rows`.
    pub(crate) fn apply(
        &self,
        at: usize,
        parameters: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        match self.apply_at_once(at, parameters, rows) {
            // Each element gets a copy of the columns that the lambda reads.
            Err(error) if is_too_large(&error) && rows.len() > 1 => {
                let apply_to = |start: usize, count: usize| {
                    let some = Vec::from_iter(parameters.iter().map(|it| it.slice(start, count)));
                    self.apply(at, &some, &rows.slice(start, count))
                };
                let half = rows.len() / 2;
                sizes::concat(&[apply_to(0, half)?, apply_to(half, rows.len() - half)?], self.rows)
            }
            results => results,
        }
    }

    fn apply_at_once(
        &self,
        at: usize,
        parameters: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        self.check_cancelled()?;
        let (expr, frame) = self.site();
        let lambda = &expr.args[at];
        let ExprKind::Lambda(own) = &lambda.kind else {
            unreachable!("the signature demands a lambda")
        };
        let mut inner = frame.select(rows, lambda)?;
        own.iter().zip(parameters).for_each(|(attr, column)| inner.insert(attr, column.clone()));
        inner.column(&lambda.args[0])
    }
}

/// Names the setting that turns an error into a null, in the parameter that Spark has for that.
/// It is added only to errors that are raised, since a forgiven one should cost little.
fn with_ansi_setting(error: Error) -> Error {
    const SETTING: &str = "\"spark.sql.ansi.enabled\"";
    match error.class() {
        "DIVIDE_BY_ZERO" | "REMAINDER_BY_ZERO" | "ARITHMETIC_OVERFLOW" => {
            error.with("config", SETTING)
        }
        "CAST_INVALID_INPUT" | "CAST_OVERFLOW" => error.with("ansiConfig", SETTING),
        _ => error,
    }
}

/// Keeps what was made from the last text, such as a pattern, which is usually the next one too.
pub(crate) struct Memo<T>(Option<(String, T)>, fn(&str) -> Result<T>);

impl<T> Memo<T> {
    pub(crate) fn new(make: fn(&str) -> Result<T>) -> Self {
        Self(None, make)
    }

    pub(crate) fn get(&mut self, text: &str) -> Result<&T> {
        if self.0.as_ref().is_none_or(|(known, _)| known != text) {
            self.0 = Some((text.to_owned(), self.1(text)?));
        }
        Ok(&self.0.as_ref().expect("it has just been made").1)
    }
}

pub(crate) trait Input<'a>: Sized {
    type View: Copy;
    fn view(array: &'a ArrayRef) -> Self::View;
    fn read(view: Self::View, row: usize) -> Self;
    fn null() -> Option<Self> {
        None
    }
}

macro_rules! inputs {
    ($($ty:ty: $view:ty = |$array:ident| $open:expr, |$seen:ident, $row:ident| $read:expr;)*) => {$(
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
    bool: &'a BooleanBuffer = |array| array.as_boolean().values(), |flags, row| flags.value(row);
    i64: Result<&'a [i64], &'a [i32]> = |array| match array.as_primitive_opt::<Int64Type>() {
        Some(longs) => Ok(longs.values()),
        None => Err(array.as_primitive::<Int32Type>().values()),
    }, |numbers, row| numbers.map_or_else(|ints| ints[row].into(), |longs| longs[row]);
    f64: &'a [f64] = |array| array.as_primitive::<Float64Type>().values(), |numbers, row| numbers[row];
    i128: Result<&'a [i128], &'a [i64]> = |array| match array.as_primitive_opt::<Decimal128Type>() {
        Some(wide) => Ok(wide.values()),
        None => Err(array.as_primitive::<Decimal64Type>().values()),
    }, |numbers, row| numbers.map_or_else(|narrow| narrow[row].into(), |wide| wide[row]);
    &'a str: &'a StringArray = |array| array.as_string(), |texts, row| texts.value(row);
    &'a [u8]: Result<&'a BinaryArray, &'a StringArray> = |array| array.as_binary_opt().ok_or_else(|| array.as_string()),
        |all, row| all.map_or_else(|texts| texts.value(row).as_bytes(), |bytes| bytes.value(row));
    Value: &'a ArrayRef = |array| array, |array, row| value_at(array, row);
    Vec<Value>: &'a ArrayRef = |array| array, |array, row| value_at(array, row).into_items();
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

pub(crate) struct Reader<'a, T: Input<'a>> {
    view: T::View,
    nulls: Option<&'a NullBuffer>,
    /// Zero for a constant.
    mask: usize,
}

impl<'a, T: Input<'a>> Reader<'a, T> {
    pub(crate) fn new(array: &'a ArrayRef) -> Self {
        Self {
            view: T::view(array),
            nulls: array.nulls(),
            mask: if array.len() == 1 { 0 } else { usize::MAX },
        }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<T> {
        let row = row & self.mask;
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            T::null()
        } else {
            Some(T::read(self.view, row))
        }
    }
}

pub(crate) trait Body<'a, Arguments> {
    fn run(self, call: &'a Call<'_>) -> Result<ArrayRef>;
}

macro_rules! bodies {
    ($(($($ty:ident $at:tt),+))*) => {$(
        impl<'a, $($ty: Input<'a>,)+ R: Output, Function: FnMut($($ty),+) -> R> Body<'a, ($($ty,)+)> for Function {
            fn run(mut self, call: &'a Call<'_>) -> Result<ArrayRef> {
                let readers = ($(Reader::<$ty>::new(&call.args[$at]),)+);
                call.fill(|row| Some(self($(readers.$at.get(row)?),+)))
            }
        }
    )*};
}

bodies! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
}

pub(crate) trait Output {
    type Column: Column;
    fn push(self, column: &mut Self::Column) -> Result<()>;
}

pub(crate) trait Column {
    fn new(rows: usize) -> Self;
    fn push_null(&mut self);
    /// The size of its values so far, if they vary in size.
    fn bytes(&self) -> usize {
        0
    }
    fn finish(self, ty: &Type) -> Result<ArrayRef>;
}

impl<T: Output> Output for Option<T> {
    type Column = T::Column;
    #[inline]
    fn push(self, column: &mut T::Column) -> Result<()> {
        match self {
            Some(value) => return value.push(column),
            None => column.push_null(),
        }
        Ok(())
    }
}

impl<T: Output> Output for Result<T> {
    type Column = T::Column;
    #[inline]
    fn push(self, column: &mut T::Column) -> Result<()> {
        self?.push(column)
    }
}

/// Values of a fixed width, and the rows that are null.
pub(crate) struct Fixed<T>(Vec<T>, Vec<usize>);

macro_rules! fixed_outputs {
    ($($native:ty = |$values:ident, $nulls:ident, $ty:pat_param| $finish:expr;)*) => {$(
        impl Output for $native {
            type Column = Fixed<$native>;
            #[inline]
            fn push(self, column: &mut Self::Column) -> Result<()> {
                column.0.push(self);
                Ok(())
            }
        }

        impl Column for Fixed<$native> {
            fn new(rows: usize) -> Self {
                Self(Vec::with_capacity(rows), Vec::new())
            }
            fn push_null(&mut self) {
                self.1.push(self.0.len());
                self.0.push(Default::default());
            }
            fn finish(self, $ty: &Type) -> Result<ArrayRef> {
                let ($nulls, $values) = (nulls_at(&self.1, self.0.len()), self.0);
                Ok($finish)
            }
        }
    )*};
}

fixed_outputs! {
    bool = |flags, nulls, _| Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(flags.len(), |at| flags[at]), nulls));
    i64 = |numbers, nulls, ty| match physical(ty) {
        DataType::Int32 => Arc::new(Int32Array::new(numbers.iter().map(|it| *it as i32).collect(), nulls)),
        _ => Arc::new(Int64Array::new(numbers.into(), nulls)),
    };
    f64 = |numbers, nulls, ty| match ty {
        Type::Float => Arc::new(Float64Array::new(numbers.iter().map(|it| f64::from(*it as f32)).collect(), nulls)),
        _ => Arc::new(Float64Array::new(numbers.into(), nulls)),
    };
    i128 = |numbers, nulls, ty| wide_decimals(numbers.into(), nulls, ty)?;
}

fn nulls_at(rows: &[usize], len: usize) -> Option<NullBuffer> {
    rows.first()?;
    let mut present = BooleanBufferBuilder::new(len);
    present.append_n(len, true);
    rows.iter().for_each(|row| present.set_bit(*row, false));
    Some(present.finish().into())
}

macro_rules! varying_outputs {
    ($($column:ty: $($value:ty),*;)*) => {$(
        $(impl Output for $value {
            type Column = $column;
            #[inline]
            fn push(self, column: &mut $column) -> Result<()> {
                i32::try_from(column.values_slice().len() + self.len()).map_err(|_| too_large())?;
                column.append_value(self);
                Ok(())
            }
        })*

        impl Column for $column {
            fn new(rows: usize) -> Self {
                Self::with_capacity(rows, rows * 8)
            }
            fn push_null(&mut self) {
                self.append_null();
            }
            fn bytes(&self) -> usize {
                self.values_slice().len()
            }
            fn finish(mut self, _: &Type) -> Result<ArrayRef> {
                Ok(ArrayBuilder::finish(&mut self))
            }
        }
    )*};
}

varying_outputs! {
    StringBuilder: String, &str;
    BinaryBuilder: Vec<u8>;
}

pub(crate) struct Boxed {
    values: Vec<Value>,
    bytes: usize,
}

impl Output for Value {
    type Column = Boxed;
    fn push(self, column: &mut Boxed) -> Result<()> {
        column.bytes += sizes::boxed_bytes(&self);
        column.values.push(self);
        Ok(())
    }
}

impl Column for Boxed {
    fn new(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), bytes: 0 }
    }
    fn push_null(&mut self) {
        self.values.push(Value::Null);
    }
    fn bytes(&self) -> usize {
        self.bytes
    }
    fn finish(self, ty: &Type) -> Result<ArrayRef> {
        build(ty, self.values)
    }
}
