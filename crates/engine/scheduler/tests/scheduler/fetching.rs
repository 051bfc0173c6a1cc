//! Fetch failures, and the stage attempts that they cost.

use crate::sim::*;

/// Maps 0 and 2 are on executor 0 and the others on executor 1. Four reducers are running.
fn reducing(settings: Settings, reducers: usize) -> (Sim, JobId, NodeId, NodeId) {
    let mut sim = Sim::with(settings, 2, 2);
    let (map, reduce) = sim.map_reduce(&["h0", "h1", "h0", "h1"], reducers);
    let job = sim.submit(reduce);
    sim.finish_running();
    sim.launched();
    (sim, job, map, reduce)
}

#[test]
fn an_unreachable_executors_maps_rerun_after_the_batch_delay() {
    let (mut sim, job, map, _) = reducing(Settings { task_max_failures: 1, ..settings() }, 6);
    sim.fail_fetch("reduce 0", (map, 1), true);
    assert_eq!(sim.holders(map), [Some(0), None, Some(0), None]);
    sim.finish_running();
    sim.wait(0.1875);
    assert_eq!(sim.launched(), NOTHING);
    sim.wait(0.0125);
    assert_eq!(sim.running(), ["map 1", "map 3"]);
    assert_eq!(sim.run_to_end(job), ["map 1", "map 3", "reduce 0", "reduce 4", "reduce 5"]);
}

#[test]
fn declaring_the_loss_ends_the_delay_and_refunds_the_attempt() {
    let (mut sim, job, map, _) =
        reducing(Settings { stage_max_consecutive_attempts: 1, ..settings() }, 4);
    sim.finish("reduce 3");
    sim.fail_fetch("reduce 0", (map, 1), true);
    sim.dismiss(1);
    sim.run_to_end(job);
    assert_eq!(sim.now, seconds(0.0));
}

#[test]
fn one_bad_output_reruns_one_map_and_a_second_condemns_the_disk() {
    let (mut sim, _, map, _) = reducing(settings(), 1);
    sim.fail_fetch("reduce 0", (map, 1), false);
    assert_eq!(sim.holders(map), [Some(0), None, Some(0), Some(1)]);
    sim.wait(0.2);
    sim.finish("map 1");
    sim.fail_fetch("reduce 0", (map, 0), false);
    assert_eq!(sim.holders(map), [None, Some(1), None, Some(1)]);
}

#[test]
fn a_whole_host_is_given_up_if_the_setting_says_so() {
    for (unregister_output_on_host, left) in [(false, 2), (true, 1)] {
        let mut sim =
            Sim::on_hosts(Settings { unregister_output_on_host, ..settings() }, &["a", "a", "b"]);
        let (map, reduce) = sim.map_reduce(&["a", "a", "b"], 1);
        sim.submit(reduce);
        sim.finish_running();
        sim.fail_fetch("reduce 0", (map, 0), true);
        assert_eq!(sim.holders(map).iter().flatten().count(), left);
    }
}

#[test]
fn many_reports_of_one_loss_cost_one_attempt_and_spare_the_fresh_output() {
    let (mut sim, job, map, reduce) =
        reducing(Settings { stage_max_consecutive_attempts: 2, ..settings() }, 4);
    sim.fail_fetch("reduce 0", (map, 1), true);
    sim.fail_fetch("reduce 1", (map, 3), true);
    sim.wait(3.5);
    sim.finish("map 1");
    sim.finish("map 3");
    let fresh = sim.holders(map);
    sim.fail_fetch("reduce 2", (map, 1), true);
    sim.fail_fetch("reduce 3", (map, 3), true);
    assert_eq!(sim.holders(map), fresh);
    sim.run_to_end(job);
    assert_eq!((sim.attempts_at(map), sim.attempts_at(reduce)), (2, 2));
}

#[test]
fn an_old_attempts_task_finishes_its_partition_for_the_new_attempt() {
    let (mut sim, job, map, _) = reducing(settings(), 2);
    sim.fail_fetch("reduce 0", (map, 1), false);
    sim.wait(0.2);
    sim.finish("map 1");
    assert_ne!(sim.task("reduce 0").launch.attempt, sim.task("reduce 1").launch.attempt);
    assert_eq!(sim.finish("reduce 1")[0], Command::AcceptResult { job, partition: 1 });
    assert_eq!(sim.run_to_end(job), ["map 1", "reduce 0"]);
}

