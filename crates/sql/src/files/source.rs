//! A set of files that is a table, and how its columns are found.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_files::{InputFile, Storage};
use firesteel_scalar::formats::Chosen;
use firesteel_syntax::ast::Read;
use firesteel_syntax::{Field, Result, Type, analysis, runtime};

use super::folders::Folder;
use super::listings::Listings;
use super::{Format, Reading, classed, partitions};
use crate::Run;

pub(crate) const MISSING_OPTIONS: &str =
    "modifiedBefore modifiedAfter ignoreCorruptFiles=false ignoreMissingFiles=false";

/// A table is listed anew for each query. Any other source keeps its first listing of each folder.
#[derive(Clone, PartialEq)]
pub(crate) struct Source {
    pub(crate) reading: Arc<Reading>,
    /// Files and folders.
    pub(crate) roots: Vec<PathBuf>,
    /// Folders between this and a root are partitions too.
    pub(super) base: Option<PathBuf>,
    pub(crate) partitions: Vec<Field>,
    /// For a table, the folders that are not its partitions yet. A table without a folder is empty.
    pub(super) unregistered: Option<BTreeSet<PathBuf>>,
    pub(super) listings: Listings,
}

impl Source {
    pub(crate) fn of_table(
        storage: &Storage,
        reading: Reading,
        location: PathBuf,
        partitions: Vec<Field>,
        unregistered: BTreeSet<PathBuf>,
    ) -> Self {
        Self {
            reading: Arc::new(reading),
            roots: vec![location],
            base: None,
            partitions,
            unregistered: Some(unregistered),
            listings: Listings::new(storage, false),
        }
    }

    pub(crate) fn open(run: &Run<'_>, read: &Read) -> Result<Self> {
        let (options, mut roots) = (Chosen(&read.options), Vec::new());
        options.refuse(MISSING_OPTIONS)?;
        let format = Format::named(
            &read.format.clone().unwrap_or(run.session.text("spark.sql.sources.default")),
        )?;
        let listings = Listings::new(run.storage(), true);
        for path in read.paths.iter().map(String::as_str).chain(options.text("path")) {
            let entries = classed(run.storage().expand(Path::new(path)))?;
            listings.note(&entries);
            roots.extend(entries.iter().map(|entry| entry.path().clone()));
        }
        let base = options.text("basePath").map(|base| run.absolute(base)).transpose()?;
        let given = read.schema.as_ref().map(Type::relaxed);
        let mut source = Self {
            reading: Arc::new(Reading::new(run, format, &read.options, Type::record([]))?),
            roots,
            base,
            partitions: Vec::new(),
            unregistered: None,
            listings,
        };
        source.partitions = source.find_partitions(
            given.as_ref().map_or(&[], Type::fields),
            run.session.flag("spark.sql.sources.partitionColumnTypeInference.enabled")?,
        )?;
        let schema = match given {
            Some(schema) => schema,
            None => source.reading.infer(run, &source)?,
        };
        let settings = run.builder.settings();
        settings.check_distinct(schema.fields().iter().map(|it| &it.name))?;
        let stored = schema.fields().iter().filter(|field| {
            !source.partitions.iter().any(|it| settings.same_name(&it.name, &field.name))
        });
        source.reading =
            Arc::new(Reading::new(run, format, &read.options, Type::record(stored.cloned()))?);
        Ok(source)
    }

    pub(super) fn list(&self, path: &Path) -> Result<Arc<Folder>> {
        self.listings.list(path)
    }

    /// What cannot be listed is left for a query to report.
    pub(crate) fn finish_listing(&self) {
        let mut pending = self.roots.clone();
        while let Some(path) = pending.pop() {
            let Ok(folder) = self.list(&path) else { continue };
            pending.extend(
                folder
                    .partitions
                    .iter()
                    .map(|it| &it.0)
                    .chain(folder.others.iter().filter(|_| self.is_recursive()))
                    .cloned(),
            );
        }
    }

    pub(crate) fn forget_listings(&self) {
        self.listings.forget();
    }

    pub(super) fn is_recursive(&self) -> bool {
        Chosen(&self.reading.options).flag("recursiveFileLookup", false).unwrap_or(false)
    }

    /// The partitions that a root's own path names.
    pub(super) fn leading(&self, root: &Path) -> Vec<(String, Option<String>)> {
        let below = self.base.as_ref().and_then(|base| root.strip_prefix(base).ok());
        below
            .into_iter()
            .flatten()
            .filter_map(|name| partitions::parse_name(&name.to_string_lossy()))
            .collect()
    }

