//! Linear models, which differ only in their loss.
//!
//! L-BFGS works on weights for centred and scaled features, where it converges quickly. The rows are
//! never rewritten: each point that it tries is turned into weights for the features as they are,
//! and the gradient is turned back. So sparse rows stay sparse.

mod lbfgs;
mod logistic;
mod loss;
mod regression;

use firesteel::Result;
pub use logistic::{ClassScores, LogisticModel, LogisticRegression};
use loss::Loss;
use nalgebra::DVector;
pub use regression::{LinearModel, LinearRegression, RegressionScores};
use serde::{Deserialize, Serialize};

use crate::block::{Block, add_into, sum_of};
use crate::features::{self, Features};
use crate::fit::{Stopping, check_not_negative};
use crate::moments::Moments;
use crate::{Dataset, Fit, MOST_PARAMETERS, invalid};

#[derive(Clone, Copy, Debug)]
struct Settings {
    l2: f64,
    standardise: bool,
    intercept: bool,
    stopping: Stopping,
}

impl Default for Settings {
    fn default() -> Self {
        let stopping = Stopping { max_iterations: 100, tolerance: 1e-6 };
        Self { l2: 0.0, standardise: true, intercept: true, stopping }
    }
}

/// The methods that set an estimator's [`Settings`].
macro_rules! setters {
    () => {
        /// Adds `l2 / 2` times the sum of the squared weights to the loss. The default is 0.
        pub fn l2(mut self, l2: f64) -> Self {
            self.settings.l2 = l2;
            self
        }

        /// Whether [`l2`](Self::l2) applies to the weights that the features would have at a
        /// standard deviation of 1, as it does by default. The model takes them unscaled either way.
        pub fn standardise(mut self, standardise: bool) -> Self {
            self.settings.standardise = standardise;
            self
        }

        /// Whether to fit an intercept, as it does by default. An intercept is not penalised.
        pub fn intercept(mut self, intercept: bool) -> Self {
            self.settings.intercept = intercept;
            self
        }

        /// The most iterations of L-BFGS. The default is 100.
        pub fn max_iterations(mut self, max_iterations: usize) -> Self {
            self.settings.stopping.max_iterations = max_iterations;
            self
        }

        /// Stops once no part of the gradient, in standard units, is larger. The default is 1e-6.
        pub fn tolerance(mut self, tolerance: f64) -> Self {
            self.settings.stopping.tolerance = tolerance;
            self
        }
    };
}

use setters;

/// For each of one or more outputs, a weight for each feature and an intercept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Coefficients {
    weights: Vec<f64>,
    intercepts: Vec<f64>,
}

impl Coefficients {
    fn features(&self) -> usize {
        self.weights.len() / self.intercepts.len()
    }

    fn has_outputs(&self, outputs: usize) -> bool {
        let weights = self.weights.len();
        self.intercepts.len() == outputs && weights > 0 && weights.is_multiple_of(outputs)
    }

    fn scores(&self, block: &Block) -> Vec<f64> {
        block.scores(&self.weights, &self.intercepts)
    }

    fn scores_of<F: Features + ?Sized>(&self, what: &str, row: &F) -> Result<Vec<f64>> {
        features::check(row, self.features())
            .map_err(|why| invalid(what, format!("the row {why}")))?;
        Ok(self.scores(&Block::pack(0, Vec::new(), &[row])))
    }
}

/// The summed loss, and its gradient.
fn evaluate(data: &Dataset, loss: &Loss, at: &Coefficients) -> Result<(f64, Coefficients)> {
    data.blocks.with((loss.clone(), at.clone())).tree_aggregate(
        data.depth(at.weights.len()),
        (0.0, Coefficients::default()),
        |(loss, at), (total, gradient), block| {
            let mut slopes = at.scores(block);
            *total += loss.differentiate(&block.labels, &mut slopes);
            gradient.weights.resize(at.weights.len(), 0.0);
            block.add_scaled_rows(&slopes, &mut gradient.weights);
            let sums = slopes.chunks(block.rows).map(|slopes| sum_of(slopes, |slope| slope));
            add_into(&mut gradient.intercepts, sums.collect());
        },
        |(total, gradient), other| {
            *total += other.0;
            add_into(&mut gradient.weights, other.1.weights);
            add_into(&mut gradient.intercepts, other.1.intercepts);
        },
    )
}

