//! Keeps the lengths of `CHAR(n)` and `VARCHAR(n)`, which a [`Type`] does not have.
//!
//! As in Spark, the column's metadata holds its whole type as it was declared.

use firesteel_types::{Field, Type, quote};

use crate::lexer::{SpannedToken, Token, tokenize};

/// The declared length of a string, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextBound {
    /// `CHAR(n)`: a shorter value is padded with spaces, and a longer one is refused.
    Char(u32),
    /// `VARCHAR(n)`: a longer value is refused.
    Varchar(u32),
}

/// The bound of each string in a field's type, from left to right. It is empty if none has a bound.
pub fn text_bounds(field: &Field) -> Vec<Option<TextBound>> {
    let Some(declared_type) = field.note(Field::BOUNDED_TEXT) else { return Vec::new() };
    tokenize(&declared_type).map(|tokens| bounds_in(&tokens)).unwrap_or_default()
}

/// Records in the field's metadata any bounds in `declared`, the tokens of its type.
pub(crate) fn note_bounds(field: &mut Field, declared: &[SpannedToken]) {
    let bounds = bounds_in(declared);
    if bounds.iter().any(Option::is_some) {
        field.set_note(Field::BOUNDED_TEXT, &describe(&field.ty, &mut bounds.into_iter()));
    }
}

/// An entry for each string type among the tokens of a type, with its bound if it has one.
fn bounds_in(tokens: &[SpannedToken]) -> Vec<Option<TextBound>> {
    let token = |at: usize| tokens.get(at).map_or(&Token::End, |spanned| &spanned.token);
    let mut bounds = Vec::new();
    for at in 0..tokens.len() {
        let Token::Word(word) = token(at) else { continue };
        let length = match (token(at + 1), token(at + 2)) {
            (Token::Symbol("("), Token::Number(digits, _)) => digits.parse().ok(),
            _ => None,
        };
        // A struct's field may be called `string`. A type then follows it.
        let is_a_name = match token(at + 1) {
            Token::Word(next) => !["not", "comment", "collate"].contains(&&*next.to_lowercase()),
            next => *next == Token::Symbol(":"),
        };
        match (&*word.to_lowercase(), length) {
            ("char" | "character", Some(length)) => bounds.push(Some(TextBound::Char(length))),
            ("varchar", Some(length)) => bounds.push(Some(TextBound::Varchar(length))),
            ("string", _) if !is_a_name => bounds.push(None),
            _ => {}
        }
    }
    bounds
}

/// The SQL text of `ty`, in which each string takes the next of `bounds`.
fn describe(ty: &Type, bounds: &mut dyn Iterator<Item = Option<TextBound>>) -> String {
    match ty {
        Type::String => match bounds.next().flatten() {
            Some(TextBound::Char(length)) => format!("char({length})"),
            Some(TextBound::Varchar(length)) => format!("varchar({length})"),
            None => ty.to_string(),
        },
        Type::Array(element, _) => format!("array<{}>", describe(element, bounds)),
        Type::Map(key, value, _) => {
            format!("map<{},{}>", describe(key, bounds), describe(value, bounds))
        }
        Type::Struct(fields) => {
            let fields = fields.iter().map(|field| {
                let is_plain =
                    field.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                let name = if is_plain { field.name.clone() } else { quote(&field.name) };
                format!("{name}:{}", describe(&field.ty, bounds))
            });
            format!("struct<{}>", Vec::from_iter(fields).join(","))
        }
        _ => ty.to_string(),
    }
}
