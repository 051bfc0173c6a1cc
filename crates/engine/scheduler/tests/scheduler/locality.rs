//! Preferred places, and how long tasks wait for them.

use std::time::Duration;

use crate::sim::*;

fn cached_on(sim: &mut Sim, holders: &[u64]) -> NodeId {
    let node = sim.source("task", holders.len());
    sim.cache(node, holders);
    node
}

fn locality(sim: &Sim, task: &str) -> Locality {
    sim.task(task).launch.locality
}

#[test]
fn tasks_follow_the_cache() {
    let mut sim = Sim::new(3, 2);
    let node = cached_on(&mut sim, &[2, 0, 2]);
    let action = sim.child("count", node);
    sim.submit(action);
    assert_eq!(sim.placed(), ["count 0 on 2", "count 1 on 0", "count 2 on 2"]);
    assert_eq!(locality(&sim, "count 0"), Locality::ProcessLocal);
}

#[test]
fn a_cached_block_outranks_the_source_and_an_earlier_parent_a_later() {
    let mut sim = Sim::new(3, 3);
    let (left, right) =
        (sim.source_on("left", &["h0", "h0", ""]), sim.source_on("right", &["h1"; 3]));
    sim.cache(left, &[2]);
    let zipped = sim.define("zip", 3, |spec| spec.dependencies = vec![narrow(left), narrow(right)]);
    sim.submit(zipped);
    assert_eq!(sim.placed(), ["zip 0 on 2", "zip 1 on 0", "zip 2 on 1"]);
    assert_eq!(locality(&sim, "zip 1"), Locality::NodeLocal);
}

#[test]
fn a_partition_that_every_task_reads_attracts_none_of_them() {
    let mut sim = Sim::new(2, 1);
    let (probe, build) = (sim.source("probe", 2), cached_on(&mut sim, &[1]));
    let shared = Dependency::Narrow { parent: build, mapping: Mapping::Remainder(1) };
    let join = sim.define("join", 2, |spec| spec.dependencies = vec![narrow(probe), shared]);
    sim.submit(join);
    assert_eq!(sim.placed(), ["join 0 on 0", "join 1 on 1"]);
}

#[test]
fn preferences_follow_a_union_and_stop_at_a_shuffle() {
    let mut sim = Sim::new(2, 1);
    let (left, right) = (sim.source_on("left", &["h1"]), sim.source_on("right", &["h0"]));
    let part =
        |parent, start| Dependency::Narrow { parent, mapping: Mapping::Range { start, len: 1 } };
    let union =
        sim.define("union", 2, |spec| spec.dependencies = vec![part(left, 0), part(right, 1)]);
    let (_, reduce) = sim.shuffle(union, ["map", "reduce"], 1);
    sim.submit(reduce);
    assert_eq!(sim.placed(), ["map 0 on 1", "map 1 on 0"]);
    sim.finish_running();
    assert_eq!(locality(&sim, "reduce 0"), Locality::ProcessLocal);
}

#[test]
fn a_reducer_prefers_each_host_with_a_fifth_of_its_input() {
    let mut sim = Sim::with(Settings { reduce_locality: true, ..settings() }, 2, 1);
    let (_, reduce) = sim.map_reduce(&["h0", "h1"], 3);
    sim.submit(reduce);
    sim.end("map 0", Outcome::MapOutput { fingerprint: 0, sizes: vec![100, 81, 80] });
    sim.end("map 1", Outcome::MapOutput { fingerprint: 0, sizes: vec![0, 19, 20] });
    assert_eq!(sim.placed(), ["reduce 0 on 0", "reduce 2 on 1"]);
    assert_eq!(locality(&sim, "reduce 2"), Locality::NodeLocal);
}

#[test]
fn the_waits_add_up_through_node_and_rack_to_any() {
    let mut sim = Sim::starting(Settings { executors: 4, ..settings() });
    for (host, rack) in [("a", "near"), ("b", "near"), ("c", "far")] {
        sim.send(Event::Rack { host: host.into(), rack: rack.into() });
    }
    ["a", "a", "b", "c"].iter().for_each(|host| drop(sim.add_executor(host, 1)));
    let node = cached_on(&mut sim, &[0; 5]);
    sim.submit(node);
    let levels = [Locality::ProcessLocal, Locality::NodeLocal, Locality::RackLocal, Locality::Any];
    for (executor, level) in levels.into_iter().enumerate() {
        let launch = sim.task(&format!("task {executor}")).launch;
        assert_eq!((launch.executor.0, launch.locality), (executor as u64, level));
        sim.wait(2.9375);
        assert_eq!(sim.running().len(), executor + 1);
        sim.wait(0.0625);
    }
}

