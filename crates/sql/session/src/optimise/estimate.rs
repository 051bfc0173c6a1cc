//! Guesses at sizes, from files' footers. They choose an order of work, and never an answer.

use firesteel_functions::{Attribute, ColumnId, Expr, ExprKind, physical};
use firesteel_parser::ast::JoinKind;
use firesteel_tables::{ColumnStatistics, ScanColumn};
use firesteel_types::{Value, with_stack};
use foldhash::HashMap;

use crate::plan::{Operator, Plan, Stored};

/// For an RDD, of which nothing is known.
const ROWS_IN_A_PARTITION: f64 = 1e6;
const VARYING_BYTES: usize = 32;
const UNKNOWN_SHARE: f64 = 0.25;

#[derive(Clone, Default)]
pub(crate) struct Estimate {
    pub(crate) rows: f64,
    /// The rows of the largest table behind it, before any filter.
    table_rows: f64,
    columns: HashMap<ColumnId, Values>,
}

#[derive(Clone, Copy)]
struct Values {
    distinct: f64,
    range: Option<(f64, f64)>,
}

pub(crate) fn row_bytes<'a>(columns: impl IntoIterator<Item = &'a Attribute>) -> f64 {
    columns
        .into_iter()
        .map(|attr| physical(&attr.ty).primitive_width().unwrap_or(VARYING_BYTES))
        .sum::<usize>()
        .max(1) as f64
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Decimal(number) => Some(*number as f64),
        other => other.float(),
    }
}

pub(crate) fn estimate(plan: &Plan) -> Estimate {
    let mut inputs = Vec::from_iter(plan.inputs.iter().map(|input| with_stack(|| estimate(input))));
    let total: f64 = inputs.iter().map(|it| it.rows).sum();
    let mut first = inputs.first_mut().map(std::mem::take).unwrap_or_default();
    let table = |rows: f64| Estimate { rows, table_rows: rows, ..Estimate::default() };
    first.rows = match &plan.op {
        Operator::Range { start, end, step, .. } => {
            return table(((*end as f64 - *start as f64) / *step as f64).max(1.0));
        }
        Operator::Stored(stored, _) => {
            return table(match &**stored {
                Stored::Local(batch) => batch.num_rows() as f64,
                Stored::Node(node) => node.partitions() as f64 * ROWS_IN_A_PARTITION,
                Stored::Cached { plan, .. } => estimate(plan).rows,
            });
        }
        Operator::Scan(scan) => {
            let statistics = scan.table.statistics(&scan.request());
            let rows = statistics.rows.unwrap_or(ROWS_IN_A_PARTITION);
            let values = |(column, known): (&ScanColumn, &ColumnStatistics)| {
                let attr = &column.attr;
                let range = number(known.min.as_ref()?).zip(number(known.max.as_ref()?))?;
                Some((
                    attr.id,
                    Values {
                        distinct: if attr.ty.is_floating() {
                            rows
                        } else {
                            rows.min(range.1 - range.0 + 1.0)
                        },
                        range: Some(range),
                    },
                ))
            };
            let whole = Estimate {
                columns: scan.columns.iter().zip(&statistics.columns).filter_map(values).collect(),
                ..table(rows)
            };
            let partition_filters = statistics.applied_filters;
            return whole
                .filtered(scan.filters.iter().filter(|it| !partition_filters.contains(it)));
        }
        Operator::Filter(conditions) => return first.filtered(conditions),
        Operator::Join { kind, conditions, mark } => {
            let inner = first.clone().joined(&inputs[1], conditions.iter());
            match kind {
                JoinKind::Inner => return inner,
                JoinKind::Semi if mark.is_none() => first.rows.min(inner.rows),
                JoinKind::Semi | JoinKind::Anti => first.rows,
                _ => {
                    return Estimate {
                        rows: inner.rows.max(if *kind == JoinKind::Full {
                            total
                        } else {
                            first.rows
                        }),
                        ..inner
                    };
                }
            }
        }
        Operator::Project(columns) => {
            for (attr, expr) in columns {
                first.columns.extend(first.values(expr).map(|it| (attr.id, it)));
            }
            first.rows
        }
        Operator::Aggregate { keys, .. } => {
            keys.iter().map(|key| first.distinct(&key.expr())).product::<f64>().min(first.rows)
        }
        Operator::Union(..) | Operator::Recursive { .. } => return table(total),
        Operator::Expand(_, rows) => first.rows * rows.len() as f64,
        Operator::Unnest { .. } => first.rows * 4.0,
        Operator::Limit { count: Some(count), .. } => first.rows.min(*count as f64),
        Operator::Sample(sample) => first.rows * (sample.high - sample.low),
        _ => first.rows,
    }
    .max(1.0);
    first
}

