//! An object store, as the commit protocol sees it. Completing an upload stands in for a rename.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use firesteel_cluster::blocking::wait;
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt, PutMode};

use super::{Objects, convert, parse, status, upload, version_1};
use crate::commit::{Found, Volume};
use crate::output::random_id;
use crate::remote::{FileSystem, Status, key_of, send_all, split};

/// Describes an object that was found by listing `near`.
fn found(near: &Path, object: &ObjectMeta) -> Found {
    Found { path: Path::new(split(near).0).join(object.location.as_ref()), status: status(object) }
}

impl Volume for Objects {
    fn has_folders(&self) -> bool {
        false
    }

    fn look(&self, path: &Path) -> io::Result<Option<Status>> {
        match wait(self.store.head(&parse(key_of(path))?)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(|object| Some(status(&object))).map_err(convert),
        }
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Found>> {
        let listed = wait(self.store.list_with_delimiter(Some(&parse(key_of(folder))?)));
        Ok(listed.map_err(convert)?.objects.iter().map(|object| found(folder, object)).collect())
    }

    fn walk(&self, path: &Path) -> io::Result<Vec<Found>> {
        let inside = self.store.list(Some(&parse(key_of(path))?));
        let inside = inside.map_ok(|object| found(path, &object)).try_collect();
        let mut all: Vec<Found> = wait(inside).map_err(convert)?;
        // An object with the folder's own name would hide it.
        if !key_of(path).is_empty() {
            all.extend(self.look(path)?.map(|status| Found { path: path.to_owned(), status }));
        }
        Ok(all)
    }

    fn read_small(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(wait(self.get(key_of(file)))?.map(|bytes| bytes.to_vec()))
    }

    fn create_once(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        let mode = match self.has_conditional_writes {
            true => PutMode::Create,
            false if self.look(file)?.is_some() => return Err(ErrorKind::AlreadyExists.into()),
            false => PutMode::Overwrite,
        };
        let key = parse(key_of(file))?;
        wait(self.store.put_opts(&key, content.to_vec().into(), mode.into())).map_err(convert)?;
        Ok(())
    }

    fn create_claim(&self, file: &Path) -> io::Result<Option<File>> {
        self.put(key_of(file), Vec::new()).map(|()| None)
    }

    /// It holds a random id, since times are coarse here and all empty objects have the same tag.
    fn stage_marker(&self, staged: &Path, published: &Path) -> io::Result<Vec<String>> {
        let content = format!("{{\"commit\": \"{}\"}}\n", random_id());
        send_all(&mut content.as_bytes(), self.stage(key_of(staged), key_of(published))?)
    }

    fn transfer(&self, _: &Path, to: &Path, receipt: &[String]) -> io::Result<()> {
        wait(upload::complete(self, key_of(to), receipt))
    }

    fn abort_upload(&self, published: &Path, receipt: &[String]) -> io::Result<()> {
        receipt.first().map_or(Ok(()), |id| wait(upload::abort(self, key_of(published), id)))
    }

    fn delete_files(&self, files: &[PathBuf]) -> io::Result<()> {
        self.delete(files.iter().map(|file| key_of(file)))
    }

    fn ensure_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn prune(&self, _: &Path) {}

    fn discard(&self, staging: &Path) -> io::Result<()> {
        upload::abort_noted(self, &self.all_under(key_of(staging))?)
    }

    fn settle_version_1(&self, folder: &Path) -> io::Result<()> {
        match version_1::settle(self, key_of(folder)) {
            // Rights often end at one partition, and so do not reach the table's folder.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            outcome => outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::memory::InMemory;

    use super::*;
    use crate::commit::Commit;
    use crate::{Publication, StagedFile};

    const TARGET: &str = "s3a://bucket/t";
    const STAGING: &str = "s3a://bucket/t/.firesteel-staging-0";

    fn stage(objects: &Objects, name: &str) -> StagedFile {
        let staged = Path::new(STAGING).join(format!("attempt-{name}"));
        let upload = objects.stage(key_of(&staged), &format!("t/{name}")).unwrap();
        let receipt = send_all(&mut &b"new"[..], upload).unwrap();
        StagedFile { staged, name: name.into(), len: 3, receipt }
    }

    #[test]
    fn an_overwrite_whose_upload_is_lost_keeps_the_old_data_and_blocks_nobody() {
        let objects = Objects { store: Arc::new(InMemory::new()), has_conditional_writes: true };
        objects.put("t/old", b"old".into()).unwrap();
        let files = [stage(&objects, "kept"), stage(&objects, "lost")];
        objects.abort_upload(&Path::new(TARGET).join("lost"), &files[1].receipt).unwrap();

        let mut commit = Commit {
            volume: &objects,
            target: Path::new(TARGET),
            staging: Path::new(STAGING),
            publication: &Publication::replace_whole(),
            files: &files,
            needs_recovery: false,
        };
        let message = commit.run().unwrap_err().to_string();
        assert!(message.contains("nothing was saved"), "{message}");
        let mut left = objects.all_under("t").unwrap();
        left.retain(|key| !key.contains("staging"));
        assert_eq!(left, ["t/old"]);
    }
}
