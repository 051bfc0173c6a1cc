//! Building and reading chunks.

use firesteel_codec::{Decoder, Encoder};
use serde::{Deserialize, Serialize, Serializer, ser};

use crate::{chunk_of, records_of};

#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Sparse {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<u32>,
}

#[test]
fn an_empty_encoder_holds_no_allocation() {
    let mut encoder = Encoder::new();
    assert!(encoder.is_empty() && encoder.capacity() == 0 && encoder.take().is_empty());
    encoder.push(&7u8).unwrap();
    assert_eq!(encoder.len(), encoder.take().len());
    assert!(encoder.is_empty() && encoder.capacity() == 0);
}

#[test]
fn a_record_that_needs_tags_leaves_earlier_bytes_alone() {
    let records = [Some(1), Some(2), None, Some(3)].map(|value| Sparse { value });
    let chunk = chunk_of(Encoder::new(), &records);
    assert!(chunk.starts_with(b"P") && chunk.starts_with(&chunk_of(Encoder::new(), &records[..2])));
    assert_eq!(records_of::<Sparse>(&chunk).unwrap(), records);
}

#[test]
fn concatenated_chunks_are_read_a_few_records_at_a_time() {
    let records: Vec<_> = (0..10).map(|n| Sparse { value: (n != 2).then_some(n) }).collect();
    let chunks = [&records[..4], &[], &records[4..]].map(|part| chunk_of(Encoder::new(), part));
    let mut decoder = Decoder::<Sparse>::new(chunks.concat().into());
    let mut read = Vec::new();
    let counts = [3; 6].map(|limit| decoder.read(limit, &mut read).unwrap());
    assert_eq!((counts, read), ([3, 3, 3, 1, 0, 0], records));
}

#[test]
fn a_record_that_fails_leaves_no_trace_in_the_chunk() {
    fn refuse_zero<S: Serializer>(number: &u8, serializer: S) -> Result<S::Ok, S::Error> {
        if *number == 0 {
            Err(ser::Error::custom("no zeros"))
        } else {
            serializer.serialize_u8(*number)
        }
    }
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Fussy(u64, #[serde(serialize_with = "refuse_zero")] u8);

    let mut encoder = Encoder::new();
    encoder.push(&Fussy(1, 1)).unwrap();
    assert_eq!(encoder.push(&Fussy(2, 0)).unwrap_err().to_string(), "no zeros");
    encoder.push(&Fussy(3, 3)).unwrap();
    assert_eq!(records_of::<Fussy>(&encoder.take()).unwrap(), [Fussy(1, 1), Fussy(3, 3)]);
}

#[test]
fn an_error_is_one_pointer_wide() {
    assert_eq!(size_of::<Result<(), firesteel_codec::Error>>(), size_of::<usize>());
}

#[test]
fn ascii_and_other_text_mix_freely_and_bad_text_is_refused() {
    let text = |n: usize| {
        if n.is_multiple_of(97) { "é".repeat(n % 7) } else { "x".repeat(n % 300 / (1 + n % 9)) }
    };
    let records: Vec<String> = (0..2000).map(text).collect();
    crate::assert_round_trip(&records);

    let mut chunk = chunk_of(Encoder::new(), &vec!["abc".to_owned(); 500]);
    let letter = 100 + chunk[100..].iter().position(|byte| *byte == b'b').unwrap();
    chunk[letter] = 0xff;
    assert!(records_of::<String>(&chunk).unwrap_err().to_string().contains("UTF-8"));
}
