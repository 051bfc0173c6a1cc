//! A format with its options and schema, and how the schema is found.

use std::sync::Arc;

use firesteel_files::{Compression, InputFile};
use firesteel_scalar::formats::{Chosen, settled};
use firesteel_scalar::{Attr, Env};
use firesteel_syntax::ast::{Options, Read};
use firesteel_syntax::{Field, Result, Type, analysis};
use serde::{Deserialize, Serialize};

use super::records::{FIRST_RECORDS, Parser};
use super::{Format, Part, Source, parquet};
use crate::plan::{Op, Plan, Scan};
use crate::resolve::Column;
use crate::{OrFail, Relation, Run};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) format: Format,
    pub(crate) options: Options,
    /// Without the columns of partitions.
    pub(crate) schema: Type,
    pub(super) env: Env,
    /// For CSV in a column of text, the line that is a header wherever it appears.
    pub(super) header: Option<String>,
}

impl Reading {
    pub(crate) fn new(
        run: &Run<'_>,
        format: Format,
        options: &Options,
        schema: Type,
    ) -> Result<Self> {
        let mut options = options.clone();
        options
            .entry("columnnameofcorruptrecord".into())
            .or_insert(run.session.text("spark.sql.columnNameOfCorruptRecord"));
        let reading = Self { format, options, schema, env: run.builder.env.clone(), header: None };
        let unfit = |field: &&Field| match format {
            Format::Csv => field.ty.is_nested() || field.ty == Type::Variant,
            Format::Text => field.ty != Type::String,
            _ => false,
        };
        if let Some(field) = reading.schema.fields().iter().find(unfit) {
            return Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "{} cannot hold `{}`, which is {}.",
                format.name(),
                field.name,
                field.ty.sql()
            ));
        }
        Chosen(&reading.options)
            .refuse("datetimeRebaseMode=CORRECTED int96RebaseMode=CORRECTED")?;
        reading.encoding().and(Parser::new(&reading)).map(|_| reading)
    }

    /// The option `lineSep`, unless it is an end that the line reader finds by itself.
    pub(super) fn unusual_line_end(&self) -> Option<&str> {
        Chosen(&self.options).text("lineSep").filter(|end| !["\n", "\r\n", "\r"].contains(end))
    }

    /// Whether each record is one line.
    pub(super) fn is_by_lines(&self) -> Result<bool> {
        let options = Chosen(&self.options);
        Ok(self.unusual_line_end().is_none()
            && matches!(self.format, Format::Csv | Format::Json | Format::Text)
            && !options.flag("multiLine", false)?
            && !options.flag("wholetext", false)?)
    }

    pub(super) fn can_split(&self, file: &InputFile) -> Result<bool> {
        Ok(self.format == Format::Parquet
            || (self.is_by_lines()? && Compression::of(&file.path).or_fail()? == Compression::None))
    }

    pub(super) fn infer(&self, run: &Run<'_>, source: &Source) -> Result<Type> {
        let first = || source.first_file()?.ok_or_else(|| self.nothing_to_go_by());
        let field = |name: &str, ty| Field::new(name, ty, true);
        let records = || {
            let text = Attr::new("record", Type::String);
            let scan = Scan {
                source: Arc::new(source.clone()),
                columns: vec![(text.clone(), Part::Record)],
                filters: Vec::new(),
            };
            (Plan::leaf(Op::Scan(scan)), text)
        };
        match self.format {
            Format::Text => Ok(Type::record([field("value", Type::String)])),
            Format::BinaryFile => Ok(Type::record([
                field("path", Type::String),
                field("modificationTime", Type::Timestamp),
                field("length", Type::Long),
                field("content", Type::Binary),
            ])),
            Format::Parquet
                if Chosen(&self.options)
                    .flag("mergeSchema", run.session.flag("spark.sql.parquet.mergeSchema")?)? =>
            {
                let mut files = source.files()?.into_iter().filter(|file| file.len > 0);
                files.try_fold(parquet::schema(&first()?)?, |known, file| {
                    parquet::merge_schemas(&known, &parquet::schema(&file)?, &self.env.settings)
                })
            }
            Format::Parquet => parquet::schema(&first()?),
            Format::Csv => match source.first_file()? {
                Some(file) => self.infer_csv(
                    run,
                    &self.first_records(&file)?,
                    &file.path.display().to_string(),
                    records(),
                ),
                None if source.files()?.is_empty() => Err(self.nothing_to_go_by()),
                None => Ok(Type::record([])),
            },
            Format::Json | Format::Xml if first().is_err() && source.files()?.is_empty() => {
                Err(self.nothing_to_go_by())
            }
            Format::Json | Format::Xml => self.infer_from(run, records()),
        }
    }

    fn nothing_to_go_by(&self) -> firesteel_syntax::Error {
        analysis!(
            "UNABLE_TO_INFER_SCHEMA",
            "There is no {} file to take a schema from. Give one, or check the path.",
            self.format.name()
        )
    }

    /// For records that are a column of text.
    pub(crate) fn of_text(run: &Run<'_>, read: &Read, input: &Relation) -> Result<Self> {
        let format = Format::named(read.format.as_deref().unwrap_or_default())?;
        let (mut reading, mut first) =
            (Self::new(run, format, &read.options, Type::record([]))?, Vec::new());
        if let Parser::Csv(csv) = Parser::new(&reading)? {
            let lines = run.rows(input.clone().then(Op::Limit { skip: 0, count: Some(1000) }))?;
            first.extend(
                lines
                    .iter()
                    .filter_map(|row| row[0].text())
                    .filter(|line| !csv.skips(line))
                    .take(FIRST_RECORDS)
                    .map(str::to_owned),
            );
            reading.header = first.first().filter(|_| csv.has_header).cloned();
        }
        let records = (input.plan.clone(), input.attrs().remove(0));
        reading.schema = match &read.schema {
            Some(schema) => schema.relaxed(),
            None if format == Format::Csv => {
                reading.infer_csv(run, &first, "the input", records)?
            }
            None => reading.infer_from(run, records)?,
        };
        Ok(reading)
    }

    fn infer_csv(
        &self,
        run: &Run<'_>,
        first: &[String],
        place: &str,
        records: (Plan, Attr),
    ) -> Result<Type> {
        let (Parser::Csv(csv), Some(header)) = (Parser::new(self)?, first.first()) else {
            return Ok(Type::record([]));
        };
        let names = csv.names(&csv.split(header).0);
        let other_separator = [(";", "';'"), ("\t", "'\\t'"), ("|", "'|'")]
            .into_iter()
            .find(|(mark, _)| header.contains(mark) && *mark != csv.separator);
        let filled =
            |line: &String| csv.split(line).0.iter().flatten().filter(|it| !it.is_empty()).count();
        let (own, most) = (filled(header), first.iter().map(filled).max().unwrap_or(0));
        let is_sparse = csv.has_header && own <= 2 && most >= own + 2;
        if let (1, Some((_, mark))) = (names.len(), other_separator) {
            run.warn(&format!(
                "{place} was read as one column, but its first line has {mark}. Set the option \
                 sep={mark}."
            ));
        } else if is_sparse || (names.len() == 1 && most > 1) {
            run.warn(&format!(
                "{place} starts with {own} filled cells and goes on with {most}. If its first \
                 line is a title, remove that or set the option comment."
            ));
        }
        let typed = if Chosen(&self.options).flag("inferSchema", false)? {
            self.infer_from(run, records)?
        } else {
            Type::Null
        };
        Ok(Type::record(names.iter().enumerate().map(|(at, name)| {
            Field::new(name, typed.fields().get(at).map_or(Type::String, |it| it.ty.clone()), true)
        })))
    }

    /// It runs a job that reads every record.
    fn infer_from(&self, run: &Run<'_>, (plan, text): (Plan, Attr)) -> Result<Type> {
        let (found, parser) =
            (Column::of(&Field::new("schema", Type::String, true)), Parser::new(self)?);
        let op = Op::Parse {
            reading: Arc::new(self.clone()),
            text,
            output: vec![found.attr.clone()],
            infers: true,
        };
        let rows = run.rows(Relation::new(plan.then(op), vec![found]))?;
        let whole = rows
            .iter()
            .filter_map(|row| row[0].text())
            .try_fold(Type::record([]), |known, json| {
                Type::from_json(json).map(|more| parser.merge(&known, &more))
            })?;
        Ok(settled(&whole, matches!(parser, Parser::Json(json) if json.drops_null_columns))
            .unwrap_or(Type::record([])))
    }
}
