//! Algorithms that the operators of every front end share: Rust's, Python's and SQL's.
//!
//! Each front end holds its records in its own way, so these are generic over a small trait. The
//! trait is called once for a batch or a run, and the loops over single records stay with the front end.

mod external_sort;
mod hash_index;
mod merge;
mod prefetch;
mod range_bounds;
mod short_text;
mod spilling_table;

pub use self::external_sort::{Destination, ExternalSort, Load, sort_externally};
pub use self::hash_index::Index;
pub use self::merge::{KWayMerge, SortedRun};
pub use self::prefetch::{LOOKAHEAD, prefetch, prefetch_whole};
pub use self::range_bounds::{bound_positions, partition_sample_size, range_bounds, sample_size};
pub use self::short_text::ShortText;
pub use self::spilling_table::{SpillableTable, SpillingTable};
