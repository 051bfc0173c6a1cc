//! Keeps a log's errors in memory and asks them several questions.
//!
//!     cargo run --release --example log_mining [-- 'logs/*.gz' [TERM]]

mod support;

fn main() -> firesteel::Result<()> {
    let cx = firesteel::Context::from_env()?;
    let lines = support::input(&cx, include_str!("data/service.log"))?;
    let errors = lines.filter(|line| line.contains("ERROR")).cache();
    println!("{} errors", errors.count()?);

    let term = std::env::args().nth(2).unwrap_or_else(|| "disk".to_owned());
    let matches = errors.with(term.clone()).filter(|term, line| line.contains(term.as_str()));
    println!("{} of them mention {term:?}, starting with:", matches.count()?);
    for line in matches.take(3)? {
        println!("  {line}");
    }
    Ok(())
}
