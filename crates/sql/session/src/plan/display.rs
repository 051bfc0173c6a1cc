//! A line of text for each operator.

use std::fmt::{self, Display};

use super::{AggregateCall, Distribution, Operator, Scan, SortKey, Stored};
use crate::files::Part;

const MOST_LISTED: usize = 25;
const WIDEST_MARGIN: usize = 300;

pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown =
        Vec::from_iter(items.by_ref().take(MOST_LISTED).map(|it| it.to_string())).join(", ");
    match items.count() {
        0 => format!("[{shown}]"),
        more => format!("[{shown}, ... {more} more]"),
    }
}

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

impl Display for Scan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_partition = |attr: &_| {
            self.columns.iter().any(|(it, part)| it == attr && matches!(part, Part::Partition(_)))
        };
        let pushed = self.filters.iter().filter(|it| it.reads(|attr| !is_partition(attr)));
        let (format, columns) =
            (self.source.reading.format.name(), listed(self.columns.iter().map(|(attr, _)| attr)));
        write!(
            out,
            "FileScan {format} {columns} Location: {}, ",
            listed(self.source.roots.iter().map(|it| it.display()))
        )?;
        write!(
            out,
            "PartitionFilters: {}, PushedFilters: {}",
            listed(self.partition_filters()),
            listed(pushed)
        )
    }
}

impl Display for Operator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let defined = listed(self.defined());
        match self {
            Self::Range { start, end, step, partitions, .. } => {
                write!(out, "Range ({start}, {end}, step={step}, splits={partitions}) {defined}")
            }
            Self::Scan(scan) => scan.fmt(out),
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
            Self::Parse { reading, text, .. } => {
                write!(out, "Parse {} {text}, {defined}", reading.format.name())
            }
        }
    }
}
