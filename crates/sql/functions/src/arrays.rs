//! The few Arrow layouts that hold every Spark type, and single values in and out of them.
//!
//! A byte, short, date or year-month interval is an `Int32`, a timestamp or day-time interval an
//! `Int64`, and a float a `Float64`. A decimal is unscaled, in 64 bits if its type allows. A map is a list of pairs, and a struct's
//! fields are numbered. So most casts and renamings move no data.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::{filter, take};
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Field, FieldRef, Float64Type, Int32Type, Int64Type,
};
use firesteel_types::{Result, Type, Value};

use crate::decimal::{NARROW_DIGITS, out_of_range};
use crate::sizes::too_large;

const NARROW_DECIMAL: DataType = DataType::Decimal64(NARROW_DIGITS, 0);
const WIDE_DECIMAL: DataType = DataType::Decimal128(38, 0);

/// The standard layout of a type. [`layouts`](crate::layouts) has the others.
pub fn physical(ty: &Type) -> DataType {
    match ty {
        Type::Null | Type::Boolean => DataType::Boolean,
        Type::Byte | Type::Short | Type::Int | Type::Date | Type::YearMonth(..) => DataType::Int32,
        Type::Long | Type::Timestamp | Type::TimestampNtz | Type::DayTime(..) => DataType::Int64,
        Type::Float | Type::Double => DataType::Float64,
        Type::Decimal(..=NARROW_DIGITS, _) => NARROW_DECIMAL,
        Type::Decimal(..) => WIDE_DECIMAL,
        Type::String => DataType::Utf8,
        Type::Binary => DataType::Binary,
        Type::Array(..) | Type::Map(..) => DataType::List(element_field(physical(&ty.element()))),
        Type::Struct(_) | Type::Interval | Type::Variant => DataType::Struct(
            parts(ty).iter().map(physical).enumerate().map(numbered_field).collect(),
        ),
    }
}

/// The types of the children of what is laid out as a struct.
pub(crate) fn parts(ty: &Type) -> Vec<Type> {
    match ty {
        Type::Interval => vec![Type::Int, Type::Int, Type::Long],
        Type::Variant => vec![Type::Binary, Type::Binary],
        other => other.fields().iter().map(|field| field.ty.clone()).collect(),
    }
}

fn element_field(layout: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(layout, true))
}

fn numbered_field((at, layout): (usize, DataType)) -> Field {
    Field::new(at.to_string(), layout, true)
}

/// A column of `ty` in which every row is null.
pub fn nulls(ty: &Type, rows: usize) -> ArrayRef {
    new_null_array(&physical(ty), rows)
}

/// A column of arrays or maps.
pub(crate) fn list(
    offsets: OffsetBuffer<i32>,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(ListArray::new(element_field(values.data_type().clone()), offsets, values, nulls))
}

/// Lists of `values`, with a null list wherever there is no length.
pub(crate) fn lists_of_lengths(lengths: &[Option<usize>], values: ArrayRef) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let present = BooleanBuffer::collect_bool(lengths.len(), |row| lengths[row].is_some());
    list(offsets, values, Some(NullBuffer::new(present)).filter(|it| it.null_count() > 0))
}

/// A column of structs. It needs `rows` because there may be no children.
pub(crate) fn record(
    children: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
    rows: usize,
) -> Result<ArrayRef> {
    let fields = children
        .iter()
        .map(|child| child.data_type().clone())
        .enumerate()
        .map(numbered_field)
        .collect();
    Ok(Arc::new(StructArray::try_new_with_length(fields, children, nulls, rows)?))
}

/// The offsets and the bytes of a column of strings or binary values.
pub(crate) fn byte_parts(column: &dyn Array) -> (&[i32], &[u8]) {
    match column.as_string_opt::<i32>() {
        Some(texts) => (texts.value_offsets(), texts.value_data()),
        None => {
            let binary = column.as_binary::<i32>();
            (binary.value_offsets(), binary.value_data())
        }
    }
}

/// The bytes of all the values of a column of strings or binary values, one after another.
pub(crate) fn all_bytes(column: &dyn Array) -> &[u8] {
    let (offsets, bytes) = byte_parts(column);
    &bytes[offsets[0] as usize..offsets[column.len()] as usize]
}

/// The same lengths, starting at zero.
pub(crate) fn from_zero(offsets: &OffsetBuffer<i32>) -> OffsetBuffer<i32> {
    match offsets[0] {
        0 => offsets.clone(),
        first => OffsetBuffer::new(offsets.iter().map(|offset| offset - first).collect()),
    }
}

