//! What a user should hear of while an application goes on.

/// Goes to the program's `tracing` subscriber or, if it has none, to standard error.
pub(crate) fn warn(message: impl std::fmt::Display) {
    if tracing::dispatcher::has_been_set() {
        tracing::warn!("{message}");
    } else {
        eprintln!("firesteel: {message}");
    }
}
