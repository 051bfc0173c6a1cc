//! Matches a glob on a remote file system, listing only the folders that it leads through.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Entry, is_hidden, pattern};
use crate::error::Error;
use crate::remote::split;
use crate::storage::Storage;

impl Storage {
    pub(super) fn remote_entry(&self, path: &Path) -> Result<Option<Entry>, Error> {
        let place = self.place(path)?;
        let status = place.system.status(&place.key).map_err(|it| Error::io("list", path, it))?;
        Ok(status.map(|status| place.entry(path.to_owned(), status)))
    }

    pub(super) fn remote_matches(&self, glob: &Path) -> Result<Vec<Entry>, Error> {
        let ((root, key), mut matches) = (split(glob), Vec::new());
        for choice in pattern::expand_braces(key.as_bytes()) {
            let names = Vec::from_iter(Path::new(OsStr::from_bytes(&choice)));
            let mut level = vec![Entry::Folder(root.into())];
            for (depth, name) in names.iter().enumerate() {
                let is_last = depth + 1 == names.len();
                let deeper = level.iter().map(|entry| match entry {
                    Entry::Folder(folder) => self.step(folder, name, is_last),
                    Entry::File(_) => Ok(Vec::new()),
                });
                level = deeper.collect::<Result<Vec<_>, _>>()?.concat();
            }
            matches.extend(level);
        }
        matches.sort_by(|a, b| a.path().cmp(b.path()));
        matches.dedup_by(|a, b| a.path() == b.path());
        Ok(matches)
    }

    fn step(&self, folder: &Path, name: &OsStr, is_last: bool) -> Result<Vec<Entry>, Error> {
        let path = folder.join(name);
        if !pattern::has_wildcards(name.as_bytes()) {
            let found = if is_last { self.remote_entry(&path)? } else { Some(Entry::Folder(path)) };
            return Ok(Vec::from_iter(found));
        }
        let pattern = pattern::compile(name).map_err(|problem| Error::invalid(&path, problem))?;
        let mut entries = self.remote_entries(folder)?;
        entries.retain(|entry| {
            let found = entry.path().file_name().unwrap_or_default();
            (!is_hidden(found) || is_hidden(name)) && pattern.matches(&found.to_string_lossy())
        });
        Ok(entries)
    }
}
