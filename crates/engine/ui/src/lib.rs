//! Shows what an application is doing: the web UI, Spark's REST API, the event log and progress.
//!
//! A driver hands [`events`] to a [`Monitor`], which folds them into a [`Model`]. Every page is a
//! view of that model, so a [`History`] that replays a log shows the same as the live UI did.
//!
//! Nothing here calls the driver, except through its [`Controls`].

mod api;
pub mod events;
mod history;
mod log;
mod model;
mod monitor;
mod progress;
mod server;
mod units;
mod views;

pub use history::History;
pub use model::{Job, Model, Stage, Status};
pub use monitor::{Controls, Monitor, MonitorOptions};
pub use server::{Server, ServerOptions};
