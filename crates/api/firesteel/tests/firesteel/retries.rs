//! Tasks that fail, lag or are cancelled, and what they may add to accumulators.

use std::thread;
use std::time::Duration;

use firesteel::{Accumulate, ErrorKind, EventKind, Source};
use serde::{Deserialize, Serialize};

use crate::support::*;

const SPECULATING: [(&str, &str); 2] =
    [("spark.speculation", "true"), ("spark.speculation.quantile", "0.5")];

#[test]
fn a_task_gets_its_masters_attempts_and_the_cache_survives() {
    for (master, attempts) in [("local[2]", 1), ("local[2,3]", 3), (CLUSTER, 4)] {
        let (cx, (_folder, marks)) = (start(master, &[]), Marks::new());
        let numbers = marks.watch(&cx.range(0..4, 4)).cache();
        let failing = |times: u32| {
            numbers.with(times).try_map(|times, n| match n == 1 && task().attempt() < *times {
                true => Err("not yet"),
                false => Ok(n),
            })
        };
        assert_eq!(failing(attempts - 1).sum().unwrap(), 6);
        assert_fails(failing(attempts).sum(), &["not yet", &format!("after {attempts} attempt")]);
        assert_eq!(numbers.sum().unwrap(), 6);
        assert_eq!(marks.notes("computed"), [0, 1, 2, 3]);
    }
}

#[test]
fn an_executor_that_fails_every_task_does_not_use_up_their_attempts() {
    for exclusion in ["false", "true"] {
        let cx = start(CLUSTER, &[("spark.excludeOnFailure.enabled", exclusion)]);
        let picky = cx.range(0..12, 12).try_map(|n| {
            if task().executor_id() == 0 {
                return Err("no space left on device");
            }
            thread::sleep(Duration::from_millis(20));
            Ok(n)
        });
        assert_eq!(picky.sum().unwrap(), 66);
    }
}

#[test]
fn only_the_winning_attempt_adds_to_an_accumulator() {
    let cx = cluster();
    let total = cx.accumulator(0);
    let counted = cx.range(0..100, 4).with(total.clone()).try_map(|total, n| {
        total.add(1);
        if n % 25 == 24 && task().attempt() < 2 { Err("again") } else { Ok(n) }
    });
    assert_eq!(counted.count().unwrap(), 100);
    assert_eq!(total.value(), 100);
    assert_eq!(counted.count().unwrap(), 100);
    assert_eq!(total.value(), 200);
}

#[test]
fn a_map_that_is_rerun_adds_to_an_accumulator_once() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let total = cx.accumulator(0);
    let counted =
        marks.watch(&cx.range(0..100, 4)).with(total.clone()).map(|total, _| total.add(1));
    let dying = counted.repartition(2).with(marks.clone()).map(|marks, ()| {
        if marks.first("die") {
            die();
        }
    });
    assert_eq!(dying.count().unwrap(), 100);
    assert!(marks.notes("computed").len() > 4);
    assert_eq!(total.value(), 100);
}

#[test]
fn a_straggler_gets_a_copy_on_another_executor_and_the_loser_frees_its_slot() {
    let (cx, (_folder, marks)) = (start(CLUSTER, &SPECULATING), Marks::new());
    let total = cx.accumulator(0);
    let lagging =
        cx.range(0..6, 6).with((marks.clone(), total.clone())).map(|(marks, total), n| {
            total.add(1);
            if n == 3 {
                marks.note("executors", task().executor_id());
                if marks.first("lag") {
                    hang();
                }
            }
            n
        });
    assert_eq!(lagging.sum().unwrap(), 15);
    assert_eq!((total.value(), marks.notes("executors")), (6, vec![0, 1]));
    let side_by_side = cx.range(0..2, 2).with(marks).for_each(|marks, n| {
        marks.note("running", n);
        marks.wait_for("running", 2);
    });
    side_by_side.unwrap();
}

#[test]
fn cancelling_a_group_frees_slots_from_code_that_ignores_it_and_spares_other_jobs() {
    on_both_masters(|cx| {
        let (_folder, marks) = Marks::new();
        let cached = marks.watch(&cx.range(0..4, 2)).cache();
        let stuck = cached.with(marks.clone()).map(|marks, n| -> i64 {
            marks.note("stuck", n);
            hang()
        });
        thread::scope(|scope| {
            let doomed = scope.spawn(|| {
                cx.set_job_group(Some("doomed"));
                stuck.count()
            });
            marks.wait_for("stuck", 2);
            let other = scope.spawn(|| cached.sum());
            cx.cancel_job_group("doomed");
            assert_eq!(doomed.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
            assert_eq!(other.join().unwrap().unwrap(), 6);
        });
        assert_eq!(marks.notes("computed"), [0, 1]);
    });
}

#[test]
fn a_killed_task_that_never_stops_costs_its_process() {
    let cx = start("local-cluster[1,1,1024]", &[("spark.task.reaper.killTimeout", "100ms")]);
    let (_folder, marks) = Marks::new();
    let stuck = cx.range(0..1, 1).with(marks.clone()).map(|marks, _| -> i64 {
        marks.note("process", std::process::id());
        hang()
    });
    thread::scope(|scope| {
        scope.spawn(|| assert_fails(stuck.count(), &["cancelled"]));
        marks.wait_for("process", 1);
        cx.cancel_all_jobs();
    });
    eventually("its process is gone", || !is_running(marks.notes("process")[0] as u32));
    assert_usable(&cx);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Touchy(Option<Marks>);

impl Accumulate for Touchy {
    fn merge(&mut self, other: Self) {
        if let (None, Some(marks)) = (firesteel::TaskContext::get(), &other.0) {
            marks.note("merging", 0);
            marks.wait_for("go on", 1);
            panic!("cannot merge");
        }
        *self = other;
    }
}

#[derive(Serialize, Deserialize)]
struct Unlisted;

impl Source for Unlisted {
    type Partition = ();
    type Record = ();
    type Error = &'static str;

    fn partitions(&self) -> Result<Vec<()>, Self::Error> {
        Err("the catalogue is down")
    }

    fn read(
        &self,
        (): (),
    ) -> Result<impl Iterator<Item = Result<(), Self::Error>> + 'static, Self::Error> {
        Ok(std::iter::empty())
    }
}

#[test]
fn user_code_that_blocks_or_fails_on_the_driver_harms_only_its_own_job() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let events = cx.events();
    let touchy = cx.accumulator(Touchy::default());
    let adding = cx.range(0..1, 1).with((touchy.clone(), marks.clone()));
    thread::scope(|scope| {
        let job =
            scope.spawn(|| adding.for_each(|(it, marks), _| it.add(Touchy(Some(marks.clone())))));
        marks.wait_for("merging", 1);
        assert_usable(&cx);
        marks.note("go on", 0);
        assert_fails(job.join().unwrap(), &["cannot merge"]);
    });
    assert_fails(cx.source(Unlisted), &["the catalogue is down"]);
    assert_usable(&cx);
    assert!(!drain(&events).iter().any(|kind| matches!(kind, EventKind::ExecutorLost { .. })));
}
