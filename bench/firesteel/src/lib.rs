//! The benchmark's workloads on Firesteel's public API.