/// How a feature's weight and the optimiser's number for it are related.
struct Scaling {
    centre: f64,
    /// The weight for a number of 1. It is 0 for a feature that tells nothing.
    step: f64,
    /// What half the weight's square is multiplied by in the loss.
    penalty: f64,
}

impl Scaling {
    fn new(column: &Moments, settings: &Settings) -> Self {
        let variance = column.variance();
        let penalty =
            settings.l2 * if settings.standardise && variance > 0.0 { variance } else { 1.0 };
        let centre = if settings.intercept { column.mean } else { 0.0 };
        let spread = variance + (column.mean - centre).powi(2);
        let step = if spread > 0.0 { (spread + penalty).sqrt().recip() } else { 0.0 };
        Self { centre, step, penalty }
    }
}

struct Problem<'a> {
    name: &'a str,
    data: &'a Dataset,
    settings: &'a Settings,
    loss: Loss,
    /// The best ones while the weights are 0.
    first_intercepts: Vec<f64>,
    /// The size of a typical score, so that the tolerance does not depend on the labels' unit.
    unit: f64,
}

impl Problem<'_> {
    fn solve(&self) -> Result<Fit<Coefficients>> {
        let Self { name, data, settings, unit, .. } = *self;
        settings.stopping.check(name)?;
        check_not_negative(name, "l2", settings.l2)?;
        let (features, outputs) = (data.num_features(), self.first_intercepts.len());
        if features * outputs > MOST_PARAMETERS {
            let why = format!("{outputs} classes of {features} weights are over {MOST_PARAMETERS}");
            return Err(invalid(name, why));
        }
        let scalings: Vec<_> = data.columns.iter().map(|it| Scaling::new(it, settings)).collect();
        let start = DVector::zeros((features + 1) * outputs);
        let fit =
            lbfgs::minimise(start, settings.stopping, |point| self.measure(&scalings, point))?;
        let fit = Fit { loss: fit.loss * unit * unit, ..fit };
        Ok(settings.stopping.report(name, fit.map(|point| self.coefficients(&scalings, &point))))
    }

    /// A point has each output's weights and then its intercept.
    fn coefficients(&self, scalings: &[Scaling], point: &DVector<f64>) -> Coefficients {
        let mut found = Coefficients::default();
        for (own, first) in point.as_slice().chunks(scalings.len() + 1).zip(&self.first_intercepts)
        {
            let mut intercept = first + self.unit * own[scalings.len()];
            for (number, scaling) in own.iter().zip(scalings) {
                let weight = self.unit * scaling.step * number;
                found.weights.push(weight);
                intercept -= weight * scaling.centre;
            }
            found.intercepts.push(if self.settings.intercept { intercept } else { 0.0 });
        }
        found
    }

    fn measure(&self, scalings: &[Scaling], point: &DVector<f64>) -> Result<(f64, DVector<f64>)> {
        let (at, rows) = (self.coefficients(scalings, point), self.data.num_rows() as f64);
        let (total, sums) = evaluate(self.data, &self.loss, &at)?;
        let (mut value, mut gradient) = (total / rows, Vec::with_capacity(point.len()));
        let outputs = at.weights.chunks(scalings.len()).zip(sums.weights.chunks(scalings.len()));
        for ((weights, sums), slopes) in outputs.zip(&sums.intercepts) {
            for ((weight, sum), scaling) in weights.iter().zip(sums).zip(scalings) {
                value += scaling.penalty * weight * weight / 2.0;
                let slope = (sum - scaling.centre * slopes) / rows + scaling.penalty * weight;
                gradient.push(slope * scaling.step / self.unit);
            }
            gradient.push(if self.settings.intercept { slopes / rows / self.unit } else { 0.0 });
        }
        Ok((value / (self.unit * self.unit), gradient.into()))
    }
}
