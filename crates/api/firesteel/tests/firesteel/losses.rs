//! Executors and drivers that die or freeze, by real signals.

use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use firesteel::{Config, Context, EventKind, StorageLevel};
use firesteel_cluster::Program;
use firesteel_engine::Driver;
use rustix::process::Signal;

use crate::support::*;

const QUICK_TO_NOTICE: [(&str, &str); 3] = [
    ("spark.executor.heartbeatInterval", "100ms"),
    ("spark.network.timeout", "3s"),
    ("spark.network.timeoutInterval", "100ms"),
];

fn held_by(launches: &[(usize, u64)], executor: u64) -> Vec<u64> {
    let held = launches.iter().filter(|(_, holder)| *holder == executor);
    let mut partitions: Vec<_> = held.map(|(partition, _)| *partition as u64).collect();
    partitions.sort_unstable();
    assert!(!partitions.is_empty());
    partitions
}

#[test]
fn losing_cached_partitions_recomputes_exactly_those() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let (events, numbers) = (cx.events(), marks.watch(&cx.range(0..1000, 10)).cache());
    assert_eq!(numbers.sum().unwrap(), 499_500);
    let lost = held_by(&launches(&events), 0);
    marks.take("computed");
    replace_executor(&cx, 0);
    (0..2).for_each(|_| assert_eq!(numbers.sum().unwrap(), 499_500));
    assert_eq!(marks.take("computed"), lost);
}

#[test]
fn a_replicated_cache_loses_nothing_with_one_executor() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let numbers = marks.watch(&cx.range(0..1000, 6)).persist(StorageLevel::MEMORY_AND_DISK_2);
    assert_eq!(numbers.sum().unwrap(), 499_500);
    assert!(cx.executors().iter().all(|executor| executor.cached_blocks == 6));
    replace_executor(&cx, 1);
    assert_eq!(numbers.sum().unwrap(), 499_500);
    assert_eq!(marks.notes("computed").len(), 6);
}

#[test]
fn a_loss_between_map_and_reduce_reruns_only_the_lost_maps_as_far_back_as_needed() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let events = cx.events();
    let twice = marks.watch(&cx.range(0..1000, 8)).repartition(4).repartition(2);
    assert_eq!(twice.sum().unwrap(), 499_500);
    let lost = held_by(&launches(&events)[..8], 1);
    marks.take("computed");
    replace_executor(&cx, 1);
    assert_eq!(sorted(&twice), Vec::from_iter(0..1000));
    assert_eq!(marks.take("computed"), lost);
}

#[test]
fn a_fetch_failure_that_user_code_swallows_still_reruns_the_maps() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let processes: Vec<_> = cx.executors().iter().map(|executor| executor.process_id).collect();
    let shuffled = cx.range(0..1000, 4).repartition(1);
    let totals = shuffled.with((marks, processes)).map_partitions(|shared, numbers| {
        if shared.0.first("kill") {
            signal(*shared.1.iter().find(|id| **id != std::process::id()).unwrap(), Signal::KILL);
            thread::sleep(Duration::from_millis(200));
        }
        [catch_unwind(AssertUnwindSafe(|| numbers.sum::<i64>())).unwrap_or(-1)]
    });
    assert_eq!(totals.collect().unwrap(), [499_500]);
}

#[test]
fn a_frozen_executor_is_given_up_with_the_fetches_from_it_and_never_heard_again() {
    let cx = start(CLUSTER, &QUICK_TO_NOTICE);
    let shuffled = cx.range(0..1000, 4).repartition(4);
    assert_eq!(shuffled.count().unwrap(), 1000);
    let (events, frozen) = (cx.events(), cx.executors()[0].process_id);
    signal(frozen, Signal::STOP);
    assert_eq!(sorted(&shuffled), Vec::from_iter(0..1000));
    assert!(drain(&events).iter().any(|kind| {
        matches!(kind, EventKind::ExecutorLost { executor: 0, reason } if reason.contains("spark.network.timeout"))
    }));
    eventually("the frozen process is gone", || !is_running(frozen));
}