/// A column of the decimal type `ty`, from its unscaled values.
pub fn narrow_decimals(
    unscaled: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
    ty: &Type,
) -> ArrayRef {
    let narrow = Decimal64Array::new(unscaled, nulls).with_data_type(NARROW_DECIMAL);
    match physical(ty) {
        NARROW_DECIMAL => Arc::new(narrow),
        _ => Arc::new(narrow.unary::<_, Decimal128Type>(i128::from).with_data_type(WIDE_DECIMAL)),
    }
}

/// The same, from values of 128 bits. It fails if `ty` has 64 bits and a value needs more.
pub fn wide_decimals(
    unscaled: ScalarBuffer<i128>,
    nulls: Option<NullBuffer>,
    ty: &Type,
) -> Result<ArrayRef> {
    let wide = Decimal128Array::new(unscaled, nulls).with_data_type(WIDE_DECIMAL);
    if physical(ty) != NARROW_DECIMAL {
        return Ok(Arc::new(wide));
    }
    let narrow =
        wide.try_unary::<_, Decimal64Type, _>(i64::try_from).map_err(|_| out_of_range(ty))?;
    Ok(Arc::new(narrow.with_data_type(NARROW_DECIMAL)))
}

/// A column of Arrow's decimals of either width, in the layout of `ty`. The scale is ignored.
pub fn relaid_decimals(column: &dyn Array, ty: &Type) -> Result<ArrayRef> {
    let nulls = column.nulls().cloned();
    match column.as_primitive_opt::<Decimal64Type>() {
        Some(narrow) => Ok(narrow_decimals(narrow.values().clone(), nulls, ty)),
        None => wide_decimals(column.as_primitive::<Decimal128Type>().values().clone(), nulls, ty),
    }
}

/// A struct's child, null wherever the struct is.
pub fn child(array: &ArrayRef, at: usize) -> Result<ArrayRef> {
    let child = array.as_struct().column(at);
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Ok(arrow::compute::nullif(child, &BooleanArray::new(!nulls.inner(), None))?),
        None => Ok(child.clone()),
    }
}

/// Makes a constant, which has one row, as long as the others.
pub fn repeat(array: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    if array.len() == rows {
        Ok(array.clone())
    } else {
        Ok(take(array, &UInt32Array::from_value(0, rows), None)?)
    }
}

/// One row of a column. It allocates for text and nested values, so kernels do not use it.
pub fn value_at(array: &dyn Array, row: usize) -> Value {
    if array.is_null(row) {
        return Value::Null;
    }
    match array.data_type() {
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value(row).into(),
        DataType::Decimal64(..) => {
            i128::from(array.as_primitive::<Decimal64Type>().value(row)).into()
        }
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Binary => array.as_binary::<i32>().value(row).to_vec().into(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let ends = &list.value_offsets()[row..];
            (ends[0]..ends[1]).map(|at| value_at(list.values(), at as usize)).collect()
        }
        _ => array.as_struct().columns().iter().map(|child| value_at(child, row)).collect(),
    }
}

/// A column of `ty` with these values.
pub fn build(ty: &Type, values: Vec<Value>) -> Result<ArrayRef> {
    let size = |value: &Value| match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        other => other.items().len(),
    };
    i32::try_from(values.iter().map(size).sum::<usize>()).map_err(|_| too_large())?;
    let present = || {
        Some(NullBuffer::from_iter(values.iter().map(|it| !it.is_null())))
            .filter(|it| it.null_count() > 0)
    };
    let each = values.iter();
    Ok(match physical(ty) {
        DataType::Boolean => {
            Arc::new(BooleanArray::from_iter(each.map(|it| (!it.is_null()).then(|| it.is_true()))))
        }
        DataType::Int32 => {
            Arc::new(Int32Array::from_iter(each.map(|it| it.int().map(|it| it as i32))))
        }
        DataType::Int64 => Arc::new(Int64Array::from_iter(each.map(Value::int))),
        DataType::Float64 => Arc::new(Float64Array::from_iter(each.map(Value::float))),
        DataType::Decimal64(..) | DataType::Decimal128(..) => {
            let unscaled =
                |value: &Value| if let Value::Decimal(number) = value { *number } else { 0 };
            wide_decimals(each.map(unscaled).collect(), present(), ty)?
        }
        DataType::Utf8 => Arc::new(StringArray::from_iter(each.map(Value::text))),
        DataType::Binary => Arc::new(BinaryArray::from_iter(
            each.map(|it| if let Value::Bytes(bytes) = it { Some(bytes) } else { None }),
        )),
        DataType::List(_) => {
            let (offsets, nulls) = (OffsetBuffer::from_lengths(each.map(size)), present());
            list(
                offsets,
                build(&ty.element(), values.into_iter().flat_map(Value::into_items).collect())?,
                nulls,
            )
        }
        _ => {
            let (rows, nulls) = (values.len(), present());
            let mut fields: Vec<_> =
                values.into_iter().map(|it| it.into_items().into_iter()).collect();
            let child = |ty: &Type| {
                build(ty, fields.iter_mut().map(|row| row.next().unwrap_or_default()).collect())
            };
            record(parts(ty).iter().map(child).collect::<Result<_>>()?, nulls, rows)?
        }
    })
}

