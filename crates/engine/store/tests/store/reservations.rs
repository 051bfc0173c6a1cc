//! Memory for operators.

use firesteel_store::Reservation;

use crate::{Fixture, KB, MEMORY, block, output};

/// Grows a reservation a kilobyte at a time until it is refused, and says how many it got.
fn fill(reservation: &mut Reservation) -> usize {
    (1..).take_while(|kilobytes| reservation.try_resize(kilobytes * KB)).count()
}

#[test]
fn a_lone_task_leaves_a_floor_for_the_other_slot_and_a_third_for_its_next_operator() {
    let fixture = Fixture::new();
    let task = fixture.store.task_memory();
    let (mut first, mut second) = (task.reservation(), task.reservation());
    // The floor is 12.5 KB, so the task may have 87.5 KB.
    assert_eq!((fill(&mut first), fill(&mut second)), (58, 19));
    assert_eq!(fill(&mut fixture.store.task_memory().reservation()), 14);
}

#[test]
fn a_task_counts_towards_the_shares_until_its_last_reservation_goes() {
    let fixture = Fixture::new();
    let lingering = fixture.store.task_memory().reservation();
    let mut reservation = fixture.store.task_memory().reservation();
    assert_eq!(fill(&mut reservation), 33);
    drop(lingering);
    assert_eq!(fill(&mut reservation), 58);
    drop(reservation);
    fixture.assert_empty();
}

#[test]
fn operators_evict_all_output_but_the_cache_only_down_to_its_fraction() {
    let fixture = Fixture::new();
    fixture.write_output(output(0), &[(0, vec![0; 9 * KB])]);
    (0..18).for_each(|partition| assert!(fixture.cache(block(1, partition), MEMORY, 5)));
    let task = fixture.store.task_memory();
    let mut reservations = [(); 6].map(|()| task.reservation());
    reservations.iter_mut().for_each(|reservation| assert!(fill(reservation) > 0));
    let usage = fixture.store.usage();
    assert_eq!((usage.shuffle_bytes, usage.shuffle_outputs), (0, 1));
    assert!((50_000..70_000).contains(&usage.cached_bytes), "{usage:?}");
}

#[test]
fn the_cache_takes_neither_a_reservation_nor_the_floor_of_an_idle_slot() {
    let fixture = Fixture::new();
    let mut reservation = fixture.store.task_memory().reservation();
    fill(&mut reservation);
    let stored =
        (0..100).filter(|partition| fixture.cache(block(1, *partition), MEMORY, 1)).count();
    assert_eq!(stored, 29);
    assert_eq!(fill(&mut fixture.store.task_memory().reservation()), 8);
}

#[test]
fn a_small_reservation_is_granted_even_when_nothing_can_be_evicted() {
    let fixture = Fixture::new();
    fixture.cache(block(1, 0), MEMORY, 100);
    let _reading = fixture.store.get(block(1, 0));
    let mut reservation = fixture.store.task_memory().reservation();
    assert_eq!((fill(&mut reservation), reservation.try_resize(usize::MAX)), (3, false));
}

#[test]
fn shrinking_gives_memory_back() {
    let fixture = Fixture::new();
    let mut reservation = fixture.store.task_memory().reservation();
    assert!(reservation.try_resize(40 * KB) && reservation.try_resize(8 * KB));
    assert_eq!(fixture.store.usage().reserved_bytes, 10_000);
    reservation.clear();
    fixture.assert_empty();
}

#[test]
fn memory_that_is_set_aside_displaces_the_cache_but_leaves_each_slot_its_floor() {
    let fixture = Fixture::new();
    (0..8).for_each(|partition| assert!(fixture.cache(block(1, partition), MEMORY, 10)));
    let mut aside = fixture.store.set_aside();
    aside.resize(40 * KB as u64);
    assert_eq!(fixture.dropped(), [block(1, 0), block(1, 1)]);

    aside.resize(500 * KB as u64);
    assert_eq!(fixture.store.usage().set_aside_bytes, 75 * KB as u64);
    assert_eq!(fill(&mut fixture.store.task_memory().reservation()), 8);
    drop(aside);
    fixture.store.drop_blocks(1, 1);
    fixture.assert_empty();
}
