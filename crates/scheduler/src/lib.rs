//! Decides which task runs on which executor, and what reruns after a loss.

mod command;
mod event;
mod ids;
mod lineage;
mod settings;

pub use command::{Command, JobFailure, Launch, Locality};
pub use event::{Block, Event, JobSpec, MapOutput, Outcome};
pub use ids::{AttemptId, ExecutorId, JobId, NodeId, StageId, TaskId};
pub use lineage::{Dependency, Mapping, NodeSpec};
pub use settings::{Exclusion, LocalityWaits, Mode, Pool, Settings, Speculation};
