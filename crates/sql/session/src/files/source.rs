//! A set of files that is a table: its columns, and the files that a query of it reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_files::{Entry, InputFile, Snapshot, Storage, is_remote};
use firesteel_functions::formats::Chosen;
use firesteel_functions::value_at;
use firesteel_parser::ast::Read;
use firesteel_types::{Error, Field, Result, Type, Value, runtime};
use parking_lot::Mutex;

use super::listing::{Listing, Rules, is_visible};
use super::{Format, PartitionRegistry, Reading, classed};
use crate::Request;

#[derive(Clone)]
pub(crate) struct Source {
    /// Its schema has a partition column too, if that was found in the files.
    pub(crate) reading: Arc<Reading>,
    /// Files and folders.
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) partitions: Vec<Field>,
    pub(super) storage: Storage,
    rules: Rules,
    index: Index,
}

/// Where a source gets its files from.
#[derive(Clone)]
enum Index {
    /// A DataFrame keeps the files that it was made with. A refresh empties this.
    Frame(Arc<Mutex<Option<Arc<Listing>>>>),
    /// A table is listed for each query, and only as far as the query needs.
    Table(PartitionRegistry),
}

impl Index {
    fn of(listing: Listing) -> Self {
        Self::Frame(Arc::new(Mutex::new(Some(Arc::new(listing)))))
    }
}

/// Given each partition column's values and the number of partitions, says which are wanted.
pub(super) type Pruner<'a> = &'a dyn Fn(&[ArrayRef], usize) -> Vec<usize>;

/// The partitions that a query reads.
pub(super) struct Selection {
    /// The files of each, with its values. It may stop short of `count`.
    pub(super) partitions: Vec<(Arc<[InputFile]>, Vec<Value>)>,
    pub(super) count: usize,
    pub(super) skipped: usize,
}

impl Source {
    pub(crate) fn of_table(
        run: &Request<'_>,
        reading: Reading,
        location: PathBuf,
        partitions: Vec<Field>,
        registry: PartitionRegistry,
    ) -> Result<Self> {
        Ok(Self {
            rules: Rules::new(run, &reading.options)?,
            reading: Arc::new(reading),
            roots: vec![location],
            partitions,
            storage: run.storage().clone(),
            index: Index::Table(registry),
        })
    }

    pub(crate) fn open(run: &Request<'_>, read: &Read) -> Result<Self> {
        let options = Chosen(&read.options);
        let format = Format::named(
            &read.format.clone().unwrap_or(run.session.text("spark.sql.sources.default")),
        )?;
        let reading = Reading::new(run, format, &read.options, Type::record([]))?;
        let rules = Rules::new(run, &read.options)?;
        let given = read.schema.as_ref().map(Type::relaxed);
        let declared = given.as_ref().map_or(&[][..], Type::fields);

        let (roots, listing) = classed(run.storage().snapshot(|snapshot| {
            let mut roots = Vec::new();
            for path in read.paths.iter().map(String::as_str).chain(options.text("path")) {
                roots.extend(classed(snapshot.expand(Path::new(path)))?);
            }
            let (env, check) = (&reading.env, || run.check_cancelled());
            let listing = Listing::discover(snapshot, &roots, &rules, declared, env, &check)?;
            Ok::<_, Error>((roots, listing))
        }))??;
        if let Some(stray) = listing.strays.iter().find(|file| file.len > 0) {
            run.warn(&format!(
                "{} is in no partition's folder, so it is not read. Move it into one, or set the \
                 option recursiveFileLookup.",
                stray.path.display()
            ));
        }
        let mut source = Self {
            reading: Arc::new(reading),
            roots: roots.iter().map(|root| root.path().clone()).collect(),
            partitions: listing.columns.clone(),
            storage: run.storage().clone(),
            rules,
            index: Index::of(listing),
        };

        let settings = run.builder.settings();
        settings.check_distinct(declared.iter().map(|it| &it.name))?;
        let reading = if given.is_some() {
            let stored = declared.iter().filter(|field| source.partition_named(field).is_none());
            source.reading.with_schema(Type::record(stored.cloned()))?
        } else {
            source.reading.infer(run, &source.without_partitions()?)?
        };
        settings.check_distinct(reading.schema.fields().iter().map(|it| &it.name))?;
        source.reading = Arc::new(reading);
        Ok(source)
    }

    /// All of its files as if they were in one folder, which is what a schema is inferred from.
    /// With a `basePath`, Spark leaves out the files beside the partitions.
    fn without_partitions(&self) -> Result<Self> {
        if self.rules.base.is_some() {
            return Ok(self.clone());
        }
        let index = Index::of(Listing::unpartitioned(self.files()?));
        Ok(Self { partitions: Vec::new(), index, ..self.clone() })
    }

    /// The position of the partition column that has the name of `field`.
    pub(crate) fn partition_named(&self, field: &Field) -> Option<usize> {
        let settings = &self.reading.env.settings;
        self.partitions.iter().position(|it| settings.same_name(&it.name, &field.name))
    }

    /// Has the next query list the files again.
    pub(crate) fn forget_listings(&self) {
        if let Index::Frame(kept) = &self.index {
            *kept.lock() = None;
        }
    }

