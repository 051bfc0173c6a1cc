//! Shuffles of ten times the executors' memory.

use std::time::Instant;

use anyhow::{Result, ensure};
use firesteel::{Config, Context, Rdd};

use crate::process;

const EXECUTORS: u64 = 2;
const RECORD_BYTES: u64 = 100;
const MOST_RESIDENT: f64 = 1.3;

type Rows = Rdd<(u64, String)>;

pub fn run(mebibytes: u64) -> Result<()> {
    let count = 10 * EXECUTORS * (mebibytes << 20) / RECORD_BYTES;
    let mut largest: f64 = 0.0;
    for (name, job) in [("sort", sort as fn(&Rows, u64) -> Result<()>), ("hot key", group)] {
        let master = format!("local-cluster[{EXECUTORS},1,{mebibytes}]");
        let (cx, started) = (Context::new(Config::new().master(master))?, Instant::now());
        let rows = cx.range(0..count as i64, 4).map(|n| {
            ((n as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15), "x".repeat(RECORD_BYTES as usize - 8))
        });
        job(&rows, count)?;
        print!("{name}: {count} records in {:.1?}, executors' peaks", started.elapsed());
        for executor in cx.executors() {
            ensure!(executor.id < EXECUTORS, "an executor was lost");
            let peak = process::mebibytes(executor.process_id, "VmHWM")?;
            largest = largest.max(peak / mebibytes as f64);
            print!(" {peak:.0} MiB ({:.2} of the setting)", peak / mebibytes as f64);
        }
        println!();
    }
    ensure!(largest <= MOST_RESIDENT, "an executor took {largest:.2} times its memory");
    Ok(())
}

fn sort(rows: &Rows, count: u64) -> Result<()> {
    let spans = rows.sort_by_key().keys().map_partitions(|mut keys| {
        let first = keys.next()?;
        let (last, count) = keys.fold((first, 1), |(last, count), key| {
            assert!(last < key, "the keys are out of order");
            (key, count + 1)
        });
        Some(([first, last], count))
    });
    let spans = spans.collect()?;
    ensure!(spans.iter().flat_map(|(ends, _)| ends).is_sorted(), "the partitions overlap");
    ensure!(spans.iter().map(|(_, count)| count).sum::<u64>() == count, "records went missing");
    Ok(())
}

/// Nine records in ten have one key.
fn group(rows: &Rows, count: u64) -> Result<()> {
    let skewed = rows.map(|(key, text)| (if key % 10 == 0 { key } else { 1 }, text));
    let bytes = skewed.group_by_key().map(|(_, texts)| texts.into_iter().map(|it| it.len()).sum());
    let total: usize = bytes.sum()?;
    ensure!(total as u64 == count * (RECORD_BYTES - 8), "records went missing");
    Ok(())
}
