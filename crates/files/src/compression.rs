//! The compression formats, which are chosen by a file's extension alone.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use bzip2::bufread::MultiBzDecoder;
use bzip2::write::BzEncoder;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Problem};

/// Reading these as plain text would give garbage.
const UNSUPPORTED_EXTENSIONS: [&str; 7] = ["7z", "deflate", "lz4", "lzo", "snappy", "xz", "zip"];
/// What `zstd --long=31` needs.
const ZSTD_MAX_WINDOW_LOG: u32 = if usize::BITS == 64 { 31 } else { 30 };

/// How saved files are compressed. Reading needs no setting: it goes by the extension.
///
/// A compressed file cannot be split, so it is read back as one partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// Plain files.
    #[default]
    None,
    /// `.gz` files, which almost any tool can read.
    Gzip,
    /// `.bz2` files, which are small, but slow to write and to read.
    Bzip2,
    /// `.zst` files, which are about as small as gzip's and much faster.
    Zstd,
}

impl Compression {
    /// What a file's extension says.
    pub fn of(path: &Path) -> Result<Self, Error> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "gz" | "gzip" => Ok(Self::Gzip),
            "bz2" => Ok(Self::Bzip2),
            "zst" | "zstd" => Ok(Self::Zstd),
            other if UNSUPPORTED_EXTENSIONS.contains(&other) => {
                let cause = format!(".{other} compression is not supported");
                let hint = "unpack the file, or compress it with gzip, bzip2 or zstd";
                Err(Error::invalid(path, Problem::new(cause, hint)))
            }
            _ => Ok(Self::None),
        }
    }

    /// The extension, with its dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
        }
    }
}

/// Reads every member of an archive.
pub(crate) enum Decoder<R> {
    None(R),
    Gzip(Box<MultiGzDecoder<R>>),
    Bzip2(MultiBzDecoder<R>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> Decoder<R> {
    pub fn new(compression: Compression, input: R) -> io::Result<Self> {
        Ok(match compression {
            Compression::None => Self::None(input),
            Compression::Gzip => Self::Gzip(Box::new(MultiGzDecoder::new(input))),
            Compression::Bzip2 => Self::Bzip2(MultiBzDecoder::new(input)),
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(ZSTD_MAX_WINDOW_LOG)?;
                Self::Zstd(decoder)
            }
        })
    }

    pub fn input(&self) -> &R {
        match self {
            Self::None(input) => input,
            Self::Gzip(decoder) => decoder.get_ref(),
            Self::Bzip2(decoder) => decoder.get_ref(),
            Self::Zstd(decoder) => decoder.get_ref(),
        }
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::None(input) => input.read(buffer),
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Bzip2(decoder) => decoder.read(buffer),
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }
}

/// Compresses what is written to it, with a checksum so that damage is noticed on reading.
#[expect(missing_docs, reason = "its forms are those of `Compression`")]
pub enum Encoder<W: Write> {
    None(W),
    Gzip(Box<GzEncoder<W>>),
    Bzip2(BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    /// Writes to `output`.
    pub fn new(compression: Compression, output: W) -> io::Result<Self> {
        Ok(match compression {
            Compression::None => Self::None(output),
            Compression::Gzip => Self::Gzip(Box::new(GzEncoder::new(output, Default::default()))),
            Compression::Bzip2 => Self::Bzip2(BzEncoder::new(output, Default::default())),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
        })
    }

    /// Ends the stream, and gives the output back.
    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::None(output) => Ok(output),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::None(output) => output,
            Self::Gzip(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
