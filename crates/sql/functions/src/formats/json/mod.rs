//! JSON records: their options, their types, and how they are read and written.
//!
//! One tokenizer (`scanner`, `tokens`) serves every walk over a document: reading it into columns
//! (`reader`), finding its type (`inference`) and picking values out of it (`paths`). None of them
//! builds a tree, and all pass over what they do not need by a short cut (`standard`).

mod array_runs;
mod inference;
mod names;
pub(crate) mod paths;
mod reader;
pub(super) mod scanner;
mod standard;
pub(crate) mod tokens;
pub(super) mod writer;

use firesteel_parser::ast::Options;
use firesteel_types::Result;

pub use self::array_runs::{AfterRun, ArrayRun};
pub use self::inference::{JsonInference, ScalarsSeen};
pub use self::reader::JsonReader;
pub use self::scanner::Input;
use self::scanner::Leniency;
pub use self::writer::JsonWriter;
use super::{Chosen, Conventions, check_options};
use crate::Env;

/// The options for reading and writing JSON.
#[derive(Clone)]
pub struct Json {
    /// The options that all text formats have.
    pub conventions: Conventions,
    allows: Leniency,
    infers_only_text: bool,
    prefers_decimals: bool,
    infers_timestamps: bool,
    /// Whether inference leaves out a column that is always null.
    pub drops_null_columns: bool,
    writes_nulls: bool,
}

impl Json {
    /// Fails for an option that is invalid or not implemented.
    pub fn new(options: &Options, env: &Env) -> Result<Self> {
        check_options("json", options)?;
        let options = Chosen(options);
        Ok(Self {
            conventions: Conventions::new(options, env)?,
            allows: Leniency {
                single_quotes: options.flag("allowSingleQuotes", true)?,
                comments: options.flag("allowComments", false)?,
                bare_names: options.flag("allowUnquotedFieldNames", false)?,
                leading_zeros: options.flag("allowNumericLeadingZeros", false)?,
                non_numbers: options.flag("allowNonNumericNumbers", true)?,
                any_escape: options.flag("allowBackslashEscapingAnyCharacter", false)?,
                control_characters: options.flag("allowUnquotedControlChars", false)?,
            },
            infers_only_text: options.flag("primitivesAsString", false)?,
            prefers_decimals: options.flag("prefersDecimal", false)?,
            infers_timestamps: options.flag("inferTimestamp", false)?,
            drops_null_columns: options.flag("dropFieldIfAllNull", false)?,
            writes_nulls: !options.flag("ignoreNullFields", env.settings.ignores_null_fields)?,
        })
    }
}
