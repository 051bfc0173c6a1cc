//! The physical plan, as `explain` and the UI show it.

use std::sync::Arc;
use std::time::Duration;

use firesteel_engine::events::Operator;
use firesteel_plan::draw_tree as tree;

use super::{Planner, Purpose};
use crate::operators::Counters;

/// How many of a query's operators the UI shows.
const MOST_SHOWN: usize = 500;

pub(crate) struct Picture {
    /// Empty for a node that is not shown.
    label: String,
    inputs: Vec<Arc<Picture>>,
    /// Whether its input is another stage.
    is_exchange: bool,
    meter: Option<Counters>,
    /// For a scan, how many files it reads and how many partitions it skips.
    pub(super) listing: Option<[usize; 2]>,
}

impl Picture {
    pub(super) fn new(
        planner: &Planner<'_>,
        label: &dyn Fn() -> String,
        inputs: Vec<Arc<Self>>,
    ) -> Arc<Self> {
        let (drawn, label) = (planner.drawn.replace(planner.drawn.get() + 1), label());
        let is_measured = match planner.purpose {
            Purpose::Running => drawn < MOST_SHOWN && !label.is_empty(),
            other => other == Purpose::Measuring,
        };
        let meter = is_measured.then(|| Counters::new(planner.run.driver()));
        Arc::new(Self { label, inputs, is_exchange: false, meter, listing: None })
    }

    pub(super) fn of_exchange(
        planner: &Planner<'_>,
        label: &dyn Fn() -> String,
        input: Arc<Self>,
    ) -> Arc<Self> {
        let mut picture = Self::new(planner, label, vec![input]);
        Arc::get_mut(&mut picture).expect("it is new").is_exchange = true;
        picture
    }

    pub(super) fn meter_id(&self) -> Option<u64> {
        self.meter.as_ref().map(|meter| meter.id)
    }

    /// Each operator has its stage's number before it. Stages are numbered from the result.
    pub(crate) fn draw(&self) -> String {
        let mut stages = 1;
        tree((self, 1), |(picture, stage)| {
            stages += usize::from(picture.is_exchange);
            let (line, below) = match picture.is_exchange {
                true => (picture.label.clone(), stages),
                false => (format!("*({stage}) {}{}", picture.label, picture.measures()), stage),
            };
            (
                line,
                picture
                    .inputs
                    .iter()
                    .filter(|input| !input.label.is_empty())
                    .map(|input| (&**input, below))
                    .collect(),
            )
        })
    }

    /// From the result down, each with its own time.
    pub(super) fn operators(&self) -> Vec<Operator> {
        let (mut found, mut pending) = (Vec::new(), vec![(self, 0)]);
        while let Some((picture, depth)) = pending.pop().filter(|_| found.len() < MOST_SHOWN) {
            let counts = picture.counts();
            let of_inputs =
                picture.inputs.iter().filter_map(|it| it.counts().get(1).copied()).sum();
            let mut pruned = Vec::new();
            if let Some([files, partitions]) = picture.listing {
                pruned.push(format!("files read: {files}"));
                pruned.extend((partitions > 0).then(|| format!("partitions pruned: {partitions}")));
            }
            if let [_, _, groups, skipped, rows] = counts[..] {
                pruned.extend(
                    (skipped > 0).then(|| format!("row groups pruned: {skipped} of {groups}")),
                );
                pruned.extend((rows > 0).then(|| format!("rows in pruned pages: {rows}")));
            }
            let (rows, nanos) =
                (counts.first().copied(), counts.get(1).map(|all| all.saturating_sub(of_inputs)));
            found.push(Operator {
                depth,
                label: picture.label.clone(),
                rows,
                nanos,
                notes: pruned,
                ..Operator::default()
            });
            let shown = picture.inputs.iter().rev().filter(|input| !input.label.is_empty());
            pending.extend(shown.map(|input| (&**input, depth + 1)));
        }
        found
    }

    fn counts(&self) -> Vec<u64> {
        self.meter.as_ref().map_or_else(Vec::new, Counters::counts)
    }

    /// Times include the inputs', and are summed over tasks.
    fn measures(&self) -> String {
        match &self.counts()[..] {
            [rows, nanos] => {
                format!(" (rows={rows}, time={:.1?})", Duration::from_nanos(*nanos))
            }
            [rows, nanos, groups, skipped, rows_skipped] => format!(
                " (rows={rows}, time={:.1?}, row groups skipped={skipped} of {groups}, rows in skipped pages={rows_skipped})",
                Duration::from_nanos(*nanos),
            ),
            _ => String::new(),
        }
    }
}
