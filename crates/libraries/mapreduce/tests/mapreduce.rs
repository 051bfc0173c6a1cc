//! Jobs and loops on real threads and real executor processes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use firesteel::{Config, Context, EventKind, Partitioner, Rdd};
use firesteel_mapreduce::{Loop, MapReduce, map_reduce};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustix::process::{Signal, getpid, kill_process};

const CLUSTER: &str = "local-cluster[2,1,1024]";

fn start(master: &str) -> Context {
    Context::new(Config::new().master(master)).unwrap()
}

fn on_both_masters(test: impl Fn(&Context)) {
    ["local[2]", CLUSTER].into_iter().for_each(|master| test(&start(master)));
}

/// Ends the executor of the first task to call it with this path.
fn die_once(mark: &Path) {
    if File::create_new(mark).is_ok() {
        kill_process(getpid(), Signal::KILL).unwrap();
    }
}

fn random_pairs(seed: u64, count: usize) -> Vec<(u64, u64)> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| (random.random_range(0..40), random.random_range(0..1000))).collect()
}

fn grouped(pairs: &[(u64, u64)]) -> BTreeMap<u64, Vec<u64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|(key, value)| groups.entry(*key).or_default().push(*value));
    groups
}

#[test]
fn reducers_get_their_own_keys_in_order_and_values_in_secondary_order() {
    on_both_masters(|cx| {
        for seed in 0..4 {
            let pairs = random_pairs(seed, 300 * seed as usize);
            let job = MapReduce::from_pairs(&cx.parallelize(pairs.clone(), 4))
                .secondary_sort(|value| Reverse(value / 100))
                .partitioner(&Partitioner::custom(3, |key| *key as usize));
            // A reducer that stops early must not leave its values to the next key.
            let found =
                job.reduce_with(5, |most, key, values| [(key, values.take(*most).collect())]);
            let mut expected: Vec<(u64, Vec<u64>)> = grouped(&pairs).into_iter().collect();
            expected.sort_by_key(|(key, _)| key % 3);
            for (_, values) in &mut expected {
                values.sort_by_key(|value| Reverse(value / 100));
                values.truncate(5);
            }
            assert_eq!(found.collect().unwrap() as Vec<(u64, Vec<u64>)>, expected);
        }
    });
}

#[test]
fn a_combiner_shuffles_one_value_for_each_key_and_mapper() {
    let (cx, pairs) = (start("local[2]"), random_pairs(0, 5000));
    let sums = map_reduce(&cx.parallelize(pairs.clone(), 2), |pair, pairs| pairs.push(*pair))
        .combiner(|a, b| a + b)
        .partitioner(&Partitioner::hash(1))
        .reduce(|key, values| [(key, values.sum::<u64>())]);
    let events = cx.events();
    let expected = grouped(&pairs).into_iter().map(|(key, values)| (key, values.iter().sum()));
    assert!(expected.eq(sums.collect().unwrap()));
    let read = events.try_iter().filter_map(|event| match event.kind {
        EventKind::TaskEnded { records, .. } => Some(records),
        _ => None,
    });
    assert!(read.eq([2500, 2500, 80]));
}

#[test]
fn a_key_larger_than_memory_streams_in_order_through_a_lost_executor() {
    let config = Config::new().master("local-cluster[2,1,64]").set("spark.memory.fraction", 0.02);
    let (cx, folder) = (Context::new(config).unwrap(), tempfile::tempdir().unwrap());
    let pairs = cx.range(0..200_000, 4).map(|n| (0_u64, n as u64 * 7919 % 200_000));
    let job = MapReduce::from_pairs(&pairs).secondary_sort(|value| *value);
    let in_place = job.reduce_with(folder.path().join("died"), |mark, _, values| {
        die_once(mark);
        values.zip(0..).map(|(value, at)| u64::from(value == at))
    });
    assert_eq!(in_place.sum().unwrap(), 200_000);
    assert!(folder.path().join("died").exists());
}

