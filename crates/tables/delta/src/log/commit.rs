//! Makes the next version of a table.
//!
//! A commit is the creation of one file, which only one writer can do. A writer that loses reads the
//! winner's entry. If that has changed nothing that it depends on, it tries the next number, and
//! otherwise it fails. So the versions are always a serial order of the commits that succeeded.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_parser::ast::Options;
use firesteel_tables::{FileChange, TableContext, file_error};
use firesteel_types::{Error, OrFail, Result, analysis, runtime};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use serde_json::json;
use uuid::Uuid;

use super::{Action, AppVersion, File, Log, Snapshot, now_millis};
use crate::definition::Definition;

const USER_METADATA: &str = "spark.databricks.delta.commitInfo.userMetadata";

/// Says whether any of some files may have rows that were looked for.
type Read = Box<dyn Fn(&[File]) -> bool + Send + Sync>;

/// The version that a request works from, and what it has looked for there.
pub(crate) struct Basis {
    /// There is none before a table's first commit.
    pub(crate) snapshot: Option<Arc<Snapshot>>,
    reads: Mutex<Vec<Read>>,
}

impl Basis {
    pub(super) fn new(snapshot: Option<Arc<Snapshot>>) -> Self {
        Self { snapshot, reads: Mutex::default() }
    }

    /// The version of a table that must exist.
    pub(crate) fn existing(&self, log: &Log) -> Result<Arc<Snapshot>> {
        self.snapshot.clone().ok_or_else(|| log.missing())
    }

    /// Its files. A table that does not exist yet has none.
    pub(crate) fn files(&self, log: &Log) -> Result<Arc<[File]>> {
        self.snapshot.as_ref().map_or(Ok(Arc::default()), |snapshot| snapshot.files(log))
    }

    /// Has a commit fail if another has added or removed files of which `may_matter` is true.
    pub(crate) fn depend_on(&self, may_matter: impl Fn(&[File]) -> bool + Send + Sync + 'static) {
        self.reads.lock().push(Box::new(may_matter));
    }

    pub(crate) fn depend_on_all(&self) {
        self.depend_on(|_| true);
    }

    /// A removal may say less about its file than the addition did, so that is asked if it is known.
    fn depends_on_removed(&self, log: &Log, removals: Vec<File>) -> Result<bool> {
        if removals.is_empty() || self.reads.lock().is_empty() {
            return Ok(false);
        }
        let files = self.files(log)?;
        let known: HashMap<&str, &File> =
            files.iter().map(|file| (file.path.as_str(), file)).collect();
        let described = |removal: File| {
            known.get(removal.path.as_str()).map_or(removal, |file| File::clone(file))
        };
        let removed: Vec<File> = removals.into_iter().map(described).collect();
        Ok(removed.iter().any(|file| file.partition_values.is_none()) || self.depends_on(&removed))
    }

    fn depends_on(&self, files: &[File]) -> bool {
        !files.is_empty() && self.reads.lock().iter().any(|may_matter| may_matter(files))
    }
}

/// What a new version changes.
pub(crate) struct Commit {
    basis: Arc<Basis>,
    /// The table's definition afterwards.
    definition: Arc<Definition>,
    operation: String,
    pub(crate) added: Vec<File>,
    /// These are removals already.
    pub(crate) removed: Vec<File>,
    /// The files of its change feed.
    pub(crate) changes: Vec<File>,
    /// What `DESCRIBE HISTORY` shows of its request.
    pub(crate) parameters: Options,
    /// What it shows of the result.
    pub(crate) metrics: BTreeMap<&'static str, u64>,
    pub(crate) user_metadata: Option<String>,
    pub(crate) app_version: Option<AppVersion>,
    /// Whether it fails if another commit has created the table.
    pub(crate) must_create: bool,
    /// The files that were made for it. They are removed if it is sure to have failed.
    pub(crate) new_paths: Vec<PathBuf>,
}