#[test]
fn an_old_attempts_error_is_retried_without_counting() {
    let (mut sim, job, map, _) = reducing(Settings { task_max_failures: 1, ..settings() }, 2);
    sim.fail_fetch("reduce 0", (map, 1), false);
    sim.wait(0.2);
    sim.finish("map 1");
    sim.fail("reduce 1");
    assert_eq!(sim.run_to_end(job), ["map 1", "reduce 0", "reduce 1"]);
}

#[test]
fn a_retry_never_runs_on_an_outdated_snapshot() {
    let mut sim = Sim::new(2, 1);
    let (_, reduce) = sim.map_reduce(&["h0", "h1"], 1);
    sim.submit(reduce);
    sim.finish_running();
    let other = 1 - sim.executor_of("reduce 0");
    sim.crash(other);
    sim.fail("reduce 0");
    assert_eq!(sim.running(), [format!("map {other}")]);
}

fn fail_fetch_and_rebuild(sim: &mut Sim, map: NodeId) {
    sim.fail_fetch("reduce 0", (map, 1), true);
    sim.wait(0.2);
    sim.finish_running();
}

#[test]
fn four_fetch_failures_in_a_row_abort_the_job() {
    let (mut sim, job, map, _) = reducing(settings(), 1);
    (0..4).for_each(|_| fail_fetch_and_rebuild(&mut sim, map));
    let message = sim.abort_message(job);
    assert!(
        message.contains("spark.stage.maxConsecutiveAttempts")
            && message.contains("connection reset")
    );
}

#[test]
fn success_clears_the_count_of_consecutive_attempts() {
    let mut sim = Sim::with(Settings { stage_max_consecutive_attempts: 2, ..settings() }, 1, 1);
    let (map, reduce) = sim.map_reduce(&[""], 1);
    let (_, sorted) = sim.shuffle(reduce, ["sort", "sorted"], 1);
    let job = sim.submit(sorted);
    for executor in 0..2 {
        sim.finish("map 0");
        sim.fail_fetch("sort 0", (map, 0), false);
        sim.wait(0.2);
        sim.finish("map 0");
        sim.finish("sort 0");
        sim.dismiss(executor);
        sim.add_executor("h0", 1);
    }
    sim.run_to_end(job);
}

#[test]
fn max_attempts_counts_every_attempt() {
    let (mut sim, job, map, _) = reducing(Settings { stage_max_attempts: 2, ..settings() }, 1);
    (0..2).for_each(|_| fail_fetch_and_rebuild(&mut sim, map));
    assert!(sim.abort_message(job).contains("spark.stage.maxAttempts"));
}

/// Loses the only map's output `losses` times, on an executor that runs no reducer.
fn lose_input_repeatedly(losses: u64, progress: bool) -> (Sim, JobId) {
    let mut sim = Sim::new(2, 1);
    let (_, reduce) = sim.map_reduce(&["h1"], 50);
    // Every reducer waits for executor 0, where this dataset's other half is.
    let anchor = sim.source_on("anchor", &["h0"; 50]);
    let zipped =
        sim.define("zip", 50, |spec| spec.dependencies = vec![narrow(anchor), narrow(reduce)]);
    let job = sim.submit(zipped);
    for holder in 1..=losses {
        sim.finish("map 0");
        if progress {
            sim.finish_running();
        }
        let reducer = sim.running().remove(0);
        sim.crash(holder);
        sim.add_executor("h1", 1);
        if sim.outcome(job).is_none() {
            sim.end(&reducer, Outcome::Killed);
        }
    }
    (sim, job)
}

#[test]
fn executor_losses_never_abort_a_stage_that_is_getting_somewhere() {
    let (mut sim, job) = lose_input_repeatedly(20, true);
    sim.run_to_end(job);
}

#[test]
fn executor_losses_abort_a_stage_that_gets_nowhere() {
    let (sim, job) = lose_input_repeatedly(4, false);
    assert!(sim.abort_message(job).contains("SIGKILL"));
}

#[test]
fn losses_do_not_count_against_a_stage_that_is_still_waiting_for_a_slot() {
    let mut sim = Sim::with(Settings { stage_max_consecutive_attempts: 1, ..settings() }, 2, 1);
    let (_, reduce) = sim.map_reduce(&["h0"], 1);
    sim.run(reduce);
    sim.submit_tasks(2);
    let job = sim.submit(reduce);
    sim.crash(0);
    sim.run_to_end(job);
}
