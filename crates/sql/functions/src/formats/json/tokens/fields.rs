//! Goes through the fields of an object by guessing their names.

use std::num::NonZeroUsize;

use super::{Expecting, Token, Tokens};
use crate::formats::json::names::{FieldCursor, FieldNames, Guess};
use crate::formats::json::scanner::{Lexed, SyntaxError, end_of};

impl Tokens<'_> {
    /// Moves to the value of an object's next field, and gives its name's number among `names`.
    /// None at the end of the object.
    ///
    /// Records mostly spell their fields alike and in one order. So it first compares the text with
    /// what followed the same field last time, from the comma to the colon. If that matches, the
    /// name needs neither reading nor looking up.
    ///
    /// `skip` may spare the caller a field. It gets the name's number, the text and where the value
    /// starts, and gives the value's end if it is of no interest.
    #[inline(always)]
    pub(in crate::formats::json) fn next_field(
        &mut self,
        names: &mut FieldNames,
        cursor: &mut FieldCursor,
        skip: impl Fn(usize, &[u8], usize) -> Option<usize>,
    ) -> Lexed<Option<usize>> {
        if self.current != Some(Token::LoneName) {
            self.skip_text()?;
            let bytes = self.scanner.source.as_bytes();
            let can_skip = self.can_skip_quickly();
            while let Some(guess) = names.guess(*cursor)
                && guess.expecting == self.scope.expecting
                && let Some(value_start) = end_of(&guess.spelling, bytes, self.scanner.at)
            {
                self.scope.expecting = Expecting::LaterField;
                self.current = Some(Token::Null);
                *cursor = FieldCursor::after(guess.number);
                if can_skip
                    && let Some(end) = skip(guess.number, bytes, value_start)
                    && let Some(b',' | b'}' | b'\n' | b'\r' | b' ') = bytes.get(end)
                {
                    self.scanner.at = end;
                    continue;
                }
                self.scope.name_start = NonZeroUsize::new(self.scanner.at + guess.name_offset);
                self.current = Some(Token::LoneName);
                self.scanner.at = value_start;
                let first = self.scanner.next_significant()?.ok_or(SyntaxError)?;
                self.start_value(first)?;
                return Ok(Some(guess.number));
            }
            if self.scanner.peek() == Some(b'}') {
                self.scanner.at += 1;
                return self.close(b'}').map(|_| None);
            }
        }
        self.next_unexpected_field(names, cursor)
    }

    #[inline(never)]
    fn next_unexpected_field(
        &mut self,
        names: &mut FieldNames,
        cursor: &mut FieldCursor,
    ) -> Lexed<Option<usize>> {
        let start = self.scanner.at;
        let expecting = self.scope.expecting;
        let depth = self.depth();
        if !self.advance_until(Token::EndObject)? {
            return Ok(None);
        }
        let Some(number) = self.name().and_then(|name| names.number(&name)) else {
            return Ok(Some(FieldNames::UNKNOWN));
        };
        // After a value that did not fit, the token may be part of that, and not of a field.
        let object = self.outer_scopes.get(depth).unwrap_or(&self.scope);
        if let Expecting::FirstField | Expecting::LaterField = expecting
            && let Some(name_start) = object.name_start
        {
            let spelling = &self.scanner.source.as_bytes()[start..self.value_start];
            let name_offset = name_start.get() - start;
            names.expect(
                *cursor,
                Guess { number, expecting, name_offset, spelling: spelling.into() },
            );
        }
        *cursor = FieldCursor::after(number);
        Ok(Some(number))
    }
}
