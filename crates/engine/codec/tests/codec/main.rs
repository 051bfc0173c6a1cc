//! The codec's promises, checked through its public interface.

mod chunks;
mod damage;
mod modes;
mod order;
mod round_trip;
mod size;

use std::fmt::Debug;

use firesteel_codec::{Encoder, Value, decode, decode_chunk, encode};

fn chunk_of<T: Value>(mut encoder: Encoder<T>, records: &[T]) -> Vec<u8> {
    records.iter().for_each(|record| encoder.push(record).unwrap());
    encoder.take()
}

fn records_of<T: Value>(chunk: &[u8]) -> Result<Vec<T>, firesteel_codec::Error> {
    let mut records = Vec::new();
    decode_chunk(chunk, &mut records).map(|()| records)
}

/// Sends the records through the chosen mode, tagged mode, and one at a time.
#[track_caller]
fn assert_round_trip<T: Value + PartialEq + Debug>(records: &[T]) {
    for encoder in [Encoder::new(), Encoder::tagged()] {
        assert_eq!(records_of::<T>(&chunk_of(encoder, records)).unwrap(), records);
    }
    for record in records {
        assert_eq!(&decode::<T>(&encode(record).unwrap()).unwrap(), record);
    }
}
