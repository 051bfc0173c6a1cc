//! Writes a partition's rows into staged files.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use ::parquet::basic::Compression as Codec;
use arrow::array::RecordBatch;
use arrow::compute::partition;
use bytes::Bytes;
use firesteel_engine::Scope;
use firesteel_files::{Compression, Encoder, StagedFile, StagedWriter, Staging};
use firesteel_functions::cast::Printer;
use firesteel_functions::formats::Chosen;
use firesteel_functions::value_at;
use firesteel_types::{Field, OrFail, Result, Type, Value, analysis, unsupported};
use serde::{Deserialize, Serialize};

use super::records::{Charset, Parser};
use super::{Format, Reading, folder_name, parquet};
use firesteel_tables::batches::Batches;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Writing {
    pub(crate) reading: Reading,
    /// The columns in the files. Those of partitions follow them in the input.
    pub(crate) fields: Vec<Field>,
    pub(crate) partitions: Vec<String>,
    pub(crate) partition_types: Vec<Type>,
    pub(crate) staging: Staging,
    /// Makes the files' names differ from those of any other write.
    pub(crate) id: String,
    pub(crate) compression: String,
    pub(crate) most_rows: usize,
}

enum Sink {
    Parquet(Box<parquet::Writer>),
    Text(Box<Encoder<BufWriter<StagedWriter>>>, Charset),
}

struct Open {
    sink: Sink,
    folder: PathBuf,
    rows: usize,
}

impl Writing {
    pub(crate) fn check(&self) -> Result<()> {
        let (format, fields) = (self.reading.format, &self.fields);
        self.reading.env.settings.check_distinct(fields.iter().map(|it| &it.name))?;
        let encoding = self.reading.charset()?.encoding;
        match format {
            Format::BinaryFile => Err(unsupported!("writing the format binaryFile")),
            _ if fields.is_empty() => Err(analysis!(
                "ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                "The files would have no column."
            )),
            _ if fields.iter().any(|it| it.ty.holds(|ty| *ty == Type::Interval)) => Err(analysis!(
                "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                "A file cannot hold an INTERVAL of both months and days."
            )),
            _ if encoding.output_encoding() != encoding => {
                Err(unsupported!("writing text as UTF-16"))
            }
            Format::Parquet => self.parquet_codec().map(drop),
            Format::Csv => self.csv_extension().and(self.text_codec()).map(drop),
            _ => self.text_codec().map(drop),
        }
    }

    fn parquet_codec(&self) -> Result<(Codec, &'static str)> {
        let options = Chosen(&self.reading.options);
        let chosen = options.text("compression parquet.compression").map(str::to_lowercase);
        Ok(match chosen.as_deref().unwrap_or(&self.compression) {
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
        let class = self.compression.strip_prefix("org.apache.hadoop.io.compress.");
        Ok(match class.and_then(|it| it.strip_suffix("codec")).unwrap_or(&self.compression) {
            "none" | "uncompressed" => Compression::None,
            "gzip" => Compression::Gzip,
            "deflate" | "default" => Compression::Deflate,
            "snappy" => Compression::Snappy,
            "lz4" => Compression::Lz4,
            "bzip2" => Compression::Bzip2,
            "zstd" | "zstandard" => Compression::Zstd,
            other => {
                return Err(unsupported!(
                    "the compression {other} in text; it has gzip, bzip2, zstd, deflate, snappy and lz4"
                ));
            }
        })
    }

    /// Gives the list of its files. As in Spark, a result with no rows still has a file.
    pub(crate) fn run(&self, scope: &Scope, input: Batches) -> Result<Bytes> {
        let (parser, printer) =
            (Parser::new(&self.reading)?, Printer::new(self.reading.env.zone()?));
        let mut files = Vec::new();
        let mut open = None::<Open>;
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
                        .map(|it| printer.text(&it, &self.partition_types[at]))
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
                        none => none.insert(self.create(scope, &folder, files.len(), &parser)?),
                    };
                    let count = rows.len().min(self.most_rows - file.rows);
                    self.write(&mut file.sink, &batch.slice(rows.start, count), &parser)?;
                    (file.rows, rows.start) = (file.rows + count, rows.start + count);
                }
            }
        }
        if open.is_none() && scope.partition() == 0 && self.partitions.is_empty() {
            open = Some(self.create(scope, Path::new(""), 0, &parser)?);
        }
        files.extend(open.map(|it| self.finish(it, &parser)).transpose()?);
        Ok(firesteel_codec::encode(&files).or_fail()?.into())
    }

    fn create(&self, scope: &Scope, folder: &Path, number: usize, parser: &Parser) -> Result<Open> {
        let extension = match self.reading.format {
            Format::Parquet => format!("{}.parquet", self.parquet_codec()?.1),
            Format::Text => format!(".txt{}", self.text_codec()?.suffix()),
            Format::Csv => format!(".{}{}", self.csv_extension()?, self.text_codec()?.suffix()),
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
            let row_group_bytes = (scope.task().share_of_budget() / 8).clamp(1 << 20, 128 << 20);
            let codec = self.parquet_codec()?.0;
            let writer =
                parquet::Writer::new(file, &self.reading, &self.fields, codec, row_group_bytes)?;
            Sink::Parquet(Box::new(writer))
        } else {
            Sink::Text(
                Encoder::new(self.text_codec()?, BufWriter::with_capacity(128 << 10, file))?.into(),
                self.reading.charset()?,
            )
        };
        match parser {
            Parser::Csv(csv) if csv.has_header => {
                let (names, fields): (Vec<Value>, Vec<_>) = self
                    .fields
                    .iter()
                    .map(|it| (it.name.clone().into(), Field::new("", Type::String, true)))
                    .unzip();
                self.write_line(&mut sink, &csv.write(&names, &fields).unwrap_or_default())?;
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

    fn csv_extension(&self) -> Result<&str> {
        let extension = Chosen(&self.reading.options).text("extension").unwrap_or("csv");
        if extension.is_empty() || !extension.chars().all(char::is_alphabetic) {
            return Err(analysis!(
                "INVALID_PARAMETER_VALUE.EXTENSION",
                "The option extension must be letters only, not '{extension}'."
            ));
        }
        Ok(extension)
    }

    fn root_tag(&self) -> &str {
        Chosen(&self.reading.options).text("rootTag").unwrap_or("ROWS")
    }

    fn write_line(&self, sink: &mut Sink, line: &str) -> Result<()> {
        let Sink::Text(out, charset) = sink else { unreachable!("only text has lines") };
        let end = self.reading.options.get("linesep").map_or("\n", String::as_str);
        out.write_all(&charset.encode(line)?)?;
        Ok(out.write_all(&charset.encode(end)?)?)
    }

    fn write(&self, sink: &mut Sink, batch: &RecordBatch, parser: &Parser) -> Result<()> {
        if let Sink::Parquet(writer) = sink {
            return writer.write(batch);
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
                Parser::Csv(csv) => match csv.write(row.items(), &self.fields) {
                    Some(record) => line = record,
                    None => continue,
                },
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
            Sink::Parquet(writer) => writer.finish()?,
            Sink::Text(encoder, _) => {
                encoder.finish()?.into_inner().map_err(std::io::IntoInnerError::into_error)?
            }
        };
        file.finish().or_fail()
    }
}

impl firesteel_tables::PartitionWriter for Writing {
    fn write(&self, scope: &Scope, rows: Batches) -> Result<Bytes> {
        self.run(scope, rows)
    }
}
