//! Folders named `column=value`, as Hive and Spark write them.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use firesteel_scalar::Env;
use firesteel_scalar::cast::cast;
use firesteel_syntax::ast::{self, Mode};
use firesteel_syntax::{Result, Type, runtime};
use percent_encoding::percent_decode_str;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &str = "\"#%'*/:=?\\{[]^";

/// Empty text is stored as null.
pub(crate) fn folder_name(column: &str, value: Option<&str>) -> String {
    let escape = |text: &str| {
        String::from_iter(text.chars().map(|it| {
            if it.is_ascii_control() || ESCAPED.contains(it) {
                format!("%{:02X}", it as u8)
            } else {
                it.into()
            }
        }))
    };
    format!("{}={}", escape(column), value.filter(|it| !it.is_empty()).map_or(NULL.into(), escape))
}

pub(super) fn parse_name(name: &str) -> Option<(String, Option<String>)> {
    let (column, value) = name.split_once('=').filter(|(column, _)| !column.is_empty())?;
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((unescape(column), (value != NULL).then(|| unescape(value))))
}

pub(super) fn typed<'a>(
    values: impl Iterator<Item = Option<&'a str>>,
    ty: &Type,
    env: &Env,
) -> Result<ArrayRef> {
    let texts: ArrayRef = Arc::new(StringArray::from_iter(values));
    cast(&texts, &Type::String, ty, &env.with_mode(Mode::Ansi)).map_err(|error| {
        runtime!("INVALID_PARTITION_VALUE", "In a folder's name: {}", error.message())
    })
}

pub(super) fn type_of(value: Option<&str>, env: &Env) -> Type {
    let Some(text) = value else { return Type::Null };
    let has_shape = |shape: &str, ty: Type| {
        let fits = text.len() >= shape.len()
            && text.bytes().zip(shape.bytes()).all(|(found, slot)| {
                if slot == b'0' { found.is_ascii_digit() } else { found == slot }
            });
        (fits && typed([value].into_iter(), &ty, env).is_ok()).then_some(ty)
    };
    match ast::Expr::decimal(text) {
        _ if text.parse::<i32>().is_ok() => Type::Int,
        _ if text.parse::<i64>().is_ok() => Type::Long,
        Some(ast::Expr::Literal(_, whole @ Type::Decimal(_, 0))) => whole,
        _ if text.parse::<f64>().is_ok()
            && (text.contains(|it: char| it.is_ascii_digit())
                || ["NaN", "Infinity", "-Infinity"].contains(&text)) =>
        {
            Type::Double
        }
        _ => has_shape("0000-00-00 00:00:00", Type::Timestamp)
            .or(has_shape("0000-00-00", Type::Date).filter(|_| text.len() == 10))
            .unwrap_or(Type::String),
    }
}

/// Where a double would lose digits, the column is text.
pub(super) fn merge(a: &Type, b: &Type) -> Type {
    match (a, b) {
        (Type::Double, Type::Long | Type::Decimal(..))
        | (Type::Long | Type::Decimal(..), Type::Double) => Type::String,
        _ => firesteel_scalar::formats::merge_types(a, b, &Type::String),
    }
}
