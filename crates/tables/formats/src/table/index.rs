//! Which files a table has, and which of them a scan needs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_files::{Entry, InputFile, Snapshot, Storage, is_remote};
use firesteel_functions::{Env, value_at};
use firesteel_tables::{FormatOptions, FoundFiles, TableContext, file_error};
use firesteel_types::{Error, Field, Result, Value, runtime};
use parking_lot::Mutex;

use super::listing::{Listing, ListingRules, is_visible};
use super::{BadFilePolicy, PartitionFile, PartitionRegistry, TableFolder};

/// Finds a table's files.
pub(super) struct FileIndex {
    /// The files and folders that the table is made of.
    pub(super) roots: Vec<PathBuf>,
    pub(super) partition_fields: Vec<Field>,
    storage: Storage,
    rules: ListingRules,
    env: Env,
    kind: IndexKind,
}

enum IndexKind {
    /// A DataFrame keeps the files that it was made with. After a refresh it has none, and lists
    /// them again.
    Listed(Mutex<Option<Arc<Listing>>>),
    /// A catalog's table is listed for each query, and only as far as the query needs.
    Registered(PartitionRegistry),
}

/// Given each partition column's values and the number of partitions, says which are wanted.
pub(super) type Pruner<'a> = &'a dyn Fn(&[ArrayRef], usize) -> Vec<usize>;

/// Whose files are needed, of the partitions that a scan reads.
#[derive(Clone, Copy)]
pub(super) enum Sampling {
    All,
    /// If listing is costly, only this many are listed, evenly spread.
    AtMost(usize),
}

/// The partitions that a scan reads.
pub(super) struct Selection {
    /// Their positions in `values`.
    pub(super) wanted: Vec<usize>,
    /// For each partition column, its value in each of the table's partitions.
    pub(super) values: Vec<ArrayRef>,
    /// The position and the files of each wanted partition that has been listed.
    pub(super) listed: Vec<(usize, Arc<[InputFile]>)>,
    pub(super) pruned_count: usize,
}

/// At most `count` of `items`, evenly spread from the first to the last.
pub(super) fn spread_sample<T: Clone>(items: &[T], count: usize) -> Vec<T> {
    if items.len() <= count {
        return items.to_vec();
    }
    let gaps = count.saturating_sub(1).max(1);
    (0..count).map(|step| items[step * (items.len() - 1) / gaps].clone()).collect()
}

