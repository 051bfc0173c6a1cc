//! What the keyed tables of the Rust and Python front ends share: where a key is, and a quick way
//! to compare short ones.

mod index;
mod short_text;

pub use index::Index;
pub use short_text::ShortText;
