//! Many tasks at once.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::{Fixture, KB, MEMORY, MEMORY_AND_DISK, block, block_bytes, output};

#[test]
fn concurrent_tasks_stay_within_budget_read_what_was_written_and_leave_nothing() {
    let fixture = Fixture::new();
    let run = |thread: u64| {
        let mut random = SmallRng::seed_from_u64(thread);
        let mut reservation = fixture.store.task_memory().reservation();
        fixture.write_output(output(thread), &[(0, vec![thread as u8])]);
        for _ in 0..2000 {
            let key = block(random.random_range(0..4), random.random_range(0..4));
            match random.random_range(0..6) {
                0 => {
                    _ = fixture.cache(
                        key,
                        if key.dataset < 2 { MEMORY } else { MEMORY_AND_DISK },
                        15,
                    )
                }
                1 => assert!(fixture.read(key).is_none_or(|bytes| bytes == block_bytes(key, 15))),
                2 => _ = reservation.try_resize(random.random_range(0..20 * KB)),
                3 => _ = fixture.write_output(output(thread), &[(0, vec![thread as u8; 4 * KB])]),
                4 => assert_eq!(fixture.read_output(output(thread), 0)[0][0], thread as u8),
                _ if key.partition == 0 => fixture.store.drop_blocks(key.dataset, 1),
                _ => {}
            }
            let usage = fixture.store.usage();
            assert!(
                usage.cached_bytes + usage.shuffle_bytes + usage.reserved_bytes <= usage.budget
            );
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || run(thread))));
    (0..4).for_each(|dataset| fixture.store.drop_blocks(dataset, 1));
    fixture.store.drop_shuffle(1);
    fixture.assert_empty();
}
