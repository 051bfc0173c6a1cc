//! Long lineages, wide shuffles and long lives. A recursive or quadratic step would not finish these.

use crate::sim::*;

#[test]
fn ten_thousand_narrow_steps_find_their_source() {
    let mut sim = Sim::new(2, 1);
    let source = sim.source_on("input", &["h1"]);
    let last = (0..10_000).fold(source, |parent, _| sim.child("step", parent));
    sim.submit(last);
    assert_eq!(sim.placed(), ["step 0 on 1"]);
}

#[test]
fn ten_thousand_diamonds_are_walked_once() {
    let mut sim = Sim::new(2, 1);
    let source = sim.source_on("input", &["h1", ""]);
    let last = (0..10_000).fold(source, |top, _| {
        let sides = [sim.child("left", top), sim.child("right", top)];
        sim.define("zip", 2, |spec| spec.dependencies = sides.map(narrow).to_vec())
    });
    sim.submit(last);
    assert_eq!(sim.placed(), ["zip 0 on 1", "zip 1 on 0"]);
}

#[test]
fn ten_thousand_shuffles_run_roll_back_and_are_forgotten() {
    let mut sim = Sim::new(1, 1);
    let source = sim.source("input", 1);
    let last = (0..10_000).fold(source, |parent, _| sim.shuffle(parent, ["map", "reduce"], 1).1);
    sim.run(last);
    sim.crash(0);
    sim.add_executor("h0", 1);
    sim.submit(last);
    (0..10_000).for_each(|_| drop(sim.finish_differently("map 0")));
    sim.finish("reduce 0");
    assert_eq!(sim.scheduler.generation(last), 1);
    sim.forget_all();
    assert_eq!(sim.scheduler.table_sizes(), TableSizes::default());
}

#[test]
fn sizes_are_kept_only_below_a_thousand_maps_and_reducers() {
    for (maps, reducers, expected) in [(999, 999, true), (1000, 1, false), (1, 1000, false)] {
        let mut sim = Sim::with(Settings { reduce_locality: true, ..settings() }, 1, 1);
        let (_, reduce) = sim.map_reduce(&vec![""; maps], reducers);
        sim.submit(reduce);
        let asked =
            sim.count(|command| matches!(command, Command::StartAttempt { wants_sizes: true, .. }));
        assert_eq!(asked == 1, expected);
    }
}

#[test]
fn neither_a_huge_block_nor_a_tiny_one_is_misjudged() {
    let mut sim = Sim::with(Settings { reduce_locality: true, ..settings() }, 2, 1);
    let (_, reduce) = sim.map_reduce(&["h0", "h1"], 2);
    sim.submit(reduce);
    sim.end("map 0", Outcome::MapOutput { fingerprint: 0, sizes: vec![1000, 1] });
    sim.end("map 1", Outcome::MapOutput { fingerprint: 0, sizes: vec![1 << 40, 0] });
    assert_eq!(sim.placed(), ["reduce 0 on 1", "reduce 1 on 0"]);
    assert_eq!(sim.task("reduce 1").launch.locality, Locality::NodeLocal);
}

#[test]
fn an_executor_that_fails_every_task_does_not_make_each_offer_search_the_retries() {
    let mut sim = Sim::new(2, 1);
    let job = sim.submit_tasks(100_000);
    let healthy = sim.executor_of("task 0");
    (1..100_000).for_each(|partition| drop(sim.fail(&format!("task {partition}"))));
    assert_eq!(sim.placed(), [format!("task 0 on {healthy}")]);
    sim.run_to_end(job);
}

#[test]
fn ten_thousand_jobs_leave_nothing_behind() {
    let mut sim = Sim::with(Settings { mode: Mode::Fair, ..settings() }, 2, 1);
    for number in 0..10_000 {
        let (map, reduce) = sim.map_reduce(&["", ""], 2);
        sim.cache(reduce, &[0]);
        let job = sim.submit_with(reduce, |job| job.pool = Some(format!("pool {number}")));
        sim.run_to_end(job);
        for node in [reduce, map, NodeId(map.0 - 1)] {
            sim.send(Event::Forget { node });
        }
        assert_eq!(sim.scheduler.table_sizes(), TableSizes::default());
    }
}
