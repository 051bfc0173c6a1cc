//! A save shows each record once, or nothing.

use std::fs;
use std::path::Path;

use firesteel::Context;

use crate::support::*;

const COUNT: i64 = 200_000;

fn assert_saved_once(cx: &Context, parent: &Path) {
    assert_eq!(names_in(parent), ["out"]);
    let parts = ["_SUCCESS", "part-00000", "part-00001", "part-00002", "part-00003"];
    assert_eq!(names_in(&parent.join("out")), parts);
    let saved = cx.text_file(parent.join("out")).unwrap().try_map(|line| line.parse::<i64>());
    assert!(saved.collect().unwrap() == Vec::from_iter(0..COUNT));
}

#[test]
fn a_writer_that_dies_mid_file_leaves_each_record_once() {
    let (cx, parent, (_folder, marks)) = (cluster(), tempfile::tempdir().unwrap(), Marks::new());
    let dying = cx.range(0..COUNT, 4).with(marks).map(|marks, n| {
        if n == COUNT / 2 - 1 && marks.first("die") {
            die();
        }
        n
    });
    dying.save_as_text_file(parent.path().join("out")).unwrap();
    assert_saved_once(&cx, parent.path());
}

#[test]
fn a_failed_save_shows_nothing_and_a_running_one_nothing_yet() {
    on_both_masters(|cx| {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("deep/out");
        let failing = cx.range(0..COUNT, 4).with(target.clone()).try_map(|target, n| match n {
            _ if n < COUNT - 1 => Ok(n),
            _ => Err(format!("visible: {}", target.exists())),
        });
        assert_fails(failing.save_as_text_file(&target), &["visible: false"]);
        assert!(names_in(parent.path()).is_empty());
    });
}

#[test]
fn of_two_attempts_that_write_one_partition_one_is_published() {
    let settings = [("spark.speculation", "true"), ("spark.speculation.quantile", "0.5")];
    let (cx, parent) = (start(CLUSTER, &settings), tempfile::tempdir().unwrap());
    let (_folder, marks) = Marks::new();
    let racing = cx.range(0..COUNT, 4).with(marks).map(|marks, n| {
        if n == COUNT - 1 {
            marks.note("at the end", n);
            marks.wait_for("at the end", 2);
        }
        n
    });
    racing.save_as_text_file(parent.path().join("out")).unwrap();
    assert_saved_once(&cx, parent.path());
}

#[test]
fn a_killed_jobs_staging_files_are_not_published_by_the_next() {
    let (cx, parent) = (cluster(), tempfile::tempdir().unwrap());
    let leftover = parent.path().join(".firesteel-staging-0000000000000000");
    fs::create_dir(&leftover).unwrap();
    fs::write(leftover.join("part-00004"), "stale\n").unwrap();
    cx.range(0..COUNT, 4).save_as_text_file(parent.path().join("out")).unwrap();
    fs::remove_dir_all(leftover).unwrap();
    assert_saved_once(&cx, parent.path());
}
