//! Caching and eviction.

use std::sync::{Arc, Mutex};

use firesteel_store::{BlockKey, Content, Level, Piece, Written};

use crate::{DISK, Fixture, KB, MEMORY, MEMORY_AND_DISK, Records, block, block_bytes, bytes_of};

#[test]
fn each_level_keeps_a_block_where_and_how_it_says() {
    let serialized = Level { serialized: true, ..MEMORY };
    for (level, live, in_memory) in
        [(MEMORY, true, true), (serialized, false, true), (DISK, false, false)]
    {
        let fixture = Fixture::new();
        assert!(fixture.cache(block(1, 0), level, 25));
        assert_eq!(fixture.read(block(1, 0)), Some(block_bytes(block(1, 0), 25)));
        let first = fixture.store.get(block(1, 0)).unwrap().contents()[0].clone();
        assert_eq!(matches!(first, Content::Objects(_)), live);
        let usage = fixture.store.usage();
        assert_eq!(
            (usage.cached_bytes, usage.disk_bytes),
            if in_memory { (25_000, 0) } else { (0, 25_000) }
        );
    }
}

#[test]
fn the_least_recently_used_block_that_nobody_reads_goes_first() {
    let fixture = Fixture::new();
    (0..4).for_each(|partition| assert!(fixture.cache(block(1, partition), MEMORY, 25)));
    let _reading = fixture.store.get(block(1, 0));
    fixture.read(block(1, 1));
    assert!(fixture.cache(block(2, 0), MEMORY, 40));
    assert_eq!(fixture.dropped(), [block(1, 2), block(1, 3)]);
}

#[test]
fn nothing_is_evicted_for_a_piece_that_still_would_not_fit() {
    let fixture = Fixture::new();
    fixture.cache(block(1, 0), MEMORY, 30);
    fixture.cache(block(2, 0), MEMORY, 60);
    let mut writer = fixture.store.writer(block(2, 1), MEMORY);
    assert!(!writer.push(Arc::new(Records(vec![0; 50 * KB]))).unwrap());
    assert_eq!(fixture.dropped(), []);
}

#[test]
fn a_cache_larger_than_memory_keeps_a_stable_part_over_repeated_scans() {
    let fixture = Fixture::new();
    let scan = || -> Vec<usize> {
        let hit = |partition: &usize| {
            let found = fixture.read(block(1, *partition)).is_some();
            if !found {
                fixture.cache(block(1, *partition), MEMORY, 20);
            }
            found
        };
        (0..12).filter(hit).collect()
    };
    assert_eq!([scan(), scan(), scan()], [vec![], vec![0, 1, 2, 3, 4], vec![0, 1, 2, 3, 4]]);
}

#[test]
fn a_victim_that_may_use_disk_is_moved_and_not_lost() {
    let fixture = Fixture::new();
    fixture.cache(block(1, 0), MEMORY_AND_DISK, 60);
    assert!(fixture.cache(block(2, 0), MEMORY, 60));
    assert_eq!(fixture.read(block(1, 0)), Some(block_bytes(block(1, 0), 60)));
    assert_eq!((fixture.dropped(), fixture.store.usage().disk_bytes), (vec![], 60_000));
}

#[test]
fn a_block_larger_than_memory_goes_on_in_one_file() {
    let fixture = Fixture::new();
    assert!(fixture.cache(block(1, 0), MEMORY_AND_DISK, 300));
    assert_eq!(fixture.read(block(1, 0)), Some(block_bytes(block(1, 0), 300)));
    assert_eq!((fixture.files().len(), fixture.store.usage().cached_bytes), (1, 0));
}

#[test]
fn a_block_that_does_not_fit_is_handed_back_and_frees_memory_as_it_is_read() {
    let fixture = Fixture::new();
    let mut writer = fixture.store.writer(block(1, 0), MEMORY);
    let kept = [1, 2, 3].map(|byte| writer.push(Arc::new(Records(vec![byte; 40 * KB]))).unwrap());
    assert_eq!(kept, [true, true, false]);
    let Written::Unstored(unstored) = writer.finish().unwrap() else { panic!("stored") };
    let seen: Vec<_> = unstored
        .map(|content| (bytes_of(&content)[0], fixture.store.usage().cached_bytes))
        .collect();
    assert_eq!(seen, [(1, 80_000), (2, 40_000), (3, 0)]);
    fixture.assert_empty();
}

