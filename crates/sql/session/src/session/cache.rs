//! Cached queries. Any later plan that has one of them as a part reads the cache instead.

use std::path::Path;
use std::sync::Arc;

use firesteel_parser::command::StorageLevel;
use firesteel_plan::{Cache, Operator};

use super::Application;
use crate::Relation;

impl Application {
    /// While one cache is filled it may read only older ones, so that no two wait for each other.
    pub(crate) fn readable_caches(&self, filling: Option<&Cache>) -> Vec<Arc<Cache>> {
        let caches = self.caches.lock();
        let older = filling.map_or(caches.len(), |own| {
            caches.iter().position(|cache| std::ptr::eq(&**cache, own)).unwrap_or(0)
        });
        caches[..older].to_vec()
    }

    pub fn cache(&self, relation: &Relation, level: StorageLevel) {
        let new = Cache::new(relation.plan.clone(), relation.attrs(), level);
        let mut caches = self.caches.lock();
        if !caches.iter().any(|cache| cache.semantics == new.semantics) {
            caches.push(Arc::new(new));
        }
    }

    pub fn storage_level(&self, relation: &Relation) -> Option<StorageLevel> {
        let semantics = relation.semantics();
        let caches = self.caches.lock();
        caches.iter().find(|cache| cache.semantics == semantics).map(|cache| cache.level)
    }

    pub fn uncache(&self, relation: &Relation) {
        let semantics = relation.semantics();
        self.forget(|cache| cache.semantics == semantics, false);
    }

    pub(super) fn clear_caches(&self) {
        self.forget(|_| true, false);
    }

    /// Drops what was cached from files at `path`. With `refills`, the next query caches it again.
    pub(super) fn files_changed(&self, path: &Path, refills: bool) {
        let reads_path = |op: &Operator| matches!(op, Operator::Scan(scan) if overlaps(scan.table.locations(), path));
        self.forget(|cache| cache.plan.has(reads_path), refills);
    }

    fn forget(&self, test: impl Fn(&Cache) -> bool, refills: bool) {
        let chosen: Vec<_> =
            self.caches.lock().iter().filter(|cache| test(cache)).cloned().collect();
        self.caches.lock().retain(|cache| refills || !test(cache));
        for cache in chosen {
            if refills {
                cache.plan.walk(&mut |op| {
                    if let Operator::Scan(scan) = op {
                        scan.table.refresh();
                    }
                });
            }
            let rows = cache.rows.lock().take();
            if let Some(rows) = rows {
                self.driver.unpersist(&rows.node);
            }
        }
    }
}

/// Whether a write to `path` may change what is at `locations`.
fn overlaps(locations: &[std::path::PathBuf], path: &Path) -> bool {
    // A glob may have given many locations, and comparing text costs no system call.
    locations.iter().any(|location| location == path)
        || locations.iter().any(|location| firesteel_files::may_overlap(location, path))
}