    /// It lists one folder of each level. It lists the others only for names that decide a type.
    fn find_partitions(&self, given: &[Field], infers_types: bool) -> Result<Vec<Field>> {
        let Some(first) = self.roots.first().filter(|_| !self.is_recursive()) else {
            return Ok(Vec::new());
        };
        let env = &self.reading.env;
        let mut names = Vec::from_iter(self.leading(first).into_iter().map(|(name, _)| name));
        let (leading, mut path) =
            (names.len(), self.listings.is_folder(first)?.then(|| first.clone()));
        while let Some((inner, name, _)) = path
            .as_deref()
            .map(|it| self.list(it))
            .transpose()?
            .and_then(|it| it.partitions.first().cloned())
        {
            names.push(name);
            path = Some(inner);
        }
        let declared =
            |name: &String| given.iter().find(|field| env.settings.same_name(&field.name, name));
        let mut types = vec![Type::Null; names.len()];
        let undecided = names
            .iter()
            .rposition(|name| infers_types && declared(name).is_none())
            .map_or(0, |last| last + 1);
        let mut level = Vec::new();
        for root in &self.roots {
            level.extend(self.listings.is_folder(root)?.then(|| root.clone()));
            types.iter_mut().zip(self.leading(root)).for_each(|(ty, (_, value))| {
                *ty = partitions::merge(ty, &partitions::type_of(value.as_deref(), env))
            });
        }
        for (at, ty) in types.iter_mut().enumerate().take(undecided).skip(leading) {
            for path in std::mem::take(&mut level) {
                let folder = self.list(&path)?;
                let infer = || {
                    folder.partitions.iter().fold(Type::Null, |known, it| {
                        partitions::merge(&known, &partitions::type_of(it.2.as_deref(), env))
                    })
                };
                *ty = partitions::merge(ty, folder.inferred.lock().get_or_insert_with(infer));
                level.extend(
                    folder
                        .partitions
                        .iter()
                        .take(if at + 1 < undecided { usize::MAX } else { 0 })
                        .map(|it| it.0.clone()),
                );
            }
        }
        let field = |(name, ty): (&String, Type)| {
            declared(name).cloned().unwrap_or_else(|| {
                Field::new(
                    name,
                    if infers_types && ty != Type::Null { ty } else { Type::String },
                    true,
                )
            })
        };
        Ok(names.iter().zip(types).map(field).collect())
    }

    /// The files in a folder of the last level, or the file that is there instead.
    pub(super) fn files_in(&self, path: &Path) -> Result<Vec<InputFile>> {
        if let Some(file) = self.listings.inspect(path)? {
            return Ok(vec![file]);
        }
        let (folder, mut files) = (self.list(path)?, Vec::new());
        let pattern = Chosen(&self.reading.options)
            .text("pathGlobFilter")
            .map(glob::Pattern::new)
            .transpose();
        let pattern = pattern.map_err(|error| {
            analysis!("INVALID_OPTIONS", "The option pathGlobFilter is not a glob: {error}.")
        })?;
        for path in folder.files.iter().filter(|it| {
            pattern.as_ref().is_none_or(|glob| {
                glob.matches(&it.file_name().unwrap_or_default().to_string_lossy())
            })
        }) {
            files.extend(self.listings.inspect(path).map_err(|error| {
                if self.listings.exists(path).unwrap_or(true) { error } else { gone(path) }
            })?);
        }
        if self.is_recursive() {
            for inner in folder.others.iter().chain(folder.partitions.iter().map(|it| &it.0)) {
                files.extend(self.files_in(inner)?);
            }
        } else if let Some((stray, ..)) = folder.partitions.first() {
            return Err(conflict(stray));
        }
        Ok(files)
    }

    /// Whether a write to `path` may change what it has.
    pub(crate) fn overlaps(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| root.starts_with(path) || path.starts_with(root))
    }
}

pub(super) fn gone(path: &Path) -> firesteel_syntax::Error {
    runtime!(
        "FAILED_READ_FILE.FILE_NOT_EXIST",
        "{} has gone since it was listed. Read the path again, or use REFRESH TABLE.",
        path.display()
    )
}

pub(super) fn conflict(path: &Path) -> firesteel_syntax::Error {
    analysis!(
        "CONFLICTING_PARTITION_COLUMN_NAMES",
        "{} is not partitioned as the rest of its table is. Read it by itself, or set recursiveFileLookup.",
        path.display()
    )
}
