//! Reading a table: the request, the splits that answer it, and the task that reads one.

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_functions::{Attribute, Expr, ExprKind, Place};
use firesteel_types::{OrFail, Result};
use serde::{Deserialize, Serialize};

use crate::batches::{Batches, check_cancelled, coalesced};
use crate::{ColumnRole, Conditions, NotesId, Portable, Table, TableContext};

/// The names of the counts that several kinds of scan report.
pub mod counts {
    /// Files that the scan opens. It is known in the driver.
    pub const FILES_READ: &str = "files read";
    /// Partitions that the filters ruled out. It is known in the driver.
    pub const PARTITIONS_PRUNED: &str = "partitions pruned";
    /// Row groups in the splits, whether read or not.
    pub const ROW_GROUPS: &str = "row groups";
    /// Row groups whose statistics gave the answer, so that they were not read.
    pub const ROW_GROUPS_SUMMARIZED: &str = "row groups answered by statistics";
    /// Row groups that their statistics or their Bloom filters ruled out.
    pub const ROW_GROUPS_PRUNED: &str = "row groups pruned";
    /// Rows in the pages that their statistics ruled out.
    pub const ROWS_IN_PRUNED_PAGES: &str = "rows in pruned pages";
}

/// What a query wants of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanRequest {
    /// The columns to give, in order. They include all that the filters read.
    pub columns: Vec<ScanColumn>,
    /// The conditions that rows must meet, runtime filters among them. One that can fail may count
    /// on those before it.
    pub filters: Vec<Expr>,
    /// The query needs no more than this many of the rows that pass. Giving more is not wrong.
    pub limit: Option<usize>,
    /// The query needs only the number of rows in each partition, and each data column's least and
    /// greatest value there. The table may then give any rows that agree in those.
    pub wants_only_bounds: bool,
}

/// A column that a scan reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanColumn {
    /// What the filters call it. If the table [is columnar](Table::is_columnar),
    /// the structs in its type may lack fields, and the rest are matched by name.
    pub attr: Attribute,
    /// Its place among [`Table::columns`].
    pub position: usize,
}

impl ScanRequest {
    /// The requested columns that partition `table`.
    pub fn partition_columns(&self, table: &dyn Table) -> Vec<Attribute> {
        let table_columns = table.columns();
        self.columns
            .iter()
            .filter(|column| table_columns[column.position].role == ColumnRole::Partition)
            .map(|column| column.attr.clone())
            .collect()
    }

    /// Conditions that read only `columns`, and that every row which passes the filters meets.
    pub fn filters_on(&self, columns: &[Attribute]) -> Vec<Expr> {
        self.filters
            .iter()
            .filter_map(|filter| implied_condition(filter, columns))
            .flat_map(Expr::conjuncts)
            .collect()
    }
}

/// What `condition` demands of `columns` alone: for `a`, `(a = 1 AND b = 2) OR a = 3` demands
/// `a = 1 OR a = 3`.
fn implied_condition(condition: &Expr, columns: &[Attribute]) -> Option<Expr> {
    if !condition.reads(|attr| !columns.contains(attr)) {
        return Some(condition.clone());
    }
    let implied = condition.args.iter().map(|operand| implied_condition(operand, columns));
    match condition.kind {
        ExprKind::And => Some(Expr::all(implied.flatten())),
        ExprKind::Or => implied.collect::<Option<Vec<_>>>().map(Expr::any),
        _ => None,
    }
}

/// A table's answer to a [`ScanRequest`].
pub struct TableScan {
    /// The work of each task. There must be at least one, even if it has no rows.
    pub splits: Vec<Split>,
    /// Reads those splits in the executors.
    pub reader: Portable<dyn SplitReader>,
    /// The filters that the reader's rows may still fail, in the request's order. The engine
    /// applies these, so it is always right to hand back all of them.
    pub residual_filters: Vec<Expr>,
    /// What planning found, such as [`counts::PARTITIONS_PRUNED`].
    pub counts: Vec<(&'static str, u64)>,
}

/// The part of a table that one task reads.
#[derive(Clone, Default)]
pub struct Split {
    /// Says which part it is, in any form that the reader understands.
    pub description: Bytes,
    /// About how much is stored in it, or 0 if that is unknown.
    pub size_bytes: u64,
    /// The hosts on which reading it is cheapest.
    pub preferred_hosts: Vec<String>,
}

/// Reads splits, in an executor.
pub trait SplitReader: Send + Sync {
    /// Gives the split's rows, with the request's columns. It may be called again after a failure.
    fn read(
        self: Arc<Self>,
        split: Bytes,
        request: Arc<ScanRequest>,
        context: ReadContext,
    ) -> Result<Batches>;
}

/// Adds to one of a scan's named [`counts`].
pub type CountSink = Rc<dyn Fn(&'static str, u64)>;

/// How a reader reports to the driver.
#[derive(Clone)]
pub struct ReadContext {
    /// Takes remarks on bad input, which the user sees as warnings.
    pub notes: NotesId,
    /// Takes the counts that plans show.
    pub count: CountSink,
}

/// A scan that is ready to run.
pub struct PlannedScan {
    /// One for each task. Its description must be the task's [slice](Scope::slice).
    pub splits: Vec<Split>,
    /// What every task does.
    pub task: ScanTask,
    /// What planning found.
    pub counts: Vec<(&'static str, u64)>,
}

/// Plans a scan of `table` that gives `output`, which are some of the request's columns.
pub fn plan_scan(
    table: &dyn Table,
    context: &dyn TableContext,
    request: ScanRequest,
    output: Vec<Attribute>,
) -> Result<PlannedScan> {
    let scan = table.scan(context, &request)?;
    let hands_all_back = scan.residual_filters == request.filters;
    let task = ScanTask {
        reader: scan.reader,
        request: Arc::new(request),
        residual_filters: (!hands_all_back).then(|| scan.residual_filters.into()),
        output: output.into(),
        notes: context.notes(),
    };
    Ok(PlannedScan { splits: scan.splits, task, counts: scan.counts })
}

/// Reads a split, and applies the residual filters to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScanTask {
    reader: Portable<dyn SplitReader>,
    request: Arc<ScanRequest>,
    /// `None` stands for all of the request's, so that a large set of keys is not sent twice.
    residual_filters: Option<Arc<[Expr]>>,
    output: Arc<[Attribute]>,
    notes: NotesId,
}

impl ScanTask {
    /// The rows of the split that is this task's slice.
    pub fn run(&self, scope: &Scope, count: CountSink) -> Result<Batches> {
        let split = scope.slice().or_fail()?;
        let context = ReadContext { notes: self.notes, count };
        let batches = self.reader.get()?.read(split, self.request.clone(), context)?;

        let input: Vec<Attribute> =
            self.request.columns.iter().map(|column| column.attr.clone()).collect();
        let mut conditions = Conditions::new(self.filters().len());
        let place = Place::new(scope.partition(), check_cancelled);
        let task = self.clone();
        let scope = scope.clone();
        let filtered = batches.map(move |batch| {
            scope.task().check().or_fail()?;
            let batch = batch?;
            scope.task().count_records(batch.num_rows());
            conditions.apply(task.filters(), &input, &batch, &task.output, &place)
        });
        Ok(coalesced(Box::new(filtered)))
    }

    fn filters(&self) -> &[Expr] {
        self.residual_filters.as_deref().unwrap_or(&self.request.filters)
    }
}
