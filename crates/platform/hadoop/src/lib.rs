//! What Firesteel's HDFS and YARN clients share: Hadoop's settings, and its RPC with failover.

mod rpc;
mod site;

pub use hadoop_native::security::user::{Credentials, SerializedFormat, Token};
pub use rpc::Rpc;
pub use site::{Site, conf_dir};
