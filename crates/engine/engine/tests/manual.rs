//! The manual's tables of settings are the code's. `REWRITE_MANUAL=1` makes them so.

use std::{env, fs};

use firesteel_engine::config::{KEYS, Key};

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs/configuration.md");

#[test]
fn the_manual_ends_with_every_setting_its_default_and_its_meaning() {
    let row = |key: &Key| {
        let default = key.default.map(|value| format!("`{value}`")).unwrap_or_default();
        format!("| `{}` | {default} | {} |\n", key.name, key.meaning)
    };
    let section = |(heading, keys): &(&str, &[Key])| {
        let rows: String = keys.iter().map(row).collect();
        format!("\n## {heading}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}")
    };
    let manual = fs::read_to_string(MANUAL).unwrap();
    let prose = manual.split(&format!("\n## {}\n", KEYS[0].0)).next().unwrap();
    let wanted = prose.to_owned() + &String::from_iter(KEYS.iter().map(section));
    if env::var_os("REWRITE_MANUAL").is_some() {
        fs::write(MANUAL, &wanted).unwrap();
    }
    assert!(fs::read_to_string(MANUAL).unwrap() == wanted, "run this test with REWRITE_MANUAL=1");
}
