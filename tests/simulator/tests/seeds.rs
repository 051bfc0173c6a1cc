//! The fixed seeds that every change must pass.

use firesteel_simulator::scale::Cluster;
use firesteel_simulator::{Tally, replay, run};

const SEEDS: u64 = 3000;
const SEEDS_THAT_FOUND_FAULTS: [u64; 2] = [48_445, 87_023];

#[test]
fn the_fixed_seeds_hold_every_invariant_and_reach_every_kind_of_trouble() {
    let mut total = Tally::default();
    for seed in (0..SEEDS).chain(SEEDS_THAT_FOUND_FAULTS) {
        match run(seed) {
            Ok(tally) => total.merge(&tally),
            Err(violation) => panic!("{violation}\nsee `scripts/simulate --replay {seed}`"),
        }
    }
    for kind in [
        "blocks evicted",
        "checkpoints",
        "executors crashed or silent",
        "executors that did not start",
        "fetch failures",
        "fetch failures behind a cache",
        "jobs cancelled",
        "jobs failed by a task",
        "jobs out of consecutive attempts",
        "jobs out of executors",
        "jobs that could not roll back",
        "jobs with nowhere to run",
        "reports from superseded attempts",
        "rollbacks of map stages",
        "rollbacks of results",
        "stale or repeated messages",
        "tasks that waited for locality in vain",
        "tasks, barrier",
        "tasks, speculative",
    ] {
        assert!(total.get(kind) >= 10, "too few {kind} in\n{total}");
    }
}

#[test]
fn a_seed_gives_the_same_trace_every_time() {
    let trace = |seed| {
        let mut lines = Vec::new();
        replay(seed, &mut |line| lines.push(line)).unwrap();
        lines
    };
    for seed in 0..20 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 1));
    }
}

#[test]
fn a_very_wide_shuffle_runs_on_a_very_large_cluster() {
    Cluster::new(2000, 4).run_shuffle(50_000);
}
