//! The RDD paper's experiments on recovery and on a cache that does not fit.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use firesteel::{Config, Context, EventKind};
use firesteel_bench::{kmeans, logreg};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{plot, process};

const POINTS: i64 = 10_000_000;
const PARTITIONS: usize = 40;
const ITERATIONS: usize = 10;
const ITERATIONS_BEFORE_THE_LOSS: usize = 5;
const MIB: u64 = 1 << 20;

pub fn run(plots: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let points = folder.path().join("points");
    let lines = Context::local(2)?.range(0..POINTS, PARTITIONS).map(|n| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(n as u64);
        let label = n % 2 * 2 - 1;
        let coordinates = (0..10).map(|_| label as f64 / 2.0 + random.random_range(-3.0..3.0));
        coordinates.fold(label.to_string(), |line, x| format!("{line} {x:.4}"))
    });
    lines.save_as_text_file(&points)?;
    fs::create_dir_all(plots)?;
    lose_an_executor(&points, &plots.join("k-means-loss.svg"))?;
    shrink_the_cache(&points, &plots.join("regression-memory.svg"))
}

/// The time of each iteration. `between` is told how many are done.
fn laps(between: impl Fn(usize), laps: &mut Vec<f64>) -> impl FnMut() {
    let mut start = Instant::now();
    move || {
        laps.push(start.elapsed().as_secs_f64());
        start = Instant::now();
        between(laps.len());
    }
}

fn median(times: &[f64]) -> f64 {
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn lose_an_executor(points: &Path, picture: &Path) -> Result<()> {
    let cx = Context::new(Config::new().master("local-cluster[4,1,2048]"))?;
    let expected = kmeans::run(&cx.text_file(points)?, ITERATIONS, || {})?;
    let (victim, events, alarms) = (cx.executors().remove(0), cx.events(), cx.events());
    let notice = thread::spawn(move || {
        let lost = alarms.iter().find(|event| matches!(event.kind, EventKind::ExecutorLost { .. }));
        lost.map(|_| Instant::now())
    });
    let (killed, mut times) = (std::cell::OnceCell::new(), Vec::new());
    let kill = |done| {
        if done == ITERATIONS_BEFORE_THE_LOSS {
            let _ = killed.set((Instant::now(), process::kill(victim.process_id)));
        }
    };
    let centres = kmeans::run(&cx.text_file(points)?, ITERATIONS, laps(kill, &mut times))?;
    let (killed_at, sent) = killed.into_inner().expect("it ran that many iterations");
    sent?;
    cx.stop();
    let noticed = notice.join().ok().flatten().map_or(Duration::MAX, |at| at - killed_at);

    let (mut lost, mut rebuilt, mut after_the_loss) = (BTreeSet::new(), Vec::new(), false);
    for event in events.try_iter() {
        match event.kind {
            EventKind::ExecutorLost { .. } => after_the_loss = true,
            EventKind::BlockStored { partition, .. } if after_the_loss => rebuilt.push(partition),
            EventKind::BlockStored { partition, executor, .. } if executor == victim.id => {
                lost.insert(partition);
            }
            _ => {}
        }
    }
    rebuilt.sort_unstable();
    let before = median(&times[1..ITERATIONS_BEFORE_THE_LOSS]);
    let after = median(&times[ITERATIONS_BEFORE_THE_LOSS + 1..]);
    println!("k-means: {times:.3?} s");
    println!("  the loss was noticed after {noticed:.1?}");
    println!("  {} partitions were lost and {} recomputed", lost.len(), rebuilt.len());
    println!("  an iteration took {before:.3} s before it and {after:.3} s after");
    let bars: Vec<_> = (1..).map(|n: usize| n.to_string()).zip(times).collect();
    plot::bars(picture, "k-means, with an executor killed in iteration 6", "iteration", &bars)?;
    ensure!(centres == expected, "the loss changed the answer");
    ensure!(rebuilt == Vec::from_iter(lost), "other partitions than the lost were recomputed");
    Ok(())
}

fn shrink_the_cache(points: &Path, picture: &Path) -> Result<()> {
    let data = POINTS as u64 * size_of::<[f64; 11]>() as u64;
    let mut bars = Vec::new();
    for percent in [0, 25, 50, 75, 100] {
        // The last step leaves room for the blocks that are being built, too.
        let room = data * percent / 100 + if percent == 100 { 64 * MIB } else { 0 };
        let fraction = room as f64 / ((2048 - 300) * MIB) as f64;
        let config = Config::new().master("local[2]").set("spark.driver.memory", "2g");
        let cx = Context::new(config.set("spark.memory.fraction", fraction))?;
        let (events, mut times) = (cx.events(), Vec::new());
        logreg::run(&cx.text_file(points)?, ITERATIONS, laps(|_| {}, &mut times))?;
        let stored =
            events.try_iter().filter(|it| matches!(it.kind, EventKind::BlockStored { .. }));
        let (cached, seconds) = (stored.count(), median(&times[1..]));
        println!(
            "room for {percent:>3}%: {cached:>2} partitions cached, {seconds:.3} s an iteration"
        );
        bars.push((format!("{percent}%"), seconds));
    }
    plot::bars(
        picture,
        "An iteration of logistic regression",
        "room for the data in memory",
        &bars,
    )?;
    ensure!(bars.is_sorted_by(|a, b| a.1 > b.1), "more memory did not make it faster");
    Ok(())
}
