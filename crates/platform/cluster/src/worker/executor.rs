//! One executor's life on a worker: its program, its private folder, its log and its memory.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::{Machine, usage};
use crate::courier::{CACHE_VARIABLE, Courier};
use crate::credentials::Credentials;
use crate::hosts::protocol::Order;
use crate::invitation::Invitation;
use crate::manager::{HOST_VARIABLE, MEMORY_HINT, Payload};
use crate::process::{ExecutorProcess, Program, last_words};

const MEASURE_EVERY: Duration = Duration::from_millis(200);

/// Runs it until it ends or `is_ended` is set, and says how it ended.
pub(super) fn run(machine: &Machine, order: &Order, is_ended: &AtomicBool) -> String {
    let application: String = order.application.chars().filter(char::is_ascii_hexdigit).collect();
    let folder = machine.folder.join(format!("executors/{application}-{}", order.executor));
    let log = machine.folder.join(format!("logs/{application}/{}.log", order.executor));
    let ending = match start(machine, order, &folder, &log) {
        Ok(process) => watch(&process, machine, order, &log, is_ended),
        Err(error) => format!("could not be started on {}: {error}", machine.name),
    };
    let _ = fs::remove_dir_all(folder);
    ending
}

fn start(
    machine: &Machine,
    order: &Order,
    folder: &Path,
    log: &Path,
) -> io::Result<ExecutorProcess> {
    crate::make_private_folder(folder)?;
    crate::make_private_folder(log.parent().expect("it is in a folder"))?;
    let credentials = Credentials::with_secret(order.secret, true)?;
    let invitation =
        Invitation { executor: order.executor, driver: order.driver.clone(), credentials };
    let cache = machine.folder.join("cache");
    let (path, arguments): (PathBuf, _) = match &order.payload {
        Payload::Binary { digest, name, .. } => {
            // So that it shows under its own name.
            let named = folder.join(Path::new(name).file_name().unwrap_or("executor".as_ref()));
            fs::hard_link(Courier::with_cache(&invitation, &cache)?.fetch(digest)?, &named)?;
            (named, Vec::new())
        }
        Payload::Python { interpreter, arguments } => (
            interpreter.as_ref().unwrap_or(&machine.python).into(),
            arguments.iter().map(Into::into).collect(),
        ),
    };
    let given = order.environment.iter().map(|(name, value)| (name.into(), value.into()));
    let own =
        [(HOST_VARIABLE.into(), (&machine.name).into()), (CACHE_VARIABLE.into(), cache.into())];
    let program = Program { path, arguments, environment: given.chain(own).collect() };
    let log = File::options().create(true).append(true).open(log)?;
    ExecutorProcess::start_in(&program, &invitation, folder, log)
}

fn watch(
    process: &ExecutorProcess,
    machine: &Machine,
    order: &Order,
    log: &Path,
    is_ended: &AtomicBool,
) -> String {
    let (host, allowed, watcher) = (&machine.name, order.size.memory_mib, thread::current());
    let (has_exited, mut kernel_kills) = (AtomicBool::new(false), usage::kernel_kills());
    thread::scope(|scope| {
        scope.spawn(|| {
            process.wait();
            has_exited.store(true, Ordering::Relaxed);
            watcher.unpark();
        });
        while !has_exited.load(Ordering::Relaxed) && !is_ended.load(Ordering::Relaxed) {
            let used = usage::of_tree(process.id()) >> 20;
            if used > allowed {
                process.kill();
                return format!(
                    "was killed on {host} for using too much memory: {used} MiB of {allowed}\n\
                     {MEMORY_HINT}"
                );
            }
            kernel_kills = usage::kernel_kills();
            thread::park_timeout(MEASURE_EVERY);
        }
        process.kill();
        let ending = process.wait();
        if ending.contains("SIGKILL") && usage::kernel_kills() > kernel_kills {
            return format!(
                "was killed by the kernel because {host} ran out of memory\n\
                 hint: lower the worker's --memory, or run less beside it"
            );
        }
        // A crash or a refusal to start explains itself; a kill leaves only ordinary output.
        let words = last_words(log).ok().filter(|it| !it.is_empty() && !ending.contains("SIGKILL"));
        let words = words.map(|words| format!(", which ends:\n{words}")).unwrap_or_default();
        format!("{ending}; its log is {} on {host}{words}", log.display())
    })
}
