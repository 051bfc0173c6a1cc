use firesteel_files::{Compression, Error, InputFile, JsonLinesReader, JsonLinesWriter, split};
use serde::{Deserialize, Serialize};

use crate::{Folder, refused};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    id: u32,
    value: Option<f64>,
}

fn read(file: InputFile) -> Result<Vec<Reading>, Error> {
    let mut records = Vec::new();
    for split in split(vec![file], 5) {
        let mut reader = JsonLinesReader::open(&split)?;
        while reader.read(2, &mut records)? {}
    }
    Ok(records)
}

fn parse(content: impl AsRef<[u8]>) -> Result<Vec<Reading>, Error> {
    read(Folder::new().write("in.jsonl", content))
}

fn round_trip(records: &[Reading]) -> Result<Vec<Reading>, Error> {
    read(Folder::new().save(|staging| {
        let mut writer = JsonLinesWriter::new(staging.create(0, 0, ".json", Compression::Zstd)?);
        records.iter().try_for_each(|record| writer.write(record))?;
        writer.finish()
    })?)
}

#[test]
fn blank_lines_and_a_byte_order_mark_change_nothing() {
    let found = parse("\u{feff}{\"id\":1}\r\n\n  \n{\"id\":2,\"value\":0.5}").unwrap();
    assert_eq!(found, [Reading { id: 1, value: None }, Reading { id: 2, value: Some(0.5) }]);
}

#[test]
fn a_bad_line_is_named_with_its_column_and_value_in_any_split() {
    let good = "{\"id\":1}\n".repeat(30);
    refused(
        parse(good + "{\"id\":\"n/a\"}"),
        &["in.jsonl, line 31", "column 11", "\"n/a\"", "u32"],
    );
    refused(parse(b"{\"id\":1}\n{\"caf\xe9\":2}"), &["line 2", "0xE9", "not UTF-8"]);
}

#[test]
fn an_array_or_a_pretty_printed_file_is_called_that() {
    refused(parse("[{\"id\":1},{\"id\":2}]"), &["line 1", "one JSON array"]);
    refused(parse("{\n  \"id\": 1\n}\n"), &["line 1", "pretty-printed"]);
}

#[test]
fn what_is_written_reads_back_equal() {
    let records = [Reading { id: 1, value: None }, Reading { id: 2, value: Some(0.1 + 0.2) }];
    assert_eq!(round_trip(&records).unwrap(), records);
}

#[test]
fn nan_and_infinity_do_not_become_null() {
    for value in [f64::NAN, f64::NEG_INFINITY] {
        let outcome = round_trip(&[Reading { id: 1, value: Some(value) }]);
        refused(outcome, &["part-00000.json.zst", "record 1", "`value`", &value.to_string()]);
    }
}
