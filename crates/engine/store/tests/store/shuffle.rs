//! Map outputs.

use firesteel_store::{Error, OutputKey};

use crate::{Fixture, KB, MEMORY, block, output};

fn chunks(bytes: usize) -> Vec<(usize, Vec<u8>)> {
    vec![(2, vec![1; bytes]), (0, vec![2; bytes]), (2, vec![3; bytes]), (1, vec![])]
}

#[test]
fn each_reducer_gets_its_chunks_in_order_from_memory_or_from_one_file() {
    for (bytes, files) in [(KB, 0), (50 * KB, 1)] {
        let fixture = Fixture::new();
        let summary = fixture.write_output(output(0), &chunks(bytes));
        assert_eq!(fixture.read_output(output(0), 2), [vec![1; bytes], vec![3; bytes]]);
        assert!(fixture.read_output(output(0), 1).is_empty());
        let bytes = bytes as u64;
        assert_eq!((summary.sizes, summary.bytes), (vec![bytes, 0, 2 * bytes, 0], 3 * bytes));
        assert_eq!((fixture.files().len(), fixture.store.usage().reserved_bytes), (files, 0));
    }
}

#[test]
fn the_fingerprint_depends_only_on_what_each_reducer_receives() {
    let fixture = Fixture::new();
    let fingerprint = |order: [usize; 3], change: fn(&mut (usize, Vec<u8>))| {
        let mut chunks = order.map(|index| chunks(KB)[index].clone());
        change(&mut chunks[0]);
        fixture.write_output(output(0), &chunks).fingerprint
    };
    let original = fingerprint([0, 1, 2], |_| {});
    assert_eq!(fingerprint([1, 0, 2], |_| {}), original);
    assert_ne!(fingerprint([2, 1, 0], |_| {}), original);
    assert_ne!(fingerprint([0, 1, 2], |chunk| chunk.0 = 1), original);
    assert_ne!(fingerprint([0, 1, 2], |chunk| chunk.1[500] ^= 1), original);

    fixture.store.drop_output(output(0));
    fixture.cache(block(1, 0), MEMORY, 100);
    assert_eq!((fingerprint([0, 1, 2], |_| {}), fixture.files().len()), (original, 1));
}

#[test]
fn a_full_chunk_is_kept_without_a_copy_and_a_sparse_one_is_trimmed() {
    let fixture = Fixture::new();
    let (full, mut sparse) = (vec![1; KB], Vec::with_capacity(90 * KB));
    sparse.push(1);
    let address = full.as_ptr();
    let mut writer = fixture.store.output_writer(output(0), 1 << 40, &fixture.store.task_memory());
    writer.push(1 << 39, full).unwrap();
    writer.push(0, sparse).unwrap();
    writer.finish(false).unwrap();
    assert_eq!(
        fixture.store.output(output(0), 1 << 39).unwrap()[0].read().unwrap().as_ptr(),
        address
    );
    assert!(fixture.store.usage().shuffle_bytes < 1500);
}

#[test]
fn output_moves_to_disk_before_any_cached_block_is_evicted() {
    let fixture = Fixture::new();
    fixture.cache(block(1, 0), MEMORY, 50);
    fixture.write_output(output(0), &chunks(5 * KB));
    assert_eq!(fixture.files().len(), 0);
    assert!(fixture.cache(block(2, 0), MEMORY, 50));
    assert_eq!((fixture.dropped(), fixture.files().len()), (vec![], 1));
    assert_eq!(fixture.read_output(output(0), 0), [vec![2; 5 * KB]]);
}

#[test]
fn storing_output_never_drops_a_cached_block() {
    let fixture = Fixture::new();
    (0..10).for_each(|partition| assert!(fixture.cache(block(1, partition), MEMORY, 10)));
    fixture.write_output(output(0), &chunks(10));
    fixture.write_output(output(1), &chunks(5 * KB));
    assert_eq!((fixture.dropped(), fixture.files().len()), (vec![], 2));
}

#[test]
fn a_dropped_shuffle_is_missing_but_frames_in_hand_stay_readable() {
    let fixture = Fixture::new();
    let other = OutputKey { shuffle: 2, task: 0 };
    fixture.write_output(output(u64::MAX), &chunks(50 * KB));
    fixture.write_output(other, &chunks(KB));
    let frames = fixture.store.output(output(u64::MAX), 0).unwrap();
    fixture.store.drop_shuffle(1);
    assert!(matches!(fixture.store.output(output(u64::MAX), 0), Err(Error::Missing { .. })));
    assert_eq!(
        (frames[0].read().unwrap().len(), fixture.read_output(other, 0).len()),
        (50 * KB, 1)
    );
    drop(frames);
    fixture.store.drop_output(other);
    fixture.assert_empty();
}
