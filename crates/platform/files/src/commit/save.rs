//! The driver's side of a commit: from the files that tasks have staged to a plan, and through it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::claim::{Claim, ClaimName};
use super::plan::{
    Ending, Name, NewFile, Plan, VERDICT_PREFIX, Verdict, decide, restore_marker, retire_marker,
    verdict_file,
};
use super::volume::{Found, Volume, if_present};
use super::{CLAIMS, COMPLETE, MARKER, NEW_SUFFIX, enclosing, is_bookkeeping, partition};
use crate::output::{Publication, StagedFile};
use crate::parallel::map_in_parallel;

/// A save that has staged nothing for this long is taken to have died.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Commit<'a> {
    pub volume: &'a dyn Volume,
    pub target: &'a Path,
    pub staging: &'a Path,
    pub publication: &'a Publication,
    pub files: &'a [StagedFile],
    /// Set when it has failed after its commit point, so that recovery needs the staging folder.
    pub needs_recovery: bool,
}

/// What the folders that a save replaces hold.
#[derive(Default)]
struct Survey {
    /// Relative to the target, like `folders`.
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    /// Folders inside the target that are the targets of other saves.
    claimed: BTreeSet<PathBuf>,
    /// Other saves' staging folders, and what each holds.
    stagings: BTreeMap<PathBuf, Vec<Found>>,
}

