//! Word count.

use firesteel::{Rdd, Result};

/// Gives the number of different words and a checksum of their counts.
pub fn run(lines: &Rdd<String>) -> Result<(u64, u64)> {
    lines
        .flat_map_ref(|line, words| {
            words.extend(line.split_ascii_whitespace().map(|word| (word.to_owned(), 1)))
        })
        .reduce_by_key(|a: u64, b| a + b)
        .map(|(word, count)| (1, count * u64::from(crc32fast::hash(word.as_bytes()) & 0xFFFF)))
        .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
}
