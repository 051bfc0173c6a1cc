//! Plans as `EXPLAIN` shows them, with Spark's names for the operators.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use firesteel_parser::ast::Direction;
use firesteel_tables::abbreviated_list as list;

use crate::{AggregateCall, Distribution, Operator, Plan, SortKey, Stored, WindowCall};

/// Deeper nodes are indented no further, or a long chain would give text of quadratic size.
const WIDEST_MARGIN: usize = 300;

/// Draws a tree as Spark does. `describe` gives a node's line and its children, from the top down.
pub fn draw_tree<T>(root: T, mut describe: impl FnMut(T) -> (String, Vec<T>)) -> String {
    let mut text = String::new();
    let mut pending = vec![(root, String::new(), String::new())];
    while let Some((node, prefix, margin)) = pending.pop() {
        let (line, children) = describe(node);
        text += &format!("{prefix}{line}\n");
        let margin = &margin[..margin.len().min(WIDEST_MARGIN)];
        for (from_last, child) in children.into_iter().rev().enumerate() {
            let (branch, below) = if from_last == 0 { ("+- ", "   ") } else { (":- ", ":  ") };
            pending.push((child, format!("{margin}{branch}"), format!("{margin}{below}")));
        }
    }
    text
}

/// A direction as SQL writes it, such as `ASC NULLS FIRST`.
pub fn direction_text(direction: Direction) -> String {
    let order = if direction.descending { "DESC" } else { "ASC" };
    let nulls = if direction.nulls_first { "FIRST" } else { "LAST" };
    format!("{order} NULLS {nulls}")
}

impl Plan {
    /// Draws it, with whatever `annotate` has to add to each node's line.
    ///
    /// Shared plans are numbered, and each is drawn below its first reader only.
    pub fn draw(&self, mut annotate: impl FnMut(&Self) -> String) -> String {
        let mut numbers = foldhash::HashMap::default();
        draw_tree(self, |plan| {
            let note = annotate(plan);
            let Operator::Shared { plan: shared, .. } = &plan.op else {
                return (format!("{}{note}", plan.op), plan.inputs.iter().collect());
            };
            let next = numbers.len() + 1;
            let number = *numbers.entry(Arc::as_ptr(shared)).or_insert(next);
            let children = if number == next { vec![shared.plan()] } else { Vec::new() };
            (format!("{}, id={number}{note}", plan.op), children)
        })
    }
}

impl Display for Plan {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.draw(|_| String::new()))
    }
}

impl Display for SortKey {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.attr, direction_text(self.direction))
    }
}

impl Display for AggregateCall {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}{}", self.primitive, list(&self.args))?;
        if let Some(filter) = &self.filter {
            write!(out, " FILTER {filter}")?;
        }
        write!(out, " AS {}", self.output)
    }
}

impl Display for WindowCall {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}{}", self.function, list(&self.args))?;
        self.last_step.iter().try_for_each(|step| write!(out, " into {}", step.value))?;
        write!(out, " AS {}", self.output)
    }
}

impl Display for Distribution {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::RoundRobin => write!(out, "evenly"),
            Self::Numbered(number) => write!(out, "to {number}"),
            Self::Hash(keys) => write!(out, "by {}", list(keys)),
            Self::Range(keys) => write!(out, "by ranges of {}", list(keys)),
        }
    }
}

impl Display for Operator {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let defined = list(self.defined());
        match self {
            Self::Range { start, end, step, partitions, .. } => {
                write!(out, "Range ({start}, {end}, step={step}, splits={partitions}) {defined}")
            }
            Self::Scan(scan) => out.write_str(&scan.table.describe_scan(&scan.request())),
            Self::Stored { data, .. } => match **data {
                Stored::Local(_) => write!(out, "LocalTableScan {defined}"),
                Stored::Node(_) => write!(out, "Scan ExistingRDD {defined}"),
                Stored::Cached(_) => write!(out, "InMemoryTableScan {defined}"),
            },
            Self::Shared { .. } => write!(out, "Shared {defined}"),
            Self::Project(columns) => {
                let columns = columns.iter().map(|(attr, expr)| format!("{expr} AS {attr}"));
                write!(out, "Project {}", list(columns))
            }
            Self::Filter(conditions) => write!(out, "Filter {}", list(conditions)),
            Self::Aggregate { keys, calls } => {
                write!(out, "Aggregate keys={}, functions={}", list(keys), list(calls))
            }
            Self::Expand { rows, .. } => {
                write!(out, "Expand {}, {defined}", list(rows.iter().map(list)))
            }
            Self::Window(window) => {
                let calls = list(&window.calls);
                write!(
                    out,
                    "Window {calls}, {}, {}",
                    list(&window.partition),
                    list(&window.order)
                )?;
                window.rank_limit.iter().try_for_each(|limit| write!(out, ", limit={}", limit.rank))
            }
            Self::Unnest { list, keeps_empty, .. } => {
                write!(out, "Generate {list}, outer={keeps_empty}, {defined}")
            }
            Self::Join { conditions, mark: Some(mark), .. } => {
                write!(out, "Join Existence({mark}), {}", list(conditions))
            }
            Self::Join { kind, conditions, .. } => {
                write!(out, "Join {kind:?}, {}", list(conditions))
            }
            Self::Union { .. } => write!(out, "Union {defined}"),
            Self::Recursive { .. } => write!(out, "UnionLoop {defined}"),
            Self::WorkingTable { .. } => write!(out, "UnionLoopRef {defined}"),
            Self::Sort { keys, is_global } => {
                write!(out, "Sort {}, global={is_global}", list(keys))
            }
            Self::Limit { skip, count: Some(count) } => write!(out, "Limit {count}, offset={skip}"),
            Self::Limit { skip, count: None } => write!(out, "Offset {skip}"),
            Self::Repartition { count: None, distribution } => {
                write!(out, "Repartition {distribution}")
            }
            Self::Repartition { count: Some(count), distribution } => {
                write!(out, "Repartition {distribution}, {count}")
            }
            Self::Coalesce(count) => write!(out, "Coalesce {count}"),
            Self::Sample(sample) => {
                let replacement = sample.with_replacement;
                write!(out, "Sample {}, {}, replacement={replacement}", sample.low, sample.high)
            }
            Self::Observe(observation) => {
                write!(out, "CollectMetrics {}", observation.metrics.name)
            }
            Self::BroadcastHint => write!(out, "Hint broadcast"),
            Self::Python { call, arguments, .. } => {
                write!(out, "EvalPython {}{}, {defined}", call.name(), list(arguments))
            }
            Self::Parse { format, text, .. } => write!(out, "Parse {format} {text}, {defined}"),
            Self::Write(write) => {
                write!(out, "Write {} {}", write.target.describe(), list(&write.columns))
            }
        }
    }
}