#[test]
fn a_wait_of_zero_spreads_cached_tasks_at_once() {
    let zero = Duration::ZERO;
    let locality = LocalityWaits { process: zero, node: zero, rack: zero, legacy_reset: false };
    let mut sim = Sim::with(Settings { locality, ..settings() }, 3, 1);
    let node = cached_on(&mut sim, &[1; 3]);
    sim.submit(node);
    assert_eq!((sim.running().len(), sim.executor_of("task 0")), (3, 1));
}

#[test]
fn nobody_waits_for_a_host_without_an_executor() {
    let mut sim = Sim::new(1, 1);
    let node = sim.source_on("task", &["elsewhere"]);
    sim.submit(node);
    assert_eq!(locality(&sim, "task 0"), Locality::Any);
}

#[test]
fn a_wait_ends_when_its_place_is_lost_and_begins_when_it_comes_back() {
    let mut sim = Sim::new(2, 1);
    let node = sim.source_on("task", &["h0"; 4]);
    sim.submit(node);
    sim.dismiss(0);
    assert_eq!(sim.placed(), ["task 0 on 1"]);
    sim.add_executor("h0", 1);
    sim.finish("task 0");
    assert_eq!(sim.placed(), ["task 1 on 2"]);
}

/// When executor 1 first gets one of many half-second tasks that all prefer executor 0.
fn time_until_help_arrives(legacy_reset: bool) -> Option<Duration> {
    let locality = LocalityWaits { legacy_reset, ..LocalityWaits::default() };
    let mut sim = Sim::on_hosts(Settings { locality, ..settings() }, &["a", "a"]);
    let node = cached_on(&mut sim, &[0; 40]);
    sim.submit(node);
    (0..30).find_map(|_| {
        sim.wait(0.5);
        let helped = (sim.running().len() == 2).then_some(sim.now);
        sim.finish_running();
        helped
    })
}

#[test]
fn local_launches_do_not_keep_the_rest_of_the_cluster_idle() {
    assert_eq!(time_until_help_arrives(false), Some(seconds(3.0)));
}

#[test]
fn the_legacy_rule_restarts_the_wait_at_every_launch() {
    assert_eq!(time_until_help_arrives(true), None);
}

#[test]
fn the_wait_restarts_while_a_stage_uses_every_slot_that_it_is_offered() {
    let mut sim = Sim::on_hosts(settings(), &["a", "a"]);
    let node = cached_on(&mut sim, &[0, 1, 0, 0]);
    sim.submit(node);
    sim.wait(10.0);
    sim.finish("task 0");
    sim.finish("task 1");
    assert_eq!(sim.placed(), ["task 2 on 0"]);
    sim.wait(3.0);
    assert_eq!(sim.placed(), ["task 2 on 0", "task 3 on 1"]);
}

#[test]
fn a_task_with_no_preference_never_waits_and_ends_no_other_tasks_wait() {
    let mut sim = Sim::new(2, 1);
    let node = sim.source_on("task", &["h0", "h0", "h0", ""]);
    sim.submit(node);
    assert_eq!(sim.placed(), ["task 0 on 0", "task 3 on 1"]);
    assert_eq!(locality(&sim, "task 3"), Locality::ProcessLocal);
    sim.finish("task 3");
    assert_eq!(sim.placed(), ["task 0 on 0"]);
}

#[test]
fn tasks_are_dealt_one_to_an_executor_in_turn() {
    let mut sim = Sim::new(3, 4);
    sim.submit_tasks(3);
    let mut executors = ["task 0", "task 1", "task 2"].map(|task| sim.executor_of(task));
    executors.sort_unstable();
    assert_eq!(executors, [0, 1, 2]);
}

#[test]
fn small_jobs_do_not_all_land_on_one_executor() {
    let mut sim = Sim::new(3, 4);
    let mut used = [false; 3];
    for _ in 0..30 {
        let job = sim.submit_tasks(1);
        used[sim.executor_of("task 0") as usize] = true;
        sim.run_to_end(job);
    }
    assert_eq!(used, [true; 3]);
}
