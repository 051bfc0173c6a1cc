//! Firesteel's authenticated transport and executor launchers.
