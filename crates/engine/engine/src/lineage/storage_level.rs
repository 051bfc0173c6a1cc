//! Where a persisted dataset is kept.

use std::fmt;

use firesteel_store::Level;
use serde::{Deserialize, Serialize};

/// Where and in what form a dataset's partitions are kept. The names are Spark's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StorageLevel {
    pub(crate) level: Level,
    pub(crate) replicas: usize,
}

impl StorageLevel {
    /// As objects in memory. What does not fit is computed again when it is needed.
    pub const MEMORY_ONLY: Self = Self::new(true, false, false);
    /// Encoded in memory: smaller, but decoded on every read.
    pub const MEMORY_ONLY_SER: Self = Self::new(true, false, true);
    /// As objects in memory. What does not fit goes to disk.
    pub const MEMORY_AND_DISK: Self = Self::new(true, true, false);
    /// Encoded in memory. What does not fit goes to disk.
    pub const MEMORY_AND_DISK_SER: Self = Self::new(true, true, true);
    /// On disk.
    pub const DISK_ONLY: Self = Self::new(false, true, true);
    /// [`Self::MEMORY_ONLY`] on two executors.
    pub const MEMORY_ONLY_2: Self = Self::MEMORY_ONLY.replicated(2);
    /// [`Self::MEMORY_AND_DISK`] on two executors.
    pub const MEMORY_AND_DISK_2: Self = Self::MEMORY_AND_DISK.replicated(2);
    /// [`Self::DISK_ONLY`] on two executors.
    pub const DISK_ONLY_2: Self = Self::DISK_ONLY.replicated(2);

    /// A level with one replica. It should allow `memory` or `disk`.
    #[doc(hidden)]
    pub const fn new(memory: bool, disk: bool, serialized: bool) -> Self {
        Self { level: Level { memory, disk, serialized }, replicas: 1 }
    }

    /// The same level on `replicas` executors, or on all of them if there are fewer.
    #[must_use]
    pub const fn replicated(self, replicas: usize) -> Self {
        Self { level: self.level, replicas: if replicas == 0 { 1 } else { replicas } }
    }

    pub(crate) const fn with_disk(mut self) -> Self {
        self.level.disk = true;
        self
    }
}

impl fmt::Display for StorageLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Level { memory, disk, serialized } = self.level;
        formatter.write_str(match (memory, disk) {
            (true, true) => "MEMORY_AND_DISK",
            (true, false) => "MEMORY_ONLY",
            (false, _) => "DISK_ONLY",
        })?;
        if memory && serialized {
            formatter.write_str("_SER")?;
        }
        if self.replicas > 1 {
            write!(formatter, "_{}", self.replicas)?;
        }
        Ok(())
    }
}
