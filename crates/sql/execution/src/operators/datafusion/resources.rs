//! Gives DataFusion the executor's memory budget and spill files, in place of its own.

use std::fmt;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion_common::{DataFusionError, Result};
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::memory_pool::{MemoryPool, MemoryReservation};
use datafusion_execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion_execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use firesteel_engine::Task;
use firesteel_store::Extent;
use futures::Stream;
use parking_lot::Mutex;

use crate::operators::memory::{OnRefusal, OperatorMemory};

/// Spilled bytes are written, checksummed and read back in pieces of this size.
const SPILL_CHUNK_BYTES: usize = 256 << 10;

/// The resources for one operator of `task`.
pub(super) fn of_task(task: &Task, on_refusal: OnRefusal) -> Result<Arc<RuntimeEnv>> {
    let pool = Pool(Mutex::new(OperatorMemory::new(task, on_refusal)));
    let disk = DiskManagerBuilder::default()
        .with_mode(DiskManagerMode::Custom(Arc::new(SpillFiles(task.clone()))))
        .with_max_temp_directory_size(u64::MAX);
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(pool))
        .with_disk_manager_builder(disk)
        .build_arc()
}

struct Pool(Mutex<OperatorMemory>);

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "the executor's budget"
    }

    fn grow(&self, _: &MemoryReservation, more: usize) {
        let mut memory = self.0.lock();
        let bytes = memory.bytes() + more;
        memory.resize(bytes);
    }

    fn shrink(&self, _: &MemoryReservation, less: usize) {
        let mut memory = self.0.lock();
        let bytes = memory.bytes() - less;
        memory.resize(bytes);
    }

    fn try_grow(&self, _: &MemoryReservation, more: usize) -> Result<()> {
        if !self.0.lock().try_grow(more) {
            return Err(DataFusionError::ResourcesExhausted(self.name().into()));
        }
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.0.lock().bytes()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

struct SpillFiles(Task);

impl TempFileFactory for SpillFiles {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        let file = self.0.spill_file().map_err(io::Error::other)?;
        Ok(Arc::new(Spill { task: self.0.clone(), file, written: Arc::default() }))
    }
}

#[derive(Clone)]
struct Spill {
    task: Task,
    file: firesteel_store::SpillFile,
    written: Arc<Mutex<Written>>,
}

#[derive(Default)]
struct Written {
    chunks: Vec<Extent>,
    bytes: u64,
}

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        Some(self.written.lock().bytes)
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let spill = self.clone();
        let read = move |chunk| {
            let lost = |error| io::Error::other(spill.task.block_lost(error));
            Ok(spill.file.read(chunk).map_err(lost)?)
        };
        let chunks = self.written.lock().chunks.clone();
        Ok(Box::pin(futures::stream::iter(chunks.into_iter().map(read))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(ChunkWriter { spill: self.clone(), chunk: Vec::new() }))
    }
}

struct ChunkWriter {
    spill: Spill,
    chunk: Vec<u8>,
}

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(SPILL_CHUNK_BYTES - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..taken]);
        if self.chunk.len() == SPILL_CHUNK_BYTES {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.chunk.is_empty() {
            return Ok(());
        }
        self.spill.task.check().map_err(io::Error::other)?;
        let extent = self.spill.file.append(&self.chunk).map_err(io::Error::other)?;
        let mut written = self.spill.written.lock();
        written.chunks.push(extent);
        written.bytes += self.chunk.len() as u64;
        self.chunk.clear();
        Ok(())
    }
}

impl SpillWriter for ChunkWriter {
    fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}
