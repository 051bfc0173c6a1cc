//! Executors that die, fall silent or never come up.

use crate::sim::*;

fn with_heartbeats() -> Settings {
    Settings { network_timeout: Some(seconds(120.0)), ..settings() }
}

#[test]
fn a_job_waits_for_the_first_executor() {
    let mut sim = Sim::starting(settings());
    let job = sim.submit_tasks(1);
    sim.wait(1000.0);
    sim.add_executor("h0", 1);
    assert_eq!(sim.run_to_end(job), ["task 0"]);
}

#[test]
fn losing_an_executor_reruns_only_its_maps_and_at_once() {
    let mut sim = Sim::new(2, 2);
    let (map, reduce) = sim.map_reduce(&["h0", "h1", "h0", "h1"], 5);
    let job = sim.submit(reduce);
    sim.finish_running();
    sim.crash(1);
    assert_eq!(
        (sim.holders(map), sim.executors_starting()),
        (vec![Some(0), None, Some(0), None], vec![2])
    );
    sim.launched();
    sim.add_executor("h1", 2);
    assert_eq!(sim.launched(), ["map 1", "map 3"]);
    sim.run_to_end(job);
    assert_eq!(sim.now, seconds(0.0));
}

#[test]
fn recovery_goes_back_as_far_as_the_loss_does() {
    let mut sim = Sim::new(1, 1);
    let (_, reduce) = sim.map_reduce(&[""], 1);
    let (_, sorted) = sim.shuffle(reduce, ["sort", "sorted"], 1);
    sim.run(sorted);
    sim.crash(0);
    sim.add_executor("h0", 1);
    let job = sim.submit(sorted);
    assert_eq!(sim.run_to_end(job), ["map 0", "sort 0", "sorted 0"]);
}

#[test]
fn a_running_map_stage_redoes_its_lost_maps_in_the_same_attempt() {
    let mut sim = Sim::new(2, 1);
    let (map, reduce) = sim.map_reduce(&["h0", "h1"], 1);
    let job = sim.submit(reduce);
    sim.finish("map 0");
    sim.crash(0);
    assert_eq!(sim.run_to_end(job), ["map 0", "map 1", "map 0", "reduce 0"]);
    assert_eq!(sim.attempts_at(map), 1);
}

#[test]
fn a_rerun_map_is_not_counted_again_even_in_a_later_job() {
    let mut sim = Sim::new(1, 1);
    let (_, reduce) = sim.map_reduce(&[""], 1);
    let job = sim.submit(reduce);
    sim.finish("map 0");
    sim.crash(0);
    sim.add_executor("h0", 1);
    sim.run_to_end(job);
    assert_eq!(sim.updates_counted(), 2);
    sim.crash(1);
    sim.add_executor("h0", 1);
    sim.run(reduce);
    assert_eq!(sim.updates_counted(), 3);
}

#[test]
fn maps_are_not_rerun_for_reducers_that_may_have_read_them_already() {
    let mut sim = Sim::new(2, 1);
    let (_, reduce) = sim.map_reduce(&["h0", "h1"], 1);
    let job = sim.submit(reduce);
    sim.finish_running();
    sim.launched();
    sim.crash(1 - sim.executor_of("reduce 0"));
    sim.add_executor("h2", 1);
    assert_eq!(sim.run_to_end(job), NOTHING);
}

#[test]
fn silence_is_a_loss_and_any_message_puts_it_off() {
    let mut sim = Sim::with(with_heartbeats(), 3, 1);
    let node = sim.source_on("task", &["h0", "h1", "h2"]);
    sim.submit(node);
    sim.wait(100.0);
    sim.heartbeat(1);
    sim.finish("task 2");
    sim.wait(19.5);
    assert_eq!(sim.executors_starting(), []);
    sim.wait(0.5);
    assert_eq!(sim.placed(), ["task 0 on 2", "task 1 on 1"]);
    let removed = |command: &Command| matches!(command, Command::RemoveExecutor { reason, .. } if reason.contains("spark.network.timeout"));
    assert_eq!((sim.count(removed), sim.executors_starting()), (1, vec![3]));
}

