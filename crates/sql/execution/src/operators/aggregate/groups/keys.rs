//! One key column of a group table: a value for each group.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, NullBufferBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use arrow::row::{RowConverter, SortField};
use firesteel_engine::algorithms::prefetch;
use firesteel_functions::checked_text;
use firesteel_functions::layouts::to_standard;
use firesteel_types::Result;

use crate::operators::columns::{as_bytes, fixed_column, fixed_values};

/// Keys that take no more than this stay in the processor's cache.
const CACHED_KEY_BYTES: usize = 1 << 20;

/// Each method that takes a `column` wants one that [`encode`](Self::encode) has given.
pub(super) trait KeyColumn {
    /// Turns a column of any layout into the form in which it is hashed and compared.
    fn encode(&mut self, column: &ArrayRef) -> Result<ArrayRef>;

    /// Adds a group for each of `rows`.
    fn append(&mut self, column: &ArrayRef, rows: &[u32]);

    /// Adds to `differing` each of `rows` whose value is not that of `groups[row]`.
    fn find_differences(
        &self,
        column: &ArrayRef,
        rows: &[u32],
        groups: &[u32],
        differing: &mut Vec<u32>,
    );

    fn is_equal(&self, group: usize, column: &ArrayRef, row: usize) -> bool {
        let mut differing = Vec::new();
        self.find_differences(&column.slice(row, 1), &[0], &[group as u32], &mut differing);
        differing.is_empty()
    }

    /// Some groups' values, in the standard layout.
    fn values(&self, groups: &[u32]) -> Result<ArrayRef>;

    fn bytes(&self) -> usize;

    fn widest_value(&self) -> usize;
}

pub(super) fn key_column(layout: DataType) -> Result<Box<dyn KeyColumn>> {
    Ok(match layout {
        DataType::Boolean | DataType::Int32 => Box::new(FixedKeys::<i32>::new(layout)),
        // The resolver has given equal doubles equal bits.
        DataType::Int64 | DataType::Float64 | DataType::Decimal64(..) => {
            Box::new(FixedKeys::<i64>::new(layout))
        }
        DataType::Decimal128(..) => Box::new(FixedKeys::<i128>::new(layout)),
        DataType::Utf8 => Box::new(ByteKeys::new(Encoding::Text)),
        DataType::Binary => Box::new(ByteKeys::new(Encoding::Binary)),
        nested => {
            let converter = RowConverter::new(vec![SortField::new(nested)])?;
            Box::new(ByteKeys::new(Encoding::Nested(converter)))
        }
    })
}

/// Which groups have a null in one key column. It takes no memory until one has.
struct Validity(NullBufferBuilder);

impl Validity {
    fn new() -> Self {
        Self(NullBufferBuilder::new(0))
    }

    fn append(&mut self, column: &ArrayRef, rows: &[u32]) {
        match column.nulls() {
            Some(nulls) => rows.iter().for_each(|row| self.0.append(nulls.is_valid(*row as usize))),
            None => self.0.append_n_non_nulls(rows.len()),
        }
    }

    /// Two nulls are the same key, whatever is stored under them.
    #[inline]
    fn find_differences(
        &self,
        column: &ArrayRef,
        rows: &[u32],
        groups: &[u32],
        differing: &mut Vec<u32>,
        has_same_value: impl Fn(usize, usize) -> bool,
    ) {
        let row_nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
        let has_nulls = row_nulls.is_some() || self.0.as_slice().is_some();
        for row in rows.iter().map(|row| *row as usize) {
            let group = groups[row] as usize;
            let is_same = if has_nulls {
                let is_valid = row_nulls.is_none_or(|nulls| nulls.is_valid(row));
                is_valid == self.0.is_valid(group) && (!is_valid || has_same_value(group, row))
            } else {
                has_same_value(group, row)
            };
            if !is_same {
                differing.push(row as u32);
            }
        }
    }

    fn nulls(&self, groups: &[u32]) -> Option<NullBuffer> {
        self.0.as_slice()?;
        Some(groups.iter().map(|group| self.0.is_valid(*group as usize)).collect())
    }
}

/// Keys of one width. A boolean is stored as an integer.
struct FixedKeys<T> {
    layout: DataType,
    values: Vec<T>,
    validity: Validity,
}

impl<T> FixedKeys<T> {
    fn new(layout: DataType) -> Self {
        Self { layout, values: Vec::new(), validity: Validity::new() }
    }
}

impl<T: ArrowNativeType> KeyColumn for FixedKeys<T> {
    fn encode(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let column = to_standard(column)?;
        match self.layout {
            DataType::Boolean => Ok(cast(&column, &DataType::Int32)?),
            _ => Ok(column),
        }
    }

