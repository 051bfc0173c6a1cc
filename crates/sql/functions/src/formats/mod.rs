//! Records as text, for both functions and files, with Spark's options.

pub mod csv;
mod inference;
pub mod json;
pub mod julian;
mod numbers;
mod options;
pub mod shredding;
pub(crate) mod tree;
pub(crate) mod variant;
pub mod xml;

use firesteel_parser::ast::Options;
use firesteel_types::interval::DAY;
use firesteel_types::{Field, Result, Type, Value, analysis, runtime};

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
    /// `names` holds an option's spellings.
    pub fn text(self, names: &str) -> Option<&'a str> {
        names.split(' ').find_map(|name| self.0.get(&name.to_lowercase())).map(String::as_str)
    }

    pub fn flag(self, name: &str, default: bool) -> Result<bool> {
        self.parsed(name, "true or false").map(|flag| flag.unwrap_or(default))
    }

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnMalformed {
    Keep,
    Drop,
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
    pub on_malformed: OnMalformed,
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

/// The rows of one record, with null for each field that could not be read.
pub struct Parsed {
    pub rows: Vec<Vec<Value>>,
    pub is_malformed: bool,
    /// Whether the record went on after its value, with text that nothing reads.
    pub has_unread_rest: bool,
}

impl Parsed {
    pub fn new(rows: Vec<Vec<Value>>, is_malformed: bool) -> Self {
        Self { rows, is_malformed, has_unread_rest: false }
    }

    /// For a record of which nothing could be read.
    pub fn unreadable(schema: &Type) -> Self {
        Self::new(vec![vec![Value::Null; schema.fields().len()]], true)
    }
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

    fn pattern(&self, ty: &Type) -> Option<&TimeFormat> {
        [Type::Date, Type::Timestamp, Type::TimestampNtz]
            .iter()
            .position(|it| it == ty)
            .map(|at| &self.patterns[at])
    }

    /// None if the text is not of that type.
    pub(crate) fn read(&self, text: &str, ty: &Type) -> Option<Value> {
        match ty {
            Type::Date | Type::Timestamp | Type::TimestampNtz => self.read_datetime(text, ty),
            Type::Boolean if text.eq_ignore_ascii_case("true") => Some(true.into()),
            Type::Boolean => text.eq_ignore_ascii_case("false").then_some(false.into()),
            Type::Float | Type::Double => {
                numbers::double(text, *ty == Type::Float).map(Value::Float)
            }
            Type::Decimal(precision, scale) => {
                numbers::decimal(&text.replace(',', ""), *precision, *scale).map(Value::Decimal)
            }
            _ if ty.is_integral() => parse::integer(text, ty).map(Value::Int),
            _ if ty.is_nested() => None,
            _ => parse::parse(text, ty, &self.zone, false).ok(),
        }
    }

    fn read_datetime(&self, text: &str, ty: &Type) -> Option<Value> {
        let format = self.pattern(ty)?;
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
    pub(crate) fn falls_back(&self, ty: &Type) -> bool {
        let by_default = self.pattern(ty).is_some_and(|it| !it.is_chosen);
        *ty != Type::TimestampNtz && self.enables_fallback.unwrap_or(by_default)
    }

    pub(crate) fn read_by_pattern(&self, text: &str, ty: &Type) -> Option<Value> {
        let (local, own_zone) = self.pattern(ty)?.pattern.parse(text)?;
        match ty {
            Type::Date => Some(local.div_euclid(DAY).into()),
            Type::Timestamp => Some(own_zone.as_ref().unwrap_or(&self.zone).instant(local).into()),
            _ => own_zone.is_none().then(|| local.into()),
        }
    }

    /// Unlike a cast, it does not drop a zone to make a TIMESTAMP_NTZ.
    fn read_as_cast(&self, text: &str, ty: &Type) -> Option<Value> {
        let has_zone =
            || parse::timestamp(text.trim(), &self.zone).is_some_and(|it| it.1.is_some());
        if *ty == Type::TimestampNtz && has_zone() {
            return None;
        }
        parse::parse(text, ty, &self.zone, false).ok()
    }

    /// For inference, which has no fallback.
    pub(crate) fn is_timestamp(&self, text: &str) -> bool {
        match self.pattern(&Type::Timestamp) {
            Some(format) if format.is_chosen => format.pattern.parse(text).is_some(),
            _ => self.read_as_cast(text, &Type::Timestamp).is_some(),
        }
    }

    pub(crate) fn write(&self, value: &Value, ty: &Type) -> String {
        match (value, self.pattern(ty)) {
            (Value::Int(days), Some(TimeFormat { pattern, .. })) if *ty == Type::Date => {
                pattern.format(days.saturating_mul(DAY), &Zone::UTC)
            }
            (Value::Int(instant), Some(TimeFormat { pattern, .. })) => pattern
                .format(*instant, if *ty == Type::Timestamp { &self.zone } else { &Zone::UTC }),
            (Value::Decimal(number), _) => crate::decimal::java_text(*number, ty.scale()),
            _ => Printer::new(self.zone.clone()).shown(value, ty),
        }
    }

    /// Applies the mode to a record whose fields are those of `schema`.
    pub fn settle(&self, text: &str, schema: &Type, mut parsed: Parsed) -> Result<Vec<Vec<Value>>> {
        if parsed.is_malformed {
            self.patterns.iter().try_for_each(|it| it.pattern.check_readable())?;
        }
        match self.on_malformed {
            _ if !parsed.is_malformed => {}
            OnMalformed::Drop => parsed.rows.clear(),
            OnMalformed::Fail => {
                return Err(runtime!(
                    "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                    "This record does not fit its schema: {text:.300}. Set the option mode to PERMISSIVE to get nulls instead."
                ));
            }
            OnMalformed::Keep => {
                if let Some(at) = schema
                    .fields()
                    .iter()
                    .position(|field| field.name == self.corrupt_column && field.ty == Type::String)
                {
                    parsed.rows.iter_mut().for_each(|row| row[at] = text.into());
                }
            }
        }
        Ok(parsed.rows)
    }
}

/// The number that a field's metadata gives it, by which Parquet's columns can be matched.
pub fn parquet_field_id(field: &Field) -> Option<i64> {
    let metadata: serde_json::Value = serde_json::from_str(field.metadata.as_ref()?).ok()?;
    metadata["parquet.field.id"].as_i64()
}
