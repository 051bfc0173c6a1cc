//! Reading and saving files.

use std::fs;

use firesteel::{Compression, CsvOptions};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct River {
    pub name: String,
    pub length: Option<f64>,
}

#[test]
fn untidy_text_files_read_like_clean_ones() {
    let folder = tempfile::tempdir().unwrap();
    let files =
        [("a", "one\ntwo\n"), ("b", "\u{feff}one\r\ntwo\r\n"), ("c", "one\ntwo"), ("d", "")];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let at = folder.path().display();
    on_both_masters(|cx| {
        for paths in [format!("{at}"), format!("{at}/[a-d]"), format!("{at}/a,{at}/b,{at}/c")] {
            assert_eq!(cx.text_file(paths).unwrap().collect().unwrap(), ["one", "two"].repeat(3));
        }
        let sizes = cx.binary_files(&folder).unwrap().map(|(_, bytes)| bytes.len());
        assert_eq!(sizes.collect().unwrap(), files.map(|(_, text)| text.len()));
        let texts = cx.whole_text_files(&folder).unwrap().values();
        assert_eq!(texts.collect().unwrap(), files.map(|(_, text)| text));
    });
}

#[test]
fn a_large_file_is_split_at_line_ends() {
    let file = tempfile::tempdir().unwrap();
    let lines: Vec<_> = (0..100_000).map(|n| format!("línea {n}")).collect();
    fs::write(file.path().join("lines"), lines.join("\r\n")).unwrap();
    let read = start("local[7]", &[]).text_file(&file).unwrap();
    assert!(read.num_partitions() > 1);
    assert!(read.collect().unwrap() == lines);
}

#[test]
fn what_is_saved_reads_back() {
    let river = |name: &str, length| River { name: name.into(), length };
    let rivers = vec![river("Nile", Some(6650.5)), river("a \"long\", wide\none", None)];
    on_both_masters(|cx| {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let rdd = cx.parallelize(rivers.clone(), 3);
        rdd.save_as_csv(path("csv"), CsvOptions::default()).unwrap();
        let read = cx.csv_file::<River>(path("csv"), CsvOptions::default()).unwrap();
        assert_eq!(read.collect().unwrap(), rivers);
        rdd.save_as_json_lines(path("json")).unwrap();
        assert_eq!(cx.json_lines_file::<River>(path("json")).unwrap().collect().unwrap(), rivers);

        for codec in [Compression::None, Compression::Gzip, Compression::Bzip2, Compression::Zstd] {
            let target = path(&format!("{codec:?}"));
            cx.range(0..1000, 2).save_as_compressed_text_file(&target, codec).unwrap();
            let numbers = cx.text_file(&target).unwrap().try_map(|line| line.parse::<i64>());
            assert_eq!(numbers.collect().unwrap(), Vec::from_iter(0..1000));
        }
        assert_eq!(names_in(&path("None")), ["_SUCCESS", "part-00000", "part-00001"]);
    });
}
