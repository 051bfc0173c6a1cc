//! Reruns that come out differently, and stored data that goes bad.

use std::fs;
use std::hash::{BuildHasher, RandomState};

use firesteel::{Context, EventKind, Partitioner, Rdd, StorageLevel};

use crate::support::*;

const COUNT: i64 = 4000;

fn noise(n: i64) -> u64 {
    RandomState::new().hash_one(n)
}

/// Every run of a partition gives its records in another order.
fn unordered(cx: &Context) -> Rdd<i64> {
    cx.range(0..COUNT, 4).map_partitions(|numbers| {
        let mut numbers: Vec<_> = numbers.collect();
        numbers.sort_by_cached_key(|n| noise(*n));
        numbers
    })
}

/// The first attempt at partition 4 ends its executor, by which time other partitions are done.
fn dying_late(shuffled: &Rdd<i64>, marks: &Marks) -> Rdd<i64> {
    shuffled.with(marks.clone()).map_partitions_with_index(|marks, partition, numbers| {
        if partition == 4 && marks.first("die") {
            die();
        }
        numbers
    })
}

fn assert_each_record_once(
    shuffle: impl Fn(&Context) -> Rdd<i64>,
    finish: impl Fn(Rdd<i64>) -> Vec<i64>,
) {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let events = cx.events();
    let mut found = finish(dying_late(&shuffle(&cx), &marks));
    found.sort_unstable();
    assert!(found == Vec::from_iter(0..COUNT), "rows were lost or doubled");
    assert!(drain(&events).iter().any(|kind| matches!(kind, EventKind::StageRolledBack { .. })));
}

#[test]
fn repartitioning_unordered_rows_gives_each_once_though_a_map_is_rerun() {
    assert_each_record_once(|cx| unordered(cx).repartition(8), |rows| rows.collect().unwrap());
}

#[test]
fn random_keys_give_each_row_once_through_later_caches_and_shuffles() {
    assert_each_record_once(
        |cx| {
            cx.range(0..COUNT, 4).key_by(|n| noise(*n)).partition_by(&Partitioner::hash(8)).values()
        },
        |rows| rows.cache().repartition(3).collect().unwrap(),
    );
}

#[test]
fn a_rollback_discards_files_that_were_staged_but_not_published() {
    assert_each_record_once(
        |cx| unordered(cx).repartition(8),
        |rows| {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("out");
            rows.save_as_text_file(&target).unwrap();
            let lines = rows.context().text_file(target).unwrap();
            lines.try_map(|line| line.parse()).collect().unwrap()
        },
    );
}

#[test]
fn a_rollback_after_side_effects_or_records_handed_over_aborts_and_says_why() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let effects = dying_late(&unordered(&cx).repartition(8), &marks).for_each(|_| {});
    assert_fails(effects, &["side effects"]);

    eventually("the cluster refills", || cx.executors().len() == 2);
    let mut rows = unordered(&cx).repartition(8).to_local_iter();
    rows.next().unwrap().unwrap();
    replace_executor(&cx, cx.executors()[0].id);
    assert_fails(rows.collect::<Result<Vec<_>, _>>(), &["came out differently"]);
}

#[test]
fn samples_splits_and_range_bounds_are_the_same_when_recomputed() {
    let cx = cluster();
    let numbers = cx.range(0..COUNT, 6);
    let [split, _] = numbers.random_split([1.0, 1.0], 3);
    let drawn = [numbers.sample(0.3, 1), numbers.sample_with_replacement(2.0, 2), split];
    let ranges = cx.union(&drawn).sort_by(|n| *n).glom();
    let before = ranges.collect().unwrap();
    replace_executor(&cx, 0);
    replace_executor(&cx, 1);
    assert!(ranges.collect().unwrap() == before);
}

