//! Records as text, for both functions and files, with Spark's options.

mod column;
pub mod csv;
mod inference;
pub mod json;
pub mod julian;
mod numbers;
mod options;
mod printer;
pub mod shredding;
pub(crate) mod tree;
pub(crate) mod variant;
pub mod xml;

use firesteel_parser::ast::Options;
use firesteel_types::interval::DAY;
use firesteel_types::{Field, Result, Type, Value, analysis, runtime};

pub use self::column::ColumnBuilder;
pub(crate) use self::column::Sink;
pub use self::inference::{merge_types, settled};
pub use self::options::check_options;
use crate::Env;
use crate::calendar::Zone;
use crate::cast::{Printer, parse};
use crate::pattern::Pattern;

/// Reads options, whose keys are in lower case.
#[derive(Clone, Copy)]
pub struct Chosen<'a>(pub &'a Options);

impl<'a> Chosen<'a> {
    /// An option's value, if it is set. `names` holds its spellings, with spaces between them.
    pub fn text(self, names: &str) -> Option<&'a str> {
        names.split(' ').find_map(|name| self.0.get(&name.to_lowercase())).map(String::as_str)
    }

    /// An option that is true or false.
    pub fn flag(self, name: &str, default: bool) -> Result<bool> {
        self.parsed(name, "true or false").map(|flag| flag.unwrap_or(default))
    }

    /// An option of any type. `what` describes the valid values, for the error.
    pub fn parsed<T: std::str::FromStr>(self, name: &str, what: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().to_lowercase().parse().map_err(|_| {
                analysis!("INVALID_OPTIONS", "The option {name} must be {what}, not '{text}'.")
            })
        };
        self.text(name).map(parse).transpose()
    }

    /// An empty one turns the character off.
    pub(crate) fn character(self, name: &str, default: Option<char>) -> Result<Option<char>> {
        match self.text(name) {
            None => Ok(default),
            Some("" | "\0") => Ok(None),
            Some(text) => text.parse().map(Some).map_err(|_| {
                analysis!(
                    "INVALID_OPTIONS",
                    "The option {name} must be one character, not '{text}'."
                )
            }),
        }
    }
}

/// The option `mode`: what becomes of a record that does not fit its schema.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnMalformed {
    /// `PERMISSIVE`: it gives a row, with null for what could not be read.
    Keep,
    /// `DROPMALFORMED`: it gives no row.
    Drop,
    /// `FAILFAST`: it is an error.
    Fail,
}

/// What all the text formats have in common.
#[derive(Clone)]
pub struct Conventions {
    pub(crate) env: Env,
    pub(crate) zone: Zone,
    /// For dates, timestamps and timestamps without a zone.
    patterns: [TimeFormat; 3],
    enables_fallback: Option<bool>,
    /// What becomes of a record that does not fit its schema.
    pub on_malformed: OnMalformed,
    /// The name of the column that gets the text of such a record.
    pub corrupt_column: String,
}

#[derive(Clone)]
struct TimeFormat {
    pattern: Pattern,
    /// Whether an option gave it.
    is_chosen: bool,
    /// Whether it is used for reading even if it is only the default.
    is_required: bool,
}

/// How well a record has fitted its schema.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// All of it was read.
    Whole,
    /// Its value was read, but text that nothing reads came after that.
    WithUnreadRest,
    /// Its rows have null for each field that could not be read.
    Malformed,
}

