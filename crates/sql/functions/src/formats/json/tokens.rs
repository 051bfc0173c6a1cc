//! Splits JSON text into tokens.
//!
//! The parser is our own because Spark accepts single quotes, `NaN` and more, and keeps the order of
//! fields and the digits of numbers. Spark also carries on after a syntax error inside a field, and
//! keeps what it can still read. So a failure here leaves the position where Spark's parser does.

use std::borrow::Cow;

pub(crate) const DEEPEST: usize = 1000;
const BYTE_ORDER_MARK: char = '\u{feff}';
const REPLACEMENT_CHARACTER: &[u8] = "\u{fffd}".as_bytes();

#[derive(Clone, Copy, Default)]
pub(crate) struct Leniency {
    pub(crate) single_quotes: bool,
    pub(crate) comments: bool,
    pub(crate) bare_names: bool,
    pub(crate) leading_zeros: bool,
    pub(crate) non_numbers: bool,
    pub(crate) any_escape: bool,
    pub(crate) control_characters: bool,
}

impl Leniency {
    /// What Spark's functions of JSON text accept.
    pub(crate) fn of_functions() -> Self {
        Self { single_quotes: true, control_characters: true, ..Self::default() }
    }
}

/// What Spark's parser would be reading, which decides a few of its answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// Text that has been decoded.
    Characters,
    /// The bytes of a file, from which it can copy a value as it is spelled.
    Bytes,
    /// The same, but U+FFFD stands for bytes that are not UTF-8.
    InvalidBytes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Token<'a> {
    StartObject,
    EndObject,
    StartArray,
    EndArray,
    /// The name of a field, which [`Tokens::name`] gives.
    Name,
    /// A string, which [`Tokens::text`] gives.
    Text,
    Number(&'a str),
    Bool(bool),
    Null,
}

pub(crate) struct SyntaxError;

pub(crate) type Lexed<T> = Result<T, SyntaxError>;

/// An object or an array that is open.
struct Scope<'a> {
    is_object: bool,
    has_items: bool,
    name: Option<Cow<'a, str>>,
}

