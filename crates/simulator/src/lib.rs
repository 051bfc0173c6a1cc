//! Seeded fault simulation of Firesteel's scheduler.
