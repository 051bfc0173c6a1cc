//! A write that a table runs for itself, as a part of a larger commit.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_tables::{
    PartitionWriter, Portable, TableContext, TableWrite, Transaction, WriteLayout,
};
use firesteel_types::Result;
use parking_lot::Mutex;

/// Commits nothing. It keeps what its tasks return, for the table that has asked.
pub(crate) struct StagingWrite {
    pub(crate) description: String,
    pub(crate) writer: Portable<dyn PartitionWriter>,
    pub(crate) layout: WriteLayout,
    pub(crate) staged: Mutex<Vec<Bytes>>,
}

impl TableWrite for StagingWrite {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn layout(&self) -> WriteLayout {
        self.layout.clone()
    }

    fn begin(self: Arc<Self>, _: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Staging(self)))
    }
}

struct Staging(Arc<StagingWrite>);

impl Transaction for Staging {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        Ok(self.0.writer.clone())
    }

    fn commit(self: Box<Self>, _: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        *self.0.staged.lock() = staged;
        Ok(())
    }
}
