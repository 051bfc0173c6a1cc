//! Calls of Python functions. `firesteel/sql/_functions.py` carries them out.

use std::sync::Arc;

use firesteel_parser::ast::PythonFunction;

/// PySpark's numbers for the scalar UDFs that take an iterator of batches.
const SCALAR_ITERATOR_CONVENTIONS: [i32; 2] = [204, 251];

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
    /// Further scalar UDFs that are evaluated in the same trip, each of which adds a column of results.
    pub fused: Vec<FusedCall>,
}

/// A scalar UDF that shares another's trip to Python.
#[derive(Clone, PartialEq, Hash)]
pub struct FusedCall {
    /// The function, which has no fused calls of its own.
    pub call: PythonCall,
    /// Where each of its arguments comes from.
    pub inputs: Vec<CallInput>,
}

/// Where an argument of a fused call comes from.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum CallInput {
    /// The column at this position among those that are sent to Python.
    Sent(usize),
    /// The result of an earlier call of the same trip. The first call's is at position 0.
    Result(usize),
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
            fused: Vec::new(),
        }
    }

    /// The name of its function, or of all those that it fuses.
    pub fn name(&self) -> String {
        let mut names = vec![self.function.name.as_str()];
        names.extend(self.fused.iter().map(|fused| fused.call.function.name.as_str()));
        names.join("+")
    }

    /// Whether it may share a trip to Python with another call.
    pub fn can_be_fused(&self) -> bool {
        let takes_an_iterator = SCALAR_ITERATOR_CONVENTIONS.contains(&self.function.convention);
        self.is_scalar() && self.function.is_deterministic && !takes_an_iterator
    }

    /// Each call of the trip, with the positions of the columns that it reads. The results of the
    /// calls are numbered after the `sent_columns`.
    pub fn with_argument_positions(&self, sent_columns: usize) -> Vec<(&Self, Vec<usize>)> {
        if self.fused.is_empty() {
            return vec![(self, (0..sent_columns).collect())];
        }
        let position = |input: &CallInput| match *input {
            CallInput::Sent(position) => position,
            CallInput::Result(position) => sent_columns + position,
        };
        // Each argument has an entry among the keywords, and the first call's are sent first.
        let mut calls = vec![(self, (0..self.keywords.len()).collect())];
        for fused in &self.fused {
            calls.push((&fused.call, fused.inputs.iter().map(position).collect()));
        }
        calls
    }

    /// Whether it is a scalar UDF, which gives a value for each row from that row's arguments.
    pub fn is_scalar(&self) -> bool {
        self.shape == CallShape::Rows
    }

    /// Whether it gives one row for each that it gets.
    pub fn keeps_rows(&self) -> bool {
        use CallShape::{Aggregate, Lists, Rows, Window};
        matches!(self.shape, Rows | Aggregate | Lists | Window)
    }
}
