//! Writes a partition's rows into staged files.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::compute::partition;
use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_files::{Compression, Encoder, StagedFile, StagedWriter, Staging};
use firesteel_scalar::cast::Printer;
use firesteel_scalar::formats::Chosen;
use firesteel_scalar::interchange::{arrow_schema, export_batch};
use firesteel_scalar::{Attr, value_at};
use firesteel_syntax::{Field, Result, SPARK_VERSION, Type, Value, analysis, runtime, unsupported};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression as Codec;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde::{Deserialize, Serialize};

use super::records::Parser;
use super::{Format, Reading, folder_name};
use crate::OrFail;
use crate::operators::batches::Batches;

#[derive(Serialize, Deserialize)]
pub(crate) struct Writing {
    pub(crate) reading: Reading,
    /// The columns in the files. Those of partitions follow them in the input.
    pub(crate) fields: Vec<Field>,
    pub(crate) partitions: Vec<String>,
    pub(crate) staging: Staging,
    /// Makes the files' names differ from those of any other write.
    pub(crate) id: String,
    pub(crate) compression: String,
    pub(crate) most_rows: usize,
}

enum Sink {
    Parquet(Box<ArrowWriter<StagedWriter>>),
    Text(Box<Encoder<BufWriter<StagedWriter>>>),
}

struct Open {
    sink: Sink,
    folder: PathBuf,
    rows: usize,
}

/// Spark stores intervals as plain integers.
fn as_stored(ty: &Type) -> Type {
    match ty {
        Type::YearMonth(..) => Type::Int,
        Type::DayTime(..) => Type::Long,
        Type::Array(element, _) => Type::array(as_stored(element), true),
        Type::Map(key, value, _) => Type::map(as_stored(key), as_stored(value), true),
        Type::Struct(fields) => {
            Type::record(fields.iter().map(|it| Field { ty: as_stored(&it.ty), ..it.clone() }))
        }
        other => other.clone(),
    }
}

