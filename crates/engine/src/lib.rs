//! Firesteel's lineage graph, driver and executors.
