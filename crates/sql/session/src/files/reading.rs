//! A format with its options and schema, and what happens when one of its files cannot be read.

use std::sync::Arc;

use firesteel_files::{Compression, DelimitedReader, InputFile};
use firesteel_functions::formats::{Chosen, check_options};
use firesteel_functions::{Env, Settings};
use firesteel_parser::ast::{Options, Read};
use firesteel_types::{Error, Field, OrFail, Result, Type, analysis, runtime};
use serde::{Deserialize, Serialize};

use super::records::{Charset, Parser};
use super::{Format, Source, parquet, unreadable};
use crate::{Relation, Request};
use firesteel_tables::batches::{Batches, listed};
use firesteel_tables::{NotesId, SessionSettings};

/// Options whose defaults are a session's settings.
const DEFAULTS_FROM_SETTINGS: [(&str, &str); 3] = [
    ("columnnameofcorruptrecord", "spark.sql.columnNameOfCorruptRecord"),
    ("ignorecorruptfiles", "spark.sql.files.ignoreCorruptFiles"),
    ("ignoremissingfiles", "spark.sql.files.ignoreMissingFiles"),
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) format: Format,
    /// Those that were given, and the defaults that come from settings.
    pub(crate) options: Options,
    pub(super) given_options: Options,
    /// The columns that are in the files.
    pub(crate) schema: Type,
    pub(super) env: Env,
    pub(super) parquet: parquet::Settings,
    /// For CSV, the line that is a header wherever it appears.
    pub(super) header: Option<String>,
    pub(super) provenance: Provenance,
}

/// How the schema was found.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Provenance {
    pub(super) is_inferred: bool,
    /// Whether the user has been told why the files' records are misread.
    pub(super) is_explained: bool,
    pub(super) has_one_file: bool,
}

impl Reading {
    pub(crate) fn new(
        run: &Request<'_>,
        format: Format,
        options: &Options,
        schema: Type,
    ) -> Result<Self> {
        check_options(format.name(), options)?;
        let mut env = run.builder.env.clone();
        // The option also decides how partition folders name a timestamp.
        if let Some(zone) = Chosen(options).text("timeZone") {
            env.settings =
                Arc::new(Settings { zone: zone.to_owned(), ..Settings::clone(&env.settings) });
        }
        let reading = Self {
            format,
            options: Options::default(),
            given_options: options.clone(),
            schema: Type::record([]),
            env,
            parquet: parquet::Settings::default(),
            header: None,
            provenance: Provenance::default(),
        };
        let reading = reading.under_settings_of(run.session)?;
        if Chosen(options).text("lineSep") == Some("") {
            return Err(analysis!("INVALID_OPTIONS", "The option lineSep must not be empty."));
        }
        reading.charset()?;
        reading.with_schema(schema)
    }

    pub(super) fn under_settings_of(&self, session: &dyn SessionSettings) -> Result<Self> {
        let mut reading = self.clone();
        let mut options = self.given_options.clone();
        for (option, setting) in DEFAULTS_FROM_SETTINGS {
            options.entry(option.into()).or_insert_with(|| session.text(setting));
        }
        if !session.flag("spark.sql.csv.parser.columnPruning.enabled")? {
            options.entry("columnpruning".into()).or_insert("false".into());
        }
        if self.format == Format::Parquet {
            reading.parquet = parquet::Settings::new(session, Chosen(&options))?;
        }
        reading.options = options;
        Ok(reading)
    }

