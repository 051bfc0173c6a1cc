//! Executors that come and go with the work.

use std::time::Duration;

use firesteel_scheduler::Dynamic;

use crate::sim::*;

fn elastic(executors: usize) -> Sim {
    let dynamic = Some(Dynamic {
        least: 0,
        most: 10,
        tasks_per_executor: 1.0,
        backlog_timeout: seconds(1.0),
        sustained_backlog_timeout: seconds(1.0),
        idle_timeout: seconds(60.0),
        cached_idle_timeout: Duration::MAX,
        shuffle_idle_timeout: Duration::MAX,
    });
    Sim::with(
        Settings { dynamic, managed: true, network_timeout: None, ..settings() },
        executors,
        1,
    )
}

fn released(sim: &Sim) -> Vec<u64> {
    let id = |command: &Command| match command {
        Command::ReleaseExecutor { executor } => Some(executor.0),
        _ => None,
    };
    sim.log.iter().filter_map(id).collect()
}

#[test]
fn requests_double_while_tasks_wait_and_stop_at_the_most() {
    let mut sim = elastic(0);
    sim.submit_tasks(100);
    let mut asked = vec![sim.executors_starting().len()];
    for _ in 0..4 {
        sim.wait(if asked.len() == 1 { 1.3 } else { 1.0 });
        asked.push(sim.executors_starting().len());
    }
    assert_eq!(asked, [1, 2, 4, 8, 10]);
}

#[test]
fn no_more_are_asked_for_than_there_are_tasks_and_requests_end_with_the_work() {
    let mut sim = elastic(1);
    let job = sim.submit_tasks(3);
    sim.wait(10.0);
    assert_eq!(sim.executors_starting(), [1, 2]);
    sim.run_to_end(job);
    sim.wait(1.0);
    assert_eq!((sim.executors_starting(), released(&sim)), (vec![], vec![2, 1]));
}

#[test]
fn an_idle_executor_goes_only_once_it_holds_nothing_needed() {
    let mut sim = elastic(3);
    let (_, reduce) = sim.map_reduce(&["h0"], 1);
    sim.run(reduce);
    sim.cache(reduce, &[1]);
    sim.wait(59.0);
    assert!(released(&sim).is_empty());
    sim.wait(1000.0);
    assert_eq!(released(&sim), [2]);
    sim.forget_all();
    sim.wait(1.0);
    assert_eq!((released(&sim), sim.executors_starting()), (vec![2, 0, 1], vec![]));
}

#[test]
fn waiting_tasks_say_which_hosts_an_executor_would_serve() {
    let mut sim = elastic(0);
    let blocks = sim.source_on("blocks", &["a", "b", "b"]);
    sim.submit(blocks);
    let mut demand = sim.scheduler.hosts_in_demand();
    demand.sort_unstable();
    assert_eq!(demand, [("a", 1), ("b", 2)]);
}
