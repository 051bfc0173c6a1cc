//! Reads the strings, numbers and words of JSON text. [`tokens`](super::tokens) puts them together.
//!
//! A failure leaves the position where Spark's parser does, since Spark carries on from there.

use std::borrow::Cow;

use wide::u8x16;

const BYTE_ORDER_MARK: char = '\u{feff}';
const REPLACEMENT_CHARACTER: &[u8] = "\u{fffd}".as_bytes();
const BLOCK_BYTES: usize = 16;

/// What is accepted beyond standard JSON.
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

/// The text is not JSON. Spark's messages do not say why, so neither does this.
pub(crate) struct SyntaxError;

pub(crate) type Lexed<T> = Result<T, SyntaxError>;

/// A position in some JSON text.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub(super) source: &'a str,
    pub(super) at: usize,
    pub(super) allows: Leniency,
    pub(super) input: Input,
}

/// The position of the first byte from `start` on that `test` picks, or else the length.
///
/// Values are short, so this is inlined. A call to `memchr` would cost more than the search.
#[inline(always)]
fn find(bytes: &[u8], mut start: usize, test: impl Fn(u8x16) -> u8x16) -> usize {
    let picked = |block: &[u8; BLOCK_BYTES]| test(u8x16::from_array(*block)).to_bitmask();
    while let Some(block) = bytes[start..].first_chunk() {
        match picked(block) {
            0 => start += BLOCK_BYTES,
            bits => return start + bits.trailing_zeros() as usize,
        }
    }
    // The last block ends with the text, and so overlaps what has been searched.
    let rest = &bytes[start..];
    let bits = match bytes.last_chunk() {
        Some(block) => picked(block),
        None => picked(&padded(rest)),
    };
    let end_bit = 1 << BLOCK_BYTES;
    start + ((bits | end_bit) >> (BLOCK_BYTES - rest.len())).trailing_zeros() as usize
}

/// A block that ends with `bytes`.
#[inline(never)]
fn padded(bytes: &[u8]) -> [u8; BLOCK_BYTES] {
    let mut block = [0; BLOCK_BYTES];
    block[BLOCK_BYTES - bytes.len()..].copy_from_slice(bytes);
    block
}

/// Where the next `quote`, backslash or control character is, or else the length.
#[inline(always)]
pub(super) fn find_special(bytes: &[u8], mut start: usize, quote: u8) -> usize {
    let is_special = |block: u8x16| {
        let is_control = block.min(u8x16::splat(b' ' - 1)).simd_eq(block);
        block.simd_eq(quote) | block.simd_eq(b'\\') | is_control
    };
    // With two blocks at a time, the processor guesses the number of rounds more often.
    while let ([first, second, ..], _) = bytes[start..].as_chunks() {
        let picked = |block: &[u8; BLOCK_BYTES]| is_special(u8x16::from_array(*block)).to_bitmask();
        match picked(first) | picked(second) << BLOCK_BYTES {
            0 => start += 2 * BLOCK_BYTES,
            bits => return start + bits.trailing_zeros() as usize,
        }
    }
    find(bytes, start, is_special)
}

/// Where the next byte that is not a digit is, or else the length.
#[inline(always)]
pub(super) fn digits_end(bytes: &[u8], start: usize) -> usize {
    find(bytes, start, |block| {
        let digit = block - u8x16::splat(b'0');
        digit.max(u8x16::splat(10)).simd_eq(digit)
    })
}

/// Where `expected` ends, if it is at `start`.
#[inline(always)]
pub(super) fn end_of(expected: &[u8], bytes: &[u8], start: usize) -> Option<usize> {
    #[inline(always)]
    fn have_same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    let end = start + expected.len();
    let found = bytes.get(start..end)?;
    // Comparisons of a fixed width need no call.
    let is_there = match expected.len() {
        4..8 => have_same_ends::<4>(found, expected),
        8..=16 => have_same_ends::<8>(found, expected),
        17..=32 => have_same_ends::<16>(found, expected),
        _ => found == expected,
    };
    is_there.then_some(end)
}

pub(super) fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

impl<'a> Scanner<'a> {
    #[inline]
    pub(super) fn new(source: &'a str, allows: Leniency, input: Input) -> Self {
        let has_mark = input != Input::Characters && source.starts_with(BYTE_ORDER_MARK);
        Self { source, at: if has_mark { BYTE_ORDER_MARK.len_utf8() } else { 0 }, allows, input }
    }

    #[inline(always)]
    pub(super) fn peek(&self) -> Option<u8> {
        self.source.as_bytes().get(self.at).copied()
    }

    #[inline]
    pub(super) fn take(&mut self) -> Lexed<u8> {
        let byte = self.peek().ok_or(SyntaxError)?;
        self.at += 1;
        if !byte.is_ascii() && self.input == Input::Characters {
            self.at = self.source.ceil_char_boundary(self.at);
        }
        Ok(byte)
    }

    /// Passes over `expected` if that comes next.
    #[inline(always)]
    pub(super) fn skip_if(&mut self, expected: &[u8]) -> bool {
        end_of(expected, self.source.as_bytes(), self.at).map(|end| self.at = end).is_some()
    }

    /// Takes the next byte that is neither white space nor in a comment.
    #[inline(always)]
    pub(super) fn next_significant(&mut self) -> Lexed<Option<u8>> {
        match self.peek() {
            Some(byte @ b'!'..=b'~') if byte != b'/' => {
                self.at += 1;
                Ok(Some(byte))
            }
            _ => self.next_after_blanks(),
        }
    }

