//! Finds the files under some paths, and the partitions that their folders name, as Spark does.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use firesteel_files::{Entry, Glob, InputFile, Snapshot};
use firesteel_functions::Env;
use firesteel_functions::formats::Chosen;
use firesteel_tables::{TableContext, file_error};
use firesteel_types::{Field, Result, Type, Value, analysis, runtime};

use super::partitions::{self, Segment};

/// Folders are listed this many at a time, and a cancelled query stops in between.
const FOLDERS_IN_A_STEP: usize = 4096;

/// Fails once the query has been cancelled.
pub(super) type Check<'a> = &'a dyn Fn() -> Result<()>;

/// The options and settings that decide which files are read, and how their folders are understood.
pub(super) struct ListingRules {
    /// Folders between this and a root are partitions too.
    base: Option<PathBuf>,
    is_recursive: bool,
    name_pattern: Option<Glob>,
    /// This and the next are in microseconds since 1970.
    modified_after: Option<i64>,
    modified_before: Option<i64>,
    infers_types: bool,
    ignores_invalid_paths: bool,
}

/// One state of the files under some paths.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) columns: Vec<Field>,
    /// For each column, its value in each partition.
    pub(super) values: Vec<ArrayRef>,
    /// Each partition's files. Files that are not partitioned count as one partition.
    pub(super) partitions: Vec<Arc<[InputFile]>>,
    /// Files beside the partitions. As in Spark, they help to infer the schema, but are not read.
    pub(super) strays: Vec<InputFile>,
}

/// The files of each folder that has any.
type Tree = BTreeMap<PathBuf, Vec<InputFile>>;

/// Whether a file or folder of this name is data. A partition column's name may start with `_`.
pub(super) fn is_visible(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    let is_hidden = name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'='));
    !is_hidden && !name.ends_with(b"._COPYING_")
}

impl ListingRules {
    pub(super) fn new(context: &dyn TableContext, options: Chosen<'_>) -> Result<Self> {
        let settings = context.settings();
        let instant = |name: &str| {
            let Some(text) = options.text(name) else { return Ok(None) };
            let literal = context.builder().typed_literal(&Type::Timestamp, text).ok();
            match literal.as_ref().and_then(|literal| literal.value()) {
                Some(Value::Int(micros)) => Ok(Some(*micros)),
                _ => Err(analysis!(
                    "INVALID_OPTIONS",
                    "The option {name} is '{text}'. Write it as in 2024-01-31T12:00:00."
                )),
            }
        };
        let name_pattern = options.text("pathGlobFilter").map(Glob::new).transpose();
        let name_pattern = name_pattern.map_err(|cause| {
            analysis!("INVALID_OPTIONS", "The option pathGlobFilter is not a glob: {cause}")
        })?;
        let ignores_invalid_paths = settings.flag("spark.sql.files.ignoreInvalidPartitionPaths")?;
        Ok(Self {
            base: options.text("basePath").map(|base| context.absolute_path(base)).transpose()?,
            is_recursive: options.flag("recursiveFileLookup", false)?,
            name_pattern,
            modified_after: instant("modifiedAfter")?,
            modified_before: instant("modifiedBefore")?,
            infers_types: settings
                .flag("spark.sql.sources.partitionColumnTypeInference.enabled")?,
            ignores_invalid_paths: options
                .flag("ignoreInvalidPartitionPaths", ignores_invalid_paths)?,
        })
    }

    pub(super) fn accepts(&self, file: &InputFile) -> bool {
        let name = file.path.file_name().unwrap_or_default();
        self.name_pattern.as_ref().is_none_or(|pattern| pattern.matches(name))
            && self.modified_after.is_none_or(|limit| file.modified_micros() > limit)
            && self.modified_before.is_none_or(|limit| file.modified_micros() < limit)
    }

