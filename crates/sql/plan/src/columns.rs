//! The columns that operators and plans make and read.

use firesteel_functions::{Attribute, ColumnId};
use firesteel_parser::ast::JoinKind;
use foldhash::{HashMap, HashSet};

use crate::{Bound, Distribution, Observation, Operator, Plan, Window, Write};

/// Some columns, by their ids.
pub type ColumnSet = HashSet<ColumnId>;

/// The new id of each column that has been given one.
pub type NewIds = HashMap<ColumnId, ColumnId>;

/// The ids of these columns.
pub fn ids<'a>(attrs: impl IntoIterator<Item = &'a Attribute>) -> ColumnSet {
    attrs.into_iter().map(|attr| attr.id).collect()
}

/// Gives a column its new id, if it has one.
pub fn renumber(attr: &mut Attribute, new_ids: &NewIds) {
    if let Some(id) = new_ids.get(&attr.id) {
        attr.id = *id;
    }
}

/// Lists the columns that an operator makes. `$iter` and `mut` choose how they are borrowed.
macro_rules! defined_columns {
    ($op:expr, $iter:ident $(, $mut:tt)?) => {
        match $op {
            Operator::Range { id, .. } => vec![id],
            Operator::Scan(scan) => scan.columns.$iter().map(|column| &$($mut)? column.attr).collect(),
            Operator::Stored { columns, .. } => {
                columns.$iter().map(|column| &$($mut)? column.attr).collect()
            }
            Operator::Shared { columns, .. } => {
                columns.$iter().map(|column| &$($mut)? column.attr).collect()
            }
            Operator::Project(columns) => columns.$iter().map(|(attr, _)| attr).collect(),
            Operator::Aggregate { calls, .. } => {
                calls.$iter().map(|call| &$($mut)? call.output).collect()
            }
            Operator::Window(window) => {
                window.calls.$iter().map(|call| &$($mut)? call.output).collect()
            }
            Operator::Join { mark, .. } => mark.$iter().collect(),
            Operator::Expand { output, .. }
            | Operator::Unnest { fields: output, .. }
            | Operator::Union { output, .. }
            | Operator::Recursive { output, .. }
            | Operator::WorkingTable { columns: output, .. }
            | Operator::Python { output, .. }
            | Operator::Parse { output, .. } => output.$iter().collect(),
            _ => Vec::new(),
        }
    };
}

/// Lists the columns that an operator reads outside its expressions, in the same way.
macro_rules! read_columns {
    ($op:expr, $iter:ident $(, $mut:tt)?) => {
        match $op {
            Operator::Aggregate { keys, calls } => {
                let arguments =
                    calls.$iter().flat_map(|call| call.args.$iter().chain(call.filter.$iter()));
                keys.$iter().chain(arguments).collect()
            }
            Operator::Window(Window { partition, order, calls, .. }) => {
                let mut read: Vec<_> = partition.$iter().collect();
                read.extend(order.$iter().map(|key| &$($mut)? key.attr));
                for call in calls {
                    read.extend(call.args.$iter());
                    for bound in call.frame.$iter() {
                        if let Bound::Value(key, edge) = bound {
                            read.extend([key, edge]);
                        }
                    }
                }
                read
            }
            Operator::Union { sources, .. } => sources.$iter().flatten().collect(),
            Operator::Recursive { anchor_columns, step_columns, .. } => {
                anchor_columns.$iter().chain(step_columns).collect()
            }
            Operator::Sort { keys, .. }
            | Operator::Repartition { distribution: Distribution::Range(keys), .. } => {
                keys.$iter().map(|key| &$($mut)? key.attr).collect()
            }
            Operator::Python { arguments: read, .. }
            | Operator::Write(Write { columns: read, .. })
            | Operator::Observe(Observation { arguments: read, .. })
            | Operator::Repartition { distribution: Distribution::Hash(read), .. } => {
                read.$iter().collect()
            }
            Operator::Parse { text: read, .. }
            | Operator::Unnest { list: read, .. }
            | Operator::Repartition { distribution: Distribution::Numbered(read), .. } => vec![read],
            _ => Vec::new(),
        }
    };
}

