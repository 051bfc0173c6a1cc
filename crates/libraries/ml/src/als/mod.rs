//! Matrix factorisation by alternating least squares.

mod model;
mod side;

use firesteel::{Rdd, Result};
pub use model::{AlsModel, RatingScores};
use serde::{Deserialize, Serialize};
use side::{Side, Solving};

use crate::features::{USABLE, is_usable};
use crate::fit::Stopping;
use crate::{Fit, invalid};

const NAME: &str = "ALS";
/// Each user and item costs the cube of the rank.
const GREATEST_RANK: usize = 1024;

/// What a user thinks of an item.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rating {
    /// The user's id.
    pub user: u64,
    /// The item's id.
    pub item: u64,
    /// Such as a number of stars.
    pub value: f64,
}

impl From<(u64, u64, f64)> for Rating {
    fn from((user, item, value): (u64, u64, f64)) -> Self {
        Self { user, item, value }
    }
}

/// Finds a vector for each user and item, whose product predicts an explicit rating.
///
/// It minimises the mean, over the ratings, of the squared error plus `l2` times the squared lengths
/// of the two vectors. A rating that is repeated counts each time.
///
/// ```
/// # let cx = firesteel::Context::local(2)?;
/// use firesteel_ml::{Als, Rating};
///
/// let stars = [(1, 7, 1.0), (1, 8, 2.0), (2, 7, 2.0), (2, 8, 4.0), (3, 7, 2.5)];
/// let ratings = cx.parallelize(stars.map(Rating::from), 2);
/// let model = Als::new(1).l2(1e-6).fit(&ratings)?.model;
/// assert!((model.predict(3, 8)?.unwrap() - 5.0).abs() < 0.01);
/// # Ok::<(), firesteel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `fit` on it"]
pub struct Als {
    solving: Solving,
    seed: u64,
    stopping: Stopping,
}

impl Als {
    /// For vectors of `rank` numbers, which is at most 1,024.
    pub fn new(rank: usize) -> Self {
        let stopping = Stopping { max_iterations: 50, tolerance: 1e-3 };
        Self { solving: Solving { rank, l2: 0.1 }, seed: 0, stopping }
    }

    /// The penalty, which must be above 0. The default is 0.1.
    pub fn l2(mut self, l2: f64) -> Self {
        self.solving.l2 = l2;
        self
    }

    /// Fixes the items' first vectors, however the ratings are partitioned. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most iterations, each of which solves for users and then for items. The default is 50.
    pub fn max_iterations(mut self, max_iterations: usize) -> Self {
        self.stopping.max_iterations = max_iterations;
        self
    }

    /// Stops once an iteration lowers the loss by at most this share. The default is 1e-3.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.stopping.tolerance = tolerance;
        self
    }

    /// Fits a model, in as many partitions as the ratings have. It reads them twice.
    #[track_caller]
    pub fn fit(&self, ratings: &Rdd<Rating>) -> Result<Fit<AlsModel>> {
        let Solving { rank, l2 } = self.solving;
        self.stopping.check(NAME)?;
        if !(1..=GREATEST_RANK).contains(&rank) {
            return Err(invalid(
                NAME,
                format!("the rank must be from 1 to {GREATEST_RANK}, not {rank}"),
            ));
        }
        if !(is_usable(l2) && l2 > 0.0) {
            return Err(invalid(NAME, format!("l2 must be finite and above 0, not {l2}")));
        }
        let cx = ratings.context();
        let (users, items) = Side::both(&checked(ratings), ratings.num_partitions().max(1));
        let count = match users.count_ratings()? {
            0 => return Err(invalid(NAME, "the data is empty: it has no ratings")),
            count => count as f64,
        };
        let fit = cx.iterate(|rounds| {
            let mut item_vectors = items.random_vectors(rank, self.seed);
            let (mut loss, mut iterations) = (f64::INFINITY, 0);
            loop {
                let user_vectors = rounds.advance(&users.solve(&item_vectors, self.solving));
                let user_penalty = user_vectors.map_ref(|block| block.penalty).sum()?;
                item_vectors = rounds.advance(&items.solve(&user_vectors, self.solving));
                let rest =
                    item_vectors.map_ref(|block| block.penalty + block.squared_error).sum()?;
                let next = (user_penalty + rest) / count;
                let converged = loss - next <= self.stopping.tolerance * next;
                (loss, iterations) = (next, iterations + 1);
                if converged || iterations == self.stopping.max_iterations {
                    let users = rounds.finish(&users.by_id(&user_vectors, rank))?;
                    let items = rounds.finish(&items.by_id(&item_vectors, rank))?;
                    let model = AlsModel::new(rank, users, items);
                    return Ok(Fit { model, loss, iterations, converged });
                }
            }
        })?;
        users.free();
        items.free();
        Ok(self.stopping.report(NAME, fit))
    }
}

#[track_caller]
fn checked(ratings: &Rdd<Rating>) -> Rdd<Rating> {
    ratings.try_map(|rating @ Rating { user, item, value }| match is_usable(value) {
        true => Ok(rating),
        false => Err(format!("{NAME}: user {user} rates item {item} as {value:e}; {USABLE}")),
    })
}
