//! Damaged bytes give an error, never a panic, a huge allocation or a stack overflow.

use firesteel_codec::{Encoder, Value, decode, encode};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::{Deserialize, Serialize};

use crate::round_trip::Random;
use crate::{assert_round_trip, chunk_of, records_of};

fn damage_every_byte<T: Value>(record: T) {
    let chunk = chunk_of(Encoder::new(), &[record]);
    for index in 1..chunk.len() {
        assert!(records_of::<T>(&chunk[..index]).is_err());
        for flip in [0x01, 0x10, 0x80] {
            let mut damaged = chunk.clone();
            damaged[index] ^= flip;
            // A flipped number is still a number: noticing that is the job of the store's checksums.
            let _ = records_of::<T>(&damaged);
        }
    }
}

#[test]
fn cut_chunks_are_refused_and_flipped_bits_never_panic() {
    for seed in 0..6 {
        let mut random = Random(SmallRng::seed_from_u64(seed));
        damage_every_byte(random.regular());
        damage_every_byte(random.irregular());
    }
}

#[test]
fn huge_counts_are_refused_before_anything_is_allocated() {
    let huge = b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
    assert!(decode::<Vec<u64>>(&[b"P", &huge[..]].concat()).is_err());
    assert!(decode::<Vec<()>>(&[b"P", &huge[..]].concat()).is_err());
    assert!(decode::<String>(&[b"T\x11", &huge[..]].concat()).is_err());
    assert!(decode::<Vec<u64>>(&[b"T\x13", &huge[..]].concat()).is_err());
    assert!(records_of::<()>(&[b"T", &huge[..]].concat()).is_err());
}

#[test]
fn bytes_left_over_are_refused() {
    assert!(decode::<u8>(&encode(&7u16).unwrap()).is_err());
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Link {
    next: Option<Box<Link>>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum List {
    Nil,
    Cons(u32, Box<List>),
}

#[test]
fn lists_hundreds_deep_come_back() {
    assert_round_trip(&[
        (0..400).fold(Link { next: None }, |next, _| Link { next: Some(next.into()) })
    ]);
    assert_round_trip(&[(0..400).fold(List::Nil, |tail, n| List::Cons(n, tail.into()))]);
    assert_round_trip(&[(0..400).fold(serde_json::Value::Null, |inner, _| vec![inner].into())]);
}

#[test]
fn endless_nesting_is_refused() {
    #[derive(Serialize, Deserialize, Debug)]
    struct Chain(Option<Box<Chain>>);

    fn refuses<T: Value>(level: &[u8]) {
        let error = decode::<T>(&[b"T".to_vec(), level.repeat(200_000)].concat()).err().unwrap();
        assert!(error.to_string().contains("nested this deeply"), "{error}");
    }
    refuses::<Chain>(b"\x01");
    refuses::<Link>(b"\x14\x01\x11\x04next\x01");
    refuses::<List>(b"\x14\x01\x11\x04Cons\x13\x02\x04\x07");
    refuses::<serde_json::Value>(b"\x13\x01");
    refuses::<crate::round_trip::Untagged>(b"\x13\x01");
}
