//! Writes one part of a save as a SequenceFile.

use std::hash::{BuildHasher, RandomState};
use std::io;

use super::{ESCAPE, MAGIC, SequenceCodec, write_vlong};
use crate::error::Error;
use crate::output::{PartWriter, StagedPart};

/// About this much lies between two markers.
const BLOCK_BYTES: usize = 256 * 1024;

/// Takes keys and values as Java would serialise them. With a codec, it compresses them in blocks.
pub struct SequenceWriter {
    part: PartWriter,
    codec: Option<SequenceCodec>,
    marker: Vec<u8>,
    /// The keys' lengths, the keys, the values' lengths and the values.
    block: [Vec<u8>; 4],
    count: i64,
    bytes: usize,
}

impl SequenceWriter {
    /// Writes the header, which names the Java classes of the keys and of the values.
    pub fn new(
        mut part: PartWriter,
        classes: [&str; 2],
        codec: Option<SequenceCodec>,
    ) -> Result<Self, Error> {
        let mut header = MAGIC.to_vec();
        classes.iter().for_each(|class| write_counted(&mut header, class.as_bytes()));
        let codec_class = codec.and_then(SequenceCodec::class);
        header.extend([u8::from(codec_class.is_some()); 2]);
        codec_class.iter().for_each(|class| write_counted(&mut header, class.as_bytes()));
        let no_metadata = 0_u32.to_be_bytes();
        let marker = [0, 1].map(|half| RandomState::new().hash_one(half).to_le_bytes()).concat();
        part.append(&[&header[..], &no_metadata, &marker].concat())?;
        let (codec, marker) = (codec_class.and(codec), [&ESCAPE[..], &marker].concat());
        Ok(Self { part, codec, marker, block: Default::default(), count: 0, bytes: 0 })
    }

    /// Adds a record, which must be under 2 GiB.
    pub fn write(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        let length = i32::try_from(key.len() + value.len()).map_err(|_| {
            self.failure(io::Error::other("a record of a SequenceFile must be under 2 GiB"))
        })?;
        if self.bytes >= BLOCK_BYTES {
            self.end_block()?;
        }
        (self.count, self.bytes) = (self.count + 1, self.bytes + length as usize + 8);
        if self.codec.is_none() {
            let parts = [&length.to_be_bytes()[..], &(key.len() as i32).to_be_bytes(), key, value];
            return parts.iter().try_for_each(|bytes| self.part.append(bytes));
        }
        for (buffers, cell) in self.block.chunks_mut(2).zip([key, value]) {
            write_vlong(&mut buffers[0], cell.len() as i64);
            buffers[1].extend_from_slice(cell);
        }
        Ok(())
    }

    /// Completes the file.
    pub fn finish(mut self) -> Result<StagedPart, Error> {
        if self.codec.is_some() && self.count > 0 {
            self.end_block()?;
        }
        self.part.finish()
    }

    fn end_block(&mut self) -> Result<(), Error> {
        let mut bytes = self.marker.clone();
        if let Some(codec) = self.codec {
            write_vlong(&mut bytes, self.count);
            for buffer in std::mem::take(&mut self.block) {
                write_counted(&mut bytes, &codec.compress(&buffer).map_err(|e| self.failure(e))?);
            }
        }
        (self.count, self.bytes) = (0, 0);
        self.part.append(&bytes)
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::io("write", self.part.path(), error)
    }
}

fn write_counted(output: &mut Vec<u8>, bytes: &[u8]) {
    write_vlong(output, bytes.len() as i64);
    output.extend_from_slice(bytes);
}
