//! A commit's plan: its stored form, and how it is carried out.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::MARKER;
use super::claim::ClaimName;
use super::volume::{Volume, if_present};
use crate::output::random_id;
use crate::parallel::map_in_parallel;

/// Starts the name of a verdict, in the staging folder.
pub(super) const VERDICT_PREFIX: &str = "verdict-";
/// A step can fail for a moment because another process is taking the same one.
const ATTEMPTS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(20);

/// What became of a claim. It is stored as JSON.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Commit(Plan),
    Withdrawn,
    /// The second verdict on an object store, once every upload has been completed.
    Published,
}

/// How carrying out a plan has ended.
pub(super) enum Ending {
    Finished,
    /// An object store has lost one of the uploads, so the old data stands.
    RolledBack,
}

/// The steps of a commit, in their order. Names are relative to the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Plan {
    /// Old files that are in the way of new files or folders.
    pub displace: Vec<Name>,
    pub publish: Vec<NewFile>,
    /// The other old files. They go last, so a plan that cannot be finished has lost nothing.
    pub remove: Vec<Name>,
    /// Old folders, innermost first.
    pub prune: Vec<Name>,
    pub marker: NewFile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NewFile {
    /// Relative to the staging folder.
    pub staged: Name,
    pub name: Name,
    /// A marker's is not recorded.
    pub len: Option<u64>,
    pub receipt: Vec<String>,
}

/// A relative path that cannot lead upwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredName", try_from = "StoredName")]
pub(super) struct Name(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredName {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Name> for StoredName {
    fn from(Name(path): Name) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Bytes(path.as_os_str().as_bytes().to_vec()),
        }
    }
}

impl TryFrom<StoredName> for Name {
    type Error = String;

    fn try_from(stored: StoredName) -> Result<Self, String> {
        let path = match stored {
            StoredName::Text(text) => PathBuf::from(text),
            StoredName::Bytes(bytes) => PathBuf::from(OsString::from_vec(bytes)),
        };
        if path.components().all(|part| matches!(part, Component::Normal(_))) {
            Ok(Self(path))
        } else {
            Err(format!("its plan names {}, which is outside of it", path.display()))
        }
    }
}

/// Writes `proposal` as the claim's verdict unless it has one, and gives the verdict that holds.
pub(super) fn decide(
    volume: &dyn Volume,
    staging: &Path,
    claim: &ClaimName,
    proposal: Verdict,
) -> io::Result<Verdict> {
    write_once(volume, &verdict_file(staging, claim), proposal)
}

pub(super) fn verdict_file(staging: &Path, claim: &ClaimName) -> PathBuf {
    staging.join(format!("{VERDICT_PREFIX}{}", claim.id()))
}

/// It fails with `NotFound` only if the staging folder has gone.
fn write_once(volume: &dyn Volume, file: &Path, proposal: Verdict) -> io::Result<Verdict> {
    let content = serde_json::to_vec(&proposal)?;
    let mut attempt = 1;
    loop {
        let error = match volume.create_once(file, &content) {
            Ok(()) => return Ok(proposal),
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(error),
            Err(error) => error,
        };
        // An object store does not repeat a conditional write whose answer was lost, and S3 refuses
        // one while another is on its way. So after any error, only the file can tell.
        if let Some(stored) = volume.read_small(file)? {
            return Ok(serde_json::from_slice(&stored)?);
        }
        if attempt == ATTEMPTS {
            return Err(io::Error::other(error));
        }
        thread::sleep(PAUSE * attempt);
        attempt += 1;
    }
}

/// Takes the target's marker away. Where there are renames, it can be put back.
pub(super) fn retire_marker(
    volume: &dyn Volume,
    staging: &Path,
    claim: &ClaimName,
) -> io::Result<()> {
    let marker = claim.target().join(MARKER);
    if volume.has_folders() {
        retire(volume, &marker, &retired_marker(staging, claim))
    } else {
        volume.delete_files(&[marker])
    }
}

/// Puts back the marker that a withdrawn commit took away, if it can.
pub(super) fn restore_marker(
    volume: &dyn Volume,
    staging: &Path,
    claim: &ClaimName,
) -> io::Result<()> {
    if volume.has_folders() && claim.stands(volume)? {
        retire(volume, &retired_marker(staging, claim), &claim.target().join(MARKER))?;
    }
    Ok(())
}

fn retired_marker(staging: &Path, claim: &ClaimName) -> PathBuf {
    staging.join(format!("old-marker-{}", claim.id()))
}

