//! Claims, which keep two commits to one folder apart, and the recovery of abandoned ones.
//!
//! A process creates its claim and then looks for others. Of any two, at least one sees the other.
//! The younger steps back and the older waits, so they cannot wait for each other.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

use super::plan::{Ending, Verdict, decide, restore_marker};
use super::volume::{Owner, Volume, if_present};
use super::{CLAIMS, STAGING_PREFIX, partition};
use crate::output::random_id;
use crate::parallel::map_in_parallel;
use crate::transient::KEEP;

/// The format of a claim's name and of its verdict.
const VERSION: &str = "v2";
const NO_STAGING: &str = "none";
/// A process that holds its lock for this long has probably been suspended.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A claim is an empty file, so that it appears in one step. Its name says all there is to know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClaimName {
    /// When its owner began to wait, in milliseconds since 1970. The oldest claim goes first.
    since: u64,
    id: String,
    /// How long others should wait before they recover it, in milliseconds.
    patience: u64,
    /// How many folders above the target the staging folder is.
    levels_up: usize,
    /// The staging folder's name after its prefix. A claim that only keeps others out has none.
    staging: Option<String>,
    /// The folder that is claimed.
    target: PathBuf,
}

impl ClaimName {
    /// `staging` is in `target`, or in a folder above it.
    pub(crate) fn new(volume: &dyn Volume, target: &Path, staging: Option<&Path>) -> Self {
        let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let holder = staging.and_then(Path::parent);
        let name = staging.and_then(|it| it.file_name()?.to_str()?.strip_prefix(STAGING_PREFIX));
        Self {
            since: since.as_millis() as u64,
            id: random_id(),
            patience: volume.patience().as_millis() as u64,
            levels_up: target.ancestors().position(|it| Some(it) == holder).unwrap_or(0),
            staging: name.map(str::to_owned),
            target: target.to_owned(),
        }
    }

    fn parse(target: &Path, name: &str) -> Option<Self> {
        let [VERSION, since, id, patience, levels_up, staging] =
            Vec::from_iter(name.split('.'))[..]
        else {
            return None;
        };
        Some(Self {
            since: since.parse().ok()?,
            id: id.to_owned(),
            patience: patience.parse().ok()?,
            levels_up: levels_up.parse().ok()?,
            staging: (staging != NO_STAGING).then(|| staging.to_owned()),
            target: target.to_owned(),
        })
    }

    /// Asks others to wait longer next time, so that even a slow commit gets through in the end.
    pub(super) fn double_patience(&mut self) {
        self.patience = self.patience.saturating_mul(2);
    }

    pub(crate) fn has_staging(&self) -> bool {
        self.staging.is_some()
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn target(&self) -> &Path {
        &self.target
    }

    pub(super) fn path(&self) -> PathBuf {
        self.target.join(CLAIMS).join(self.to_string())
    }

    fn staging(&self) -> Option<PathBuf> {
        let holder = self.target.ancestors().nth(self.levels_up)?;
        Some(holder.join(format!("{STAGING_PREFIX}{}", self.staging.as_ref()?)))
    }

    pub(super) fn stands(&self, volume: &dyn Volume) -> io::Result<bool> {
        Ok(volume.look(&self.path())?.is_some())
    }

    fn remove(&self, volume: &dyn Volume) -> io::Result<()> {
        volume.delete_files(&[self.path()])?;
        volume.prune(&self.target.join(CLAIMS));
        Ok(())
    }
}

impl fmt::Display for ClaimName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { since, id, patience, levels_up, .. } = self;
        let staging = self.staging.as_deref().unwrap_or(NO_STAGING);
        write!(out, "{VERSION}.{since}.{id}.{patience}.{levels_up}.{staging}")
    }
}

/// A claim of our own. Dropping it gives it up.
pub(crate) struct Claim<'a> {
    volume: &'a dyn Volume,
    pub(super) name: ClaimName,
    lock: Option<File>,
    is_left: bool,
}

impl<'a> Claim<'a> {
    /// Waits for a moment when ours is the only claim on the target and on its `neighbours`.
    pub(crate) fn take(
        volume: &'a dyn Volume,
        template: &ClaimName,
        neighbours: &[PathBuf],
    ) -> io::Result<Self> {
        let folders = [std::slice::from_ref(&template.target), neighbours].concat();
        loop {
            let name = ClaimName { id: random_id(), ..template.clone() };
            let lock = volume.create_claim(&name.path())?;
            let claim = Self { volume, name, lock, is_left: false };

            let found = map_in_parallel(&folders, volume.width(), |it| claims_on(volume, it))?;
            let mut rivals = found.concat();
            rivals.retain(|rival| *rival != claim.name);
            if rivals.iter().any(|rival| *rival < claim.name) {
                rivals.retain(|rival| *rival < claim.name);
                drop(claim);
                settle(volume, &rivals)?;
                continue;
            }
            // Whoever claims from now on sees our claim, and so waits for us or steps back.
            settle(volume, &rivals)?;
            // An overwrite may have taken it away with the old folder.
            if claim.name.stands(volume)? {
                return Ok(claim);
            }
        }
    }

