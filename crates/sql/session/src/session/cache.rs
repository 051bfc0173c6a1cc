//! Cached queries. Any later plan that has one of them as a part reads the cache instead.

use std::path::Path;
use std::sync::Arc;

use firesteel_parser::command::StorageLevel;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::Application;
use crate::Relation;
use crate::plan::{ColumnSet, Operator, Plan, Stored, ids};

#[derive(Clone)]
pub(super) struct Entry {
    /// The plan and its columns, with canonical ids.
    key: Arc<(Plan, Vec<u64>)>,
    stored: Arc<Stored>,
}

pub(crate) struct Lookup(Vec<Entry>);

impl Lookup {
    /// A read of a cache, if one has what `plan` gives of the columns that are `wanted`.
    pub(crate) fn substitute(&self, plan: &Plan, wanted: &ColumnSet) -> Option<Plan> {
        let mut candidates = self.0.iter().filter(|entry| entry.key.0.size == plan.size).peekable();
        candidates.peek()?;
        let ((canonical, new_ids), needed) = (plan.canonical(), &plan.output() & wanted);
        let mut attrs = HashMap::default();
        plan.walk(&mut |op| {
            attrs.extend(
                op.defined()
                    .into_iter()
                    .filter(|it| needed.contains(&it.id))
                    .map(|it| (it.id, it.clone())),
            )
        });
        let mut attrs = Vec::from_iter(attrs.into_values());
        attrs.sort_by_key(|attr| attr.id);
        debug_assert_eq!(ids(&attrs), needed);
        candidates.filter(|entry| entry.key.0 == canonical).find_map(|entry| {
            let columns = attrs.iter().map(|attr| {
                Some((attr.clone(), entry.key.1.iter().position(|id| *id == new_ids[&attr.id])?))
            });
            Some(Plan::leaf(Operator::Stored(
                entry.stored.clone(),
                columns.collect::<Option<_>>()?,
            )))
        })
    }
}

impl Application {
    /// While one cache is filled it may read only older ones, so that no two wait for each other.
    pub(super) fn lookup(&self, filling: Option<&Stored>) -> Lookup {
        let caches = self.caches.lock();
        let older = filling.map_or(caches.len(), |own| {
            caches.iter().position(|entry| std::ptr::eq(&*entry.stored, own)).unwrap_or(0)
        });
        Lookup(caches[..older].to_vec())
    }

    pub fn cache(&self, relation: &Relation, level: StorageLevel) {
        let (key, mut caches) = (relation.canonical(), self.caches.lock());
        if !caches.iter().any(|entry| *entry.key == key) {
            let stored = Stored::Cached {
                plan: relation.plan.clone(),
                columns: relation.attrs(),
                level,
                node: Mutex::default(),
            };
            caches.push(Entry { key: Arc::new(key), stored: Arc::new(stored) });
        }
    }

    pub fn storage_level(&self, relation: &Relation) -> Option<StorageLevel> {
        let key = relation.canonical();
        self.caches.lock().iter().find_map(|entry| {
            if let (true, Stored::Cached { level, .. }) = (*entry.key == key, &*entry.stored) {
                Some(*level)
            } else {
                None
            }
        })
    }

    pub fn uncache(&self, relation: &Relation) {
        let key = relation.canonical();
        self.forget(|entry| *entry.key == key, false);
    }

    pub(super) fn clear_caches(&self) {
        self.forget(|_| true, false);
    }

    /// Drops what was cached from files at `path`. With `refills`, the next query caches it again.
    pub(super) fn files_changed(&self, path: &Path, refills: bool) {
        self.forget(
            |entry| {
                entry
                    .key
                    .0
                    .has(|op| matches!(op, Operator::Scan(scan) if overlaps(scan.table.locations(), path)))
            },
            refills,
        );
    }

    fn forget(&self, test: impl Fn(&Entry) -> bool, refills: bool) {
        let chosen = Vec::from_iter(self.caches.lock().iter().filter(|entry| test(entry)).cloned());
        self.caches.lock().retain(|entry| refills || !test(entry));
        for entry in chosen {
            entry.key.0.walk(&mut |op| {
                if let (true, Operator::Scan(scan)) = (refills, op) {
                    scan.table.refresh()
                }
            });
            if let Stored::Cached { node, .. } = &*entry.stored {
                node.lock().take().into_iter().for_each(|node| self.driver.unpersist(&node));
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
