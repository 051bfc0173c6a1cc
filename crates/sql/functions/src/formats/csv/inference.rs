//! Finds the type of a CSV column.

use firesteel_types::Type;

use super::Csv;
use crate::cast::parse;
use crate::formats::{merge_types, numbers};

/// Dates in these patterns are timestamps too, unless those have a pattern of their own.
const TIMESTAMP_LIKE_PATTERNS: [&str; 7] =
    ["yyyy-MM-dd", "yyyy-M-d", "yyyy-M-dd", "yyyy-MM-d", "yyyy-MM", "yyyy-M", "yyyy"];

/// What a cell may be, in the order in which each is tried.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Candidate {
    Int,
    Long,
    WholeDecimal,
    Double,
    Date,
    Timestamp,
    Boolean,
}

impl Candidate {
    const ALL: [Self; 7] = [
        Self::Int,
        Self::Long,
        Self::WholeDecimal,
        Self::Double,
        Self::Date,
        Self::Timestamp,
        Self::Boolean,
    ];

    /// As in Spark, the search starts at the type that the column has so far.
    fn first_for(known: &Type) -> Option<Self> {
        Some(match known {
            Type::Null | Type::Int => Self::Int,
            Type::Long => Self::Long,
            Type::Decimal(..) => Self::WholeDecimal,
            Type::Double => Self::Double,
            Type::Date => Self::Date,
            Type::Timestamp => Self::Timestamp,
            Type::Boolean => Self::Boolean,
            _ => return None,
        })
    }
}

pub(super) fn dates_are_timestamps(date: Option<&str>, timestamp: Option<&str>) -> bool {
    timestamp.is_none() && date.is_none_or(|it| TIMESTAMP_LIKE_PATTERNS.contains(&it))
}

impl Csv {
    /// Whether [`Self::widen`] would surely leave `known` as it is. For most cells this can be seen
    /// without converting them.
    #[inline]
    pub fn surely_holds(&self, known: &Type, text: &str) -> bool {
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let are_digits =
            |bytes: &[u8]| bytes.iter().fold(true, |all, byte| all & byte.is_ascii_digit());
        match known {
            Type::String => true,
            Type::Int => (1..=9).contains(&unsigned.len()) && are_digits(unsigned),
            Type::Long => (1..=18).contains(&unsigned.len()) && are_digits(unsigned),
            Type::Double => {
                let others = unsigned.iter().filter(|byte| !byte.is_ascii_digit()).count();
                let points = unsigned.iter().filter(|byte| **byte == b'.').count();
                others == points && points <= 1 && points < unsigned.len()
            }
            Type::Date if self.conventions.time_format(known).is_some_and(|it| !it.is_chosen) => {
                matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _])
                    && matches!(parse::date(text), Some((_, None)))
            }
            Type::Timestamp => self.conventions.is_timestamp(text),
            _ => false,
        }
    }

    /// Widens `known` until it holds the cell too.
    pub fn widen(&self, known: &Type, cell: Option<&str>) -> Type {
        let text = self.present(cell).filter(|text| !text.is_empty());
        let (Some(text), Some(first)) = (text, Candidate::first_for(known)) else {
            return known.clone();
        };
        let mut candidates = Candidate::ALL.into_iter().filter(|it| *it >= first);
        let found = candidates.find_map(|it| self.type_as(it, text));
        self.merge(known, &found.unwrap_or(Type::String))
    }

    fn type_as(&self, candidate: Candidate, text: &str) -> Option<Type> {
        let conventions = &self.conventions;
        let converted = |ty: Type| self.fits(text, &ty).then_some(ty);
        let patterned = |ty: Type| conventions.read_by_pattern(text, &ty).map(|_| ty);
        match candidate {
            Candidate::Int => converted(Type::Int),
            Candidate::Long => converted(Type::Long),
            Candidate::WholeDecimal => numbers::decimal_type(text).filter(|it| it.scale() == 0),
            Candidate::Double => converted(Type::Double),
            Candidate::Date if self.prefers_dates => patterned(Type::Date),
            Candidate::Date => None,
            Candidate::Timestamp => conventions.is_timestamp(text).then_some(Type::Timestamp),
            Candidate::Boolean => converted(Type::Boolean),
        }
    }

    /// A type for the values of both.
    pub fn merge(&self, a: &Type, b: &Type) -> Type {
        if a != b && a.is_datetime() && b.is_datetime() && !self.dates_are_timestamps {
            Type::String
        } else {
            merge_types(a, b, &Type::String)
        }
    }
}
