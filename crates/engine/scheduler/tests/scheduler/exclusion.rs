//! Avoiding the executors and hosts where tasks fail.

use crate::sim::*;

fn excluding(rules: Exclusion) -> Settings {
    Settings { exclusion: Some(rules), network_timeout: Some(seconds(1e6)), ..settings() }
}

/// Fails the first two tasks that executor 0 is given, in a job of six.
fn fail_twice_on_the_first_executor(sim: &mut Sim) -> JobId {
    let node = sim.source_on("task", &["h0", "h0", "", "", "", ""]);
    let job = sim.submit(node);
    sim.fail("task 0");
    sim.fail("task 1");
    job
}

#[test]
fn a_task_avoids_a_host_after_failing_on_two_of_its_executors() {
    let mut sim = Sim::on_hosts(excluding(Exclusion::default()), &["a", "a", "a", "b"]);
    let node = sim.source_on("task", &["a"]);
    sim.submit(node);
    sim.fail("task 0");
    assert!(sim.executor_of("task 0") < 3);
    sim.fail("task 0");
    assert_eq!(sim.placed(), ["task 0 on 3"]);
}

#[test]
fn a_stage_avoids_an_executor_where_two_of_its_tasks_failed_but_other_stages_do_not() {
    let mut sim = Sim::with(excluding(Exclusion::default()), 2, 1);
    fail_twice_on_the_first_executor(&mut sim);
    assert_eq!(sim.placed(), ["task 2 on 1"]);
    let other = sim.source("other", 1);
    sim.submit(other);
    assert_eq!(sim.executor_of("other 0"), 0);
}

#[test]
fn a_stage_avoids_a_host_with_two_such_executors() {
    let rules = Exclusion { stage_tasks_per_executor: 1, ..Exclusion::default() };
    let mut sim = Sim::on_hosts(excluding(rules), &["a", "a", "a", "b"]);
    let node = sim.source_on("task", &["a", "a", "a", "b", ""]);
    sim.submit(node);
    sim.fail("task 0");
    sim.fail("task 1");
    sim.finish("task 2");
    sim.wait(10.0);
    assert_eq!(sim.placed(), ["task 3 on 3"]);
}

#[test]
fn the_application_avoids_it_once_the_stage_has_succeeded_until_the_timeout() {
    let mut sim = Sim::with(excluding(Exclusion::default()), 2, 1);
    let job = fail_twice_on_the_first_executor(&mut sim);
    sim.run_to_end(job);
    sim.submit_tasks(2);
    sim.wait(3599.0);
    assert_eq!(sim.placed(), ["task 0 on 1"]);
    sim.wait(1.0);
    assert_eq!(sim.placed(), ["task 0 on 1", "task 1 on 0"]);
}

#[test]
fn an_excluded_host_stays_so_for_a_new_executor() {
    let rules = Exclusion { application_executors_per_node: 1, ..Exclusion::default() };
    let mut sim = Sim::with(excluding(rules), 2, 1);
    let job = fail_twice_on_the_first_executor(&mut sim);
    sim.run_to_end(job);
    sim.crash(0);
    sim.add_executor("h0", 1);
    sim.submit_tasks(2);
    assert_eq!(sim.placed(), ["task 0 on 1"]);
}

#[test]
fn failures_in_a_stage_that_never_succeeded_are_not_held_against_anyone() {
    let mut sim = Sim::with(excluding(Exclusion::default()), 2, 1);
    let job = fail_twice_on_the_first_executor(&mut sim);
    sim.cancel(job);
    sim.stop_killed();
    sim.submit_tasks(2);
    assert_eq!(sim.running().len(), 2);
}

#[test]
fn a_task_with_nowhere_to_run_gets_a_new_executor() {
    let mut sim = Sim::with(excluding(Exclusion::default()), 1, 1);
    let job = sim.submit_tasks(1);
    assert!(matches!(
        sim.fail("task 0")[..],
        [Command::RemoveExecutor { .. }, Command::StartExecutor { .. }]
    ));
    sim.add_executor("h0", 1);
    sim.run_to_end(job);
}

#[test]
fn it_aborts_at_once_if_the_new_executor_is_no_better() {
    let mut sim = Sim::on_hosts(excluding(Exclusion::default()), &["a", "a"]);
    let job = sim.submit_tasks(1);
    sim.fail("task 0");
    sim.fail("task 0");
    sim.add_executor("a", 1);
    let message = sim.abort_message(job);
    assert!(
        message.contains("spark.excludeOnFailure") && message.contains("ValueError"),
        "{message}"
    );
}

#[test]
fn it_aborts_at_the_timeout_if_none_comes() {
    let mut sim = Sim::with(excluding(Exclusion::default()), 2, 1);
    let job = sim.submit_tasks(1);
    sim.fail("task 0");
    sim.fail("task 0");
    sim.wait(119.0);
    assert_eq!(sim.outcome(job), None);
    sim.wait(1.0);
    assert!(sim.abort_message(job).contains("nowhere to run"));
}

#[test]
fn the_executor_inside_the_driver_is_never_replaced() {
    let mut sim = Sim::with(Settings { exclusion: Some(Exclusion::default()), ..settings() }, 1, 1);
    let job = sim.submit_tasks(1);
    sim.fail("task 0");
    assert!(sim.abort_message(job).contains("nowhere to run"));
    assert_eq!(sim.executors_starting(), []);
}
