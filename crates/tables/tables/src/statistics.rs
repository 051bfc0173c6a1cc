//! What a table knows of its size and values.

use firesteel_functions::Expr;
use firesteel_types::Value;

/// Estimates for a [`ScanRequest`](crate::ScanRequest).
///
/// They may come from a sample. So they may choose an order of work, but never an answer.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// How many rows pass the `applied_filters`.
    pub rows: Option<f64>,
    /// What those rows take in storage, with all their columns.
    pub bytes: Option<f64>,
    /// One for each of the request's columns, or none at all.
    pub columns: Vec<ColumnStatistics>,
    /// The conditions that these figures allow for already, such as those that prune partitions.
    pub applied_filters: Vec<Expr>,
}

/// Estimates of one column's values.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// The least value.
    pub min: Option<Value>,
    /// The greatest value.
    pub max: Option<Value>,
    /// In how many rows it is null.
    pub null_count: Option<f64>,
    /// How many different values it has.
    pub distinct_count: Option<f64>,
}
