//! What records, keys and shared values must be able to do. Each trait implements itself.

use std::cmp::Ordering;
use std::hash::Hash;

use firesteel_codec::total_cmp;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value that can be sent to executors: any owned serde type.
pub trait Shared: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Shared for T {}

/// A record of a dataset: any owned serde type that can be cloned.
///
/// A record comes back from a shuffle, the disk or a `collect` as serde defines it. So a field
/// marked `#[serde(skip)]` comes back as its default.
pub trait Record: Shared + Clone {}

impl<T: Shared + Clone> Record for T {}

/// A key to group or join by. Its `Hash` must not depend on the process, as an address would.
pub trait Key: Record + Hash + Eq {}

impl<T: Record + Hash + Eq> Key for T {}

/// A key to sort by. Floats need no wrapper: NaN sorts above every number, inside a tuple too.
pub trait SortKey: Record + PartialOrd {}

impl<T: Record + PartialOrd> SortKey for T {}

#[inline]
pub(crate) fn order<K: SortKey>(a: &K, b: &K, descending: bool) -> Ordering {
    if descending { total_cmp(b, a) } else { total_cmp(a, b) }
}
