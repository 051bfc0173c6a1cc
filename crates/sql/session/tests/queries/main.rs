//! SQL tests as data. Each `.sql` file here has queries, with the plans and answers that they give.
//!
//! A file is a list of statements, each ending with `;` at the end of a line. Below each query, in
//! lines that start with `-->`, are its optimized plan, its physical plan and its rows. To write
//! those lines anew, and then read the change in `git diff`:
//!
//! ```text
//! REWRITE_QUERIES=1 cargo test --workspace --all-features --test queries
//! ```
//!
//! Each query also runs with the optimizer's rewrites off, and must give the same rows. So
//! rewriting the files cannot accept a rule that changes an answer.

mod growth;
mod harness;
mod python;

use std::fs;
use std::path::{Path, PathBuf};

use harness::Database;

const RESULT_PREFIX: &str = "-->";

#[test]
fn rules_give_the_recorded_plans_and_answers() {
    check_folder("rules");
}

#[test]
fn repeated_subplans_give_the_recorded_plans_and_answers() {
    check_folder("sharing");
}

#[test]
fn expressions_give_the_recorded_plans_and_answers() {
    check_folder("expressions");
}

#[test]
fn every_rule_has_a_file_of_queries() {
    for rule in firesteel_optimizer::RULES {
        let name = rule.name.chars().fold(String::new(), |name, letter| {
            let separator = if letter.is_uppercase() && !name.is_empty() { "_" } else { "" };
            format!("{name}{separator}{}", letter.to_ascii_lowercase())
        });
        let path = folder("rules").join(name).with_extension("sql");
        assert!(path.exists(), "the rule {} needs {}", rule.name, path.display());
    }
}

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/queries").join(name)
}

fn check_folder(name: &str) {
    let database = Database::new();
    let mut differences = Vec::new();
    for entry in fs::read_dir(folder(name)).unwrap() {
        let path = entry.unwrap().path();
        let recorded = fs::read_to_string(&path).unwrap();
        let actual = with_results(&database, &recorded);
        if actual == recorded {
            continue;
        }
        if std::env::var_os("REWRITE_QUERIES").is_some() {
            fs::write(&path, actual).unwrap();
        } else {
            differences.push(format!(
                "{}:{}",
                path.display(),
                first_difference(&recorded, &actual)
            ));
        }
    }
    assert!(
        differences.is_empty(),
        "{}\n\nIf that is intended, run the test again with REWRITE_QUERIES=1.",
        differences.join("\n\n")
    );
}

/// The file, with what each of its queries gives now.
fn with_results(database: &Database, file: &str) -> String {
    let mut output = String::new();
    let mut statement = String::new();
    for line in file.lines().filter(|line| !line.starts_with(RESULT_PREFIX)) {
        output += &format!("{line}\n");
        if line.starts_with("--") {
            continue;
        }
        statement += &format!("{line}\n");
        if let Some(sql) = statement.trim().strip_suffix(';') {
            for result in database.describe(sql).lines() {
                output += format!("{RESULT_PREFIX} {result}").trim_end();
                output += "\n";
            }
            statement.clear();
        }
    }
    output
}

fn first_difference(recorded: &str, actual: &str) -> String {
    let same = recorded.lines().zip(actual.lines()).take_while(|(old, new)| old == new).count();
    let excerpt = |text: &str| text.lines().skip(same).take(8).collect::<Vec<_>>().join("\n");
    format!("{}\nrecorded:\n{}\nactual:\n{}", same + 1, excerpt(recorded), excerpt(actual))
}
