//! The compression formats, which are chosen by a file's extension alone.

mod blocks;

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use bzip2::bufread::MultiBzDecoder;
use bzip2::write::BzEncoder;
use flate2::bufread::MultiGzDecoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use flate2::{Decompress, FlushDecompress, Status};
use serde::{Deserialize, Serialize};

use self::blocks::{BlockCodec, BlockDecoder, BlockEncoder};
use crate::error::{Error, Problem};

/// Reading these as plain text would give garbage.
const UNSUPPORTED_EXTENSIONS: [&str; 4] = ["7z", "lzo", "xz", "zip"];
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
    /// `.deflate` files, which are zlib streams, as Hadoop writes by default.
    Deflate,
    /// `.snappy` files in Hadoop's framing, which few other tools read.
    Snappy,
    /// `.lz4` files in Hadoop's framing, which is not that of the `lz4` command.
    Lz4,
}

impl Compression {
    /// What a file's extension says.
    pub fn of(path: &Path) -> Result<Self, Error> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "gz" | "gzip" => Ok(Self::Gzip),
            "bz2" => Ok(Self::Bzip2),
            "zst" | "zstd" => Ok(Self::Zstd),
            "deflate" => Ok(Self::Deflate),
            "snappy" => Ok(Self::Snappy),
            "lz4" => Ok(Self::Lz4),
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
            Self::Deflate => ".deflate",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
        }
    }
}

/// Reads every member of an archive.
pub(crate) enum Decoder<R> {
    None(R),
    Gzip(Box<MultiGzDecoder<R>>),
    Bzip2(MultiBzDecoder<R>),
    Zstd(zstd::Decoder<'static, R>),
    Deflate(ZlibStreams<R>),
    Blocks(BlockDecoder<R>),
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
            Compression::Deflate => Self::Deflate(ZlibStreams {
                input,
                state: Box::new(Decompress::new(true)),
                is_in_stream: false,
            }),
            Compression::Snappy => Self::Blocks(BlockDecoder::new(BlockCodec::Snappy, input)),
            Compression::Lz4 => Self::Blocks(BlockDecoder::new(BlockCodec::Lz4, input)),
        })
    }

    pub fn input(&self) -> &R {
        match self {
            Self::None(input) => input,
            Self::Gzip(decoder) => decoder.get_ref(),
            Self::Bzip2(decoder) => decoder.get_ref(),
            Self::Zstd(decoder) => decoder.get_ref(),
            Self::Deflate(decoder) => &decoder.input,
            Self::Blocks(decoder) => decoder.input(),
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
            Self::Deflate(decoder) => decoder.read(buffer),
            Self::Blocks(decoder) => decoder.read(buffer),
        }
    }
}

/// Like Hadoop, it goes on to the next zlib stream of files that have been joined.
pub(crate) struct ZlibStreams<R> {
    input: R,
    state: Box<Decompress>,
    is_in_stream: bool,
}

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let compressed = self.input.fill_buf()?;
            let is_at_end = compressed.is_empty();
            if buffer.is_empty() || (is_at_end && !self.is_in_stream) {
                return Ok(0);
            }
            let (read_before, written_before) = (self.state.total_in(), self.state.total_out());
            let status = self.state.decompress(compressed, buffer, FlushDecompress::None)?;
            self.input.consume((self.state.total_in() - read_before) as usize);
            let count = (self.state.total_out() - written_before) as usize;
            self.is_in_stream = status != Status::StreamEnd;
            if !self.is_in_stream {
                self.state.reset(true);
            }
            if count > 0 {
                return Ok(count);
            }
            if is_at_end && self.is_in_stream {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

/// Compresses what is written to it, with a checksum against damage if the format has one.
#[expect(missing_docs, reason = "its forms are those of `Compression`")]
pub enum Encoder<W: Write> {
    None(W),
    Gzip(Box<GzEncoder<W>>),
    Bzip2(BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
    Deflate(Box<ZlibEncoder<W>>),
    Blocks(BlockEncoder<W>),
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
            Compression::Deflate => {
                Self::Deflate(Box::new(ZlibEncoder::new(output, Default::default())))
            }
            Compression::Snappy => Self::Blocks(BlockEncoder::new(BlockCodec::Snappy, output)),
            Compression::Lz4 => Self::Blocks(BlockEncoder::new(BlockCodec::Lz4, output)),
        })
    }

    /// Ends the stream, and gives the output back.
    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::None(output) => Ok(output),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
            Self::Deflate(encoder) => encoder.finish(),
            Self::Blocks(encoder) => encoder.finish(),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::None(output) => output,
            Self::Gzip(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
            Self::Deflate(encoder) => encoder,
            Self::Blocks(encoder) => encoder,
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
