//! Joins sides whose build side does not fit in memory.
//!
//! Both sides are split on disk by the hash of their keys, and each pair of parts is joined by
//! itself. Splitting cannot help a join without keys, or a part that is mostly one key. Its build
//! side is then taken a block at a time, and the probe side is read again for each block.

use std::iter;
use std::sync::Arc;

use firesteel_engine::Task;
use firesteel_plan::Side;
use firesteel_tables::batches::{Batches, coalesced, flattened, standardized};
use firesteel_types::Result;

use super::Join;
use super::probe::{MatchHistory, Probe};
use super::table::Load;
use crate::operators::positions_of;
use crate::operators::spill::{SpilledBatches, SpilledPartitions};

#[derive(Clone)]
pub(super) struct ExternalJoin {
    pub(super) join: Arc<Join>,
    pub(super) task: Task,
    pub(super) build_side: Side,
}

impl ExternalJoin {
    /// The build rows have the standard layouts.
    pub(super) fn run(self, build_rows: Batches, probe_rows: Batches) -> Result<Batches> {
        if self.join.spec.has_keys() {
            return self.in_parts(build_rows, standardized(probe_rows), 0);
        }
        // The probe side's own operators run while it is spilled, and may need the memory.
        let mut build = SpilledBatches::new(&self.task)?;
        build.push_all(build_rows)?;
        let mut probe = SpilledBatches::new(&self.task)?;
        probe.push_all(standardized(probe_rows))?;
        Ok(self.in_blocks(build, probe))
    }

    /// The rows have been split `depth` times already.
    fn in_parts(self, build_rows: Batches, probe_rows: Batches, depth: u32) -> Result<Batches> {
        let build_parts = self.split(self.build_side, build_rows, depth)?;
        let probe_parts = self.split(self.build_side.opposite(), probe_rows, depth)?;
        let all_build_rows: usize = build_parts.iter().map(SpilledBatches::rows).sum();
        let join_part = move |(build, probe): (SpilledBatches, SpilledBatches)| {
            if build.rows() > all_build_rows / 2 {
                return Ok(self.clone().in_blocks(build, probe));
            }
            let mut build_rows = coalesced(build.read());
            let probe_rows = coalesced(probe.read());
            let load = Load::read(&self.join, &mut build_rows, &self.task)?;
            if !load.is_complete {
                return self.clone().in_parts(load.put_back(build_rows), probe_rows, depth + 1);
            }
            let table = load.into_table(&self.join, self.build_side)?;
            Ok(Box::new(Probe::new(self.join.clone(), table, self.build_side, probe_rows))
                as Batches)
        };
        Ok(flattened(build_parts.into_iter().zip(probe_parts).map(join_part)))
    }

    fn split(&self, side: Side, rows: Batches, depth: u32) -> Result<Vec<SpilledBatches>> {
        let key_positions = positions_of(&self.join.spec.keys[side], &self.join.inputs[side]);
        let mut parts = SpilledPartitions::new(&self.task, key_positions, depth)?;
        parts.push_all(rows)?;
        Ok(parts.into_partitions())
    }

    fn in_blocks(self, build: SpilledBatches, probe: SpilledBatches) -> Batches {
        let mut build_rows = build.read();
        let history = MatchHistory::new(&self.task);
        let mut has_ended = false;
        let mut next_block = move || -> Result<Option<Batches>> {
            if has_ended {
                return Ok(None);
            }
            let load = Load::read(&self.join, &mut build_rows, &self.task)?;
            has_ended = load.is_complete;
            let table = load.into_table(&self.join, self.build_side)?;
            let probe = Probe::new(self.join.clone(), table, self.build_side, probe.clone().read());
            Ok(Some(Box::new(probe.for_one_block(history.clone(), has_ended))))
        };
        flattened(iter::from_fn(move || next_block().transpose()))
    }
}
