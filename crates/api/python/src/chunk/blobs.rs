//! Chunks whose records are all `bytes`, which an executor makes and reads with no Python.

use bytes::{Buf, BufMut, Bytes};

use super::{ALIGNMENT, HEADER_BYTES, LONG, VERSION, tag};

pub fn of_bytes(record: &[u8]) -> Bytes {
    let records = 2 + size_of::<u64>() + record.len();
    let len = (HEADER_BYTES + records).next_multiple_of(ALIGNMENT);
    let mut chunk = Vec::with_capacity(len);
    chunk.put_u64_le(records as u64);
    chunk.put_u32_le(0);
    chunk.put_u32_le(VERSION);
    chunk.put_slice(&[tag::BYTES, LONG]);
    chunk.put_u64_le(record.len() as u64);
    chunk.put_slice(record);
    chunk.resize(len, 0);
    chunk.into()
}

pub fn to_bytes(chunks: &Bytes) -> Vec<Bytes> {
    let (mut rest, mut all) = (chunks.clone(), Vec::new());
    while !rest.is_empty() {
        let len = rest.split_to(HEADER_BYTES).get_u64_le() as usize;
        let mut records = rest.split_to(len.next_multiple_of(ALIGNMENT)).slice(..len);
        while !records.is_empty() {
            assert_eq!(records.get_u8(), tag::BYTES, "only Arrow streams come back from Python");
            let len = match records.get_u8() {
                LONG => records.get_u64_le() as usize,
                short => short.into(),
            };
            all.push(records.split_to(len));
        }
    }
    all
}
