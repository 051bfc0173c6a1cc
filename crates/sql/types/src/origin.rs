//! The place in a user's program that a part of a query came from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The call that made an operator or an expression, such as `filter` at `jobs/clicks.py:14`.
///
/// Origins are shown in errors and in the UI, and never change a result. All origins are therefore
/// equal, so that plans which compute the same match wherever they were written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin(Option<Arc<CallSite>>);

/// A call in a user's program.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallSite {
    /// The name of the function or method, such as `filter`.
    pub call: String,
    /// The source file.
    pub file: String,
    /// The line in that file, from 1.
    pub line: u32,
}

impl Origin {
    /// The origin of what the user did not write, or wrote in a client that does not say where.
    pub const UNKNOWN: Self = Self(None);

    /// A call of `call` at a line of `file`.
    pub fn new(call: &str, file: &str, line: u32) -> Self {
        Self(Some(Arc::new(CallSite { call: call.to_owned(), file: file.to_owned(), line })))
    }

    /// Reads what `Display` writes. The origin of any other text is unknown.
    pub fn parse(text: &str) -> Self {
        let parts = || {
            let (call, place) = text.strip_prefix('`')?.split_once("` at ")?;
            let (file, line) = place.rsplit_once(':')?;
            Some(Self::new(call, file, line.parse().ok()?))
        };
        parts().unwrap_or_default()
    }

    /// The call, if it is known.
    pub fn site(&self) -> Option<&CallSite> {
        self.0.as_deref()
    }

    /// This origin if it is known, and otherwise `fallback`.
    pub fn or(&self, fallback: &Self) -> Self {
        Self(self.0.clone().or_else(|| fallback.0.clone()))
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.site() {
            Some(CallSite { call, file, line }) => write!(out, "`{call}` at {file}:{line}"),
            None => out.write_str("an unknown place"),
        }
    }
}
