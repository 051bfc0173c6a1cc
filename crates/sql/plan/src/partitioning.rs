//! What is known of how rows are divided among partitions.
//!
//! This is a property of physical plans. It is defined here because a [`Cache`](crate::Cache) keeps
//! its rows, and so their partitioning, from one query to the next.

use std::ops::Range;
use std::sync::Arc;

use firesteel_functions::{Attribute, Expr};

use crate::{NewIds, ids, renumber};

/// How many partitions there are, and which rows are together in one.
#[derive(Clone)]
pub struct Partitioning {
    /// The number of partitions.
    pub count: usize,
    /// Rows that agree in all the columns of any one of these lists are in the same partition.
    /// After an inner join, the keys of either side will do.
    pub key_lists: Vec<Vec<Attribute>>,
    /// Which partition has which keys. With this, other rows can be sent to meet them.
    pub layout: Option<BucketLayout>,
}

/// Maps keys to buckets, and runs of buckets to partitions.
#[derive(Clone, PartialEq)]
pub struct BucketLayout {
    /// Gives a key's bucket.
    pub function: BucketFunction,
    /// The buckets of each partition. Together they are all the buckets, in order.
    pub groups: Arc<[Range<usize>]>,
}

/// Gives a key's bucket.
#[derive(Clone, PartialEq)]
pub enum BucketFunction {
    /// The engine's own hash, scaled to the number of buckets.
    Hash,
    /// An expression, such as the one that Spark uses for `repartition(n, keys)`. Each column that
    /// it reads has a key's position for its id.
    Computed(Expr),
}

impl Partitioning {
    /// Any row may be in any of `count` partitions.
    pub fn unknown(count: usize) -> Self {
        Self { count, key_lists: Vec::new(), layout: None }
    }

    /// Whether rows that agree in `keys` are in the same partition.
    pub fn is_clustered_by(&self, keys: &[Attribute]) -> bool {
        let keys = ids(keys);
        self.count == 1
            || self.key_lists.iter().any(|list| list.iter().all(|key| keys.contains(&key.id)))
    }

    /// The same partitioning, for a reader that calls the columns `from` by the names `to`.
    pub fn renamed(&self, from: &[Attribute], to: &[Attribute]) -> Self {
        let new_ids: NewIds = from.iter().zip(to).map(|(old, new)| (old.id, new.id)).collect();
        let mut renamed = self.clone();
        renamed.key_lists.retain(|keys| keys.iter().all(|key| new_ids.contains_key(&key.id)));
        renamed.key_lists.iter_mut().flatten().for_each(|key| renumber(key, &new_ids));
        renamed
    }
}

impl BucketLayout {
    /// How many buckets there are.
    pub fn buckets(&self) -> usize {
        self.groups.last().map_or(0, |group| group.end)
    }
}

impl BucketFunction {
    /// The function that `bucket` is of the columns that it reads, and those columns.
    pub fn of_expression(bucket: &Expr) -> (Self, Vec<Attribute>) {
        let keys = bucket.attrs();
        let positions: NewIds = keys.iter().map(|key| key.id).zip(0..).collect();
        let mut function = bucket.clone();
        function.rename(&mut |column| renumber(column, &positions));
        (Self::Computed(function), keys)
    }

    /// The expression for the bucket of `keys`, or `None` if the engine hashes them.
    pub fn expression_for(&self, keys: &[Attribute]) -> Option<Expr> {
        let Self::Computed(function) = self else { return None };
        let mut bucket = function.clone();
        bucket.replace(&mut |part| keys.get(part.attr()?.id as usize).map(Attribute::expr));
        Some(bucket)
    }
}
