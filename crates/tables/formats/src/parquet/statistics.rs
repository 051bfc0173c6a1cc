//! Chooses row groups and pages by a Parquet file's statistics, where those can be trusted.
//!
//! A bound that is wrong loses rows in silence, and many writers have written wrong ones. So every
//! doubt makes a bound unknown, which only costs time.

use arrow::array::{ArrayRef, UInt64Array};
use firesteel_functions::formats::julian::START_OF_1900;
use firesteel_functions::{Attribute, Expr, value_at};
use firesteel_types::interval::DAY;
use firesteel_types::{Type, Value};
use foldhash::HashMap;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use parquet::basic::{ColumnOrder, Type as Physical};

use super::Settings;
use super::calendars::RebaseMode;
use super::decoding::Decoder;
use super::footer::Footer;
use super::layout::{Annotation, Layout, Leaf};
use super::skipping::{Bounds, may_pass};

/// The statistics of one of a file's columns, in the type that a query wants.
pub(super) struct ColumnBounds<'a> {
    ty: &'a Type,
    footer: &'a Footer,
    decoder: &'a Decoder,
    leaf: &'a Leaf,
    converter: StatisticsConverter<'a>,
}

impl<'a> ColumnBounds<'a> {
    /// None for a column whose statistics say nothing safe. `position` is its place in the file.
    pub(super) fn new(
        footer: &'a Footer,
        decoder: &'a Decoder,
        ty: &'a Type,
        position: usize,
    ) -> Option<Self> {
        let member = &footer.columns.members[position];
        let Layout::Leaf(leaf) = &member.layout else { return None };
        if !has_usable_order(footer, leaf) || !keeps_order(leaf, ty) {
            return None;
        }
        let reader = &footer.reader;
        let field = reader.schema().field(position);
        let converter =
            StatisticsConverter::from_column_index(leaf.index, field, reader.parquet_schema())
                .ok()?
                .with_missing_null_counts_as_zero(false);
        Some(Self { ty, footer, decoder, leaf, converter })
    }

    pub(super) fn of_groups(&self) -> Option<Vec<Bounds>> {
        let groups = self.footer.metadata().row_groups();
        let converter = &self.converter;
        let mut all = self.statistics(
            [converter.row_group_mins(groups).ok()?, converter.row_group_maxes(groups).ok()?],
            converter.row_group_null_counts(groups).ok()?,
            converter.row_group_row_counts(groups).ok()??,
        )?;
        for (known, group) in all.iter_mut().zip(groups) {
            // Writers of the deprecated fields compared everything as signed bytes or integers.
            let stored = group.column(self.leaf.index).statistics();
            if stored.is_some_and(|stored| stored.is_min_max_deprecated()) && !is_signed(self.leaf)
            {
                known.forget_min_and_max();
            }
        }
        Some(all)
    }

    fn of_pages(&self, groups: &[usize]) -> Option<Vec<Bounds>> {
        let metadata = self.footer.metadata();
        let index = &**metadata.page_index()?;
        let converter = &self.converter;
        self.statistics(
            [
                converter.data_page_mins(index, groups).ok()?,
                converter.data_page_maxes(index, groups).ok()?,
            ],
            converter.data_page_null_counts(index, groups).ok()?,
            converter.data_page_row_counts(index, metadata.row_groups(), groups).ok()??,
        )
    }

    fn statistics(
        &self,
        [mins, maxes]: [ArrayRef; 2],
        nulls: UInt64Array,
        rows: UInt64Array,
    ) -> Option<Vec<Bounds>> {
        if [mins.len(), maxes.len(), nulls.len()].iter().any(|len| *len != rows.len()) {
            return None;
        }
        let bounds = self.values(&mins)?.into_iter().zip(self.values(&maxes)?);
        let one = |((min, max), (nulls, rows)): (_, (Option<u64>, Option<u64>))| {
            let rows = rows?;
            let mut known = Bounds { min, max, nulls: nulls.filter(|count| *count <= rows), rows };
            if known.min > known.max || self.is_reordered_by_rebasing(&known.min) {
                known.forget_min_and_max();
            }
            Some(known)
        };
        bounds.zip(nulls.iter().zip(&rows)).map(one).collect()
    }

    /// A bound that was cut in the middle of a character is unknown.
    fn values(&self, stored: &ArrayRef) -> Option<Vec<Value>> {
        let is_text = *self.ty == Type::String;
        let ty = if is_text { &Type::Binary } else { self.ty };
        let values = self.decoder.leaf(stored, self.leaf, ty).ok()?;
        let value = |row| match value_at(&values, row) {
            Value::Bytes(bytes) if is_text => String::from_utf8(bytes).ok().into(),
            other => other,
        };
        Some((0..values.len()).map(value).collect())
    }

