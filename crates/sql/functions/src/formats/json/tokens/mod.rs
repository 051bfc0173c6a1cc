//! Splits JSON text into tokens.
//!
//! The parser is our own because Spark accepts single quotes, `NaN` and more, and keeps the order of
//! fields and the digits of numbers. Spark also carries on after a syntax error inside a field, and
//! keeps what it can still read. So a failure here leaves the tokens as it leaves Spark's.

mod fields;

use std::borrow::Cow;
use std::num::NonZeroUsize;

use firesteel_types::with_stack;
use smallvec::SmallVec;

use super::scanner::{Input, Leniency, Lexed, Scanner, SyntaxError, is_word_part};
use super::standard::{DEEPEST_SKIPPED, Spelling, container_end};

/// Spark refuses a document that is nested more deeply.
pub(crate) const DEEPEST: usize = 1000;
/// Any stack has room for a walk that recurses this deep.
const SHALLOW: usize = 8;

/// A value, or one end of it. A field's name is read together with the start of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Token {
    StartObject,
    EndObject,
    StartArray,
    EndArray,
    /// A string, which [`Tokens::text`] gives.
    Text,
    /// A number with only digits and a sign, which [`Tokens::digits`] gives.
    Integer,
    /// Any other number, such as `1.5` or `NaN`.
    Float,
    True,
    False,
    Null,
    /// What is current after a name whose value was malformed.
    LoneName,
}

impl Token {
    #[inline]
    pub(super) fn is_start(self) -> bool {
        matches!(self, Self::StartObject | Self::StartArray)
    }

    #[inline]
    pub(super) fn is_end(self) -> bool {
        matches!(self, Self::EndObject | Self::EndArray)
    }
}

/// What the next token is part of, which says whether a comma and a name come first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expecting {
    Document,
    FirstField,
    LaterField,
    FirstElement,
    LaterElement,
}

/// The document, or an object or an array that is open.
#[derive(Clone, Copy)]
struct Scope {
    expecting: Expecting,
    /// Where the name of an object's last field starts.
    name_start: Option<NonZeroUsize>,
}

/// The tokens of one document, from the current one on.
#[derive(Clone)]
pub(crate) struct Tokens<'a> {
    scanner: Scanner<'a>,
    scope: Scope,
    outer_scopes: SmallVec<[Scope; SHALLOW]>,
    current: Option<Token>,
    /// Where the last value started.
    value_start: usize,
    /// Whether the scanner is inside a string in double quotes, which is read only on demand.
    is_in_text: bool,
}

impl<'a> Tokens<'a> {
    /// There is no current token until [`Self::advance`].
    #[inline]
    pub(crate) fn new(source: &'a str, allows: Leniency, input: Input) -> Self {
        Self {
            scanner: Scanner::new(source, allows, input),
            scope: Scope { expecting: Expecting::Document, name_start: None },
            outer_scopes: SmallVec::new(),
            current: None,
            value_start: 0,
            is_in_text: false,
        }
    }

    /// For the rest of a document that is an array, from just after one of its elements.
    pub(super) fn after_element(source: &'a str, allows: Leniency) -> Self {
        let mut tokens = Self::new(source, allows, Input::Characters);
        tokens.outer_scopes.push(tokens.scope);
        tokens.scope.expecting = Expecting::LaterElement;
        tokens
    }

    #[inline]
    pub(crate) fn current(&self) -> Option<Token> {
        self.current
    }

