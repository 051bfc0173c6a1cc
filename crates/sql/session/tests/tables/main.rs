//! The seams for storage: a source and a catalog can be added from outside the SQL crates.

mod layers;
mod memory_source;
mod numbers_catalog;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use firesteel_engine::{Config, Driver};
use firesteel_parser::parse_statement;
use firesteel_session::{Application, Session};
use firesteel_types::{Result, Value};

use self::memory_source::MemorySource;
use self::numbers_catalog::NumbersCatalog;

fn new_session() -> Session {
    let driver = Driver::start(Config::new().set("spark.master", "local[2]"), None).unwrap();
    Application::new(driver, None).session("tester")
}

/// A session with the table `t`, of the source `memory`, that has the numbers 1 to 3.
fn session_with_table() -> (Session, MemorySource) {
    let session = new_session();
    let source = MemorySource::default();
    session.application.register_source(Arc::new(source.clone()));
    run(&session, "CREATE TABLE t USING memory").unwrap();
    run(&session, "INSERT INTO t VALUES (1), (2), (3)").unwrap();
    (session, source)
}

fn run(session: &Session, sql: &str) -> Result<Vec<Vec<Value>>> {
    session.run(&AtomicBool::new(false), |request| {
        request.rows(request.resolve(&parse_statement(sql)?)?)
    })
}

/// The one value that a statement gives.
fn value_of(session: &Session, sql: &str) -> Value {
    let mut rows = run(session, sql).unwrap();
    assert_eq!((rows.len(), rows[0].len()), (1, 1), "{sql}");
    rows.remove(0).remove(0)
}

#[test]
fn a_new_source_is_queried_and_written() {
    let (session, source) = session_with_table();
    assert_eq!(source.numbers(), [1, 2, 3]);
    // The source applies no filter, so the engine must.
    assert_eq!(value_of(&session, "SELECT sum(n) FROM t WHERE n > 1"), Value::Int(5));
    assert_eq!(
        value_of(&session, "SELECT count(*) FROM t a JOIN t b ON a.n = b.n + 1"),
        Value::Int(2)
    );

    run(&session, "INSERT OVERWRITE t SELECT n * 10 FROM t").unwrap();
    assert_eq!(source.numbers(), [10, 20, 30]);
}

#[test]
fn a_write_whose_query_fails_commits_nothing() {
    let (session, source) = session_with_table();
    let error = run(&session, "INSERT OVERWRITE t SELECT 100 div (id - 7) FROM range(0, 8, 1, 4)")
        .unwrap_err();
    assert_eq!(error.class(), "DIVIDE_BY_ZERO");
    assert_eq!(source.numbers(), [1, 2, 3]);
}

#[test]
fn explaining_a_write_shows_it_and_writes_nothing() {
    let (session, source) = session_with_table();
    let plan = value_of(&session, "EXPLAIN INSERT INTO t SELECT n + 1 FROM t");
    let plan = plan.text().unwrap();
    assert!(plan.contains("Write memory") && plan.contains("Scan memory"), "{plan}");
    assert!(run(&session, "EXPLAIN ANALYZE INSERT INTO t VALUES (4)").is_err());
    assert_eq!(source.numbers(), [1, 2, 3]);
}

#[test]
fn a_cache_serves_only_the_version_that_filled_it() {
    let (session, source) = session_with_table();
    run(&session, "CACHE TABLE t").unwrap();
    let scans_to_fill = source.scan_count();
    assert_eq!(value_of(&session, "SELECT sum(n) FROM t"), Value::Int(6));
    assert_eq!(source.scan_count(), scans_to_fill);

    // The session is not told of this change.
    source.replace(vec![7, 8]);
    assert_eq!(value_of(&session, "SELECT sum(n) FROM t"), Value::Int(15));
    assert_eq!(value_of(&session, "SELECT max(n) FROM t"), Value::Int(8));
    assert_eq!(source.scan_count(), scans_to_fill + 1);
}

#[test]
fn a_second_catalog_has_namespaces_of_several_parts() {
    let (session, _) = session_with_table();
    session.application.register_catalog(Arc::new(NumbersCatalog));
    let join = "SELECT sum(n) FROM numbers.whole.small.primes JOIN t USING (n)";
    assert_eq!(value_of(&session, join), Value::Int(5));

    run(&session, "USE numbers.whole.small").unwrap();
    assert_eq!(value_of(&session, "SELECT current_catalog()"), Value::from("numbers"));
    assert_eq!(value_of(&session, "SELECT max(n) FROM primes"), Value::Int(7));
    assert_eq!(value_of(&session, "SELECT max(n) FROM spark_catalog.default.t"), Value::Int(3));
    assert_eq!(
        run(&session, "SHOW TABLES").unwrap(),
        [["whole.small".into(), "primes".into(), false.into()]]
    );

    let refusal = run(&session, "DROP TABLE primes").unwrap_err();
    assert!(refusal.message().contains("dropping a table of numbers"), "{refusal}");
}
