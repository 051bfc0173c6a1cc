//! Sorts 100-byte records by their 10-byte key and saves them as text.

use std::path::Path;

use firesteel::{Rdd, Result};

const KEY_BYTES: usize = 10;

/// Saves the lines in order of their keys.
pub fn run(lines: &Rdd<String>, output: &Path) -> Result<()> {
    lines
        .map_ref(|line| (line[..KEY_BYTES].to_owned(), line[KEY_BYTES..].to_owned()))
        .sort_by_key()
        .map(|(key, rest)| key + &rest)
        .save_as_text_file(output)
}