    /// Whether nobody can act on this commit while we live.
    pub(super) fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    /// Leaves it standing, for someone else to recover.
    pub(super) fn leave(mut self) {
        self.is_left = true;
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if !self.is_left {
            // If this fails, the next process to meet the claim recovers it.
            let _ = self.name.remove(self.volume);
        }
    }
}

/// The claims that stand on `folder`.
pub(crate) fn claims_on(volume: &dyn Volume, folder: &Path) -> io::Result<Vec<ClaimName>> {
    let files = match volume.children(&folder.join(CLAIMS)) {
        // Rights often end at one partition, and so do not reach the table's folder.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Vec::new(),
        outcome => outcome?,
    };
    let names = files.iter().filter_map(|file| file.path.file_name()?.to_str());
    let parse = |name: &str| {
        ClaimName::parse(folder, name).ok_or_else(|| {
            io::Error::other(format!(
                "{CLAIMS}/{name} is a commit of an unknown format\nhint: use a newer Firesteel"
            ))
        })
    };
    names.filter(|name| name.starts_with('v')).map(parse).collect()
}

/// Waits until each of `claims` is gone, and recovers those that seem to be abandoned.
pub(crate) fn settle(volume: &dyn Volume, claims: &[ClaimName]) -> io::Result<()> {
    let start = Instant::now();
    for claim in claims {
        while claim.stands(volume)? {
            let waited = start.elapsed();
            match volume.owner_of(&claim.path())? {
                Owner::Dead(lock) => recover(volume, claim, Some(lock))?,
                Owner::Unknown if waited > Duration::from_millis(claim.patience) => {
                    recover(volume, claim, None)?
                }
                _ if waited > LONGEST_WAIT => {
                    let cause = format!(
                        "another process has been committing to {} for ten minutes\n\
                         hint: resume that process or end it",
                        claim.target.display()
                    );
                    return Err(io::Error::new(ErrorKind::TimedOut, cause));
                }
                _ => {
                    let pause = waited / 4;
                    thread::sleep(pause.clamp(Duration::from_micros(200), volume.patience() / 25));
                }
            }
        }
    }
    Ok(())
}

/// Recovers the claims on `folder` whose owners are known to be dead, and waits for no others.
pub(crate) fn clear_abandoned(volume: &dyn Volume, folder: &Path) -> io::Result<()> {
    for claim in claims_on(volume, folder)? {
        if let Owner::Dead(lock) = volume.owner_of(&claim.path())? {
            recover(volume, &claim, Some(lock))?;
        }
    }
    volume.prune(&folder.join(CLAIMS));
    Ok(())
}

/// Finishes someone else's commit if it has passed its commit point, and withdraws it if not.
/// `lock` is the claim's, if its owner is known to be dead.
fn recover(volume: &dyn Volume, claim: &ClaimName, lock: Option<File>) -> io::Result<()> {
    try_to_recover(volume, claim, lock.is_some()).map_err(|error| {
        let cause = format!(
            "a save to {} was interrupted, and cannot be finished: {error}\n\
             hint: read it once as the user who saved it, or remove it and save it again",
            claim.target.display()
        );
        io::Error::other(cause)
    })
}

fn try_to_recover(volume: &dyn Volume, claim: &ClaimName, is_dead: bool) -> io::Result<()> {
    if !claim.stands(volume)? {
        return Ok(());
    }
    let Some(staging) = claim.staging() else { return claim.remove(volume) };
    // Without its staging folder, a save can neither have a plan nor write one.
    let verdict = if_present(decide(volume, &staging, claim, Verdict::Withdrawn))?;
    let is_finished_with = match verdict {
        Some(Verdict::Commit(plan)) => {
            // After a rollback, the verdicts stay to tell an owner that is alive.
            matches!(plan.finish_for_another(volume, &staging, claim)?, Ending::Finished)
        }
        _ => {
            restore_marker(volume, &staging, claim)?;
            partition::take_back(volume, &staging, claim)?;
            // An owner that is alive will try again, and needs its files. One that has not yet
            // locked its claim looks dead, but has not yet marked its folder to be kept either.
            is_dead && volume.look(&staging.join(KEEP))?.is_some()
        }
    };
    claim.remove(volume)?;
    if is_finished_with {
        // What stays is hidden, and a later overwrite sweeps it up.
        let _ = volume.discard(&staging);
    }
    Ok(())
}
