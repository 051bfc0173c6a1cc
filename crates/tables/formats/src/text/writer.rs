//! Writes rows as lines of text, perhaps compressed.

use std::io::{BufWriter, IntoInnerError, Write};
use std::marker::PhantomData;

use arrow::array::{RecordBatch, StructArray};
use firesteel_files::{Compression, Encoder, StagedWriter};
use firesteel_tables::{FileWriter, FormatOptions, OpenFile};
use firesteel_types::{Field, Result, Type, unsupported};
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
        let buffered = BufWriter::with_capacity(BUFFER_BYTES / 2, output);
        let charset = Charset::new(self.options.chosen())?;
        let mut lines = LineWriter {
            output: Encoder::new(compression(&self.options)?, buffered)?,
            charset,
            line_end: charset.encode(self.options.chosen().text("lineSep").unwrap_or("\n"))?.into(),
            pending: Vec::new(),
        };
        let syntax = S::new(&self.options)?;
        if let Some(line) = syntax.first_line(self.schema.fields()) {
            lines.write_text(&line)?;
        }
        Ok(Box::new(TextFile { syntax, schema: self.schema.clone(), lines }))
    }
}

/// Ends, encodes and compresses the lines of one file.
pub(crate) struct LineWriter {
    output: Encoder<BufWriter<StagedWriter>>,
    charset: Charset,
    line_end: Vec<u8>,
    /// Whole lines that have not gone to the output yet.
    pending: Vec<u8>,
}

impl LineWriter {
    pub(crate) fn write_text(&mut self, line: &str) -> Result<()> {
        let start = self.pending.len();
        self.pending.extend_from_slice(line.as_bytes());
        self.end_line(start)
    }

    /// Writes the line that `append` gives in UTF-8, unless that is empty.
    #[inline]
    pub(crate) fn write_with(&mut self, append: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = self.pending.len();
        append(&mut self.pending);
        if self.pending.len() == start { Ok(()) } else { self.end_line(start) }
    }

    #[inline]
    fn end_line(&mut self, start: usize) -> Result<()> {
        if !self.charset.is_utf8() {
            let line = self.pending.split_off(start);
            self.pending.extend_from_slice(&self.charset.encode(&String::from_utf8_lossy(&line))?);
        }
        match self.line_end[..] {
            [byte] => self.pending.push(byte),
            _ => self.pending.extend_from_slice(&self.line_end),
        }
        if self.pending.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.output.write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}

struct TextFile<S> {
    syntax: S,
    schema: Type,
    lines: LineWriter,
}

impl<S: Syntax> OpenFile for TextFile<S> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.syntax.encode(&StructArray::from(batch.clone()), &self.schema, &mut self.lines)
    }

    fn finish(mut self: Box<Self>) -> Result<StagedWriter> {
        if let Some(line) = self.syntax.last_line() {
            self.lines.write_text(&line)?;
        }
        self.lines.flush()?;
        Ok(self.lines.output.finish()?.into_inner().map_err(IntoInnerError::into_error)?)
    }
}
