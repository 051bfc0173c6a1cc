//! Reads the records of a SequenceFile that follow the markers in one split.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::vec;

use super::{ESCAPE, MAGIC, SequenceCodec, read_array, read_vlong};
use crate::error::{Error, Position, Problem};
use crate::input::ListedFile;
use crate::splits::Split;

type Pair = (Vec<u8>, Vec<u8>);

/// Gives each record's key and value as Java serialised them.
pub struct SequenceReader {
    /// The Java classes of the keys and of the values.
    pub classes: [String; 2],
    split: Split,
    input: io::Take<BufReader<ListedFile>>,
    codec: Option<SequenceCodec>,
    in_blocks: bool,
    marker: [u8; 16],
    block: vec::IntoIter<Pair>,
}

impl SequenceReader {
    /// Reads the header, and finds the split's first record.
    pub fn open(split: &Split) -> Result<Self, Error> {
        let from = |offset: u64| {
            let input = BufReader::new(ListedFile::open(&split.file, offset)?.until(split.end));
            Ok::<_, Error>(input.take(split.file.len - offset))
        };
        let mut reader = Self {
            classes: Default::default(),
            split: split.clone(),
            input: from(0)?,
            codec: None,
            in_blocks: false,
            marker: [0; 16],
            block: vec::IntoIter::default(),
        };
        reader.read_header().map_err(|error| reader.explain(error))?;
        if split.start > 0 {
            reader.input = from(split.start.max(reader.offset()))?;
            reader.find_marker().map_err(|error| reader.explain(error))?;
        }
        Ok(reader)
    }

    /// The next key and value.
    pub fn read(&mut self) -> Result<Option<Pair>, Error> {
        self.next().map_err(|error| self.explain(error))
    }

    fn offset(&self) -> u64 {
        self.split.file.len - self.input.limit()
    }

    fn explain(&self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error: io::Error| {
            let cause = match error.kind() {
                ErrorKind::UnexpectedEof => "the SequenceFile is cut short".to_owned(),
                _ => error.to_string(),
            };
            let problem =
                Problem::new(cause, "check how the file was written, and that it is whole");
            Error::invalid(&self.split.file.path, problem).at(Position::Byte(self.offset()))
        })
    }

    fn read_header(&mut self) -> io::Result<()> {
        let input = &mut self.input;
        if read_array(input)? != *MAGIC {
            return Err(io::Error::other("it is not a SequenceFile of version 6"));
        }
        self.classes = [read_text(input)?, read_text(input)?];
        let [compressed, in_blocks] = read_array(input)?.map(|flag| flag != 0);
        self.in_blocks = in_blocks;
        if compressed {
            self.codec =
                Some(SequenceCodec::of_class(&read_text(input)?).map_err(io::Error::other)?);
        }
        for _ in 0..u32::from_be_bytes(read_array(input)?) {
            let _metadata = (read_text(input)?, read_text(input)?);
        }
        self.marker = read_array(input)?;
        Ok(())
    }

    /// Moves past the next marker, or to the end if that is another split's.
    fn find_marker(&mut self) -> io::Result<()> {
        let (marker, mut window) = (u128::from_be_bytes(self.marker), (0_u32, 0_u128));
        while window != (u32::MAX, marker) && !self.input.fill_buf()?.is_empty() {
            let [byte] = read_array(&mut self.input)?;
            window = (window.0 << 8 | (window.1 >> 120) as u32, window.1 << 8 | u128::from(byte));
        }
        self.pass_marker()
    }

    /// What follows a marker that starts past the split's end is another split's.
    fn pass_marker(&mut self) -> io::Result<()> {
        if self.offset() >= self.split.end + (ESCAPE.len() + self.marker.len()) as u64 {
            self.input.set_limit(0);
        }
        if self.in_blocks && self.input.limit() > 0 {
            self.block = self.read_block()?.into_iter();
        }
        Ok(())
    }

    fn next(&mut self) -> io::Result<Option<Pair>> {
        while self.block.len() == 0 && self.input.limit() > 0 {
            let length = read_array(&mut self.input)?;
            if length != ESCAPE && !self.in_blocks {
                return self.read_record(u32::from_be_bytes(length).into()).map(Some);
            }
            if read_array(&mut self.input)? != self.marker {
                return Err(io::Error::other("the SequenceFile is damaged: a marker is wrong"));
            }
            self.pass_marker()?;
        }
        Ok(self.block.next())
    }

    fn read_record(&mut self, length: i64) -> io::Result<Pair> {
        let key_length = u32::from_be_bytes(read_array(&mut self.input)?).into();
        let key = read_bytes(&mut self.input, key_length)?;
        Ok((key, self.read_compressed(length - key_length)?))
    }

    fn read_block(&mut self) -> io::Result<Vec<Pair>> {
        let count = read_vlong(&mut self.input)?;
        let mut column = || {
            let mut buffer =
                || read_vlong(&mut self.input).and_then(|len| self.read_compressed(len));
            let (lengths, cells) = (buffer()?, buffer()?);
            let (mut lengths, mut cells) = (&lengths[..], &cells[..]);
            let cell = |_| read_bytes(&mut cells, read_vlong(&mut lengths)?);
            (0..count).map(cell).collect::<io::Result<Vec<_>>>()
        };
        Ok(column()?.into_iter().zip(column()?).collect())
    }

    fn read_compressed(&mut self, length: i64) -> io::Result<Vec<u8>> {
        let bytes = read_bytes(&mut self.input, length)?;
        match self.codec {
            Some(codec) if !bytes.is_empty() => codec.decompress(&bytes),
            _ => Ok(bytes),
        }
    }
}

/// Allocates only what is really there, whatever length a damaged file gives.
fn read_bytes(input: &mut impl Read, length: i64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input.take(length.max(0) as u64).read_to_end(&mut bytes)?;
    if read as i64 == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
}

fn read_text(input: &mut impl Read) -> io::Result<String> {
    let length = read_vlong(input)?;
    Ok(String::from_utf8_lossy(&read_bytes(input, length)?).into_owned())
}
