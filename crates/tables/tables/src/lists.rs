//! Lists as plans show them.

use std::fmt::Display;

const MOST_ITEMS_SHOWN: usize = 25;

/// The items in brackets. Of a long list, it shows the first few and counts the rest.
pub fn abbreviated_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> =
        items.by_ref().take(MOST_ITEMS_SHOWN).map(|item| item.to_string()).collect();
    let shown = shown.join(", ");
    match items.count() {
        0 => format!("[{shown}]"),
        more => format!("[{shown}, ... {more} more]"),
    }
}
