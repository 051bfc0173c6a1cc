//! A Spark Connect server. It turns Apache's messages into the trees that SQL text also becomes, and
//! streams the answers back.
//!
//! A request passes through these modules in order:
//!
//! - `server` listens and checks the token, and `service` has a method for each gRPC call.
//! - `client` holds the session that the request names, and runs the request on a blocking thread.
//! - `convert` turns its messages into an unresolved tree.
//! - `execute` runs a plan, `analyze` answers questions about one, and `settings` is `spark.conf`.
//! - `operation` queues the responses until the client has taken them.
//!
//! This crate is internal: programs use a Spark Connect client.

mod analyze;
mod client;
mod connections;
mod convert;
mod errors;
mod execute;
mod operation;
mod server;
mod service;
mod settings;

/// Each package of messages is a module of the same name, by which they refer to each other.
#[allow(dead_code, clippy::all, reason = "generated")]
mod generated {
    pub(crate) mod spark {
        pub(crate) mod connect {
            tonic::include_proto!("spark.connect");
        }
    }
    pub(crate) mod delta {
        pub(crate) mod connect {
            tonic::include_proto!("delta.connect");
        }
    }
}

use generated::spark::connect as proto;

pub use client::Client;
pub use errors::error_metadata;
pub use server::{Address, Endpoint, Server};
