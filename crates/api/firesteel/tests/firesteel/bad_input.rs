//! Mistakes get a message that names the cause, and leave the context usable.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use firesteel::{Compression, Config, Context, CsvOptions, ErrorKind, Partitioner, StorageLevel};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::files::River;
use crate::support::*;

#[test]
fn a_missing_path_or_an_empty_glob_fails_before_any_task() {
    let (cx, folder) = (start("local[2]", &[]), tempfile::tempdir().unwrap());
    let events = cx.events();
    for name in ["absent.txt", "*.gz"] {
        let error = cx.text_file(folder.path().join(name)).unwrap_err();
        assert!(error.kind() == ErrorKind::MissingInput && error.to_string().contains(name));
    }
    assert!(drain(&events).is_empty());
}

#[test]
fn a_truncated_archive_or_a_bad_row_is_named_with_its_place() {
    on_both_masters(|cx| {
        let folder = tempfile::tempdir().unwrap();
        let saved = folder.path().join("saved");
        cx.range(0..50_000, 1).save_as_compressed_text_file(&saved, Compression::Gzip).unwrap();
        let archive = saved.join("part-00000.gz");
        let bytes = fs::read(&archive).unwrap();
        fs::write(&archive, &bytes[..bytes.len() / 2]).unwrap();
        assert_fails(cx.text_file(&saved).unwrap().count(), &["part-00000.gz", "byte"]);

        let table = folder.path().join("rivers.csv");
        fs::write(&table, "name,length\nNile,6650\nVolga,long\n").unwrap();
        let rivers = cx.csv_file::<River>(&table, CsvOptions::default()).unwrap();
        assert_fails(rivers.count(), &["rivers.csv", "line 3", "length", "long"]);
        assert_usable(cx);
    });
}

#[test]
fn a_panic_or_an_error_names_its_message_line_and_partition() {
    on_both_masters(|cx| {
        let numbers = cx.range(0..4, 4);
        let (panics, line) = (numbers.map(|n| assert!(n != 2, "no twos")), line!());
        let place = format!("`map` at {}:{line} failed on partition 2 of 4", file!());
        assert_fails(panics.filter(|()| true).repartition(2).count(), &[&place, "no twos"]);

        let (errs, line) = (numbers.try_map(|n| u8::try_from(n * 100)), line!());
        let place = format!("`try_map` at {}:{line} failed on partition 3 of 4", file!());
        assert_fails(errs.collect(), &[&place, "out of range"]);
        assert_usable(cx);
    });
}

#[test]
fn an_existing_output_folder_is_left_as_it_is() {
    let (cx, folder) = (start("local[2]", &[]), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("precious"), "").unwrap();
    let error = cx.range(0..4, 2).save_as_text_file(&folder).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutputExists);
    assert_eq!(names_in(folder.path()), ["precious"]);
}

#[test]
fn an_unknown_master_lists_the_valid_ones_and_a_malformed_setting_names_its_key() {
    let unknown = Context::new(Config::new().master("mesos://x"));
    assert_fails(unknown, &["mesos://x", "local[N]", "local-cluster["]);
    for (key, value) in [
        ("spark.executor.memory", "4 gigs"),
        ("spark.executor.memory", "1m"),
        ("spark.driver.maxResultSize", "-1g"),
        ("spark.locality.wait", "soon"),
        ("spark.network.timeout", "1s"),
        ("spark.memory.fraction", "1.5"),
        ("spark.task.cpus", "99999"),
        ("spark.scheduler.mode", "LIFO"),
        ("spark.scheduler.allocation.file", "/no/such/file"),
    ] {
        assert_fails(Context::new(Config::new().set(key, value)), &[key]);
    }
}

#[test]
fn an_impossible_argument_is_named_with_its_operator() {
    let cx = start("local[2]", &[]);
    let numbers = cx.range(0..10, 2);
    assert_fails(numbers.repartition(0).count(), &["`repartition`", "not 0"]);
    assert_fails(numbers.sample(1.5, 0).count(), &["`sample`", "1.5"]);
    assert_fails(numbers.zip(&cx.range(0..10, 3)).count(), &["2 and 3 partitions"]);
    assert_fails(numbers.zip(&cx.range(0..11, 2)).count(), &["different numbers of records"]);
    assert_fails(numbers.key_by(|n| *n).partition_by(&Partitioner::hash(0)).count(), &["not 0"]);
    assert_fails(numbers.checkpoint(), &["spark.checkpoint.dir"]);
    cx.stop();
    assert_fails(numbers.count(), &["stopped"]);
}

#[test]
fn an_unwritable_scratch_or_checkpoint_folder_names_its_setting() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let beneath = file.path().join("folder");
    let beneath = beneath.to_str().unwrap();
    for master in MASTERS {
        let cx = start(master, &[("spark.local.dir", beneath), ("spark.checkpoint.dir", beneath)]);
        let stored = cx.range(0..10, 2).persist(StorageLevel::DISK_ONLY);
        assert_fails(stored.count(), &[beneath, "spark.local.dir"]);
        let cut = cx.range(0..10, 2).checkpoint().unwrap();
        assert_fails(cut.count(), &[beneath, "spark.checkpoint.dir"]);
        assert_usable(&cx);
    }
}

/// A limit on the size of files fails a write part of the way through, as a full disk does.
#[test]
fn a_full_disk_fails_the_job_with_its_cause_and_shows_no_output() {
    let (cx, folder) = (start("local-cluster[2,1,32]", &[]), tempfile::tempdir().unwrap());
    let numbers = cx.range(0..3_000_000, 2).map_partitions(|numbers| {
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).unwrap();
        let limit = Rlimit { current: Some(100_000), ..getrlimit(Resource::Fsize) };
        setrlimit(Resource::Fsize, limit).unwrap();
        numbers
    });
    assert_fails(numbers.save_as_text_file(folder.path().join("out")), &["out", "too large"]);
    assert!(names_in(folder.path()).is_empty());
    let spilling = numbers.map(|n| [n as f64; 4]).repartition(2);
    assert_fails(spilling.count(), &["too large", "spark.local.dir"]);
    assert_usable(&cx);
    eventually("the scratch files go", || cx.executors().iter().all(|each| each.disk_bytes == 0));
}

#[test]
fn a_capturing_closure_is_a_build_error_that_shows_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("captures.rs");
    let source = "fn main() {\n let least = 5;\n let cx = firesteel::Context::local(2).unwrap();\n \
                  let _ = cx.range(0..9, 2).filter(|n| *n > least).count();\n}";
    fs::write(&program, source).unwrap();
    let libraries = std::env::current_exe().unwrap().with_file_name("");
    let is_ours = |name: &String| name.starts_with("libfiresteel-") && name.ends_with(".rlib");
    let ours = names_in(&libraries).into_iter().filter(is_ours).map(|name| libraries.join(name));
    let newest = ours.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--emit=obj", "--out-dir"]).args([folder.path(), &program]);
    rustc.arg("-L").arg(&libraries).arg(format!("--extern=firesteel={}", newest.display()));
    let errors = String::from_utf8(rustc.output().unwrap().stderr).unwrap();
    assert!(errors.contains("`.with(...)`") && errors.contains("captures.rs:4"), "{errors}");
}
