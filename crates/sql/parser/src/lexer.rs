//! Cuts SQL text into tokens. A keyword is a word like any other here, since Spark lets nearly
//! every keyword be a name.

use std::ops::Range;

use firesteel_types::{Error, ErrorKind, Result};

/// The operators and punctuation. A symbol comes before any that is a prefix of it.
const SYMBOLS: &[&str] = &[
    "/*+", "<=>", ">>>", "<=", ">=", "<>", "!=", "==", "||", "|>", "->", "=>", "::", "<<", ">>",
    "*/", "(", ")", "[", "]", ",", ".", ";", ":", "?", "+", "-", "*", "/", "%", "&", "|", "^", "~",
    "!", "<", ">", "=",
];
/// The suffixes that give a number a type, such as `L` for `BIGINT`.
const NUMBER_SUFFIXES: [&str; 6] = ["L", "S", "Y", "D", "F", "BD"];
/// How much of its line an error shows on each side of the fault.
const EXCERPT_CHARACTERS: usize = 80;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    /// A keyword or an unquoted name, as it was written.
    Word(String),
    /// A name in backticks, which is never a keyword.
    QuotedIdentifier(String),
    /// A string literal, with its escapes decoded.
    String(String),
    /// A number's digits, and its type suffix in upper case.
    Number(String, String),
    Symbol(&'static str),
    /// A character with no meaning in SQL. It is no error yet, since `SET` takes any text.
    Unknown,
    End,
}

