//! Keeps the lengths of `CHAR(n)` and `VARCHAR(n)`, which a [`Type`] does not have.
//!
//! As in Spark, they are in a note on the column, which holds its whole type as it was declared.

use firesteel_types::{Field, Type, quote};

use crate::lexer::{Lexeme, Token, lex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextBound {
    Char(u32),
    Varchar(u32),
}

/// The bound of each string in a field's type, from left to right. Nothing, if none has a bound.
pub fn text_bounds(field: &Field) -> Vec<Option<TextBound>> {
    let lexemes = field.note(Field::BOUNDED_TEXT).and_then(|declared| lex(&declared).ok());
    lexemes.as_deref().map(bounds_in).unwrap_or_default()
}

/// Notes the bounds among `declared`, from which the field's type was parsed.
pub(super) fn note_bounds(field: &mut Field, declared: &[Lexeme]) {
    let bounds = bounds_in(declared);
    if bounds.iter().any(Option::is_some) {
        field.set_note(Field::BOUNDED_TEXT, &describe(&field.ty, &mut bounds.into_iter()));
    }
}

fn bounds_in(lexemes: &[Lexeme]) -> Vec<Option<TextBound>> {
    let token = |at: usize| lexemes.get(at).map_or(&Token::End, |lexeme| &lexeme.token);
    let mut bounds = Vec::new();
    for at in 0..lexemes.len() {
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
                let is_plain = field.name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
                let name = if is_plain { field.name.clone() } else { quote(&field.name) };
                format!("{name}:{}", describe(&field.ty, bounds))
            });
            format!("struct<{}>", Vec::from_iter(fields).join(","))
        }
        _ => ty.to_string(),
    }
}
