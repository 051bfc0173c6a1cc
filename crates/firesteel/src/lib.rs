//! Resilient distributed datasets with ordinary Rust closures.
