//! Prints the values of a column as the text formats write them, before any quoting.

use arrow::array::{Array, AsArray, StringArray};
use arrow::datatypes::{
    DataType, Decimal64Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use firesteel_types::Type;
use firesteel_types::interval::DAY;

use super::Conventions;
use crate::buffer::TextBuffer;
use crate::calendar::Zone;
use crate::cast::print::{write_date, write_double};
use crate::pattern::Pattern;
use crate::{decimal, value_at};

/// A column whose layout and type have been looked at once, so that no row need look again.
pub(super) enum ColumnPrinter<'a> {
    Ints(&'a [i32]),
    Longs(&'a [i64]),
    Floats { numbers: &'a [f64], is_single: bool },
    NarrowDecimals { unscaled: &'a [i64], scale: u8 },
    WideDecimals { unscaled: &'a [i128], scale: u8 },
    Flags(&'a arrow::buffer::BooleanBuffer),
    IsoDates(&'a [i32]),
    Dates(&'a [i32], &'a Pattern),
    Timestamps(&'a [i64], &'a Pattern, Zone),
    Texts(&'a StringArray),
    Other(&'a dyn Array, &'a Type, &'a Conventions),
}

impl<'a> ColumnPrinter<'a> {
    /// `column` has the standard layout of `ty`.
    pub(super) fn new(column: &'a dyn Array, ty: &'a Type, conventions: &'a Conventions) -> Self {
        let ints = || &column.as_primitive::<Int32Type>().values()[..];
        let longs = || &column.as_primitive::<Int64Type>().values()[..];
        match (ty, conventions.time_format(ty)) {
            (Type::Date, Some(format)) if format.is_chosen => Self::Dates(ints(), &format.pattern),
            (Type::Date, _) => Self::IsoDates(ints()),
            (Type::Timestamp, Some(format)) => {
                Self::Timestamps(longs(), &format.pattern, conventions.zone.clone())
            }
            (_, Some(format)) => Self::Timestamps(longs(), &format.pattern, Zone::UTC),
            (Type::Byte | Type::Short | Type::Int, _) => Self::Ints(ints()),
            (Type::Long, _) => Self::Longs(longs()),
            (Type::Float | Type::Double, _) => Self::Floats {
                numbers: column.as_primitive::<Float64Type>().values(),
                is_single: *ty == Type::Float,
            },
            (Type::Decimal(_, scale), _) => match column.data_type() {
                DataType::Decimal64(..) => Self::NarrowDecimals {
                    unscaled: column.as_primitive::<Decimal64Type>().values(),
                    scale: *scale,
                },
                _ => Self::WideDecimals {
                    unscaled: column.as_primitive::<Decimal128Type>().values(),
                    scale: *scale,
                },
            },
            (Type::Boolean, _) => Self::Flags(column.as_boolean().values()),
            (Type::String, _) => Self::Texts(column.as_string()),
            _ => Self::Other(column, ty, conventions),
        }
    }

    /// Appends the value of a row that is not null.
    #[inline(always)]
    pub(super) fn write(&self, out: &mut Vec<u8>, row: usize) {
        match self {
            Self::Ints(numbers) => out.push_integer(numbers[row].into()),
            Self::Longs(numbers) => out.push_integer(numbers[row]),
            Self::Floats { numbers, is_single } => write_double(out, numbers[row], *is_single),
            Self::NarrowDecimals { unscaled, scale } => {
                decimal::write_java(out, unscaled[row].into(), *scale);
            }
            Self::WideDecimals { unscaled, scale } => {
                decimal::write_java(out, unscaled[row], *scale);
            }
            Self::Flags(flags) => out.push_str(if flags.value(row) { "true" } else { "false" }),
            Self::IsoDates(days) => write_date(out, days[row].into()),
            Self::Dates(days, pattern) => {
                pattern.write(out, i64::from(days[row]).saturating_mul(DAY), &Zone::UTC);
            }
            Self::Timestamps(instants, pattern, zone) => pattern.write(out, instants[row], zone),
            Self::Texts(texts) => out.push_str(texts.value(row)),
            Self::Other(column, ty, conventions) => {
                out.push_str(&conventions.write(&value_at(*column, row), ty));
            }
        }
    }
}

/// Whether the text of every value of that type has only the bytes that [`is_plain_byte`] allows.
pub(super) fn prints_plainly(ty: &Type, conventions: &Conventions) -> bool {
    let has_default_pattern = conventions.time_format(ty).is_some_and(|format| !format.is_chosen);
    ty.is_numeric() || *ty == Type::Boolean || has_default_pattern
}

/// Whether a number, a Boolean or an ISO date or time may have that byte.
pub(super) fn is_plain_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.:".contains(&byte)
}

/// The bytes of all of a column's strings, which one search can clear of the need for quoting.
pub(super) fn all_bytes(texts: &StringArray) -> &[u8] {
    let offsets = texts.value_offsets();
    &texts.value_data()[offsets[0] as usize..offsets[texts.len()] as usize]
}
