//! Scratch files: their privacy, their lifetime, and what happens when they fail.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use firesteel_store::{Content, Error, checksum};

use crate::{DISK, Fixture, KB, MEMORY, MEMORY_AND_DISK, Records, block, output};

#[test]
fn flipped_cut_and_missing_files_are_reported_as_damaged() {
    let flip: fn(&Path) = |path| {
        let mut bytes = fs::read(path).unwrap();
        bytes[500] ^= 4;
        fs::write(path, bytes).unwrap();
    };
    for damage in
        [flip, |path| fs::write(path, [0; 10]).unwrap(), |path| fs::remove_file(path).unwrap()]
    {
        let fixture = Fixture::new();
        fixture.cache(block(1, 0), DISK, 1);
        fixture.write_output(output(0), &[(0, vec![0; 90 * KB])]);
        let spill = fixture.store.spill_file().unwrap();
        let extent = spill.append(&[0; KB]).unwrap();
        fixture.files().iter().for_each(|path| damage(path));

        let Content::Encoded(cached) =
            fixture.store.get(block(1, 0)).unwrap().contents()[0].clone()
        else {
            panic!("a block on disk is encoded")
        };
        for result in [
            cached.read(),
            fixture.store.output(output(0), 0).unwrap()[0].read(),
            spill.read(extent),
        ] {
            assert!(matches!(result, Err(Error::Damaged { path: Some(_), .. })), "{result:?}");
        }
    }
}

#[test]
fn a_discarded_block_is_reported_once_and_its_file_deleted() {
    let fixture = Fixture::new();
    fixture.cache(block(1, 0), DISK, 1);
    fixture.store.discard(block(1, 0));
    fixture.store.discard(block(1, 0));
    assert_eq!(fixture.dropped(), [block(1, 0)]);
    fixture.assert_empty();
}

#[test]
fn a_frame_carries_the_checksum_of_its_bytes() {
    let fixture = Fixture::new();
    fixture.write_output(output(0), &[(0, b"ash".to_vec())]);
    let frame = &fixture.store.output(output(0), 0).unwrap()[0];
    assert_eq!((frame.len(), frame.checksum()), (3, checksum(b"ash")));
}

#[test]
fn a_spill_file_is_private_readable_while_it_grows_and_gone_with_its_last_clone() {
    let fixture = Fixture::new();
    let spill = fixture.store.spill_file().unwrap();
    let (first, clone) = (spill.append(b"first").unwrap(), spill.clone());
    assert_eq!(clone.read(first).unwrap(), "first");
    let second = spill.append(b"second").unwrap();
    drop(spill);
    assert_eq!(clone.read(second).unwrap(), "second");
    assert_eq!(fs::metadata(&fixture.files()[0]).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fixture.store.usage().disk_bytes, 11);
    drop(clone);
    fixture.assert_empty();
}

#[test]
fn unfinished_writers_leave_nothing() {
    for kilobytes in [10, 200] {
        let fixture = Fixture::new();
        let mut block_writer = fixture.store.writer(block(1, 0), MEMORY_AND_DISK);
        block_writer.push(Arc::new(Records(vec![0; kilobytes * KB]))).unwrap();
        let mut output_writer =
            fixture.store.output_writer(output(0), 1, &fixture.store.task_memory());
        output_writer.push(0, vec![0; kilobytes * KB]).unwrap();
        drop((block_writer, output_writer));
        fixture.assert_empty();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn stored_files_are_not_held_open() {
    let fixture = Fixture::new();
    fixture.cache(block(1, 0), DISK, 1);
    fixture.write_output(output(0), &[(0, vec![0; 90 * KB])]);
    let _held = (
        fixture.store.get(block(1, 0)),
        fixture.store.output(output(0), 0),
        fixture.store.spill_file(),
    );
    let descriptors = fs::read_dir("/proc/self/fd").unwrap();
    let mut open = descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok());
    assert_eq!(fixture.files().len(), 3);
    assert_eq!(open.find(|path| path.starts_with(fixture.folder.path())), None);
}

#[test]
fn unwritable_scratch_names_the_path_and_the_setting() {
    let fixture = Fixture::unwritable();
    let mut output_writer = fixture.store.output_writer(output(0), 1, &fixture.store.task_memory());
    for error in [
        fixture.store.spill_file().unwrap_err(),
        fixture.store.writer(block(1, 0), DISK).push_encoded(vec![0].into()).unwrap_err(),
        output_writer.push(0, vec![0; 200 * KB]).unwrap_err(),
    ] {
        let message = error.to_string();
        assert!(matches!(error, Error::Scratch { .. }));
        assert!(
            ["file/scratch", "Not a directory", "spark.local.dir"]
                .iter()
                .all(|part| message.contains(part))
        );
    }
}

#[test]
fn without_scratch_output_stays_and_cached_victims_are_dropped() {
    let fixture = Fixture::unwritable();
    fixture.write_output(output(0), &[(0, vec![7; 20 * KB])]);
    fixture.cache(block(1, 0), MEMORY_AND_DISK, 60);
    assert!(fixture.cache(block(2, 0), MEMORY, 60));
    assert_eq!(fixture.dropped(), [block(1, 0)]);
    assert_eq!(fixture.read_output(output(0), 0), [vec![7; 20 * KB]]);
}