#[test]
fn nothing_that_a_lost_executor_says_counts() {
    let mut sim = Sim::new(2, 1);
    let (map, reduce) = sim.map_reduce(&["h0", "h1"], 1);
    sim.cache(reduce, &[]);
    sim.submit(reduce);
    let late = sim.task("map 0");
    sim.crash(0);
    assert_eq!(sim.succeed(&late), []);
    assert_eq!(sim.crash(0), []);
    assert_eq!(sim.heartbeat(0), []);
    sim.send(Event::BlockStored { executor: ExecutorId(0), block: sim.block(reduce, 0) });
    assert_eq!((sim.holders(map), sim.scheduler.table_sizes().blocks), (vec![None, None], 0));
}

#[test]
fn a_result_is_accepted_once_however_often_it_is_reported() {
    let mut sim = Sim::new(1, 2);
    let job = sim.submit_tasks(2);
    let task = sim.task("task 0");
    assert_eq!(sim.succeed(&task)[0], Command::AcceptResult { job, partition: 0 });
    assert_eq!(sim.succeed(&task), []);
}

#[test]
fn a_writer_that_dies_before_reporting_leaves_the_commit_to_its_retry() {
    let mut sim = Sim::new(2, 1);
    let job = sim.submit_tasks(1);
    let first = sim.task("task 0");
    sim.crash(first.launch.executor.0);
    assert_eq!(sim.succeed(&first), []);
    assert_eq!(sim.finish("task 0")[0], Command::AcceptResult { job, partition: 0 });
}

#[test]
fn an_executor_that_is_too_late_is_replaced_and_told_to_go() {
    let mut sim = Sim::starting(with_heartbeats());
    sim.submit_tasks(1);
    sim.wait(120.0);
    assert_eq!(sim.executors_starting(), [1]);
    let commands =
        sim.send(Event::ExecutorAdded { executor: ExecutorId(0), host: "h0".into(), cores: 1 });
    assert!(matches!(commands[..], [Command::RemoveExecutor { executor: ExecutorId(0), .. }]));
}

#[test]
fn jobs_fail_with_the_last_loss_when_replacements_run_out_and_a_later_one_tries_again() {
    let mut sim = Sim::starting(Settings { max_executor_retries: 2, ..settings() });
    let job = sim.submit_tasks(1);
    (0..3).for_each(|executor| drop(sim.crash(executor)));
    let message = sim.abort_message(job);
    assert!(
        message.contains("spark.deploy.maxExecutorRetries") && message.contains("SIGKILL"),
        "{message}"
    );
    assert_eq!(sim.executors_starting(), []);

    let job = sim.submit_tasks(1);
    sim.crash(3);
    assert!(sim.abort_message(job).contains("executor 3"));

    let job = sim.submit_tasks(1);
    sim.add_executor("h0", 1);
    sim.crash(4);
    sim.add_executor("h0", 1);
    sim.run_to_end(job);
}

#[test]
fn a_success_renews_the_budget_and_refills_the_cluster() {
    let mut sim = Sim::with(Settings { max_executor_retries: 1, ..settings() }, 3, 1);
    let node = sim.source_on("task", &["h0"]);
    sim.submit(node);
    sim.crash(1);
    sim.crash(2);
    assert_eq!(sim.executors_starting(), [3]);
    sim.finish("task 0");
    assert_eq!(sim.executors_starting(), [3, 4]);
}

#[test]
fn an_executor_that_cannot_start_is_not_started_for_ever_while_another_works() {
    let mut sim = Sim::starting(Settings { executors: 2, ..settings() });
    sim.add_executor("h0", 1);
    for _ in 0..100 {
        let job = sim.submit_tasks(1);
        sim.executors_starting().into_iter().for_each(|executor| drop(sim.crash(executor)));
        sim.run_to_end(job);
    }
    assert_eq!(sim.count(|command| matches!(command, Command::StartExecutor { .. })), 12);
    sim.wait(60.0);
    sim.submit_tasks(1);
    assert_eq!(sim.executors_starting(), [12]);
}
