//! A map that gives different output when it is run again.

use crate::sim::*;

fn rollbacks(sim: &Sim) -> Vec<(JobId, bool)> {
    let rollbacks = sim.log.iter().filter_map(|command| match *command {
        Command::RollBack { job, results, .. } => Some((job, results)),
        _ => None,
    });
    rollbacks.collect()
}

/// Reducer 0 has finished, reducer 1 is running, and map 0 is being rerun for reducer 2.
fn rerunning_a_map(side_effects: bool) -> (Sim, JobId, NodeId) {
    let mut sim = Sim::new(1, 3);
    let (map, reduce) = sim.map_reduce(&["", ""], 3);
    let job = sim.submit_with(reduce, |job| job.side_effects = side_effects);
    sim.finish_running();
    sim.finish("reduce 0");
    sim.fail_fetch("reduce 2", (map, 0), false);
    sim.wait(0.2);
    sim.launched();
    (sim, job, reduce)
}

/// Has another job find map 0 of `writer` unreadable, and rerun it with different output.
fn rewrite(sim: &mut Sim, writer: NodeId) -> Vec<Command> {
    let probe = sim.reader("probe", writer);
    sim.submit_with(probe, |job| job.partitions = vec![0]);
    sim.fail_fetch("probe 0", (writer, 0), false);
    sim.wait(0.2);
    sim.finish_differently("map 0")
}

#[test]
fn an_identical_rerun_rolls_nothing_back() {
    let (mut sim, job, reduce) = rerunning_a_map(true);
    assert_eq!(sim.run_to_end(job), ["reduce 2"]);
    assert_eq!((rollbacks(&sim), sim.scheduler.generation(reduce)), (vec![], 0));
}

#[test]
fn a_different_rerun_discards_the_results_and_the_tasks_that_read_the_old_output() {
    let (mut sim, job, reduce) = rerunning_a_map(false);
    let outdated = sim.task("reduce 1");
    sim.finish_differently("map 0");
    assert_eq!((rollbacks(&sim), sim.scheduler.generation(reduce)), (vec![(job, true)], 1));
    assert_eq!(sim.killed(), ["reduce 1"]);
    assert!(!sim.succeed(&outdated).iter().any(|it| matches!(it, Command::AcceptResult { .. })));
    assert_eq!(sim.run_to_end(job), ["reduce 0", "reduce 1", "reduce 2"]);
}

#[test]
fn a_job_that_has_had_side_effects_is_aborted_with_the_reason() {
    let (mut sim, job, _) = rerunning_a_map(true);
    sim.finish_differently("map 0");
    let message = sim.abort_message(job);
    assert!(message.contains("different output") && message.contains("side effects"), "{message}");
}

#[test]
fn a_job_with_side_effects_still_rolls_back_before_its_first_result() {
    let mut sim = Sim::new(1, 3);
    let (map, reduce) = sim.map_reduce(&[""], 1);
    let job = sim.submit_with(reduce, |job| job.side_effects = true);
    sim.finish("map 0");
    rewrite(&mut sim, map);
    sim.run_to_end(job);
}

#[test]
fn a_job_that_did_not_need_the_rerun_is_rolled_back_and_counts_its_maps_again() {
    let mut sim = Sim::new(1, 4);
    let (map, reduce) = sim.map_reduce(&[""], 1);
    let (sort, sorted) = sim.shuffle(reduce, ["sort", "sorted"], 2);
    let job = sim.submit(sorted);
    ["map 0", "sort 0", "sorted 0"].iter().for_each(|task| drop(sim.finish(task)));
    rewrite(&mut sim, map);
    assert_eq!((rollbacks(&sim), sim.holders(sort)), (vec![(job, true), (job, false)], vec![None]));
    assert!(
        matches!(sim.finish_differently("sort 0")[0], Command::CountUpdates { job: counted, .. } if counted == job)
    );
    sim.run_to_end(job);
    assert_eq!(sim.scheduler.generation(sorted), 1);
}

#[test]
fn a_rollback_passes_through_lost_outputs_to_idle_shuffles_and_caches() {
    let mut sim = Sim::new(2, 2);
    let (map, reduce) = sim.map_reduce(&["h0"], 1);
    let pin = |sim: &mut Sim, parent, host| {
        let anchor = sim.source_on("anchor", &[host]);
        sim.define("pinned", 1, |spec| spec.dependencies = vec![narrow(anchor), narrow(parent)])
    };
    let on_second = pin(&mut sim, reduce, "h1");
    let (_, middle) = sim.shuffle(on_second, ["lost", "middle"], 1);
    let on_first = pin(&mut sim, middle, "h0");
    let (kept, last) = sim.shuffle(on_first, ["kept", "last"], 1);
    sim.run(last);
    sim.cache(last, &[0]);
    sim.crash(1);
    let (old_block, old_output) = (sim.block(last, 0), sim.scheduler.map_outputs(kept)[0].unwrap());

    let commands = rewrite(&mut sim, map);
    assert!(commands.contains(&Command::DropMapOutput { writer: kept, output: old_output }));
    assert!(commands.contains(&Command::DropBlocks { node: last, before_epoch: 1 }));
    sim.send(Event::BlockStored { executor: ExecutorId(0), block: old_block });
    assert_eq!(sim.scheduler.block_holders(sim.block(last, 0)), []);

    // The job that counted these maps has ended, so its updates stand.
    sim.finish_running();
    let counted = sim.updates_counted();
    let job = sim.submit(last);
    assert_eq!(sim.run_to_end(job).split_off(3), ["lost 0", "kept 0", "last 0"]);
    assert_eq!((rollbacks(&sim), sim.updates_counted()), (vec![], counted + 1));
}

#[test]
fn a_rollback_stops_at_a_checkpoint() {
    let mut sim = Sim::new(1, 2);
    let (map, reduce) = sim.map_reduce(&[""], 1);
    let (sort, sorted) = sim.shuffle(reduce, ["sort", "sorted"], 1);
    sim.run(sorted);
    sim.send(Event::Cut { node: reduce });
    rewrite(&mut sim, map);
    assert_eq!((sim.holders(sort), sim.scheduler.generation(sorted)), (vec![Some(0)], 0));
}

#[test]
fn a_map_that_nothing_has_read_may_change_freely() {
    let mut sim = Sim::new(2, 1);
    let (_, reduce) = sim.map_reduce(&["h0", "h1"], 1);
    sim.submit(reduce);
    sim.finish("map 0");
    sim.crash(0);
    sim.finish("map 1");
    sim.finish_differently("map 0");
    assert_eq!(sim.scheduler.generation(reduce), 0);
}
