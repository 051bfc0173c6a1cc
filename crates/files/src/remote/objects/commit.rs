//! Publishes a save on an object store, which has no way to show many objects at once.
//!
//! The driver first writes its whole plan into the target, and from then on the save cannot be
//! taken back. Whoever lists a folder that has a plan waits for it to go, or else carries it out.
//! So Firesteel never reads half a save, even if its driver died here. Other readers can go by
//! `_SUCCESS`, which is absent meanwhile. Every step can be repeated, and old data goes last.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use firesteel_blocking::wait;
use object_store::{ObjectStoreExt, PutMode};
use serde::{Deserialize, Serialize};

use super::{Objects, convert, parse, upload};
use crate::output::{Publication, STAGING_PREFIX};
use crate::remote::{Save, for_all, join, split};

/// Its name in the target. It is also the lock that keeps two commits apart.
pub(super) const PLAN: &str = "_firesteel-commit";
const VERSION: u32 = 1;
/// After this long, a plan is taken to have been left by a driver that died.
const GRACE: Duration = Duration::from_secs(5);

/// Stored as JSON. Its keys are relative to the target.
#[derive(Serialize, Deserialize)]
struct Plan {
    version: u32,
    staging: String,
    /// None while it is only a lock.
    steps: Option<Steps>,
}

#[derive(Serialize, Deserialize)]
struct Steps {
    /// Each file's key, length, and the ids of its upload and parts.
    complete: Vec<(String, u64, Vec<String>)>,
    delete: Vec<String>,
}

pub(super) fn publish(objects: &Objects, save: &Save) -> io::Result<()> {
    let (target, key) = (save.target, join(save.target, PLAN));
    let mut plan =
        Plan { version: VERSION, staging: relative(target, save.staging).into(), steps: None };
    let mode = if objects.has_conditional_writes { PutMode::Create } else { PutMode::Overwrite };
    let lock = serde_json::to_vec(&plan)?;
    while let Err(error) =
        wait(objects.store.put_opts(&parse(&key)?, lock.clone().into(), mode.clone().into()))
    {
        match convert(error) {
            taken if taken.kind() == ErrorKind::AlreadyExists => settle(objects, target)?,
            error => return Err(error),
        }
    }
    let (steps, strays) = prepare(objects, save).inspect_err(|_| {
        let _ = objects.delete([&key]);
        let _ = abort_all(objects, save);
    })?;
    plan.steps = Some(steps);
    objects.put(&key, serde_json::to_vec(&plan)?)?;
    let _ = upload::abort_noted(objects, &strays);
    carry_out(objects, target, &plan).map_err(|error| {
        let hint = "the next read or save of this path will try to finish this one";
        io::Error::other(format!("{error}\nhint: {hint}"))
    })
}

/// The save that won may have aborted these, and taken their notes, while parts were on their way.
/// S3 can keep such a part until its upload is aborted again.
fn abort_all(objects: &Objects, save: &Save) -> io::Result<()> {
    let uploads = save.files.iter().filter_map(|it| Some((&it.name, it.receipt.first()?)));
    for_all(uploads, async |(name, id)| upload::abort(objects, &join(save.target, name), id).await)
        .map(drop)
}

/// Also gives the notes of uploads that will never be wanted.
fn prepare(objects: &Objects, save: &Save) -> io::Result<(Steps, Vec<String>)> {
    let Save { target, staging, publication, files } = *save;
    let is_whole = *publication == Publication::New || publication.replaces_whole();
    let folders = match publication {
        _ if is_whole => vec![target.to_owned()],
        Publication::Append => vec![staging.to_owned()],
        _ => publication
            .moves(files, true)
            .iter()
            .map(|it| join(target, it))
            .chain([staging.into()])
            .collect(),
    };
    let mut found = BTreeSet::new();
    for folder in folders {
        found.extend(objects.all_under(&folder)?);
    }
    found.remove(&join(target, PLAN));
    let (mut notes, mut old): (BTreeSet<_>, BTreeSet<_>) =
        found.into_iter().partition(|it| it.contains(STAGING_PREFIX));
    if *publication == Publication::New && !old.is_empty() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    if !files.iter().all(|file| notes.remove(split(&file.staged).1)) {
        return Err(io::Error::other("another save has replaced this path meanwhile"));
    }
    // A file where the folder is to be would hide it.
    let is_a_file = || wait(objects.store.head(&parse(target).ok()?)).ok();
    old.extend(
        (publication.replaces_whole() && !target.is_empty())
            .then(is_a_file)
            .flatten()
            .map(|_| target.to_owned()),
    );
    for file in files {
        old.remove(&join(target, &file.name));
    }
    let complete =
        files.iter().map(|it| (join("", &it.name), it.len, it.receipt.clone())).collect();
    let delete = old.iter().map(|key| relative(target, key).to_owned()).collect();
    Ok((Steps { complete, delete }, notes.into_iter().collect()))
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

/// Whether a save that failed is past taking back, and so still needs its uploads.
pub(super) fn is_planned(objects: &Objects, staging: &str) -> io::Result<bool> {
    let (target, name) = staging.rsplit_once('/').unwrap_or(("", staging));
    Ok(read(objects, target)?.is_some_and(|plan| plan.staging == name && plan.steps.is_some()))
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

fn relative<'a>(target: &str, key: &'a str) -> &'a str {
    key[target.len()..].trim_start_matches('/')
}
