//! HDFS, as the commit protocol sees it. It renames in one step, but has no locks.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use firesteel_cluster::blocking::wait;
use hdfs_native::WriteOptions;
use hdfs_native::acl::FsAction;

use super::{Hdfs, convert, path, unless_absent};
use crate::commit::{Found, Volume};
use crate::output::random_id;
use crate::remote::{FileSystem, Status, for_all, key_of, send_all};

impl Hdfs {
    /// It makes no folder, so a process that comes late cannot bring a staging folder back.
    fn create_with(&self, file: &Path, mut content: &[u8]) -> io::Result<Vec<String>> {
        let writer = self.create(key_of(file), WriteOptions::default().create_parent(false))?;
        send_all(&mut content, writer)
    }
}

impl Volume for Hdfs {
    fn has_folders(&self) -> bool {
        true
    }

    fn look(&self, path: &Path) -> io::Result<Option<Status>> {
        self.status(key_of(path))
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Found>> {
        let listed = self.list(key_of(folder))?.into_iter();
        Ok(listed.map(|(name, status)| Found { path: folder.join(name), status }).collect())
    }

    fn read_small(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        let read = async {
            let reader = self.client.read(&path(key_of(file))).await?;
            reader.read_range(0, reader.file_length()).await
        };
        Ok(unless_absent(wait(read))?.map(|bytes| bytes.to_vec()))
    }

    fn create_once(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        let draft = file.with_file_name(format!("draft-{}", random_id()));
        self.create_with(&draft, content)?;
        // A draft that is left behind does no harm.
        self.transfer(&draft, file, &[])
            .inspect_err(|_| drop(self.delete_files(std::slice::from_ref(&draft))))
    }

    fn create_claim(&self, file: &Path) -> io::Result<Option<File>> {
        self.write(key_of(file), &mut io::empty()).map(|()| None)
    }

    /// Its time tells it from earlier markers.
    fn stage_marker(&self, staged: &Path, _: &Path) -> io::Result<Vec<String>> {
        self.create_with(staged, &[])
    }

    fn transfer(&self, from: &Path, to: &Path, _: &[String]) -> io::Result<()> {
        self.rename(key_of(from), key_of(to))
    }

    fn delete_files(&self, files: &[PathBuf]) -> io::Result<()> {
        let delete = async |file: &PathBuf| {
            self.client.delete(&path(key_of(file)), false).await.map_err(convert)
        };
        for_all(files, delete).map(drop)
    }

    fn ensure_folder(&self, folder: &Path) -> io::Result<()> {
        self.make_folder(key_of(folder), 0o777)
    }

    /// A commit cannot be undone here, so what would stop it has to show beforehand.
    fn check_writable(&self, folder: &Path) -> io::Result<()> {
        if self.look(folder)?.is_some_and(|found| !found.is_folder) {
            let cause = format!("{} is a file, and not a folder", folder.display());
            return Err(io::Error::other(cause));
        }
        let folder = path(key_of(folder));
        unless_absent(wait(self.client.check_access(&folder, FsAction::WriteExecute))).map(drop)
    }

    fn prune(&self, folder: &Path) {
        let _ = wait(self.client.delete(&path(key_of(folder)), false));
    }

    fn discard(&self, staging: &Path) -> io::Result<()> {
        self.remove_tree(key_of(staging))
    }
}
