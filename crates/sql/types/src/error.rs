//! An error with Spark's error class.

use std::collections::BTreeMap;
use std::{fmt, io};

use crate::Origin;

/// Starts the line that has an error's parameters, when it crosses from a task as text.
const PARAMETERS_LINE: &str = "\nMessage parameters: ";

/// Starts the line that says where in the user's program an error comes from.
const ORIGIN_LINE: &str = "\n  raised by ";

/// The result of any step of a query.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement could not be parsed, resolved or run.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    class: String,
    message: String,
    parameters: BTreeMap<String, String>,
}

/// Which of PySpark's exceptions an error becomes, and whether a `try_` function forgives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not SQL.
    Parse,
    /// The statement is SQL, but a name or a type in it is wrong.
    Analysis,
    /// Spark can do it, and Firesteel cannot.
    Unsupported,
    /// It failed while it ran.
    Runtime,
    /// A bad value, which gives null instead when ANSI mode is off.
    Invalid,
    /// The traceback of a user's function.
    Python,
}

impl Error {
    /// An error of `class`. The macros such as [`analysis!`](crate::analysis) are shorter to call.
    #[cold]
    pub fn new(kind: ErrorKind, class: &str, message: impl fmt::Display) -> Self {
        let (class, message) = (class.to_owned(), message.to_string());
        Self(Box::new(Details { kind, class, message, parameters: BTreeMap::new() }))
    }

    /// Adds one of the message parameters that Spark gives errors of this class.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.0.parameters.insert(name.to_owned(), value.to_string());
        self
    }

    /// Names the call in the user's program that failed.
    ///
    /// The first origin that is added stays, since it is the nearest to the cause. A Python
    /// traceback already has the user's lines, and is left alone.
    #[must_use]
    pub fn raised_by(mut self, origin: &Origin) -> Self {
        let has_origin = self.kind() == ErrorKind::Python || self.message().contains(ORIGIN_LINE);
        if origin.site().is_some() && !has_origin {
            self.0.message = format!("{}{ORIGIN_LINE}{origin}", self.message());
        }
        self
    }

    /// The message parameters, by name.
    pub fn parameters(&self) -> &BTreeMap<String, String> {
        &self.0.parameters
    }

    /// Its message and its parameters as text, which [`from_text`](Self::from_text) reads back.
    pub fn to_text(&self) -> String {
        if self.parameters().is_empty() {
            return self.to_string();
        }
        format!("{self}{PARAMETERS_LINE}{}", serde_json::json!(self.parameters()))
    }

    /// Takes the line of parameters out of the message. The engine may have added lines after it.
    fn with_parameters_from_text(mut self) -> Self {
        if let Some((before, rest)) = self.0.message.rsplit_once(PARAMETERS_LINE) {
            let (line, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
            if let Ok(parameters) = serde_json::from_str(line) {
                (self.0.message, self.0.parameters) = (format!("{before}{after}"), parameters);
            }
        }
        self
    }

    /// Reads back what `to_text` or `Display` wrote, after it has crossed from a task.
    pub fn from_text(text: &str) -> Self {
        let is_class = |class: &str| {
            class.bytes().all(|byte| {
                byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_.".contains(&byte)
            })
        };
        match text.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
            Some((class, message)) if is_class(class) => {
                Self::new(ErrorKind::Runtime, class, message).with_parameters_from_text()
            }
            _ if text.starts_with("Traceback") => Self::new(ErrorKind::Python, "", text),
            _ => Self::new(ErrorKind::Runtime, "", text),
        }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Spark's class for it, such as `DIVIDE_BY_ZERO`. It is empty where Spark has none.
    pub fn class(&self) -> &str {
        &self.0.class
    }

    /// What the user reads, without the class.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class() {
            "" => formatter.write_str(self.message()),
            class => write!(formatter, "[{class}] {}", self.message()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::from_text(&error.to_string())
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::from_text(&error.to_string())
    }
}

/// A sentence that offers the names most like `wanted`, or nothing if there are none.
pub fn nearest<S: AsRef<str>>(wanted: &str, names: impl IntoIterator<Item = S>) -> String {
    let wanted: String = wanted.to_lowercase().chars().take(200).collect();
    let distance = |name: &str| strsim::levenshtein(&wanted, &name.to_lowercase());
    let mut names: Vec<_> =
        names.into_iter().map(|it| (distance(it.as_ref()), crate::quote(it.as_ref()))).collect();
    names.sort();
    names.dedup();
    let best: Vec<_> = names.into_iter().take(5).map(|(_, name)| name).collect();
    if best.is_empty() {
        String::new()
    } else {
        format!(" The nearest names are {}.", best.join(", "))
    }
}

/// An error in a name or a type, from its class and a format string.
#[macro_export]
macro_rules! analysis {
    ($class:expr, $($text:tt)*) => {
        $crate::Error::new($crate::ErrorKind::Analysis, $class, format_args!($($text)*))
    };
}

/// An error in running a query, from its class and a format string.
#[macro_export]
macro_rules! runtime {
    ($class:expr, $($text:tt)*) => {
        $crate::Error::new($crate::ErrorKind::Runtime, $class, format_args!($($text)*))
    };
}

/// An error for a bad value, which gives null instead when ANSI mode is off.
#[macro_export]
macro_rules! invalid {
    ($class:expr, $($text:tt)*) => {
        $crate::Error::new($crate::ErrorKind::Invalid, $class, format_args!($($text)*))
    };
}

/// The refusal of something that Spark can do. The format string names it.
#[macro_export]
macro_rules! unsupported {
    ($($text:tt)*) => {
        $crate::Error::new(
            $crate::ErrorKind::Unsupported,
            "UNSUPPORTED_FEATURE",
            format_args!("Firesteel does not implement {}.", format_args!($($text)*)),
        )
    };
}

/// Converts errors that have no class of their own, or that carry it in their text.
pub trait OrFail<T> {
    /// The same result, with its error as a SQL error.
    fn or_fail(self) -> Result<T>;
}

impl<T, E: fmt::Display> OrFail<T> for Result<T, E> {
    fn or_fail(self) -> Result<T> {
        self.map_err(|error| Error::from_text(&error.to_string()))
    }
}
