//! What the driver and tasks share: broadcasts one way, accumulators the other, and a task's facts.

mod accumulator;
mod broadcast;
mod task_context;

pub use accumulator::{Accumulate, Accumulator};
pub use broadcast::Broadcast;
pub use task_context::TaskContext;
