//! One side of the matrix, users or items, and how its vectors are solved for.
//!
//! Ratings are partitioned once by each side. A half-step then sends each vector of the other side
//! once to each partition that needs it, with no ids, since both ends know the order.

use std::collections::HashMap;
use std::sync::Arc;

use firesteel::{Partitioner, Rdd, Record, Records, Result};
use nalgebra::{DMatrix, DVector, DVectorView};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use super::{NAME, Rating};
use crate::KEPT;

/// So many ratings' vectors are multiplied at once.
const RATINGS_AT_ONCE: usize = 256;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Solving {
    pub(super) rank: usize,
    pub(super) l2: f64,
}

/// The ratings of the ids that a partition owns.
#[derive(Serialize, Deserialize)]
struct RatingBlock {
    partition: usize,
    /// In order, with where the ratings of each start.
    ids: Vec<u64>,
    starts: Vec<usize>,
    /// For each rating, the position of its other end in `needed`.
    others: Vec<u32>,
    values: Vec<f64>,
    /// The owners and ids of the other side's vectors that it needs, in order.
    needed: Vec<(usize, u64)>,
}

/// The vectors of the ids that a partition owns, one after another.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Vectors {
    numbers: Vec<f64>,
    pub(super) penalty: f64,
    pub(super) squared_error: f64,
}

/// For a partition of the other side: its number, and which of its vectors each partition needs.
type Routes = (usize, Vec<(usize, Vec<u32>)>);

pub(super) struct Side {
    blocks: Rdd<Arc<RatingBlock>>,
    routes: Rdd<Arc<Routes>>,
}

impl Side {
    /// The users and the items.
    pub(super) fn both(ratings: &Rdd<Rating>, partitions: usize) -> (Self, Self) {
        let users = blocks(&ratings.map(|it| (it.user, (it.item, it.value))), partitions);
        let items = blocks(&ratings.map(|it| (it.item, (it.user, it.value))), partitions);
        let (to_users, to_items) = (routes(&items, &users), routes(&users, &items));
        (Self { blocks: users, routes: to_users }, Self { blocks: items, routes: to_items })
    }

    pub(super) fn count_ratings(&self) -> Result<u64> {
        self.blocks.map_ref(|block| block.values.len() as u64).sum()
    }

    /// Positive, as most ratings are, so that no two parts of the matrix start with opposite signs.
    pub(super) fn random_vectors(&self, rank: usize, seed: u64) -> Rdd<Arc<Vectors>> {
        let seed: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        self.blocks.with((rank, seed)).map_ref(|&(rank, seed), block| {
            let numbers = block.ids.iter().flat_map(|id| {
                let mut random = Xoshiro256PlusPlus::seed_from_u64(seed ^ id);
                (0..rank).map(move |_| random.random::<f64>() / (rank as f64).sqrt())
            });
            Arc::new(Vectors { numbers: numbers.collect(), ..Vectors::default() })
        })
    }

    /// The best vectors for this side, given those of the other.
    pub(super) fn solve(&self, others: &Rdd<Arc<Vectors>>, solving: Solving) -> Rdd<Arc<Vectors>> {
        let shares =
            self.routes.with(solving.rank).zip_partitions(others, |rank, routes, others| {
                let (routes, others, rank) = (only(routes), only(others), *rank);
                (0..routes.1.len()).map(move |at| {
                    let (to, positions) = &routes.1[at];
                    let vectors =
                        positions.iter().map(|at| &others.numbers[*at as usize * rank..][..rank]);
                    (*to, (routes.0, vectors.collect::<Vec<_>>().concat()))
                })
            });
        let shares = deliver(&shares, self.blocks.num_partitions());
        let solved = self.blocks.with(solving).zip_partitions(&shares, |solving, block, shares| {
            let mut shares: Vec<_> = shares.collect();
            shares.sort_unstable_by_key(|(from, _)| *from);
            let needed: Vec<f64> = shares.into_iter().flat_map(|(_, numbers)| numbers).collect();
            [only(block).solve(&needed, *solving).map(Arc::new)]
        });
        solved.try_map(|vectors| vectors)
    }

    pub(super) fn by_id(&self, vectors: &Rdd<Arc<Vectors>>, rank: usize) -> Rdd<(u64, Vec<f64>)> {
        let each = self.blocks.with(rank).zip_partitions(vectors, |rank, block, vectors| {
            let (block, vectors, rank) = (only(block), only(vectors), *rank);
            let vector = move |at: usize| vectors.numbers[at * rank..][..rank].to_vec();
            (0..block.ids.len()).map(move |at| (block.ids[at], vector(at)))
        });
        each.assume_partitioned_by(&by_owner(self.blocks.num_partitions()))
    }

    /// A model's lineage keeps these alive, but needs them only after a loss.
    pub(super) fn free(&self) {
        self.blocks.unpersist();
        self.routes.unpersist();
    }
}

