//! Collects the values that a text format reads, in the buffers that become an Arrow array.
//!
//! Arrow's own builders cannot take a value back, and a reader must: a record may turn out to be
//! malformed after half of it has been read.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, Float64Array, Int32Array, Int64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use firesteel_types::{Result, Type, Value};

use crate::arrays::{list, record, wide_decimals};
use crate::sizes::too_large;
use crate::{build, physical};

/// Takes the value that a piece of text has been converted to.
pub(crate) trait Sink {
    fn push_flag(&mut self, flag: bool);
    fn push_integer(&mut self, number: i64);
    fn push_float(&mut self, number: f64);
    fn push_decimal(&mut self, unscaled: i128);
    fn push_text(&mut self, text: &str);
    /// For the types that have no method of their own.
    fn push_other(&mut self, value: Value);
}

/// It keeps the last value.
impl Sink for Value {
    fn push_flag(&mut self, flag: bool) {
        *self = flag.into();
    }

    fn push_integer(&mut self, number: i64) {
        *self = number.into();
    }

    fn push_float(&mut self, number: f64) {
        *self = number.into();
    }

    fn push_decimal(&mut self, unscaled: i128) {
        *self = unscaled.into();
    }

    fn push_text(&mut self, text: &str) {
        *self = text.into();
    }

    fn push_other(&mut self, value: Value) {
        *self = value;
    }
}

/// A column of any type that is being filled. A batch of rows is a column of structs.
///
/// A struct's fields may be shorter than it is, and are null in the rows that they lack. So a
/// record costs nothing for the fields that it does not mention.
pub struct ColumnBuilder {
    len: usize,
    /// Which rows are not null. It may stop after the last null.
    validity: Vec<bool>,
    values: Values,
}

enum Values {
    Flags(Vec<bool>),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Decimals(Vec<i128>),
    /// Text or binary values, and where each ends.
    Bytes(Vec<u8>, Vec<usize>),
    /// The elements of arrays or the entries of maps, and where each row's end.
    Lists(Box<ColumnBuilder>, Vec<usize>),
    Structs(Vec<ColumnBuilder>),
    /// Variants and calendar intervals, which are made as values anyway.
    Boxed(Vec<Value>),
}

#[cold]
fn wrong_type() -> ! {
    unreachable!("a value is read as the type of its column")
}

macro_rules! push_methods {
    ($($method:ident($native:ty) into $variant:ident;)*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $native) {
            let Values::$variant(values) = &mut self.values else { wrong_type() };
            values.push(value);
            self.len += 1;
        }
    )*};
}

impl Sink for ColumnBuilder {
    push_methods! {
        push_flag(bool) into Flags;
        push_integer(i64) into Integers;
        push_float(f64) into Floats;
        push_decimal(i128) into Decimals;
    }

    #[inline(always)]
    fn push_text(&mut self, text: &str) {
        self.push_bytes(text.as_bytes());
    }

    fn push_other(&mut self, value: Value) {
        self.push_value(value);
    }
}

impl ColumnBuilder {
    /// An empty column of that type.
    pub fn new(ty: &Type) -> Self {
        let values = match ty {
            Type::Null | Type::Boolean => Values::Flags(Vec::new()),
            Type::Float | Type::Double => Values::Floats(Vec::new()),
            Type::Decimal(..) => Values::Decimals(Vec::new()),
            Type::String | Type::Binary => Values::Bytes(Vec::new(), Vec::new()),
            Type::Array(..) | Type::Map(..) => {
                Values::Lists(Box::new(Self::new(&ty.element())), Vec::new())
            }
            Type::Struct(fields) => {
                Values::Structs(fields.iter().map(|field| Self::new(&field.ty)).collect())
            }
            Type::Variant | Type::Interval => Values::Boxed(Vec::new()),
            _ => Values::Integers(Vec::new()),
        };
        Self { len: 0, validity: Vec::new(), values }
    }

    /// How many rows it has.
    #[inline]
    pub fn rows(&self) -> usize {
        self.len
    }

    /// Appends a value of a text or binary column.
    #[inline(always)]
    pub fn push_bytes(&mut self, value: &[u8]) {
        let Values::Bytes(bytes, ends) = &mut self.values else { wrong_type() };
        bytes.extend_from_slice(value);
        ends.push(bytes.len());
        self.len += 1;
    }

    /// Where the next value of a text column is written, before [`Self::end_row`].
    #[inline]
    pub(crate) fn bytes(&mut self) -> &mut Vec<u8> {
        let Values::Bytes(bytes, _) = &mut self.values else { wrong_type() };
        bytes
    }

    /// Where the elements or entries of the next array or map go, before [`Self::end_row`].
    #[inline]
    pub(crate) fn items(&mut self) -> &mut Self {
        let Values::Lists(items, _) = &mut self.values else { wrong_type() };
        items
    }

    /// Where the fields of the next struct go, before [`Self::end_row`]. A field that has been left
    /// out of earlier rows must be padded first.
    #[inline]
    pub fn fields(&mut self) -> &mut [Self] {
        let Values::Structs(fields) = &mut self.values else { wrong_type() };
        fields
    }

    /// Makes a row of the bytes, items or fields that have been added since the last.
    #[inline(always)]
    pub fn end_row(&mut self) {
        match &mut self.values {
            Values::Bytes(bytes, ends) => ends.push(bytes.len()),
            Values::Lists(items, ends) => ends.push(items.len),
            Values::Structs(_) => {}
            _ => wrong_type(),
        }
        self.len += 1;
    }

    pub(crate) fn push_null(&mut self) {
        self.pad(self.len + 1);
    }

