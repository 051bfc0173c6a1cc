//! The one error type that reaches a program.

use std::any::Any;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A result whose error is Firesteel's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, with its cause and, where there is one, the next step.
#[derive(Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    permanent: bool,
}

/// The kinds of [`Error`] that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A master or a setting is malformed.
    Config,
    /// The cluster cannot be reached, or cannot run the application.
    Cluster,
    /// An operator cannot work with what it was given.
    InvalidArgument,
    /// An input path does not exist, or a glob matches nothing.
    MissingInput,
    /// The output folder already exists.
    OutputExists,
    /// Reading or writing failed.
    Io,
    /// A value could not be encoded or decoded.
    Encoding,
    /// A task failed as often as it may.
    TaskFailed,
    /// The job was cancelled, or its context was stopped.
    Cancelled,
    /// The job reached another limit, which the message names.
    Aborted,
    /// A Python exception in a task, whose traceback says best where it happened.
    #[doc(hidden)]
    Traceback,
    /// An error of the program's own.
    Other,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, message: message.to_string(), permanent: false }))
    }

    /// Wraps an error of the program's own, so that `?` can return it.
    pub fn other(error: impl fmt::Display) -> Self {
        // The alternate form has the causes too, for the error types that keep them.
        Self::new(ErrorKind::Other, format_args!("{error:#}"))
    }

    pub(crate) fn of_cluster(error: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Cluster, error)
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Marks a task's error as one that another attempt would only repeat.
    #[doc(hidden)]
    #[must_use]
    pub fn permanent(mut self) -> Self {
        self.0.permanent = true;
        self
    }

    pub(crate) fn is_permanent(&self) -> bool {
        self.0.permanent
    }
}

/// The text that a panic was raised with.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

/// The same as `Display`, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}

impl From<firesteel_codec::Error> for Error {
    fn from(error: firesteel_codec::Error) -> Self {
        Self::new(ErrorKind::Encoding, error).permanent()
    }
}

impl From<firesteel_files::Error> for Error {
    fn from(error: firesteel_files::Error) -> Self {
        let kind = if error.is_missing_input() {
            ErrorKind::MissingInput
        } else if error.is_existing_output() {
            ErrorKind::OutputExists
        } else {
            ErrorKind::Io
        };
        let converted = Self::new(kind, &error);
        if error.can_retry() { converted } else { converted.permanent() }
    }
}

impl From<firesteel_store::Error> for Error {
    fn from(error: firesteel_store::Error) -> Self {
        match error {
            firesteel_store::Error::Encode(_) => Self::new(ErrorKind::Encoding, error).permanent(),
            _ => Self::new(ErrorKind::Io, error),
        }
    }
}
