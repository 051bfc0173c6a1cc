//! JSON Lines: one JSON value on each line.

mod finite;
mod reader;
mod writer;

pub use reader::JsonLinesReader;
pub use writer::JsonLinesWriter;
