//! CSV, as people and spreadsheets really save it.
//!
//! Reading has three steps. `layout` studies the top of the file to find the separator and the
//! header, `splitter` and `row` cut lines into cells, and `record` and `value` hand the cells to serde.
//!
//! The `csv` crate is not used, because it does not say whether a cell was quoted and accepts a
//! quote that is never closed. Here quotes mean "exactly this text", which is how the writer
//! protects whatever the reader would otherwise tidy away.

mod cells;
mod header;
mod layout;
mod options;
mod reader;
mod record;
mod row;
mod shape;
mod splitter;
mod value;
mod writer;

pub use options::CsvOptions;
pub use reader::CsvReader;
pub use splitter::{CellSplitter, SplitStop};
pub use writer::CsvWriter;

/// The separators that are recognised without being told.
const DELIMITERS: [u8; 4] = *b",;\t|";
