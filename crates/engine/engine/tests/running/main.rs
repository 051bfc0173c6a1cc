//! What the engine promises its front ends, on threads and on executor processes.

mod broadcasts;
mod queries;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use firesteel_engine::{
    Code, Computed, Config, Driver, Job, NodeBuilder, Operator, Result, Scope, Shipped, Site,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

fn start(master: &str, settings: &[(&str, &str)]) -> Driver {
    let mut config = Config::new().master(master).set("spark.ui.enabled", "false");
    for (key, value) in settings {
        config = config.set(*key, value);
    }
    Driver::start(config, None).unwrap()
}

type Work<S> = fn(&S, &Scope) -> Result<()>;

#[derive(Serialize, Deserialize)]
#[serde(bound = "S: Serialize + DeserializeOwned + 'static")]
struct Action<S>(S, Code<Work<S>>);

impl<S: Send + Sync> Operator for Action<S> {
    fn compute(&self, scope: &Scope) -> Result<Computed> {
        let Self(state, Code(work)) = self;
        work(state, scope).map(|()| Computed::Result(Bytes::new()))
    }
}

/// Runs a job whose tasks call `work`.
fn run<S>(driver: &Driver, tasks: usize, state: S, work: Work<S>) -> Result<()>
where
    S: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let operator =
        Shipped::<dyn Operator>::new(Action(state, Code(work)), |action| Arc::new(action));
    let root = driver.define(NodeBuilder::source(Site::here("test"), tasks, operator));
    driver.run(Job::all(root)).map(drop)
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting");
        thread::sleep(Duration::from_millis(5));
    }
}
