//! `VACUUM` deletes the files that the log has released, once no retained version needs them.
//!
//! It never lists the table's folder. So it cannot delete a file that a writer is about to commit,
//! or one that somebody has only put there.

use std::collections::BTreeMap;
use std::path::{Component, PathBuf};

use firesteel_files::{map_in_parallel, uri};
use firesteel_tables::{Report, TableContext, file_error};
use firesteel_types::{Result, analysis};

use crate::log::{File, Log, PARALLEL_REQUESTS, now_millis};
use crate::{SETTINGS_PREFIX, switch};

const CHECK_SETTING: &str = "retentionDurationCheck.enabled";
const SECONDS_IN_AN_HOUR: f64 = 3600.0;

pub(super) fn vacuum(
    context: &dyn TableContext,
    log: &Log,
    retain_hours: Option<f64>,
    is_dry_run: bool,
) -> Result<Report> {
    let snapshot = log.basis(context)?.existing(log)?;
    // A feature that is not known might need files in a way that is not known either.
    snapshot.definition.check_writable()?;
    let least_hours = snapshot.definition.retention()?.as_secs_f64() / SECONDS_IN_AN_HOUR;
    let hours = retain_hours.unwrap_or(least_hours);
    let is_checked = switch(context, CHECK_SETTING, true);
    if hours.is_nan() || hours < 0.0 || (is_checked && hours < least_hours) {
        return Err(analysis!(
            "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT",
            "The table keeps old files for {least_hours} hours, since running queries may need them. \
             To keep them for less, set {SETTINGS_PREFIX}{CHECK_SETTING} to false."
        ));
    }
    let cutoff = now_millis().saturating_sub((hours * SECONDS_IN_AN_HOUR * 1000.0) as i64);

    let paths_of = |file: &File| -> Result<Vec<PathBuf>> {
        Ok(log.vector_path(file)?.into_iter().chain([log.path_of(&file.path)?]).collect())
    };
    // When each file was last released. Several data files may share a file of deletion vectors.
    let mut released: BTreeMap<PathBuf, i64> = BTreeMap::new();
    let mut needed = snapshot.files(log)?.to_vec();
    for (version, commit_millis) in log.list()?.times_millis() {
        context.check_cancelled()?;
        for action in log.actions(version)? {
            if version > snapshot.version {
                needed.extend(action.add);
                continue;
            }
            let Some(file) = action.remove.or(action.cdc) else { continue };
            for path in paths_of(&file)? {
                let millis = file.deletion_timestamp.unwrap_or(commit_millis);
                released
                    .entry(path)
                    .and_modify(|known| *known = millis.max(*known))
                    .or_insert(millis);
            }
        }
    }
    for file in &needed {
        for path in paths_of(file)? {
            released.remove(&path);
        }
    }

    // A clone's log names files in another table's folder, which are not its own to delete.
    let is_own = |path: &PathBuf| {
        path.starts_with(&log.location)
            && !path.components().any(|part| part == Component::ParentDir)
    };
    let expired: Vec<PathBuf> = released
        .into_iter()
        .filter(|(path, millis)| *millis <= cutoff && is_own(path))
        .map(|(path, _)| path)
        .collect();
    if !is_dry_run {
        log.storage().remove_files(&expired).map_err(file_error)?;
        return Report::new("path string", vec![vec![uri(&log.location).into()]]);
    }
    let are_there = map_in_parallel(&expired, PARALLEL_REQUESTS, |path| log.storage().exists(path))
        .map_err(file_error)?;
    let remaining = expired.iter().zip(are_there).filter(|(_, is_there)| *is_there);
    Report::new("path string", remaining.map(|(path, _)| vec![uri(path).into()]).collect())
}
