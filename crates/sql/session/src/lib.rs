//! Spark SQL's sessions on Firesteel's engine.
//!
//! An [`Application`] has the sources, catalogs and caches that a driver's sessions share. A
//! [`Session`] has settings, views and functions. A [`Request`] does one piece of work in a session:
//!
//! 1. [`firesteel_resolver`] looks a statement's names up, and changes nothing.
//! 2. The module `statements` carries out a command. A query or a write goes on.
//! 3. [`firesteel_optimizer`] puts caches in, moves filters down and orders joins.
//! 4. [`firesteel_execution`] plans the stages, runs them, and commits a write.
//!
//! This crate is internal: programs use `firesteel`.

mod application;
mod cache;
mod context;
mod explain;
mod frames;
pub mod lacking;
mod names;
mod request;
mod session;
mod settings;
mod staging;
mod statements;
mod views;

pub use firesteel_execution::{Observed, to_engine_error};
pub use firesteel_functions::registry::functions;
pub use firesteel_plan::PythonCall;
pub use firesteel_tables::batches::{Frames, decode, encode, most_bytes};

pub use self::application::{Application, Interpreter};
pub use self::request::Request;
pub use self::session::Session;
pub use firesteel_resolver::Relation;
