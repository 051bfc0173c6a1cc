//! Reads a request as JSON, runs one algorithm, and prints a list of answers as JSON.
//!
//! The first answer is from an undisturbed run. If asked, more follow from runs in which an executor
//! is killed, up to one in which that has happened in the middle.

mod graphs;
mod learning;

use std::{io, thread};

use firesteel::{Config, Context, Error, Event, EventKind, Result};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_TRIES: usize = 20;

#[derive(Deserialize)]
struct Request {
    master: String,
    kill: bool,
    #[serde(flatten)]
    work: Work,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Work {
    Graph(graphs::Request),
    Learning(learning::Request),
}

fn main() -> Result<()> {
    let request: Request = serde_json::from_reader(io::stdin().lock()).map_err(Error::other)?;
    let (first, events) = run(&request, None)?;
    let mut answers = vec![first];
    if request.kill {
        let victim = events.iter().filter_map(launch).count() * 3 / 5;
        loop {
            let (answer, events) = run(&request, Some(victim))?;
            answers.push(answer);
            let is_loss = |event: &&Event| matches!(event.kind, EventKind::ExecutorLost { .. });
            if events.iter().skip_while(|event| !is_loss(event)).any(|it| launch(it).is_some()) {
                break;
            }
            if answers.len() > MOST_TRIES {
                return Err(Error::other("every run ended before its executor was lost"));
            }
        }
    }
    println!("{}", json!(answers));
    Ok(())
}

/// Kills the executor of task number `victim`, if given, as soon as that has been launched.
fn run(request: &Request, victim: Option<usize>) -> Result<(Value, Vec<Event>)> {
    let cx = Context::new(Config::new().master(&request.master))?;
    let (log, watched, executors) = (cx.events(), cx.events(), cx.executors());
    let killer = thread::spawn(move || {
        let id = watched.iter().filter_map(|event| launch(&event)).nth(victim?)?;
        let process = executors.iter().find(|executor| executor.id == id)?.process_id;
        let is_a_child = process != std::process::id();
        kill_process(Pid::from_raw(process as i32).filter(|_| is_a_child)?, Signal::KILL).ok()
    });
    let answer = match &request.work {
        Work::Graph(request) => graphs::answer(&cx, request)?,
        Work::Learning(request) => learning::answer(&cx, request)?,
    };
    let events = log.try_iter().collect();
    killer.join().map_err(|_| Error::other("the killer panicked"))?;
    Ok((answer, events))
}

/// The executor of a task that has been launched.
fn launch(event: &Event) -> Option<u64> {
    match event.kind {
        EventKind::TaskStarted { executor, .. } => Some(executor),
        _ => None,
    }
}