impl Commit {
    pub(crate) fn new(basis: Arc<Basis>, definition: Arc<Definition>, operation: &str) -> Self {
        Self {
            basis,
            definition,
            operation: operation.to_owned(),
            added: Vec::new(),
            removed: Vec::new(),
            changes: Vec::new(),
            parameters: Options::new(),
            metrics: BTreeMap::new(),
            user_metadata: None,
            app_version: None,
            must_create: false,
            new_paths: Vec::new(),
        }
    }

    pub(crate) fn run(mut self, context: &dyn TableContext, log: &Log) -> Result<()> {
        let base = self.basis.snapshot.clone();
        let mut stored = base.as_ref().map(|snapshot| snapshot.definition.clone());
        let changes_nothing =
            self.added.is_empty() && self.removed.is_empty() && self.app_version.is_none();
        if changes_nothing && stored.as_ref().is_some_and(|stored| **stored == *self.definition) {
            return Ok(());
        }
        if let Some(stored) = &stored
            && self.removed.iter().any(|file| file.data_change)
        {
            stored.check_allows_removal().inspect_err(|_| self.remove_new_files(log))?;
        }
        self.user_metadata =
            self.user_metadata.take().or_else(|| context.settings().chosen(USER_METADATA));

        let mut version = base.as_ref().map_or(0, |snapshot| snapshot.version + 1);
        let mut previous_time = match &base {
            Some(base) if self.definition.has_commit_times() => base.time_millis(log)?,
            _ => 0,
        };
        // After any other error the entry may be there, so its files must stay.
        while !self.try_version(log, version, stored.as_deref(), previous_time)? {
            let check = context.check_cancelled().and_then(|()| {
                let winner = log.actions(version)?;
                self.check_against(log, &winner, version).map(|()| winner)
            });
            for action in check.inspect_err(|_| self.remove_new_files(log))? {
                if action.metadata.is_some() {
                    // The winner has made the same change, so this commit need not.
                    stored = Some(self.definition.clone());
                }
                let time = action.commit_info.and_then(|info| info["inCommitTimestamp"].as_i64());
                previous_time = time.unwrap_or(previous_time);
            }
            version += 1;
        }

        context.files_changed(&log.location, FileChange::Rewritten);
        if version > 0
            && version % self.definition.checkpoint_interval() == 0
            && let Err(error) = log.checkpoint(version)
        {
            context
                .warn(&format!("Version {version} is committed, but has no checkpoint: {error}"));
        }
        Ok(())
    }

    /// `stored` is the definition that the version before has.
    fn try_version(
        &self,
        log: &Log,
        version: i64,
        stored: Option<&Definition>,
        previous_time: i64,
    ) -> Result<bool> {
        let Definition { protocol, metadata, .. } = &*self.definition;
        let mut actions =
            vec![Action { commit_info: Some(self.info(previous_time)), ..Action::default() }];
        if stored.is_none_or(|stored| stored.protocol != *protocol) {
            actions.push(Action { protocol: Some(protocol.clone()), ..Action::default() });
        }
        if stored.is_none_or(|stored| stored.metadata != *metadata) {
            actions.push(Action { metadata: Some(metadata.clone()), ..Action::default() });
        }
        actions.extend(
            self.app_version.iter().map(|it| Action { txn: Some(it.clone()), ..Action::default() }),
        );
        actions.extend(
            self.removed.iter().map(|it| Action { remove: Some(it.clone()), ..Action::default() }),
        );
        actions.extend(
            self.added.iter().map(|it| Action { add: Some(it.clone()), ..Action::default() }),
        );
        actions.extend(
            self.changes.iter().map(|it| Action { cdc: Some(it.clone()), ..Action::default() }),
        );

        let mut entry = Vec::new();
        for action in actions {
            serde_json::to_writer(&mut entry, &action).or_fail()?;
            entry.push(b'\n');
        }
        // An entry that followed nothing would make a log that nobody could read.
        if version > 0 && !log.storage().exists(&log.entry_path(version - 1)).map_err(file_error)? {
            return Err(log.damaged(format!("the entry for version {} has gone", version - 1)));
        }
        log.storage().create_once(&log.entry_path(version), &entry).map_err(file_error)
    }

