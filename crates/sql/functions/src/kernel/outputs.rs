//! How a closure's results become an array.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, Float64Array, Int32Array,
    Int64Array, UInt32Array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use firesteel_types::{Result, Type, Value};

use crate::arrays::{list, narrow_decimals, parts, record, wide_decimals};
use crate::sizes::{self, too_large};
use crate::{build, physical};

/// A type that a closure may return.
pub(crate) trait Output {
    type Column: Column;
    fn push_to(self, column: &mut Self::Column) -> Result<()>;
}

/// Results that are being collected, one row at a time.
pub(crate) trait Growing {
    /// Ends the row as null, and forgets anything that was appended for it.
    fn push_null(&mut self);
    /// The size of the values so far, if they vary in size.
    fn bytes(&self) -> usize {
        0
    }
}

/// Results that need only their type to become an array.
pub(crate) trait Column: Growing {
    fn new(rows: usize) -> Self;
    fn finish(self, ty: &Type) -> Result<ArrayRef>;
}

impl<T: Output> Output for Option<T> {
    type Column = T::Column;
    #[inline]
    fn push_to(self, column: &mut T::Column) -> Result<()> {
        match self {
            Some(value) => return value.push_to(column),
            None => column.push_null(),
        }
        Ok(())
    }
}

impl<T: Output> Output for Result<T> {
    type Column = T::Column;
    #[inline]
    fn push_to(self, column: &mut T::Column) -> Result<()> {
        self?.push_to(column)
    }
}

/// What a closure that appends its result may return: nothing, or an `Option` or `Result` of that.
pub(crate) trait Outcome {
    /// False if the row is null.
    fn into_presence(self) -> Result<bool>;
}

impl Outcome for () {
    #[inline]
    fn into_presence(self) -> Result<bool> {
        Ok(true)
    }
}

impl<T: Outcome> Outcome for Option<T> {
    #[inline]
    fn into_presence(self) -> Result<bool> {
        self.map_or(Ok(false), T::into_presence)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    #[inline]
    fn into_presence(self) -> Result<bool> {
        self?.into_presence()
    }
}

/// A result of a fixed width.
pub(crate) trait Native: Copy + Default {
    /// A column of these, in the layout of `ty`.
    fn into_array(values: Vec<Self>, nulls: Option<NullBuffer>, ty: &Type) -> Result<ArrayRef>;
}

/// A bit for each value, which says whether it passes `test`.
#[inline]
pub(crate) fn flags_of<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    // The tests are made side by side, and one multiplication gathers the low bits of eight bytes.
    let pack_byte = |eight: &[u8; 8]| {
        (u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let pack_word = |some: &[T]| {
        let mut verdicts = [0; 64];
        verdicts.iter_mut().zip(some).for_each(|(slot, value)| *slot = u8::from(test(*value)));
        let bytes = verdicts.as_chunks().0;
        u64::from_ne_bytes(std::array::from_fn(|at| pack_byte(&bytes[at])))
    };
    let (blocks, rest) = values.as_chunks::<64>();
    let mut words = Vec::with_capacity(blocks.len() + 1);
    words.extend(blocks.iter().map(|block| pack_word(block)));
    words.push(pack_word(rest));
    BooleanBuffer::new(words.into(), 0, values.len())
}

impl Native for bool {
    fn into_array(flags: Vec<Self>, nulls: Option<NullBuffer>, _: &Type) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(flags_of(&flags, |flag| flag), nulls)))
    }
}

impl Native for i64 {
    fn into_array(numbers: Vec<Self>, nulls: Option<NullBuffer>, ty: &Type) -> Result<ArrayRef> {
        Ok(match physical(ty) {
            _ if ty.is_decimal() => narrow_decimals(numbers.into(), nulls, ty),
            DataType::Int32 => {
                let ints = Vec::from_iter(numbers.iter().map(|number| *number as i32));
                Arc::new(Int32Array::new(ints.into(), nulls))
            }
            _ => Arc::new(Int64Array::new(numbers.into(), nulls)),
        })
    }
}

impl Native for f64 {
    fn into_array(mut all: Vec<Self>, nulls: Option<NullBuffer>, ty: &Type) -> Result<ArrayRef> {
        if *ty == Type::Float {
            all.iter_mut().for_each(|number| *number = f64::from(*number as f32));
        }
        Ok(Arc::new(Float64Array::new(all.into(), nulls)))
    }
}

