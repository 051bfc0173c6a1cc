//! The place in a user's program that a part of a query came from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The call that made an operator or an expression, such as `filter at jobs/clicks.py:14`.
///
/// Origins are shown in errors and in the UI, and never change a result. All origins are therefore
/// equal, so that plans which compute the same match wherever they were written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin(Option<Arc<str>>);

impl Origin {
    /// The origin of what the user did not write, or wrote in a client that does not say where.
    pub const UNKNOWN: Self = Self(None);

    /// An origin that is shown as `text`.
    pub fn new(text: &str) -> Self {
        Self(Some(text.into()))
    }

    /// The text to show, if the origin is known.
    pub fn text(&self) -> Option<&str> {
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
        out.write_str(self.text().unwrap_or("an unknown place"))
    }
}
