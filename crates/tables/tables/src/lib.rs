//! The traits through which SQL reaches stored data. Nothing here knows about plans or sessions.
//!
//! ```text
//!   Catalog ----+                  +- scan --> splits, and a SplitReader for the executors
//!               +--> Table --------+
//!   DataSource -+                  +- write -> TableWrite -> Transaction -> PartitionWriter
//! ```
//!
//! A [`Catalog`] finds a table by its name, and a [`DataSource`] by its options, as in
//! `spark.read.format(...)`. A folder of files is one kind of [`Table`], which leaves each file to
//! a [`FileFormat`]. A [`VersionedTable`] is another, which keeps a history.
//!
//! Planning has no side effect: only [`TableWrite::begin`], [`Transaction::commit`] and a catalog's
//! changes alter what is stored.
//!
//! This crate is internal: programs use `firesteel`.

pub mod batches;
mod catalog;
mod coalesce;
mod conditions;
mod context;
mod counters;
mod format;
mod lists;
mod notes;
mod portable;
mod scan;
mod source;
mod statistics;
mod table;
mod versioned;
mod write;

pub use catalog::{
    Catalog, CatalogEntry, DEFAULT_NAMESPACE, Identifier, Namespace, NewTable, SESSION_CATALOG,
    TableChange, TableDefinition, ViewDefinition, is_plain_name,
};
pub use conditions::Conditions;
pub use context::{FileChange, Pinned, SessionSettings, TableContext, file_error};
pub use counters::Counters;
pub use format::{
    FileFormat, FileReader, FileScan, FileSchema, FileWriter, FormatOptions, FoundFiles, OpenFile,
    SchemaOrigin,
};
pub use lists::abbreviated_list;
pub use notes::{Note, Notes, NotesId};
pub use portable::Portable;
pub use scan::{
    CountSink, PlannedScan, ReadContext, ScanColumn, ScanRequest, ScanTask, Split, SplitReader,
    TableScan, counts, plan_scan,
};
pub use source::{DataSource, ParsedText, RecordParser, SaveRequest, TextInput};
pub use statistics::{ColumnStatistics, Statistics};
pub use table::{ColumnRole, Table, TableColumn, Version};
pub use versioned::{
    Edit, EditCounts, EditRequest, Report, RowChange, TableFormat, VersionedTable,
};
pub use write::{
    PartitionSpec, PartitionValue, PartitionWriter, TableWrite, Transaction, WriteLayout,
    WriteMode, WriteRequest,
};
