//! Linear regression.

use firesteel::{Rdd, Result};
use serde::{Deserialize, Serialize};

use super::{Coefficients, Loss, Problem, Settings, setters};
use crate::saving::{Whole, save_and_load};
use crate::{Dataset, Features, Fit};

const NAME: &str = "linear regression";

/// Minimises half the mean squared error, and an L2 penalty.
#[derive(Clone, Debug, Default)]
#[must_use = "call `fit` on it"]
pub struct LinearRegression {
    settings: Settings,
}

impl LinearRegression {
    /// Ordinary least squares, with an intercept.
    pub fn new() -> Self {
        Self::default()
    }

    setters!();

    /// Fits a model to labelled rows.
    pub fn fit(&self, data: &Dataset) -> Result<Fit<LinearModel>> {
        let (labels, settings) = (data.labels(NAME)?, &self.settings);
        let centre = if settings.intercept { labels.mean } else { 0.0 };
        let spread = (labels.variance() + (labels.mean - centre).powi(2)).sqrt();
        let (unit, first_intercepts) = (if spread > 0.0 { spread } else { 1.0 }, vec![centre]);
        let problem =
            Problem { name: NAME, data, settings, loss: Loss::Squared, first_intercepts, unit };
        Ok(problem.solve()?.map(|coefficients| LinearModel { coefficients }))
    }
}

/// Predicts a number as a weighted sum of features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearModel {
    coefficients: Coefficients,
}

/// How well a [`LinearModel`] predicts some labels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegressionScores {
    /// The root of the mean squared error.
    pub rmse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// The share of the labels' variance that it explains. Not finite if they are all equal.
    pub r2: f64,
}

impl LinearModel {
    /// The weight of each feature.
    pub fn weights(&self) -> &[f64] {
        &self.coefficients.weights
    }

    /// What it predicts when every feature is 0.
    pub fn intercept(&self) -> f64 {
        self.coefficients.intercepts[0]
    }

    /// Its prediction for one row.
    pub fn predict<F: Features + ?Sized>(&self, row: &F) -> Result<f64> {
        Ok(self.coefficients.scores_of(NAME, row)?[0])
    }

    /// Its prediction for each row, in the partitions and the order of the rows.
    pub fn predict_all(&self, data: &Dataset) -> Result<Rdd<f64>> {
        data.check_width(NAME, self.weights().len())?;
        Ok(data
            .blocks
            .with(self.coefficients.clone())
            .flat_map(|model, block| model.scores(&block)))
    }

    /// Compares its predictions with the labels.
    pub fn evaluate(&self, data: &Dataset) -> Result<RegressionScores> {
        let (labels, rows) = (data.labels(NAME)?, data.num_rows() as f64);
        data.check_width(NAME, self.weights().len())?;
        let (squares, sizes) = data.blocks.with(self.coefficients.clone()).aggregate(
            (0.0, 0.0),
            |model, (squares, sizes), block| {
                for (score, label) in model.scores(block).into_iter().zip(&block.labels) {
                    *squares += (score - label).powi(2);
                    *sizes += (score - label).abs();
                }
            },
            |total, other| *total = (total.0 + other.0, total.1 + other.1),
        )?;
        let mse: f64 = squares / rows;
        Ok(RegressionScores {
            rmse: mse.sqrt(),
            mae: sizes / rows,
            r2: 1.0 - mse / labels.variance(),
        })
    }
}

impl Whole for LinearModel {
    const KIND: &str = "linear-regression";

    fn is_sound(&self) -> bool {
        self.coefficients.has_outputs(1)
    }
}

save_and_load!(LinearModel);
