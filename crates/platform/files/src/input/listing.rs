//! Turns what a user typed into a list of files.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use super::{Entry, InputFile, Snapshot, is_hidden, pattern};
use crate::commit::is_bookkeeping;
use crate::error::{Error, Kind, Problem};
use crate::identity::simplify;
use crate::remote::is_remote;
use crate::storage::Storage;

/// What a wildcard does with names that start with `_` or `.`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hidden {
    Skipped,
    Matched,
}

impl Storage {
    /// Lists the files that `spec` names: a file, a folder, a glob, a URI, or a comma list.
    ///
    /// - A path that exists is taken literally, whatever characters it has.
    /// - A folder stands for its files. A folder inside it is an error, as in Spark.
    /// - Globs have `*`, `?`, `[a-z]`, `[^a-z]` and `{a,b}`, and a backslash escapes.
    /// - Folders and wildcards pass over names that start with `_` or `.`.
    ///
    /// Each item's files are sorted by name. A missing path, or a glob without a match, is an error.
    pub fn list(&self, spec: impl AsRef<Path>) -> Result<Vec<InputFile>, Error> {
        let spec = spec.as_ref().as_os_str().as_bytes();
        let items = if literal(spec).is_some() { vec![spec] } else { pattern::split_list(spec) };
        if items.iter().any(|item| item.is_empty()) {
            let quoted = format!("{:?}", as_path(spec));
            let problem = Problem::new("an input path is empty", "name a file, a folder or a glob");
            return Err(Error::new(Kind::MissingInput, quoted.as_ref(), problem));
        }
        let mut files = self.snapshot(|snapshot| {
            let mut files = Vec::new();
            for item in &items {
                for entry in snapshot.matches(as_path(item), Hidden::Skipped)? {
                    snapshot.add(entry, &mut files)?;
                }
            }
            Ok::<_, Error>(files)
        })??;
        self.locate(&mut files);
        Ok(files)
    }

    /// The files and folders that one path or glob names. There is at least one.
    pub fn expand(&self, path: &Path) -> Result<Vec<Entry>, Error> {
        self.snapshot(|snapshot| snapshot.matches(path, Hidden::Skipped))?
    }

    /// Gives nothing for a folder, and an error if nothing is there.
    pub fn inspect(&self, path: &Path) -> Result<Option<InputFile>, Error> {
        match is_remote(path) {
            true => Ok(self.remote_entry(path)?.ok_or_else(|| missing_remotely(path))?.file()),
            false => inspect(path),
        }
    }
}

impl Snapshot<'_> {
    /// The files and folders that one path or glob names. There is at least one. As in Spark SQL,
    /// a wildcard matches hidden names too.
    pub fn expand(&self, path: &Path) -> Result<Vec<Entry>, Error> {
        self.matches(path, Hidden::Matched)
    }

    fn matches(&self, path: &Path, hidden: Hidden) -> Result<Vec<Entry>, Error> {
        let entries = match self.storage.remote_uri(path)? {
            Some(uri) => self.remote_matches_of(&uri, hidden)?,
            None => self.local_matches(path, hidden)?,
        };
        for entry in &entries {
            if let Entry::Folder(folder) = entry {
                self.watch(folder)?;
            }
        }
        Ok(entries)
    }

    /// The file or folder at a resolved path. What is missing may be part of a commit under way, so
    /// it looks again after that.
    pub fn entry(&self, path: &Path) -> Result<Entry, Error> {
        let found = match self.storage.inspect(path) {
            Err(error) if error.is_missing_input() => {
                self.watch(path)?;
                self.storage.inspect(path)?
            }
            outcome => outcome?,
        };
        Ok(found.map_or_else(|| Entry::Folder(path.to_owned()), Entry::File).listed_in(self.id))
    }

    fn remote_matches_of(&self, uri: &Path, hidden: Hidden) -> Result<Vec<Entry>, Error> {
        if !pattern::has_wildcards(uri.as_os_str().as_bytes()) {
            return Ok(vec![self.entry(uri)?]);
        }
        if let Some(entry) = self.storage.remote_entry(uri)? {
            return Ok(vec![entry]);
        }
        let matches = self.remote_matches(uri, hidden)?;
        if matches.is_empty() { Err(no_match(uri)) } else { Ok(matches) }
    }

    fn local_matches(&self, item: &Path, hidden: Hidden) -> Result<Vec<Entry>, Error> {
        if let Some(path) = literal(item.as_os_str().as_bytes()) {
            return Ok(vec![self.entry(&absolute(path)?)?]);
        }
        let given = local_path(item)?;
        let path = absolute(given)?;
        if !pattern::has_wildcards(given.as_os_str().as_bytes()) {
            return Ok(vec![self.entry(&path)?]);
        }
        // The part that exists is literal, even if it has braces.
        let base = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("/"));
        let glob = path.strip_prefix(base).unwrap_or(&path).as_os_str().as_bytes();
        let mut matches = Vec::new();
        for choice in pattern::expand_braces(glob) {
            matches.extend(self.walk(base, as_path(&choice), hidden)?);
        }
        if matches.is_empty() {
            return Err(no_match(&path));
        }
        matches.sort();
        matches.dedup();
        matches.iter().map(|path| self.entry(path)).collect()
    }

    fn walk(&self, base: &Path, glob: &Path, hidden: Hidden) -> Result<Vec<PathBuf>, Error> {
        let mut matches = vec![base.to_owned()];
        for component in glob {
            let mut deeper = Vec::new();
            for folder in matches.into_iter().filter(|path| path.is_dir()) {
                self.watch(&folder)?;
                let path = folder.join(component);
                match path.symlink_metadata() {
                    Ok(_) => deeper.push(path),
                    _ if pattern::has_wildcards(component.as_bytes()) => {
                        let pattern = pattern::compile(component);
                        let pattern = pattern.map_err(|problem| Error::invalid(&path, problem))?;
                        let names = names_in(&folder)?.into_iter().filter(|name| {
                            may_match(name, component, hidden)
                                && pattern.matches(&name.to_string_lossy())
                        });
                        deeper.extend(names.map(|name| folder.join(name)));
                    }
                    Err(error) if is_absent(&error) => {}
                    Err(error) => return Err(Error::io("list", &path, error)),
                }
            }
            matches = deeper;
        }
        Ok(matches)
    }

    fn add(&self, entry: Entry, files: &mut Vec<InputFile>) -> Result<(), Error> {
        let folder = match entry {
            Entry::File(file) => {
                files.push(file);
                return Ok(());
            }
            Entry::Folder(folder) => folder,
        };
        for child in self.entries(&folder, &|name| !is_hidden(name))? {
            match child {
                Entry::File(file) => files.push(file),
                Entry::Folder(inner) => {
                    let glob = folder.join("*");
                    let hint = format!("to read one level deeper, use the glob {}", glob.display());
                    let problem = Problem::new("this is a folder inside an input folder", hint);
                    return Err(Error::invalid(&inner, problem));
                }
            }
        }
        Ok(())
    }
}

