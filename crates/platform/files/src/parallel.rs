//! Runs blocking calls on a file system several at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// Gives `work` of each item, in order, from at most `width` threads. It stops at an error.
pub fn map_in_parallel<I: Sync, T: Send, E: Send>(
    items: &[I],
    width: usize,
    work: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let threads = width.min(items.len());
    if threads < 2 {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_items = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let outcome = work(item);
            if outcome.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, outcome));
        }
    };
    let mut done = thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|_| scope.spawn(take_items)));
        let mut done = take_items();
        for other in others {
            done.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}
