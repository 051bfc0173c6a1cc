//! Work that is larger than memory.

use std::fs;

use firesteel::{Context, Rdd, StorageLevel};

use crate::support::*;

const SMALL_CLUSTER: &str = "local-cluster[2,1,64]";
const ROWS: i64 = 100_000;

/// 200 MB, in no order of their keys.
fn rows(cx: &Context, partitions: usize) -> Rdd<(i64, String)> {
    cx.range(0..ROWS, partitions).map(|n| (n * 7919 % ROWS, "x".repeat(2000)))
}

fn assert_memory_stayed_bounded(cx: &Context) {
    for executor in cx.executors() {
        assert!(executor.id < 2, "an executor was lost");
        let status = fs::read_to_string(format!("/proc/{}/status", executor.process_id)).unwrap();
        let size = |name| status.split(name).nth(1).unwrap().split_whitespace().next().unwrap();
        // The code of this unoptimised binary is no part of what is being measured.
        let [peak, code] = ["VmHWM:", "RssFile:"].map(|name| size(name).parse::<f64>().unwrap());
        let mebibytes = (peak - code) / 1024.0;
        assert!(mebibytes < 64.0 * 1.3, "an executor of 64 MiB took {mebibytes}");
    }
}

#[test]
fn a_cache_larger_than_memory_keeps_a_stable_part() {
    let (cx, (_folder, marks)) =
        (start("local[2]", &[("spark.driver.memory", "64m")]), Marks::new());
    let cached = marks.watch(&rows(&cx, 50)).cache();
    let scan = || {
        assert_eq!(cached.count().unwrap(), ROWS as u64);
        marks.take("computed")
    };
    let (first, second, third) = (scan(), scan(), scan());
    assert!(first.len() == 50 && (40..50).contains(&second.len()), "{second:?}");
    assert_eq!(second, third);
}

#[test]
fn a_cache_that_may_use_the_disk_is_computed_once() {
    let (cx, (_folder, marks)) = (start(SMALL_CLUSTER, &[]), Marks::new());
    let cached = marks.watch(&rows(&cx, 20)).persist(StorageLevel::MEMORY_AND_DISK);
    (0..2).for_each(|_| assert_eq!(cached.keys().sum().unwrap(), ROWS * (ROWS - 1) / 2));
    assert_eq!(marks.notes("computed").len(), 20);
    assert_memory_stayed_bounded(&cx);
}

#[test]
fn a_new_dataset_evicts_the_least_recently_used() {
    let (cx, (_folder, marks)) =
        (start("local[1]", &[("spark.driver.memory", "64m")]), Marks::new());
    let cached = |id: u64| {
        let block = cx.range(0..1, 1).with((marks.clone(), id)).flat_map(|(marks, id), _| {
            marks.note("computed", id);
            vec!["x".repeat(10_000); 1000]
        });
        block.cache()
    };
    let datasets = [0, 1, 2].map(cached);
    [0, 1, 0, 2, 0, 1].iter().for_each(|at| assert_eq!(datasets[*at].count().unwrap(), 1000));
    assert_eq!(marks.notes("computed"), [0, 1, 1, 2]);
}

#[test]
fn a_sort_larger_than_memory_spills() {
    let cx = start(SMALL_CLUSTER, &[]);
    assert!(rows(&cx, 2).sort_by_key().keys().collect().unwrap() == Vec::from_iter(0..ROWS));
    assert_memory_stayed_bounded(&cx);
}

#[test]
fn a_sort_by_text_larger_than_memory_spills() {
    let cx = start(SMALL_CLUSTER, &[]);
    let sorted = rows(&cx, 2).sort_by(|(n, _)| format!("{n:08}"));
    assert!(sorted.keys().collect().unwrap() == Vec::from_iter(0..ROWS));
    assert_memory_stayed_bounded(&cx);
}

#[test]
fn combining_and_joining_more_keys_than_fit_spill() {
    let cx = start(SMALL_CLUSTER, &[]);
    let merged = rows(&cx, 2).map(|(key, text)| (key / 2, text)).reduce_by_key(|a, b| a + &b);
    let joined = merged.join(&cx.range(0..ROWS, 2).key_by(|n| *n));
    let sizes = joined.map(|(key, (text, n))| (key == n, text.len())).count_by_value().unwrap();
    assert_eq!(sizes, [((true, 4000), ROWS as u64 / 2)].into());
    assert_memory_stayed_bounded(&cx);
}

#[test]
fn a_join_whose_right_side_does_not_fit_loses_no_pair() {
    let cx = start(SMALL_CLUSTER, &[]);
    let left = cx.range(0..ROWS, 2).map(|n| (n / 2 * 3, n));
    let joined = left.left_outer_join(&rows(&cx, 2));
    let sizes = joined.map(|(key, (_, text))| (key < ROWS, text.map(|text| text.len())));
    let expected = [((true, Some(2000)), 66_668), ((false, None), 33_332)];
    assert_eq!(sizes.count_by_value().unwrap(), expected.into());
    assert_memory_stayed_bounded(&cx);
}

#[test]
fn a_join_streams_a_record_with_more_matches_than_a_batch() {
    let cx = start(SMALL_CLUSTER, &[]);
    let left = cx.parallelize([1, 7, 0, 1].map(|key| (key, "x".repeat(40_000))), 1);
    let right = cx.range(0..5000, 1).key_by(|n| n % 2);
    let matches = left.join(&right).map(|(key, (_, n))| (key, (1, n)));
    let totals = matches.reduce_by_key(|a, b| (a.0 + b.0, a.1 + b.1));
    assert_eq!(sorted(&totals), [(0, (2500, 6_247_500)), (1, (5000, 12_500_000))]);
    assert_memory_stayed_bounded(&cx);
}

#[test]
fn one_keys_values_may_be_larger_than_memory() {
    let cx = start(SMALL_CLUSTER, &[]);
    let hot = rows(&cx, 4).map(|(n, text)| (n % 100 == 0, (n, text)));
    let totals = hot.group_by_key().map_values(|group| {
        let once: i64 = group.iter().map(|(n, _)| n).sum();
        (group.len(), once, group.into_iter().map(|(_, text)| text.len()).sum::<usize>())
    });
    let expected =
        [(false, (99_000, 4_950_000_000, 198_000_000)), (true, (1000, 49_950_000, 2_000_000))];
    assert_eq!(sorted(&totals), expected);
    let twice = cx.parallelize([(false, 1), (false, 2)], 1);
    assert_eq!(twice.join(&hot).count().unwrap(), 198_000);
    assert_memory_stayed_bounded(&cx);
}
