//! Cached partitions: what they hide, and what happens when they go.

use crate::sim::*;

/// A cached "reduce" on executor 1, whose shuffle has lost map 0 with executor 0.
fn cache_hiding_a_broken_shuffle() -> (Sim, NodeId, NodeId) {
    let mut sim = Sim::with(Settings { stage_max_consecutive_attempts: 1, ..settings() }, 2, 1);
    let (map, reduce) = sim.map_reduce(&["h0", "h1"], 2);
    sim.run(reduce);
    sim.cache(reduce, &[1, 1]);
    sim.crash(0);
    sim.add_executor("h0", 1);
    (sim, map, reduce)
}

#[test]
fn a_fully_cached_dataset_hides_the_shuffle_behind_it() {
    let (mut sim, _, reduce) = cache_hiding_a_broken_shuffle();
    let job = sim.submit(reduce);
    assert_eq!(sim.run_to_end(job), ["reduce 0", "reduce 1"]);
}

#[test]
fn a_partly_cached_dataset_hides_nothing() {
    let (mut sim, _, reduce) = cache_hiding_a_broken_shuffle();
    sim.send(Event::BlockDropped { executor: ExecutorId(1), block: sim.block(reduce, 1) });
    sim.submit(reduce);
    assert_eq!(sim.running(), ["map 0"]);
}

#[test]
fn a_block_that_vanishes_unannounced_costs_no_attempt_and_no_delay() {
    let (mut sim, map, reduce) = cache_hiding_a_broken_shuffle();
    let job = sim.submit(reduce);
    sim.fail_fetch("reduce 0", (map, 0), false);
    assert_eq!((sim.running(), sim.holders(map)), (vec!["map 0".to_owned()], vec![None, Some(1)]));
    sim.run_to_end(job);
}

#[test]
fn an_eviction_while_a_stage_waits_uncovers_the_shuffle_in_time() {
    let (mut sim, _, reduce) = cache_hiding_a_broken_shuffle();
    let other = sim.source("other", 2);
    let (_, sorted) = sim.shuffle(other, ["sort", "sorted"], 2);
    let zipped =
        sim.define("zip", 2, |spec| spec.dependencies = vec![narrow(reduce), narrow(sorted)]);
    let job = sim.submit(zipped);
    sim.send(Event::BlockDropped { executor: ExecutorId(1), block: sim.block(reduce, 0) });
    assert_eq!(sim.run_to_end(job)[..3], ["sort 0", "sort 1", "map 0"]);
}

#[test]
fn only_the_lost_blocks_are_rebuilt_and_they_wait_for_no_one() {
    let mut sim = Sim::new(3, 2);
    let points = sim.source("points", 4);
    sim.cache(points, &[0, 0, 1, 2]);
    sim.crash(0);
    assert_eq!(sim.scheduler.block_holders(sim.block(points, 0)), []);
    assert_eq!(sim.scheduler.block_holders(sim.block(points, 2)), [ExecutorId(1)]);
    sim.submit(points);
    assert_eq!(sim.running().len(), 4);
    assert_eq!((sim.executor_of("points 2"), sim.executor_of("points 3")), (1, 2));
}

#[test]
fn a_block_reported_after_unpersist_or_forget_is_dropped_again() {
    let mut sim = Sim::new(1, 1);
    let node = sim.source("points", 1);
    sim.cache(node, &[0]);
    let (executor, old) = (ExecutorId(0), sim.block(node, 0));
    let drop_old = [Command::DropBlocks { node, before_epoch: 1 }];
    assert_eq!(sim.send(Event::SetCached { node, cached: false }), drop_old);
    assert_eq!(sim.scheduler.cache_epoch(node), None);
    assert_eq!(sim.send(Event::BlockStored { executor, block: old }), drop_old);

    sim.cache(node, &[0]);
    assert_eq!(sim.send(Event::BlockStored { executor, block: old }), drop_old);
    sim.send(Event::BlockDropped { executor, block: old });
    assert_eq!(sim.scheduler.block_holders(old), []);
    assert_eq!(sim.scheduler.block_holders(sim.block(node, 0)), [executor]);

    let drop_all = [Command::DropBlocks { node, before_epoch: u64::MAX }];
    assert_eq!(sim.send(Event::Forget { node }), drop_all);
    assert_eq!(sim.send(Event::BlockStored { executor, block: old }), drop_all);
    assert_eq!(sim.scheduler.table_sizes().total(), 0);
}