#[test]
fn a_damaged_or_missing_cache_file_is_rebuilt() {
    for master in MASTERS {
        let (scratch, (_folder, marks)) = (tempfile::tempdir().unwrap(), Marks::new());
        let cx = start(master, &[("spark.local.dir", scratch.path().to_str().unwrap())]);
        let numbers = marks.watch(&cx.range(0..COUNT, 4)).persist(StorageLevel::DISK_ONLY);
        assert_eq!(numbers.count().unwrap(), COUNT as u64);
        let files = files_in(scratch.path());
        flip_a_bit(&files[0]);
        fs::remove_file(&files[1]).unwrap();
        assert!(numbers.collect().unwrap() == Vec::from_iter(0..COUNT));
        assert_eq!(marks.notes("computed").len(), 6);
    }
}

fn padded(cx: &Context, partitions: usize) -> Rdd<(i64, String)> {
    cx.range(0..COUNT, partitions).map(|n| (n, format!("{n:>8000}")))
}

fn is_whole(rows: &Rdd<(i64, String)>) -> bool {
    sorted(&rows.map(|(n, text)| if text == format!("{n:>8000}") { n } else { -1 }))
        == Vec::from_iter(0..COUNT)
}

#[test]
fn damaged_shuffle_files_are_rebuilt_however_many_there_are() {
    for master in ["local[2]", "local-cluster[2,1,16]"] {
        let scratch = tempfile::tempdir().unwrap();
        let folder = ("spark.local.dir", scratch.path().to_str().unwrap());
        let cx = start(master, &[folder, ("spark.executor.memory", "16m")]);
        let shuffled = padded(&cx, 40).repartition(3);
        assert!(is_whole(&shuffled));
        let files = files_in(scratch.path());
        assert!(files.len() > 5);
        files.iter().for_each(|file| flip_a_bit(file));
        assert!(is_whole(&shuffled));
    }
}

#[test]
fn a_scratch_folder_that_was_cleared_away_is_made_again() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = ("spark.local.dir", scratch.path().to_str().unwrap());
    let cx = start("local[2]", &[folder, ("spark.executor.memory", "16m")]);
    let shuffled = padded(&cx, 8).repartition(3);
    assert!(is_whole(&shuffled));
    fs::remove_dir_all(scratch.path().join(&names_in(scratch.path())[0])).unwrap();
    assert!(is_whole(&shuffled));
    drop((shuffled, cx));
    assert!(names_in(scratch.path()).is_empty());
}

#[test]
fn a_damaged_spill_file_reruns_its_task() {
    let (scratch, (_folder, marks)) = (tempfile::tempdir().unwrap(), Marks::new());
    let folder = ("spark.local.dir", scratch.path().to_str().unwrap());
    let cx = start("local[1]", &[folder, ("spark.executor.memory", "16m")]);
    let spilled = padded(&cx, 1).sort_by_key().with((marks.clone(), scratch.path().to_owned()));
    let damaging = spilled.map_partitions(|shared, rows| {
        shared.0.note("attempts", 0);
        if shared.0.first("damage") {
            let is_spill = |file: &&std::path::PathBuf| file.to_str().unwrap().contains("/spill-");
            files_in(&shared.1).iter().filter(is_spill).for_each(|file| flip_a_bit(file));
        }
        rows
    });
    assert!(is_whole(&damaging));
    assert_eq!(marks.notes("attempts").len(), 2);
}

#[test]
fn an_input_file_that_changed_is_not_mixed_into_a_recomputation() {
    let (cx, folder) = (cluster(), tempfile::tempdir().unwrap());
    let file = folder.path().join("input.txt");
    fs::write(&file, "old\n".repeat(100_000)).unwrap();
    let lines = cx.text_file(&file).unwrap().cache();
    assert_eq!(lines.count().unwrap(), 100_000);
    fs::write(&file, "new\n".repeat(100_001)).unwrap();
    replace_executor(&cx, 0);
    assert_fails(lines.count(), &["input.txt", "changed"]);
}