impl Commit<'_> {
    /// Fails with `AlreadyExists` if the target must be new, and is not.
    pub(crate) fn run(&mut self) -> io::Result<()> {
        let volume = self.volume;
        if volume.has_folders() {
            self.lay_out()?;
        }
        let mut neighbours = self.neighbours();
        let mut template = ClaimName::new(volume, self.target, Some(self.staging));
        for folder in enclosing(self.target).chain([self.target]) {
            volume.settle_version_1(folder)?;
        }
        loop {
            if volume.has_folders() && self.install()? {
                return Ok(());
            }
            let folders = Vec::from_iter(neighbours.iter().cloned());
            // The target may be removed while we wait.
            let Some(claim) = if_present(Claim::take(volume, &template, &folders))? else {
                continue;
            };
            let survey = self.survey()?;
            if !survey.claimed.is_subset(&neighbours) {
                neighbours.extend(survey.claimed);
                continue;
            }
            if self.commit_under(claim, &survey)? {
                return Ok(());
            }
            template.double_patience();
        }
    }

    /// Moves the winning files into a folder of their own, as they are to be published.
    fn lay_out(&self) -> io::Result<()> {
        let (volume, complete) = (self.volume, self.staging.join(COMPLETE));
        self.check_staged()?;
        let folders = Vec::from_iter(self.new_folders().into_iter().map(|it| complete.join(it)));
        map_in_parallel(&folders, volume.width(), |folder| volume.ensure_folder(folder))?;
        map_in_parallel(self.files, volume.width(), |file| {
            volume.transfer(&file.staged, &complete.join(&file.name), &[])
        })?;
        volume.stage_marker(&complete.join(MARKER), &self.target.join(MARKER))?;
        folders.iter().try_for_each(|folder| volume.sync(folder))
    }

    fn check_staged(&self) -> io::Result<()> {
        let found = self.volume.children(self.staging)?;
        let lengths = BTreeMap::from_iter(found.iter().map(|it| (&it.path, it.status.len)));
        for file in self.files {
            let cause = match lengths.get(&file.staged) {
                None => "its staged file has been removed".to_owned(),
                // An object store has only a note of the upload.
                Some(len) if self.volume.has_folders() && *len != file.len => {
                    format!("it has {len} bytes, but its task wrote {}", file.len)
                }
                Some(_) => continue,
            };
            return Err(io::Error::other(format!("{}: {cause}", file.name.display())));
        }
        Ok(())
    }

    /// Renames the laid-out folder to the target. Gives false if a folder is there already.
    fn install(&self) -> io::Result<bool> {
        let (volume, complete) = (self.volume, self.staging.join(COMPLETE));
        match volume.look(self.target)? {
            None => {}
            Some(_) if *self.publication == Publication::New => {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Some(found) if found.is_folder => return Ok(false),
            Some(_) if !self.publication.replaces_whole() => {
                return Err(io::Error::other("it is a file, and not a folder"));
            }
            Some(_) if volume.exchange(&complete, self.target) => return self.sync_parents(),
            Some(_) => volume.transfer(self.target, &self.staging.join("replaced"), &[])?,
        }
        self.target.parent().map_or(Ok(()), |parent| volume.ensure_folder(parent))?;

        let outcome = match enclosing(self.target).next() {
            Some(table) => partition::install(volume, self.staging, self.target, table),
            None => volume.transfer(&complete, self.target, &[]),
        };
        match outcome {
            Ok(()) => self.sync_parents(),
            Err(_) if volume.look(self.target)?.is_some() => self.install(),
            Err(error) => Err(error),
        }
    }

    /// Syncs the folders that lead to the target, as far up as any may be new. Gives true.
    fn sync_parents(&self) -> io::Result<bool> {
        let existing = self.staging.parent().unwrap_or(self.target);
        let parents = self.target.ancestors().skip(1);
        for folder in parents.take_while(|folder| folder.starts_with(existing)) {
            self.volume.sync(folder).map_err(|error| {
                let hint = "the files have been published, but may not survive a power cut";
                io::Error::other(format!("{error}\nhint: {hint}"))
            })?;
        }
        Ok(true)
    }

    /// The folders that get files, and those that lead to them, within the target.
    fn new_folders(&self) -> BTreeSet<&Path> {
        let parents = self.files.iter().flat_map(|file| file.name.ancestors().skip(1));
        parents.chain([Path::new("")]).collect()
    }

    /// The folders whose old contents go, within the target.
    fn replaced(&self) -> BTreeSet<&Path> {
        match self.publication {
            Publication::Append => BTreeSet::new(),
            Publication::New => BTreeSet::from([Path::new("")]),
            Publication::Replace(folders) => folders.iter().map(PathBuf::as_path).collect(),
            Publication::ReplaceWritten => {
                self.files.iter().filter_map(|file| file.name.parent()).collect()
            }
        }
    }

    /// The other folders that a save could be committing to while it changes the same files.
    fn neighbours(&self) -> BTreeSet<PathBuf> {
        let replaced = self.replaced().into_iter().flat_map(Path::ancestors);
        let inner = replaced.chain(self.new_folders()).filter(|it| *it != Path::new(""));
        let outer = enclosing(self.target).map(Path::to_owned);
        inner.map(|folder| self.target.join(folder)).chain(outer).collect()
    }

    fn survey(&self) -> io::Result<Survey> {
        let replaced = Vec::from_iter(self.replaced());
        let found = map_in_parallel(&replaced, self.volume.width(), |folder| {
            let is_target = *folder == Path::new("");
            self.volume.walk(&if is_target { self.target.into() } else { self.target.join(folder) })
        })?;
        let mut survey = Survey::default();
        for found in found.into_iter().flatten() {
            let name = found.path.strip_prefix(self.target).map_err(io::Error::other)?;
            let Some(depth) = name.iter().position(is_bookkeeping) else {
                if found.status.is_folder {
                    survey.folders.push(name.to_owned());
                } else {
                    survey.files.push(name.to_owned());
                }
                continue;
            };
            let folder = self.target.join(PathBuf::from_iter(name.iter().take(depth + 1)));
            if folder.ends_with(CLAIMS) {
                survey.claimed.extend(folder.parent().filter(|_| depth > 0).map(Path::to_owned));
            } else if folder != self.staging {
                survey.stagings.entry(folder).or_default().push(found);
            }
        }
        Ok(survey)
    }

    /// Gives false if someone withdrew the claim before the commit point.
    fn commit_under(&mut self, claim: Claim<'_>, survey: &Survey) -> io::Result<bool> {
        let Self { volume, staging, target, .. } = *self;
        if *self.publication == Publication::New && !survey.files.is_empty() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        if self.can_exchange(&claim, survey) && volume.exchange(&staging.join(COMPLETE), target) {
            return self.sync_parents();
        }
        if !volume.has_folders() {
            self.check_staged()?;
        }
        let plan = self.plan(&claim.name, survey)?;
        let folders = Vec::from_iter(plan.folders().into_iter().map(|it| target.join(it)));
        map_in_parallel(&folders, volume.width(), |folder| volume.check_writable(folder))?;

        volume.set_kept(staging, true)?;
        let outcome = match self.pass_commit_point(&claim.name, &plan) {
            Ok(Decision::Committed) => match plan.finish(volume, staging, &claim.name) {
                Ok(Ending::Finished) => Ok(true),
                Ok(Ending::RolledBack) => Err(io::Error::other(
                    "the store did not complete an upload, so nothing was saved\nhint: save it again",
                )),
                Err(error) if claim.is_locked() && self.undo(&claim.name, &plan).is_ok() => {
                    Err(io::Error::other(error))
                }
                Err(error) => return Err(self.leave_to_recovery(claim, &error)),
            },
            Ok(Decision::Withdrawn) => Ok(false),
            Ok(Decision::Failed(error)) => {
                let _ = restore_marker(volume, staging, &claim.name);
                Err(error)
            }
            Err(error) => {
                return Err(self.leave_to_recovery(claim, &error));
            }
        };
        if let Ok(true) = outcome {
            self.sweep(survey);
        }
        let _ = volume.set_kept(staging, false);
        outcome
    }

    /// Swapping whole folders shows even other tools no state in between. But it would take along
    /// the files that other saves have staged in the old folder.
    fn can_exchange(&self, claim: &Claim<'_>, survey: &Survey) -> bool {
        self.publication.replaces_whole()
            && claim.is_locked()
            && !self.staging.starts_with(self.target)
            && survey.stagings.values().all(|contents| is_abandoned(contents))
    }

    fn plan(&self, claim: &ClaimName, survey: &Survey) -> io::Result<Plan> {
        let has_folders = self.volume.has_folders();
        let new_folders = self.new_folders();
        let new_files = BTreeSet::from_iter(self.files.iter().map(|file| file.name.as_path()));
        let (mut displace, mut remove) = (Vec::new(), Vec::new());
        for old in BTreeSet::from_iter(&survey.files) {
            let is_rewritten = new_files.contains(old.as_path());
            if old == Path::new(MARKER) || (is_rewritten && !has_folders) {
                continue;
            }
            let is_in_the_way = is_rewritten || new_folders.contains(old.as_path());
            if is_in_the_way { &mut displace } else { &mut remove }.push(Name(old.clone()));
        }
        let emptied = survey.folders.iter().filter(|it| !new_folders.contains(it.as_path()));
        let prune = BTreeSet::from_iter(emptied).into_iter().rev().cloned().map(Name).collect();

        let new_file = |file: &StagedFile| {
            let staged = match has_folders {
                true => Path::new(COMPLETE).join(&file.name),
                false => file.staged.file_name().unwrap_or_default().into(),
            };
            NewFile {
                staged: Name(staged),
                name: Name(file.name.clone()),
                len: Some(file.len),
                receipt: file.receipt.clone(),
            }
        };
        let publish = self.files.iter().map(new_file).collect();

        let staged = PathBuf::from(format!("marker-{}", claim.id()));
        let receipt =
            self.volume.stage_marker(&self.staging.join(&staged), &self.target.join(MARKER))?;
        let marker =
            NewFile { staged: Name(staged), name: Name(MARKER.into()), len: None, receipt };
        Ok(Plan { displace, publish, remove, prune, marker })
    }

    /// An error means that it is not known on which side of the commit point the save is.
    fn pass_commit_point(&self, claim: &ClaimName, plan: &Plan) -> io::Result<Decision> {
        let Self { volume, staging, target, .. } = *self;
        let propose = || {
            retire_marker(volume, staging, claim)?;
            // Recovery after a power cut starts from the claim.
            if_present(volume.sync(&target.join(CLAIMS)))?;
            volume.sync(target)?;
            decide(volume, staging, claim, Verdict::Commit(plan.clone()))
        };
        match propose() {
            Ok(Verdict::Commit(_)) => Ok(Decision::Committed),
            Ok(_) => Ok(Decision::Withdrawn),
            // The plan may have been stored although the answer was lost.
            Err(error) => match if_present(decide(volume, staging, claim, Verdict::Withdrawn))? {
                Some(Verdict::Commit(_)) => Ok(Decision::Committed),
                _ => Ok(Decision::Failed(error)),
            },
        }
    }

    fn undo(&self, claim: &ClaimName, plan: &Plan) -> io::Result<()> {
        plan.undo(self.volume, self.staging, self.target)?;
        self.volume.delete_files(&[verdict_file(self.staging, claim)])?;
        restore_marker(self.volume, self.staging, claim)
    }

    fn leave_to_recovery(&mut self, claim: Claim<'_>, error: &io::Error) -> io::Error {
        claim.leave();
        self.needs_recovery = true;
        io::Error::other(format!(
            "{error}\nhint: the save was interrupted in its commit, and the next read or save of \
             this path will finish it or withdraw it; read the path before you save these rows again"
        ))
    }

    /// Clears up after other saves that can no longer commit. Those that can are left alone.
    fn sweep(&self, survey: &Survey) {
        for (staging, contents) in &survey.stagings {
            // Where there are folders, a save to a new path stages beside that path. So one that
            // has staged in our target is making a partition of it, and can still commit.
            let needed_a_new_target = !self.volume.has_folders()
                && staging.parent() == Some(self.target)
                && staging.to_string_lossy().ends_with(NEW_SUFFIX);
            // A verdict may be all that stops a slow process from committing after all.
            let has_verdict = contents.iter().any(|found| {
                found
                    .path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .starts_with(VERDICT_PREFIX)
            });
            if is_abandoned(contents) || (needed_a_new_target && !has_verdict) {
                let _ = self.volume.discard(staging);
            }
        }
    }
}

enum Decision {
    Committed,
    /// By another process, which took us for dead.
    Withdrawn,
    /// By ourselves, after this error.
    Failed(io::Error),
}

fn is_abandoned(staged: &[Found]) -> bool {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let limit = now.saturating_sub(ABANDONED_AFTER).as_millis() as i64;
    staged.iter().all(|found| found.status.modified_millis < limit)
}
