//! Estimates how many rows each operator gives, and how many values its columns have.
//!
//! The figures start from tables' statistics, and take the usual assumptions from there: values
//! are spread evenly, and conditions are independent. They choose an order of work, and never an
//! answer.

mod joins;
mod selectivity;

use std::sync::Arc;

use firesteel_functions::{Attribute, ColumnId, Expr, ExprKind, physical};
use firesteel_plan::{Operator, Plan, Scan, SharedColumn, SharedPlan, Stored, StoredColumn};
use firesteel_tables::{ColumnStatistics, Statistics};
use firesteel_types::{Value, with_stack};
use foldhash::HashMap;

/// What a partition of an RDD, or a table without statistics, is taken to have.
const UNKNOWN_ROWS: f64 = 1e6;
/// What a string or a nested value is taken to need.
const VARIABLE_WIDTH_BYTES: usize = 32;
/// How many elements an array is taken to have.
const ARRAY_LENGTH: f64 = 4.0;

/// Makes the estimates for one query.
#[derive(Default)]
pub struct Estimator {
    columns: HashMap<ColumnId, Values>,
    /// Holding each shared plan keeps its address from being used again.
    shared: HashMap<Arc<SharedPlan>, Size>,
    /// How many tables have been met.
    table_count: usize,
}

/// The estimates for a node, with those for its inputs in the same order as the plan has them.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// How many rows it gives. This is never less than 1.
    pub rows: f64,
    /// The estimates for its inputs.
    pub inputs: Vec<Estimate>,
    /// The rows of the largest table behind it, before any filter.
    pub table_rows: f64,
}

/// How large a node's result is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) rows: f64,
    /// The rows of the largest table behind it, before any filter.
    table_rows: f64,
}

/// What is known of one column.
#[derive(Clone, Copy)]
struct Values {
    distinct: Option<f64>,
    /// Its least and greatest values.
    range: Option<(f64, f64)>,
    /// The table that it comes from.
    source: Source,
}

/// One read of a table. All its columns together have no more combinations than it has rows.
#[derive(Clone, Copy)]
struct Source {
    id: usize,
    /// Its rows before any filter.
    rows: f64,
    /// Its rows after its own filters.
    filtered_rows: f64,
}

/// About how many bytes a row of these columns takes in memory.
pub fn row_bytes<'a>(columns: impl IntoIterator<Item = &'a Attribute>) -> f64 {
    let width =
        |attr: &Attribute| physical(&attr.ty).primitive_width().unwrap_or(VARIABLE_WIDTH_BYTES);
    columns.into_iter().map(width).sum::<usize>().max(1) as f64
}

/// A value's place on a line, if its type has one.
fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Decimal(unscaled) => Some(*unscaled as f64),
        other => other.float(),
    }
}

impl Size {
    fn of_table(rows: f64) -> Self {
        Self { rows: rows.max(1.0), table_rows: rows.max(1.0) }
    }

    /// The bounds keep a product of many estimates from reaching zero or infinity.
    fn with_rows(self, rows: f64) -> Self {
        Self { rows: rows.clamp(1.0, 1e100), ..self }
    }
}

impl Estimate {
    pub(crate) fn size(&self) -> Size {
        Size { rows: self.rows, table_rows: self.table_rows }
    }
}

/// A long chain is dropped recursively.
impl Drop for Estimate {
    fn drop(&mut self) {
        with_stack(|| self.inputs.clear());
    }
}

impl Estimator {
    /// Estimates every node of `plan`, in one pass.
    pub fn estimate(&mut self, plan: &Plan) -> Estimate {
        let inputs: Vec<Estimate> =
            plan.inputs.iter().map(|input| with_stack(|| self.estimate(input))).collect();
        let sizes: Vec<Size> = inputs.iter().map(Estimate::size).collect();
        let Size { rows, table_rows } = self.size_of(&plan.op, &sizes);
        Estimate { rows, inputs, table_rows }
    }

