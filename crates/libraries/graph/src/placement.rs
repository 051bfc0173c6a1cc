//! Which partition owns a vertex, and datasets that have one record in each partition.

use std::sync::Arc;

use firesteel::{Partitioner, Rdd, Record, Records, StorageLevel};

use crate::VertexId;

/// One block for each partition. Reading one from the cache copies only the pointer.
pub(crate) type Blocks<T> = Rdd<Arc<T>>;

pub(crate) const KEPT: StorageLevel = StorageLevel::MEMORY_AND_DISK;

#[inline]
pub(crate) fn owner(id: VertexId, partitions: usize) -> usize {
    let hash = (id ^ (id >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((u128::from(hash) * partitions as u128) >> 64) as usize
}

pub(crate) fn by_owner(partitions: usize) -> Partitioner<VertexId> {
    Partitioner::custom_with(partitions, partitions, |partitions, id| owner(*id, *partitions))
}

/// Puts ids in an order that has nothing to do with a graph's shape. No two come out equal.
#[inline]
pub(crate) fn scramble(id: VertexId) -> u64 {
    let mixed = id.wrapping_add(1).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 32)
}

/// Takes each value to the partition that it is paired with.
pub(crate) fn deliver<T: Record>(addressed: &Rdd<(usize, T)>, partitions: usize) -> Rdd<T> {
    addressed.partition_by(&Partitioner::custom(partitions, |to| *to)).values()
}

pub(crate) fn only<T: Record>(mut records: Records<T>) -> T {
    records.next().expect("each partition has one block")
}

/// Tasks run where `left` is cached, so that should be the larger.
pub(crate) fn paired<A: Record, B: Record>(left: &Rdd<A>, right: &Rdd<B>) -> Rdd<(A, B)> {
    left.zip_partitions(right, |left, right| [(only(left), only(right))])
}