impl Native for i128 {
    fn into_array(numbers: Vec<Self>, nulls: Option<NullBuffer>, ty: &Type) -> Result<ArrayRef> {
        wide_decimals(numbers.into(), nulls, ty)
    }
}

/// A calendar interval's months, days and microseconds.
impl Native for [i64; 3] {
    fn into_array(all: Vec<Self>, nulls: Option<NullBuffer>, ty: &Type) -> Result<ArrayRef> {
        let part = |(at, ty): (usize, &Type)| {
            i64::into_array(all.iter().map(|interval| interval[at]).collect(), None, ty)
        };
        record(parts(ty).iter().enumerate().map(part).collect::<Result<_>>()?, nulls, all.len())
    }
}

/// Values of a fixed width.
pub(crate) struct Fixed<T> {
    values: Vec<T>,
    null_rows: Vec<usize>,
}

impl<T: Native> Output for T {
    type Column = Fixed<T>;
    #[inline]
    fn push_to(self, column: &mut Fixed<T>) -> Result<()> {
        column.values.push(self);
        Ok(())
    }
}

impl<T: Native> Growing for Fixed<T> {
    #[inline]
    fn push_null(&mut self) {
        self.null_rows.push(self.values.len());
        self.values.push(T::default());
    }
}

impl<T: Native> Column for Fixed<T> {
    fn new(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), null_rows: Vec::new() }
    }
    fn finish(self, ty: &Type) -> Result<ArrayRef> {
        let nulls = nulls_at(&self.null_rows, self.values.len());
        T::into_array(self.values, nulls, ty)
    }
}

fn nulls_at(null_rows: &[usize], rows: usize) -> Option<NullBuffer> {
    if null_rows.is_empty() {
        return None;
    }
    let mut present = BooleanBufferBuilder::new(rows);
    present.append_n(rows, true);
    null_rows.iter().for_each(|row| present.set_bit(*row, false));
    Some(present.finish().into())
}

/// A buffer that holds the items of all rows, one row after another.
pub(crate) trait Items {
    /// An empty one, with a guess at the room that this many rows need.
    fn for_rows(rows: usize) -> Self;
    fn count(&self) -> usize;
    fn truncate(&mut self, count: usize);
    fn size_in_bytes(&self) -> usize;
}

impl<T> Items for Vec<T> {
    fn for_rows(rows: usize) -> Self {
        Self::with_capacity(rows * (16 / size_of::<T>()).max(1))
    }
    #[inline]
    fn count(&self) -> usize {
        self.len()
    }
    fn truncate(&mut self, count: usize) {
        Vec::truncate(self, count);
    }
    #[inline]
    fn size_in_bytes(&self) -> usize {
        size_of_val(self.as_slice())
    }
}

/// Rows of any length: the bytes of strings, or the elements of arrays.
pub(crate) struct Ragged<B> {
    /// Whatever lies past the last offset belongs to the row that is being written.
    pub(crate) items: B,
    offsets: Vec<i32>,
    null_rows: Vec<usize>,
}

/// Strings that are being written. As the items of another [`Ragged`], they make arrays of strings.
pub(crate) type Texts = Ragged<Vec<u8>>;

/// The positions of the values that are to be copied into a result.
pub(crate) type Picks = Vec<u32>;

/// Stands among [`Picks`] for a null.
pub(crate) const NULL_PICK: u32 = u32::MAX;

impl<B: Items> Ragged<B> {
    /// Makes a row of the items that were appended since the last.
    #[inline]
    pub(crate) fn end_row(&mut self) {
        // `into_parts` notices if this has overflowed.
        self.offsets.push(self.items.count() as i32);
    }

    /// The offsets of the rows, their items, and which rows are null.
    pub(crate) fn into_parts(self) -> Result<(OffsetBuffer<i32>, B, Option<NullBuffer>)> {
        if i32::try_from(self.items.count()).is_err() {
            return Err(too_large());
        }
        let nulls = nulls_at(&self.null_rows, self.count());
        Ok((OffsetBuffer::new(self.offsets.into()), self.items, nulls))
    }

