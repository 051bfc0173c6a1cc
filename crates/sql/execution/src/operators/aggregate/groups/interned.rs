//! A key column of text that repeats, which a group table holds as numbers.
//!
//! Beside a key with many values, a column such as a country would be copied, hashed and compared for
//! every row. A small table of its own numbers it instead, once for each entry of its dictionary.

use std::slice;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use firesteel_functions::layouts::as_dictionary;
use firesteel_types::Result;

use super::GroupTable;
use super::keys::{KeyColumn, key_column};
use crate::operators::columns::fixed_values;

pub(super) struct InternedKeys {
    /// Has a group for each different text, and one for null.
    texts: GroupTable,
    /// Which of those each group has.
    numbers: Box<dyn KeyColumn>,
}

impl InternedKeys {
    /// Whether a table's first batch of a column shows that its text repeats.
    pub(super) fn suits(column: &ArrayRef) -> bool {
        as_dictionary(column).is_some_and(|it| *it.values().data_type() == DataType::Utf8)
    }

    pub(super) fn new() -> Result<Self> {
        let texts = GroupTable::new([DataType::Utf8])?;
        Ok(Self { texts, numbers: key_column(DataType::Int32)? })
    }
}

impl KeyColumn for InternedKeys {
    fn encode(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let numbers = Buffer::from_vec(self.texts.assign(slice::from_ref(column))?);
        Ok(Arc::new(Int32Array::new(numbers.into(), None)))
    }

    fn append(&mut self, column: &ArrayRef, rows: &[u32]) {
        self.numbers.append(column, rows);
    }

    fn find_differences(
        &self,
        column: &ArrayRef,
        rows: &[u32],
        groups: &[u32],
        differing: &mut Vec<u32>,
    ) {
        self.numbers.find_differences(column, rows, groups, differing);
    }

    fn values(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.texts.columns[0].values(&fixed_values::<u32>(&self.numbers.values(groups)?))
    }

    fn bytes(&self) -> usize {
        self.texts.bytes() + self.numbers.bytes()
    }

    fn widest_value(&self) -> usize {
        self.texts.widest_key()
    }
}
