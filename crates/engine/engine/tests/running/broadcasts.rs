//! A large broadcast spreads between executors.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, thread};

use firesteel_engine::{BroadcastData, BroadcastReader, Driver};
use rustix::process::{Pid, Signal, kill_process};

use crate::{eventually, run, start};

const CLUSTER: &str = "local-cluster[4,1,1024]";
const WORDS: usize = 3_000_000;

fn text() -> String {
    ["fire", "steel"].map(|word| word.repeat(WORDS / 2)).concat()
}

/// Reads the broadcast in `tasks` tasks. Each first leaves a file in `arrivals`.
fn read(driver: &Driver, data: &Arc<BroadcastData>, tasks: usize, arrivals: PathBuf) {
    let outcome = run(driver, tasks, (data.id(), arrivals), |(id, arrivals), scope| {
        fs::write(arrivals.join(scope.task().id().to_string()), "")?;
        assert!(*BroadcastReader::current().unwrap().get::<String>(*id)? == text());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_driver_sends_it_once_and_each_copy_is_in_the_budget() {
    let (driver, folder) = (start(CLUSTER, &[]), tempfile::tempdir().unwrap());
    let (data, size) = (driver.broadcast(&text()).unwrap(), text().len() as u64);
    read(&driver, &data, 4, folder.path().into());
    assert_eq!(data.bytes_sent() / size, 1);
    let copies: Vec<u64> = driver.executors().iter().map(|it| it.broadcast_bytes / size).collect();
    assert_eq!(copies, [1; 4]);

    driver.unpersist_broadcast(&data);
    assert!(driver.executors().iter().all(|it| (it.broadcast_bytes, it.disk_bytes) == (0, 0)));
    read(&driver, &data, 4, folder.path().into());
    assert!(data.bytes_sent() / size >= 2);
}

#[test]
fn fetches_from_a_peer_that_dies_go_on_from_another_source() {
    let (driver, folder) = (start(CLUSTER, &[]), tempfile::tempdir().unwrap());
    let data = driver.broadcast(&text()).unwrap();
    read(&driver, &data, 1, folder.path().into());
    let holder = driver.executors().into_iter().find(|it| it.broadcast_bytes > 0).unwrap();
    let holder = Pid::from_raw(holder.process_id as i32).unwrap();

    kill_process(holder, Signal::STOP).unwrap();
    thread::scope(|threads| {
        threads.spawn(|| read(&driver, &data, 4, folder.path().into()));
        eventually(|| fs::read_dir(&folder).unwrap().count() >= 4);
        kill_process(holder, Signal::KILL).unwrap();
    });
    assert!(data.bytes_sent() > 2 * text().len() as u64);
}
