//! Long runs: answers under repeated kills, and what a driver holds on to.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use firesteel::{Config, Context, StorageLevel};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::process;

const ROWS: i64 = 2_000_000;
const KEYS: i64 = 100_000;
const READINGS: i64 = 10;

pub fn with_kills(jobs: i64) -> Result<()> {
    let cx = &Context::new(Config::new().master("local-cluster[3,1,1024]"))?;
    let (started, (running, ended)) = (Instant::now(), mpsc::channel::<()>());
    let kills = thread::scope(|scope| {
        let killer = scope.spawn(move || {
            let (mut random, mut kills) = (Xoshiro256PlusPlus::seed_from_u64(0), 0);
            while ended.recv_timeout(Duration::from_millis(random.random_range(500..1500)))
                == Err(RecvTimeoutError::Timeout)
            {
                if let Some(victim) = cx.executors().get(random.random_range(0..3)) {
                    kills += u32::from(process::kill(victim.process_id).is_ok());
                }
            }
            kills
        });
        let outcome = (0..jobs).try_for_each(|job| check_one_job(cx, job));
        drop(running);
        outcome.map(|()| killer.join().unwrap_or_default())
    })?;
    println!("{jobs} right answers in {:.0?}, with {kills} executors killed", started.elapsed());
    Ok(())
}

/// A cache and three shuffles, checked key by key.
fn check_one_job(cx: &Context, job: i64) -> Result<()> {
    let pairs = cx.range(0..ROWS, 12).with(job).map(|job, n| (n % KEYS, n + job)).cache();
    let sums = pairs.repartition(8).reduce_by_key(|a, b| a + b);
    let counts = pairs.group_by_key().map_values(|group| group.len() as i64);
    let each = ROWS / KEYS;
    let expected = (0..KEYS).map(|key| (key, (each * (key + job) + ROWS * (each - 1) / 2, each)));
    let found = sums.join(&counts).sort_by_key().collect()?;
    ensure!(found.into_iter().eq(expected), "job {job} gave a wrong answer");
    Ok(())
}

pub fn steady(jobs: i64) -> Result<()> {
    let cx = Context::new(Config::new().master("local-cluster[2,1,1024]"))?;
    println!(
        "| jobs | driver MiB | executors MiB | scratch bytes | descriptors |\n|--:|--:|--:|--:|--:|"
    );
    for job in 1..=jobs {
        let factor = cx.broadcast(vec![job; 1000])?;
        let numbers = cx.range(0..1000, 4).with(factor).map(|factor, n| (n % 10, factor[0]));
        let totals = numbers.persist(StorageLevel::DISK_ONLY).reduce_by_key(|a, b| a + b).cache();
        ensure!(totals.values().sum()? == 1000 * job, "job {job} gave a wrong answer");
        drop((numbers, totals));
        if job % (jobs / READINGS).max(1) == 0 {
            let (driver, executors) = (std::process::id(), cx.executors());
            let (mut resident, mut disk, mut open) = (0.0, 0, process::descriptors(driver)?);
            for executor in executors {
                resident += process::mebibytes(executor.process_id, "VmRSS")?;
                open += process::descriptors(executor.process_id)?;
                disk += executor.disk_bytes;
            }
            let own = process::mebibytes(driver, "VmRSS")?;
            println!("| {job} | {own:.1} | {resident:.1} | {disk} | {open} |");
        }
    }
    Ok(())
}