/// Moves a file, unless it is gone or has been moved already.
pub(super) fn retire(volume: &dyn Volume, from: &Path, to: &Path) -> io::Result<()> {
    match if_present(volume.transfer(from, to, &[])) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome.map(drop).map_err(|error| naming(from, error)),
    }
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Plan {
    /// The folders whose entries change, with those that lead to them. Parents come first.
    pub(super) fn folders(&self) -> BTreeSet<&Path> {
        let published = self.publish.iter().map(|file| &file.name);
        let names = published.chain(&self.displace).chain(&self.remove);
        names.flat_map(|name| name.0.ancestors().skip(1)).collect()
    }

    /// Carries out our own plan.
    pub(super) fn finish(
        &self,
        volume: &dyn Volume,
        staging: &Path,
        claim: &ClaimName,
    ) -> io::Result<Ending> {
        Execution { plan: self, volume, staging, claim, is_ours: true }.run()
    }

    /// Carries out a plan that was found, and so is not trusted.
    pub(super) fn finish_for_another(
        &self,
        volume: &dyn Volume,
        staging: &Path,
        claim: &ClaimName,
    ) -> io::Result<Ending> {
        Execution { plan: self, volume, staging, claim, is_ours: false }.run()
    }

    /// Takes back the steps that were taken. The caller holds the claim's lock, so nobody else is
    /// taking any. If it dies in here, the plan can still be finished.
    pub(super) fn undo(
        &self,
        volume: &dyn Volume,
        staging: &Path,
        target: &Path,
    ) -> io::Result<()> {
        for (name, retired) in numbered(&self.remove, staging, "removed") {
            retire(volume, &retired, &target.join(name))?;
        }
        for file in &self.publish {
            retire(volume, &target.join(&file.name.0), &staging.join(&file.staged.0))?;
        }
        for (name, retired) in numbered(&self.displace, staging, "displaced") {
            let path = target.join(name);
            volume.walk(&path)?.iter().rev().for_each(|made| volume.prune(&made.path));
            retire(volume, &retired, &path)?;
        }
        Ok(())
    }
}

/// Each old file, with the place in the staging folder that it is moved to.
fn numbered<'a>(names: &'a [Name], staging: &Path, prefix: &str) -> Vec<(&'a Path, PathBuf)> {
    let place = |(number, name): (usize, &'a Name)| {
        (name.0.as_path(), staging.join(format!("{prefix}-{number}")))
    };
    names.iter().enumerate().map(place).collect()
}

struct Execution<'a> {
    plan: &'a Plan,
    volume: &'a dyn Volume,
    staging: &'a Path,
    claim: &'a ClaimName,
    is_ours: bool,
}

