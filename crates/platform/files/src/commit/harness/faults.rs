//! A file system that passes every call on, but kills, stalls or fails its writer at one of them.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};

use crate::commit::volume::{Found, Owner, Volume};
use crate::remote::Status;

/// Short, so that writers that are alive are often taken for dead.
const PATIENCE: Duration = Duration::from_millis(40);

/// Each has the number of the call that it comes before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Fault {
    #[default]
    None,
    Kill(usize),
    /// For longer than others are willing to wait.
    Stall(usize),
    Fail(usize),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Faults {
    pub fault: Fault,
    /// Makes a local disk behave like HDFS, where nobody can tell whether a writer is alive.
    pub has_no_locks: bool,
}

/// A call that a writer is about to make.
pub(super) struct Call<'a> {
    pub number: usize,
    /// For a transfer, what it moves.
    pub moves: Option<&'a Path>,
}

type Hook = Arc<dyn Fn(Call<'_>) + Send + Sync>;

thread_local!(static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) });
thread_local!(static FAULTS: Cell<Faults> = Cell::default());
static HAS_FAILED_A_CALL: AtomicBool = AtomicBool::new(false);

impl Faults {
    /// The same kind of file system, with no fault.
    pub(super) fn like(other: &Self) -> Self {
        Self { fault: Fault::None, ..*other }
    }

    pub(super) fn apply_to_this_thread(self) {
        FAULTS.set(self);
    }

    pub(super) fn can_fail(&self) -> bool {
        matches!(self.fault, Fault::Fail(_))
    }
}

/// Has the next volume that this thread opens run `hook` before each of its calls.
pub(super) fn before_each_call(hook: impl Fn(Call<'_>) + Send + Sync + 'static) {
    HOOK.set(Some(Arc::new(hook)));
}

/// Whether a call has been failed since this was last asked.
pub(super) fn take_has_struck() -> bool {
    HAS_FAILED_A_CALL.swap(false, Ordering::Relaxed)
}

pub(crate) fn with_faults(inner: Arc<dyn Volume>) -> Arc<dyn Volume> {
    Arc::new(Faulty { inner, faults: FAULTS.get(), hook: HOOK.take(), calls: AtomicUsize::new(0) })
}

struct Faulty {
    inner: Arc<dyn Volume>,
    faults: Faults,
    hook: Option<Hook>,
    calls: AtomicUsize,
}

impl Faulty {
    fn step(&self) -> io::Result<&dyn Volume> {
        self.step_that_moves(None)
    }

    fn step_that_moves(&self, moves: Option<&Path>) -> io::Result<&dyn Volume> {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        if let Some(hook) = &self.hook {
            hook(Call { number: call, moves });
        }
        match self.faults.fault {
            Fault::Kill(step) if step == call => kill_process(getpid(), Signal::KILL)?,
            Fault::Stall(step) if step == call => std::thread::sleep(self.patience() * 3),
            Fault::Fail(step) if step == call => {
                HAS_FAILED_A_CALL.store(true, Ordering::Relaxed);
                return Err(io::Error::other("the harness failed this call"));
            }
            _ => {}
        }
        Ok(&*self.inner)
    }
}

impl Volume for Faulty {
    fn has_folders(&self) -> bool {
        self.inner.has_folders()
    }

    fn look(&self, path: &Path) -> io::Result<Option<Status>> {
        self.step()?.look(path)
    }

    fn children(&self, folder: &Path) -> io::Result<Vec<Found>> {
        self.step()?.children(folder)
    }

    fn walk(&self, path: &Path) -> io::Result<Vec<Found>> {
        self.step()?.walk(path)
    }

    fn read_small(&self, file: &Path) -> io::Result<Option<Vec<u8>>> {
        self.step()?.read_small(file)
    }

    /// The second step is an answer that gets lost.
    fn create_once(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        self.step()?.create_once(file, content)?;
        self.step().map(drop)
    }

    fn create_claim(&self, file: &Path) -> io::Result<Option<File>> {
        Ok(self.step()?.create_claim(file)?.filter(|_| !self.faults.has_no_locks))
    }

    fn owner_of(&self, claim: &Path) -> io::Result<Owner> {
        if self.faults.has_no_locks { Ok(Owner::Unknown) } else { self.inner.owner_of(claim) }
    }

    fn stage_marker(&self, staged: &Path, published: &Path) -> io::Result<Vec<String>> {
        self.step()?.stage_marker(staged, published)
    }

    fn transfer(&self, from: &Path, to: &Path, receipt: &[String]) -> io::Result<()> {
        self.step_that_moves(Some(from))?.transfer(from, to, receipt)
    }

    fn abort_upload(&self, published: &Path, receipt: &[String]) -> io::Result<()> {
        self.step()?.abort_upload(published, receipt)
    }

    fn exchange(&self, staged: &Path, target: &Path) -> bool {
        self.step().is_ok_and(|inner| inner.exchange(staged, target))
    }

    fn delete_files(&self, files: &[PathBuf]) -> io::Result<()> {
        self.step()?.delete_files(files)
    }

    fn ensure_folder(&self, folder: &Path) -> io::Result<()> {
        self.step()?.ensure_folder(folder)
    }

    fn check_writable(&self, folder: &Path) -> io::Result<()> {
        self.inner.check_writable(folder)
    }

    fn prune(&self, folder: &Path) {
        self.step().iter().for_each(|inner| inner.prune(folder));
    }

    fn discard(&self, staging: &Path) -> io::Result<()> {
        self.step()?.discard(staging)
    }

    fn set_kept(&self, staging: &Path, is_kept: bool) -> io::Result<()> {
        self.step()?.set_kept(staging, is_kept)
    }

    /// A kill loses nothing that is not synced, so the rounds do not wait for the disk.
    fn sync(&self, _: &Path) -> io::Result<()> {
        self.step().map(drop)
    }

    fn vouch_for(&self, claim: &Path, root: &Path, folders: &[&Path]) -> io::Result<()> {
        self.inner.vouch_for(claim, root, folders)
    }

    fn settle_version_1(&self, folder: &Path) -> io::Result<()> {
        self.inner.settle_version_1(folder)
    }

    fn width(&self) -> usize {
        self.inner.width()
    }

    fn patience(&self) -> Duration {
        if self.inner.width() > 1 { PATIENCE * 10 } else { PATIENCE }
    }
}
