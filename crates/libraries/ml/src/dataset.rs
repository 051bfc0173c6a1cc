//! [`Dataset`]: rows that have been checked, packed into blocks and summarised.

use std::sync::Arc;
use std::{fmt, iter};

use firesteel::{Rdd, Record, Result};
use serde::{Deserialize, Serialize};

use crate::block::{Block, Cells, FULL_VALUES, MOST_ROWS};
use crate::features::{self, Features, USABLE, is_usable};
use crate::moments::Moments;
use crate::{KEPT, MOST_PARAMETERS, invalid};

const NAME: &str = "dataset";
/// Above this many numbers in all, partitions' totals are merged on the executors first.
const MOST_NUMBERS_FOR_THE_DRIVER: usize = 1 << 20;

/// Rows to fit a model to, or to score with one. It is cheap to clone.
///
/// Making one runs a job, which keeps the rows in memory, or on disk if need be, until it is
/// dropped. No rows, rows of different lengths, NaN and infinities are errors. A row has at most
/// 16,777,216 features.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) blocks: Rdd<Arc<Block>>,
    rows: u64,
    pub(crate) columns: Arc<[Moments]>,
    labels: Option<Moments>,
}

impl Dataset {
    /// From labels, or numbers to predict, each with its features.
    #[track_caller]
    pub fn labelled<F: Features + Record>(rows: &Rdd<(f64, F)>) -> Result<Self> {
        let blocks = rows.map_partitions_with_index(|partition, rows| {
            blocks(partition, rows, |(label, row)| (Some(*label), row))
        });
        Self::summarise(&blocks.try_map(|block| block), true)
    }

    /// From features alone.
    #[track_caller]
    pub fn unlabelled<F: Features + Record>(rows: &Rdd<F>) -> Result<Self> {
        let blocks = rows.map_partitions_with_index(|partition, rows| {
            blocks(partition, rows, |row| (None, row))
        });
        Self::summarise(&blocks.try_map(|block| block), false)
    }

    /// How many rows it has.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// How many features each has.
    pub fn num_features(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn labels(&self, what: &str) -> Result<Moments> {
        let none = || invalid(what, "the rows have no labels\nhint: use `Dataset::labelled`");
        self.labels.ok_or_else(none)
    }

    /// For a model that was fitted to `features`.
    pub(crate) fn check_width(&self, what: &str, features: usize) -> Result<()> {
        if self.num_features() == features {
            return Ok(());
        }
        let why = format!(
            "the rows have {} features, but the model has {features}\n\
             hint: for a LIBSVM file, give the number with `Libsvm::features`",
            self.num_features(),
        );
        Err(invalid(what, why))
    }

    /// The depth at which to merge totals of this many numbers.
    pub(crate) fn depth(&self, numbers: usize) -> u32 {
        depth(numbers, self.blocks.num_partitions())
    }

    #[track_caller]
    fn summarise(blocks: &Rdd<Arc<Block>>, is_labelled: bool) -> Result<Self> {
        let blocks = blocks.persist(KEPT);
        // With enough partitions for it to matter, the first block shows how large a summary is.
        let many = blocks.num_partitions() > 64;
        let width = if many { blocks.map_ref(|block| block.columns).first()? } else { None };
        let Summary { rows, mut columns, labels, other_width } = blocks.tree_aggregate(
            depth(3 * width.unwrap_or(0), blocks.num_partitions()),
            Summary::default(),
            |summary, block| summary.add(block),
            Summary::merge,
        )?;
        if rows == 0 {
            return Err(invalid(NAME, "it is empty: it has no rows"));
        }
        if let Some(other) = other_width {
            let first = columns.len();
            let why = format!("rows have different lengths: {first} features, and later {other}");
            return Err(invalid(NAME, why));
        }
        columns.iter_mut().for_each(|column| column.fill_with_zeros(rows));
        Ok(Self { blocks, rows, columns: columns.into(), labels: is_labelled.then_some(labels) })
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = formatter.debug_struct("Dataset");
        debug.field("rows", &self.rows).field("features", &self.num_features()).finish()
    }
}

fn depth(numbers: usize, partitions: usize) -> u32 {
    if numbers * partitions > MOST_NUMBERS_FOR_THE_DRIVER { 2 } else { 1 }
}

fn blocks<T, F: Features>(
    partition: usize,
    mut records: impl Iterator<Item = T>,
    parts: impl Fn(&T) -> (Option<f64>, &F),
) -> impl Iterator<Item = Result<Arc<Block>, String>> {
    let (mut pending, mut packed, mut width) = (Vec::new(), 0, None);
    iter::from_fn(move || {
        pending.clear();
        let mut values = 0;
        while pending.len() < MOST_ROWS
            && values < FULL_VALUES
            && let Some(record) = records.next()
        {
            values += parts(&record).1.values().len();
            pending.push(record);
        }
        let width = *width.get_or_insert(parts(pending.first()?).1.width());
        for (at, (label, row)) in pending.iter().map(&parts).enumerate() {
            if let Err(why) = check(label, row, width) {
                return Some(Err(format!("{NAME}: row {} of this partition {why}", packed + at)));
            }
        }
        let labels = pending.iter().filter_map(|record| parts(record).0).collect();
        let rows: Vec<_> = pending.iter().map(|record| parts(record).1).collect();
        let id = ((partition as u64) << 40) + packed as u64;
        packed += rows.len();
        Some(Ok(Arc::new(Block::pack(id, labels, &rows))))
    })
}

#[inline]
fn check<F: Features>(label: Option<f64>, row: &F, width: usize) -> Result<(), String> {
    if !(1..=MOST_PARAMETERS).contains(&width) {
        return Err(format!("has {width} features; it may have from 1 to {MOST_PARAMETERS}"));
    }
    if row.width() != width {
        let length = row.width();
        return Err(format!(
            "has {length} features, and the first {width}: rows have different lengths"
        ));
    }
    if let Some(label) = label.filter(|label| !is_usable(*label)) {
        return Err(format!("has {label:e} as its label; {USABLE}"));
    }
    features::check(row, width)
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Summary {
    rows: u64,
    columns: Vec<Moments>,
    labels: Moments,
    /// That of a later partition, if it differs.
    other_width: Option<usize>,
}

impl Summary {
    fn add(&mut self, block: &Block) {
        self.rows += block.rows as u64;
        self.labels.merge(Moments::of(&block.labels));
        self.columns.resize(block.columns, Moments::default());
        match &block.cells {
            Cells::Dense(cells) => {
                let each = self.columns.iter_mut().zip(cells.chunks(block.rows));
                each.for_each(|(column, values)| column.merge(Moments::of(values)));
            }
            Cells::Sparse(sparse) => {
                let cells = (0..block.rows).flat_map(|row| sparse.row(row));
                cells.for_each(|(column, value)| self.columns[column].add(value));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        if self.rows == 0 {
            *self = other;
        } else if other.rows > 0 {
            let width = Some(other.columns.len()).filter(|width| *width != self.columns.len());
            self.other_width = self.other_width.or(width).or(other.other_width);
            self.rows += other.rows;
            self.labels.merge(other.labels);
            self.columns.iter_mut().zip(other.columns).for_each(|(own, other)| own.merge(other));
        }
    }
}