impl Conventions {
    pub(crate) fn new(options: Chosen<'_>, env: &Env) -> Result<Self> {
        let pattern = |name, default| -> Result<_> {
            let chosen = options.text(name);
            let pattern = Pattern::new(chosen.unwrap_or(default))?;
            Ok(TimeFormat { pattern, is_chosen: chosen.is_some(), is_required: false })
        };
        Ok(Self {
            env: env.clone(),
            zone: options.text("timeZone").map_or_else(|| env.zone(), Zone::new)?,
            patterns: [
                pattern("dateFormat", "yyyy-MM-dd")?,
                pattern("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
                pattern("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSS")?,
            ],
            enables_fallback: options.parsed("enableDateTimeParsingFallback", "true or false")?,
            on_malformed: match options.text("mode").map(str::to_uppercase).as_deref() {
                None | Some("PERMISSIVE") => OnMalformed::Keep,
                Some("DROPMALFORMED") => OnMalformed::Drop,
                Some("FAILFAST") => OnMalformed::Fail,
                Some(other) => {
                    return Err(analysis!(
                        "PARSE_MODE_UNSUPPORTED",
                        "The mode must be PERMISSIVE, DROPMALFORMED or FAILFAST, not {other}."
                    ));
                }
            },
            corrupt_column: options
                .text("columnNameOfCorruptRecord")
                .unwrap_or(&env.settings.corrupt_record_column)
                .to_owned(),
        })
    }

    /// Makes the default pattern the rule for dates, so that only the fallback reads other spellings.
    pub(crate) fn insist_on_date_pattern(&mut self) {
        self.patterns[0].is_required = true;
    }

    #[inline]
    fn time_format(&self, ty: &Type) -> Option<&TimeFormat> {
        let [date, timestamp, without_zone] = &self.patterns;
        match ty {
            Type::Date => Some(date),
            Type::Timestamp => Some(timestamp),
            Type::TimestampNtz => Some(without_zone),
            _ => None,
        }
    }

    /// Gives the sink the value that `text` spells. None if that is not of the type `ty`.
    #[inline(always)]
    pub(crate) fn convert(&self, text: &str, ty: &Type, sink: &mut impl Sink) -> Option<()> {
        match ty {
            Type::String => sink.push_text(text),
            Type::Byte | Type::Short | Type::Int | Type::Long => {
                sink.push_integer(parse::integer(text, ty)?);
            }
            Type::Float | Type::Double => {
                sink.push_float(numbers::double(text, matches!(ty, Type::Float))?);
            }
            Type::Decimal(precision, scale) => {
                sink.push_decimal(numbers::decimal(text, *precision, *scale)?);
            }
            Type::Date | Type::Timestamp | Type::TimestampNtz => {
                sink.push_integer(self.read_datetime(text, ty)?);
            }
            Type::Boolean if text.eq_ignore_ascii_case("true") => sink.push_flag(true),
            Type::Boolean if text.eq_ignore_ascii_case("false") => sink.push_flag(false),
            Type::Boolean | Type::Array(..) | Type::Map(..) | Type::Struct(_) => return None,
            _ => sink.push_other(parse::parse(text, ty, &self.zone, false).ok()?),
        }
        Some(())
    }

    /// The same, for a single value.
    pub(crate) fn read(&self, text: &str, ty: &Type) -> Option<Value> {
        let mut value = Value::Null;
        self.convert(text, ty, &mut value).map(|()| value)
    }

    fn read_datetime(&self, text: &str, ty: &Type) -> Option<i64> {
        let format = self.time_format(ty)?;
        let falls_back = self.falls_back(ty);
        // The fallback reads all that the default pattern does, and faster.
        let found = if format.is_chosen || (format.is_required && !falls_back) {
            self.read_by_pattern(text, ty)
        } else {
            self.read_as_cast(text, ty)
        };
        found.or_else(|| falls_back.then(|| self.read_as_cast(&text.replacen("GMT", "", 1), ty))?)
    }

    /// Whether text that does not match the type's pattern is tried in the ways of Spark 2.
    #[inline]
    pub(crate) fn falls_back(&self, ty: &Type) -> bool {
        let by_default = self.time_format(ty).is_some_and(|format| !format.is_chosen);
        !matches!(ty, Type::TimestampNtz) && self.enables_fallback.unwrap_or(by_default)
    }

    pub(crate) fn read_by_pattern(&self, text: &str, ty: &Type) -> Option<i64> {
        let (local, own_zone) = self.time_format(ty)?.pattern.parse(text)?;
        match ty {
            Type::Date => Some(local.div_euclid(DAY)),
            Type::Timestamp => Some(own_zone.as_ref().unwrap_or(&self.zone).instant(local)),
            _ => own_zone.is_none().then_some(local),
        }
    }

    /// Unlike a cast, it does not drop a zone to make a TIMESTAMP_NTZ.
    #[inline]
    fn read_as_cast(&self, text: &str, ty: &Type) -> Option<i64> {
        let text = parse::trim(text);
        if let Type::Date = ty {
            return parse::date(text).map(|(days, _)| days);
        }
        let (local, own_zone) = parse::timestamp(text, &self.zone)?;
        match ty {
            Type::Timestamp => Some(own_zone.as_ref().unwrap_or(&self.zone).instant(local)),
            _ => (own_zone.is_none() && parse::date(text).is_some()).then_some(local),
        }
    }

    /// For inference, which has no fallback.
    pub(crate) fn is_timestamp(&self, text: &str) -> bool {
        match self.time_format(&Type::Timestamp) {
            Some(format) if format.is_chosen => format.pattern.parse(text).is_some(),
            _ => self.read_as_cast(text, &Type::Timestamp).is_some(),
        }
    }

    /// The text of a single value that is not null.
    pub(crate) fn write(&self, value: &Value, ty: &Type) -> String {
        match (value, self.time_format(ty)) {
            (Value::Int(days), Some(TimeFormat { pattern, .. })) if *ty == Type::Date => {
                pattern.format(days.saturating_mul(DAY), &Zone::UTC)
            }
            (Value::Int(instant), Some(TimeFormat { pattern, .. })) => pattern
                .format(*instant, if *ty == Type::Timestamp { &self.zone } else { &Zone::UTC }),
            (Value::Decimal(number), _) => crate::decimal::java_text(*number, ty.scale()),
            _ => Printer::new(self.zone.clone()).shown(value, ty),
        }
    }

    /// Applies the mode to a malformed record, and says whether its rows are kept.
    pub fn keeps_malformed(&self, text: &str) -> Result<bool> {
        self.patterns.iter().try_for_each(|format| format.pattern.check_readable())?;
        match self.on_malformed {
            OnMalformed::Keep => Ok(true),
            OnMalformed::Drop => Ok(false),
            OnMalformed::Fail => Err(runtime!(
                "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                "This record does not fit its schema: {text:.300}. Set the option mode to PERMISSIVE to get nulls instead."
            )),
        }
    }

    /// The position of the column for corrupt records, if these fields have it.
    pub fn corrupt_position(&self, fields: &[Field]) -> Option<usize> {
        fields
            .iter()
            .position(|field| field.name == self.corrupt_column && field.ty == Type::String)
    }

    /// Drops a malformed record's rows, or fills in its text. They are those from `first_row` on,
    /// and have the type `schema`.
    #[cold]
    pub fn settle_malformed(
        &self,
        text: &str,
        schema: &Type,
        rows: &mut ColumnBuilder,
        first_row: usize,
    ) -> Result<()> {
        let verdict = self.keeps_malformed(text);
        if !matches!(verdict, Ok(true)) {
            rows.truncate(first_row);
        } else if let Some(position) = self.corrupt_position(schema.fields()) {
            let own_rows = first_row..rows.rows();
            let column = &mut rows.fields()[position];
            column.truncate(first_row);
            column.pad(first_row);
            own_rows.for_each(|_| column.push_text(text));
        }
        verdict.map(drop)
    }
}

/// The number that a field's metadata gives it, by which Parquet's columns can be matched.
pub fn parquet_field_id(field: &Field) -> Option<i64> {
    let metadata: serde_json::Value = serde_json::from_str(field.metadata.as_ref()?).ok()?;
    metadata["parquet.field.id"].as_i64()
}
