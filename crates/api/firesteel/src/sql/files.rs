//! Reading and writing DataFrames.

use firesteel_parser::ast::{Options, Read, Rel};
use firesteel_parser::command::{Command, Save, SaveMode};
use firesteel_parser::parse_type_or_schema;

use super::{DataFrame, Session};
use crate::Result;

/// Made by [`Session::read`].
#[must_use = "call `load`"]
pub struct Reader {
    session: Session,
    format: String,
    schema: Option<String>,
    options: Options,
}

/// Made by [`DataFrame::write`]. It refuses a folder that exists, unless it is told otherwise.
#[must_use = "call `save`"]
pub struct Writer(DataFrame, Save);

impl Session {
    /// Starts to read `parquet`, `csv`, `json`, `text` or `binaryFile`.
    pub fn read(&self, format: &str) -> Reader {
        Reader {
            session: self.clone(),
            format: format.into(),
            schema: None,
            options: Options::new(),
        }
    }
}

impl Reader {
    /// Sets one of Spark's options for the format.
    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.options.insert(key.to_lowercase(), value.into());
        self
    }

    /// Gives the columns, such as `"id INT, name STRING"`, so that none are inferred.
    pub fn schema(self, columns: &str) -> Self {
        Self { schema: Some(columns.into()), ..self }
    }

    /// Opens a file, a folder or a glob.
    #[track_caller]
    pub fn load(self, path: &str) -> Result<DataFrame> {
        self.session.frame(|| {
            let schema = self.schema.as_deref().map(parse_type_or_schema).transpose()?;
            Ok(Rel::Read(Read {
                format: Some(self.format),
                paths: vec![path.into()],
                schema,
                options: self.options,
            })
            .into())
        })
    }
}

impl DataFrame {
    /// Starts to write `parquet`, `csv`, `json` or `text`.
    pub fn write(&self, format: &str) -> Writer {
        let (options, partition_by) = Default::default();
        Writer(
            self.clone(),
            Save {
                path: None,
                mode: SaveMode::Error,
                format: Some(format.into()),
                options,
                partition_by,
                query: self.query(),
            },
        )
    }
}

impl Writer {
    /// Sets one of Spark's options for the format.
    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.1.options.insert(key.to_lowercase(), value.into());
        self
    }

    /// Makes a folder for each value of these columns.
    pub fn partition_by(mut self, columns: &[&str]) -> Self {
        self.1.partition_by = columns.iter().map(|name| name.to_string()).collect();
        self
    }

    /// Adds to what is there.
    pub fn append(mut self) -> Self {
        self.1.mode = SaveMode::Append;
        self
    }

    /// Replaces what is there, once every task has succeeded.
    pub fn overwrite(mut self) -> Self {
        self.1.mode = SaveMode::Overwrite;
        self
    }

    /// Runs the query, and writes its rows into this folder.
    #[track_caller]
    pub fn save(self, folder: &str) -> Result<()> {
        let save = Command::Save(Box::new(Save { path: Some(folder.into()), ..self.1 }));
        self.0.session().frame(|| Ok(Rel::Command(save.into()).into())).map(drop)
    }
}
