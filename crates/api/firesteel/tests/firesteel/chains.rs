//! Random chains of operators, against the same steps on a plain vector.

use std::collections::{BTreeMap, BTreeSet};

use firesteel::{Context, Partitioner, Rdd, StorageLevel};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::*;

type Pair = (i64, i64);

const SEEDS: u64 = 150;
const LONGEST: usize = 3000;

#[derive(Clone)]
struct Both {
    rdd: Rdd<Pair>,
    plain: Vec<Pair>,
    /// Whether the records' order is defined.
    ordered: bool,
}

fn mix(a: i64, b: i64) -> i64 {
    (a * 31 + b).rem_euclid(1009)
}

fn groups(pairs: &[Pair]) -> BTreeMap<i64, Vec<i64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|(key, value)| groups.entry(*key).or_default().push(*value));
    groups
}

fn source(cx: &Context, random: &mut Xoshiro256PlusPlus) -> Both {
    let len = [0, 1, 40, 1500][random.random_range(0..4)];
    let keys = [1, 7, 500][random.random_range(0..3)];
    let pair = |_| (random.random_range(0..keys), random.random_range(0..50));
    let plain: Vec<_> = (0..len).map(pair).collect();
    Both { rdd: cx.parallelize(plain.clone(), random.random_range(1..6)), plain, ordered: true }
}

fn narrow(Both { rdd, mut plain, ordered }: Both, choice: u32, n: i64) -> Both {
    let old = std::mem::take(&mut plain).into_iter();
    let (rdd, plain) = match choice {
        0 => (
            rdd.with(n).map(|n, (k, v)| (mix(k, *n), v)),
            old.map(|(k, v)| (mix(k, n), v)).collect(),
        ),
        1 => (rdd.map_ref(|(k, v)| (*v, *k)), old.map(|(k, v)| (v, k)).collect()),
        2 => (
            rdd.with(n).filter(|n, (k, v)| (k + v) % (n + 1) != 0),
            old.filter(|(k, v)| (k + v) % (n + 1) != 0).collect(),
        ),
        3 => (
            rdd.flat_map(|(k, v)| (0..v % 3).map(move |i| (k + i, v))),
            old.flat_map(|(k, v)| (0..v % 3).map(move |i| (k + i, v))).collect(),
        ),
        4 => (rdd.map_values(|v| mix(v, 5)), old.map(|(k, v)| (k, mix(v, 5))).collect()),
        5 => (
            rdd.flat_map_values(|v| 0..v % 3),
            old.flat_map(|(k, v)| (0..v % 3).map(move |i| (k, i))).collect(),
        ),
        6 => (
            rdd.map_partitions(|records| records.skip_while(|_| false).map(|(k, v)| (k / 2, v))),
            old.map(|(k, v)| (k / 2, v)).collect(),
        ),
        7 => (rdd.glom().flat_map(|records| records), old.collect()),
        8 => (rdd.coalesce(n as usize), old.collect()),
        9 => (rdd.cache(), old.collect()),
        10 => (rdd.persist(StorageLevel::DISK_ONLY), old.collect()),
        11 => (rdd.persist(StorageLevel::MEMORY_ONLY_SER.replicated(2)), old.collect()),
        12 => (rdd.values().zip(&rdd.keys()), old.map(|(k, v)| (v, k)).collect()),
        13 => {
            let [left, right] = rdd.random_split([1.0, 2.0], n as u64);
            return Both { rdd: left.union(&right), plain: old.collect(), ordered: false };
        }
        _ if ordered => (
            rdd.zip_with_index().map(|((k, _), at)| (k, at as i64)),
            old.zip(0..).map(|((k, _), at)| (k, at)).collect(),
        ),
        _ => (rdd, old.collect()),
    };
    Both { rdd, plain, ordered }
}

fn wide(Both { rdd, mut plain, .. }: Both, choice: u32, n: usize) -> Both {
    let each = |total: fn(&[i64]) -> i64| -> Vec<Pair> {
        groups(&plain).into_iter().map(|(key, values)| (key, total(&values))).collect()
    };
    let sum = |values: &[i64]| values.iter().sum::<i64>() % 1009;
    let (rdd, plain) = match choice {
        0 => (rdd.reduce_by_key(|a, b| a + b).map_values(|v| v % 1009), each(sum)),
        1 => (
            rdd.shuffle_into(n).fold_by_key(0, i64::max),
            each(|values| values.iter().copied().fold(0, i64::max)),
        ),
        2 => (
            rdd.aggregate_by_key(0, |count, _| *count += 1, |count, more| *count += more),
            each(|values| values.len() as i64),
        ),
        3 => (
            rdd.combine_by_key(|v| vec![v], Vec::push, Vec::extend)
                .map_values(|values| values.iter().sum::<i64>() % 1009),
            each(sum),
        ),
        4 => (rdd.group_by_key().flat_map_values(|group| group), plain),
        5 => (rdd.group_by(|(_, v)| v % 4).flat_map(|(_, group)| group), plain),
        6 => (rdd.distinct(), BTreeSet::from_iter(plain).into_iter().collect()),
        7 => (rdd.repartition(n), plain),
        8 => (rdd.partition_by(&Partitioner::hash(n)), plain),
        9 => (rdd.partition_by(&Partitioner::range(&rdd, n)), plain),
        10 => {
            let by_key = Partitioner::custom(n, |key: &i64| *key as usize);
            (rdd.repartition_and_sort_within_partitions(&by_key), plain)
        }
        11 => (rdd.sort_by_key_descending(), plain),
        _ => {
            plain.sort_by_key(|(k, v)| (*v, *k));
            let rdd = rdd.shuffle_into(n).sort_by(|(k, v)| (*v as f64, *k));
            return Both { rdd, plain, ordered: true };
        }
    };
    Both { rdd, plain, ordered: false }
}

