//! DataFrames, and their passage to and from typed datasets.

use firesteel::sql::Session;
use serde::{Deserialize, Serialize};

use crate::support::{Marks, assert_fails, cluster, die, on_both_masters, sorted, start};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Reading {
    meter: i32,
    note: Option<String>,
    values: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Total {
    meter: i32,
    total: i64,
}

fn readings() -> Vec<Reading> {
    let reading = |at: i32| Reading {
        meter: at % 3,
        note: (at % 2 == 0).then(|| format!("é{at}")),
        values: vec![at.into(); at as usize % 4],
    };
    (0..12).map(reading).collect()
}

const TOTALS: &str =
    "SELECT meter, sum(v) AS total FROM this LATERAL VIEW explode(values) AS v GROUP BY meter";

fn totals() -> Vec<Total> {
    [(0, 30), (1, 42), (2, 42)].map(|(meter, total)| Total { meter, total }).into()
}

#[test]
fn structs_come_back_unchanged_in_their_partitions() {
    on_both_masters(|cx| {
        let rdd = cx.parallelize(readings(), 5);
        let frame = Session::new(cx).from_rdd(&rdd).unwrap();
        assert_eq!(frame.schema(), "meter INT NOT NULL,note STRING,values ARRAY<BIGINT> NOT NULL");
        let back = frame.to_rdd::<Reading>().unwrap();
        assert_eq!(back.glom().collect().unwrap(), rdd.glom().collect().unwrap());
        assert_eq!(sorted(&frame.sql(TOTALS, &[]).unwrap().to_rdd::<Total>().unwrap()), totals());
    });
}

#[test]
fn partitioned_files_are_written_read_and_replaced() {
    on_both_masters(|cx| {
        let (session, folder) = (Session::new(cx), tempfile::tempdir().unwrap());
        let path = folder.path().join("out").display().to_string();
        let frame = session.from_rdd(&cx.parallelize(readings(), 2)).unwrap();
        frame.write("parquet").partition_by(&["meter"]).save(&path).unwrap();
        assert_fails(frame.write("parquet").save(&path), &["PATH_ALREADY_EXISTS"]);

        let read = || session.read("parquet").load(&path).unwrap();
        assert_eq!(read().filter("meter = 1").unwrap().count().unwrap(), 4);
        let some = frame.filter("note IS NULL").unwrap();
        some.write("parquet").overwrite().save(&path).unwrap();
        let counts = read().aggregate(&[], &["min(meter) AS meter", "count(*) AS total"]).unwrap();
        assert_eq!(counts.collect::<Total>().unwrap(), [Total { meter: 0, total: 6 }]);
    });
}

#[test]
fn a_querys_rows_survive_the_executor_that_held_them() {
    let (cx, (_folder, marks)) = (cluster(), Marks::new());
    let frame = Session::new(&cx).from_rdd(&cx.parallelize(readings(), 4)).unwrap();
    let rows = frame.cache().sql(TOTALS, &[]).unwrap().to_rdd::<Total>().unwrap();
    let fatal = rows.with(marks).map(|marks, total| {
        if marks.first("death") {
            die();
        }
        total
    });
    assert_eq!(sorted(&fatal), totals());
}

#[test]
fn errors_name_their_cause() {
    let session = Session::new(&start("local[2]", &[]));
    assert_fails(session.sql("SELECT 1 +"), &["PARSE_SYNTAX_ERROR", "line 1"]);
    assert_fails(session.sql("SELECT ids FROM range(3)"), &["UNRESOLVED_COLUMN", "`id`"]);
    let quotients = session.sql("SELECT 1 AS meter, 6 div id AS total FROM range(3)").unwrap();
    assert_fails(quotients.collect::<Total>(), &["DIVIDE_BY_ZERO"]);
    let lacking = session.sql("SELECT 1 AS meter").unwrap();
    assert_fails(lacking.collect::<Total>(), &["Total", "total"]);
}
