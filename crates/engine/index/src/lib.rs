//! What the keyed tables of the Rust and Python front ends share: where a key is, and a quick way
//! to compare short ones.

mod index;
mod prefetch;
mod short_text;

pub use index::Index;
pub use prefetch::{LOOKAHEAD, prefetch, prefetch_whole};
pub use short_text::ShortText;
