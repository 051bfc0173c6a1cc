//! Decides which task runs on which executor, and what reruns after a loss.
//!
//! Pass each [`Event`] and the current time to [`Scheduler::handle`], then drain
//! [`Scheduler::poll_command`]. Nothing here touches a socket, thread or clock, so the same events
//! always give the same commands.
//!
//! This crate is internal: programs use `firesteel`.
//!
//! ```
//! use std::time::Duration;
//!
//! use firesteel_scheduler::*;
//!
//! let mut scheduler = Scheduler::new(Settings::default());
//! let (root, job) = (NodeId(0), JobId(0));
//! for event in [
//!     Event::Start,
//!     Event::ExecutorAdded { executor: ExecutorId(0), host: "here".into(), cores: 2 },
//!     Event::Define(NodeSpec {
//!         id: root,
//!         partitions: 3,
//!         dependencies: vec![],
//!         preferred_hosts: vec![],
//!         reducers: None,
//!         barrier: false,
//!     }),
//!     Event::Submit(JobSpec { job, root, partitions: vec![0, 1, 2], pool: None, side_effects: false }),
//! ] {
//!     scheduler.handle(event, Duration::ZERO);
//! }
//! let commands = std::iter::from_fn(|| scheduler.poll_command());
//! assert_eq!(commands.filter(|command| matches!(command, Command::Launch(_))).count(), 2);
//! ```
//!
//! # How it fits together
//!
//! An event changes the books and notes what needs another look. Before `handle` returns, the noted
//! jobs are planned again, ready stages get an attempt, and free slots are offered.
//!
//! | Part | Modules |
//! |---|---|
//! | What exists | `graph`, `blocks`, `shuffle`, `stage`, `cluster`, `topology` |
//! | What to run | `jobs`, `planning`, `attempt` |
//! | On how many executors | `allocation` |
//! | Where and when | `offers`, `pools`, `pending`, `preferences`, `delay`, `admission` |
//! | When things go wrong | `outcomes`, `membership`, `recovery`, `rollback`, `speculation`, `exclusion` |
//!
//! # Invariants
//!
//! - A stage has one record for each partition, shared by all its attempts, and at most one attempt
//!   that may launch tasks.
//! - A report counts only while its task is listed as running in that record. Killing a task takes
//!   it off the list, so late, repeated and superseded reports all change nothing.
//! - Whatever is registered was computed from the latest version of every map output behind it.

mod admission;
mod allocation;
mod attempt;
mod blocks;
mod cluster;
mod command;
mod delay;
mod event;
mod exclusion;
mod graph;
mod ids;
mod jobs;
mod lineage;
mod membership;
mod offers;
mod outcomes;
mod pending;
mod planning;
mod pools;
mod preferences;
mod recovery;
mod rollback;
mod scheduler;
mod settings;
mod shuffle;
mod speculation;
mod stage;
mod topology;

pub use command::{Command, JobFailure, Launch, Locality};
pub use event::{Block, Event, JobSpec, MapOutput, Outcome};
pub use ids::{AttemptId, ExecutorId, JobId, NodeId, StageId, TaskId};
pub use lineage::{Dependency, Mapping, NodeSpec};
pub use scheduler::{Scheduler, TableSizes};
pub use settings::{Dynamic, Exclusion, LocalityWaits, Mode, Pool, Settings, Speculation};

// Fixed seeds, so that the order of iteration is the same in every run.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
type Set<T> = std::collections::HashSet<T, foldhash::fast::FixedState>;
