//! Carries the folder of `SparkFiles` to executors on other machines.
//!
//! The driver offers each file, and a manifest of them. A task names the manifest, and its executor
//! brings its working folder up to that before the task begins. Files are only ever added.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use firesteel_cluster::{Courier, Depot, Digest, Invitation, because};
use firesteel_engine::{Result, Task};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// The local property with the manifest's digest.
const MANIFEST_PROPERTY: &str = "firesteel.python.files";

#[derive(Serialize, Deserialize)]
enum Item {
    Folder,
    File { digest: String, mode: u32 },
    Link(PathBuf),
}

/// The manifest. A folder sorts before what is in it.
#[derive(Default)]
pub struct Offered(BTreeMap<PathBuf, Item>);

impl Offered {
    pub fn offer(&mut self, depot: &Depot, root: &Path) -> io::Result<String> {
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder))? {
                let entry = entry?;
                let (name, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
                let item = if metadata.is_dir() {
                    folders.extend((entry.file_name() != "__pycache__").then(|| name.clone()));
                    Item::Folder
                } else if self.0.contains_key(&name) {
                    continue;
                } else if metadata.is_symlink() {
                    Item::Link(fs::read_link(entry.path())?)
                } else {
                    let digest = depot.offer_file(&entry.path())?.as_str().to_owned();
                    Item::File { digest, mode: metadata.permissions().mode() }
                };
                self.0.insert(name, item);
            }
        }
        Ok(depot.offer(serde_json::to_vec(&self.0)?.into()).as_str().to_owned())
    }
}

/// The manifests and the names that an executor has.
#[derive(Default)]
struct Installed(Mutex<(BTreeSet<String>, BTreeSet<PathBuf>)>);

pub fn install_for(task: &Task) -> Result<()> {
    let Some(manifest) = task.properties().get(MANIFEST_PROPERTY) else { return Ok(()) };
    let installed = task.kept_by_executor::<Installed>();
    let (manifests, names) = &mut *installed.0.lock();
    if !manifests.contains(manifest) {
        install(manifest, names).map_err(because("cannot fetch the application's files"))?;
        manifests.insert(manifest.clone());
    }
    Ok(())
}

fn install(manifest: &str, names: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    let invitation = Invitation::receive()?.ok_or(io::Error::other("this is not an executor"))?;
    let mut courier = Courier::new(&invitation)?;
    let mut fetch = |digest: String| courier.fetch(&Digest::try_from(digest)?);
    let items: BTreeMap<PathBuf, Item> =
        serde_json::from_slice(&fs::read(fetch(manifest.into())?)?)?;
    for (name, item) in items {
        if names.contains(&name) {
            continue;
        }
        // YARN may have linked a file of the same name.
        let _ = fs::remove_file(&name);
        match item {
            Item::Folder => fs::create_dir_all(&name)?,
            Item::Link(target) => symlink(target, &name)?,
            // A copy, so that no task can change what other applications will get.
            Item::File { digest, mode } => {
                fs::copy(fetch(digest)?, &name)?;
                fs::set_permissions(&name, Permissions::from_mode(mode))?;
            }
        }
        names.insert(name);
    }
    Ok(())
}

/// In a pod that is to become a Rust executor: fetches the driver's binary, and gives its path.
#[pyo3::pyfunction]
pub fn fetch_binary(digest: String) -> pyo3::PyResult<PathBuf> {
    let invitation = Invitation::receive()?.ok_or(io::Error::other("no driver started this"))?;
    Ok(Courier::new(&invitation)?.fetch(&digest.try_into()?)?)
}
