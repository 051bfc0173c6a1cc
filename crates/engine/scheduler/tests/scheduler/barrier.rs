//! Stages whose tasks all run together.

use crate::sim::*;

fn gang(sim: &mut Sim, tasks: usize) -> NodeId {
    let barrier = sim.define("barrier", tasks, |spec| spec.barrier = true);
    sim.child("gang", barrier)
}

#[test]
fn no_task_starts_until_all_can() {
    let mut sim = Sim::new(3, 1);
    sim.submit_tasks(2);
    let root = gang(&mut sim, 3);
    sim.submit(root);
    sim.finish("task 0");
    assert_eq!(sim.running(), ["task 1"]);
    sim.finish("task 1");
    assert_eq!(sim.running(), ["gang 0", "gang 1", "gang 2"]);
}

#[test]
fn a_gang_follows_its_data_but_neither_waits_for_it_nor_speculates() {
    let mut sim =
        Sim::with(Settings { speculation: Some(Speculation::default()), ..settings() }, 3, 1);
    let root = gang(&mut sim, 2);
    sim.cache(root, &[2, 2]);
    sim.submit(root);
    assert_eq!(sim.executor_of("gang 0"), 2);
    sim.finish("gang 1");
    sim.wait(100.0);
    assert_eq!(sim.running(), ["gang 0"]);
}

#[test]
fn one_failure_reruns_the_whole_stage() {
    let mut sim = Sim::new(1, 3);
    let root = gang(&mut sim, 3);
    let job = sim.submit(root);
    sim.finish("gang 0");
    let commands = sim.fail("gang 1");
    assert!(
        commands.iter().any(|command| matches!(command, Command::RollBack { results: true, .. }))
    );
    assert_eq!((sim.killed(), sim.running().len()), (vec!["gang 2".to_owned()], 0));
    sim.stop_killed();
    assert_eq!(sim.running().len(), 3);
    sim.run_to_end(job);
}

#[test]
fn the_last_allowed_attempt_fails_with_the_tasks_message() {
    let mut sim = Sim::with(Settings { task_max_failures: 1, ..settings() }, 1, 2);
    let root = gang(&mut sim, 2);
    let job = sim.submit(root);
    for _ in 0..4 {
        sim.fail("gang 1");
        sim.stop_killed();
    }
    assert_eq!(sim.task_failure(job), (1, 4, "ValueError: n/a".to_owned()));
}

#[test]
fn a_gang_that_has_had_side_effects_is_not_run_again() {
    let mut sim = Sim::new(1, 2);
    let root = gang(&mut sim, 2);
    let job = sim.submit_with(root, |job| job.side_effects = true);
    sim.finish("gang 0");
    sim.fail("gang 1");
    assert_eq!(sim.task_failure(job), (1, 1, "ValueError: n/a".to_owned()));
}

#[test]
fn losing_one_output_reruns_every_map_and_counts_none_again() {
    let mut sim = Sim::new(2, 1);
    let input = gang(&mut sim, 2);
    let (_, reduce) = sim.shuffle(input, ["map", "reduce"], 1);
    sim.run(reduce);
    sim.crash(0);
    let job = sim.submit(reduce);
    sim.add_executor("h0", 1);
    assert_eq!(sim.run_to_end(job), ["map 0", "map 1", "reduce 0"]);
    assert_eq!(sim.updates_counted(), 4);
}

#[test]
fn a_gang_larger_than_the_cluster_fails_before_its_input_is_computed() {
    let mut sim = Sim::new(2, 2);
    let (_, reduce) = sim.map_reduce(&[""], 5);
    let root = sim
        .define("gang", 5, |spec| (spec.dependencies, spec.barrier) = (vec![narrow(reduce)], true));
    let job = sim.submit(root);
    assert!(sim.abort_message(job).contains("5 tasks at once, but the cluster has 4 slots"));
    assert_eq!(sim.launched(), NOTHING);
}

#[test]
fn part_of_a_gang_cannot_run_until_it_is_checkpointed() {
    let mut sim = Sim::new(1, 2);
    let checkpointed = gang(&mut sim, 2);
    let root = sim.child("first", checkpointed);
    let job = sim.submit_with(root, |job| job.partitions = vec![0]);
    assert!(sim.abort_message(job).contains("only 1 of its 2 partitions"));
    sim.send(Event::Cut { node: checkpointed });
    let job = sim.submit_with(root, |job| job.partitions = vec![0]);
    assert_eq!(sim.run_to_end(job), ["first 0"]);
}
