//! Checkpoints: computed once, durable, and readable by later releases.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::files::River;
use crate::support::*;

#[test]
fn a_checkpoint_is_computed_once_and_outlives_every_executor() {
    let (cx, (folder, marks)) = (cluster(), Marks::new());
    cx.set_checkpoint_dir(folder.path().join("checkpoints"));
    let draws = marks.watch(&cx.range(0..4, 4)).map(|_| task().task_id()).checkpoint().unwrap();
    assert!(!draws.is_checkpointed());
    let seen = draws.collect().unwrap();
    assert!(draws.is_checkpointed() && !draws.to_debug_string().contains("range"));
    replace_executor(&cx, 0);
    replace_executor(&cx, 1);
    assert_eq!(draws.collect().unwrap(), seen);
    assert_eq!(marks.notes("computed"), [0, 1, 2, 3]);

    let later = start("local[1]", &[]).checkpoint_file::<u64>(draws.checkpoint_path().unwrap());
    assert_eq!(later.unwrap().collect().unwrap(), seen);
}

#[test]
fn a_checkpoint_that_fails_keeps_its_lineage_and_leaves_no_file() {
    let (cx, (folder, marks)) = (start("local[2]", &[]), Marks::new());
    cx.set_checkpoint_dir(folder.path().join("checkpoints"));
    let flaky =
        cx.range(0..4, 4).with(marks).try_map(|marks, n| match n == 3 && marks.first("x") {
            true => Err("not yet"),
            false => Ok(n),
        });
    assert_fails(flaky.checkpoint().unwrap().sum(), &["not yet"]);
    assert!(!flaky.is_checkpointed() && names_in(folder.path()) == ["x"]);
    assert_eq!(flaky.sum().unwrap(), 6);
    assert!(flaky.is_checkpointed());
}

#[test]
fn a_lost_local_checkpoint_names_its_block() {
    let cx = cluster();
    let numbers = cx.range(0..100, 4).local_checkpoint();
    assert_eq!(numbers.count().unwrap(), 100);
    replace_executor(&cx, 0);
    assert_fails(numbers.count(), &[&format!("block rdd_{}_", numbers.id()), "local checkpoint"]);
}

#[test]
fn a_damaged_or_incomplete_checkpoint_is_refused_by_name() {
    let (cx, folder) = (start("local[2]", &[]), tempfile::tempdir().unwrap());
    cx.set_checkpoint_dir(&folder);
    let numbers = cx.range(0..1000, 3).checkpoint().unwrap();
    assert_eq!(numbers.count().unwrap(), 1000);
    let path = numbers.checkpoint_path().unwrap();
    let reopen = || cx.checkpoint_file::<i64>(&path)?.count();
    assert_fails(cx.checkpoint_file::<String>(&path).unwrap().count(), &["checkpoint_file"]);
    flip_a_bit(&path.join("part-00001"));
    assert_fails(reopen(), &["part-00001", "damaged"]);
    fs::remove_file(path.join("part-00002")).unwrap();
    assert_fails(reopen(), &["one of 3 files"]);
    fs::remove_file(path.join("part-00000")).unwrap();
    assert_fails(reopen(), &["part-00000 is missing"]);
}

type Stored = (i64, River, BTreeMap<String, Vec<u8>>, Option<Option<char>>, Result<u128, bool>);

#[test]
fn a_version_1_checkpoint_opens_whole() {
    let stored = |n: i64| -> Stored {
        let river = River { name: format!("río {n}"), length: (n > 0).then_some(n as f64 / 3.0) };
        let map = (0..n).map(|size| (size.to_string(), vec![200; size as usize])).collect();
        let maybe = [None, Some(None), Some(Some('ß'))][n as usize % 3];
        (-n << 40, river, map, maybe, if n == 2 { Err(true) } else { Ok(u128::MAX >> n) })
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoint-v1");
    let read = start("local[2]", &[]).checkpoint_file::<Stored>(folder).unwrap();
    assert_eq!(read.collect().unwrap(), Vec::from_iter((0..5).map(stored)));
}