    /// Appends nulls until it has at least that many rows.
    pub(crate) fn pad(&mut self, rows: usize) {
        if rows <= self.len {
            return;
        }
        self.validity.resize(self.len, true);
        self.validity.resize(rows, false);
        match &mut self.values {
            Values::Flags(flags) => flags.resize(rows, false),
            Values::Integers(numbers) => numbers.resize(rows, 0),
            Values::Floats(numbers) => numbers.resize(rows, 0.0),
            Values::Decimals(numbers) => numbers.resize(rows, 0),
            Values::Bytes(bytes, ends) => ends.resize(rows, bytes.len()),
            Values::Lists(items, ends) => ends.resize(rows, items.len),
            Values::Structs(_) => {}
            Values::Boxed(values) => values.resize(rows, Value::Null),
        }
        self.len = rows;
    }

    /// Whether any row from `first` on is null.
    pub(crate) fn has_null_from(&self, first: usize) -> bool {
        self.validity.get(first..).is_some_and(|rows| rows.contains(&false))
    }

    /// Keeps at most that many rows, and nothing of a row that was begun.
    pub(crate) fn truncate(&mut self, rows: usize) {
        let rows = rows.min(self.len);
        let shorten = |ends: &mut Vec<usize>| {
            ends.truncate(rows);
            ends.last().copied().unwrap_or(0)
        };
        match &mut self.values {
            Values::Flags(flags) => flags.truncate(rows),
            Values::Integers(numbers) => numbers.truncate(rows),
            Values::Floats(numbers) => numbers.truncate(rows),
            Values::Decimals(numbers) => numbers.truncate(rows),
            Values::Bytes(bytes, ends) => bytes.truncate(shorten(ends)),
            Values::Lists(items, ends) => items.truncate(shorten(ends)),
            Values::Structs(fields) => fields.iter_mut().for_each(|field| field.truncate(rows)),
            Values::Boxed(values) => values.truncate(rows),
        }
        self.validity.truncate(rows);
        self.len = rows;
    }

    /// Appends any value of the column's type.
    pub(crate) fn push_value(&mut self, value: Value) {
        match (value, &mut self.values) {
            (Value::Null, _) => self.push_null(),
            (value, Values::Boxed(values)) => {
                values.push(value);
                self.len += 1;
            }
            (Value::Bool(flag), _) => self.push_flag(flag),
            (Value::Int(number), _) => self.push_integer(number),
            (Value::Float(number), _) => self.push_float(number),
            (Value::Decimal(unscaled), _) => self.push_decimal(unscaled),
            (Value::Text(text), _) => self.push_text(&text),
            (Value::Bytes(bytes), _) => self.push_bytes(&bytes),
            (Value::List(values), Values::Structs(fields)) => {
                for (field, value) in fields.iter_mut().zip(values) {
                    field.pad(self.len);
                    field.push_value(value);
                }
                self.end_row();
            }
            (Value::List(values), _) => {
                values.into_iter().for_each(|value| self.items().push_value(value));
                self.end_row();
            }
        }
    }

    /// Gives its rows, which are of the type `ty`, and becomes empty.
    pub fn finish(&mut self, ty: &Type) -> Result<ArrayRef> {
        let rows = std::mem::take(&mut self.len);
        let nulls = self.validity.contains(&false).then(|| {
            self.validity.resize(rows, true);
            NullBuffer::new(BooleanBuffer::from(&self.validity[..]))
        });
        self.validity.clear();
        Ok(match &mut self.values {
            Values::Flags(flags) => Arc::new(BooleanArray::new(taken(flags).into(), nulls)),
            Values::Integers(numbers) if physical(ty) == DataType::Int32 => {
                Arc::new(Int32Array::new(numbers.drain(..).map(|it| it as i32).collect(), nulls))
            }
            Values::Integers(numbers) => Arc::new(Int64Array::new(taken(numbers).into(), nulls)),
            Values::Floats(numbers) => Arc::new(Float64Array::new(taken(numbers).into(), nulls)),
            Values::Decimals(numbers) => wide_decimals(taken(numbers).into(), nulls, ty)?,
            Values::Bytes(bytes, ends) if *ty == Type::String => crate::checked_text(
                BinaryArray::try_new(offsets(ends)?, taken(bytes).into(), nulls)?,
            )?,
            Values::Bytes(bytes, ends) => {
                Arc::new(BinaryArray::try_new(offsets(ends)?, taken(bytes).into(), nulls)?)
            }
            Values::Lists(items, ends) => list(offsets(ends)?, items.finish(&ty.element())?, nulls),
            Values::Structs(fields) => {
                let mut children = Vec::with_capacity(fields.len());
                for (column, field) in fields.iter_mut().zip(ty.fields()) {
                    column.pad(rows);
                    children.push(column.finish(&field.ty)?);
                }
                record(children, nulls, rows)?
            }
            Values::Boxed(values) => build(ty, taken(values))?,
        })
    }
}

/// The next batch is likely to be about as large, so it starts with that much room.
fn taken<T>(values: &mut Vec<T>) -> Vec<T> {
    let room = values.len() + values.len() / 16;
    std::mem::replace(values, Vec::with_capacity(room))
}

fn offsets(ends: &mut Vec<usize>) -> Result<OffsetBuffer<i32>> {
    if ends.last().is_some_and(|end| i32::try_from(*end).is_err()) {
        return Err(too_large());
    }
    let mut offsets = Vec::with_capacity(ends.len() + 1);
    offsets.push(0);
    offsets.extend(ends.drain(..).map(|end| end as i32));
    Ok(OffsetBuffer::new(offsets.into()))
}