    fn next_after_blanks(&mut self) -> Lexed<Option<u8>> {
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

    /// Takes the next significant byte, if `found` is what was `expected`.
    #[inline(always)]
    pub(super) fn after(&mut self, expected: u8, found: u8) -> Lexed<u8> {
        if found != expected {
            return Err(SyntaxError);
        }
        self.next_significant()?.ok_or(SyntaxError)
    }

    /// Where the character that has just been taken starts.
    #[inline]
    pub(super) fn last_start(&self) -> usize {
        self.source.floor_char_boundary(self.at - 1)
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

    /// Reads the name of a field, whose `first` byte has been taken.
    #[inline]
    pub(super) fn field_name(&mut self, first: u8) -> Lexed<Cow<'a, str>> {
        if first == b'"' || (first == b'\'' && self.allows.single_quotes) {
            self.string(first)
        } else {
            self.bare_name(first).map(Cow::Borrowed)
        }
    }

    fn bare_name(&mut self, first: u8) -> Lexed<&'a str> {
        let is_allowed =
            |it: char| !it.is_ascii() || it.is_alphanumeric() || "_$@#*+-".contains(it);
        if !self.allows.bare_names || !is_allowed(first.into()) {
            return Err(SyntaxError);
        }
        let start = self.last_start();
        let length = self.source[start..].find(|it| !is_allowed(it));
        self.at = length.map_or(self.source.len(), |length| start + length);
        let name = &self.source[start..self.at];
        let is_invalid =
            self.input == Input::InvalidBytes && name.contains(char::REPLACEMENT_CHARACTER);
        if length.is_none() || is_invalid { Err(SyntaxError) } else { Ok(name) }
    }

    /// Passes over the rest of a word.
    #[inline]
    pub(super) fn skip_word(&mut self) {
        while self.peek().is_some_and(|byte| byte.is_ascii_lowercase()) {
            self.at += 1;
        }
        if !matches!(self.peek(), Some(b',' | b'}' | b']')) {
            self.at = self.source.ceil_char_boundary(self.at);
            let rest = &self.source[self.at..];
            self.at += rest.find(|it| !is_word_part(it)).unwrap_or(rest.len());
        }
    }

    /// Passes over a number whose first digit has been taken, and says whether it is an integer.
    #[inline(always)]
    pub(super) fn skip_number(&mut self, first_digit: u8) -> Lexed<bool> {
        if first_digit == b'0'
            && !self.allows.leading_zeros
            && self.peek().is_some_and(|next| next.is_ascii_digit())
        {
            return Err(SyntaxError);
        }
        self.skip_digits();
        if !matches!(self.peek(), Some(b'.' | b'e' | b'E')) {
            return Ok(true);
        }
        if self.peek() == Some(b'.') {
            self.at += 1;
            self.digits()?;
        }
        if self.skip_either(b'e', b'E') {
            self.skip_either(b'+', b'-');
            self.digits()?;
        }
        Ok(false)
    }

    #[inline(always)]
    fn skip_either(&mut self, one: u8, other: u8) -> bool {
        let is_there = self.peek().is_some_and(|next| next == one || next == other);
        self.at += usize::from(is_there);
        is_there
    }

    #[inline(always)]
    fn skip_digits(&mut self) {
        self.at = digits_end(self.source.as_bytes(), self.at);
    }

    /// At least one.
    #[inline]
    fn digits(&mut self) -> Lexed<()> {
        if !self.take()?.is_ascii_digit() {
            return Err(SyntaxError);
        }
        self.skip_digits();
        Ok(())
    }

    /// Reads a string up to the closing `quote`.
    #[inline(always)]
    pub(super) fn string(&mut self, quote: u8) -> Lexed<Cow<'a, str>> {
        match self.plain_string(quote) {
            Some(plain) => Ok(plain.into()),
            None => {
                let mut unescaped = String::new();
                self.string_in_pieces(quote, &mut |piece| unescaped += piece)?;
                Ok(unescaped.into())
            }
        }
    }

    /// Reads a string that stands for itself, as nearly all do. It leaves any other unread.
    #[inline(always)]
    pub(super) fn plain_string(&mut self, quote: u8) -> Option<&'a str> {
        let end = find_special(self.source.as_bytes(), self.at, quote);
        if self.source.as_bytes().get(end) != Some(&quote) || self.input == Input::InvalidBytes {
            return None;
        }
        let plain = self.source.get(self.at..end)?;
        self.at = end + 1;
        Some(plain)
    }

    /// Reads any string, and gives `piece` each escaped character and each run between them.
    #[inline(never)]
    pub(super) fn string_in_pieces(&mut self, quote: u8, piece: &mut dyn FnMut(&str)) -> Lexed<()> {
        let bytes = self.source.as_bytes();
        loop {
            let end = find_special(bytes, self.at, quote);
            let Some(plain) = self.source.get(self.at..end) else {
                return self.take().and(Err(SyntaxError));
            };
            if self.input == Input::InvalidBytes
                && let Some(invalid) = memchr::memmem::find(plain.as_bytes(), REPLACEMENT_CHARACTER)
            {
                // The usual invalid byte is a Latin-1 letter, which shows for what it is at the next byte.
                self.at = bytes.len().min(self.at + invalid + REPLACEMENT_CHARACTER.len() + 1);
                return Err(SyntaxError);
            }
            piece(plain);
            self.at = end;
            let character = match self.take()? {
                closing if closing == quote => return Ok(()),
                b'\\' => self.escaped()?,
                control if self.allows.control_characters => control.into(),
                _ => return Err(SyntaxError),
            };
            piece(character.encode_utf8(&mut [0; 4]));
        }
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
        if self.skip_if(b"\\u")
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

    /// Reads a string in double quotes, if it is Base64: padded groups of four, with white
    /// space only between groups. The rest of a string that is not stays unread.
    pub(super) fn base64_string(&mut self) -> Lexed<String> {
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
        Ok(text)
    }
}