#[test]
fn a_task_that_is_busy_for_longer_than_the_timeout_is_not_taken_for_silence() {
    let cx = start(CLUSTER, &QUICK_TO_NOTICE);
    let attempts = cx.range(0..2, 2).map(|_| {
        thread::sleep(Duration::from_secs(4));
        task().attempt()
    });
    assert_eq!(attempts.collect().unwrap(), [0, 0]);
}

#[test]
fn when_every_executor_dies_new_ones_finish_the_job() {
    let cx = cluster();
    let shuffled = cx.range(0..1000, 4).cache().repartition(4);
    assert_eq!(shuffled.count().unwrap(), 1000);
    cx.executors().iter().for_each(|executor| signal(executor.process_id, Signal::KILL));
    assert_eq!(shuffled.sum().unwrap(), 499_500);
}

#[test]
fn when_no_executor_can_start_a_job_fails_with_the_reason() {
    let program = Program { path: "/bin/false".into(), arguments: vec![], environment: vec![] };
    let driver = Driver::start(
        Config::new().master(CLUSTER),
        Some(firesteel_engine::Executors { program, python: None }),
    )
    .unwrap();
    let outcome = Context::from_driver(driver).range(0..4, 2).count();
    assert_fails(outcome, &["exited with status 1", "spark.deploy.maxExecutorRetries"]);
}

#[test]
fn a_task_that_always_crashes_is_named_with_its_signal_and_the_cluster_refills() {
    let (cx, (_folder, marks)) = (start("local-cluster[2,2,1024]", &[]), Marks::new());
    let crashing = cx.range(0..8, 8).with(marks.clone()).map(|marks, n| {
        if n == 5 {
            marks.note("crashes", n);
            die();
        }
        thread::sleep(Duration::from_millis(50));
    });
    assert_fails(crashing.count(), &["partition 5", "SIGKILL", "4 attempts"]);
    assert_eq!(marks.notes("crashes").len(), 4);
    eventually("the cluster refills", || cx.executors().len() == 2);
    assert_usable(&cx);
}

#[test]
fn a_killed_driver_leaves_no_process_scratch_or_staging_file() {
    for_a_killed_driver(CLUSTER);
}

#[test]
fn a_killed_driver_of_a_local_master_leaves_nothing_either() {
    for_a_killed_driver("local[2]");
}

fn for_a_killed_driver(master: &str) {
    let (_folder, marks, mut driver) = spawn_driver(|marks| {
        let work = marks.0.join("work");
        fs::create_dir(&work).unwrap();
        let cx = start(master, &[("spark.local.dir", work.to_str().unwrap())]);
        let stored = cx.range(0..1000, 2).persist(StorageLevel::DISK_ONLY);
        let stuck = stored.with(marks.clone()).map(|marks, _| -> i64 {
            marks.note("executors", std::process::id());
            hang()
        });
        stuck.save_as_text_file(work.join("out")).unwrap();
    });
    marks.wait_for("executors", 2);
    let work = marks.0.join("work");
    assert!(files_in(&work).len() >= 2);
    for name in names_in(&work) {
        assert_eq!(work.join(name).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    driver.kill().unwrap();
    driver.wait().unwrap();
    let executors = marks.notes("executors");
    eventually("the executors exit", || !executors.iter().any(|id| is_running(*id as u32)));
    eventually("their files go", || names_in(&work).is_empty());
}

#[test]
fn shuffles_stay_right_while_executors_keep_dying() {
    let (cx, done) = (start("local-cluster[3,1,1024]", &[]), AtomicBool::new(false));
    let events = cx.events();
    let mut losses = 0;
    thread::scope(|scope| {
        scope.spawn(|| {
            for turn in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
                thread::sleep(Duration::from_millis(400));
                let executors = cx.executors();
                if executors.len() == 3 {
                    signal(executors[turn % 3].process_id, Signal::KILL);
                }
            }
        });
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            while losses < 8 {
                let totals =
                    cx.range(0..20_000, 12).key_by(|n| n % 500).reduce_by_key(|a, b| a + b);
                assert_eq!(totals.sort_by_key().values().sum().unwrap(), 199_990_000);
                let kinds = drain(&events).into_iter();
                losses +=
                    kinds.filter(|kind| matches!(kind, EventKind::ExecutorLost { .. })).count();
            }
        }));
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}
