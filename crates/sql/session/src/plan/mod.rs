//! A resolved query.
//!
//! Operators name columns by id, and there is none that only picks or orders columns: an operator
//! passes on whatever its inputs have, and [`Plan::narrow`] finds what is needed. So a step of a
//! query costs what it mentions, however wide its table is.

mod display;
mod inputs;
mod narrow;
mod stored;

use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId, Expr, Primitive, Ranking};
use firesteel_parser::ast::{Direction, JoinKind, PlanId, Sample};
use firesteel_tables::{Portable, RecordParser, ScanColumn, ScanRequest, Table, TableWrite};
use firesteel_types::{Origin, Value, with_stack};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

pub(crate) use self::display::{listed, tree};
pub(crate) use self::inputs::Inputs;
pub(crate) use self::stored::Stored;
use crate::PythonCall;

pub(crate) type ColumnSet = HashSet<ColumnId>;

#[derive(Clone, PartialEq)]
pub(crate) struct Plan {
    pub(crate) op: Operator,
    pub(crate) inputs: Inputs,
    /// How many operators it had when it was made.
    pub(crate) size: usize,
    /// The call in the user's program that made it.
    pub(crate) origin: Origin,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Operator {
    Range {
        id: Attribute,
        start: i64,
        end: i64,
        step: i64,
        partitions: usize,
    },
    Scan(Scan),
    /// With each column's position in the data.
    Stored(Arc<Stored>, Vec<(Attribute, usize)>),
    /// Each may read those before it. Above an aggregate, one may define a key's column anew.
    Project(Vec<(Attribute, Expr)>),
    /// A condition may count on those before it.
    Filter(Vec<Expr>),
    Aggregate {
        keys: Vec<Attribute>,
        calls: Vec<AggregateCall>,
    },
    /// Repeats each row, with each list of values for the new columns.
    Expand(Vec<Attribute>, Vec<Vec<Expr>>),
    Window(Window),
    /// Repeats each row for each struct in its list, with that struct's fields.
    Unnest {
        list: Attribute,
        fields: Vec<Attribute>,
        keeps_empty: bool,
    },
    /// Never a right join. With a mark, a semi join keeps every row and says which had a match.
    Join {
        kind: JoinKind,
        conditions: Vec<Expr>,
        mark: Option<Attribute>,
    },
    /// With each input's columns.
    Union(Vec<Attribute>, Vec<Vec<Attribute>>),
    /// The first input, then the second again and again on the rows that came last.
    Recursive {
        output: Vec<Attribute>,
        sources: [Vec<Attribute>; 2],
        is_distinct: bool,
    },
    /// Those rows, with the first column of their recursion.
    Working(Attribute, Vec<Attribute>),
    Sort {
        keys: Vec<SortKey>,
        is_global: bool,
    },
    Limit {
        skip: usize,
        count: Option<usize>,
    },
    Repartition(Option<usize>, Distribution),
    Coalesce(usize),
    Sample(Sample),
    /// Passes its rows on, and measures them.
    Observe(Observation),
    /// A hint.
    Broadcast,
    Python {
        call: PythonCall,
        arguments: Vec<Attribute>,
        output: Vec<Attribute>,
        keeps_input: bool,
    },
    /// Reads the records of a text format that are in a column.
    Parse {
        format: &'static str,
        parser: Portable<dyn RecordParser>,
        text: Attribute,
        output: Vec<Attribute>,
    },
    /// Writes its input to a table, and gives no rows. It is always the root.
    Write(Write),
}

/// A read of a table.
#[derive(Clone)]
pub(crate) struct Scan {
    pub(crate) table: Arc<dyn Table>,
    pub(crate) columns: Vec<ScanColumn>,
    pub(crate) filters: Vec<Expr>,
    /// No more than this many of the rows that pass are needed.
    pub(crate) limit: Option<usize>,
}

impl Scan {
    /// What it asks of its table.
    pub(crate) fn request(&self) -> ScanRequest {
        ScanRequest {
            columns: self.columns.clone(),
            filters: self.filters.clone(),
            limit: self.limit,
        }
    }
}

impl PartialEq for Scan {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns
            && self.filters == other.filters
            && self.limit == other.limit
            && *self.table == *other.table
    }
}

/// A write that has been checked, and starts only when its plan runs.
#[derive(Clone)]
pub(crate) struct Write {
    pub(crate) target: Arc<dyn TableWrite>,
    /// The input's columns, in the order that the table takes them.
    pub(crate) columns: Vec<Attribute>,
}

impl PartialEq for Write {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.target, &other.target) && self.columns == other.columns
    }
}

