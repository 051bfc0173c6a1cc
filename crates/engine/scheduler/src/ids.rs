//! Names for the things that the scheduler tracks. None is ever reused within an application.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

ids! {
    /// A node of the lineage graph. The caller chooses it; parents have lower ids than children.
    NodeId;
    /// One action. The caller chooses it, in order of submission.
    JobId;
    /// The tasks that compute one shuffle's map outputs, or one job's results.
    StageId;
    /// One attempt at a stage: a set of tasks that share a plan.
    AttemptId;
    /// One attempt at one partition. It also names the map output that the attempt wrote.
    TaskId;
    /// One life of one executor. A replacement gets a new id, so the id is also the fence.
    ExecutorId;
}