    /// How many different values `column` has among the rows of `node`, which this has estimated.
    pub fn distinct(&self, node: &Estimate, column: &Attribute) -> f64 {
        self.combinations(std::slice::from_ref(column), node.size())
    }

    /// Draws `plan` with each node's estimated rows, as `EXPLAIN COST` shows it.
    pub fn draw(&mut self, plan: &Plan) -> String {
        let mut rows = HashMap::<*const Plan, f64>::default();
        plan.draw(|node| {
            // The first node that is drawn of the main plan, or of a shared one, is its root.
            if !rows.contains_key(&std::ptr::from_ref(node)) {
                let estimate = self.estimate(node);
                let mut pending = vec![(node, &estimate)];
                while let Some((node, estimate)) = pending.pop() {
                    rows.insert(node, estimate.rows);
                    pending.extend(node.inputs.iter().zip(&estimate.inputs));
                }
            }
            format!(", Statistics(rowCount={:.0})", rows[&std::ptr::from_ref(node)])
        })
    }

    /// The estimates for these columns of `plan`, in the form in which a table gives them.
    pub(crate) fn statistics(&mut self, plan: &Plan, columns: &[Attribute]) -> Statistics {
        let rows = self.estimate(plan).rows;
        let column_statistics = |attr: &Attribute| {
            let values = self.columns.get(&attr.id);
            let range = values.and_then(|values| values.range);
            ColumnStatistics {
                min: range.map(|(low, _)| Value::Float(low)),
                max: range.map(|(_, high)| Value::Float(high)),
                distinct_count: values.and_then(|values| values.distinct),
                null_count: None,
            }
        };
        let columns = columns.iter().map(column_statistics).collect();
        Statistics { rows: Some(rows), columns, ..Statistics::default() }
    }

    /// The size of what `op` gives for inputs of these sizes. It also notes what its columns hold.
    pub(crate) fn size_of(&mut self, op: &Operator, inputs: &[Size]) -> Size {
        let input = inputs.first().copied().unwrap_or(Size::of_table(1.0));
        match op {
            Operator::Range { start, end, step, .. } => {
                Size::of_table((*end as f64 - *start as f64) / *step as f64)
            }
            Operator::Scan(scan) => self.scan(scan),
            Operator::Stored { data, columns } => self.stored(data, columns),
            Operator::Shared { plan, columns } => self.shared(plan, columns),
            Operator::Filter(conditions) => self.filtered(input, conditions),
            Operator::Join { kind, conditions, mark } => {
                if mark.is_some() {
                    input
                } else {
                    self.joined(*kind, input, inputs[1], conditions)
                }
            }
            Operator::Project(columns) => {
                for (attr, expr) in columns {
                    if let Some(values) = self.values(expr) {
                        self.columns.insert(attr.id, values);
                    }
                }
                input
            }
            Operator::Aggregate { keys, .. } => input.with_rows(self.combinations(keys, input)),
            Operator::Union { output, sources } => self.union(output, sources, inputs),
            Operator::Recursive { .. } => Size::of_table(inputs.iter().map(|size| size.rows).sum()),
            Operator::Expand { rows, .. } => input.with_rows(input.rows * rows.len() as f64),
            Operator::Unnest { .. } => input.with_rows(input.rows * ARRAY_LENGTH),
            Operator::Limit { count: Some(count), .. } => {
                input.with_rows(input.rows.min(*count as f64))
            }
            Operator::Sample(sample) => input.with_rows(input.rows * (sample.high - sample.low)),
            _ => input,
        }
    }

    fn scan(&mut self, scan: &Scan) -> Size {
        let statistics = scan.table.statistics(&scan.request());
        let table = Size::of_table(statistics.rows.unwrap_or(UNKNOWN_ROWS));
        let source = self.new_source(table);
        for (position, column) in scan.columns.iter().enumerate() {
            self.note_column(&column.attr, statistics.columns.get(position), source);
        }
        let remaining =
            scan.filters.iter().filter(|filter| !statistics.applied_filters.contains(filter));
        let size = self.filtered(table, remaining);
        for column in &scan.columns {
            if let Some(values) = self.columns.get_mut(&column.attr.id) {
                values.source.filtered_rows = size.rows;
            }
        }
        size
    }

