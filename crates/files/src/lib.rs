//! Lists, splits, reads and publishes files for Firesteel.
