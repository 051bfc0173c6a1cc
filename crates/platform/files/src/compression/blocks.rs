//! Hadoop's framing for Snappy and LZ4, which is neither library's own.
//!
//! A file is a series of blocks. Each has its plain length, and then chunks until that many bytes
//! have been given. A chunk is its compressed length and its bytes. Lengths are big-endian `u32`s.

use std::io::{self, BufRead, Cursor, ErrorKind, Read, Write};

/// Hadoop's readers have a buffer of 256 KiB by default, and a chunk must fit in it.
const BLOCK_BYTES: usize = 128 * 1024;
/// Neither format can expand a byte to more than this, which bounds what a damaged length allocates.
const GREATEST_RATIO: usize = 256;

#[derive(Clone, Copy)]
pub(crate) enum BlockCodec {
    Snappy,
    Lz4,
}

pub(crate) struct BlockDecoder<R> {
    codec: BlockCodec,
    input: R,
    /// The plain bytes that the current block's remaining chunks have.
    left_in_block: usize,
    chunk: Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockDecoder<R> {
    pub fn new(codec: BlockCodec, input: R) -> Self {
        Self { codec, input, left_in_block: 0, chunk: Cursor::default() }
    }

    pub fn input(&self) -> &R {
        &self.input
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let length = self.read_length()?;
        let mut compressed = Vec::new();
        if self.input.by_ref().take(length as u64).read_to_end(&mut compressed)? < length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let mut plain = vec![0; self.left_in_block.min(length.saturating_mul(GREATEST_RATIO))];
        let count = match self.codec {
            BlockCodec::Snappy => snap::raw::Decoder::new().decompress(&compressed, &mut plain)?,
            BlockCodec::Lz4 => lz4_flex::block::decompress_into(&compressed, &mut plain)
                .map_err(io::Error::other)?,
        };
        plain.truncate(count);
        self.left_in_block -= count;
        self.chunk = Cursor::new(plain);
        Ok(())
    }
}

impl<R: BufRead> Read for BlockDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            if self.left_in_block > 0 {
                self.read_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                break;
            } else {
                self.left_in_block = self.read_length()?;
            }
        }
        self.chunk.read(buffer)
    }
}

/// Writes Snappy or LZ4 as Hadoop does.
pub struct BlockEncoder<W> {
    codec: BlockCodec,
    output: W,
    block: Vec<u8>,
}

impl<W: Write> BlockEncoder<W> {
    pub(crate) fn new(codec: BlockCodec, output: W) -> Self {
        Self { codec, output, block: Vec::new() }
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        Ok(self.output)
    }

    fn write_block(&mut self) -> io::Result<()> {
        if self.block.is_empty() {
            return Ok(());
        }
        let compressed = match self.codec {
            BlockCodec::Snappy => snap::raw::Encoder::new().compress_vec(&self.block)?,
            BlockCodec::Lz4 => lz4_flex::block::compress(&self.block),
        };
        self.output.write_all(&(self.block.len() as u32).to_be_bytes())?;
        self.output.write_all(&(compressed.len() as u32).to_be_bytes())?;
        self.block.clear();
        self.output.write_all(&compressed)
    }
}

impl<W: Write> Write for BlockEncoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK_BYTES {
            self.write_block()?;
        }
        let count = bytes.len().min(BLOCK_BYTES - self.block.len());
        self.block.extend(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_block()?;
        self.output.flush()
    }
}