    /// Rebasing moves the clock at the start of 1900, and folds the Julian leap days into March.
    fn is_reordered_by_rebasing(&self, min: &Value) -> bool {
        self.decoder.datetime.mode == RebaseMode::Legacy
            && *self.ty == Type::Timestamp
            && min.int().is_some_and(|micros| micros < START_OF_1900 + DAY)
    }
}

fn is_signed(leaf: &Leaf) -> bool {
    matches!(leaf.physical, Physical::BOOLEAN | Physical::INT32 | Physical::INT64)
        && !matches!(leaf.annotation, Annotation::Unsigned { .. })
}

/// Whether the writer compared this column's values as SQL does.
fn has_usable_order(footer: &Footer, leaf: &Leaf) -> bool {
    let orders = footer.metadata().file_metadata().column_orders();
    let is_declared = match orders.and_then(|all| all.get(leaf.index)) {
        Some(order) => matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_)),
        None => is_signed(leaf),
    };
    let is_decimal = matches!(leaf.annotation, Annotation::Decimal { .. });
    match leaf.physical {
        // Bounds leave out NaN, which SQL puts above every number, and INT96 has no order.
        Physical::FLOAT | Physical::DOUBLE | Physical::INT96 => false,
        // Several writers have compared decimals of different lengths wrongly.
        Physical::BYTE_ARRAY if is_decimal => false,
        Physical::FIXED_LEN_BYTE_ARRAY if is_decimal => {
            is_declared && !miscompares_decimals(footer.writer())
        }
        _ => is_declared && !matches!(leaf.annotation, Annotation::Other(_)),
    }
}

/// Arrow's C++ writer compared every byte of a decimal as signed, until version 4.
fn miscompares_decimals(writer: &str) -> bool {
    let Some((name, version)) = writer.split_once(" version ") else { return false };
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    name.starts_with("parquet-cpp") && major.is_none_or(|major| major < 4)
}

/// Whether reading it as `ty` keeps its values in order. Dropping high bits or a sign does not.
fn keeps_order(leaf: &Leaf, ty: &Type) -> bool {
    let Ok(stored) = leaf.inferred_type(&Settings::default()) else { return false };
    match (ty, &leaf.annotation) {
        (Type::Byte | Type::Short, _) => firesteel_functions::cast::is_widening(&stored, ty),
        (_, Annotation::Unsigned { bits: 32.. }) => stored == *ty,
        _ => true,
    }
}

/// Keeps those of `groups` that may have a row that passes.
pub(super) fn keep_passing_groups(
    groups: &mut Vec<usize>,
    columns: &[(&Attribute, ColumnBounds<'_>)],
    filters: &[Expr],
) {
    let group_bounds: HashMap<&Attribute, Vec<Bounds>> =
        columns.iter().filter_map(|(attr, column)| Some((*attr, column.of_groups()?))).collect();
    groups.retain(|group| {
        let bounds_of = |attr: &Attribute| group_bounds.get(attr)?.get(*group);
        filters.iter().all(|filter| may_pass(filter, &bounds_of))
    });
}

/// The pages of `groups` that may have a row that passes, unless that is all of them.
pub(super) fn passing_pages(
    footer: &Footer,
    groups: &[usize],
    columns: &[(&Attribute, ColumnBounds<'_>)],
    filters: &[Expr],
) -> Option<RowSelection> {
    let rows: i64 = groups.iter().map(|group| footer.metadata().row_group(*group).num_rows()).sum();
    // Each column has pages of its own, so each rules rows out by itself.
    let selection_by = |(attr, column): &(&Attribute, ColumnBounds<'_>)| {
        let pages = column.of_pages(groups)?;
        if pages.iter().map(|page| i128::from(page.rows)).sum::<i128>() != rows.into() {
            return None;
        }
        let selector = |page: &Bounds| {
            let bounds_of = |read: &Attribute| (read == *attr).then_some(page);
            let is_wanted = filters.iter().all(|filter| may_pass(filter, &bounds_of));
            RowSelector { row_count: page.rows as usize, skip: !is_wanted }
        };
        let selection: RowSelection = pages.iter().map(selector).collect();
        (selection.skipped_row_count() > 0).then_some(selection)
    };
    columns.iter().filter_map(selection_by).reduce(|left, right| left.intersection(&right))
}
