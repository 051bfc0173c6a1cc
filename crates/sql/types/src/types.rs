//! Spark's data types.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub const MAX_PRECISION: u8 = 38;
pub(crate) const YEAR_MONTH_UNITS: [&str; 2] = ["year", "month"];
pub(crate) const DAY_TIME_UNITS: [&str; 4] = ["day", "hour", "minute", "second"];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// Precision and scale.
    Decimal(u8, u8),
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    /// Its first and last units, from 0 for years.
    YearMonth(u8, u8),
    /// Its first and last units, from 0 for days to 3 for seconds.
    DayTime(u8, u8),
    /// Months, days and microseconds.
    Interval,
    Variant,
    /// With whether an element may be null.
    Array(Arc<Type>, bool),
    /// With whether a value may be null.
    Map(Arc<Type>, Arc<Type>, bool),
    Struct(Arc<[Field]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
    /// A JSON object.
    pub metadata: Option<Arc<str>>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type, nullable: bool) -> Self {
        Self { name: name.into(), ty, nullable, metadata: None }
    }

    fn sql(&self, after_name: &str) -> String {
        let constraint = if self.nullable { "" } else { " NOT NULL" };
        format!("{}{after_name}{}{constraint}", quote_if_needed(&self.name), self.ty.sql())
    }
}

impl Type {
    pub fn array(element: Self, has_nulls: bool) -> Self {
        Self::Array(Arc::new(element), has_nulls)
    }

    pub fn map(key: Self, value: Self, has_nulls: bool) -> Self {
        Self::Map(Arc::new(key), Arc::new(value), has_nulls)
    }

    pub fn record(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::Struct(fields.into_iter().collect())
    }

    /// The width of an integer type.
    pub fn bits(&self) -> Option<u32> {
        Some(match self {
            Self::Byte => 8,
            Self::Short => 16,
            Self::Int => 32,
            Self::Long => 64,
            _ => return None,
        })
    }

    /// Whether it is an integer type with room for `number`.
    #[inline]
    pub fn fits(&self, number: i64) -> bool {
        self.bits().is_some_and(|bits| matches!(number >> (bits - 1), 0 | -1))
    }

