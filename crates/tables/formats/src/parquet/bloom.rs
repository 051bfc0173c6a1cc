//! Rules row groups out by their Bloom filters, for a scan that looks for a few values of a column.
//!
//! Bounds say nothing of a column whose values are scattered, such as an id or an address.

use firesteel_functions::{Attribute, Comparison, Expr, ExprKind};
use firesteel_types::{Type, Value};
use parquet::basic::Type as Physical;
use parquet::bloom_filter::Sbbf;

use super::footer::Footer;
use super::layout::{Annotation, Layout, Leaf};
use super::ranges::Chunks;

/// With more values than this, some would pass nearly every filter by chance.
const MOST_VALUES: usize = 64;

/// The values that a scan allows in one leaf, each as its stored bytes.
pub(super) struct Lookup {
    leaf: usize,
    values: Vec<Vec<u8>>,
}

impl Lookup {
    /// What `filters` demand of the column at `position` in the file, if it has Bloom filters.
    pub(super) fn new(
        footer: &Footer,
        position: usize,
        column: &Attribute,
        filters: &[Expr],
    ) -> Option<Self> {
        let Layout::Leaf(leaf) = &footer.columns.members[position].layout else { return None };
        let mut chunks = footer.metadata().row_groups().iter().map(|it| it.column(leaf.index));
        chunks.find_map(|chunk| chunk.bloom_filter_offset())?;
        let allowed = filters.iter().find_map(|filter| allowed_values(filter, column))?;
        let values = allowed.iter().map(|value| stored_bytes(value, &column.ty, leaf));
        Some(Self { leaf: leaf.index, values: values.collect::<Option<_>>()? })
    }

    /// False only if the row group has none of the values. A filter that is damaged says nothing.
    pub(super) fn may_be_in(&self, footer: &Footer, row_group: usize, input: &Chunks) -> bool {
        let chunk = footer.metadata().row_group(row_group).column(self.leaf);
        match Sbbf::read_from_column_chunk(chunk, input) {
            Ok(Some(filter)) if filter.num_blocks() > 0 => {
                self.values.iter().any(|value| filter.check(&value[..]))
            }
            _ => true,
        }
    }
}

/// The only values of `column` that can pass `filter`, if it lists a few.
fn allowed_values<'a>(filter: &'a Expr, column: &Attribute) -> Option<&'a [Value]> {
    let is_column = |operand: &Expr| operand.attr() == Some(column);
    let values = match (&filter.kind, &filter.args[..]) {
        (ExprKind::In(keys), [operand]) if is_column(operand) => keys.listed()?,
        (_, [left, right]) if filter.comparison() == Some(Comparison::Equal) => {
            let constant = [(left, right), (right, left)].into_iter().find(|it| is_column(it.0))?.1;
            std::slice::from_ref(constant.value()?)
        }
        _ => return None,
    };
    (values.len() <= MOST_VALUES).then_some(values)
}

/// `None` unless reading the leaf as `ty` gives this value for exactly one stored form.
fn stored_bytes(value: &Value, ty: &Type, leaf: &Leaf) -> Option<Vec<u8>> {
    let is_plain = matches!(leaf.annotation, Annotation::None | Annotation::Signed { .. });
    match (leaf.physical, ty) {
        (Physical::INT32, Type::Int) if is_plain => {
            Some(i32::try_from(value.int()?).ok()?.to_le_bytes().to_vec())
        }
        (Physical::INT64, Type::Long) if is_plain => Some(value.int()?.to_le_bytes().to_vec()),
        // Bytes that are not UTF-8 are read as the replacement character.
        (Physical::BYTE_ARRAY, Type::String) => {
            let text = value.text().filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))?;
            Some(text.as_bytes().to_vec())
        }
        _ => None,
    }
}