impl RatingBlock {
    fn new(partition: usize, partitions: usize, mut ratings: Vec<(u64, (u64, f64))>) -> Self {
        ratings.sort_by_key(|(id, (other, _))| (*id, *other));
        let mut positions: HashMap<u64, u32> = ratings.iter().map(|(_, it)| (it.0, 0)).collect();
        let mut needed: Vec<_> = positions.keys().map(|id| (owner(*id, partitions), *id)).collect();
        needed.sort_unstable();
        positions.extend(needed.iter().map(|(_, id)| *id).zip(0..));
        let (mut ids, mut starts) = (Vec::new(), vec![0]);
        for own in ratings.chunk_by(|a, b| a.0 == b.0) {
            ids.push(own[0].0);
            starts.push(starts[starts.len() - 1] + own.len());
        }
        let (others, values) =
            ratings.iter().map(|(_, (id, value))| (positions[id], *value)).unzip();
        Self { partition, ids, starts, others, values, needed }
    }

    /// A ridge regression for each id, by the normal equations.
    fn solve(&self, needed: &[f64], Solving { rank, l2 }: Solving) -> Result<Vectors, String> {
        let vector = |rating: usize| &needed[self.others[rating] as usize * rank..][..rank];
        let mut solved = Vectors::default();
        for (id, &[start, end]) in self.ids.iter().zip(self.starts.array_windows()) {
            let ridge = l2 * (end - start) as f64;
            let mut gram = DMatrix::from_diagonal_element(rank, rank, ridge);
            let mut target = DVector::zeros(rank);
            for first in (start..end).step_by(RATINGS_AT_ONCE) {
                let some = first..end.min(first + RATINGS_AT_ONCE);
                let numbers = some.clone().map(vector).collect::<Vec<_>>().concat();
                let vectors = DMatrix::from_vec(rank, some.len(), numbers);
                let values = DVectorView::from_slice(&self.values[some.clone()], some.len());
                gram.gemm(1.0, &vectors, &vectors.transpose(), 1.0);
                target.gemv(1.0, &vectors, &values, 1.0);
            }
            let own = gram.cholesky().map(|factors| factors.solve(&target));
            let Some(own) = own.filter(|own| own.iter().all(|number| number.is_finite())) else {
                return Err(format!(
                    "{NAME}: the equations for id {id} are singular\nhint: raise `l2`"
                ));
            };
            for rating in start..end {
                let predicted = own.dot(&DVectorView::from_slice(vector(rating), rank));
                solved.squared_error += (predicted - self.values[rating]).powi(2);
            }
            solved.penalty += ridge * own.norm_squared();
            solved.numbers.extend_from_slice(own.as_slice());
        }
        solved.numbers.shrink_to_fit();
        Ok(solved)
    }
}

fn owner(id: u64, partitions: usize) -> usize {
    ((u128::from(id.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * partitions as u128) >> 64) as usize
}

pub(super) fn by_owner(partitions: usize) -> Partitioner<u64> {
    Partitioner::custom_with(partitions, partitions, |partitions, id| owner(*id, *partitions))
}

fn blocks(ratings: &Rdd<(u64, (u64, f64))>, partitions: usize) -> Rdd<Arc<RatingBlock>> {
    let placed = ratings.partition_by(&by_owner(partitions)).with(partitions);
    let blocks = placed.map_partitions_with_index(|partitions, partition, ratings| {
        [Arc::new(RatingBlock::new(partition, *partitions, ratings.collect()))]
    });
    blocks.persist(KEPT)
}

fn routes(from: &Rdd<Arc<RatingBlock>>, to: &Rdd<Arc<RatingBlock>>) -> Rdd<Arc<Routes>> {
    let requests = to.flat_map_ref(|block, requests| {
        for own in block.needed.chunk_by(|a, b| a.0 == b.0) {
            let ids: Vec<u64> = own.iter().map(|(_, id)| *id).collect();
            requests.push((own[0].0, (block.partition, ids)));
        }
    });
    let routes =
        from.zip_partitions(&deliver(&requests, from.num_partitions()), |block, requests| {
            let block = only(block);
            let position = |id: &u64| block.ids.binary_search(id).ok().map(|at| at as u32);
            let each = requests
                .map(|(to, ids)| Some((to, ids.iter().map(position).collect::<Option<_>>()?)));
            [each.collect::<Option<_>>().map(|routes| Arc::new((block.partition, routes)))]
        });
    let changed = routes.try_map(|routes| {
        routes.ok_or("ALS: the ratings changed between two readings\nhint: checkpoint them first")
    });
    changed.persist(KEPT)
}

/// Takes each value to the partition that it is paired with.
fn deliver<T: Record>(addressed: &Rdd<(usize, T)>, partitions: usize) -> Rdd<T> {
    addressed.partition_by(&Partitioner::custom(partitions, |to| *to)).values()
}

fn only<T: Record>(mut records: Records<T>) -> T {
    records.next().expect("each partition has one block")
}
