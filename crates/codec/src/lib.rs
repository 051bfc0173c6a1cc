//! Encodes and sizes Firesteel's records.
