//! Firesteel's engine: the lineage graph, the driver and the executors.
//!
//! Nothing here knows a record type. A front end builds [`Node`]s whose [`Operator`]s pass each
//! other opaque [`Records`], and gives a [`Format`] where records must be stored. The [`Driver`]
//! feeds the pure scheduler and carries out its commands. Executors run the same code whether they
//! are threads of the driver or processes of their own.
//!
//! This crate is internal: programs use `firesteel`.

pub mod algorithms;
mod checkpoint;
mod clusters;
pub mod config;
mod driver;
mod error;
mod executor;
mod lineage;
pub mod log;
mod operator;
mod plan;
mod protocol;
mod shipping;

pub use checkpoint::{CHECKPOINT_VERSION, open_checkpoint};
pub use clusters::{Launch, submit};
pub use config::Config;
pub use driver::{
    AccumulatorCell, BroadcastData, Driver, DriverTables, EnteredQuery, ExecutorStatus, Executors,
    GROUP_PROPERTY, Job, JobResults, JobSet, JobTicket, Properties, QUERY_PROPERTY, Query,
    Readings, SITE_PROPERTY, serve_history,
};
pub use error::{Error, ErrorKind, Result, panic_message};
pub use executor::{
    BroadcastReader, Meter, STARTS_ITSELF, Scope, ShuffleReader, Task, Update, serve_if_invited,
};
pub use firesteel_scheduler::{Locality, Mapping};
pub use firesteel_ui::events::{self, Site};
pub use firesteel_ui::{Model, Monitor, Server, Status};
pub use lineage::{Input, Node, NodeBuilder, StorageLevel};
pub use operator::{Computed, Format, Operator, Part, Parts, Pieces, Records};
pub use shipping::{Code, Shipped, retain};
