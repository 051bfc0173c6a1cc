//! A whole table source in one file: a column of numbers, kept in the driver's memory.

use std::hash::Hasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_parser::ast::Read;
use firesteel_tables::batches::{Batches, listed, new_batch};
use firesteel_tables::{
    DataSource, PartitionWriter, Portable, ReadContext, ScanRequest, Split, SplitReader, Table,
    TableColumn, TableContext, TableScan, TableWrite, Transaction, Version, WriteMode,
    WriteRequest,
};
use firesteel_types::{Field, OrFail, Result, Type};
use parking_lot::Mutex;

/// The source `memory`, which has one table.
#[derive(Clone, Default)]
pub struct MemorySource(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    numbers: Vec<i64>,
    version: u64,
    scan_count: usize,
}

impl MemorySource {
    pub fn numbers(&self) -> Vec<i64> {
        self.0.lock().numbers.clone()
    }

    pub fn replace(&self, numbers: Vec<i64>) {
        let mut contents = self.0.lock();
        contents.numbers = numbers;
        contents.version += 1;
    }

    pub fn scan_count(&self) -> usize {
        self.0.lock().scan_count
    }
}

impl DataSource for MemorySource {
    fn name(&self) -> &str {
        "memory"
    }

    fn open(&self, _: &dyn TableContext, _: &Read) -> Result<Arc<dyn Table>> {
        let columns = [TableColumn::data(Field::new("n", Type::Long, true))];
        Ok(Arc::new(MemoryTable { source: self.clone(), columns }))
    }
}

struct MemoryTable {
    source: MemorySource,
    columns: [TableColumn; 1],
}

impl Table for MemoryTable {
    fn name(&self) -> String {
        "memory".to_owned()
    }

    fn columns(&self) -> &[TableColumn] {
        &self.columns
    }

    fn scan(&self, _: &dyn TableContext, request: &ScanRequest) -> Result<TableScan> {
        self.source.0.lock().scan_count += 1;
        let description = firesteel_codec::encode(&self.source.numbers()).or_fail()?.into();
        Ok(TableScan {
            splits: vec![Split { description, ..Split::default() }],
            reader: Portable::<dyn SplitReader>::new((), |()| Arc::new(NumberTask))?,
            residual_filters: request.filters.clone(),
            counts: Vec::new(),
        })
    }

    fn write(
        &self,
        _: &dyn TableContext,
        request: WriteRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        Ok(Some(Arc::new(MemoryWrite { source: self.source.clone(), mode: request.mode })))
    }

    fn identify(&self, hasher: &mut dyn Hasher) {
        hasher.write(b"memory");
        hasher.write_usize(Arc::as_ptr(&self.source.0).addr());
    }

    fn version(&self, _: &dyn TableContext) -> Option<Version> {
        Some(Version(self.source.0.lock().version))
    }
}

#[derive(Clone)]
struct MemoryWrite {
    source: MemorySource,
    mode: WriteMode,
}

impl TableWrite for MemoryWrite {
    fn describe(&self) -> String {
        "memory".to_owned()
    }

    fn begin(self: Arc<Self>, _: &dyn TableContext) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Self::clone(&self)))
    }
}

impl Transaction for MemoryWrite {
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>> {
        Portable::<dyn PartitionWriter>::new((), |()| Arc::new(NumberTask))
    }

    fn commit(self: Box<Self>, _: &dyn TableContext, staged: Vec<Bytes>) -> Result<()> {
        let mut numbers =
            if self.mode == WriteMode::Append { self.source.numbers() } else { Vec::new() };
        for encoded in staged {
            numbers.extend(firesteel_codec::decode::<Vec<i64>>(&encoded).or_fail()?);
        }
        self.source.replace(numbers);
        Ok(())
    }
}

/// What runs in the executors. The numbers themselves travel, as a split and as a task's result.
struct NumberTask;

impl SplitReader for NumberTask {
    fn read(
        self: Arc<Self>,
        split: Bytes,
        request: Arc<ScanRequest>,
        _: ReadContext,
    ) -> Result<Batches> {
        let numbers: Vec<i64> = firesteel_codec::decode(&split).or_fail()?;
        let column: ArrayRef = Arc::new(Int64Array::from(numbers));
        // A count asks for no column at all.
        let columns = vec![column.clone(); request.columns.len()];
        Ok(listed(vec![new_batch(columns, column.len())]))
    }
}

impl PartitionWriter for NumberTask {
    fn write(&self, _: &Scope, rows: Batches) -> Result<Bytes> {
        let mut numbers: Vec<i64> = Vec::new();
        for batch in rows {
            numbers.extend(batch?.column(0).as_primitive::<Int64Type>().iter().flatten());
        }
        Ok(firesteel_codec::encode(&numbers).or_fail()?.into())
    }
}
