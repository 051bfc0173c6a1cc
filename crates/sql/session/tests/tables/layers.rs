//! The SQL and table crates depend only on those below them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// From the lowest up. Crates of one layer do not depend on each other.
const LAYERS: [&[&str]; 9] = [
    &["types"],
    &["parser"],
    &["functions"],
    &["tables"],
    &["plan", "formats"],
    &["catalog", "delta", "resolver", "optimizer"],
    &["execution"],
    &["session"],
    &["connect"],
];

/// The crates that implement tables. Only the session and they themselves may name them.
const IMPLEMENTATIONS: [&str; 3] = ["formats", "catalog", "delta"];

fn layer_of(name: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&name))
}

/// Each SQL or table crate, with the Firesteel crates that its library depends on.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut all = BTreeMap::new();
    for group in ["sql", "tables"] {
        for entry in fs::read_dir(crates.join(group)).unwrap() {
            let folder = entry.unwrap().path();
            let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
            let (_, section) = manifest.split_once("[dependencies]").unwrap();
            let lines = section.lines().take_while(|line| !line.starts_with('['));
            let names =
                lines.filter_map(|line| line.strip_prefix("firesteel-")?.split(['.', ' ']).next());
            let name = folder.file_name().unwrap().to_str().unwrap();
            all.insert(name.to_owned(), names.map(str::to_owned).collect());
        }
    }
    all
}

#[test]
fn no_crate_depends_on_one_above_it() {
    let all = dependencies();
    assert!(all["session"].contains(&"execution".to_owned()), "the manifests were misread");
    for (name, dependencies) in &all {
        let own_layer = layer_of(name).unwrap_or_else(|| panic!("give {name} a place in LAYERS"));
        for dependency in dependencies {
            let is_below = layer_of(dependency).is_none_or(|layer| layer < own_layer);
            assert!(is_below, "{name} depends on {dependency}");
        }
    }
}

#[test]
fn queries_reach_formats_and_catalogs_only_through_the_traits() {
    for (name, dependencies) in dependencies() {
        if name == "session" || IMPLEMENTATIONS.contains(&name.as_str()) {
            continue;
        }
        for dependency in dependencies {
            assert!(
                !IMPLEMENTATIONS.contains(&dependency.as_str()),
                "{name} depends on {dependency}"
            );
        }
    }
}
