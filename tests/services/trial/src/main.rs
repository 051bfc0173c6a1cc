//! The Rust program that the tests run on real clusters. It prints one line of JSON.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{env, hint, thread};

use firesteel::{Context, Error, EventKind, Rdd, Result, TaskContext};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let cx = Context::from_env()?;
    let answer = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["answer", pause] => answer(&cx, pause.parse().map_err(Error::other)?)?,
        ["locality", path, pause] => locality(&cx, path, pause.parse().map_err(Error::other)?)?,
        ["files", folder] => files(&cx, folder)?,
        ["hog"] => json!(cx.range(0..1, 1).map(|_| hog()).collect()?),
        ["elastic"] => elastic(&cx)?,
        _ => return Err(Error::other("the trial was told to fail")),
    };
    println!("{answer}");
    Ok(())
}

/// A cache, a shuffle and a join, with a pause in each of the last tasks for a fault to fall into.
fn answer(cx: &Context, pause: f64) -> Result<Value> {
    let pairs = cx.range(0..60_000, 6).map(|n| (n % 1009, n)).cache();
    let sums = pairs.reduce_by_key(|a, b| a + b);
    sums.count()?;
    eprintln!("under way");
    let joined = paused(&pairs.join(&sums).repartition(12), pause);
    Ok(json!(joined.map(|(key, (n, sum))| (key + n * sum) % 1_000_003).reduce(|a, b| a + b)?))
}

fn paused<T: firesteel::Record>(rdd: &Rdd<T>, seconds: f64) -> Rdd<T> {
    rdd.with(seconds).map_partitions(|seconds, records| {
        thread::sleep(Duration::from_secs_f64(*seconds));
        records
    })
}

/// Where the tasks of a first read and of a cached one ran.
fn locality(cx: &Context, path: &str, pause: f64) -> Result<Value> {
    let (lines, events) = (paused(&cx.text_file(path)?, pause).cache(), cx.events());
    let pass = || {
        let count = lines.count()?;
        let hosts = BTreeMap::from_iter(cx.executors().into_iter().map(|it| (it.id, it.host)));
        let (mut levels, mut used) = (BTreeMap::<_, u32>::new(), BTreeMap::<_, u32>::new());
        for event in events.try_iter() {
            if let EventKind::TaskStarted { locality, executor, .. } = event.kind {
                *levels.entry(format!("{locality:?}")).or_default() += 1;
                *used.entry(hosts.get(&executor).cloned().unwrap_or_default()).or_default() += 1;
            }
        }
        Ok::<_, Error>(json!({"lines": count, "levels": levels, "hosts": used}))
    };
    eprintln!("under way");
    Ok(json!([pass()?, pass()?]))
}

/// Saves, checkpoints and reads back.
fn files(cx: &Context, folder: &str) -> Result<Value> {
    cx.set_checkpoint_dir(format!("{folder}/checkpoints"));
    let numbers = cx.range(0..100_000, 3).checkpoint()?;
    numbers.save_as_text_file(format!("{folder}/text"))?;
    let lines = cx.text_file(format!("{folder}/t?xt/part-*"))?;
    let sum = lines.map(|line| line.parse::<i64>().unwrap()).reduce(|a, b| a + b)?;
    Ok(json!({"sum": sum, "count": numbers.count()?}))
}

fn hog() -> usize {
    let held = Vec::from_iter((0..300).map(|_| {
        thread::sleep(Duration::from_millis(20));
        hint::black_box(vec![1_u8; 10 << 20])
    }));
    held.len()
}

/// How many executors there are: at first, after a backlog, idle with a cache, and idle without.
fn elastic(cx: &Context) -> Result<Value> {
    let at_first = cx.executors().len();
    let work = paused(&cx.range(0..40, 40), 0.4);
    let used =
        work.map(|_| TaskContext::get().map(|task| task.executor_id())).distinct().count()?;
    let cached = cx.range(0..10, 1).cache();
    cached.count()?;
    let settle_at = |count| {
        let start = Instant::now();
        while cx.executors().len() > count && start.elapsed() < Duration::from_secs(30) {
            thread::sleep(Duration::from_millis(100));
        }
        thread::sleep(Duration::from_millis(1500));
        cx.executors().len()
    };
    let with_cache = settle_at(1);
    cached.unpersist();
    Ok(json!([at_first, used, with_cache, settle_at(0), cx.range(0..5, 1).count()?]))
}
