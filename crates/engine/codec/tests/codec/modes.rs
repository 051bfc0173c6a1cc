//! Plain mode is used where it is safe, and only there.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use firesteel_codec::{Encoder, Value, decode, encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use crate::{assert_round_trip, chunk_of, records_of};

/// Only a type that may use plain mode accepts a plain run, even an empty one.
pub fn is_plain<T: Value>() -> bool {
    records_of::<T>(b"P\0\0\0\0\0\0\0\0").is_ok()
}

#[test]
fn ordinary_types_carry_no_tags() {
    assert!(is_plain::<(String, Vec<f64>, Option<Option<char>>)>());
    assert!(is_plain::<HashMap<(u8, i128), Result<Duration, IpAddr>>>());
    assert!(is_plain::<(NonZeroU32, [bool; 32], std::ops::Bound<u8>)>());
    assert_eq!(encode(&(1u16, "a".to_owned())).unwrap(), b"P\x01\0\x01a");
}

#[test]
fn many_enums_side_by_side_do_not_exhaust_the_probe() {
    type Two<const N: usize> = Result<[u8; N], Result<[u16; N], [u32; N]>>;
    type Many = (Two<1>, Two<2>, Two<3>, Two<4>, Two<5>, Two<6>, Two<7>, Two<8>, Two<9>, Two<10>);
    assert!(is_plain::<Many>());
}

#[test]
fn a_self_describing_type_is_found_behind_any_variant() {
    assert!(!is_plain::<Result<u8, Result<u8, Vec<Option<serde_json::Value>>>>>());

    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent<T> {
        First(u8),
        Second(T),
    }
    assert_round_trip(&[(Adjacent::Second(1u8), Adjacent::Second(json!([1])))]);
}

#[test]
fn fields_skipped_in_one_direction_do_not_shift_their_neighbours() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Lopsided {
        #[serde(skip_serializing, default)]
        unwritten: u32,
        #[serde(skip_deserializing)]
        unread: u32,
        kept: u32,
    }
    let bytes = encode(&Lopsided { unwritten: 1, unread: 2, kept: 3 }).unwrap();
    assert_eq!(decode::<Lopsided>(&bytes).unwrap(), Lopsided { unwritten: 0, unread: 0, kept: 3 });
}

#[test]
fn a_skipped_variant_does_not_shift_the_later_ones() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Gapped {
        #[serde(skip)]
        _Hidden,
        Second,
        Third,
    }
    assert_round_trip(&[Gapped::Second, Gapped::Third]);
}

#[test]
fn a_tuple_struct_may_skip_its_last_field() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Pair(u8, #[serde(default, skip_serializing_if = "Option::is_none")] Option<u8>);
    assert_round_trip(&[Pair(1, None), Pair(1, Some(2)), Pair(3, None)]);
}

#[test]
fn a_sequence_need_not_know_its_length() {
    fn unsized_if_long<S: Serializer>(items: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        match items.len() {
            0 | 1 => serializer.collect_seq(items),
            _ => serializer.collect_seq(items.iter().filter(|_| true)),
        }
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Lazy(#[serde(serialize_with = "unsized_if_long")] Vec<u8>);
    assert_round_trip(&[Lazy(vec![1]), Lazy(vec![1, 2, 3]), Lazy(vec![])]);
}

#[test]
fn records_and_elements_of_no_size_keep_their_number() {
    assert_round_trip(&[(); 300]);
    assert_round_trip(&[vec![(); 300], vec![]]);
}

#[test]
fn a_type_that_panics_on_the_probes_sample_still_works() {
    fn large<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        u32::deserialize(deserializer).inspect(|number| assert!(*number > 1000))
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Picky(#[serde(deserialize_with = "large")] u32);
    assert_round_trip(&[Picky(5000)]);
}

#[test]
fn tagged_bytes_never_change() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Kind {
        A,
        B(()),
        C(bool, char),
        D { x: Option<Option<u8>> },
    }
    type Unsigned = (u16, u32, u64, u128);
    type Signed = (i8, i16, i32, i64, i128);
    type Record = (Vec<Kind>, Unsigned, Signed, BTreeMap<u8, (f32, f64)>, bytes::Bytes);
    let record: Record = (
        vec![Kind::A, Kind::B(()), Kind::C(true, 'é'), Kind::D { x: Some(None) }],
        (1, 2, 3, 4),
        (-1, 2, 3, 4, 5),
        BTreeMap::from([(7, (1.0, 2.0))]),
        vec![9; 130].into(),
    );
    let expected: &[&[u8]] = &[
        b"T\x01\0\0\0\0\0\0\0\x13\x05",
        b"\x13\x04\x11\x01A",
        b"\x14\x01\x11\x01B\x02\x15",
        b"\x14\x01\x11\x01C\x13\x02\x03\x01\x10\xe9\0\0\0\x15\x15",
        b"\x14\x01\x11\x01D\x14\x01\x11\x01x\x01\0\x15\x15\x15",
        b"\x13\x04\x05\x01\0\x06\x02\0\0\0\x07\x03\0\0\0\0\0\0\0\x08\x04",
        &[0; 15],
        b"\x15\x13\x05\x09\xff\x0a\x02\0\x0b\x03\0\0\0\x0c\x04\0\0\0\0\0\0\0\x0d\x05",
        &[0; 15],
        b"\x15\x14\x01\x04\x07\x13\x02\x0e\0\0\x80\x3f\x0f\0\0\0\0\0\0\0\x40\x15\x15",
        b"\x12\x82\x01",
        &[9; 130],
        b"\x15",
    ];
    let records = [record];
    assert_eq!(chunk_of(Encoder::tagged(), &records), expected.concat());
    assert_eq!(records_of::<Record>(&expected.concat()).unwrap(), records);
}
