//! Which job gets the next slot.

use crate::sim::*;

fn pool(name: &str, mode: Mode, weight: u32, min_share: u32) -> Pool {
    Pool { name: name.to_owned(), mode, weight, min_share }
}

/// Submits a large job under each name and pool, and then lets them have `cores`.
fn shares(mode: Mode, pools: Vec<Pool>, jobs: &[(&str, &str)], cores: usize) -> Vec<usize> {
    let mut sim = Sim::starting(Settings { mode, pools, ..settings() });
    for &(name, pool) in jobs {
        let root = sim.source(name, 20);
        sim.submit_with(root, |job| job.pool = Some(pool.to_owned()));
    }
    sim.add_executor("h0", cores);
    let running = sim.running();
    jobs.iter()
        .map(|(name, _)| running.iter().filter(|task| task.starts_with(name)).count())
        .collect()
}

#[test]
fn fifo_gives_an_earlier_job_every_slot_and_ignores_pools() {
    let pools = vec![pool("urgent", Mode::Fifo, 9, 9)];
    assert_eq!(shares(Mode::Fifo, pools, &[("a", "slow"), ("b", "urgent")], 22), [20, 2]);
}

#[test]
fn an_earlier_jobs_next_stage_goes_first_but_preempts_nothing() {
    let mut sim = Sim::new(1, 2);
    let (_, reduce) = sim.map_reduce(&[""], 2);
    sim.submit(reduce);
    sim.submit_tasks(3);
    sim.finish("map 0");
    assert_eq!(sim.running(), ["reduce 0", "task 0"]);
    sim.finish("task 0");
    assert_eq!(sim.running(), ["reduce 0", "reduce 1"]);
}

#[test]
fn a_later_job_takes_the_slots_that_an_earlier_one_refuses() {
    let mut sim = Sim::new(2, 1);
    let choosy = sim.source_on("choosy", &["h0", "h0"]);
    sim.submit(choosy);
    sim.submit_tasks(1);
    assert_eq!(sim.placed(), ["choosy 0 on 0", "task 0 on 1"]);
}

#[test]
fn fair_pools_share_slots_by_weight() {
    let pools = vec![pool("light", Mode::Fifo, 1, 0), pool("heavy", Mode::Fifo, 3, 0)];
    assert_eq!(shares(Mode::Fair, pools, &[("a", "light"), ("b", "heavy")], 8), [2, 6]);
}

#[test]
fn a_pool_below_its_minimum_share_goes_first() {
    let pools = vec![pool("heavy", Mode::Fifo, 100, 0), pool("needy", Mode::Fifo, 1, 3)];
    assert_eq!(shares(Mode::Fair, pools, &[("a", "heavy"), ("b", "needy")], 4), [1, 3]);
}

#[test]
fn unknown_pools_have_equal_weight_are_fifo_inside_and_tie_by_name() {
    assert_eq!(shares(Mode::Fair, vec![], &[("a", "y"), ("b", "y"), ("c", "x")], 5), [2, 0, 3]);
}

#[test]
fn a_pool_can_be_fair_inside() {
    let pools = vec![pool("shared", Mode::Fair, 1, 0)];
    assert_eq!(shares(Mode::Fair, pools, &[("a", "shared"), ("b", "shared")], 6), [3, 3]);
}
