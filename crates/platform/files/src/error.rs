//! The one error type: which file, where in it, what is wrong, and what to do next.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// A failure to list, read or write a file. Its text is complete, so it has no `source`.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: Kind,
    path: PathBuf,
    position: Option<Position>,
    problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    MissingInput,
    ExistingOutput,
    /// The data or the request is wrong, and would be wrong again.
    Invalid,
    Io(ErrorKind),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    /// Counted from 1.
    Line(u64),
    Byte(u64),
}

/// What is wrong and what to do about it, from code that does not know the file.
#[derive(Debug)]
pub(crate) struct Problem {
    pub cause: String,
    pub hint: Option<String>,
}

impl Error {
    /// Whether an input path does not exist, or a glob matches nothing.
    pub fn is_missing_input(&self) -> bool {
        self.0.kind == Kind::MissingInput
    }

    /// Whether a save was refused because its target exists.
    pub fn is_existing_output(&self) -> bool {
        self.0.kind == Kind::ExistingOutput
    }

    /// Whether another attempt could succeed. False for bad data and for input that has changed.
    pub fn can_retry(&self) -> bool {
        matches!(self.0.kind, Kind::Io(_))
    }

    pub(crate) fn new(kind: Kind, path: &Path, problem: Problem) -> Self {
        Self(Box::new(Details { kind, path: path.to_owned(), position: None, problem }))
    }

    pub(crate) fn invalid(path: &Path, problem: Problem) -> Self {
        Self::new(Kind::Invalid, path, problem)
    }

    /// Reports that we could not `action` the file, unless `error` already carries one of these.
    pub(crate) fn io(action: &str, path: &Path, error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error: io::Error| {
            let hint = match error.kind() {
                _ if error.to_string().contains("\nhint:") => None,
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                    Some("the disk is full; free some space, or write to another disk")
                }
                ErrorKind::PermissionDenied => {
                    Some("check the permissions of this path and of the folders above it")
                }
                _ => None,
            };
            let cause = format!("cannot {action}: {error}");
            Self::new(Kind::Io(error.kind()), path, Problem { cause, hint: hint.map(Into::into) })
        })
    }

    pub(crate) fn at(mut self, position: Position) -> Self {
        self.0.position = Some(position);
        self
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.0.path.display())?;
        match self.0.position {
            Some(Position::Line(line)) => write!(out, ", line {line}")?,
            Some(Position::Byte(offset)) => write!(out, ", byte {offset}")?,
            None => {}
        }
        write!(out, ": {}", self.0.problem)
    }
}

impl std::error::Error for Error {}

/// [`io::Error::downcast`] gives the original back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.0.kind {
            Kind::MissingInput => ErrorKind::NotFound,
            Kind::ExistingOutput => ErrorKind::AlreadyExists,
            Kind::Invalid => ErrorKind::InvalidData,
            Kind::Io(kind) => kind,
        };
        Self::new(kind, error)
    }
}

impl Problem {
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { cause: cause.into(), hint: Some(hint.into()) }
    }

    /// Puts `place`, such as a column, in front of the cause.
    pub fn within(self, place: impl Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause), ..self }
    }
}

impl Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)?;
        self.hint.iter().try_for_each(|hint| write!(out, "\nhint: {hint}"))
    }
}

impl std::error::Error for Problem {}

impl serde::ser::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self { cause: message.to_string(), hint: None }
    }
}

/// The start of `text`, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 160;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