impl Operator {
    /// The columns that it makes.
    pub fn defined(&self) -> Vec<&Attribute> {
        defined_columns!(self, iter)
    }

    /// The columns that it reads other than through its expressions, such as keys.
    pub fn read_outside_exprs(&self) -> Vec<&Attribute> {
        read_columns!(self, iter)
    }

    /// Visits the columns that it reads. A projection or a scan may read its own.
    pub fn each_read(&self, visit: &mut dyn FnMut(&Attribute)) {
        self.read_outside_exprs().into_iter().for_each(&mut *visit);
        self.exprs().into_iter().for_each(|expr| expr.each_attr(visit));
    }

    /// Changes every column that it names.
    pub fn rename(&mut self, change: &mut impl FnMut(&mut Attribute)) {
        let read: Vec<&mut Attribute> = read_columns!(self, iter_mut, mut);
        read.into_iter().for_each(&mut *change);
        self.exprs_mut().into_iter().for_each(|expr| expr.rename(change));
        let defined: Vec<&mut Attribute> = defined_columns!(self, iter_mut, mut);
        defined.into_iter().for_each(&mut *change);
        if let Self::WorkingTable { recursion, .. } = self {
            change(recursion);
        }
    }
}

impl Plan {
    /// The inputs whose columns are still there above it.
    pub fn visible_inputs(&self) -> &[Self] {
        match &self.op {
            Operator::Join { kind: JoinKind::Semi | JoinKind::Anti, .. } => &self.inputs[..1],
            op if op.passes_columns_on() => &self.inputs,
            _ => &[],
        }
    }

    /// The columns that it can give.
    ///
    /// This walks the plan, so calling it for every node is quadratic. At a join,
    /// [`JoinSides`](crate::JoinSides) is cheaper.
    pub fn output(&self) -> ColumnSet {
        let mut output = ColumnSet::default();
        let mut pending = vec![self];
        while let Some(plan) = pending.pop() {
            output.extend(plan.op.defined().iter().map(|attr| attr.id));
            if let Operator::Aggregate { keys, .. } = &plan.op {
                output.extend(keys.iter().map(|key| key.id));
            }
            pending.extend(plan.visible_inputs());
        }
        output
    }

    fn all_defined(&self) -> ColumnSet {
        ids(self.nodes().flat_map(|plan| plan.op.defined()))
    }

    /// The columns that it reads from a query around it, as a correlated subquery does.
    pub fn outer_references(&self) -> Vec<Attribute> {
        let mut known = self.all_defined();
        let mut outer = Vec::new();
        for plan in self.nodes() {
            plan.op.each_read(&mut |attr| {
                if known.insert(attr.id) {
                    outer.push(attr.clone());
                }
            });
        }
        outer
    }

    /// Whether it can run by itself: it reads neither the columns of a query around it, nor the
    /// working table of a recursion around it.
    pub fn is_self_contained(&self) -> bool {
        let defined = self.all_defined();
        self.nodes().all(|plan| {
            let mut reads_only_its_own = match &plan.op {
                Operator::WorkingTable { recursion, .. } => defined.contains(&recursion.id),
                _ => true,
            };
            plan.op.each_read(&mut |attr| reads_only_its_own &= defined.contains(&attr.id));
            reads_only_its_own
        })
    }

    /// A copy that may be in one query with the original, and the new id of each of its columns.
    pub fn twin(&self) -> (Self, NewIds) {
        let mut new_ids = NewIds::default();
        for attr in self.nodes().flat_map(|plan| plan.op.defined()) {
            new_ids.insert(attr.id, Attribute::new_id());
        }
        let mut copy = self.clone();
        copy.walk_mut(&mut |op| op.rename(&mut |attr| renumber(attr, &new_ids)));
        (copy, new_ids)
    }
}
