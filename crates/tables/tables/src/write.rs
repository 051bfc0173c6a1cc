//! Writing a table. Tasks stage their rows, and the driver commits all of them or none.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_parser::ast::{Expr, Options};
use firesteel_types::{Field, Result};

use crate::batches::Batches;
use crate::{Portable, Table, TableContext};

/// What an `INSERT` wants of a table.
#[derive(Clone, Debug)]
pub struct WriteRequest {
    /// What becomes of the rows that the table has.
    pub mode: WriteMode,
    /// The `PARTITION` clause. The rows have its values already.
    pub partition: PartitionSpec,
    /// The writer's options, with their names in lower case.
    pub options: Options,
    /// The query's own columns, if they are matched by name. A versioned table may grow to fit them.
    pub named_fields: Option<Vec<Field>>,
    /// An overwrite replaces only the rows that meet this, and all its own rows must meet it too.
    pub replace_where: Option<Expr>,
}

/// What a write does with the rows that are there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// They stay.
    Append,
    /// They go, from the partitions that the request names.
    Overwrite,
    /// Nothing is written if the partition that the request names exists.
    OverwriteIfAbsent,
}

/// A `PARTITION` clause: for each of a table's partition columns, the value that it is given.
#[derive(Clone, Debug, Default)]
pub struct PartitionSpec(pub Vec<Option<PartitionValue>>);

/// The value of a partition column.
#[derive(Clone, Debug)]
pub struct PartitionValue {
    /// The column's name, as the table spells it.
    pub column: String,
    /// The value as SQL prints it, or `None` for null.
    pub text: Option<String>,
}

impl PartitionSpec {
    /// The values that it gives.
    pub fn values(&self) -> impl Iterator<Item = &PartitionValue> {
        self.0.iter().flatten()
    }

    /// Whether it gives no value, and so stands for the whole table.
    pub fn is_empty(&self) -> bool {
        self.values().next().is_none()
    }

    /// Whether it gives every partition column a value, and so names one partition.
    pub fn is_complete(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }
}

/// A write that has been checked but not started. A plan holds one, so it can be explained.
pub trait TableWrite: Send + Sync {
    /// The line that `EXPLAIN` and the UI show after the word `Write`. It must hold no secret.
    fn describe(&self) -> String;

    /// The columns that its rows must have, if it has chosen them itself. The query's are fitted
    /// to these by name, and one that the query lacks is null.
    fn fields(&self) -> Option<&[Field]> {
        None
    }

    /// How the rows must be arranged when they reach the writers.
    fn layout(&self) -> WriteLayout {
        WriteLayout::default()
    }

    /// Whether it would destroy `input`, which its own query reads. Such a statement is refused.
    fn destroys(&self, _input: &dyn Table) -> bool {
        false
    }

    /// Starts the write. It is called before any of the query runs.
    fn begin(self: Arc<Self>, context: &dyn TableContext) -> Result<Box<dyn Transaction>>;
}

/// How a write's rows must be arranged. Columns are named by their positions in those rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WriteLayout {
    /// Rows that agree in these columns must reach the same task.
    pub clustered_by: Vec<usize>,
    /// Each task's rows must ascend in these columns. Rows that tie keep their order.
    pub sorted_by: Vec<usize>,
}

/// A write that is under way, in the driver. Dropping it aborts it, and leaves the table as it was.
pub trait Transaction {
    /// What each task writes with.
    fn writer(&self) -> Result<Portable<dyn PartitionWriter>>;

    /// Makes all the rows visible, or none. `staged` has what one attempt at each partition
    /// returned, in the partitions' order.
    fn commit(self: Box<Self>, context: &dyn TableContext, staged: Vec<Bytes>) -> Result<()>;
}

/// Writes one partition of a query's rows, in an executor.
pub trait PartitionWriter: Send + Sync {
    /// Stages `rows`, and returns what the commit needs to know of them.
    ///
    /// A partition may be attempted more than once, so nothing may be visible before the commit.
    fn write(&self, scope: &Scope, rows: Batches) -> Result<Bytes>;
}
