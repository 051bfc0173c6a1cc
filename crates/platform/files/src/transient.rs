//! A private folder that does not outlive its process, however that ends.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// `read` returns when our end of the pipe closes. It outlasts the signals that end a whole
/// session, and looks again after a pause, since executors may write for a moment after their
/// driver is gone.
const WATCHER_SCRIPT: &str = r#"trap '' HUP INT TERM
PATH="$PATH:/usr/bin:/bin"
read -r _
[ -e "$1/keep-for-recovery" ] && exit
for pause in 1 2 4; do rm -rf -- "$1"; sleep "$pause"; [ -e "$1" ] || exit; done
rm -rf -- "$1""#;

/// While a folder has a file of this name, neither the watcher nor a drop removes it.
pub(crate) const KEEP: &str = "keep-for-recovery";

const REMOVAL_ATTEMPTS: usize = 10;

/// A folder that only its owner can enter. It is removed on drop, or when this process is killed.
///
/// A small `sh` process, in a process group of its own, waits to do the latter. On a system without
/// `/bin/sh` the folder is removed on drop only.
#[derive(Debug)]
pub struct TransientDir {
    path: PathBuf,
    watcher: Option<Child>,
}

impl TransientDir {
    /// Creates `path` and any missing parents. It refuses a path that exists.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        Self::create_unnamed(&path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display()))
        })
    }

    /// The same, but its errors leave the path for the caller to name.
    pub(crate) fn create_unnamed(path: &Path) -> io::Result<Self> {
        let path = path::absolute(path)?;
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        DirBuilder::new().mode(0o700).create(&path)?;
        let mut folder = Self { path, watcher: None };
        match watch(&folder.path) {
            Ok(watcher) => folder.watcher = Some(watcher),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(folder)
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TransientDir {
    fn drop(&mut self) {
        // A cancelled task may still be adding files.
        let attempts = if self.path.join(KEEP).exists() { 0 } else { REMOVAL_ATTEMPTS };
        for _ in 0..attempts {
            match fs::remove_dir_all(&self.path) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                _ => break,
            }
        }
        if let Some(watcher) = &mut self.watcher {
            let _ = watcher.kill();
            let _ = watcher.wait();
        }
    }
}

fn watch(path: &Path) -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHER_SCRIPT, "firesteel-cleanup"]).arg(path).process_group(0);
    // Holding our output open would keep whoever reads it waiting.
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
