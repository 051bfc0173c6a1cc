//! Gathers a key's values when they may be more than memory holds.
//!
//! When memory runs out, the values of large groups go to one file and stay there. A group then
//! carries only their places, through any later spills and into the [`Group`] that the user gets.

use std::mem;

use firesteel_engine::Task;
use firesteel_store::{Extent, SpillFile};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Merge, Run, RunWriter};
use crate::stream::record_size;
use crate::{Group, Record, Result};

/// Smaller groups are not worth a read of their own.
const LARGE_GROUP_BYTES: usize = 16 << 10;

/// Some values of one key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Values<V> {
    offloaded: Option<Box<(Vec<Extent>, usize)>>,
    pub(crate) held: SmallVec<[V; 1]>,
}

impl<V> Default for Values<V> {
    fn default() -> Self {
        Self { offloaded: None, held: SmallVec::new() }
    }
}

/// The values of one key from one dataset, or a pair of those.
pub(crate) trait Gathered: Record + Default {
    type Groups;
    fn append(&mut self, later: Self);
    fn offload(&mut self, gather: &mut Gather) -> Result<()>;
    fn into_groups(self, gather: &Gather) -> Self::Groups;
}

/// Owns the file of offloaded values.
pub(crate) struct Gather {
    task: Task,
    file: Option<SpillFile>,
}

impl Gather {
    pub(crate) fn new(task: &Task) -> Self {
        Self { task: task.clone(), file: None }
    }

    fn file(&mut self) -> Result<&SpillFile> {
        let file = self.file.take().map_or_else(|| self.task.spill_file(), Ok)?;
        Ok(self.file.insert(file))
    }
}

impl<C: Gathered> Merge<C> for Gather {
    fn merge(&self, mut first: C, second: C) -> C {
        first.append(second);
        first
    }

    fn offload<'a>(&mut self, mut totals: impl Iterator<Item = &'a mut C>) -> Result<()> {
        totals.try_for_each(|values| values.offload(self))
    }
}

impl<V: Record> Values<V> {
    fn note_offloaded(&mut self, mut extents: Vec<Extent>, values: usize) {
        let offloaded = self.offloaded.get_or_insert_default();
        offloaded.0.append(&mut extents);
        offloaded.1 += values;
    }
}

impl<V: Record> Gathered for Values<V> {
    type Groups = Group<V>;

    fn append(&mut self, later: Self) {
        self.held.extend(later.held);
        if let Some(offloaded) = later.offloaded {
            self.note_offloaded(offloaded.0, offloaded.1);
        }
    }

    fn offload(&mut self, gather: &mut Gather) -> Result<()> {
        if self.held.iter().map(record_size).sum::<usize>() < LARGE_GROUP_BYTES {
            return Ok(());
        }
        let mut writer = RunWriter::new(gather.file()?);
        let values = self.held.len();
        mem::take(&mut self.held).into_iter().try_for_each(|value| writer.push(&value))?;
        self.note_offloaded(writer.finish()?.extents, values);
        Ok(())
    }

    #[inline]
    fn into_groups(self, gather: &Gather) -> Group<V> {
        let spilled = self.offloaded.map(|offloaded| {
            let file = gather.file.clone().expect("offloading made the file");
            Box::new((Run { file, extents: offloaded.0 }, offloaded.1))
        });
        Group { spilled, held: self.held }
    }
}

impl<A: Gathered, B: Gathered> Gathered for (A, B) {
    type Groups = (A::Groups, B::Groups);

    fn append(&mut self, later: Self) {
        self.0.append(later.0);
        self.1.append(later.1);
    }

    fn offload(&mut self, gather: &mut Gather) -> Result<()> {
        self.0.offload(gather)?;
        self.1.offload(gather)
    }

    #[inline]
    fn into_groups(self, gather: &Gather) -> Self::Groups {
        (self.0.into_groups(gather), self.1.into_groups(gather))
    }
}

impl<V> FromIterator<V> for Values<V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        Self { offloaded: None, held: values.into_iter().collect() }
    }
}
