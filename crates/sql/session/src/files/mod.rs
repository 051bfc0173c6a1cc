//! Tables that are files.

mod listing;
mod parquet;
mod partitions;
mod ranges;
mod reading;
mod records;
mod registry;
mod scan;
mod scanning;
mod skipping;
mod source;
mod table;
mod writing;

use firesteel_types::{Error, Field, OrFail, Result, Type, analysis, unsupported};
use serde::{Deserialize, Serialize};

pub(crate) use self::partitions::{Segment, folder_name};
pub(crate) use self::reading::Reading;
pub(crate) use self::registry::{PartitionRegistry, find_partition_folders};
use self::scanning::Scanning;
pub(crate) use self::source::Source;
pub(crate) use self::writing::Writing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Format {
    Parquet,
    Csv,
    Json,
    Xml,
    Text,
    BinaryFile,
}

/// Where a scan's column comes from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Part {
    Data(usize),
    Partition(usize),
    Metadata,
    /// The text of a record that has not been parsed.
    Record,
}

impl Format {
    pub(crate) fn named(name: &str) -> Result<Self> {
        let all = [Self::Parquet, Self::Csv, Self::Json, Self::Xml, Self::Text, Self::BinaryFile];
        let format = all.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
        format.ok_or_else(|| {
            unsupported!("the format {name}; it has parquet, csv, json, xml, text and binaryFile")
        })
    }

    pub(crate) fn name(self) -> &'static str {
        ["parquet", "csv", "json", "xml", "text", "binaryFile"][self as usize]
    }
}

/// Of the hidden column `_metadata`.
pub(crate) fn metadata_type() -> Type {
    let texts = ["file_path", "file_name"].map(|name| (name, Type::String));
    let numbers =
        ["file_size", "file_block_start", "file_block_length"].map(|name| (name, Type::Long));
    Type::record(
        texts
            .into_iter()
            .chain(numbers)
            .chain([("file_modification_time", Type::Timestamp)])
            .map(|(name, ty)| Field::new(name, ty, false)),
    )
}

/// Gives a file's error the class that Spark would.
pub(crate) fn classed<T>(outcome: Result<T, firesteel_files::Error>) -> Result<T> {
    match outcome {
        Err(error) if error.is_missing_input() => Err(analysis!("PATH_NOT_FOUND", "{error}")),
        Err(error) if error.is_existing_output() => {
            Err(analysis!("PATH_ALREADY_EXISTS", "{error}"))
        }
        other => other.or_fail(),
    }
}

fn unreadable(path: &std::path::Path, cause: impl std::fmt::Display) -> Error {
    firesteel_types::runtime!("FAILED_READ_FILE.NO_HINT", "Cannot read {}: {cause}", path.display())
}
