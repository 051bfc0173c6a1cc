//! Java's date and time patterns, such as `yyyy-MM-dd HH:mm`, as Spark restricts them.
//!
//! A pattern is compiled once into pieces. [`read`] and [`write`] then follow those for each row,
//! without allocating.

mod fixed;
mod read;
mod write;

use firesteel_types::{Error, ErrorKind, Result, analysis};

use self::fixed::FixedLayout;
use self::read::Step;

/// Optional sections nest no deeper than this, since they are followed by recursion.
const MOST_NESTING: usize = 100;

/// A compiled pattern.
#[derive(Clone)]
pub(crate) struct Pattern {
    pieces: Vec<Piece>,
    /// How to read each of the pieces.
    steps: Vec<Step>,
    /// A quicker way to read and write the first pieces.
    fixed: Box<FixedLayout>,
}

#[derive(Clone)]
enum Piece {
    /// A character that stands for itself, if it is ASCII.
    Byte(u8),
    /// Any other text that stands for itself.
    Text(String),
    /// A letter, and how often it is repeated.
    Field(u8, usize),
    /// A section in square brackets, which is always written but need not be there to be read.
    Optional(Pattern),
}

impl Pattern {
    /// Compiles a pattern for writing.
    pub(crate) fn new(text: &str) -> Result<Self> {
        let mut enclosing_sections = Vec::new();
        let mut pieces = Vec::new();
        let mut rest = text.chars().peekable();
        while let Some(character) = rest.next() {
            match character {
                '\'' => {
                    let unclosed = || refusal(text, "WITH_SUGGESTION", "has an open quotation");
                    let mut quoted = String::new();
                    loop {
                        match rest.next().ok_or_else(unclosed)? {
                            '\'' if rest.next_if_eq(&'\'').is_none() => break,
                            other => quoted.push(other),
                        }
                    }
                    pieces.push(Piece::text(if quoted.is_empty() { "'" } else { &quoted }));
                }
                '[' if enclosing_sections.len() < MOST_NESTING => {
                    enclosing_sections.push(std::mem::take(&mut pieces));
                }
                ']' if !enclosing_sections.is_empty() => {
                    close(&mut enclosing_sections, &mut pieces)
                }
                _ if character.is_ascii_alphabetic() || "[]{}#".contains(character) => {
                    let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&character)).count();
                    check_field(text, character, count)?;
                    pieces.push(Piece::Field(character as u8, count));
                }
                _ => pieces.push(Piece::text(character.encode_utf8(&mut [0; 4]))),
            }
        }
        while !enclosing_sections.is_empty() {
            close(&mut enclosing_sections, &mut pieces);
        }
        Ok(Self::of(pieces))
    }

    fn of(pieces: Vec<Piece>) -> Self {
        Self { steps: read::steps(&pieces), fixed: Box::new(FixedLayout::new(&pieces)), pieces }
    }

    /// Compiles a pattern for reading.
    pub(crate) fn for_reading(text: &str) -> Result<Self> {
        let pattern = Self::new(text)?;
        pattern.check_readable().map(|()| pattern)
    }

    /// Fails if it has one of the letters that can only be written.
    pub(crate) fn check_readable(&self) -> Result<()> {
        self.pieces.iter().try_for_each(|piece| match piece {
            Piece::Field(letter @ (b'E' | b'F' | b'Q' | b'q'), _) => Err(analysis!(
                "INVALID_DATETIME_PATTERN.ILLEGAL_CHARACTER",
                "A date pattern with '{}' can write dates, but not read them.",
                char::from(*letter)
            )),
            Piece::Optional(inner) => inner.check_readable(),
            _ => Ok(()),
        })
    }
}

impl Piece {
    fn text(text: &str) -> Self {
        match text.as_bytes() {
            [byte] => Self::Byte(*byte),
            _ => Self::Text(text.to_owned()),
        }
    }
}

/// Ends the innermost optional section.
fn close(enclosing_sections: &mut Vec<Vec<Piece>>, pieces: &mut Vec<Piece>) {
    let inner = std::mem::replace(pieces, enclosing_sections.pop().unwrap_or_default());
    pieces.push(Piece::Optional(Pattern::of(inner)));
}

fn refusal(pattern: &str, subclass: &str, why: &str) -> Error {
    let class = format!("INVALID_DATETIME_PATTERN.{subclass}");
    Error::new(ErrorKind::Analysis, &class, format_args!("The date pattern '{pattern}' {why}."))
}

/// Fails unless Spark allows this letter to be repeated `count` times.
fn check_field(pattern: &str, letter: char, count: usize) -> Result<()> {
    let allowed = match letter {
        'a' | 'F' => 1..=1,
        'V' => 2..=2,
        'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' => 1..=2,
        'D' => 1..=3,
        'G' | 'M' | 'L' | 'E' | 'Q' | 'q' | 'z' | 'O' => 1..=4,
        'X' | 'x' | 'Z' => 1..=5,
        'y' => 1..=6,
        'S' => 1..=9,
        'Y' | 'W' | 'w' | 'u' | 'e' | 'c' => {
            return Err(analysis!(
                "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN",
                "The date pattern '{pattern}' has '{letter}', but weeks are not allowed. Use 'y' for the year, or EXTRACT."
            ));
        }
        _ => {
            let why = format!("has '{letter}' outside quotes");
            return Err(refusal(pattern, "ILLEGAL_CHARACTER", &why));
        }
    };
    if !allowed.contains(&count) {
        return Err(refusal(pattern, "LENGTH", &format!("has the wrong number of '{letter}'")));
    }
    if (letter, count) == ('z', 4) {
        return Err(firesteel_types::unsupported!("full names of time zones in date patterns"));
    }
    Ok(())
}

/// The name of a month or a weekday. Four letters in a pattern ask for all of it.
fn name_for(count: usize, full: &'static str) -> &'static str {
    if count == 4 { full } else { &full[..3] }
}
