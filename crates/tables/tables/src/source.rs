//! A kind of table, as named in `format(...)` or `USING`.

use std::sync::Arc;

use firesteel_parser::ast::{Options, Read};
use firesteel_parser::command::SaveMode;
use firesteel_types::{Field, Result, Value, unsupported};

use crate::batches::Batches;
use crate::{FileFormat, Portable, Table, TableContext, TableFormat, TableWrite};

/// Opens tables of one kind from their paths and options.
pub trait DataSource: Send + Sync {
    /// The name that users write, such as `parquet`.
    fn name(&self) -> &str;

    /// Opens a table for `spark.read`, or for a catalog that has recorded its options.
    fn open(&self, context: &dyn TableContext, read: &Read) -> Result<Arc<dyn Table>>;

    /// Checks a `DataFrame.write.save`, without starting it. The table need not exist yet.
    /// It gives `None` if the mode says to do nothing.
    fn save(
        &self,
        _context: &dyn TableContext,
        _request: SaveRequest,
    ) -> Result<Option<Arc<dyn TableWrite>>> {
        Err(unsupported!("writing the format {}", self.name()))
    }

    /// The format of its files, if its tables are plain folders of them. A catalog then manages
    /// the folders and their partitions.
    fn file_format(&self) -> Option<&'static dyn FileFormat> {
        None
    }

    /// The format of its tables, if they keep their own definitions and histories.
    fn table_format(&self) -> Option<&'static dyn TableFormat> {
        None
    }
}

/// What a save wants of a source.
#[derive(Clone, Debug)]
pub struct SaveRequest {
    /// Where the table is, if it has a path.
    pub path: Option<String>,
    /// What happens if the table exists.
    pub mode: SaveMode,
    /// The writer's options, with their names in lower case.
    pub options: Options,
    /// The columns of the rows. Those that partition the table come last, unless the source has a
    /// [table format](DataSource::table_format).
    pub fields: Vec<Field>,
    /// The positions of the columns that partition the table.
    pub partition_by: Vec<usize>,
}

/// Turns a column of text into other columns, in an executor.
pub trait RecordParser: Send + Sync {
    /// Parses the strings in the column of `input` that is at `position`.
    fn parse(&self, input: Batches, position: usize) -> Result<Batches>;
}

/// A query whose one column has records as text, as in `spark.read.json(rdd)`.
pub trait TextInput {
    /// Its first few values, without the nulls.
    fn first_records(&self, count: usize) -> Result<Vec<String>>;

    /// Runs `parser` over all of it, and brings the rows, which have these fields, to the driver.
    fn collect(
        &self,
        parser: Portable<dyn RecordParser>,
        fields: &[Field],
    ) -> Result<Vec<Vec<Value>>>;
}

/// How to read a [`TextInput`].
pub struct ParsedText {
    /// The columns that the parser gives.
    pub fields: Vec<Field>,
    /// The parser.
    pub parser: Portable<dyn RecordParser>,
}
