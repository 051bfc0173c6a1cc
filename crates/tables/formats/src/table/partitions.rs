//! Folders named `column=value`, as Hive and Spark write them.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use firesteel_functions::cast::cast;
use firesteel_functions::{Env, nulls};
use firesteel_parser::ast::{self, Mode};
use firesteel_types::{Field, Result, Type, runtime};

/// What Hive writes for the value null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// These characters, and the control characters, are written as `%XX`.
const ESCAPED: &str = "\"#%'*/:=?\\{[]^";

/// A folder's name, taken apart.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub(super) column: String,
    /// The value as it is in the name, still escaped.
    pub(super) text: String,
}

impl Segment {
    /// As in Hive, empty text is stored as null.
    pub(super) fn new(column: &str, value: Option<&str>) -> Self {
        let text = match value {
            None | Some("") => NULL.to_owned(),
            Some(value) => escape(value),
        };
        Self { column: column.to_owned(), text }
    }

    /// Gives nothing for a name with no `=`.
    pub(super) fn parse(name: &str) -> Option<Self> {
        let (column, text) = name.split_once('=')?;
        Some(Self { column: unescape(column), text: text.to_owned() })
    }

    /// The segments of a path such as `a=1/b=x`.
    pub(super) fn all_in(folder: &Path) -> Vec<Self> {
        folder.iter().filter_map(|name| Self::parse(&name.to_string_lossy())).collect()
    }

    /// The value as text, or `None` for null.
    pub(super) fn value(&self) -> Option<String> {
        (self.text != NULL).then(|| unescape(&self.text))
    }

    /// Fails if either side of the `=` is empty.
    pub(super) fn checked(self, folder: &Path) -> Result<Self> {
        let (class, what) = match (self.column.is_empty(), self.text.is_empty()) {
            (true, _) => ("EMPTY_PARTITION_COLUMN_NAME", "column before"),
            (false, true) => ("EMPTY_PARTITION_COLUMN_VALUE", "value after"),
            (false, false) => return Ok(self),
        };
        Err(runtime!(class, "{} has no {what} its '='. Rename the folder.", folder.display()))
    }
}

/// The name of the folder for rows whose `column` has this value.
pub fn folder_name(column: &str, value: Option<&str>) -> String {
    format!("{}={}", escape(column), Segment::new(column, value).text)
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_control() || ESCAPED.contains(character) {
            let _ = write!(escaped, "%{:02X}", character as u8);
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Each `%XX` is one character, and not a byte of UTF-8 as it would be in a URL.
fn unescape(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('%') {
        plain.push_str(before);
        let digits =
            after.get(..2).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => {
                plain.push(char::from(code));
                text = &after[2..];
            }
            None => {
                plain.push('%');
                text = after;
            }
        }
    }
    plain + text
}

/// The values of `column` that the escaped `texts` stand for.
pub(super) fn values<'a>(
    texts: impl Iterator<Item = &'a str>,
    column: &Field,
    env: &Env,
) -> Result<ArrayRef> {
    let plain = texts.map(|text| (text != NULL).then(|| unescape(text)));
    let plain: ArrayRef = Arc::new(plain.collect::<StringArray>());
    if column.ty == Type::Null {
        return Ok(nulls(&Type::Null, plain.len()));
    }
    cast(&plain, &Type::String, &column.ty, &env.with_mode(Mode::Ansi)).map_err(|error| {
        runtime!(
            "INVALID_PARTITION_VALUE",
            "In the name of a folder for `{}`: {}",
            column.name,
            error.message()
        )
    })
}

/// The narrowest type that holds all of the escaped `texts`.
pub(super) fn infer_type<'a>(
    texts: impl Iterator<Item = &'a str>,
    infers_types: bool,
    env: &Env,
) -> Type {
    let mut known = Type::Null;
    let mut previous = NULL;
    for text in texts.filter(|text| *text != NULL) {
        if !infers_types || known == Type::String {
            return Type::String;
        }
        if text != previous {
            known = merge(&known, &type_of(text, env));
            previous = text;
        }
    }
    known
}

fn type_of(text: &str, env: &Env) -> Type {
    if text.parse::<i32>().is_ok() {
        return Type::Int;
    }
    if text.parse::<i64>().is_ok() {
        return Type::Long;
    }
    if let Some(ast::Expr::Literal(_, whole @ Type::Decimal(_, 0))) = ast::Expr::decimal(text) {
        return whole;
    }
    if is_a_double(text) {
        return Type::Double;
    }
    let plain = unescape(text);
    let ty = if has_shape(text, "0000-00-00") {
        Type::Date
    } else if has_shape(&plain, "0000-00-00 00:00:00") || has_shape(&plain, "0000-00-00 00:00:00.0")
    {
        Type::Timestamp
    } else {
        return Type::String;
    };
    let column = Field::new("", ty, true);
    if values([text].into_iter(), &column, env).is_ok() { column.ty } else { Type::String }
}

/// As Java reads one: with spaces around it, or with `d` or `f` after it.
fn is_a_double(text: &str) -> bool {
    let text = text.trim_matches(|character| character <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    ["NaN", "Infinity"].contains(&unsigned)
        || (number.contains(|character: char| character.is_ascii_digit())
            && number.parse::<f64>().is_ok())
}

/// A `0` in `shape` stands for any digit.
fn has_shape(text: &str, shape: &str) -> bool {
    let fits =
        |(found, slot): (u8, u8)| if slot == b'0' { found.is_ascii_digit() } else { found == slot };
    text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}

/// Where a double would lose digits, the column is text.
fn merge(known: &Type, found: &Type) -> Type {
    match (known, found) {
        (Type::Double, Type::Long | Type::Decimal(..))
        | (Type::Long | Type::Decimal(..), Type::Double) => Type::String,
        _ => firesteel_functions::formats::merge_types(known, found, &Type::String),
    }
}