#[test]
fn the_first_of_two_writers_of_a_key_wins() {
    let fixture = Fixture::new();
    let mut late = fixture.store.writer(block(1, 0), MEMORY);
    late.push_encoded(vec![9; 5 * KB].into()).unwrap();
    fixture.cache(block(1, 0), MEMORY, 1);
    let Written::Stored(stored) = late.finish().unwrap() else { panic!("not stored") };
    assert_eq!(bytes_of(&stored.contents()[0]), block_bytes(block(1, 0), 1));
    assert_eq!(fixture.store.usage().cached_bytes, 1000);
}

#[test]
fn dropped_blocks_stay_counted_until_their_readers_finish() {
    let fixture = Fixture::new();
    let newer = BlockKey { epoch: 1, ..block(1, 0) };
    [block(1, 0), newer, block(2, 0)]
        .iter()
        .for_each(|key| assert!(fixture.cache(*key, MEMORY, 10)));
    let reading = fixture.store.get(block(1, 0));
    fixture.store.drop_blocks(1, 1);
    assert!(fixture.read(block(1, 0)).is_none() && fixture.read(newer).is_some());
    assert_eq!(fixture.store.usage().cached_bytes, 30_000);
    drop(reading);
    assert_eq!((fixture.store.usage().cached_bytes, fixture.dropped()), (20_000, vec![]));
}

/// 60 KB of records whose encoding runs a closure.
struct Hooked<F>(F);

impl<F: Fn() -> Result<Vec<u8>, String> + Send + Sync + 'static> Piece for Hooked<F> {
    fn memory_size(&self) -> usize {
        60 * KB
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        self.0()
    }
}

fn cache_hooked(
    fixture: &Fixture,
    encode: impl Fn() -> Result<Vec<u8>, String> + Send + Sync + 'static,
) {
    let mut writer = fixture.store.writer(block(1, 0), MEMORY_AND_DISK);
    writer.push(Arc::new(Hooked(encode))).unwrap();
    writer.finish().unwrap();
}

#[test]
fn a_victim_that_cannot_be_encoded_is_dropped_and_fails_nobody() {
    for panics in [false, true] {
        let fixture = Fixture::new();
        cache_hooked(
            &fixture,
            move || if panics { panic!("a user's bug") } else { Err("refused".into()) },
        );
        assert!(fixture.cache(block(2, 0), MEMORY, 60));
        assert_eq!((fixture.dropped(), fixture.files()), (vec![block(1, 0)], vec![]));
    }
}

#[test]
fn a_victim_that_gains_a_reader_while_it_is_written_stays_in_memory() {
    let fixture = Fixture::new();
    let reader = Arc::new(Mutex::new(None));
    let (store, slot) = (fixture.store.clone(), reader.clone());
    cache_hooked(&fixture, move || {
        *slot.lock().unwrap() = store.get(block(1, 0));
        Ok(vec![1])
    });
    assert!(!fixture.cache(block(2, 0), MEMORY, 60));
    assert!(reader.lock().unwrap().take().is_some());
    assert_eq!((fixture.store.usage().cached_bytes, fixture.files()), (60_000, vec![]));
    fixture.store.drop_blocks(1, 1);
}

#[test]
fn a_victim_dropped_while_it_is_written_does_not_come_back() {
    let fixture = Fixture::new();
    let store = fixture.store.clone();
    cache_hooked(&fixture, move || {
        store.drop_blocks(1, 1);
        Ok(vec![1])
    });
    assert!(fixture.cache(block(2, 0), MEMORY, 60));
    assert_eq!(
        (fixture.read(block(1, 0)), fixture.files(), fixture.dropped()),
        (None, vec![], vec![])
    );
}
