//! The scheduler's promises, one to a test, with no process, port or sleep.

mod allocation;
mod barrier;
mod caching;
mod exclusion;
mod executors;
mod fetching;
mod locality;
mod order;
mod retries;
mod rollback;
mod sim;
mod size;
mod speculation;
mod stages;
