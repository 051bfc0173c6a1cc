//! The cache manager. Any later plan that has a cached query as a part reads the cache instead.
//!
//! A cache is emptied, to be filled again by its next reader, when one of its tables has a new
//! version, or when this application writes where its files are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_parser::command::StorageLevel;
use firesteel_plan::{Cache, Operator, Plan};
use firesteel_tables::{FileChange, Table, TableContext, Version, abbreviated_list};

use crate::{Application, Relation};

/// A cached query, and the tables that it reads.
pub(crate) struct CacheEntry {
    cache: Arc<Cache>,
    /// Each table with the version that the cached rows are from.
    tables: Vec<(Arc<dyn Table>, Option<Version>)>,
}

impl CacheEntry {
    /// Records the tables' current versions, and says whether any had changed.
    fn update_versions(&mut self, context: &dyn TableContext) -> bool {
        let mut has_changed = false;
        for (table, cached_version) in &mut self.tables {
            let version = table.version(context);
            has_changed |= version != *cached_version;
            *cached_version = version;
        }
        has_changed
    }

    fn reads(&self, path: &Path) -> bool {
        self.tables.iter().any(|(table, _)| may_overlap(table.locations(), path))
    }
}

impl Application {
    /// Has later queries keep the rows of `relation`, and read them from there.
    pub fn cache(&self, relation: &Relation, level: StorageLevel) {
        self.cache_as(frame_name(relation), relation, level);
    }

    /// The same, with the name that the UI's storage page shows.
    pub(crate) fn cache_as(&self, name: String, relation: &Relation, level: StorageLevel) {
        let cache = Cache::new(name, relation.plan.clone(), relation.attrs(), level);
        let tables = tables_of(&relation.plan).into_iter().map(|table| (table, None)).collect();
        let mut entries = self.caches.lock();
        if !entries.iter().any(|entry| entry.cache.semantics == cache.semantics) {
            entries.push(CacheEntry { cache: Arc::new(cache), tables });
        }
    }

    /// Where the rows of `relation` are kept, if it is cached.
    pub fn storage_level(&self, relation: &Relation) -> Option<StorageLevel> {
        let semantics = relation.semantics();
        let entries = self.caches.lock();
        let entry = entries.iter().find(|entry| entry.cache.semantics == semantics)?;
        Some(entry.cache.level)
    }

    /// Stops caching `relation`, and frees its rows.
    pub fn uncache(&self, relation: &Relation) {
        let semantics = relation.semantics();
        self.remove_caches(|entry| entry.cache.semantics == semantics);
    }

    pub(crate) fn clear_caches(&self) {
        self.remove_caches(|_| true);
    }

    /// The caches that a query may read, none of which has rows of an old version.
    ///
    /// While one cache is `filling` it may read only older ones, so that no two wait for each other.
    pub(crate) fn readable_caches(
        &self,
        context: &dyn TableContext,
        filling: Option<&Cache>,
    ) -> Vec<Arc<Cache>> {
        let mut entries = self.caches.lock();
        let readable_count = match filling {
            Some(own) => {
                entries.iter().position(|entry| std::ptr::eq(&*entry.cache, own)).unwrap_or(0)
            }
            None => entries.len(),
        };
        let mut readable = Vec::new();
        let mut outdated = Vec::new();
        for entry in &mut entries[..readable_count] {
            if entry.update_versions(context) {
                outdated.push(entry.cache.clone());
            }
            readable.push(entry.cache.clone());
        }
        drop(entries);
        for cache in outdated {
            self.free_rows(&cache);
        }
        readable
    }

    pub(crate) fn files_changed(&self, path: &Path, change: FileChange) {
        match change {
            FileChange::Rewritten => self.refresh_caches(|entry| entry.reads(path)),
            FileChange::Removed => self.remove_caches(|entry| entry.reads(path)),
        }
    }

    /// Has the tables of `relation`, and all that is cached from them, be read afresh.
    pub(crate) fn refresh(&self, relation: &Relation) {
        for table in tables_of(&relation.plan) {
            table.refresh();
            self.refresh_caches(|entry| {
                entry.tables.iter().any(|(cached, _)| **cached == *table)
                    || table.locations().iter().any(|location| entry.reads(location))
            });
        }
    }

    fn refresh_caches(&self, is_affected: impl Fn(&CacheEntry) -> bool) {
        let mut caches = Vec::new();
        let mut tables = Vec::new();
        for entry in self.caches.lock().iter().filter(|entry| is_affected(entry)) {
            caches.push(entry.cache.clone());
            tables.extend(entry.tables.iter().map(|(table, _)| table.clone()));
        }
        for table in tables {
            table.refresh();
        }
        for cache in caches {
            self.free_rows(&cache);
        }
    }

    fn remove_caches(&self, is_removed: impl Fn(&CacheEntry) -> bool) {
        let removed: Vec<CacheEntry> =
            self.caches.lock().extract_if(.., |entry| is_removed(entry)).collect();
        for entry in removed {
            self.free_rows(&entry.cache);
        }
    }

    /// A cache's lock is held while its query is planned, so the list's must not be held here.
    fn free_rows(&self, cache: &Cache) {
        let rows = cache.rows.lock().take();
        if let Some(rows) = rows {
            self.driver.unpersist(&rows.node);
        }
    }
}

/// The table of each scan in `plan`.
pub(crate) fn tables_of(plan: &Plan) -> Vec<Arc<dyn Table>> {
    let mut tables = Vec::new();
    plan.walk(&mut |op| {
        if let Operator::Scan(scan) = op {
            tables.push(scan.table.clone());
        }
    });
    tables
}

/// A DataFrame has no name, so it is called after its columns and its first table.
fn frame_name(relation: &Relation) -> String {
    let columns = abbreviated_list(relation.scope.columns.iter().map(|column| &column.name));
    match tables_of(&relation.plan).first() {
        Some(table) => format!("DataFrame {columns} from {}", table.name()),
        None => format!("DataFrame {columns}"),
    }
}

/// Whether a write to `path` may change what is at `locations`.
fn may_overlap(locations: &[PathBuf], path: &Path) -> bool {
    // A glob may have given many locations, and comparing text costs no system call.
    locations.iter().any(|location| location == path)
        || locations.iter().any(|location| firesteel_files::may_overlap(location, path))
}
