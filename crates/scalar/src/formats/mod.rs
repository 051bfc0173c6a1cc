//! Records as text, for both functions and files, with Spark's options.

pub mod csv;
mod inference;
pub mod json;
pub(crate) mod shredding;
pub(crate) mod tree;
pub(crate) mod variant;
pub mod xml;

use firesteel_syntax::ast::Options;
use firesteel_syntax::interval::DAY;
use firesteel_syntax::{Result, Type, Value, analysis, runtime, unsupported};

pub use self::inference::{merge_types, settled};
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

    /// Each of `missing` is a name, and may have after `=` the one value that is accepted.
    pub fn refuse(self, missing: &str) -> Result<()> {
        for option in missing.split_whitespace() {
            let (name, accepted) =
                option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            if let Some(value) = self
                .text(name)
                .filter(|value| !accepted.is_some_and(|it| it.eq_ignore_ascii_case(value)))
            {
                return Err(unsupported!("the option {name}={value}"));
            }
        }
        Ok(())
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
    /// For dates, timestamps and timestamps without a zone, and whether each was asked for.
    patterns: [(Pattern, bool); 3],
    pub on_malformed: OnMalformed,
    pub corrupt_column: String,
}

/// The rows of one record, with null for each field that could not be read.
pub struct Parsed {
    pub rows: Vec<Vec<Value>>,
    pub is_malformed: bool,
}

impl Parsed {
    /// For a record of which nothing could be read.
    fn unreadable(schema: &Type) -> Self {
        Self { rows: vec![vec![Value::Null; schema.fields().len()]], is_malformed: true }
    }
}

impl Conventions {
    pub(crate) fn new(options: Chosen<'_>, env: &Env) -> Result<Self> {
        options.refuse("locale=en-US enableDateTimeParsingFallback=false singleVariantColumn")?;
        let pattern = |name, default| {
            Ok::<_, firesteel_syntax::Error>((
                Pattern::new(options.text(name).unwrap_or(default))?,
                options.text(name).is_some(),
            ))
        };
        Ok(Self {
            env: env.clone(),
            zone: options.text("timeZone").map_or_else(|| env.zone(), Zone::new)?,
            patterns: [
                pattern("dateFormat", "yyyy-MM-dd")?,
                pattern("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
                pattern("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSS")?,
            ],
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
                .unwrap_or("_corrupt_record")
                .to_owned(),
        })
    }

    fn pattern(&self, ty: &Type) -> Option<&(Pattern, bool)> {
        [Type::Date, Type::Timestamp, Type::TimestampNtz]
            .iter()
            .position(|it| it == ty)
            .map(|at| &self.patterns[at])
    }

    /// None if the text is not of that type.
    pub(crate) fn read(&self, text: &str, ty: &Type) -> Option<Value> {
        match (ty, self.pattern(ty)) {
            (_, Some((pattern, true))) => pattern.parse(text).map(|(local, own)| match ty {
                Type::Date => local.div_euclid(DAY).into(),
                Type::Timestamp => own.as_ref().unwrap_or(&self.zone).instant(local).into(),
                _ => local.into(),
            }),
            (Type::Boolean, _) => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::Bool),
            (Type::Decimal(..), _) => {
                parse::parse(&text.replace(',', ""), ty, &self.zone, false).ok()
            }
            _ if ty.is_integral() => parse::integer(text, ty).map(Value::Int),
            _ if ty.is_nested() => None,
            _ => parse::parse(text, ty, &self.zone, false).ok(),
        }
    }

    pub(crate) fn write(&self, value: &Value, ty: &Type) -> String {
        match (value, self.pattern(ty)) {
            (Value::Int(days), Some((pattern, _))) if *ty == Type::Date => {
                pattern.format(days.saturating_mul(DAY), &Zone::UTC)
            }
            (Value::Int(instant), Some((pattern, _))) => pattern
                .format(*instant, if *ty == Type::Timestamp { &self.zone } else { &Zone::UTC }),
            (Value::Decimal(number), _) => crate::decimal::java_text(*number, ty.scale()),
            _ => Printer::new(self.zone.clone()).shown(value, ty),
        }
    }

    /// Applies the mode to a record whose fields are those of `schema`.
    pub fn settle(&self, text: &str, schema: &Type, mut parsed: Parsed) -> Result<Vec<Vec<Value>>> {
        if parsed.is_malformed {
            self.patterns.iter().try_for_each(|(pattern, _)| pattern.check_readable())?;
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
