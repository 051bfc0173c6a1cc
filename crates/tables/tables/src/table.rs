//! A table: its columns, and how to estimate, read and write its rows.

use std::hash::{BuildHasher, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use firesteel_types::{Field, Result, unsupported};

use crate::{
    ScanRequest, Statistics, TableContext, TableScan, TableWrite, VersionedTable, WriteRequest,
    abbreviated_list,
};

/// Rows that a query can read, wherever they are kept.
///
/// A source must give a name, its columns and a scan. The rest is optional.
pub trait Table: Send + Sync {
    /// What plans, errors and the UI call it. It must hold no secret.
    fn name(&self) -> String;

    /// Its columns, which a [`ScanRequest`] refers to by position.
    fn columns(&self) -> &[TableColumn];

    /// Divides a read into splits. This runs in the driver, and reads no rows.
    fn scan(&self, context: &dyn TableContext, request: &ScanRequest) -> Result<TableScan>;

    /// Estimates the rows and columns of a read. It must be cheap, since the optimizer asks about
    /// scans that a runtime filter may later shrink.
    fn statistics(&self, _request: &ScanRequest) -> Statistics {
        Statistics::default()
    }

    /// Checks a write, without starting it. It gives `None` if there is nothing to do.
    ///
    /// The rows will have the table's columns in order, without those of metadata, unless the write
    /// asks for [others](TableWrite::fields).
    fn write(
        &self,
        _context: &dyn TableContext,
        _request: WriteRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        Err(unsupported!("writing to {}", self.name()))
    }

    /// Feeds `hasher` with its kind, and all else that decides its rows and columns. Two tables
    /// that give the same bytes share their caches. By default it equals only itself.
    ///
    /// A snapshot that stays at one version must include that version.
    fn identify(&self, hasher: &mut dyn Hasher) {
        hasher.write_usize(std::ptr::from_ref(self).cast::<()>().addr());
    }

    /// The state that a scan would read now. A cache serves only the version that filled it.
    ///
    /// A table that cannot tell gives `None`. Its cache then serves until it is refreshed, or
    /// until this application writes to one of its [`locations`](Self::locations).
    fn version(&self, _context: &dyn TableContext) -> Option<Version> {
        None
    }

    /// The same table, if it keeps a history and its rows can be changed.
    fn as_versioned(&self) -> Option<&dyn VersionedTable> {
        None
    }

    /// The files and folders that hold its rows.
    fn locations(&self) -> &[PathBuf] {
        &[]
    }

    /// Every file that a full scan would read, for `DataFrame.inputFiles`.
    fn input_files(&self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Forgets what it remembers about its storage, for `REFRESH TABLE`.
    fn refresh(&self) {}

    /// Whether it stores each column and each field apart. A scan then pays only for what it reads,
    /// and may ask for a struct with only some of its fields.
    fn is_columnar(&self) -> bool {
        false
    }

    /// The line that `EXPLAIN` shows for a scan.
    fn describe_scan(&self, request: &ScanRequest) -> String {
        let columns = abbreviated_list(request.columns.iter().map(|column| &column.attr));
        let filters = abbreviated_list(&request.filters);
        format!("Scan {} {columns} PushedFilters: {filters}", self.name())
    }
}

/// Two tables are equal if they [identify](Table::identify) themselves alike.
impl PartialEq for dyn Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other) || Identity::of(self) == Identity::of(other)
    }
}

/// The bytes by which a table identifies itself.
#[derive(Default, PartialEq)]
struct Identity(Vec<u8>);

impl Identity {
    fn of(table: &dyn Table) -> Self {
        let mut identity = Self::default();
        table.identify(&mut identity);
        identity
    }
}

impl Hasher for Identity {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(&self.0)
    }
}

/// One state of a table, such as a Delta version or an Iceberg snapshot id. Only equality matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub u64);

/// A column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct TableColumn {
    /// Its name and type.
    pub field: Field,
    /// Where its values come from.
    pub role: ColumnRole,
}

/// Where a column's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// They are stored with the rows.
    Data,
    /// They divide the table, so a filter on the column skips whole partitions unread.
    Partition,
    /// They describe where a row came from. `SELECT *` leaves the column out.
    Metadata,
}

impl TableColumn {
    /// An ordinary column.
    pub fn data(field: Field) -> Self {
        Self { field, role: ColumnRole::Data }
    }
}
