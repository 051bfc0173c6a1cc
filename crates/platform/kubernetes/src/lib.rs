//! Runs executors and drivers in Kubernetes pods.
//!
//! An application's secret and variables are in a Secret, which owns its executors' pods and is
//! owned by the driver's pod, if there is one. So deleting either deletes all that is below it.
//! Objects are plain JSON, which lets a user's pod template through with fields of any version.

mod api;
mod executors;
mod pod;
mod status;
mod submit;

pub use api::Kubernetes;
pub use executors::clear_up;
pub use submit::submit;

/// Spark's settings, with their defaults.
pub type Settings = std::collections::BTreeMap<String, String>;
