//! Random records come back unchanged.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{assert_round_trip, modes::is_plain};

/// Compares by bits, so that a changed NaN payload or sign of zero shows.
#[derive(Serialize, Deserialize, Debug)]
pub struct Floats(f32, f64);

impl PartialEq for Floats {
    fn eq(&self, other: &Self) -> bool {
        (self.0.to_bits(), self.1.to_bits()) == (other.0.to_bits(), other.1.to_bits())
    }
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub enum Shape {
    Empty,
    Newtype(Option<Option<()>>),
    Tuple(i8, char),
    Struct {
        floats: Floats,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Regular {
    wide: (u128, i128),
    narrow: (bool, u16, i32, u64),
    bytes: Vec<u8>,
    blob: bytes::Bytes,
    shapes: BTreeMap<(u8, String), Shape>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
pub enum Untagged {
    Text(String),
    Shapes { shapes: Vec<Shape> },
    Nested(Vec<Untagged>),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "kind")]
pub enum Internal {
    Unit,
    Fields { shape: Shape, address: std::net::Ipv4Addr },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "kind", content = "body")]
pub enum Adjacent {
    Unit,
    Newtype(Shape),
    Pair(u8, String),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Irregular {
    regular: Regular,
    enums: (Untagged, Internal, Adjacent),
    json: Option<serde_json::Value>,
    #[serde(flatten)]
    rest: BTreeMap<u32, Shape>,
}

pub struct Random(pub SmallRng);

impl Random {
    fn some<T, C: FromIterator<T>>(&mut self, most: usize, make: impl Fn(&mut Self) -> T) -> C {
        (0..self.0.random_range(0..=most)).map(|_| make(self)).collect()
    }

    fn maybe<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Option<T> {
        self.0.random_bool(0.8).then(|| make(self))
    }

    fn text(&mut self) -> String {
        self.some(40, |random| random.0.random::<char>())
    }

    fn shape(&mut self) -> Shape {
        match self.0.random_range(0..4) {
            0 => Shape::Empty,
            1 => Shape::Newtype(self.maybe(|random| random.maybe(|_| ()))),
            2 => Shape::Tuple(self.0.random(), self.0.random()),
            _ => Shape::Struct {
                floats: Floats(f32::from_bits(self.0.random()), f64::from_bits(self.0.random())),
                note: self.maybe(Self::text),
            },
        }
    }

    pub fn regular(&mut self) -> Regular {
        Regular {
            wide: self.0.random(),
            narrow: self.0.random(),
            bytes: self.some(200, |random| random.0.random::<u8>()),
            blob: self.text().into(),
            shapes: self.some(3, |random| ((random.0.random(), random.text()), random.shape())),
        }
    }

    fn untagged(&mut self) -> Untagged {
        match self.0.random_range(0..3) {
            0 => Untagged::Text(self.text()),
            1 => Untagged::Shapes { shapes: self.some(3, Self::shape) },
            _ => Untagged::Nested(vec![Untagged::Text(self.text()), self.untagged()]),
        }
    }

    fn json(&mut self) -> serde_json::Value {
        match self.0.random_range(0..5) {
            0 => json!(null),
            1 => json!([self.0.random::<u64>(), self.0.random::<i64>(), self.0.random::<f64>()]),
            2 => json!({ self.text(): self.json(), "flag": true }),
            3 => self.some(2, Self::json),
            _ => json!(self.text()),
        }
    }

    pub fn irregular(&mut self) -> Irregular {
        let internal = self
            .maybe(|random| Internal::Fields {
                shape: random.shape(),
                address: random.0.random::<u32>().into(),
            })
            .unwrap_or(Internal::Unit);
        let adjacent = match self.0.random_range(0..3) {
            0 => Adjacent::Unit,
            1 => Adjacent::Newtype(self.shape()),
            _ => Adjacent::Pair(self.0.random(), self.text()),
        };
        Irregular {
            regular: self.regular(),
            enums: (self.untagged(), internal, adjacent),
            json: self.maybe(Self::json),
            rest: self.some(3, |random| (random.0.random(), random.shape())),
        }
    }
}

#[test]
fn random_records_come_back_unchanged_in_both_modes() {
    assert!(is_plain::<Regular>() && !is_plain::<Irregular>());
    for seed in 0..200 {
        let mut random = Random(SmallRng::seed_from_u64(seed));
        assert_round_trip(&random.some::<_, Vec<_>>(8, Random::regular));
        assert_round_trip(&random.some::<_, Vec<_>>(4, Random::irregular));
    }
}