    pub(super) fn with_schema(&self, schema: Type) -> Result<Self> {
        let parser = Parser::new(self)?;
        let corrupt_column = parser.conventions().map(|it| &it.corrupt_column);
        if self.format == Format::Text && schema.fields().len() > 1 {
            return Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "A text file has one column, not {}.",
                schema.fields().len()
            ));
        }
        for field in schema.fields() {
            let is_unfit = match self.format {
                Format::Csv => field.ty.is_nested() || field.ty == Type::Variant,
                Format::Text => field.ty != Type::String,
                _ => false,
            };
            if is_unfit {
                return Err(analysis!(
                    "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                    "{} cannot hold `{}`, which is {}.",
                    self.format.name(),
                    field.name,
                    field.ty.sql()
                ));
            }
            if Some(&field.name) == corrupt_column && field.ty != Type::String {
                return Err(analysis!(
                    "INVALID_CORRUPT_RECORD_TYPE",
                    "`{}` is for corrupt records, so it must be a string. Rename it, or set the option columnNameOfCorruptRecord.",
                    field.name
                ));
            }
        }
        Ok(Self { schema, ..self.clone() })
    }

    pub(super) fn charset(&self) -> Result<Charset> {
        Charset::new(Chosen(&self.options))
    }

    /// Whether each record is one line.
    pub(super) fn is_by_lines(&self) -> Result<bool> {
        let options = Chosen(&self.options);
        Ok(match self.format {
            Format::Csv | Format::Json => !options.flag("multiLine", false)?,
            Format::Text => !options.flag("wholetext", false)?,
            _ => false,
        })
    }

    pub(super) fn can_split(&self, file: &InputFile) -> Result<bool> {
        if self.format == Format::Parquet {
            return Ok(true);
        }
        let encoding = self.charset()?.encoding;
        let line_end = Chosen(&self.options).text("lineSep");
        Ok(self.is_by_lines()?
            && line_end.is_none_or(|it| DelimitedReader::can_split(encoding, it))
            && Compression::of(&file.path).or_fail()? == Compression::None)
    }

    /// This reading, with the schema of the files of `source`.
    pub(super) fn infer(&self, run: &Request<'_>, source: &Source) -> Result<Self> {
        let field = |name: &str, ty| Field::new(name, ty, true);
        let schema = match self.format {
            Format::Text => Type::record([field("value", Type::String)]),
            Format::BinaryFile => Type::record([
                field("path", Type::String),
                field("modificationTime", Type::Timestamp),
                field("length", Type::Long),
                field("content", Type::Binary),
            ]),
            Format::Parquet => self.parquet_schema(run, source)?,
            Format::Csv | Format::Json | Format::Xml => {
                let files = source.files()?;
                if files.is_empty() {
                    return Err(self.nothing_to_go_by());
                }
                return self.infer_from_files(run, source, &files);
            }
        };
        Ok(Self { schema, ..self.clone() })
    }

    fn parquet_schema(&self, run: &Request<'_>, source: &Source) -> Result<Type> {
        let options = Chosen(&self.options);
        let merges =
            options.flag("mergeSchema", run.session.flag("spark.sql.parquet.mergeSchema")?)?;
        let files = match merges || options.flag("ignoreCorruptFiles", false)? {
            true => source.files()?,
            false => Vec::from_iter(source.first_file()?),
        };
        let mut merged = None;
        for file in files.iter().filter(|file| file.len > 0) {
            match (parquet::schema(file, &self.parquet), &merged) {
                (Ok(schema), _) if !merges => return Ok(schema),
                (Ok(schema), None) => merged = Some(schema),
                (Ok(schema), Some(known)) => {
                    merged = Some(parquet::merge_schemas(known, &schema, &self.env.settings)?);
                }
                (Err(error), _) if error.class().is_empty() => {
                    self.skip_or_fail(file, None, error)?
                }
                (Err(error), _) => return Err(error),
            }
        }
        merged.ok_or_else(|| self.nothing_to_go_by())
    }

    fn nothing_to_go_by(&self) -> Error {
        analysis!(
            "UNABLE_TO_INFER_SCHEMA",
            "There is no {} file to take a schema from. Give one, or check the path.",
            self.format.name()
        )
    }

    /// For records that are a column of text.
    pub(crate) fn of_text(run: &Request<'_>, read: &Read, input: &Relation) -> Result<Self> {
        let format = Format::named(read.format.as_deref().unwrap_or_default())?;
        let mut options = read.options.clone();
        // Each value is one record, whatever it holds.
        options.remove("multiline");
        let reading = Self::new(run, format, &options, Type::record([]))?;
        reading.infer_from_text(run, input, read.schema.as_ref())
    }

    /// Names `file` in any error of `batches`, or ends them there if the options say to skip it.
    pub(super) fn guarded(
        &self,
        file: &InputFile,
        notes: NotesId,
        batches: Result<Batches>,
    ) -> Result<Batches> {
        let batches = match batches {
            Ok(batches) => batches,
            Err(error) => {
                return self.skip_or_fail(file, Some(notes), error).map(|()| listed(Vec::new()));
            }
        };
        let (reading, file) = (self.clone(), file.clone());
        Ok(Box::new(batches.map_while(move |batch| match batch {
            Ok(batch) => Some(Ok(batch)),
            Err(error) => reading.skip_or_fail(&file, Some(notes), error).err().map(Err),
        })))
    }

    /// Succeeds if the rest of `file` is to be skipped after `error`.
    pub(super) fn skip_or_fail(
        &self,
        file: &InputFile,
        notes: Option<NotesId>,
        error: Error,
    ) -> Result<()> {
        let path = file.path.display();
        // A file that cannot be opened is not corrupt, and an error with a class is about its values.
        let (option, failure) = match file.open() {
            Err(missing) if missing.is_missing_input() => {
                let class = "FAILED_READ_FILE.FILE_NOT_EXIST";
                ("ignoreMissingFiles", runtime!(class, "Cannot read {path}: {}", error.message()))
            }
            Ok(_) if error.class().is_empty() => {
                ("ignoreCorruptFiles", unreadable(&file.path, &error))
            }
            _ => return Err(unreadable(&file.path, error)),
        };
        if !Chosen(&self.options).flag(option, false)? {
            return Err(failure);
        }
        if let Some(notes) = notes {
            let what = format!(
                "could not be read, so {option} skipped every record from there to the end of the file"
            );
            notes.add(&what, || format!("{path}: {}", error.message()));
        }
        Ok(())
    }
}
