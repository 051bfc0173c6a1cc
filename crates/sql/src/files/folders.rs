//! Lists folders. A listing is kept while its folder's time stays the same, so a query for one
//! partition does not pay for the names of all the others.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use arrow::array::ArrayRef;
use firesteel_scalar::Env;
use firesteel_syntax::{Result, Type, runtime};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::partitions;

const MOST_KEPT: usize = 20_000;

#[derive(Default)]
pub(super) struct Folder {
    pub(super) files: Vec<PathBuf>,
    pub(super) others: Vec<PathBuf>,
    /// The folders named `column=value`, with the column and the value.
    pub(super) partitions: Vec<(PathBuf, String, Option<String>)>,
    pub(super) has_one_column: bool,
    /// What has been made of those values.
    pub(super) inferred: Mutex<Option<Type>>,
    values: Mutex<Option<(Type, Env, ArrayRef)>>,
}

/// Each with its folder's inode and time.
type Listings = HashMap<PathBuf, ((u64, SystemTime), Arc<Folder>)>;

pub(super) fn list(path: &Path) -> Result<Arc<Folder>> {
    static KEPT: LazyLock<Mutex<Listings>> = LazyLock::new(Mutex::default);
    let cannot = |error| runtime!("", "Cannot list {}: {error}", path.display());
    let version =
        fs::metadata(path).and_then(|it| Ok((it.ino(), it.modified()?))).map_err(cannot)?;
    if let Some((_, folder)) = KEPT.lock().get(path).filter(|(known, _)| *known == version) {
        return Ok(folder.clone());
    }
    // A change within one tick of the file system's clock would leave the time as it is.
    let has_fine_ticks =
        version.1.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() > 0);
    let is_settled = version
        .1
        .elapsed()
        .is_ok_and(|age| age > Duration::from_millis(if has_fine_ticks { 50 } else { 3000 }));
    let mut entries = fs::read_dir(path)
        .and_then(|entries| {
            entries
                .map(|it| it.and_then(|it| Ok((it.path(), it.file_type()?))))
                .collect::<Result<Vec<_>, _>>()
        })
        .map_err(cannot)?;
    entries.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    let is_folder = |(path, kind): (PathBuf, fs::FileType)| {
        let is_folder = kind.is_dir() || (kind.is_symlink() && path.is_dir());
        (path, is_folder)
    };
    let folder = Folder::of(entries.into_iter().map(is_folder));
    let (folder, mut kept) = (Arc::new(folder), KEPT.lock());
    if kept.len() == MOST_KEPT {
        kept.clear();
    }
    kept.extend(is_settled.then(|| (path.to_owned(), (version, folder.clone()))));
    Ok(folder)
}

impl Folder {
    /// From paths in order, each with whether it is a folder.
    pub(super) fn of(entries: impl Iterator<Item = (PathBuf, bool)>) -> Self {
        let mut folder = Self::default();
        for (path, is_folder) in entries {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match (is_folder, partitions::parse_name(&name)) {
                _ if name.starts_with('.') || name.ends_with("._COPYING_") => {}
                (true, Some((column, value))) => folder.partitions.push((path, column, value)),
                _ if name.starts_with('_') => {}
                (true, None) => folder.others.push(path),
                (false, _) => folder.files.push(path),
            }
        }
        folder.has_one_column =
            folder.partitions.windows(2).all(|pair| pair[0].1.eq_ignore_ascii_case(&pair[1].1));
        folder
    }

    /// Each partition's value.
    pub(super) fn values(&self, ty: &Type, env: &Env) -> Result<ArrayRef> {
        let mut known = self.values.lock();
        if known.as_ref().is_none_or(|it| (&it.0, &it.1) != (ty, env)) {
            *known = Some((
                ty.clone(),
                env.clone(),
                partitions::typed(self.partitions.iter().map(|it| it.2.as_deref()), ty, env)?,
            ));
        }
        Ok(known.as_ref().expect("it has just been made").2.clone())
    }
}
