//! Turns what a user typed into a list of files.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use super::{Entry, InputFile, is_hidden, pattern};
use crate::error::{Error, Kind, Problem};
use crate::remote::is_remote;
use crate::storage::Storage;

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
        let mut files = Vec::new();
        for item in items {
            for entry in self.expand(as_path(item))? {
                self.add(entry, &mut files)?;
            }
        }
        self.locate(&mut files);
        Ok(files)
    }

    /// The files and folders that one path or glob names. There is at least one.
    pub fn expand(&self, path: &Path) -> Result<Vec<Entry>, Error> {
        let Some(uri) = self.remote_uri(path)? else {
            let entry = |path: PathBuf| {
                let file = inspect(&path)?;
                Ok(file.map_or_else(|| Entry::Folder(path.components().collect()), Entry::File))
            };
            return resolve(path.as_os_str().as_bytes())?.into_iter().map(entry).collect();
        };
        match self.remote_entry(&uri)? {
            Some(entry) => Ok(vec![entry]),
            None if !pattern::has_wildcards(uri.as_os_str().as_bytes()) => {
                Err(missing_remotely(&uri))
            }
            None => {
                Some(self.remote_matches(&uri)?).filter(|all| !all.is_empty()).ok_or(no_match(&uri))
            }
        }
    }

    /// Gives nothing for a folder, and an error if nothing is there.
    pub fn inspect(&self, path: &Path) -> Result<Option<InputFile>, Error> {
        match is_remote(path) {
            true => Ok(self.remote_entry(path)?.ok_or_else(|| missing_remotely(path))?.file()),
            false => inspect(path),
        }
    }

    fn add(&self, entry: Entry, files: &mut Vec<InputFile>) -> Result<(), Error> {
        let path = match entry {
            Entry::File(file) => {
                files.push(file);
                return Ok(());
            }
            Entry::Folder(path) => path,
        };
        let is_shown = |child: &Path| !child.file_name().is_some_and(is_hidden);
        let children: Vec<_> = if is_remote(&path) {
            let entries = self.remote_entries(&path)?.into_iter().filter(|it| is_shown(it.path()));
            entries.map(|entry| (entry.path().clone(), entry.file())).collect()
        } else {
            let paths =
                names_in(&path)?.into_iter().map(|name| path.join(name)).filter(|it| is_shown(it));
            paths
                .map(|child| inspect(&child).map(|file| (child, file)))
                .collect::<Result<_, _>>()?
        };
        for (child, file) in children {
            files.push(file.ok_or_else(|| {
                let hint =
                    format!("to read one level deeper, use the glob {}", path.join("*").display());
                Error::invalid(
                    &child,
                    Problem::new("this is a folder inside an input folder", hint),
                )
            })?);
        }
        Ok(())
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
    path::absolute(path).map_err(|error| Error::io("find the working folder", path, error))
}

/// The existing files and folders that one item of a list names.
fn resolve(item: &[u8]) -> Result<Vec<PathBuf>, Error> {
    if let Some(path) = literal(item) {
        return Ok(vec![absolute(path)?]);
    }
    let path = local_path(as_path(item))?;
    if !pattern::has_wildcards(path.as_os_str().as_bytes()) {
        return Ok(vec![absolute(path)?]);
    }
    // The part that exists is literal, even if it has braces.
    let path = absolute(path)?;
    let base = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("/"));
    let glob = path.strip_prefix(base).unwrap_or(&path).as_os_str().as_bytes();
    let mut matches = Vec::new();
    for choice in pattern::expand_braces(glob) {
        matches.extend(walk(base, as_path(&choice))?);
    }
    if matches.is_empty() {
        return Err(no_match(&path));
    }
    matches.sort();
    matches.dedup();
    Ok(matches)
}

fn walk(base: &Path, glob: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut matches = vec![base.to_owned()];
    for component in glob {
        let mut deeper = Vec::new();
        for folder in matches {
            let path = folder.join(component);
            match path.symlink_metadata() {
                Ok(_) => deeper.push(path),
                _ if pattern::has_wildcards(component.as_bytes()) && folder.is_dir() => {
                    let pattern = pattern::compile(component);
                    let pattern = pattern.map_err(|problem| Error::invalid(&path, problem))?;
                    let names = names_in(&folder)?.into_iter().filter(|name| {
                        (!is_hidden(name) || is_hidden(component))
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
