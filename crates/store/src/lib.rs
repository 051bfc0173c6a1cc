//! Firesteel's memory budget, cached blocks, shuffle output and spill files.
