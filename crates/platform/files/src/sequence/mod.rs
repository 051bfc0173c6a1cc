//! Hadoop's SequenceFile, version 6: pairs of byte strings, with the names of their Java classes.
//!
//! A header names the classes and the codec, and ends with a 16-byte marker. Records follow, singly
//! or in compressed blocks. The marker recurs, so a reader can start anywhere.

mod reader;
mod writer;

use std::io::{self, Read, Write};

use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
pub use reader::SequenceReader;
use serde::{Deserialize, Serialize};
pub use writer::SequenceWriter;

use crate::compression::{Compression, Decoder, Encoder};

const MAGIC: &[u8; 4] = b"SEQ\x06";
/// Stands where a record's length would, before each marker.
const ESCAPE: [u8; 4] = [0xFF; 4];
const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// One of Hadoop's compression codecs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SequenceCodec {
    /// Hadoop's default, which no plain file here uses.
    Zlib,
    /// One that plain files use too.
    Archive(Compression),
}

const CODECS: [(&str, SequenceCodec); 5] = [
    ("DefaultCodec", SequenceCodec::Zlib),
    ("DeflateCodec", SequenceCodec::Zlib),
    ("GzipCodec", SequenceCodec::Archive(Compression::Gzip)),
    ("BZip2Codec", SequenceCodec::Archive(Compression::Bzip2)),
    ("ZStandardCodec", SequenceCodec::Archive(Compression::Zstd)),
];

impl SequenceCodec {
    /// The codec of a Java class such as `org.apache.hadoop.io.compress.GzipCodec`.
    pub fn of_class(class: &str) -> Result<Self, String> {
        let known = CODECS.iter().find(|(name, _)| class.strip_prefix(CODEC_PACKAGE) == Some(name));
        known.map(|(_, codec)| *codec).ok_or_else(|| {
            let names = CODECS.map(|(name, _)| name).join(", ");
            format!(
                "the codec {class} is not supported, but these of {CODEC_PACKAGE}* are: {names}"
            )
        })
    }

    fn class(self) -> Option<String> {
        let known = CODECS.iter().find(|(_, codec)| *codec == self);
        known.map(|(name, _)| format!("{CODEC_PACKAGE}{name}"))
    }

    fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Zlib => {
                let mut encoder = ZlibEncoder::new(Vec::new(), Default::default());
                encoder.write_all(bytes).and_then(|()| encoder.finish())
            }
            Self::Archive(compression) => {
                let mut encoder = Encoder::new(compression, Vec::new())?;
                encoder.write_all(bytes).and_then(|()| encoder.finish())
            }
        }
    }

    fn decompress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut plain = Vec::new();
        match self {
            Self::Zlib => ZlibDecoder::new(bytes).read_to_end(&mut plain),
            Self::Archive(compression) => Decoder::new(compression, bytes)?.read_to_end(&mut plain),
        }?;
        Ok(plain)
    }
}

/// Appends a number in Hadoop's variable-length form.
pub fn write_vlong(output: &mut Vec<u8>, number: i64) {
    if (-112..=127).contains(&number) {
        return output.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let bytes = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    output.push((base - bytes.len() as i8) as u8);
    output.extend_from_slice(bytes);
}

/// Reads a number in Hadoop's variable-length form.
pub fn read_vlong(input: &mut impl Read) -> io::Result<i64> {
    let first = i8::from_be_bytes(read_array(input)?);
    if first >= -112 {
        return Ok(first.into());
    }
    let (negative, len) = if first < -120 { (true, -120 - first) } else { (false, -112 - first) };
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes[8 - len as usize..])?;
    let magnitude = i64::from_be_bytes(bytes);
    Ok(if negative { !magnitude } else { magnitude })
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}
