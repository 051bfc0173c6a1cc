//! This machine's file system, as the commit protocol sees it.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{CWD, RenameFlags, listxattr, renameat_with};
use rustix::io::Errno;

use super::volume::{Found, Owner, Volume, if_present};
use crate::output::random_id;
use crate::remote::Status;
use crate::transient::KEEP;

const SET_GROUP_ID: u32 = 0o2000;

pub(crate) struct Local;

impl Volume for Local {
    fn has_folders(&self) -> bool {
        true
    }

    fn look(&self, path: &Path) -> io::Result<Option<Status>> {
        Ok(if_present(path.symlink_metadata())?.as_ref().map(status))
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Found>> {
        let entries = match if_present(fs::read_dir(folder)) {
            // Another user's staging folder is private.
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    && folder.file_name().is_some_and(super::is_bookkeeping) =>
            {
                None
            }
            outcome => outcome?,
        };
        let mut children = Vec::new();
        for entry in entries.into_iter().flatten() {
            let Some(entry) = if_present(entry)? else { break };
            if let Some(metadata) = if_present(entry.metadata())? {
                children.push(Found { path: entry.path(), status: status(&metadata) });
            }
        }
        Ok(children)
    }

    fn read_small(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        if_present(fs::read(file))
    }

    fn create_once(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        let draft = file.with_file_name(format!("draft-{}", random_id()));
        let mut handle = File::create_new(&draft)?;
        handle.write_all(content)?;
        handle.sync_all()?;
        // A link is refused in one step even on NFS, which has no such rename.
        let outcome = match fs::hard_link(&draft, file) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                self.transfer(&draft, file, &[])
            }
            outcome => outcome,
        };
        // A draft that is left behind does no harm.
        let _ = fs::remove_file(&draft);
        outcome?;
        file.parent().map_or(Ok(()), |folder| if_present(self.sync(folder)).map(drop))
    }

    fn create_claim(&self, file: &Path) -> io::Result<Option<File>> {
        let claims = file.parent().ok_or(ErrorKind::InvalidInput)?;
        let target = claims.parent().ok_or(ErrorKind::InvalidInput)?;
        loop {
            match fs::create_dir(claims) {
                Ok(()) => {
                    // Whoever may write to the target must be able to claim it.
                    let _ = fs::set_permissions(claims, fs::metadata(target)?.permissions());
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
            // The last claim to go takes the folder with it.
            if let Some(handle) = if_present(File::create_new(file))? {
                return Ok(rustix::io::retry_on_intr(|| lock(&handle)).is_ok().then_some(handle));
            }
        }
    }

    fn owner_of(&self, claim: &Path) -> io::Result<Owner> {
        // NFS locks only a file that is open for writing.
        let opened = File::options().write(true).open(claim).or_else(|_| File::open(claim));
        let Some(handle) = if_present(opened)? else { return Ok(Owner::Alive) };
        Ok(match handle.try_lock() {
            Ok(()) => Owner::Dead(handle),
            Err(TryLockError::WouldBlock) => Owner::Alive,
            Err(TryLockError::Error(_)) => Owner::Unknown,
        })
    }

    fn stage_marker(&self, staged: &Path, _: &Path) -> io::Result<Vec<String>> {
        // Inodes are reused, and the kernel's own stamps may be several milliseconds coarse.
        let _ = File::create_new(staged)?.set_modified(SystemTime::now());
        Ok(Vec::new())
    }

    fn transfer(&self, from: &Path, to: &Path, _: &[String]) -> io::Result<()> {
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS and others lack the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            outcome => return Ok(outcome?),
        }
        if from.symlink_metadata()?.is_dir() {
            // Take the name, and then replace our own empty folder.
            fs::create_dir(to)?;
            return fs::rename(from, to).inspect_err(|_| drop(fs::remove_dir(to)));
        }
        match self.look(to)? {
            Some(_) => Err(ErrorKind::AlreadyExists.into()),
            None => fs::rename(from, to),
        }
    }

    fn exchange(&self, staged: &Path, target: &Path) -> bool {
        let exchange = || -> io::Result<()> {
            let old = target.symlink_metadata()?;
            if old.is_dir() {
                chown(staged, Some(old.uid()), Some(old.gid()))?;
                fs::set_permissions(staged, old.permissions())?;
            }
            Ok(renameat_with(CWD, staged, CWD, target, RenameFlags::EXCHANGE)?)
        };
        exchange().is_ok()
    }

    fn delete_files(&self, files: &[PathBuf]) -> io::Result<()> {
        files.iter().try_for_each(|file| if_present(fs::remove_file(file)).map(drop))
    }

    fn ensure_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => io::Error::other("a file is in the way of this folder"),
            _ => error,
        })
    }

    fn prune(&self, folder: &Path) {
        let _ = fs::remove_dir(folder);
    }

    fn discard(&self, staging: &Path) -> io::Result<()> {
        if_present(fs::remove_dir_all(staging)).map(drop)
    }

    fn set_kept(&self, staging: &Path, is_kept: bool) -> io::Result<()> {
        let flag = staging.join(KEEP);
        if is_kept { File::create(flag).map(drop) } else { self.delete_files(&[flag]) }
    }

    fn sync(&self, folder: &Path) -> io::Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        match File::open(folder).and_then(|folder| folder.sync_all()) {
            // Some file systems cannot sync a folder, and a drop box cannot be opened.
            Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Otherwise a planted plan could make whoever reads the folder move files elsewhere.
    fn vouch_for(&self, claim: &Path, root: &Path, folders: &[&Path]) -> io::Result<()> {
        let owner = claim.symlink_metadata()?.uid();
        if owner != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other(format!("it belongs to the user with id {owner}")));
        }
        let paths = folders.iter().flat_map(|it| it.ancestors()).map(|it| root.join(it));
        // Joining an empty path adds a slash, behind which a link would be followed.
        match paths.map(|it| PathBuf::from_iter(it.components())).find(|it| it.is_symlink()) {
            Some(link) => Err(io::Error::other(format!("{} is a link", link.display()))),
            None => Ok(()),
        }
    }

    fn width(&self) -> usize {
        1
    }
}

/// Whether a folder that is made beside `target` could take its place and lose nothing. A folder
/// with an access list, or that gives its group to new files, needs those files to be made in it.
pub(crate) fn can_be_exchanged(target: &Path) -> bool {
    let parent = target.parent().and_then(|parent| parent.metadata().ok());
    let (Ok(own), Some(parent)) = (target.metadata(), parent) else { return false };
    let mut names = [0_u8; 1024];
    let has_attributes = match listxattr(target, &mut names[..]) {
        Ok(len) => names[..len]
            .split(|byte| *byte == 0)
            .any(|name| name.starts_with(b"system.") || name.starts_with(b"user.")),
        Err(error) => error == Errno::RANGE,
    };
    own.dev() == parent.dev() && own.mode() & SET_GROUP_ID == 0 && !has_attributes
}

fn lock(file: &File) -> rustix::io::Result<()> {
    rustix::fs::flock(file, rustix::fs::FlockOperation::LockExclusive)
}

fn status(metadata: &Metadata) -> Status {
    let (seconds, nanoseconds) = (metadata.mtime(), metadata.mtime_nsec());
    Status {
        is_folder: metadata.is_dir(),
        len: metadata.len(),
        modified_millis: seconds * 1000 + nanoseconds / 1_000_000,
        tag: Some(format!("{}-{seconds}.{nanoseconds}", metadata.ino())),
        block_size: None,
    }
}