    pub fn is_integral(&self) -> bool {
        self.bits().is_some()
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal(..))
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_floating() || self.is_decimal()
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNtz)
    }

    pub fn is_datetime(&self) -> bool {
        self.is_timestamp() || *self == Self::Date
    }

    /// An interval of years and months, or of days to seconds.
    pub fn is_span(&self) -> bool {
        matches!(self, Self::YearMonth(..) | Self::DayTime(..))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Map(..) | Self::Struct(_))
    }

    /// The precision and scale that hold every value of an exact numeric type.
    pub fn digits(&self) -> Option<(u8, u8)> {
        Some(match self {
            Self::Byte => (3, 0),
            Self::Short => (5, 0),
            Self::Int => (10, 0),
            Self::Long => (20, 0),
            Self::Decimal(precision, scale) => (*precision, *scale),
            _ => return None,
        })
    }

    pub fn scale(&self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    /// None unless it is a struct.
    pub fn fields(&self) -> &[Field] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    /// An array's element, or a map's entry.
    pub fn element(&self) -> Self {
        match self {
            Self::Array(element, _) => Self::clone(element),
            Self::Map(key, value, has_nulls) => Self::record([
                Field::new("key", Self::clone(key), false),
                Field::new("value", Self::clone(value), *has_nulls),
            ]),
            _ => Self::Null,
        }
    }

    /// Whether an array's element or a map's value may be null.
    pub fn has_nulls(&self) -> bool {
        matches!(self, Self::Array(_, true) | Self::Map(_, _, true))
    }

    /// Whether it, or any type inside it, passes `test`.
    pub fn holds(&self, test: fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element, _) => element.holds(test),
                Self::Map(key, value, _) => key.holds(test) || value.holds(test),
                other => other.fields().iter().any(|field| field.ty.holds(test)),
            }
    }

    pub fn is_orderable(&self) -> bool {
        !self.holds(|ty| matches!(ty, Self::Map(..) | Self::Variant | Self::Interval))
    }

    /// With nulls allowed at every level.
    pub fn relaxed(&self) -> Self {
        match self {
            Self::Array(element, _) => Self::array(element.relaxed(), true),
            Self::Map(key, value, _) => Self::map(key.relaxed(), value.relaxed(), true),
            Self::Struct(fields) => Self::record(fields.iter().map(|it| Field {
                ty: it.ty.relaxed(),
                nullable: true,
                ..it.clone()
            })),
            other => other.clone(),
        }
    }

    /// As it is written in SQL.
    pub fn sql(&self) -> String {
        match self {
            Self::Array(element, _) => format!("ARRAY<{}>", element.sql()),
            Self::Map(key, value, _) => format!("MAP<{}, {}>", key.sql(), value.sql()),
            Self::Struct(fields) => {
                format!(
                    "STRUCT<{}>",
                    Vec::from_iter(fields.iter().map(|it| it.sql(": "))).join(", ")
                )
            }
            other => other.to_string().to_uppercase(),
        }
    }

    /// A struct's fields, as `CREATE TABLE` lists them.
    pub fn ddl(&self) -> String {
        Vec::from_iter(self.fields().iter().map(|it| it.sql(" "))).join(",")
    }

    /// Its name in JSON and in `printSchema`.
    pub(crate) fn type_name(&self) -> String {
        match self {
            Self::Byte => "byte".into(),
            Self::Short => "short".into(),
            Self::Int => "integer".into(),
            Self::Long => "long".into(),
            Self::Array(..) => "array".into(),
            Self::Map(..) => "map".into(),
            Self::Struct(_) => "struct".into(),
            other => other.to_string(),
        }
    }

    /// What `printSchema` prints, down to `levels` deep.
    pub fn tree(&self, levels: usize) -> String {
        let mut text = String::from("root\n");
        self.write_tree(&mut text, " |", levels);
        text
    }

    fn write_tree(&self, text: &mut String, margin: &str, levels: usize) {
        let mut line = |name: &str, ty: &Self, note: String| {
            if levels > 0 {
                *text += &format!("{margin}-- {name}: {}{note}\n", ty.type_name());
                ty.write_tree(text, &format!("{margin}    |"), levels - 1);
            }
        };
        match self {
            Self::Array(element, nulls) => {
                line("element", element, format!(" (containsNull = {nulls})"))
            }
            Self::Map(key, value, nulls) => {
                line("key", key, String::new());
                line("value", value, format!(" (valueContainsNull = {nulls})"));
            }
            other => {
                for field in other.fields() {
                    line(&field.name, &field.ty, format!(" (nullable = {})", field.nullable));
                }
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = |units: &[&str], first: u8, last: u8| match first == last {
            true => format!("interval {}", units[first as usize]),
            false => format!("interval {} to {}", units[first as usize], units[last as usize]),
        };
        out.write_str(&match self {
            Self::Null => "void".into(),
            Self::Byte => "tinyint".into(),
            Self::Short => "smallint".into(),
            Self::Long => "bigint".into(),
            Self::Decimal(precision, scale) => format!("decimal({precision},{scale})"),
            Self::TimestampNtz => "timestamp_ntz".into(),
            Self::YearMonth(first, last) => span(&YEAR_MONTH_UNITS, *first, *last),
            Self::DayTime(first, last) => span(&DAY_TIME_UNITS, *first, *last),
            Self::Array(element, _) => format!("array<{element}>"),
            Self::Map(key, value, _) => format!("map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|field| format!("{}:{}", field.name, field.ty));
                format!("struct<{}>", Vec::from_iter(fields).join(","))
            }
            plain => format!("{plain:?}").to_lowercase(),
        })
    }
}

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn quote_all(parts: &[String]) -> String {
    Vec::from_iter(parts.iter().map(|part| quote(part))).join(".")
}

fn quote_if_needed(name: &str) -> String {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        && name.starts_with(|it: char| !it.is_ascii_digit());
    if is_plain { name.to_owned() } else { quote(name) }
}
