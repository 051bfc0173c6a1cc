//! Tables that are folders of files, and the formats of those files.
//!
//! The module `table` does what is the same for every format: listing, partitions, splitting,
//! skipping bad files and committing. Each format deals with one file at a time, and the formats
//! that are text share the module `text`.
//!
//! This crate is internal: programs use `firesteel`.

mod binary_file;
mod csv;
mod json;
mod noop;
mod parquet;
mod plain_text;
mod table;
mod text;
mod xml;

use std::sync::Arc;

use firesteel_tables::{DataSource, FileFormat};

pub use self::parquet::{Bounds, ColumnMatching, may_pass, parquet_reader, parquet_writer};
pub use self::table::{
    FileRange, FileSample, FileSource, FilesWrite, MEMORY_SHARES_OF_A_FILE, PartitionFile,
    PartitionRegistry, PartitionStore, TableFolder, constant_column, folder_name, metadata_field,
    metadata_value, most_rows_in_a_file, partition_folder, partition_statistics, plan_splits,
    prune_partitions, split_of,
};
use self::text::TextFormat;

/// Every format. A new one needs a line here.
const FORMATS: &[&dyn FileFormat] = &[
    &parquet::Parquet,
    &TextFormat::<csv::CsvSyntax>::NEW,
    &TextFormat::<json::JsonSyntax>::NEW,
    &TextFormat::<xml::XmlSyntax>::NEW,
    &TextFormat::<plain_text::PlainText>::NEW,
    &binary_file::BinaryFile,
];

/// A source for each format, and the sink `noop`.
pub fn sources() -> Vec<Arc<dyn DataSource>> {
    let mut sources: Vec<Arc<dyn DataSource>> = Vec::new();
    for format in FORMATS {
        sources.push(Arc::new(FileSource::new(*format)));
    }
    sources.push(Arc::new(noop::Noop));
    sources
}
