//! The operators that read and write tables.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};
use firesteel_tables::{ScanColumn, ScanRequest, Table, TableWrite};

/// A read of a table.
#[derive(Clone)]
pub struct Scan {
    /// The table.
    pub table: Arc<dyn Table>,
    /// The columns to read. They include all that the filters read.
    pub columns: Vec<ScanColumn>,
    /// The conditions that rows must meet.
    pub filters: Vec<Expr>,
    /// No more than this many of the rows that pass are needed.
    pub limit: Option<usize>,
    /// Whether [only bounds](ScanRequest::wants_only_bounds) are needed.
    pub wants_only_bounds: bool,
}

impl Scan {
    /// What it asks of its table.
    pub fn request(&self) -> ScanRequest {
        ScanRequest {
            columns: self.columns.clone(),
            filters: self.filters.clone(),
            limit: self.limit,
            wants_only_bounds: self.wants_only_bounds,
        }
    }
}

impl PartialEq for Scan {
    fn eq(&self, other: &Self) -> bool {
        // Two scans of one struct may read different fields of it.
        let has_same_type = |(own, other): (&ScanColumn, &ScanColumn)| own.attr.ty == other.attr.ty;
        self.columns == other.columns
            && self.columns.iter().zip(&other.columns).all(has_same_type)
            && self.filters == other.filters
            && self.limit == other.limit
            && self.wants_only_bounds == other.wants_only_bounds
            && *self.table == *other.table
    }
}

impl Hash for Scan {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.columns.len(), &self.filters, self.limit, self.wants_only_bounds).hash(hasher);
        for column in &self.columns {
            (&column.attr, column.position).hash(hasher);
        }
        self.table.identify(hasher);
    }
}

/// A write that has been checked, and starts only when its plan runs.
#[derive(Clone)]
pub struct Write {
    /// Where the rows go.
    pub target: Arc<dyn TableWrite>,
    /// The input's columns, in the order that the table takes them.
    pub columns: Vec<Attribute>,
}

impl PartialEq for Write {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.target, &other.target) && self.columns == other.columns
    }
}

impl Hash for Write {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (Arc::as_ptr(&self.target).addr(), &self.columns).hash(hasher);
    }
}
