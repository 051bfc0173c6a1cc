//! What a run holds on to, and what it survives. `scripts/resilience supersteps` times one.

use firesteel::{Context, EventKind};
use firesteel_graph::{Graph, Pregel, Progress, Vertex, VertexProgram};
use serde::{Deserialize, Serialize};

use crate::support::{CLUSTER, by_id, on_both_masters, path, replace_executors, start};

/// Passes a count of hops from vertex 0 down the path.
#[derive(Serialize, Deserialize)]
struct Relay;

impl VertexProgram for Relay {
    type Value = u64;
    type Message = u64;
    type Aggregate = ();

    fn compute(&self, vertex: &mut Vertex<Self>, hops: Option<u64>) {
        if let Some(hops) = hops.or((vertex.id() == 0).then_some(0)) {
            vertex.set_value(hops);
            vertex.send_to_neighbours(hops + 1);
        }
        vertex.vote_to_halt();
    }
}

fn relay(cx: &Context, vertices: u64, watcher: impl FnMut(Progress)) -> Graph<u64> {
    let graph = path(cx, vertices).map_vertices(|_, ()| 0);
    let run = Pregel::new(Relay).watch(watcher).run(&graph).unwrap();
    assert_eq!((run.supersteps, run.converged), (vertices, true));
    assert_counted(&run.graph);
    run.graph
}

#[track_caller]
fn assert_counted(graph: &Graph<u64>) {
    assert!(by_id(&graph.vertices()).into_iter().eq((0..graph.num_vertices()).map(|id| (id, id))));
}

fn blocks_and_outputs(cx: &Context) -> (u64, u64) {
    let each = cx.executors().into_iter();
    each.fold((0, 0), |sum, it| (sum.0 + it.cached_blocks, sum.1 + it.shuffle_outputs))
}

#[test]
fn a_long_run_holds_no_more_at_its_end_and_runs_only_active_vertices() {
    on_both_masters(|cx| {
        let mut held = Vec::new();
        let graph = relay(cx, 400, |Progress { superstep, active, .. }| {
            assert_eq!(active, if superstep == 0 { 400 } else { 1 });
            let (blocks, outputs) = blocks_and_outputs(cx);
            held.push([blocks, outputs, cx.driver().tables().scheduler as u64]);
        });
        for kind in 0..3 {
            let most = |part: &[[u64; 3]]| part.iter().map(|each| each[kind]).max().unwrap();
            let (early, late) = (most(&held[..200]), most(&held[200..]));
            assert!(late <= early + early / 5, "{kind}: {early} and then {late}");
        }
        assert!(graph.vertices().to_debug_string().lines().count() < 30);
        drop(graph);
        assert_eq!(blocks_and_outputs(cx), (0, 0));
    });
}

#[test]
fn a_superstep_is_two_stages_that_read_only_blocks_and_messages() {
    let cx = Context::local(2).unwrap();
    let graph = path(&cx, 10_000).map_vertices(|_, ()| 0);
    let events = cx.events();
    let pregel = Pregel::new(Relay).max_supersteps(10).watch(|Progress { superstep, .. }| {
        let (mut stages, mut read) = (0, 0);
        events.try_iter().for_each(|event| match event.kind {
            EventKind::StageStarted { .. } => stages += 1,
            EventKind::TaskEnded { records, .. } => read += records,
            _ => {}
        });
        assert!(stages == 2 && read < 20, "superstep {superstep}: {stages} stages, {read} records");
    });
    assert_eq!(pregel.run(&graph).unwrap().supersteps, 10);
}

#[test]
fn a_run_and_its_result_survive_the_loss_of_one_executor_after_another() {
    let (cx, mut seen) = (start(CLUSTER), Vec::new());
    let graph = relay(&cx, 100, |Progress { superstep, .. }| {
        seen.push(superstep);
        if [5, 31, 78].contains(&superstep) {
            replace_executors(&cx, 1);
        }
    });
    assert!(seen.into_iter().eq(0..100), "it should not have started again");
    replace_executors(&cx, 1);
    assert_counted(&graph);
}

#[test]
fn a_run_starts_again_if_every_copy_of_its_state_is_lost() {
    let (cx, mut starts) = (start(CLUSTER), 0);
    relay(&cx, 50, |Progress { superstep, .. }| {
        starts += u32::from(superstep == 0);
        if (starts, superstep) == (1, 40) {
            replace_executors(&cx, 2);
        }
    });
    assert_eq!(starts, 2);
}

#[test]
fn a_result_survives_every_executor_if_its_run_was_short_or_there_is_a_checkpoint_folder() {
    let (cx, folder) = (start(CLUSTER), tempfile::tempdir().unwrap());
    let short = relay(&cx, 15, |_| ());
    cx.set_checkpoint_dir(folder.path());
    let long = relay(&cx, 40, |_| ());
    replace_executors(&cx, 2);
    assert_counted(&short);
    assert_counted(&long);
}
