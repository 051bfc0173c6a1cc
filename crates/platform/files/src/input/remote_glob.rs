//! Matches a glob on a remote file system, listing only the folders that it leads through.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::listing::{Hidden, may_match};
use super::{Entry, Snapshot, pattern};
use crate::error::Error;
use crate::remote::split;
use crate::storage::Storage;

impl Storage {
    pub(super) fn remote_entry(&self, path: &Path) -> Result<Option<Entry>, Error> {
        let place = self.place(path)?;
        let status = place.system.status(&place.key).map_err(|it| Error::io("list", path, it))?;
        Ok(status.map(|status| place.entry(path.to_owned(), status)))
    }
}

impl Snapshot<'_> {
    pub(super) fn remote_matches(&self, glob: &Path, hidden: Hidden) -> Result<Vec<Entry>, Error> {
        let is_literal = |path: &&Path| !pattern::has_wildcards(path.as_os_str().as_bytes());
        glob.ancestors().find(is_literal).map_or(Ok(()), |base| self.watch(base))?;
        let ((root, key), mut matches) = (split(glob), Vec::new());
        for choice in pattern::expand_braces(key.as_bytes()) {
            let names = Vec::from_iter(Path::new(OsStr::from_bytes(&choice)));
            let mut level = vec![Entry::Folder(root.into())];
            for (depth, name) in names.iter().enumerate() {
                let is_last = depth + 1 == names.len();
                let deeper = level.iter().map(|entry| match entry {
                    Entry::Folder(folder) => self.step(folder, name, is_last, hidden),
                    Entry::File(_) => Ok(Vec::new()),
                });
                level = deeper.collect::<Result<Vec<_>, _>>()?.concat();
            }
            matches.extend(level.into_iter().map(|entry| entry.listed_in(self.id)));
        }
        matches.sort_by(|a, b| a.path().cmp(b.path()));
        matches.dedup_by(|a, b| a.path() == b.path());
        Ok(matches)
    }

    fn step(
        &self,
        folder: &Path,
        name: &OsStr,
        is_last: bool,
        hidden: Hidden,
    ) -> Result<Vec<Entry>, Error> {
        let path = folder.join(name);
        if !pattern::has_wildcards(name.as_bytes()) {
            let found =
                if is_last { self.storage.remote_entry(&path)? } else { Some(Entry::Folder(path)) };
            return Ok(Vec::from_iter(found));
        }
        let pattern = pattern::compile(name).map_err(|problem| Error::invalid(&path, problem))?;
        self.watch(folder)?;
        self.entries(folder, &|found| {
            may_match(found, name, hidden) && pattern.matches(&found.to_string_lossy())
        })
    }
}
