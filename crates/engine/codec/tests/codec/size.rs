//! `heap_size` is close to what the allocator was asked for.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList};
use std::sync::Arc;

use firesteel_codec::{OPAQUE, decode, encode, heap_size};
use serde::{Serialize, Serializer};
use serde_json::json;

thread_local!(static LIVE_BYTES: Cell<usize> = const { Cell::new(0) });

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// What glibc spends on an allocation.
fn cost(layout: Layout) -> usize {
    (layout.size() + 8).next_multiple_of(16).max(32)
}

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every call is passed to the system allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(cost(layout)));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(cost(layout)));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The estimate must be from 90% to 150% of what dropping the value frees.
#[track_caller]
fn assert_close<T: Serialize>(value: T) {
    let (estimate, before) = (heap_size(&value), LIVE_BYTES.get());
    drop(value);
    let truth = before.wrapping_sub(LIVE_BYTES.get());
    assert!(
        estimate * 10 >= truth * 9 && estimate * 2 <= truth * 3,
        "estimated {estimate} of {truth}"
    );
}

fn many<T>(make: impl Fn(u64) -> T) -> Vec<T> {
    (0..1000).map(make).collect()
}

fn word(n: u64) -> String {
    "x".repeat(n as usize % 50)
}

#[test]
fn vectors_count_their_slots_and_padding() {
    assert_close((word(49), 7u64));
    assert_close(many(|n| n as u32));
    assert_close(many(word));
    assert_close(many(|n| (n as u8, n)));
    assert_close(many(|n| vec![n as f32; 3]));
    assert_close(many(|n| [n; 9]));
}

#[test]
fn maps_and_sets_count_their_empty_slots() {
    for len in [0, 1, 11, 100, 897, 5000] {
        let (mut hashed, mut sorted) = (HashMap::new(), BTreeMap::new());
        for n in 0..len {
            hashed.insert(n as u32, word(n));
            sorted.insert(n, n as f64);
        }
        assert_close(hashed);
        assert_close(sorted);
    }
    assert_close(HashSet::<u64>::from_iter(0..1000));
    assert_close(many(|n| BTreeSet::from([n])));
    assert_close(LinkedList::from_iter(0..1000u64));
}

#[test]
fn pointers_count_what_they_point_to() {
    assert_close(Box::new([0u64; 32]));
    assert_close(many(Box::new));
    assert_close(many(|n| Arc::new((n, word(n)))));
    assert_close(many(|n| word(n).into_boxed_str()));
    assert_close(many(|n| (n, Some(Box::new([n; 8])))));
}

#[test]
fn every_slot_of_an_enum_is_as_large_as_its_largest_variant() {
    #[derive(Serialize)]
    enum Event {
        Tick,
        Small(u8),
        Large { samples: [u64; 8], name: String },
    }
    assert_close(many(|n| match n % 100 {
        0 => Event::Large { samples: [n; 8], name: word(n) },
        1..50 => Event::Small(1),
        _ => Event::Tick,
    }));
    assert_close(many(|n| (n % 9 == 0).then_some(n)));
    assert_close(many(|n| (n % 9 == 0).then(|| word(n))));
    assert_close(many(|n| json!({ "id": n, "values": many(|n| n)[..8] })));
}

#[test]
fn data_behind_a_borrowed_view_is_counted() {
    fn as_slice<S: Serializer>(values: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
        values.serialize(serializer)
    }
    #[derive(Serialize)]
    struct Matrix {
        #[serde(serialize_with = "as_slice")]
        values: Vec<u64>,
    }
    assert_close(Matrix { values: many(|n| n) });
}

#[test]
fn an_opaque_value_is_encoded_but_not_measured() {
    struct OnDisk(Vec<u64>);
    impl Serialize for OnDisk {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_newtype_struct(OPAQUE, &self.0)
        }
    }
    impl<'de> serde::Deserialize<'de> for OnDisk {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Vec::deserialize(deserializer).map(Self)
        }
    }
    let value = OnDisk(many(|n| n));
    assert_eq!(heap_size(&value), 0);
    assert_eq!(decode::<OnDisk>(&encode(&value).unwrap()).unwrap().0, value.0);
}
