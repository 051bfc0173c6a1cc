//! The manual's table of settings is the code's.

use firesteel_engine::config::KEYS;

#[test]
fn the_manual_lists_every_setting_with_its_default_and_meaning() {
    let row = |key: &firesteel_engine::config::Key| {
        let default = key.default.map(|value| format!("`{value}`")).unwrap_or_default();
        format!("| `{}` | {default} | {} |\n", key.name, key.meaning)
    };
    let table: String = KEYS.iter().map(row).collect();
    let manual = include_str!("../../../docs/configuration.md");
    assert!(manual.contains(&table), "docs/configuration.md should have these rows:\n{table}");
}