/// A column of arrays or maps whose values are just the elements of its rows.
///
/// An Arrow list may also hold values that belong to no row, or to a null one. A function must not
/// fail on those or spend time on them, so it makes one of these before it works on all the values.
pub struct Flat {
    /// Where each row's elements start and end. The first is zero, and a null row is empty.
    pub offsets: OffsetBuffer<i32>,
    /// The elements of all rows, one row after another. A map's are structs of a key and a value.
    pub values: ArrayRef,
    /// Which rows are null.
    pub nulls: Option<NullBuffer>,
}

impl Flat {
    /// It copies the elements only if a null row has some.
    pub fn new(array: &ArrayRef) -> Result<Self> {
        let lists = array.as_list::<i32>();
        let ends = lists.value_offsets();
        let nulls = lists.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let is_empty = |row: usize| ends[row] == ends[row + 1];
        if nulls.as_ref().is_none_or(|nulls| (!nulls.inner()).set_indices().all(is_empty)) {
            let count = ends[lists.len()] - ends[0];
            let values = lists.values().slice(ends[0] as usize, count as usize);
            return Ok(Self { offsets: from_zero(lists.offsets()), values, nulls });
        }
        let elements_of = |row: usize| {
            if lists.is_valid(row) { ends[row] as u32..ends[row + 1] as u32 } else { 0..0 }
        };
        let rows = 0..lists.len();
        let offsets = OffsetBuffer::from_lengths(rows.clone().map(|row| elements_of(row).len()));
        let elements = UInt32Array::from(Vec::from_iter(rows.flat_map(elements_of)));
        Ok(Self { offsets, values: take(lists.values(), &elements, None)?, nulls })
    }

    /// The row that each value belongs to.
    pub fn owners(&self) -> UInt32Array {
        // Marking where rows start and adding the marks up has no branch to mispredict.
        let mut owners = vec![0_u32; self.values.len() + 1];
        self.offsets[1..].iter().for_each(|start| owners[*start as usize] += 1);
        owners.pop();
        let mut row = 0;
        for owner in &mut owners {
            row += *owner;
            *owner = row;
        }
        owners.into()
    }

    /// The place of each value in its row, from 0.
    pub(crate) fn positions(&self) -> ArrayRef {
        let owners = self.owners();
        let position = |(row, at): (&u32, i32)| at - self.offsets[*row as usize];
        Arc::new(Int32Array::from_iter_values(
            owners.values().iter().zip(0..i32::MAX).map(position),
        ))
    }

    /// The same lists, with other values.
    pub(crate) fn with(&self, values: ArrayRef) -> ArrayRef {
        list(self.offsets.clone(), values, self.nulls.clone())
    }

    /// It as a column again.
    pub(crate) fn to_column(&self) -> ArrayRef {
        self.with(self.values.clone())
    }

    /// The same lists, with only the values whose flag is set.
    pub(crate) fn retain(&self, flags: &BooleanBuffer) -> Result<ArrayRef> {
        let mut kept_before = Vec::with_capacity(flags.len() + 1);
        let mut kept = 0;
        kept_before.push(kept);
        kept_before.extend(flags.iter().map(|flag| {
            kept += i32::from(flag);
            kept
        }));
        let offsets = self.offsets.iter().map(|offset| kept_before[*offset as usize]).collect();
        let values = filter(&self.values, &flags.clone().into())?;
        Ok(list(OffsetBuffer::new(offsets), values, self.nulls.clone()))
    }
}
