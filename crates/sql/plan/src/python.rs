//! Calls of Python functions. `firesteel/sql/_functions.py` carries them out.

use std::sync::Arc;

use firesteel_parser::ast::PythonFunction;

/// A Python function, and how the columns that are sent to it become its arguments.
#[derive(Clone, PartialEq, Hash)]
pub struct PythonCall {
    /// The pickled function.
    pub function: Arc<PythonFunction>,
    /// What one call of it takes and gives.
    pub shape: CallShape,
    /// The keyword of each argument that is passed by name.
    pub keywords: Vec<Option<String>>,
    /// For a function of whole tables, the names of each table's columns.
    pub names: Vec<Vec<String>>,
    /// For a function of groups, how many of the first columns are the group's key.
    pub keys: usize,
    /// Whether all its tasks must run at the same time.
    pub is_barrier: bool,
}

/// What one call of a Python function takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallShape {
    /// It gives a value for each row.
    Rows,
    /// It gives a value for each group, whose rows have been collected into an array.
    Aggregate,
    /// It gives a value for each frame of a window, whose rows have been collected into an array.
    Lists,
    /// It gives one value for all the rows of a window's partition, which arrive numbered.
    Window,
    /// It gives any number of rows for each row.
    Table,
    /// The same, but with a row of nulls where it gives none.
    OuterTable,
    /// It turns the rows of a partition into other rows.
    Partitions,
    /// It turns the rows of a group, which arrive numbered, into other rows.
    Groups,
}

impl CallShape {
    /// What `_functions.py` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Aggregate => "aggregate",
            Self::Lists => "lists",
            Self::Window => "window",
            Self::Table => "table",
            Self::OuterTable => "outer table",
            Self::Partitions => "partitions",
            Self::Groups => "groups",
        }
    }
}

impl PythonCall {
    /// A call without keywords, tables or keys.
    pub fn new(function: Arc<PythonFunction>, shape: CallShape) -> Self {
        Self {
            function,
            shape,
            keywords: Vec::new(),
            names: Vec::new(),
            keys: 0,
            is_barrier: false,
        }
    }

    /// Whether it gives one row for each that it gets.
    pub fn keeps_rows(&self) -> bool {
        use CallShape::{Aggregate, Lists, Rows, Window};
        matches!(self.shape, Rows | Aggregate | Lists | Window)
    }
}
