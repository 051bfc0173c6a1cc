//! Finds the commonest words in some text files.
//!
//!     cargo run --release --example word_count [-- 'books/*.txt']

mod support;

fn main() -> firesteel::Result<()> {
    let cx = firesteel::Context::from_env()?;
    let counts = support::input(&cx, include_str!("data/fire.txt"))?
        .flat_map_ref(|line, pairs| {
            let words = line.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
            pairs.extend(words.map(|word| (word.to_lowercase(), 1)));
        })
        .reduce_by_key(|a: u64, b| a + b);
    for (count, word) in counts.map(|(word, count)| (count, word)).top(10)? {
        println!("{count:>8} {word}");
    }
    let processes: Vec<_> = cx.executors().iter().map(|executor| executor.process_id).collect();
    println!("{} different words, counted by the processes {processes:?}", counts.count()?);
    Ok(())
}
