//! Pictures of a lineage, as indented text and as Graphviz. Neither runs anything.

use std::fmt::Write;
use std::sync::Arc;

use firesteel_scheduler::NodeId;
use foldhash::{HashMap, HashSet};

use super::{Input, Node};
use crate::checkpoint::Checkpoint;

/// Deeper stages are indented no further, so the text stays linear in the lineage.
const DEEPEST_INDENT: usize = 32;

/// A parent that pictures show, and whether a shuffle lies on the way to it.
struct Edge {
    parent: Arc<Node>,
    shuffled: bool,
}

impl Node {
    /// One line per dataset, from this one back to its sources, indented at each shuffle.
    pub fn to_debug_string(self: &Arc<Self>) -> String {
        let mut text = String::new();
        let mut seen = HashSet::default();
        let mut pending = vec![(Edge { parent: self.clone(), shuffled: false }, 0)];
        while let Some((Edge { parent: node, shuffled }, depth)) = pending.pop() {
            let indent = "   ".repeat((depth - usize::from(shuffled)).min(DEEPEST_INDENT));
            let branch = if shuffled { "+- " } else { "" };
            let _ = write!(text, "{indent}{branch}({}) {}", node.partitions, node.label(" "));
            if seen.insert(node.id) {
                let edges = node.edges().into_iter().rev();
                pending.extend(edges.map(|edge| {
                    let depth = depth + usize::from(edge.shuffled);
                    (edge, depth)
                }));
            } else {
                text.push_str(" (see above)");
            }
            text.push('\n');
        }
        text
    }

    /// A Graphviz graph with a box around each stage and a dashed edge for each shuffle.
    ///
    /// A dataset that several stages compute is drawn in the last of them.
    pub fn to_dot(self: &Arc<Self>) -> String {
        let mut stage_of: HashMap<NodeId, usize> = HashMap::from_iter([(self.id, 0)]);
        let mut stages = vec![String::new()];
        let mut edges = String::new();
        for node in self.lineage().iter().rev() {
            let Some(&stage) = stage_of.get(&node.id) else { continue };
            let label = format!("{}\n{} partitions", node.label("\n"), node.partitions);
            let fill = if node.storage_level().is_some() { "palegreen" } else { "white" };
            let (id, label) = (node.id, escape(&label));
            let _ = writeln!(stages[stage], "    n{id} [label=\"{label}\", fillcolor={fill}];");
            for Edge { parent, shuffled } in node.edges() {
                stage_of.entry(parent.id).or_insert_with(|| {
                    stages.extend(shuffled.then(String::new));
                    if shuffled { stages.len() - 1 } else { stage }
                });
                let style = if shuffled { " [label=\" shuffle\", style=dashed]" } else { "" };
                let _ = writeln!(edges, "  n{} -> n{id}{style};", parent.id);
            }
        }
        let mut dot = String::from("digraph lineage {\n  node [shape=box, style=filled];\n");
        for (number, nodes) in stages.iter().rev().enumerate() {
            let _ = writeln!(dot, "  subgraph cluster_{number} {{");
            let _ = writeln!(dot, "    label=\"stage {number}\";\n{nodes}  }}");
        }
        dot + &edges + "}\n"
    }

    fn edges(&self) -> Vec<Edge> {
        let inputs_of = |node: &Self, shuffled: bool| -> Vec<Edge> {
            let edge = |input: &Input| Edge {
                parent: input.parent().clone(),
                shuffled: shuffled || matches!(input, Input::Shuffle(_)),
            };
            node.body().inputs.iter().rev().map(edge).collect()
        };
        let mut edges = Vec::new();
        let mut pending = inputs_of(self, false);
        while let Some(edge) = pending.pop() {
            if edge.parent.hidden {
                pending.extend(inputs_of(&edge.parent, edge.shuffled));
            } else {
                edges.push(edge);
            }
        }
        edges
    }

    fn label(&self, gap: &str) -> String {
        let state = self.state.lock();
        let site = &self.site;
        let mut label =
            format!("{}[{}]{gap}at {}:{}", site.operator, self.id, site.file, site.line);
        if let Some(name) = &state.name {
            let _ = write!(label, "{gap}{name:?}");
        }
        if let Some((level, _)) = &state.cache {
            let _ = write!(label, "{gap}[{level}]");
        }
        if matches!(state.checkpoint, Checkpoint::Local | Checkpoint::Reliable(_)) {
            let _ = write!(label, "{gap}[checkpointed]");
        }
        label
    }
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
}