    fn info(&self, previous_time: i64) -> serde_json::Value {
        let now = now_millis();
        let metrics: BTreeMap<_, _> =
            self.metrics.iter().map(|(name, count)| (name, count.to_string())).collect();
        let mut info = json!({
            "timestamp": now,
            "operation": self.operation,
            "operationParameters": self.parameters,
            "isolationLevel": "Serializable",
            "isBlindAppend": self.removed.is_empty() && self.basis.reads.lock().is_empty(),
            "operationMetrics": metrics,
            "engineInfo": concat!("Firesteel/", env!("CARGO_PKG_VERSION")),
            "txnId": Uuid::new_v4().to_string(),
        });
        if let Some(base) = &self.basis.snapshot {
            info["readVersion"] = base.version.into();
        }
        if let Some(text) = &self.user_metadata {
            info["userMetadata"] = text.as_str().into();
        }
        if self.definition.has_commit_times() {
            info["inCommitTimestamp"] = now.max(previous_time + 1).into();
        }
        info
    }

    /// Fails unless this commit would have been the same if it had started after `winner`.
    fn check_against(&self, log: &Log, winner: &[Action], version: i64) -> Result<()> {
        let conflict = |class: &str, what: &str| -> Error {
            runtime!(
                class,
                "Version {version} of the table has {what} meanwhile. Nothing was changed, so run this again."
            )
        };
        if self.must_create {
            return Err(analysis!(
                "DELTA_PATH_EXISTS",
                "Another writer has just created the table."
            ));
        }
        let own = &self.definition;
        if winner.iter().any(|it| it.protocol.as_ref().is_some_and(|it| *it != own.protocol)) {
            return Err(conflict("DELTA_PROTOCOL_CHANGED", "changed its protocol"));
        }
        if winner.iter().any(|it| it.metadata.as_ref().is_some_and(|it| !it.is_like(&own.metadata)))
        {
            return Err(conflict("DELTA_METADATA_CHANGED", "changed its columns or properties"));
        }
        let app_id = self.app_version.as_ref().map(|own| &own.app_id);
        if winner.iter().any(|it| it.txn.as_ref().is_some_and(|it| Some(&it.app_id) == app_id)) {
            return Err(conflict(
                "DELTA_CONCURRENT_TRANSACTION",
                "had a batch from the same application",
            ));
        }

        let added: Vec<File> =
            winner.iter().filter_map(|it| it.add.clone()).filter(|it| it.data_change).collect();
        if self.basis.depends_on(&added) {
            return Err(conflict(
                "DELTA_CONCURRENT_APPEND",
                "gained rows that this statement would have read",
            ));
        }
        let mut removed: Vec<File> = winner.iter().filter_map(|it| it.remove.clone()).collect();
        let own_paths: HashSet<&str> = self.removed.iter().map(|file| file.path.as_str()).collect();
        if removed.iter().any(|file| own_paths.contains(file.path.as_str())) {
            return Err(conflict(
                "DELTA_CONCURRENT_DELETE_DELETE",
                "lost a file that this statement replaces",
            ));
        }
        removed.retain(|file| file.data_change);
        if self.basis.depends_on_removed(log, removed)? {
            return Err(conflict(
                "DELTA_CONCURRENT_DELETE_READ",
                "lost rows that this statement has read",
            ));
        }
        Ok(())
    }

    fn remove_new_files(&self, log: &Log) {
        // No version names them, so any that stay do no harm.
        let _ = log.storage().remove_files(&self.new_paths);
    }
}
