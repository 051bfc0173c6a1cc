//! The store's promises, checked through its public interface.

mod cache;
mod files;
mod ledger;
mod reservations;
mod shuffle;
mod threads;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use firesteel_store::{
    BlockKey, Content, Level, OutputKey, OutputSummary, Piece, Settings, Store, Written,
};
use tempfile::TempDir;

const KB: usize = 1000;
const MEMORY: Level = Level { memory: true, disk: false, serialized: false };
const MEMORY_AND_DISK: Level = Level { disk: true, ..MEMORY };
const DISK: Level = Level { memory: false, ..MEMORY_AND_DISK };

/// A store of 100 KB and two slots, half of it protected for the cache.
struct Fixture {
    store: Store,
    folder: TempDir,
    dropped: Arc<Mutex<Vec<BlockKey>>>,
}

impl Fixture {
    fn new() -> Self {
        Self::with_scratch(|folder| folder)
    }

    /// A path under a regular file, which not even root can write to.
    fn unwritable() -> Self {
        Self::with_scratch(|folder| {
            std::fs::write(folder.join("file"), "").unwrap();
            folder.join("file/scratch")
        })
    }

    fn with_scratch(choose: impl FnOnce(PathBuf) -> PathBuf) -> Self {
        let folder = TempDir::new().unwrap();
        let scratch = choose(folder.path().to_owned());
        let dropped = Arc::new(Mutex::new(Vec::new()));
        let log = dropped.clone();
        let store = Store::new(Settings {
            budget: 100 * KB as u64,
            storage_fraction: 0.5,
            slots: 2,
            unroll_threshold: KB as u64,
            scratch: Box::new(move || Ok(scratch.clone())),
            on_drop: Box::new(move |key| log.lock().unwrap().push(key)),
        });
        Self { store, folder, dropped }
    }

    /// Writes a block in pieces of 10 KB, and says whether it was stored.
    fn cache(&self, key: BlockKey, level: Level, kilobytes: usize) -> bool {
        let mut writer = self.store.writer(key, level);
        for piece in block_bytes(key, kilobytes).chunks(10 * KB) {
            if !writer.push(Arc::new(Records(piece.to_vec()))).unwrap() {
                break;
            }
        }
        matches!(writer.finish().unwrap(), Written::Stored(_))
    }

    fn read(&self, key: BlockKey) -> Option<Vec<u8>> {
        Some(self.store.get(key)?.contents().iter().flat_map(bytes_of).collect())
    }

    fn write_output(&self, key: OutputKey, chunks: &[(usize, Vec<u8>)]) -> OutputSummary {
        let mut writer = self.store.output_writer(key, 4, &self.store.task_memory());
        for (reducer, chunk) in chunks {
            writer.push(*reducer, chunk.clone()).unwrap();
        }
        writer.finish(true).unwrap()
    }

    fn read_output(&self, key: OutputKey, reducer: usize) -> Vec<Vec<u8>> {
        let frames = self.store.output(key, reducer).unwrap();
        frames.iter().map(|frame| frame.read().unwrap().to_vec()).collect()
    }

    fn dropped(&self) -> Vec<BlockKey> {
        self.dropped.lock().unwrap().clone()
    }

    fn files(&self) -> Vec<PathBuf> {
        std::fs::read_dir(self.folder.path()).unwrap().map(|file| file.unwrap().path()).collect()
    }

    #[track_caller]
    fn assert_empty(&self) {
        let empty = firesteel_store::Usage { budget: 100 * KB as u64, ..Default::default() };
        assert_eq!((self.store.usage(), self.files()), (empty, vec![]));
    }
}

struct Records(Vec<u8>);

impl Piece for Records {
    fn memory_size(&self) -> usize {
        self.0.len()
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        Ok(self.0.clone())
    }
}

fn block(dataset: u64, partition: usize) -> BlockKey {
    BlockKey { dataset, epoch: 0, partition }
}

fn output(task: u64) -> OutputKey {
    OutputKey { shuffle: 1, task }
}

fn block_bytes(key: BlockKey, kilobytes: usize) -> Vec<u8> {
    (0..kilobytes)
        .flat_map(|n| [(n + key.partition + 7 * key.dataset as usize) as u8; KB])
        .collect()
}

fn bytes_of(content: &Content) -> Vec<u8> {
    match content {
        Content::Objects(piece) => piece.encode().unwrap(),
        Content::Encoded(frame) => frame.read().unwrap().to_vec(),
    }
}
