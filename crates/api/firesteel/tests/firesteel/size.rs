//! Long lineages, huge blocks and drivers that run for a long time.

use std::fs;

use firesteel::{ErrorKind, Partitioner, StorageLevel};

use crate::support::*;

#[test]
fn a_lineage_of_ten_thousand_steps_plans_runs_prints_and_drops() {
    on_both_masters(|cx| {
        let step = |rdd: firesteel::Rdd<i64>, at| match at % 4 {
            0 => rdd.map(|n| n + 4),
            1 => rdd.filter(|_| true),
            2 => rdd.map_partitions(|numbers| numbers),
            _ => rdd.flat_map(Some),
        };
        let narrow = (0..10_000).fold(cx.range(0..4, 2), step);
        assert_eq!(narrow.collect().unwrap(), [10_000, 10_001, 10_002, 10_003]);
        assert_eq!(narrow.to_debug_string().lines().count(), 10_001);

        let shuffled = (0..10_000).fold(cx.range(0..4, 1), |rdd, _| rdd.repartition(1));
        assert_eq!(shuffled.sum().unwrap(), 6);
        drop((narrow, shuffled));
        eventually("the driver forgets them", || cx.driver().tables() == Default::default());
    });
}

#[test]
fn a_lineage_of_diamonds_is_not_walked_exponentially() {
    let cx = start("local[2]", &[]);
    let start = cx.range(0..4, 2).key_by(|n| *n).partition_by(&Partitioner::hash(2));
    let diamonds = (0..200).fold(start, |rdd, _| rdd.join(&rdd).map_values(|(a, _)| a + 1).cache());
    assert_eq!(sorted(&diamonds.values()), [200, 201, 202, 203]);
    assert!(diamonds.to_debug_string().lines().count() < 1000);
}

#[test]
fn a_broadcast_and_a_shuffled_record_may_pass_two_gibibytes() {
    const SIZE: usize = (2 << 30) + 5;
    let cx = start("local-cluster[2,1,16384]", &[]);
    let shared = cx.broadcast("x".repeat(SIZE)).unwrap();
    let huge = cx.range(0..1, 1).with(shared).map(|text, _| String::clone(text));
    let sizes = huge.repartition(1).map_ref(|text| (text.len(), text.ends_with("xx")));
    assert_eq!(sizes.collect().unwrap(), [(SIZE, true)]);
}

#[test]
fn a_shuffle_with_many_maps_and_reducers_has_at_most_one_file_for_each_map() {
    let scratch = tempfile::tempdir().unwrap();
    let cx =
        start("local-cluster[2,1,16]", &[("spark.local.dir", scratch.path().to_str().unwrap())]);
    let shuffled = cx.range(0..40_000, 200).map(|n| (n, "x".repeat(500))).repartition(200);
    assert_eq!(shuffled.keys().sum().unwrap(), 799_980_000);
    assert!((1..=200).contains(&files_in(scratch.path()).len()));
}

#[test]
fn results_over_the_limit_fail_the_job_and_spare_the_context() {
    for master in MASTERS {
        let cx = start(master, &[("spark.driver.maxResultSize", "8m")]);
        for partitions in [1, 5, 100] {
            let error = cx.range(0..i64::MAX, partitions).collect().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Aborted);
            assert!(error.to_string().contains("spark.driver.maxResultSize"), "{error}");
        }
        let large = cx.range(0..200, 100).map(|_| "x".repeat(100_000));
        assert_fails(large.collect(), &["spark.driver.maxResultSize"]);
        assert_eq!(large.to_local_iter().map(Result::unwrap).count(), 200);
    }
}

#[test]
fn shuffles_caches_and_broadcasts_go_with_their_last_handle() {
    let scratch = tempfile::tempdir().unwrap();
    let cx = start(CLUSTER, &[("spark.local.dir", scratch.path().to_str().unwrap())]);
    let descriptors = || -> usize {
        let open = |id| fs::read_dir(format!("/proc/{id}/fd")).unwrap().count();
        cx.executors().iter().map(|executor| open(executor.process_id)).sum()
    };
    let mut early = 0;
    for job in 0..500 {
        let shared = cx.broadcast(job).unwrap();
        let stored =
            cx.range(0..4, 4).with(shared).map(|job, n| **job + n).persist(StorageLevel::DISK_ONLY);
        assert_eq!(stored.repartition(2).cache().sum().unwrap(), 4 * job + 6);
        if job == 50 {
            early = descriptors();
        }
    }
    eventually("all is freed", || {
        let holds = |it: &firesteel::ExecutorStatus| {
            it.cached_blocks + it.shuffle_outputs + it.reserved_bytes
        };
        cx.driver().tables() == Default::default()
            && cx.executors().iter().map(holds).sum::<u64>() == 0
    });
    assert!(files_in(scratch.path()).is_empty());
    assert!(descriptors() <= early + 4);
}