impl FileIndex {
    /// Lists paths and globs now. A partition column that is `declared` has that name and type.
    pub(super) fn of_paths(
        context: &dyn TableContext,
        paths: &[String],
        options: &FormatOptions,
        declared: &[Field],
    ) -> Result<Self> {
        let rules = ListingRules::new(context, options.chosen())?;
        let list = |snapshot: &Snapshot<'_>| {
            let mut roots = Vec::new();
            for path in paths.iter().chain(options.values.get("path")) {
                roots.extend(snapshot.expand(Path::new(path)).map_err(file_error)?);
            }
            let check = || context.check_cancelled();
            let listing =
                Listing::discover(snapshot, &roots, &rules, declared, &options.env, &check)?;
            Ok::<_, Error>((roots, listing))
        };
        let (roots, listing) = context.storage().snapshot(list).map_err(file_error)??;
        if let Some(stray) = listing.strays.iter().find(|file| file.len > 0) {
            context.warn(&format!(
                "{} is in no partition's folder, so it is not read. Move it into one, or set the \
                 option recursiveFileLookup.",
                stray.path.display()
            ));
        }
        Ok(Self {
            roots: roots.iter().map(|root| root.path().clone()).collect(),
            partition_fields: listing.columns.clone(),
            storage: context.storage().clone(),
            rules,
            env: options.env.clone(),
            kind: IndexKind::Listed(Mutex::new(Some(Arc::new(listing)))),
        })
    }

    /// Lists nothing yet.
    pub(super) fn of_table(
        context: &dyn TableContext,
        folder: &TableFolder,
        options: &FormatOptions,
    ) -> Result<Self> {
        Ok(Self {
            roots: vec![folder.location.clone()],
            partition_fields: folder.partition_fields.clone(),
            storage: context.storage().clone(),
            rules: ListingRules::new(context, options.chosen())?,
            env: options.env.clone(),
            kind: IndexKind::Registered(folder.partitions.clone()),
        })
    }

    /// The position of the partition column that has this name.
    pub(super) fn partition_named(&self, name: &str) -> Option<usize> {
        self.partition_fields
            .iter()
            .position(|field| self.env.settings.same_name(&field.name, name))
    }

    /// Has the next query list the files again.
    pub(super) fn forget_listing(&self) {
        if let IndexKind::Listed(kept) = &self.kind {
            *kept.lock() = None;
        }
    }

    pub(super) fn all_files(&self) -> Result<FoundFiles> {
        let selection = self.select(&|_, count| (0..count).collect(), Sampling::All)?;
        let data = selection.listed.iter().flat_map(|(_, files)| files.iter().cloned()).collect();
        let strays = match &self.kind {
            IndexKind::Listed(kept) => self.kept_listing(kept)?.strays.clone(),
            IndexKind::Registered(_) => Vec::new(),
        };
        Ok(FoundFiles { data, strays })
    }

    /// The partitions that `prune` wants. No other partition's folder is listed.
    pub(super) fn select(&self, prune: Pruner<'_>, sampling: Sampling) -> Result<Selection> {
        match &self.kind {
            IndexKind::Listed(kept) => {
                let listing = self.kept_listing(kept)?;
                let wanted = prune(&listing.values, listing.partitions.len());
                Ok(Selection {
                    listed: wanted
                        .iter()
                        .map(|&position| (position, listing.partitions[position].clone()))
                        .collect(),
                    pruned_count: listing.partitions.len() - wanted.len(),
                    values: listing.values.clone(),
                    wanted,
                })
            }
            IndexKind::Registered(_) if self.partition_fields.is_empty() => {
                let listing = self.list_roots()?;
                let files = listing.partitions.iter().flat_map(|files| files.iter().cloned());
                let listed = vec![(0, files.collect())];
                Ok(Selection { wanted: vec![0], values: Vec::new(), listed, pruned_count: 0 })
            }
            IndexKind::Registered(registry) => self
                .storage
                .snapshot(|snapshot| self.list_partitions(snapshot, registry, prune, sampling))
                .map_err(file_error)?,
        }
    }

    /// The selected files that are not empty, as they are now, each with its partition's values.
    pub(super) fn current_files(
        &self,
        selection: &Selection,
        bad_files: BadFilePolicy,
    ) -> Result<Vec<PartitionFile>> {
        let listed_count: usize = selection.listed.iter().map(|(_, files)| files.len()).sum();
        let is_only_file = listed_count == 1 && selection.pruned_count == 0;
        let mut current = Vec::new();
        for (position, files) in &selection.listed {
            let values: Arc<[Value]> =
                selection.values.iter().map(|column| value_at(column, *position)).collect();
            for listed in files.iter() {
                let file = self.revalidate(listed, is_only_file, bad_files)?;
                if file.len > 0 {
                    current.push(PartitionFile { file, details: values.clone() });
                }
            }
        }
        Ok(current)
    }

    /// A DataFrame's local file as it is now. It fails if the file has gone, or has changed so that
    /// it might not belong with the others. The tasks check a remote file when they open it.
    fn revalidate(
        &self,
        listed: &InputFile,
        is_only_file: bool,
        bad_files: BadFilePolicy,
    ) -> Result<InputFile> {
        if matches!(self.kind, IndexKind::Registered(_)) || is_remote(&listed.path) {
            return Ok(listed.clone());
        }
        let next_step = "Read the path again, or use REFRESH TABLE.";
        let path = listed.path.display();
        match self.storage.inspect(&listed.path) {
            Ok(Some(now)) if now.looks_like(listed) || is_only_file => Ok(now),
            Ok(_) => Err(runtime!(
                "FAILED_READ_FILE.NO_HINT",
                "{path} has changed since it was listed. {next_step}"
            )),
            // The task that meets it reports that it was skipped.
            Err(error) if error.is_missing_input() && bad_files.skips_missing => Ok(listed.clone()),
            Err(error) if error.is_missing_input() => Err(runtime!(
                "FAILED_READ_FILE.FILE_NOT_EXIST",
                "{path} has gone since it was listed. {next_step}"
            )),
            Err(error) => Err(file_error(error)),
        }
    }

    fn kept_listing(&self, kept: &Mutex<Option<Arc<Listing>>>) -> Result<Arc<Listing>> {
        let mut kept = kept.lock();
        if let Some(listing) = &*kept {
            return Ok(listing.clone());
        }
        let mut listing = self.list_roots()?;
        if listing.is_empty() {
            listing = Listing::default();
        } else if listing.columns != self.partition_fields {
            return Err(runtime!(
                "CONFLICTING_PARTITION_COLUMN_NAMES",
                "{} is no longer partitioned as it was. Read the path again.",
                self.roots[0].display()
            ));
        }
        Ok(kept.insert(Arc::new(listing)).clone())
    }

    /// A root that is not there has no files.
    fn list_roots(&self) -> Result<Listing> {
        let list = |snapshot: &Snapshot<'_>| {
            let mut roots = Vec::new();
            for root in &self.roots {
                let entry = match snapshot.entry(root) {
                    Err(error) if error.is_missing_input() => continue,
                    outcome => outcome.map_err(file_error)?,
                };
                if let Entry::Folder(folder) = &entry {
                    snapshot.watch(folder).map_err(file_error)?;
                }
                roots.push(entry);
            }
            let declared = &self.partition_fields;
            Listing::discover(snapshot, &roots, &self.rules, declared, &self.env, &|| Ok(()))
        };
        self.storage.snapshot(list).map_err(file_error)?
    }

    fn list_partitions(
        &self,
        snapshot: &Snapshot<'_>,
        registry: &PartitionRegistry,
        prune: Pruner<'_>,
        sampling: Sampling,
    ) -> Result<Selection> {
        // A save registers its partitions before it commits, so the registry is read second.
        let location = &self.roots[0];
        snapshot.watch(location).map_err(file_error)?;
        let partitions = registry.typed(&self.partition_fields, &self.env)?;
        let wanted = prune(&partitions.values, partitions.folders.len());

        let sampled = match sampling {
            Sampling::All => wanted.clone(),
            Sampling::AtMost(count) => spread_sample(&wanted, count),
        };
        let folders: Vec<PathBuf> =
            sampled.iter().map(|&position| location.join(&partitions.folders[position])).collect();
        let accepted_files = |entries: Vec<Entry>| {
            let files = entries.into_iter().filter_map(Entry::file);
            files.filter(|file| self.rules.accepts(file)).collect()
        };
        let entries = snapshot.list_each(&folders, is_visible).map_err(file_error)?;
        Ok(Selection {
            listed: sampled.into_iter().zip(entries.into_iter().map(accepted_files)).collect(),
            pruned_count: partitions.folders.len() - wanted.len(),
            values: partitions.values.clone(),
            wanted,
        })
    }
}
