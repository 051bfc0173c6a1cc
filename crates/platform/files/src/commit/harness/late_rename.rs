//! A save that creates a partition's folder stalls, is taken for dead, and wakes up in the middle of
//! an overwrite of the whole table.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use parking_lot::Mutex;

use super::faults::{Call, Faults, before_each_call};
use super::model::{self, Mode, Outcome, Save};
use super::{Root, Writer, read};
use crate::commit::MARKER;

#[test]
fn a_stalled_new_partition_never_lands_inside_an_overwrite() {
    let root = Root::new();
    for mode in [Mode::NewInside, Mode::OverwriteInside] {
        for step in 0.. {
            let (table, before) = root.table(&format!("{mode:?}-{step}"), true);
            let Some(saves) = stall_during_an_overwrite(&table, mode, step) else {
                assert!(step > 3, "{mode:?} has only {step} steps");
                break;
            };
            let (_, possible) = model::reachable(&before, &saves);
            let after = read(&table, &table);
            assert!(possible.contains(&after), "step {step}: {after:?} is left after {saves:?}");
        }
    }
}

/// Stalls a save to a new partition before call number `step`, until an overwrite that writes the
/// same partition has listed what it replaces. Returns `None` if the save makes fewer calls.
fn stall_during_an_overwrite(
    table: &Path,
    mode: Mode,
    step: usize,
) -> Option<[(Save, Outcome); 2]> {
    let writer = |id, mode| Writer {
        table: table.to_owned(),
        save: Save { id, mode, partitions: vec![3] },
        faults: Faults { has_no_locks: true, ..Faults::default() },
    };
    let (stalling, overwriting) = (writer(1, mode), writer(2, Mode::Overwrite));
    // The stalling writer sends on this when it stalls, and closes it when it has ended.
    let (report, reports) = mpsc::channel();
    let (resume, resumed) = mpsc::channel();

    let outcomes = thread::scope(|scope| {
        let stalled = scope.spawn(|| {
            let resumed = Mutex::new(resumed);
            before_each_call(move |call| {
                if call.number == step {
                    report.send(()).unwrap();
                    resumed.lock().recv().unwrap();
                }
            });
            stalling.run(|| ())
        });
        reports.recv().ok()?;

        let overwritten = scope.spawn(|| {
            let (marker, reports) = (table.join(MARKER), Mutex::new(reports));
            before_each_call(move |call: Call<'_>| {
                if call.moves == Some(&marker) {
                    let _ = resume.send(());
                    reports.lock().iter().for_each(drop);
                }
            });
            overwriting.run(|| ())
        });
        Some((stalled.join().unwrap(), overwritten.join().unwrap()))
    })?;
    Some([(stalling.save, outcomes.0), (overwriting.save, outcomes.1)])
}
