//! Spark's sink for timing a query. It computes every row, and keeps none.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_parser::ast::Read;
use firesteel_tables::batches::Batches;
use firesteel_tables::{
    DataSource, PartitionWriter, Portable, SaveRequest, Table, TableContext, TableWrite,
    Transaction,
};
use firesteel_types::{Result, unsupported};

pub(crate) struct Noop;

impl DataSource for Noop {
    fn name(&self) -> &str {
        "noop"
    }

    fn open(&self, _: &dyn TableContext, _: &Read) -> Result<Arc<dyn Table>> {
        Err(unsupported!("reading the format noop, which only discards rows"))
    }

    fn save(&self, _: &dyn TableContext, _: SaveRequest) -> Result<Option<Arc<dyn TableWrite>>> {
        Ok(Some(Arc::new(Noop)))
    }
}

impl TableWrite for Noop {
    fn describe(&self) -> String {
        self.name().to_owned()
    }

    fn begin(self: Arc<Self>, _: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Noop))
    }
}

impl Transaction for Noop {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        Portable::<dyn PartitionWriter>::new((), |()| Arc::new(Noop))
    }

    fn commit(self: Box<Self>, _: &dyn TableContext, _: Vec<Bytes>) -> Result<()> {
        Ok(())
    }
}

impl PartitionWriter for Noop {
    fn write(&self, _: &Scope, rows: Batches) -> Result<Bytes> {
        for batch in rows {
            batch?;
        }
        Ok(Bytes::new())
    }
}