    /// A column of lists, whose values `to_values` makes from the items.
    pub(crate) fn into_lists(
        self,
        to_values: impl FnOnce(B) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let (offsets, items, nulls) = self.into_parts()?;
        Ok(list(offsets, to_values(items)?, nulls))
    }
}

impl<B: Items> Items for Ragged<B> {
    fn for_rows(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { items: B::for_rows(rows), offsets, null_rows: Vec::new() }
    }
    #[inline]
    fn count(&self) -> usize {
        self.offsets.len() - 1
    }
    fn truncate(&mut self, count: usize) {
        self.offsets.truncate(count + 1);
        self.items.truncate(self.offsets[count] as usize);
        while self.null_rows.pop_if(|row| *row >= count).is_some() {}
    }
    #[inline]
    fn size_in_bytes(&self) -> usize {
        self.items.size_in_bytes() + self.offsets.size_in_bytes()
    }
}

impl<B: Items> Growing for Ragged<B> {
    fn push_null(&mut self) {
        let row = self.count();
        self.items.truncate(self.offsets[row] as usize);
        self.null_rows.push(row);
        self.end_row();
    }
    #[inline]
    fn bytes(&self) -> usize {
        self.items.size_in_bytes()
    }
}

impl Texts {
    /// Adds a whole string.
    #[inline]
    pub(crate) fn push(&mut self, text: &[u8]) {
        self.items.extend_from_slice(text);
        self.end_row();
    }

    /// One of the strings that have been added.
    pub(crate) fn get(&self, at: usize) -> &[u8] {
        &self.items[self.offsets[at] as usize..self.offsets[at + 1] as usize]
    }

    /// Adds a whole string, or null.
    pub(crate) fn push_optional(&mut self, text: Option<&[u8]>) {
        match text {
            Some(text) => self.push(text),
            None => self.push_null(),
        }
    }

    /// A column of these strings.
    pub(crate) fn into_strings(self) -> Result<ArrayRef> {
        self.finish(&Type::String)
    }
}

impl Column for Texts {
    fn new(rows: usize) -> Self {
        Self::for_rows(rows)
    }
    fn finish(self, ty: &Type) -> Result<ArrayRef> {
        let (offsets, mut bytes, nulls) = self.into_parts()?;
        // Operators that keep a batch are charged for its buffers' capacity.
        if bytes.capacity() / 2 > bytes.len() {
            bytes.shrink_to_fit();
        }
        let column = BinaryArray::try_new(offsets, bytes.into(), nulls)?;
        if *ty == Type::Binary { Ok(Arc::new(column)) } else { crate::checked_text(column) }
    }
}

macro_rules! text_outputs {
    ($($ty:ty),*) => {$(
        impl Output for $ty {
            type Column = Texts;
            #[inline]
            fn push_to(self, column: &mut Texts) -> Result<()> {
                column.push(self.as_ref());
                Ok(())
            }
        }
    )*};
}

text_outputs!(String, &str, Vec<u8>);

/// Copies the picked values, for a result of `rows` rows.
pub(crate) fn take_picks(values: &ArrayRef, mut picks: Picks, rows: usize) -> Result<ArrayRef> {
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), picks.len()));
    }
    let mut nulls = None;
    if picks.contains(&NULL_PICK) {
        nulls = Some(BooleanBuffer::collect_bool(picks.len(), |at| picks[at] != NULL_PICK).into());
        picks.iter_mut().for_each(|pick| *pick = if *pick == NULL_PICK { 0 } else { *pick });
    }
    sizes::take(values, &UInt32Array::new(picks.into(), nulls), rows)
}

/// Values of any type, each with allocations of its own.
pub(crate) struct Boxed {
    values: Vec<Value>,
    bytes: usize,
}

impl Output for Value {
    type Column = Boxed;
    fn push_to(self, column: &mut Boxed) -> Result<()> {
        column.bytes += sizes::boxed_bytes(&self);
        column.values.push(self);
        Ok(())
    }
}

impl Growing for Boxed {
    fn push_null(&mut self) {
        self.values.push(Value::Null);
    }
    fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Column for Boxed {
    fn new(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), bytes: 0 }
    }
    fn finish(self, ty: &Type) -> Result<ArrayRef> {
        build(ty, self.values)
    }
}
