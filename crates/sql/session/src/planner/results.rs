//! Jobs that bring rows to the driver, or write them.

use std::ops::ControlFlow;

use arrow::array::RecordBatch;
use firesteel_engine::{Job, Node};
use firesteel_plan::{Operator, Window, Write};
use firesteel_types::{Result, Type, runtime};

use super::{Dataset, Planner, Purpose, Step};
use crate::decode;
use crate::operators::Work;

/// How many partitions for each slot are in the driver at once, while results are streamed.
const WAVES_HELD: usize = 4;

impl Planner<'_> {
    /// Runs the partitions in order, `first` of them and then more at a time.
    pub(crate) fn stream(
        &self,
        dataset: Dataset,
        first: usize,
        mut sink: impl FnMut(RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let root = self.add_unseen(Step::after(dataset, Work::Collect, [])).node;
        let (mut start, mut count, mut generation) = (0, first, None);
        while start < root.partitions() && self.purpose != Purpose::Explaining {
            let end = start.saturating_add(count).min(root.partitions());
            let results = self.run.job(Job {
                root: root.clone(),
                partitions: (start..end).collect(),
                side_effects: false,
            })?;
            if *generation.get_or_insert(results.generation) != results.generation {
                return Err(runtime!(
                    "",
                    "Lost data was rebuilt differently after some rows had been delivered. Run the query again."
                ));
            }
            for encoded in results.partitions {
                for batch in decode(encoded)?.1 {
                    if sink(batch)?.is_break() {
                        return Ok(());
                    }
                }
            }
            (start, count) = (end, count.saturating_mul(4).min(self.wave()));
        }
        Ok(())
    }

    /// Computes every column, and keeps none.
    pub(crate) fn discard(&self, dataset: Dataset) -> Result<()> {
        self.stream(self.arranged(dataset, &[]), usize::MAX, |_| Ok(ControlFlow::Continue(())))
    }

    pub(crate) fn wave(&self) -> usize {
        self.sizes.slots * WAVES_HELD
    }

    fn rows_up_to(&self, dataset: Dataset, first: usize, most: usize) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut missing) = (Vec::new(), most);
        self.stream(dataset, first, |batch| {
            batches.push(batch.slice(0, batch.num_rows().min(missing)));
            missing = missing.saturating_sub(batch.num_rows());
            Ok(if missing == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(batches)
    }

    pub(super) fn gather(&self, dataset: Dataset) -> Result<Vec<RecordBatch>> {
        self.rows_up_to(dataset, usize::MAX, usize::MAX)
    }

    /// Reads no more partitions than it must.
    pub(super) fn first_rows(&self, dataset: Dataset, count: usize) -> Result<Dataset> {
        if dataset.node.partitions() == 1 {
            return Ok(dataset);
        }
        let (columns, input) = (dataset.columns.clone(), dataset.picture.clone());
        let batches = if count == 0 { Vec::new() } else { self.rows_up_to(dataset, 1, count)? };
        let rows = self.add_unseen(self.literal_rows(&[batches], columns)?);
        let picture = super::Picture::new(self, &|| format!("CollectLimit {count}"), vec![input]);
        Ok(Dataset { picture, ..rows })
    }

    /// Writes `input` and commits. What it gives has no rows.
    pub(super) fn write(&self, input: Dataset, write: &Write) -> Result<Dataset> {
        let layout = write.target.layout();
        let at = |positions: &[usize]| -> Vec<_> {
            positions.iter().map(|position| write.columns[*position].clone()).collect()
        };
        let mut input = input;
        if !layout.clustered_by.is_empty() {
            input = self.clustered(input, &at(&layout.clustered_by), 0.0)?;
        }
        if !layout.sorted_by.is_empty() {
            let window =
                Window { partition: at(&layout.sorted_by), order: Vec::new(), calls: Vec::new() };
            input = self.sorted_for(&window, input);
        }
        let input = self.arranged(input, &write.columns);
        let label = || Operator::Write(write.clone()).to_string();
        let picture = super::Picture::new(self, &label, vec![input.picture.clone()]);
        if let Some(transaction) = self.transaction.take() {
            let root =
                self.add_unseen(Step::after(input, Work::Save(transaction.writer()?), [])).node;
            transaction.commit(self.run, self.run.job(Job::all(root))?.partitions)?;
        }
        Ok(Dataset { picture, ..self.add_unseen(self.literal_rows(&[Vec::new()], Vec::new())?) })
    }

    /// A node whose records are frames of Arrow's own types.
    pub(crate) fn exported(&self, dataset: Dataset) -> std::sync::Arc<Node> {
        let types = dataset.columns.iter().map(|attr| attr.ty.clone()).collect();
        self.add_unseen(Step::after(dataset, Work::Export(types), [])).node
    }

    pub(crate) fn imported(
        &self,
        node: std::sync::Arc<Node>,
        types: Vec<Type>,
    ) -> std::sync::Arc<Node> {
        let frames = Dataset {
            node,
            columns: Vec::new(),
            clustered: Vec::new(),
            picture: super::Picture::new(self, &String::new, Vec::new()),
        };
        self.add_unseen(Step::after(frames, Work::Import(types), [])).node
    }
}
