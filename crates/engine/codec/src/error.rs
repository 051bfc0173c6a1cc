//! Why a record could not be encoded or decoded.

use std::fmt;

/// A record could not be encoded or decoded.
// One pointer wide, so that the `Result` of every small read and write stays in registers.
#[derive(Debug)]
pub struct Error(Box<Cause>);

#[derive(Debug)]
enum Cause {
    /// Plain mode cannot express this value. The caller retries with tags, so users never see it.
    NeedsTags,
    Damaged(&'static str),
    TooDeep,
    /// Raised by the record type's own `Serialize` or `Deserialize`.
    Custom(String),
}

impl Error {
    #[cold]
    pub(crate) fn needs_tags() -> Self {
        Self(Box::new(Cause::NeedsTags))
    }

    #[cold]
    pub(crate) fn damaged(what: &'static str) -> Self {
        Self(Box::new(Cause::Damaged(what)))
    }

    #[cold]
    pub(crate) fn truncated() -> Self {
        Self::damaged("the bytes end early")
    }

    #[cold]
    pub(crate) fn too_deep() -> Self {
        Self(Box::new(Cause::TooDeep))
    }

    #[cold]
    fn custom(message: impl fmt::Display) -> Self {
        Self(Box::new(Cause::Custom(message.to_string())))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::NeedsTags => f.write_str("the value needs the self-describing encoding"),
            Cause::Damaged(what) => write!(
                f,
                "cannot decode a record: {what}; check that the data is intact, was written as this type, \
                 and that the type's Deserialize reads what its Serialize writes"
            ),
            Cause::TooDeep => f.write_str(
                "cannot decode a record that is nested this deeply; hold long chains in a Vec instead",
            ),
            Cause::Custom(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::custom(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::custom(message)
    }
}
