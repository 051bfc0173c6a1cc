//! `total_cmp` is a total order that agrees with `partial_cmp`.

use std::cmp::Ordering;
use std::fmt::Debug;

use firesteel_codec::total_cmp;
use serde::Serialize;

const NAN: f64 = f64::NAN;

#[track_caller]
fn assert_ascending<T: PartialOrd + Serialize + Debug>(keys: &[T]) {
    for (i, a) in keys.iter().enumerate() {
        for (j, b) in keys.iter().enumerate() {
            assert_eq!(total_cmp(a, b), i.cmp(&j), "{a:?} against {b:?}");
        }
    }
}

#[test]
fn nan_is_above_every_number() {
    assert_ascending(&[f64::NEG_INFINITY, -1.0, 0.0, f64::INFINITY, NAN]);
    assert_ascending(&[None, Some(-1.0), Some(f32::INFINITY), Some(-f32::NAN)]);
}

#[test]
fn all_nans_are_equal_and_so_are_both_zeros() {
    assert_eq!(total_cmp(&(-0.0, NAN, 0.0), &(0.0, -NAN, -0.0)), Ordering::Equal);
}

#[test]
fn what_follows_a_nan_breaks_the_tie_in_its_own_order() {
    assert_ascending(&[(1.0, "z"), (NAN, ""), (NAN, "a"), (NAN, "a\0"), (NAN, "ab"), (NAN, "b")]);
    assert_ascending(&[i64::MIN, -1, 0, 256].map(|number| (NAN, number)));
    assert_ascending(&[-2.0, -1.0, 0.0, 3.0, NAN].map(|number| (NAN, number)));
    assert_ascending(&[vec![1.0, NAN, 5.0], vec![NAN], vec![NAN, 1.0, 1.0], vec![NAN, 2.0]]);
}

#[test]
fn derived_orders_need_no_wrapper() {
    #[derive(Serialize, PartialEq, PartialOrd, Debug)]
    enum Grade {
        Unmarked,
        Marked(u8),
    }
    #[derive(Serialize, PartialEq, PartialOrd, Debug)]
    struct Key {
        score: f64,
        grade: Grade,
    }
    let keys = [
        (9.0, Grade::Marked(9)),
        (NAN, Grade::Unmarked),
        (NAN, Grade::Marked(0)),
        (NAN, Grade::Marked(1)),
    ];
    assert_ascending(&keys.map(|(score, grade)| Key { score, grade }));
}
