//! Encodes one value by itself: a mode byte, then the value.

use std::marker::PhantomData;

use serde::{Deserializer, Serialize, de::DeserializeOwned};

use crate::Error;
use crate::format::{Mode, read_array};
use crate::probe::mode_of;
use crate::read::Reader;
use crate::write::append;

/// Anything that can be a record. Implemented for every owned serde type.
pub trait Value: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Value for T {}

/// Encodes one value for [`decode`] in the same build of the program.
pub fn encode<T: Value>(value: &T) -> Result<Vec<u8>, Error> {
    let mut out = Vec::with_capacity(64);
    ValueCodec::default().append(value, &mut out).map(|()| out)
}

/// Decodes what [`encode`] gave. Bytes that are not exactly one `T` are an error.
pub fn decode<T: Value>(bytes: &[u8]) -> Result<T, Error> {
    ValueCodec::default().decode(bytes)
}

/// [`encode`] and [`decode`] for many values that must each be readable alone.
pub struct ValueCodec<T> {
    fastest: Mode,
    value: PhantomData<fn(T) -> T>,
}

impl<T: Value> Default for ValueCodec<T> {
    fn default() -> Self {
        Self { fastest: mode_of::<T>(), value: PhantomData }
    }
}

impl<T: Value> ValueCodec<T> {
    /// After an error `out` may have gained a part of the value.
    #[inline]
    pub fn append(&self, value: &T, out: &mut Vec<u8>) -> Result<(), Error> {
        if self.fastest == Mode::Plain {
            let start = out.len();
            out.push(Mode::Plain as u8);
            if append::<false, T>(out, value).is_ok() {
                return Ok(());
            }
            out.truncate(start);
        }
        out.push(Mode::Tagged as u8);
        append::<true, T>(out, value)
    }

    /// Bytes that are not exactly one `T` are an error.
    #[inline]
    pub fn decode(&self, mut bytes: &[u8]) -> Result<T, Error> {
        match read_mode(&mut bytes, || self.fastest)? {
            Mode::Plain => decode_whole::<false, T>(bytes),
            Mode::Tagged => decode_whole::<true, T>(bytes),
        }
    }
}

fn decode_whole<'a, const TAGGED: bool, T: Value>(bytes: &'a [u8]) -> Result<T, Error>
where
    for<'r> &'r mut Reader<'a, TAGGED>: Deserializer<'a, Error = Error>,
{
    let mut reader = Reader::<TAGGED>::new(bytes);
    let value = T::deserialize(&mut reader)?;
    if !reader.rest().is_empty() {
        return Err(Error::damaged("bytes are left over"));
    }
    Ok(value)
}

/// Reads a mode byte. Plain is refused for types that never write it, as its reader relies on what the probe proved.
#[inline]
pub(crate) fn read_mode(input: &mut &[u8], fastest: impl Fn() -> Mode) -> Result<Mode, Error> {
    match read_array(input)? {
        [byte] if byte == Mode::Tagged as u8 => Ok(Mode::Tagged),
        [byte] if byte == Mode::Plain as u8 && fastest() == Mode::Plain => Ok(Mode::Plain),
        _ => Err(Error::damaged("the encoding is not one that this type uses")),
    }
}
