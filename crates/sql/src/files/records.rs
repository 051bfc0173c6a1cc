//! Reads the formats that are text: first into records, and those into rows.

use std::io::Read as _;
use std::iter;

use arrow::array::{AsArray, RecordBatch};
use encoding_rs::{Encoding, UTF_8};
use firesteel_files::{InputFile, LineReader, Split};
use firesteel_scalar::build;
use firesteel_scalar::formats::csv::Csv;
use firesteel_scalar::formats::json::Json;
use firesteel_scalar::formats::xml::Xml;
use firesteel_scalar::formats::{Chosen, OnMalformed, Parsed, merge_types};
use firesteel_syntax::{Field, Result, Type, Value, analysis};

use super::{Format, Reading, unreadable};
use crate::OrFail;
use crate::operators::Notes;
use crate::operators::batches::{BATCH_ROWS, Batches, listed, new_batch};

/// Enough to see past a title to the header.
pub(super) const FIRST_RECORDS: usize = 10;

/// Some records at a time.
type Records = Box<dyn Iterator<Item = Result<Vec<String>>>>;

#[derive(Clone)]
pub(super) enum Parser {
    Csv(Csv),
    Json(Json),
    Xml(Xml),
    /// A record is a row's one value.
    Plain,
}

impl Parser {
    pub(super) fn new(reading: &Reading) -> Result<Self> {
        Ok(match reading.format {
            Format::Csv => Self::Csv(Csv::new(&reading.options, &reading.env)?),
            Format::Json => Self::Json(Json::new(&reading.options, &reading.env)?),
            Format::Xml => Self::Xml(Xml::new(&reading.options, &reading.env)?),
            _ => Self::Plain,
        })
    }

    /// A CSV's fields are numbered.
    pub(super) fn merge(&self, a: &Type, b: &Type) -> Type {
        match self {
            Self::Csv(csv) => {
                let ty = |of: &Type, at: usize| {
                    of.fields().get(at).map_or(Type::Null, |it| it.ty.clone())
                };
                numbered(
                    (0..a.fields().len().max(b.fields().len()))
                        .map(|at| csv.merge(&ty(a, at), &ty(b, at))),
                )
            }
            Self::Xml(xml) => xml.merge(a, b),
            _ => merge_types(a, b, &Type::String),
        }
    }

    fn widen<'a>(&self, mut known: Type, records: impl Iterator<Item = &'a str>) -> Result<Type> {
        let mut types = Vec::from_iter(known.fields().iter().map(|it| it.ty.clone()));
        for record in records {
            match self {
                Self::Csv(csv) => {
                    let cells = csv.split(record).0;
                    types.resize(types.len().max(cells.len()), Type::Null);
                    types.iter_mut().zip(&cells).for_each(|(ty, cell)| *ty = csv.widen(ty, cell));
                }
                Self::Json(json) => known = self.merge(&known, &json.record_type(record)?),
                Self::Xml(xml) => known = self.merge(&known, &xml.record_type(record)),
                Self::Plain => {}
            }
        }
        Ok(if matches!(self, Self::Csv(_)) { numbered(types.into_iter()) } else { known })
    }

    /// `note` hears of each record that is dropped, or gets nulls with nothing to show for it.
    fn parse<'a>(
        &self,
        records: impl Iterator<Item = &'a str>,
        all: &Type,
        wanted: &Type,
        note: &dyn Fn(&str, &str),
    ) -> Result<RecordBatch> {
        let (fields, mut rows) = (wanted.fields(), 0);
        let mut columns = vec![Vec::new(); fields.len()];
        let positions = if let Self::Csv(csv) = self {
            csv.positions(all.fields(), fields)
        } else {
            Default::default()
        };
        for record in records {
            let (parsed, conventions) = match self {
                Self::Csv(csv) => {
                    (csv.read(&csv.split(record).0, fields, &positions), Some(&csv.conventions))
                }
                Self::Json(json) => (json.read(record, wanted), Some(&json.conventions)),
                Self::Xml(xml) => (xml.read(record, wanted), Some(&xml.conventions)),
                Self::Plain => {
                    (Parsed { rows: vec![vec![record.into()]], is_malformed: false }, None)
                }
            };
            match conventions.filter(|_| parsed.is_malformed) {
                Some(it) if it.on_malformed == OnMalformed::Drop => {
                    note("were dropped as malformed; the option mode decides that", record)
                }
                Some(it) if !all.fields().iter().any(|field| field.name == it.corrupt_column) => {
                    note(
                        "did not fit the schema and got nulls; set the option mode=FAILFAST to stop at one",
                        record,
                    );
                }
                _ if record.contains(char::REPLACEMENT_CHARACTER) => {
                    note("had bytes that are not valid; set the option encoding", record)
                }
                _ => {}
            }
            for row in match conventions {
                Some(it) => it.settle(record, wanted, parsed)?,
                None => parsed.rows,
            } {
                columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
                rows += 1;
            }
        }
        Ok(new_batch(
            fields
                .iter()
                .zip(columns)
                .map(|(field, values)| build(&field.ty, values))
                .collect::<Result<_>>()?,
            rows,
        ))
    }
}

