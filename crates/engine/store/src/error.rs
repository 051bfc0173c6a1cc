//! Why something could not be stored or read back.

use std::io;
use std::path::PathBuf;

use crate::OutputKey;

/// Something could not be stored or read back.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A scratch file could not be created, written or opened. The data in it, if any, is not at fault.
    #[error("cannot use {}: {cause}; {}", place(path), remedy(cause))]
    Scratch {
        /// The file, or `None` if there is no scratch folder to put it in.
        path: Option<PathBuf>,
        /// What the operating system said.
        cause: io::Error,
    },
    /// Stored bytes have a bad checksum, or their file is short or gone. Treat them as lost.
    #[error(
        "data stored in {} is damaged: {reason}; it must be computed again, and if this recurs check that nothing \
         cleans spark.local.dir and that the disk and memory are sound",
        path.as_ref().map_or("memory".into(), |path| path.to_string_lossy())
    )]
    Damaged {
        /// The file, or `None` for bytes in memory.
        path: Option<PathBuf>,
        /// What is wrong with them.
        reason: String,
    },
    /// This store holds no such map output.
    #[error(
        "the output of task {} for shuffle {} is not on this executor; its map task must run again",
        key.task, key.shuffle
    )]
    Missing {
        /// The output that was asked for.
        key: OutputKey,
    },
    /// A [`Piece`](crate::Piece) could not be encoded.
    #[error(
        "cannot encode records for storage: {0}; fix their serialisation, or cache them in memory only"
    )]
    Encode(String),
}

/// Whether the process or the system has run out of file descriptors.
pub(crate) fn is_descriptor_limit(cause: &io::Error) -> bool {
    // The standard library has no `ErrorKind` for these. Linux and macOS agree on the numbers.
    const ENFILE: i32 = 23;
    const EMFILE: i32 = 24;
    matches!(cause.raw_os_error(), Some(ENFILE | EMFILE))
}

fn place(path: &Option<PathBuf>) -> String {
    match path {
        Some(path) => format!("the scratch file {}", path.display()),
        None => "the scratch folder".to_owned(),
    }
}

fn remedy(cause: &io::Error) -> &'static str {
    if is_descriptor_limit(cause) {
        "raise the limit on open files with `ulimit -n`"
    } else {
        "free some space there, or set spark.local.dir to a writable folder with room"
    }
}
