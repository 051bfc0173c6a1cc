//! Writes rows as lines of text, perhaps compressed.

use std::io::{BufWriter, IntoInnerError, Write};
use std::marker::PhantomData;

use arrow::array::RecordBatch;
use firesteel_files::{Compression, Encoder, StagedWriter};
use firesteel_functions::value_at;
use firesteel_tables::{FileWriter, FormatOptions, OpenFile};
use firesteel_types::{Field, Result, Type, Value, unsupported};
use serde::{Deserialize, Serialize};

use super::{Charset, Syntax};

const BUFFER_BYTES: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct TextWriter<S> {
    options: FormatOptions,
    schema: Type,
    extension: String,
    #[serde(skip)]
    syntax: PhantomData<fn() -> S>,
}

impl<S: Syntax> TextWriter<S> {
    pub(super) fn new(syntax: &S, options: FormatOptions, fields: &[Field]) -> Result<Self> {
        let extension = format!(".{}{}", syntax.extension()?, compression(&options)?.suffix());
        Ok(Self { options, schema: Type::record(fields.to_vec()), extension, syntax: PhantomData })
    }
}

/// The option may be a short name, or that of one of Hadoop's classes.
fn compression(options: &FormatOptions) -> Result<Compression> {
    let chosen = options.chosen().text("compression codec").unwrap_or("none").to_lowercase();
    let class = chosen.strip_prefix("org.apache.hadoop.io.compress.");
    let name = class.and_then(|class| class.strip_suffix("codec")).unwrap_or(&chosen);
    match name {
        "none" | "uncompressed" => Ok(Compression::None),
        "gzip" => Ok(Compression::Gzip),
        "deflate" | "default" => Ok(Compression::Deflate),
        "snappy" => Ok(Compression::Snappy),
        "lz4" => Ok(Compression::Lz4),
        "bzip2" => Ok(Compression::Bzip2),
        "zstd" | "zstandard" => Ok(Compression::Zstd),
        _ => Err(unsupported!(
            "the compression {name} in text; it has gzip, bzip2, zstd, deflate, snappy and lz4"
        )),
    }
}

impl<S: Syntax> FileWriter for TextWriter<S> {
    fn extension(&self) -> String {
        self.extension.clone()
    }

    fn create(&self, output: StagedWriter, _memory_bytes: usize) -> Result<Box<dyn OpenFile>> {
        let buffered = BufWriter::with_capacity(BUFFER_BYTES, output);
        let charset = Charset::new(self.options.chosen())?;
        let mut file = TextFile {
            syntax: S::new(&self.options)?,
            schema: self.schema.clone(),
            output: Encoder::new(compression(&self.options)?, buffered)?,
            charset,
            line_end: charset.encode(self.options.chosen().text("lineSep").unwrap_or("\n"))?.into(),
        };
        if let Some(line) = file.syntax.first_line(self.schema.fields()) {
            file.write_line(&line)?;
        }
        Ok(Box::new(file))
    }
}

struct TextFile<S> {
    syntax: S,
    schema: Type,
    output: Encoder<BufWriter<StagedWriter>>,
    charset: Charset,
    line_end: Vec<u8>,
}

impl<S> TextFile<S> {
    fn write_line(&mut self, line: &str) -> Result<()> {
        self.output.write_all(&self.charset.encode(line)?)?;
        Ok(self.output.write_all(&self.line_end)?)
    }
}

impl<S: Syntax> OpenFile for TextFile<S> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for position in 0..batch.num_rows() {
            let row: Value =
                batch.columns().iter().map(|column| value_at(column, position)).collect();
            if let Some(line) = self.syntax.encode(&row, &self.schema) {
                self.write_line(&line)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<StagedWriter> {
        if let Some(line) = self.syntax.last_line() {
            self.write_line(&line)?;
        }
        Ok(self.output.finish()?.into_inner().map_err(IntoInnerError::into_error)?)
    }
}
