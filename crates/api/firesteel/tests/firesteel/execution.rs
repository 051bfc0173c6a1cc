//! What runs, and what does not need to.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use firesteel::{Partitioner, TaskContext};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[test]
fn nothing_runs_until_an_action_not_even_to_draw_the_lineage() {
    let cx = start("local[2]", &[]);
    let events = cx.events();
    let pairs = cx.range(0..100, 4).key_by(|n| n % 7).named("keyed \"pairs\"").cache();
    let ranked = pairs.reduce_by_key(|a, b| a + b).sort_by_key().zip_with_index();
    let (text, dot) = (ranked.to_debug_string(), ranked.to_dot());
    assert_eq!(text.matches("+- ").count(), 2, "{text}");
    assert!(text.contains("execution.rs") && text.contains("MEMORY_ONLY"), "{text}");
    assert_eq!(dot.matches("subgraph cluster").count(), 3, "{dot}");
    assert!(dot.contains(r#"keyed \\\"pairs"#), "{dot}");
    assert!(ranked.to_html().contains("sort_by_key"));
    assert!(
        !drain(&events).iter().any(|kind| matches!(kind, firesteel::EventKind::JobStarted { .. }))
    );
}

#[test]
fn a_cluster_runs_tasks_in_processes_of_its_own() {
    let cx = cluster();
    let processes = sorted(&cx.range(0..8, 8).map(|_| std::process::id()).distinct());
    let mut executors: Vec<_> = cx.executors().iter().map(|each| each.process_id).collect();
    executors.sort_unstable();
    assert_eq!(processes, executors);
    assert!(processes.len() == 2 && !processes.contains(&std::process::id()));
    drop(cx);
    assert!(!processes.into_iter().any(is_running));
}

#[test]
fn a_later_job_reuses_a_finished_shuffle() {
    on_both_masters(|cx| {
        let (_folder, marks) = Marks::new();
        let totals = marks.watch(&cx.range(0..100, 4)).key_by(|n| n % 3).reduce_by_key(i64::max);
        assert_eq!(totals.count().unwrap(), 3);
        assert_eq!(sorted(&totals.values()), [97, 98, 99]);
        assert_eq!(marks.notes("computed"), [0, 1, 2, 3]);
    });
}

#[test]
fn a_join_of_co_partitioned_inputs_shuffles_nothing_and_lookup_runs_one_task() {
    on_both_masters(|cx| {
        let placed = |n| cx.range(0..n, 3).key_by(|n| *n).partition_by(&Partitioner::hash(5));
        let (left, right) = (placed(100).map_values(|n| -n), placed(50).filter(|_| true));
        assert_eq!(left.count().unwrap() + right.count().unwrap(), 150);
        let events = cx.events();
        assert_eq!(left.join(&right).reduce_by_key(|a, _| a).count().unwrap(), 50);
        assert_eq!(launches(&events).len(), 5);
        assert_eq!(left.join(&right).lookup(&7).unwrap(), [(-7, 7)]);
        assert_eq!(launches(&events).len(), 1);
    });
}

#[test]
fn values_are_combined_before_they_are_shuffled() {
    let cx = start("local[2]", &[]);
    let totals = cx.range(0..200_000, 2).key_by(|n| n % 2).reduce_by_key(|a, b| a + b);
    assert_eq!(totals.count().unwrap(), 2);
    assert!((1..2000).contains(&cx.executors()[0].shuffle_bytes));
}

#[test]
fn take_reads_as_little_as_it_can() {
    on_both_masters(|cx| {
        let (_folder, marks) = Marks::new();
        assert_eq!(marks.watch(&cx.range(0..i64::MAX, 100)).take(3).unwrap(), [0, 1, 2]);
        assert_eq!(marks.take("computed"), [0]);
        assert_eq!(marks.watch(&cx.range(0..1000, 100)).take(25).unwrap().len(), 25);
        assert_eq!(marks.take("computed"), [0, 1, 2]);
    });
}

#[test]
fn a_cached_dataset_is_computed_once_until_it_is_unpersisted() {
    on_both_masters(|cx| {
        let (_folder, marks) = Marks::new();
        let numbers = marks.watch(&cx.range(0..100, 3)).cache();
        (0..3).for_each(|_| assert_eq!(numbers.sum().unwrap(), 4950));
        assert_eq!(marks.take("computed"), [0, 1, 2]);
        numbers.unpersist();
        assert!(cx.executors().iter().all(|executor| executor.cached_blocks == 0));
        assert_eq!(numbers.sum().unwrap(), 4950);
        assert_eq!(marks.take("computed"), [0, 1, 2]);
    });
}

#[test]
fn jobs_from_several_threads_share_a_shuffle() {
    on_both_masters(|cx| {
        let (_folder, marks) = Marks::new();
        let mixed = &marks.watch(&cx.range(0..1000, 6)).sort_by(|n| -n);
        thread::scope(|scope| {
            for factor in 0..8 {
                scope.spawn(move || {
                    let total = mixed.with(factor).map(|factor, n| factor * n).sum();
                    assert_eq!(total.unwrap(), factor * 499_500);
                });
            }
        });
        // Once for the sort's sample, and once for its shuffle.
        assert_eq!(marks.notes("computed").len(), 12);
    });
}

#[test]
fn a_broadcast_is_decoded_once_by_each_executor() {
    #[derive(Serialize, Deserialize)]
    #[serde(from = "Marks")]
    struct Counted(Marks);
    impl From<Marks> for Counted {
        fn from(marks: Marks) -> Self {
            marks.note("decoded", task().executor_id());
            Self(marks)
        }
    }
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let shared = cx.broadcast(Counted(marks.clone())).unwrap();
    for _ in 0..3 {
        let seen = cx.range(0..8, 8).with(shared.clone()).map(|shared, _| shared.0.0.clone());
        assert_eq!(sorted(&seen.distinct()), [&*marks.0]);
    }
    assert_eq!(marks.notes("decoded"), [0, 1]);
}

#[test]
fn a_task_knows_itself_and_its_jobs_properties() {
    on_both_masters(|cx| {
        cx.set_local_property("colour", Some("red"));
        let facts = cx.range(0..3, 3).map(|n| {
            let task = task();
            assert_eq!((task.partition(), task.num_partitions()), (n as usize, 3));
            (task.task_id(), task.local_property("colour").map(str::to_owned))
        });
        assert_eq!(HashSet::<_>::from_iter(facts.keys().collect().unwrap()).len(), 3);
        assert_eq!(sorted(&facts.values().distinct()), [Some("red".to_owned())]);
        assert!(TaskContext::get().is_none());
    });
}

#[test]
fn floats_sort_with_nan_last() {
    on_both_masters(|cx| {
        let numbers = cx.parallelize([2.5, f64::NAN, -1.0, f64::INFINITY, -f64::NAN, 0.0], 3);
        let text = |numbers: Vec<f64>| format!("{numbers:?}");
        let ascending = text(numbers.sort_by(|n| *n).collect().unwrap());
        assert_eq!(ascending, "[-1.0, 0.0, 2.5, inf, NaN, NaN]");
        assert_eq!(text(numbers.top(3).unwrap()), "[NaN, NaN, inf]");
    });
}

#[test]
fn text_keys_of_every_length_sort_and_group() {
    let word = |n: i64| {
        "k".repeat(n as usize % 20) + &"\0é".repeat(n as usize % 3) + &(n % 9001).to_string()
    };
    let cx = start("local[2]", &[]);
    let mut expected: Vec<_> = (0..40_000).map(word).collect();
    let words = cx.parallelize(expected.clone(), 2);
    expected.sort();
    assert!(words.sort_by(String::clone).collect().unwrap() == expected);
    let counts = words.union(&words).coalesce(1).count_by_value().unwrap();
    assert!(counts.len() == expected.len() && counts.values().all(|count| *count == 2));
}

#[test]
fn text_keys_sort_stably_both_ways_whatever_they_share_and_however_long_their_values() {
    let pair = |n: usize| {
        let key = format!("https://example.com/{}/{}", "a".repeat(n % 13), n % 7);
        (key, (n, "v".repeat(if n.is_multiple_of(500) { 70_000 } else { n % 90 })))
    };
    let cx = start("local[2]", &[]);
    let mut expected: Vec<_> = (0..5000).map(pair).collect();
    let pairs = cx.parallelize(expected.clone(), 3);
    expected.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(pairs.sort_by_key().collect().unwrap() == expected);
    expected.sort_by(|a, b| b.0.cmp(&a.0));
    assert!(pairs.sort_by_key_descending().collect().unwrap() == expected);
}

#[test]
fn a_sort_of_ordered_lines_gives_even_partitions_and_maps_few_for_its_sample() {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lines");
    std::fs::write(&path, String::from_iter((0..200_000).map(|n| format!("{n:07}\r\n")))).unwrap();
    let cx = start("local[4]", &[]);
    let lines = cx.text_file(&path).unwrap();
    for lines in [lines.map_ref(String::clone).cache(), lines] {
        CALLS.store(0, Ordering::Relaxed);
        let keyed = lines.map_ref(|line| {
            CALLS.fetch_add(1, Ordering::Relaxed);
            (line.clone(), ())
        });
        let sizes = keyed.sort_by_key().glom().map(|part| part.len()).collect().unwrap();
        assert_eq!(sizes.iter().sum::<usize>(), 200_000);
        assert!(sizes.iter().all(|size| size.abs_diff(50_000) < 7500), "{sizes:?}");
        assert!(CALLS.load(Ordering::Relaxed) < 230_000, "{CALLS:?}");
    }
}

#[test]
fn an_accumulator_before_a_sort_counts_whole_passes() {
    let cx = start("local[2]", &[]);
    let numbers = cx.range(0..20_000, 2).cache();
    numbers.count().unwrap();
    for (is_cached, passes) in [(false, 2), (true, 1)] {
        let calls = cx.accumulator(0);
        let keyed = numbers.with(calls.clone()).map_ref(|calls, number| {
            calls.add(1);
            (*number, ())
        });
        let keyed = if is_cached { keyed.cache() } else { keyed };
        keyed.sort_by_key().count().unwrap();
        assert_eq!(calls.value(), passes * 20_000);
    }
}

#[test]
fn a_pipe_takes_more_than_its_buffers_hold_and_reports_a_failure() {
    on_both_masters(|cx| {
        let numbers = cx.range(0..200_000, 2);
        assert_eq!(
            numbers.pipe(["cat"]).try_map(|n| n.parse::<i64>()).sum().unwrap(),
            19_999_900_000
        );
        assert_eq!(numbers.pipe(["head", "-1"]).collect().unwrap(), ["0", "100000"]);
        assert_fails(numbers.pipe(["false"]).count(), &["false ended with", "`pipe`"]);
        assert_fails(numbers.pipe(["no-such-program"]).count(), &["cannot run no-such-program"]);
    });
}

#[test]
fn each_record_that_a_task_reads_is_counted_once() {
    on_both_masters(|cx| {
        let events = cx.events();
        let records_read = |rdd: &firesteel::Rdd<i64>| -> u64 {
            rdd.count().unwrap();
            let of_task = |event| match event {
                firesteel::EventKind::TaskEnded { records, .. } => records,
                _ => 0,
            };
            drain(&events).into_iter().map(of_task).sum()
        };
        let evens = cx.range(0..500, 4).filter(|n| n % 2 == 0);
        assert_eq!(records_read(&evens.repartition(3)), 500 + 250);
        let cached = evens.cache();
        assert_eq!([records_read(&cached), records_read(&cached)], [500, 250]);
    });
}
