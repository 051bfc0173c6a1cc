//! Tasks that fail, or take their executor with them.

use crate::sim::*;

#[test]
fn a_task_gets_four_attempts_and_the_job_gets_its_message() {
    let mut sim = Sim::new(1, 2);
    let job = sim.submit_tasks(2);
    for number in 0..4 {
        assert_eq!(sim.task("task 1").launch.number, number);
        sim.fail("task 1");
    }
    assert_eq!(sim.task_failure(job), (1, 4, "ValueError: n/a".to_owned()));
    assert_eq!(sim.killed(), ["task 0"]);
    let job = sim.submit_tasks(2);
    sim.run_to_end(job);
}

#[test]
fn only_the_attempt_that_succeeds_feeds_the_accumulators() {
    let mut sim = Sim::new(1, 1);
    let job = sim.submit_tasks(2);
    (0..3).for_each(|_| drop(sim.fail("task 0")));
    sim.finish("task 0");
    (0..3).for_each(|_| drop(sim.fail("task 1")));
    sim.run_to_end(job);
    assert_eq!(sim.updates_counted(), 2);
}

#[test]
fn a_failure_that_no_retry_can_mend_ends_the_job_at_once() {
    let mut sim = Sim::new(1, 1);
    let job = sim.submit_tasks(1);
    sim.end("task 0", Outcome::Failed { message: "cannot pickle".into(), retry: false });
    assert_eq!(sim.task_failure(job), (0, 1, "cannot pickle".to_owned()));
}

#[test]
fn a_failing_map_ends_every_job_that_needs_it_and_a_later_job_starts_afresh() {
    let mut sim = Sim::with(Settings { task_max_failures: 2, ..settings() }, 1, 1);
    let (_, reduce) = sim.map_reduce(&[""], 1);
    let jobs = [sim.submit(reduce), sim.submit(reduce)];
    (0..2).for_each(|_| drop(sim.fail("map 0")));
    assert_eq!(jobs.map(|job| sim.task_failure(job).1), [2, 2]);
    let job = sim.submit(reduce);
    sim.fail("map 0");
    sim.run_to_end(job);
}

#[test]
fn kills_and_deliberate_losses_cost_no_retry() {
    let mut sim =
        Sim::with(Settings { task_max_failures: 1, max_executor_retries: 0, ..settings() }, 1, 1);
    let job = sim.submit_tasks(1);
    for executor in 0..5 {
        sim.end("task 0", Outcome::Killed);
        sim.dismiss(executor);
        sim.add_executor("h0", 1);
    }
    sim.run_to_end(job);
}

#[test]
fn a_lost_block_costs_no_retry_but_has_a_limit_of_its_own() {
    let mut sim = Sim::with(Settings { task_max_failures: 1, ..settings() }, 1, 1);
    let job = sim.submit_tasks(1);
    (0..5).for_each(|_| {
        drop(sim.end("task 0", Outcome::BlockLost { message: "bad checksum".into() }))
    });
    assert_eq!(sim.task_failure(job), (0, 5, "bad checksum".to_owned()));
}

#[test]
fn a_retry_waits_for_another_executor_rather_than_go_back() {
    let mut sim = Sim::new(2, 1);
    let node = sim.source("task", 2);
    sim.cache(node, &[0, 1]);
    sim.submit(node);
    sim.fail("task 0");
    sim.wait(60.0);
    assert_eq!(sim.placed(), ["task 1 on 1"]);
    sim.finish("task 1");
    assert_eq!(sim.placed(), ["task 0 on 1"]);
}

#[test]
fn a_retry_does_not_wait_for_the_place_where_it_failed() {
    let mut sim = Sim::new(2, 1);
    let node = sim.source("task", 1);
    sim.cache(node, &[0]);
    sim.submit(node);
    sim.fail("task 0");
    assert_eq!(sim.placed(), ["task 0 on 1"]);
}

#[test]
fn a_retry_goes_back_once_there_is_nowhere_else() {
    let mut sim = Sim::new(2, 1);
    let node = sim.source_on("task", &["h0", "h1"]);
    sim.submit(node);
    sim.fail("task 0");
    sim.crash(1);
    assert_eq!(sim.placed(), ["task 0 on 0"]);
}

/// Crashes whichever executor runs `task` until the job ends. Other tasks never finish.
fn crash_with(sim: &mut Sim, task: &str, job: JobId) {
    while sim.outcome(job).is_none() {
        let running = sim.running();
        if running.iter().any(|running| running == task) {
            sim.crash(sim.executor_of(task));
            sim.add_executor("h0", 4);
        } else {
            sim.finish(&running[0]);
        }
    }
}

#[test]
fn a_task_that_crashes_its_executor_is_blamed_and_its_neighbours_are_not() {
    for task_max_failures in 2..=5 {
        let mut sim = Sim::with(Settings { task_max_failures, ..settings() }, 1, 4);
        let job = sim.submit_tasks(4);
        crash_with(&mut sim, "task 2", job);
        let (partition, failures, message) = sim.task_failure(job);
        assert_eq!((partition, failures), (2, task_max_failures));
        assert!(message.contains("SIGKILL"), "{message}");
        let job = sim.submit_tasks(4);
        assert_eq!(sim.running().len(), 4);
        sim.run_to_end(job);
    }
}

#[test]
fn a_crashing_reducer_is_blamed_though_each_crash_starts_a_new_stage_attempt() {
    let mut sim = Sim::new(1, 4);
    let (_, reduce) = sim.map_reduce(&["", ""], 2);
    let job = sim.submit(reduce);
    crash_with(&mut sim, "reduce 1", job);
    assert!(matches!(sim.task_failure(job), (1, 4, _)));
}

#[test]
fn the_victims_of_one_crash_rerun_side_by_side() {
    let mut sim = Sim::new(1, 4);
    sim.submit_tasks(4);
    sim.crash(0);
    sim.add_executor("h0", 4);
    assert_eq!(sim.running().len(), 4);
}
