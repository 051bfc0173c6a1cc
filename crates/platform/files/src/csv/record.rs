//! Turns a row into a record: by column name for structs and maps, and otherwise in order.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::header::Header;
use super::row::Row;
use super::value::{DUPLICATE_FIELD, Style, Value};
use crate::error::{Problem, excerpt};

const WIDTH_HINT: &str = "quote any cell that holds the separator, and remove notes and totals; \
                          if the table was misjudged, set `delimiter` or `skip_lines`";

pub(super) fn parse<T: DeserializeOwned>(
    row: &Row,
    header: Option<&Header>,
    decimal_comma: bool,
) -> Result<T, Problem> {
    let quotes_mean_text = row.has_text() && !header.is_some_and(|header| header.quotes_all);
    let attempt = |style| {
        let mut cells = Cells::new(row, header, style)?;
        let record = T::deserialize(&mut cells)?;
        cells.finish().map(|()| record)
    };
    attempt(Style { decimal_comma, quotes_mean_text }).or_else(|problem| {
        // Perhaps a number is quoted, or `""` stands for a missing one.
        if quotes_mean_text && row.cells().any(|cell| cell.is_quoted) {
            attempt(Style { decimal_comma, quotes_mean_text: false })
        } else {
            Err(problem)
        }
    })
}

/// Whether `name` is another name for a field that `header` has a column for.
///
/// Serde lists aliases among the fields, and tells them apart only by refusing a field twice.
pub(super) fn is_alias<T: DeserializeOwned>(
    name: &'static str,
    row: &Row,
    header: &Header,
    decimal_comma: bool,
) -> bool {
    let style = Style { decimal_comma, quotes_mean_text: false };
    let outcome = Cells::new(row, Some(header), style)
        .and_then(|cells| T::deserialize(&mut Cells { extra_key: Some(name), ..cells }));
    outcome.is_err_and(|problem| problem.cause.starts_with(DUPLICATE_FIELD))
}

struct Cells<'a> {
    row: &'a Row,
    header: Option<&'a Header>,
    style: Style,
    next: usize,
    end: usize,
    /// A key to offer after the last column.
    extra_key: Option<&'static str>,
}

impl<'a> Cells<'a> {
    #[inline]
    fn new(row: &'a Row, header: Option<&'a Header>, style: Style) -> Result<Self, Problem> {
        let end = header.map_or(row.len(), |header| header.names.len());
        let cells = Self { row, header, style, next: 0, end, extra_key: None };
        if row.len() != end && (row.len() < end || row.width() > end) {
            return Err(cells.wrong_width(&format!("the header has {end}")));
        }
        Ok(cells)
    }

    #[inline]
    fn finish(&self) -> Result<(), Problem> {
        if self.next < self.end && self.next < self.row.width() {
            return Err(self.wrong_width(&format!("the record type takes {}", self.next)));
        }
        Ok(())
    }

    /// Reads the next cell, and names its column if that fails.
    #[inline]
    fn take<T>(&mut self, read: impl FnOnce(Value) -> Result<T, Problem>) -> Result<T, Problem> {
        if self.next == self.end {
            return Err(self.wrong_width("the record type takes more"));
        }
        self.next += 1;
        read(Value { cell: self.row.cell(self.next - 1), style: self.style }).map_err(|problem| {
            match self.header.map(|header| &header.names[self.next - 1]) {
                Some(name) => problem.within(format_args!("column {} ({name})", self.next)),
                None => problem.within(format_args!("column {}", self.next)),
            }
        })
    }

    #[cold]
    fn wrong_width(&self, expectation: &str) -> Problem {
        let cells: Vec<_> = self.row.cells().map(|cell| cell.text).collect();
        let (count, cells) = (cells.len(), excerpt(&format!("{cells:?}")));
        let noun = if count == 1 { "cell" } else { "cells" };
        Problem::new(format!("the row has {count} {noun}, but {expectation}: {cells}"), WIDTH_HINT)
    }

    #[inline]
    fn keys(&self) -> Option<&'a [Option<String>]> {
        self.header?.keys.as_deref()
    }
}

macro_rules! take_one_cell {
    ($($method:ident($($argument:ident: $kind:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $kind,)*
            visitor: V,
        ) -> Result<V::Value, Problem> {
            self.take(|value| value.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Cells<'_> {
    type Error = Problem;

    take_one_cell! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_unit_struct(name: &'static str)
        deserialize_identifier() deserialize_ignored_any()
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.keys() {
            Some(_) => visitor.visit_map(self),
            None => self.take(|value| value.deserialize_any(visitor)),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.keys().is_none() {
            let cause = "a map or a flattened struct needs a header, and must be the whole record";
            return Err(Problem::new(cause, "use a plain struct or a tuple"));
        }
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.keys() {
            Some(_) => visitor.visit_map(self),
            None => self.deserialize_tuple(fields.len(), visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(Elements { cells: self, ends_with_row: true })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(Elements { cells: self, ends_with_row: false })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(len, visitor)
    }
}

impl<'de> MapAccess<'de> for Cells<'_> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        let keys = self.keys().unwrap_or_default();
        while let Some(None) = keys.get(self.next) {
            self.next += 1;
        }
        let key = keys.get(self.next).map_or_else(|| self.extra_key.take(), Option::as_deref);
        key.map(|key| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        self.take(|value| seed.deserialize(value))
    }
}

struct Elements<'a, 'row> {
    cells: &'a mut Cells<'row>,
    /// A `Vec` takes the cells that are left, whereas a tuple stops asking by itself.
    ends_with_row: bool,
}

impl<'de> SeqAccess<'de> for Elements<'_, '_> {
    type Error = Problem;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Problem> {
        let start = self.cells.next;
        if self.ends_with_row && start == self.cells.end {
            return Ok(None);
        }
        let element = seed.deserialize(&mut *self.cells)?;
        // A `Vec` of things that take no cells would never end.
        Ok((!self.ends_with_row || self.cells.next > start).then_some(element))
    }
}
