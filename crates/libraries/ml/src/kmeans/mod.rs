//! k-means by Lloyd's iterations.

mod centres;
mod seeding;

use centres::{Centres, Totals, squared_distance};
use firesteel::{Rdd, Result};
use serde::{Deserialize, Serialize};

use crate::block::sum_of;
use crate::features::{self, Features};
use crate::fit::Stopping;
use crate::moments::Moments;
use crate::saving::{Whole, save_and_load};
use crate::{Dataset, Fit, MOST_PARAMETERS, invalid};

const NAME: &str = "k-means";

/// Minimises the sum of the squared distances from each row to the nearest of `k` centres.
///
/// A centre that no row is nearest to stays where it is.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// use firesteel_ml::{Dataset, KMeans};
///
/// let data = Dataset::unlabelled(&cx.parallelize([[0.0], [2.0], [20.0], [22.0]], 2))?;
/// let fit = KMeans::new(2).fit(&data)?;
/// assert_eq!(fit.model.centres()[fit.model.predict(&[30.0])?], [21.0]);
/// assert_eq!(fit.loss, 4.0);
/// # Ok::<(), firesteel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `fit` on it"]
pub struct KMeans {
    k: usize,
    seed: u64,
    start: Option<Vec<Vec<f64>>>,
    stopping: Stopping,
}

impl KMeans {
    /// Starts from centres that k-means‖ picks.
    pub fn new(k: usize) -> Self {
        Self {
            k,
            seed: 0,
            start: None,
            stopping: Stopping { max_iterations: 100, tolerance: 1e-4 },
        }
    }

    /// Starts from these centres.
    pub fn from_centres(centres: Vec<Vec<f64>>) -> Self {
        let k = centres.len();
        Self { start: Some(centres), ..Self::new(k) }
    }

    /// With the rows and their partitions, fixes what k-means‖ picks. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most iterations. The default is 100.
    pub fn max_iterations(mut self, max_iterations: usize) -> Self {
        self.stopping.max_iterations = max_iterations;
        self
    }

    /// Stops once the centres' squared moves sum to at most this share of a feature's mean variance.
    /// The default is 1e-4.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.stopping.tolerance = tolerance;
        self
    }

    /// Fits a model to the rows, whose labels play no part.
    pub fn fit(&self, data: &Dataset) -> Result<Fit<KMeansModel>> {
        self.check(data)?;
        let mut centres = match &self.start {
            Some(centres) => centres.clone(),
            None => seeding::pick(data, self.k, self.seed)?,
        };
        let variance = data.columns.iter().map(Moments::variance).sum::<f64>();
        let small = self.stopping.tolerance * variance / data.num_features() as f64;
        let (mut iterations, mut converged) = (0, false);
        while !converged && iterations < self.stopping.max_iterations {
            let totals = data.blocks.with(Centres::new(&centres)).tree_aggregate(
                data.depth(self.k * data.num_features()),
                Totals::default(),
                |centres, totals, block| totals.add(centres, block),
                Totals::merge,
            )?;
            converged = totals.move_centres(&mut centres) <= small;
            iterations += 1;
        }
        let model = KMeansModel { centres };
        Ok(self
            .stopping
            .report(NAME, Fit { loss: model.evaluate(data)?, model, iterations, converged }))
    }

    fn check(&self, data: &Dataset) -> Result<()> {
        let (k, rows, width) = (self.k, data.num_rows(), data.num_features());
        self.stopping.check(NAME)?;
        if k == 0 {
            return Err(invalid(NAME, "k must be 1 or more"));
        }
        if k as u64 > rows {
            return Err(invalid(NAME, format!("k is {k}, but there are only {rows} points")));
        }
        if k.saturating_mul(width) > MOST_PARAMETERS {
            let why = format!("{k} centres of {width} features are over {MOST_PARAMETERS} numbers");
            return Err(invalid(NAME, why));
        }
        self.start.iter().flatten().enumerate().try_for_each(|(at, centre)| {
            features::check(centre, width)
                .map_err(|why| invalid(NAME, format!("centre {at} {why}")))
        })
    }
}

/// Puts a row in the cluster of the nearest centre.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KMeansModel {
    centres: Vec<Vec<f64>>,
}

impl KMeansModel {
    /// The centre of each cluster.
    pub fn centres(&self) -> &[Vec<f64>] {
        &self.centres
    }

    /// The cluster of one row.
    pub fn predict<F: Features + ?Sized>(&self, row: &F) -> Result<usize> {
        features::check(row, self.width())
            .map_err(|why| invalid(NAME, format!("the row {why}")))?;
        let row = crate::block::Block::pack(0, Vec::new(), &[row]).row(0);
        let distances = self.centres.iter().map(|centre| squared_distance(centre, &row));
        let nearest = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        Ok(nearest.expect("there is at least one centre").0)
    }

    /// The cluster of each row, in the partitions and the order of the rows.
    pub fn predict_all(&self, data: &Dataset) -> Result<Rdd<usize>> {
        data.check_width(NAME, self.width())?;
        let centres = data.blocks.with(Centres::new(&self.centres));
        Ok(centres.flat_map(|centres, block| centres.nearest(&block)))
    }

    /// The sum of the squared distances from each row to its centre.
    pub fn evaluate(&self, data: &Dataset) -> Result<f64> {
        data.check_width(NAME, self.width())?;
        data.blocks.with(Centres::new(&self.centres)).aggregate(
            0.0,
            |centres, total, block| {
                *total += sum_of(&centres.distances(block, &centres.nearest(block)), |each| each);
            },
            |total, other| *total += other,
        )
    }

    fn width(&self) -> usize {
        self.centres[0].len()
    }
}

impl Whole for KMeansModel {
    const KIND: &str = "k-means";

    fn is_sound(&self) -> bool {
        let is_as_wide = |centre: &Vec<f64>| !centre.is_empty() && centre.len() == self.width();
        !self.centres.is_empty() && self.centres.iter().all(is_as_wide)
    }
}

save_and_load!(KMeansModel);
