//! Where tasks run, and in what order.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{fs, thread};

use firesteel::{Context, EventKind, Locality, Rdd, Source};
use serde::{Deserialize, Serialize};

use crate::support::*;

/// Eight partitions, all cached by one executor.
fn lopsided(cx: &Context, marks: &Marks) -> Rdd<i64> {
    let cached = marks.watch(&cx.range(0..8, 8)).cache();
    assert_eq!(cached.coalesce(1).count().unwrap(), 8);
    cached
}

fn places(rdd: &Rdd<i64>) -> Vec<(u64, Locality)> {
    let place = rdd.map(|_| {
        thread::sleep(Duration::from_millis(150));
        (task().executor_id(), task().locality())
    });
    place.collect().unwrap()
}

#[test]
fn tasks_follow_the_cache() {
    let (cx, (_folder, marks)) = (start(CLUSTER, &[("spark.locality.wait", "1m")]), Marks::new());
    let places = places(&lopsided(&cx, &marks));
    assert_eq!(places, [(places[0].0, Locality::ProcessLocal); 8]);
}

#[test]
fn others_join_once_the_wait_is_over_and_fetch_without_recomputing_or_copying() {
    for wait in ["0", "200ms"] {
        let (cx, (_folder, marks)) =
            (start(CLUSTER, &[("spark.locality.wait", wait)]), Marks::new());
        let cached = lopsided(&cx, &marks);
        let places = places(&cached);
        assert!(
            places.iter().any(|(_, locality)| *locality != Locality::ProcessLocal),
            "{places:?}"
        );
        assert_eq!(marks.notes("computed").len(), 8);
        assert_eq!(cx.executors().iter().map(|each| each.cached_blocks).sum::<u64>(), 8);
    }
}

/// One partition on each of these hosts.
#[derive(Serialize, Deserialize)]
struct Hosts(Vec<String>);

impl Source for Hosts {
    type Partition = String;
    type Record = Locality;
    type Error = String;

    fn partitions(&self) -> Result<Vec<String>, String> {
        Ok(self.0.clone())
    }

    fn preferred_hosts(&self, host: &String) -> Vec<String> {
        vec![host.clone()]
    }

    fn read(
        &self,
        _: String,
    ) -> Result<impl Iterator<Item = Result<Locality, String>> + 'static, String> {
        Ok([Ok(task().locality())].into_iter())
    }
}

#[test]
fn a_source_names_its_hosts_and_a_file_or_script_names_their_racks() {
    let folder = tempfile::tempdir().unwrap();
    let (table, script) = (folder.path().join("racks"), folder.path().join("racks.sh"));
    fs::write(&table, "localhost /r1\nnear /r1\nfar /r2\n").unwrap();
    fs::write(&script, "#!/bin/sh\nfor h; do [ $h = far ] && echo /r2 || echo /r1; done").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    for (kind, path) in [("table", table), ("script", script)] {
        let key = format!("spark.hadoop.net.topology.{kind}.file.name");
        let cx = start(CLUSTER, &[(&key, path.to_str().unwrap())]);
        let hosts = Hosts(["localhost", "near", "far"].map(String::from).into());
        let levels = cx.source(hosts).unwrap().collect().unwrap();
        assert_eq!(levels, [Locality::NodeLocal, Locality::RackLocal, Locality::Any]);
    }
}

#[test]
fn a_task_takes_as_many_cores_as_task_cpus_says() {
    let cx = start("local[5]", &[("spark.task.cpus", "2")]);
    let events = cx.events();
    assert_eq!(cx.range(0..20, 20).map(|_| task().cpus()).sum().unwrap(), 40);
    let running = drain(&events).into_iter().scan(0, |running, kind| {
        *running += i32::from(matches!(kind, EventKind::TaskStarted { .. }));
        *running -= i32::from(matches!(kind, EventKind::TaskEnded { .. }));
        Some(*running)
    });
    assert_eq!(running.max(), Some(2));
}

#[test]
fn a_fair_pool_lets_a_small_job_pass_a_large_one_and_fifo_does_not() {
    let pools = tempfile::NamedTempFile::new().unwrap();
    let xml = r#"<allocations><pool name="urgent"><minShare>1</minShare></pool></allocations>"#;
    fs::write(&pools, xml).unwrap();
    for (mode, passes) in [("FAIR", true), ("FIFO", false)] {
        let file = ("spark.scheduler.allocation.file", pools.path().to_str().unwrap());
        let cx = start("local[1]", &[("spark.scheduler.mode", mode), file]);
        let (events, (_folder, marks)) = (cx.events(), Marks::new());
        let large = cx.range(0..20, 20).with(marks.clone());
        let small =
            cx.range(0..1, 1).with(marks.clone()).map(|marks, _| marks.notes("large").len());
        let await_job = || events.iter().find(|it| matches!(it.kind, EventKind::JobStarted { .. }));
        thread::scope(|scope| {
            scope.spawn(|| {
                let ran = large.for_each(|marks, n| {
                    marks.wait_for("go", 1);
                    marks.note("large", n);
                });
                ran.unwrap();
            });
            await_job();
            let small = scope.spawn(|| {
                cx.set_local_property("spark.scheduler.pool", Some("urgent"));
                small.sum().unwrap()
            });
            await_job();
            marks.note("go", 0);
            assert_eq!(small.join().unwrap(), if passes { 1 } else { 20 });
        });
    }
}