pub(crate) struct Tokens<'a> {
    source: &'a str,
    allows: Leniency,
    input: Input,
    at: usize,
    scopes: Vec<Scope<'a>>,
    current: Option<Token<'a>>,
    /// The start of the value that was read together with the current name.
    after_name: Option<Token<'a>>,
    /// Where the last value started.
    value_start: usize,
    /// Whether `at` is inside a string in double quotes, which is read only on demand.
    is_in_text: bool,
    text: Cow<'a, str>,
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(source: &'a str, allows: Leniency, input: Input) -> Self {
        let has_mark = input != Input::Characters && source.starts_with(BYTE_ORDER_MARK);
        Self {
            source,
            allows,
            input,
            at: if has_mark { BYTE_ORDER_MARK.len_utf8() } else { 0 },
            scopes: Vec::new(),
            current: None,
            after_name: None,
            value_start: 0,
            is_in_text: false,
            text: Cow::Borrowed(""),
        }
    }

    pub(crate) fn current(&self) -> Option<Token<'a>> {
        self.current
    }

    /// The name of the field that the current token belongs to.
    pub(crate) fn name(&self) -> Option<&Cow<'a, str>> {
        let is_start = matches!(self.current, Some(Token::StartObject | Token::StartArray));
        self.scopes.iter().rev().nth(is_start.into())?.name.as_ref()
    }

    /// What follows the last token, from its first character that is not blank.
    pub(super) fn rest(&mut self) -> &'a str {
        match self.next_significant() {
            Ok(None) => "",
            _ => self.source.get(self.at - 1..).unwrap_or("?"),
        }
    }

    /// Moves to the next token. None at the end, and after a name whose value was malformed.
    pub(crate) fn advance(&mut self) -> Lexed<Option<Token<'a>>> {
        let token = match self.current {
            Some(Token::Name) => self.after_name.take(),
            _ => self.read_token()?,
        };
        if let Some(start @ (Token::StartObject | Token::StartArray)) = token {
            if self.scopes.len() == DEEPEST {
                self.at = self.source.len();
                self.current = None;
                return Err(SyntaxError);
            }
            let is_object = start == Token::StartObject;
            self.scopes.push(Scope { is_object, has_items: false, name: None });
        }
        self.current = token;
        Ok(token)
    }

    /// Moves on, and says whether that is still before `end`.
    pub(crate) fn advance_until(&mut self, end: Token<'_>) -> Lexed<bool> {
        Ok(self.advance()?.is_some_and(|token| token != end))
    }

    /// Moves from the start of an object or an array to its end.
    pub(super) fn skip_children(&mut self) -> Lexed<()> {
        if matches!(self.current, Some(Token::StartObject | Token::StartArray)) {
            let depth = self.scopes.len();
            while self.scopes.len() >= depth {
                self.advance()?.ok_or(SyntaxError)?;
            }
        }
        Ok(())
    }

    /// The current value as it is spelled, if Spark would have the bytes to copy it from.
    pub(super) fn spelling(&mut self) -> Lexed<Option<&'a str>> {
        if self.input == Input::Characters {
            return Ok(None);
        }
        let start = self.value_start;
        self.skip_children()?;
        Ok(self.source.get(start..self.at))
    }

    fn read_token(&mut self) -> Lexed<Option<Token<'a>>> {
        if self.is_in_text {
            self.text()?;
        }
        let Some(mut byte) = self.next_significant()? else {
            return if self.scopes.is_empty() { Ok(None) } else { Err(SyntaxError) };
        };
        if byte == b'}' || byte == b']' {
            let closed =
                self.scopes.pop_if(|it| it.is_object == (byte == b'}')).ok_or(SyntaxError)?;
            return Ok(Some(if closed.is_object { Token::EndObject } else { Token::EndArray }));
        }
        let Some(scope) = self.scopes.last_mut() else { return self.value(byte).map(Some) };
        let is_object = scope.is_object;
        if std::mem::replace(&mut scope.has_items, true) {
            byte = self.after(b',', byte)?;
        }
        if !is_object {
            return self.value(byte).map(Some);
        }
        let name = self.field_name(byte)?;
        self.scopes.last_mut().expect("an object is open").name = Some(name);
        self.current = Some(Token::Name);
        let colon = self.next_significant()?.ok_or(SyntaxError)?;
        let first = self.after(b':', colon)?;
        self.after_name = Some(self.value(first)?);
        Ok(Some(Token::Name))
    }

    /// The next significant byte, if `found` is what was `expected`.
    fn after(&mut self, expected: u8, found: u8) -> Lexed<u8> {
        if found != expected {
            return Err(SyntaxError);
        }
        self.next_significant()?.ok_or(SyntaxError)
    }

    fn peek(&self) -> Option<u8> {
        self.source.as_bytes().get(self.at).copied()
    }

    fn take(&mut self) -> Lexed<u8> {
        let byte = self.peek().ok_or(SyntaxError)?;
        self.at += 1;
        if self.input == Input::Characters && !byte.is_ascii() {
            self.at = self.source.ceil_char_boundary(self.at);
        }
        Ok(byte)
    }

    /// Takes the next byte that is neither white space nor in a comment.
    fn next_significant(&mut self) -> Lexed<Option<u8>> {
        while let Ok(byte) = self.take() {
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' => {}
                b'/' if self.allows.comments => self.skip_comment()?,
                b'/' | ..b' ' => return Err(SyntaxError),
                _ => return Ok(Some(byte)),
            }
        }
        Ok(None)
    }

    fn skip_comment(&mut self) -> Lexed<()> {
        let kind = self.take()?;
        let rest = self.source.get(self.at..).ok_or(SyntaxError)?;
        let length = match kind {
            b'/' => Some(rest.find(['\n', '\r']).unwrap_or(rest.len())),
            b'*' => rest.find("*/").map(|end| end + 2),
            _ => return Err(SyntaxError),
        };
        self.at += length.unwrap_or(rest.len());
        length.map(drop).ok_or(SyntaxError)
    }

    fn field_name(&mut self, first: u8) -> Lexed<Cow<'a, str>> {
        if first == b'"' || (first == b'\'' && self.allows.single_quotes) {
            return self.quoted(first);
        }
        let is_allowed =
            |it: char| !it.is_ascii() || it.is_alphanumeric() || "_$@#*+-".contains(it);
        if !self.allows.bare_names || !is_allowed(first.into()) {
            return Err(SyntaxError);
        }
        let start = self.source.floor_char_boundary(self.at - 1);
        let length = self.source[start..].find(|it| !is_allowed(it));
        self.at = length.map_or(self.source.len(), |length| start + length);
        let name = &self.source[start..self.at];
        let is_invalid =
            self.input == Input::InvalidBytes && name.contains(char::REPLACEMENT_CHARACTER);
        if length.is_none() || is_invalid { Err(SyntaxError) } else { Ok(name.into()) }
    }

    /// Reads the value, or the start of the value, whose `first` byte has been taken.
    fn value(&mut self, first: u8) -> Lexed<Token<'a>> {
        self.value_start = self.source.floor_char_boundary(self.at - 1);
        match first {
            b'{' => Ok(Token::StartObject),
            b'[' => Ok(Token::StartArray),
            b'"' => {
                self.is_in_text = true;
                Ok(Token::Text)
            }
            b'\'' if self.allows.single_quotes => {
                self.text = self.quoted(first)?;
                Ok(Token::Text)
            }
            b'0'..=b'9' => self.number(first),
            b'+' | b'-' => match self.take()? {
                digit @ b'0'..=b'9' if first == b'-' => self.number(digit),
                b'I' => self.word(),
                _ => Err(SyntaxError),
            },
            _ if is_word_part(first.into()) => self.word(),
            _ => Err(SyntaxError),
        }
    }

    fn word(&mut self) -> Lexed<Token<'a>> {
        self.at = self.source.ceil_char_boundary(self.at);
        let rest = &self.source[self.at..];
        self.at += rest.find(|it| !is_word_part(it)).unwrap_or(rest.len());
        match &self.source[self.value_start..self.at] {
            "null" => Ok(Token::Null),
            "true" => Ok(Token::Bool(true)),
            "false" => Ok(Token::Bool(false)),
            word @ ("NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF") => {
                self.allows.non_numbers.then_some(Token::Number(word)).ok_or(SyntaxError)
            }
            _ => {
                if self.input != Input::Characters {
                    self.take()?;
                }
                Err(SyntaxError)
            }
        }
    }

    fn number(&mut self, first_digit: u8) -> Lexed<Token<'a>> {
        let has_more_digits = self.peek().is_some_and(|it| it.is_ascii_digit());
        if first_digit == b'0' && has_more_digits && !self.allows.leading_zeros {
            return Err(SyntaxError);
        }
        self.skip_digits();
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        // A number that is the whole document must be followed by white space.
        if self.scopes.is_empty() && self.peek().is_some_and(|it| it > b' ') {
            return Err(SyntaxError);
        }
        Ok(Token::Number(&self.source[self.value_start..self.at]))
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let is_there = self.peek().is_some_and(|it| bytes.contains(&it));
        self.at += usize::from(is_there);
        is_there
    }

    fn skip_digits(&mut self) {
        while self.peek().is_some_and(|it| it.is_ascii_digit()) {
            self.at += 1;
        }
    }

    /// At least one.
    fn digits(&mut self) -> Lexed<()> {
        if !self.take()?.is_ascii_digit() {
            return Err(SyntaxError);
        }
        self.skip_digits();
        Ok(())
    }

    /// Takes the text of the current string.
    pub(crate) fn text(&mut self) -> Lexed<Cow<'a, str>> {
        if std::mem::take(&mut self.is_in_text) {
            return self.quoted(b'"');
        }
        Ok(std::mem::take(&mut self.text))
    }

    /// Reads to the closing `quote`.
    fn quoted(&mut self, quote: u8) -> Lexed<Cow<'a, str>> {
        let mut unescaped = String::new();
        loop {
            let Some(rest) = self.source.get(self.at..) else {
                return self.take().and(Err(SyntaxError));
            };
            let end = memchr::memchr2(quote, b'\\', rest.as_bytes());
            let plain = &rest[..end.unwrap_or(rest.len())];
            if let Some(length) = self.length_to_fault(plain.as_bytes()) {
                self.at = (self.at + length).min(self.source.len());
                return Err(SyntaxError);
            }
            self.at += plain.len();
            if self.take()? == quote {
                return Ok(if unescaped.is_empty() {
                    plain.into()
                } else {
                    (unescaped + plain).into()
                });
            }
            unescaped += plain;
            unescaped.push(self.escaped()?);
        }
    }

    /// How much Spark's parser reads before it refuses `plain`, if it does.
    fn length_to_fault(&self, plain: &[u8]) -> Option<usize> {
        // Without a branch for each byte, the test that nearly always fails is vectorised.
        let has_control = plain.iter().fold(false, |found, it| found | (*it < b' '));
        let control = (has_control && !self.allows.control_characters)
            .then(|| plain.iter().position(|it| *it < b' '))
            .flatten();
        let invalid = (self.input == Input::InvalidBytes)
            .then(|| memchr::memmem::find(plain, REPLACEMENT_CHARACTER))
            .flatten();
        // The usual invalid byte is a Latin-1 letter, which shows for what it is at the next byte.
        let invalid = invalid.map(|at| at + REPLACEMENT_CHARACTER.len());
        control.into_iter().chain(invalid).min().map(|last| last + 1)
    }

    /// The character that an escape stands for. Its backslash has been taken.
    fn escaped(&mut self) -> Lexed<char> {
        let start = self.at;
        Ok(match self.take()? {
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => self.unicode_escape()?,
            literal @ (b'"' | b'\\' | b'/') => literal.into(),
            b'\'' if self.allows.single_quotes => '\'',
            _ => {
                self.at = self.source.ceil_char_boundary(self.at);
                let literal = self.source[start..].chars().next();
                literal.filter(|_| self.allows.any_escape).ok_or(SyntaxError)?
            }
        })
    }

    /// Half of a surrogate pair becomes `?`, as it does in Spark.
    fn unicode_escape(&mut self) -> Lexed<char> {
        let first = self.code_unit()?;
        if let Some(character) = char::from_u32(first.into()) {
            return Ok(character);
        }
        let after_first = self.at;
        if self.skip_one_of(b"\\")
            && self.skip_one_of(b"u")
            && let Ok(second) = self.code_unit()
            && let Some(Ok(character)) = char::decode_utf16([first, second]).next()
        {
            return Ok(character);
        }
        self.at = after_first;
        Ok('?')
    }

    fn code_unit(&mut self) -> Lexed<u16> {
        (0..4).try_fold(0, |unit, _| {
            let digit = char::from(self.take()?).to_digit(16).ok_or(SyntaxError)?;
            Ok(unit << 4 | digit as u16)
        })
    }

    /// The characters of the current string, if it is Base64: padded groups of four, with white
    /// space only between groups. The rest of a string that is not stays unread.
    pub(super) fn base64_text(&mut self) -> Lexed<Cow<'a, str>> {
        if !self.is_in_text {
            return self.text();
        }
        let mut text = String::new();
        loop {
            let place = text.len() % 4;
            // Padding that is missing is noticed before the quote is taken.
            if place >= 2 && self.peek() == Some(b'"') && !text.ends_with('=') {
                return Err(SyntaxError);
            }
            let character = match self.take()? {
                b'"' if place == 0 => break,
                b'\\' => self.escaped()?,
                byte => byte.into(),
            };
            let is_digit =
                character.is_ascii_alphanumeric() || character == '+' || character == '/';
            match character {
                ..=' ' if place == 0 => {}
                '=' if place >= 2 => text.push(character),
                _ if is_digit && (place < 3 || !text.ends_with('=')) => text.push(character),
                _ => return Err(SyntaxError),
            }
        }
        self.is_in_text = false;
        Ok(text.into())
    }
}