    fn append(&mut self, column: &ArrayRef, rows: &[u32]) {
        let values = fixed_values::<T>(column);
        self.values.extend(rows.iter().map(|row| values[*row as usize]));
        self.validity.append(column, rows);
    }

    fn find_differences(
        &self,
        column: &ArrayRef,
        rows: &[u32],
        groups: &[u32],
        differing: &mut Vec<u32>,
    ) {
        let values = fixed_values::<T>(column);
        let has_same_value = |group: usize, row: usize| self.values[group] == values[row];
        self.validity.find_differences(column, rows, groups, differing, has_same_value);
    }

    fn values(&self, groups: &[u32]) -> Result<ArrayRef> {
        let values = groups.iter().map(|group| self.values[*group as usize]).collect();
        let nulls = self.validity.nulls(groups);
        match self.layout {
            DataType::Boolean => {
                Ok(cast(&fixed_column(&DataType::Int32, values, nulls)?, &self.layout)?)
            }
            _ => fixed_column(&self.layout, values, nulls),
        }
    }

    fn bytes(&self) -> usize {
        self.values.capacity() * size_of::<T>() + self.validity.0.allocated_size()
    }

    fn widest_value(&self) -> usize {
        size_of::<T>()
    }
}

/// What a [`ByteKeys`] holds.
enum Encoding {
    Text,
    Binary,
    /// Arrays, maps or structs, in Arrow's row format.
    Nested(RowConverter),
}

/// Keys of any length, one after another.
struct ByteKeys {
    encoding: Encoding,
    contents: Vec<u8>,
    /// Where each group's bytes start, and where the last one's end.
    offsets: Vec<usize>,
    validity: Validity,
    widest_value: usize,
}

impl ByteKeys {
    fn new(encoding: Encoding) -> Self {
        let validity = Validity::new();
        Self { encoding, contents: Vec::new(), offsets: vec![0], validity, widest_value: 0 }
    }

    #[inline]
    fn value(&self, group: usize) -> &[u8] {
        &self.contents[self.offsets[group]..self.offsets[group + 1]]
    }
}

impl KeyColumn for ByteKeys {
    fn encode(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let column = to_standard(column)?;
        Ok(Arc::new(match &self.encoding {
            Encoding::Nested(converter) => {
                converter.convert_columns(&[column])?.try_into_binary()?
            }
            _ => as_bytes(&column),
        }))
    }

    fn append(&mut self, column: &ArrayRef, rows: &[u32]) {
        let values = column.as_binary::<i32>();
        for row in rows {
            let value = values.value(*row as usize);
            self.contents.extend_from_slice(value);
            self.offsets.push(self.contents.len());
            self.widest_value = self.widest_value.max(value.len());
        }
        self.validity.append(column, rows);
    }

    fn find_differences(
        &self,
        column: &ArrayRef,
        rows: &[u32],
        groups: &[u32],
        differing: &mut Vec<u32>,
    ) {
        // Each comparison would otherwise wait for its own key to come from memory.
        if self.contents.len() > CACHED_KEY_BYTES {
            for row in rows {
                let start = self.offsets[groups[*row as usize] as usize];
                prefetch(self.contents.as_ptr().wrapping_add(start));
            }
        }
        let values = column.as_binary::<i32>();
        let has_same_value = |group: usize, row: usize| self.value(group) == values.value(row);
        self.validity.find_differences(column, rows, groups, differing, has_same_value);
    }

    fn values(&self, groups: &[u32]) -> Result<ArrayRef> {
        let stored = || groups.iter().map(|group| self.value(*group as usize));
        if let Encoding::Nested(converter) = &self.encoding {
            let parser = converter.parser();
            let rows = stored().map(|bytes| parser.parse(bytes));
            return Ok(converter.convert_rows(rows)?.remove(0));
        }
        let offsets = OffsetBuffer::<i32>::from_lengths(stored().map(<[u8]>::len));
        let mut contents = Vec::with_capacity(offsets[groups.len()] as usize);
        stored().for_each(|bytes| contents.extend_from_slice(bytes));
        let values = BinaryArray::try_new(offsets, contents.into(), self.validity.nulls(groups))?;
        Ok(match self.encoding {
            Encoding::Text => checked_text(values)?,
            _ => Arc::new(values),
        })
    }

    fn bytes(&self) -> usize {
        let offset_bytes = self.offsets.capacity() * size_of::<usize>();
        self.contents.capacity() + offset_bytes + self.validity.0.allocated_size()
    }

    fn widest_value(&self) -> usize {
        self.widest_value
    }
}