    /// The folders above which no name is taken for a partition's.
    fn bases(&self, snapshot: &Snapshot<'_>, roots: &[Entry]) -> Result<Vec<PathBuf>> {
        let Some(base) = &self.base else {
            let folder_of = |root: &Entry| match root {
                Entry::File(file) => {
                    file.path.parent().filter(|_| is_data(file)).map(Path::to_owned)
                }
                Entry::Folder(folder) => Some(folder.clone()),
            };
            return Ok(roots.iter().filter_map(folder_of).collect());
        };
        let refuse = |cause: String| Err(analysis!("INVALID_OPTIONS", "{cause}"));
        if !matches!(snapshot.entry(base), Ok(Entry::Folder(_))) {
            return refuse(format!(
                "The option basePath must be a folder, and {} is not.",
                base.display()
            ));
        }
        match roots.iter().find(|root| !root.path().starts_with(base)) {
            Some(root) => refuse(format!(
                "Wrong basePath: {} is not within {}. Name the table's own folder.",
                root.path().display(),
                base.display()
            )),
            None => Ok(vec![base.clone()]),
        }
    }
}

impl Listing {
    /// Lists everything under `roots`. A partition column that is `declared` has that name and type.
    pub(super) fn discover(
        snapshot: &Snapshot<'_>,
        roots: &[Entry],
        rules: &ListingRules,
        declared: &[Field],
        env: &Env,
        check: Check<'_>,
    ) -> Result<Self> {
        let mut tree = walk(snapshot, roots, check)?;
        let accepted = |mut files: Vec<InputFile>| {
            files.retain(|file| rules.accepts(file));
            files
        };
        if rules.is_recursive {
            return Ok(Self::unpartitioned(accepted(tree.into_values().flatten().collect())));
        }

        let mut bases = rules.bases(snapshot, roots)?;
        bases.sort();
        let mut partitioned = Vec::new();
        let mut tables = Vec::new();
        for folder in tree.keys() {
            let Some((segments, table)) = segments_of(folder, &bases)? else { continue };
            tables.push(table);
            if !segments.is_empty() {
                partitioned.push((folder.clone(), segments));
            }
        }
        if partitioned.is_empty() {
            // Without partitions, folders inside a root are passed over.
            let files_of = |root: &Entry| match root {
                Entry::Folder(folder) => tree.get(folder).cloned().unwrap_or_default(),
                Entry::File(file) => is_data(file).then(|| file.clone()).into_iter().collect(),
            };
            return Ok(Self::unpartitioned(accepted(roots.iter().flat_map(files_of).collect())));
        }
        if !rules.ignores_invalid_paths {
            check_one_table(&tables)?;
        }

        let columns = columns_of(&partitioned, declared, rules.infers_types, env)?;
        let values_of = |(position, column): (usize, &Field)| {
            let texts = partitioned.iter().map(|(_, segments)| segments[position].text.as_str());
            partitions::values(texts, column, env)
        };
        let values = columns.iter().enumerate().map(values_of).collect::<Result<_>>()?;
        let files = partitioned.iter().map(|(folder, _)| tree.remove(folder).unwrap_or_default());
        let partitions = files.map(|files| accepted(files).into()).collect();
        let strays = accepted(tree.into_values().flatten().collect());
        Ok(Self { columns, values, partitions, strays })
    }

