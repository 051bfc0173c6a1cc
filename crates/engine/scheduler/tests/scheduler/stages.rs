//! Cutting jobs into stages, sharing them, and ending them.

use crate::sim::*;

#[test]
fn tasks_start_in_partition_order_and_only_for_the_partitions_asked() {
    let mut sim = Sim::new(1, 1);
    let root = sim.source("task", 6);
    let job = sim.submit_with(root, |job| job.partitions = vec![4, 0, 3]);
    assert_eq!(sim.run_to_end(job), ["task 0", "task 3", "task 4"]);
    assert!(sim.log.contains(&Command::AcceptResult { job, partition: 4 }));
    assert_eq!(sim.scheduler.next_deadline(), None);
}

#[test]
fn reducers_wait_for_every_map() {
    let mut sim = Sim::new(1, 4);
    let (_, reduce) = sim.map_reduce(&["", ""], 2);
    sim.submit(reduce);
    sim.finish("map 1");
    assert_eq!(sim.running(), ["map 0"]);
    sim.finish("map 0");
    assert_eq!(sim.running(), ["reduce 0", "reduce 1"]);
}

#[test]
fn a_later_job_skips_a_finished_shuffle() {
    let mut sim = Sim::new(1, 4);
    let (_, reduce) = sim.map_reduce(&["", ""], 1);
    sim.run(reduce);
    let job = sim.submit(reduce);
    assert_eq!(sim.run_to_end(job), ["reduce 0"]);
}

#[test]
fn two_jobs_on_one_root_share_the_maps_and_get_their_own_results() {
    let mut sim = Sim::new(1, 4);
    let (_, reduce) = sim.map_reduce(&["", ""], 1);
    let (first, second) = (sim.submit(reduce), sim.submit(reduce));
    assert_eq!(sim.run_to_end(second), ["map 0", "map 1", "reduce 0", "reduce 0"]);
    assert_eq!(sim.outcome(first), Some(Ok(())));
    assert_eq!(sim.updates_counted(), 4);
}

#[test]
fn nothing_to_compute_is_no_obstacle() {
    let mut sim = Sim::new(1, 1);
    let job = sim.submit_tasks(0);
    assert_eq!(sim.outcome(job), Some(Ok(())));
    let (_, reduce) = sim.map_reduce(&[], 1);
    let job = sim.submit(reduce);
    assert_eq!(sim.run_to_end(job), ["reduce 0"]);
}

#[test]
fn a_partition_that_does_not_exist_fails_the_job() {
    let mut sim = Sim::new(1, 1);
    let root = sim.source("task", 2);
    let job = sim.submit_with(root, |job| job.partitions = vec![0, 2]);
    assert!(sim.abort_message(job).contains("partition 2"));
}

#[test]
fn a_killed_task_keeps_its_slot_until_it_ends() {
    let mut sim = Sim::new(1, 1);
    let (first, second) = (sim.submit_tasks(2), sim.submit_tasks(1));
    sim.cancel(first);
    assert_eq!(sim.outcome(first), Some(Err(JobFailure::Cancelled { reason: "enough".into() })));
    assert_eq!((sim.killed(), sim.running().len()), (vec!["task 0".to_owned()], 0));
    let commands = sim.finish("task 0");
    assert!(
        matches!(commands[..], [Command::EndAttempt { .. }, Command::Launch(_)]),
        "{commands:?}"
    );
    assert_eq!(sim.cancel(first), []);
    sim.run_to_end(second);
}

#[test]
fn cancelling_a_job_leaves_the_stage_that_another_needs() {
    let mut sim = Sim::new(1, 2);
    let (_, reduce) = sim.map_reduce(&["", ""], 1);
    let (first, second) = (sim.submit(reduce), sim.submit(reduce));
    sim.cancel(first);
    assert_eq!(sim.killed(), NOTHING);
    assert!(
        matches!(sim.finish("map 0")[..], [Command::CountUpdates { job, .. }] if job == second)
    );
    assert_eq!(sim.run_to_end(second), ["map 0", "map 1", "reduce 0"]);
}

#[test]
fn a_cancelled_jobs_finished_maps_are_kept_and_its_killed_ones_dropped() {
    let mut sim = Sim::new(1, 2);
    let (_, reduce) = sim.map_reduce(&["", ""], 1);
    let job = sim.submit(reduce);
    sim.finish("map 0");
    sim.cancel(job);
    assert!(matches!(sim.finish("map 1")[0], Command::DropMapOutput { .. }));
    sim.launched();
    let job = sim.submit(reduce);
    assert_eq!(sim.run_to_end(job), ["map 1", "reduce 0"]);
}

#[test]
fn a_checkpoint_frees_a_waiting_job_from_the_stages_behind_it() {
    let mut sim = Sim::new(1, 4);
    let (map, reduce) = sim.map_reduce(&["", ""], 1);
    let job = sim.submit(reduce);
    sim.send(Event::Cut { node: reduce });
    assert_eq!(sim.killed(), ["map 0", "map 1"]);
    sim.stop_killed();
    assert_eq!(sim.send(Event::Forget { node: map }), [Command::DropShuffle { writer: map }]);
    assert_eq!(sim.running(), ["reduce 0"]);
    sim.run_to_end(job);
}

#[test]
fn a_task_takes_as_many_cores_as_task_cpus_says() {
    let mut sim = Sim::with(Settings { task_cpus: 2, ..settings() }, 2, 5);
    sim.submit_tasks(9);
    assert_eq!(sim.running().len(), 4);
}

#[test]
fn task_cpus_beyond_every_executor_fails_the_job_by_name() {
    let mut sim = Sim::starting(Settings { task_cpus: 4, executors: 2, ..settings() });
    let job = sim.submit_tasks(1);
    sim.add_executor("h0", 2);
    assert_eq!(sim.outcome(job), None);
    sim.add_executor("h1", 3);
    assert!(sim.abort_message(job).contains("spark.task.cpus is 4"));
}
