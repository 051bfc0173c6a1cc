//! Spark's data types.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The most digits that a decimal can have.
pub const MAX_PRECISION: u8 = 38;
pub(crate) const YEAR_MONTH_UNITS: [&str; 2] = ["year", "month"];
pub(crate) const DAY_TIME_UNITS: [&str; 4] = ["day", "hour", "minute", "second"];

/// A Spark SQL data type. `Display` gives its name in lower case, as `simpleString` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// The type of a bare `NULL`, which Spark calls `void`.
    Null,
    /// True or false.
    Boolean,
    /// An 8-bit integer, `TINYINT` in SQL.
    Byte,
    /// A 16-bit integer, `SMALLINT` in SQL.
    Short,
    /// A 32-bit integer.
    Int,
    /// A 64-bit integer, `BIGINT` in SQL.
    Long,
    /// A 32-bit floating-point number.
    Float,
    /// A 64-bit floating-point number.
    Double,
    /// An exact number, with its precision and its scale.
    Decimal(u8, u8),
    /// UTF-8 text.
    String,
    /// Any bytes.
    Binary,
    /// A day, counted from 1970-01-01.
    Date,
    /// An instant, in microseconds since 1970 in UTC. It is shown in the session's time zone.
    Timestamp,
    /// A time on a clock that has no time zone.
    TimestampNtz,
    /// An interval of months, with its first and last units: 0 is years, and 1 is months.
    YearMonth(u8, u8),
    /// An interval of microseconds, with its first and last units, from 0 for days to 3 for
    /// seconds.
    DayTime(u8, u8),
    /// The older interval, which has months, days and microseconds together.
    Interval,
    /// A value like JSON's, in Spark's binary encoding.
    Variant,
    /// An array, with the type of its elements and whether one may be null.
    Array(Arc<Type>, bool),
    /// A map, with the types of its keys and values, and whether a value may be null.
    Map(Arc<Type>, Arc<Type>, bool),
    /// A record with named fields. A table's schema is one too.
    Struct(Arc<[Field]>),
}

/// A column of a table, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// The name, in the case that it was written in.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
    /// Whether a value may be null.
    pub nullable: bool,
    /// Notes on it, such as a comment, as a JSON object.
    pub metadata: Option<Arc<str>>,
}

impl Field {
    /// A field without metadata.
    pub fn new(name: impl Into<String>, ty: Type, nullable: bool) -> Self {
        Self { name: name.into(), ty, nullable, metadata: None }
    }

    fn sql(&self, after_name: &str) -> String {
        let constraint = if self.nullable { "" } else { " NOT NULL" };
        format!("{}{after_name}{}{constraint}", quote_if_needed(&self.name), self.ty.sql())
    }
}

impl Type {
    /// An array of `element`.
    pub fn array(element: Self, has_nulls: bool) -> Self {
        Self::Array(Arc::new(element), has_nulls)
    }

    /// A map from `key` to `value`. `has_nulls` is about the values, since a key is never null.
    pub fn map(key: Self, value: Self, has_nulls: bool) -> Self {
        Self::Map(Arc::new(key), Arc::new(value), has_nulls)
    }

    /// A struct of these fields.
    pub fn record(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::Struct(fields.into_iter().collect())
    }

    /// The width of an integer type, or `None` for any other.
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

    /// Whether it is one of the four integer types.
    pub fn is_integral(&self) -> bool {
        self.bits().is_some()
    }

    /// Whether it is `FLOAT` or `DOUBLE`.
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether it is a decimal of any precision.
    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal(..))
    }

    /// Whether it is an integer, a floating-point number or a decimal.
    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_floating() || self.is_decimal()
    }

    /// Whether it is a timestamp, with or without a time zone.
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNtz)
    }

    /// Whether it is a date or a timestamp.
    pub fn is_datetime(&self) -> bool {
        self.is_timestamp() || *self == Self::Date
    }

    /// Whether it is an interval of years and months, or one of days to seconds.
    pub fn is_span(&self) -> bool {
        matches!(self, Self::YearMonth(..) | Self::DayTime(..))
    }

    /// Whether it is an array, a map or a struct.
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

    /// How many digits a decimal has after its point. Any other type has none.
    pub fn scale(&self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    /// A struct's fields. Any other type has none.
    pub fn fields(&self) -> &[Field] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    /// The type of an array's element, or of a map's entry as a struct.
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

    /// Whether its values can be sorted and compared.
    pub fn is_orderable(&self) -> bool {
        !self.holds(|ty| matches!(ty, Self::Map(..) | Self::Variant | Self::Interval))
    }

    /// The same type, with nulls allowed at every level.
    pub fn relaxed(&self) -> Self {
        match self {
            Self::Array(element, _) => Self::array(element.relaxed(), true),
            Self::Map(key, value, _) => Self::map(key.relaxed(), value.relaxed(), true),
            Self::Struct(fields) => Self::record(fields.iter().map(|field| Field {
                ty: field.ty.relaxed(),
                nullable: true,
                ..field.clone()
            })),
            other => other.clone(),
        }
    }

    /// The type as it is written in SQL.
    pub fn sql(&self) -> String {
        match self {
            Self::Array(element, _) => format!("ARRAY<{}>", element.sql()),
            Self::Map(key, value, _) => format!("MAP<{}, {}>", key.sql(), value.sql()),
            Self::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(|field| field.sql(": ")).collect();
                format!("STRUCT<{}>", fields.join(", "))
            }
            other => other.to_string().to_uppercase(),
        }
    }

    /// A struct's fields, as `CREATE TABLE` lists them.
    pub fn ddl(&self) -> String {
        let fields: Vec<String> = self.fields().iter().map(|field| field.sql(" ")).collect();
        fields.join(",")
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
                format!("struct<{}>", fields.collect::<Vec<_>>().join(","))
            }
            plain => format!("{plain:?}").to_lowercase(),
        })
    }
}

/// A name in backticks, as errors and generated SQL show it.
pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A name of several parts, each in backticks.
pub fn quote_all(parts: &[String]) -> String {
    let parts: Vec<String> = parts.iter().map(|part| quote(part)).collect();
    parts.join(".")
}

fn quote_if_needed(name: &str) -> String {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && name.starts_with(|first: char| !first.is_ascii_digit());
    if is_plain { name.to_owned() } else { quote(name) }
}
