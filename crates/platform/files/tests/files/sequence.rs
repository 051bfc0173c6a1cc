//! SequenceFiles and fixed-length records, however they are split.

use std::fs;

use firesteel_files::{
    Compression, FixedReader, SequenceCodec, SequenceReader, SequenceWriter, Split, read_vlong,
    split, write_vlong,
};

use crate::{begin, list};

type Pair = (Vec<u8>, Vec<u8>);

fn read_all(splits: &[Split]) -> Result<Vec<Pair>, firesteel_files::Error> {
    let mut pairs = Vec::new();
    for split in splits {
        let mut reader = SequenceReader::open(split)?;
        while let Some(pair) = reader.read()? {
            pairs.push(pair);
        }
    }
    Ok(pairs)
}

#[test]
fn any_split_of_a_sequence_file_gives_each_record_once_and_a_short_file_is_refused() {
    let codecs = [None, Some(SequenceCodec::Zlib), Some(SequenceCodec::Archive(Compression::Zstd))];
    for (codec, count) in codecs.into_iter().flat_map(|codec| [(codec, 1_u32), (codec, 900)]) {
        let folder = tempfile::tempdir().unwrap();
        let pairs = Vec::from_iter((0..count).map(|n| (n.to_be_bytes().to_vec(), vec![255; 1000])));
        let output = begin(folder.path().join("out")).unwrap();
        let part = output.staging().create(0, 0, "", Compression::None).unwrap();
        let mut writer = SequenceWriter::new(part, ["Key", "Value"], codec).unwrap();
        pairs.iter().for_each(|(key, value)| writer.write(key, value).unwrap());
        let file = output.commit(vec![writer.finish().unwrap()]).unwrap().join("part-00000");
        for partitions in [1, 2, 7, 300] {
            assert!(read_all(&split(list(&file).unwrap(), partitions)).unwrap() == pairs);
        }
        let bytes = fs::read(&file).unwrap();
        fs::write(&file, &bytes[..bytes.len() - 1]).unwrap();
        let error = read_all(&split(list(&file).unwrap(), 1)).unwrap_err().to_string();
        assert!(error.contains("part-00000") && error.contains("cut short"), "{error}");
    }
}

#[test]
fn variable_length_numbers_read_back() {
    for number in [0, 127, 128, -112, -113, 255, 256, -257, i64::MAX, i64::MIN] {
        let mut bytes = Vec::new();
        write_vlong(&mut bytes, number);
        assert_eq!(read_vlong(&mut &bytes[..]).unwrap(), number);
    }
}

#[test]
fn any_split_of_fixed_records_gives_each_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("records"), Vec::from_iter(0..210)).unwrap();
    for partitions in [1, 4, 100] {
        let mut bytes = Vec::new();
        for split in split(list(&folder).unwrap(), partitions) {
            let mut reader = FixedReader::open(&split, 7).unwrap();
            while let Some(record) = reader.read().unwrap() {
                bytes.extend_from_slice(record);
            }
        }
        assert_eq!(bytes, Vec::from_iter(0..210));
    }
}
