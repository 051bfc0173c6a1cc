//! A Spark Connect server. It turns Apache's messages into the trees that SQL text also becomes, and
//! streams the answers back.
//!
//! This crate is internal: programs use a Spark Connect client.

#![allow(missing_docs, reason = "internal, and mostly named after the protocol's own words")]

mod analyse;
mod client;
mod connections;
mod convert;
mod execute;
mod failure;
mod operation;
mod server;
mod service;
mod settings;

#[allow(dead_code, clippy::all, reason = "generated")]
mod proto {
    tonic::include_proto!("spark.connect");
}

pub use client::Client;
pub use failure::error_metadata;
pub use server::{Address, Endpoint, Server};