/// Each vertex of a chain with its distance from 0, which takes a round for each.
fn hops(known: &Rdd<(u64, u64)>, links: &Rdd<(u64, u64)>) -> Rdd<(u64, u64)> {
    let further = known.join(links).map(|(_, (hops, next))| (next, hops + 1));
    known.union(&further).reduce_by_key(u64::min)
}

fn assert_counted(pairs: &Rdd<(u64, u64)>, last: u64) {
    let mut pairs = pairs.collect().unwrap();
    pairs.sort_unstable();
    assert!(pairs.into_iter().eq((0..=last).map(|n| (n, n))));
}

#[test]
fn a_loop_reads_and_shuffles_its_invariant_once_and_frees_old_rounds() {
    on_both_masters(|cx| {
        let (reads, rounds) = (cx.accumulator(0_u64), Loop::new(2, 100));
        let links = cx.range(0..40, 3).with(reads.clone()).map(|reads, n| {
            reads.add(1);
            (n as u64, n as u64 + 1)
        });
        let (links, events) = (rounds.invariant(&links), cx.events());
        let start = cx.parallelize([(0, 0)], 1);
        let outcome = rounds.to_fixed_point(&start, |known| hops(known, &links)).unwrap();
        assert_eq!((outcome.rounds, outcome.converged, reads.value()), (41, true, 40));
        assert_counted(&outcome.pairs, 40);
        let stored = events.try_iter().filter(|event| {
            matches!(event.kind, EventKind::BlockStored { dataset, .. } if dataset == links.id())
        });
        assert_eq!(stored.count(), 2);
        drop(links);
        let executors = cx.executors();
        assert!(executors.iter().all(|it| it.shuffle_outputs == 0 && it.cached_blocks <= 2));
    });
}

#[test]
fn a_loop_survives_the_loss_of_an_executor_after_its_lineage_was_cut() {
    let (cx, folder) = (start(CLUSTER), tempfile::tempdir().unwrap());
    let (rounds, mark) = (Loop::new(2, 100), folder.path().join("died"));
    let links = rounds.invariant(&cx.parallelize((0..30).map(|n| (n, n + 1)), 2));
    let outcome = rounds.to_fixed_point(&cx.parallelize([(0, 0)], 1), |known| {
        hops(known, &links).with(mark.clone()).map_values(|mark, hops| {
            if hops == 22 {
                die_once(mark);
            }
            hops
        })
    });
    assert_counted(&outcome.unwrap().pairs, 30);
    assert!(mark.exists());
}

#[test]
fn a_loop_stops_at_its_tolerance_or_limit_and_says_which() {
    let cx = start("local[2]");
    let (start, mut steps) = (cx.parallelize([(0_u64, 64.0), (1, 0.0)], 2), 0);
    let halve = |pairs: &Rdd<(u64, f64)>| pairs.map_values(|value| value / 2.0);
    let moved = |old: Vec<f64>, new: Vec<f64>| old[0] - new[0];
    let settled = Loop::new(2, 9).to_tolerance(&start, halve, 1.0, moved).unwrap();
    assert_eq!((settled.rounds, settled.converged), (6, true));
    let stopped = Loop::new(2, 5).to_tolerance(&start, halve, 1.0, moved).unwrap();
    assert_eq!((stopped.rounds, stopped.converged), (5, false));
    let repeated = Loop::new(2, 3).repeat(&start, halve).unwrap();
    assert_eq!(repeated.lookup(&0).unwrap(), [8.0]);

    let refusal = Loop::new(2, 9).to_tolerance(&start, halve, 1.0, |_, _| f64::NAN).unwrap_err();
    assert!(refusal.to_string().contains("distance between two rounds is NaN"));
    let failure = Loop::new(2, 30).repeat(&start, |pairs| {
        steps += 1;
        pairs.with(steps).map_values(|step, value| if *step == 20 { panic!("mine") } else { value })
    });
    assert!(failure.unwrap_err().to_string().contains("mine") && steps == 20);
}