    pub(crate) fn files(&self) -> Result<Vec<InputFile>> {
        if let Index::Frame(kept) = &self.index {
            return Ok(self.kept_listing(kept)?.files().cloned().collect());
        }
        let selection = self.select(&|_, count| (0..count).collect(), usize::MAX)?;
        Ok(selection.partitions.iter().flat_map(|(files, _)| files.iter().cloned()).collect())
    }

    /// The first that is not empty. As in Spark, Parquet's schema is that of the least path.
    pub(super) fn first_file(&self) -> Result<Option<InputFile>> {
        let mut files = self.files()?.into_iter().filter(|file| file.len > 0);
        Ok(match self.reading.format {
            Format::Parquet => files.min_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str())),
            _ => files.next(),
        })
    }

    /// The partitions that `prune` wants, with the files of the first `most` of them.
    pub(super) fn select(&self, prune: Pruner<'_>, most: usize) -> Result<Selection> {
        match &self.index {
            Index::Frame(kept) => {
                let listing = self.kept_listing(kept)?;
                let wanted = prune(&listing.values, listing.partitions.len());
                let files = wanted.iter().take(most).map(|at| listing.partitions[*at].clone());
                Ok(Selection::new(&wanted, files, &listing.values, listing.partitions.len()))
            }
            Index::Table(_) if self.partitions.is_empty() => {
                let listing = self.list_roots()?;
                let files = listing.partitions.iter().flat_map(|files| files.iter().cloned());
                Ok(Selection::new(&[0], [files.collect()], &[], 1))
            }
            Index::Table(registry) => classed(
                self.storage.snapshot(|snapshot| self.list_table(snapshot, registry, prune, most)),
            )?,
        }
    }

    /// A DataFrame's local file as it is now. It fails if the file has gone, or has changed so that
    /// it might not belong with the others. The tasks check a remote file when they open it.
    pub(super) fn revalidate(&self, listed: &InputFile, has_others: bool) -> Result<InputFile> {
        if self.is_a_table() || is_remote(&listed.path) {
            return Ok(listed.clone());
        }
        let next_step = "Read the path again, or use REFRESH TABLE.";
        let path = listed.path.display();
        let skips_missing = Chosen(&self.reading.options).flag("ignoreMissingFiles", false)?;
        match self.storage.inspect(&listed.path) {
            Ok(Some(now)) if now.looks_like(listed) || !has_others => Ok(now),
            Ok(_) => Err(runtime!(
                "FAILED_READ_FILE.NO_HINT",
                "{path} has changed since it was listed. {next_step}"
            )),
            // The task that meets it reports that it was skipped.
            Err(error) if error.is_missing_input() && skips_missing => Ok(listed.clone()),
            Err(error) if error.is_missing_input() => Err(runtime!(
                "FAILED_READ_FILE.FILE_NOT_EXIST",
                "{path} has gone since it was listed. {next_step}"
            )),
            Err(error) => classed(Err(error)),
        }
    }

    pub(super) fn is_a_table(&self) -> bool {
        matches!(self.index, Index::Table(_))
    }

    fn kept_listing(&self, kept: &Mutex<Option<Arc<Listing>>>) -> Result<Arc<Listing>> {
        let mut kept = kept.lock();
        if let Some(listing) = &*kept {
            return Ok(listing.clone());
        }
        let mut listing = self.list_roots()?;
        if listing.files().next().is_none() {
            listing = Listing::default();
        } else if listing.columns != self.partitions {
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
        classed(self.storage.snapshot(|snapshot| {
            let mut roots = Vec::new();
            for root in &self.roots {
                match snapshot.entry(root) {
                    Err(error) if error.is_missing_input() => {}
                    Ok(Entry::Folder(folder)) => {
                        classed(snapshot.watch(&folder))?;
                        roots.push(Entry::Folder(folder));
                    }
                    outcome => roots.push(classed(outcome)?),
                }
            }
            let env = &self.reading.env;
            Listing::discover(snapshot, &roots, &self.rules, &self.partitions, env, &|| Ok(()))
        }))?
    }

    fn list_table(
        &self,
        snapshot: &Snapshot<'_>,
        registry: &PartitionRegistry,
        prune: Pruner<'_>,
        most: usize,
    ) -> Result<Selection> {
        // A save registers its partitions before it commits, so the registry is read second.
        let location = &self.roots[0];
        classed(snapshot.watch(location))?;
        let typed = registry.typed(&self.partitions, &self.reading.env)?;
        let wanted = prune(&typed.values, typed.folders.len());

        let folders = wanted.iter().take(most).map(|at| location.join(&typed.folders[*at]));
        let listed = classed(snapshot.list_each(&Vec::from_iter(folders), is_visible))?;
        let files = listed.into_iter().map(|entries| {
            entries
                .into_iter()
                .filter_map(Entry::file)
                .filter(|it| self.rules.accepts(it))
                .collect()
        });
        Ok(Selection::new(&wanted, files, &typed.values, typed.folders.len()))
    }
}

impl Selection {
    fn new(
        wanted: &[usize],
        files: impl IntoIterator<Item = Arc<[InputFile]>>,
        values: &[ArrayRef],
        total: usize,
    ) -> Self {
        let values_of = |at: &usize| values.iter().map(|column| value_at(column, *at)).collect();
        let partitions = files.into_iter().zip(wanted.iter().map(values_of)).collect();
        Self { partitions, count: wanted.len(), skipped: total - wanted.len() }
    }
}
