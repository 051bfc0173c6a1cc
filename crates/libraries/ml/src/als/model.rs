//! [`AlsModel`], which stays on the executors.

use std::cmp::Reverse;
use std::path::Path;

use firesteel::{Context, Rdd, Result};
use serde::{Deserialize, Serialize};

use super::side::by_owner;
use super::{NAME, Rating, checked};
use crate::{KEPT, invalid, saving};

const KIND: &str = "als";

/// A vector for each user and item that had a rating. It predicts nothing for the others.
#[derive(Clone, Debug)]
pub struct AlsModel {
    rank: usize,
    users: Rdd<(u64, Vec<f64>)>,
    items: Rdd<(u64, Vec<f64>)>,
}

/// How well an [`AlsModel`] predicts some ratings.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RatingScores {
    /// The root of the mean squared error of those that it predicts.
    pub rmse: f64,
    /// How many it does not, since their user or item is new to it.
    pub unknown: u64,
}

/// A user and an item, and the rating that is predicted for them.
type Prediction = ((u64, u64), Option<f64>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    User(u64, Vec<f64>),
    Item(u64, Vec<f64>),
}

impl AlsModel {
    pub(super) fn new(
        rank: usize,
        users: Rdd<(u64, Vec<f64>)>,
        items: Rdd<(u64, Vec<f64>)>,
    ) -> Self {
        Self { rank, users, items }
    }

    /// The length of each vector.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Each user's vector.
    pub fn users(&self) -> &Rdd<(u64, Vec<f64>)> {
        &self.users
    }

    /// Each item's vector.
    pub fn items(&self) -> &Rdd<(u64, Vec<f64>)> {
        &self.items
    }

    /// One rating. This runs two tasks, so use [`predict_all`](Self::predict_all) for many.
    pub fn predict(&self, user: u64, item: u64) -> Result<Option<f64>> {
        Ok(product(self.users.lookup(&user)?.pop(), self.items.lookup(&item)?.pop()))
    }

    /// Each user and item with its rating, in no set order.
    pub fn predict_all(&self, pairs: &Rdd<(u64, u64)>) -> Rdd<Prediction> {
        self.predict_beside(&pairs.map(|(user, item)| (user, (item, (user, item)))))
    }

    /// The `count` items that `user` would rate highest, and those ratings, best first.
    pub fn recommend(&self, user: u64, count: usize) -> Result<Vec<(u64, f64)>> {
        let vector = self.users.lookup(&user)?.pop();
        let vector = vector.ok_or_else(|| invalid(NAME, format!("user {user} had no ratings")))?;
        let rated =
            self.items.with(vector).map_ref(|own, (id, item)| (dot(own, item), Reverse(*id)));
        Ok(rated.top(count)?.into_iter().map(|(rating, Reverse(id))| (id, rating)).collect())
    }

    /// Compares its predictions with `ratings`.
    #[track_caller]
    pub fn evaluate(&self, ratings: &Rdd<Rating>) -> Result<RatingScores> {
        let keyed = checked(ratings).map(|rating| (rating.user, (rating.item, rating.value)));
        let errors = self.predict_beside(&keyed).map(|(value, predicted)| match predicted {
            Some(predicted) => ((predicted - value).powi(2), 1_u64, 0),
            None => (0.0, 0, 1),
        });
        let (squares, known, unknown) =
            errors.fold((0.0, 0, 0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2))?;
        match (known, unknown) {
            (0, 0) => Err(invalid(NAME, "the data is empty: it has no ratings")),
            (0, _) => Err(invalid(NAME, "every rating has a user or an item that the model lacks")),
            _ => Ok(RatingScores { rmse: (squares / known as f64).sqrt(), unknown }),
        }
    }

    /// Writes it as `folder`, which must not exist.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let users = self.users.map(|(id, vector)| Line::User(id, vector));
        let items = self.items.map(|(id, vector)| Line::Item(id, vector));
        saving::save(KIND, &users.union(&items), folder.as_ref())
    }

    /// Reads what [`save`](Self::save) wrote, in this release or an earlier one.
    pub fn load(cx: &Context, folder: impl AsRef<Path>) -> Result<Self> {
        let lines = saving::load::<Line>(KIND, cx, folder.as_ref())?;
        let placed = by_owner(lines.num_partitions().div_ceil(2));
        let users = lines.flat_map(|line| match line {
            Line::User(id, vector) => Some((id, vector)),
            Line::Item(..) => None,
        });
        let items = lines.flat_map(|line| match line {
            Line::Item(id, vector) => Some((id, vector)),
            Line::User(..) => None,
        });
        let [users, items] = [users, items].map(|side| side.partition_by(&placed).persist(KEPT));
        let ranks = users.union(&items).map_ref(|(_, vector)| vector.len()).distinct().collect()?;
        match ranks[..] {
            [rank] => Ok(Self { rank, users, items }),
            _ => Err(saving::damaged(folder.as_ref(), "its vectors have different lengths")),
        }
    }

    /// Takes a user, an item and a value to carry along.
    fn predict_beside<T: firesteel::Record>(
        &self,
        by_user: &Rdd<(u64, (u64, T))>,
    ) -> Rdd<(T, Option<f64>)> {
        let with_users = by_user.left_outer_join(&self.users);
        let by_item = with_users.map(|(_, ((item, carried), user))| (item, (carried, user)));
        let with_both = by_item.left_outer_join(&self.items);
        with_both.map(|(_, ((carried, user), item))| (carried, product(user, item)))
    }
}

fn product(user: Option<Vec<f64>>, item: Option<Vec<f64>>) -> Option<f64> {
    Some(dot(&user?, &item?))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