/// A token, and the range of bytes that it was read from.
#[derive(Clone)]
pub(crate) struct SpannedToken {
    pub(crate) token: Token,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

/// A parse error that quotes its line of `sql`, and points at the byte `offset`.
pub(crate) fn error_at(sql: &str, offset: usize, class: &str, message: &str) -> Error {
    let before = &sql[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line_number = before.matches('\n').count() + 1;
    let column = before[line_start..].chars().count();

    let line = sql[line_start..].lines().next().unwrap_or("");
    let skipped = column.saturating_sub(EXCERPT_CHARACTERS);
    let excerpt: String = line.chars().skip(skipped).take(2 * EXCERPT_CHARACTERS).collect();
    let pointer = "-".repeat(column - skipped);
    let message =
        format!("{message} (line {line_number}, pos {column})\n\n{excerpt}\n{pointer}^^^");
    Error::new(ErrorKind::Parse, class, message)
}

/// The tokens of `sql`, without blanks and comments. The last is always [`Token::End`].
pub(crate) fn tokenize(sql: &str) -> Result<Vec<SpannedToken>> {
    let mut tokens: Vec<SpannedToken> = Vec::new();
    let mut start = 0;
    let mut is_in_hint = false;
    loop {
        start = skip_blanks_and_comments(sql, start)?;
        let follows_a_name =
            tokens.last().is_some_and(|last| last.end == start && last.token.may_end_a_name());
        let Some((token, length)) = read_token(&sql[start..], follows_a_name, is_in_hint) else {
            let message = "This quotation is never closed.";
            return Err(error_at(sql, start, "PARSE_SYNTAX_ERROR", message));
        };
        match token {
            Token::Symbol("/*+") => is_in_hint = true,
            Token::Symbol("*/") => is_in_hint = false,
            _ => {}
        }
        let is_last = token == Token::End;
        tokens.push(SpannedToken { token, start, end: start + length });
        if is_last {
            return Ok(tokens);
        }
        start += length;
    }
}

impl Token {
    /// Whether a dot straight after it takes a field, as in `t.5th`, rather than starting a number.
    fn may_end_a_name(&self) -> bool {
        matches!(self, Self::Word(_) | Self::QuotedIdentifier(_) | Self::Symbol(")" | "]"))
    }
}

/// The token at the start of `text` and its length in bytes, or `None` for an unclosed quotation.
fn read_token(text: &str, follows_a_name: bool, is_in_hint: bool) -> Option<(Token, usize)> {
    Some(match text.as_bytes() {
        [] => (Token::End, 0),
        [b'`', ..] => {
            let (name, length) = read_quoted(text)?;
            (Token::QuotedIdentifier(name), length)
        }
        [b'\'' | b'"', ..] => {
            let (content, length) = read_quoted(text)?;
            (Token::String(content), length)
        }
        // A raw string, such as r'\d+', has no escapes.
        [b'r' | b'R', quote @ (b'\'' | b'"'), ..] => {
            let (content, _) = text[2..].split_once(char::from(*quote))?;
            (Token::String(content.to_owned()), content.len() + "r''".len())
        }
        [b'0'..=b'9', ..] => read_number(text),
        [b'.', b'0'..=b'9', ..] if !follows_a_name => read_number(text),
        _ if word_length(text) > 0 => read_word(text),
        _ => read_symbol(text, is_in_hint),
    })
}

fn read_symbol(text: &str, is_in_hint: bool) -> (Token, usize) {
    // Outside a hint, `*/` is a star that the start of a comment or a division follows.
    let mut candidates = SYMBOLS.iter().filter(|symbol| is_in_hint || **symbol != "*/");
    match candidates.find(|symbol| text.starts_with(**symbol)) {
        Some(symbol) => (Token::Symbol(symbol), symbol.len()),
        None => (Token::Unknown, text.chars().next().map_or(1, char::len_utf8)),
    }
}

/// Splits a script into the statements that end in a semicolon, and any unfinished text after them.
///
/// A semicolon inside a quotation or a comment ends nothing. While one of those is still open, the
/// whole script counts as unfinished.
pub fn split_statements(sql: &str) -> (Vec<&str>, &str) {
    let Ok(tokens) = tokenize(sql) else { return (Vec::new(), sql) };
    let mut statements = Vec::new();
    let mut statement_start = None;
    for spanned in tokens {
        match (spanned.token, statement_start) {
            (Token::Symbol(";"), Some(start)) => {
                statements.push(&sql[start..spanned.start]);
                statement_start = None;
            }
            (Token::Symbol(";") | Token::End, _) | (_, Some(_)) => {}
            (_, None) => statement_start = Some(spanned.start),
        }
    }
    (statements, statement_start.map_or("", |start| &sql[start..]))
}

/// The offset of the first token at or after `offset`.
fn skip_blanks_and_comments(sql: &str, mut offset: usize) -> Result<usize> {
    let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
    loop {
        let rest = sql[offset..].trim_start_matches(is_blank);
        offset = sql.len() - rest.len();
        if rest.starts_with("--") {
            offset += rest.find('\n').unwrap_or(rest.len());
        } else if rest.starts_with("/*") && !rest.starts_with("/*+") {
            let Some(length) = block_comment_length(rest) else {
                let message = "This comment is never closed.";
                return Err(error_at(sql, offset, "UNCLOSED_BRACKETED_COMMENT", message));
            };
            offset += length;
        } else {
            return Ok(offset);
        }
    }
}

/// The length of the `/* … */` that `text` starts with, if it is closed. Such comments may nest.
fn block_comment_length(text: &str) -> Option<usize> {
    let mut length = "/*".len();
    let mut depth = 1;
    while depth > 0 {
        match text.as_bytes()[length..] {
            [] => return None,
            [b'/', b'*', ..] => {
                depth += 1;
                length += 2;
            }
            [b'*', b'/', ..] => {
                depth -= 1;
                length += 2;
            }
            _ => length += 1,
        }
    }
    Some(length)
}

fn word_length(text: &str) -> usize {
    let ends_a_word = |character: char| !character.is_alphanumeric() && character != '_';
    text.find(ends_a_word).unwrap_or(text.len())
}

fn read_word(text: &str) -> (Token, usize) {
    let length = word_length(text);
    (Token::Word(text[..length].to_owned()), length)
}

/// Reads a number, unless other letters than a type suffix follow: `1st` is a name.
fn read_number(text: &str) -> (Token, usize) {
    let bytes = text.as_bytes();
    let end_of_digits = |start: usize| {
        start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
    };
    let mut end = end_of_digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = end_of_digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = end_of_digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = end_of_digits(end + 2),
        _ => {}
    }
    let length = end + word_length(&text[end..]);
    let suffix = text[end..length].to_uppercase();
    if suffix.is_empty() || NUMBER_SUFFIXES.contains(&suffix.as_str()) {
        (Token::Number(text[..end].to_owned(), suffix), length)
    } else if text.starts_with('.') {
        (Token::Symbol("."), 1)
    } else {
        read_word(text)
    }
}

/// The content of the quotation that `text` starts with, and its length with both quotes.
///
/// A doubled quote stands for one. A backslash starts an escape, except between backticks.
fn read_quoted(text: &str) -> Option<(String, usize)> {
    let mut rest = text.chars();
    let quote = rest.next()?;
    let mut content = String::new();
    loop {
        let character = rest.next()?;
        if character == quote {
            if !rest.as_str().starts_with(quote) {
                return Some((content, text.len() - rest.as_str().len()));
            }
            content.extend(rest.next());
        } else if character == '\\' && quote != '`' {
            rest = unescape(rest.as_str(), &mut content)?.chars();
        } else {
            content.push(character);
        }
    }
}

/// Decodes into `content` the escape whose backslash came before `text`, and gives what follows it.
fn unescape<'a>(text: &'a str, content: &mut String) -> Option<&'a str> {
    if let Some((code_point, length)) = numeric_escape(text) {
        content.push(char::from_u32(code_point).unwrap_or('?'));
        return Some(&text[length..]);
    }
    let escaped = text.chars().next()?;
    match escaped {
        '0' => content.push('\0'),
        'b' => content.push('\u{8}'),
        'n' => content.push('\n'),
        'r' => content.push('\r'),
        't' => content.push('\t'),
        'Z' => content.push('\u{1a}'),
        // These keep their backslash, so that LIKE can tell them from its wildcards.
        '%' | '_' => content.extend(['\\', escaped]),
        other => content.push(other),
    }
    Some(&text[escaped.len_utf8()..])
}

/// The code point and the length of an escape such as `u00e9`, `U0001F600` or the octal `012`.
fn numeric_escape(text: &str) -> Option<(u32, usize)> {
    let number = |digits: Range<usize>, radix| u32::from_str_radix(text.get(digits)?, radix).ok();
    match text.as_bytes().first()? {
        b'u' => match (number(1..5, 16)?, text.get(5..7), number(7..11, 16)) {
            // Two escapes that are a UTF-16 surrogate pair make one character.
            (high @ 0xD800..0xDC00, Some("\\u"), Some(low @ 0xDC00..0xE000)) => {
                Some((0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 11))
            }
            (code_point, ..) => Some((code_point, 5)),
        },
        b'U' => Some((number(1..9, 16)?, 9)),
        b'0' | b'1' => Some((number(0..3, 8)?, 3)),
        _ => None,
    }
}
