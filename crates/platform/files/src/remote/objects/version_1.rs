//! Finishes a commit whose plan has format version 1, which earlier releases wrote.
//!
//! That plan is one object in the target. Every step can be repeated, and old data goes last.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use firesteel_cluster::blocking::wait;
use object_store::ObjectStoreExt;
use serde::Deserialize;

use super::{Objects, parse, upload};
use crate::remote::{for_all, join};

/// Its name in the target.
pub(super) const PLAN: &str = "_firesteel-commit";
const VERSION: u32 = 1;
/// After this long, a plan is taken to have been left by a driver that died.
const GRACE: Duration = Duration::from_secs(5);

/// Stored as JSON. Its keys are relative to the target.
#[derive(Deserialize)]
struct Plan {
    staging: String,
    /// None while it is only a lock.
    steps: Option<Steps>,
}

#[derive(Deserialize)]
struct Steps {
    /// Each file's key, length, and the ids of its upload and parts.
    complete: Vec<(String, u64, Vec<String>)>,
    delete: Vec<String>,
}

fn carry_out(objects: &Objects, target: &str, plan: &Plan) -> io::Result<()> {
    if let Some(Steps { complete, delete }) = &plan.steps {
        objects.delete([join(target, "_SUCCESS")])?;
        for_all(complete, async |(name, len, receipt)| {
            let key = join(target, name);
            let Err(error) = upload::complete(objects, &key, receipt).await else { return Ok(()) };
            let is_there = objects.store.head(&parse(&key)?).await.is_ok_and(|it| it.size == *len);
            if is_there { Ok(()) } else { Err(error) }
        })?;
        objects.delete(
            delete.iter().filter(|name| *name != "_SUCCESS").map(|name| join(target, name)),
        )?;
        objects.delete(objects.all_under(&join(target, &plan.staging))?)?;
        objects.put(&join(target, "_SUCCESS"), Vec::new())?;
    }
    // Someone else may have finished it, and a later save may have begun.
    match read(objects, target)? {
        Some(now) if now.staging == plan.staging => objects.delete([join(target, PLAN)]),
        _ => Ok(()),
    }
}

/// Sees the commit in `target` to its end.
pub(super) fn settle(objects: &Objects, target: &str) -> io::Result<()> {
    let (start, Some(first)) = (Instant::now(), read(objects, target)?) else { return Ok(()) };
    while let Some(plan) = read(objects, target)?.filter(|plan| plan.staging == first.staging) {
        if start.elapsed() > GRACE {
            return carry_out(objects, target, &plan).map_err(|error| {
                io::Error::other(format!(
                    "a save to it was interrupted, and cannot be finished: {error}\n\
                     hint: read it once with the right to write, or remove it and save it again"
                ))
            });
        }
        thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}

fn read(objects: &Objects, target: &str) -> io::Result<Option<Plan>> {
    let Some(bytes) = wait(objects.get(&join(target, PLAN)))? else { return Ok(None) };
    let plan: serde_json::Value = serde_json::from_slice(&bytes)?;
    if plan["version"] != VERSION {
        let version = &plan["version"];
        return Err(io::Error::other(format!(
            "{PLAN} has format version {version}; use a newer Firesteel"
        )));
    }
    Ok(Some(serde_json::from_value(plan)?))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::memory::InMemory;

    use super::*;
    use crate::remote::FileSystem;

    #[test]
    fn a_stored_plan_of_version_1_is_finished() {
        let objects = Objects { store: Arc::new(InMemory::new()), has_conditional_writes: true };
        let plan = include_bytes!("../../../tests/fixtures/commit_plan_v1.json");
        // This store numbers what it is given, so these uploads get the ids that the plan has.
        for folder in ["p=1", "p=2"] {
            let note = format!("t/.firesteel-staging-5f0c1d2e3a4b6978/attempt-{folder}");
            let mut upload = objects.stage(&note, &format!("t/{folder}/part-0")).unwrap();
            upload.append(b"new\n").unwrap();
            upload.finish().unwrap();
        }
        objects.put("t/_firesteel-commit", plan.into()).unwrap();
        objects.put("t/p=1/old", b"old\n".into()).unwrap();

        carry_out(&objects, "t", &read(&objects, "t").unwrap().unwrap()).unwrap();
        assert_eq!(objects.all_under("t").unwrap(), ["t/_SUCCESS", "t/p=1/part-0", "t/p=2/part-0"]);
    }
}
