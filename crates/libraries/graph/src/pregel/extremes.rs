//! Messages and aggregates that keep the least or the greatest.

use firesteel::{Accumulate, SortKey};
use serde::{Deserialize, Serialize};

macro_rules! extreme {
    ($(#[$doc:meta])* $Name:ident, $beats:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $Name<T>(Option<T>);

        impl<T> $Name<T> {
            /// One candidate.
            pub fn of(value: T) -> Self {
                Self(Some(value))
            }

            /// The winner, if there was any candidate.
            pub fn get(self) -> Option<T> {
                self.0
            }
        }

        impl<T> Default for $Name<T> {
            fn default() -> Self {
                Self(None)
            }
        }

        impl<T: SortKey> Accumulate for $Name<T> {
            #[inline]
            fn merge(&mut self, other: Self) {
                if other.0.as_ref().is_some_and(|new| self.0.as_ref().is_none_or(|old| new $beats old)) {
                    *self = other;
                }
            }
        }
    };
}

extreme!(
    /// Combines values into the least of them.
    Min, <
);
extreme!(
    /// Combines values into the greatest of them.
    Max, >
);
