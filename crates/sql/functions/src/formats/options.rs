//! Refuses the options that Spark knows, and that would change an answer, but are not implemented.

use std::sync::LazyLock;

use firesteel_parser::ast::Options;
use firesteel_types::{Result, unsupported};

/// The section whose options every format has.
const EVERY_FORMAT: &str = "files";

struct Refusal {
    format: &'static str,
    name: &'static str,
    /// The values that mean what Firesteel does anyway.
    accepted: Vec<&'static str>,
}

static REFUSALS: LazyLock<Vec<Refusal>> = LazyLock::new(|| {
    let mut refusals = Vec::new();
    let mut format = "";
    for line in include_str!("options.txt").lines() {
        let content = line.split('#').next().unwrap_or_default();
        match &Vec::from_iter(content.split_whitespace())[..] {
            [section] => format = section.trim_matches(['[', ']']),
            [name, "refused", accepted @ ..] => {
                refusals.push(Refusal { format, name, accepted: accepted.to_vec() });
            }
            _ => {}
        }
    }
    refusals
});

/// An option that Spark does not know is ignored, as it is there.
pub fn check_options(format: &str, options: &Options) -> Result<()> {
    for (name, value) in options {
        let refuses = |it: &&Refusal| {
            (it.format == format || it.format == EVERY_FORMAT)
                && it.name.eq_ignore_ascii_case(name)
                && !it.accepted.iter().any(|accepted| accepted.eq_ignore_ascii_case(value.trim()))
        };
        if let Some(refusal) = REFUSALS.iter().find(refuses) {
            return Err(unsupported!("the option {}={value}", refusal.name));
        }
    }
    Ok(())
}
