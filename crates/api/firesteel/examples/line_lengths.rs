//! Adds up the lengths of the lines of a CSV file, in characters.
//!
//!     cargo run --release --example line_lengths [-- data.csv]

mod support;

fn main() -> firesteel::Result<()> {
    let cx = firesteel::Context::from_env()?;
    let lines = support::input(&cx, include_str!("data/rivers.csv"))?;
    let lengths = lines.map_ref(|line| line.chars().count()).cache();
    let total = lengths.reduce(|a, b| a + b)?.unwrap_or(0);
    println!("{total} characters in {} lines", lengths.count()?);
    Ok(())
}