impl Writing {
    pub(crate) fn check(&self) -> Result<()> {
        let (format, fields) = (self.reading.format, &self.fields);
        self.reading.env.settings.check_distinct(fields.iter().map(|it| &it.name))?;
        match format {
            Format::BinaryFile => Err(unsupported!("writing the format binaryFile")),
            _ if fields.is_empty() => Err(analysis!(
                "ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                "The files would have no column."
            )),
            Format::Text if fields.len() > 1 => Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "A text file has one column, not {}.",
                fields.len()
            )),
            _ if fields.iter().any(|it| it.ty.holds(|ty| *ty == Type::Interval)) => Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "A file cannot hold an INTERVAL of both months and days."
            )),
            _ if self.reading.encoding()?.output_encoding() != self.reading.encoding()? => {
                Err(unsupported!("writing text as UTF-16"))
            }
            Format::Parquet => self.parquet_codec().map(drop),
            _ => self.text_codec().map(drop),
        }
    }

    fn parquet_codec(&self) -> Result<(Codec, &'static str)> {
        Ok(match &*self.compression {
            "none" | "uncompressed" => (Codec::UNCOMPRESSED, ""),
            "snappy" => (Codec::SNAPPY, ".snappy"),
            "gzip" => (Codec::GZIP(Default::default()), ".gz"),
            "zstd" => (Codec::ZSTD(Default::default()), ".zstd"),
            "lz4" => (Codec::LZ4, ".lz4hadoop"),
            "lz4_raw" => (Codec::LZ4_RAW, ".lz4raw"),
            "brotli" => (Codec::BROTLI(Default::default()), ".br"),
            other => return Err(unsupported!("the compression {other} in Parquet")),
        })
    }

    fn text_codec(&self) -> Result<Compression> {
        Ok(match &*self.compression {
            "none" | "uncompressed" => Compression::None,
            "gzip" | "org.apache.hadoop.io.compress.gzipcodec" => Compression::Gzip,
            "bzip2" => Compression::Bzip2,
            "zstd" => Compression::Zstd,
            other => {
                return Err(unsupported!(
                    "the compression {other} in text; it has gzip, bzip2 and zstd"
                ));
            }
        })
    }

    /// Gives the list of its files. As in Spark, a result with no rows still has a file.
    pub(crate) fn run(&self, scope: &Scope, input: Batches, columns: &[Attr]) -> Result<Bytes> {
        let (parser, printer) =
            (Parser::new(&self.reading)?, Printer::new(self.reading.env.zone()?));
        let (stored, mut files, mut open) =
            (as_stored(&Type::record(self.fields.clone())), Vec::new(), None::<Open>);
        for batch in input {
            let batch = batch?;
            let keys = &batch.columns()[self.fields.len()..];
            for mut rows in if keys.is_empty() {
                Vec::from_iter(std::iter::once(0..batch.num_rows()))
            } else {
                partition(keys)?.ranges()
            } {
                let text = |at: usize| {
                    Some(value_at(&keys[at], rows.start))
                        .filter(|it| !it.is_null())
                        .map(|it| printer.text(&it, &columns[self.fields.len() + at].ty))
                };
                let folder = PathBuf::from_iter(
                    self.partitions
                        .iter()
                        .enumerate()
                        .map(|(at, name)| folder_name(name, text(at).as_deref())),
                );
                while !rows.is_empty() {
                    files.extend(
                        open.take_if(|it| it.folder != folder || it.rows == self.most_rows)
                            .map(|it| self.finish(it, &parser))
                            .transpose()?,
                    );
                    let file = match &mut open {
                        Some(file) => file,
                        none => none.insert(self.create(
                            scope,
                            &folder,
                            files.len(),
                            &parser,
                            stored.fields(),
                        )?),
                    };
                    let count = rows.len().min(self.most_rows - file.rows);
                    self.write(
                        &mut file.sink,
                        &batch.slice(rows.start, count),
                        &parser,
                        stored.fields(),
                    )?;
                    (file.rows, rows.start) = (file.rows + count, rows.start + count);
                }
            }
        }
        if open.is_none() && scope.partition() == 0 && self.partitions.is_empty() {
            open = Some(self.create(scope, Path::new(""), 0, &parser, stored.fields())?);
        }
        files.extend(open.map(|it| self.finish(it, &parser)).transpose()?);
        Ok(firesteel_codec::encode(&files).or_fail()?.into())
    }

    fn create(
        &self,
        scope: &Scope,
        folder: &Path,
        number: usize,
        parser: &Parser,
        stored: &[Field],
    ) -> Result<Open> {
        let extension = match self.reading.format {
            Format::Parquet => format!("{}.parquet", self.parquet_codec()?.1),
            Format::Text => format!(".txt{}", self.text_codec()?.suffix()),
            other => format!(".{}{}", other.name(), self.text_codec()?.suffix()),
        };
        let name = folder.join(format!(
            "part-{:05}-{}-c{number:03}{extension}",
            scope.partition(),
            self.id
        ));
        let file =
            self.staging.open(&format!("{}-{number}", scope.task().id()), &name).or_fail()?;
        let mut sink = if self.reading.format == Format::Parquet {
            let notes = [
                (super::parquet::SCHEMA_KEY, Type::record(self.fields.clone()).to_json()),
                ("org.apache.spark.version", SPARK_VERSION.to_owned()),
            ];
            let properties = WriterProperties::builder()
                .set_compression(self.parquet_codec()?.0)
                .set_max_row_group_bytes(Some(
                    (scope.task().share_of_budget() / 8).clamp(1 << 20, 128 << 20),
                ))
                .set_key_value_metadata(Some(
                    notes.map(|(key, value)| KeyValue::new(key.to_owned(), value)).into(),
                ));
            let options = ArrowWriterOptions::new()
                .with_properties(properties.build())
                .with_skip_arrow_metadata(true)
                .with_schema_root("spark_schema".into());
            Sink::Parquet(Box::new(
                ArrowWriter::try_new_with_options(file, arrow_schema(stored), options).or_fail()?,
            ))
        } else {
            Sink::Text(
                Encoder::new(self.text_codec()?, BufWriter::with_capacity(128 << 10, file))?.into(),
            )
        };
        match parser {
            Parser::Csv(csv) if csv.has_header => {
                let (names, fields): (Vec<Value>, Vec<_>) = self
                    .fields
                    .iter()
                    .map(|it| (it.name.clone().into(), Field::new("", Type::String, true)))
                    .unzip();
                self.write_line(&mut sink, &csv.write(&names, &fields))?;
            }
            Parser::Xml(_) => self.write_line(
                &mut sink,
                &format!(
                    "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n<{}>",
                    self.root_tag()
                ),
            )?,
            _ => {}
        }
        Ok(Open { sink, folder: folder.to_owned(), rows: 0 })
    }

    fn root_tag(&self) -> &str {
        Chosen(&self.reading.options).text("rootTag").unwrap_or("ROWS")
    }

    fn write_line(&self, sink: &mut Sink, line: &str) -> Result<()> {
        let Sink::Text(out) = sink else { unreachable!("only text has lines") };
        let (encoding, end) = (
            self.reading.encoding()?,
            self.reading.options.get("linesep").map_or("\n", String::as_str),
        );
        let (bytes, _, has_lost_some) = encoding.encode(line);
        if has_lost_some {
            return Err(runtime!(
                "MALFORMED_CHARACTER_CODING",
                "'{line:.200}' has a character that {} lacks.",
                encoding.name()
            ));
        }
        Ok(out.write_all(&bytes).and_then(|()| out.write_all(end.as_bytes()))?)
    }

    fn write(
        &self,
        sink: &mut Sink,
        batch: &RecordBatch,
        parser: &Parser,
        stored: &[Field],
    ) -> Result<()> {
        if let Sink::Parquet(writer) = sink {
            return writer.write(&export_batch(batch, stored)?).or_fail();
        }
        let schema = Type::record(self.fields.clone());
        for row in 0..batch.num_rows() {
            let (row, mut line) = (
                Value::from_iter(
                    batch.columns()[..self.fields.len()].iter().map(|column| value_at(column, row)),
                ),
                String::new(),
            );
            match parser {
                Parser::Csv(csv) => line = csv.write(row.items(), &self.fields),
                Parser::Json(json) => line = json.write(&row, &schema),
                Parser::Xml(xml) => {
                    xml.write(&mut line, &xml.row_tag, &row, &schema, 1);
                    line.pop();
                }
                Parser::Plain => line += row.items()[0].text().unwrap_or(""),
            }
            self.write_line(sink, &line)?;
        }
        Ok(())
    }

    fn finish(&self, Open { mut sink, .. }: Open, parser: &Parser) -> Result<StagedFile> {
        if matches!(parser, Parser::Xml(_)) {
            self.write_line(&mut sink, &format!("</{}>", self.root_tag()))?;
        }
        let file = match sink {
            Sink::Parquet(writer) => writer.into_inner().or_fail()?,
            Sink::Text(encoder) => {
                encoder.finish()?.into_inner().map_err(std::io::IntoInnerError::into_error)?
            }
        };
        file.finish().or_fail()
    }
}
