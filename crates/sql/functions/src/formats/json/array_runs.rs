//! Cuts a document that is one array of objects into runs of whole objects, a window at a time.

use std::ops::Range;

use super::Json;
use super::scanner::{Input, Lexed};
use super::tokens::{Token, Tokens};

/// A syntax error this near the end of a window may come from the cut, as `tru` does from `true`.
const LOOKAHEAD_BYTES: usize = 16;

/// The whole objects at the start of a window.
pub struct ArrayRun {
    /// From the start of the first to the end of the last. The next window starts after it.
    pub objects: Option<Range<usize>>,
    /// What comes after them.
    pub next: AfterRun,
}

/// Why a run has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterRun {
    /// The window ends before the next object does.
    EndOfWindow,
    /// The array ends, and the window has nothing more.
    EndOfArray,
    /// Something that is not an object, or is not JSON.
    Other,
}

impl Json {
    /// Checks the syntax of a window that starts the document, or else follows an earlier run.
    pub fn array_run(&self, window: &str, starts_document: bool) -> ArrayRun {
        let mut tokens = match starts_document {
            true => Tokens::new(window, self.allows, Input::Characters),
            false => Tokens::after_element(window, self.allows),
        };
        let mut objects = None;
        let next = match pass_objects(&mut tokens, &mut objects) {
            Ok(next) => next,
            Err(_) if tokens.position() + LOOKAHEAD_BYTES >= window.len() => AfterRun::EndOfWindow,
            Err(_) => AfterRun::Other,
        };
        ArrayRun { objects, next }
    }
}

fn pass_objects(tokens: &mut Tokens<'_>, objects: &mut Option<Range<usize>>) -> Lexed<AfterRun> {
    loop {
        match tokens.advance()? {
            None => return Ok(AfterRun::EndOfWindow),
            Some(Token::StartArray) if tokens.depth() == 1 => {}
            Some(Token::StartObject) if tokens.depth() == 2 => {
                let start = objects.as_ref().map_or(tokens.value_start(), |run| run.start);
                tokens.skip_children()?;
                *objects = Some(start..tokens.position());
            }
            Some(Token::EndArray) if !tokens.has_rest() => return Ok(AfterRun::EndOfArray),
            Some(_) => return Ok(AfterRun::Other),
        }
    }
}
