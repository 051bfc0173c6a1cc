use std::fs::{self, File};
use std::io::Write;
use std::time::SystemTime;

use firesteel_files::{Compression, InputFile, LineReader, read_bytes, read_text, split, whole};

use crate::{Folder, lines, refused, utf16};

const ARCHIVES: [(Compression, &str); 3] =
    [(Compression::Gzip, "in.GZ"), (Compression::Bzip2, "in.bz2"), (Compression::Zstd, "in.zst")];

fn partitions(content: impl AsRef<[u8]>, count: usize) -> Vec<Vec<String>> {
    let folder = Folder::new();
    split(vec![folder.write("in", content)], count).iter().map(|it| lines(it).unwrap()).collect()
}

fn packed(compression: Compression, text: &str) -> Vec<u8> {
    let folder = Folder::new();
    let file = folder.save(|staging| {
        let mut part = staging.create(0, 0, "", compression)?;
        part.write_all(text.as_bytes()).unwrap();
        part.finish()
    });
    read_bytes(&file.unwrap()).unwrap()
}

#[test]
fn lines_end_as_in_spark() {
    let ends = "lf\ncrlf\r\ncr\rlfcr\n\rcrcrlf\r\r\nlast";
    assert_eq!(partitions(ends, 1), [["lf", "crlf", "cr", "lfcr", "", "crcrlf", "", "last"]]);
    assert_eq!(partitions("\n a\t\x0b\u{2028}\0\n", 1), [["", " a\t\x0b\u{2028}\0"]]);
    assert_eq!(partitions("\u{feff}id\n\u{feff}second\n", 1), [["id", "\u{feff}second"]]);
    assert!(partitions("", 3).concat().is_empty());
}

#[test]
fn lines_fall_into_the_same_partitions_as_in_spark() {
    assert_eq!(partitions("abcd\r\nef\r\n", 2), [["abcd"], ["ef"]]);
    assert_eq!(partitions("aa\nbb\ncc\ndd\n", 2), [&["aa", "bb", "cc"][..], &["dd"]]);
    assert_eq!(partitions("€€\n😀😀\n€€\nab", 3), [&["€€", "😀😀"][..], &["€€"], &["ab"], &[]]);
}

#[test]
fn a_line_may_be_far_longer_than_the_buffer() {
    let long = "é".repeat(1_500_000);
    assert!(partitions(format!("{long}\nend"), 3) == [&[&*long][..], &[], &["end"]]);
}

#[test]
fn invalid_utf8_is_replaced() {
    let found = partitions(b"caf\xe9\n\xff\xfe\r\n\xe2\x82\n\xf0\x9f\x98x\nok", 1);
    assert_eq!(found, [["caf\u{fffd}", "\u{fffd}\u{fffd}", "\u{fffd}", "\u{fffd}x", "ok"]]);
}

#[test]
fn utf16_reads_like_utf8_however_it_is_split() {
    assert_eq!(partitions(utf16("één\r\n😀\r\nĊ"), 5).concat(), ["één", "😀", "Ċ"]);
    assert_eq!(read_text(&Folder::new().write("in", utf16("é\n"))).unwrap(), "é\n");
}

#[test]
fn a_batch_keeps_to_its_limit() {
    fn assert_send(_: &(impl Send + 'static)) {}
    let mut reader = LineReader::open(&whole(Folder::new().write("in", "a\nb\nc\n"))).unwrap();
    assert_send(&reader);
    let mut count = 0;
    assert!(reader.read_lines(2, |_| count += 1).unwrap());
    assert_eq!(count, 2);
}

#[test]
fn every_member_of_an_archive_is_read() {
    let folder = Folder::new();
    for (compression, name) in ARCHIVES {
        let members = ["\u{feff}a\r\nsp", "", "lit\nb"].map(|text| packed(compression, text));
        let file = folder.write(name, members.concat());
        assert_eq!(read_text(&file).unwrap(), "\u{feff}a\r\nsplit\nb");
        assert_eq!(read_bytes(&file).unwrap(), members.concat());
        assert_eq!(lines(&whole(file)).unwrap(), ["a", "split", "b"]);
        assert!(lines(&whole(folder.write(name, ""))).unwrap().is_empty());
    }
}

#[test]
fn a_damaged_archive_is_an_error_with_file_and_position() {
    let folder = Folder::new();
    let text: String = (0..200).map(|number| format!("line {}\n", number * 7919 % 1009)).collect();
    for (compression, name) in ARCHIVES {
        let read = |bytes: &[u8]| lines(&whole(folder.write(name, bytes)));
        let mut bytes = packed(compression, &text);
        for length in 1..bytes.len() {
            refused(read(&bytes[..length]), &[name, ", byte ", "the archive is"]);
        }
        refused(read(&bytes[..100]), &["byte 100", "truncated"]);
        bytes[200] ^= 0x10;
        refused(read(&bytes), &[name, "the archive is"]);
        refused(read(b"this is plain text\n"), &[name, "extension"]);
    }
    refused(lines(&whole(folder.write("in.xz", "x"))), &[".xz compression is not supported"]);
}

#[test]
fn a_file_that_changed_after_listing_is_refused() {
    let folder = Folder::new();
    let append = |file: &InputFile| File::options().append(true).open(&file.path).unwrap();

    let touched = folder.write("touched", "a\n");
    append(&touched).set_modified(SystemTime::UNIX_EPOCH).unwrap();
    refused(read_text(&touched), &["touched", "has changed"]);

    let grown = folder.write("grown", "line\n".repeat(100_000));
    let mut reader = LineReader::open(&whole(grown.clone())).unwrap();
    assert!(reader.read_lines(usize::MAX, |_| ()).unwrap());
    append(&grown).write_all(b"more\n").unwrap();
    refused(reader.read_lines(usize::MAX, |_| ()), &["grown", "has changed"]);

    fs::remove_file(&grown.path).unwrap();
    assert!(refused(read_bytes(&grown), &["grown", "does not exist"]).is_missing_input());
}
