//! Copies of slow tasks.

use crate::sim::*;

fn speculating(rules: Speculation, hosts: &[&str]) -> Sim {
    Sim::on_hosts(Settings { speculation: Some(rules), ..settings() }, hosts)
}

/// Map 1 has taken a second, so map 0 is slow from the third second on.
fn with_straggler(hosts: &[&str]) -> (Sim, JobId, NodeId) {
    let mut sim = speculating(Speculation::default(), hosts);
    let (map, reduce) = sim.map_reduce(&[hosts[0]; 2], 1);
    let job = sim.submit(reduce);
    sim.wait(1.0);
    sim.finish("map 1");
    (sim, job, map)
}

#[test]
fn a_straggler_gets_one_copy_on_another_executor_of_the_only_host() {
    let (mut sim, _, _) = with_straggler(&["a", "a", "a"]);
    let original = sim.executor_of("map 0");
    sim.wait(2.0);
    assert_eq!(sim.running(), ["map 0"]);
    sim.wait(0.1);
    assert!(sim.task("map 0").launch.speculative && sim.executor_of("map 0") != original);
    sim.wait(100.0);
    assert_eq!(sim.running(), ["map 0", "map 0"]);
}

#[test]
fn a_copy_prefers_another_host() {
    let (mut sim, _, _) = with_straggler(&["a", "a", "a", "b"]);
    sim.wait(2.1);
    assert_eq!(sim.executor_of("map 0"), 3);
}

#[test]
fn the_first_success_wins_and_the_loser_counts_for_nothing() {
    let (mut sim, job, map) = with_straggler(&["a", "a"]);
    let original = sim.task("map 0");
    sim.wait(2.1);
    let winner = sim.executor_of("map 0");
    sim.finish("map 0");
    assert_eq!(sim.killed(), ["map 0"]);
    assert!(
        matches!(sim.succeed(&original)[0], Command::DropMapOutput { output, .. } if output.task == original.launch.task)
    );
    assert_eq!((sim.holders(map)[0], sim.updates_counted()), (Some(winner), 2));
    sim.run_to_end(job);
    assert_eq!(sim.scheduler.next_deadline(), None);
}

#[test]
fn losing_a_losers_executor_does_not_reopen_the_stage() {
    let (mut sim, job, map) = with_straggler(&["a", "a"]);
    let original = sim.executor_of("map 0");
    sim.wait(2.1);
    sim.finish("map 0");
    sim.crash(original);
    sim.run_to_end(job);
    assert_eq!(sim.attempts_at(map), 1);
}

#[test]
fn losing_the_winners_executor_reruns_the_map_though_the_loser_reports_success() {
    let (mut sim, job, map) = with_straggler(&["a", "a"]);
    let original = sim.task("map 0");
    sim.wait(2.1);
    let winner = sim.executor_of("map 0");
    sim.finish("map 0");
    sim.crash(winner);
    sim.succeed(&original);
    assert_eq!(sim.holders(map), [None, None]);
    sim.run_to_end(job);
}

#[test]
fn a_copy_carries_on_alone_when_its_original_dies() {
    let (mut sim, job, _) = with_straggler(&["a", "a", "a"]);
    let original = sim.executor_of("map 0");
    sim.wait(2.1);
    sim.launched();
    sim.crash(original);
    assert_eq!(sim.run_to_end(job), ["reduce 0"]);
}

#[test]
fn nothing_is_copied_before_the_quantile_has_succeeded() {
    let mut sim = speculating(Speculation { quantile: 0.5, ..Speculation::default() }, &["a"; 5]);
    sim.submit_tasks(4);
    sim.finish("task 0");
    sim.wait(0.5);
    assert_eq!(sim.running().len(), 3);
    sim.finish("task 1");
    sim.wait(1.1);
    assert_eq!(sim.running(), ["task 2", "task 2", "task 3", "task 3"]);
}

#[test]
fn a_task_that_is_large_but_efficient_is_spared_until_twice_the_threshold() {
    let (mut sim, _, _) = with_straggler(&["a", "a"]);
    let Launch { task, executor, .. } = sim.task("map 0").launch;
    sim.send(Event::Heartbeat { executor, progress: vec![(task, 1000)] });
    sim.wait(5.0);
    assert_eq!(sim.running().len(), 1);
    sim.wait(0.1);
    assert_eq!(sim.running().len(), 2);
}

#[test]
fn a_stage_that_fits_one_executor_is_judged_by_the_duration_threshold() {
    for (tasks, running) in [(1, 2), (2, 2)] {
        let rules =
            Speculation { duration_threshold: Some(seconds(5.0)), ..Speculation::default() };
        let mut sim = speculating(rules, &["a"; 4]);
        sim.submit_tasks(tasks);
        sim.wait(5.1);
        assert_eq!(sim.running().len(), running);
    }
}

#[test]
fn an_ordinary_task_goes_before_a_copy() {
    let mut sim = speculating(Speculation { quantile: 0.1, ..Speculation::default() }, &["a", "a"]);
    sim.submit_tasks(4);
    sim.finish("task 1");
    sim.wait(1.0);
    sim.finish("task 2");
    assert_eq!(sim.running(), ["task 0", "task 3"]);
    sim.finish("task 3");
    assert_eq!(sim.running(), ["task 0", "task 0"]);
}
