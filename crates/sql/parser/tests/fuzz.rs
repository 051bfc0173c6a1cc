//! The parser answers any text with a tree or an error, and never panics.

use firesteel_parser::{
    DEEPEST_NESTING, parse_expression, parse_statement, parse_type_or_schema, split_statements,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const STATEMENTS: [&str; 9] = [
    "WITH RECURSIVE t ( n ) AS ( SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 5 ) SELECT * EXCEPT ( a ) FROM t",
    "SELECT /*+ BROADCAST(b) */ a . x , sum ( DISTINCT y ) FILTER ( WHERE y > 0 ) z FROM a LEFT ANTI JOIN b USING ( k ) GROUP BY ROLLUP ( 1 ) HAVING z IS NOT NULL",
    "SELECT rank ( ) OVER ( PARTITION BY k ORDER BY v DESC NULLS LAST ROWS BETWEEN 1 PRECEDING AND CURRENT ROW ) FROM t LIMIT 3 OFFSET 1",
    "SELECT CASE x WHEN 1.5BD THEN INTERVAL '1 2:3' DAY TO MINUTE ELSE INTERVAL - 2 YEARS 3 MONTHS END , X'0F' , DATE '2024-01-01' , 1e3F :: INT",
    "SELECT transform ( a , ( x , i ) -> x [ i ] ) , CAST ( m AS MAP < STRING , ARRAY < DECIMAL ( 9 , 2 ) > > ) FROM t LATERAL VIEW OUTER explode ( a ) v AS e",
    "SELECT * FROM t TABLESAMPLE ( 10 PERCENT ) PIVOT ( max ( v ) FOR k IN ( 'a' AS a , 'b' ) ) WHERE s LIKE 'a\\u00e9%' ESCAPE '!' AND x NOT IN ( VALUES 1 )",
    "CREATE TABLE IF NOT EXISTS db . t ( a INT NOT NULL COMMENT 'x' , b STRUCT < c : CHAR ( 3 ) > ) USING csv OPTIONS ( sep ';' ) PARTITIONED BY ( a )",
    "INSERT OVERWRITE TABLE t PARTITION ( a = 1 , b ) SELECT trim ( BOTH 'x' FROM s ) , extract ( YEAR FROM d ) FROM `u`",
    "ALTER TABLE t DROP IF EXISTS PARTITION ( a = 1 )",
];
const ODDITIES: &str = "' \" ` /* */ -- /*+ \\ \\u '\\u12' '\\U0011FFFF' r' X'1' 😀 é \0 ; ? :a 1e 1e999 .5. \
    99999999999999999999999999999999999999999 256 -1 0 '' '-' '1-' '999999999999999999999' SET SHOW EXPLAIN |>";

#[test]
fn mutated_statements_are_parsed_or_refused() {
    let words = Vec::from_iter(STATEMENTS.iter().chain([&ODDITIES]).flat_map(|it| it.split(' ')));
    let (mut random, mut parsed) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    for statement in STATEMENTS {
        parse_statement(statement).unwrap();
    }
    for _ in 0..40_000 {
        let mut parts = Vec::from_iter(STATEMENTS.choose(&mut random).unwrap().split(' '));
        for _ in 0..random.random_range(1..4) {
            let (at, word) =
                (random.random_range(..parts.len()), words.choose(&mut random).unwrap());
            match random.random_range(0..7) {
                0 => parts.truncate(at + 1),
                1 | 2 => parts[at] = "",
                3 | 4 => parts[at] = word,
                _ => parts.insert(at, word),
            }
        }
        let text = parts.join(if random.random_ratio(1, 20) { "" } else { " " });
        let tail = parts[random.random_range(..parts.len())..].join(" ");
        let outcome = std::panic::catch_unwind(|| {
            drop((split_statements(&text), parse_expression(&tail), parse_type_or_schema(&tail)));
            parse_statement(&text).is_ok()
        });
        parsed += usize::from(outcome.unwrap_or_else(|_| panic!("it panicked on {text}")));
    }
    assert!(parsed > 1000, "only {parsed} got to their end");
}

#[test]
fn every_kind_of_nesting_has_the_limit() {
    let kinds = [
        ("(", ")"),
        ("abs(", ")"),
        ("NOT ", ""),
        ("- ", ""),
        ("(SELECT ", ")"),
        ("a[", "]"),
        ("CASE WHEN true THEN ", " END"),
    ];
    for (open, close) in kinds {
        let nested = |depth| format!("SELECT {}x{}", open.repeat(depth), close.repeat(depth));
        parse_statement(&nested(DEEPEST_NESTING / 5)).unwrap();
        let error = parse_statement(&nested(50_000)).unwrap_err();
        assert_eq!(error.class(), "FAILED_TO_PARSE_TOO_COMPLEX", "{open}");
    }
}
