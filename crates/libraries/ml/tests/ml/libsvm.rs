//! LIBSVM files as people save them.

use std::fs;

use firesteel::{Compression, Config, Context, Result};
use firesteel_ml::{Libsvm, SparseVector};

use crate::support::assert_fails;

/// With so many cores, even these files are cut between most lines.
fn context() -> Context {
    Context::new(Config::new().master("local[2]").set("spark.default.parallelism", 7)).unwrap()
}

fn read(cx: &Context, options: Libsvm, text: &str) -> Result<Vec<(f64, SparseVector)>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rows.svm"), text).unwrap();
    options.read(cx, folder.path())?.collect()
}

fn rows(width: usize) -> [(f64, SparseVector); 3] {
    let row = |entries: &[(u32, f64)]| SparseVector::new(width, entries.to_vec());
    [(1.0, row(&[(0, 0.5), (2, -20.0)])), (-1.0, row(&[])), (1.0, row(&[(1, 3.0)]))]
}

const CLEAN: &str = "1 1:0.5 3:-20\n-1\n1 2:3\n";

#[test]
fn every_way_to_save_the_rows_gives_the_same_ones() {
    let cx = context();
    for text in [
        CLEAN,
        "\u{feff}+1 1:.5 3:-2e1 \r\n-1 \r\n+1 2:3.0",
        "# made by hand\n\n1\t1:0.5\t3:-20 # first\n \t\n-1#second\n1   2:3\n\n",
        "label,features\n1,1:0.5,3:-20\n-1,,\n,,\n1,2:3,\n",
        "Training set: March 2024\n1 qid:7 3:-20 1:0.5\n-1 qid:7\n1 qid:8 2:3\n",
        "\u{feff}y x\n1 1:0.5 3:-20\n\u{feff}y x\n-1\n1 2:3\n",
    ] {
        assert_eq!(read(&cx, Libsvm::new(), text).expect(text), rows(3), "{text}");
    }
    let from_zero = read(&cx, Libsvm::new().zero_based(), "1 0:0.5 2:-20\n-1\n1 1:3\n");
    assert_eq!(from_zero.unwrap(), rows(3));
    assert_eq!(read(&cx, Libsvm::new().features(9), CLEAN).unwrap(), rows(9));

    let folder = tempfile::tempdir().unwrap();
    let (lines, path) =
        (cx.parallelize(CLEAN.lines().map(String::from), 2), folder.path().join("gz"));
    lines.save_as_compressed_text_file(&path, Compression::Gzip).unwrap();
    assert_eq!(Libsvm::new().read(&cx, &path).unwrap().collect().unwrap(), rows(3));
}

#[test]
fn what_is_not_libsvm_is_refused_with_the_cause() {
    let cx = context();
    for (text, cause) in [
        ("", "it is empty"),
        ("# nothing\n", "it is empty"),
        ("ann bob\ncy dee\n", "it is not a LIBSVM file"),
        ("1 0:2\n", "use `Libsvm::zero_based`"),
        ("1 1:2\n0 2:1 2:3\n", "the line \"0 2:1 2:3\" is not a row: it has the index 2 twice"),
        ("1 1:nan\n", "feature 1 is NaN"),
        ("nan 1:1\n", "its label is NaN"),
        ("spam 1:1\n1 1:2\n", "its label is \"spam\", which is not a number"),
        ("1 1:2\nsome words\n", "its label is \"some\""),
        ("1 1:2 2:\n", "feature 2 is \"\", which is not a number"),
        ("1 1:0,5\n", "0,5 must be written 0.5"),
        ("1,2 1:5\n", "a row has one label"),
        ("1,0.5,2.5\n", "\"0.5\" is not index:value"),
        ("1 99999999999:1\n", "there may be 16777216 features at most"),
    ] {
        assert_fails(read(&cx, Libsvm::new(), text), cause);
    }
    assert_fails(
        read(&cx, Libsvm::new().features(2), CLEAN),
        "index 3, but there may be 2 features",
    );
    assert_fails(read(&cx, Libsvm::new().features(1 << 30), CLEAN), "16777216 features at most");
}
