//! A lineage as boxes within stages. The browser lays it out.
//!
//! In a large one, stages that end at the same line of the program are drawn once, and so are the
//! operators of one line within them. A loop then looks like its body, with a count.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::events::Site;
use crate::model::{Job, Micros, Model, Node, Status};
use crate::units::file_name;

/// Up to this many operators are each drawn.
const FEW: usize = 30;
const MOST_BOXES: usize = 250;
const MOST_NODES: usize = 200_000;

#[derive(Serialize)]
struct Group {
    /// The latest of its stages that has an id.
    stage: Option<(u64, u32)>,
    status: &'static str,
    count: usize,
}

#[derive(Serialize)]
struct Drawn<'a> {
    #[serde(skip)]
    site: &'a Site,
    group: usize,
    operator: &'a str,
    place: Option<String>,
    name: Option<&'a str>,
    partitions: usize,
    cached: bool,
    checkpointed: bool,
    count: usize,
}

pub(super) fn of_job(model: &Model, job: &Job) -> Option<Value> {
    draw(model, job.root, job.started, Some(job))
}

pub(crate) fn of_dataset(model: &Model, dataset: u64) -> Option<Value> {
    draw(model, dataset, Micros::MAX, None)
}

fn draw(model: &Model, root: u64, time: Micros, job: Option<&Job>) -> Option<Value> {
    let nodes = model.lineage.behind(root, time, MOST_NODES);
    nodes.first()?;
    let folds = nodes.iter().filter(|(_, node)| !node.hidden).count() > FEW;
    let (mut groups, mut boxes) = (Vec::<Group>::new(), Vec::<Drawn>::new());
    let (mut group_like, mut box_like) = (HashMap::default(), HashMap::default());
    // A dataset that several stages compute is drawn in the last of them.
    let mut placed = HashMap::<u64, usize>::default();
    let (mut edges, mut is_cut) =
        (BTreeMap::<(usize, usize), Option<u64>>::new(), nodes.len() >= MOST_NODES);
    // The boxes that read each node, with the bytes of the shuffle on the way, if there is one.
    let mut readers = HashMap::<u64, Vec<(usize, Option<u64>)>>::default();

    for &(id, node) in &by_dependence(&nodes, time) {
        let reading = readers.remove(&id).unwrap_or_default();
        if boxes.len() >= MOST_BOXES {
            is_cut = true;
            break;
        }
        let group = if node.shuffles || id == root {
            let like = *group_like.entry(likeness(id, node, folds)).or_insert_with(|| {
                groups.push(group_of(model, id, node, job));
                groups.len() - 1
            });
            groups[like].count += 1;
            like
        } else {
            placed.get(&id).copied().unwrap_or(0)
        };
        let shuffled = node.shuffles.then_some(node.shuffled_bytes);
        let reading = reading.into_iter().map(|(reader, earlier)| (reader, shuffled.or(earlier)));
        // A stage's own last step is shown even if it is hidden, or the stage might be empty.
        let reading = Vec::from_iter(reading);
        let is_a_step = !node.was_cached
            && node.name.is_none()
            && matches!(reading[..], [(reader, None)] if is_step_of(node, boxes[reader].site));
        let onward: Vec<_> = if (node.hidden || is_a_step) && !node.shuffles && id != root {
            reading
        } else {
            let at = *box_like.entry((group, likeness(id, node, folds))).or_insert_with(|| {
                boxes.push(drawn(group, node, time));
                boxes.len() - 1
            });
            boxes[at].count += 1;
            boxes[at].cached |= node.was_cached;
            for (reader, shuffle) in
                reading.into_iter().filter(|(reader, shuffle)| *reader != at || shuffle.is_some())
            {
                let bytes = edges.entry((at, reader)).or_default();
                *bytes = shuffle.map(|more| bytes.unwrap_or(0) + more).or(*bytes);
            }
            vec![(at, None)]
        };
        for parent in node.parents_at(time) {
            placed.entry(*parent).or_insert(group);
            readers.entry(*parent).or_default().extend(&onward);
        }
    }
    let edges = edges
        .into_iter()
        .map(|((from, to), bytes)| json!({"from": from, "to": to, "shuffle": bytes}));
    Some(json!({"groups": groups, "boxes": boxes, "edges": Vec::from_iter(edges), "cut": is_cut}))
}

/// Equal for nodes that are drawn as one.
fn likeness(id: u64, node: &Node, folds: bool) -> Result<(&Site, bool), u64> {
    if folds && node.site.line > 0 { Ok((&node.site, node.shuffles)) } else { Err(id) }
}

/// Each node after all that read it.
fn by_dependence<'a>(nodes: &[(u64, &'a Node)], time: Micros) -> Vec<(u64, &'a Node)> {
    let mut unread = HashMap::from_iter(nodes.iter().map(|(id, node)| (*id, (0_usize, *node))));
    for parent in nodes.iter().flat_map(|(_, node)| node.parents_at(time)) {
        unread.entry(*parent).and_modify(|(readers, _)| *readers += 1);
    }
    let (mut ordered, mut next) = (vec![nodes[0]], 0);
    while let Some(&(_, node)) = ordered.get(next).filter(|_| next < nodes.len()) {
        for parent in node.parents_at(time) {
            if let Some((readers, node)) = unread.get_mut(parent) {
                *readers = readers.saturating_sub(1);
                ordered.extend((*readers == 0).then_some((*parent, *node)));
            }
        }
        next += 1;
    }
    ordered
}

fn group_of(model: &Model, id: u64, node: &Node, job: Option<&Job>) -> Group {
    let latest =
        node.stage.and_then(|stage| model.stages.range((stage, 0)..=(stage, u32::MAX)).next_back());
    let status = match (job, latest.map(|(_, stage)| stage.status)) {
        (None, _) => {
            if node.stage.is_some() {
                "has run"
            } else {
                ""
            }
        }
        (Some(job), _) if !job.ran.contains(&id) => {
            if node.stage.is_some() || job.status == Status::Succeeded {
                "skipped"
            } else {
                "pending"
            }
        }
        (_, Some(Status::Running)) => "running",
        (_, Some(Status::Failed)) => "failed",
        (_, Some(Status::Cancelled | Status::Unknown)) => "stopped",
        _ => "succeeded",
    };
    Group { stage: latest.map(|(key, _)| *key), status, count: 0 }
}

fn drawn(group: usize, node: &Node, time: Micros) -> Drawn<'_> {
    let Site { file, line, .. } = &node.site;
    Drawn {
        site: &node.site,
        group,
        operator: method(&node.site),
        place: (*line > 0).then(|| format!("{}:{line}", file_name(file))),
        name: node.name.as_deref(),
        partitions: node.partitions,
        cached: false,
        checkpointed: node.cut_at.is_some_and(|cut| cut <= time),
        count: 0,
    }
}

/// Python's datasets are named as `PythonRDD(map)`.
fn method(site: &Site) -> &str {
    let inner = site.operator.strip_suffix(')').and_then(|it| it.split_once('('));
    inner.map_or(&site.operator, |(_, method)| method)
}

/// Whether one call made both, as `textFile` makes a list of splits and then their lines.
fn is_step_of(node: &Node, whole: &Site) -> bool {
    let step = &node.site;
    (step.operator != whole.operator || node.parents.is_empty())
        && method(step) == method(whole)
        && (&step.file, step.line) == (&whole.file, whole.line)
}
