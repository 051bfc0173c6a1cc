use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use firesteel_files::{Compression, Output, PartWriter, StagedPart};

use crate::{Folder, begin, refused};

fn start(output: &Output, partition: usize, attempt: u64) -> PartWriter {
    let mut part = output.staging().create(partition, attempt, ".txt", Compression::None).unwrap();
    write!(part, "attempt {attempt}").unwrap();
    part
}

fn stage(output: &Output, partition: usize, attempt: u64) -> StagedPart {
    start(output, partition, attempt).finish().unwrap()
}

#[test]
fn only_the_listed_attempts_are_published_and_all_at_once() {
    let folder = Folder::new();
    let output = begin(folder.path("new/out dir/")).unwrap();
    let (_loser, _running) = (stage(&output, 7, 0), start(&output, 0, 1));
    let winners = vec![stage(&output, 7, 1), stage(&output, 0, 0)];
    assert!(!folder.path("new").exists());

    assert_eq!(output.commit(winners).unwrap(), folder.path("new/out dir"));
    assert_eq!(folder.names_in(""), ["new"]);
    assert_eq!(folder.names_in("new/out dir"), ["_SUCCESS", "part-00000.txt", "part-00007.txt"]);
    assert_eq!(fs::read(folder.path("new/out dir/part-00007.txt")).unwrap(), b"attempt 1");
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode();
    assert_eq!(mode("new/out dir"), mode("new"));
}

#[test]
fn a_save_without_partitions_has_only_its_marker() {
    let folder = Folder::new();
    let uri = format!("file://{}", folder.path("out").display());
    begin(uri).unwrap().commit(Vec::new()).unwrap();
    assert_eq!(folder.names_in("out"), ["_SUCCESS"]);
}

#[test]
fn an_abandoned_save_or_attempt_leaves_nothing() {
    let folder = Folder::new();
    let output = begin(folder.path("new/out")).unwrap();
    drop(start(&output, 0, 0));
    assert!(folder.names_in(&folder.names_in("")[0]).is_empty());
    stage(&output, 0, 1);
    let staging = output.staging();
    drop(output);
    assert!(staging.create(1, 0, "", Compression::None).is_err());
    assert!(folder.names_in("").is_empty());
}

#[test]
fn an_existing_target_is_refused_even_if_it_appears_late() {
    let folder = Folder::new();
    let output = begin(folder.path("out")).unwrap();
    let parts = vec![stage(&output, 0, 0)];
    fs::create_dir(folder.path("out")).unwrap();
    assert!(refused(output.commit(parts), &["out", "already exists"]).is_existing_output());
    assert!(refused(begin(folder.path("out")), &["already exists"]).is_existing_output());
    assert_eq!(folder.names_in(""), ["out"]);
    assert!(folder.names_in("out").is_empty());
    refused(begin("ftp://host/out"), &["ftp://", "not supported"]);
}

#[test]
fn a_short_or_doubled_part_stops_the_commit() {
    let folder = Folder::new();
    let output = begin(folder.path("out")).unwrap();
    let parts = vec![stage(&output, 3, 0)];
    let staging = &folder.names_in("")[0];
    fs::write(folder.path(staging).join(&folder.names_in(staging)[0]), "cut").unwrap();
    let message = output.commit(parts).unwrap_err().to_string();
    assert!(message.contains("part-00003.txt") && message.contains("has 3 bytes"), "{message}");

    let output = begin(folder.path("out")).unwrap();
    let parts = vec![stage(&output, 3, 0), stage(&output, 3, 1)];
    refused(output.commit(parts), &["partition 3", "twice"]);
    assert!(folder.names_in("").is_empty());
}