    fn stored(&mut self, data: &Stored, columns: &[StoredColumn]) -> Size {
        let cache = match data {
            Stored::Local(batch) => return Size::of_table(batch.num_rows() as f64),
            Stored::Node(node) => return Size::of_table(node.partitions() as f64 * UNKNOWN_ROWS),
            Stored::Cached(cache) => cache,
        };
        let statistics = cache.statistics().unwrap_or_default();
        let size = Size::of_table(statistics.rows.unwrap_or(UNKNOWN_ROWS));
        let source = self.new_source(size);
        for column in columns {
            self.note_column(&column.attr, statistics.columns.get(column.position), source);
        }
        size
    }

    fn shared(&mut self, shared: &Arc<SharedPlan>, columns: &[SharedColumn]) -> Size {
        if !self.shared.contains_key(shared) {
            let size = with_stack(|| self.estimate(shared.plan())).size();
            self.shared.insert(shared.clone(), size);
        }
        for column in columns {
            if let Some(values) = self.columns.get(&column.source.id).copied() {
                self.columns.insert(column.attr.id, values);
            }
        }
        self.shared[shared]
    }

    /// The inputs of a union usually hold the same kind of thing, so their values overlap.
    fn union(&mut self, output: &[Attribute], sources: &[Vec<Attribute>], inputs: &[Size]) -> Size {
        let size = Size::of_table(inputs.iter().map(|input| input.rows).sum());
        let source = self.new_source(size);
        for (position, attr) in output.iter().enumerate() {
            let counts =
                sources.iter().map(|columns| self.columns.get(&columns[position].id)?.distinct);
            let counts: Option<Vec<f64>> = counts.collect();
            let distinct = counts.and_then(|counts| counts.into_iter().reduce(f64::max));
            self.columns.insert(attr.id, Values { distinct, range: None, source });
        }
        size
    }

    fn new_source(&mut self, size: Size) -> Source {
        self.table_count += 1;
        Source { id: self.table_count, rows: size.rows, filtered_rows: size.rows }
    }

    fn note_column(&mut self, attr: &Attribute, known: Option<&ColumnStatistics>, source: Source) {
        let range =
            known.and_then(|known| number(known.min.as_ref()?).zip(number(known.max.as_ref()?)));
        let in_range = |(low, high): (f64, f64)| {
            if attr.ty.is_floating() { source.rows } else { high - low + 1.0 }
        };
        let distinct = known.and_then(|known| known.distinct_count).or(range.map(in_range));
        let distinct = distinct.map(|count| count.min(source.rows).max(1.0));
        self.columns.insert(attr.id, Values { distinct, range, source });
    }

    /// What is known of an expression that is a column, or a cast of one.
    fn values(&self, expr: &Expr) -> Option<Values> {
        match &expr.kind {
            ExprKind::Cast(_) => Some(Values { range: None, ..self.values(&expr.args[0])? }),
            _ => self.columns.get(&expr.attr()?.id).copied(),
        }
    }

    /// How many groups these keys make of an input. A column of which nothing is known is taken to
    /// be unique.
    pub(crate) fn combinations(&self, keys: &[Attribute], input: Size) -> f64 {
        let mut of_unknown_source = 1.0;
        let mut by_source = std::collections::BTreeMap::new();
        for key in keys {
            let Some(Values { distinct, source, .. }) = self.columns.get(&key.id) else {
                of_unknown_source *= input.table_rows;
                continue;
            };
            let count = by_source.entry(source.id).or_insert(1.0);
            *count = source.filtered_rows.min(*count * distinct.unwrap_or(source.rows));
        }
        (of_unknown_source * by_source.values().product::<f64>()).clamp(1.0, input.rows)
    }
}
