//! Steps that read a whole partition and give a few records about it.

use foldhash::HashMap;
use pyo3::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::hash::{portable_hash, scramble};
use crate::object::{Obj, float, object, small_int};
use crate::worker::source::{Boxed, from_fn, item, once};

pub(super) fn count(mut input: Boxed) -> PyResult<Boxed> {
    let mut count = 0_u64;
    while input.next()?.is_some() {
        count += 1;
    }
    Ok(once(object(count)?))
}

pub(super) fn for_each(mut input: Boxed, function: &Obj) -> PyResult<Boxed> {
    while let Some(record) = input.next()? {
        function.call1((record,))?;
    }
    Ok(input)
}

/// The count, mean, sum of squared distances, greatest and least of the plain numbers that the
/// partition starts with, as one record, and then the rest of the partition.
pub(super) fn moments(mut input: Boxed) -> PyResult<Boxed> {
    let (mut count, mut mean, mut squares) = (0_u64, 0.0, 0.0);
    let (mut greatest, mut least) = (f64::NEG_INFINITY, f64::INFINITY);
    let other = loop {
        let Some(record) = input.next()? else { break None };
        let number = float(&record).or_else(|| small_int(&record).map(|int| int as f64));
        let Some(number) = number.filter(|number| !number.is_nan()) else { break Some(record) };
        let gap = number - mean;
        count += 1;
        mean += gap / count as f64;
        squares += gap * (number - mean);
        (greatest, least) = (greatest.max(number), least.min(number));
    };
    let mut first = [object((count, mean, squares, greatest, least))?].into_iter().chain(other);
    Ok(from_fn(move || first.next().map_or_else(|| input.next(), |record| Ok(Some(record)))))
}

/// One record: the number of pairs, and a list of the keys of `size` of them, picked at random.
pub(super) fn reservoir(mut input: Boxed, size: usize, partition: usize) -> PyResult<Boxed> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(partition as u64);
    let (mut keys, mut seen) = (Vec::new(), 0_usize);
    while let Some(record) = input.next()? {
        seen += 1;
        if keys.len() < size {
            keys.push(item(&record, 0)?);
        } else if let Some(replaced) = keys.get_mut(random.random_range(0..seen)) {
            *replaced = item(&record, 0)?;
        }
    }
    Ok(once(object((seen, keys))?))
}

/// The HyperLogLog registers that are not zero, out of `2 ** precision`, as one list of pairs.
pub(super) fn registers(mut input: Boxed, precision: u32) -> PyResult<Boxed> {
    let mut registers = HashMap::<u64, u32>::default();
    while let Some(record) = input.next()? {
        let hash = scramble(portable_hash(&record)?, 0);
        let rank = (hash << precision).leading_zeros().min(64 - precision) + 1;
        let register = registers.entry(hash >> (64 - precision)).or_default();
        *register = rank.max(*register);
    }
    Ok(once(object(Vec::from_iter(registers))?))
}
