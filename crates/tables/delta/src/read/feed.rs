//! The change feed: a row for each insert, delete and update between two versions.
//!
//! A commit that changes single rows stores those changes in files of their own. For any other, the
//! files that it adds and removes are the changes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use firesteel_tables::{Table, TableContext};
use firesteel_types::{Result, Value, analysis, unsupported};
use foldhash::HashMap;

use super::{Choice, ChosenFiles, Extras, RowChoice, ScannedFile, Scanner};
use crate::definition::Definition;
use crate::log::{Action, File, Log, Snapshot};

pub(crate) fn change_feed(
    context: &dyn TableContext,
    log: &Log,
    latest: &Arc<Snapshot>,
    versions: RangeInclusive<i64>,
) -> Result<Arc<dyn Table>> {
    let shown = log.at_version(*versions.end(), latest)?.definition.clone();
    let shown = if shown.is_within(&latest.definition) { latest.definition.clone() } else { shown };
    let mut definition = log.at_version(*versions.start(), latest)?.definition.clone();
    let times = log.list()?.times_millis();
    let mut files = Vec::new();
    for version in versions {
        context.check_cancelled()?;
        let actions = log.actions(version)?;
        if let Some(metadata) = actions.iter().find_map(|action| action.metadata.clone()) {
            definition = Arc::new(Definition::new(shown.protocol.clone(), metadata)?);
        }
        if !definition.has_change_feed() {
            return Err(analysis!(
                "DELTA_MISSING_CHANGE_DATA",
                "Version {version} has no change feed. Start later, or set the table's property \
                 delta.enableChangeDataFeed for the versions to come."
            ));
        }
        if !definition.is_within(&shown) {
            return Err(analysis!(
                "DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE",
                "A column has been dropped or has changed its type since version {version}. Read \
                 the versions on each side of that change apart."
            ));
        }
        let info = actions.iter().find_map(|action| action.commit_info.as_ref());
        let own_time = info.and_then(|info| info["inCommitTimestamp"].as_i64());
        let millis = own_time.or(times.get(&version).copied());
        for mut change in changes_of(log, &actions)? {
            change
                .attached
                .extend([Value::Int(version), millis.map(|millis| millis * 1000).into()]);
            files.push(change);
        }
    }
    Ok(ChosenFiles::table(Scanner::new(context, log, &shown, Extras::Feed)?, Choice::Listed(files)))
}

/// The files that have one commit's changes, each with their kind, or with null if it stores that.
fn changes_of(log: &Log, actions: &[Action]) -> Result<Vec<ScannedFile>> {
    let change = |file: &File, rows, kind: Value| ScannedFile {
        file: file.clone(),
        rows,
        attached: vec![kind],
    };
    let stored: Vec<_> = actions.iter().filter_map(|action| action.cdc.as_ref()).collect();
    if !stored.is_empty() {
        return Ok(stored.into_iter().map(|file| change(file, None, Value::Null)).collect());
    }

    let removals = || {
        actions.iter().filter_map(|action| action.remove.as_ref()).filter(|file| file.data_change)
    };
    let mut unmatched: HashMap<&str, &File> =
        removals().map(|file| (file.path.as_str(), file)).collect();
    let mut changes = Vec::new();
    for added in
        actions.iter().filter_map(|action| action.add.as_ref()).filter(|file| file.data_change)
    {
        let Some(removed) = unmatched.remove(added.path.as_str()) else {
            changes.push(change(added, None, "insert".into()));
            continue;
        };
        // The file stays, and only its deletion vector has changed.
        let (before, after) = (log.deleted_rows(removed)?, log.deleted_rows(added)?);
        for (rows, kind) in [(&after - &before, "delete"), (&before - &after, "insert")] {
            if !rows.is_empty() {
                changes.push(change(added, Some(RowChoice::Only(rows)), kind.into()));
            }
        }
    }
    for removed in removals().filter(|file| unmatched.contains_key(file.path.as_str())) {
        if removed.size.is_none() || removed.partition_values.is_none() {
            return Err(unsupported!(
                "the change feed of a commit whose writer left out the sizes of removed files"
            ));
        }
        changes.push(change(removed, None, "delete".into()));
    }
    Ok(changes)
}
