//! Cuts SQL text into tokens.

use firesteel_types::{Error, ErrorKind, Result};

/// Longer ones come first.
const SYMBOLS: &[&str] = &[
    "/*+", "<=>", ">>>", "<=", ">=", "<>", "!=", "==", "||", "|>", "->", "=>", "::", "<<", ">>",
    "*/", "(", ")", "[", "]", ",", ".", ";", ":", "?", "+", "-", "*", "/", "%", "&", "|", "^", "~",
    "!", "<", ">", "=",
];
const EXCERPT_CHARACTERS: usize = 80;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Word(String),
    /// A name in backticks.
    Quoted(String),
    Text(String),
    /// Its digits, and its suffix in upper case.
    Number(String, String),
    Symbol(&'static str),
    /// What only `SET` accepts.
    Stray,
    End,
}

#[derive(Clone)]
pub(crate) struct Lexeme {
    pub(crate) token: Token,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

/// An error that shows its line, and points at its place.
pub(crate) fn error_at(sql: &str, at: usize, class: &str, message: &str) -> Error {
    let start = sql[..at].rfind('\n').map_or(0, |end| end + 1);
    let (line, position) = (sql[..at].matches('\n').count() + 1, sql[start..at].chars().count());
    let skipped = position.saturating_sub(EXCERPT_CHARACTERS);
    let text = sql[start..].lines().next().unwrap_or("");
    let excerpt: String = text.chars().skip(skipped).take(2 * EXCERPT_CHARACTERS).collect();
    let pointer = "-".repeat(position - skipped);
    let message = format!("{message} (line {line}, pos {position})\n\n{excerpt}\n{pointer}^^^");
    Error::new(ErrorKind::Parse, class, message)
}

pub(crate) fn lex(sql: &str) -> Result<Vec<Lexeme>> {
    let (mut lexemes, mut start, mut is_in_hint) = (Vec::<Lexeme>::new(), 0, false);
    loop {
        start = skip_blanks(sql, start)?;
        let rest = &sql[start..];
        let follows_a_name = lexemes.last().is_some_and(|last| {
            last.end == start
                && matches!(
                    last.token,
                    Token::Word(_) | Token::Quoted(_) | Token::Symbol(")" | "]")
                )
        });
        let unclosed =
            || error_at(sql, start, "PARSE_SYNTAX_ERROR", "This quotation is never closed.");
        let (token, length) = match rest.as_bytes() {
            [] => (Token::End, 0),
            [b'`', ..] => quoted(rest, false)
                .map(|(name, length)| (Token::Quoted(name), length))
                .ok_or_else(unclosed)?,
            [b'\'' | b'"', ..] => quoted(rest, true)
                .map(|(text, length)| (Token::Text(text), length))
                .ok_or_else(unclosed)?,
            [b'r' | b'R', quote @ (b'\'' | b'"'), ..] => {
                let length = rest[2..].find(*quote as char).ok_or_else(unclosed)?;
                (Token::Text(rest[2..2 + length].to_owned()), length + 3)
            }
            [b'0'..=b'9', ..] => number(rest),
            [b'.', b'0'..=b'9', ..] if !follows_a_name => number(rest),
            _ if word_length(rest) > 0 => word(rest),
            _ => match SYMBOLS
                .iter()
                .find(|it| rest.starts_with(**it) && (is_in_hint || **it != "*/"))
            {
                Some(symbol) => (Token::Symbol(symbol), symbol.len()),
                None => (Token::Stray, rest.chars().next().map_or(1, char::len_utf8)),
            },
        };
        is_in_hint = (is_in_hint || token == Token::Symbol("/*+")) && token != Token::Symbol("*/");
        lexemes.push(Lexeme { token, start, end: start + length });
        if length == 0 {
            return Ok(lexemes);
        }
        start += length;
    }
}

/// The statements that end in a semicolon, and the text after the last if it holds more.
pub fn split_statements(sql: &str) -> (Vec<&str>, &str) {
    let Ok(lexemes) = lex(sql) else { return (Vec::new(), sql) };
    let (mut statements, mut start) = (Vec::new(), None);
    for lexeme in lexemes {
        match lexeme.token {
            Token::Symbol(";") => {
                statements.extend(start.take().map(|start| &sql[start..lexeme.start]))
            }
            Token::End => {}
            _ => _ = start.get_or_insert(lexeme.start),
        }
    }
    (statements, start.map_or("", |start| &sql[start..]))
}

fn skip_blanks(sql: &str, mut at: usize) -> Result<usize> {
    loop {
        let rest = sql[at..].trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        at = sql.len() - rest.len();
        if rest.starts_with("--") {
            at += rest.find('\n').unwrap_or(rest.len());
        } else if rest.starts_with("/*") && !rest.starts_with("/*+") {
            let (opening, mut depth) = (at, 0);
            while at == opening || depth > 0 {
                match sql.as_bytes()[at..] {
                    [] => {
                        return Err(error_at(
                            sql,
                            opening,
                            "UNCLOSED_BRACKETED_COMMENT",
                            "This comment is never closed.",
                        ));
                    }
                    [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
                    [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
                    _ => at += 1,
                }
            }
        } else {
            return Ok(at);
        }
    }
}

fn word_length(text: &str) -> usize {
    text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len())
}

fn word(text: &str) -> (Token, usize) {
    let length = word_length(text);
    (Token::Word(text[..length].to_owned()), length)
}

/// A name may start with digits too.
fn number(text: &str) -> (Token, usize) {
    let bytes = text.as_bytes();
    let digits =
        |from: usize| from + bytes[from..].iter().take_while(|it| it.is_ascii_digit()).count();
    let mut end = digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits(end + 2),
        _ => {}
    }
    let suffix = &text[end..end + word_length(&text[end..])];
    match suffix.to_uppercase() {
        known if ["", "L", "S", "Y", "D", "F", "BD"].contains(&&*known) => {
            (Token::Number(text[..end].to_owned(), known), end + suffix.len())
        }
        _ if bytes[0] == b'.' => (Token::Symbol("."), 1),
        _ => word(text),
    }
}

/// What is between the opening quote and its partner, and the length of the whole.
fn quoted(text: &str, has_escapes: bool) -> Option<(String, usize)> {
    let mut rest = text.chars();
    let (quote, mut content) = (rest.next()?, String::new());
    loop {
        match rest.next()? {
            found if found == quote && rest.as_str().starts_with(quote) => {
                content.extend(rest.next())
            }
            found if found == quote => return Some((content, text.len() - rest.as_str().len())),
            '\\' if has_escapes => rest = unescape(rest.as_str(), &mut content)?.chars(),
            other => content.push(other),
        }
    }
}

/// Gives what follows the escape.
fn unescape<'a>(text: &'a str, content: &mut String) -> Option<&'a str> {
    let code = |from: usize, to: usize, radix| {
        text.get(from..to).and_then(|it| u32::from_str_radix(it, radix).ok())
    };
    let first = text.chars().next()?;
    let coded = match first {
        'u' => match (code(1, 5, 16), text.get(5..7), code(7, 11, 16)) {
            (Some(high @ 0xD800..0xDC00), Some("\\u"), Some(low @ 0xDC00..0xE000)) => {
                Some((0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 11))
            }
            (single, ..) => single.map(|code| (code, 5)),
        },
        'U' => code(1, 9, 16).map(|code| (code, 9)),
        '0' | '1' => code(0, 3, 8).map(|code| (code, 3)),
        _ => None,
    };
    if let Some((code, length)) = coded {
        content.push(char::from_u32(code).unwrap_or('?'));
        return Some(&text[length..]);
    }
    match first {
        '0' => content.push('\0'),
        'b' => content.push('\u{8}'),
        'n' => content.push('\n'),
        'r' => content.push('\r'),
        't' => content.push('\t'),
        'Z' => content.push('\u{1a}'),
        '%' | '_' => content.extend(['\\', first]),
        other => content.push(other),
    }
    Some(&text[first.len_utf8()..])
}