impl Execution<'_> {
    fn run(&self) -> io::Result<Ending> {
        if self.volume.has_folders() {
            self.persist(|| self.publish_files())?;
        } else {
            // A store can lose an upload: it expires, or its completion is cut short. No old file
            // has gone yet, so the commit can still go either way, and a second verdict says which.
            let published = self.persist(|| self.publish_files());
            let proposal = if published.is_ok() { Verdict::Published } else { Verdict::Withdrawn };
            let file = self.staging.join(format!("{VERDICT_PREFIX}{}-uploads", self.claim.id()));
            if write_once(self.volume, &file, proposal)? == Verdict::Withdrawn {
                return self.roll_back().map(|()| Ending::RolledBack);
            }
        }
        self.persist(|| self.remove_old_files_and_mark())?;
        Ok(Ending::Finished)
    }

    /// Takes `steps` until they succeed, or someone else has ended the commit.
    fn persist(&self, steps: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let mut attempt = 1;
        loop {
            let outcome = match self.volume.look(&self.staged_marker()) {
                // The very last step has been taken.
                Ok(None) => Ok(()),
                Ok(Some(_)) => steps(),
                Err(error) => Err(error),
            };
            if outcome.is_ok() || matches!(self.claim.stands(self.volume), Ok(false)) {
                return Ok(());
            }
            if attempt == ATTEMPTS {
                return outcome;
            }
            thread::sleep(PAUSE * attempt);
            attempt += 1;
        }
    }

    fn staged_marker(&self) -> PathBuf {
        self.staging.join(&self.plan.marker.staged.0)
    }

    fn publish_files(&self) -> io::Result<()> {
        let Self { plan, volume, .. } = *self;
        self.vouch_for(plan.displace.iter())?;
        self.remove(&plan.displace, "displaced")?;

        let new_names = plan.publish.iter().map(|file| &file.name);
        self.vouch_for(new_names.clone())?;
        let folders = BTreeSet::from_iter(new_names.filter_map(|name| name.0.parent()));
        let folders = Vec::from_iter(folders.into_iter().filter(|it| *it != Path::new("")));
        map_in_parallel(&folders, volume.width(), |folder| {
            let folder = self.claim.target().join(folder);
            volume.ensure_folder(&folder).map_err(|error| naming(&folder, error))
        })?;
        map_in_parallel(&plan.publish, volume.width(), |file| self.publish(file)).map(drop)
    }

    fn remove_old_files_and_mark(&self) -> io::Result<()> {
        let Self { plan, volume, staging, .. } = *self;
        let target = self.claim.target();
        self.vouch_for(plan.remove.iter().chain(&plan.prune).chain([&plan.marker.name]))?;
        self.remove(&plan.remove, "removed")?;
        for folder in plan.folders() {
            if_present(volume.sync(&target.join(folder)))?;
        }
        self.publish_marker()?;

        // The commit is complete. Nothing below may fail it.
        plan.prune.iter().for_each(|folder| volume.prune(&target.join(&folder.0)));
        let mut leftovers = vec![self.staged_marker()];
        if !volume.has_folders() {
            // With their notes gone, nobody tries to abort the uploads that were completed.
            leftovers.extend(plan.publish.iter().map(|file| staging.join(&file.staged.0)));
        }
        let _ = volume.delete_files(&leftovers);
        Ok(())
    }

    fn publish_marker(&self) -> io::Result<()> {
        let outcome = self.publish(&self.plan.marker);
        if outcome.is_ok() || self.volume.has_folders() {
            return outcome;
        }
        // The store has lost its upload. Whoever ends the commit first aborts this one too.
        let staged = self.staging.join(format!("marker-{}", random_id()));
        let published = self.claim.target().join(MARKER);
        let receipt = self.volume.stage_marker(&staged, &published)?;
        if self.claim.stands(self.volume)? {
            return self.volume.transfer(&staged, &published, &receipt);
        }
        self.volume.abort_upload(&published, &receipt)?;
        self.volume.delete_files(&[staged])
    }

    /// Aborts the uploads first, so that nobody can complete one afterwards.
    fn roll_back(&self) -> io::Result<()> {
        let Self { plan, volume, claim, .. } = *self;
        let published = |file: &NewFile| claim.target().join(&file.name.0);
        let uploads = Vec::from_iter(plan.publish.iter().chain([&plan.marker]));
        map_in_parallel(&uploads, volume.width(), |file| {
            volume.abort_upload(&published(file), &file.receipt)
        })?;
        // If the claim has gone, the commit has ended, and its true verdict may have gone with it.
        if claim.stands(volume)? {
            volume.delete_files(&Vec::from_iter(plan.publish.iter().map(published)))?;
        }
        Ok(())
    }

    fn vouch_for<'n>(&self, names: impl Iterator<Item = &'n Name>) -> io::Result<()> {
        if self.is_ours {
            return Ok(());
        }
        let folders = BTreeSet::from_iter(names.filter_map(|name| name.0.parent()));
        let claim = self.claim.path();
        self.volume.vouch_for(&claim, self.claim.target(), &Vec::from_iter(folders))?;

        let files = self.plan.publish.iter().chain([&self.plan.marker]);
        let staged = BTreeSet::from_iter(files.filter_map(|file| file.staged.0.parent()));
        self.volume.vouch_for(&claim, self.staging, &Vec::from_iter(staged))
    }

    fn publish(&self, file: &NewFile) -> io::Result<()> {
        let staged = self.staging.join(&file.staged.0);
        let published = self.claim.target().join(&file.name.0);
        let Err(error) = self.volume.transfer(&staged, &published, &file.receipt) else {
            return Ok(());
        };
        let found = self.volume.look(&published)?;
        let is_done = match (found, file.len) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(found), Some(len)) if found.len != len => false,
            _ => !self.volume.has_folders() || self.volume.look(&staged)?.is_none(),
        };
        if is_done { Ok(()) } else { Err(naming(&published, error)) }
    }

    /// Where there are renames, old files move into the staging folder and go with it. A process
    /// that comes late then has nowhere to move a file to.
    fn remove(&self, names: &[Name], prefix: &str) -> io::Result<()> {
        let (volume, target) = (self.volume, self.claim.target());
        if volume.has_folders() {
            let moves = numbered(names, self.staging, prefix);
            map_in_parallel(&moves, volume.width(), |(name, retired)| {
                retire(volume, &target.join(name), retired)
            })?;
        } else if !names.is_empty() && self.claim.stands(volume)? {
            volume.delete_files(&Vec::from_iter(names.iter().map(|name| target.join(&name.0))))?;
        }
        Ok(())
    }
}