fn join_plain(left: &[Pair], right: &[Pair], keep_left: bool, keep_right: bool) -> Vec<Pair> {
    let (left, right) = (groups(left), groups(right));
    let mut joined = Vec::new();
    for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
        let side = |groups: &BTreeMap<i64, Vec<i64>>, padded: bool| {
            groups.get(key).cloned().unwrap_or_else(|| Vec::from_iter(padded.then_some(-1)))
        };
        for v in side(&left, keep_right) {
            joined.extend(side(&right, keep_left).into_iter().map(|w| (*key, mix(v, w))));
        }
    }
    joined
}

fn binary(left: Both, right: &Both, choice: u32) -> Both {
    let (a, b) = (&left.rdd, &right.rdd);
    let join = |keep_left, keep_right| join_plain(&left.plain, &right.plain, keep_left, keep_right);
    let kept = |keep: &dyn Fn(&Pair) -> bool| left.plain.iter().copied().filter(keep).collect();
    let (theirs, their_keys) = (BTreeSet::from_iter(&right.plain), groups(&right.plain));
    let matches: usize =
        left.plain.iter().map(|(k, _)| their_keys.get(k).map_or(1, Vec::len)).sum();
    let (rdd, plain): (_, Vec<_>) = match choice {
        0..4 if matches > LONGEST => return left,
        0 => (a.join(b).map_values(|(v, w)| mix(v, w)), join(false, false)),
        1 => (a.left_outer_join(b).map_values(|(v, w)| mix(v, w.unwrap_or(-1))), join(true, false)),
        2 => {
            (a.right_outer_join(b).map_values(|(v, w)| mix(v.unwrap_or(-1), w)), join(false, true))
        }
        3 => (
            a.full_outer_join(b).map_values(|(v, w)| mix(v.unwrap_or(-1), w.unwrap_or(-1))),
            join(true, true),
        ),
        4 => (
            a.cogroup(b).flat_map_values(|(v, w)| v.into_iter().chain(w)),
            [&left.plain[..], &right.plain].concat(),
        ),
        5 => (a.subtract(b), kept(&|pair| !theirs.contains(pair))),
        6 => (a.subtract_by_key(b), kept(&|(key, _)| !their_keys.contains_key(key))),
        7 => {
            let ours = BTreeSet::from_iter(&left.plain);
            (a.intersection(b), ours.intersection(&theirs).map(|pair| **pair).collect())
        }
        8 if left.plain.len() * right.plain.len() <= LONGEST => {
            let row = |(k, _): &Pair| Vec::from_iter(right.plain.iter().map(|(_, v)| (*k, *v)));
            let rdd = a.coalesce(3).keys().cartesian(&b.coalesce(3).values());
            (rdd, left.plain.iter().flat_map(row).collect())
        }
        _ => (a.union(b), [&left.plain[..], &right.plain].concat()),
    };
    Both { rdd, plain, ordered: false }
}

fn check(Both { rdd, mut plain, ordered }: Both, action: u32, story: &str) {
    let mut found = rdd.collect().unwrap();
    assert_eq!(rdd.take(5).unwrap(), found[..found.len().min(5)], "{story}");
    if !ordered {
        found.sort_unstable();
        plain.sort_unstable();
    }
    assert_eq!(found, plain, "{story}");
    plain.sort_unstable();
    let total: i64 = plain.iter().map(|(_, value)| value).sum();
    match action {
        0 => assert_eq!(rdd.count().unwrap(), plain.len() as u64, "{story}"),
        1 => assert_eq!(rdd.values().sum().unwrap(), total, "{story}"),
        2 => {
            let summed =
                rdd.tree_aggregate(3, 0, |sum, (_, v)| *sum += v, |sum, more| *sum += more);
            assert_eq!(summed.unwrap(), total, "{story}");
        }
        3 => assert_eq!(rdd.take_ordered(7).unwrap(), plain[..plain.len().min(7)], "{story}"),
        4 => assert_eq!(rdd.max().unwrap(), plain.last().copied(), "{story}"),
        5 => {
            let counts = groups(&plain).into_iter().map(|(key, values)| (key, values.len() as u64));
            assert_eq!(rdd.count_by_key().unwrap(), counts.collect(), "{story}");
        }
        6 => {
            let key = plain.last().map_or(0, |(key, _)| *key);
            let mut values = rdd.lookup(&key).unwrap();
            values.sort_unstable();
            assert_eq!(values, groups(&plain).remove(&key).unwrap_or_default(), "{story}");
        }
        _ => assert_eq!(rdd.to_local_iter().map(Result::unwrap).count(), plain.len(), "{story}"),
    }
}

#[test]
fn random_operator_chains_give_what_plain_iterators_give() {
    on_both_masters(|cx| {
        for seed in 0..SEEDS {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            let mut made = vec![source(cx, &mut random), source(cx, &mut random)];
            let mut story = format!("seed {seed} on {cx:?}:");
            for _ in 0..random.random_range(1..10) {
                let (last, n) = (made[made.len() - 1].clone(), random.random_range(1..7));
                let choice = random.random_range(0..38);
                story += &format!(" {choice}");
                made.push(match choice {
                    0..15 => narrow(last, choice, n as i64),
                    15..28 => wide(last, choice - 15, n),
                    _ => binary(last, &made[random.random_range(0..made.len())], choice - 28),
                });
            }
            check(made.pop().unwrap(), random.random_range(0..8), &story);
        }
    });
}
