//! Some rows as one matrix, and its products.

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut};
use serde::{Deserialize, Serialize};

use crate::features::Features;

/// A block fits the processor's cache, so its second product reads no memory. The rows are not a
/// power of two, or its columns would contend for the same lines.
pub(crate) const MOST_ROWS: usize = 1000;
pub(crate) const FULL_VALUES: usize = 1 << 16;
/// Above this share of stored values, a dense matrix is the quicker.
const DENSE_FROM: f64 = 0.3;
/// nalgebra has its blocked kernel from this many columns on.
const BLOCKED_FROM: usize = 6;

#[derive(Serialize, Deserialize)]
pub(crate) struct Block {
    /// Differs from every other block's, and is the same whenever it is computed.
    pub(crate) id: u64,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// Empty if the rows have none.
    pub(crate) labels: Vec<f64>,
    pub(crate) cells: Cells,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Cells {
    /// A column at a time, so that kernels work on many rows at once.
    Dense(Vec<f64>),
    Sparse(SparseRows),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SparseRows {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl SparseRows {
    /// The columns and values of one row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[row]..self.starts[row + 1];
        let columns = self.indices[span.clone()].iter().map(|index| *index as usize);
        columns.zip(self.values[span].iter().copied())
    }
}

impl Block {
    /// `rows` have been checked, and are at least one.
    pub(crate) fn pack<F: Features + ?Sized>(id: u64, labels: Vec<f64>, rows: &[&F]) -> Self {
        let (height, columns) = (rows.len(), rows[0].width());
        let stored: usize = rows.iter().map(|row| row.values().len()).sum();
        let cells = if stored as f64 >= DENSE_FROM * (height * columns) as f64 {
            let mut cells = vec![0.0; height * columns];
            for (at, row) in rows.iter().enumerate() {
                for_each_value(*row, |column, value| cells[column * height + at] = value);
            }
            Cells::Dense(cells)
        } else {
            let (mut indices, mut values) =
                (Vec::with_capacity(stored), Vec::with_capacity(stored));
            let mut starts = vec![0];
            for row in rows {
                for_each_value(*row, |column, value| {
                    indices.push(column as u32);
                    values.push(value);
                });
                starts.push(values.len());
            }
            Cells::Sparse(SparseRows { starts, indices, values })
        };
        Self { id, rows: height, columns, labels, cells }
    }

    pub(crate) fn row(&self, row: usize) -> Vec<f64> {
        match &self.cells {
            Cells::Dense(cells) => cells[row..].iter().step_by(self.rows).copied().collect(),
            Cells::Sparse(sparse) => {
                let mut values = vec![0.0; self.columns];
                sparse.row(row).for_each(|(column, value)| values[column] = value);
                values
            }
        }
    }

    /// Each row's product with each vector in `weights`, plus that vector's offset: first all rows
    /// for the first vector, and so on.
    pub(crate) fn scores(&self, weights: &[f64], offsets: &[f64]) -> Vec<f64> {
        let (rows, outputs) = (self.rows, offsets.len());
        let mut scores = Vec::with_capacity(rows * outputs);
        offsets.iter().for_each(|offset| scores.resize(scores.len() + rows, *offset));
        match &self.cells {
            Cells::Dense(cells) => DMatrixViewMut::from_slice(&mut scores, rows, outputs).gemm(
                1.0,
                &DMatrixView::from_slice(cells, rows, self.columns),
                &DMatrixView::from_slice(weights, self.columns, outputs),
                1.0,
            ),
            Cells::Sparse(sparse) => {
                for (scores, weights) in scores.chunks_mut(rows).zip(weights.chunks(self.columns)) {
                    for (row, score) in scores.iter_mut().enumerate() {
                        *score += sparse.row(row).map(|(at, x)| x * weights[at]).sum::<f64>();
                    }
                }
            }
        }
        scores
    }

    /// Adds the rows, each times its factor, to a total: for each vector of `factors` and of `totals`.
    pub(crate) fn add_scaled_rows(&self, factors: &[f64], totals: &mut [f64]) {
        let (rows, outputs) = (self.rows, factors.len() / self.rows);
        match &self.cells {
            Cells::Dense(cells) => {
                let cells = DMatrixView::from_slice(cells, rows, self.columns);
                let factors = DMatrixView::from_slice(factors, rows, outputs);
                let mut totals = DMatrixViewMut::from_slice(totals, self.columns, outputs);
                if outputs < BLOCKED_FROM {
                    totals.gemm_tr(1.0, &cells, &factors, 1.0);
                } else {
                    let product: DMatrix<f64> = factors.transpose() * cells;
                    totals += product.transpose();
                }
            }
            Cells::Sparse(sparse) => {
                for (factors, totals) in factors.chunks(rows).zip(totals.chunks_mut(self.columns)) {
                    for (row, factor) in factors.iter().enumerate() {
                        sparse.row(row).for_each(|(at, x)| totals[at] += factor * x);
                    }
                }
            }
        }
    }
}

#[inline]
fn for_each_value<F: Features + ?Sized>(row: &F, mut visit: impl FnMut(usize, f64)) {
    let values = row.values().iter();
    match row.indices() {
        Some(indices) => indices.iter().zip(values).for_each(|(at, x)| visit(*at as usize, *x)),
        None => values.enumerate().for_each(|(at, x)| visit(at, *x)),
    }
}

/// Folds `term` of each value, in several chains at once so that it is vectorised.
#[inline]
pub(crate) fn fold_in_lanes(
    values: &[f64],
    start: f64,
    term: impl Fn(f64) -> f64,
    join: impl Fn(f64, f64) -> f64,
) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [start; 8];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| join(lanes[lane], term(chunk[lane])));
    }
    lanes.into_iter().chain(rest.iter().map(|value| term(*value))).fold(start, join)
}

#[inline]
pub(crate) fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    fold_in_lanes(values, 0.0, term, |a, b| a + b)
}

/// Adds `other` to `total`. An empty one stands for zeros, so that zeros need not be sent.
pub(crate) fn add_into(total: &mut Vec<f64>, other: Vec<f64>) {
    if total.is_empty() {
        *total = other;
    } else {
        total.iter_mut().zip(other).for_each(|(total, other)| *total += other);
    }
}