impl Estimate {
    fn values(&self, expr: &Expr) -> Option<Values> {
        match &expr.kind {
            ExprKind::Cast(_) => self.values(&expr.args[0]).map(|it| Values { range: None, ..it }),
            _ => self.columns.get(&expr.attr()?.id).copied(),
        }
    }

    /// With nothing known of it, a column is taken for a key.
    fn distinct(&self, expr: &Expr) -> f64 {
        self.values(expr).map_or(self.table_rows, |it| it.distinct).max(1.0)
    }

    fn filtered<'a>(mut self, conditions: impl IntoIterator<Item = &'a Expr>) -> Self {
        for condition in conditions {
            let share = self.share(condition);
            self.rows = (self.rows * share).max(1.0);
            // So that the other end of a range is judged by what this one leaves.
            if let (Some((attr, limit, is_upper)), true) = (limit_of(condition), share < 1.0)
                && let Some(Values { range: Some((low, high)), .. }) =
                    self.columns.get_mut(&attr.id)
            {
                *if is_upper { high } else { low } = limit;
            }
            if let (ExprKind::In(keys), Some(attr)) =
                (&condition.kind, condition.args.first().and_then(Expr::attr))
            {
                self.columns.insert(
                    attr.id,
                    Values {
                        distinct: self.distinct(&attr.expr()).min(keys.count as f64),
                        range: None,
                    },
                );
            }
        }
        self
    }

    fn share(&self, condition: &Expr) -> f64 {
        let of_one_value = |expr: &Expr| {
            self.values(expr).map_or(self.table_rows.min(20.0), |it| it.distinct).max(1.0).recip()
        };
        let share = match (&condition.kind, condition.function(), limit_of(condition)) {
            (ExprKind::Advisory, ..) => self.share(&condition.args[0]),
            (ExprKind::And, ..) => condition.args.iter().map(|it| self.share(it)).product(),
            (ExprKind::Or, ..) => condition.args.iter().map(|it| self.share(it)).sum(),
            (ExprKind::In(keys), ..) => keys.count as f64 * of_one_value(&condition.args[0]),
            (_, "not", _) => 1.0 - self.share(&condition.args[0]),
            (_, "isnotnull", _) => 1.0,
            (_, "=" | "<=>", _) => {
                of_one_value(&condition.args[usize::from(condition.args[0].value().is_some())])
            }
            (_, "like" | "rlike" | "contains" | "startswith" | "endswith", _) => 0.05,
            (.., Some((attr, limit, is_upper))) => {
                match self.values(&attr.expr()).and_then(|it| it.range) {
                    Some((low, high)) if high > low => {
                        (if is_upper { limit - low } else { high - limit }) / (high - low)
                    }
                    _ => UNKNOWN_SHARE,
                }
            }
            _ => UNKNOWN_SHARE,
        };
        share.clamp(0.0, 1.0)
    }

    pub(super) fn joined<'a>(
        mut self,
        other: &Self,
        conditions: impl Iterator<Item = &'a Expr>,
    ) -> Self {
        let (mut product, mut largest, mut share) = (1.0, 1.0_f64, 1.0);
        for condition in conditions {
            if condition.may_fail() && condition.attrs().len() == 1 {
                // Its advisory copy has been counted in one of the inputs.
                continue;
            }
            let (true, [a, b]) = (matches!(condition.function(), "=" | "<=>"), &condition.args[..])
            else {
                share *= UNKNOWN_SHARE;
                continue;
            };
            let known =
                |expr: &Expr| self.values(expr).or(other.values(expr)).map(|it| it.distinct);
            let distinct = known(a)
                .into_iter()
                .chain(known(b))
                .reduce(f64::max)
                .unwrap_or(self.table_rows.min(other.table_rows))
                .max(1.0);
            (product, largest) = (product * distinct, largest.max(distinct));
        }
        // Several keys are seldom independent: together they are at most the smaller table's key.
        let combinations = f64::min(product, largest.max(self.table_rows.min(other.table_rows)));
        self.rows = (self.rows * other.rows * share / combinations).max(1.0);
        self.table_rows = self.table_rows.max(other.table_rows);
        self.columns.extend(&other.columns);
        self
    }
}

/// A column, the constant that it is compared with, and whether that is its upper limit.
fn limit_of(condition: &Expr) -> Option<(&Attribute, f64, bool)> {
    let is_less = ["<", "<=", ">", ">="].iter().position(|name| *name == condition.function())? < 2;
    let side = |column: usize| {
        Some((
            condition.args[column].attr()?,
            number(condition.args[1 - column].value()?)?,
            is_less == (column == 0),
        ))
    };
    side(0).or_else(|| side(1))
}