    fn unpartitioned(files: Vec<InputFile>) -> Self {
        Self { partitions: vec![files.into()], ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.strays.is_empty() && self.partitions.iter().all(|files| files.is_empty())
    }
}

fn is_data(file: &InputFile) -> bool {
    file.path.file_name().is_some_and(is_visible)
}

/// Lists one level of folders after another, each in parallel.
fn walk(snapshot: &Snapshot<'_>, roots: &[Entry], check: Check<'_>) -> Result<Tree> {
    let mut tree = Tree::new();
    let mut level = Vec::new();
    for root in roots {
        match root {
            Entry::Folder(folder) => level.push(folder.clone()),
            Entry::File(file) if is_data(file) => {
                let folder = file.path.parent().unwrap_or(&file.path);
                tree.entry(folder.to_owned()).or_default().push(file.clone());
            }
            Entry::File(_) => {}
        }
    }
    while !level.is_empty() {
        let mut deeper = Vec::new();
        for folders in level.chunks(FOLDERS_IN_A_STEP) {
            check()?;
            let listed = snapshot.list_each(folders, is_visible).map_err(file_error)?;
            for (folder, entries) in folders.iter().zip(listed) {
                let mut files = Vec::new();
                for entry in entries {
                    match entry {
                        Entry::File(file) => files.push(file),
                        Entry::Folder(inner) => deeper.push(inner),
                    }
                }
                if !files.is_empty() {
                    tree.entry(folder.clone()).or_default().append(&mut files);
                }
            }
        }
        level = deeper;
    }
    if roots.len() > 1 {
        // One root may be inside another.
        for files in tree.values_mut() {
            files.sort_by(|left, right| left.path.cmp(&right.path));
            files.dedup_by(|left, right| left.path == right.path);
        }
    }
    Ok(tree)
}

/// The innermost run of `column=value` names in the path of `folder`, outermost first, and the
/// folder of the table that they belong to. Nothing, for what a Hadoop job has left unfinished.
/// `bases` is sorted.
fn segments_of<'a>(
    folder: &'a Path,
    bases: &[PathBuf],
) -> Result<Option<(Vec<Segment>, &'a Path)>> {
    let mut segments = Vec::new();
    let mut table = folder;
    for current in folder.ancestors() {
        table = current;
        if current.file_name().is_some_and(|name| name.eq_ignore_ascii_case("_temporary")) {
            return Ok(None);
        }
        if bases.binary_search_by(|base| base.as_path().cmp(current)).is_ok() {
            break;
        }
        match Segment::parse(&current.file_name().unwrap_or_default().to_string_lossy()) {
            Some(segment) => segments.push(segment.checked(current)?),
            None if segments.is_empty() => {}
            None => break,
        }
    }
    segments.reverse();
    let table = if segments.is_empty() { folder } else { table };
    Ok(Some((segments, table)))
}

fn check_one_table(tables: &[&Path]) -> Result<()> {
    let lower_case = |path: &Path| path.to_string_lossy().to_lowercase();
    let differs =
        |other: &&&Path| **other != tables[0] && lower_case(other) != lower_case(tables[0]);
    match tables.iter().find(differs) {
        None => Ok(()),
        Some(other) => Err(runtime!(
            "CONFLICTING_DIRECTORY_STRUCTURES",
            "Conflicting directory structures: {} and {} are not partitions of one table. Read \
             each by itself, or set the option basePath or recursiveFileLookup.",
            tables[0].display(),
            other.display()
        )),
    }
}

fn columns_of(
    partitioned: &[(PathBuf, Vec<Segment>)],
    declared: &[Field],
    infers_types: bool,
    env: &Env,
) -> Result<Vec<Field>> {
    let (first_folder, first) = &partitioned[0];
    let same_name = |a: &Segment, b: &Segment| env.settings.same_name(&a.column, &b.column);
    for (folder, segments) in partitioned {
        if segments.len() != first.len()
            || !segments.iter().zip(first).all(|(a, b)| same_name(a, b))
        {
            return Err(runtime!(
                "CONFLICTING_PARTITION_COLUMN_NAMES",
                "{} and {} are not partitioned by the same columns. Read each by itself, or set \
                 the option recursiveFileLookup.",
                first_folder.display(),
                folder.display()
            ));
        }
    }
    env.settings.check_distinct(first.iter().map(|segment| &segment.column))?;
    let column = |(position, segment): (usize, &Segment)| {
        let given =
            declared.iter().find(|field| env.settings.same_name(&field.name, &segment.column));
        given.cloned().unwrap_or_else(|| {
            let texts = partitioned.iter().map(|(_, segments)| segments[position].text.as_str());
            Field::new(&segment.column, partitions::infer_type(texts, infers_types, env), true)
        })
    };
    Ok(first.iter().enumerate().map(column).collect())
}
