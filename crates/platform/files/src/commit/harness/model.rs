//! What saves do to a table when they run one after another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Publication;

pub(super) const PARTITIONS: [&str; 4] = ["p=0", "p=1", "p=2", "p=3"];

/// The names of a table's files, such as `p=1/part-4-0`. Each save's are its own.
pub(super) type State = BTreeSet<String>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Mode {
    New,
    Append,
    Overwrite,
    DynamicOverwrite,
    /// As `INSERT OVERWRITE` with a value for the partition column.
    OverwritePartition,
    /// These three name the partition's folder as their target.
    AppendInside,
    OverwriteInside,
    NewInside,
}

impl Mode {
    pub(super) const ALL: [Self; 8] = [
        Self::New,
        Self::Append,
        Self::Overwrite,
        Self::DynamicOverwrite,
        Self::OverwritePartition,
        Self::AppendInside,
        Self::OverwriteInside,
        Self::NewInside,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Outcome {
    Committed,
    /// Because the target exists.
    Refused,
    Failed,
    /// It may or may not have committed.
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Save {
    pub id: usize,
    pub mode: Mode,
    /// The modes that concern one partition use the first.
    pub partitions: Vec<usize>,
}

impl Save {
    pub(super) fn random(id: usize, table_exists: bool, random: &mut fastrand::Rng) -> Self {
        let modes = if table_exists { &Mode::ALL[1..] } else { &Mode::ALL[..5] };
        let mode =
            if random.u8(..3) == 0 { Mode::Append } else { modes[random.usize(..modes.len())] };
        let mut partitions = Vec::from_iter(0..PARTITIONS.len());
        random.shuffle(&mut partitions);
        partitions.truncate(random.usize(1..=3));
        Self { id, mode, partitions }
    }

    pub(super) fn is_nested(&self) -> bool {
        matches!(self.mode, Mode::AppendInside | Mode::OverwriteInside | Mode::NewInside)
    }

    fn folders(&self) -> Vec<&'static str> {
        let has_one = self.is_nested() || self.mode == Mode::OverwritePartition;
        let count = if has_one { 1 } else { self.partitions.len() };
        self.partitions[..count].iter().map(|at| PARTITIONS[*at]).collect()
    }

    fn names(&self) -> Vec<String> {
        let in_folder = |folder| [0, 1].map(|part| format!("{folder}/part-{}-{part}", self.id));
        self.folders().into_iter().flat_map(in_folder).collect()
    }

    pub(super) fn target(&self, table: &Path) -> PathBuf {
        if self.is_nested() { table.join(self.folders()[0]) } else { table.to_owned() }
    }

    pub(super) fn names_in_target(&self) -> Vec<PathBuf> {
        let skipped = usize::from(self.is_nested());
        self.names().iter().map(|name| Path::new(name).iter().skip(skipped).collect()).collect()
    }

    pub(super) fn publication(&self) -> Publication {
        match self.mode {
            Mode::New | Mode::NewInside => Publication::New,
            Mode::Append | Mode::AppendInside => Publication::Append,
            Mode::Overwrite | Mode::OverwriteInside => Publication::replace_whole(),
            Mode::DynamicOverwrite => Publication::ReplaceWritten,
            Mode::OverwritePartition => Publication::Replace(vec![self.folders()[0].into()]),
        }
    }

    /// Nothing, if it would be refused.
    pub(super) fn applied_to(&self, state: &State) -> Option<State> {
        let mut state = state.clone();
        match self.mode {
            Mode::New if !state.is_empty() => return None,
            Mode::NewInside if !within(&state, self.folders()[0]).is_empty() => return None,
            Mode::New | Mode::NewInside | Mode::Append | Mode::AppendInside => {}
            Mode::Overwrite => state.clear(),
            _ => state.retain(|name| !self.folders().iter().any(|it| name.starts_with(it))),
        }
        state.extend(self.names());
        Some(state)
    }
}

pub(super) fn within(state: &State, folder: &str) -> State {
    state.iter().filter(|name| name.starts_with(folder)).cloned().collect()
}

/// The states that some order of `saves` passes through, and those in which it can end.
pub(super) fn reachable(
    start: &State,
    saves: &[(Save, Outcome)],
) -> (BTreeSet<State>, BTreeSet<State>) {
    let (mut visited, mut pending) = (BTreeSet::new(), vec![(0_u32, start.clone())]);
    while let Some((applied, state)) = pending.pop() {
        if !visited.insert((applied, state.clone())) {
            continue;
        }
        for (index, (save, outcome)) in saves.iter().enumerate() {
            let may_apply = matches!(outcome, Outcome::Committed | Outcome::Unknown);
            if may_apply && applied & (1 << index) == 0 {
                pending.extend(save.applied_to(&state).map(|next| (applied | (1 << index), next)));
            }
        }
    }
    let is_end = |(applied, state): &&(u32, State)| {
        saves.iter().enumerate().all(|(index, (_, outcome))| match outcome {
            Outcome::Committed => applied & (1 << index) != 0,
            Outcome::Refused => !state.is_empty(),
            Outcome::Failed | Outcome::Unknown => true,
        })
    };
    let ends = visited.iter().filter(is_end).map(|(_, state)| state.clone()).collect();
    (visited.into_iter().map(|(_, state)| state).collect(), ends)
}