fn numbered(types: impl Iterator<Item = Type>) -> Type {
    Type::record(types.zip(0..).map(|(ty, at)| Field::new(format!("_c{at}"), ty, true)))
}

impl Reading {
    pub(super) fn encoding(&self) -> Result<&'static Encoding> {
        let known = |name: &str| {
            Encoding::for_label(name.as_bytes()).ok_or_else(|| {
                analysis!("INVALID_PARAMETER_VALUE.CHARSET", "There is no encoding called {name}.")
            })
        };
        Chosen(&self.options).text("encoding charset").map_or(Ok(UTF_8), known)
    }

    /// A CSV's header is among them.
    fn all_records(&self, split: &Split) -> Result<Records> {
        let (options, parser) = (Chosen(&self.options), Parser::new(self)?);
        let end = self.unusual_line_end();
        let joins_lines = self.format == Format::Csv && end.is_none() && !self.is_by_lines()?;
        if !self.is_by_lines()? && !joins_lines {
            let mut bytes = Vec::new();
            firesteel_files::decompress(&split.file).or_fail()?.read_to_end(&mut bytes)?;
            let text = self.encoding()?.decode(&bytes).0;
            let records = match (&parser, end) {
                (Parser::Xml(_), _) if options.text("rowTag").is_none() => {
                    return Err(analysis!(
                        "XML_ROW_TAG_MISSING",
                        "XML files need the option rowTag."
                    ));
                }
                (Parser::Xml(xml), _) => xml.records(&text).unwrap_or_else(|| vec![&text]),
                (_, Some(end)) => text.split_terminator(end).collect(),
                _ => vec![&*text],
            };
            return Ok(Box::new(
                Vec::from_iter(
                    records
                        .chunks(BATCH_ROWS)
                        .map(|some| Ok(some.iter().map(|it| (*it).to_owned()).collect())),
                )
                .into_iter(),
            ));
        }
        let (mut reader, mut open) =
            (LineReader::open_as(split, self.encoding()?).or_fail()?, None::<String>);
        let mut next = move || {
            let mut records = Vec::new();
            let has_more = reader.read_lines(BATCH_ROWS, |line| {
                let record = open.take().map_or(line.to_owned(), |before| before + "\n" + line);
                let is_open = |csv: &Csv| {
                    joins_lines
                        && if csv.has_quote(line) {
                            csv.split(&record).1
                        } else {
                            record.len() > line.len()
                        }
                };
                if matches!(&parser, Parser::Csv(csv) if is_open(csv)) {
                    open = Some(record)
                } else {
                    records.push(record)
                }
            });
            Ok(if has_more.or_fail()? { Some(records) } else { open.take().map(|last| vec![last]) })
        };
        Ok(Box::new(iter::from_fn(move || next().transpose())))
    }

    fn records(&self, split: &Split, keeps_header: bool) -> Result<Records> {
        let all = self.all_records(split)?;
        let Parser::Csv(csv) = Parser::new(self)? else { return Ok(all) };
        let mut has_header = csv.has_header && split.start == 0 && !keeps_header;
        Ok(Box::new(all.map(move |records| {
            Ok(records?
                .into_iter()
                .filter(|it| !csv.skips(it) && !std::mem::take(&mut has_header))
                .collect())
        })))
    }

    pub(super) fn first_records(&self, file: &InputFile) -> Result<Vec<String>> {
        let (mut records, mut first) =
            (self.records(&firesteel_files::whole(file.clone()), true)?, Vec::new());
        while let Some(more) = (first.len() < FIRST_RECORDS).then(|| records.next()).flatten() {
            first.extend(more?.into_iter().take(FIRST_RECORDS));
        }
        Ok(first)
    }

    pub(super) fn read_records(&self, split: &Split) -> Result<Batches> {
        let batch = |records: Vec<String>| {
            Ok(new_batch(
                vec![build(&Type::String, records.iter().map(|it| (&**it).into()).collect())?],
                records.len(),
            ))
        };
        Ok(Box::new(self.records(split, false)?.map(move |records| batch(records?))))
    }

    pub(super) fn read(&self, split: &Split, wanted: Vec<Field>, notes: u64) -> Result<Batches> {
        let (path, file) = (split.file.path.clone(), &split.file);
        if self.format == Format::BinaryFile {
            let value = |field: &Field| match &*field.name {
                "path" => Ok(firesteel_files::uri(&path).into()),
                "modificationTime" => Ok(file.modified_micros().into()),
                "length" => Ok((file.len as i64).into()),
                _ => firesteel_files::read_bytes(file).or_fail().map(Value::Bytes),
            };
            return Ok(listed(vec![new_batch(
                wanted.iter().map(|it| build(&it.ty, vec![value(it)?])).collect::<Result<_>>()?,
                1,
            )]));
        }
        let (parser, all, wanted) = (Parser::new(self)?, self.schema.clone(), Type::record(wanted));
        Ok(Box::new(self.records(split, false)?.map(move |records| {
            let note = |what: &str, record: &str| {
                Notes::add(notes, what, || format!("{}: {record:.200}", path.display()))
            };
            records
                .and_then(|records| {
                    parser.parse(records.iter().map(String::as_str), &all, &wanted, &note)
                })
                .map_err(|error| unreadable(&path, error))
        })))
    }

    /// With `infers`, it gives one row: the schema of the partition's records, as JSON.
    pub(crate) fn parse_column(
        &self,
        input: Batches,
        text: usize,
        infers: bool,
    ) -> Result<Batches> {
        let (parser, reading) = (Parser::new(self)?, self.clone());
        let csv = if let Parser::Csv(csv) = &parser { Some(csv.clone()) } else { None };
        let is_data = move |line: &&str| {
            csv.as_ref().is_none_or(|csv| !csv.skips(line))
                && reading.header.as_deref() != Some(line)
        };
        if !infers {
            let schema = self.schema.clone();
            return Ok(Box::new(input.map(move |batch| {
                parser.parse(
                    batch?.column(text).as_string::<i32>().iter().flatten().filter(&is_data),
                    &schema,
                    &schema,
                    &|_, _| {},
                )
            })));
        }
        let widen = |known, batch: Result<RecordBatch>| {
            parser.widen(
                known,
                batch?.column(text).as_string::<i32>().iter().flatten().filter(&is_data),
            )
        };
        let schema = { input }.try_fold(Type::record([]), widen)?;
        Ok(listed(vec![new_batch(vec![build(&Type::String, vec![schema.to_json().into()])?], 1)]))
    }
}