    /// How many objects and arrays are open.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.outer_scopes.len()
    }

    /// Runs one level of a walk that recurses along the document.
    #[inline(always)]
    pub(crate) fn descend<R>(&mut self, walk: impl FnOnce(&mut Self) -> R) -> R {
        if self.depth() <= SHALLOW { walk(self) } else { with_stack(|| walk(self)) }
    }

    /// Where the last value started.
    #[inline]
    pub(super) fn value_start(&self) -> usize {
        self.value_start
    }

    /// Where the scanner has got to.
    pub(super) fn position(&self) -> usize {
        self.scanner.at
    }

    /// The text of the current number.
    #[inline]
    pub(crate) fn digits(&self) -> &'a str {
        &self.scanner.source[self.value_start..self.scanner.at]
    }

    /// The name of the field that the current token belongs to.
    #[inline]
    pub(crate) fn name(&self) -> Option<Cow<'a, str>> {
        let is_start = self.current.is_some_and(Token::is_start);
        let scope = if is_start { self.outer_scopes.last()? } else { &self.scope };
        let mut scanner = Scanner { at: scope.name_start?.get(), ..self.scanner };
        scanner.take().and_then(|first| scanner.field_name(first)).ok()
    }

    /// Whether the document is followed by more than white space and one comma.
    #[inline]
    pub(super) fn has_rest(&mut self) -> bool {
        match self.scanner.peek().map(|_| self.scanner.next_significant()) {
            None | Some(Ok(None)) => false,
            _ => {
                let rest = self.scanner.source.get(self.scanner.at - 1..);
                !rest.is_some_and(|rest| matches!(rest.trim_end(), "" | ","))
            }
        }
    }

    /// Moves to the next token. None at the end, and after a name whose value was malformed.
    #[inline(always)]
    pub(crate) fn advance(&mut self) -> Lexed<Option<Token>> {
        if self.current == Some(Token::LoneName) {
            self.current = None;
            return Ok(None);
        }
        self.skip_text()?;
        let Some(mut byte) = self.scanner.next_significant()? else {
            if self.scope.expecting != Expecting::Document {
                return Err(SyntaxError);
            }
            self.current = None;
            return Ok(None);
        };
        if byte == b'}' || byte == b']' {
            return self.close(byte).map(Some);
        }
        match self.scope.expecting {
            Expecting::Document => {}
            Expecting::FirstElement => self.scope.expecting = Expecting::LaterElement,
            Expecting::LaterElement => byte = self.scanner.after(b',', byte)?,
            Expecting::FirstField | Expecting::LaterField => byte = self.read_name(byte)?,
        }
        self.start_value(byte).map(Some)
    }

    /// Moves on, and says whether that is still before `end`.
    #[inline(always)]
    pub(crate) fn advance_until(&mut self, end: Token) -> Lexed<bool> {
        Ok(self.advance()?.is_some_and(|token| token != end))
    }

    /// Moves from the start of an object or an array to its end.
    #[inline(always)]
    pub(super) fn skip_children(&mut self) -> Lexed<()> {
        if self.current.is_some_and(Token::is_start) { self.skip_scope() } else { Ok(()) }
    }

    /// Moves from the start of a field's value to the end of its object.
    pub(super) fn skip_rest_of_object(&mut self) -> Lexed<()> {
        self.skip_children()?;
        self.skip_tokens_of_scope()
    }

    #[inline(never)]
    fn skip_scope(&mut self) -> Lexed<()> {
        if self.skip_standard(Spelling::Any).is_some() {
            Ok(())
        } else {
            self.skip_tokens_of_scope()
        }
    }

    fn skip_tokens_of_scope(&mut self) -> Lexed<()> {
        let depth = self.depth();
        while self.depth() >= depth {
            self.advance()?.ok_or(SyntaxError)?;
        }
        Ok(())
    }

    /// Whether what [`standard`](super::standard) passes over would be valid here.
    #[inline(always)]
    fn can_skip_quickly(&self) -> bool {
        self.scanner.input != Input::InvalidBytes && self.depth() + DEEPEST_SKIPPED < DEEPEST
    }

    /// Moves to the end of an object or an array that has just been opened, and gives its text. If
    /// that is spelled in any other way, it does not move.
    #[inline]
    pub(super) fn skip_standard(&mut self, spelling: Spelling) -> Option<&'a [u8]> {
        let bytes = self.scanner.source.as_bytes();
        let start = self.value_start;
        let is_just_open =
            self.current.is_some_and(Token::is_start) && self.scanner.at == start + 1;
        if !is_just_open || !self.can_skip_quickly() {
            return None;
        }
        let end = container_end(bytes, start, spelling)?;
        self.close(bytes[end - 1]).ok()?;
        self.scanner.at = end;
        Some(&bytes[start..end])
    }

    /// The current value as it is spelled, if Spark would have the bytes to copy it from.
    pub(super) fn spelling(&mut self) -> Lexed<Option<&'a str>> {
        if self.scanner.input == Input::Characters {
            return Ok(None);
        }
        let start = self.value_start;
        self.skip_children()?;
        Ok(self.scanner.source.get(start..self.scanner.at))
    }

    /// The text of the current string.
    #[inline(always)]
    pub(crate) fn text(&mut self) -> Lexed<Cow<'a, str>> {
        if std::mem::take(&mut self.is_in_text) { self.scanner.string(b'"') } else { self.reread() }
    }

    #[inline(never)]
    fn reread(&self) -> Lexed<Cow<'a, str>> {
        let mut scanner = Scanner { at: self.value_start, ..self.scanner };
        scanner.take().and_then(|quote| scanner.string(quote))
    }

    /// Appends the text of the current string. A failure may leave part of it there.
    #[inline(always)]
    pub(super) fn append_text(&mut self, out: &mut Vec<u8>) -> Lexed<()> {
        if !std::mem::take(&mut self.is_in_text) {
            out.extend_from_slice(self.reread()?.as_bytes());
        } else if let Some(plain) = self.scanner.plain_string(b'"') {
            out.extend_from_slice(plain.as_bytes());
        } else {
            self.scanner.string_in_pieces(b'"', &mut |piece| out.extend(piece.as_bytes()))?;
        }
        Ok(())
    }

    /// The text of the current string, if it is Base64.
    pub(super) fn base64_text(&mut self) -> Lexed<Cow<'a, str>> {
        if !self.is_in_text {
            return self.reread();
        }
        let text = self.scanner.base64_string()?;
        self.is_in_text = false;
        Ok(text.into())
    }

    /// Passes over the current string, if there is one that nobody has asked for.
    #[inline(always)]
    pub(super) fn skip_text(&mut self) -> Lexed<()> {
        if std::mem::take(&mut self.is_in_text) && self.scanner.plain_string(b'"').is_none() {
            self.scanner.string_in_pieces(b'"', &mut |_| {})?;
        }
        Ok(())
    }

    /// Reads from a field's `first` byte to that of its value, which it gives.
    #[inline]
    fn read_name(&mut self, mut first: u8) -> Lexed<u8> {
        let expecting = std::mem::replace(&mut self.scope.expecting, Expecting::LaterField);
        if expecting == Expecting::LaterField {
            first = self.scanner.after(b',', first)?;
        }
        let name_start = self.scanner.last_start();
        self.scanner.field_name(first)?;
        self.scope.name_start = NonZeroUsize::new(name_start);
        self.current = Some(Token::LoneName);
        let colon = self.scanner.next_significant()?.ok_or(SyntaxError)?;
        self.scanner.after(b':', colon)
    }

    /// Reads the value, or the start of the value, whose `first` byte has been taken.
    #[inline(always)]
    fn start_value(&mut self, first: u8) -> Lexed<Token> {
        self.value_start = self.scanner.at - 1;
        let token = if first == b'"' {
            self.is_in_text = true;
            Token::Text
        } else if first.is_ascii_digit() {
            self.number(first)?
        } else if first == b'{' {
            self.open(Expecting::FirstField)?;
            Token::StartObject
        } else if first == b'[' {
            self.open(Expecting::FirstElement)?;
            Token::StartArray
        } else {
            self.other_value(first)?
        };
        self.current = Some(token);
        Ok(token)
    }

    #[inline(never)]
    fn other_value(&mut self, first: u8) -> Lexed<Token> {
        self.value_start = self.scanner.last_start();
        match first {
            b'\'' if self.scanner.allows.single_quotes => {
                self.scanner.string(first).map(|_| Token::Text)
            }
            b'+' | b'-' => match self.scanner.take()? {
                digit @ b'0'..=b'9' if first == b'-' => self.number(digit),
                b'I' => self.word(),
                _ => Err(SyntaxError),
            },
            _ if is_word_part(first.into()) => self.word(),
            _ => Err(SyntaxError),
        }
    }

    #[inline(always)]
    fn number(&mut self, first_digit: u8) -> Lexed<Token> {
        let is_integer = self.scanner.skip_number(first_digit)?;
        // A number that is the whole document must be followed by white space.
        if self.scope.expecting == Expecting::Document
            && self.scanner.peek().is_some_and(|next| next > b' ')
        {
            return Err(SyntaxError);
        }
        Ok(if is_integer { Token::Integer } else { Token::Float })
    }

    fn word(&mut self) -> Lexed<Token> {
        self.scanner.skip_word();
        match self.digits() {
            "null" => Ok(Token::Null),
            "true" => Ok(Token::True),
            "false" => Ok(Token::False),
            "NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF" => {
                self.scanner.allows.non_numbers.then_some(Token::Float).ok_or(SyntaxError)
            }
            _ => {
                if self.scanner.input != Input::Characters {
                    self.scanner.take()?;
                }
                Err(SyntaxError)
            }
        }
    }

    #[inline(always)]
    fn open(&mut self, expecting: Expecting) -> Lexed<()> {
        if self.depth() == DEEPEST {
            self.scanner.at = self.scanner.source.len();
            self.current = None;
            return Err(SyntaxError);
        }
        self.outer_scopes.push(self.scope);
        self.scope = Scope { expecting, name_start: None };
        Ok(())
    }

    #[inline(always)]
    fn close(&mut self, bracket: u8) -> Lexed<Token> {
        let token = match (self.scope.expecting, bracket) {
            (Expecting::FirstField | Expecting::LaterField, b'}') => Token::EndObject,
            (Expecting::FirstElement | Expecting::LaterElement, b']') => Token::EndArray,
            _ => return Err(SyntaxError),
        };
        self.scope = self.outer_scopes.pop().ok_or(SyntaxError)?;
        self.current = Some(token);
        Ok(token)
    }
}
