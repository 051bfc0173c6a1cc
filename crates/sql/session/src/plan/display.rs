//! A line of text for each operator.

use std::fmt::{self, Display};

pub(crate) use firesteel_tables::abbreviated_list as listed;

use super::{AggregateCall, Distribution, Operator, SortKey, Stored};

const WIDEST_MARGIN: usize = 300;

/// Draws a tree as Spark does. `describe` gives a node's line and its children.
pub(crate) fn tree<T>(root: T, mut describe: impl FnMut(T) -> (String, Vec<T>)) -> String {
    let (mut text, mut pending) = (String::new(), vec![(root, String::new(), String::new())]);
    while let Some((node, lead, margin)) = pending.pop() {
        let (line, children) = describe(node);
        text += &format!("{lead}{line}\n");
        let margin = &margin[..margin.len().min(WIDEST_MARGIN)];
        for (at, child) in children.into_iter().rev().enumerate() {
            let (own, below) = if at == 0 { ("+- ", "   ") } else { (":- ", ":  ") };
            pending.push((child, format!("{margin}{own}"), format!("{margin}{below}")));
        }
    }
    text
}

impl Display for SortKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.attr, crate::resolve::direction_text(self.direction))
    }
}

impl Display for AggregateCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let filter = self.filter.as_ref().map(|it| format!(" FILTER {it}")).unwrap_or_default();
        write!(out, "{:?}{}{filter} AS {}", self.primitive, listed(&self.args), self.output)
    }
}

impl Display for Operator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defined = listed(self.defined());
        match self {
            Self::Range { start, end, step, partitions, .. } => {
                write!(out, "Range ({start}, {end}, step={step}, splits={partitions}) {defined}")
            }
            Self::Scan(scan) => out.write_str(&scan.table.describe_scan(&scan.request())),
            Self::Stored(stored, _) => match **stored {
                Stored::Local(_) => write!(out, "LocalTableScan {defined}"),
                Stored::Node(_) => write!(out, "Scan ExistingRDD {defined}"),
                Stored::Cached { .. } => write!(out, "InMemoryTableScan {defined}"),
            },
            Self::Project(columns) => write!(
                out,
                "Project {}",
                listed(columns.iter().map(|(attr, expr)| format!("{expr} AS {attr}")))
            ),
            Self::Observe(observation) => {
                write!(out, "CollectMetrics {}", observation.metrics.name)
            }
            Self::Filter(conditions) => write!(out, "Filter {}", listed(conditions)),
            Self::Aggregate { keys, calls } => {
                write!(out, "Aggregate keys={}, functions={}", listed(keys), listed(calls))
            }
            Self::Expand(_, rows) => {
                write!(out, "Expand {}, {defined}", listed(rows.iter().map(listed)))
            }
            Self::Window(window) => {
                let calls =
                    listed(window.calls.iter().map(|it| {
                        format!("{:?}{} AS {}", it.function, listed(&it.args), it.output)
                    }));
                write!(
                    out,
                    "Window {calls}, {}, {}",
                    listed(&window.partition),
                    listed(&window.order)
                )
            }
            Self::Unnest { list, keeps_empty, .. } => {
                write!(out, "Generate {list}, outer={keeps_empty}, {defined}")
            }
            Self::Join { conditions, mark: Some(mark), .. } => {
                write!(out, "Join Existence({mark}), {}", listed(conditions))
            }
            Self::Join { kind, conditions, .. } => {
                write!(out, "Join {kind:?}, {}", listed(conditions))
            }
            Self::Union(..) => write!(out, "Union {defined}"),
            Self::Recursive { .. } => write!(out, "UnionLoop {defined}"),
            Self::Working(..) => write!(out, "UnionLoopRef {defined}"),
            Self::Sort { keys, is_global } => {
                write!(out, "Sort {}, global={is_global}", listed(keys))
            }
            Self::Limit { skip, count: Some(count) } => write!(out, "Limit {count}, offset={skip}"),
            Self::Limit { skip, count: None } => write!(out, "Offset {skip}"),
            Self::Repartition(count, spread) => {
                let by = match spread {
                    Distribution::Evenly => "evenly".to_owned(),
                    Distribution::To(attr) => format!("to {attr}"),
                    Distribution::Keys(keys) => format!("by {}", listed(keys)),
                    Distribution::Ranges(keys) => format!("by ranges of {}", listed(keys)),
                };
                write!(
                    out,
                    "Repartition {by}{}",
                    count.map(|count| format!(", {count}")).unwrap_or_default()
                )
            }
            Self::Coalesce(count) => write!(out, "Coalesce {count}"),
            Self::Sample(sample) => write!(
                out,
                "Sample {}, {}, replacement={}",
                sample.low, sample.high, sample.with_replacement
            ),
            Self::Broadcast => write!(out, "Hint broadcast"),
            Self::Python { call, arguments, .. } => {
                write!(out, "EvalPython {}{}, {defined}", call.function.name, listed(arguments))
            }
            Self::Parse { format, text, .. } => write!(out, "Parse {format} {text}, {defined}"),
            Self::Write(write) => {
                write!(out, "Write {} {}", write.target.describe(), listed(&write.columns))
            }
        }
    }
}
