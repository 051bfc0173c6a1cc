//! Summaries of a column that stay small however many rows it has, and that can be merged.

mod quantiles;
mod registers;

pub use self::quantiles::Quantiles;
pub use self::registers::Registers;

/// One group's summary. It is encoded to travel between tasks, and is never stored.
pub trait Sketch: Clone + 'static {
    /// Takes in one row's value.
    fn add(&mut self, value: i64);

    /// Takes in an encoded sketch that was made with the same parameters.
    fn merge(&mut self, encoded: &[u8]);

    /// Appends its encoding to `output`. A sketch of no rows has no bytes.
    fn encode(self, output: &mut Vec<u8>);

    /// The memory that it has allocated.
    fn heap_bytes(&self) -> usize;
}
