//! A query's meters reach the driver while its tasks run, and count each partition once.

use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use firesteel_engine::events::{Event, EventKind, MeterId, Operator};
use firesteel_engine::{Driver, Error, Query, Status};

use crate::{eventually, run, start};

const MASTERS: [&str; 2] = ["local[2,4]", "local-cluster[2,1,1024]"];

fn query_with_one_operator(driver: &Driver) -> (Query, MeterId) {
    let (query, meter) = (driver.start_query("test".into(), None), driver.new_meter());
    let operator = Operator { label: "Scan".into(), meter: Some(meter), ..Operator::default() };
    query.set_plan(vec![operator], Vec::new());
    (query, meter)
}

/// How the next query ended, and its first operator's rows.
fn ending(events: &Receiver<Event>) -> (Status, Option<u64>) {
    let ending = events.iter().find_map(|event| match event.kind {
        EventKind::QueryEnded { status, plan, .. } => Some((status?, plan[0].rows)),
        _ => None,
    });
    ending.unwrap()
}

#[test]
fn a_running_query_shows_its_rows_and_keeps_them_when_it_is_cancelled() {
    for master in MASTERS {
        let driver = start(master, &[]);
        let events = driver.events();
        let (query, meter) = query_with_one_operator(&driver);
        thread::scope(|threads| {
            threads.spawn(|| {
                let _entered = driver.enter_query(&query);
                let outcome = run(&driver, 2, meter, |meter, scope| {
                    scope.task().meter(*meter).add_rows(21);
                    eventually(|| scope.task().is_killed());
                    Ok(())
                });
                query.cancel(&outcome.unwrap_err());
            });
            eventually(|| {
                events.try_iter().any(|event| match event.kind {
                    EventKind::QueryMeasured { readings, .. } => readings[0].1.rows == 42,
                    _ => false,
                })
            });
            assert!(query.readings().is_empty());
            driver.cancel_jobs("the test has seen enough", |_| true);
        });
        assert_eq!(ending(&events), (Status::Cancelled, Some(42)));
    }
}

#[test]
fn failed_and_speculative_attempts_are_not_counted() {
    let speculation = [
        ("spark.speculation", "true"),
        ("spark.speculation.quantile", "0.5"),
        ("spark.speculation.efficiency.enabled", "false"),
    ];
    let driver = start(MASTERS[1], &speculation);
    let events = driver.events();
    let (query, meter) = query_with_one_operator(&driver);
    let _entered = driver.enter_query(&query);
    let outcome = run(&driver, 4, meter, |meter, scope| {
        let meter = scope.task().meter(*meter);
        meter.add_rows(10);
        meter.count("files", 1);
        match (scope.partition(), scope.task().attempt()) {
            (0, 0) => return Err(Error::other("the first attempt fails")),
            (3, 0) => eventually(|| scope.task().is_killed()),
            _ => {}
        }
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(query.readings()[&meter].counts, [("files".into(), 4)]);
    query.succeed();
    assert_eq!(ending(&events), (Status::Succeeded, Some(40)));
}

#[test]
fn an_operator_is_not_charged_for_the_time_of_its_input() {
    let driver = start(MASTERS[0], &[]);
    let (query, outer) = query_with_one_operator(&driver);
    let inner = driver.new_meter();
    let _entered = driver.enter_query(&query);
    let outcome = run(&driver, 1, (outer, inner), |(outer, inner), scope| {
        let (outer, inner) = (scope.task().meter(*outer), scope.task().meter(*inner));
        outer.time(|| inner.time(|| thread::sleep(Duration::from_millis(300))));
        Ok(())
    });
    outcome.unwrap();
    let readings = query.readings();
    assert!(readings[&outer].nanos < readings[&inner].nanos);
}

#[test]
fn a_query_that_nobody_ends_has_not_succeeded() {
    let driver = start(MASTERS[0], &[]);
    let events = driver.events();
    drop(query_with_one_operator(&driver));
    assert_eq!(ending(&events), (Status::Cancelled, None));
}