/// Whether a component of a glob can match `name` at all.
pub(super) fn may_match(name: &OsStr, component: &OsStr, hidden: Hidden) -> bool {
    !is_bookkeeping(name) && (hidden == Hidden::Matched || !is_hidden(name) || is_hidden(component))
}

/// Describes an entry of a local folder. Gives nothing if it has gone since the folder was read.
pub(super) fn local_entry(entry: &fs::DirEntry) -> Result<Option<Entry>, Error> {
    let path = entry.path();
    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        return Ok(Some(Entry::Folder(path)));
    }
    match entry.metadata() {
        Ok(metadata) if metadata.is_file() => {
            Ok(Some(Entry::File(InputFile::new(path, &metadata))))
        }
        Err(error) if is_absent(&error) => Ok(None),
        _ => Ok(Some(inspect(&path)?.map_or(Entry::Folder(path), Entry::File))),
    }
}

fn missing_remotely(path: &Path) -> Error {
    let hint = "check the spelling; a local path needs file:// where fs.defaultFS is set";
    Error::new(Kind::MissingInput, path, Problem::new("this input path does not exist", hint))
}

fn no_match(glob: &Path) -> Error {
    let hint = "check the pattern; wildcards pass over names that start with _ or .";
    Error::new(Kind::MissingInput, glob, Problem::new("this input glob matches no files", hint))
}

/// The local path that `target`, which may be a `file:` URI, names.
pub(crate) fn local_path(target: &Path) -> Result<&Path, Error> {
    let path = pattern::local_path(target.as_os_str().as_bytes());
    path.map(as_path).map_err(|problem| Error::invalid(target, problem))
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

fn literal(item: &[u8]) -> Option<&Path> {
    let readings = [Some(as_path(item)), local_path(as_path(item)).ok()];
    readings.into_iter().flatten().find(|path| path.symlink_metadata().is_ok())
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    let absolute = path::absolute(path).map(|absolute| simplify(&absolute));
    absolute.map_err(|error| Error::io("find the working folder", path, error))
}

/// Gives nothing for a folder.
fn inspect(path: &Path) -> Result<Option<InputFile>, Error> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(Some(InputFile::new(path.to_owned(), &metadata))),
        Ok(metadata) if metadata.is_dir() => Ok(None),
        Ok(_) => {
            let cause = "this is a pipe, socket or device, which a task could not read again";
            Err(Error::invalid(path, Problem::new(cause, "save the data to a file first")))
        }
        Err(error) if is_absent(&error) => {
            let hint = if path.is_symlink() {
                "it is a link whose target is gone"
            } else {
                "check the spelling; a relative path starts from the working folder"
            };
            let problem = Problem::new("this input path does not exist", hint);
            Err(Error::new(Kind::MissingInput, path, problem))
        }
        Err(error) => Err(Error::io("list", path, error)),
    }
}

fn names_in(folder: &Path) -> Result<Vec<OsString>, Error> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
        .map_err(|error| Error::io("list", folder, error))?;
    names.sort();
    Ok(names)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
