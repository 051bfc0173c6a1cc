//! A physical plan as lines of text, for `EXPLAIN` and for the UI.

use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use firesteel_engine::events::{MeterId, Operator};
use firesteel_engine::{Readings, Site};
use firesteel_plan::draw_tree;
use firesteel_tables::abbreviated_list;
use firesteel_types::{Origin, with_stack};
use foldhash::HashMap;

use super::{Label, PhysicalPlan, Stage, StageKind, StageOutput, Work};
use crate::operators::exchange::Partitioner;

/// The lines of a plan from its result down. A stage with several readers is drawn once.
pub(crate) struct Outline {
    lines: Vec<Line>,
    max_lines: usize,
    /// The line of each stage that has been drawn, by the stage's address.
    drawn_stages: HashMap<*const Stage, usize>,
    pub(crate) adaptations: Vec<String>,
}

struct Line {
    label: String,
    depth: usize,
    /// The number of the stage that runs it, from 1 for the result's. An exchange has none.
    stage: Option<usize>,
    origin: Origin,
    meter: Option<MeterId>,
    counts: Vec<(&'static str, u64)>,
    /// The earlier line that it stands for.
    reuses: Option<usize>,
    children: Vec<usize>,
}

impl Outline {
    pub(crate) fn new(plan: &PhysicalPlan, max_lines: usize) -> Self {
        let mut outline = Self {
            lines: Vec::new(),
            max_lines,
            drawn_stages: HashMap::default(),
            adaptations: Vec::new(),
        };
        outline.add_plan(plan, None, 1);
        outline
    }

    fn add_plan(&mut self, plan: &PhysicalPlan, parent: Option<usize>, stage: usize) {
        if self.lines.len() >= self.max_lines {
            return;
        }
        if let Work::Buckets(source) = &plan.work {
            return self.add_stage(source, parent);
        }
        self.adaptations.extend(plan.description.adaptations.iter().cloned());
        let own_line = label_of(plan).map(|label| {
            let index = self.add_line(label, parent, &plan.origin, plan.meter.get());
            self.lines[index].stage = Some(stage);
            self.lines[index].counts = plan.description.counts.clone();
            index
        });
        let parent = own_line.or(parent);
        for (input, _) in &plan.inputs {
            with_stack(|| self.add_plan(input, parent, stage));
        }
        for source in &plan.description.sources {
            with_stack(|| self.add_stage(source, parent));
        }
    }

    fn add_stage(&mut self, stage: &Rc<Stage>, parent: Option<usize>) {
        if let Some(&first_use) = self.drawn_stages.get(&Rc::as_ptr(stage)) {
            let label = format!("Reused{}", self.lines[first_use].label);
            let index = self.add_line(label, parent, &stage.origin, None);
            self.lines[index].reuses = Some(first_use);
            return;
        }
        let index = self.add_line(stage_label(stage), parent, &stage.origin, stage.meter.get());
        self.drawn_stages.insert(Rc::as_ptr(stage), index);
        self.add_plan(&stage.plan, Some(index), self.drawn_stages.len() + 1);
    }

    fn add_line(
        &mut self,
        label: String,
        parent: Option<usize>,
        origin: &Origin,
        meter: Option<&MeterId>,
    ) -> usize {
        let index = self.lines.len();
        let mut depth = 0;
        if let Some(parent) = parent {
            self.lines[parent].children.push(index);
            depth = self.lines[parent].depth + 1;
        }
        self.lines.push(Line {
            label,
            depth,
            stage: None,
            origin: origin.clone(),
            meter: meter.copied(),
            counts: Vec::new(),
            reuses: None,
            children: Vec::new(),
        });
        index
    }

    /// The plan as the UI takes it.
    pub(crate) fn operators(&self) -> Vec<Operator> {
        let operator = |line: &Line| Operator {
            depth: line.depth,
            label: line.label.clone(),
            site: line.origin.site().map(|site| Site {
                operator: site.call.clone().into(),
                file: site.file.clone().into(),
                line: site.line,
            }),
            meter: line.meter,
            reuses: line.reuses,
            notes: line.counts.iter().map(|(name, count)| format!("{name}: {count}")).collect(),
            ..Operator::default()
        };
        self.lines.iter().map(operator).collect()
    }

    /// The plan as a tree, with whatever `readings` has for each operator. Times are an operator's
    /// own, summed over its tasks.
    pub(crate) fn draw(&self, readings: &Readings) -> String {
        draw_tree(0, |index: usize| {
            let line = &self.lines[index];
            let mut text = line.stage.map(|stage| format!("*({stage}) ")).unwrap_or_default();
            text += &line.label;
            for (name, count) in &line.counts {
                let _ = write!(text, ", {name}={count}");
            }
            if let Some(reading) = line.meter.and_then(|meter| readings.get(&meter)) {
                let time = Duration::from_nanos(reading.nanos);
                let _ = write!(text, " (rows={}, time={time:.1?}", reading.rows);
                for (name, count) in &reading.counts {
                    let _ = write!(text, ", {name}={count}");
                }
                text.push(')');
            }
            (text, line.children.clone())
        })
    }
}

fn label_of(plan: &PhysicalPlan) -> Option<String> {
    match (&plan.description.label, &plan.work) {
        (Label::Text(text), _) => Some(text.clone()),
        (Label::Own, Work::Operator(operator)) => Some(operator.to_string()),
        _ => None,
    }
}

fn stage_label(stage: &Stage) -> String {
    let (partitioner, buckets) = match &stage.kind {
        StageKind::Shuffle { partitioner, buckets } => (partitioner, buckets),
        StageKind::Collect { limit: Some(limit) } => return format!("CollectLimit {limit}"),
        StageKind::Collect { limit: None } => return "Subquery".to_owned(),
        StageKind::DefineCache(_) | StageKind::FillCache => return "InMemoryRelation".to_owned(),
    };
    let columns =
        |positions: &[usize]| abbreviated_list(positions.iter().map(|at| &stage.plan.columns[*at]));
    let partitioning = match partitioner {
        Partitioner::InOrder if *buckets == 1 => "SinglePartition".to_owned(),
        Partitioner::InOrder => format!("inorder({buckets})"),
        Partitioner::RoundRobin => format!("roundrobin({buckets})"),
        Partitioner::Hash(keys) => format!("hashpartitioning({}, {buckets})", columns(keys)),
        Partitioner::Numbered(number) => {
            format!("hashpartitioning({}, {buckets})", columns(&[*number]))
        }
        Partitioner::Range(_, bounds) => {
            format!("rangepartitioning({}, {buckets})", abbreviated_list(bounds.keys()))
        }
    };
    match stage.output.get() {
        Some(StageOutput::Shuffle { size, .. }) => {
            format!("Exchange {partitioning}, bytes={}", size.bytes())
        }
        _ => format!("Exchange {partitioning}"),
    }
}
