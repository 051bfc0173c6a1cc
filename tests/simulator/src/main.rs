//! Runs many seeds, replays one, or measures the scheduler at scale. `scripts/simulate` wraps it.

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use firesteel_simulator::scale::Cluster;
use firesteel_simulator::{Tally, replay, run};

const USAGE: &str = "\
usage: scripts/simulate COUNT [FIRST_SEED]   run COUNT seeds
       scripts/simulate --replay SEED        run one seed and print its trace
       scripts/simulate --scale              measure the scheduler on a large cluster";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse::<u64>().ok();
    let passed = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--scale"] => Some(measure_scale()),
        ["--replay", seed] => number(seed).map(replay_seed),
        [count] => number(count).map(|count| run_seeds(count, 0)),
        [count, first] => {
            number(count).zip(number(first)).map(|(count, first)| run_seeds(count, first))
        }
        _ => None,
    };
    match passed {
        Some(true) => ExitCode::SUCCESS,
        Some(false) => ExitCode::FAILURE,
        None => {
            eprintln!("{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn run_seeds(count: u64, first: u64) -> bool {
    let (started, mut total) = (Instant::now(), Tally::default());
    for seed in (0..count).map(|offset| first.wrapping_add(offset)) {
        match run(seed) {
            Ok(tally) => total.merge(&tally),
            Err(violation) => {
                eprintln!("error: seed {seed} breaks {violation}");
                eprintln!("hint: to see its trace, run `scripts/simulate --replay {seed}`");
                return false;
            }
        }
    }
    println!("{total}{count} seeds from {first} hold every invariant ({:.1?})", started.elapsed());
    true
}

fn replay_seed(seed: u64) -> bool {
    let mut output = std::io::stdout().lock();
    // A reader such as `head` may close the pipe, and the verdict is still wanted.
    let result = replay(seed, &mut |line| drop(writeln!(output, "{line}")));
    match &result {
        Ok(_) => eprintln!("seed {seed} holds every invariant"),
        Err(violation) => eprintln!("error: seed {seed} breaks {violation}"),
    }
    result.is_ok()
}

/// The median of several runs, in microseconds.
fn median(runs: usize, mut run: impl FnMut() -> Duration) -> f64 {
    let mut times: Vec<_> = (0..runs).map(|_| run()).collect();
    times.sort_unstable();
    times[runs / 2].as_secs_f64() * 1e6
}

/// The most memory that this process has had, where the system says.
fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix("kB")?.trim().parse::<f64>().ok()? / 1000.0)
}

fn measure_scale() -> bool {
    let mut passed = true;
    let mut show = |what: &str, figure: f64, unit: &str, limit: Option<f64>| {
        let limit = limit.map(|limit| {
            passed &= figure <= limit;
            format!("({} {limit})", if figure <= limit { "limit" } else { "OVER the limit of" })
        });
        println!("{what:<62}{figure:>9.2} {unit} {}", limit.unwrap_or_default());
    };

    // First, while the peak of the whole process is still this shuffle's.
    Cluster::new(2000, 4).run_shuffle(50_000);
    if let Some(peak) = peak_megabytes() {
        show("50,000 x 50,000 shuffle, whole process at its peak", peak, "MB", Some(500.0));
    }
    for (located, kind) in [(false, "no preference"), (true, "3 hosts each")] {
        let mut cluster = Cluster::new(2000, 4);
        let few = median(21, || cluster.run_stage(10_000, located)) / 1e4;
        let many = median(3, || cluster.run_stage(1_000_000, located)) / 1e6;
        show(&format!("2,000 executors, 10,000 tasks, {kind}"), few, "µs a task", None);
        show(&format!("2,000 executors, 1,000,000 tasks, {kind}"), many, "µs a task", Some(5.0));
        show("  the second against the first", many / few, "times", Some(2.0));
    }
    let mut local = Cluster::new(1, 8);
    let per_task = median(21, || local.run_stage(10_000, false)) / 1e4;
    show("1 executor, 10,000 tasks", per_task, "µs a task", Some(1.0));
    show(
        "1 executor, a whole job of 4 nodes and 2 tasks",
        median(10_001, || local.run_chain(4, false)),
        "µs",
        None,
    );
    for (shuffles, kind) in [(false, "narrow steps"), (true, "shuffles")] {
        let time = median(5, || local.run_chain(10_000, shuffles)) / 1e3;
        show(&format!("1 executor, a chain of 10,000 {kind}"), time, "ms", None);
    }
    passed
}