/// The metrics of `observe`. Tasks start their first aggregate, and the driver does the rest.
#[derive(Clone)]
pub(crate) struct Observation {
    /// The columns that the first aggregate reads, which it knows as `metrics.arguments`.
    pub(crate) arguments: Vec<Attribute>,
    pub(crate) metrics: Arc<Metrics>,
}

/// Its columns keep their ids when the plan around it is copied.
pub(crate) struct Metrics {
    pub(crate) name: String,
    pub(crate) frame: Option<PlanId>,
    pub(crate) arguments: Vec<Attribute>,
    pub(crate) keys: Vec<Attribute>,
    pub(crate) calls: Vec<AggregateCall>,
    /// What turns that aggregate's result into the metrics, from the lowest operator up.
    pub(crate) finish: Vec<Operator>,
    pub(crate) columns: Vec<crate::resolve::Column>,
}

/// A name stands for one set of metrics.
impl PartialEq for Observation {
    fn eq(&self, other: &Self) -> bool {
        self.metrics.name == other.metrics.name && self.arguments == other.arguments
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Distribution {
    Evenly,
    /// To the partition that this column has the number of.
    To(Attribute),
    Keys(Vec<Attribute>),
    Ranges(Vec<SortKey>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SortKey {
    pub(crate) attr: Attribute,
    pub(crate) direction: Direction,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AggregateCall {
    pub(crate) output: Attribute,
    pub(crate) primitive: Primitive,
    pub(crate) args: Vec<Attribute>,
    pub(crate) filter: Option<Attribute>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) partition: Vec<Attribute>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) calls: Vec<WindowCall>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WindowCall {
    pub(crate) output: Attribute,
    pub(crate) function: WindowFunction,
    pub(crate) args: Vec<Attribute>,
    pub(crate) frame: [Bound; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum WindowFunction {
    Ranking(Ranking),
    Aggregate(Primitive),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Bound {
    Unbounded,
    Rows(i64),
    /// The rows that sort the same as this one.
    Peers,
    /// Where the second column's value would sort among the first's.
    Value(Attribute, Attribute),
}

impl SortKey {
    pub(crate) fn ascending(attr: Attribute) -> Self {
        Self { attr, direction: Direction::ASCENDING }
    }
}

impl Plan {
    pub(crate) fn new(op: Operator, inputs: impl Into<Inputs>) -> Self {
        let inputs = inputs.into();
        Self {
            op,
            size: 1 + inputs.iter().map(|input| input.size).sum::<usize>(),
            inputs,
            origin: Origin::UNKNOWN,
        }
    }

    pub(crate) fn leaf(op: Operator) -> Self {
        Self::new(op, Vec::new())
    }

    pub(crate) fn one_row() -> Self {
        Stored::rows(&[], vec![Vec::<Value>::new()]).expect("there is nothing to build")
    }

    /// An operator with nothing to do is left out.
    pub(crate) fn then(self, op: Operator) -> Self {
        match &op {
            Operator::Project(columns) if columns.is_empty() => self,
            Operator::Filter(conditions) if conditions.is_empty() => self,
            _ => Self::new(op, vec![self]),
        }
    }

    pub(crate) fn join(self, right: Self, kind: JoinKind, conditions: Vec<Expr>) -> Self {
        match kind {
            JoinKind::Right => right.join(self, JoinKind::Left, conditions),
            _ => Self::new(Operator::Join { kind, conditions, mark: None }, vec![self, right]),
        }
    }

    /// Numbers each key's rows from 1.
    pub(crate) fn numbered(
        self,
        partition: Vec<Attribute>,
        order: Vec<SortKey>,
    ) -> (Self, Attribute) {
        let output = Attribute::new("row_number", firesteel_types::Type::Int);
        let function = WindowFunction::Ranking(Ranking::RowNumber);
        let call = WindowCall {
            output: output.clone(),
            function,
            args: Vec::new(),
            frame: [Bound::Unbounded, Bound::Rows(0)],
        };
        (self.then(Operator::Window(Window { partition, order, calls: vec![call] })), output)
    }

    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::leaf(Operator::Broadcast))
    }

    pub(crate) fn into_input(mut self) -> Self {
        self.inputs.remove(0)
    }

    /// The top operator, and its only input.
    pub(crate) fn pop(mut self) -> (Operator, Self) {
        (self.op, self.inputs.remove(0))
    }

    pub(crate) fn walk(&self, visit: &mut dyn FnMut(&Operator)) {
        visit(&self.op);
        with_stack(|| self.inputs.iter().for_each(|input| input.walk(visit)));
    }

    pub(crate) fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Operator)) {
        with_stack(|| self.inputs.iter_mut().for_each(|input| input.walk_mut(visit)));
        visit(&mut self.op);
    }

    pub(crate) fn has(&self, test: impl Fn(&Operator) -> bool) -> bool {
        let mut is_found = false;
        self.walk(&mut |op| is_found |= test(op));
        is_found
    }

    /// The columns that it can give.
    pub(crate) fn output(&self) -> ColumnSet {
        let (mut ids, mut pending) = (ColumnSet::default(), vec![self]);
        while let Some(plan) = pending.pop() {
            ids.extend(plan.op.defined().iter().map(|attr| attr.id));
            match &plan.op {
                Operator::Aggregate { keys, .. } => ids.extend(keys.iter().map(|key| key.id)),
                Operator::Union(..)
                | Operator::Recursive { .. }
                | Operator::Parse { .. }
                | Operator::Write(_)
                | Operator::Python { keeps_input: false, .. } => {}
                Operator::Join { kind: JoinKind::Semi | JoinKind::Anti, .. } => {
                    pending.push(&plan.inputs[0])
                }
                _ => pending.extend(&plan.inputs),
            }
        }
        ids
    }

    fn all_defined(&self) -> ColumnSet {
        let mut ids = ColumnSet::default();
        self.walk(&mut |op| ids.extend(op.defined().iter().map(|attr| attr.id)));
        ids
    }

    /// The columns that it reads from a query around it.
    pub(crate) fn free(&self) -> Vec<Attribute> {
        let (mut known, mut free) = (self.all_defined(), Vec::new());
        self.walk(&mut |op| {
            op.each_read(&mut |attr| free.extend(known.insert(attr.id).then(|| attr.clone())))
        });
        free
    }

    /// A copy that may be in one query with the original, and the new id of each of its columns.
    pub(crate) fn twin(&self) -> (Self, HashMap<ColumnId, ColumnId>) {
        let (mut copy, new_ids) = (
            self.clone(),
            HashMap::from_iter(self.all_defined().into_iter().map(|id| (id, Attribute::new_id()))),
        );
        copy.walk_mut(&mut |op| op.rename(&mut |attr| renumber(attr, &new_ids)));
        (copy, new_ids)
    }

    /// A copy that equals that of any other plan which computes the same, and its columns' ids.
    pub(crate) fn canonical(&self) -> (Self, HashMap<ColumnId, ColumnId>) {
        let (mut copy, mut new_ids) = (self.clone(), HashMap::default());
        copy.walk_mut(&mut |op| {
            op.rename(&mut |attr| {
                let next = new_ids.len() as ColumnId;
                attr.id = *new_ids.entry(attr.id).or_insert(next);
            });
        });
        (copy, new_ids)
    }
}

impl Operator {
    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Scan(Scan { filters: all, .. })
            | Self::Filter(all)
            | Self::Join { conditions: all, .. } => all.iter_mut().collect(),
            Self::Project(columns) => columns.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Expand(_, rows) => rows.iter_mut().flatten().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether running it again might give other rows, or moving a filter past it would.
    pub(crate) fn is_volatile(&self) -> bool {
        match self {
            Self::Project(columns) => columns.iter().any(|(_, expr)| expr.is_volatile()),
            Self::Filter(conditions) => conditions.iter().any(Expr::is_volatile),
            Self::Python { call, .. } => !call.function.is_deterministic,
            _ => false,
        }
    }

    /// The columns that it makes.
    pub(crate) fn defined(&self) -> Vec<&Attribute> {
        match self {
            Self::Range { id, .. } => vec![id],
            Self::Scan(scan) => scan.columns.iter().map(|column| &column.attr).collect(),
            Self::Stored(_, columns) => columns.iter().map(|(attr, _)| attr).collect(),
            Self::Project(columns) => columns.iter().map(|(attr, _)| attr).collect(),
            Self::Aggregate { calls, .. } => calls.iter().map(|call| &call.output).collect(),
            Self::Window(window) => window.calls.iter().map(|call| &call.output).collect(),
            Self::Join { mark, .. } => mark.iter().collect(),
            Self::Expand(all, _)
            | Self::Unnest { fields: all, .. }
            | Self::Union(all, _)
            | Self::Recursive { output: all, .. }
            | Self::Working(_, all)
            | Self::Python { output: all, .. }
            | Self::Parse { output: all, .. } => all.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn each_read(&self, visit: &mut dyn FnMut(&Attribute)) {
        match self {
            Self::Scan(Scan { filters: all, .. })
            | Self::Filter(all)
            | Self::Join { conditions: all, .. } => all.iter().for_each(|it| it.each_attr(visit)),
            Self::Project(columns) => columns.iter().for_each(|(_, expr)| expr.each_attr(visit)),
            Self::Expand(_, rows) => rows.iter().flatten().for_each(|it| it.each_attr(visit)),
            Self::Python { arguments, .. } => arguments.iter().for_each(visit),
            Self::Parse { text: attr, .. } | Self::Unnest { list: attr, .. } => visit(attr),
            Self::Range { .. } | Self::Stored(..) | Self::Working(..) => {}
            other => other.clone().read_attrs_mut().into_iter().for_each(|attr| visit(attr)),
        }
    }

    /// The columns that it reads, apart from those in its expressions.
    fn read_attrs_mut(&mut self) -> Vec<&mut Attribute> {
        fn sorted(keys: &mut [SortKey]) -> impl Iterator<Item = &mut Attribute> {
            keys.iter_mut().map(|key| &mut key.attr)
        }
        match self {
            Self::Aggregate { keys, calls } => keys
                .iter_mut()
                .chain(calls.iter_mut().flat_map(|it| it.args.iter_mut().chain(&mut it.filter)))
                .collect(),
            Self::Window(Window { partition, order, calls }) => {
                let bounds = |bound| {
                    if let &mut Bound::Value(ref mut key, ref mut limit) = bound {
                        vec![key, limit]
                    } else {
                        Vec::new()
                    }
                };
                let args = calls
                    .iter_mut()
                    .flat_map(|it| it.args.iter_mut().chain(it.frame.iter_mut().flat_map(bounds)));
                partition.iter_mut().chain(sorted(order)).chain(args).collect()
            }
            Self::Union(_, sources) => sources.iter_mut().flatten().collect(),
            Self::Recursive { sources, .. } => sources.iter_mut().flatten().collect(),
            Self::Sort { keys, .. } | Self::Repartition(_, Distribution::Ranges(keys)) => {
                sorted(keys).collect()
            }
            Self::Python { arguments: all, .. }
            | Self::Write(Write { columns: all, .. })
            | Self::Observe(Observation { arguments: all, .. })
            | Self::Repartition(_, Distribution::Keys(all)) => all.iter_mut().collect(),
            Self::Parse { text: attr, .. }
            | Self::Unnest { list: attr, .. }
            | Self::Working(attr, _)
            | Self::Repartition(_, Distribution::To(attr)) => vec![attr],
            _ => Vec::new(),
        }
    }

    pub(crate) fn rename(&mut self, change: &mut impl FnMut(&mut Attribute)) {
        self.read_attrs_mut().into_iter().for_each(&mut *change);
        self.exprs_mut().into_iter().for_each(|expr| expr.rename(change));
        match self {
            Self::Range { id, .. } => change(id),
            Self::Scan(scan) => scan.columns.iter_mut().for_each(|column| change(&mut column.attr)),
            Self::Stored(_, columns) => columns.iter_mut().for_each(|(attr, _)| change(attr)),
            Self::Project(columns) => columns.iter_mut().for_each(|(attr, _)| change(attr)),
            Self::Aggregate { calls, .. } => {
                calls.iter_mut().for_each(|call| change(&mut call.output))
            }
            Self::Window(window) => {
                window.calls.iter_mut().for_each(|call| change(&mut call.output))
            }
            Self::Join { mark, .. } => mark.iter_mut().for_each(change),
            Self::Expand(all, _)
            | Self::Unnest { fields: all, .. }
            | Self::Union(all, _)
            | Self::Recursive { output: all, .. }
            | Self::Working(_, all)
            | Self::Python { output: all, .. }
            | Self::Parse { output: all, .. } => all.iter_mut().for_each(change),
            _ => {}
        }
    }
}

pub(crate) fn ids<'a>(attrs: impl IntoIterator<Item = &'a Attribute>) -> ColumnSet {
    attrs.into_iter().map(|attr| attr.id).collect()
}

/// Gives a column its new id, if it has one.
pub(crate) fn renumber(attr: &mut Attribute, new_ids: &HashMap<ColumnId, ColumnId>) {
    attr.id = new_ids.get(&attr.id).copied().unwrap_or(attr.id);
}

/// An equality between an expression of each side of a join.
pub(crate) struct JoinKey {
    pub(crate) sides: [Expr; 2],
    pub(crate) matches_nulls: bool,
}

impl JoinKey {
    pub(crate) fn of(condition: &Expr, sides: &[ColumnSet; 2]) -> Option<Self> {
        let [a, b] = &condition.args[..] else { return None };
        let is_within = |expr: &Expr, side: &ColumnSet| {
            expr.reads(|_| true)
                && !expr.reads(|attr| !side.contains(&attr.id))
                && !expr.is_volatile()
        };
        let matches_nulls =
            ["=", "<=>"].iter().position(|name| *name == condition.function())? == 1;
        let (left, right) = [(a, b), (b, a)]
            .into_iter()
            .find(|(left, right)| is_within(left, &sides[0]) && is_within(right, &sides[1]))?;
        Some(Self { sides: [left.clone(), right.clone()], matches_nulls })
    }
}
