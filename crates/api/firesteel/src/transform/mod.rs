//! Operators that make one dataset from others. None of them runs anything.

mod combine;
mod group;
mod join;
mod layout;
mod map;
mod pairs;
mod partitions;
mod pipe;
mod probe;
mod sample;
mod sequence;
mod sets;
mod sort;
mod zip;
