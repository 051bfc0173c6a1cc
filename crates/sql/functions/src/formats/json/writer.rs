//! Writes JSON text, from columns or from the tokens of other JSON text.

use arrow::array::{Array, AsArray, BinaryArray, StringArray};
use arrow::buffer::NullBuffer;
use data_encoding::BASE64;
use firesteel_types::{Type, with_stack};

use super::Json;
use super::scanner::{Lexed, SyntaxError, find_special};
use super::standard::Spelling;
use super::tokens::{Token, Tokens};
use crate::buffer::TextBuffer;
use crate::cast::parse;
use crate::cast::print::write_double;
use crate::formats::printer::{ColumnPrinter, all_bytes, prints_plainly};

/// Writes the values of one column as JSON.
pub struct JsonWriter<'a> {
    nulls: Option<&'a NullBuffer>,
    form: Form<'a>,
}

enum Form<'a> {
    /// What is printed is JSON already.
    Bare(ColumnPrinter<'a>),
    /// The same, but NaN and the infinities are strings.
    Floats(&'a [f64], ColumnPrinter<'a>),
    /// Strings with nothing to escape.
    PlainTexts(&'a StringArray),
    Texts(&'a StringArray),
    /// What is printed is a string, which may need escapes.
    Printed {
        printer: ColumnPrinter<'a>,
        is_plain: bool,
    },
    Bytes(&'a BinaryArray),
    Arrays {
        offsets: &'a [i32],
        elements: Box<JsonWriter<'a>>,
    },
    Maps {
        offsets: &'a [i32],
        keys: ColumnPrinter<'a>,
        values: Box<JsonWriter<'a>>,
    },
    /// Each field has its name in quotes, with the colon.
    Structs {
        fields: Vec<(Vec<u8>, JsonWriter<'a>)>,
        writes_nulls: bool,
    },
}

impl<'a> JsonWriter<'a> {
    /// `column` has the standard layout of `ty`.
    pub fn new(json: &'a Json, column: &'a dyn Array, ty: &'a Type) -> Self {
        let conventions = &json.conventions;
        let inner = |column, ty| with_stack(|| Self::new(json, column, ty));
        let form = match ty {
            Type::String => {
                let texts = column.as_string();
                if needs_escapes(all_bytes(texts)) {
                    Form::Texts(texts)
                } else {
                    Form::PlainTexts(texts)
                }
            }
            Type::Binary => Form::Bytes(column.as_binary()),
            Type::Array(element, _) => {
                let lists = column.as_list();
                let elements = Box::new(inner(lists.values(), element));
                Form::Arrays { offsets: lists.value_offsets(), elements }
            }
            Type::Map(key, value, _) => {
                let lists = column.as_list();
                let entries = lists.values().as_struct();
                Form::Maps {
                    offsets: lists.value_offsets(),
                    keys: ColumnPrinter::new(entries.column(0), key, conventions),
                    values: Box::new(inner(entries.column(1), value)),
                }
            }
            Type::Struct(own_fields) => {
                let mut fields = Vec::with_capacity(own_fields.len());
                for (field, child) in own_fields.iter().zip(column.as_struct().columns()) {
                    let mut label = Vec::new();
                    write_string(&mut label, field.name.as_bytes());
                    label.push(b':');
                    fields.push((label, inner(child, &field.ty)));
                }
                Form::Structs { fields, writes_nulls: json.writes_nulls }
            }
            _ => match ColumnPrinter::new(column, ty, conventions) {
                printer @ ColumnPrinter::Floats { numbers, .. } => Form::Floats(numbers, printer),
                printer if ty.is_numeric() || matches!(ty, Type::Boolean | Type::Variant) => {
                    Form::Bare(printer)
                }
                printer => Form::Printed { printer, is_plain: prints_plainly(ty, conventions) },
            },
        };
        Self { nulls: column.nulls().filter(|nulls| nulls.null_count() > 0), form }
    }

    /// Whether a row is null.
    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends the value of a row, in UTF-8.
    pub fn write(&self, out: &mut Vec<u8>, row: usize) {
        if self.is_null(row) {
            return out.push_str("null");
        }
        let items = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.form {
            Form::Bare(printer) => printer.write(out, row),
            Form::Floats(numbers, printer) if numbers[row].is_finite() => printer.write(out, row),
            Form::Floats(_, printer) | Form::Printed { printer, is_plain: true } => {
                out.push(b'"');
                printer.write(out, row);
                out.push(b'"');
            }
            Form::Printed { printer, .. } => write_printed(out, printer, row),
            Form::PlainTexts(texts) => {
                out.push(b'"');
                out.push_str(texts.value(row));
                out.push(b'"');
            }
            Form::Texts(texts) => write_string(out, texts.value(row).as_bytes()),
            Form::Bytes(values) => write_string(out, BASE64.encode(values.value(row)).as_bytes()),
            Form::Arrays { offsets, elements } => {
                out.push(b'[');
                for element in items(offsets) {
                    elements.write(out, element);
                    out.push(b',');
                }
                close(out, b']');
            }
            Form::Maps { offsets, keys, values } => {
                out.push(b'{');
                for entry in items(offsets) {
                    write_printed(out, keys, entry);
                    out.push(b':');
                    values.write(out, entry);
                    out.push(b',');
                }
                close(out, b'}');
            }
            Form::Structs { fields, writes_nulls } => {
                out.push(b'{');
                for (label, field) in fields {
                    if *writes_nulls || !field.is_null(row) {
                        out.extend_from_slice(label);
                        field.write(out, row);
                        out.push(b',');
                    }
                }
                close(out, b'}');
            }
        }
    }
}

/// Each item is written with a comma after it, and the bracket takes the place of the last.
#[inline(always)]
fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

#[inline]
fn needs_escapes(text: &[u8]) -> bool {
    find_special(text, 0, b'"') < text.len()
}

/// Writes a value of any type as a string.
fn write_printed(out: &mut Vec<u8>, printer: &ColumnPrinter<'_>, row: usize) {
    out.push(b'"');
    let start = out.len();
    printer.write(out, row);
    if find_special(out, start, b'"') == out.len() {
        return out.push(b'"');
    }
    let text = out.split_off(start);
    out.pop();
    write_string(out, &text);
}

/// Writes text as a string. Spark writes the hexadecimal digits of an escape in upper case.
pub(crate) fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    let mut start = 0;
    loop {
        let end = find_special(text, start, b'"');
        out.extend_from_slice(&text[start..end]);
        match text.get(end) {
            None => return out.push(b'"'),
            Some(b'\x08') => out.push_str("\\b"),
            Some(b'\x0c') => out.push_str("\\f"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(control @ ..b' ') => out.push_display(format_args!("\\u{control:04X}")),
            Some(other) => out.extend([b'\\', *other]),
        }
        start = end + 1;
    }
}

/// Writes a number of JSON text as Spark does, which is after reading it into a Java number.
pub(crate) fn write_number(out: &mut Vec<u8>, digits: &str) {
    match digits.as_bytes() {
        [.., last] if last.is_ascii_alphabetic() => {
            write_string(out, digits.trim_start_matches('+').replace("INF", "Infinity").as_bytes());
        }
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            match parse::double(digits, false) {
                Some(number) => write_double(out, number, false),
                None => out.push_str(digits),
            }
        }
        // Only an integer that starts with a zero can be spelled in another way.
        [b'0', _, ..] | [b'-', b'0', ..] => match digits.parse() {
            Ok(number) => out.push_integer(number),
            Err(_) => out.push_str(digits),
        },
        _ => out.push_str(digits),
    }
}

/// Writes the value that starts at the current token, without white space.
pub(super) fn copy_value(tokens: &mut Tokens<'_>, out: &mut Vec<u8>) -> Lexed<()> {
    let start = out.len();
    copy_tokens(tokens, out)?;
    if out[start..].iter().copied().max() >= Some(FIRST_BYTE_OF_FOUR) {
        escape_surrogate_pairs(out, start);
    }
    Ok(())
}

/// In UTF-8, a character that takes two units of UTF-16 starts with at least this byte.
const FIRST_BYTE_OF_FOUR: u8 = 0xF0;

/// In a copy, Spark spells a character such as an emoji with two escapes.
fn escape_surrogate_pairs(out: &mut Vec<u8>, start: usize) {
    let copy = out.split_off(start);
    for character in String::from_utf8_lossy(&copy).chars() {
        match character.encode_utf16(&mut [0; 2]) {
            [high, low] => out.push_str(&format!("\\u{high:04X}\\u{low:04X}")),
            _ => out.push_str(character.encode_utf8(&mut [0; 4])),
        }
    }
}

fn copy_tokens(tokens: &mut Tokens<'_>, out: &mut Vec<u8>) -> Lexed<()> {
    if let Some(text) = tokens.skip_standard(Spelling::Canonical) {
        out.extend_from_slice(text);
        return Ok(());
    }
    let mut token = tokens.current().filter(|token| !token.is_end()).ok_or(SyntaxError)?;
    let outer_depth = tokens.depth() - usize::from(token.is_start());
    loop {
        match token {
            Token::StartObject => out.push(b'{'),
            Token::EndObject => out.push(b'}'),
            Token::StartArray => out.push(b'['),
            Token::EndArray => out.push(b']'),
            Token::Text => write_string(out, tokens.text()?.as_bytes()),
            Token::Integer | Token::Float => write_number(out, tokens.digits()),
            Token::True => out.push_str("true"),
            Token::False => out.push_str("false"),
            Token::Null => out.push_str("null"),
            Token::LoneName => return Err(SyntaxError),
        }
        if tokens.depth() == outer_depth {
            return Ok(());
        }
        let follows_item = !token.is_start();
        token = tokens.advance()?.ok_or(SyntaxError)?;
        if token.is_end() {
            continue;
        }
        if follows_item {
            out.push(b',');
        }
        if let Some(name) = tokens.name() {
            write_string(out, name.as_bytes());
            out.push(b':');
        }
    }
}
